//! Stepping, callbacks, writing fields and reductions, on every backend.

use std::f64::consts::PI;

use approx::assert_relative_eq;
use patchflux::equations::Components;
use patchflux::prelude::*;
use patchflux_tests::fields::field;
use patchflux_tests::harness::first_difference;

fn start(problem: &Problem, backend: BackendKind) -> Simulation {
    problem.clone().on(backend).build().unwrap()
}

fn sampled(mesh: &Mesh, value: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    mesh.positions().map(|[x, y, _]| value(x, y)).collect()
}

/// The time and every evolved variable, some steps on.
fn later(simulation: &mut Simulation) -> Vec<f64> {
    simulation.advance_to(Until::steps(simulation.steps() + 5)).unwrap();
    let names: Vec<String> = simulation.statistics().unwrap().into_iter().map(|variable| variable.name).collect();
    let values: Vec<f64> = names.iter().flat_map(|name| field(simulation, name)).collect();
    [vec![simulation.time()], values].concat()
}

#[track_caller]
fn assert_same_future(found: &mut Simulation, wanted: &mut Simulation, tolerance: f64) {
    assert_relative_eq!(later(found)[..], later(wanted)[..], epsilon = tolerance, max_relative = tolerance);
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: Result<T, Error>) -> String {
    let Err(Error::Input(message)) = outcome else { panic!("{outcome:?} is no refusal") };
    message
}

fn patches() -> Mesh {
    Mesh::new(&[0.0, 0.0], &[1.0, 1.0], &[11, 7]).unwrap().with_patch(&[4, 3]).unwrap()
}

/// A gas between an inflow, an outflow, a wall and a moving lid, whose pressure rises by `slope` along x.
fn gas(slope: f64) -> Problem {
    let slope = Param::new("slope", slope);
    let at_rest = move |cell: &Cell| {
        let pressure = 1.0 + slope.get::<Expr>() * cell.position(0);
        (1.0 + cell.position(1), [0.3.into(), 0.1.into()], pressure)
    };
    let inflow = Boundary::value(|cell| (1.0 + cell.time(), [Expr::from(0.5), 0.0.into()], Expr::from(1.0)));
    let lid = Boundary::mirror(|_, (rho, [u, v], p): (Expr, [Expr; 2], Expr)| (rho, [2.0 - u, -v], p));
    Problem::from_law(patches(), Euler::<2>::new(1.4), at_rest).sides(0, inflow, Boundary::Outflow).sides(
        1,
        Boundary::Wall,
        lid,
    )
}

/// Water whose inflow, which is the fastest wave, reads the bed.
fn river(bed: f64) -> Problem {
    let bed = Param::new("height", bed);
    let inflow = Boundary::value(|cell| [2.0 - cell.coefficient("bed"), 3.0.into(), 0.0.into()]);
    Problem::from_system(patches(), ShallowWater::new(2, 9.81, 0.0), |_| [1.0, 0.0, 0.0].map(Expr::from))
        .coefficient("bed", move |cell| bed.get::<Expr>() * (1.0 + cell.position(0) * cell.position(1)))
        .boundary(Boundary::Wall)
        .sides(0, inflow, Boundary::Outflow)
}

/// A leapfrog scheme, whose levels pass their buffers round.
fn wave<V: Components + 'static>(mesh: Mesh, initial: fn(&Cell) -> V) -> Problem {
    let leapfrog = Stencil::new(["u", "old"], |_, [u, old]| {
        [2.0 * u - old + 0.2 * (u.at(0, -1) + u.at(0, 1) + u.at(1, -1) + u.at(1, 1) - 4.0 * u), u]
    });
    Problem::from_stencil(mesh, leapfrog, initial)
}

