//! The cells of a stencil's grid that feel an outflow side. They have kernels of their own, which spares all others.

use std::collections::BTreeMap;

use patchflux_dsl::tree::{Node, NodeId};
use patchflux_dsl::{Centring, Expr, MAX_DIMENSIONS, MAX_GHOST_WIDTH, Mask, Op, Precision, Program, Reach, Real};
use patchflux_sdfg::graph::LINE_BYTES;

use crate::mesh::tree::{Span, cells_in};
use crate::sides::Outflows;
use crate::{Cell, Error, Mesh, Problem};

/// A stage's division of the grid. It depends on no patch and no backend, so neither changes a bit.
pub(crate) struct Rims {
    /// The cells that feel no side, and are left to the stage's own program.
    pub bulk: Span,
    /// How far beyond the grid the update reads, but for values that it discards.
    pub overhang: Reach,
    /// The programs for the other cells, each with its boxes.
    pub parts: Vec<(Program, Vec<Span>)>,
}

/// The array that stands in for the tests of whether a cell is near an outflow, with a field for each depth at each side.
const PROBES: &str = "probes";
const DEPTHS: usize = MAX_GHOST_WIDTH + 2;

/// An update whose tests read [`PROBES`], which shows where they are made and what they guard.
pub(super) struct Probed(Program);

impl Probed {
    pub fn new(problem: &Problem, update: impl Fn(&Cell) -> Vec<Expr>) -> Result<Self, Error> {
        Ok(Self(Program::trace_in(problem.mesh.dimensions(), "update", |trace| {
            let probes = trace.inputs(PROBES, 2 * MAX_DIMENSIONS * DEPTHS, Centring::Cell);
            let probe = |axis: usize, side: usize, depth: usize| probes[(2 * axis + side) * DEPTHS + depth].lt(0.0);
            trace.outputs("new", &update(&Cell::new(problem, trace).feeling(Outflows::Probed(&probe))), Centring::Cell);
        })?))
    }

    /// The axis, the side and the depth of the test that a node is, if it is one.
    fn test(&self, id: NodeId) -> Option<(usize, usize, i32)> {
        let Node::Op(Op::Lt, compared) = &self.0.tree[id] else { return None };
        let Node::Field { array, component } = self.0.tree[compared[0]] else { return None };
        let test = (component / DEPTHS / 2, component / DEPTHS % 2, (component % DEPTHS) as i32);
        (self.0.arrays[array].name == PROBES).then_some(test)
    }

    /// The nodes that the update of some `cells` along `axis` needs, each with the first and the last cell in which it
    /// does. The grid's own first and last are `ends`.
    fn needs(&self, axis: usize, cells: [i32; 2], ends: [i32; 2]) -> impl Iterator<Item = (NodeId, [i32; 2])> {
        let (tree, mut needs) = (&self.0.tree, vec![None; self.0.tree.ids().count()]);
        self.0.roots().for_each(|root| needs[root.index()] = Some(cells));
        for id in tree.ids().rev() {
            let Some([first, last]) = needs[id.index()] else { continue };
            for (place, argument) in tree[id].arguments().iter().enumerate() {
                let [first, last] = match &tree[id] {
                    Node::Shift(_, offset) => [first + offset[axis], last + offset[axis]],
                    Node::Op(Op::Select, arguments) if place == 1 => match self.test(arguments[0]) {
                        Some((own, 0, depth)) if own == axis => [first, last.min(ends[0] + depth - 1)],
                        Some((own, _, depth)) if own == axis => [first.max(ends[1] - depth + 1), last],
                        _ => [first, last],
                    },
                    _ => [first, last],
                };
                let known = &mut needs[argument.index()];
                if first <= last {
                    *known = Some(known.map_or([first, last], |[a, b]: [i32; 2]| [a.min(first), b.max(last)]));
                }
            }
        }
        tree.ids().zip(needs).filter_map(|(id, cells)| Some((id, cells?)))
    }

    /// The cells in whose update no test holds, unless those are all or none.
    pub fn bulk(&self, mesh: &Mesh, precision: Precision) -> Option<Span> {
        let [mut lower, mut upper] = mesh.span();
        for axis in 0..mesh.dimensions() {
            let mut depths = [0; 2];
            for (id, [first, last]) in self.needs(axis, [0; 2], [i32::MIN / 2, i32::MAX / 2]) {
                if let Some((_, side, depth)) = self.test(id).filter(|&(own, ..)| own == axis) {
                    depths[side] = depths[side].max(depth + [-first, last][side]);
                }
            }
            // Rows are cut between cache lines, so that their vectors stay aligned.
            let line = if axis == 0 { (LINE_BYTES / precision.real().bytes()) as i32 } else { 1 };
            lower[axis] = (depths[0] + line - 1) / line * line;
            upper[axis] = if depths[1] > 0 { (upper[axis] - depths[1]) / line * line } else { upper[axis] };
            (lower[axis] < upper[axis]).then_some(())?;
        }
        Some([lower, upper]).filter(|&bulk| bulk != mesh.span())
    }

    /// See [`Rims::overhang`].
    pub fn overhang(&self, mesh: &Mesh) -> Reach {
        let mut reach = Reach::default();
        for (axis, &cells) in mesh.cells().iter().enumerate() {
            let ends = [0, cells as i32 - 1];
            for (id, [first, last]) in self.needs(axis, ends, ends) {
                if matches!(self.0.tree[id], Node::Field { array, .. } if self.0.arrays[array].name != PROBES) {
                    reach.lower.0[axis] = reach.lower[axis].min(first);
                    reach.upper.0[axis] = reach.upper[axis].max(last - ends[1]);
                }
            }
        }
        reach
    }
}

/// The boxes round the `bulk`, by the axes along which they lie outside it. Each of those has a bit in the key.
pub(super) fn around(mesh: &Mesh, bulk: Span) -> BTreeMap<u8, Vec<Span>> {
    let (whole, mut parts) = (mesh.span(), BTreeMap::<u8, Vec<Span>>::new());
    for number in 0..3usize.pow(MAX_DIMENSIONS as u32) {
        // Along each axis, the box lies before the bulk, beside it or after it.
        let place = |axis: usize| number / 3usize.pow(axis as u32) % 3;
        let cut = |axis: usize, end: usize| [whole[0], bulk[0], bulk[1], whole[1]][place(axis) + end][axis];
        let span: Span = [0, 1].map(|end| std::array::from_fn(|axis| cut(axis, end)));
        let axes = (0..MAX_DIMENSIONS).map(|axis| u8::from(place(axis) != 1) << axis).sum();
        if axes != 0 && cells_in(span) > 0 {
            parts.entry(axes).or_default().push(span);
        }
    }
    parts
}

/// Whether a cell lies in `span`.
pub(super) fn is_within(cell: &Cell, [lower, upper]: Span) -> Mask {
    let along = |axis: usize| {
        let index = cell.cells_from_side(axis, 0);
        index.ge(f64::from(lower[axis])) & index.lt(f64::from(upper[axis]))
    };
    (0..cell.dimensions()).map(along).fold(true.into(), |all, own| all & own)
}
