//! A wall lets nothing through, and is the same as a mirror image.

use patchflux::schemes::Integrator;
use patchflux_tests::fields::field;

use crate::{largest, solved, solved_with_drifts};

const HALF: &str = r#"
domain = { lower = [0], upper = [1], cells = [64] }
boundary.all = "wall"
define = { hill = "exp(-30*(abs(x) - 0.2)^2)", ground = "0.3*cos(7*x)*abs(x)" }
time.end = 0.7
"#;

/// Water over a bed, once from the library and once as a user's non-conservative product, and then a varying medium.
const MIRRORED: [(&str, [&str; 3]); 3] = [
    ("hu", ["equations={ name = 'shallow-water', gravity = 1 }", "coefficients.bed=ground", "initial.eta=1 + hill"]),
    (
        "q",
        [
            "equations={ name = 'conservation-law', variables = ['h', 'q'], vectors = [['q']], flux.x = ['q', 'q^2/h'], \
             nonconservative.x = [0, 'h*d(h + bed)'], speed.x = 'abs(q/h) + sqrt(h)', source = [0, '-x*h'] }",
            "coefficients.bed=ground",
            "initial={ h = '1 + hill', q = 0 }",
        ],
    ),
    (
        "u",
        [
            "equations.name=acoustics",
            "coefficients={ density = '1 + ground', sound_speed = '1 + hill' }",
            "initial.p=hill",
        ],
    ),
];

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_walled_domain_is_half_of_the_mirrored_one() {
    for (name, settings) in MIRRORED {
        for scheme in ["scheme.integrator=muscl-hancock", "scheme.integrator=vl2", "scheme.reconstruction=weno5"] {
            let [half, whole] = [&[][..], &["domain.lower=[-1]", "domain.cells=[128]"]]
                .map(|domain| field(&mut solved(HALF, &[&settings, domain, &[scheme]].concat()), name));
            let gap = largest(half.iter().zip(&whole[64..]).map(|(half, whole)| half - whole));
            assert!(gap < 1e-13 && largest(half) > 0.1, "`{name}` with {scheme} differs by {gap}");
        }
    }
}

const ROOM: &str = r#"
equations = { name = "euler", gamma = 1.4, tracers = ["smoke"] }
domain = { lower = [0, 0], upper = [1, 1], cells = [24, 20] }
boundary.all = "wall"
initial = { rho = "1 + x*y", u = "y - 0.3", v = "x", p = "2 + sin(5*x + y)", smoke = "x" }
time.end = 0.5
"#;

/// Each of these makes a ghost's own half step differ from its neighbour's mirror image.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn no_wall_leaks() {
    for settings in [
        &["equations.gravity=[0.5, -1]"][..],
        &["domain.coordinates=cylindrical"],
        &["boundary.all=no-slip", "equations.viscosity=0.01"],
    ] {
        for integrator in [Integrator::MusclHancock, Integrator::Vl2] {
            let (_, drifts) =
                solved_with_drifts(ROOM, &[settings, &[&format!("scheme.integrator={integrator:?}")]].concat());
            assert!(drifts[0].max(drifts[4]) < 1e-13, "{settings:?} with {integrator:?}: {drifts:?}");
        }
    }
}
