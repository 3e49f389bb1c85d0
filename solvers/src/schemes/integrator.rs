//! Time integrators, each a short table of stages.

/// How a step is made of stages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Integrator {
    /// Forward Euler: first order.
    Euler,
    /// Van Leer's predictor-corrector: half a step at first order in space, then a full one. Second order.
    Vl2,
    /// Heun's method, which preserves strong stability. Second order.
    #[default]
    Ssprk2,
    /// Shu and Osher's three stages, which preserve strong stability. Third order.
    Ssprk3,
}

/// `new = start + keep (last - start) + advance dt L(last)`, where `last` is the stage before.
///
/// Written as a change to `start`, weights such as 2/3 cannot make the totals drift by their rounding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stage {
    pub keep: f64,
    pub advance: f64,
    /// The time of `new`, as a fraction of the step.
    pub reaches: f64,
    /// Whether the reconstruction is constant, whatever the scheme's is.
    pub first_order: bool,
}

impl Integrator {
    pub(crate) fn stages(self) -> Vec<Stage> {
        let convex = |weight, reaches| Stage { keep: weight, advance: weight, reaches, first_order: false };
        let forward = Stage { keep: 0.0, ..convex(1.0, 1.0) };
        match self {
            Self::Euler => vec![forward],
            Self::Vl2 => vec![Stage { advance: 0.5, reaches: 0.5, first_order: true, ..forward }, forward],
            Self::Ssprk2 => vec![forward, convex(0.5, 1.0)],
            Self::Ssprk3 => vec![forward, convex(0.25, 0.5), convex(2.0 / 3.0, 1.0)],
        }
    }
}
