//! The stateful dataflow multigraph (SDFG): structured control flow whose leaves are blocks of dataflow.
//!
//! [`Sdfg::verify`] lists the rules that every graph keeps, and `Display` prints one.

mod block;
mod builder;
mod dot;
mod index;
mod json;
mod layout;
pub(crate) mod library;
mod print;
mod record;
mod schedule;
mod turn;
mod verify;
mod walk;

use patchflux_dsl::tree::Storage;
use patchflux_dsl::{MAX_DIMENSIONS, Offset, Precision, Type};
use serde::{Deserialize, Serialize};

pub use block::{Block, Combine, Memlet, Node, NodeId};
pub use builder::{BlockBuilder, box_range};
pub use dot::to_dot;
pub use index::{Atom, Index, Symbol};
pub use json::{from_json, to_json};
pub use layout::{Extent, LINE_BYTES, Layout, NARROW_CELLS, X};
pub(crate) use layout::{PLANE_SLACK, ROW_SLACK};
pub use record::{Column, Record};
pub use schedule::{Capture, Closure, March, Passing, Prefetch, RowMap, Rows, Slot, Tiling};
pub use turn::Turn;
pub(crate) use walk::{accesses, each_boxes, repeated_maps};

use self::library::Library;

/// The longest rows of which a first-level cache holds all that a stencil in 2D uses. With a few `fields`, read and
/// written, those are some twenty.
pub fn short_row_bytes(fields: usize) -> usize {
    if fields < 6 { 2048 } else { 1280 }
}

/// One kernel. A launch gives it arrays, parameters and a table of boxes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sdfg {
    /// A label for printed forms.
    pub name: String,
    /// The type of most of its reals, which decides how many lanes its vectors have.
    pub precision: Precision,
    /// Whether it works out some values in `f64` only so that they are rounded once. A device without `f64` then
    /// takes `f32` for those too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mixed: bool,
    /// What every launch's boxes look like.
    pub shape: BoxShape,
    /// The data that lasts for a whole launch.
    pub globals: Vec<Global>,
    /// What it does, in order.
    pub body: Vec<Control>,
}

/// A promise about the boxes of every launch, which is checked before one runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoxShape {
    /// The number of axes.
    pub dimensions: usize,
    /// The most cells along each.
    pub largest: [i32; MAX_DIMENSIONS],
    /// Whether every box runs from 0 to `largest` in x, so that loops can have the length baked in.
    pub whole_rows: bool,
}

/// Data that lasts for a whole launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Global {
    /// A label for printed forms.
    pub name: String,
    /// The type of its elements.
    pub ty: Type,
    /// Who supplies it.
    pub role: Role,
}

/// Who supplies a [`Global`]. A launch lists arrays, parameters and results in the order of their declaration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// An array of the caller's.
    Array(Layout),
    /// An array that the backend sets aside before the first launch.
    Workspace(Layout),
    /// A scalar from the caller, which is only read.
    Parameter,
    /// A scalar for the caller.
    Result,
    /// A scalar of the kernel's own.
    Uniform,
}

impl Global {
    /// Its layout, unless it is a scalar.
    pub fn layout(&self) -> Option<&Layout> {
        match &self.role {
            Role::Array(layout) | Role::Workspace(layout) => Some(layout),
            _ => None,
        }
    }
}

/// A transient: data that lasts while one box is worked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Local {
    /// The type of its elements.
    pub ty: Type,
    /// A bit for each axis along which it varies. It has one subscript for each, x first.
    pub axes: u8,
    /// How far it extends below the box. It ends where the box does.
    pub halo: Offset,
    /// What the user has asked for, in place of the cost model.
    pub storage: Option<Storage>,
    /// Its place in scratch memory, once that is planned, unless it lives in registers.
    pub slot: Option<Slot>,
    /// Set for a scalar that starts at this reduction's identity and is then only joined to, so that each vector
    /// lane can keep a share of its own.
    pub partial: Option<Combine>,
}

/// The axes whose bits are set in `axes`, x first.
pub fn axes_in(axes: u8) -> impl DoubleEndedIterator<Item = usize> {
    (0..MAX_DIMENSIONS).filter(move |axis| axes >> axis & 1 == 1)
}

/// Names data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Container {
    /// An entry of [`Sdfg::globals`].
    Global(usize),
    /// An entry of the enclosing [`Boxes::locals`].
    Local(usize),
}

