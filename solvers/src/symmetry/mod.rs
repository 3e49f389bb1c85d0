//! What a system's traced flux shows of it: the reflections that make its walls, and whether it is a gas.

mod crossing;
mod gas;
mod linear;
mod reflection;
mod terms;

use std::sync::Arc;

use patchflux_dsl::Expr;

pub(crate) use gas::Gas;
use reflection::Reflection;
pub(crate) use reflection::Signs;

use crate::equations::System;
use crate::schemes::{Reconstruction, Scheme, leaking};
use crate::{Boundary, Error, Problem};

/// What is derived once from a problem's equations, boundaries and initial state.
pub(crate) struct Symmetry {
    /// For each axis, the walls across it.
    pub walls: Vec<Walls>,
    pub gas: Option<Gas>,
}

/// The walls across one axis, whether or not the problem has them.
pub(crate) struct Walls {
    pub odd: Signs,
    /// Whether the flux leaves it open which variables are odd.
    pub is_ambiguous: bool,
    /// The even variables whose flux the mirror image alone does not stop.
    pub leaking: Vec<usize>,
    /// For each side that a magnetic field crosses, the primitive variables that are negated there instead. Such a wall
    /// is line-tied: the field is even, and the whole velocity is odd.
    pub line_tied: [Option<Vec<bool>>; 2],
}

impl Symmetry {
    fn of(problem: &Problem, system: &dyn System, scheme: &Scheme) -> Result<Self, Error> {
        let reflections = reflections(problem, system)?;
        let gas = Gas::of(problem, system, &reflections)?;
        let walls = |(axis, reflection): (usize, &Reflection)| {
            let tied = |side| gas.as_ref().map_or(Ok(None), |gas| line_tied(problem, reflection, gas, axis, side));
            let leaking =
                if problem.has_wall(axis) { leaks(problem, system, scheme, reflection, axis)? } else { Vec::new() };
            let Reflection { odd, is_ambiguous, .. } = reflection;
            Ok(Walls { odd: odd.clone(), is_ambiguous: *is_ambiguous, leaking, line_tied: [tied(0)?, tied(1)?] })
        };
        Ok(Self { walls: reflections.iter().enumerate().map(walls).collect::<Result<_, Error>>()?, gas })
    }
}

fn reflections(problem: &Problem, system: &dyn System) -> Result<Vec<Reflection>, Error> {
    (0..problem.mesh.dimensions()).map(|axis| Reflection::across(problem, system, axis)).collect()
}

/// Whether `system` is a gas. It is none if it cannot be traced, and setting up a run then says why.
pub(crate) fn is_gas(problem: &Problem, system: &dyn System) -> bool {
    reflections(problem, system).and_then(|axes| Gas::of(problem, system, &axes)).is_ok_and(|gas| gas.is_some())
}

/// The even variables that would pass a wall. A flux may have no symmetry, and the Riemann solver may break one.
fn leaks(
    problem: &Problem,
    system: &dyn System,
    scheme: &Scheme,
    reflection: &Reflection,
    axis: usize,
) -> Result<Vec<usize>, Error> {
    let Reflection { terms, odd, .. } = reflection;
    let (fluxes, asymmetric) = (terms.outputs("flux"), reflection.asymmetric());
    let solved = leaking(problem, system, scheme, &odd.primitive, axis)?;
    // The fifth-order terms read the flux at the ghosts' own positions.
    let is_wide = scheme.reconstruction == Reconstruction::Weno5;
    let leaks = |n: usize| {
        asymmetric[n] || terms.parity(fluxes[n]).is_some() && (solved[n] || is_wide && terms.reads_position(fluxes[n]))
    };
    Ok((0..fluxes.len()).filter(|&n| !odd.conserved[n] && leaks(n)).collect())
}

/// The mirror image would destroy an odd field that is not zero on the wall. Another symmetry may keep it.
fn line_tied(
    problem: &Problem,
    reflection: &Reflection,
    gas: &Gas,
    axis: usize,
    side: usize,
) -> Result<Option<Vec<bool>>, Error> {
    let (mesh, fields) = (&problem.mesh, &gas.fields[axis]);
    let is_radius_zero = mesh.coordinates().angles() > 0 && [axis, side] == [0, 0] && mesh.lower()[0] == 0.0;
    let is_wall = matches!(problem.boundaries[axis][side], Boundary::Wall | Boundary::Mirror(_)) && !is_radius_zero;
    let normal: Vec<usize> = fields.iter().copied().filter(|&place| reflection.odd.primitive[place]).collect();
    match (is_wall && !normal.is_empty()).then(|| reflection.keeping(&normal, fields)).flatten() {
        Some(signs) if crossing::crosses(problem, &normal, fields, axis, side)? => Ok(Some(signs.primitive)),
        _ => Ok(None),
    }
}

/// `values`, with those negated that are `odd`.
pub(crate) fn negated(values: &[Expr], odd: &[bool]) -> Vec<Expr> {
    values.iter().zip(odd).map(|(&value, &is_odd)| if is_odd { -value } else { value }).collect()
}

/// `problem` with its symmetry, and with a mirror in the place of each line-tied wall.
pub(crate) fn resolved(problem: &Problem, system: &dyn System, scheme: &Scheme) -> Result<Problem, Error> {
    let (symmetry, mut resolved) = (Symmetry::of(problem, system, scheme)?, problem.clone());
    for (axis, walls) in symmetry.walls.iter().enumerate() {
        for (boundary, tied) in resolved.boundaries[axis].iter_mut().zip(walls.line_tied.clone()) {
            if let (Boundary::Wall, Some(odd)) = (&boundary, tied) {
                *boundary = Boundary::Mirror(Arc::new(move |_, inside| negated(&inside.primitive, &odd)));
            }
        }
    }
    resolved.symmetry = Some(Arc::new(symmetry));
    Ok(resolved)
}
