//! One stage of the finite-volume update.

use patchflux_dsl::{Condition, Expr, Mask, Precision, Real};

use super::implicit::{Course, Implicit, finite_or};
use super::sources::{RungeKutta, estimates, sources, stiff_source};
use super::transport::{Fallback, Transport, areas};
use super::{Earlier, Estimates, Integrator, Ledger, Reconstruction, Scheme, Side, Stage, viscous};
use crate::cell::{Cell, complete, mapped, zipped};
use crate::equations::{Advance, State, System};

/// What a stage is given when it is taken again, because its result was not admissible everywhere.
pub(crate) struct Retry {
    /// The cells that drop to first order, if any may.
    pub is_troubled: Option<Mask>,
    /// The conserved variables of the last attempt, from which an implicit solve goes on.
    pub previous: Vec<Expr>,
    /// The change in that solve which is always small enough.
    pub slack: Expr,
}

/// A stage, and all that it reads.
pub(crate) struct Update<'a> {
    pub system: &'a dyn System,
    pub scheme: &'a Scheme,
    pub precision: Precision,
    pub stage: &'a Stage,
    /// The conserved variables at the step's start.
    pub start: &'a [Expr],
    /// The stage before.
    pub last: Side<'a>,
    pub retry: Option<Retry>,
    pub ledger: &'a Ledger,
    /// Whether the stage ends a step whose size follows the sources' errors.
    pub estimates: bool,
}

/// What a stage makes.
pub(crate) struct Advanced {
    pub conserved: Vec<Expr>,
    /// The same before the stiff source was solved for.
    pub known: Vec<Expr>,
    pub has_converged: Mask,
    /// What the sources may have got wrong, if the stage can tell.
    pub estimates: Estimates,
}

impl<'a> Update<'a> {
    pub fn advance(&self, earlier: &dyn Fn(Earlier) -> Vec<Expr>) -> Advanced {
        let Self { system, scheme, precision, stage, start, ledger, .. } = *self;
        let transport = Transport {
            system,
            reconstruction: if stage.first_order { Reconstruction::Constant } else { scheme.reconstruction },
            limiter: scheme.limiter,
            solver: scheme.flux.unwrap_or_else(|| system.sharpest_flux()),
            precision,
            predicts: stage.predicts,
            shocks_in: (scheme.mixes(system) == Some(true) && !stage.first_order).then_some(&self.last),
            ledger,
        };
        let (cell, mut faces) = (&self.last.cell, transport.faces(&self.last));
        // With steps that follow the sources, forward Euler takes those in as well as MUSCL-Hancock does.
        let is_euler = scheme.integrator == Integrator::Euler && self.estimates;
        let centre = match stage.predicts {
            true => self.predict(&transport, &mut faces),
            false if is_euler => Side { cell: cell.with_time(cell.time() + 0.5 * cell.dt()), ..self.last.clone() },
            false => self.last.clone(),
        };
        let follows_state = cell.problem().analysis().source_follows_state;
        let integrates = (stage.predicts || is_euler && stage.implicit == 0.0) && follows_state;
        ledger.clear();
        let fallback = self.retry.as_ref().and_then(|retry| retry.is_troubled).map(|is_troubled| {
            // Where all of a stage's change goes through these faces, that makes it a whole first-order step.
            let from_start = || Side { cell: cell.clone(), state: State::of_conserved(system, cell, start.into()) };
            Fallback { is_troubled, safe: if stage.carried.is_empty() { from_start() } else { self.last.clone() } }
        });

        let dt = stage.advance * cell.dt();
        let mut inner = None;
        let may_centre = fallback.is_none() && !stage.predicts && !integrates;
        let mut losses = match transport.centred_outflows(&centre).filter(|_| may_centre) {
            Some(twice) => self.losses(&centre, &twice, 0.5, dt),
            None if integrates => {
                let through_faces = mapped(&transport.outflows(&centre, &faces, fallback.as_ref()), |outflow| {
                    (dt / cell.spacing(0)).times(outflow)
                });
                let rates = inner.insert(RungeKutta::new(system, &centre, &self.last.state, &through_faces)).mean();
                ledger.note_sources(&rates);
                zipped(&through_faces, &rates, |loss, rate| loss.minus(dt.times(rate)))
            }
            None => self.losses(&centre, &transport.outflows(&centre, &faces, fallback.as_ref()), 1.0, dt),
        };
        let explicit = mapped(&losses, |loss| loss.times((1.0 / stage.advance).into()));
        for &(which, weight) in &stage.carried {
            losses =
                zipped(&losses, &zipped(&earlier(which), start, |q, start| q - start), |loss, d| loss - weight * d);
        }
        let known = self.settled(&centre, zipped(start, &losses, Expr::minus), dt, stage.first_order);
        let mut explicit_estimates = |conserved: &[Expr]| {
            let after = || {
                let cell = cell.afterwards();
                Side { state: State::of_conserved(system, &cell, conserved.into()), cell }
            };
            if !(self.estimates && follows_state) {
                return Estimates::default();
            }
            estimates(system, [start, &self.last.state.conserved], &after(), inner.take())
        };
        if stage.implicit == 0.0 {
            let estimates = explicit_estimates(&known);
            return Advanced { conserved: known.clone(), known, has_converged: true.into(), estimates };
        }
        stiff_source(system, &centre).inspect(|terms| ledger.note_sources(terms));
        let added = |number| zipped(&earlier(Earlier::Result(number)), &earlier(Earlier::Known(number)), Expr::minus);
        let (mut given, mut share) = (known.clone(), Expr::from(stage.implicit));
        // A troubled cell takes all of its stiff source by backward Euler, which does not overshoot.
        let is_troubled = fallback.map(|fallback| fallback.is_troubled);
        if let Some(is_troubled) = is_troubled {
            for &(number, weight) in &stage.solved {
                given = zipped(&given, &added(number), |q, added| is_troubled.select(q - weight * added, q));
            }
            share = is_troubled.select(stage.reaches, stage.implicit);
        }
        let implicit = Implicit { system, cell: cell.afterwards(), known: &given, dt: share * cell.dt() };
        let last = &self.last.state.conserved;
        let solution = match &self.retry {
            Some(retry) => implicit.solve(&finite_or(&retry.previous, last), precision, Some(retry.slack)),
            None => implicit.solve(last, precision, None),
        };
        let mut estimates = explicit_estimates(&solution.conserved);
        if self.estimates {
            let add = |sum: Vec<Expr>, &(number, weight): &(usize, f64)| {
                zipped(&sum, &added(number), |sum, added| sum.plus(weight * added))
            };
            let course = Course {
                start,
                time: cell.time() - stage.begins * cell.dt(),
                between: stage.begins,
                before: stage.solved.last().map(|&(number, _)| added(number)),
                share: stage.implicit,
                solved: stage.solved.iter().fold(vec![0.0.into(); start.len()], add),
                explicit,
            };
            let mut stiff = implicit.estimates(&solution, &course);
            for (error, is_troubled) in stiff.errors.iter_mut().zip(is_troubled.into_iter().cycle()) {
                error.estimate = is_troubled.select(0.0, error.estimate);
            }
            estimates.errors.append(&mut stiff.errors);
            estimates.has_overrun = estimates.has_overrun.into_iter().chain(stiff.has_overrun).reduce(|a, b| a | b);
        }
        Advanced { conserved: solution.conserved, known, has_converged: solution.has_converged, estimates }
    }

