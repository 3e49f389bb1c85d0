//! The velocity, the pressure and the weight of a system that is a gas.
//!
//! The momentum along an axis is the odd variable that moves a density. The pressure is that momentum's flux where the
//! velocity is zero, and the force is its source there.

use std::collections::BTreeSet;

use patchflux_dsl::{Centring, Expr, Program, with_variables};

use super::reflection::Reflection;
use super::terms::{Terms, VARIABLES};
use crate::cell::{complete, zipped};
use crate::equations::{Change, State, System};
use crate::schemes::{Side, is_balanced, sources};
use crate::{Cell, Error, Problem};

/// The places of a gas's variables.
#[derive(Clone, Debug)]
pub(crate) struct Gas {
    /// For each axis, the conserved variable.
    pub momentum: Vec<usize>,
    /// The primitive variables that are zero at rest, first one for each axis.
    pub velocity: Vec<usize>,
    /// The conserved variables that add up to the density.
    densities: Vec<usize>,
    /// For each axis, the primitive scalars that the pressure depends on.
    pub pressure: Vec<Vec<usize>>,
    /// For each axis, the other primitive variables that it depends on, such as a magnetic field.
    pub fields: Vec<Vec<usize>>,
    /// For each axis, the primitive variables that are proportional to the density in an isothermal column at rest.
    /// There are none if no force acts on the gas along that axis.
    pub stratified: Vec<Vec<usize>>,
    /// For each axis, whether part of that force is a non-conservative product, such as `rho ∂φ/∂x`.
    pub has_potential: Vec<bool>,
}

/// The conserved momentum across a reflection, and the densities that it moves.
fn momentum(Reflection { terms, odd, .. }: &Reflection) -> Option<(usize, Vec<usize>)> {
    let (fluxes, odd) = (terms.outputs("flux"), &odd.conserved);
    odd.contains(&true).then_some(())?;
    let moved = |density: usize| {
        let mut reads = terms.reads(&[fluxes[density]]);
        let momentum = reads.iter().copied().find(|&variable| odd[variable])?;
        reads.insert(density);
        Some((momentum, reads.into_iter().filter(|&variable| !odd[variable]).collect::<Vec<_>>()))
    };
    let found = (0..odd.len()).filter(|&variable| !odd[variable]).filter_map(moved).min_by_key(|(_, own)| own.len());
    // The momentum of a gas carries itself along, which that of linear acoustics does not.
    found.filter(|&(momentum, _)| terms.reads(&[fluxes[momentum]]).contains(&momentum))
}

