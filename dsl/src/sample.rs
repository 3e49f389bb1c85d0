//! A program's results at a few cells, worked out on the host in `f64` and without a grid.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::tree::{Node, NodeId};
use crate::{Offset, Program, Value};

/// The cells that each node is worked out for at a time.
const BLOCK: usize = 64;

/// A node at an offset from the sampled cell, and the earlier steps that are its arguments.
struct Step {
    node: NodeId,
    offset: Offset,
    arguments: Vec<usize>,
}

/// A program that is ready to be evaluated at single cells. A cell's neighbours hold the same fields as it does.
///
/// ```
/// use patchflux_dsl::{Offset, Program, Sampler};
///
/// let program = Program::trace::<1>("ramp", |p| p.output("v", p.input("u") * p.index(0).to_real().at(0, 1)))?;
/// let cells = [Offset([0, 0, 0]), Offset([4, 0, 0])];
/// let results = Sampler::new(program).sample(&cells, |_| None, |_, _, sample| [3.0, 0.5][sample]);
/// assert_eq!(results, [[3.0], [2.5]]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
pub struct Sampler {
    program: Program,
    steps: Vec<Step>,
    roots: Vec<usize>,
}

impl Sampler {
    /// Orders the work that the roots of `program` need.
    pub fn new(program: Program) -> Self {
        Self::ordered(program, false)
    }

    /// The same for a program whose fields differ from a cell to its neighbours. See [`Sampler::sample_with`].
    pub fn with_neighbours(program: Program) -> Self {
        Self::ordered(program, true)
    }

    fn ordered(program: Program, fields_vary: bool) -> Self {
        let tree = &program.tree;
        let mut varies = Vec::new();
        for id in tree.ids() {
            let inherits = tree[id].arguments().iter().any(|argument| varies[argument.index()]);
            let is_field = matches!(tree[id], Node::Field { .. });
            varies.push(inherits || matches!(tree[id], Node::Index(_)) || fields_vary && is_field);
        }
        let placed = |id: NodeId, offset: Offset| {
            let (id, offset) = if let Node::Shift(inner, by) = tree[id] { (inner, offset + by) } else { (id, offset) };
            (id, if varies[id.index()] { offset } else { Offset::ZERO })
        };
        let mut pending: BTreeSet<_> = program.roots().map(|root| placed(root, Offset::ZERO)).collect();
        let mut needed = Vec::new();
        while let Some((id, offset)) = pending.pop_last() {
            pending.extend(tree[id].arguments().iter().map(|&argument| placed(argument, offset)));
            needed.push((id, offset));
        }
        needed.reverse();
        let numbers: FxHashMap<_, _> = needed.iter().copied().zip(0..).collect();
        let step = |&(node, offset): &(NodeId, Offset)| {
            let arguments = tree[node].arguments().iter().map(|&argument| numbers[&placed(argument, offset)]);
            Step { node, offset, arguments: arguments.collect() }
        };
        let roots = program.roots().map(|root| numbers[&placed(root, Offset::ZERO)]).collect();
        Self { steps: needed.iter().map(step).collect(), roots, program }
    }

    /// For each of `cells`, the values of [`Program::roots`].
    ///
    /// `field` takes an array, a field in it and a place in `cells`. A scalar that is not `supplied` is NaN.
    pub fn sample(
        &self,
        cells: &[Offset],
        supplied: impl Fn(&str) -> Option<f64>,
        field: impl Fn(usize, usize, usize) -> f64,
    ) -> Vec<Vec<f64>> {
        let mut known = vec![None; self.program.scalars.len()];
        let scalar = |number: usize, _| {
            *known[number].get_or_insert_with(|| supplied(&self.program.scalars[number].name).unwrap_or(f64::NAN))
        };
        let values = self.sample_with(cells, scalar, |(array, component, _), place| field(array, component, place));
        (0..cells.len()).map(|place| values[place * self.roots.len()..][..self.roots.len()].into()).collect()
    }

    /// The program that it evaluates.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Each array, field in it and offset from a cell that one cell's results need.
    pub fn reads(&self) -> impl Iterator<Item = (usize, usize, Offset)> {
        self.steps.iter().filter_map(|step| match self.program.tree[step.node] {
            Node::Field { array, component } => Some((array, component, step.offset)),
            _ => None,
        })
    }

