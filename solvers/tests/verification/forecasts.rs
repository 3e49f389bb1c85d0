//! What a check expects of a run, against what follows from the case.

use approx::assert_relative_eq;

use crate::{SCALAR, assert_refused, case, options};

const DRIFT: &str = r#"
equations = { name = "advection", velocity = [2, -1] }
domain = { lower = [0, 0], upper = [1, 1], cells = [10, 20] }
boundary.all = "periodic"
initial.q = "sin(2*pi*x)"
time = { end = 1, cfl = 0.5 }
"#;

#[test]
fn steps_follow_waves_and_diffusion_on_grids_that_the_trial_shrinks_too() {
    for (cells, diffusivity) in [([10.0, 20.0], 0.0), ([1000.0, 500.0], 0.0), ([1000.0, 500.0], 0.01)] {
        let overrides = [format!("domain.cells={cells:?}"), format!("equations.diffusivity={diffusivity}")];
        let checkup = case(DRIFT, &[&overrides[0], &overrides[1]]).check(&options()).unwrap();
        let [x, y]: [f64; 2] = cells;
        let dt = 0.5 / (2.0 * x + y + 2.0 * diffusivity * (x * x + y * y));
        assert_relative_eq!(checkup.dt.unwrap(), dt, max_relative = 1e-9);
        assert_relative_eq!(checkup.steps as f64, 1.0 / dt, max_relative = 0.01);
        assert_relative_eq!(
            checkup.step_seconds * checkup.mcups * 1e6,
            x * y * checkup.steps as f64,
            max_relative = 1e-9
        );
        assert_eq!(checkup.trial_cells == checkup.cells, x < 100.0);
        if x > 100.0 {
            // The state, the next one and the copy that is written out, each with a little for ghosts.
            assert_relative_eq!(checkup.memory_bytes as f64, 3.0 * 8.0 * x * y, max_relative = 0.1);
        }
    }
}

#[test]
fn a_fixed_step_has_a_courant_number() {
    let check = |time| case(DRIFT, &[time]).check(&options()).unwrap();
    let stable = check("time={ end = 100, dt = 0.01 }");
    assert_relative_eq!(stable.courant.unwrap(), 0.4, max_relative = 1e-12);
    assert_eq!((stable.steps, stable.warnings.len()), (10_000, 0));
    assert!(check("time={ steps = 3, dt = 0.1 }").warnings[0].contains("Courant number is 4"));
    assert_eq!(check("time={ end = 0 }").steps, 0);
}

#[test]
fn what_a_run_would_fail_on_is_a_fault() {
    let check = |overrides: &[&str]| case(SCALAR, overrides).check(&options());
    assert_refused(check(&["initial.u=log(x - 0.5)"]), &["--set initial.u", "be finite"]);
    assert_refused(check(&["equations.source=['sqrt(0.01 - t)']"]), &["broke down in step", "cell [0]"]);
    assert_refused(check(&["initial.u=0", "time={ steps = 5 }"]), &["no wave moves"]);
    assert_refused(case(DRIFT, &["domain.cells=[1000000, 1000000]"]).check(&options()), &["GB of memory"]);
}

const SHOT: &str = r#"
equations.name = "wave"
parameters.frequency = 10
coefficients.velocity = "if(x < 300, 1500, 4000)"
domain = { lower = [0], upper = [1000], cells = [100] }
boundary.all = "wall"
source = [{ at = [500], wavelet = { ricker = "frequency" } }]
time.end = 0.5
"#;

#[test]
fn a_wavelet_that_is_too_short_for_the_slowest_medium_is_warned_of() {
    let warnings = |setting| case(SHOT, &[setting]).check(&options()).unwrap().warnings.concat();
    assert_eq!(warnings("parameters.frequency=15") + &warnings("source=[{ at = [500], wavelet = 0 }]"), "");
    // 1500/(√5 × 30 × 10), and at second order sin(θ/2)/(θ/2) = 0.99.
    assert!(warnings("parameters.frequency=30").contains("span 2.2 cells"));
    assert!(
        warnings("equations.order=2").contains("span 6.7 cells where the medium is slowest, and this order needs 12.9")
    );
}
