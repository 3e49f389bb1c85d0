//! Time integrators, and the stages that their tableaus come to.

use std::f64::consts::FRAC_1_SQRT_2;
use std::fmt;

/// An explicit Runge-Kutta method, as Butcher's tableau without its zeros.
///
/// ```
/// use patchflux::schemes::{Integrator, Scheme, Tableau};
///
/// const RALSTON: Tableau = Tableau { name: "ralston", rows: &[&[2.0 / 3.0], &[0.25, 0.75]] };
/// let scheme = Scheme { integrator: Integrator::Custom(&RALSTON), ..Scheme::default() };
/// assert_eq!(scheme.integrator.name(), "ralston");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tableau {
    /// What case files and summaries call it.
    pub name: &'static str,
    /// The rows of the matrix from the second on, and then the weights. Row `n` has `n + 1` entries, and its last
    /// is not zero.
    pub rows: &'static [&'static [f64]],
}

/// How a step is made of stages.
///
/// With a stiff source, an implicit-explicit method of the same order takes the chosen one's place.
///
/// ```
/// # use patchflux::prelude::*;
/// // `du/dt = u`, in ten steps.
/// let growth = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[2])?, Burgers::<1>::new(0.0), |_| 1.0.into())
///     .source(|_, state| state.conserved[0])
///     .scheme(Scheme { integrator: Integrator::Rk4, ..Scheme::default() });
/// let mut simulation = growth.dt(0.1).on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(1.0))?;
/// assert!((simulation.maximum("u")? - std::f64::consts::E).abs() < 3e-6);
/// assert_eq!(Integrator::default().name(), "muscl-hancock");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Default)]
pub enum Integrator {
    /// Forward Euler: first order.
    Euler,
    /// Van Leer's predictor-corrector: half a step at first order in space, then a full one. Second order.
    Vl2,
    /// One stage, whose face values each cell advances by half a step on its own. Second order.
    #[default]
    MusclHancock,
    /// Heun's method, which preserves strong stability. Second order.
    Ssprk2,
    /// Shu and Osher's three stages, which preserve strong stability. Third order.
    Ssprk3,
    /// The classical four stages. Fourth order.
    Rk4,
    /// A method of your own.
    Custom(&'static Tableau),
}

type Rows<'a> = &'a [&'a [f64]];

/// The methods (1,1,1), (2,2,2) and (4,4,3) of U. Ascher, S. Ruuth and R. Spiteri, Appl. Numer. Math. 25, 1997: the
/// explicit rows, and the implicit ones from the first stage on. Their last stage is the result, so it lies on the
/// source's equilibrium however stiff that is.
const IMPLICIT_EXPLICIT: [[Rows; 2]; 3] = {
    const G: f64 = 1.0 - FRAC_1_SQRT_2;
    const D: f64 = -FRAC_1_SQRT_2;
    [
        [&[&[1.0]], &[&[1.0]]],
        [&[&[G], &[D, 1.0 - D]], &[&[G], &[1.0 - G, G]]],
        [
            &[&[0.5], &[11.0 / 18.0, 1.0 / 18.0], &[5.0 / 6.0, -5.0 / 6.0, 0.5], &[0.25, 1.75, 0.75, -1.75]],
            &[&[0.5], &[1.0 / 6.0, 0.5], &[-0.5, 0.5, 0.5], &[1.5, -1.5, 0.5, 0.5]],
        ],
    ]
};

/// What an earlier stage has left, by its number from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Earlier {
    Result(usize),
    /// Its result before the stiff source was solved for.
    Known(usize),
}

/// `new = start + Σ weight (earlier - start) + advance dt L(last) + implicit dt R(new)`, where `last` is the stage before.
///
/// Written as a change to `start`, weights such as 2/3 cannot make the totals drift by their rounding.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stage {
    pub carried: Vec<(Earlier, f64)>,
    /// The part of that which earlier stages' stiff sources make up: each stage, and the weight of what its solve added.
    pub solved: Vec<(usize, f64)>,
    pub advance: f64,
    pub implicit: f64,
    /// The times of `last` and of `new`, as fractions of the step.
    pub begins: f64,
    pub reaches: f64,
    /// Whether the reconstruction is constant, whatever the scheme's is.
    pub first_order: bool,
    /// Whether the faces' values are advanced by half a step first.
    pub predicts: bool,
}

impl Integrator {
    /// The library's integrators.
    pub const ALL: [Self; 6] = [Self::Euler, Self::Vl2, Self::MusclHancock, Self::Ssprk2, Self::Ssprk3, Self::Rk4];

