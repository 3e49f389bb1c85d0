//! A wall passes no scalar, and keeps a field that crosses it.

use approx::assert_abs_diff_eq;
use patchflux::prelude::*;
use serde_json::Value;

use crate::{Desk, assert_mentions};

/// A case with walls round the unit box of so many `cells`.
fn closed(equations: &str, cells: &[usize], initial: &str) -> Desk {
    let [lower, upper] = [0, 1].map(|end| vec![end; cells.len()]);
    Desk::with(&format!(
        "equations = {{ {equations} }}\ndomain = {{ lower = {lower:?}, upper = {upper:?}, cells = {cells:?} }}\n\
         boundary.all = 'wall'\ninitial = {{ {initial} }}\ntime.end = 0.5\noutput.formats = ['npy']"
    ))
}

fn field(desk: &Desk, name: &str) -> Vec<f64> {
    desk.array(&format!("out/final/{name}.npy"))
}

#[track_caller]
fn assert_kept(reply: &Value, names: &[&str]) {
    for name in names {
        assert!(reply["drift"][name].as_f64().unwrap().abs() < 1e-13, "{name}: {}", reply["drift"]);
    }
}

const ISOTHERMAL: &str = "name = 'conservation-law', variables = ['rho', 'mx'], flux.x = ['mx', 'mx^2/rho + rho'], speed.x = 'abs(mx/rho) + 1'";

