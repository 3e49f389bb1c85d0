//! Shallow water of depth `h` over a bed of elevation `b`, with Manning's friction:
//!
//! ```text
//! ∂h/∂t + ∇·(hu) = 0      ∂(hu)/∂t + ∇·(hu⊗u + g h²/2 I) + g h ∇b = -g n² |u| u / h^(1/3)
//! ```
//!
//! The surface is reconstructed in the bed's place, and a face passes only the water above its sill. That keeps a
//! lake at rest, shores included (E. Audusse and others, SIAM J. Sci. Comput. 25, 2004). The sill is that of G. Chen and
//! S. Noelle (SIAM J. Numer. Anal. 55, 2017), with which a thin film feels the whole slope.

use std::array::from_fn;

use patchflux_dsl::{Condition, Expr, Mask, Param, Real};

use super::typed::owned;
use super::{Advance, Change, Gradient, Requirement, State, System, dot};
use crate::Cell;
use crate::cell::{mapped, zipped};
use crate::schemes::{Crossing, Face, Flux, Shape, Side, larger, smaller, weno};

/// Water that is shallower than this share of a cell's width does not flow.
const DRY: f64 = 1e-10;

/// Shallow water in 1D or 2D, with wetting and drying.
///
/// Its conserved variables are `h hu hv` and its primitive ones `h u v`; `eta` is the surface. It reads the coefficient
/// `bed`, which is 0 unless the problem has it.
///
/// ```
/// # use patchflux::prelude::*;
/// // A lake with a beach stays at rest.
/// let lake = |cell: &Cell| ((0.5 - cell.coefficient("bed")).max(0.0), [Expr::from(0.0)]);
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[16])?, ShallowWater::new(1, 9.81, 0.0), lake)
///     .coefficient("bed", |cell| cell.position(0))
///     .boundary(Boundary::Wall);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::steps(10))?;
/// assert!(simulation.maximum_of(|_, state| state.conserved[1].abs())? < 1e-14);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ShallowWater {
    dimensions: usize,
    gravity: Param,
    manning: Option<Param>,
}

impl ShallowWater {
    /// Water in so many dimensions, under `gravity` and with Manning's coefficient, which may be 0.
    pub fn new(dimensions: usize, gravity: f64, manning: f64) -> Self {
        let manning = (manning != 0.0).then(|| Param::new("manning", manning));
        Self { dimensions, gravity: Param::new("gravity", gravity), manning }
    }

    pub(super) fn gravity(&self) -> Expr {
        self.gravity.get()
    }

    pub(crate) fn is_wet(&self, cell: &Cell, state: &State) -> Mask {
        state.conserved[0].gt(dry(cell))
    }

    fn pressure(&self, depth: Expr) -> Expr {
        0.5 * self.gravity() * depth * depth
    }

    /// A list with `value` for the discharge along `axis`.
    fn along(&self, axis: usize, value: Expr) -> Vec<Expr> {
        (0..=self.dimensions).map(|variable| if variable == 1 + axis { value } else { 0.0.into() }).collect()
    }

    /// The share of the discharge that friction takes in a unit of time.
    fn drag(&self, cell: &Cell, q: &[Expr]) -> Option<Expr> {
        let velocity = &self.to_primitive(cell, q)[1..];
        Some(self.roughness(cell, q[0])? * dot(velocity, velocity).sqrt())
    }

    /// The same for a unit of speed.
    fn roughness(&self, cell: &Cell, depth: Expr) -> Option<Expr> {
        let shallowness = (-4.0 / 3.0 * larger(depth, dry(cell)).ln()).exp();
        Some(self.gravity() * self.manning.as_ref()?.get::<Expr>().powi(2) * shallowness)
    }

