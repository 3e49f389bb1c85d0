//! The processes that share a run, and what they say to each other. Every rank must make the same calls in turn.

mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use bytemuck::Pod;
use serde::Serialize;

pub(crate) use launcher::Launch;

use crate::Error;

/// Some bytes, and the rank that they go to or come from.
pub(crate) type Message = (usize, Vec<u8>);

/// What carries bytes between ranks.
trait Wire: Send + Sync {
    /// Fills `all` with each rank's `own` bytes, of which they have so many.
    fn gather(&self, own: &[u8], counts: &[usize], all: &mut [u8]);

    /// Sets each bit that any rank has set.
    fn merge(&self, bytes: &mut [u8]);

    /// Sends and receives at most one message a rank, and calls `meanwhile` while they travel.
    fn exchange(&self, sent: &[Message], received: &mut [Message], meanwhile: &mut dyn FnMut());
}

/// What one rank has said to the others.
///
/// ```
/// assert_eq!(patchflux::Ranks::default().communication().messages, 0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Communication {
    /// The messages that it sent to single ranks.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
    /// The calls in which all ranks took part.
    pub collectives: u64,
    /// The time in both kinds, with that of waiting for slower ranks.
    pub seconds: f64,
}

impl Communication {
    /// Adds what has passed between two readings.
    pub(crate) fn add_between(&mut self, before: Self, after: Self) {
        self.messages += after.messages - before.messages;
        self.bytes += after.bytes - before.bytes;
        self.collectives += after.collectives - before.collectives;
        self.seconds += after.seconds - before.seconds;
    }
}

/// The processes that share a run. By default, this one is alone.
///
/// Under `mpirun`, each process runs the same code, and calls the same methods of its simulation in the same order.
///
/// ```
/// use patchflux::Ranks;
/// use patchflux::prelude::*;
///
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// Ranks::launched(|ranks| {
///     let options = Options { ranks: ranks.clone(), backend: BackendKind::Reference, ..Options::default() };
///     let total = Simulation::new(&problem, &options)?.integral("u")?;
///     if ranks.rank() == 0 {
///         println!("{} ranks hold {total}", ranks.count());
///     }
///     Ok(())
/// })?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Ranks(Option<Arc<Group>>);

struct Group {
    rank: usize,
    count: usize,
    on_this_machine: usize,
    wire: Box<dyn Wire>,
    communication: Mutex<Communication>,
}

impl Ranks {
    /// Calls `job` with the processes that `mpirun` or `srun` has started, or with this one alone. Only once a process.
    ///
    /// If `job` fails on any rank, every rank gets that error. If the others are still waiting for a rank that has
    /// failed, it prints its error and ends them all. Without the feature `mpi`, several processes are refused.
    pub fn launched<T>(job: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        Self::launched_and(job, |outcome| outcome)
    }

