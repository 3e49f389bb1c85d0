//! Runs under `mpirun`, all on this machine.

use std::process::{Command, Output};

use serde_json::Value;

use crate::refinement::{DRIFT, LAKE};
use crate::shapes::{ROD, THIN_SHOT};
use crate::{CLOCK, Desk, GAS, assert_mentions, finish, reply, text};

/// A source and a gauge on the corner of four patches.
const SHOT: &str = r#"
equations.name = "wave"
domain = { lower = [0, 0], upper = [30, 20], cells = [30, 20], patch = [15, 10] }
boundary = { all = { absorbing = 6 }, y_lower = "free" }
coefficients.velocity = "1 + y/20"
source = [{ at = [15, 10], wavelet = { ricker = 0.2, delay = 3 } }]
receivers = [{ from = [7.5, 3.5], to = [21.5, 12], count = 8 }]
gauge = [{ name = "b", at = [20, 9] }, { name = "a", at = [15, 10] }]
time = { end = 10, dt = 0.25 }
output = { every = 5, formats = ["npy", "vtk", "png", "csv"], maximum = ["u"], checkpoint = 100 }
"#;

/// Keeps Open MPI off the network, and lets it start more ranks than there are cores.
pub const ONE_MACHINE: [(&str, &str); 9] = [
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_plm", "isolated"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
];

/// `patchflux` on so many ranks, which must end with `status`.
#[track_caller]
fn start(desk: &Desk, ranks: usize, arguments: &str, status: i32) -> Output {
    let alone = desk.command(arguments);
    let mut command = Command::new("mpirun");
    command.envs(ONE_MACHINE).args(["--timeout", "120", "-np"]);
    command.arg(ranks.to_string()).arg(alone.get_program()).args(alone.get_args()).current_dir(desk.path(""));
    finish(command.envs(alone.get_envs().filter_map(|(key, value)| Some((key, value?)))), status)
}

#[track_caller]
fn launch(desk: &Desk, ranks: usize, arguments: &str, status: i32) -> Output {
    start(desk, ranks, &format!("run case.toml --json {arguments}"), status)
}

#[track_caller]
fn run(desk: &Desk, ranks: usize, arguments: &str) -> Value {
    let summary = reply(&launch(desk, ranks, arguments, 0));
    assert_eq!(summary["ranks"], ranks);
    summary
}

#[test]
#[ignore = "needs the feature `mpi` and Open MPI"]
fn one_to_four_ranks_write_the_same_files() {
    let flood =
        LAKE.replace("initial.eta = 0", "initial.eta = '0.3*(1 - x)'").replace("time.end = 1", "time.end = 0.3");
    // The gas has its patches chosen for it, and then only three, which leaves one rank without any.
    let cases: [(&str, &[(usize, &str)]); 6] = [
        (THIN_SHOT, &[(2, "")]),
        (ROD, &[(2, "--set domain.patch=[2,5,70]")]),
        (SHOT, &[(2, ""), (3, ""), (4, "--set domain.patch=[15,20]")]),
        (GAS, &[(2, ""), (4, "--set domain.patch=[4,5]"), (3, "--set domain.patch=[5,2]")]),
        (DRIFT, &[(2, ""), (3, "")]),
        (&flood, &[(4, "")]),
    ];
    for (case, runs) in cases {
        let desk = Desk::with(case);
        let alone = run(&desk, 1, "--out one");
        for (ranks, options) in runs {
            let shared = run(&desk, *ranks, &format!("--out out --force {options}"));
            assert!(shared["communication"]["collectives"].as_u64() > Some(0) && shared["levels"] == alone["levels"]);
            desk.assert_same_results("one", "out");
        }
    }
}

#[test]
#[ignore = "needs the feature `mpi` and Open MPI"]
fn a_checkpoint_resumes_on_any_number_of_ranks() {
    for (case, middle) in [(SHOT, 5.0), (DRIFT, 0.1)] {
        let desk = Desk::with(case);
        run(&desk, 1, "--out whole");
        for (before, after) in [(3, 1), (2, 4)] {
            run(&desk, before, &format!("--out out --force --set time.end={middle}"));
            run(&desk, after, "--out out --resume");
            desk.assert_same_results("whole", "out");
        }
    }
}

#[test]
#[ignore = "needs the features `mpi` and `opencl`, Open MPI and a driver"]
fn each_rank_can_have_a_device() {
    let desk = Desk::with(LAKE);
    let options = "--backend opencl --set initial.eta=0.3*(1-x) --set time.steps=6";
    run(&desk, 1, &format!("--out one {options}"));
    run(&desk, 2, &format!("--out two {options}"));
    desk.assert_same_results("one", "two");
}

#[test]
#[ignore = "needs the feature `mpi` and Open MPI"]
fn an_error_on_one_rank_ends_all_with_one_message() {
    let desk = Desk::with(CLOCK);
    let once =
        |output: &Output| assert_eq!(text(&output.stderr).matches("error: ").count(), 1, "{}", text(&output.stderr));
    let broken = "--backend reference --set equations.update.u=sqrt(1.8-x-u)+dt";
    let (alone, shared) = (launch(&desk, 1, broken, 3), launch(&desk, 4, broken, 3));
    assert_eq!(reply(&alone)["breakdown"], reply(&shared)["breakdown"]);
    once(&shared);

    run(&desk, 2, "--out out --backend reference");
    for (options, words) in [("--set time.cfll=1", "cfll"), ("--out out --backend reference", "already holds results")]
    {
        let refused = launch(&desk, 3, options, 2);
        assert_mentions(&reply(&refused), words);
        once(&refused);
    }

    // Only the first rank writes the totals, and by then the others are waiting for it.
    std::fs::remove_file(desk.path("out/totals.csv")).unwrap();
    std::os::unix::fs::symlink("/dev/full", desk.path("out/totals.csv")).unwrap();
    let alone = launch(&desk, 3, "--out out --resume --backend reference", 1);
    assert!(text(&alone.stderr).contains("totals.csv"));
    once(&alone);
}

#[test]
#[ignore = "needs the feature `mpi` and Open MPI"]
fn other_commands_use_the_first_rank_alone() {
    let desk = Desk::with(GAS);
    let study = reply(&start(&desk, 3, "converge case.toml --json --cells 8,16,32 --out out", 0));
    assert_eq!(study["grids"].as_array().map(Vec::len), Some(3));
    assert_mentions(&reply(&start(&desk, 3, "check case.toml --json --sett 1", 2)), "--sett");
}
