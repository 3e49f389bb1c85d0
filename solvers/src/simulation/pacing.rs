//! The step size on a device, so that many adapting steps can be queued without a look at any of them.
//!
//! Before each step, a kernel of one thread turns the last step's crossing rates into the next step's size and times.
//! Its guard fails once the target is reached, or if the last step was too long, which holds up all that is queued behind it.

use patchflux_dsl::{Op, Type, Value};
use patchflux_sdfg::graph::{BlockBuilder, Combine, Memlet, NodeId, Role, Sdfg};
use patchflux_sdfg::runtime::Link;

use super::engine::{Placed, Prepared};
use super::job::{Job, Pass, Subject};
use super::kernels::{Kernels, Supply};
use crate::time::{Control, ROUNDING};

/// What the host gives the first of the queued steps. The later ones take all but the least rate from launches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Paced {
    /// One of the crossing rates that the pass before has found.
    Rate(usize),
    LeastRate,
    /// The time since the first of the steps began, as the run's precision has that.
    Elapsed,
    /// The time to the target.
    Remaining,
    /// The size of the step before, unless the host has judged that.
    LastStep,
}

/// The clock's first results, in order. The times within the step follow.
const RATE: usize = 0;
const DT: usize = 1;
const ELAPSED: usize = 2;
const REMAINING: usize = 3;
const TIMES: usize = 4;

/// A step's passes, with those that decide its size.
pub(super) struct Pacing {
    pub step: Vec<Pass>,
    /// The times that the clock works out, as fractions of the step.
    fractions: Vec<f64>,
}

/// What the clock made of one step.
pub(super) struct Tick {
    /// The crossing rate that it was given.
    pub rate: f64,
    pub dt: f64,
    /// Whether the step ends on the target.
    pub lands: bool,
    /// The time of its end, as the kernels had it.
    pub end: f64,
    /// [`Paced::Elapsed`] and [`Paced::Remaining`] after it.
    pub counts: [f64; 2],
}

/// Steps whose times the device counts from one start, in its own precision. If a queue ends early, the next one takes
/// up that count, so that pauses change no bit.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(super) struct Leg {
    pub start: f64,
    pub target: Option<f64>,
    /// The run's steps at its start, and so far.
    pub steps: [u64; 2],
    pub elapsed: f64,
    /// The time to the target, if there is one.
    pub remaining: Option<f64>,
}

/// A graph of one block, on scalars.
struct Writer {
    graph: Sdfg,
    block: BlockBuilder,
    supplies: Vec<Supply>,
    real: Type,
}

impl Writer {
    fn new(kernels: &Kernels, name: &str) -> Self {
        let (graph, real) = (kernels.empty(name), kernels.precision.real());
        Self { graph, block: BlockBuilder::default(), supplies: Vec::new(), real }
    }

    fn take(&mut self, name: &str, supply: Supply) -> NodeId {
        self.supplies.push(supply);
        self.block.read(Memlet::scalar(self.graph.declare(name, self.real, Role::Parameter)))
    }

    fn give(&mut self, name: &str, value: NodeId, combine: Option<Combine>) {
        self.block.write(Memlet::scalar(self.graph.declare(name, self.real, Role::Result)), value, combine);
    }

    fn number(&mut self, number: f64) -> NodeId {
        self.block.constant(Value::new(self.real, number))
    }

    /// The largest of the rates that `pass` finds, and the least rate.
    fn rate(&mut self, pass: &Pass) -> NodeId {
        let count = pass.jobs.iter().filter(|job| job.call.rate.is_some()).count();
        let least = self.take("least_rate", Supply::Paced(Paced::LeastRate));
        (0..count).fold(least, |largest, number| {
            let rate = self.take(&format!("rate{number}"), Supply::Paced(Paced::Rate(number)));
            self.block.apply(Op::Max, &[rate, largest])
        })
    }

    /// The pass that lets the later ones run only if `holds`.
    fn finish(mut self, kernels: &mut Kernels, holds: NodeId) -> Pass {
        let [fine, bad] = [0.0, f64::NAN].map(|number| self.number(number));
        let verdict = self.block.apply(Op::Select, &[holds, fine, bad]);
        self.give("guard", verdict, Some(Combine::Guard));
        self.graph.body.push(self.block.once());
        let call = kernels.on_scalars(self.graph, self.supplies);
        Pass { jobs: vec![Job { subject: Subject::Pace, ..Job::new(call, []) }], span: [0.0; 2] }
    }
}

impl Pacing {
    pub fn new(kernels: &mut Kernels, passes: &[Pass], cfl: f64, control: Control) -> Self {
        let mut fractions: Vec<f64> = passes.iter().flat_map(|pass| pass.span).collect();
        fractions.sort_by(f64::total_cmp);
        fractions.dedup();
        let clock = clock(kernels, &passes[passes.len() - 1], [cfl, control.overshoot() * cfl], &fractions);
        Self { step: [&[clock], passes].concat(), fractions }
    }

