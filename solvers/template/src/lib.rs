//! Traffic on one road, whose cars slow down as it fills:
//!
//! ```text
//! ∂ρ/∂t + ∂(v ρ (1 - ρ))/∂x = 0
//! ```

use patchflux::prelude::*;

/// The law for the density ρ, which is 1 in a jam.
pub struct Traffic {
    /// The speed `v` on an empty road. Changing a `Param` compiles no kernel again.
    pub speed: Param,
}

// `R` is a traced expression when kernels are generated, and `f64` in the unit test below.
impl Law<1> for Traffic {
    /// Several variables are a tuple, such as `(R, [R; 2])` for a scalar and a vector in 2D.
    type State<R: Real> = R;

    fn variables(&self) -> Vec<&str> {
        vec!["density"]
    }

    fn flux<R: Real>(&self, density: R, _: &Point<R>, _axis: usize) -> R {
        self.speed.get::<R>() * density * (1.0 - density)
    }

    fn max_speed<R: Real>(&self, density: R, _: &Point<R>, _axis: usize) -> R {
        self.speed.get::<R>() * (1.0 - 2.0 * density).abs()
    }
}

/// What case files can name: the library's equations and schemes, and these.
pub fn catalogue() -> Catalogue {
    Catalogue::default().equations("traffic", &["speed"], |constants| {
        Ok(Method::from_law(Traffic { speed: Param::new("speed", constants.positive("speed")?) }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn most_cars_pass_when_the_road_is_half_full() {
        let (traffic, here) = (Traffic { speed: Param::new("speed", 2.0) }, Point::default());
        assert_eq!([0.0, 0.5, 1.0].map(|density| traffic.flux(density, &here, 0)), [0.0, 0.5, 0.0]);
        assert_eq!(traffic.max_speed(0.5, &here, 0), 0.0);
    }
}
