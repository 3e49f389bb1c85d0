//! A traced program: what is computed in each cell of a patch.

use crate::tree::{Node, NodeId, Tree};
use crate::{AXIS_NAMES, Centring, Error, Footprint, MAX_DIMENSIONS, Source, Type, Value};

/// The farthest that a program may look from a cell, along any axis.
pub const MAX_GHOST_WIDTH: usize = 64;

/// Fields that are stored together, and that a program reads, writes or both.
///
/// ```
/// let copy = patchflux_dsl::Program::trace::<1>("copy", |p| p.output("to", p.input("from")))?;
/// let written: Vec<_> = copy.arrays.iter().map(|array| (array.name.as_str(), array.values[0].is_some())).collect();
/// assert_eq!(written, [("from", false), ("to", true)]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Array {
    /// The name that it was declared with.
    pub name: String,
    /// Where in a cell its values lie.
    pub centring: Centring,
    /// For each field in it, the value that the program writes there, if any.
    pub values: Vec<Option<NodeId>>,
    /// Where it was declared.
    pub source: Source,
}

/// A number that is given at each launch, so that changing it compiles nothing.
///
/// ```
/// let clock = patchflux_dsl::Program::trace::<1>("clock", |p| p.output("now", p.scalar("t")))?;
/// assert_eq!((clock.scalars[0].name.as_str(), clock.scalars[0].value), ("t", None));
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scalar {
    /// The name that it was declared with.
    pub name: String,
    /// A [`Param`](crate::Param)'s value. The caller supplies the other scalars.
    pub value: Option<f64>,
}

/// How a reduction combines the cells' values. No result depends on their order.
///
/// ```
/// use patchflux_dsl::{Program, ReductionKind};
///
/// let total = Program::trace::<1>("total", |p| p.reduce("mass", ReductionKind::Sum, p.input("rho")))?;
/// assert_eq!(total.reductions[0].kind, ReductionKind::Sum);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum ReductionKind {
    /// Their sum.
    Sum,
    /// The largest, or NaN if any is.
    Maximum,
    /// The smallest, or NaN if any is.
    Minimum,
    /// Zero if all are finite, and NaN otherwise. A NaN here stops the launches that follow.
    /// On a device the guards of one program share a flag, so all are NaN if one is.
    Guard,
}

/// One number that a program gathers from all cells.
///
/// ```
/// use patchflux_dsl::{Program, ReductionKind};
///
/// let peak = Program::trace::<1>("peak", |p| p.reduce("highest", ReductionKind::Maximum, p.input("u")))?;
/// assert_eq!(peak.roots().collect::<Vec<_>>(), [peak.reductions[0].value]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reduction {
    /// The name that it was declared with.
    pub name: String,
    /// How the values are combined.
    pub kind: ReductionKind,
    /// Each cell's value.
    pub value: NodeId,
}

/// What is computed in each cell. It says nothing of loops, layout or precision.
///
/// ```
/// use patchflux_dsl::{Program, ReductionKind};
///
/// let program = Program::trace::<2>("upwind", |p| {
///     let (u, courant) = (p.input("u"), p.scalar("courant"));
///     p.output("next", u - courant * (u - u.at(0, -1)));
///     p.reduce("largest", ReductionKind::Maximum, u);
/// })?;
/// assert_eq!((program.arrays.len(), program.roots().count(), program.ghost_width()), (2, 2, [1, 0, 0]));
/// assert!(program.reads_scalar("courant") && !program.field_footprints()[0][0].is_pointwise());
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Program {
    /// A label for printed forms.
    pub name: String,
    /// The number of axes.
    pub dimensions: usize,
    /// The expressions.
    pub tree: Tree,
    /// The arrays, in the order of their declaration.
    pub arrays: Vec<Array>,
    /// The scalars, in the order of their first use.
    pub scalars: Vec<Scalar>,
    /// The reductions, in the order of their declaration.
    pub reductions: Vec<Reduction>,
}

impl Program {
    /// The nodes that are written or reduced.
    pub fn roots(&self) -> impl Iterator<Item = NodeId> {
        let written = self.arrays.iter().flat_map(|array| array.values.iter().flatten().copied());
        written.chain(self.reductions.iter().map(|reduction| reduction.value))
    }

