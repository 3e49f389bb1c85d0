"""Checks the folder that readers.rs made, where u = x + 10y + 100z + t and negative = -u."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkCellCenters
from vtkmodules.vtkIOXML import vtkXMLImageDataReader


def main(folder: Path) -> None:
    summary = json.loads((folder / "summary.json").read_text())
    domain = summary["case"]["domain"]
    dtype = {"f32": np.float32, "f64": np.float64}[summary["precision"]]
    axes = [
        lower + (np.arange(cells) + 0.5) * (upper - lower) / cells
        for lower, upper, cells in zip(domain["lower"], domain["upper"], domain["cells"], strict=True)
    ]
    centres = np.meshgrid(*axes[::-1], indexing="ij")[::-1]
    ramp = sum(10**axis * centre for axis, centre in enumerate(centres))
    tolerance = 4 * np.finfo(dtype).eps * (np.abs(ramp).max() + 2)

    frames = list(ElementTree.parse(folder / "solution.pvd").iter("DataSet"))
    assert [float(frame.attrib["timestep"]) for frame in frames] == [0, 1, 2]
    for time, frame in enumerate(frames):
        reader = vtkXMLImageDataReader()
        reader.SetFileName(str(folder / frame.attrib["file"]))
        locator = vtkCellCenters()
        locator.SetInputConnection(reader.GetOutputPort())
        locator.Update()
        points = vtk_to_numpy(locator.GetOutput().GetPoints().GetData())
        table = np.genfromtxt(folder / f"csv/frame_{time:05}.csv", delimiter=",", names=True)
        assert_array_equal(table["t"], time)
        for axis, centre in enumerate(centres):
            assert_allclose(points[:, axis], centre.ravel(), rtol=1e-14)
            assert_allclose(table["xyz"[axis]], centre.ravel(), rtol=1e-14)

        for name, sign in [("u", 1), ("negative", -1)]:
            values = vtk_to_numpy(reader.GetOutput().GetCellData().GetArray(name))
            assert values.dtype == dtype
            assert_allclose(values, sign * (ramp.ravel() + time), rtol=0, atol=tolerance)
            assert_array_equal(table[name].astype(dtype), values)
            if frame is frames[-1]:
                final = np.load(folder / f"final/{name}.npy")
                assert_array_equal(final, values.reshape(ramp.shape), strict=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
