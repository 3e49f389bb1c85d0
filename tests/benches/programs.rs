//! Programs that nothing was tuned to, beside the benchmarks: `cargo bench -p patchflux-tests --bench programs`.
//!
//! Each is set against the benchmark with the nearest ratio of operations to bytes, scaled to the larger of the two.
//! Words after `--` choose programs by name.

use std::path::Path;

use patchflux::{Error, Options, Problem, Until, case, explain};
use patchflux_tests::timing::best_rates;

const BENCHMARKS: [&str; 4] = ["heat3d", "wave3d", "euler2d", "euler3d"];

struct Program {
    name: String,
    problem: Problem,
    steps: u64,
    flops: f64,
    bytes: f64,
}

fn load(path: &Path) -> Result<Program, Error> {
    let case = case::load(path.as_os_str(), &[])?;
    let main = explain(&case.problem, &Options::default(), Until::steps(1))?.kernels.remove(0).facts;
    let steps = case.plan.steps.expect("a benchmark has a number of steps");
    Ok(Program { name: case.name, problem: case.problem, steps, flops: main.flops as f64, bytes: main.bytes as f64 })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (root, wanted) = (Path::new(env!("CARGO_MANIFEST_DIR")), std::env::args().skip(1));
    let wanted: Vec<String> = wanted.filter(|word| !word.starts_with('-')).collect();
    let benchmarks = BENCHMARKS.map(|name| load(&root.join(format!("peers/cases/{name}.toml"))));
    let benchmarks = benchmarks.into_iter().collect::<Result<Vec<_>, _>>()?;
    let files = root.join("benches/programs").read_dir()?.map(|entry| entry.map(|entry| entry.path()));
    let mut files = files.collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| wanted.is_empty() || wanted.iter().any(|word| file.ends_with(format!("{word}.toml"))));
    files.sort();

    println!("program            flops  bytes   Mcups  benchmark   Mcups  scaled  ratio");
    for file in files {
        let program = load(&file)?;
        let distance = |other: &&Program| (program.flops / program.bytes * other.bytes / other.flops).ln().abs();
        let nearest = benchmarks.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there are some");
        let [own, theirs] = best_rates([&program, nearest].map(|each| (&each.problem, each.steps)), 3)?;
        let Program { name, flops, bytes, .. } = &program;
        let scaled = theirs / f64::max(flops / nearest.flops, bytes / nearest.bytes);
        let (benchmark, ratio) = (&nearest.name, own / scaled);
        println!("{name:18} {flops:5} {bytes:6} {own:7.0}  {benchmark:9} {theirs:7.0} {scaled:7.0} {ratio:6.2}");
    }
    Ok(())
}
