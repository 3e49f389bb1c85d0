//! The same equations from the library, the Rust DSL and a case file: `cargo bench -p patchflux-tests --bench interfaces`.

use std::path::Path;

use patchflux::dsl::{Expr, Real};
use patchflux::equations::{Law, Point, Stencil};
use patchflux::schemes::{Flux, Integrator, Reconstruction, Scheme};
use patchflux::{Boundary, Error, Problem, case};
use patchflux_tests::timing::best_rates;

/// The Euler equations as a user would write them first, in conserved variables alone.
struct Gas;

fn pressure<R: Real>((density, momentum, energy): (R, [R; 2], R)) -> R {
    0.4 * (energy - 0.5 * (momentum[0] * (momentum[0] / density) + momentum[1] * (momentum[1] / density)))
}

impl Law<2> for Gas {
    type State<R: Real> = (R, [R; 2], R);

    fn variables(&self) -> Vec<&str> {
        vec!["rho", "mx", "my", "energy"]
    }

    fn flux<R: Real>(
        &self,
        q @ (density, momentum, energy): (R, [R; 2], R),
        _: &Point<R>,
        axis: usize,
    ) -> (R, [R; 2], R) {
        let velocity = momentum[axis] / density;
        let mut stress = momentum.map(|component| component * velocity);
        stress[axis] += pressure(q);
        (momentum[axis], stress, (energy + pressure(q)) * velocity)
    }

    fn max_speed<R: Real>(&self, q @ (density, momentum, _): (R, [R; 2], R), _: &Point<R>, axis: usize) -> R {
        (momentum[axis] / density).abs() + (1.4 * pressure(q) / density).sqrt()
    }
}

fn load(path: &str, cells: &[usize]) -> Result<Problem, Error> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    Ok(case::load(path.as_os_str(), &[format!("domain.cells={cells:?}")])?.problem)
}

fn main() -> Result<(), Error> {
    println!("million cell updates a second  library      DSL  case file");
    for (cells, steps, rounds) in [([150, 131], 100, 200), ([1500, 1311], 24, 12)] {
        let library = load("peers/cases/euler2d.toml", &cells)?;
        let (reconstruction, flux, integrator) = (Reconstruction::Constant, Some(Flux::Rusanov), Integrator::Euler);
        let dsl = Problem::from_law(library.mesh.clone(), Gas, |cell| {
            (1.0 + 0.2 * (std::f64::consts::TAU * cell.position(0)).sin(), [0.3, 0.2].map(Expr::from), 2.5.into())
        });
        let dsl =
            dsl.boundary(Boundary::Periodic).scheme(Scheme { reconstruction, flux, integrator, ..Scheme::default() });
        let problems = [&library, &dsl.dt(0.1 / cells[0] as f64), &load("benches/gas.toml", &cells)?];
        let [library, dsl, file] = best_rates(problems.map(|problem| (problem, steps)), rounds)?;
        println!("{:29} {library:8.0} {dsl:8.0} {file:10.0}", format!("Euler, {cells:?}"));
    }
    for (cells, steps, rounds) in [([70, 61, 53], 48, 200), ([301, 251, 203], 24, 12)] {
        let file = load("peers/cases/heat3d.toml", &cells)?;
        let heat =
            Stencil::new(["u"], |_, [u]| [0.4 * u + 0.1 * (0..3).map(|a| u.at(a, -1) + u.at(a, 1)).sum::<Expr>()]);
        let dsl = Problem::from_stencil(file.mesh.clone(), heat, |cell| cell.position(0));
        let dsl = dsl.boundary(Boundary::value(|_| Expr::from(0.0)));
        let [dsl, file] = best_rates([(&dsl, steps), (&file, steps)], rounds)?;
        println!("{:29} {:8} {dsl:8.0} {file:10.0}", format!("heat, {cells:?}"), "");
    }
    Ok(())
}
