//! A refined mesh as a checkpoint keeps it, for any number of ranks.

use serde::{Deserialize, Serialize};

use super::regrid::Origin;
use super::{Adaptation, Fresh, Simulation};
use crate::Error;
use crate::mesh::{Place, curve_order};

#[derive(Serialize, Deserialize)]
pub(in crate::simulation) struct SavedMesh {
    levels: Vec<SavedLevel>,
    #[serde(flatten)]
    adaptation: Adaptation,
}

#[derive(Serialize, Deserialize)]
struct SavedLevel {
    /// Along the curve. The base level has all its patches, and lists none.
    patches: Vec<Place>,
    idle: Vec<Place>,
    travel: f64,
    rate: f64,
    least_rate: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    carried: Vec<f64>,
}

impl Simulation {
    pub(in crate::simulation) fn saved_mesh(&self) -> SavedMesh {
        let saved = |(number, level): (usize, &super::Level)| SavedLevel {
            patches: if number == 0 { Vec::new() } else { level.cover().places.clone() },
            idle: level.idle.clone(),
            travel: level.travel,
            rate: level.stepper.rate,
            least_rate: level.stepper.least_rate,
            carried: level.stepper.carried.clone(),
        };
        SavedMesh { levels: self.levels.iter().enumerate().map(saved).collect(), adaptation: self.adaptation.clone() }
    }

    /// Makes the `saved` mesh, whose fields are then to be loaded.
    pub(in crate::simulation) fn restore_mesh(&mut self, saved: &SavedMesh) -> Result<(), Error> {
        let time = self.time();
        let unsound = || Error::Input("the checkpoint's mesh is not one that this case can have".into());
        (saved.levels.len() == self.levels.len()).then_some(()).ok_or_else(unsound)?;
        let base = self.levels[0].cover().places.len();
        let patches: Vec<usize> =
            [base].into_iter().chain(saved.levels[1..].iter().map(|own| own.patches.len())).collect();
        if !self.fits(&patches, time) {
            return self.adaptation.outgrown.take().map_or(Ok(()), Err);
        }
        for (level, SavedLevel { patches, .. }) in saved.levels.iter().enumerate().skip(1) {
            let (below, along) = (&self.levels[level - 1], self.levels[level].cover().mesh.patches_along());
            let is_inside = |place: &&Place| place.iter().zip(along).all(|(&own, along)| own < along);
            let places = below.tier().balanced(below.cover(), patches.iter().filter(is_inside).copied().collect());
            (places == *patches && places.is_sorted_by(|a, b| curve_order(a, b).is_lt()))
                .then_some(())
                .ok_or_else(unsound)?;
            self.install(level, self.levels[level].cover().followed_by(places), time, Origin::Checkpoint)?;
        }
        Ok(())
    }

    /// Takes up the rest, once the fields are loaded and the base level has its time.
    pub(in crate::simulation) fn go_on_refined(&mut self, saved: &SavedMesh) -> Result<(), Error> {
        for (level, own) in self.levels.iter_mut().zip(&saved.levels) {
            (level.idle, level.travel, level.fresh) = (own.idle.clone(), own.travel, Fresh::default());
            (level.stepper.rate, level.stepper.least_rate) = (own.rate, own.least_rate);
            level.stepper.carried.clone_from(&own.carried);
        }
        let Adaptation { memory, outgrown, .. } = std::mem::take(&mut self.adaptation);
        self.adaptation = Adaptation { memory, outgrown, ..saved.adaptation.clone() };
        self.keep_time();
        self.fill_all_ghosts()
    }
}
