//! A manufactured source that lacked any term would leave an error that does not fall.

use crate::{assert_refused, case, options, parse};

const FRAME: &str = r#"
domain = { lower = [0.5], upper = [1.5], cells = [10] }
boundary.all = "exact"
time.end = 0.05
exact.manufactured = true
"#;

const GAS: &str = r#"
equations = { name = "euler", gamma = 1.4, viscosity = 0.01 }
exact.rho = "1 + exp(x - t)/4"
exact.u = "x*x/3 + t"
exact.p = "2 + log(1 + x + t)"
"#;

#[track_caller]
fn assert_second_order(text: &str, overrides: &[&str], cells: [usize; 2]) {
    let study = case(&format!("{FRAME}{text}"), overrides).converge(&cells, &options()).unwrap();
    for variable in &study.variables {
        assert!(variable.orders[0].l1 > 1.8 && variable.errors[1].l1 < 1e-3, "{overrides:?}\n{study}");
    }
}

#[test]
fn a_viscous_gas_in_every_coordinate_system() {
    for coordinates in ["cartesian", "cylindrical", "spherical"] {
        assert_second_order(GAS, &[&format!("domain.coordinates={coordinates}"), "equations.gravity=[-2]"], [32, 64]);
    }
}

#[test]
fn cross_derivatives_in_two_dimensions() {
    let plane =
        ["domain={ lower = [0.5, 0], upper = [1.5, 1], cells = [4, 4] }", "exact.v=exp(x*y/2 - t)/2", "time.end=0.02"];
    assert_second_order(GAS, &[&plane[..], &["exact.u=x*x/3 + y*x", "equations.viscosity=0.03"]].concat(), [16, 32]);
}

#[test]
fn water_over_a_rough_bed_with_an_added_source() {
    let text = r#"
        equations = { name = "shallow-water", gravity = 2, manning = 0.5, source = ["h*u", "sin(x + t)"] }
        coefficients.bed = "sin(2*pi*x)/10"
        exact.eta = "1 + cos(2*pi*(x - t))/10"
        exact.u = "1 + sin(2*pi*x + t)/5"
    "#;
    // Beyond other boundaries a bed repeats its edge, which is first order.
    assert_second_order(text, &["boundary.all=periodic"], [64, 128]);
}

#[test]
fn every_term_of_a_law_of_ones_own() {
    let text = r#"
        equations.name = "conservation-law"
        equations.variables = ["a", "b"]
        equations.primitives = ["a", "r"]
        equations.to_primitive = ["a", "b/(a*k)"]
        equations.to_conserved = ["a", "a*k*r"]
        equations.flux.x = ["k*a", "x*b"]
        equations.nonconservative.x = ["r*d(k)", "a*d(b) + d(x*a)"]
        equations.viscous_flux.x = ["0.01*k*dx(a)", "0.01*dx(r)"]
        equations.speed.x = "k + x + a"
        equations.source = ["b*t", "-a"]
        equations.stiff_source = [0, "3*(a - b)"]
        coefficients.k = "1 + x*x/4"
        exact.a = "1 + exp(x - t)/4"
        exact.b = "exp(2*x + t)/8"
    "#;
    assert_second_order(text, &[], [32, 64]);
}

#[test]
fn evolved_variables_and_derived_ones_may_be_given() {
    let text = r#"
        equations = { name = "euler", gamma = 1.4 }
        exact.rho = "exp(x - t)"
        exact.mx = "rho*x"
        exact.energy = "rho*(x*x/2 + 2.5)"
        exact.mach = "x/sqrt(1.4)"
    "#;
    assert_second_order(text, &[], [32, 64]);
}

#[test]
fn steps_shrink_with_the_grid_although_the_source_limits_them() {
    let swinging = ["equations.viscosity=0", "exact.p=2 + sin(500*t)/10"];
    let study = case(&format!("{FRAME}{GAS}"), &swinging).converge(&[8, 24], &options()).unwrap();
    let [coarse, fine] = [0, 1].map(|grid| study.grids[grid].steps as f64);
    // The waves alone need two steps on the coarse grid.
    assert!(coarse > 50.0 && (2.7..3.3).contains(&(fine / coarse)), "{coarse}, {fine}");
}

#[test]
fn a_solution_that_is_not_whole_is_refused() {
    let text = format!("{FRAME}{GAS}");
    assert_refused(parse(&text.replace("exact.p", "#"), &[]), &["`exact.p` is missing", "needs every variable"]);
    assert_refused(parse(&text.replace("exact.u", "exact.mx"), &[]), &["case.toml:9", "give `u` too"]);
    assert_refused(parse(&text, &["exact.manufactured=yes"]), &["true or false"]);
    let negative = case(&text, &["exact.p=x - 1"]).converge(&[4, 8], &options());
    assert_refused(negative, &["--set exact.p", "be positive"]);
}
