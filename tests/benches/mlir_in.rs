//! Imported MLIR beside the same from a case file, and beside MLIR's own lowering at `-O3 -march=native`:
//! `cargo bench -p patchflux-tests --bench mlir_in`.
//!
//! All run on one thread and take turns, each time from fresh memory. A rate is the best of its turns.

use std::path::Path;

use patchflux::library::{Kind, Plain};
use patchflux::mlir::{self, Array, Function};
use patchflux::{Error, Options, Simulation, Until, case};
use patchflux_tests::lowered::Lowered;

const FLAGS: &str = "-O3 -march=native";
const TURNS: usize = 5;

fn options() -> Options {
    Options { threads: Some(1), ..Options::default() }
}

fn stencil(cells: usize, steps: i64) -> Result<(), Error> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/cases/heat3d.toml");
    let problem = case::load(path.as_os_str(), &[format!("domain.cells={:?}", [cells; 3])])?.problem;
    let (text, width) = (include_str!("heat3d.mlir"), cells + 2);
    let text = text.replace("CELLS", &cells.to_string()).replace("WIDTH", &width.to_string());
    let functions = ["two_fields", "one_field", "padded"].map(|name| Function::parse("heat3d.mlir", &text, Some(name)));
    let functions = functions.into_iter().collect::<Result<Vec<_>, _>>()?;
    let lowered = Lowered::new(&text, &[&functions[0]], FLAGS);

    let inside = |place: usize| {
        let cell = [place / width / width, place / width % width, place % width];
        cell.iter().try_fold(0, |number, along| Some(number * cells + along.checked_sub(1).filter(|&n| n < cells)?))
    };
    let start = Simulation::new(&problem, &options())?.field("u")?.into_f64();
    let field: Vec<f64> = (0..width.pow(3)).map(|place| inside(place).map_or(0.0, |cell| start[cell])).collect();
    let field = Array::new(&[width; 3], &field)?;
    let (inputs, mut best) = ([field.clone(), field, Array::new(&[], &[steps])?], [f64::INFINITY; 5]);
    for _ in 0..TURNS {
        let mut simulation = Simulation::new(&problem, &options())?;
        simulation.advance_to(Until::steps(steps as u64))?;
        let (expected, own_seconds) = lowered.run(&functions[0], &inputs);
        let (traced, values) = (simulation.field("u")?.into_f64(), expected[0].to_vec::<f64>().unwrap_or_default());
        let agrees = |place: usize| inside(place).is_none_or(|cell| (traced[cell] - values[place]).abs() < 1e-11);
        assert!((0..width.pow(3)).all(agrees));
        let mut seconds = vec![simulation.step_seconds(), own_seconds];
        for function in &functions {
            let outcome = mlir::run(function, &inputs, &options())?;
            assert!(outcome.results == expected);
            seconds.push(outcome.kernel_seconds);
        }
        best.iter_mut().zip(seconds).for_each(|(best, seconds)| *best = best.min(seconds));
    }
    let [traced, own, imported @ ..] = best.map(|seconds| steps as f64 * cells.pow(3) as f64 / seconds / 1e6);
    println!("heat3d, {cells} cells an axis, {steps} steps, Mcups: case file {traced:.0}, MLIR's own {own:.0}");
    for (function, rate) in functions.iter().zip(imported) {
        println!(
            "  {:10} {rate:6.0}  {:.2} of the case file, {:.1} of MLIR's",
            function.name(),
            rate / traced,
            rate / own
        );
    }
    Ok(())
}

fn product(kind: Kind, operation: &str, shapes: [&[usize]; 3], terms: usize) -> Result<(), Error> {
    let [a, b, c] =
        shapes.map(|shape| format!("tensor<{}f32>", shape.iter().map(|n| format!("{n}x")).collect::<String>()));
    let text = format!(
        "func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
           %r = {operation} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
           return %r : {c}
         }}"
    );
    let numbers = |shape: &[usize]| (0..shape.iter().product()).map(|n: usize| (n as f32).sin()).collect::<Vec<_>>();
    let inputs = shapes.into_iter().map(|shape| Array::new(shape, &numbers(shape))).collect::<Result<Vec<_>, _>>()?;
    let (function, mut plain, mut best) =
        (Function::parse("product.mlir", &text, None)?, options(), [f64::INFINITY; 3]);
    let lowered = Lowered::new(&text, &[&function], FLAGS);
    plain.registry.for_kind(&kind, Plain);
    for _ in 0..TURNS {
        let (expected, seconds) = lowered.run(&function, &inputs);
        best[0] = best[0].min(seconds);
        for (options, best) in [&plain, &options()].into_iter().zip(&mut best[1..]) {
            let outcome = mlir::run(&function, &inputs, options)?;
            assert!(outcome.results == expected);
            *best = best.min(outcome.kernel_seconds);
        }
    }
    let [own, plain, tiled] =
        best.map(|seconds| (2 * terms * shapes[2].iter().product::<usize>()) as f64 / seconds / 1e9);
    println!("{operation}, {a} by {b}, Gflop/s: MLIR's own {own:.1}, plain {plain:.1}, register-tiled {tiled:.1}");
    Ok(())
}

fn main() -> Result<(), Error> {
    stencil(64, 4000)?;
    stencil(256, 200)?;
    product(Kind::Matmul, "linalg.matmul", [&[512, 512]; 3], 512)?;
    product(Kind::Convolution, "linalg.conv_2d_nhwc_hwcf", [&[1, 58, 58, 64], &[3, 3, 64, 64], &[1, 56, 56, 64]], 576)
}
