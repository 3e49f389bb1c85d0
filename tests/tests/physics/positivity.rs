//! The fall-back to first order, and the halving of steps.

use patchflux::schemes::{Integrator, Limiter};
use patchflux::{Error, Precision};
use patchflux_tests::fields::{field, mean_difference, positions};
use patchflux_tests::riemann::TORO;

use crate::{case, finish, largest, solved, solved_with_drifts, start_in};

const TUBE: &str = r#"
equations = { name = "euler", gamma = 1.4 }
parameters = { rho_l = 1, u_l = -2, p_l = 0.4, rho_r = 1, u_r = 2, p_r = 0.4, jump = 0.5 }
domain = { lower = [0], upper = [1], cells = [200] }
boundary.all = "outflow"
initial.rho = "if(x < jump, rho_l, rho_r)"
initial.u = "if(x < jump, u_l, u_r)"
initial.p = "if(x < jump, p_l, p_r)"
time.end = 0.15
"#;

const TORO_3: [&str; 5] =
    ["parameters.u_l=0", "parameters.u_r=0", "parameters.p_l=1000", "parameters.p_r=0.01", "time.end=0.012"];
const LEBLANC: [&str; 8] = [
    "equations.gamma=5/3",
    "parameters.u_l=0",
    "parameters.u_r=0",
    "parameters.p_l=2/30",
    "parameters.p_r=2e-10/3",
    "parameters.rho_r=1e-3",
    "parameters.jump=1/3",
    "time.end=2/3",
];