fn written_variables_run_as_initial_ones_do(backend: BackendKind) {
    let pressure = sampled(&patches(), |x, _| 1.0 + 30.0 * x);
    let (mut found, mut wanted) = (start(&gas(0.0), backend), start(&gas(30.0), backend));
    assert_relative_eq!(field(&mut found, "p")[5], 1.0, epsilon = 1e-14);
    found.set_field("p", &pressure).unwrap();
    assert_relative_eq!(field(&mut found, "p")[..], pressure[..], max_relative = 1e-14);
    assert_same_future(&mut found, &mut wanted, 1e-12);

    // The buffers have turned by now.
    let (plain, slanted) = (|_: &Cell| [Expr::from(0.0); 2], |cell: &Cell| [cell.position(0), cell.position(1)]);
    let edge = Boundary::value(|_| [Expr::from(0.5); 2]);
    let ring = Mesh::new(&[0.0, 0.0], &[1.0, 1.0], &[16, 5]).unwrap();
    for (mesh, boundary) in [(patches(), edge), (ring, Boundary::Periodic)] {
        let [mut found, mut wanted] =
            [plain, slanted].map(|initial| start(&wave(mesh.clone(), initial).boundary(boundary.clone()), backend));
        found.step().unwrap();
        found.set_fields(&[("old", &field(&mut wanted, "old")), ("u", &field(&mut wanted, "u"))]).unwrap();
        assert_eq!(later(&mut found)[1..], later(&mut wanted)[1..]);
    }
}

fn a_written_coefficient_reaches_the_ghosts_that_never_change(backend: BackendKind) {
    for heights in [[0.0, 0.4], [0.4, 0.0]] {
        let [mut found, mut wanted] = heights.map(|height| start(&river(height), backend));
        found.set_field("bed", &field(&mut wanted, "bed")).unwrap();
        assert_relative_eq!(found.maximum("eta").unwrap(), wanted.maximum("eta").unwrap(), epsilon = 1e-14);
        assert_same_future(&mut found, &mut wanted, 1e-12);
    }
}

fn writing_back_changes_no_bit(backend: BackendKind) {
    for precision in [Precision::F64, Precision::F32] {
        let [mut found, mut wanted] = [0, 1].map(|_| gas(2.0).on(backend).precision(precision).build().unwrap());
        assert_eq!(later(&mut found), later(&mut wanted));
        for name in ["rho", "u", "p", "energy"] {
            let values = field(&mut found, name);
            found.set_field(name, &values).unwrap();
        }
        assert_eq!(first_difference(&later(&mut found), &later(&mut wanted)), None);

        // One cell's new pressure leaves the others alone.
        let (mut pressure, energy) = (field(&mut found, "p"), field(&mut found, "energy"));
        pressure[40] += 1.0;
        found.set_field("p", &pressure).unwrap();
        let changes: Vec<f64> = field(&mut found, "energy").iter().zip(energy).map(|(new, old)| new - old).collect();
        assert_relative_eq!(changes[40], 2.5, epsilon = 1e-5);
        assert_eq!(changes.iter().filter(|&&change| change != 0.0).count(), 1);
    }
    let [mut found, mut wanted] = [0, 1].map(|_| start(&gas(2.0).dt(0.01), backend));
    assert_eq!(later(&mut found), later(&mut wanted));
    for energy in [vec![9.0; 77], field(&mut wanted, "energy")] {
        found.set_field("energy", &energy).unwrap();
    }
    assert_eq!(first_difference(&later(&mut found), &later(&mut wanted)), None);
}

fn a_refused_write_changes_no_bit(backend: BackendKind) {
    let [mut found, mut wanted] = [0, 1].map(|_| start(&river(0.1), backend));
    assert_eq!(later(&mut found), later(&mut wanted));
    let one_of = |value: f64| -> Vec<f64> { (0..77).map(|cell| if cell == 27 { value } else { 1.0 }).collect() };
    let (ones, negative, unknown) = (one_of(1.0), one_of(-1.0), one_of(f64::NAN));
    type Fields<'a> = &'a [(&'a str, &'a [f64])];
    let mistakes: [(Fields, &str); 9] = [
        (&[("h", &ones[1..])], "`h` needs 77 values for [11, 7] cells, but has 76"),
        (&[("eta", &ones)], "`eta` cannot be written; these can: h, u, v, hu, hv, bed"),
        (&[("h", &ones), ("h", &ones)], "`h` is written twice"),
        (&[("hu", &ones), ("v", &ones)], "`v` is primitive and `hu` is evolved"),
        (&[("bed", &unknown)], "`bed` is NaN in cell [5, 2]"),
        (&[("h", &negative)], "`h` is -1.0 in cell [5, 2]"),
        (&[("h", &negative), ("u", &ones)], "`h` is -1.0 in cell [5, 2]"),
        (&[("bed", &ones), ("h", &negative)], "`h` is -1.0 in cell [5, 2]"),
        (&[("bed", &[3.0; 77])], "`h` is -1.0 in cell [-"),
    ];
    for (fields, why) in mistakes {
        let message = refusal(found.set_fields(fields));
        assert!(message.contains(why), "{message}");
    }
    assert_eq!(field(&mut found, "bed"), field(&mut wanted, "bed"));
    assert_eq!(first_difference(&later(&mut found), &later(&mut wanted)), None);
}

