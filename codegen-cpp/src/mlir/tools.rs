//! Finding `mlir-opt`, `mlir-translate` and Clang, and lowering a module with them.

use std::fs;
use std::path::Path;

use patchflux_sdfg::cache::Cache;
use patchflux_sdfg::mlir::{TOOL_PACKAGE, TOOL_SUFFIXES};

use crate::toolchain::{LINK_FLAGS, invoke, run};
use crate::{Library, Toolchain, ToolchainError};

const PASSES: [&str; 9] = [
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-math-to-llvm",
    "--convert-arith-to-llvm",
    "--finalize-memref-to-llvm",
    "--convert-func-to-llvm",
    "--convert-cf-to-llvm",
    "--reconcile-unrealized-casts",
    "--emit-bytecode",
];

/// MLIR's programs, by the suffix of their names.
pub(crate) struct Tools {
    suffix: &'static str,
    version: String,
}

impl Tools {
    /// The first tools that are installed, and the Clang that goes with them.
    pub fn find() -> Result<(Self, Toolchain), ToolchainError> {
        TOOL_SUFFIXES.into_iter().find_map(Self::with_suffix).ok_or_else(|| {
            ToolchainError::Unavailable(format!(
                "no `mlir-opt`, `mlir-translate` and Clang; install them with `apt install {TOOL_PACKAGE} clang-19`"
            ))
        })
    }

    fn with_suffix(suffix: &'static str) -> Option<(Self, Toolchain)> {
        let version = |tool| run(invoke(&[format!("mlir-{tool}{suffix}")]).arg("--version")).ok();
        let version = String::from_utf8_lossy(&[version("opt")?.stdout, version("translate")?.stdout].concat()).into();
        let clang = Toolchain::new(&[format!("clang++{suffix}")], Cache::for_user()).ok()?;
        Some((Self { suffix, version }, clang.with(&["-Wno-override-module", "-Qunused-arguments"], LINK_FLAGS)))
    }

    /// Compiles and loads a `module` together with some LLVM IR, or loads them from the cache.
    pub fn build(&self, clang: &Toolchain, module: &str, adapters: &str) -> Result<Library, ToolchainError> {
        let key = clang.key(module).with(adapters).with(&self.version).with(PASSES.join(" "));
        clang.build_from(&key, |folder| {
            let [source, lowered, input] =
                ["mlir", "mlirbc", "ll"].map(|kind| folder.join("kernel").with_extension(kind));
            fs::write(&source, module)?;
            self.run("opt", &PASSES, &source, &lowered)?;
            self.run("translate", &["--mlir-to-llvmir"], &lowered, &input)?;
            fs::write(&input, fs::read_to_string(&input)? + adapters)?;
            Ok(input)
        })
    }

    fn run(&self, tool: &str, options: &[&str], from: &Path, to: &Path) -> Result<(), ToolchainError> {
        let program = [format!("mlir-{tool}{}", self.suffix)];
        let outcome = run(invoke(&program).args(options).arg(from).arg("-o").arg(to));
        outcome.map(drop).map_err(|message| ToolchainError::Failed(format!("`{}` failed:\n{message}", program[0])))
    }
}
