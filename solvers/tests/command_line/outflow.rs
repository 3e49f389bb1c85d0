//! Waves of `maxwell` and `wave` leave through an outflow side.

use super::Desk;

const PULSE: &str = r#"
equations.name = "maxwell"
domain = { lower = [0], upper = [2], cells = [400] }
boundary.all = "outflow"
initial = { ey = "exp(-((x - 1)/0.1)^2)", hz = "exp(-((x - 1)/0.1)^2)" }
time.end = 2
output.formats = ["npy"]
"#;

const NOISE: &str = r#"
equations = { name = "maxwell", order = 4 }
domain = { lower = [0, 0], upper = [1, 0.7], cells = [12, 10] }
boundary.all = "outflow"
coefficients = { permittivity = "10^(1 + sin(917*x*y + 311*x))", permeability = "10^(1 + sin(517*x*y + 211*y))" }
define.work = "permittivity*(ex^2 + ey^2 + ez^2) + permeability*(hx^2 + hy^2 + hz^2)"
initial = { ex = "sin(713*x*y + 97*y)", ez = "sin(411*x*y + 53*x)", hz = "sin(613*x*y + 71*y)" }
time.end = 800
output = { every = 200, formats = ["csv", "npy"], variables = ["work", "ez"] }
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_pulse_of_light_leaves() {
    let desk = Desk::with(PULSE);
    desk.solve(&[]);
    assert!(desk.peak("ey") < 2e-4 && desk.peak("hz") < 2e-4);
}

/// The pulse is ten cells wide at half its height. It has both polarisations, and one half goes each way, along the
/// other sides.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_narrow_pulse_leaves_through_each_side_in_any_medium() {
    let desk = Desk::with(PULSE);
    for (dimensions, axis, order) in [(1, 0, 8), (2, 0, 2), (2, 1, 6), (3, 2, 4)] {
        let name = |turn: usize| ["x", "y", "z"][(axis + turn) % 3];
        let cells: Vec<usize> = (0..dimensions).map(|other| if other == axis { 80 } else { 4 }).collect();
        let pulse = format!("'2*exp(-(({} - 40)/6)^2)'", name(0));
        for permittivity in ["4".into(), format!("4 + {}/1000", name(0))] {
            desk.solve(&[
                &format!("equations.order={order}"),
                &format!("domain={{lower={:?},upper={cells:?},cells={cells:?}}}", vec![0; dimensions]),
                &format!("coefficients.permittivity={permittivity}"),
                &format!("initial={{e{}={pulse},e{}={pulse}}}", name(1), name(2)),
                "time.end=140",
            ]);
            let left = [1, 2].map(|turn| desk.peak(&format!("e{}", name(turn))));
            assert!(left[0].max(left[1]) < 5e-3, "{dimensions}D, order {order}, ε = {permittivity}: {left:?}");
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn noise_neither_grows_nor_drifts_and_a_static_field_stays() {
    let (desk, uniform) = (Desk::with(NOISE), "coefficients={permittivity=2,permeability=3}");
    for settings in [&[][..], &[uniform], &["coefficients={permittivity='10^sin(917*x)',permeability=3}"]] {
        desk.solve(settings);
        let energies = desk.energies();
        assert!(energies[4] < 1.02 * energies[2] && energies[4] < 5.0, "{settings:?}: {energies:?}");
    }
    desk.solve(&[uniform, "initial={ex=1,ey=2,ez=3,hx=4,hy=5,hz=6}"]);
    assert!(desk.array("out/final/ez.npy").iter().all(|&ez| ez == 3.0));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_scalar_wave_leaves() {
    let desk = Desk::with(PULSE);
    let wave = ["equations.name=wave", "coefficients.velocity=2", "initial={u='2*exp(-((x - 1)/0.03)^2)'}"];
    for order in ["equations.order=2", "equations.order=8"] {
        desk.solve(&[&wave[..], &[order, "time.end=0.7"]].concat());
        assert!(desk.peak("u") < 5e-3, "{order}: {}", desk.peak("u"));
    }
}

#[test]
fn a_waveguide_is_not_written_into_a_medium_that_the_outflow_takes_for_uniform() {
    use patchflux::prelude::*;
    use patchflux::{equations::maxwell, schemes::Differences};

    let guide: Vec<f64> = (0..16).map(|cell| if cell / 4 == 1 { 4.0 } else { 1.0 }).collect();
    let write = |boundary: Boundary, slope: f64, values: &[f64]| {
        let (mesh, light) = (Mesh::new(&[0.0; 2], &[1.0; 2], &[4, 4])?, maxwell(Differences::of_order(2)?));
        let problem = Problem::from_stencil(mesh, light, |_| [Expr::from(0.0); 6]).boundary(boundary);
        let medium = move |cell: &Cell| if slope == 0.0 { 1.0.into() } else { 1.0 + slope * cell.position(1) };
        problem
            .coefficient("permittivity", medium)
            .on(BackendKind::Reference)
            .build()?
            .set_field("permittivity", values)
    };
    assert!(write(Boundary::Outflow, 0.0, &guide).unwrap_err().to_string().contains("uniform along y"));
    write(Boundary::Outflow, 0.0, &[2.0; 16]).unwrap();
    write(Boundary::Outflow, 0.1, &guide).unwrap();
    write(Boundary::Wall, 0.0, &guide).unwrap();
}
