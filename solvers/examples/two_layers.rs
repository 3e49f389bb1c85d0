//! A PDE that the library lacks: a light layer of water on a heavy one, over a bed `b`. With the densities' ratio `r`,
//!
//! ```text
//! ∂h₁/∂t + ∇·(h₁u₁) = 0      ∂(h₁u₁)/∂t + ∇·(h₁u₁⊗u₁) + g h₁ ∇(h₁ + h₂ + b) = 0
//! ∂h₂/∂t + ∇·(h₂u₂) = 0      ∂(h₂u₂)/∂t + ∇·(h₂u₂⊗u₂) + g h₂ ∇(r h₁ + h₂ + b) = 0
//! ```

use patchflux::prelude::*;
use patchflux::run::{Destination, Format, Frames, RunPlan, run};

/// Two-layer shallow water, which is hyperbolic while the layers' velocities differ little.
pub struct TwoLayers {
    /// `g`.
    pub gravity: Param,
    /// `r`, which is below 1.
    pub ratio: Param,
}

/// The depth and the discharge of the upper and the lower layer. An array is a vector, which walls reflect.
type Layers<R> = ((R, [R; 2]), (R, [R; 2]));

impl Law<2> for TwoLayers {
    type State<R: Real> = Layers<R>;

    fn variables(&self) -> Vec<&str> {
        vec!["h1", "hu1", "hv1", "h2", "hu2", "hv2"]
    }
    fn coefficients(&self) -> Vec<&str> {
        vec!["bed"]
    }
    fn flux<R: Real>(&self, (upper, lower): Layers<R>, _: &Point<R>, axis: usize) -> Layers<R> {
        let carried = |(h, hu): (R, [R; 2])| (hu[axis], hu.map(|component| component * (hu[axis] / h)));
        (carried(upper), carried(lower))
    }
    fn nonconservative<R: Real>(
        &self,
        q: Layers<R>,
        _: &Point<R>,
        dq: Layers<R>,
        bed: &[R],
        axis: usize,
    ) -> Option<Layers<R>> {
        let (((h1, _), (h2, _)), ((dh1, _), (dh2, _)), zero) = (q, dq, R::from(0.0));
        let force = |size: R| (zero, [0, 1].map(|own| if own == axis { self.gravity.get::<R>() * size } else { zero }));
        Some((force(h1 * (dh1 + dh2 + bed[0])), force(h2 * (self.ratio.get::<R>() * dh1 + dh2 + bed[0]))))
    }
    fn max_speed<R: Real>(&self, ((h1, hu1), (h2, hu2)): Layers<R>, _: &Point<R>, axis: usize) -> R {
        (hu1[axis] / h1).abs().max((hu2[axis] / h2).abs()) + (self.gravity.get::<R>() * (h1 + h2)).sqrt()
    }

    /// The interface's height takes the place of `h2`. All of these are level at rest, so rest is kept over any bed.
    fn primitives(&self) -> Vec<&str> {
        vec!["h1", "u1", "v1", "interface", "u2", "v2"]
    }
    fn to_primitive<R: Real>(&self, ((h1, hu1), (h2, hu2)): Layers<R>, at: &Point<R>) -> Layers<R> {
        ((h1, hu1.map(|hu| hu / h1)), (h2 + at.coefficients[0], hu2.map(|hu| hu / h2)))
    }
    fn to_conserved<R: Real>(&self, ((h1, u1), (interface, u2)): Layers<R>, at: &Point<R>) -> Layers<R> {
        let h2 = interface - at.coefficients[0];
        ((h1, u1.map(|u| h1 * u)), (h2, u2.map(|u| h2 * u)))
    }

    fn derived_names(&self) -> Vec<&str> {
        vec!["lower_depth"]
    }
    fn derived<R: Real>(&self, (_, (interface, _)): Layers<R>, at: &Point<R>) -> Vec<R> {
        vec![interface - at.coefficients[0]]
    }
    fn positive(&self) -> Vec<&str> {
        vec!["h1", "lower_depth"]
    }
}

/// A hump in the interface spreads as an internal wave, and crosses a ridge.
fn main() -> Result<(), Error> {
    let water = TwoLayers { gravity: Param::new("gravity", 9.81), ratio: Param::new("ratio", 0.9) };
    let problem = Problem::from_law(Mesh::new(&[-4.0, -5.0], &[6.0, 5.0], &[300, 300])?, water, |cell| {
        let hump = 0.3 * (-2.0 * (cell.position(0).powi(2) + cell.position(1).powi(2))).exp();
        ((1.0 - hump, [0.0.into(); 2]), (1.0 + hump, [0.0.into(); 2]))
    });
    let ridge = |cell: &Cell| 0.7 * (-4.0 * (cell.position(0) - 2.0).powi(2)).exp();
    let problem = problem.coefficient("bed", ridge).boundary(Boundary::Wall);
    let plan = RunPlan { end: Some(5.0), frames: Frames::Every(1.0), formats: vec![Format::Png], ..RunPlan::default() };
    println!("{}", run(&problem, &plan, &Options::default(), &Destination::Numbered("two-layers".into()))?);
    Ok(())
}
