//! Whole processes beside their baselines: `cargo bench -p patchflux-tests --bench everything [-- WORD...]`.
//!
//! `rows.toml` lists what is run, and `docs/performance.md` has the method.

mod baseline;
mod calls;
mod data;
mod process;
mod rows;

use std::process::ExitCode;

use baseline::Rates;
use process::{Cost, Interface, Job};
use rows::Row;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<ExitCode> {
    if let Some(interface) = Interface::of_process() {
        let status = match interface {
            Interface::CommandLine => patchflux::cli::main(),
            Interface::Rust => calls::make().map(|()| ExitCode::SUCCESS)?,
        };
        return process::note_peak().map(|()| status);
    }
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let rates = Rates::measure()?;
    println!("{rates}\n");
    println!(
        "{:44}{:>9}{:>9}{:>9}{:>7}{:>7}   ten times: time, memory",
        "ms", "baseline", "command", "Rust", "ratio", "MB"
    );
    let is_wanted = |row: &Row| words.is_empty() || words.iter().any(|word| row.name.contains(word));
    let mut status = ExitCode::SUCCESS;
    for row in rows::all()?.into_iter().filter(is_wanted) {
        let figures = figures(&row, &rates).inspect_err(|_| status = ExitCode::FAILURE);
        println!("{:44}{}", row.name, figures.unwrap_or_else(|error| format!("failed: {error}")));
    }
    Ok(status)
}

fn figures(row: &Row, rates: &Rates) -> Result<String> {
    if let Err(missing) = row.options()?.backend.devices() {
        return Ok(format!("unavailable: {missing}"));
    }
    let job = Job::new(row, row.size)?;
    let costs = job.best_costs()?;
    let baseline = rates.baseline(&job)?;
    let [command, rust] = costs.map(|cost| cost.map_or(String::new(), |cost| format!("{:.1}", 1e3 * cost.seconds)));
    let Cost { seconds, bytes } = slower(costs);
    let (ratio, megabytes) = (seconds / baseline, bytes / 1e6);
    let mut text = format!("{:9.1}{command:>9}{rust:>9}{ratio:7.2}{megabytes:7.0}", 1e3 * baseline);
    if let Some(size) = row.tenfold {
        let larger = slower(Job::new(row, size)?.best_costs()?);
        text += &format!("{:18.1}{:8.1}", larger.seconds / seconds, larger.bytes / bytes);
    }
    Ok(text)
}

fn slower(costs: [Option<Cost>; 2]) -> Cost {
    costs.into_iter().flatten().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("a row has an interface")
}