#[test]
fn the_flux_tells_which_variables_a_wall_negates() {
    let results = ["", ", vectors = [['mx']]", ", vectors = [['rho']]"].map(|vectors| {
        let desk = closed(&format!("{ISOTHERMAL}{vectors}"), &[50], "rho = 1, mx = 'x'");
        assert_kept(&desk.run("--out out", 0), &["rho"]);
        field(&desk, "mx")
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn the_primitive_variables_may_come_in_another_order() {
    let reordered = ", primitives = ['u', 'd'], to_primitive = ['mx/rho', 'rho'], to_conserved = ['d', 'd*u']";
    let desk = closed(&format!("{ISOTHERMAL}{reordered}"), &[20], "d = '1 + x', u = 'x'");
    for integrator in ["muscl-hancock", "vl2", "ssprk3"] {
        assert_kept(&desk.run(&format!("--force --set scheme.integrator={integrator}"), 0), &["rho"]);
    }
}

#[test]
fn a_gas_with_no_vectors_keeps_its_mass_and_energy_in_3d() {
    let pressure = "0.4*(e - (a^2 + b^2 + c^2)/(2*rho))";
    let mut equations = "name = 'conservation-law', variables = ['e', 'c', 'b', 'a', 'rho']".to_owned();
    for (axis, m) in [("x", "a"), ("y", "b"), ("z", "c")] {
        let stress = |own: &str| format!("'{own}*{m}/rho + {}'", if own == m { pressure } else { "0" });
        let stresses = ["c", "b", "a"].map(stress).join(", ");
        equations += &format!(", flux.{axis} = ['(e + {pressure})*{m}/rho', {stresses}, '{m}']");
        equations += &format!(", speed.{axis} = 'abs({m}/rho) + sqrt(1.4*{pressure}/rho)'");
    }
    let desk = closed(&equations, &[4, 3, 5], "rho = '1 + x*y', a = 0.3, b = '-z', c = 'x', e = 4");
    assert_kept(&desk.run("", 0), &["rho", "e"]);
}

#[test]
fn a_linear_system_must_say_which_variable_is_the_vector() {
    let sound = "name = 'conservation-law', variables = ['p', 'u'], flux.x = ['u', 'p'], speed.x = 1";
    let desk = closed(sound, &[20], "p = 1, u = 'x'");
    assert_mentions(&desk.run("", 2), "list them in `vectors`");
    desk.run("--set boundary.all=periodic --force", 0);
    // Bounds on the speeds that differ between the directions would let HLL leak.
    assert_kept(&desk.run("--force --set equations.vectors=[['u']] --set equations.speed.x=[-1,2]", 0), &["p"]);
}

#[test]
fn a_flux_with_no_mirror_symmetry_stops_at_a_wall() {
    let species = "name = 'conservation-law', variables = ['q', 'r'], flux.x = ['q', '-0.5*r'], speed.x = 1";
    let dust = "name = 'conservation-law', variables = ['q', 'rho', 'mx'], speed.x = 'abs(mx/rho) + 1', \
                flux.x = ['(mx/rho - 0.5)*q', 'mx', 'mx^2/rho + rho']";
    for (equations, cells, initial, kept) in [
        ("name = 'advection', velocity = [1, -0.5], diffusivity = 0.01", &[8, 6][..], "q = '1 + x'", &["q"][..]),
        ("name = 'burgers'", &[20], "u = 'x'", &["u"]),
        (species, &[20], "q = 1, r = 2", &["q", "r"]),
        (dust, &[20], "q = 1, rho = 1, mx = 'x/2'", &["q", "rho"]),
    ] {
        let desk = closed(equations, cells, initial);
        for scheme in ["integrator=muscl-hancock", "reconstruction=weno5", "reconstruction=constant"] {
            assert_kept(&desk.run(&format!("--force --set scheme.{scheme}"), 0), kept);
        }
    }
}

#[test]
fn traffic_queues_at_a_wall() {
    let traffic = "name = 'conservation-law', variables = ['q'], flux.x = ['q*(1 - q)'], speed.x = 'abs(1 - 2*q)'";
    let desk = closed(traffic, &[50], "q = 0.2");
    assert_kept(&desk.run("--out out", 0), &["q"]);
    // The last car has come to 0.8 t, and the queue's tail back to 1 - 0.2 t.
    let cars = field(&desk, "q");
    assert_abs_diff_eq!([cars[15], cars[32], cars[48]][..], [0.0, 0.2, 1.0], epsilon = 5e-3);
}

/// An isothermal gas of two species, with `N` components of momentum.
struct Mixture<const N: usize>;

impl<const D: usize, const N: usize> Law<D> for Mixture<N> {
    type State<R: Real> = ([R; 2], [R; N]);

    fn variables(&self) -> Vec<&str> {
        ["a", "b", "mx", "my", "mz"][..2 + N].into()
    }
    fn flux<R: Real>(&self, (species, momentum): ([R; 2], [R; N]), _: &Point<R>, axis: usize) -> ([R; 2], [R; N]) {
        let speed = momentum[axis] / (species[0] + species[1]);
        let mut stress = momentum.map(|component| component * speed);
        stress[axis] += species[0] + species[1];
        (species.map(|density| density * speed), stress)
    }
    fn max_speed<R: Real>(&self, (species, momentum): ([R; 2], [R; N]), _: &Point<R>, axis: usize) -> R {
        (momentum[axis] / (species[0] + species[1])).abs() + 1.0
    }
}

fn mixture<const D: usize, const N: usize>(mesh: Mesh) -> Result<Simulation, Error> {
    let initial = |cell: &Cell| ([0.4, 0.6].map(Expr::from), [0.5 * cell.position(0); N]);
    Problem::from_law::<D, _>(mesh, Mixture::<N>, initial).boundary(Boundary::Wall).on(BackendKind::Reference).build()
}

#[test]
fn three_components_are_a_vector_and_an_array_of_species_is_none() -> Result<(), Error> {
    let (line, square) = (Mesh::new(&[0.0], &[1.0], &[20])?, Mesh::new(&[0.0; 2], &[1.0; 2], &[8; 2])?);
    for mut simulation in [mixture::<1, 3>(line)?, mixture::<2, 2>(square.clone())?, mixture::<2, 3>(square)?] {
        simulation.advance_to(Until::time(0.5))?;
        assert_abs_diff_eq!([simulation.integral("a")?, simulation.integral("b")?][..], [0.4, 0.6], epsilon = 1e-14);
    }
    let shell = Mesh::new(&[1.0], &[2.0], &[20])?.with_coordinates(Coordinates::Spherical)?;
    assert!(mixture::<1, 3>(shell).is_err_and(|error| error.to_string().contains("`hoop_stress`")));
    Ok(())
}

#[test]
fn an_undeclared_momentum_needs_a_hoop_stress_too() {
    let desk = closed(ISOTHERMAL, &[8], "rho = 1, mx = 0");
    assert_mentions(&desk.run("--set domain.coordinates=spherical", 2), "`hoop_stress`");
}

const PLASMA: &str = "name = 'mhd', gamma = '5/3'";

#[test]
fn a_uniform_field_that_crosses_the_walls_stays() {
    for (cells, [bx, by, bz]) in
        [(&[20][..], [1.0, 0.0, 0.0]), (&[6, 5], [1.0, -0.5, 0.25]), (&[3, 4, 3], [0.0, 0.5, 1.0])]
    {
        let desk = closed(PLASMA, cells, &format!("rho = 1, p = 1, bx = {bx}, by = {by}, bz = {bz}"));
        for boundary in ["wall", "no-slip"].into_iter().take(if bx == 0.0 { 1 } else { 2 }) {
            desk.run(&format!("--out out --force --set time.end=0.2 --set boundary.all={boundary}"), 0);
            for (name, value) in [("rho", 1.0), ("p", 1.0), ("u", 0.0), ("v", 0.0), ("bx", bx), ("by", by), ("bz", bz)]
            {
                assert!(
                    field(&desk, name).iter().all(|own| (own - value).abs() < 1e-13),
                    "{cells:?} {boundary} {name}"
                );
            }
        }
    }
}

#[test]
fn an_alfven_wave_stands_between_line_tied_walls() {
    let desk = closed(PLASMA, &[40], "rho = 1, p = 1, bx = 1, v = '1e-4*sin(pi*x)'");
    assert_kept(&desk.run("--out out", 0), &["rho", "energy", "bx"]);
    // After a quarter of a period, all of the wave is in the field.
    for (cell, by) in field(&desk, "by").into_iter().enumerate() {
        assert_abs_diff_eq!(1e4 * by, (std::f64::consts::PI * (cell as f64 + 0.5) / 40.0).cos(), epsilon = 5e-3);
    }
}

#[test]
fn a_wall_that_no_field_crosses_is_a_mirror() {
    let initial = "rho = 1, p = 1, v = 0.3, bx = 'sin(pi*x)*cos(pi*y)', by = '-cos(pi*x)*sin(pi*y)'";
    let desk = closed(PLASMA, &[6, 6], initial);
    desk.run("--out wall --set time.end=0.1", 0);
    let mirrors = "--set boundary={x={mirror={u='-u',bx='-bx'}},y={mirror={v='-v',by='-by'}}}";
    desk.run(&format!("--out mirror --set time.end=0.1 {mirrors}"), 0);
    assert_abs_diff_eq!(desk.array("wall/final/v.npy")[..], desk.array("mirror/final/v.npy")[..], epsilon = 1e-13);
}

#[test]
fn a_plasma_of_ones_own_keeps_a_field_that_crosses_a_wall() {
    let isothermal = "name = 'conservation-law', variables = ['rho', 'mx', 'my', 'bx', 'by'], \
        flux.x = ['mx', 'mx^2/rho + rho + (by^2 - bx^2)/2', 'mx*my/rho - bx*by', 0, '(mx*by - my*bx)/rho'], \
        speed.x = 'abs(mx/rho) + sqrt(1 + (bx^2 + by^2)/rho)', vectors = [['mx', 'my'], ['bx', 'by']]";
    let desk = closed(isothermal, &[10], "rho = 1, mx = 0, my = 0, bx = 1, by = 0.5");
    desk.run("--out out", 0);
    assert_eq!(["rho", "my", "bx", "by"].map(|name| field(&desk, name)), [1.0, 0.0, 1.0, 0.5].map(|own| vec![own; 10]));
}

#[test]
fn tracers_keep_a_free_side() {
    let results = ["", ", tracers = ['dye']"].map(|tracers| {
        let initial = if tracers.is_empty() { "p = '2 + x'" } else { "p = '2 + x', dye = 1" };
        let desk = closed(&format!("name = 'acoustics'{tracers}"), &[16], initial);
        desk.run("--out out --set boundary.all=free --set coefficients={density=1,sound_speed=1}", 0);
        field(&desk, "p")
    });
    assert_abs_diff_eq!(results[0][..], results[1][..], epsilon = 1e-14);
}

#[test]
fn a_ghost_beyond_a_thin_domain_is_the_image_of_an_image() {
    let desk = Desk::with(
        "equations = { name = 'stencil', update.u = 'u' }\ndomain = { lower = [0], upper = [1], cells = [1] }\n\
         boundary = { x_lower = 'wall', x_upper.mirror.u = '10 - u' }\ninitial.u = 1\ntime.steps = 1\n\
         output.formats = ['npy']",
    );
    let ghost = |offset: i32, settings: &str| {
        desk.run(&format!("--out out --force --set equations.update.u=u[{offset}] {settings}"), 0);
        field(&desk, "u")[0]
    };
    assert_eq!([-3, -2, -1, 1, 2, 3].map(|offset| ghost(offset, "")), [9.0, 9.0, 1.0, 9.0, 9.0, 1.0]);
    // The first ghost below lies at x = -0.5, and so holds 2.5.
    assert_eq!(ghost(2, "--set boundary.x_lower={mirror={u='3*u+x'}}"), 7.5);
}