/// Every combination of reconstruction, limiter, flux and integrator.
fn schemes(fluxes: [&str; 3]) -> Vec<String> {
    let limited = Limiter::ALL.map(|limiter| format!("reconstruction = 'linear', limiter = '{limiter:?}'"));
    let shapes = ["constant", "weno5"].map(|name| format!("reconstruction = '{name}'")).into_iter().chain(limited);
    let with_flux = shapes.flat_map(|shape| fluxes.map(|flux| format!("{shape}, flux = '{flux}'")));
    with_flux
        .flat_map(|rest| Integrator::ALL.map(|own| format!("scheme={{ {rest}, integrator = '{own:?}' }}")))
        .collect()
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn hard_tubes_stay_positive_with_every_scheme() {
    let mut failures = Vec::new();
    for scheme in schemes(["rusanov", "hll", "hllc"]) {
        for (number, settings) in [(Some(1), &[][..]), (Some(2), &TORO_3), (None, &LEBLANC)] {
            let case = case(TUBE, &[settings, &[&scheme]].concat());
            let mut simulation = start_in(&case, Precision::F64);
            let mass = simulation.statistics().unwrap()[0].total;
            if let Err(error) = finish(&case, &mut simulation) {
                failures.push(format!("{scheme} on {settings:?}: {error}"));
                continue;
            }
            let [rho, p] = ["rho", "p"].map(|name| field(&mut simulation, name));
            assert!(rho.iter().chain(&p).all(|&value| value > 0.0), "{scheme}");
            let error = match number {
                Some(number) => {
                    let (exact, x) = (TORO[number].solution(), positions(simulation.mesh(), 0));
                    let exact: Vec<f64> = x.iter().map(|x| exact.at((x - 0.5) / simulation.time()).density).collect();
                    // A first-order scheme smears Toro's third problem by about this much.
                    mean_difference(&rho, &exact) / 0.25
                }
                // No floor has added to the gas. What the coarsest schemes smear out of the tube is less than this.
                None => (simulation.statistics().unwrap()[0].total / mass - 1.0).abs() / 2e-3,
            };
            if error > 1.0 {
                failures.push(format!("{scheme} on {settings:?} is off by {error}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// A blast in a field whose pressure is 4000 times the gas's, as in Balsara and Spicer's test.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_magnetised_blast_stays_positive_and_conserves() {
    let text = r#"
        equations = { name = "mhd", gamma = 1.4 }
        domain = { lower = [-0.5, -0.5], upper = [0.5, 0.5], cells = [64, 64] }
        boundary.all = "periodic"
        initial = { rho = 1, p = "if(x^2 + y^2 < 0.01, 1000, 0.1)", bx = "100/sqrt(4*pi)*cos(angle)", by = "100/sqrt(4*pi)*sin(angle)", bz = 0 }
        parameters.angle = 0
        time.end = 0.01
    "#;
    for scheme in ["scheme.integrator=muscl-hancock", "scheme.integrator=vl2", "scheme.flux=hll"] {
        for angle in ["parameters.angle=0", "parameters.angle=0.7"] {
            let (mut simulation, drifts) = solved_with_drifts(text, &[scheme, angle]);
            assert!(
                field(&mut simulation, "p").iter().all(|&p| p > 0.0) && drifts[0].max(drifts[4]) < 1e-13,
                "{scheme}"
            );
        }
    }
}

/// Two streams part one cell from the edge of a patch, fast enough to leave a vacuum.
const PARTING: [&str; 6] = [
    "boundary.all=periodic",
    "parameters.jump=0.505",
    "parameters.u_l=-12",
    "parameters.u_r=12",
    "time.end=0.05",
    "scheme.limiter=mc",
];

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_fallback_conserves_and_ignores_patches() {
    for scheme in ["scheme.integrator=vl2", "scheme.integrator=rk4", "scheme.reconstruction=weno5"] {
        let [whole, cut] = ["domain.patch=[200]", "domain.patch=[25]"].map(|patch| {
            let (mut simulation, drifts) = solved_with_drifts(TUBE, &[&PARTING[..], &[scheme, patch]].concat());
            assert!(largest(drifts.clone()) < 1e-13, "{scheme}: {drifts:?}");
            (simulation.fallbacks(), ["rho", "mx", "energy"].map(|name| field(&mut simulation, name)))
        });
        assert!(whole.0.cells > 0, "{scheme} never fell back");
        assert!(whole == cut, "patches change {scheme}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn without_the_fallback_or_with_an_unstable_step_a_run_breaks_down() {
    for setting in ["scheme.fallback=false", "time.cfl=3", "time.dt=dx"] {
        let case = case(TUBE, &[&PARTING[..], &["scheme.integrator=vl2", setting]].concat());
        let outcome = finish(&case, &mut start_in(&case, Precision::F64));
        assert!(matches!(outcome, Err(Error::Breakdown(_))), "{setting}: {outcome:?}");
    }
}

/// A decay that one step of 0.1 takes below zero, and half of one does not.
const DECAY: &str = r#"
equations = { name = "conservation-law", variables = ["q"], flux.x = ["q"], speed.x = 1, source = ["-15*q"], admissible = "q > 0" }
domain = { lower = [0], upper = [1], cells = [8] }
boundary.all = "periodic"
initial.q = 1
scheme.integrator = "ssprk2"
time = { steps = 3, cfl = 0.8 }
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_step_that_first_order_does_not_mend_is_halved() {
    let heun = 1.0 - 0.75 + 0.75 * 0.75 / 2.0_f64;
    // A fixed step is made of its two halves, so that the run keeps to its times.
    let mut simulation = solved(DECAY, &["time.dt=0.1"]);
    approx::assert_relative_eq!(simulation.time(), 0.3, epsilon = 1e-15);
    approx::assert_relative_eq!(field(&mut simulation, "q")[0], heun.powi(6), epsilon = 1e-15);
    assert_eq!((simulation.steps(), simulation.fallbacks().halvings), (3, 3));
    // A step that adapts follows the source, and needs no halving.
    let mut simulation = solved(DECAY, &["time.end=0.3"]);
    approx::assert_relative_eq!(field(&mut simulation, "q")[0], (-4.5_f64).exp(), max_relative = 0.01);
    assert_eq!(simulation.fallbacks().halvings, 0);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_solution_that_really_leaves_its_range_breaks_down_when_it_does() {
    let case = case(DECAY, &["equations.source=[-3]", "time.end=1"]);
    let Err(Error::Breakdown(breakdown)) = finish(&case, &mut start_in(&case, Precision::F64)) else { panic!() };
    assert!(breakdown.fault.variable == "q" && (breakdown.time - 1.0 / 3.0).abs() < 1e-4, "{breakdown}");
}

/// Liska and Wendroff's implosion.
const IMPLOSION: &str = r#"
equations = { name = "euler", gamma = 1.4 }
parameters.thin = 1
domain = { lower = [0, 0], upper = [0.3, 0.3], cells = [48, 48], patch = [48, 20] }
boundary.all = "wall"
initial.rho = "if(x + y < 0.1501, 0.125*thin, 1)"
initial.p = "if(x + y < 0.1501, 0.14*thin^2, 1)"
time.end = 0.6
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_implosion_keeps_its_symmetry_to_the_bit() {
    let mut fallbacks = 0;
    for setting in [
        "scheme.integrator=ssprk2",
        "scheme.integrator=vl2",
        "scheme.integrator=muscl-hancock",
        "scheme.flux=hll",
        "scheme.flux=rusanov",
        "scheme.reconstruction=weno5",
    ] {
        for thin in ["parameters.thin=1", "parameters.thin=1e-6"] {
            let mut simulation = solved(IMPLOSION, &[setting, thin]);
            let rho = field(&mut simulation, "rho");
            assert!((0..48 * 48).all(|cell| rho[cell] == rho[cell % 48 * 48 + cell / 48]), "{setting}, {thin}");
            fallbacks += simulation.fallbacks().cells;
        }
    }
    assert!(fallbacks > 0);
}
