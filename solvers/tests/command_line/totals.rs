//! The time series of totals, against known inflows and sources.

use approx::assert_abs_diff_eq;

use crate::{CLOCK, Desk, GAS};

/// `a` flows in at the rate 2 × 3 and never reaches the outlet. `b` does so too, and has a source.
const CHANNEL: &str = r#"
[equations]
name = "conservation-law"
variables = ["a", "b"]
flux = { x = ["a", "b"], y = [0, 0] }
speed = { x = 1, y = 0 }
source = [0, "if(x < 2, 0.5, 0)"]

[domain]
lower = [0, 0]
upper = [20, 3]
cells = [80, 2]

[boundary]
x_lower = { value = { a = 2, b = 2 } }
x_upper = "outflow"
y = "outflow"

[initial]
a = "if(x < 1, 2, 0)"
b = "if(x < 1, 2, 0)"

[scheme]
reconstruction = "constant"

[time]
end = 1

[output]
formats = []
totals = 2
"#;

/// Runs `case`, and checks each named column against a function of the time.
#[track_caller]
fn assert_columns(case: &str, options: &str, tolerance: f64, expected: &[(&str, &dyn Fn(f64) -> f64)]) {
    let desk = Desk::with(case);
    desk.run(&format!("--out out {options}"), 0);
    let table = desk.table("out/totals.csv");
    assert!(table["t"].len() > 2, "{options}");
    for (name, exact) in expected {
        for (&time, value) in table["t"].iter().zip(&table[*name]) {
            assert!(
                (value - exact(time)).abs() <= tolerance,
                "{options}: {name} is {value} at {time}, not {}",
                exact(time)
            );
        }
    }
}

#[test]
fn a_known_inflow_and_source_are_told_apart_by_every_integrator() {
    for integrator in ["euler", "vl2", "muscl-hancock", "ssprk2", "ssprk3", "rk4"] {
        for step in ["cfl=0.7", "dt=0.15"] {
            // The half step of muscl-hancock gives the ghosts a source too, unless that ends at the boundary.
            let case = CHANNEL.replace("x < 2", "0 < x and x < 2");
            let options = format!("--set scheme.integrator={integrator} --set time.{step}");
            let [inflow, source, none] = [6.0, 3.0, 0.0].map(|rate| move |time| rate * time);
            let columns: [(_, &dyn Fn(f64) -> f64); 7] = [
                ("a_boundary", &inflow),
                ("a_sources", &none),
                ("a_min", &none),
                ("a_max", &|_| 2.0),
                ("b_boundary", &inflow),
                ("b_sources", &source),
                ("b_total", &|time| 6.0 + 9.0 * time),
            ];
            assert_columns(&case, &options, 1e-12, &columns);
        }
    }
}

#[test]
fn a_stiff_source_and_a_nonconservative_product_count_as_sources() {
    for term in [
        r#"stiff_source = [0, "if(x > 0 and x < 5, -1e4*b, 0)"]"#,
        r#"nonconservative = { x = [0, "if(x > 0.5, 0.5, 0)*d(a)"], y = [0, 0] }"#,
    ] {
        let case = CHANNEL.replace(r#"source = [0, "if(x < 2, 0.5, 0)"]"#, term);
        assert_columns(&case, "--set scheme.integrator=ssprk3", 1e-12, &[("b_boundary", &|time| 6.0 * time)]);
    }
}

#[test]
fn a_periodic_domain_changes_only_through_sources() {
    let sides = "--set boundary={all='periodic'}";
    let columns: [(_, &dyn Fn(f64) -> f64); 3] =
        [("a_boundary", &|_| 0.0), ("b_boundary", &|_| 0.0), ("b_sources", &|time| 3.0 * time)];
    assert_columns(CHANNEL, sides, 1e-12, &columns);
}

#[test]
fn a_curved_grid_weighs_its_faces_by_area() {
    let case = CHANNEL.replace("x < 2", "1 < x and x < 2").replace("lower = [0, 0]", "lower = [1, 0]");
    let options = "--set domain.coordinates=cylindrical --set domain.upper=[21,3] --set scheme.integrator=ssprk2";
    let pi = std::f64::consts::PI;
    assert_columns(
        &case,
        options,
        1e-11,
        &[("b_boundary", &|time| 12.0 * pi * time), ("b_sources", &|time| 4.5 * pi * time)],
    );
}

#[test]
fn stages_and_steps_that_are_taken_again_count_once() {
    // A faint heating, which leaves the near vacuum to the fall-back.
    let case = GAS.replace(r#""-rho", "-my""#, "0, 0.002");
    for options in ["--set time.cfl=1.3", "--set time.cfl=1.4 --set scheme={integrator='ssprk3'}"] {
        let summary = Desk::with(&case).run(options, 0);
        assert!(
            summary["fallback_cells"].as_u64() > Some(0) && summary["halved_steps"].as_u64() > Some(0),
            "{summary}"
        );
        assert_columns(&case, options, 1e-12, &[("energy_sources", &|time| 0.001 * time)]);
    }
}

#[test]
fn the_walls_of_a_lake_bear_the_push_of_its_bed() {
    let lake = "equations = { name = 'shallow-water', gravity = 10 }\n\
        domain = { lower = [0], upper = [1], cells = [10] }\nboundary.all = 'wall'\n\
        coefficients.bed = 'if(x < 0.5, 0, 1)'\ninitial.eta = 3\ntime.end = 0.1\noutput = { formats = [], totals = 1 }";
    let columns: [(_, &dyn Fn(f64) -> f64); 3] =
        [("h_sources", &|_| 0.0), ("hu_boundary", &|time| 25.0 * time), ("hu_sources", &|time| -25.0 * time)];
    assert_columns(lake, "", 1e-12, &columns);

    // That slows each step, so it must be asked for.
    let desk = Desk::with(&lake.replace(", totals = 1", ""));
    desk.run("--out out", 0);
    assert!(desk.read("out/totals.csv").contains("h_boundary,h_sources,hu_total,hu_min,hu_max\n"));
    assert_eq!(desk.table("out/totals.csv")["hu_total"].len(), 2);
}

#[test]
fn rows_fall_on_counted_steps_and_on_frames() {
    let desk = Desk::with(CLOCK);
    desk.run("--out out --set output.totals=3", 0);
    assert!(desk.read("out/totals.csv").starts_with("step,t,u_total,u_min,u_max\n"));
    let table = desk.table("out/totals.csv");
    assert_eq!(table["step"], [0.0, 2.0, 3.0, 4.0, 6.0]);
    assert_abs_diff_eq!(table["u_total"][..], [0.0, 0.2, 0.3, 0.4, 0.6], epsilon = 1e-15);
}
