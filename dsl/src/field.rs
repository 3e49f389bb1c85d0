//! Fields that know their number of dimensions and their centring.

use serde::{Deserialize, Serialize};

use crate::{Expr, trace};

/// Where in a cell a field's values lie. A cell owns the faces, edges and node on its lower sides.
///
/// ```
/// use patchflux_dsl::Centring;
///
/// assert_eq!([0, 1, 2].map(|axis| Centring::Face(0).is_staggered(axis)), [true, false, false]);
/// assert_eq!([0, 1, 2].map(|axis| Centring::Edge(0).is_staggered(axis)), [false, true, true]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Centring {
    /// At the centre.
    #[default]
    Cell,
    /// On the face across an axis.
    Face(usize),
    /// On the edge along an axis.
    Edge(usize),
    /// At the corner.
    Node,
}

impl Centring {
    /// Whether the values lie between two cells along `axis`.
    pub fn is_staggered(self, axis: usize) -> bool {
        match self {
            Self::Cell => false,
            Self::Face(across) => axis == across,
            Self::Edge(along) => axis != along,
            Self::Node => true,
        }
    }
}

/// A value at each point of a `D`-dimensional grid. In arithmetic it stands for its value at the current cell.
///
/// ```
/// use patchflux_dsl::{Centring, Field, Program};
///
/// let program = Program::trace::<2>("divergence", |p| {
///     let u = p.input_on("u", Centring::Face(0));
///     assert!(u.difference(0).is(u.at(0, 1) - u.here()) && u.at(0, 1).is(u.shifted([1, 0])));
///     let moment = Field::<2>::new(u * u.position(0), u.centring());
///     p.output("divergence", moment.difference(0));
/// })?;
/// assert_eq!(program.ghost_width(), [1, 0, 0]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Field<const D: usize> {
    value: Expr,
    centring: Centring,
}

impl<const D: usize> Field<D> {
    /// Takes any expression as a field whose values lie at `centring`.
    pub fn new(value: Expr, centring: Centring) -> Self {
        Self { value, centring }
    }

    /// The value at the current cell.
    pub fn here(self) -> Expr {
        self.value
    }

    /// Where in a cell the values lie.
    pub fn centring(self) -> Centring {
        self.centring
    }

    /// The value `cells` away along `axis`.
    #[track_caller]
    pub fn at(self, axis: usize, cells: i32) -> Expr {
        self.value.at(axis, cells)
    }

    /// The value at `offset`, x first.
    #[track_caller]
    pub fn shifted(self, offset: [i32; D]) -> Expr {
        self.value.shifted(&offset)
    }

    /// Where the current value lies along `axis`, in cells from the grid's lower edge.
    #[track_caller]
    pub fn position(self, axis: usize) -> Expr {
        trace::index(axis).to_real() + if self.centring.is_staggered(axis) { 0.0 } else { 0.5 }
    }

    /// The upper neighbour minus the lower one along `axis`, half a cell from the values: at the centre if they
    /// are staggered on that axis, and on the lower face if they are not.
    #[track_caller]
    pub fn difference(self, axis: usize) -> Expr {
        let upper = i32::from(self.centring.is_staggered(axis));
        self.at(axis, upper) - self.at(axis, upper - 1)
    }
}

impl<const D: usize> From<Field<D>> for Expr {
    fn from(field: Field<D>) -> Self {
        field.value
    }
}
