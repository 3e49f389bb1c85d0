//! Choosing a backend and a device, and what is said when one is missing.

use std::process::Command;

use crate::{CLOCK, Desk, assert_mentions, finish, reply};

/// `patchflux` on a machine with no compiler and no driver.
fn bare(desk: &Desk, arguments: &str) -> Command {
    let mut command = desk.command(arguments);
    for variable in ["PATH", "OCL_ICD_VENDORS", "VK_ICD_FILENAMES", "VK_DRIVER_FILES"] {
        command.env(variable, desk.path("nothing"));
    }
    command.env_remove("CXX").env_remove("SYCLCXX");
    command
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_backend_says_what_to_install_and_writes_nothing() {
    let desk = Desk::with(CLOCK);
    let listed = reply(&finish(&mut bare(&desk, "devices --json"), 0));
    let remedies = [
        ("cpu", "apt install g++"),
        ("openmp", "apt install g++"),
        ("openmp-target", "libomp-19-dev"),
        ("sycl", "SYCLCXX"),
        ("mlir", "mlir-19-tools"),
        ("opencl", if cfg!(feature = "opencl") { "pocl-opencl-icd" } else { "--features opencl" }),
        ("wgpu", if cfg!(feature = "wgpu") { "mesa-vulkan-drivers" } else { "--features wgpu" }),
    ];
    for (backend, remedy) in remedies {
        let refusal = reply(&finish(&mut bare(&desk, &format!("run case.toml --json --backend {backend}")), 4));
        assert_mentions(&refusal, remedy);
        let entry = listed["backends"].as_array().unwrap().iter().find(|entry| entry["name"] == backend).unwrap();
        assert_eq!(entry["missing"], refusal["error"]);
    }
    assert_eq!(desk.list("."), ["case.toml"]);
}

#[test]
fn every_form_prints_without_its_toolchain() {
    let desk = Desk::with(CLOCK);
    let forms = [
        ("openmp", "#pragma omp parallel"),
        ("openmp-target", "#pragma omp target teams"),
        ("sycl", "parallel_for"),
        ("opencl", "__kernel"),
        ("wgsl", "@compute"),
        ("mlir", "scf.for"),
    ];
    for (form, words) in forms {
        let printed = reply(&finish(&mut bare(&desk, &format!("emit sod --json --to {form}")), 0));
        assert!(printed["text"].as_str().unwrap().contains(words), "{form}");
    }
}

#[test]
fn a_backend_on_the_host_takes_no_device() {
    assert_mentions(&Desk::with(CLOCK).run("--device 0", 2), "runs on the host");
}

#[test]
#[cfg(feature = "wgpu")]
#[ignore = "needs a Vulkan driver"]
fn a_device_is_chosen_by_number_or_name_and_the_summary_names_it() {
    let desk = Desk::with(CLOCK);
    let run = |device: &str, status| {
        reply(&finish(desk.command("run case.toml --json --precision f32 --backend wgpu --device").arg(device), status))
    };
    let first = run("0", 0);
    let name = first["device"].as_str().unwrap();
    assert_eq!(run(&name[1..].to_uppercase(), 0)["device"], name);
    assert!(first["backend"] == "wgpu" && first["traffic"]["waits"] == 3, "{first}");
    assert_mentions(&run("abacus", 4), name);
}
