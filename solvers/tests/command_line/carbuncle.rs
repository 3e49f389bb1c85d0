//! A strong shock along the grid stays plane.

use patchflux::prelude::*;
use patchflux::schemes::{Face, RiemannSolver, larger, smaller};

use crate::{Desk, assert_mentions, finish};

/// A Mach 6 shock, with one row's density changed by 0.1%.
const DUCT: &str = r#"
equations = { name = "mhd", gamma = 1.4 }
domain = { lower = [0, 0], upper = [400, 16], cells = [400, 16] }
boundary = { x = "outflow", y = "periodic" }
time.end = 50
output.formats = ["npy"]

[initial]
rho = "if(x < 10, 7.375609756, 1.4*(1 + if(abs(y - 8.5) < 0.5 and x < 20, 1e-3, 0)))"
u = "if(x < 10, 4.861111111, 0)"
p = "if(x < 10, 41.83333333, 1)"
"#;

/// The largest difference in density between two cells of a column.
fn stripes(density: &[f64]) -> f64 {
    let column = |x: usize| density[x..].iter().step_by(400).copied();
    (0..400).map(|x| column(x).fold(0.0, f64::max) - column(x).fold(f64::INFINITY, f64::min)).fold(0.0, f64::max)
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_shock_stays_plane_in_a_plasma_and_with_a_named_flux() {
    let desk = Desk::with(DUCT);
    for settings in [
        "",
        "--set initial.by=0.01",
        "--set initial.bx=0.1 --set scheme.flux=hlld",
        "--set equations.name=euler --set scheme.flux=hllc",
    ] {
        finish(&mut desk.command(&format!("run case.toml --threads 1 --force --out out {settings}")), 0);
        let stripes = stripes(&desk.array("out/final/rho.npy"));
        assert!(stripes < 1.5e-3, "{settings}: {stripes}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn noise_in_the_field_of_a_supersonic_flow_does_not_grow() {
    let desk = Desk::with(DUCT);
    for flow in ["u=5", "u=25,v=15"] {
        let initial = format!("initial={{rho=1.4,p=1,{flow},bx='1e-6*sin(1e3*x*y)'}}");
        let settings = format!("--set {initial} --set boundary.x=periodic --set time.end=10");
        finish(&mut desk.command(&format!("run case.toml --threads 1 --force --out out {settings}")), 0);
        assert!(desk.array("out/final/bx.npy").iter().all(|bx| bx.abs() < 5e-6), "{flow}");
    }
}

/// An ideal gas in conserved variables alone.
struct Gas;

type Conserved<R> = (R, R, R, R);

fn pressure<R: Real>((rho, mx, my, energy): Conserved<R>) -> R {
    0.4 * (energy - 0.5 * (mx * mx + my * my) / rho)
}

impl Law<2> for Gas {
    type State<R: Real> = Conserved<R>;

    fn variables(&self) -> Vec<&str> {
        vec!["rho", "mx", "my", "energy"]
    }
    fn flux<R: Real>(&self, q: Conserved<R>, _: &Point<R>, axis: usize) -> Conserved<R> {
        let (speed, p) = ([q.1, q.2][axis] / q.0, pressure(q));
        let mut stress = [q.1 * speed, q.2 * speed];
        stress[axis] += p;
        (q.0 * speed, stress[0], stress[1], (q.3 + p) * speed)
    }
    fn max_speed<R: Real>(&self, q: Conserved<R>, _: &Point<R>, axis: usize) -> R {
        ([q.1, q.2][axis] / q.0).abs() + (1.4 * pressure(q) / q.0).sqrt()
    }
}

/// HLLC for that gas, as in Toro's section 10.4.
struct Hllc;

impl RiemannSolver for Hllc {
    fn name(&self) -> &str {
        "own-hllc"
    }
    fn flux(&self, system: &dyn System, face: &Face) -> Vec<Expr> {
        let (q, fluxes, normal) =
            (face.lists(|side| side.state.conserved.clone()), face.fluxes(system), 1 + face.axis());
        let [u, p] =
            [0, 1].map(|own| q.each_ref().map(|q| [q[normal] / q[0], pressure((q[0], q[1], q[2], q[3]))][own]));
        let c = [0, 1].map(|side| (1.4 * p[side] / q[side][0]).sqrt());
        let s = [smaller(u[0] - c[0], u[1] - c[1]), larger(u[0] + c[0], u[1] + c[1])];
        let mass = [0, 1].map(|side| q[side][0] * (s[side] - u[side]));
        let contact = (p[1] - p[0] + mass[0] * u[0] - mass[1] * u[1]) / (mass[0] - mass[1]);
        let [left, right] = [0, 1].map(|side| {
            let mut star: Vec<Expr> = q[side].iter().map(|&own| own / q[side][0]).collect();
            star[normal] = contact;
            star[3] += (contact - u[side]) * (contact + p[side] / mass[side]);
            let wave = [smaller(s[0], 0.0.into()), larger(s[1], 0.0.into())][side];
            let jump = |n: usize| mass[side] / (s[side] - contact) * star[n] - q[side][n];
            [0, 1, 2, 3].map(|n| fluxes[side][n] + wave * jump(n))
        });
        (0..4).map(|n| contact.ge(0.0).select(left[n], right[n])).collect()
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_shock_stays_plane_in_a_gas_of_ones_own() -> Result<(), Error> {
    let initial = |cell: &Cell| {
        let (x, y, [rho, u, p]) = (cell.position(0), cell.position(1), [7.375609756, 4.861111111, 41.83333333]);
        let ahead: Expr = ((y - 8.5).abs().lt(0.5) & x.lt(20.0)).select(1.4014, 1.4);
        let sides = |behind: f64, ahead: Expr| -> Expr { x.lt(10.0).select(behind, ahead) };
        (sides(rho, ahead), sides(rho * u, 0.0.into()), 0.0.into(), sides(2.5 * p + 0.5 * rho * u * u, 2.5.into()))
    };
    let duct = Problem::from_law(Mesh::new(&[0.0; 2], &[400.0, 16.0], &[400, 16])?, Gas, initial);
    let solved = |mixing| {
        let scheme = Scheme { flux: Some(Flux::Custom(&Hllc)), mixing, ..Scheme::default() };
        let problem = duct.clone().sides(1, Boundary::Periodic, Boundary::Periodic).scheme(scheme);
        let mut simulation = problem.on(BackendKind::Cpu).threads(1).build()?;
        simulation.advance_to(Until::time(50.0))?;
        Ok::<_, Error>(stripes(&simulation.field("rho")?.into_f64()))
    };
    let [fixed, plain] = [solved(None)?, solved(Some(false))?];
    assert!(fixed < 3e-3 && plain > 0.1, "{fixed}, {plain}");
    Ok(())
}

#[test]
fn mixing_is_for_gases_and_must_not_change_in_a_run() {
    let desk = Desk::with(DUCT);
    let water = "--set equations={name='shallow-water',gravity=1} --set initial={h=1} --set scheme.mixing=true";
    assert_mentions(&desk.run(water, 2), "only a gas mixes");
    let small = "--out out --set domain.cells=[8,2] --set output.checkpoint=1";
    desk.run(&format!("{small} --set time.end=1 --set scheme.mixing=false"), 0);
    assert_mentions(&desk.run(&format!("{small} --set time.end=2 --resume"), 2), "`scheme.mixing");
}
