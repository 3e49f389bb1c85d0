//! The typed language in which patchflux's physics is written.
//!
//! Operators on [`Expr`] build a syntax tree while a [`Program`] is traced. Physics that is generic over [`Real`]
//! serves both that tree and plain `f64`.
//!
//! ```
//! use patchflux_dsl::{Expr, Param, Program};
//!
//! let kappa = Param::new("kappa", 0.1);
//! let heat = Program::trace::<2>("heat", |p| {
//!     let u = p.input("u");
//!     let laplacian: Expr = (0..2).map(|axis| u.at(axis, -1) - 2.0 * u + u.at(axis, 1)).sum();
//!     p.output("next", u + kappa.get::<Expr>() * laplacian);
//! })?;
//! assert_eq!(heat.ghost_width(), [1, 1, 0]);
//! # Ok::<(), patchflux_dsl::Error>(())
//! ```

mod algebra;
mod calculus;
mod expr;
mod field;
pub mod formula;
mod geometry;
mod nonlinearity;
mod op;
mod print;
mod program;
mod real;
mod sample;
mod source;
mod suggest;
mod trace;
pub mod tree;
mod value;

pub use algebra::{Split, solve};
pub use calculus::{Variables, with_variables};
pub use expr::{Expr, Int, Mask};
pub use field::{Centring, Field};
pub use geometry::{AXIS_NAMES, Footprint, MAX_DIMENSIONS, Offset, Reach};
pub use op::{Function, Op};
pub use program::{Array, MAX_GHOST_WIDTH, Program, Reduction, ReductionKind, Scalar};
pub use real::{Condition, Param, Real};
pub use sample::Sampler;
pub use source::{Error, Source};
pub use suggest::suggest;
pub use trace::{Trace, Tracer, located, reject};
pub use value::{Precision, Type, Value};

#[cfg(doctest)]
#[doc = include_str!("../tests/compile_fail.md")]
struct CompileFail;
