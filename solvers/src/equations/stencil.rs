//! Explicit updates, for finite differences and anything else that a formula of neighbours can say.

use std::sync::Arc;

use patchflux_dsl::Expr;

use super::Wave;
use crate::{Cell, Formula};

/// Every field's next value, from all the old ones.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::Update;
/// use std::sync::Arc;
///
/// let rotate: Update = Arc::new(|_, old| [&old[1..], &old[..1]].concat());
/// let stencil = Stencil::of_lists((0..3).map(|n| format!("f{n}")).collect(), rotate);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[4])?, stencil, |_| [1.0, 2.0, 3.0].map(Expr::from));
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert_eq!(simulation.maximum("f2")?, 1.0);
/// # Ok::<(), Error>(())
/// ```
pub type Update = Arc<dyn Fn(&Cell, &[Expr]) -> Vec<Expr> + Send + Sync>;

/// Named fields and the formula for their next values.
///
/// A field that only takes another's old value, as the older level of a leapfrog scheme does, is never copied.
///
/// ```
/// # use patchflux::prelude::*;
/// let smoothing = Stencil::new(["u"], |_, [u]| [0.25 * u.at(0, -1) + 0.5 * u + 0.25 * u.at(0, 1)]);
/// let spike = |cell: &Cell| -> Expr { cell.position(0).equals(1.5).select(4.0, 0.0) };
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[4.0], &[4])?, smoothing, spike);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert_eq!(simulation.field("u")?.into_f64(), [1.0, 2.0, 1.0, 0.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Stencil {
    /// The fields' names.
    pub fields: Vec<String>,
    /// For each field, a bit for each axis whose mirror image negates it.
    pub odd_axes: Vec<u8>,
    /// For each field, a bit for each axis along which its values lie on the cells' lower faces.
    pub staggered_axes: Vec<u8>,
    /// The coefficients that it reads if a problem has them.
    pub coefficients: Vec<String>,
    /// The largest stable step in each cell, if a CFL number is to size the steps.
    pub stable_step: Option<Formula>,
    /// The wave equation that the first two fields follow, if they do. That allows absorbing layers.
    pub wave: Option<Wave>,
    /// One step.
    pub update: Update,
}

impl Stencil {
    /// Scalar fields at the cells' centres, which `update` steps.
    pub fn new<const N: usize>(
        fields: [&str; N],
        update: impl Fn(&Cell, [Expr; N]) -> [Expr; N] + Send + Sync + 'static,
    ) -> Self {
        let update = move |cell: &Cell, old: &[Expr]| update(cell, std::array::from_fn(|field| old[field])).into();
        Self::of_lists(fields.map(String::from).into(), Arc::new(update))
    }

    /// The same for a number of fields that is known only at run time.
    pub fn of_lists(fields: Vec<String>, update: Update) -> Self {
        let none = vec![0; fields.len()];
        Self {
            fields,
            odd_axes: none.clone(),
            staggered_axes: none,
            coefficients: Vec::new(),
            stable_step: None,
            wave: None,
            update,
        }
    }
}
