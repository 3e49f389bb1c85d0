//! Takes over `cfg(has_cxx)` from the build script of `patchflux-codegen-cpp`.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_cxx)");
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("DEP_PATCHFLUX_CXX_FOUND").is_some() {
        println!("cargo::rustc-cfg=has_cxx");
    }
}
