//! Explicit updates, for finite differences and anything else that a formula of neighbours can say.

use std::sync::Arc;

use patchflux_dsl::Expr;

use crate::Cell;

/// Every field's next value, from all the old ones.
pub type Update = Arc<dyn Fn(&Cell, &[Expr]) -> Vec<Expr> + Send + Sync>;

/// Named fields and the formula for their next values.
///
/// A field that only takes another's old value, as the older level of a leapfrog scheme does, is never copied.
#[derive(Clone)]
pub struct Stencil {
    /// The fields' names.
    pub fields: Vec<String>,
    /// For each vector, the places of its components, x first. A wall negates the normal one.
    pub vectors: Vec<Vec<usize>>,
    /// One step.
    pub update: Update,
}

impl Stencil {
    /// Scalar fields that `update` steps.
    pub fn new<const N: usize>(
        fields: [&str; N],
        update: impl Fn(&Cell, [Expr; N]) -> [Expr; N] + Send + Sync + 'static,
    ) -> Self {
        let update = move |cell: &Cell, old: &[Expr]| update(cell, std::array::from_fn(|field| old[field])).into();
        Self { fields: fields.map(String::from).into(), vectors: Vec::new(), update: Arc::new(update) }
    }
}