    /// The discharge after friction: explicit where a step resolves it, which keeps the scheme's order, and implicit
    /// where it does not, which leaves a thin film at Manning's speed.
    fn slowed(&self, cell: &Cell, &Advance { read, last, conserved, dt, is_guess }: &Advance) -> Option<Vec<Expr>> {
        let (depth, pushed) = (read.conserved[0], &conserved[1..]);
        let loss = dt * self.roughness(cell, depth)?;
        // The tangent of a cube root saves working out the power again at each nearby depth.
        let loss_at = |other: Expr| {
            let ratio = smaller(larger(depth, dry(cell)) * thinness(cell, other), 4.0.into());
            if other.is(depth) { loss } else { loss * (ratio * ratio.mul_add(1.0 / 3.0, 2.0 / 3.0)) }
        };
        let before = loss_at(last.conserved[0]) * dot(&last.primitive[1..], &last.primitive[1..]).sqrt();
        if is_guess {
            return Some(mapped(pushed, |discharge| discharge * (1.0 / (1.0 + before))));
        }
        let per_discharge = loss_at(conserved[0]) * thinness(cell, conserved[0]);
        let after = mapped(pushed, |discharge| per_discharge * discharge);
        let implicit = smaller(larger(before * before, dot(&after, &after)), 1.0.into());
        let left = zipped(pushed, &last.conserved[1..], |new, old| new - (1.0 - implicit) * before * old);
        let kept = 1.0 / (0.5 + (0.25 + implicit * per_discharge * dot(&left, &left).sqrt()).sqrt());
        Some(mapped(&left, |discharge| discharge * kept))
    }
}

/// One over the depth, or 0 where a cell is dry.
fn thinness(cell: &Cell, depth: Expr) -> Expr {
    depth.gt(dry(cell)).select(1.0 / depth, 0.0)
}

pub(crate) fn bed(cell: &Cell) -> Expr {
    cell.coefficient_or("bed", 0.0)
}

/// The depth that no face lets through.
pub(crate) fn film(cell: &Cell) -> Expr {
    DRY * cell.width(cell.coordinates().curved_axis())
}

/// The depth up to which a cell is dry. A film that the bed's rounding hides could not run off.
fn dry(cell: &Cell) -> Expr {
    larger(film(cell), 4.0 * cell.epsilon() * bed(cell).abs())
}

impl System for ShallowWater {
    fn dimensions(&self) -> Option<usize> {
        Some(self.dimensions.min(2))
    }

    fn variables(&self) -> Vec<String> {
        owned(["h", "hu", "hv"].into_iter().take(1 + self.dimensions))
    }

    fn primitives(&self) -> Vec<String> {
        owned(["h", "u", "v"].into_iter().take(1 + self.dimensions))
    }

    fn coefficients(&self) -> Vec<(String, bool)> {
        vec![("bed".into(), false)]
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        vec![(1..=self.dimensions).collect()]
    }

    fn to_primitive(&self, cell: &Cell, q: &[Expr]) -> Vec<Expr> {
        [&q[..1], &mapped(&q[1..], |discharge| discharge * thinness(cell, q[0]))].concat()
    }

    fn to_conserved(&self, _: &Cell, w: &[Expr]) -> Vec<Expr> {
        [&w[..1], &mapped(&w[1..], |velocity| w[0] * velocity)].concat()
    }

    fn flux(&self, _: &Cell, State { conserved: q, primitive: w }: &State, axis: usize) -> Vec<Expr> {
        let mut flux = [&[q[1 + axis]], &mapped(&w[1..], |velocity| q[1 + axis] * velocity)[..]].concat();
        flux[1 + axis] += self.pressure(q[0]);
        flux
    }

    fn max_speed(&self, _: &Cell, state: &State, axis: usize) -> Expr {
        state.primitive[1 + axis].abs() + (self.gravity() * state.primitive[0]).sqrt()
    }

    fn wave_speeds(&self, _: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        let (velocity, celerity) = (state.primitive[1 + axis], (self.gravity() * state.primitive[0]).sqrt());
        [velocity - celerity, velocity + celerity]
    }

    fn nonconservative(&self, _: &Cell, state: &State, change: &Change, axis: usize) -> Option<Vec<Expr>> {
        Some(self.along(axis, (self.gravity() * state.conserved[0]).times(bed(&change.cell))))
    }

    fn source(&self, cell: &Cell, State { conserved: q, primitive: w }: &State) -> Option<Vec<Expr>> {
        cell.turning(w[1]).map(|turning| vec![0.0.into(), turning * q[2], -turning * q[1]])
    }

