//! The time that a job should take: the sum of its parts, each at a rate that is measured in the same run.

use std::fmt::{self, Write};
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufReader, Write as _};
use std::path::Path;
use std::process::{Command, Stdio};

use patchflux::{BackendKind, Options, Precision, Until, case};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::data::Data;
use crate::process::{Interface, Job, seconds_of};
use crate::{Result, rows};

/// `explain` spends so long on measuring the machine's limits.
const ROOFLINE_SECONDS: f64 = 0.3;

/// The seconds that one of each thing takes.
pub struct Rates {
    /// A process that asks the C++ compiler what it is.
    start: f64,
    /// A flop of the yardstick's time loop.
    flop: f64,
    /// The yardstick's compilation, and its flops for each cell.
    compilation: (f64, f64),
    fresh_byte: f64,
    file: f64,
    written_byte: f64,
    read_byte: f64,
    printed_byte: f64,
    parsed_byte: f64,
}

/// What a step does for each cell.
struct Work {
    flops: f64,
    /// The seconds that its bytes take at the rate of a copy.
    traffic: f64,
    /// The bytes of its fields.
    held: f64,
    /// The cells of the base grid.
    cells: f64,
}

/// The least processor time of a few turns, without that for dropping their results.
fn timed<T>(mut action: impl FnMut() -> Result<T>) -> Result<f64> {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it only fills in `time`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
    };
    (0..6).try_fold(f64::INFINITY, |best, _| {
        let started = now();
        let _kept = black_box(action()?);
        Ok(best.min(now() - started))
    })
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn reply(job: &Job) -> Result<Value> {
    Ok(serde_json::from_str(&fs::read_to_string(job.path("reply"))?)?)
}

impl Work {
    fn of(job: &Job) -> Result<Self> {
        let problem = case::load(job.path("case.toml").as_os_str(), &[])?.problem;
        let options = Options { backend: BackendKind::Cpu, threads: Some(1), ..job.row.options()? };
        let explanation = patchflux::explain(&problem, &options, Until::steps(2))?;
        let (mut flops, mut bytes, mut held) = (0.0, 0.0, 0.0_f64);
        for kernel in explanation.kernels.iter().filter(|kernel| kernel.facts.flops > 0) {
            let own = 1e3 * kernel.gflops * kernel.share / explanation.mcups;
            flops += own;
            bytes += own * kernel.facts.bytes as f64 / kernel.facts.flops as f64;
            held = held.max(kernel.facts.bytes as f64);
        }
        Ok(Self {
            flops: if options.precision == Precision::F32 { flops / 2.0 } else { flops },
            traffic: bytes / explanation.roofline.gigabytes_per_second / 1e9,
            held,
            cells: problem.mesh.cell_count() as f64,
        })
    }
}

impl Rates {
    pub fn measure() -> Result<Self> {
        let mut probe = Command::new("c++");
        probe.args(["-march=native", "-v", "-dM", "-E", "-x", "c++", "-"]).stdout(Stdio::null()).stderr(Stdio::null());
        let start = (0..5).try_fold(f64::INFINITY, |best, _| seconds_of(&mut probe).map(|own| own.min(best)))?;

        let row = rows::yardstick()?;
        let (job, cold) = (Job::new(&row, 0)?, rows::Row { cold: true, ..row.clone() });
        let warm = (0..4)
            .try_fold(f64::INFINITY, |best, _| job.run(Interface::CommandLine).map(|own| own.seconds.min(best)))?;
        let (work, updates) = (Work::of(&job)?, reply(&job)?["cell_updates"].as_f64().ok_or("no updates")?);
        let compilation = crate::slower(Job::new(&cold, 0)?.best_costs()?).seconds - warm;

        let write = |bytes: &[u8]| -> Result<NamedTempFile> {
            let mut file = NamedTempFile::new()?;
            file.as_file_mut().write_all(bytes)?;
            Ok(file)
        };
        let block = vec![1_u8; 64 << 20];
        let (stored, size) = (write(&block)?, block.len() as f64);
        let mut text = String::new();
        let printing = timed(|| {
            text.clear();
            Ok((1..100_000).try_for_each(|number| write!(text, "{},", f64::from(number).sqrt()))?)
        })?;
        let short: String = (1..100_000).map(|number| format!("{:.5} ", f64::from(number).ln())).collect();
        let parsing = timed(|| Ok(short.split_ascii_whitespace().flat_map(str::parse::<f64>).sum::<f64>()))?;
        Ok(Self {
            start,
            flop: (warm - start) / (updates * work.flops),
            compilation: (compilation, work.flops),
            fresh_byte: timed(|| Ok(block.clone()))? / size,
            written_byte: timed(|| write(&block))? / size,
            read_byte: timed(|| Ok(fs::read(&stored)?))? / size,
            file: timed(|| (0..100).map(|_| write(b"a")).collect::<Result<Vec<_>>>())? / 100.0,
            printed_byte: printing / text.len() as f64,
            parsed_byte: parsing / short.len() as f64,
        })
    }

