//! Seeded tables and grids, saved in all the ways that people do, give the clean file's numbers.

use patchflux::prelude::*;
use patchflux_tests::harness::seeds;
use patchflux_tests::random::{generator, one_of};
use rand::Rng;
use rand::seq::SliceRandom;

use crate::raster;

fn spelt(value: f64, random: &mut impl Rng) -> String {
    match random.random_range(0..7) {
        0 => format!("{value:e}"),
        1 => format!("{value:+E}"),
        2 => format!("{value:.17e}").replace('e', one_of(random, &["D", "d"])),
        3 => format!("\"{value}\""),
        4 => value.to_string().replace('-', "\u{2212}"),
        _ => value.to_string(),
    }
}

/// A file of a `header`'s lines and some `rows`.
fn saved(header: &[String], rows: &[Vec<f64>], random: &mut impl Rng) -> Vec<u8> {
    let separator = one_of(random, &[" ", "    ", "\t", ",", ", ", ";", " ; "]);
    let title = one_of(random, &["", "Höhe über NN", "1993 Okushiri tsunami survey", "# 1 2 3", "sep=;"]);
    let mut lines: Vec<String> = vec![title.into()];
    for line in header {
        lines.push(if random.random() { line.to_uppercase() } else { line.clone() }.replace(' ', separator));
    }
    for row in rows {
        let numbers: Vec<String> = row.iter().map(|&value| spelt(value, random)).collect();
        let (before, after) = (one_of(random, &["", " ", "\t"]), one_of(random, &["", "", separator, " # 1, 2"]));
        lines.push(format!("{before}{}{after}", numbers.join(separator)));
        lines.extend(random.random_bool(0.2).then(|| one_of(random, &["", " ", ",,", "% a", "! 1", "// b"]).into()));
    }
    let end = one_of(random, &["\n", "\r\n", "\r"]);
    let text = lines.join(end) + one_of(random, &["", end]);
    match random.random_range(0..5) {
        0 => format!("\u{feff}{text}").into(),
        1 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.into(),
    }
}

fn values(count: usize, random: &mut impl Rng) -> Vec<f64> {
    (0..count).map(|_| random.random_range(-1.0..1.0) * 10f64.powi(random.random_range(-9..9))).collect()
}

#[test]
fn fields() -> Result<(), Error> {
    for seed in seeds(300) {
        // Some files are large enough to be parsed in many chunks.
        let (random, least) = (&mut generator(seed), if seed % 100 == 99 { 300 } else { 1 });
        let [columns, rows] = [(); 2].map(|()| least + random.random_range(0..9));
        let mesh = Mesh::new(&[-3.0, 2.0], &[columns as f64 / 2.0 - 3.0, rows as f64 / 2.0 + 2.0], &[columns, rows])?;
        let values = values(columns * rows, random);

        let sizes = [format!("ncols {columns}"), format!("nrows {rows}")];
        let mut header = [sizes, ["xllcorner -3".into(), "yllcenter 2.25".into()]].concat();
        header.push("cellsize 5.0D-1".into());
        header.shuffle(random);
        let grid = saved(&header, &values.chunks(columns).rev().map(Vec::from).collect::<Vec<_>>(), random);

        let mut points: Vec<_> = mesh.positions().zip(&values).map(|([x, y, _], &z)| vec![x, y, z]).collect();
        points.shuffle(random);
        let table = saved(&[one_of(random, &["", "x y z", "x(m) y(m) z(m)", "a b c"]).into()], &points, random);
        for bytes in [grid, table] {
            assert!(raster(&bytes)?.sample(&mesh)? == values, "seed {seed}: {}", bytes.escape_ascii());
        }
    }
    Ok(())
}

#[test]
fn series() -> Result<(), Error> {
    for seed in seeds(300) {
        let random = &mut generator(seed);
        let values = values(random.random_range(2..20), random);
        let mut rows: Vec<Vec<f64>> = (0..).zip(&values).map(|(n, &value)| vec![f64::from(n * n), value]).collect();
        let clean = rows.clone();
        rows.shuffle(random);
        let bytes = saved(&[one_of(random, &["", "t eta", "time(s) water surface(m)"]).into()], &rows, random);
        let series = Series::parse("data", &bytes)?;
        for [a, b] in clean.array_windows() {
            assert_eq!([series.at(a[0]), series.at(b[0])], [a[1], b[1]], "seed {seed}");
            let error = series.at(0.75 * a[0] + 0.25 * b[0]) - (0.75 * a[1] + 0.25 * b[1]);
            assert!(error.abs() <= 1e-15 * (a[1].abs() + b[1].abs()), "seed {seed}");
        }
        assert_eq!([series.at(-1.0), series.at(1e3)], [values[0], values[values.len() - 1]]);
    }
    Ok(())
}
