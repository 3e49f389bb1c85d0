//! Tracing: running a user's closure so that its operators build a [`Program`].
//!
//! The tree under construction belongs to one thread and one trace, so generated text never depends on other work.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::tree::{Node, NodeId, Storage, Tree};
use crate::{
    Array, Centring, Error, Expr, Field, Int, MAX_DIMENSIONS, Mask, Offset, Op, Program, Reduction, ReductionKind,
    Scalar, Source, Type, Value,
};

/// The most operations that one program may hold.
const MAX_NODES: usize = 200_000;

/// A node, stamped with the trace that made it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Handle {
    node: NodeId,
    stamp: u32,
}

impl Handle {
    pub fn node(self) -> NodeId {
        self.node
    }

    /// Another node of the same trace.
    pub fn to(self, node: NodeId) -> Self {
        Self { node, ..self }
    }
}

/// What an operation gives outside a trace or after an error. No trace accepts it.
const INVALID: Handle = Handle { node: NodeId(0), stamp: 0 };

struct Active {
    program: Program,
    stamp: u32,
    /// Where nodes are said to come from, in place of the Rust code that makes them.
    place: Option<Source>,
    error: Option<Error>,
}

thread_local!(static ACTIVE: RefCell<Option<Active>> = const { RefCell::new(None) });

impl Active {
    fn node(&self, handle: Handle) -> Result<NodeId, String> {
        let stale = "this value was made outside the current trace; compute it inside the traced closure";
        if handle.stamp == self.stamp { Ok(handle.node) } else { Err(stale.into()) }
    }

    fn add(&mut self, node: Node, source: &Source) -> Result<Handle, String> {
        if self.program.tree.ids().len() >= MAX_NODES {
            return Err(format!("the program has more than {MAX_NODES} operations, which is the limit"));
        }
        Ok(Handle { node: self.program.tree.add(node, source), stamp: self.stamp })
    }

    fn check_axis(&self, axis: usize) -> Result<(), String> {
        match self.program.dimensions {
            dimensions if axis < dimensions => Ok(()),
            dimensions => Err(format!("there is no axis {axis} in {dimensions}D; axes count from 0")),
        }
    }
}

/// Runs `action` on the current trace, unless there is none or it has failed. The first error is kept.
#[track_caller]
fn with_active<T>(action: impl FnOnce(&mut Active, &Source) -> Result<T, String>) -> Option<T> {
    let caller = Source::caller();
    ACTIVE.with_borrow_mut(|active| {
        let active = active.as_mut().filter(|active| active.error.is_none())?;
        let place = active.place.clone().unwrap_or(caller);
        action(active, &place).map_err(|message| active.error = Some(Error { place, message })).ok()
    })
}

#[track_caller]
pub(crate) fn record(arguments: &[Handle], make: impl FnOnce(Vec<NodeId>) -> Node) -> Handle {
    with_active(|active, source| {
        let arguments = arguments.iter().map(|&handle| active.node(handle)).collect::<Result<_, _>>()?;
        active.add(make(arguments), source)
    })
    .unwrap_or(INVALID)
}

#[track_caller]
pub(crate) fn shift(handle: Handle, axis: usize, cells: i32) -> Handle {
    with_active(|active, source| {
        active.check_axis(axis)?;
        active.add(Node::Shift(active.node(handle)?, Offset::along(axis, cells)), source)
    })
    .unwrap_or(INVALID)
}

#[track_caller]
pub(crate) fn mark(handle: Handle, storage: Storage) {
    with_active(|active, _| active.node(handle).map(|node| active.program.tree.mark(node, storage)));
}

/// The operation that made a value, if it has two arguments.
pub(crate) fn binary_operation(handle: Handle) -> Option<(Op, [Handle; 2])> {
    with_active(|active, _| match &active.program.tree[active.node(handle)?] {
        Node::Op(op, arguments) if arguments.len() == 2 => {
            Ok(Some((*op, [0, 1].map(|n| Handle { node: arguments[n], ..handle }))))
        }
        _ => Ok(None),
    })?
}

/// The number that a value is, if it is a literal.
pub(crate) fn literal(handle: Handle) -> Option<f64> {
    with_active(|active, _| match active.program.tree[active.node(handle)?] {
        Node::Literal(value) => Ok(Some(value.to_f64())),
        _ => Ok(None),
    })?
}

/// A NaN that is no other node of the tree.
#[track_caller]
pub(crate) fn unique() -> Handle {
    let added = with_active(|active, source| {
        let bits = f64::NAN.to_bits() | (active.program.tree.ids().len() as u64 + 1);
        active.add(Node::Literal(Value { ty: Type::F64, bits }), source)
    });
    added.unwrap_or(INVALID)
}

/// Adds `node` with the mark of `original`.
pub(crate) fn copy(original: Handle, node: Node) -> Handle {
    let added = with_active(|active, source| {
        let (storage, new) = (active.program.tree.storage(active.node(original)?), active.add(node, source)?);
        storage.inspect(|&storage| active.program.tree.mark(new.node, storage));
        Ok(new)
    });
    added.unwrap_or(INVALID)
}

