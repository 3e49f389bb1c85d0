//! How fast data files of 200 MB load: `cargo bench -p patchflux-tests --bench data`.
//!
//! The time covers reading, hashing, parsing, the search for holes, and resampling to 1024 by 1024 cells.

use std::io::Write;
use std::time::Instant;

use patchflux::Mesh;
use patchflux::data::Raster;

/// Writes the value at a column and a row.
type Writer = fn(&mut Vec<u8>, usize, usize) -> std::io::Result<()>;

/// A name, the values along each axis, whether an ESRI header comes first, and how a value is written.
const FILES: [(&str, usize, bool, Writer); 4] = [
    ("ESRI, whole numbers", 6500, true, |text, x, y| write!(text, "{:.0} ", height(x, y))),
    ("ESRI, three decimals", 4800, true, |text, x, y| write!(text, "{:.3} ", height(x, y))),
    ("ESRI, 16 digits, one a line", 3100, true, |text, x, y| writeln!(text, "{:.15e}", height(x, y))),
    ("x y z table", 2900, false, |text, x, y| writeln!(text, "{x}.00 {y}.00 {:.3}", height(x, y))),
];

fn height(x: usize, y: usize) -> f64 {
    let [x, y] = [x, y].map(|index| index as f64);
    3000.0 * (0.01 * x).sin() * (0.013 * y).cos() + 100.0 * (x * y).sin() - 1000.0
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = tempfile::NamedTempFile::new()?;
    println!("file                            MB  MB/s: best  median");
    for (name, size, has_header, write) in FILES {
        let mut text = Vec::new();
        if has_header {
            writeln!(text, "ncols {size}\nnrows {size}\nxllcenter 0\nyllcenter 0\ncellsize 1")?;
        }
        for y in 0..size {
            (0..size).try_for_each(|x| write(&mut text, x, y))?;
            text.push(b'\n');
        }
        let megabytes = text.len() as f64 / 1e6;
        std::fs::write(&file, text)?;

        let (mesh, mut rates) = (Mesh::new(&[0.0; 2], &[size as f64 - 1.0; 2], &[1024; 2])?, [0.0; 5]);
        for rate in &mut rates {
            let started = Instant::now();
            Raster::read(&file)?.sample(&mesh)?;
            *rate = megabytes / started.elapsed().as_secs_f64();
        }
        rates.sort_by(f64::total_cmp);
        println!("{name:28} {megabytes:5.0} {:11.0} {:7.0}", rates[4], rates[2]);
    }
    Ok(())
}
