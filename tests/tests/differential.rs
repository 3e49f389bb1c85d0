//! Random programs give the same bits however they are scheduled and run, and the values that plain Rust gives.
//!
//! `PATCHFLUX_SEEDS=100..400` tries other programs than the usual ones.

use std::collections::BTreeSet;
use std::ops::Range;

use patchflux_codegen_cpp::{Cpu, Toolchain};
use patchflux_dsl::tree::Node;
use patchflux_sdfg::cache::Cache;
use patchflux_sdfg::graph::Record;
use patchflux_sdfg::{Interpreter, Machine, Pipeline, Schedule};
use patchflux_tests::harness::{run, seeds, toolchain};
use patchflux_tests::plain::Estimate;
use patchflux_tests::random::{self, Trial, generator, one_of};
use patchflux_tests::verdict::{departure, difference, for_each_trial, interpreted};

/// Seeds that go through the compiler by default.
const COMPILED: u64 = 18;

fn all_off() -> Schedule {
    Schedule { share: false, hoist: false, fuse: false, ..Schedule::default() }
}

fn compiled_code_matches(toolchain: &Toolchain, seeds: Range<u64>, schedules: impl Fn(u64) -> Vec<Schedule>) {
    let mut backends = [1, 3].map(|threads| Cpu::with_toolchain(toolchain.clone(), threads).unwrap());
    for_each_trial(seeds, |seed, trial| {
        let (graph, expected) = (trial.graph(), interpreted(trial));
        for schedule in schedules(seed) {
            for (number, backend) in backends.iter_mut().enumerate() {
                backend.pipeline.schedule = schedule;
                difference(trial, &expected, run(backend, &graph, &trial.inputs))
                    .map_err(|reason| format!("{reason}\non {} threads with {schedule:?}", 1 + 2 * number))?;
            }
        }
        Ok(())
    });
}

fn with_arguments(arguments: &[&str], seeds: Range<u64>, schedules: impl Fn(u64) -> Vec<Schedule>) {
    let cache = tempfile::tempdir().unwrap();
    compiled_code_matches(&toolchain(arguments, cache.path()), seeds, schedules);
}

/// The default for every fourth seed, and a random schedule for the others.
fn mixed(stream: u64) -> impl Fn(u64) -> Vec<Schedule> {
    move |seed| {
        vec![if seed % 4 == 3 { Schedule::default() } else { random::schedule(&mut generator(seed << 8 | stream)) }]
    }
}

#[test]
fn the_compiled_programs_use_every_operation_and_reduction() {
    let mut used = BTreeSet::new();
    for Trial { program, .. } in (0..COMPILED).map(Trial::new) {
        for (id, _) in program.tree.ids().zip(program.footprints()).filter(|(_, footprint)| footprint.is_some()) {
            match &program.tree[id] {
                Node::Op(op, arguments) => used.insert(format!("{op}:{}", program.tree.ty(arguments[0]))),
                Node::Call(function, _) => used.insert(function.to_string()),
                Node::Shift(..) => used.insert(format!("shift:{}", program.tree.ty(id))),
                _ => false,
            };
        }
        used.extend(program.reductions.iter().map(|reduction| format!("{:?}", reduction.kind)));
    }
    let all = "neg:f64 abs:f64 sqrt:f64 floor:f64 add:f64 sub:f64 mul:f64 div:f64 min:f64 max:f64 lt:f64 le:f64 eq:f64 \
        ne:f64 cast<i32>:f64 neg:i32 add:i32 sub:i32 mul:i32 and:i32 or:i32 lt:i32 eq:i32 cast<f64>:i32 and:bool or:bool \
        not:bool select:bool shift:f64 shift:i32 shift:bool exp log sin cos tan tanh atan2 pow Sum Maximum Minimum Guard";
    let missing: Vec<&str> = all.split_whitespace().filter(|name| !used.contains(*name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_interpreter_agrees_with_plain_rust() {
    let (mut values, mut telling) = (0, 0);
    for_each_trial(seeds(120), |_, trial| {
        if trial.inputs.boxes.iter().map(Record::cells).sum::<usize>() > 3000 {
            return Ok(());
        }
        let counts = departure(trial, interpreted(trial), Estimate::admits)?;
        (values, telling) = (values + counts[0], telling + counts[1]);
        Ok(())
    });
    assert!(3 * telling > 2 * values, "only {telling} of {values} values are numbers with a tight bound");
}

#[test]
fn no_pass_changes_a_bit() {
    for_each_trial(seeds(40), |seed, trial| {
        let (random, expected) = (&mut generator(!seed), interpreted(trial));
        let machine = Machine { vector_bytes: one_of(random, &[16, 32, 64]), ..Machine::default() };
        for schedule in [Schedule::default(), random::schedule(random)] {
            let (pipeline, mut verdict) = (Pipeline { machine, schedule, ..Pipeline::default() }, Ok(()));
            let outcome = pipeline.run_and_watch(&mut trial.graph(), |pass, graph| {
                if verdict.is_ok() {
                    verdict = difference(trial, &expected, run(&Interpreter::default(), graph, &trial.inputs))
                        .map_err(|reason| format!("after `{pass}`, {reason}"));
                }
            });
            verdict
                .and(outcome.map_err(|error| error.to_string()))
                .map_err(|why| format!("{why}\nwith {schedule:?}"))?;
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_code_matches_by_default() {
    with_arguments(&[], seeds(COMPILED), |_| vec![Schedule::default()]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_code_matches_with_the_optimisations_off() {
    with_arguments(&[], seeds(6), |_| vec![all_off()]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_code_matches_with_any_schedule() {
    with_arguments(&[], seeds(COMPILED), |seed| vec![random::schedule(&mut generator(seed << 8))]);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_code_matches_without_avx512() {
    with_arguments(&["-mno-avx512f"], seeds(6), mixed(1));
}

#[test]
#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_code_matches_without_avx() {
    with_arguments(&["-mno-avx"], seeds(6), mixed(2));
}

#[test]
#[ignore = "needs clang++-19"]
fn code_compiled_by_clang_matches() {
    let cache = tempfile::tempdir().unwrap();
    let clang = Toolchain::new(&["clang++-19"], Cache::under(cache.path())).unwrap();
    compiled_code_matches(&clang, seeds(COMPILED), mixed(3));
}