/// The nodes that `ends` are made of and that are younger than all of `starts`, arguments first.
#[track_caller]
pub(crate) fn between(starts: &[Handle], ends: &[Handle]) -> Vec<(Handle, Node, Source)> {
    let found = with_active(|active, _| {
        let youngest = starts.iter().map(|handle| handle.node).max();
        let mut pending = ends.iter().map(|&handle| active.node(handle)).collect::<Result<BTreeSet<_>, _>>()?;
        let (tree, mut nodes) = (&active.program.tree, Vec::new());
        while let Some(node) = pending.pop_last().filter(|&node| youngest.is_some_and(|start| node > start)) {
            pending.extend(tree[node].arguments());
            nodes.push((Handle { node, stamp: active.stamp }, tree[node].clone(), tree.source(node).clone()));
        }
        nodes.reverse();
        Ok(nodes)
    });
    found.unwrap_or_default()
}

#[track_caller]
pub(crate) fn index(axis: usize) -> Int {
    Int(with_active(|active, source| active.check_axis(axis).and_then(|()| active.add(Node::Index(axis), source)))
        .unwrap_or(INVALID))
}

#[track_caller]
pub(crate) fn scalar(name: &str, value: Option<f64>) -> Expr {
    let declared = with_active(|active, source| {
        let scalars = &mut active.program.scalars;
        let place = scalars.iter().position(|scalar| scalar.name == name).unwrap_or_else(|| {
            scalars.push(Scalar { name: name.into(), value });
            scalars.len() - 1
        });
        if scalars[place].value.map(f64::to_bits) != value.map(f64::to_bits) {
            return Err(format!("two different parameters are called `{name}`; rename one"));
        }
        active.add(Node::Scalar(place), source)
    });
    Expr(declared.unwrap_or(INVALID))
}

/// Runs `body` so that the nodes that it makes, and their errors, point at `place` and not at Rust code.
///
/// ```
/// use patchflux_dsl::{Program, Source, located, reject};
///
/// let place = Source { file: "case.toml".into(), line: 7, column: 3 };
/// let traced = Program::trace::<1>("case", |p| p.output("u", located(place.clone(), || reject("no such field"))));
/// assert_eq!(traced.unwrap_err().place, place);
/// ```
pub fn located<T>(place: Source, body: impl FnOnce() -> T) -> T {
    let swap = |place| ACTIVE.with_borrow_mut(|active| std::mem::replace(&mut active.as_mut()?.place, place));
    let outer = swap(Some(place));
    let result = body();
    swap(outer);
    result
}

/// Makes the current trace fail with `message`, unless it has failed already. The result stands in for a value.
///
/// ```
/// use patchflux_dsl::{Program, reject};
///
/// let traced = Program::trace::<1>("vorticity", |p| p.output("curl", reject("a vorticity needs two axes")));
/// assert_eq!(traced.unwrap_err().message, "a vorticity needs two axes");
/// ```
#[track_caller]
pub fn reject(message: impl Into<String>) -> Expr {
    Expr(with_active(|_, _| Err(message.into())).unwrap_or(INVALID))
}

impl Program {
    /// Builds a program in `D` dimensions from what `body` declares and computes.
    #[track_caller]
    pub fn trace<const D: usize>(name: &str, body: impl FnOnce(&Tracer<D>)) -> Result<Self, Error> {
        Self::trace_in(D, name, |_| body(&Tracer(Trace(()))))
    }

    /// The same as [`Program::trace`], for a number of dimensions that is known only at run time.
    #[track_caller]
    pub fn trace_in(dimensions: usize, name: &str, body: impl FnOnce(&Trace)) -> Result<Self, Error> {
        /// Puts an enclosing trace back, even if `body` panics.
        struct Restore(Option<Active>);
        impl Drop for Restore {
            fn drop(&mut self) {
                ACTIVE.set(self.0.take());
            }
        }
        static STAMPS: AtomicU32 = AtomicU32::new(1);

        if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
            let message = format!("a program has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}");
            return Err(Error { place: Source::caller(), message });
        }
        let (arrays, scalars, reductions) = Default::default();
        let program = Program { name: name.into(), dimensions, tree: Tree::default(), arrays, scalars, reductions };
        let stamp = STAMPS.fetch_add(1, Ordering::Relaxed);
        let _enclosing = Restore(ACTIVE.replace(Some(Active { program, stamp, place: None, error: None })));
        body(&Trace(()));
        let finished = ACTIVE.take().expect("an inner trace restores this one");
        finished.error.map_or_else(|| finished.program.check(), Err)?;
        Ok(finished.program)
    }
}

/// Declares a program's inputs and results while it is traced.
///
/// ```
/// use patchflux_dsl::{Centring, Program};
///
/// let program = Program::trace_in(3, "swap", |trace| {
///     let fields = trace.inputs("old", 2, Centring::Cell);
///     trace.outputs("new", &[fields[1], fields[0]], Centring::Cell);
///     let age = trace.inputs("age", 1, Centring::Cell)[0];
///     trace.overwrite(age, age + trace.scalar("dt"));
/// })?;
/// assert_eq!(program.roots().count(), 3);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
pub struct Trace(());

