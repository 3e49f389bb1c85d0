//! Maxwell's equations in a medium whose permittivity ε and permeability μ may vary:
//!
//! ```text
//! ε ∂E/∂t = ∇×H      μ ∂H/∂t = -∇×E
//! ```
//!
//! E lies on the cells' edges and H on their faces (K. S. Yee, IEEE Trans. Antennas Propag. 14, 1966), so that no
//! divergence arises. H takes half a step before and after E's whole one, which leaves both at the same time.
//!
//! An outflow side passes through the outermost values that lie along it: those of E on a lower side, and those of H,
//! half a cell inside, on an upper one. There the wave that comes in at right angles is 0 (Silver and Müller's
//! condition), which takes energy out in any medium. Where no wave can be guided along the side, only that wave's slope
//! across the side is 0. This also keeps a static field and a plane wave that runs along the side, but it would feed a
//! guided wave.

use std::array::from_fn;
use std::sync::Arc;

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::Stencil;
use crate::schemes::Differences;
use crate::{Boundary, Cell};

const MEDIUM: [&str; 2] = ["permittivity", "permeability"];

/// The equations for `ex ey ez hx hy hz`, second order in time and of the order of `differences` in space.
///
/// They read the coefficients `permittivity` and `permeability`, which are 1 unless the problem has them.
/// A wall is a perfect conductor, and waves leave through an outflow side.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::{equations::maxwell, schemes::Differences};
/// use std::f64::consts::PI;
///
/// // A standing wave between two conductors has changed its sign after half a period.
/// let standing = |cell: &Cell| [0.0, 1.0, 0.0, 0.0, 0.0, 0.0].map(|size| size * cell.position(0).sin());
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[PI], &[16])?, maxwell(Differences::of_order(4)?), standing);
/// let mut simulation = problem.boundary(Boundary::Wall).on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(PI))?;
/// assert!((simulation.minimum("ey")? + 1.0).abs() < 1e-2);
/// # Ok::<(), Error>(())
/// ```
pub fn maxwell(differences: Differences) -> Stencil {
    let update = move |cell: &Cell, [ex, ey, ez, hx, hy, hz]: [Expr; 6]| {
        let [electric, magnetic] = [false, true].map(|is_magnetic| Field { cell, differences, is_magnetic });
        let half = magnetic.advanced([hx, hy, hz], [ex, ey, ez], false);
        let e = electric.advanced([ex, ey, ez], half, true);
        let h = magnetic.advanced(half, e, true);
        [e[0], e[1], e[2], h[0], h[1], h[2]]
    };
    let stable_step = move |cell: &Cell| {
        let curvature: Expr = (0..cell.dimensions()).map(|axis| cell.spacing(axis).powi(-2)).sum();
        (least_permittivity(cell, differences) * medium(cell)[1] / curvature).sqrt() / differences.staggered_gain()
    };
    // On a conductor, just the components that lie on it vanish.
    let axes = vec![0b110, 0b101, 0b011, 0b001, 0b010, 0b100];
    Stencil {
        odd_axes: axes.clone(),
        staggered_axes: axes,
        coefficients: MEDIUM.map(String::from).into(),
        stable_step: Some(Arc::new(stable_step)),
        ..Stencil::new(["ex", "ey", "ez", "hx", "hy", "hz"], update)
    }
}

/// E, which takes whole steps, or H, which takes half ones.
struct Field<'a> {
    cell: &'a Cell<'a>,
    differences: Differences,
    is_magnetic: bool,
}

