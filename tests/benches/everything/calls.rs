//! A row through the Rust API, in the folder of its job. It replies as the command line does.

use patchflux::run::Destination;
use patchflux::{Callback, Flow, Form, Simulation, Until, case};
use serde_json::json;

use crate::{Result, rows};

pub fn make() -> Result<()> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let row = rows::all()?.into_iter().chain([rows::yardstick()?]).find(|row| row.name == name).ok_or("no such row")?;
    let (case, options) = (case::load("case.toml".as_ref(), &[])?, row.options()?);
    let end = Until { time: case.plan.end, steps: case.plan.steps };
    if let Some(calls) = &row.calls {
        let mut simulation = Simulation::new(&case.problem, &options)?;
        let after_each = |simulation: &mut Simulation| {
            match calls.as_str() {
                "integral" => drop(simulation.integral("rho")?),
                "maximum_of" => drop(simulation.maximum_of(|_, state| state.primitive[1])?),
                "field" => drop(simulation.field("p")?),
                "set_field" => simulation.field("p").and_then(|p| simulation.set_field("p", &p.into_f64()))?,
                _ => {}
            }
            Ok(Flow::Continue)
        };
        match calls.as_str() {
            "advance_to" => simulation.advance_to(end)?,
            "step" => (0..end.steps.unwrap_or(0)).try_for_each(|_| simulation.step())?,
            _ => drop(simulation.run(end, [Callback::every_steps(1, after_each)])?),
        }
        println!("{}", json!({ "cell_updates": simulation.steps() * simulation.mesh().cell_count() as u64 }));
        return Ok(());
    }
    match row.command()[..] {
        ["run"] => drop(case.run(&options, &Destination::Folder("out".into()))?),
        ["check"] => drop(case.check(&options)?),
        ["converge", "--cells", cells] => {
            let cells = cells.split(',').map(str::parse).collect::<std::result::Result<Vec<_>, _>>()?;
            drop(case.converge(&cells, &options)?);
        }
        ["explain"] => drop(patchflux::explain(&case.problem, &options, end)?),
        ["emit", "--to", "cpp"] => drop(patchflux::emit(&case.problem, &options, Form::Cpp)?),
        _ => return Err("Rust has no call for this command".into()),
    }
    Ok(())
}