/// The values that a symbol runs through.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    /// The symbol.
    pub symbol: Symbol,
    /// Its first value.
    pub lower: Index,
    /// One past its last.
    pub upper: Index,
}

/// A block, run for every combination of some symbols' values, in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Map {
    /// The symbols, outermost first. With none, the block runs once.
    pub ranges: Vec<Range>,
    /// The dataflow.
    pub block: Block,
}

/// A map over the launch's table: `body` runs for each box, in any order.
///
/// Cutting a box into smaller ones changes no result. That is all that tiles and threads do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boxes {
    /// The transients, all declared ahead.
    pub locals: Vec<Local>,
    /// What is done for one box.
    pub body: Vec<Control>,
    /// How boxes are to be cut, once that is planned.
    pub tiling: Option<Tiling>,
}

/// An execution block: code that is added before and after a body, whatever the body is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    /// What the added code is for.
    pub purpose: String,
    /// What runs first.
    pub before: Vec<Control>,
    /// What is wrapped.
    pub body: Vec<Control>,
    /// What runs last.
    pub after: Vec<Control>,
}

/// One step of a sequence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Control {
    /// Dataflow.
    Map(Map),
    /// An operation with several implementations, until an expander replaces it.
    Library(Library),
    /// A body, run for each value of a symbol in rising order.
    Loop(Range, Vec<Control>),
    /// The first body if a scalar mask holds, and the second if not.
    Branch(Container, Vec<Control>, Vec<Control>),
    /// A body, run for each box of the launch.
    Boxes(Boxes),
    /// A body with code before and after it.
    Execution(Execution),
    /// Maps that are scheduled to take turns, row by row.
    March(March),
    /// A body that is outlined into a function.
    Closure(Closure),
}

impl Sdfg {
    /// Whether two graphs differ only in names, so that one kernel serves both.
    pub fn same_work(&self, other: &Self) -> bool {
        let declared =
            |graph: &Self| graph.globals.iter().map(|global| (global.ty, global.role.clone())).collect::<Vec<_>>();
        (self.precision, self.shape, &self.body) == (other.precision, other.shape, &other.body)
            && declared(self) == declared(other)
    }

    /// Whether a pass has planned it for one machine, after which no passes can be run on it from the start.
    pub fn is_scheduled(&self) -> bool {
        self.body.iter().any(|control| match control {
            Control::Boxes(boxes) => {
                boxes.tiling.is_some() || boxes.body.iter().any(|inner| matches!(inner, Control::March(_)))
            }
            other => matches!(other, Control::Closure(_)),
        })
    }

    /// Its name as far as that is safe in generated code: some letters, digits and `_`.
    pub fn label(&self) -> String {
        self.name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(40).collect()
    }

    /// The places in [`Sdfg::globals`] of those whose role passes `test`.
    pub fn globals_where(&self, test: impl Fn(&Role) -> bool) -> Vec<usize> {
        (0..self.globals.len()).filter(|&global| test(&self.globals[global].role)).collect()
    }

    /// Whether its rows are so short that cutting them into tiles would gain nothing. Rings always are.
    pub(crate) fn has_short_rows(&self) -> bool {
        let fields = self.globals.iter().filter_map(|global| Some(global.layout()?.extents().get(1)?.upper as usize));
        let bytes = self.shape.largest[0] as usize * self.precision.real().bytes();
        self.period().is_some() || bytes <= short_row_bytes(fields.sum())
    }

    /// The cells after which rows repeat, if any array's rows are rings.
    pub(crate) fn period(&self) -> Option<i64> {
        self.globals.iter().find_map(|global| global.layout()?.period())
    }

    /// The names of the parameters, in a launch's order.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.globals.iter().filter(|global| global.role == Role::Parameter).map(|global| global.name.as_str())
    }

    /// The names of the results, in a launch's order.
    pub fn results(&self) -> impl Iterator<Item = &str> {
        self.globals.iter().filter(|global| global.role == Role::Result).map(|global| global.name.as_str())
    }
}

/// The declarations that are visible at some place in a graph.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub globals: &'a [Global],
    pub locals: &'a [Local],
}

impl Scope<'_> {
    /// A container's element type and number of subscripts, if it is declared.
    pub fn describe(&self, container: Container) -> Option<(Type, usize)> {
        match container {
            Container::Global(global) => {
                self.globals.get(global).map(|global| (global.ty, global.layout().map_or(0, |l| l.extents().len())))
            }
            Container::Local(local) => self.locals.get(local).map(|local| (local.ty, axes_in(local.axes).count())),
        }
    }
}
