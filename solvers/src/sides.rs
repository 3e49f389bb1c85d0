//! What a formula can know of the grid's sides.

use patchflux_dsl::{Expr, Mask, Real};

use crate::{Boundary, Cell};

impl Cell<'_> {
    /// The boundaries at the lower and the upper side of `axis`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // The cells at an outflow side are emptied.
    /// let draining = Stencil::new(["u"], |cell, [u]| {
    ///     assert!(matches!(cell.boundaries(0), [Boundary::Wall, Boundary::Outflow]) && cell.cells(0) == 4);
    ///     assert!(cell.varies_along("height", 0) && !cell.varies_along("width", 0));
    ///     [cell.is_at_outflow(0, 1).unwrap().select(0.0, u + cell.cells_from_side(0, 0))]
    /// });
    /// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[4])?, draining, |_| Expr::from(1.0))
    ///     .coefficient("height", |cell| cell.position(0))
    ///     .coefficient("width", |_| 2.0.into())
    ///     .sides(0, Boundary::Wall, Boundary::Outflow);
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.step()?;
    /// assert_eq!(simulation.field("u")?.into_f64(), [1.0, 2.0, 3.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn boundaries(&self, axis: usize) -> &[Boundary; 2] {
        &self.problem().boundaries[axis]
    }

    /// The number of the grid's cells along `axis`. See [`Cell::boundaries`].
    pub fn cells(&self, axis: usize) -> usize {
        self.problem().mesh.cells()[axis]
    }

    /// The number of cells between this one and the lower `side`, 0, or the upper one. It is negative in a ghost.
    /// See [`Cell::boundaries`].
    pub fn cells_from_side(&self, axis: usize, side: usize) -> Expr {
        let [index, cells] = self.count(axis);
        if side == 0 { index } else { cells - 1.0 - index }
    }

    /// Whether this cell is the outermost one, if that `side` is an outflow. Nothing flows along an axis of one cell.
    /// See [`Cell::boundaries`].
    pub fn is_at_outflow(&self, axis: usize, side: usize) -> Option<Mask> {
        let is_open = matches!(self.boundaries(axis)[side], Boundary::Outflow) && self.cells(axis) > 1;
        is_open.then(|| self.cells_from_side(axis, side).equals(0.0))
    }

    /// Whether the problem has this coefficient, and its formula reads a file or the position along `axis`.
    /// It knows nothing of values that are written later. See [`Cell::boundaries`].
    pub fn varies_along(&self, coefficient: &str, axis: usize) -> bool {
        let problem = self.problem();
        problem.coefficients.iter().filter(|(name, _)| name == coefficient).any(|(_, formula)| {
            let [here, there] = [0.0, 1.0].map(|distance| {
                let mut position = self.positions();
                position[axis] += distance;
                let mut cell = self.with_coefficients(Vec::new());
                cell.rasters = vec![position[axis]; problem.rasters.len()];
                formula(&cell.with_position(position))
            });
            !here.is(there)
        })
    }
}
