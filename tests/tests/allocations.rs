//! Once a simulation is under way, a step allocates nothing. This is a test binary of its own for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

use patchflux::{Options, Schedule, Simulation, Sweep, Until, case};

struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_step_allocates_nothing() {
    for (example, threads) in [("sod", 1), ("kelvin-helmholtz", 2), ("wave", 2)] {
        let problem = case::load(example.as_ref(), &[]).unwrap().problem;
        // A given sweep leaves nothing to try, for which plans would be made.
        let schedule = Schedule { sweep: Some(Sweep { stages: 4, tile: [i32::MAX, 8, 1] }), ..Schedule::default() };
        let options = Options { threads: Some(threads), schedule, ..Options::default() };
        let mut simulation = Simulation::new(&problem, &options).unwrap();
        let mut counts = Vec::with_capacity(1000);
        let mut count = |steps, _| counts.push((steps, ALLOCATIONS.load(Ordering::Relaxed)));
        simulation.advance(Until::steps(480), &mut count).unwrap();
        counts.retain(|&(steps, _)| steps >= 96);
        assert!(counts.len() > 10 && counts.iter().all(|count| count.1 == counts[0].1), "{example}: {counts:?}");
    }
}
