//! Fifth-order finite differences that take any Riemann solver.
//!
//! Primitive variables are interpolated to the faces, and the flux there is corrected by derivatives of the fluxes at
//! the centres (Y. Jiang, C.-W. Shu and M. Zhang, SIAM J. Sci. Comput. 35, 2013). All values are point values, so one
//! axis at a time is fifth order for nonlinear fluxes too, which reconstructing cell means would not be.

use std::array::from_fn;

use patchflux_dsl::{Condition, Expr, Mask, Precision, Real};

use super::{Crossing, Side};
use crate::cell::{mapped, zipped};
use crate::equations::{Change, System};

/// The values at a cell's lower and upper face, with the weights of Borges and others (J. Comput. Phys. 227, 2008).
pub(super) fn faces(value: Expr, axis: usize, precision: Precision) -> [Expr; 2] {
    let rise = value.at(axis, 1) - value;
    let rises: [Expr; 4] = from_fn(|n| rise.at(axis, n as i32 - 2));
    let ([a, b, c, d], tiny) = match precision {
        Precision::F64 => (rises, 1e-300),
        // Squares leave the range of `f32` in common units, such as 1e-24 g/cm³.
        Precision::F32 => {
            let size = (rises[0].abs() + rises[3].abs()) + (rises[1].abs() + rises[2].abs());
            (rises.map(|rise| rise * (1.0 / (size + 1e-37))), 1e-30)
        }
    };
    // Each expression is written alike for both directions, which keeps a mirror symmetry to the bit.
    let roughness = |bend: Expr, slope: Expr| (13.0 / 3.0 * bend).mul_add(bend, slope * slope);
    let [behind, centred, ahead] = [(b - a, b.mul_add(3.0, -a)), (c - b, b + c), (d - c, c.mul_add(3.0, -d))]
        .map(|(bend, slope)| roughness(bend, slope));
    let contrast = (behind - ahead).abs();
    let floor = contrast.mul_add(1e-12, tiny);
    let [behind, centred, ahead] = [behind, centred, ahead].map(|own| 1.0 + (contrast / (own + floor)).powi(2));

    let towards = |[a, b, c, d]: [Expr; 4], [far, near]: [Expr; 2]| {
        let (centred, near) = (10.0 * centred, 5.0 * near);
        let sum = near.mul_add(c.mul_add(5.0, -d), centred.mul_add(c.mul_add(3.0, b), far * b.mul_add(7.0, -3.0 * a)));
        sum / (far + centred + near)
    };
    let [a, b, c, d] = rises;
    [
        towards([d, c, b, a], [ahead, behind]).mul_add(-0.125, value),
        towards(rises, [behind, ahead]).mul_add(0.125, value),
    ]
}

/// A value in the three cells on each side of a cell's upper face.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::weno::around;
///
/// let widest = Stencil::new(["u"], |_, [u]| [around(u, 0)[5] - around(u, 0)[0]]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[8.0], &[8])?, widest, |cell| cell.position(0));
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert_eq!(simulation.maximum("u")?, 5.0);
/// # Ok::<(), Error>(())
/// ```
pub fn around(value: Expr, axis: usize) -> [Expr; 6] {
    from_fn(|cell| value.at(axis, cell as i32 - 2))
}

/// The sums of the second differences in the two cells next to the face, and in the two beyond them.
fn bends(values: [Expr; 6]) -> [Expr; 2] {
    let bend = |cell: usize| (values[cell + 1] - values[cell]) - (values[cell] - values[cell - 1]);
    [bend(2) + bend(3), bend(1) + bend(4)]
}

/// What a flux at a face needs added, so that the difference between two faces is its derivative to fifth order:
/// `-h²/24 f'' + 7h⁴/5760 f''''`, from its values [`around`] the face.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::weno::{around, correction};
///
/// let corrected = Stencil::new(["f"], |_, [f]| [correction(around(f, 0))]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[8.0], &[8])?, corrected, |c| c.position(0).powi(2));
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert!((simulation.field("f")?.into_f64()[3] + 2.0 / 24.0).abs() < 1e-15);
/// # Ok::<(), Error>(())
/// ```
pub fn correction(values: [Expr; 6]) -> Expr {
    let [near, far] = bends(values);
    (far - near).mul_add(19.0 / 3840.0, near * (-1.0 / 48.0))
}

/// Whether values [`around`] a face have no jump. A wave of seven cells or more passes, and a step of any size fails.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::weno::{around, is_smooth};
///
/// let marking = Stencil::new(["u"], |_, [u]| [is_smooth(around(u, 0)).select(1.0, 0.0)]);
/// let broken_ramp = |cell: &Cell| cell.position(0) + 100.0 * (cell.position(0) / 8.0).floor();
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[16.0], &[16])?, marking, broken_ramp);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// let marks = simulation.field("u")?.into_f64();
/// assert_eq!([marks[3], marks[6], marks[12]], [1.0, 0.0, 1.0]);
/// # Ok::<(), Error>(())
/// ```
pub fn is_smooth(values: [Expr; 6]) -> Mask {
    let [near, far] = bends(values);
    (far - near).abs().lt((values[2] - values[1]).abs() + (values[4] - values[3]).abs())
}

/// The [`correction`] of each flux and of the non-conservative product. Beside a jump it would only ring.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::Typed;
/// use patchflux::schemes::{Side, weno};
///
/// // For `u = x`, the flux `u²/2` has `f'' = 1`.
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[8.0], &[8])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
/// let problem = problem.derive("correction", |cell, state| {
///     let centre = Side { cell: cell.clone(), state: state.clone() };
///     weno::corrections(&Typed::<_, 1>(Burgers::<1>::new(0.0)), &centre, 0).leaving[0]
/// });
/// let correction = problem.on(BackendKind::Reference).build()?.field("correction")?.into_f64()[3];
/// assert!((correction + 1.0 / 24.0).abs() < 1e-15);
/// # Ok::<(), Error>(())
/// ```
pub fn corrections(system: &(impl System + ?Sized), centre: &Side, axis: usize) -> Crossing {
    let corrected = |values: &[Expr]| {
        let of = |values| is_smooth(values).select(correction(values), 0.0);
        mapped(values, |value| if value.is_zero() { value } else { of(around(value, axis)) })
    };
    let flux = corrected(&system.flux(&centre.cell, &centre.state, axis));
    let cell = centre.cell.with_coefficients(corrected(centre.cell.coefficients()));
    let change = Change { conserved: corrected(&centre.state.conserved), cell, distance: 0.0.into() };
    let [leaving, entering] = [0, 1].map(|cells| {
        let Side { cell, state } = centre.at(axis, cells);
        system.nonconservative(&cell, &state, &change, axis).map_or(flux.clone(), |own| zipped(&flux, &own, Expr::plus))
    });
    Crossing { leaving, entering }
}
