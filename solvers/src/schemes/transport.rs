//! What each cell loses to its neighbours: reconstruction, Riemann solver, viscosity and geometry, axis by axis.

use patchflux_dsl::{Condition, Expr, Mask, Precision};

use super::face::converts_by_place;
use super::hydrostatic::{Column, stratified};
use super::{
    Differences, Face, Flux, Ledger, Limiter, Reconstruction, Shape, Side, centred, larger, nonconvex, viscous, walls,
    weno,
};
use crate::cell::{complete, mapped, zipped};
use crate::equations::System;
use crate::{Boundary, Cell, Coordinates};

/// The least weight with which a wall pushes along a radius, for a face that is as large as its cell's mean. It is below
/// that of every other inner face.
const LEAST_PUSH: f64 = 0.25;

/// The cells whose faces drop to first order, and the state that those then take.
pub(super) struct Fallback<'a> {
    pub is_troubled: Mask,
    pub safe: Side<'a>,
}

/// The parts of a scheme that work in space.
pub(super) struct Transport<'a> {
    pub system: &'a dyn System,
    pub reconstruction: Reconstruction,
    pub limiter: Limiter,
    pub solver: Flux,
    pub precision: Precision,
    /// Whether the cells have advanced their faces by half a step.
    pub predicts: bool,
    /// The state in which strong shocks are looked for, if their fronts are damped.
    pub shocks_in: Option<&'a Side<'a>>,
    pub ledger: &'a Ledger,
}

/// For each axis, a cell's lower and upper face.
pub(super) type Faces<'a> = Vec<[Side<'a>; 2]>;

/// The weights of a cell's lower and upper face along `axis`, unless both are 1.
pub(super) fn areas(cell: &Cell, axis: usize) -> Option<[Expr; 2]> {
    let is_curved = axis == cell.coordinates().curved_axis() && cell.coordinates() != Coordinates::Cartesian;
    is_curved.then(|| cell.coordinates().areas(cell.curved_position(), cell.spacing(axis)))
}

fn level<'a>(centre: &Side<'a>, axis: usize) -> [Side<'a>; 2] {
    centre.cell.faces(axis).map(|cell| Side { cell, state: centre.state.clone() })
}

