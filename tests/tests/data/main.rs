//! Fields and series from files.

mod cases;
mod fields;
mod fuzzing;
mod refusals;
mod spellings;

use std::fmt::Write;
use std::path::Path;

use patchflux::case::{Case, load};
use patchflux::data::Raster;
use patchflux::{Error, Mesh};

/// The plane that most tests' data lies on. Linear interpolation is exact for it.
fn plane(x: f64, y: f64) -> f64 {
    x + 10.0 * y
}

fn square(side: f64, cells: usize) -> Mesh {
    Mesh::new(&[0.0; 2], &[side; 2], &[cells; 2]).unwrap()
}

fn raster(bytes: impl AsRef<[u8]>) -> Result<Raster, Error> {
    Raster::parse("data", bytes.as_ref())
}

/// The rows of an ESRI grid of `value`, whose lower left corner is `corner`.
fn rows(corner: [f64; 2], width: f64, [columns, rows]: [usize; 2], value: impl Fn(f64, f64) -> f64) -> String {
    let centre = |axis: usize, index: usize| corner[axis] + (index as f64 + 0.5) * width;
    let row = |y| (0..columns).map(|x| value(centre(0, x), centre(1, y)).to_string()).collect::<Vec<_>>().join(" ");
    (0..rows).rev().map(|y| row(y) + "\n").collect()
}

fn esri(corner: [f64; 2], width: f64, counts: [usize; 2], value: impl Fn(f64, f64) -> f64) -> String {
    let ([x, y], [ncols, nrows]) = (corner, counts);
    let header = format!("ncols {ncols}\nnrows {nrows}\nxllcorner {x}\nyllcorner {y}\ncellsize {width}\n");
    header + "NODATA_value -9999\n" + &rows(corner, width, counts, value)
}

/// A table of `value` at all pairs of `xs` and `ys`.
fn table(xs: &[f64], ys: &[f64], value: impl Fn(f64, f64) -> f64) -> String {
    let mut text = String::new();
    for (x, y) in xs.iter().flat_map(|&x| ys.iter().map(move |&y| (x, y))) {
        writeln!(text, "{x} {y} {}", value(x, y)).unwrap();
    }
    text
}

fn npy(descr: &str, order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': ({shape}), }}  \n");
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    start.into_iter().chain(data).collect()
}

fn doubles(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("'<f8'", "False", shape, values.iter().flat_map(|value| value.to_le_bytes()))
}

/// Writes `files` to a subfolder of `folder`, and loads `case` from beside that.
fn load_with(folder: &Path, case: &str, files: &[(&str, &[u8])], overrides: &[&str]) -> Result<Case, Error> {
    std::fs::create_dir_all(folder.join("my data")).unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.join("my data").join(name), bytes).unwrap());
    std::fs::write(folder.join("case.toml"), case).unwrap();
    load(folder.join("case.toml").as_os_str(), &overrides.iter().map(|&own| own.into()).collect::<Vec<_>>())
}

#[track_caller]
fn assert_field(mesh: &Mesh, values: &[f64], expected: impl Fn(f64, f64) -> f64, tolerance: f64) {
    assert_eq!(values.len(), mesh.cell_count());
    for ([x, y, _], value) in mesh.positions().zip(values) {
        assert!((value - expected(x, y)).abs() <= tolerance, "{value} at {x}, {y} is not {}", expected(x, y));
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, words: &[&str]) {
    let Err(Error::Input(message)) = outcome else { panic!("nothing was refused with {words:?}") };
    assert!(words.iter().all(|words| message.contains(words)), "{words:?} is not in: {message}");
}
