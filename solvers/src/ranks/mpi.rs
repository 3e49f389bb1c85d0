//! Ranks on the system's MPI.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use mpi::{Count, Threading};

use super::{Group, Message, Ranks, Wire};
use crate::Error;

/// MPI counts in 32 bits, so a larger message goes in parts.
const PART_BYTES: usize = 1 << 30;
/// How long a rank that has failed waits for the others to end too.
const PATIENCE: Duration = Duration::from_secs(3);
/// Each later rank waits a little longer, so that the first ends the run before another has spoken.
const STAGGER: Duration = Duration::from_millis(500);
/// What a panic ends a Rust program with.
const PANIC_STATUS: Count = 101;

/// All ranks. Its lock lets one thread at a time call MPI.
struct World(Mutex<()>);

impl World {
    fn enter(&self) -> (MutexGuard<'_, ()>, SimpleCommunicator) {
        (self.0.lock().unwrap_or_else(PoisonError::into_inner), SimpleCommunicator::world())
    }
}

impl Wire for World {
    fn gather(&self, own: &[u8], counts: &[usize], all: &mut [u8]) {
        let (_turn, world) = self.enter();
        if counts.iter().all(|&count| count == own.len()) {
            return world.all_gather_into(own, all);
        }
        let counts: Vec<Count> = counts.iter().map(|&count| count as Count).collect();
        let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
        let starts: Vec<Count> = starts.collect();
        world.all_gather_varcount_into(own, &mut PartitionMut::new(all, counts, starts));
    }

    fn merge(&self, bytes: &mut [u8]) {
        let (_turn, world) = self.enter();
        for part in bytes.chunks_mut(PART_BYTES) {
            world.all_reduce_into(&part.to_vec(), part, SystemOperation::bitwise_or());
        }
    }

    fn exchange(&self, sent: &[Message], received: &mut [Message], meanwhile: &mut dyn FnMut()) {
        let (_turn, world) = self.enter();
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for (rank, bytes) in received {
                let peer = world.process_at_rank(*rank as Count);
                requests.extend(bytes.chunks_mut(PART_BYTES).map(|part| peer.immediate_receive_into(scope, part)));
            }
            for (rank, bytes) in sent {
                let peer = world.process_at_rank(*rank as Count);
                requests.extend(bytes.chunks(PART_BYTES).map(|part| peer.immediate_send(scope, part)));
            }
            meanwhile();
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
    }
}

/// Runs `job` and the `report` of its outcome between MPI's start and its end, in one of so many processes.
pub(super) fn run<T, R>(
    count: usize,
    job: impl FnOnce(&Ranks) -> Result<T, Error>,
    report: impl FnOnce(Result<T, Error>) -> R,
) -> R {
    let Some((universe, _)) = mpi::initialize_with_threading(Threading::Serialized) else {
        return report(Err(Error::Unavailable("MPI has been started before in this process".into())));
    };
    let reported = report(on_world(&universe.world(), count, job));
    universe.world().barrier();
    reported
}

fn on_world<T>(
    world: &SimpleCommunicator,
    count: usize,
    job: impl FnOnce(&Ranks) -> Result<T, Error>,
) -> Result<T, Error> {
    if world.size() as usize != count {
        return Err(Error::Unavailable(format!(
            "{count} processes were started, but MPI sees {}; use the launcher of the MPI that this program was built \
             with, or `srun --mpi=pmix`",
            world.size()
        )));
    }
    // On a communicator of its own, so that it matches no call that other ranks are waiting in.
    let exit = world.duplicate();
    let ranks = Ranks(Some(Arc::new(Group {
        rank: world.rank() as usize,
        count,
        on_this_machine: world.split_shared(0).size() as usize,
        wire: Box::new(World(Mutex::default())),
        communication: Mutex::default(),
    })));
    let outcome = catch_unwind(AssertUnwindSafe(|| job(&ranks))).unwrap_or_else(|_| world.abort(PANIC_STATUS));

    let deadline = Instant::now() + PATIENCE + STAGGER.mul_f64((ranks.rank() as f64 + 1.0).log2());
    let mut meeting = exit.immediate_barrier();
    while let Err(pending) = meeting.test() {
        if let (Err(error), true) = (&outcome, Instant::now() > deadline) {
            eprintln!("error: on rank {}: {error}", ranks.rank());
            world.abort(error.exit_status().into());
        }
        std::thread::sleep(Duration::from_micros(200));
        meeting = pending;
    }
    ranks.agree(outcome)
}