    /// What case files call it.
    pub fn name(&self) -> &'static str {
        self.tableau().name
    }

    fn tableau(self) -> Tableau {
        let (name, rows): (_, Rows) = match self {
            Self::Euler => ("euler", &[&[1.0]]),
            Self::Vl2 => ("vl2", &[&[0.5], &[0.0, 1.0]]),
            Self::MusclHancock => ("muscl-hancock", &[&[1.0]]),
            Self::Ssprk2 => ("ssprk2", &[&[1.0], &[0.5, 0.5]]),
            Self::Ssprk3 => ("ssprk3", &[&[1.0], &[0.25, 0.25], &[1.0 / 6.0, 1.0 / 6.0, 2.0 / 3.0]]),
            Self::Rk4 => {
                ("rk4", &[&[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0], &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0]])
            }
            Self::Custom(tableau) => return *tableau,
        };
        Tableau { name, rows }
    }

    /// The largest product of a step and an explicit source's rate. It keeps the error near 1% over some hundred
    /// radians or lifetimes, which the first-order method for a stiff problem cannot afford.
    pub(crate) fn longest_source_step(self, is_stiff: bool) -> f64 {
        match self.tableau().rows.len() {
            _ if self == Self::MusclHancock && is_stiff => 0.025,
            _ if matches!(self, Self::MusclHancock | Self::Euler) && !is_stiff => 0.2,
            ..=1 => 0.01,
            2 => 0.025,
            3 => 0.03,
            _ => 0.2,
        }
    }

    /// The stages, or why there are none.
    pub(crate) fn stages(self, is_stiff: bool) -> Result<Vec<Stage>, String> {
        let Tableau { name, rows } = self.tableau();
        let is_sound =
            |(n, row): (usize, &&[f64])| row.len() == n + 1 && row[n] != 0.0 && row.iter().all(|a| a.is_finite());
        if !rows.iter().enumerate().all(is_sound)
            || rows.last().is_none_or(|b| (b.iter().sum::<f64>() - 1.0).abs() > 1e-12)
        {
            return Err(format!(
                "in the tableau `{name}`, row n needs n + 1 finite entries and no zero last, and the last row must add up to 1"
            ));
        }
        if is_stiff {
            let [explicit, implicit] = IMPLICIT_EXPLICIT[match self {
                Self::Euler => 0,
                Self::Vl2 | Self::MusclHancock | Self::Ssprk2 => 1,
                Self::Ssprk3 => 2,
                _ => return Err(format!("`{name}` has no form for a stiff source; use `ssprk2` or `ssprk3`")),
            }];
            return Ok(stages(explicit, implicit));
        }
        let mut stages = stages(rows, &[]);
        (stages[0].first_order, stages[0].predicts) = (matches!(self, Self::Vl2), matches!(self, Self::MusclHancock));
        Ok(stages)
    }
}

/// Expresses each earlier rate by the stages' values, so that only the latest is ever computed and none is stored.
fn stages(explicit: Rows, implicit: Rows) -> Vec<Stage> {
    let count = explicit.len();
    // A combination of `earlier - start`: first each stage's result, and then what it knew before its solve.
    let unit = |place: usize| -> Vec<f64> { (0..2 * count).map(|other| f64::from(other == place)).collect() };
    let add =
        |sum: Vec<f64>, (weight, term): (f64, &Vec<f64>)| sum.iter().zip(term).map(|(a, b)| a + weight * b).collect();
    let (mut rates, mut sources, mut stages) = (Vec::new(), Vec::new(), Vec::<Stage>::new());
    for (n, row) in explicit.iter().enumerate() {
        let own = implicit.get(n).copied().unwrap_or_default();
        let terms = row.iter().copied().zip(&rates).chain(own.iter().copied().zip(&sources));
        let carried: Vec<f64> = terms.fold(vec![0.0; 2 * count], add);
        let (advance, implicit) = (row[n], own.get(n).copied().unwrap_or(0.0));
        let known = unit(if implicit == 0.0 { n } else { count + n });
        let over =
            |a: &Vec<f64>, b: &Vec<f64>, by: f64| a.iter().zip(b).map(|(a, b)| (a - b) / by).collect::<Vec<f64>>();
        rates.push(over(&known, &carried, advance));
        sources.push(over(&unit(n), &known, implicit));

        let earlier = |place| if place < count { Earlier::Result(place) } else { Earlier::Known(place - count) };
        let carried = carried.iter().enumerate().filter(|(_, weight)| weight.abs() > 1e-14);
        let carried = carried.map(|(place, &weight)| (earlier(place), weight)).collect();
        let reaches = if n + 1 == count { 1.0 } else { row.iter().sum() };
        let solved =
            own.iter().zip(&stages).enumerate().map(|(n, (weight, stage))| (n, weight / stage.implicit)).collect();
        let begins = stages.last().map_or(0.0, |before| before.reaches);
        stages.push(Stage { carried, solved, advance, implicit, begins, reaches, ..Stage::default() });
    }
    stages
}

super::named!(Integrator);
