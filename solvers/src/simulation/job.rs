//! Launches and stages, before they have a backend.

use std::sync::Arc;

use patchflux_sdfg::graph::Record;

use super::kernels::Call;
use super::parcels::Cargo;
use super::tables::Role;
use crate::Formulas;

/// What a launch's guard watches.
#[derive(Clone)]
pub(super) enum Subject {
    Nothing,
    Coefficients,
    /// The values of formulas, and the case-file key that set them.
    Given(Formulas, String),
    /// For each store that is written, its number and that of the store that it then stands for.
    Stored(Vec<(usize, usize)>),
    /// The state that it reads, which the step before wrote.
    Input,
    /// Whether the queued steps may go on.
    Pace,
    /// Nothing either. It writes to a slot of so many values, and the next step to the next slot.
    Slots(usize),
}

/// One launch, before it has a backend.
#[derive(Clone)]
pub(super) struct Job {
    pub call: Call,
    pub boxes: Arc<[Record]>,
    pub subject: Subject,
    /// Whether it fills ghosts that never change, and so is no part of a step.
    pub is_constant: bool,
    /// Where its boxes are looked up, if it has none of its own.
    pub role: Option<Role>,
    /// Whether it waits for all other jobs of its pass, and for what those get from other ranks.
    pub is_late: bool,
    pub cargo: Option<Cargo>,
    /// Whether it integrates in time, and so takes a series' mean over the step.
    pub averages_series: bool,
}

impl Job {
    pub fn new(call: Call, boxes: impl Into<Arc<[Record]>>) -> Self {
        let (is_constant, role, is_late, cargo, averages_series) = Default::default();
        Self {
            call,
            boxes: boxes.into(),
            subject: Subject::Nothing,
            is_constant,
            role,
            is_late,
            cargo,
            averages_series,
        }
    }

    pub fn of(call: Call, role: Role) -> Self {
        Self { role: Some(role), ..Self::new(call, []) }
    }
}

/// One stage: a job on whole patches, and then those that fill its ghosts.
#[derive(Clone)]
pub(super) struct Pass {
    pub jobs: Vec<Job>,
    /// The times of its input and of its result, as fractions of the step.
    pub span: [f64; 2],
}
