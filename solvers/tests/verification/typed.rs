//! The same mistakes in a law that is written in Rust.

use patchflux::check;
use patchflux::prelude::*;

use crate::{assert_refused, options};

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    None,
    Speed,
    Pair,
    Sign,
    Conversion,
}

/// An isothermal gas with a sound speed of 2, whose waves move at `u ± 2`.
struct Isothermal(Mistake);

impl Isothermal {
    fn factor(&self, mistake: Mistake, wrong: f64) -> f64 {
        if self.0 == mistake { wrong } else { 1.0 }
    }
}

impl Law<1> for Isothermal {
    type State<R: Real> = (R, R);

    fn variables(&self) -> Vec<&str> {
        vec!["rho", "m"]
    }
    fn primitives(&self) -> Vec<&str> {
        vec!["rho", "u"]
    }
    fn to_primitive<R: Real>(&self, (rho, m): (R, R), _: &Point<R>) -> (R, R) {
        (rho, m / rho)
    }
    fn to_conserved<R: Real>(&self, (rho, u): (R, R), _: &Point<R>) -> (R, R) {
        (rho, self.factor(Mistake::Conversion, 0.5) * rho * u)
    }
    fn flux<R: Real>(&self, (rho, m): (R, R), _: &Point<R>, _: usize) -> (R, R) {
        (m, m * m / rho + self.factor(Mistake::Sign, -1.0) * 4.0 * rho)
    }
    fn max_speed<R: Real>(&self, (rho, m): (R, R), _: &Point<R>, _: usize) -> R {
        self.factor(Mistake::Speed, 0.0) * (m / rho).abs() + 2.0
    }
    fn wave_speeds<R: Real>(&self, [_, (_, u)]: [(R, R); 2], _: &Point<R>, _: usize) -> [R; 2] {
        [u - self.factor(Mistake::Pair, 0.5) * 2.0, u + 2.0]
    }
}

fn problem(mistake: Mistake) -> Problem {
    let mesh = Mesh::new(&[0.0], &[1.0], &[40]).unwrap();
    Problem::from_law(mesh, Isothermal(mistake), |cell| (1.0 + cell.position(0), 0.0.into()))
}

#[test]
fn each_mistake_is_named_by_a_check_and_by_a_simulation() {
    let until = Until::time(0.1);
    let solve = |mistake| problem(mistake).on(BackendKind::Reference).build()?.advance_to(until);
    for (mistake, words) in [
        (Mistake::Speed, "too small"),
        (Mistake::Pair, "leave out a wave"),
        (Mistake::Sign, "± 2i"),
        (Mistake::Conversion, "do not invert"),
    ] {
        assert_refused(check(&problem(mistake), until, &options()), &[words, "typed.rs:", "cell ["]);
        assert_refused(solve(mistake), &[words, "typed.rs:", "cell ["]);
    }
    solve(Mistake::None).unwrap();
    let tightness = check(&problem(Mistake::None), until, &options()).unwrap().tightness;
    assert!((tightness.unwrap() - 1.0).abs() < 1e-9);
    assert_refused(check(&problem(Mistake::None), Until::default(), &options()), &["a time or a number of steps"]);
}
