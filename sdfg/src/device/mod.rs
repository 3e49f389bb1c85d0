//! Everything that backends with a memory of their own share. Each adds only a dialect and a [`Launcher`].
//!
//! The scalars of a sequence's launches lie in one buffer on the device, so one launch's results can be the next one's
//! parameters, and a failed guard holds up the later ones. A run is one upload, its launches, and one download.

mod backend;
mod buffer;
mod plan;
mod sequence;
mod tiles;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

pub use backend::{OnDevice, routines};

use crate::Error;
use crate::loops::Routine;

/// The threads of a group on a GPU, and of any group that has a memory of its own. Every GPU allows this many.
pub const GROUP_THREADS: i32 = 256;

/// What schedules and launches must know of a device.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Device {
    /// What its driver calls it.
    pub name: String,
    /// Whether it is the host's own processor.
    pub is_cpu: bool,
    /// Whether it computes in double precision.
    pub has_f64: bool,
    /// Its memory, if its driver tells.
    pub memory_bytes: Option<usize>,
    /// Its cores or compute units, if its driver tells.
    pub units: Option<usize>,
    /// The most threads in a group.
    #[serde(skip)]
    pub group_threads: i32,
    /// The memory that a group's threads share, or 0 if they cannot wait for each other.
    #[serde(skip)]
    pub group_bytes: usize,
    /// Set if a launch sees only so much of an array, and so must be given a window on a larger one.
    #[serde(skip)]
    pub binding_bytes: Option<usize>,
    /// The most arrays in one launch.
    #[serde(skip)]
    pub most_bindings: usize,
    /// The most groups in one launch.
    #[serde(skip)]
    pub most_groups: usize,
    /// Whether its compiler makes vectors of a group's threads, which it does only if they run no loop of their own.
    #[serde(skip)]
    pub vectorises_threads: bool,
    /// Whether it does so on both sides of a branch that the whole group takes.
    #[serde(skip)]
    pub vectorises_branches: bool,
    /// Whether its compiler may regroup arithmetic, and round a multiply-add twice.
    #[serde(skip)]
    pub regroups: bool,
}

impl Device {
    /// A device that has what every current GPU has, or the host's processor as a vectorising compiler sees it.
    pub fn typical(name: &str, is_cpu: bool) -> Self {
        Self {
            name: name.into(),
            is_cpu,
            has_f64: true,
            memory_bytes: None,
            units: None,
            group_threads: if is_cpu { 4096 } else { GROUP_THREADS },
            group_bytes: 32 << 10,
            binding_bytes: None,
            most_bindings: 120,
            most_groups: 1 << 22,
            vectorises_threads: is_cpu,
            vectorises_branches: is_cpu,
            regroups: false,
        }
    }

    /// The same device, with what its driver tells of its memory, its units and its groups.
    pub fn limited_to(self, memory_bytes: usize, units: usize, group_threads: usize, group_bytes: usize) -> Self {
        let group_threads = group_threads.min(self.group_threads as usize) as i32;
        Self { memory_bytes: Some(memory_bytes), units: Some(units), group_threads, group_bytes, ..self }
    }

    /// The place among `devices` of the one with the `wanted` number or part of a name; by default, of the first GPU.
    pub fn choose<'a>(devices: impl IntoIterator<Item = &'a Self>, wanted: Option<&str>) -> Result<usize, Error> {
        let devices: Vec<&Self> = devices.into_iter().collect();
        let Some(wanted) = wanted else { return Ok(devices.iter().position(|device| !device.is_cpu).unwrap_or(0)) };
        let named = |test: fn(&str, &str) -> bool| -> Vec<usize> {
            (0..devices.len()).filter(|&n| test(&devices[n].name.to_lowercase(), &wanted.to_lowercase())).collect()
        };
        let found = match (wanted.parse::<usize>(), named(|name, wanted| name == wanted)) {
            (Ok(number), _) if number < devices.len() => vec![number],
            (Ok(..10), _) => Vec::new(),
            (_, exact) if exact.is_empty() => named(|name, wanted| name.contains(wanted)),
            (_, exact) => exact,
        };
        let names: Vec<String> =
            devices.iter().enumerate().map(|(n, device)| format!("[{n}] {}", device.name)).collect();
        let trouble = if found.is_empty() { "no device is" } else { "several devices are" };
        let [only] = found[..] else {
            return Err(Error::Unavailable(format!("{trouble} called `{wanted}`; choose from {}", names.join(", "))));
        };
        Ok(only)
    }

    /// The error for memory that the device does not have.
    pub fn out_of_memory(&self, bytes: usize) -> Error {
        let (name, gigabytes) = (&self.name, bytes as f64 / 1e9);
        Error::Failed(format!(
            "the device `{name}` has no room for an array of {gigabytes:.2} GB; use fewer cells or f32"
        ))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, reals) =
            (if self.is_cpu { "CPU" } else { "GPU" }, if self.has_f64 { "f32 and f64" } else { "f32 only" });
        let memory = self.memory_bytes.map_or(String::new(), |bytes| format!(", {:.1} GB", bytes as f64 / 1e9));
        write!(f, "{} ({kind}, {reals}{memory})", self.name)
    }
}

