//! The exact solution of the Riemann problem for an ideal gas. It shares no code with the solver that it judges.

/// The state of a gas that moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Gas {
    pub density: f64,
    pub velocity: f64,
    pub pressure: f64,
}

impl Gas {
    /// A state from its density, velocity and pressure.
    pub const fn new(density: f64, velocity: f64, pressure: f64) -> Self {
        Self { density, velocity, pressure }
    }

    fn mirrored(self) -> Self {
        Self { velocity: -self.velocity, ..self }
    }

    fn sound_speed(self, gamma: f64) -> f64 {
        (gamma * self.pressure / self.density).sqrt()
    }

    /// The state behind a wave that runs leftwards into this one and takes it to `pressure`.
    fn behind_wave(self, gamma: f64, pressure: f64) -> Self {
        let ratio = pressure / self.pressure;
        if ratio > 1.0 {
            // The Rankine-Hugoniot conditions.
            let (more, less) = (gamma + 1.0, gamma - 1.0);
            let density = self.density * (more * ratio + less) / (less * ratio + more);
            let slowing = ((pressure - self.pressure) * (1.0 / self.density - 1.0 / density)).sqrt();
            Self::new(density, self.velocity - slowing, pressure)
        } else {
            // A rarefaction keeps the entropy and `u + 2c / (gamma - 1)`.
            let expanded = Self::new(self.density * ratio.powf(1.0 / gamma), self.velocity, pressure);
            let gain = 2.0 * (self.sound_speed(gamma) - expanded.sound_speed(gamma)) / (gamma - 1.0);
            Self { velocity: self.velocity + gain, ..expanded }
        }
    }

    /// The state at `x / t = speed`, in or beside the leftward wave between this state and `star`.
    fn across_wave(self, gamma: f64, star: Self, speed: f64) -> Self {
        let sound = self.sound_speed(gamma);
        if star.pressure > self.pressure {
            let mach = (1.0 + (gamma + 1.0) / (2.0 * gamma) * (star.pressure / self.pressure - 1.0)).sqrt();
            return if speed < self.velocity - mach * sound { self } else { star };
        }
        // Inside the fan, `u - c` is the speed of the ray.
        let local_sound = (2.0 * sound + (gamma - 1.0) * (self.velocity - speed)) / (gamma + 1.0);
        let pressure = self.pressure * (local_sound.max(0.0) / sound).powf(2.0 * gamma / (gamma - 1.0));
        self.behind_wave(gamma, pressure.clamp(star.pressure, self.pressure))
    }
}

/// What becomes of two states that meet at `x = 0` at time 0.
#[derive(Clone, Copy, Debug)]
pub struct Solution {
    gamma: f64,
    outer: [Gas; 2],
    /// The states left and right of the contact.
    pub star: [Gas; 2],
}

impl Solution {
    /// The solution, or `None` if the states part so fast that they leave a vacuum.
    pub fn new(gamma: f64, left: Gas, right: Gas) -> Option<Self> {
        let star =
            |pressure| [left.behind_wave(gamma, pressure), right.mirrored().behind_wave(gamma, pressure).mirrored()];
        let too_low = |pressure| matches!(star(pressure), [left, right] if left.velocity > right.velocity);
        let (mut low, mut high) = (1e-100_f64, 1e100_f64);
        if !too_low(low) {
            return None;
        }
        // Bisecting the pressure's logarithm this often reaches the last bit.
        for _ in 0..70 {
            let middle = (low * high).sqrt();
            *(if too_low(middle) { &mut low } else { &mut high }) = middle;
        }
        Some(Self { gamma, outer: [left, right], star: star(high) })
    }

    /// The state at `x / t = speed`.
    pub fn at(&self, speed: f64) -> Gas {
        if speed < self.star[0].velocity {
            self.outer[0].across_wave(self.gamma, self.star[0], speed)
        } else {
            self.outer[1].mirrored().across_wave(self.gamma, self.star[1].mirrored(), -speed).mirrored()
        }
    }
}

