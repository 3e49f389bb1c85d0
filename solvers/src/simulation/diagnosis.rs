//! Finds out which variable broke which rule in which cell. Nothing here runs until a guard has failed.

use std::sync::Arc;

use patchflux_dsl::{Centring, Condition, Expr, Program, Real};
use patchflux_sdfg::graph::Record;

use super::engine::{Engine, Moment, Placed};
use super::fields::Reader;
use super::job::{Job, Pass, Subject};
use super::kernels::Cells;
use super::tracer::DIAGNOSE_SET_UP;
use crate::cell::{COEFFICIENTS, Cell, mapped};
use crate::equations::Requirement;
use crate::time::Held;
use crate::{Error, Fault, Formulas, Problem};

impl Problem {
    /// The refusal of formulas that give a `fault` where they fill a new patch.
    pub(super) fn bad_start(&self, subject: &Subject, fault: &Fault) -> Error {
        let key = if let Subject::Given(_, key) = subject { key } else { "coefficients" };
        let what = if key.starts_with("boundary") { "on the boundary" } else { "at the start" };
        self.refusal(&format!("{key}.{}", fault.variable), format!("{what}, {fault}"))
    }
}

/// `formulas` with their values as they are stored, which may have overflowed or vanished.
fn rounded(formulas: &Formulas) -> Formulas {
    let formulas = formulas.clone();
    Arc::new(move |cell| mapped(&formulas(cell), Expr::rounded))
}

impl Engine {
    /// The fastest of the current state's cells, when its `rate` leaves no time for a step.
    pub fn fastest_cell(&mut self, moment: Moment, rate: f64) -> Result<Fault, Error> {
        let call = self.blueprint.step[self.blueprint.step.len() - 1].jobs[0].call.clone();
        let job = self.blueprint.on_patches(call, Subject::Stored(vec![(0, 0)]));
        self.diagnose(&Placed::at_start(job), &self.blueprint.cover.patches(), moment, 0.99 * rate)
    }

    /// The first fault, in the grid's order, in the `boxes` of a launch whose guard failed.
    pub fn diagnose(
        &mut self,
        failed: &Placed,
        boxes: &[Record],
        moment: Moment,
        rate_limit: f64,
    ) -> Result<Fault, Error> {
        const FINDINGS: &str = "findings";
        let (problem, stores) = (&self.problem.clone(), self.blueprint.stores.clone());
        let (written, span) = match &failed.job.subject {
            Subject::Stored(written) => (&written[..], failed.span),
            Subject::Input => (&[(0, 0)][..], [failed.span[0]; 2]),
            _ => (&[][..], failed.span),
        };
        let mut rules: Vec<Requirement> = Vec::new();
        let is_set_up = matches!(failed.job.subject, Subject::Given(..) | Subject::Coefficients);
        let name = if is_set_up { DIAGNOSE_SET_UP } else { "diagnose" };
        let program = Program::trace_in(problem.mesh.dimensions(), name, |trace| {
            let cell = Cell::new(problem, trace).afterwards();
            let held = match &failed.job.subject {
                Subject::Given(formulas, key) if key == "initial" => {
                    Held::given(&rounded(formulas), &cell.clone().with_rasters())
                }
                Subject::Given(formulas, _) => Held::given(&rounded(formulas), &cell),
                Subject::Coefficients => Held::coefficients(&cell.clone().with_rasters()),
                _ => Held::stored(
                    &cell,
                    &written
                        .iter()
                        .map(|&(at, meaning)| (&stores[meaning], stores[at].read(trace)))
                        .collect::<Vec<_>>(),
                ),
            };
            rules = held.rules(&cell, failed.job.call.rate.map(|_| rate_limit));
            // A value that is finite in `f64` may overflow when it is stored.
            for rule in rules.iter_mut().filter(|rule| is_set_up && rule.rule == "be finite") {
                rule.holds = rule.value.rounded().abs().lt(f64::INFINITY);
            }
            // The number of the first rule that is broken, or -1, and the value that breaks it.
            let findings =
                rules.iter().enumerate().rev().fold([Expr::from(-1.0); 2], |[number, value], (place, rule)| {
                    [rule.holds.select(number, place as f64), rule.holds.select(value, rule.value)]
                });
            trace.outputs(FINDINGS, &findings, Centring::Cell);
        })?;

        let (findings, coefficients) = (self.add_store(2)?, self.blueprint.coefficient_store());
        let store_of = |name: &str| match name {
            COEFFICIENTS => coefficients,
            _ => stores.iter().position(|store| store.name == name).unwrap_or(findings),
        };
        let call = self.blueprint.kernels.program(program, Cells::Any, store_of)?;
        self.compile()?;
        let boxes: Vec<Record> = boxes.iter().map(|&record| Record { resume: 0, ..record }).collect();
        let job = Job::new(call, boxes.clone());
        self.prepare_once(&[Pass { jobs: vec![job], span }], failed.step)?.run(|_| moment)?;

        let mut first: Option<([i64; 3], usize, f64)> = None;
        Reader::with(self.buffer(findings, 0), |reader| {
            let (mut numbers, mut values) = (Vec::new(), Vec::new());
            for row in boxes.iter().flat_map(|record| record.tiles([i32::MAX, 1, 1])) {
                numbers.clear();
                reader.extend(&row, 0, &mut numbers);
                let Some(x) = numbers.iter().position(|&number: &f64| number >= 0.0) else { continue };
                let cell = [2, 1, 0]
                    .map(|axis| i64::from(row.origin[axis] + row.lower[axis]) + if axis == 0 { x as i64 } else { 0 });
                if first.is_none_or(|(earliest, ..)| cell < earliest) {
                    values.clear();
                    reader.extend(&row, 1, &mut values);
                    first = Some((cell, numbers[x] as usize, values[x]));
                }
            }
        })?;

        // The guard and this search round a rule's arithmetic differently only at its very edge.
        let start = boxes.first().map(|first| [2, 1, 0].map(|axis| i64::from(first.origin[axis] + first.lower[axis])));
        let own = first.or(start.map(|start| (start, usize::MAX, f64::NAN)));
        let own = own.map(|([z, y, x], rule, value)| {
            [i64::from(rule == usize::MAX), z, y, x, rule as i64, value.to_bits() as i64]
        });
        let [_, z, y, x, rule, value] =
            self.blueprint.ranks.gather(own.into_iter().collect()).into_iter().min().unwrap_or([0, 0, 0, 0, -1, -1]);
        let (cell, rule, value) = ([z, y, x], rule as usize, f64::from_bits(value as u64));
        let otherwise = match self.blueprint.is_stiff() {
            true => ("stiff_source", "have, near here, a stable implicit solution that Newton's method finds"),
            false => ("a value near here", "be admissible"),
        };
        let (variable, rule) = rules.get(rule).map_or(otherwise, |rule| (&rule.variable, &rule.rule));
        let cell: Vec<i64> = cell.into_iter().rev().take(problem.mesh.dimensions()).collect();
        let position = cell.iter().enumerate().map(|(axis, &index)| problem.mesh.centre(axis, index)).collect();
        Ok(Fault { variable: variable.into(), value, rule: rule.into(), cell, position })
    }
}
