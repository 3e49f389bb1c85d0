"""What the seismic shot adds to Devito's wave: layers on subdomains, a source and receivers. See cases/shot3d.toml."""

from collections.abc import Sequence

import devito
import numpy as np
import sympy as sp

import problems
from problems import Row, Shifted

LAYER, SPACING, DT, FREQUENCY = 20, 10.0, 0.0012, 15.0
SOURCE = np.array([[1603, 1597, 251]])
RECEIVERS = np.linspace([302, 1511, 223], [2898, 1511, 223], 200)
FIRST_WEIGHTS = (4 / 5, -1 / 5, 4 / 105, -1 / 280)
TAPS = 8


class Whole(devito.SubDomain):
    """The whole grid, in loops that are fused with no others."""

    name = "whole"

    def define(self, dimensions: Sequence[devito.Dimension]) -> dict:
        return dict.fromkeys(dimensions, ("middle", 0, 0))


def courant(row: Row) -> np.ndarray:
    """The cells that a wave crosses in a step, shaped to broadcast."""
    return (1500 + problems.centres(row)[2] * row.cells * SPACING / 2) * DT / SPACING


def layer(row: Row, u: devito.TimeFunction, m: devito.Function, shifted: Shifted, axis: int, side: str) -> list:
    """One perfectly matched layer, whose filters remember three values in each of its cells."""
    across = u.grid.dimensions[-1 - axis]

    class Part(devito.SubDomain):
        name = f"{side}{axis}"

        def define(self, dimensions: Sequence[devito.Dimension]) -> dict:
            return {own: (side, LAYER) if own is across else own for own in dimensions}

    part = Part(grid=u.grid)
    cell = np.arange(row.cells) + 0.5
    share = np.maximum(1 - (cell if side == "left" else cell[::-1]) / LAYER, 0)
    largest = 20 / LAYER * courant(row).max()
    profiles = {
        "sigma": largest * share**3,
        "rise": (-3 if side == "left" else 3) / LAYER * largest * share**2,
        "kept": 1 / (1 + largest * (share**3 + 0.005)),
    }
    shape = {"dimensions": (across,), "shape": (row.cells,), "dtype": row.dtype.type, "space_order": 0}
    sigma, rise, kept = (devito.Function(name=f"{name}_{part.name}", **shape) for name in profiles)
    for function, values in zip((sigma, rise, kept), profiles.values(), strict=True):
        function.data[:] = values

    first = problems.total([w * (shifted(axis, n) - shifted(axis, -n)) for n, w in enumerate(FIRST_WEIGHTS, 1)])
    pairs = [w * (shifted(axis, n) + shifted(axis, -n)) for n, w in enumerate(problems.WAVE_WEIGHTS[1:], 1)]
    second = problems.total([problems.WAVE_WEIGHTS[0] / 3 * u, *pairs])
    where = {"subdomain": part, "implicit_dims": (u.grid.stepping_dim, *part.dimensions)}
    equations, lost = [], sp.S.Zero
    for number in range(3):
        memory = devito.Function(name=f"memory{number}_{part.name}", grid=part, space_order=0)
        value = devito.types.Symbol(name=f"value{number}_{part.name}", dtype=row.dtype.type)
        equations.append(devito.Eq(value, kept * (memory + (second - lost if number else first)), **where))
        equations.append(devito.Eq(memory, 2 * value - memory, **where))
        lost += (sigma if number else rise) * value
    return [*equations, devito.Eq(u.forward, u.forward - m * lost, subdomain=part)]


def points(name: str, row: Row, grid: devito.Grid, at: np.ndarray) -> devito.PrecomputedSparseTimeFunction:
    """Lagrange's weights for the cells round each point."""
    place = at[:, ::-1] / SPACING - 0.5
    nodes = np.arange(TAPS) + 1 - TAPS // 2
    factors = [[(place % 1 - other) / (node - other) for other in nodes if other != node] for node in nodes]
    return devito.PrecomputedSparseTimeFunction(
        name=name,
        grid=grid,
        npoint=len(at),
        nt=row.steps + 2,
        r=TAPS,
        gridpoints=np.floor(place).astype(np.int32),
        interpolation_coeffs=np.moveaxis(np.prod(factors, axis=1), 0, -1),
    )


def equations(row: Row, u: devito.TimeFunction, m: devito.Function, shifted: Shifted) -> list:
    source, receivers = points("source", row, u.grid, SOURCE), points("receivers", row, u.grid, RECEIVERS)
    phase = (np.pi * FREQUENCY * (DT * np.arange(-1, row.steps + 1) - 1.5 / FREQUENCY)) ** 2
    source.data[:, 0] = (1 - 2 * phase) * np.exp(-phase) / SPACING
    sides = [(axis, side) for axis in range(3) for side in ("left", "right")]
    layers = [equation for axis, side in sides for equation in layer(row, u, m, shifted, axis, side)]
    return layers + source.inject(u.forward, source * m) + receivers.interpolate(u.forward)
