//! Runs that Rust starts.

use patchflux::prelude::*;
use patchflux::run::{Destination, Format, RunPlan, run};

use crate::{Desk, GAS};

fn interpreter() -> Options {
    Options { backend: BackendKind::Reference, ..Options::default() }
}

#[test]
fn a_problem_with_no_case_resumes_only_with_the_same_formulas() {
    let tube = |gamma: f64, pressure: f64| {
        let gas = move |cell: &Cell| (1.0.into(), [0.0.into()], pressure + cell.position(0));
        Problem::from_law(Mesh::new(&[0.0], &[1.0], &[16]).unwrap(), Euler::<1>::new(gamma), gas)
    };
    let desk = Desk::with("");
    let resume = |problem: Problem, steps, folder| {
        let plan =
            RunPlan { steps: Some(steps), formats: vec![Format::Npy], checkpoint: Some(4), ..RunPlan::default() };
        run(&problem, &plan, &interpreter(), &Destination::Resume(desk.path(folder)))
    };
    resume(tube(1.4, 1.0), 9, "whole").unwrap();
    resume(tube(1.4, 1.0), 5, "out").unwrap();
    for (other, words) in [
        (tube(1.5, 1.0), "`parameters.gamma` was 1.4, and is now 1.5"),
        (tube(1.4, 2.0), "the formulas of `initial` have changed"),
        (tube(1.4, 1.0).boundary(Boundary::Wall), "`boundary`"),
        (tube(1.4, 1.0).scheme(Scheme::weno5()), "the formulas of `equations` have changed"),
        (tube(1.4, 1.0).cfl(0.5), "`time.cfl`"),
        (tube(1.4, 1.0).point_source("rho", &[0.3], |cell| cell.time()), "`source`"),
        (tube(1.4, 1.0).gauge("middle", &[0.5]), "`gauge`"),
    ] {
        let refusal = resume(other, 9, "out").unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
    let mut in_patches = tube(1.4, 1.0);
    in_patches.mesh = in_patches.mesh.with_patch(&[5]).unwrap();
    assert!(resume(in_patches, 9, "out").unwrap().warnings.is_empty());
    desk.assert_same_results("whole", "out");
}

#[test]
fn keeping_the_books_changes_no_bit_of_the_state() {
    let coarse =
        |name: &str, cells: &str| patchflux::case::load(name.as_ref(), &[format!("domain.cells={cells}")]).unwrap();
    let gas =
        |scheme: &str| patchflux::case::Catalogue::default().parse("gas", GAS, &[format!("scheme={scheme}")]).unwrap();
    for mut case in [
        coarse("rayleigh-taylor", "[6,12]"),
        coarse("sedov", "[24]"),
        gas("{ reconstruction = 'weno5' }"),
        gas("{ flux = 'rusanov', integrator = 'vl2' }"),
        gas("{ flux = 'hll' }"),
    ] {
        let (desk, variables) = (Desk::with(""), case.problem.evolved_names());
        case.plan =
            RunPlan { steps: Some(8), formats: vec![Format::Npy], variables, totals: Some(3), ..RunPlan::default() };
        case.run(&interpreter(), &Destination::Folder(desk.path("out"))).unwrap();
        let mut plain = Simulation::new(&case.problem, &interpreter()).unwrap();
        plain.advance_to(Until::steps(8)).unwrap();
        for name in &case.plan.variables {
            assert!(desk.array(&format!("out/final/{name}.npy")) == plain.field(name).unwrap().into_f64(), "{name}");
        }
    }
}
