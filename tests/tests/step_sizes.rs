//! What decides the size of a step, and that every formula sees the size that is really taken.

use std::f64::consts::{PI, TAU};

use approx::assert_abs_diff_eq;
use patchflux::{BackendKind, Error, Options, Precision, Simulation, Until, case};
use patchflux_tests::fields::{field, mean_difference, positions};

/// A case on the unit interval, after the interpreter has stepped through `times`.
fn solve(text: &str, times: &[f64], precision: Precision) -> Result<Simulation, Error> {
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, format!("domain = {{ lower = [0], upper = [1], cells = [128] }}\ntime.end = 1\n{text}"))
        .unwrap();
    let options = Options { backend: BackendKind::Reference, times: times.into(), precision, ..Options::default() };
    let mut simulation = Simulation::new(&case::load(file.path().as_os_str(), &[])?.problem, &options)?;
    times.iter().try_for_each(|&time| simulation.advance_to(Until::time(time)))?;
    Ok(simulation)
}

#[test]
fn an_older_time_level_starts_one_real_step_back() {
    let text = r#"equations = { name = "stencil", update.u = "2*u - old + (dt/dx)^2*(u[-1] - 2*u + u[1])", update.old = "u" }
        boundary.all = "periodic"
        initial = { u = "sin(2*pi*x)", old = "sin(2*pi*(x + dt))" }
        time.dt = "0.5*dx""#;
    let mut simulation = solve(text, &[0.005, 0.75], Precision::F64).unwrap();
    assert_eq!(simulation.fixed_step(), Some(0.0025));
    let exact: Vec<f64> = positions(simulation.mesh(), 0).iter().map(|x| (TAU * (x - 0.75)).sin()).collect();
    assert!(mean_difference(&field(&mut simulation, "u"), &exact) < 4e-4);
}

#[test]
fn a_coefficient_that_holds_the_step_size_keeps_the_steps_equal() {
    for (update, expected) in [("a + k + dt", 2.0), ("a + k", 1.0)] {
        let text = format!(
            "equations = {{ name = 'stencil', update.a = '{update}' }}
            boundary.all = 'wall'\ninitial.a = 0\ncoefficients.k = 'dt'\ntime.dt = 0.3"
        );
        assert_abs_diff_eq!(
            field(&mut solve(&text, &[1.0], Precision::F64).unwrap(), "a")[0],
            expected,
            epsilon = 1e-14
        );
    }
}

fn burgers(more: &str) -> String {
    format!("equations.name = 'conservation-law'\nequations.variables = ['u']\nequations.speed.x = 'abs(u)'\n{more}")
}

#[test]
fn slow_waves_do_not_step_over_forcing() {
    for still in [0.0, 1e-3] {
        let text = burgers(&format!(
            "equations.flux.x = ['u^2/2']\nequations.source = ['exp(-((t - 0.5)/0.05)^2)']
            boundary.all = 'periodic'\ninitial.u = {still}"
        ));
        let found = field(&mut solve(&text, &[1.0], Precision::F64).unwrap(), "u")[0];
        // A formula's integral is received within 1%.
        assert_abs_diff_eq!((found - still) / (0.05 * PI.sqrt()), 1.0, epsilon = 0.01);
    }
}

#[test]
fn diffusion_needs_a_given_step() {
    let text = burgers("equations.flux.x = ['u^2/2 - 0.01*(u[1] - u)/dx']\nboundary.all = 'periodic'\ninitial.u = 'x'");
    let refusal = solve(&text, &[0.01], Precision::F64).err().unwrap().to_string();
    assert!(refusal.contains("set `dt` in place of `cfl`"), "{refusal}");
    assert!(solve(&format!("{text}\ntime.dt = 1e-3"), &[0.01], Precision::F64).is_ok());
}

#[test]
fn single_precision_keeps_its_slopes_in_any_units() {
    let density = |unit: f64, precision| {
        let text = format!(
            "equations = {{ name = 'euler', gamma = 1.4 }}\nboundary.all = 'outflow'
            initial = {{ rho = '{unit:e}*if(x < 0.5, 1, 0.125)', p = '{unit:e}*if(x < 0.5, 1, 0.1)' }}"
        );
        field(&mut solve(&text, &[0.2], precision).unwrap(), "rho").iter().map(|rho| rho / unit).collect::<Vec<_>>()
    };
    for unit in [1e-24, 1.0, 1e24] {
        assert!(mean_difference(&density(unit, Precision::F32), &density(1.0, Precision::F64)) < 1e-5, "{unit}");
    }
}
