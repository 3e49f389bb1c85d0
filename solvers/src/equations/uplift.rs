//! A seafloor that an earthquake lifts at the start, with the water above it.

use std::sync::Arc;

use patchflux_dsl::Expr;

use crate::{Cell, Formula, Problem};

/// The coefficient that holds the rise.
pub(crate) const UPLIFT: &str = "uplift";

impl Problem {
    /// Raises shallow water's `bed`, which must have been given by now unless it is flat, and the water on it.
    ///
    /// The initial state sees the bed as it was before. The `rise` becomes the coefficient `uplift`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let sea = |cell: &Cell| (-cell.coefficient("bed"), [Expr::from(0.0)]);
    /// let problem = Problem::from_system(Mesh::new(&[0.0], &[4.0], &[4])?, ShallowWater::new(1, 9.81, 0.0), sea)
    ///     .coefficient("bed", |_| Expr::from(-100.0))
    ///     .uplift(|cell| cell.position(0).lt(2.0).select(3.0, 0.0));
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// assert_eq!(simulation.field("bed")?.into_f64(), [-97.0, -97.0, -100.0, -100.0]);
    /// assert_eq!(simulation.field("eta")?.into_f64(), [3.0, 3.0, 0.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn uplift(mut self, rise: impl Fn(&Cell) -> Expr + Send + Sync + 'static) -> Self {
        let place = self.coefficients.iter().position(|(name, _)| name == "bed").unwrap_or_else(|| {
            self.coefficients.push(("bed".into(), Arc::new(|_| 0.0.into())));
            self.coefficients.len() - 1
        });
        let (rise, bed, initial): (Formula, _, _) = (Arc::new(rise), self.coefficients[place].1.clone(), self.initial);
        self.coefficients.push((UPLIFT.into(), rise.clone()));
        self.coefficients[place].1 = Arc::new(move |cell| bed(cell).plus(rise(cell)));
        self.initial = Arc::new(move |cell| {
            let mut before = cell.coefficients().to_vec();
            before[place] -= cell.coefficient(UPLIFT);
            initial(&cell.with_coefficients(before))
        });
        self
    }
}
