//! Whole simulations.

use patchflux::case::{self, EXAMPLES};
use patchflux::{BackendKind, Boundary, Error, Options, Precision, Problem, Simulation, Until};
use patchflux_tests::fields::field;
use patchflux_tests::harness::first_difference;
use patchflux_tests::setting::Setting;

use crate::Subject;

/// The tolerance that `docs/backends.md` states: of the largest magnitude among the variables.
fn tolerance(subject: Subject, precision: Precision) -> f64 {
    match precision {
        _ if !subject.kind.has_devices() => 0.0,
        Precision::F64 => 1e-12,
        Precision::F32 => 1e-4,
    }
}

pub fn example(name: &str, settings: &[&str]) -> Problem {
    case::load(name.as_ref(), &settings.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap().problem
}

/// The steps and the time reached, and all variables and samples.
fn solve(problem: &Problem, options: &Options, targets: &[Until]) -> Result<((u64, f64), Vec<f64>), Error> {
    let mut simulation = Simulation::new(problem, options)?;
    targets.iter().try_for_each(|&until| simulation.advance_to(until))?;
    let names: Vec<String> = simulation.statistics()?.into_iter().map(|variable| variable.name).collect();
    let (mut values, samples): (Vec<f64>, _) =
        (names.iter().flat_map(|name| field(&mut simulation, name)).collect(), simulation.take_samples());
    values.extend([samples.gauges, samples.receivers.concat()].concat());
    Ok(((simulation.steps(), simulation.time()), values))
}

fn interpreted(options: &Options) -> Options {
    Options { backend: BackendKind::Reference, ..options.clone() }
}

#[track_caller]
fn assert_agrees(subject: Subject, problem: &Problem, precision: Precision, targets: &[Until], what: &str) -> Vec<f64> {
    let (options, tolerance) = (subject.options(precision), tolerance(subject, precision));
    let [(wanted_end, wanted), (end, found)] =
        [&interpreted(&options), &options].map(|options| solve(problem, options, targets).unwrap());
    assert!(
        end.0 == wanted_end.0 && (end.1 - wanted_end.1).abs() <= tolerance * end.1,
        "{what}: {end:?}, {wanted_end:?}"
    );
    assert!(targets.last().unwrap().time.is_none_or(|time| time == end.1));
    assert_eq!(found.len(), wanted.len(), "{what}");
    let scale = wanted.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let error = wanted.iter().zip(&found).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap() / scale;
    assert!(error <= tolerance, "{what} in {precision} is off by {error:e}");
    found
}

pub fn examples_agree_and_repeat_in_f32(subject: Subject) {
    examples_agree_and_repeat(subject, Precision::F32);
}

pub fn examples_agree_and_repeat_in_f64(subject: Subject) {
    examples_agree_and_repeat(subject, Precision::F64);
}

fn examples_agree_and_repeat(subject: Subject, precision: Precision) {
    // Refinement has a test of its own, on a far smaller mesh.
    let uniform = EXAMPLES.iter().filter(|example| !example.text.contains("[refine]"));
    for name in uniform.map(|example| example.name) {
        let whole = example(name, &[]);
        let cells = format!("domain.cells={}", ["[211]", "[45, 38]", "[19, 14, 11]"][whole.mesh.dimensions() - 1]);
        let thinner =
            matches!(whole.boundaries[0][0], Boundary::Absorbing(_)).then_some("boundary.all={ absorbing = 5 }");
        let (problem, steps) =
            (example(name, &[&*cells].into_iter().chain(thinner).collect::<Vec<_>>()), [Until::steps(40)]);
        let first = assert_agrees(subject, &problem, precision, &steps, name);
        let second = solve(&problem, &subject.options(precision), &steps).unwrap().1;
        assert_eq!(first_difference(&first, &second), None, "{name}");
    }
}

/// What no example uses.
pub fn the_other_schemes_agree(subject: Subject) {
    let parting = [
        "domain.cells=[90]",
        "domain.patch=[32]",
        "initial.u=12*sign(x - 0.5)",
        "scheme.integrator=vl2",
        "gauge=[{ name = 'a', at = [0.356] }]",
    ];
    let kinetics = [
        "equations={ name = 'conservation-law', variables = ['u', 'v'], flux.x = ['u', '-v'], speed.x = 1, \
         stiff_source = ['1e5*(v - u^3)', '1e5*(u^3 - v)'] }",
        "initial={ u = '2 + sin(2*pi*x)', v = 0 }",
    ];
    for (name, settings) in [
        ("sod", &["scheme.reconstruction=weno5"][..]),
        ("sod", &["boundary.x=no-slip", "equations.viscosity=0.01", "initial.u=x"]),
        ("sod", &parting),
        ("burgers", &kinetics),
    ] {
        assert_agrees(subject, &example(name, settings), Precision::F64, &[Until::steps(20)], &settings.join(" "));
    }
    let mut simulation = Simulation::new(&example("sod", &parting), &subject.options(Precision::F64)).unwrap();
    simulation.advance_to(Until::steps(20)).unwrap();
    assert!(simulation.fallbacks().cells > 0);
}

pub fn boundaries_are_right_on_many_patches(subject: Subject) {
    for seed in [1, 5, 9] {
        let mut setting = Setting::random(seed, [[90, 0, 0], [30, 23, 0], [17, 13, 11]]);
        setting.patch = setting.cells.iter().zip([7, 3, 4]).map(|(&cells, patch)| cells.min(patch)).collect();
        let mut simulation = Simulation::new(&setting.problem(), &subject.options(Precision::F64)).unwrap();
        simulation.advance_to(Until::steps(5)).unwrap();
        for (found, wanted) in field(&mut simulation, "u").into_iter().zip(setting.by_hand(5)) {
            assert!((found - wanted).abs() < 1e-11, "{found} is not {wanted} in {setting:?}");
        }
    }
    let blast = example("blast3d", &["domain.cells=[17, 12, 13]", "domain.patch=[8, 8, 4]"]);
    assert_agrees(subject, &blast, Precision::F64, &[Until::time(0.1)], "a blast on patches");
}

pub fn forcing_is_followed_and_output_times_are_hit(subject: Subject) {
    // The inflow jumps, so that one step has to be taken again.
    let inflow = "boundary.x_lower={ value = { u = '0.01 + if(t > 0.1037, 3 + sin(9*t), 0)' } }";
    let settings = ["initial.u=0.01", "boundary.all=outflow", inflow, "equations.source=['0.1*u*cos(7*t)']"];
    let targets = [0.05, 0.0500001, 0.21, 0.3].map(Until::time);
    assert_agrees(subject, &example("burgers", &settings), Precision::F64, &targets, "an inflow");
    assert_agrees(subject, &example("sod", &[]), Precision::F32, &targets[..3], "a tube");
    // Late times have few digits left in single precision, whose errors must not add up.
    let clock = [
        "initial.u=0",
        "domain.cells=[17]",
        "equations.flux.x=['u']",
        "equations.speed.x=1",
        "equations.source=['cos(t)']",
    ];
    let late =
        solve(&example("burgers", &clock), &subject.options(Precision::F32), &[Until::time(1000.0)]).unwrap().1[0];
    assert!((late - 1000_f64.sin()).abs() < 2.5e-4, "{late}");
}

pub fn a_breakdown_is_located(subject: Subject) {
    let source = "equations.source=['if(t > 0.02 and abs(x - 0.30125) < 0.001, sqrt(-1 - u*u), 0)']";
    let update = "equations.update.u=if(t > 0.1 and x > 0.7 and y > 0.4, 1/(u - u[0,0]*(1 + 0*dt)), u + dt*u[1,0])";
    for problem in [example("burgers", &[source]), example("heat", &["domain.cells=[45, 38]", update])] {
        let options = subject.options(Precision::F64);
        let [wanted, found] = [&interpreted(&options), &options].map(|options| {
            let Err(Error::Breakdown(breakdown)) = solve(&problem, options, &[Until::steps(100)]) else { panic!() };
            (breakdown.step, breakdown.time as f32, breakdown.fault.variable, breakdown.fault.cell)
        });
        assert!(found == wanted && found.0 > 3, "{found:?} is not {wanted:?}");
    }
}

pub fn steps_keep_to_the_device(subject: Subject) {
    // The clock, two stages with their ghosts, and two levels of the rate's tree; or a stage and its ghosts.
    for (name, launches) in [("riemann2d", 7), ("heat", 2)] {
        let problem = example(name, &["domain.cells=[45, 38]"]);
        let mut simulation = Simulation::new(&problem, &subject.options(Precision::F64)).unwrap();
        simulation.advance_to(Until::steps(64)).unwrap();
        let before = simulation.step_traffic();
        simulation.advance_to(Until::steps(3 * 64)).unwrap();
        let mut traffic = patchflux::backends::Traffic::default();
        traffic.add_between(before, simulation.step_traffic());
        if !subject.kind.has_devices() {
            assert_eq!(traffic, Default::default());
            continue;
        }
        assert!(traffic.waits == 2 && (128..=128 * launches).contains(&traffic.launches), "{name}: {traffic:?}");
        // A few scalars for each launch, where the smallest field has 13,680 bytes.
        assert!(traffic.bytes_to_device.max(traffic.bytes_to_host) < 128 * 600, "{name}: {traffic:?}");
    }
}

pub fn refined_water_agrees_and_repeats(subject: Subject) {
    let settings = [
        "domain.cells=[18,7]",
        "domain.patch=[8,4]",
        "refine={ levels = 2, where = 'abs(x - 14 - 4*t) < 2 and y < 9' }",
        "output.maximum=['h']",
        "gauge={ name = 'a', at = [15, 5] }",
    ];
    let (problem, targets) = (example("dam-break", &settings), [Until::steps(4)]);
    let first = assert_agrees(subject, &problem, Precision::F64, &targets, "refined water");
    for _ in 0..4 {
        assert!(solve(&problem, &subject.options(Precision::F64), &targets).unwrap().1 == first);
    }
}
