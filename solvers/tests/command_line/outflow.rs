//! Waves of `maxwell` and `wave` leave through an outflow side.

use patchflux::dsl::Mask;
use patchflux::equations::{Wave, maxwell};
use patchflux::prelude::*;
use patchflux::schemes::Differences;
use patchflux::{Options, Schedule, Sweep};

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

/// The fields of a `problem` after some steps, with patches of this size.
fn stepped(problem: &Problem, fields: &[&str], patch: &[usize], options: &Options) -> Vec<Vec<f64>> {
    let mut problem = problem.clone();
    problem.mesh = problem.mesh.with_patch(patch).unwrap();
    let mut simulation = Simulation::new(&problem, options).unwrap();
    simulation.advance_to(Until::steps(13)).unwrap();
    fields.iter().map(|name| simulation.field(name).unwrap().into_f64()).collect()
}

fn noise(cell: &Cell) -> Expr {
    (7.0 * cell.positions().into_iter().fold(Expr::from(0.3), |all, own| all * (own + 1.0))).sin()
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn sweeps_threads_and_patches_change_no_bit_at_an_outflow() {
    let mesh = |cells: &[usize]| Mesh::new(&[0.0; 3][..cells.len()], &[9.0; 3][..cells.len()], cells).unwrap();
    let light = Problem::from_stencil(mesh(&[43, 50, 61]), maxwell(Differences::default()), |cell| [noise(cell); 6])
        .boundary(Boundary::Outflow)
        .sides(1, Boundary::Periodic, Boundary::Periodic);
    let wave = Wave::new(Differences::of_order(6).unwrap()).stencil();
    let sound = Problem::from_stencil(mesh(&[150, 170]), wave, |cell| [noise(cell); 2])
        .coefficient("velocity", |_| 0.5.into())
        .boundary(Boundary::Outflow);
    for (problem, fields) in [(light.dt(0.04), &["ex", "ey", "hz"][..]), (sound.dt(0.04), &["u", "u_old"])] {
        let (whole, small) = (problem.mesh.cells(), &[8, 30, 29][..problem.mesh.dimensions()]);
        let plain =
            stepped(&problem, fields, whole, &Options { backend: BackendKind::Reference, ..Options::default() });
        let skewed = Sweep { stages: 3, tile: [24, 16, 2] };
        for (patch, threads, sweep) in
            [(whole, 1, Sweep::SINGLE), (whole, 3, Sweep::SINGLE), (whole, 2, skewed), (small, 2, Sweep::SINGLE)]
        {
            let schedule = Schedule { sweep: Some(sweep), ..Schedule::default() };
            let options = Options { backend: BackendKind::Cpu, threads: Some(threads), schedule, ..Options::default() };
            assert!(stepped(&problem, fields, patch, &options) == plain, "{fields:?}, {patch:?}, {threads}, {sweep:?}");
        }
    }
}

/// The update reads further at a side than inside, and also beyond it. Its test is read at other cells too.
#[test]
fn a_stencil_of_ones_own_is_the_same_whichever_way_it_finds_the_sides() {
    let solved = |is_at: fn(&Cell, usize, usize) -> Option<Mask>, patch: &[usize]| {
        let stencil = Stencil::new(["u", "sum"], move |cell, [u, sum]| {
            let at_side = |value: Expr, (axis, side): (usize, usize)| {
                let (beyond, along) = (u.at(axis, [-3, 2][side]), u.at(1 - axis, 4));
                let own = is_at(cell, axis, side).map_or(value, |is_at| is_at.select(beyond.min(along), value));
                own.max(own.at(axis, [-1, 1][side]) - 0.125)
            };
            let new = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().fold(-u.at(1, 1), at_side);
            [new, sum + new]
        });
        let problem =
            Problem::from_stencil(Mesh::new(&[0.0; 2], &[9.0; 2], &[35, 20]).unwrap(), stencil, |c| [noise(c); 2]);
        let options = Options { backend: BackendKind::Reference, ..Options::default() };
        stepped(&problem.boundary(Boundary::Outflow), &["u", "sum"], patch, &options)
    };
    let everywhere = solved(|cell, axis, side| Some(cell.cells_from_side(axis, side).equals(0.0)), &[35, 20]);
    for patch in [[35, 20], [35, 2], [6, 9]] {
        assert!(solved(|cell, axis, side| cell.is_at_outflow(axis, side), &patch) == everywhere, "{patch:?}");
    }
}