fn reductions_agree_with_the_host(backend: BackendKind) {
    let mut simulation = start(&river(0.1), backend);
    for _ in 0..2 {
        later(&mut simulation);
        for name in ["hu", "u", "bed", "eta"] {
            let values = field(&mut simulation, name);
            let wanted = [|a, b| a + b, f64::min, f64::max].map(|join| values.iter().copied().reduce(join).unwrap());
            let found = [Simulation::integral, Simulation::minimum, Simulation::maximum];
            let [integral, least, most] = found.map(|reduce| reduce(&mut simulation, name).unwrap());
            assert_relative_eq!([77.0 * integral, least, most][..], wanted[..], max_relative = 1e-13);
        }
    }
    let scaled = |simulation: &mut Simulation, scale| {
        simulation.maximum_of(|cell, _| Param::new("scale", scale).get::<Expr>() * cell.time()).unwrap()
    };
    for scale in [2.0, 4.0] {
        assert_eq!(scaled(&mut simulation, scale), scale * simulation.time());
    }
    assert!(refusal(simulation.integral("depth")).contains("there is no variable `depth`"));

    for (coordinates, volume) in [(Coordinates::Cylindrical, 8.0 * PI), (Coordinates::Spherical, 104.0 * PI / 3.0)] {
        let shell = Mesh::new(&[1.0], &[3.0], &[9]).unwrap().with_coordinates(coordinates).unwrap();
        let problem =
            Problem::from_law(shell, Euler::<1>::new(1.4), |cell| (cell.position(0), [0.0.into()], 1.0.into()));
        let mut simulation = start(&problem, backend);
        assert_relative_eq!(simulation.integral_of(|_, _| 1.0.into()).unwrap(), volume, max_relative = 1e-14);
        let mass = simulation.statistics().unwrap()[0].total;
        assert_relative_eq!(simulation.integral("rho").unwrap(), mass, max_relative = 1e-14);
    }
}

fn a_reduction_reads_neighbours_rightly_or_not_at_all(backend: BackendKind) {
    for mesh in [patches(), Mesh::new(&[0.0, 0.0], &[1.0, 1.0], &[16, 5]).unwrap()] {
        let [width, height] = [0, 1].map(|axis| mesh.cells()[axis] as i32);
        let plain = wave(mesh, |cell| [cell.position(0) * cell.position(1).exp(); 2]).boundary(Boundary::Periodic);
        let wide = plain.clone().derive("far", |_, state| state.conserved[0].shifted(&[2, -2]));
        for (problem, is_wide) in [(plain, false), (wide, true)] {
            let mut simulation = start(&problem, backend);
            later(&mut simulation);
            for (variable, [right, up]) in
                [(0, [1, 0]), (0, [0, -1]), (0, [1, -1]), (0, [2, -2]), (1, [0, -1]), (0, [20, 0])]
            {
                let found = simulation
                    .integral_of(|_, state| state.conserved[0] * state.conserved[variable].shifted(&[right, up]));
                let is_kept = right < 3 && (is_wide || variable == 0 && right * up == 0);
                if found.is_err() && !is_kept {
                    let message = refusal(found);
                    assert!(message.contains("simulation_api.rs") && message.contains("`derive`"), "{message}");
                    continue;
                }
                let [u, other] = ["u", ["u", "old"][variable]].map(|name| field(&mut simulation, name));
                let beside = |n: i32| (n % width + right) % width + (n / width + up).rem_euclid(height) * width;
                let sum: f64 = (0..width * height).map(|n| u[n as usize] * other[beside(n) as usize]).sum();
                assert_relative_eq!(found.unwrap(), sum / u.len() as f64, max_relative = 1e-13);
            }
        }
    }
}

