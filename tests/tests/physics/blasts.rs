//! Sedov's and Noh's problems in each kind of coordinates, and a gas at rest in the curved ones.

use patchflux::Simulation;
use patchflux_tests::fields::{field, positions};

use crate::{largest, solved, solved_with_drifts};

const LINE: &str = "domain={ lower = [0], upper = [1.2], cells = [480] }";
const SQUARE: &str = "domain={ lower = [0, 0], upper = [1.2, 1.2], cells = [120, 120] }";
const CUBE: &str = "domain={ lower = [0, 0, 0], upper = [1.2, 1.2, 1.2], cells = [48, 48, 48] }";

/// Each grid, its coordinates, the number of dimensions in which the flow spreads, and its distance from the origin.
const GRIDS: [(&str, &str, i32, &str); 6] = [
    (LINE, "cartesian", 1, "x"),
    (LINE, "cylindrical", 2, "x"),
    (LINE, "spherical", 3, "x"),
    (SQUARE, "cartesian", 2, "sqrt(x^2 + y^2)"),
    (SQUARE, "cylindrical", 3, "sqrt(x^2 + y^2)"),
    (CUBE, "cartesian", 3, "sqrt(x^2 + y^2 + z^2)"),
];

/// Each cell's distance from the origin, and its density.
fn profile(simulation: &mut Simulation) -> Vec<(f64, f64)> {
    let axes: Vec<_> = (0..simulation.mesh().dimensions()).map(|axis| positions(simulation.mesh(), axis)).collect();
    let radius = |cell: usize| axes.iter().map(|along| along[cell].powi(2)).sum::<f64>().sqrt();
    field(simulation, "rho").into_iter().enumerate().map(|(cell, rho)| (radius(cell), rho)).collect()
}

/// The farthest distance at which the density is above `level`.
fn front(profile: &[(f64, f64)], level: f64) -> f64 {
    largest(profile.iter().filter(|(_, rho)| *rho > level).map(|(radius, _)| *radius))
}

const SEDOV: &str = r#"
equations = { name = "euler", gamma = 1.4 }
parameters.heat = 1
boundary.all = "wall"
initial = { rho = 1, p = "1e-9 + if(r < 3*dx, 0.4*heat, 0)" }
time.end = 1
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn sedovs_blast_reaches_its_radius() {
    for (grid, coordinates, spread, radius) in &GRIDS[1..] {
        let settings = [*grid, &format!("domain.coordinates={coordinates}"), &format!("define.r={radius}")];
        let unit = solved(SEDOV, &[&settings[..], &["time.end=0"]].concat());
        // Each axis that is no radius has half of the blast beyond its wall.
        let walls = unit.mesh().dimensions() as i32 - i32::from(*coordinates != "cartesian");
        let (energy, expected) = if *spread == 2 { (0.311357, 0.75) } else { (0.851072, 1.0) };
        let heat = energy / 2f64.powi(walls) / unit.statistics().unwrap().last().unwrap().total;

        let (mut simulation, drifts) =
            solved_with_drifts(SEDOV, &[&settings[..], &[&format!("parameters.heat={heat}")]].concat());
        let (profile, width) = (profile(&mut simulation), simulation.mesh().spacing(0));
        let peak = largest(profile.iter().map(|cell| cell.1));
        let found = front(&profile, (1.0 + peak) / 2.0);
        let what = format!("{settings:?}: radius {found}, peak {peak}, {drifts:?}");
        assert!((found - expected).abs() < 1.5 * width && drifts[0].max(drifts[drifts.len() - 1]) < 1e-12, "{what}");
        // The density behind the shock is 6, and falls by a tenth within a hundredth of the radius.
        assert!(peak < 6.0 && (peak > 5.0 || *grid != LINE), "{what}");
    }
}