    /// The seconds for a job that has just run.
    pub fn baseline(&self, job: &Job) -> Result<f64> {
        let (reply, command) = (reply(job)?, job.row.command()[0]);
        // `mlir` starts `mlir-opt` too.
        let starts = reply["backends"].as_array().map_or(1 + usize::from(command == "mlir"), Vec::len) as f64;
        let files = starts * self.start + number(&reply["entries"]) * self.file;
        let files = files + self.reading(job)? + self.writing(&job.path("out"), 2)?;
        if !job.path("case.toml").exists() || command == "emit" {
            return Ok(files);
        }
        let work = Work::of(job)?;
        let on = |cells: &Value, steps: &Value| {
            cells.as_array().into_iter().flatten().map(number).product::<f64>() * number(steps)
        };
        let updates = match command {
            "check" => on(&reply["trial_cells"], &reply["trial_steps"]),
            "converge" => {
                reply["grids"].as_array().into_iter().flatten().map(|own| on(&own["cells"], &own["steps"])).sum()
            }
            "explain" => work.cells * number(&reply["steps"]),
            _ => number(&reply["cell_updates"]),
        };
        let stepping = updates * work.traffic.max(work.flops * self.flop);
        let limits = if command == "explain" { ROOFLINE_SECONDS } else { 0.0 };
        let (compiling, flops) = self.compilation;
        let compiling = if job.row.cold { compiling * (work.flops / flops).max(1.0) } else { 0.0 };
        Ok(files + work.cells * work.held * self.fresh_byte + stepping + limits + compiling)
    }

    fn reading(&self, job: &Job) -> Result<f64> {
        let Some(data) = job.row.data else { return Ok(0.0) };
        let parsing = if data == Data::Npy { 0.0 } else { self.parsed_byte };
        let held = (job.row.size.pow(2) * size_of::<f64>()) as f64;
        Ok(job.path("data").metadata()?.len() as f64 * (self.read_byte + parsing) + held * self.fresh_byte)
    }

    /// Files below so many `levels` of folders are pieces of one result, and only their bytes count.
    fn writing(&self, folder: &Path, levels: i32) -> Result<f64> {
        let (mut seconds, mut picture) = (0.0, None);
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry?.path();
            if path.is_dir() {
                seconds += self.writing(&path, levels - 1)?;
                continue;
            }
            let bytes = path.metadata()?.len() as f64;
            seconds += bytes * self.written_byte + if levels > 0 { self.file } else { 0.0 };
            seconds += match path.extension().and_then(|extension| extension.to_str()) {
                Some("csv" | "json") => bytes * self.printed_byte,
                Some("png") => *picture.insert(picture.map_or_else(|| encoding(&path), Ok)?),
                _ => 0.0,
            };
        }
        Ok(seconds)
    }
}

/// The seconds that the fastest setting of the `png` crate takes for a picture's pixels.
fn encoding(path: &Path) -> Result<f64> {
    let mut reader = png::Decoder::new(BufReader::new(File::open(path)?)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    let frame = reader.next_frame(&mut pixels)?;
    timed(|| {
        let mut encoder = png::Encoder::new(Vec::new(), frame.width, frame.height);
        encoder.set_color(frame.color_type);
        encoder.set_compression(png::Compression::Fast);
        Ok(encoder.write_header()?.write_image_data(&pixels)?)
    })
}

impl fmt::Display for Rates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, compilation, file] = [self.start, self.compilation.0, self.file].map(|seconds| 1e3 * seconds);
        let [flop, fresh, written, read, printed, parsed] =
            [self.flop, self.fresh_byte, self.written_byte, self.read_byte, self.printed_byte, self.parsed_byte]
                .map(|seconds| 1e-9 / seconds);
        writeln!(f, "ms: {start:.1} to start, {compilation:.0} to compile, {file:.3} for a file. Gflop/s: {flop:.1}")?;
        write!(
            f,
            "GB/s: {fresh:.2} fresh, {written:.2} written, {read:.2} read, {printed:.2} printed, {parsed:.2} parsed"
        )
    }
}