    /// The values of [`Program::roots`] in one list, cell after cell.
    ///
    /// `scalar` takes an entry of [`Program::scalars`] that has no value of its own, and `field` one of
    /// [`Sampler::reads`]. Both also take a place in `cells`.
    ///
    /// ```
    /// use patchflux_dsl::{Offset, Program, Sampler};
    ///
    /// let program = Program::trace::<1>("ahead", |p| p.output("v", p.scalar("t") * p.input("u").at(0, 1)))?;
    /// let sampler = Sampler::with_neighbours(program);
    /// assert_eq!(sampler.reads().collect::<Vec<_>>(), [(0, 0, Offset([1, 0, 0]))]);
    /// assert_eq!(sampler.program().scalars[0].name, "t");
    /// let values = sampler.sample_with(&[Offset::ZERO; 2], |_, place| [2.0, 3.0][place], |(.., at), _| at[0].into());
    /// assert_eq!(values, [2.0, 3.0]);
    /// # Ok::<(), patchflux_dsl::Error>(())
    /// ```
    pub fn sample_with(
        &self,
        cells: &[Offset],
        mut scalar: impl FnMut(usize, usize) -> f64,
        field: impl Fn((usize, usize, Offset), usize) -> f64,
    ) -> Vec<f64> {
        let (Program { tree, scalars, .. }, width) = (&self.program, BLOCK.min(cells.len()).max(1));
        let (mut table, mut results) = (vec![0; self.steps.len() * width], Vec::with_capacity(cells.len()));
        for (first, block) in (0..).step_by(width).zip(cells.chunks(width)) {
            for (number, Step { node, offset, arguments }) in self.steps.iter().enumerate() {
                let (earlier, own) = table.split_at_mut(number * width);
                let own = &mut own[..block.len()];
                let column =
                    |argument: usize| &earlier[arguments[argument.min(arguments.len() - 1)] * width..][..width];
                let real = |argument: usize, row: usize| f64::from_bits(column(argument)[row]);
                let mut fill = |value: &dyn Fn(usize) -> f64| {
                    own.iter_mut()
                        .enumerate()
                        .for_each(|(row, bits)| *bits = Value::new(tree.ty(*node), value(row)).bits)
                };
                match tree[*node] {
                    Node::Literal(value) => own.fill(value.bits),
                    Node::Scalar(number) => match scalars[number].value {
                        Some(value) => own.fill(value.to_bits()),
                        None => (first..).zip(own).for_each(|(place, bits)| *bits = scalar(number, place).to_bits()),
                    },
                    Node::Field { array, component } => fill(&|row| field((array, component, *offset), first + row)),
                    Node::Index(axis) => fill(&|row| (block[row] + *offset)[axis].into()),
                    Node::Op(op, ref operands) => op.apply_all(tree.ty(operands[0]), [0, 1, 2].map(column), own),
                    Node::Call(function, _) => fill(&|row| function.apply(real(0, row), real(1, row))),
                    Node::Solve(unknown, _) => {
                        fill(&|row| solved(&(0..arguments.len()).map(|n| real(n, row)).collect::<Vec<_>>())[unknown]);
                    }
                    Node::Shift(..) => unreachable!("a shift becomes its step's offset"),
                }
            }
            let table = &table;
            let result = move |root: usize, row: usize| f64::from_bits(table[root * width + row]);
            results.extend((0..block.len()).flat_map(|row| self.roots.iter().map(move |&root| result(root, row))));
        }
        results
    }
}

/// The unknowns of a [`Node::Solve`] with these `entries`, by Gauss-Jordan elimination with partial pivoting.
fn solved(entries: &[f64]) -> Vec<f64> {
    let size = entries.len().isqrt();
    let row = |row: usize| [&entries[row * size..][..size], &[entries[size * size + row]]].concat();
    let mut rows: Vec<Vec<f64>> = (0..size).map(row).collect();
    for column in 0..size {
        rows[column..].sort_by(|a, b| b[column].abs().total_cmp(&a[column].abs()));
        let pivot: Vec<f64> = rows[column].iter().map(|entry| entry / rows[column][column]).collect();
        for row in &mut rows {
            let factor = row[column];
            row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        rows[column] = pivot;
    }
    rows.iter().map(|row| row[size]).collect()
}
