//! `check` and `converge`, from Rust and in the interpreter.

mod faults;
mod forecasts;
mod manufactured;
mod orders;
mod sound;
mod typed;

use patchflux::case::{Case, Catalogue};
use patchflux::{BackendKind, Error, Options, Simulation, Until};

fn options() -> Options {
    Options { backend: BackendKind::Reference, threads: Some(1), ..Options::default() }
}

/// A case in a file called `case.toml`, with `--set` options.
fn parse(text: &str, overrides: &[&str]) -> Result<Case, Error> {
    Catalogue::default().parse("case.toml", text, &overrides.iter().map(|&own| own.into()).collect::<Vec<_>>())
}

#[track_caller]
fn case(text: &str, overrides: &[&str]) -> Case {
    parse(text, overrides).unwrap_or_else(|error| panic!("{error}"))
}

/// Steps a case to its end, as a run does.
fn solve(case: &Case, options: &Options) -> Result<Simulation, Error> {
    let mut simulation = Simulation::new(&case.problem, options)?;
    simulation.advance_to(Until { time: case.plan.end, steps: case.plan.steps })?;
    Ok(simulation)
}

/// Burgers' equation, with its flux in line 4 and its speed in line 5.
const SCALAR: &str = r#"
equations.name = "conservation-law"
equations.variables = ["u"]
equations.flux.x = ["u*u/2"]
equations.speed.x = "abs(u)"
domain = { lower = [0], upper = [1], cells = [50] }
boundary.all = "outflow"
initial.u = "if(x < 0.5, 1, 0.25)"
time.end = 0.2
"#;

/// Sod's tube, as a user would write it.
const TUBE: &str = r#"
[equations]
name = "conservation-law"
variables = ["rho", "m", "e"]
primitives = ["rho", "u", "p"]
to_primitive = ["rho", "m/rho", "0.4*(e - m*m/rho/2)"]
to_conserved = ["rho", "rho*u", "p/0.4 + rho*u*u/2"]
flux.x = ["m", "m*u + p", "(e + p)*u"]
speed.x = "abs(u) + c"
admissible = "rho > 0 and p > 0"
[define]
c = "sqrt(1.4*p/rho)"
[domain]
lower = [0]
upper = [1]
cells = [50]
[boundary]
all = "outflow"
[initial]
rho = "if(x < 0.5, 1, 0.125)"
u = 0
p = "if(x < 0.5, 1, 0.1)"
[time]
end = 0.15
"#;

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, words: &[&str]) {
    let Err(Error::Input(message)) = outcome else { panic!("no refusal that mentions {words:?}") };
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
}
