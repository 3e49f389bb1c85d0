//! The sizes of the host's data caches.

use std::fs::read_to_string;

/// The bytes of the first, second and third level, where the system says.
pub(crate) fn sizes() -> [Option<usize>; 3] {
    let describe = |index: usize| {
        let read = |name| read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}")).ok();
        let kibibytes: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        (read("type")?.trim() != "Instruction")
            .then_some((read("level")?.trim().parse::<usize>().ok()?, kibibytes << 10))
    };
    let caches: Vec<(usize, usize)> = (0..4).filter_map(describe).collect();
    [1, 2, 3].map(|wanted| caches.iter().find(|(level, _)| *level == wanted).map(|(_, bytes)| *bytes))
}
