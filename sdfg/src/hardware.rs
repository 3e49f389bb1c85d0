//! What schedules and launches know of a processor or a device.

use std::fmt;

use serde::Serialize;

use crate::Error;

/// One core of a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// The width of a vector: 16, 32 or 64.
    pub vector_bytes: usize,
    /// The number of vector registers.
    pub vector_registers: usize,
    /// The first-level data cache.
    pub level1_bytes: usize,
    /// The second-level cache.
    pub level2_bytes: usize,
    /// The third-level cache, which it shares with other cores.
    pub level3_bytes: usize,
}

/// A modest core.
impl Default for Machine {
    fn default() -> Self {
        Self {
            vector_bytes: 16,
            vector_registers: 16,
            level1_bytes: 32 << 10,
            level2_bytes: 512 << 10,
            level3_bytes: 8 << 20,
        }
    }
}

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
