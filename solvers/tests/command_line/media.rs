//! Waves in rough media: a closed box gains no energy, on one level or on several.

use patchflux::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Desk, finish};

const BUBBLES: &str = r#"
equations.name = "acoustics"
domain = { lower = [0, 0], upper = [1, 1], cells = [40, 40] }
boundary.all = "wall"
define.air = "sin(917*x*y + 311*x) > 0.8"
define.work = "p^2/(density*sound_speed^2) + density*(u^2 + v^2)"
coefficients = { density = "if(air, 1.2, 1000)", sound_speed = "if(air, 340, 1500)" }
initial.p = "exp(-((x - 0.25)/0.05)^2)"
time.end = 0.0004
output = { every = 0.00002, formats = ["csv", "npy"], variables = ["p", "work"] }
"#;

const FLUID_IN_SOLID: &str = r#"
equations.name = "elasticity"
domain = { lower = [0, 0], upper = [1, 1], cells = [30, 30] }
boundary.all = "free"
define.shear = "if(mu > 0, ((sxx - syy)^2/4 + sxy^2)/mu, 0)"
define.work = "density*(u^2 + v^2) + (sxx + syy)^2/(4*(lambda + mu)) + shear"
initial.u = "exp(-((x - 0.5)^2 + (y - 0.5)^2)/0.01)"
time.end = 10
output = { every = 0.5, formats = ["csv"], variables = ["work"] }

[coefficients]
density = "if(sin(917*x*y + 311*x) > 0, 1, 0.001)"
lambda = "density*2"
mu = "if(sin(517*x*y + 211*y) > 0, density, 0)"
"#;

const SURFACE: &str = r#"
equations.name = "acoustics"
domain = { lower = [0, 0], upper = [1, 1], cells = [24, 24], patch = [8, 8] }
boundary.all = "wall"
define.air = "y > 0.45 + 0.2*x"
define.work = "p^2/(density*sound_speed^2) + density*(u^2 + v^2)"
coefficients = { density = "if(air, 1.2, 1000)", sound_speed = "if(air, 340, 1500)" }
initial.p = "exp(-((x - 0.25)^2 + (y - 0.2)^2)/0.1^2)"
refine = { levels = 1, region = [{ lower = [0.4, 0.4], upper = [0.6, 0.6] }] }
time.end = 0.0001
output = { every = 0.00005, formats = ["csv", "npy"], variables = ["p", "work"] }
"#;

/// A spot that circles across the surface.
const MOVING: &str = "refine={levels=1,where='(x-0.5-0.3*sin(8000*t))^2+(y-0.5-0.2*cos(8000*t))^2<0.003'}";

impl Desk {
    /// Runs the case with compiled kernels and these settings, into `out`.
    #[track_caller]
    pub(super) fn solve(&self, settings: &[&str]) {
        let mut command = self.command("run case.toml --threads 1 --out out --force");
        finish(command.args(settings.iter().flat_map(|setting| ["--set", setting])), 0);
    }

    /// The integral of the output `work` in each frame, over that in the first.
    pub(super) fn energies(&self) -> Vec<f64> {
        let integral = |name: &String| -> f64 {
            let table = self.table(&format!("out/csv/{name}"));
            let children = ["x", "y", "z"].iter().filter(|&&axis| table.contains_key(axis)).fold(1.0, |n, _| 2.0 * n);
            let volume = |row: usize| table.get("level").map_or(1.0, |level| f64::powf(children, -level[row]));
            table["work"].iter().enumerate().map(|(row, work)| work * volume(row)).sum()
        };
        let energies: Vec<f64> = self.list("out/csv").iter().map(integral).collect();
        energies.iter().map(|energy| energy / energies[0]).collect()
    }

    #[track_caller]
    fn assert_passive(&self, settings: &[&str]) {
        self.solve(settings);
        let energies = self.energies();
        assert!(energies.iter().all(|&energy| energy < 1.0 + 1e-9), "{settings:?}: {energies:?}");
    }

