//! The kernel for ExaHyPE beside a plain loop: `cargo bench -p patchflux-tests --bench exahype`.

use patchflux::BackendKind;
use patchflux_tests::hosts::{Comparison, compare_in_exahype, euler_patches, tool};

fn main() {
    println!("3D Euler on 1,024 patches of 8³, in ns a cell\nbackend  plain loop  exported  ratio  difference");
    for (name, backend) in [("cpu", BackendKind::Cpu), ("openmp", BackendKind::OpenMp)] {
        let mut compiler = tool("CXX", "c++");
        compiler.args(["-O3", "-march=native", "-DEULER", "-DHALO=1"]).args((name == "openmp").then_some("-fopenmp"));
        let Comparison { difference, plain, exported } =
            compare_in_exahype(&euler_patches(), backend, &mut compiler, [1024, 40]);
        println!("{name:8} {plain:10.1} {exported:9.1} {:6.1} {difference:11.1e}", plain / exported);
    }
}
