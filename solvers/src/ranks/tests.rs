//! Ranks as threads of one process, so that a test can give them a schedule.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};

use rustc_hash::FxHashMap;

use super::{Group, Message, Ranks, Wire};
use crate::case::Catalogue;
use crate::dsl::Real;
use crate::equations::State;
use crate::{BackendKind, Cell, Options, Precision, Schedule, Simulation, Sweep, Until};

/// The bytes that wait to go from one rank to another.
struct Post {
    boxes: Mutex<FxHashMap<[usize; 2], VecDeque<Vec<u8>>>>,
    arrival: Condvar,
    count: usize,
}

struct Counter(usize, Arc<Post>);

impl Counter {
    fn send(&self, to: usize, bytes: &[u8]) {
        self.1.boxes.lock().unwrap().entry([self.0, to]).or_default().push_back(bytes.into());
        self.1.arrival.notify_all();
    }

    fn receive(&self, from: usize) -> Vec<u8> {
        let is_empty = |boxes: &mut FxHashMap<_, VecDeque<_>>| boxes.entry([from, self.0]).or_default().is_empty();
        let mut boxes = self.1.arrival.wait_while(self.1.boxes.lock().unwrap(), is_empty).unwrap();
        boxes.get_mut(&[from, self.0]).unwrap().pop_front().unwrap()
    }

    fn of_all(&self, own: &[u8]) -> Vec<Vec<u8>> {
        (0..self.1.count).for_each(|rank| self.send(rank, own));
        (0..self.1.count).map(|rank| self.receive(rank)).collect()
    }
}

impl Wire for Counter {
    fn gather(&self, own: &[u8], _: &[usize], all: &mut [u8]) {
        all.copy_from_slice(&self.of_all(own).concat());
    }

    fn merge(&self, bytes: &mut [u8]) {
        self.of_all(bytes).iter().for_each(|other| bytes.iter_mut().zip(other).for_each(|(own, other)| *own |= other));
    }

    fn exchange(&self, sent: &[Message], received: &mut [Message], meanwhile: &mut dyn FnMut()) {
        sent.iter().for_each(|(rank, bytes)| self.send(*rank, bytes));
        meanwhile();
        received.iter_mut().for_each(|(rank, bytes)| bytes.copy_from_slice(&self.receive(*rank)));
    }
}

/// What `job` gives on the first of so many ranks.
fn on_ranks<T: Send>(count: usize, job: impl Fn(Ranks) -> T + Sync) -> T {
    let post = Arc::new(Post { boxes: Mutex::default(), arrival: Condvar::new(), count });
    let ranks = |rank: usize| {
        let wire = Box::new(Counter(rank, post.clone()));
        Ranks(Some(Arc::new(Group { rank, count, on_this_machine: count, wire, communication: Mutex::default() })))
    };
    std::thread::scope(|scope| {
        let all: Vec<_> = (0..count).map(ranks).map(|ranks| scope.spawn(|| job(ranks))).collect();
        all.into_iter().next().unwrap().join().unwrap()
    })
}

const SHOT: &str = r#"
equations = { name = "wave", order = 4 }
domain = { lower = [0, 0], upper = [30, 100], cells = [30, 100] }
boundary = { all = { absorbing = 6 }, y_lower = "free" }
coefficients.velocity = "1 + y/100"
initial.u = "sin(x/3)*sin(y/5)"
source = [{ at = [15, 50], wavelet = { ricker = 0.2, delay = 3 } }]
receivers = [{ from = [7.5, 3.5], to = [21.5, 90], count = 40 }]
time = { steps = 1, dt = 0.2 }
output.maximum = ["u"]
"#;

const HEAT: &str = r#"
equations = { name = "stencil", update.u = "u + 0.1*(u[1,0,0] + u[-1,1,0] + u[0,-1,1] + u[1,1,-1] - 4*u)" }
domain = { lower = [0, 0, 0], upper = [1, 1, 1], cells = [16, 21, 101] }
boundary = { x = "periodic", y_lower.value.u = "t*z", y_upper.mirror.u = "1 - u", z = "periodic" }
initial.u = "sin(9*x + 7*y*z)"
time.steps = 1
"#;