    /// The largest size of a variable at the end.
    pub(super) fn peak(&self, name: &str) -> f64 {
        self.array(&format!("out/final/{name}.npy")).iter().fold(0.0, |peak, value| value.abs().max(peak))
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn bubbles_and_fluid_cells_add_no_energy() {
    let desk = Desk::with(BUBBLES);
    let integrators = ["integrator=muscl-hancock", "integrator=vl2", "integrator=ssprk2"];
    for scheme in integrators.into_iter().chain(["reconstruction=weno5", "flux=rusanov", "flux=hll"]) {
        desk.assert_passive(&[&format!("scheme.{scheme}")]);
        assert!(desk.peak("p") < 1.0, "{scheme}");
    }
    Desk::with(FLUID_IN_SOLID).assert_passive(&[]);
    Desk::with(FLUID_IN_SOLID).assert_passive(&["scheme.flux=hll"]);
}

/// Media whose cells span up to eight decades, at random or as two materials, with a field as rough or a smooth one.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn random_media_add_no_energy() {
    let noise = |seed: &str| format!("sin({seed}*(1 + 7*x + 13*y^2))");
    let shared = [
        format!("define.a=if(share < 1, if({} > share, 1, 0), 0.5 + 0.5*{})", noise("seed"), noise("seed")),
        format!("define.pulse=if(rough > 0, {}, exp(-30*((x - 0.4)^2 + (y - 0.5)^2)))", noise("3*seed")),
        format!("define.c=10^(-abs({}))", noise("2*seed")),
        "coefficients.density=10^(-decades*a)".into(),
        "domain={lower=[0,0],upper=[1,0.6],cells=[16,16],patch=[8,8]}".into(),
        "time.end=8".into(),
        "output={times=[0.02,0.04,0.06,0.1,0.2,0.5,1,2,4],formats=['csv'],variables=['work']}".into(),
    ];
    let sound = ["coefficients.sound_speed=c", "initial={p='pulse'}"];
    let solid = ["coefficients.lambda=density*c^2/3", "coefficients.mu=if(c < 0.2, 0, lambda)", "initial={u='pulse'}"];
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (case, own) in [(BUBBLES, &sound[..]), (FLUID_IN_SOLID, &solid)] {
        let desk = Desk::with(case);
        for refine in ["refine.levels=0", "refine={levels=1,region=[{lower=[0.3,0.2],upper=[0.45,0.25]}]}"] {
            for _ in 0..8 {
                let [seed, decades, share, rough] =
                    [100.0..900.0, 0.0..8.0, -1.0..2.0, -1.0..1.0].map(|range| random.random_range::<f64, _>(range));
                let parameters = format!("parameters={{seed={seed},decades={decades},share={share},rough={rough}}}");
                desk.assert_passive(&[&shared.each_ref().map(String::as_str), own, &[refine, &parameters]].concat());
            }
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_level_may_cut_an_interface() {
    let desk = Desk::with(SURFACE);
    desk.assert_passive(&[]);
    assert!((desk.peak("p") - 0.38).abs() < 0.01);
    for setting in ["refine.levels=3", "refine.subcycle=false", MOVING] {
        desk.assert_passive(&[setting, "time.end=0.001"]);
    }

    // The pulse has met the surface by then.
    let pressure = |settings: &[&str], cells: usize| {
        desk.solve(&[settings, &["time.end=0.0004"]].concat());
        let values = desk.array("out/final/p.npy");
        (0..48 * 48).map(|cell| values[cell / 48 * cells / 48 * cells + cell % 48 * cells / 48]).collect::<Vec<_>>()
    };
    let fine = pressure(&["refine.levels=0", "domain.cells=[48,48]"], 48);
    let error = |values: Vec<f64>| values.iter().zip(&fine).map(|(a, b)| (a - b).abs()).sum::<f64>();
    let coarse = error(pressure(&["refine.levels=0"], 24));
    for setting in ["refine.levels=1", MOVING] {
        let refined = error(pressure(&[setting], 48));
        assert!(refined < 1.05 * coarse, "{setting}: {refined} against {coarse}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_pressure_at_rest_stays_while_a_level_moves_over_bubbles() {
    let desk = Desk::with(SURFACE);
    desk.solve(&[MOVING, "time.end=0.0005", "define.air=sin(917*x*y + 311*x) > 0.8", "initial.p=3"]);
    assert!(desk.array("out/final/p.npy").iter().all(|p| (p - 3.0).abs() < 1e-12));
}

/// Light is equally fast in both materials, but differences of high order join one's ε to the other's μ.
#[test]
fn the_step_allows_for_permittivity_and_permeability_that_jump_apart() {
    let desk = Desk::with(
        r#"
        equations = { name = "maxwell", order = 4 }
        domain = { lower = [0], upper = [1], cells = [20] }
        boundary.all = "wall"
        coefficients = { permittivity = "if(x < 0.5, 1, 1e4)", permeability = "1e4/permittivity" }
        define.work = "permittivity*ey^2 + permeability*hz^2"
        initial.ey = "exp(-((x - 0.25)/0.1)^2)"
        time.end = 50
        output = { formats = ["csv"], variables = ["work"] }
        "#,
    );
    desk.run("--out out", 0);
    // Leapfrog keeps an energy that differs from this one by a share of up to (ω dt/2)².
    assert!((desk.energies()[1] - 1.0).abs() < 0.2, "{:?}", desk.energies());
}

#[test]
fn a_cavity_that_is_thinner_than_the_differences_reach_is_half_of_a_periodic_one() {
    let desk = Desk::with(
        r#"
        equations = { name = "maxwell", order = 8 }
        domain = { lower = [0], upper = [1], cells = [3] }
        boundary.all = "wall"
        initial.ey = "sin(pi*x) + sin(2*pi*x)"
        time.end = 10
        output.formats = ["npy"]
        "#,
    );
    desk.run("--out walls", 0);
    desk.run("--out ring --set boundary.all=periodic --set domain.upper=[2] --set domain.cells=[6]", 0);
    let [walls, ring] = ["walls", "ring"].map(|folder| desk.array(&format!("{folder}/final/hz.npy")));
    assert!(walls.iter().zip(&ring).all(|(a, b)| (a - b).abs() < 1e-12), "{walls:?} against {ring:?}");
}

#[test]
fn a_medium_may_be_written_over_a_uniform_one() -> Result<(), Error> {
    let densities: Vec<f64> = (0..20).map(|cell| if cell % 7 == 3 { 1.0 } else { 800.0 }).collect();
    let solved = |slope: Option<f64>| {
        let pulse = |cell: &Cell| [(-(cell.position(0) - 8.0).powi(2)).exp(), 0.0.into()];
        let problem = Problem::from_system(Mesh::new(&[0.0], &[20.0], &[20])?, Acoustics::new(1), pulse)
            .coefficient("density", move |cell| slope.map_or(2.0.into(), |slope| 2.0 + slope * cell.position(0)))
            .coefficient("sound_speed", |_| 3.0.into());
        let mut simulation = problem.on(BackendKind::Reference).build()?;
        simulation.advance_to(Until::steps(4))?;
        simulation.set_field("density", &densities)?;
        simulation.advance_to(Until::steps(12))?;
        Ok::<_, Error>(simulation.field("p")?.into_f64())
    };
    let [uniform, varying] = [solved(None)?, solved(Some(0.0))?];
    assert!(uniform.iter().zip(&varying).all(|(a, b)| (a - b).abs() < 1e-12), "{uniform:?} against {varying:?}");
    Ok(())
}