/// The routines that are compiled together. The one at place `n` has the entry point [`Module::entry`]`(n)`.
#[derive(Clone, Debug)]
pub struct Module {
    /// The routines.
    pub routines: Vec<Routine>,
    /// Whether subscripts have 64 bits, as those of an array beyond 2³¹ elements must.
    pub has_long_indices: bool,
}

impl Module {
    /// The name of a routine in the text. The prefix keeps it from binding to one of a library's.
    pub fn entry(&self, routine: usize) -> String {
        format!("patchflux{routine}_{}", self.routines[routine].label)
    }
}

/// The part of some memory that a routine is given.
pub struct View<M> {
    /// The memory.
    pub memory: Arc<M>,
    /// Its bytes that are used. They start at 0, unless the device binds windows; then at a multiple of 256.
    pub bytes: std::ops::Range<usize>,
}

/// One launch of a routine.
pub struct Dispatch<M> {
    /// The routine's place in its module.
    pub routine: usize,
    /// One for each of its bindings.
    pub views: Vec<View<M>>,
    /// The element of the first view at which its integers start. It is 0 if the device binds windows.
    pub call: i32,
    /// The number of groups.
    pub groups: usize,
    /// The threads of a group, along two axes.
    pub shape: [i32; 2],
}

/// A device's compiler, memory and queue. It does what it is given in order.
pub trait Launcher: Send + Sync + 'static {
    /// Some of the device's memory, which is freed when this is dropped.
    type Memory: Send + Sync;
    /// A compiled module.
    type Code: Send + Sync;
    /// A dispatch that is ready to be queued. It keeps its code and its memory.
    type Bound: Send;

    /// The name that `--backend` takes.
    fn name(&self) -> &'static str;

    /// The device.
    fn device(&self) -> &Device;

    /// The text of a module that was scheduled for `device`.
    fn print(&self, module: &Module, device: &Device) -> Result<String, Error>;

    /// Compiles a text that has some entry points.
    fn build(&self, text: &str, entries: &[String]) -> Result<Self::Code, Error>;

    /// Zeroed memory, of a multiple of four bytes.
    fn allocate(&self, bytes: usize) -> Result<Self::Memory, Error>;

    /// Replaces all of `memory`.
    fn write(&self, memory: &Self::Memory, bytes: &[u8]) -> Result<(), Error>;

    /// Waits for all that is queued, and copies all of `memory`.
    fn read(&self, memory: &Self::Memory, bytes: &mut [u8]) -> Result<(), Error>;

    /// Does all that can be done ahead of a dispatch.
    fn bind(&self, code: &Arc<Self::Code>, dispatch: Dispatch<Self::Memory>) -> Result<Self::Bound, Error>;

    /// Queues some dispatches.
    ///
    /// # Safety
    ///
    /// Their routines must stay inside their views, given the integers and tiles that those hold.
    unsafe fn submit(&self, dispatches: &[Self::Bound]) -> Result<(), Error>;
}

/// What has passed between the host and a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    /// The kernels that were queued.
    pub launches: u64,
    /// How often the host has waited for the queue.
    pub waits: u64,
    /// The bytes that were copied to the device.
    pub bytes_to_device: u64,
    /// The bytes that were copied back.
    pub bytes_to_host: u64,
}

impl Traffic {
    /// Adds what has passed between two readings.
    pub fn add_between(&mut self, before: Self, after: Self) {
        self.launches += after.launches - before.launches;
        self.waits += after.waits - before.waits;
        self.bytes_to_device += after.bytes_to_device - before.bytes_to_device;
        self.bytes_to_host += after.bytes_to_host - before.bytes_to_host;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_chosen_by_number_or_by_a_name_that_fits_only_it() {
        let devices =
            [("slow Zen", true), ("Zen", true), ("Card 4090", false)].map(|(name, cpu)| Device::typical(name, cpu));
        let wishes = [None, Some("1"), Some("zen"), Some("SLOW"), Some("4090"), Some("ze"), Some("4"), Some("abacus")];
        let chosen = wishes.map(|wanted| Device::choose(&devices, wanted).ok());
        assert_eq!(chosen, [Some(2), Some(1), Some(1), Some(0), Some(2), None, None, None]);
    }
}
