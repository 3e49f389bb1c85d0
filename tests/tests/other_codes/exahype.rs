//! The patch update, against a plain loop over the documented formula.

use std::path::Path;
use std::process::Command;

use patchflux::{BackendKind, Form, Options, Problem, emit};
use patchflux_tests::hosts::{compare_in_exahype, euler_patches, tool};

use crate::example;

/// The host's `CHANNEL`, which has every kind of term, on patches of this shape.
fn channel(patch: &[usize]) -> Problem {
    let (axes, count) = (&["x", "y", "z"][..patch.len()], patch.len());
    let along = |(axis, factor)| {
        format!(
            "flux.{axis} = ['{factor}*m', 'm*m/h + {axis}*drag'], speed.{axis} = '{factor}*abs(m/h) + sqrt(g*h) + t', \
             nonconservative.{axis} = ['{axis}*drag*d(m)', 'g*h*d(h + bed)'], "
        )
    };
    let (terms, last) = (axes.iter().zip(1..).map(along).collect::<String>(), axes.last().unwrap());
    example(
        "burgers",
        &[
            &format!(
                "equations={{ name = 'conservation-law', variables = ['h', 'm'], {terms}source = ['sin({last} + t)', '-drag*m'] }}"
            ),
            &format!("domain={{ lower = {:?}, upper = {:?}, cells = {patch:?} }}", vec![0; count], vec![1; count]),
            "parameters={ g = 9.81 }",
            "coefficients={ bed = 0, drag = 1 }",
            "initial={ h = 1, m = 0 }",
            "output={}",
        ],
    )
}

#[track_caller]
fn assert_matches(problem: &Problem, backend: BackendKind, mut compiler: Command, flags: &str) {
    let found = compare_in_exahype(problem, backend, compiler.args(flags.split(' ')), [7, 2]);
    assert!(found.difference < 1e-13, "{found:?}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn euler_matches_the_plain_loop() {
    assert_matches(&euler_patches(), BackendKind::Cpu, tool("CXX", "c++"), "-O2 -march=native -DEULER -DHALO=1");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn every_term_matches_on_odd_patches_with_any_vectors_and_halo() {
    assert_matches(&channel(&[11, 3]), BackendKind::Cpu, tool("CXX", "c++"), "-O1 -Wall -Werror -DCHANNEL -DHALO=2");
    assert_matches(&channel(&[3]), BackendKind::Cpu, tool("CXX", "c++"), "-O1 -march=native -DCHANNEL -DHALO=3");
}

#[test]
#[ignore = "needs Clang with OpenMP"]
fn openmp_matches_the_plain_loop() {
    let flags = "-O1 -march=native -fopenmp -Wall -Werror -DCHANNEL -DHALO=1";
    assert_matches(&channel(&[19, 4, 3]), BackendKind::OpenMp, Command::new("clang++-19"), flags);
}

#[test]
#[ignore = "needs SYCLCXX"]
fn sycl_matches_the_plain_loop() {
    let mut compiler = tool("SYCLCXX", "icpx");
    let libraries = Path::new(compiler.get_program()).with_file_name("../lib");
    compiler.arg(format!("-Wl,-rpath,{}", libraries.display()));
    let flags = "-O1 -fsycl -fp-model=precise -Wall -Werror -DON_DEVICE -DCHANNEL -DHALO=2";
    assert_matches(&channel(&[9, 7, 5]), BackendKind::Sycl, compiler, flags);
}

#[test]
fn a_term_that_the_formula_lacks_is_refused() {
    let diffusing = ["equations.source=['u[1] + u[2]']", "time={ steps = 1, dt = 0.001 }"];
    for (name, settings, words) in [
        ("heat", &[][..], "no stencils"),
        ("sod", &["equations.viscosity=0.01"], "no viscous fluxes"),
        ("sod", &["domain.coordinates=spherical"], "no curved coordinates"),
        ("burgers", &["equations.stiff_source=['-u']"], "no stiff sources"),
        ("burgers", &diffusing, "that read other cells"),
    ] {
        let refusal = emit(&example(name, settings), &Options::default(), Form::ExaHype).unwrap_err();
        assert!(refusal.to_string().contains(words) && refusal.exit_status() == 2, "{refusal}");
    }
}
