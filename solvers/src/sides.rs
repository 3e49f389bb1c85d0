//! What a formula can know of the grid's sides.

use std::sync::Arc;

use patchflux_dsl::{Centring, Expr, Mask, Program, Real};

use crate::{Boundary, Cell, Error, Method, Problem};

/// The outflow sides whose conditions a program works out.
#[derive(Clone, Copy, Default)]
pub(crate) enum Outflows<'a> {
    #[default]
    All,
    /// Its cells feel only the sides across the axes that have a bit here.
    Across(u8),
    /// This stands in for each test, given its axis, its side and the depth from which it fails.
    Probed(&'a dyn Fn(usize, usize, usize) -> Mask),
}

impl Cell<'_> {
    /// The boundaries at the lower and the upper side of `axis`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // The cells at an outflow side are emptied.
    /// let draining = Stencil::new(["u"], |cell, [u]| {
    ///     assert!(matches!(cell.boundaries(0), [Boundary::Wall, Boundary::Outflow]) && cell.cells(0) == 4);
    ///     assert!(cell.varies_along("height", 0) && !cell.varies_along("width", 0));
    ///     let inside = u + cell.cells_from_side(0, 0);
    ///     [cell.is_at_outflow(0, 1).map_or(inside, |is_at| is_at.select(0.0, inside))]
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
    ///
    /// A stencil's update is traced again for the cells that are too far inside to feel that side, and there this is
    /// `None` too. So `None` must give what a mask that never holds would give. See [`Cell::boundaries`].
    pub fn is_at_outflow(&self, axis: usize, side: usize) -> Option<Mask> {
        self.of_outflow(axis, side, 1, |cells| cells.equals(0.0))
    }

    /// The same for the outermost `depth` cells and the ghosts beyond them.
    pub(crate) fn is_near_outflow(&self, axis: usize, side: usize, depth: usize) -> Option<Mask> {
        self.of_outflow(axis, side, depth, |cells| cells.lt(depth as f64))
    }

    pub(crate) fn has_outflow(&self, axis: usize, side: usize) -> bool {
        matches!(self.boundaries(axis)[side], Boundary::Outflow) && self.cells(axis) > 1
    }

    /// A `test` of the cells from an outflow side, which fails from `depth` on.
    fn of_outflow(&self, axis: usize, side: usize, depth: usize, test: impl Fn(Expr) -> Mask) -> Option<Mask> {
        match self.outflows {
            _ if !self.has_outflow(axis, side) => None,
            Outflows::Across(axes) if axes >> axis & 1 == 0 => None,
            Outflows::Probed(probe) => Some(probe(axis, side, depth)),
            _ => Some(test(self.cells_from_side(axis, side))),
        }
    }

    /// Whether the problem has this coefficient, and its formula reads a file or the position along `axis`.
    /// Where a stencil's update depends on the answer, `set_field` refuses values that would change it. See [`Cell::boundaries`].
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

impl Problem {
    /// Refuses `values` for a coefficient that vary along an axis on which the stencil takes it to be uniform.
    pub(crate) fn check_variation(&self, coefficient: &str, values: &[f64]) -> Result<(), Error> {
        let place = self.coefficients.iter().position(|(name, _)| name == coefficient);
        let (Method::Stencil(stencil), Some(place)) = (&self.method, place) else { return Ok(()) };
        for (axis, name) in ["x", "y", "z"].iter().enumerate().take(self.mesh.dimensions()) {
            let stride: usize = self.mesh.cells()[..axis].iter().product();
            let mut layers = values.chunks(stride * self.mesh.cells()[axis]);
            if layers.all(|layer| layer[stride..] == layer[..layer.len() - stride]) {
                continue;
            }
            let (mut varied, formula, mut is_same) = (self.clone(), self.coefficients[place].1.clone(), true);
            varied.coefficients[place].1 = Arc::new(move |cell| formula(cell) + cell.position(axis));
            Program::trace_in(self.mesh.dimensions(), "variation", |trace| {
                let (cell, fields) =
                    (Cell::new(self, trace), trace.inputs("state", stencil.fields.len(), Centring::Cell));
                let other = Cell::without_coefficients(&varied, trace).with_coefficients(cell.coefficients().into());
                let [own, other] = [cell, other].map(|cell| (stencil.update)(&cell, &fields));
                is_same = own.iter().zip(other).all(|(own, other)| own.is(other));
            })?;
            if !is_same {
                return Err(Error::Input(format!(
                    "nothing was written, since the stencil was built for a `{coefficient}` that is uniform along {name}; \
                     give that coefficient a formula that reads {name}"
                )));
            }
        }
        Ok(())
    }
}