    /// What the last of `launches`, which are whole steps and the start of one, takes from the others.
    pub fn links(&self, launches: &[Placed]) -> Vec<Link> {
        let Some((this, earlier)) = launches.split_last() else { return Vec::new() };
        let clock = earlier.iter().rposition(|placed| self.is_clock(placed));
        let time = |fraction: f64| Some((clock?, TIMES + self.fractions.iter().position(|&known| known == fraction)?));
        let source = |supply: &Supply| match supply {
            Supply::Step | Supply::Paced(Paced::LastStep) => Some((clock?, DT)),
            Supply::Time if !self.is_clock(this) => time(this.span[0]),
            Supply::NextTime => time(this.span[1]),
            Supply::Paced(Paced::Elapsed) => Some((clock?, ELAPSED)),
            Supply::Paced(Paced::Remaining) => Some((clock?, REMAINING)),
            Supply::Paced(Paced::Rate(number)) => {
                let last = earlier.iter().rfind(|placed| !matches!(placed.job.subject, Subject::Pace))?.pass;
                let before = earlier.iter().enumerate().filter(|(_, placed)| placed.pass == last);
                before.filter_map(|(launch, placed)| Some((launch, placed.job.call.rate?))).nth(*number)
            }
            Supply::Carried(result) => {
                Some((earlier.iter().rposition(|placed| placed.job.call.graph == this.job.call.graph)?, *result))
            }
            _ => None,
        };
        let link = |(parameter, supply)| source(supply).map(|(launch, result)| Link { parameter, launch, result });
        this.job.call.parameters.iter().enumerate().filter_map(link).collect()
    }

    fn is_clock(&self, placed: &Placed) -> bool {
        placed.pass.is_multiple_of(self.step.len())
    }

    /// What the clock made of each step of a run. Those after a failed guard mean nothing.
    pub fn ticks<'a>(&'a self, prepared: &'a Prepared) -> impl Iterator<Item = Tick> + 'a {
        let clocks = prepared.launches.iter().zip(&prepared.scalars).filter(|(placed, _)| self.is_clock(placed));
        clocks.map(|(_, own)| Tick {
            rate: own.results[RATE],
            dt: own.results[DT],
            lands: own.results[REMAINING] <= 0.0,
            end: own.results[TIMES + self.fractions.iter().take_while(|&&fraction| fraction < 1.0).count()],
            counts: [own.results[ELAPSED], own.results[REMAINING]],
        })
    }
}

/// The same rule as [`Clock::next`](crate::time::Clock::next). The last step's result may show a Courant
/// number of up to `most`.
fn clock(kernels: &mut Kernels, last: &Pass, [cfl, most]: [f64; 2], fractions: &[f64]) -> Pass {
    let mut writer = Writer::new(kernels, "clock");
    let rate = writer.rate(last);
    let [elapsed, remaining] = [("elapsed", Paced::Elapsed), ("remaining", Paced::Remaining)]
        .map(|(name, input)| writer.take(name, Supply::Paced(input)));
    let (start, cfl) = (writer.take("start", Supply::Time), writer.take("cfl", Supply::Constant(cfl)));
    let (last_step, most) =
        (writer.take("last_step", Supply::Paced(Paced::LastStep)), writer.take("most", Supply::Constant(most)));
    let [zero, stretch] = [0.0, 1.0 + ROUNDING].map(|number| writer.number(number));

    let block = &mut writer.block;
    let whole = block.apply(Op::Div, &[cfl, rate]);
    let longest = block.apply(Op::Mul, &[whole, stretch]);
    let is_last = block.apply(Op::Le, &[remaining, longest]);
    let dt = block.apply(Op::Select, &[is_last, remaining, whole]);
    let after = [block.apply(Op::Add, &[elapsed, dt]), block.apply(Op::Sub, &[remaining, dt])];
    let [has_time, has_waves] = [remaining, rate].map(|value| block.apply(Op::Lt, &[zero, value]));
    let crossed = block.apply(Op::Mul, &[rate, last_step]);
    let [can_step, was_short] = [block.apply(Op::And, &[has_time, has_waves]), block.apply(Op::Le, &[crossed, most])];
    let holds = block.apply(Op::And, &[can_step, was_short]);
    for (name, value) in [("rate", rate), ("dt", dt), ("elapsed_after", after[0]), ("remaining_after", after[1])] {
        writer.give(name, value, None);
    }
    for (number, &fraction) in fractions.iter().enumerate() {
        let fraction = writer.number(fraction);
        let since = writer.block.apply(Op::Fma, &[fraction, dt, elapsed]);
        let time = writer.block.apply(Op::Add, &[start, since]);
        writer.give(&format!("time{number}"), time, None);
    }
    writer.finish(kernels, holds)
}
