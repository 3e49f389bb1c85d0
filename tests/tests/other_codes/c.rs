//! Any program as a source file and a C header.

use std::fs;
use std::process::Command;

use patchflux::dsl::{Centring, Expr, Param, Program, Real, ReductionKind};
use patchflux::{Emission, Form, Options, Schedule};
use patchflux_tests::hosts::{host, output_of, tool};

/// What `hosts/caller.c` expects, with names that C would not take.
fn program() -> Program {
    let traced = Program::trace::<2>("*/ code", |p| {
        let (u, rate) = (p.inputs("u", 2, Centring::Cell), Param::new("rate (1/s)", 0.25).get::<Expr>());
        let growth = u[0].exp().at(0, 1) + u[0].exp().at(1, -2);
        let next = p.scalar("dt") * rate * growth + u[1].at(0, -1) * p.index(1).to_real();
        p.output("int", next);
        p.reduce("sum", ReductionKind::Sum, next);
        p.reduce("highest", ReductionKind::Maximum, next);
    });
    traced.unwrap()
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_c_program_calls_an_export_by_its_header_alone() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        Options { schedule: Schedule { tile: [Some(16), Some(4)], ..Schedule::default() }, ..Options::default() };
    for (form, file) in [(Form::Header, "kernel.h"), (Form::C, "kernel.cpp")] {
        let text = Emission { name: "my".into(), ..Emission::new(form) }.of_program(&program(), &[37, 10], &options);
        fs::write(folder.path().join(file), text.unwrap()).unwrap();
    }
    let run = |command: &mut Command| output_of(command.current_dir(&folder));
    for flags in [&["-march=native"][..], &[]] {
        run(tool("CXX", "c++").args(["-std=c++17", "-O1", "-Wall", "-Werror", "-c", "kernel.cpp"]).args(flags));
        run(tool("CC", "cc")
            .args(["-std=c11", "-Wall", "-Werror", "-I."])
            .arg(host("caller.c"))
            .args(["kernel.o", "-lm"]));
        run(&mut Command::new(folder.path().join("a.out")));
    }
}

#[test]
fn a_patch_that_does_not_fit_the_program_is_refused() {
    for cells in [&[8][..], &[8, 0], &[1 << 20, 1 << 20]] {
        let refusal = Emission::new(Form::C).of_program(&program(), cells, &Options::default()).unwrap_err();
        assert!(refusal.to_string().contains("needs a patch of 2 axes"), "{refusal}");
    }
}