/// A Riemann problem whose waves stay within half a unit of the origin.
#[derive(Clone, Copy, Debug)]
pub struct ShockTube {
    /// The state at negative `x`.
    pub left: Gas,
    /// The state at positive `x`.
    pub right: Gas,
    /// When to compare.
    pub end: f64,
}

/// The ratio of specific heats in [`TORO`].
pub const GAMMA: f64 = 1.4;

/// The five test problems of Toro's "Riemann Solvers and Numerical Methods for Fluid Dynamics".
pub const TORO: [ShockTube; 5] = [
    ShockTube { left: Gas::new(1.0, 0.0, 1.0), right: Gas::new(0.125, 0.0, 0.1), end: 0.25 },
    ShockTube { left: Gas::new(1.0, -2.0, 0.4), right: Gas::new(1.0, 2.0, 0.4), end: 0.15 },
    ShockTube { left: Gas::new(1.0, 0.0, 1000.0), right: Gas::new(1.0, 0.0, 0.01), end: 0.012 },
    ShockTube { left: Gas::new(1.0, 0.0, 0.01), right: Gas::new(1.0, 0.0, 100.0), end: 0.035 },
    ShockTube { left: Gas::new(5.99924, 19.5975, 460.894), right: Gas::new(5.99242, -6.19633, 46.0950), end: 0.035 },
];

impl ShockTube {
    /// The exact solution with [`GAMMA`].
    pub fn solution(&self) -> Solution {
        Solution::new(GAMMA, self.left, self.right).expect("a shock tube leaves no vacuum")
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn star_states_match_the_published_ones() {
        // Pressure, velocity, and density left and right, to six figures or five decimals.
        let published = [
            [0.30313, 0.92745, 0.42632, 0.26557],
            [0.00189, 0.0, 0.02185, 0.02185],
            [460.894, 19.5975, 0.57506, 5.99924],
            [46.0950, -6.19633, 5.99242, 0.57511],
            [1691.64, 8.68975, 14.2823, 31.0426],
        ];
        for (tube, [pressure, velocity, left, right]) in TORO.iter().zip(published) {
            for (star, density) in tube.solution().star.into_iter().zip([left, right]) {
                let found = [star.pressure, star.velocity, star.density];
                assert_relative_eq!(found[..], [pressure, velocity, density][..], epsilon = 5e-6, max_relative = 5e-6);
            }
        }
    }

    /// This pins the shocks' speeds and the fans' shapes, which the star states do not.
    #[test]
    fn the_profile_conserves_mass_momentum_and_energy() {
        const POINTS: u32 = 100_000;
        let conserved = |Gas { density, velocity, pressure }| {
            [density, density * velocity, pressure / (GAMMA - 1.0) + 0.5 * density * velocity * velocity]
        };
        for tube in TORO {
            let solution = tube.solution();
            let position = |point| (f64::from(point) + 0.5) / f64::from(POINTS) - 0.5;
            let profile: Vec<_> = (0..POINTS).map(|point| conserved(solution.at(position(point) / tube.end))).collect();
            for variable in 0..3 {
                let held = |gas| conserved(gas)[variable];
                let flux = |gas: Gas| held(gas) * gas.velocity + gas.pressure * [0.0, 1.0, gas.velocity][variable];
                let expected =
                    0.5 * (held(tube.left) + held(tube.right)) + tube.end * (flux(tube.left) - flux(tube.right));
                let total: f64 = profile.iter().map(|state| state[variable]).sum();
                // The midpoint rule misplaces each jump by at most half a point.
                let variation: f64 = profile.windows(2).map(|pair| (pair[1][variable] - pair[0][variable]).abs()).sum();
                assert!(
                    (total - expected * f64::from(POINTS)).abs() <= 0.5 * variation,
                    "{tube:?}, variable {variable}"
                );
            }
        }
    }

    #[test]
    fn a_vacuum_is_refused() {
        assert!(Solution::new(GAMMA, Gas::new(1.0, -4.0, 0.4), Gas::new(1.0, 4.0, 0.4)).is_none());
    }
}
