//! The fuzz targets, on seeded mutations of their seeds.

#[path = "../../../fuzz/src/lib.rs"]
mod targets;

use std::path::Path;

use patchflux_tests::harness::seeds;
use patchflux_tests::random::{generator, one_of};
use rand::Rng;

const SPLICES: &str = "0|1|-|.|e|,|;| |\n|\r|\"|'|#|(|)|[|]|{|}|=|^|_|j|0x|\\|\0|é|\u{feff}|nan|inf|1e308|-1e308|1e-320|\
                       99999999999|18446744073709551616|{file='a'}";

fn mutate(bytes: &mut Vec<u8>, random: &mut impl Rng) {
    let start = random.random_range(0..=bytes.len());
    let range = start..bytes.len().min(start + one_of(random, &[0, 0, 1, 1, 3, 20]));
    let new = match random.random_range(0..8) {
        0 => vec![random.random()],
        1 => Vec::new(),
        2 => bytes[random.random_range(0..=bytes.len())..].iter().take(random.random_range(1..30)).copied().collect(),
        _ => one_of(random, &SPLICES.split('|').collect::<Vec<_>>()).into(),
    };
    // Half keep the length, which a binary header states.
    let range = if random.random() { start..bytes.len().min(start + new.len()) } else { range };
    bytes.splice(range, new);
}

fn fuzz(folder: &str, target: fn(&[u8]) -> bool) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.is_file());
    paths.sort();
    let samples: Vec<Vec<u8>> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    assert!(samples.iter().any(|sample| target(sample)));
    let mut outcomes = [0; 2];
    for seed in seeds(3000) {
        let (random, mut bytes) = (&mut generator(seed), samples[seed as usize % samples.len()].clone());
        (0..random.random_range(1..4)).for_each(|_| mutate(&mut bytes, random));
        let outcome = std::panic::catch_unwind(|| target(&bytes));
        outcomes[usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}: {}", bytes.escape_ascii())))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 0), "refused and accepted: {outcomes:?}");
}

macro_rules! fuzz {
    ($($target:ident: $folder:literal,)*) => {
        $(#[test]
        fn $target() {
            fuzz($folder, targets::$target);
        })*
    };
}

fuzz! {
    case: "solvers/examples/cases",
    esri: "fuzz/seeds/esri",
    formula: "fuzz/seeds/formula",
    npy: "fuzz/seeds/npy",
    series: "fuzz/seeds/series",
    table: "fuzz/seeds/table",
}