fn pauses_change_no_step(backend: BackendKind) {
    let [mut found, mut wanted] = [0, 1].map(|_| start(&gas(2.0), backend));
    let mut steps = Vec::new();
    let record = Callback::every_steps(30, |now| {
        steps.push(now.steps());
        Ok(Flow::stop_if(now.minimum("p")? < 0.0))
    });
    assert_eq!(found.run(Until::time(2.0), [record]), Ok(Flow::Continue));
    wanted.advance_to(Until::time(2.0)).unwrap();
    assert_eq!((&steps[..3], found.steps(), found.time()), (&[30, 60, 90][..], wanted.steps(), 2.0));
    // A device adds up its steps' times from the start of each batch.
    assert_same_future(&mut found, &mut wanted, if backend.has_devices() { 1e-12 } else { 0.0 });
}

macro_rules! on_backend {
    ($module:ident, $kind:ident $(, $ignored:meta)?) => {
        mod $module {
            on_backend!(@ $kind, written_variables_run_as_initial_ones_do $(, $ignored)?);
            on_backend!(@ $kind, a_written_coefficient_reaches_the_ghosts_that_never_change $(, $ignored)?);
            on_backend!(@ $kind, writing_back_changes_no_bit $(, $ignored)?);
            on_backend!(@ $kind, a_refused_write_changes_no_bit $(, $ignored)?);
            on_backend!(@ $kind, reductions_agree_with_the_host $(, $ignored)?);
            on_backend!(@ $kind, a_reduction_reads_neighbours_rightly_or_not_at_all $(, $ignored)?);
            on_backend!(@ $kind, pauses_change_no_step $(, $ignored)?);
        }
    };
    (@ $kind:ident, $test:ident $(, $ignored:meta)?) => {
        #[test]
        $(#[$ignored])?
        fn $test() {
            super::$test(patchflux::BackendKind::$kind);
        }
    };
}

on_backend!(reference, Reference);
on_backend!(cpu, Cpu, cfg_attr(not(has_cxx), ignore = "needs a C++ compiler"));
on_backend!(wgpu, Wgpu, ignore = "needs a Vulkan driver");

#[test]
fn callbacks_are_called_in_order_at_their_multiples() {
    let mut simulation = start(&river(0.0).dt(0.004), BackendKind::Reference);
    let calls = std::cell::RefCell::new(Vec::new());
    let record = |label| {
        let calls = &calls;
        move |now: &mut Simulation| {
            calls.borrow_mut().push((label, now.steps()));
            Ok(Flow::Continue)
        }
    };
    // Three times 0.1 lies above 0.3, and must not cost a sliver of a step.
    let all = [Callback::every_time(0.1, record('a')), Callback::every_time(0.3, record('b'))];
    simulation.run(Until::time(0.6), all.into_iter().chain([Callback::every_steps(75, record('c'))])).unwrap();
    let first = [('a', 25), ('a', 50), ('a', 75), ('b', 75), ('c', 75)];
    assert_eq!(calls.take(), [first, first.map(|(label, step)| (label, step + 75))].concat());
    assert_eq!(simulation.time(), 0.6);

    let stop = Callback::every_steps(4, |_| Ok(Flow::Stop));
    assert_eq!(simulation.run(Until::default(), [stop, Callback::every_steps(2, record('d'))]), Ok(Flow::Stop));
    assert_eq!(calls.take(), [('d', 152)]);
}

#[test]
fn a_callback_can_write_and_its_mistakes_leave_the_run_sound() {
    let doubling = Stencil::new(["u"], |_, [u]| [2.0 * u]);
    let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[1]).unwrap(), doubling, |_| Expr::from(1.0));
    let mut simulation = start(&problem, BackendKind::Reference);
    let idle = |_: &mut Simulation| Ok(Flow::Continue);
    let mistakes = [
        (Callback::every_steps(0, idle), "at least 1 step"),
        (Callback::every_time(-1.0, idle), "positive time, but is -1"),
        (Callback::every_time(f64::NAN, idle), "positive time, but is NaN"),
        (Callback::every_time(0.5, idle), "no whole number of steps"),
        (Callback::every_steps(1, |now| now.set_field("u", &[]).map(|()| Flow::Stop)), "needs 1 values"),
    ];
    for (callback, why) in mistakes {
        let message = refusal(simulation.run(Until::steps(9), [callback]));
        assert!(message.contains(why), "{message}");
    }
    assert!(refusal(simulation.run(Until::default(), [])).contains("needs a time or a number of steps"));
    let reset = Callback::every_steps(3, |now| now.set_field("u", &[3.0]).map(|()| Flow::Continue));
    simulation.run(Until::steps(8), [reset]).unwrap();
    assert_eq!(field(&mut simulation, "u"), [12.0]);
}