    /// The same, with a `report` of the outcome. No rank ends before that, since a launcher would then kill the others.
    pub(crate) fn launched_and<T, R>(
        job: impl FnOnce(&Self) -> Result<T, Error>,
        report: impl FnOnce(Result<T, Error>) -> R,
    ) -> R {
        match Launch::of_process().count {
            ..2 => report(job(&Self::default())),
            #[cfg(feature = "mpi")]
            count => mpi::run(count, job, report),
            #[cfg(not(feature = "mpi"))]
            count => report(Err(Error::Unavailable(format!(
                "{count} processes were started, but this program was built without MPI, so each would run the whole \
                 case; start one, or build it with `--features mpi`"
            )))),
        }
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |group| group.rank)
    }

    /// The number of processes.
    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |group| group.count)
    }

    /// What this process has said to the others so far.
    pub fn communication(&self) -> Communication {
        let read = |group: &Arc<Group>| *group.communication.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.as_ref().map(read).unwrap_or_default()
    }

    pub(crate) fn is_alone(&self) -> bool {
        self.0.is_none()
    }

    /// Whether this is the rank that speaks for all.
    pub(crate) fn is_first(&self) -> bool {
        self.rank() == 0
    }

    /// The ranks that share this one's cores and memory.
    pub(crate) fn on_this_machine(&self) -> usize {
        self.0.as_ref().map_or(1, |group| group.on_this_machine)
    }

    /// All ranks' values, rank after rank, if each has the same number.
    pub(crate) fn gather_equal<T: Pod>(&self, own: &[T]) -> Vec<T> {
        self.gather_counted(own, &vec![own.len(); self.count()])
    }

    /// The same for any numbers.
    pub(crate) fn gather<T: Pod>(&self, own: Vec<T>) -> Vec<T> {
        if self.is_alone() { own } else { self.gather_counted(&own, &self.gather_equal(&[own.len()])) }
    }

    fn gather_counted<T: Pod>(&self, own: &[T], counts: &[usize]) -> Vec<T> {
        let Some(group) = &self.0 else { return own.into() };
        let mut all = vec![T::zeroed(); counts.iter().sum()];
        let counts: Vec<usize> = counts.iter().map(|count| count * size_of::<T>()).collect();
        if !all.is_empty() {
            group
                .collective(|wire| wire.gather(bytemuck::cast_slice(own), &counts, bytemuck::cast_slice_mut(&mut all)));
        }
        all
    }

    /// Gives every rank all `values`, of which each is zero on all ranks but one.
    pub(crate) fn merge<T: Pod>(&self, values: &mut [T]) {
        if let (Some(group), false) = (&self.0, values.is_empty()) {
            group.collective(|wire| wire.merge(bytemuck::cast_slice_mut(values)));
        }
    }

    /// Whether `condition` holds on any rank.
    pub(crate) fn any(&self, condition: bool) -> bool {
        let mut bits = [u8::from(condition)];
        self.merge(&mut bits);
        bits != [0]
    }

    /// The first rank's bytes.
    pub(crate) fn first_ranks(&self, own: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
        self.gather(if self.is_first() { own() } else { Vec::new() })
    }

    /// Refuses ranks that were started with different `setup`s, as for separate runs.
    pub(crate) fn check_alike(&self, setup: &impl ToString) -> Result<(), Error> {
        if !self.is_alone() && self.any(self.first_ranks(|| setup.to_string().into()) != setup.to_string().as_bytes()) {
            let message = "the ranks were given different cases, but share one run; launch each case on its own";
            return Err(Error::Input(message.into()));
        }
        Ok(())
    }

    /// Sends some messages and fills others, whose sizes must be known. `meanwhile` runs while they travel.
    pub(crate) fn exchange<T>(&self, sent: &[Message], received: &mut [Message], meanwhile: impl FnOnce() -> T) -> T {
        let Some(group) = self.0.as_ref().filter(|_| sent.len() + received.len() > 0) else { return meanwhile() };
        let (started, mut meanwhile, mut outcome, mut busy) = (Instant::now(), Some(meanwhile), None, 0.0);
        group.wire.exchange(sent, received, &mut || {
            let started = Instant::now();
            outcome = meanwhile.take().map(|meanwhile| meanwhile());
            busy = started.elapsed().as_secs_f64();
        });
        let mut total = group.communication.lock().unwrap_or_else(PoisonError::into_inner);
        total.messages += sent.len() as u64;
        total.bytes += sent.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        total.seconds += started.elapsed().as_secs_f64() - busy;
        outcome.expect("a wire calls what it is given")
    }

    /// Sends each other rank its entry of `parts`, and gives what those have sent.
    pub(crate) fn deal(&self, parts: Vec<Vec<u8>>) -> Vec<Message> {
        let sizes = self.gather_equal(&parts.iter().map(Vec::len).collect::<Vec<_>>());
        let is_message = |(rank, bytes): &Message| *rank != self.rank() && !bytes.is_empty();
        let room = |(rank, sizes): (usize, &[usize])| (rank, vec![0; sizes[self.rank()]]);
        let mut received: Vec<Message> = sizes.chunks(self.count()).enumerate().map(room).filter(is_message).collect();
        self.exchange(&parts.into_iter().enumerate().filter(is_message).collect::<Vec<_>>(), &mut received, || ());
        received
    }

    /// Makes the error of the lowest rank that has one every rank's.
    pub(crate) fn agree<T>(&self, outcome: Result<T, Error>) -> Result<T, Error> {
        let statuses = self.gather_equal(&[outcome.as_ref().map_or_else(Error::exit_status, |_| 0)]);
        let Some(rank) = statuses.iter().position(|&status| status != 0) else { return outcome };
        let own = outcome.err();
        let text = own.as_ref().filter(|_| rank == self.rank()).map(ToString::to_string).unwrap_or_default();
        let text = String::from_utf8_lossy(&self.gather(text.into_bytes())).into_owned();
        Err(own.filter(|own| own.to_string() == text).unwrap_or(match statuses[rank] {
            2 => Error::Input(text),
            4 => Error::Unavailable(text),
            _ => Error::Output(text),
        }))
    }
}

impl Group {
    fn collective(&self, call: impl FnOnce(&dyn Wire)) {
        let started = Instant::now();
        call(&*self.wire);
        let mut total = self.communication.lock().unwrap_or_else(PoisonError::into_inner);
        (total.collectives, total.seconds) = (total.collectives + 1, total.seconds + started.elapsed().as_secs_f64());
    }
}
