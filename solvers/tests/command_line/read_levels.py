"""Checks the refined frame that refinement.rs made, where u = x + 10y + 100z."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.testing import assert_allclose
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkCellCenters
from vtkmodules.vtkIOXML import vtkXMLUniformGridAMRReader


def main(folder: Path) -> None:
    summary = json.loads((folder / "summary.json").read_text())
    cells = summary["case"]["domain"]["cells"]
    weights = np.array([1, 10, 100][: len(cells)])
    (frame,) = ElementTree.parse(folder / "solution.pvd").iter("DataSet")
    reader = vtkXMLUniformGridAMRReader()
    reader.SetFileName(str(folder / frame.attrib["file"]))
    reader.SetMaximumLevelsToReadByDefault(0)
    reader.Update()
    levels = reader.GetOutput()
    assert levels.GetNumberOfLevels() == len(summary["levels"]) == 3
    assert levels.CheckValidity()

    for level, size in enumerate(summary["levels"]):
        patches = [levels.GetDataSetAsImageData(level, number) for number in range(levels.GetNumberOfBlocks(level))]
        assert sum(patch.GetNumberOfCells() for patch in patches) == size["cells"]
        for patch in patches:
            locator = vtkCellCenters()
            locator.SetInputData(patch)
            locator.Update()
            centres = vtk_to_numpy(locator.GetOutput().GetPoints().GetData())[:, : len(cells)]
            values = vtk_to_numpy(patch.GetCellData().GetArray("u"))
            # VTK leaves out the cells that a finer level covers.
            is_shown = [bool(patch.IsCellVisible(cell)) for cell in range(len(values))]
            assert_allclose(values[is_shown], centres @ weights, rtol=1e-13, atol=1e-13)

    table = np.genfromtxt(folder / "csv/frame_00000.csv", delimiter=",", names=True)
    assert_allclose(table["u"], sum(weight * table[axis] for weight, axis in zip(weights, "xyz", strict=False)))
    assert np.sum(0.5 ** (len(cells) * table["level"])) == np.prod(cells)
    final = np.load(folder / "final/u.npy")
    assert final.shape == tuple(4 * count for count in cells[::-1])
    assert_allclose(final.mean(), np.average(table["u"], weights=0.5 ** (len(cells) * table["level"])))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
