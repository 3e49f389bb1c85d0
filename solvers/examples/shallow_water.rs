//! A new PDE in one file: a round dam breaks in a walled pool. Run it with
//! `cargo run --release --example shallow_water`.

use patchflux::dsl::{Condition, Expr, Param, Real};
use patchflux::equations::{Law, Point};
use patchflux::run::{Destination, Format, Frames, RunPlan, run};
use patchflux::{Boundary, Error, Mesh, Options, Problem};

/// ∂h/∂t + ∇·(hu) = 0 and ∂(hu)/∂t + ∇·(hu⊗u + g h²/2 I) = 0.
struct ShallowWater {
    gravity: Param,
}

impl Law<2> for ShallowWater {
    /// The depth, and the discharge. An array is a vector, which walls reflect.
    type State<R: Real> = (R, [R; 2]);

    fn variables(&self) -> Vec<&str> {
        vec!["h", "hu", "hv"]
    }

    fn positive(&self) -> Vec<&str> {
        vec!["h"]
    }

    fn flux<R: Real>(&self, (depth, discharge): (R, [R; 2]), _: &Point<R>, axis: usize) -> (R, [R; 2]) {
        let mut stress = discharge.map(|component| component * (discharge[axis] / depth));
        stress[axis] += 0.5 * self.gravity.get::<R>() * depth * depth;
        (discharge[axis], stress)
    }

    fn max_speed<R: Real>(&self, (depth, discharge): (R, [R; 2]), _: &Point<R>, axis: usize) -> R {
        (discharge[axis] / depth).abs() + (self.gravity.get::<R>() * depth).sqrt()
    }
}

fn main() -> Result<(), Error> {
    let water = ShallowWater { gravity: Param::new("gravity", 9.81) };
    // The same text runs on plain numbers.
    assert_eq!(water.flux((2.0, [0.0, 0.0]), &Point::default(), 0), (0.0, [19.62, 0.0]));

    let mesh = Mesh::new(&[-4.0, -5.0], &[6.0, 5.0], &[400, 400])?;
    let problem = Problem::from_law(mesh, water, |cell| {
        let (x, y) = (cell.position(0), cell.position(1));
        ((x * x + y * y).lt(1.0).select(2.0, 1.0), [Expr::from(0.0); 2])
    });
    let plan = RunPlan {
        end: Some(2.0),
        frames: Frames::Every(0.5),
        formats: vec![Format::Png, Format::Vtk],
        ..RunPlan::default()
    };
    let destination = Destination::Numbered("shallow-water".into());
    println!("{}", run(&problem.boundary(Boundary::Wall), &plan, &Options::default(), &destination)?);
    Ok(())
}