impl Transport<'_> {
    pub fn faces<'a>(&self, centre: &Side<'a>) -> Faces<'a> {
        let Self { system, limiter, precision, .. } = *self;
        let half_slope = &|backward, forward| limiter.half_slope(backward, forward, precision);
        let along = |axis| {
            let column = Column::through(self, centre, axis);
            let balanced = |value| column.as_ref()?.faces(self, value);
            match self.reconstruction {
                Reconstruction::Constant if column.is_none() => level(centre, axis),
                Reconstruction::Constant => {
                    let faces = |value| balanced(value).unwrap_or([value; 2]);
                    centre.faces(system, &faces, &faces, axis)
                }
                Reconstruction::Linear => {
                    let is_level = nonconvex::spans_inflection(system, centre, axis);
                    let faces = |value| {
                        balanced(value)
                            .unwrap_or_else(|| limiter.faces(value, axis, precision))
                            .map(|face| is_level.map_or(face, |own| own.select(value, face)))
                    };
                    system.reconstruct(centre, &Shape { faces: &faces, half_slope, axis, reach: 1 })
                }
                Reconstruction::Weno5 => {
                    let faces = |value| balanced(value).unwrap_or_else(|| weno::faces(value, axis, precision));
                    let faces = system.reconstruct(centre, &Shape { faces: &faces, half_slope, axis, reach: 2 });
                    faces.map(|face| face.if_admissible_or(centre, system))
                }
            }
        };
        (0..centre.cell.dimensions()).map(along).collect()
    }

    /// Whether neither geometry nor viscosity has a part along `axis`.
    pub fn is_plain(&self, centre: &Side, axis: usize) -> bool {
        areas(&centre.cell, axis).is_none() && self.viscous(centre, axis).is_none()
    }

    /// Twice the [`Transport::outflows`], where a shorter way leads to them. It has no faces for refluxing.
    pub fn centred_outflows(&self, centre: &Side) -> Option<Vec<Expr>> {
        let (system, Side { cell, state }) = (self.system, centre);
        let is_conservative = |axis| system.within(centre, [centre; 2], 1.0, axis).is_none();
        let is_plain = (self.solver, self.reconstruction) == (Flux::Rusanov, Reconstruction::Constant)
            && cell.problem().refinement.is_none()
            && (0..cell.dimensions())
                .all(|axis| stratified(cell, axis).is_none() && walls::leaks(cell, axis).is_empty())
            && !converts_by_place(system, centre)
            && (0..cell.dimensions()).all(|axis| is_conservative(axis) && self.is_plain(centre, axis))
            && !(0..cell.dimensions()).any(|axis| nonconvex::may_bend(system, centre, axis));
        is_plain
            .then(|| centred::outflows(system, cell, state))
            .flatten()
            .inspect(|twice| self.ledger.note_outflows(twice))
    }

    /// What flows out of a cell, for each variable and in units of the spacing in x.
    pub fn outflows<'a>(&self, centre: &Side<'a>, faces: &Faces<'a>, fallback: Option<&Fallback<'a>>) -> Vec<Expr> {
        self.summed(centre, |axis| {
            let mut faces = faces[axis].clone();
            let face = Face::above(faces.clone(), axis);
            let has_images = !self.predicts && stratified(&centre.cell, axis).is_none();
            let face = if has_images { face } else { walls::closed_at_walls(self.system, centre, face) };
            let mut crossing = self.solver.through(self.system, &face);
            // Along a radius or a latitude, areas and volumes are those of second-order finite volumes.
            if self.reconstruction == Reconstruction::Weno5 && areas(&centre.cell, axis).is_none() {
                let corrected = crossing.zipped(&self.system.corrections(centre, axis), Expr::plus);
                crossing = match Column::through(self, centre, axis).map(|own| own.replaces_fifth_order()) {
                    Some(is_plain) => crossing.zipped(&corrected, |plain, corrected| is_plain.select(plain, corrected)),
                    None => corrected,
                };
            }
            if let Some(mixing) = self.shocks_in.and_then(|last| self.mixing(last, axis)) {
                crossing = crossing.zipped(&mixing, Expr::plus);
            }
            if let Some(Fallback { is_troubled, safe }) = fallback {
                let (drops, safe) =
                    ([-1, 1].map(|cells| *is_troubled | is_troubled.at(axis, cells)), level(safe, axis));
                let diffusive = Flux::Rusanov.through(self.system, &Face::above(safe.clone(), axis));
                crossing = diffusive.zipped(&crossing, |diffusive, sharp| drops[1].select(diffusive, sharp));
                faces = [0, 1].map(|side| safe[side].or(&faces[side], drops[side]));
            }
            self.ledger.note_faces(&crossing, &faces);
            let below = mapped(&crossing.entering, |flux| flux.at(axis, -1));
            self.net(centre, &faces, [below, crossing.leaving], axis)
        })
    }

    /// The same if each face passed the flux of the cell's own state there.
    pub fn own_outflows(&self, centre: &Side, faces: &Faces) -> Vec<Expr> {
        self.summed(centre, |axis| {
            let flux = |Side { cell, state }: &Side| {
                complete("flux", self.system.flux(cell, state, axis), state.conserved.len())
            };
            self.net(centre, &faces[axis], faces[axis].each_ref().map(flux), axis)
        })
    }

    /// Each axis is weighed against x, which costs nothing where the cells are square.
    pub fn summed(&self, centre: &Side, along: impl Fn(usize) -> Vec<Expr>) -> Vec<Expr> {
        let weighed = |axis| mapped(&along(axis), |net| centre.cell.aspect(axis).times(net));
        (0..centre.cell.dimensions()).map(weighed).reduce(|a, b| zipped(&a, &b, Expr::plus)).unwrap_or_default()
    }

    fn viscous(&self, centre: &Side, axis: usize) -> Option<Vec<Expr>> {
        let is_wide = self.reconstruction == Reconstruction::Weno5 && areas(&centre.cell, 0).is_none();
        (if is_wide { viscous::wide_flux } else { viscous::compact_flux })(self.system, centre, axis)
    }

    /// What a cell loses along one axis, given the `fluxes` through its lower and its upper face.
    fn net(&self, centre: &Side, faces: &[Side; 2], mut fluxes: [Vec<Expr>; 2], axis: usize) -> Vec<Expr> {
        let (Side { cell, state }, count) = (centre, centre.state.conserved.len());
        if let Some(viscous) = self.viscous(centre, axis) {
            let less =
                |side: usize, cells| zipped(&fluxes[side], &viscous, |flux, own| flux.minus(own.at(axis, cells)));
            fluxes = [less(0, -1), less(1, 0)];
        }
        walls::stop_leaks(cell, &mut fluxes, axis);
        self.ledger.note_fluxes(&fluxes);
        let within = |ends, share| {
            let product = self.system.within(centre, ends, share, axis).inspect(|own| self.ledger.note_sources(own));
            complete("non-conservative product", product.unwrap_or(vec![0.0.into(); count]), count)
        };
        let Some(areas) = areas(cell, axis) else {
            return zipped(&zipped(&fluxes[1], &fluxes[0], Expr::minus), &within(faces.each_ref(), 1.0), Expr::plus);
        };
        // Each half of the cell is balanced on its own, so that a state at rest leaves nothing whatever the areas are.
        let hoop = self.system.hoop_stress(cell, state, &viscous::gradient(centre, Differences::default()));
        let hoop = complete("hoop stress", hoop.unwrap_or(vec![0.0.into(); count]), count);
        self.ledger.note_sources(&hoop);
        let inner = zipped(&zipped(&hoop, &fluxes[0], Expr::minus), &within([&faces[0], centre], 0.5), Expr::plus);
        let outer = zipped(&zipped(&fluxes[1], &hoop, Expr::minus), &within([centre, &faces[1]], 0.5), Expr::plus);
        // A wall at the radius 0 has no area. Unless it pushes back, what converges there piles up without a shock.
        let has_wall = cell.coordinates().angles() > 0 && matches!(cell.problem().boundaries[0][0], Boundary::Wall);
        let (odd_axes, pushed) =
            (cell.problem().odd_axes(), if has_wall { larger(LEAST_PUSH.into(), areas[0]) } else { areas[0] });
        let weight = |n: usize| if odd_axes[n] & 1 == 1 && !hoop[n].is_zero() { pushed } else { areas[0] };
        let mut net: Vec<Expr> = (0..count).map(|n| weight(n).times(inner[n]).plus(areas[1].times(outer[n]))).collect();
        if let Some(column) = Column::through(self, centre, axis) {
            column.even_out([pushed, areas[1]], &mut net);
        }
        net
    }
}
