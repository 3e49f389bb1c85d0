//! Seeded random choices, and random formulas of the unit coordinates `X` and `Y`.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Draw(ChaCha8Rng);

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn between(&mut self, least: f64, most: f64) -> f64 {
        self.0.random_range(least..most)
    }

    /// Each decade is as likely as any other.
    pub fn decades(&mut self, least: f64, most: f64) -> f64 {
        self.between(least.ln(), most.ln()).exp()
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.0.random_bool(share)
    }

    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(..choices.len())].clone()
    }

    /// A smooth, periodic formula from -1 to 1.
    pub fn wave(&mut self) -> String {
        format!("sin(2*pi*(X + {}))*cos(2*pi*(Y + {}))", self.between(0.0, 1.0), self.between(0.0, 0.2))
    }

    /// A hill or a plateau of height 1.
    pub fn feature(&mut self) -> String {
        let [x, y, width] = [(0.25, 0.75), (0.4, 0.6), (0.15, 0.3)].map(|(least, most)| self.between(least, most));
        let distance = format!("((X - {x})^2 + (Y - {y})^2)/{width}^2");
        if self.chance(0.6) { format!("exp(-{distance})") } else { format!("if({distance} < 1, 1, 0)") }
    }

    /// A medium from 0 to 1: smooth, in two layers, or in random blocks of which there are so many along each axis.
    pub fn medium(&mut self, blocks: [usize; 2]) -> String {
        let [across, along, phase] = [(100.0, 900.0), (100.0, 900.0), (0.0, 6.0)].map(|(a, b)| self.between(a, b));
        let [x, y] = [format!("floor({}*X)", blocks[0]), format!("floor({}*Y + 0.01)", blocks[1])];
        let noise = format!("sin({across}*{x}*({y} + 1) + {along}*{x}^2 + {phase})");
        match self.0.random_range(0..4) {
            0 => format!("(1 + {})/2", self.wave()),
            1 => format!("if(X + {}*Y > {}, 1, 0)", self.between(-0.3, 0.3), self.between(0.3, 0.7)),
            2 => format!("if({noise} > {}, 1, 0)", self.between(-0.8, 0.8)),
            _ => format!("(1 + {noise})/2"),
        }
    }
}
