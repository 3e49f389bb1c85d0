//! Sources and receivers that lie where a boundary holds their variable at zero.

use patchflux_dsl::AXIS_NAMES;
use rustc_hash::FxHashMap;

use super::taps::Interpolation;
use crate::Problem;

/// A point whose weights along an axis add up to less than this has all but cancelled with its mirror image.
const LEAST_WEIGHT: f64 = 0.1;

impl Problem {
    /// What to say of the sources that cancel with their images, and of the receivers that do.
    pub(crate) fn cancellation_warnings(&self) -> Vec<String> {
        if !self.has_points() {
            return Vec::new();
        }
        let (finest, mut interpolations) = (self.on_level(self.finer_levels()), FxHashMap::default());
        // The point and its side, if it cancels.
        let mut cancelled = |name: &str, at: &[f64]| {
            let mesh = &finest.mesh;
            let depths = |axis: usize| [at[axis] - mesh.lower()[axis], mesh.upper()[axis] - at[axis]];
            let is_near = |axis: usize| depths(axis).iter().any(|&depth| depth < mesh.spacing(axis));
            let variable = (0..at.len()).any(is_near).then(|| self.evolved_place(name))??;
            let interpolation =
                interpolations.entry(variable).or_insert_with(|| Interpolation::accurate(self, variable));
            let tap = interpolation.tap(&finest, at);
            let weight = |axis: usize| tap.0[axis].iter().map(|(_, weight)| weight.abs()).sum::<f64>();
            let axis = (0..at.len()).find(|&axis| weight(axis) < LEAST_WEIGHT)?;
            let side = if depths(axis)[0] < depths(axis)[1] { "lower" } else { "upper" };
            Some(format!("{at:?} lies on or very near the side `{}_{side}`, where `{name}` is 0", AXIS_NAMES[axis]))
        };
        let mut warnings = Vec::new();
        let sources: Vec<String> =
            self.points.sources.iter().filter_map(|own| cancelled(&own.variable, &own.at)).collect();
        if let Some(first) = sources.first() {
            let others = if sources.len() > 1 { format!(", as do {} more", sources.len() - 1) } else { String::new() };
            warnings.push(format!(
                "the source at {first}, so it cancels with its mirror image{others}; move it a cell or more inside"
            ));
        }
        for set in &self.points.receivers {
            let silent: Vec<String> = set.at.iter().filter_map(|at| cancelled(&set.variable, at)).collect();
            if let Some(first) = silent.first() {
                let (count, all, name) = (silent.len(), set.at.len(), &set.name);
                warnings.push(format!(
                    "{count} of the {all} receivers of `{name}` will record next to nothing: the one at {first}; move \
                     them a cell or more inside"
                ));
            }
        }
        warnings
    }
}