impl Trace {
    /// Declares an array of `count` fields to read, and gives their values at the current cell.
    #[track_caller]
    pub fn inputs(&self, name: &str, count: usize, centring: Centring) -> Vec<Expr> {
        let fields = with_active(|active, source| {
            let array = declare(active, name, centring, vec![None; count], source)?;
            (0..count).map(|component| active.add(Node::Field { array, component }, source).map(Expr)).collect()
        });
        fields.unwrap_or_else(|| vec![Expr(INVALID); count])
    }

    /// Declares a cell-centred field and writes `value` to it.
    #[track_caller]
    pub fn output(&self, name: &str, value: impl Into<Expr>) {
        self.outputs(name, &[value.into()], Centring::Cell);
    }

    /// Declares an array of fields and writes `values` to them.
    #[track_caller]
    pub fn outputs(&self, name: &str, values: &[Expr], centring: Centring) {
        with_active(|active, source| {
            let values = values.iter().map(|value| active.node(value.0).map(Some)).collect::<Result<_, _>>()?;
            declare(active, name, centring, values, source)
        });
    }

    /// Writes `value` over an input field, which the program must then read at the current cell only.
    /// Every read sees the old value.
    #[track_caller]
    pub fn overwrite(&self, field: impl Into<Expr>, value: impl Into<Expr>) {
        let (field, value) = (field.into(), value.into());
        with_active(|active, _| {
            let Node::Field { array, component } = active.program.tree[active.node(field.0)?] else {
                return Err("only an input field, unshifted, can be overwritten".into());
            };
            let value = active.node(value.0)?;
            let array = &mut active.program.arrays[array];
            match array.values[component].replace(value) {
                Some(_) => Err(format!("`{}` is overwritten twice", array.name)),
                None => Ok(()),
            }
        });
    }

    /// Has every write so far leave its field as it was, except where `mask` holds.
    #[track_caller]
    pub fn write_only_where(&self, mask: Mask) {
        with_active(|active, source| {
            let (mask, Program { tree, arrays, .. }) = (active.node(mask.0)?, &mut active.program);
            for (array, own) in arrays.iter_mut().enumerate() {
                for (component, value) in own.values.iter_mut().enumerate() {
                    *value = value.map(|new| {
                        let old = tree.add(Node::Field { array, component }, source);
                        tree.add(Node::Op(Op::Select, vec![mask, new, old]), source)
                    });
                }
            }
            Ok(())
        });
    }

    /// A number that the caller supplies at each launch.
    #[track_caller]
    pub fn scalar(&self, name: &str) -> Expr {
        scalar(name, None)
    }

    /// The current cell's number along `axis` of the whole grid, from 0. Ghost cells continue the count.
    #[track_caller]
    pub fn index(&self, axis: usize) -> Int {
        index(axis)
    }

    /// Gathers one number from every cell's `value`.
    #[track_caller]
    pub fn reduce(&self, name: &str, kind: ReductionKind, value: impl Into<Expr>) {
        let value = value.into();
        with_active(|active, _| {
            let value = active.node(value.0)?;
            let reductions = &mut active.program.reductions;
            if reductions.iter().any(|reduction| reduction.name == name) {
                return Err(format!("two reductions are called `{name}`"));
            }
            reductions.push(Reduction { name: name.into(), kind, value });
            Ok(())
        });
    }
}

fn declare(
    active: &mut Active,
    name: &str,
    centring: Centring,
    values: Vec<Option<NodeId>>,
    source: &Source,
) -> Result<usize, String> {
    if let Centring::Face(axis) | Centring::Edge(axis) = centring {
        active.check_axis(axis)?;
    }
    let arrays = &mut active.program.arrays;
    if let Some(first) = arrays.iter().find(|array| array.name == name) {
        return Err(format!("`{name}` is already declared at {}", first.source));
    }
    arrays.push(Array { name: name.into(), centring, values, source: source.clone() });
    Ok(arrays.len() - 1)
}

/// A [`Trace`] in `D` dimensions, whose fields take only offsets of that length.
///
/// ```
/// use patchflux_dsl::{Program, Tracer};
///
/// let corner = |p: &Tracer<2>| p.output("next", p.input("u").shifted([1, -2]));
/// assert_eq!(Program::trace("corner", corner)?.ghost_width(), [1, 2, 0]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
pub struct Tracer<const D: usize>(Trace);

impl<const D: usize> Tracer<D> {
    /// Declares a cell-centred field to read.
    #[track_caller]
    pub fn input(&self, name: &str) -> Field<D> {
        self.input_on(name, Centring::Cell)
    }

    /// Declares a field to read, whose values lie at `centring`.
    #[track_caller]
    pub fn input_on(&self, name: &str, centring: Centring) -> Field<D> {
        Field::new(self.inputs(name, 1, centring)[0], centring)
    }
}

impl<const D: usize> Deref for Tracer<D> {
    type Target = Trace;
    fn deref(&self) -> &Trace {
        &self.0
    }
}