const NOH: &str = r#"
equations = { name = "euler", gamma = "5/3" }
define.inflow = "(1 + t/r)^(spread - 1)"
initial = { rho = 1, u = "-x/r", p = 1e-6 }
boundary = { x_lower = "wall", all.value = { rho = "inflow", u = "-x/r", p = "1e-6*inflow^(5/3)" } }
time.end = 2
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn nohs_shock_moves_at_a_third_and_compresses_fourfold_for_each_dimension() {
    for (grid, coordinates, spread, radius) in GRIDS {
        let mut settings = vec![
            grid.into(),
            format!("domain.coordinates={coordinates}"),
            format!("define.r={radius}"),
            format!("parameters.spread={spread}"),
        ];
        for (velocity, axis) in [("v", "y"), ("w", "z")].into_iter().filter(|(_, axis)| radius.contains(axis)) {
            settings.extend(["initial", "boundary.all.value"].map(|table| format!("{table}.{velocity}=-{axis}/r")));
            settings.push(format!("boundary.{axis}_lower=wall"));
        }
        let mut simulation = solved(NOH, &settings.iter().map(String::as_str).collect::<Vec<_>>());
        let (profile, width, expected) = (profile(&mut simulation), simulation.mesh().spacing(0), 4f64.powi(spread));
        let plateau: Vec<f64> = profile.iter().filter(|(r, _)| (0.35..0.55).contains(r)).map(|cell| cell.1).collect();
        let (found, mean) = (front(&profile, 0.625 * expected), plateau.iter().sum::<f64>() / plateau.len() as f64);
        // The heat that the first cells gain by mistake spreads the gas, by an amount of the order of a cell.
        let what = format!("{settings:?}: shock at {found}, density {mean}");
        assert!((found - 2.0 / 3.0).abs() < 2.5 * width && (mean / expected - 1.0).abs() < 6.0 * width, "{what}");
        // No gas reaches the origin without passing through the shock.
        let centre = profile[0].1 / expected;
        let densest = largest(profile.iter().filter(|(r, _)| *r < 0.1).map(|cell| cell.1)) / expected;
        assert!(
            coordinates == "cartesian" || grid != LINE || centre > 0.75 && densest < 1.02,
            "{what}, {centre}, {densest}"
        );
    }
}

const REST: &str = r#"
equations = { name = "euler", gamma = 1.4 }
boundary.all = "wall"
initial = { rho = "2 + sin(5*x)", p = 0.7 }
time.steps = 200
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_gas_at_rest_stays_at_rest_in_curved_coordinates() {
    for (grid, coordinates, ..) in GRIDS.into_iter().filter(|grid| grid.1 != "cartesian") {
        for setting in [
            "scheme.integrator=ssprk2",
            "scheme.integrator=muscl-hancock",
            "scheme.reconstruction=weno5",
            "equations.name=mhd",
        ] {
            let mut simulation = solved(REST, &[grid, &format!("domain.coordinates={coordinates}"), setting]);
            let speed = largest(field(&mut simulation, "u"));
            assert!(speed < 1e-13, "{grid} {coordinates} {setting}: {speed}");
        }
    }
}

/// A plane shock at Mach 20, in gas whose density varies by up to a thousandth.
const DUCT: &str = r#"
equations = { name = "euler", gamma = 1.4 }
domain = { lower = [0, 0], upper = [400, 10], cells = [400, 10] }
boundary = { x = "outflow", all = "wall" }
define = { behind = "x < 20", ratio = "2.4*400/(0.4*400 + 2)" }
initial.rho = "if(behind, 1.4*ratio, 1.4)*(1 + 1e-3*sin(1e4*x*y))"
initial.u = "if(behind, 20*(1 - 1/ratio), 0)"
initial.p = "if(behind, (2.8*400 - 0.4)/2.4, 1)"
time.end = 17
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_shock_along_the_grid_leaves_stripes_only_with_plain_hllc() {
    let stripes = |settings: &[&str]| {
        let density = field(&mut solved(DUCT, settings), "rho");
        largest(density.iter().zip(&density[400..]).map(|(here, beside)| (here / beside - 1.0).abs()))
    };
    let in_3d = "domain={ lower = [0, 0, 0], upper = [400, 4, 4], cells = [400, 4, 4] }";
    for settings in [&[][..], &["scheme.integrator=vl2"], &["scheme={ limiter = 'mc', flux = 'hllc' }"], &[in_3d]] {
        // At the start, neighbours differ by up to 2e-3.
        assert!(stripes(settings) < 3e-3, "{settings:?}: {}", stripes(settings));
    }
    assert!(stripes(&["scheme.mixing=false"]) > 0.05);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn mixing_is_stable_in_cells_that_are_thin_along_the_front() {
    let case = r#"
equations = { name = "euler", gamma = 1.1 }
domain = { lower = [0, 0], upper = [60, 1], cells = [60, 10] }
boundary = { x_lower = "wall", x_upper = "outflow", y = "periodic" }
initial = { rho = "1 + 1e-6*sin(1e4*x*y)", u = -1, p = 1e-6 }
scheme.fallback = false
time.end = 30
"#;
    for settings in [&["equations.gamma=1.4"][..], &["scheme.reconstruction=constant", "scheme.integrator=euler"]] {
        let density = field(&mut solved(case, settings), "rho");
        let stripes = largest(density.iter().zip(&density[60..]).map(|(here, beside)| here / beside - 1.0));
        assert!(stripes < 1e-3, "{settings:?}: {stripes}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_wall_drags_on_a_shock_only_by_viscosity() {
    let speed = field(&mut solved(DUCT, &["boundary.y=no-slip", "equations.viscosity=1e-6"]), "u");
    let (at_walls, in_middle) = ([speed[340], speed[9 * 400 + 340]], speed[5 * 400 + 340]);
    assert!(in_middle > 16.0 && at_walls.iter().all(|own| (own / in_middle - 1.0).abs() < 1e-3), "{at_walls:?}");
}
