//! What every backend must do. One that needs a toolchain or a driver is ignored unless it is asked for:
//! `cargo test --workspace --all-features --test conformance -- --include-ignored`.

mod children;
mod launchers;
mod operations;
mod programs;
mod runs;
mod tables;

use patchflux::{BackendKind, Options, Precision, Schedule, backends};
use patchflux_sdfg::runtime::Backend;

const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

/// How closely a backend's kernels follow the interpreter. `docs/backends.md` states the same.
#[derive(Clone, Copy, PartialEq)]
enum Arithmetic {
    /// To the bit.
    Exact,
    /// To a few roundings. Zeros may have either sign, and subnormal numbers may be zeros.
    Rounded,
}

#[derive(Clone, Copy)]
struct Subject {
    kind: BackendKind,
    arithmetic: Arithmetic,
}

impl Subject {
    fn options(self, precision: Precision) -> Options {
        Options { backend: self.kind, precision, ..Options::default() }
    }

    fn backend(self, schedule: Schedule) -> Box<dyn Backend> {
        backends::start(&Options { schedule, ..self.options(Precision::F64) }).unwrap()
    }
}

macro_rules! conforms {
    ($name:ident, $kind:ident, $arithmetic:ident, $ignored:meta) => {
        mod $name {
            conforms!(@ $kind, $arithmetic, $ignored, operations::every_operation_is_right_on_special_values);
            conforms!(@ $kind, $arithmetic, $ignored, operations::each_function_is_within_its_stated_error);
            conforms!(@ $kind, $arithmetic, $ignored, operations::brackets_are_kept);
            conforms!(@ $kind, $arithmetic, $ignored, operations::reductions_find_one_cell_in_many);
            conforms!(@ $kind, $arithmetic, $ignored, tables::any_table_of_boxes_is_taken);
            conforms!(@ $kind, $arithmetic, $ignored, children::children_are_read_and_written_in_place);
            conforms!(@ $kind, $arithmetic, $ignored, programs::random_programs_agree_under_any_schedule);
            conforms!(@ $kind, $arithmetic, $ignored, programs::values_pass_between_threads);
            conforms!(@ $kind, $arithmetic, $ignored, runs::examples_agree_and_repeat_in_f32);
            conforms!(@ $kind, $arithmetic, $ignored, runs::examples_agree_and_repeat_in_f64);
            conforms!(@ $kind, $arithmetic, $ignored, runs::the_other_schemes_agree);
            conforms!(@ $kind, $arithmetic, $ignored, runs::boundaries_are_right_on_many_patches);
            conforms!(@ $kind, $arithmetic, $ignored, runs::forcing_is_followed_and_output_times_are_hit);
            conforms!(@ $kind, $arithmetic, $ignored, runs::refined_water_agrees_and_repeats);
            conforms!(@ $kind, $arithmetic, $ignored, runs::a_breakdown_is_located);
            conforms!(@ $kind, $arithmetic, $ignored, runs::steps_keep_to_the_device);
        }
    };
    (@ $kind:ident, $arithmetic:ident, $ignored:meta, $module:ident :: $test:ident) => {
        #[test]
        #[$ignored]
        fn $test() {
            crate::$module::$test(crate::Subject { kind: crate::BackendKind::$kind, arithmetic: crate::Arithmetic::$arithmetic });
        }
    };
}

conforms!(cpu, Cpu, Exact, cfg_attr(not(has_cxx), ignore = "needs a C++ compiler"));
conforms!(openmp, OpenMp, Exact, ignore = "needs a C++ compiler with OpenMP");
conforms!(openmp_target, OpenMpTarget, Exact, ignore = "needs Clang with OpenMP's offloading");
conforms!(sycl, Sycl, Exact, ignore = "needs SYCLCXX");
conforms!(opencl, OpenCl, Exact, ignore = "needs the feature `opencl` and a driver");
conforms!(wgpu, Wgpu, Rounded, ignore = "needs a Vulkan driver");
conforms!(mlir, Mlir, Exact, ignore = "needs mlir-opt, mlir-translate and Clang");