    fn stiff_source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        let drag = self.drag(cell, &state.conserved)?;
        Some([vec![0.0.into()], mapped(&state.conserved[1..], |discharge| -drag * discharge)].concat())
    }

    fn hoop_stress(&self, cell: &Cell, state: &State, _: &Gradient) -> Option<Vec<Expr>> {
        Some(self.along(cell.coordinates().curved_axis(), self.pressure(state.conserved[0])))
    }

    fn requirements(&self, _: &Cell, state: &State) -> Vec<Requirement> {
        let value = state.conserved[0];
        vec![Requirement {
            variable: "h".into(),
            value,
            rule: "not be negative".into(),
            holds: value.ge(0.0),
            is_bound: true,
        }]
    }

    fn derived_names(&self) -> Vec<String> {
        owned(["eta", "bed"])
    }

    fn derived(&self, cell: &Cell, state: &State) -> Vec<Expr> {
        vec![state.conserved[0].plus(bed(cell)), bed(cell)]
    }

    fn is_verified(&self) -> bool {
        true
    }

    fn water(&self) -> Option<&Self> {
        Some(self)
    }

    fn sharpest_flux(&self) -> Flux {
        Flux::Hllc
    }

    /// HLL as the water that leaves each side, so that rounding takes none from a dry one. The velocity along the face
    /// goes with the water.
    fn own_flux(&self, face: &Face) -> Option<Crossing> {
        let (axis, [left, right]) = (face.axis(), face.sides().map(|side| side.state.primitive));
        let [from_left, from_right] = face.sides().map(|side| self.wave_speeds(&side.cell, &side.state, axis));
        let slowest = smaller(0.0.into(), smaller(from_left[0], from_right[0]));
        let fastest = larger(0.0.into(), larger(from_left[1], from_right[1]));
        let scale = fastest.gt(slowest).select(1.0 / (fastest - slowest), 0.0);
        let (weights, u) = ([fastest * scale, slowest * scale], [left[1 + axis], right[1 + axis]]);
        let water = [weights[0] * (left[0] * (u[0] - slowest)), weights[1] * (right[0] * (fastest - u[1]))];
        let (mass, pressure) = (water[0] + water[1], [left[0], right[0]].map(|depth| self.pressure(depth)));
        let flux = |variable: usize| match variable {
            0 => mass,
            _ if variable != 1 + axis => mass * mass.gt(0.0).select(left[variable], right[variable]),
            _ => water[0] * u[0] + water[1] * u[1] + (weights[0] * pressure[0] - weights[1] * pressure[1]),
        };
        Some(Crossing::of((0..=self.dimensions).map(flux).collect()))
    }

    /// Applies friction, and stops dry cells.
    fn settle(&self, cell: &Cell, advance @ &Advance { last, conserved: advanced, .. }: &Advance) -> Option<Vec<Expr>> {
        let discharge = self.slowed(cell, advance).unwrap_or_else(|| advanced[1..].into());
        // What is left of the discharge in a cell that has all but emptied is the difference of two far larger ones.
        let has_drained = advanced[0].lt(0.25 * last.conserved[0]);
        // A film that is dry in one stage and not in the next would be pushed without ever running off.
        let is_dry = advanced[0].le(dry(cell)) | last.conserved[0].le(dry(cell)) & advanced[0].le(4.0 * dry(cell));
        let settled = |new, velocity| is_dry.select(0.0, has_drained.select(advanced[0] * velocity, new));
        Some([&advanced[..1], &zipped(&discharge, &last.primitive[1..], settled)].concat())
    }

    /// Whether the water flows, and is deeper than the steps that its faces would have: the bed's to both neighbours, or
    /// in an even sheet on an even slope, what slopes leave of those. Only friction keeps such a sheet.
    fn is_deep(&self, Side { cell, state }: &Side, axis: usize) -> Mask {
        let step = bed(cell).at(axis, 1).minus(bed(cell)).abs();
        let (depth, mut least) = (state.primitive[0], larger(step.at(axis, -1), step));
        if self.manning.is_some() && !step.is_zero() {
            let bend = bed(cell).at(axis, 1) + bed(cell).at(axis, -1) - 2.0 * bed(cell);
            least = smaller(least, bend.abs() + (depth.at(axis, 1) - depth.at(axis, -1)).abs());
        }
        depth.gt(larger(dry(cell), least))
    }

    /// Shallows stay level. A tilted surface that a sill dams would speed its water up for ever.
    fn reconstruct<'a>(&self, centre: &Side<'a>, shape: &Shape) -> [Side<'a>; 2] {
        let Shape { faces: faces_of, axis, reach, .. } = *shape;
        let (w, level) = (&centre.state.primitive, bed(&centre.cell));
        let (depth, surface) = (faces_of(w[0]), faces_of(w[0].plus(level)));
        let beds: [Expr; 2] = from_fn(|side| if level.is_zero() { level } else { surface[side] - depth[side] });
        let mut is_deep = self.is_deep(centre, axis);
        // A limiter ignores dry land beside a level surface, but a wider stencil may find no way round it.
        for cells in (-reach..=reach).filter(|_| reach > 1) {
            is_deep = is_deep & w[0].gt(dry(&centre.cell)).at(axis, cells);
        }
        let flattened = |value: Expr| faces_of(value).map(|face| is_deep.select(face, value));
        let beds = beds.map(|face| is_deep.select(face, level));
        centre.faces(self, &flattened, &|value| if value.is(level) { beds } else { faces_of(value) }, axis)
    }

    /// The push of a bed under a level surface, which is what the pressures at the two faces differ by in a lake.
    fn within(&self, centre: &Side, faces: [&Side; 2], _: f64, axis: usize) -> Option<Vec<Expr>> {
        let beds = faces.map(|face| bed(&face.cell));
        let depth = centre.state.conserved[0] + (bed(&centre.cell) - 0.5 * (beds[0] + beds[1]));
        Some(self.along(axis, (self.gravity() * depth).times(beds[1].minus(beds[0]))))
    }

    fn balance<'a>(&self, face: &Face<'a>) -> Option<(Face<'a>, Crossing)> {
        let mut sides = face.sides();
        let (depth, beds) = (face.each(|side| side.state.primitive[0]), face.each(|side| bed(&side.cell)));
        let [leaving, entering] = from_fn(|own| {
            // The sill above this side's bed: up to the other bed, but above neither surface.
            let step = beds[1 - own].minus(beds[own]);
            let sill = smaller(larger(0.0.into(), step), smaller(depth[own], step + depth[1 - own]));
            let sill = if step.is_zero() { step } else { sill };
            let passing = depth[own].minus(if step.is_zero() { step } else { larger(0.0.into(), sill) });
            let Side { cell, state } = &mut sides[own];
            let flowing = passing.gt(film(cell)).select(passing, 0.0);
            *state = State::of_primitive(self, cell, [&[flowing], &state.primitive[1..]].concat());
            self.along(face.axis(), (0.5 * self.gravity() * (depth[own] + passing)).times(sill))
        });
        Some((face.with_sides(sides), Crossing { leaving, entering }))
    }

    /// Each cell leaves out what a lake at its own level would give, and all do so only in smooth, deep water.
    fn corrections(&self, centre: &Side, axis: usize) -> Crossing {
        let (depth, level) = (centre.state.conserved[0], bed(&centre.cell));
        let fluxes = self.flux(&centre.cell, &centre.state, axis);
        let is_deep = self.is_deep(centre, axis);
        let is_smooth = weno::is_smooth(weno::around(fluxes[1 + axis], axis));
        let applies = (-2..=3).fold(is_smooth, |all, cells| all & is_deep.at(axis, cells));
        let [leaving, entering] = [0, 1].map(|own| {
            let lake = |other: Expr| self.pressure(depth.at(axis, own) + (level.at(axis, own) - other));
            let lake = self.along(axis, weno::correction(weno::around(level, axis).map(lake)));
            let corrected = |(&flux, lake)| weno::correction(weno::around(flux, axis)).minus(lake);
            fluxes.iter().zip(lake).map(|pair| applies.select(corrected(pair), 0.0)).collect()
        });
        Crossing { leaving, entering }
    }
}
