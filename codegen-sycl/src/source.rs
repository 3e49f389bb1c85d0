//! SYCL 2020: a function for each routine, and an entry point that queues it over an `nd_range`.

use patchflux_codegen_cpp::offload::{self, ENTRY_PARAMETERS};
use patchflux_sdfg::cache::Key;
use patchflux_sdfg::device::{Device, GROUP_THREADS, Module};
use patchflux_sdfg::loops::ScalarC;

const DIALECT: ScalarC = ScalarC { barrier: "sycl::group_barrier(item.get_group())", threads: |_| String::new() };

/// A module's C++.
pub fn print(module: &Module, _: &Device) -> String {
    let mut text = offload::prelude(module, |ty| format!("sycl::bit_cast<{ty}>("));
    text += "using sycl::fabs, sycl::floor, sycl::fma, sycl::sqrt;\nstatic thread_local std::string message;\n";
    for (number, routine) in module.routines.iter().enumerate() {
        let (entry, [parameters, arguments, unpacked]) = (module.entry(number), offload::arrays(routine));
        let shared = |item: &dyn Fn(usize, String) -> String| -> String {
            routine.group_arrays.iter().enumerate().map(|(place, ty)| item(place, ty.to_string())).collect()
        };
        text += &format!(
            "\nstatic inline void {entry}_thread(sycl::nd_item<2> item, {parameters}, idx call{}) {{\n  \
             const idx group = item.get_group(1), lane_x = item.get_local_id(1), lane_y = item.get_local_id(0);\n  \
             const idx width = item.get_local_range(1), height = item.get_local_range(0);\n{}}}\n\n\
             class {entry}_kernel;\n\
             extern \"C\" const char* {entry}{ENTRY_PARAMETERS} try {{\n{unpacked}  \
             const sycl::nd_range<2> range(sycl::range<2>(height, groups * width), sycl::range<2>(height, width));\n  \
             static_cast<sycl::queue*>(queue)->submit([&](sycl::handler& handler) {{\n{}    \
             handler.parallel_for<{entry}_kernel>(range, [=](sycl::nd_item<2> item) {{\n      \
             {entry}_thread(item, {arguments}, call{});\n    }});\n  }});\n  return nullptr;\n\
             }} catch (const std::exception& error) {{\n  return (message = error.what()).c_str();\n}}\n",
            shared(&|place, ty| format!(", const sycl::local_accessor<{ty}>& shared{place}")),
            routine.print(&DIALECT),
            shared(&|place, ty| format!("    sycl::local_accessor<{ty}> shared{place}({GROUP_THREADS}, handler);\n")),
            shared(&|place, _| format!(", shared{place}")),
        );
    }
    // A runtime finds a kernel by its name, and would take one of the same name from an earlier library.
    let namespace = Key::new([&text]);
    format!("#include <string>\n#include <sycl/sycl.hpp>\n\nnamespace patchflux_{namespace} {{\n{text}}}\n")
}