impl Gas {
    /// There is none for a system that keeps its own steady states, as shallow water does.
    pub(super) fn of(problem: &Problem, system: &dyn System, axes: &[Reflection]) -> Result<Option<Self>, Error> {
        let Some(found) = axes.iter().map(momentum).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let (momentum, mut densities): (Vec<usize>, Vec<_>) = found.into_iter().unzip();
        let primitive = |(own, &momentum): (&Reflection, &usize)| {
            [momentum].into_iter().chain(0..own.is_scalar.len()).find(|&place| own.odd.primitive[place])
        };
        let Some(mut velocity) = axes.iter().zip(&momentum).map(primitive).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let is_variable = |place: &usize| *place < axes[0].is_scalar.len();
        let vector = system.vectors().into_iter().find(|own| own.starts_with(&velocity) && own.iter().all(is_variable));
        velocity = vector.unwrap_or(velocity);
        let (densities, (pressure, fields, stratified, has_potential)) = (densities.swap_remove(0), Default::default());
        let mut gas = Self { momentum, velocity, densities, pressure, fields, stratified, has_potential };

        let mut keeps_own_balance = false;
        let terms = Terms::new(Program::trace_in(axes.len(), "at_rest", |trace| {
            let (cell, primitive) =
                (Cell::new(problem, trace), trace.inputs(VARIABLES, system.variables().len(), Centring::Cell));
            for axis in 0..axes.len() {
                trace.output(&format!("pressure{axis}"), gas.pressure_at_rest(system, &cell, &primitive, axis));
                trace.output(&format!("force{axis}"), gas.force_at_rest(system, &cell, &primitive, axis));
                let pull = gas.pull_at_rest(system, &cell, &primitive, cell.coefficients().into(), axis);
                trace.output(&format!("pull{axis}"), pull);
                let slopes = with_variables(&primitive, |w| {
                    let pressure = [gas.pressure_at_rest(system, &cell, w.values(), axis)];
                    (0..primitive.len()).flat_map(|place| w.partial(&pressure, place)).collect()
                });
                trace.outputs(&format!("slopes{axis}"), &slopes, Centring::Cell);
            }
            keeps_own_balance =
                is_balanced(system, &Side { state: State::of_primitive(system, &cell, primitive), cell });
        })?);
        for (axis, reflection) in axes.iter().enumerate() {
            let reads = |name: &str| -> (BTreeSet<usize>, BTreeSet<usize>) {
                let all = terms.reads(&terms.outputs(&format!("{name}{axis}")));
                all.into_iter().partition(|&place| reflection.is_scalar[place])
            };
            let ((pressure, fields), (force, _), (pull, _)) = (reads("pressure"), reads("force"), reads("pull"));
            // Water's pressure is no multiple of its depth. The plain reconstruction keeps a lake at rest over its bed.
            let is_linear = |own: usize| !terms.reads(&[terms.outputs(&format!("slopes{axis}"))[own]]).contains(&own);
            let has_potential = !pull.is_empty() && (&pressure & &pull).into_iter().all(is_linear);
            let force = if has_potential { &force | &pull } else { force };
            gas.has_potential.push(has_potential);
            // With a density and a pressure, both fall with height. With a density and a temperature, only the first.
            let stratified = match &pressure & &force {
                _ if force.is_empty() || pressure.is_empty() => BTreeSet::new(),
                shared if shared.is_empty() => &pressure | &force,
                shared => shared,
            };
            gas.stratified.push(stratified.into_iter().collect());
            gas.pressure.push(pressure.into_iter().collect());
            gas.fields.push(fields.into_iter().collect());
        }
        Ok((!keeps_own_balance).then_some(gas))
    }

    fn at_rest(&self, system: &dyn System, cell: &Cell, primitive: &[Expr]) -> State {
        let mut primitive = primitive.to_vec();
        self.velocity.iter().for_each(|&place| primitive[place] = 0.0.into());
        State::of_primitive(system, cell, primitive)
    }

    /// The flux of the momentum along `axis`, if the gas were at rest.
    pub fn pressure_at_rest(&self, system: &dyn System, cell: &Cell, primitive: &[Expr], axis: usize) -> Expr {
        let flux = system.flux(cell, &self.at_rest(system, cell, primitive), axis);
        complete("flux", flux, primitive.len())[self.momentum[axis]]
    }

    /// Its source.
    pub fn force_at_rest(&self, system: &dyn System, cell: &Cell, primitive: &[Expr], axis: usize) -> Expr {
        let all = sources(system, &Side { cell: cell.clone(), state: self.at_rest(system, cell, primitive) });
        all.into_iter().reduce(|a, b| zipped(&a, &b, Expr::plus)).map_or(0.0.into(), |sum| sum[self.momentum[axis]])
    }

    /// What the non-conservative product adds to that times the cell's width, if the coefficients rise so much across it.
    pub fn pull_at_rest(
        &self,
        system: &dyn System,
        cell: &Cell,
        primitive: &[Expr],
        rises: Vec<Expr>,
        axis: usize,
    ) -> Expr {
        let conserved = vec![0.0.into(); primitive.len()];
        let change = Change { conserved, cell: cell.with_coefficients(rises), distance: cell.spacing(axis) };
        let product = system.nonconservative(cell, &self.at_rest(system, cell, primitive), &change, axis);
        product
            .map_or(0.0.into(), |own| -complete("non-conservative product", own, primitive.len())[self.momentum[axis]])
    }

    /// The velocity along `axis`.
    pub fn speed(&self, State { conserved, primitive }: &State, axis: usize) -> Expr {
        let (momentum, velocity) = (conserved[self.momentum[axis]], primitive[self.velocity[axis]]);
        let density = || self.densities.iter().map(|&place| conserved[place]).sum::<Expr>();
        if velocity.is(momentum) { momentum / density() } else { velocity }
    }
}
