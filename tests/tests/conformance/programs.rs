//! The seeded random programs. `PATCHFLUX_SEEDS=100..400` tries others than the usual ones.

use std::ops::Range;

use patchflux::{Schedule, Sharing, Sweep};
use patchflux_dsl::{Expr, Precision, Program, Real, Type};
use patchflux_sdfg::graph::{BoxShape, Layout, Record};
use patchflux_sdfg::runtime::Backend;
use patchflux_sdfg::{Interpreter, Signature, lower};
use patchflux_tests::harness::{Inputs, launch, run, seeds, storage};
use patchflux_tests::plain::Estimate;
use patchflux_tests::random::{Trial, generator, one_of};
use patchflux_tests::verdict::{departure, difference, for_each_trial, interpreted};

use crate::{Arithmetic, Subject};

/// How a backend's results for some seeds are wrong, if they are. They are compiled together, which saves most time.
pub fn faults(backend: &dyn Backend, arithmetic: Arithmetic, seeds: Range<u64>) -> Vec<(u64, String)> {
    let trials: Vec<Trial> = seeds.clone().map(Trial::new).collect();
    let kernels = backend.compile(trials.iter().map(Trial::graph).collect()).unwrap();
    let fault = |((seed, trial), kernel): ((u64, &Trial), _)| {
        let random = &mut generator(!seed);
        let tile = [[8, 16, 40, 256], [1, 3, 8, 16], [1, 2, 5, 64]].map(|sizes| one_of(random, &sizes));
        let found = launch(
            backend,
            kernel,
            &trial.inputs,
            if seed % 4 == 0 { Sweep::SINGLE } else { Sweep { stages: 1, tile } },
        );
        let verdict = match (arithmetic, found) {
            (Arithmetic::Rounded, Ok(found)) => departure(trial, found, admits).map(drop),
            (_, found) => difference(trial, &interpreted(trial), found),
        };
        verdict.err().map(|reason| (seed, format!("{reason}, in groups of {tile:?}")))
    };
    seeds.zip(&trials).zip(kernels).filter_map(fault).collect()
}

fn admits(wanted: Estimate, found: f64) -> bool {
    wanted.admits(found) || (wanted.value - found).abs() <= wanted.error + f64::from(f32::MIN_POSITIVE)
}

pub fn random_programs_agree_under_any_schedule(subject: Subject) {
    let Range { start, end } = seeds(24);
    let schedules = [None, Some(Sharing::Tiles), Some(Sharing::Arrays)];
    let mut found = Vec::new();
    for (first, sharing) in (start..end).step_by(8).zip(schedules.into_iter().cycle()) {
        let backend =
            subject.backend(Schedule { sharing, storage_cost: sharing.map(|_| [-1.0; 3]), ..Schedule::default() });
        found
            .extend(faults(&*backend, subject.arithmetic, first..end.min(first + 8)).into_iter().map(|f| (f, sharing)));
    }
    for_each_trial(start..end, |seed, _| match found.iter().find(|((failed, _), _)| *failed == seed) {
        Some(((_, reason), sharing)) => Err(format!("{reason}, sharing {sharing:?}")),
        None => Ok(()),
    });
}

/// Whether a backend is right on two layers of roots that are each read in the next row, column and plane.
pub fn shares_rightly(backend: &dyn Backend) -> bool {
    let program = Program::trace::<3>("roots", |p| {
        let layer = |u: Expr| (0..3).map(|axis| u.sqrt().at(axis, 1) + u.sqrt().at(axis, -1).at(2, -1)).sum::<Expr>();
        p.output("next", layer(layer(p.input("u").here())));
    });
    let shape = BoxShape { dimensions: 3, largest: [70, 21, 9], whole_rows: true };
    let layout = Layout::field(Type::F64, 1, 1, &[70, 21, 9], &[4; 3]);
    let signature = Signature { precision: Precision::F64, shape, patches: 1, layouts: vec![layout.clone(); 2] };
    let (graph, u) =
        (lower(&program.unwrap(), &signature).unwrap(), storage(&layout, |place| (place * place % 97) as f64));
    let boxes = vec![Record { upper: shape.largest, ..Record::default() }];
    let inputs = Inputs { boxes, arrays: vec![u; 2], parameters: Vec::new() };
    let [wanted, found] =
        [&Interpreter::default(), backend].map(|backend| run(backend, &graph, &inputs).unwrap().arrays);
    wanted[1].iter().zip(&found[1]).all(|(wanted, found)| (wanted - found).abs() < 1e-13)
}

pub fn values_pass_between_threads(subject: Subject) {
    assert!(shares_rightly(&*subject.backend(Schedule { sharing: Some(Sharing::Tiles), ..Schedule::default() })));
}
