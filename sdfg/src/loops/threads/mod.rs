//! The loop IR for a device: what one thread does, with scalars for variables.
//!
//! Every kernel is given some arrays and one integer, `call`. That is where its other integers start in the first
//! array, so a launch needs nothing from the host once it has been prepared.

mod boxes;
mod builder;
mod fold;

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Type, Value};

pub(crate) use fold::RADIX;

use self::builder::Builder;
use super::{Dialect, Statement, print};
use crate::Error;
use crate::graph::{Closure, Combine, Container, Control, Index, Node, Role, Sdfg};
use crate::hardware::Device;

/// One kernel of a device.
#[derive(Clone, Debug)]
pub struct Routine {
    /// Says what it is for, in letters, digits and `_`.
    pub label: String,
    /// Its arrays, of which the first holds the integers of all calls.
    pub bindings: Vec<Binding>,
    /// The type of each array in work-group memory, which has an element for each thread.
    pub group_arrays: Vec<Type>,
    /// The type of each variable.
    pub types: Vec<Type>,
    /// What a group does. It expects [`Symbol::THREAD`](crate::graph::Symbol::THREAD) to be bound.
    pub body: Vec<Statement>,
    pub(crate) integers: Vec<Integer>,
    pub(crate) spread: Spread,
    /// The scalars of which each thread leaves a share.
    pub(crate) reductions: Vec<(usize, Combine)>,
}

impl Routine {
    /// Its body in some language.
    pub fn print(&self, dialect: &impl Dialect) -> String {
        print(&self.types, &self.body, dialect)
    }

    /// Whether it has a value of this type.
    pub fn uses(&self, ty: Type) -> bool {
        self.types.contains(&ty) || self.bindings.iter().any(|binding| binding.ty == ty)
    }
}

/// One of a routine's arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// The type of its elements.
    pub ty: Type,
    /// Whether the routine may write to its memory, through this binding or another.
    pub is_written: bool,
    pub(crate) data: Data,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Data {
    Calls,
    /// A [`Record`](crate::graph::Record) for each group.
    Tiles,
    /// The scalars of all launches of a sequence.
    Scalars,
    /// The same memory, for a flag that no thread of this launch reads.
    Flags,
    Shares,
    /// One of the graph's arrays. Where windows are bound, each first subscript has one of its own.
    Array(usize, Option<Index>),
}

/// What one of a call's integers stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Integer {
    /// The place among the scalars of the flag that says whether an earlier launch has failed.
    Gate,
    /// The same for this launch.
    Flag,
    /// The same for one of the graph's globals.
    Slot(usize),
    FirstTile,
    /// The element at which a binding's window starts.
    Window(usize),
    /// Where the shares of the reduction with this number are written.
    To(usize),
    /// Where the shares start that a fold reads.
    From,
    /// How many there are.
    Count,
}

/// How threads are spread over a tile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spread {
    /// One thread, and no tile.
    Serial,
    /// A thread for each cell, counted through a tile of any shape.
    Cells,
    /// A thread for each column along the outermost axis, and for those in the `overlap` below the tile.
    Columns { overlap: Offset, depth: Option<i32> },
}

/// What a launch of a graph runs, in order.
pub(crate) struct Program {
    /// Real scalars that start at a literal.
    pub presets: Vec<(usize, Value)>,
    pub steps: Vec<Step>,
}

pub(crate) struct Step {
    pub routine: Routine,
    /// The cells below each box that it covers too.
    pub extension: [i32; MAX_DIMENSIONS],
    /// For each of its reductions, what joins the shares.
    pub folds: Vec<Routine>,
}

impl Program {
    /// The routines of a graph that the passes for `device` have been run on.
    pub fn of(graph: &Sdfg, device: &Device) -> Result<Self, Error> {
        let closures = graph.body.iter().map(|control| match control {
            Control::Closure(closure) => Ok(closure),
            _ => Err(Error::Invalid(format!("`{}` has not been outlined", graph.name))),
        });
        let closures: Vec<&Closure> = closures.collect::<Result<_, _>>()?;
        let is_parallel = |closure: &&Closure| matches!(closure.body[..], [Control::Boxes(_)]);
        // A launch costs more than each thread's working out a few scalars for itself.
        let (prologue, presets, closures) = match closures.split_first() {
            Some((first, rest)) if !rest.is_empty() && rest.iter().all(is_parallel) => match presets(graph, first) {
                Some(presets) => (&first.body[..], presets, rest),
                None => (&[][..], Vec::new(), &closures[..]),
            },
            _ => (&[][..], Vec::new(), &closures[..]),
        };

        let step = |closure: &&Closure| {
            let mut builder = Builder::new(graph, device);
            builder.inline(prologue)?;
            let (routine, extension) = match &closure.body[..] {
                [Control::Boxes(boxes)] => boxes::routine(builder, boxes)?,
                body => (builder.serial(body)?, [0; MAX_DIMENSIONS]),
            };
            let folds =
                routine.reductions.iter().map(|&(global, combine)| fold::routine(graph, device, global, combine));
            Ok(Step { folds: folds.collect(), routine, extension })
        };
        Ok(Self { presets, steps: closures.iter().map(step).collect::<Result<_, Error>>()? })
    }

    pub fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.steps.iter().flat_map(|step| [&step.routine].into_iter().chain(&step.folds))
    }
}

/// The results that `closure` sets to literals, if all else that it does is to work out uniforms from scalars.
fn presets(graph: &Sdfg, closure: &Closure) -> Option<Vec<(usize, Value)>> {
    let mut presets = Vec::new();
    for control in &closure.body {
        let Control::Map(map) = control else { return None };
        map.block.reads().all(|memlet| memlet.subscripts.is_empty()).then_some(())?;
        for node in &map.block.nodes {
            let Node::Write(memlet, value, combine) = node else { continue };
            let (Container::Global(global), None) = (memlet.container, combine) else { return None };
            match (&graph.globals[global].role, &map.block.nodes[value.0]) {
                (Role::Result, Node::Constant(value)) if value.ty == graph.precision.real() => {
                    presets.push((global, *value))
                }
                (Role::Uniform, Node::Tasklet(..)) => {}
                _ => return None,
            }
        }
    }
    Some(presets)
}