const GAS: &str = r#"
equations = { name = "euler", gamma = 1.4 }
domain = { lower = [0, 0], upper = [1, 1], cells = [19, 97] }
boundary.all = "wall"
scheme.integrator = "ssprk3"
initial = { rho = 1, v = "if(y < 0.5, -8, 8)", p = "0.01 + x" }
time.steps = 1
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn sweeps_over_slabs_change_no_bit_and_no_message() {
    let breaks = "equations.update.u=0.5*(u[0,0,1] + u[0,0,-1]) + sqrt(9.5 - t - 2*sin(9*z)^2)";
    let cases: [(&str, &str, &[&str]); 5] = [
        (SHOT, "u_max", &[]),
        (HEAT, "u", &[]),
        (HEAT, "u", &["boundary.z=wall", "domain.patch=[16, 21, 49]"]),
        (HEAT, "u", &[breaks]),
        (GAS, "rho", &[]),
    ];
    for (text, name, settings) in cases {
        let settings: Vec<String> = settings.iter().map(ToString::to_string).collect();
        let case = Catalogue::default().parse("case", text, &settings).unwrap();
        let outcome = |ranks: Ranks, stages: usize, threads: usize| {
            let schedule = Schedule { sweep: Some(Sweep { stages, tile: [i32::MAX, 8, 2] }), ..Schedule::default() };
            let mut simulation = Simulation::new(
                &case.problem,
                &Options { ranks, schedule, threads: Some(threads), ..Options::default() },
            )?;
            simulation.advance_to(Until::steps(23))?;
            Ok((simulation.field(name)?.into_f64(), format!("{:?}", simulation.take_samples())))
        };
        let described = |outcome: Result<_, crate::Error>| outcome.map_err(|error| error.to_string());
        let alone = described(outcome(Ranks::default(), 1, 1));
        assert_eq!(alone.is_err(), settings.iter().any(|own| own == breaks), "{alone:?}");
        for (count, stages, threads) in [(2, 3, 1), (3, 8, 1), (2, 6, 2)] {
            let shared = described(on_ranks(count, |ranks| outcome(ranks, stages, threads)));
            assert!(shared == alone, "{name} with {settings:?} on {count} ranks: {:?}", shared.err());
        }
    }
}

#[test]
fn sums_keep_their_bits_and_send_only_the_blocks_that_ranks_share() {
    // Slabs that end inside a block, and patches that share most blocks.
    for (patch, most_sent) in [("[131, 7, 50]", 2 * 4097 * 8), ("[40, 3, 33]", usize::MAX)] {
        let settings =
            ["domain.cells=[131, 7, 150]".into(), format!("domain.patch={patch}"), "initial.u=-x*sin(9*y*z)".into()];
        let case = Catalogue::default().parse("case", HEAT, &settings).unwrap();
        let outcome = |ranks: Ranks| {
            let options = Options { ranks: ranks.clone(), backend: BackendKind::Reference, ..Options::default() };
            let (simulation, before) = (Simulation::new(&case.problem, &options).unwrap(), ranks.communication().bytes);
            let statistics = simulation.statistics().unwrap();
            assert!((ranks.communication().bytes - before) as usize <= most_sent);
            statistics
        };
        assert_eq!(on_ranks(3, outcome), outcome(Ranks::default()), "{patch}");
    }
}

#[test]
fn integrals_keep_their_bits_on_any_number_of_ranks() {
    let rough = "initial.rho=1.5 + sin(90*x*y)";
    let refined = r#"refine={ levels = 2, where = "abs(y - 0.4) < 0.05" }"#;
    let meshes: [&[&str]; 4] = [
        &[rough],
        &[rough, "domain.patch=[7, 10]"],
        &[rough, "domain.cells=[16, 32]", refined],
        // Some ranks hold no cell.
        &[rough, "domain.cells=[4, 4]", "domain.coordinates=cylindrical"],
    ];
    for (settings, precision) in meshes.into_iter().flat_map(|own| [(own, Precision::F32), (own, Precision::F64)]) {
        let settings: Vec<String> = settings.iter().map(ToString::to_string).collect();
        let case = Catalogue::default().parse("case", GAS, &settings).unwrap();
        let outcome = |ranks: Ranks| {
            let options = Options { ranks, precision, backend: BackendKind::Reference, ..Options::default() };
            let mut simulation = Simulation::new(&case.problem, &options).unwrap();
            simulation.step().unwrap();
            let mut sums = ["rho", "my", "p", "rho"].map(|name| simulation.integral(name).unwrap()).to_vec();
            for scale in [1e-30, 1e20, f64::INFINITY] {
                let term = |cell: &Cell, state: &State| scale * state.conserved[0] * (40.0 * cell.position(1)).exp();
                sums.push(simulation.integral_of(term).unwrap());
            }
            assert!(simulation.integral_of(|cell, _| (cell.position(1) - 0.2).sqrt()).unwrap().is_nan());
            sums
        };
        let alone = outcome(Ranks::default());
        for count in [2, 3, 5] {
            assert_eq!(on_ranks(count, outcome), alone, "{settings:?} in {precision} on {count} ranks");
        }
    }
}

#[test]
fn all_ranks_give_the_same_warning_about_rounding() {
    let rod = r#"
equations = { name = "advection", velocity = [0], diffusivity = 1 }
domain = { lower = [0], upper = [1], cells = [256] }
boundary.all = "wall"
initial.q = "300 + 0.002*cos(pi*x)"
time.steps = 1
"#;
    for refine in [None, Some(r#"refine={ levels = 1, where = "x < 0.3" }"#.to_string())] {
        let case = Catalogue::default().parse("case", rod, refine.as_slice()).unwrap();
        let outcome = |ranks: Ranks| {
            let (backend, precision) = (BackendKind::Reference, Precision::F32);
            let options = Options { ranks, precision, backend, ..Options::default() };
            let mut simulation = Simulation::new(&case.problem, &options).unwrap();
            let mut watch = crate::RoundingWatch::new(&simulation).unwrap();
            simulation.advance_to(Until::steps(3000)).unwrap();
            watch.look(&simulation).unwrap()
        };
        let alone = outcome(Ranks::default());
        assert!(alone.is_some() && on_ranks(3, outcome) == alone, "{refine:?}");
    }
}