impl Field<'_> {
    /// The axes on whose lower faces a component lies.
    fn place(&self, component: usize) -> u8 {
        if self.is_magnetic { 1 << component } else { 7 ^ 1 << component }
    }

    /// What a step makes of the other field's curl, but for the sign.
    fn rate(&self, component: usize) -> Expr {
        let (cell, place) = (self.cell, self.place(component));
        match self.is_magnetic {
            true => 0.5 * cell.dt() * mean(cell, 1.0 / medium(cell)[1], place),
            false => cell.dt() / mean(cell, medium(cell)[0], place),
        }
    }

    fn derivative(&self, value: Expr, axis: usize) -> Expr {
        match self.is_magnetic {
            _ if axis >= self.cell.dimensions() => 0.0.into(),
            true => self.differences.up_inside(self.cell, value, axis),
            false => self.differences.down_inside(self.cell, value, axis),
        }
    }

    /// The field's `own` components after a step in the `other` field.
    ///
    /// An outflow side damps by the trapezoidal rule. H's first half step is the explicit half of that, and its second
    /// one `is_implicit`, as E's step is.
    fn advanced(&self, own: [Expr; 3], other: [Expr; 3], is_implicit: bool) -> [Expr; 3] {
        from_fn(|component| {
            let [next, last] = [1, 2].map(|turn| (component + turn) % 3);
            let curl = self.derivative(other[last], next).minus(self.derivative(other[next], last));
            let rate = self.rate(component);
            // Each axis across the component, with the component that is derived along it, and that term's factor.
            let signed = if self.is_magnetic { -rate } else { rate };
            let terms = [(next, other[last], signed), (last, other[next], -signed)];
            let outflows: Vec<_> =
                terms.into_iter().filter_map(|term| self.outflow(component, own[component], term)).collect();
            if outflows.is_empty() {
                let add = if self.is_magnetic { Expr::minus } else { Expr::plus };
                return add(own[component], rate.times(curl));
            }
            let explicit = outflows.iter().fold(signed * curl, |change, side| change + side.correction);
            own[component] + outflows.iter().filter(|_| is_implicit).fold(explicit, |change, side| side.solved(change))
        })
    }

    /// The outflow side across `axis` on which a component with the value `own` lies, if there is one.
    /// Inside, a step adds `factor` times the derivative of `other` along that axis.
    fn outflow(&self, component: usize, own: Expr, (axis, other, factor): (usize, Expr, Expr)) -> Option<Outflow> {
        let (cell, (side, inward, share)) = (self.cell, if self.is_magnetic { (1, -1, 0.5) } else { (0, 1, 1.0) });
        let is_at = (axis < cell.dimensions()).then(|| cell.is_at_outflow(axis, side))??;
        let speed = mean(cell, 1.0 / (medium(cell)[0] * medium(cell)[1]).sqrt(), self.place(component) & !(1 << axis));
        let courant = speed * (cell.dt() / cell.spacing(axis));
        let (inside, damping) = (factor * self.derivative(other, axis), 2.0 * share * courant);
        let may_guide = cell.dimensions() > 1 && MEDIUM.iter().any(|name| cell.varies_along(name, axis));
        let on_side = match may_guide {
            true => factor * (2.0 * f64::from(inward) / cell.spacing(axis)) * other - damping * own,
            false => damping * (own.at(axis, inward) - own) - inside.at(axis, inward),
        };
        let correction = is_at.select(on_side - inside, 0.0);
        Some(Outflow { is_at, courant, correction, neighbour: (!may_guide).then_some((axis, inward)) })
    }
}

/// What an outflow side does to one component's step.
struct Outflow {
    is_at: Mask,
    /// The cells that a wave crosses in a whole step.
    courant: Expr,
    /// What the side adds to an explicit step.
    correction: Expr,
    /// The axis and the direction of the neighbour towards which the value is damped, unless it is towards 0.
    neighbour: Option<(usize, i32)>,
}

impl Outflow {
    /// The change of an implicit step, from that of an explicit one.
    fn solved(&self, change: Expr) -> Expr {
        let target = self.neighbour.map_or(0.0.into(), |(axis, inward)| change.at(axis, inward));
        self.is_at.select(change.plus(self.courant.times(target)) * (1.0 / (1.0 + self.courant)), change)
    }
}

/// The least permittivity that differences join to the cell's permeability. If both vary, that pair may be faster than
/// any one cell.
fn least_permittivity(cell: &Cell, differences: Differences) -> Expr {
    let (own, axes) = (medium(cell)[0], || 0..cell.dimensions());
    // The ghosts of a given value have a stable step too, and no neighbours to read.
    let is_given = axes().flat_map(|axis| cell.boundaries(axis)).any(|side| matches!(side, Boundary::Value(_)));
    let both_vary = |&axis: &usize| !is_given && MEDIUM.iter().all(|name| cell.varies_along(name, axis));
    let around = |axis| (1..differences.reach()).flat_map(move |cells| [own.at(axis, -cells), own.at(axis, cells)]);
    axes().filter(both_vary).flat_map(around).fold(own, Expr::min)
}

fn medium(cell: &Cell) -> [Expr; 2] {
    MEDIUM.map(|name| cell.coefficient_or(name, 1.0))
}

/// The mean of the cells that meet on the lower side of each of `axes`.
fn mean(cell: &Cell, value: Expr, axes: u8) -> Expr {
    let across = (0..cell.dimensions()).filter(|axis| axes >> axis & 1 == 1);
    across.fold(value, |value, axis| 0.5 * (value.at(axis, -1) + value))
}
