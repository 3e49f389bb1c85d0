//! The functions in `programs/`. A comment before each gives its inputs, and its tolerance unless it has none.

use patchflux::library::{Kind, Plain, RegisterTiled};
use patchflux::mlir::{self, Array, Function};
use patchflux::{BackendKind, Options, Sweep};
use patchflux_sdfg::graph::{Control, Sdfg};
use patchflux_tests::lowered::Lowered;
use patchflux_tests::random::generator;

use crate::{assert_agree, inputs, parse, run};

const PRODUCTS: &str = include_str!("programs/products.mlir");
const CONTROL: &str = include_str!("programs/control.mlir");
const FILES: [&str; 4] =
    [include_str!("programs/elements.mlir"), PRODUCTS, include_str!("programs/slices.mlir"), CONTROL];

struct Program {
    function: Function,
    inputs: Vec<Array>,
    ulp: u64,
}

fn programs(text: &str, wanted: impl Fn(&str) -> bool) -> Vec<Program> {
    let program = |part: &str| {
        let (tolerance, rest) = part.split_once(':').unwrap();
        let (words, rest) = rest.split_once("\nfunc.func @").unwrap();
        let function = parse(text, Some(rest.split('(').next().filter(|name| wanted(name))?));
        let ulp = tolerance.split(' ').nth(2).map_or(0, |ulp| ulp.parse().unwrap());
        Some(Program { inputs: inputs(&function, words, &mut generator(1)), function, ulp })
    };
    text.split("// run").skip(1).filter_map(program).collect()
}

fn check(text: &str, backends: &[BackendKind], wanted: impl Fn(&str) -> bool) -> usize {
    let programs = programs(text, wanted);
    let lowered = Lowered::new(text, &programs.iter().map(|program| &program.function).collect::<Vec<_>>(), "-O0");
    for Program { function, inputs, ulp } in &programs {
        let (expected, _) = lowered.run(function, inputs);
        for &backend in backends {
            let context = format!("`{}` on {backend:?}", function.name());
            assert_agree(&run(function, inputs, backend).results, &expected, *ulp, &context);
        }
    }
    programs.len()
}

#[test]
#[ignore = "needs MLIR 19, Clang and a C++ compiler"]
fn written_programs_give_the_answers_of_mlirs_own_lowering() {
    let count: usize =
        FILES.iter().map(|text| check(text, &[BackendKind::Reference, BackendKind::Cpu], |_| true)).sum();
    assert!(count >= 30, "{count}");
}

/// Each program costs a device's compiler seconds, so one has a kernel of every kind. `PATCHFLUX_SEEDS` asks for all.
fn check_backend(backend: BackendKind) {
    if std::env::var_os("PATCHFLUX_SEEDS").is_some() {
        FILES.iter().for_each(|text| _ = check(text, &[backend], |_| true));
    }
    assert_eq!(check(include_str!("programs/mixed.mlir"), &[backend], |_| true), 1);
}

macro_rules! on_backends {
    ($($test:ident: $backend:ident, $reason:literal;)*) => {$(
        #[test]
        #[ignore = $reason]
        fn $test() {
            check_backend(BackendKind::$backend);
        }
    )*};
}

on_backends! {
    mlir_runs_them: Mlir, "needs MLIR 19 and Clang";
    openmp_runs_them: OpenMp, "needs MLIR 19, Clang and a C++ compiler with OpenMP";
    openmp_target_runs_them: OpenMpTarget, "needs MLIR 19 and Clang with OpenMP's offloading";
    sycl_runs_them: Sycl, "needs MLIR 19, Clang and SYCLCXX";
    opencl_runs_them: OpenCl, "needs MLIR 19, Clang, the feature `opencl` and a driver";
    wgpu_runs_them: Wgpu, "needs MLIR 19, Clang and a Vulkan driver";
}

#[test]
#[ignore = "needs MLIR 19 and a C++ compiler"]
fn time_loops_keep_their_bits_when_they_are_skewed() {
    let skewed = ["jacobi", "leapfrog", "padded_steps", "counted_steps"];
    for Program { function, inputs, .. } in programs(CONTROL, |name| skewed.contains(&name)) {
        let expected = run(&function, &inputs, BackendKind::Reference);
        assert!(expected.graphs.iter().any(|graph| graph.name == "stencil"), "{}", function.name());
        let mut options = Options::default();
        options.schedule.sweep = Some(Sweep { stages: 3, tile: [i32::MAX, 2, 1] });
        assert_agree(&mlir::run(&function, &inputs, &options).unwrap().results, &expected.results, 0, function.name());
    }
}

fn library_node(graph: &Sdfg) -> Option<&Kind> {
    let [Control::Boxes(boxes)] = &graph.body[..] else { return None };
    if let [Control::Library(node)] = &boxes.body[..] { Some(&node.kind) } else { None }
}

#[test]
#[ignore = "needs MLIR 19 and a C++ compiler"]
fn products_are_library_nodes_whose_expansions_agree() {
    for (name, kind) in [("matmul", Kind::Matmul), ("channels_last", Kind::Convolution)] {
        let Program { function, inputs, .. } = &programs(PRODUCTS, |own| own == name)[0];
        let usual = run(function, inputs, BackendKind::Reference);
        let [graph] = &usual.graphs[..] else { panic!("{} kernels", usual.graphs.len()) };
        assert_eq!(library_node(graph), Some(&kind));

        let (mut plain, mut tiled) = (Options::default(), Options::default());
        plain.registry.for_kind(&kind, Plain);
        tiled.registry.for_kind(&kind, RegisterTiled { rows: 3, terms: 2 });
        for (options, most_products) in [(plain, 1), (tiled, 6)] {
            assert_agree(&mlir::run(function, inputs, &options).unwrap().results, &usual.results, 0, name);
            let mut expanded = graph.clone();
            options.registry.expand(&mut expanded).unwrap();
            let text = expanded.to_string();
            assert_eq!(text.split("map ").map(|map| map.matches("mul(").count()).max(), Some(most_products), "{text}");
        }
    }
}