    /// Replaces each node that is written or reduced.
    pub fn replace_roots(&mut self, mut replace: impl FnMut(NodeId) -> NodeId) {
        let written = self.arrays.iter_mut().flat_map(|array| array.values.iter_mut().flatten());
        for root in written.chain(self.reductions.iter_mut().map(|reduction| &mut reduction.value)) {
            *root = replace(*root);
        }
    }

    /// For each node, the cells at which one cell's results need it; `None` if they never do.
    pub fn footprints(&self) -> Vec<Option<Footprint>> {
        let mut footprints: Vec<Option<Footprint>> = vec![None; self.tree.ids().len()];
        for root in self.roots() {
            footprints[root.index()] = Some(Footprint::default());
        }
        for id in self.tree.ids().rev() {
            let Some(own) = footprints[id.index()] else { continue };
            let needed = if let Node::Shift(_, offset) = self.tree[id] { own.shifted(offset) } else { own };
            for argument in self.tree[id].arguments() {
                let known = &mut footprints[argument.index()];
                *known = Some(known.map_or(needed, |known| known.union(needed)));
            }
        }
        footprints
    }

    /// For each array and each field in it, the cells at which it is read.
    pub fn field_footprints(&self) -> Vec<Vec<Footprint>> {
        let mut fields: Vec<_> = self.arrays.iter().map(|a| vec![Footprint::default(); a.values.len()]).collect();
        for (id, footprint) in self.tree.ids().zip(self.footprints()) {
            if let (&Node::Field { array, component }, Some(footprint)) = (&self.tree[id], footprint) {
                fields[array][component] = footprint;
            }
        }
        fields
    }

    /// The layers of ghost cells that the inputs need on each axis.
    pub fn ghost_width(&self) -> [usize; MAX_DIMENSIONS] {
        self.field_footprints().into_iter().flatten().fold(Footprint::default(), Footprint::union).reach.radius()
    }

    /// Whether any result depends on the scalar called `name`.
    pub fn reads_scalar(&self, name: &str) -> bool {
        let is_named = |id: NodeId| matches!(self.tree[id], Node::Scalar(scalar) if self.scalars[scalar].name == name);
        self.tree.ids().zip(self.footprints()).any(|(id, footprint)| footprint.is_some() && is_named(id))
    }

    /// A node's value in `f64`, or `None` if it depends on the cell or on a scalar that `supplied` does not know.
    pub fn evaluate(&self, root: NodeId, supplied: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let mut values: Vec<Option<Value>> = Vec::new();
        for id in self.tree.ids().take(root.index() + 1) {
            let node = &self.tree[id];
            let arguments: Option<Vec<Value>> = node.arguments().iter().map(|a| values[a.index()]).collect();
            let real = |number| Value::new(Type::F64, number);
            values.push(arguments.and_then(|arguments| match node {
                Node::Literal(value) => Some(*value),
                Node::Scalar(scalar) => {
                    let scalar = &self.scalars[*scalar];
                    scalar.value.or_else(|| supplied(&scalar.name)).map(real)
                }
                Node::Field { .. } | Node::Index(_) | Node::Shift(..) | Node::Solve(..) => None,
                Node::Op(op, _) => op.apply(&arguments),
                Node::Call(f, _) => Some(real(f.apply(arguments.first()?.to_f64(), arguments.last()?.to_f64()))),
            }));
        }
        values[root.index()].map(Value::to_f64)
    }

    /// Refuses what only the whole program shows.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let mut too_wide = None;
        for (id, footprint) in self.tree.ids().zip(self.footprints()) {
            let Some(footprint) = footprint else { continue };
            let error = |message| Error { place: self.tree.source(id).clone(), message };
            match self.tree[id] {
                Node::Shift(_, offset) => {
                    let radius = footprint.reach.shifted(offset).radius();
                    if let Some(axis) = radius.iter().position(|&cells| cells > MAX_GHOST_WIDTH) {
                        let (cells, axis) = (radius[axis], AXIS_NAMES[axis]);
                        let message =
                            format!("this reads {cells} cells away in {axis}; the limit is {MAX_GHOST_WIDTH}");
                        too_wide = Some(error(message));
                    }
                }
                Node::Field { array, component } => {
                    let array = &self.arrays[array];
                    if array.values[component].is_some() && !footprint.is_pointwise() {
                        return Err(error(format!(
                            "`{}` is overwritten in place but also read at other cells; write to an output instead",
                            array.name
                        )));
                    }
                }
                _ => {}
            }
        }
        too_wide.map_or(Ok(()), Err)
    }
}
