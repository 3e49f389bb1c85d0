//! Hands the shares of a phase to other threads, in well under a microsecond.
//!
//! Waking a sleeping thread takes longer than a whole step on a small grid. So each helper is a rayon task that stays
//! for the next phase, and sleeps only after a while without work. The caller takes any
//! share that its helper has not begun, so a thread that is asleep or kept from its core delays nothing.
//! Under OpenMP, the helpers are the threads of one parallel region, and stay until that ends.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

use crate::region::{Job, Region};

/// How long a helper waits for its next share.
const PATIENCE: Duration = Duration::from_millis(2);
/// The looks that a waiting thread takes before it offers its core to others.
const SPINS: usize = 200;

const EMPTY: u8 = 0;
const OFFERED: u8 = 1;
const TAKEN: u8 = 2;

/// What has a number of shares done side by side.
pub(crate) type Share<'a> = &'a mut dyn FnMut(usize, Job);

/// Where one helper finds its shares, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    state: AtomicU8,
    /// A [`Job`], which is alive unless the state is `EMPTY`.
    job: AtomicPtr<()>,
    is_awake: AtomicBool,
    is_dismissed: AtomicBool,
}

/// The calling thread and its helpers.
pub(crate) struct Team {
    /// The threads of rayon's that help, seat by seat.
    helpers: Vec<Thread>,
    region: Option<Region>,
    seats: Arc<[Seat]>,
}

impl Team {
    pub fn new(threads: usize) -> Result<Self, ThreadPoolBuildError> {
        let (seats, mut helpers): (Arc<[Seat]>, _) = ((1..threads).map(|_| Seat::default()).collect(), Vec::new());
        if threads > 1 {
            let (pool, seats) = (ThreadPoolBuilder::new().num_threads(threads - 1).build()?, seats.clone());
            helpers = pool.broadcast(|_| thread::current());
            pool.spawn_broadcast(move |own| seats[own.index()].help(own.index() + 1));
        }
        Ok(Self { helpers, region: None, seats })
    }

    /// A team whose helpers are OpenMP's threads.
    pub fn in_region(region: Region, threads: usize) -> Self {
        Self { helpers: Vec::new(), region: Some(region), seats: (1..threads).map(|_| Seat::default()).collect() }
    }

    /// Runs `body` with a way to share each of its phases among at most some `threads`.
    pub fn lead(&mut self, threads: usize, body: &mut (dyn FnMut(Share) + Send)) {
        let Some(region) = self.region else { return body(&mut |shares, job| self.share(shares, job)) };
        let (body, is_over) = (Mutex::new(body), AtomicBool::new(false));
        region.run(threads, &|thread| {
            if thread == 0 {
                body.lock().unwrap_or_else(PoisonError::into_inner)(&mut |shares, job| self.share(shares, job));
                is_over.store(true, Relaxed);
            }
            while !is_over.load(Relaxed) {
                spin_until(|| self.seats[thread - 1].take(thread) || is_over.load(Relaxed));
            }
        });
    }

    /// Runs `job` for each number below `shares`, which is at most the number of threads.
    fn share(&self, shares: usize, job: Job) {
        let offered = Offered(&self.seats[..shares - 1]);
        for (place, seat) in offered.0.iter().enumerate() {
            seat.job.store((&raw const job).cast_mut().cast(), Relaxed);
            seat.state.store(OFFERED, Release);
            if let (false, Some(helper)) = (seat.is_awake.swap(true, Relaxed), self.helpers.get(place)) {
                helper.unpark();
            }
        }
        job(0);
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.seats.iter().for_each(|seat| seat.is_dismissed.store(true, Relaxed));
        self.helpers.iter().for_each(Thread::unpark);
    }
}

/// Sees the offered shares done before their job ends, even if the caller's own share panics.
struct Offered<'a>(&'a [Seat]);

impl Drop for Offered<'_> {
    fn drop(&mut self) {
        (1..).zip(self.0).for_each(|(share, seat)| _ = seat.take(share));
        for seat in self.0 {
            while !spin_until(|| seat.state.load(Acquire) == EMPTY) {}
        }
    }
}

impl Seat {
    /// Does the share that is on offer, if there is one.
    fn take(&self, share: usize) -> bool {
        let is_mine = self.state.load(Relaxed) == OFFERED
            && self.state.compare_exchange(OFFERED, TAKEN, Acquire, Relaxed).is_ok();
        if is_mine {
            // SAFETY: `Team::share` stored this before its offer, and does not return until the seat is empty again.
            let job = unsafe { *self.job.load(Relaxed).cast::<Job>() };
            job(share);
            self.state.store(EMPTY, Release);
        }
        is_mine
    }

    fn help(&self, share: usize) {
        while !self.is_dismissed.load(Relaxed) {
            let mut idle_since = None;
            while self.is_awake.load(Relaxed) && idle_since.is_none_or(|since: Instant| since.elapsed() < PATIENCE) {
                idle_since =
                    if spin_until(|| self.take(share)) { None } else { idle_since.or_else(|| Some(Instant::now())) };
            }
            self.is_awake.store(false, Relaxed);
            self.take(share);
            thread::park();
        }
    }
}

/// Whether `is_done` came to hold within a few microseconds. If not, other threads have had a turn on this core.
fn spin_until(mut is_done: impl FnMut() -> bool) -> bool {
    for _ in 0..SPINS {
        if is_done() {
            return true;
        }
        std::hint::spin_loop();
    }
    thread::yield_now();
    false
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn every_share_is_done_once_before_the_next_phase() {
        let (team, counts) = (Team::new(5).unwrap(), [const { AtomicUsize::new(0) }; 5]);
        let mut expected = [0; 5];
        for phase in 0..20_000 {
            let shares = 1 + phase % 5;
            team.share(shares, &|share| _ = counts[share].fetch_add(1, Relaxed));
            expected[..shares].iter_mut().for_each(|count| *count += 1);
            assert_eq!(counts.each_ref().map(|count| count.load(Relaxed)), expected);
            if phase % 2000 == 0 {
                thread::sleep(2 * PATIENCE);
            }
        }
    }
}
