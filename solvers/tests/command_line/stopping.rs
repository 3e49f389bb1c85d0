//! Signals, kills and full disks. The runs that meet them have no end in reach, so no test depends on timing.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::Value;

use crate::{CLOCK, Desk, GAS, assert_mentions, finish, reply};

const ENDLESS: &str = "run case.toml --backend reference --json --out out --set time.steps=1e12";

/// A run that is killed if its test fails.
struct Running(Child);

impl Running {
    fn start(desk: &Desk, options: &str) -> Self {
        let mut command = desk.command(&format!("{ENDLESS} {options}"));
        Self(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn wait_until(&mut self, mut condition: impl FnMut() -> bool) {
        while !condition() {
            assert_eq!(self.0.try_wait().unwrap(), None, "the run has ended");
            std::thread::sleep(Duration::from_micros(20));
        }
    }

    /// Freezes it at a moment at which `condition` holds.
    fn freeze_when(&mut self, condition: impl Fn() -> bool) {
        loop {
            self.wait_until(&condition);
            self.signal(Signal::STOP);
            waitpid(Some(Pid::from_child(&self.0)), WaitOptions::UNTRACED).unwrap();
            if condition() {
                return;
            }
            self.signal(Signal::CONT);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and(self.0.wait()).ok();
    }
}

fn rows(desk: &Desk) -> usize {
    fs::read_to_string(desk.path("out/totals.csv")).map_or(0, |text| text.lines().count().saturating_sub(1))
}

/// The step of the checkpoint in `out`, read as the manual describes it.
fn saved_step(desk: &Desk) -> Option<u64> {
    let bytes = fs::read(desk.path("out/checkpoint.bin")).ok()?;
    let header: Value = serde_json::from_slice(bytes.split(|&byte| byte == b'\n').nth(1).unwrap()).unwrap();
    header["progress"]["steps"].as_u64()
}

fn assert_listed_frames_are_whole(desk: &Desk) {
    for (_, file) in if desk.path("out/solution.pvd").exists() { desk.series() } else { Vec::new() } {
        assert!(fs::read(desk.path("out").join(&file)).unwrap().ends_with(b"</VTKFile>\n"), "{file}");
    }
}

/// Resumes `out` to an end beyond its checkpoint, and compares it with a run that never stopped.
#[track_caller]
fn assert_resumes(desk: &Desk, options: &str) {
    let end = (saved_step(desk).unwrap_or(0) + 1).next_multiple_of(10);
    if !desk.path(&format!("whole{end}")).exists() {
        desk.run(&format!("--out whole{end} --set time.steps={end}"), 0);
    }
    desk.run(&format!("--out out --resume --set time.steps={end} {options}"), 0);
    desk.assert_same_results(&format!("whole{end}"), "out");
}

#[test]
fn a_run_that_is_killed_at_fifty_moments_resumes_to_the_same_bits() {
    let case = GAS.replace("totals = 3", "totals = 1").replace("0.05", "0.03").replace("weno5", "linear");
    let (desk, mut random) = (Desk::with(&case), ChaCha8Rng::seed_from_u64(6));
    for kill in 0..50 {
        let mut run = Running::start(&desk, &format!("--set output.checkpoint={}", random.random_range(2..6)));
        let row = random.random_range(1..20);
        run.wait_until(|| rows(&desk) >= row);
        match kill % 3 {
            0 => run.freeze_when(|| desk.path("out/checkpoint.bin.partial").exists()),
            _ => std::thread::sleep(Duration::from_micros(random.random_range(0..3000))),
        }
        drop(run);
        assert_listed_frames_are_whole(&desk);
        assert_resumes(&desk, &format!("--set domain.patch=[{},3]", random.random_range(4..13)));
        fs::remove_dir_all(desk.path("out")).unwrap();
    }
}

#[test]
fn a_signal_stops_a_run_between_frames_with_a_checkpoint() {
    for signal in [Signal::INT, Signal::TERM] {
        let case = CLOCK.replace("end = 0.3\n", "").replace("every = 0.1", "totals = 1e12");
        let desk = Desk::with(&case);
        let mut run = Running::start(&desk, "");
        run.wait_until(|| rows(&desk) > 0);
        for option in ["--resume", "--force"] {
            assert_mentions(&reply(&finish(&mut desk.command(&format!("{ENDLESS} {option}")), 2)), "another run");
        }
        run.signal(signal);
        let summary: Value = serde_json::from_reader(run.0.stdout.take().unwrap()).unwrap();
        assert_eq!(run.0.wait().unwrap().code(), Some(5));
        assert_eq!((&summary["stopped"], summary["steps"].as_u64()), (&true.into(), saved_step(&desk)));
        assert_resumes(&desk, "");
    }
}

#[test]
fn a_full_disk_leaves_whole_files_and_the_last_checkpoint() {
    // In blocks of 512 bytes. The first limit stops a frame, the second a checkpoint and the last the totals.
    for (blocks, format, file) in
        [(4, "vtk", "frame_00000.vti"), (5, "npy", "checkpoint.bin"), (16, "vtk", "totals.csv")]
    {
        let case = GAS.replace("totals = 3", "totals = 1").replace("checkpoint = 1000", "checkpoint = 3");
        let desk = Desk::with(&case.replace(r#""vtk", "npy", "csv""#, &format!("{format:?}")));
        let script = format!(r#"ulimit -f {blocks} && exec "$0" {ENDLESS}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_patchflux")]).current_dir(desk.path(""));
        assert_mentions(&reply(&finish(&mut shell, 1)), file);
        assert_listed_frames_are_whole(&desk);
        assert!(desk.read("out/totals.csv").ends_with('\n') && desk.table("out/totals.csv")["step"][0] == 0.0);
        assert!(desk.results("out").keys().all(|name| !name.ends_with(".partial")));
        assert_eq!(saved_step(&desk).is_some(), file == "totals.csv");
        assert_resumes(&desk, "");
    }
}

#[test]
fn a_wall_time_is_read_in_each_form() {
    let desk = Desk::with(CLOCK);
    for (limit, status) in
        [("7200", 0), ("1h30m", 0), ("02:00:00", 0), ("0:0:0", 5), ("1ns", 5), ("5M", 2), ("1:30", 2)]
    {
        desk.run(&format!("--wall-time {limit}"), status);
    }
}
