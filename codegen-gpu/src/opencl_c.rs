//! OpenCL C 1.2: a kernel for each routine.

use patchflux_dsl::Type;
use patchflux_sdfg::device::{GROUP_THREADS, Module};
use patchflux_sdfg::loops::{self, ScalarC};

const DIALECT: ScalarC = ScalarC { barrier: "barrier(CLK_LOCAL_MEM_FENCE)", threads: |_| String::new() };

/// A module's text.
pub fn print(module: &Module) -> String {
    let mut text = "#pragma OPENCL FP_CONTRACT OFF\n".to_owned();
    let index = if module.has_long_indices { "long" } else { "int" };
    let mut types =
        vec![("i32", "int"), ("i64", "long"), ("u32", "uint"), ("u64", "ulong"), ("idx", index), ("f32", "float")];
    if module.routines.iter().any(|routine| routine.uses(Type::F64)) {
        text += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
        types.push(("f64", "double"));
    }
    for (ours, theirs) in types {
        text +=
            &format!("typedef {theirs} {ours};\n#define {ours}(a) (({theirs})(a))\n#define as_{ours} as_{theirs}\n");
    }
    text += &ScalarC::index_functions("static inline");
    for (number, routine) in module.routines.iter().enumerate() {
        let parameter = |(place, binding): (usize, &loops::Binding)| {
            format!(
                "__global {}{}* restrict array{place}, ",
                if binding.is_written { "" } else { "const " },
                binding.ty
            )
        };
        let shared = |(place, ty): (usize, &Type)| format!("  __local {ty} shared{place}[{GROUP_THREADS}];\n");
        text += &format!(
            "\n__kernel void {}({}int call) {{\n{}  \
             const idx group = get_group_id(0), lane_x = get_local_id(0), lane_y = get_local_id(1);\n  \
             const idx width = get_local_size(0), height = get_local_size(1);\n{}}}\n",
            module.entry(number),
            routine.bindings.iter().enumerate().map(parameter).collect::<String>(),
            routine.group_arrays.iter().enumerate().map(shared).collect::<String>(),
            routine.print(&DIALECT),
        );
    }
    text
}
