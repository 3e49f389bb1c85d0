//! Tries a few sweeps on a long run's own steps, and remembers the fastest. No sweep changes a bit of the result.
//!
//! The model's choice runs first. Then it takes turns with each rival, since a busy machine's speed drifts too much
//! for times that lie far apart to be compared.

use super::Sweep;
use crate::cache::{Cache, Key};

/// A run is long once it has taken this many seconds, and this many batches.
const WARM_UP: (f64, usize) = (0.25, 8);
/// The least seconds of one turn.
const TURN_SECONDS: f64 = 0.002;
/// The wins by which a rival takes over, and the losses by which it drops out. Noise alone seldom makes a winner.
const DECIDING: (usize, usize) = (7, 3);
/// A rival must be this much faster to win a turn.
const MARGIN: f64 = 1.02;

/// Says which sweep to use next, and learns from how long it took.
#[derive(Clone, Debug)]
pub struct Tuner {
    /// The best so far, and then those that are still to be tried.
    sweeps: Vec<Sweep>,
    memory: Option<(Cache, Key)>,
    phase: Phase,
    /// The seconds after which a run is long.
    patience: f64,
    /// The seconds, steps and batches of the current turn.
    turn: (f64, u64, usize),
    /// The turns that the current rival has won and lost.
    score: (usize, usize),
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    WarmUp,
    Best,
    /// After a turn in which the best took this long for a step.
    Rival(f64),
}

/// Each stage on its own, and nothing to try.
impl Default for Tuner {
    fn default() -> Self {
        Self::new(vec![Sweep::SINGLE], None)
    }
}

impl Tuner {
    /// A tuner for some `candidates`, the likeliest first. If `memory` holds a winner, that is used at once.
    pub fn new(mut candidates: Vec<Sweep>, memory: Option<(Cache, Key)>) -> Self {
        let memory = memory.map(|(cache, key)| (cache, key.with(format!("{candidates:?}"))));
        let remembered = memory.as_ref().and_then(|(cache, key)| std::fs::read_to_string(cache.find(key)?).ok());
        if let Some(&winner) = candidates.iter().find(|sweep| remembered == Some(format!("{sweep:?}"))) {
            candidates = vec![winner];
        }
        Self { sweeps: candidates, memory, phase: Phase::WarmUp, patience: WARM_UP.0, turn: (0.0, 0, 0), score: (0, 0) }
    }

    /// The same tuner, which tries nothing until a run has taken some `seconds`.
    pub fn after(self, seconds: f64) -> Self {
        Self { patience: seconds, ..self }
    }

    /// The sweep for the next batch of steps.
    pub fn sweep(&self) -> Sweep {
        self.sweeps[usize::from(matches!(self.phase, Phase::Rival(_)))]
    }

    /// The best sweep so far, and then those that are still to be tried.
    pub fn candidates(&self) -> &[Sweep] {
        &self.sweeps
    }

    /// Whether nothing is left to try.
    pub fn is_settled(&self) -> bool {
        self.sweeps.len() == 1
    }

    /// Takes note of a batch that ran with [`Tuner::sweep`].
    pub fn record(&mut self, steps: u64, seconds: f64) {
        self.turn = (self.turn.0 + seconds, self.turn.1 + steps, self.turn.2 + 1);
        let (seconds, steps, batches) = self.turn;
        let least = if let Phase::WarmUp = self.phase { (self.patience, WARM_UP.1) } else { (TURN_SECONDS, 1) };
        if self.is_settled() || seconds < least.0 || batches < least.1 {
            return;
        }
        self.turn = (0.0, 0, 0);
        self.phase = match self.phase {
            Phase::WarmUp => Phase::Best,
            Phase::Best => Phase::Rival(seconds / steps as f64),
            Phase::Rival(best) => {
                self.judge(best * steps as f64 / seconds);
                Phase::Best
            }
        };
    }

    fn judge(&mut self, gain: f64) {
        *(if gain > MARGIN { &mut self.score.0 } else { &mut self.score.1 }) += 1;
        if self.score.0 < DECIDING.0 && self.score.1 < DECIDING.1 {
            return;
        }
        self.sweeps.remove(usize::from(self.score.0 < DECIDING.0));
        self.score = (0, 0);
        if let ([winner], Some((cache, key))) = (&self.sweeps[..], &self.memory) {
            // Without a note, the next long run tries again.
            cache.insert(key, format!("{winner:?}").as_bytes()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::private_temporary_folder;

    #[test]
    fn the_fastest_sweep_wins_on_a_drifting_machine_and_is_remembered() {
        let folder = private_temporary_folder().unwrap();
        let memory = |name| Some((Cache::under(folder.path()).unwrap(), Key::new([name])));
        let candidates = [4, 2, 8, 16].map(|stages| Sweep { stages, ..Sweep::SINGLE });
        let mut tuner = Tuner::new(candidates.into(), memory("run"));
        for batch in 0..400 {
            let stages = tuner.sweep().stages;
            assert!(batch > 8 || stages == 4, "a short run keeps to the model");
            let step_seconds = (1.0 + f64::from(batch) / 100.0) * if stages == 8 { 0.8e-3 } else { 1e-3 };
            tuner.record(stages as u64, stages as f64 * step_seconds);
        }
        assert_eq!(tuner.sweeps, [candidates[2]]);
        assert_eq!(Tuner::new(candidates.into(), memory("run")).sweep(), candidates[2]);
        assert_eq!(Tuner::new(candidates.into(), memory("another")).sweep(), candidates[0]);
    }
}
