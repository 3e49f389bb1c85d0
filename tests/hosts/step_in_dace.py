"""Loads, validates and runs an exported step in DaCe.

Usage: step_in_dace.py KERNEL.sdfg JOB.json. The job has the initial `fields`, the `padding` that fills their ghosts
and each step's `dt`. It prints the final `fields`, the last step's `results`, and the `broken` results of a NaN.
"""

import json
import sys
from pathlib import Path

import dace
import numpy as np


def main() -> None:
    dace.Config.set("testing", "deserialize_exception", value=True)
    graph = dace.SDFG.from_file(sys.argv[1])
    graph.validate()
    step = graph.compile()
    job = json.loads(Path(sys.argv[2]).read_text())

    given = graph.arglist()
    old, new = (name for name in graph.arrays if name in given and len(given[name].shape) > 1)
    results = {
        name: np.zeros(1) for name, data in given.items() if type(data) is dace.data.Array and data.shape == (1,)
    }
    fields = np.array(job["fields"]).reshape(-1, *job["cells"][::-1])
    ghosts = [(int(whole) - inner) // 2 for whole, inner in zip(given[old].shape, fields.shape, strict=True)]
    interior = tuple(slice(width, width + inner) for width, inner in zip(ghosts, fields.shape, strict=True))

    def advance(fields: np.ndarray, dt: float) -> np.ndarray:
        padded = np.pad(fields, [(width, width) for width in ghosts], job["padding"])
        following = np.zeros_like(padded)
        step(**{old: padded, new: following}, dt=dt, **results)
        return following[interior]

    for dt in job["dt"]:
        fields = advance(fields, dt)
    reply = {"fields": fields.ravel().tolist(), "results": {name: value[0] for name, value in results.items()}}
    fields[(0,) * fields.ndim] = np.nan
    advance(fields, job["dt"][0])
    print(json.dumps(reply | {"broken": [name for name, value in results.items() if np.isnan(value[0])]}))


if __name__ == "__main__":
    main()