    /// What `dt` takes from each variable, through `weight` of the `outflows` and through the sources.
    pub(super) fn losses(&self, centre: &Side, outflows: &[Expr], weight: f64, dt: Expr) -> Vec<Expr> {
        let ratio = weight * dt / centre.cell.spacing(0);
        let through_faces = outflows.iter().map(|&outflow| ratio.times(outflow)).collect();
        let less =
            |losses: Vec<_>, source: Vec<_>| zipped(&losses, &source, |loss, source| loss.minus(dt.times(source)));
        sources(self.system, centre)
            .into_iter()
            .inspect(|terms| self.ledger.note_sources(terms))
            .fold(through_faces, less)
    }

    pub(super) fn settled(
        &self,
        Side { cell, state }: &Side,
        advanced: Vec<Expr>,
        dt: Expr,
        is_guess: bool,
    ) -> Vec<Expr> {
        let advance = Advance { read: &self.last.state, last: state, conserved: &advanced, dt, is_guess };
        let Some(settled) = self.system.settle(cell, &advance) else { return advanced };
        let settled = complete("settled state", settled, self.start.len());
        self.ledger.note_changes(&advanced, &settled);
        settled
    }
}

/// How many cells a unit of time lets waves and diffusion cross, summed over the axes.
/// A step is the CFL number over its maximum.
pub(crate) fn crossing_rate(system: &dyn System, cell: &Cell, state: &State) -> Expr {
    let centre = Side { cell: cell.clone(), state: state.clone() };
    let speed = |axis| {
        let diffusion = viscous::diffusivity(system, &centre, axis).map(|own| own * (2.0 / cell.spacing(axis)));
        let speed = diffusion.into_iter().fold(system.max_speed(cell, state, axis), Expr::plus);
        // A sphere's innermost cell has more surface for its volume.
        let surface = areas(cell, axis).map(|[inner, outer]| (0.5 * (inner + outer)).max(1.0));
        cell.aspect(axis) * surface.map_or(speed, |surface| surface * speed)
    };
    cell.with_rotation((0..cell.dimensions()).map(speed).sum::<Expr>() * (1.0 / cell.spacing(0)))
}
