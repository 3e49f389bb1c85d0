//! What an earlier run has left in a folder, and whether this one may go on from it.

use std::path::Path;

use serde_json::Value;

use super::checkpoint::Checkpoint;
use super::identity::differences;
use super::{Frame, RunPlan};
use crate::digits::shortened;
use crate::output::{Folder, Layout, SUMMARY};
use crate::time::Flexibility;
use crate::{Error, Problem, Ranks};

/// An earlier run's folder, in which no result has changed yet.
pub(super) struct Earlier {
    pub folder: Folder,
    pub checkpoint: Option<Checkpoint>,
}

impl Earlier {
    /// What the first rank finds, and the others read after it.
    pub fn find(
        path: &Path,
        layout: &Layout,
        setup: &Value,
        plan: &RunPlan,
        ranks: &Ranks,
    ) -> Result<Option<Self>, Error> {
        let own = ranks.agree(ranks.is_first().then(|| Self::open(path, layout, setup, plan)).transpose())?.flatten();
        let has_checkpoint = ranks.any(own.as_ref().is_some_and(|own| own.checkpoint.is_some()));
        let guest = || {
            let unseen = || refusal(path, "not every rank sees its checkpoint");
            let checkpoint = has_checkpoint.then(|| Checkpoint::find(path, false)?.ok_or_else(unseen)).transpose()?;
            Ok(Self { folder: Folder::for_guest(path.into()), checkpoint })
        };
        ranks.agree(ranks.any(own.is_some()).then(|| own.map_or_else(guest, Ok)).transpose())
    }

    /// Refuses a run with another `setup`, and one that has come further than `plan` goes.
    fn open(path: &Path, layout: &Layout, setup: &Value, plan: &RunPlan) -> Result<Option<Self>, Error> {
        let Some(folder) = Folder::reopen(path)? else { return Ok(None) };
        let checkpoint = Checkpoint::find(path, true)?;
        let (before, reached) = match checkpoint.as_ref().map(Checkpoint::record) {
            Some(record) => {
                (Some(record.setup.clone()), Frame { step: record.progress.steps, time: record.progress.time })
            }
            None => (folder.noted_setup(), finished_at(path).unwrap_or(Frame { step: 0, time: 0.0 })),
        };
        let before = before.ok_or_else(|| refusal(path, "its results are not those of a run"))?;
        let differences = differences(&before, setup, reached.time);
        if !differences.is_empty() {
            return Err(refusal(path, &format!("the set-up differs: {}", differences.join("; "))));
        }
        if plan.end.is_some_and(|end| end < reached.time) || plan.steps.is_some_and(|end| end < reached.step) {
            let (step, time) = (reached.step, shortened(reached.time));
            return Err(refusal(path, &format!("it has come to step {step} and t = {time}, beyond this run's end")));
        }
        folder.go_on(layout, checkpoint.as_ref().map(|checkpoint| &checkpoint.record().journals))?;
        Ok(Some(Self { folder, checkpoint }))
    }
}

/// Where a run ends that must go on in steps of `dt`, if that is not `end`. Such steps have shrunk to hit the earlier
/// end, so the user cannot be asked for a whole number of them.
pub(super) fn later_end(problem: &Problem, dt: f64, end: f64) -> Result<Option<f64>, Error> {
    let whole = (end / dt - 1e-6).ceil() * dt;
    Ok((whole - end > 1e-6 * dt && Flexibility::of(problem)? == Flexibility::Uniform).then_some(whole))
}

fn finished_at(folder: &Path) -> Option<Frame> {
    let summary: Value = serde_json::from_slice(&std::fs::read(folder.join(SUMMARY)).ok()?).ok()?;
    Some(Frame { step: summary["steps"].as_u64()?, time: summary["time"].as_f64()? })
}

pub(super) fn refusal(folder: &Path, why: &str) -> Error {
    Error::Input(format!(
        "cannot resume the run in {}: {why}\nTo start again, choose another folder, or replace it with --force",
        folder.display()
    ))
}
