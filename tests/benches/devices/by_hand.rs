//! Plain kernels for each runtime, to measure generated ones against: a thread for each cell, sizes baked in, no
//! bounds and no checks. Only the plumbing is patchflux's.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use std::time::Instant;

use patchflux_codegen_cpp::offload::ENTRY_PARAMETERS;
use patchflux_dsl::{Type, Value};
use patchflux_sdfg::Error;
use patchflux_sdfg::cache::Key;
use patchflux_sdfg::device::{Dispatch, Launcher, View};

use crate::ROUNDS;

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Copy,
    Heat,
    Euler,
}

/// An array for each variable, with a ghost all round and rows that start on a cache line.
struct Grid {
    cells: usize,
    strides: [usize; 4],
}

impl Grid {
    fn new(cells: usize) -> Self {
        let row = cells + 16;
        Self { cells, strides: [1, row, row * (cells + 2), row * (cells + 2) * (cells + 2)] }
    }

    fn first(&self) -> usize {
        8 + self.strides[1] + self.strides[2]
    }

    /// Each cell's place and centre.
    fn interior(&self) -> impl Iterator<Item = (usize, [f64; 3])> {
        (0..self.cells.pow(3)).map(|number| {
            let cell = [0, 1, 2].map(|axis| number / self.cells.pow(axis) % self.cells);
            let place = self.first() + (0..3).map(|axis| cell[axis] * self.strides[axis]).sum::<usize>();
            (place, cell.map(|index| (index as f64 + 0.5) / self.cells as f64))
        })
    }

    /// One step from `a` to `b` for the cell `x, y, z`, in what C and WGSL have in common.
    fn update(&self, work: Work) -> String {
        let [_, row, plane, field] = self.strides;
        let mut text = format!("INT i = {} + x + {row}*y + {plane}*z;\n", self.first());
        if work != Work::Euler {
            let heat =
                format!("0.4*a[i] + 0.1*(a[i-1] + a[i+1] + a[i-{row}] + a[i+{row}] + a[i-{plane}] + a[i+{plane}])");
            return text + &format!("b[i] = {};\n", if work == Work::Heat { &heat } else { "a[i]" });
        }
        let mut cell = |name: &str, offset: i64| {
            text.extend((0..5).map(|v| format!("REAL q{v}{name} = a[i + ({})];\n", offset + (v * field) as i64)));
            text += &"REAL r@ = 1.0/q0@; REAL u0@ = q1@*r@; REAL u1@ = q2@*r@; REAL u2@ = q3@*r@;\n\
                      REAL p@ = 0.4*(q4@ - 0.5*(q1@*u0@ + q2@*u1@ + q3@*u2@)); REAL c@ = sqrt(1.4*p@*r@);\n"
                .replace('@', name);
        };
        cell("o", 0);
        for (axis, stride) in [1, row as i64, plane as i64].into_iter().enumerate() {
            cell(&format!("m{axis}"), -stride);
            cell(&format!("p{axis}"), stride);
        }
        for name in ["m0", "p0", "m1", "p1", "m2", "p2"] {
            let axis = &name[1..];
            text += &format!("REAL s{name} = max(abs(u{axis}o) + co, abs(u{axis}{name}) + c{name});\n");
        }
        // A cell's own flux cancels between its two faces.
        for v in 0..5 {
            let along = |axis: usize| {
                let flux = |name: String| match v {
                    4 => format!("(q4{name} + p{name})*u{axis}{name}"),
                    _ if v == axis + 1 => format!("(q{v}{name}*u{axis}{name} + p{name})"),
                    _ => format!("q{v}{name}*u{axis}{name}"),
                };
                let (upper, lower) = (flux(format!("p{axis}")), flux(format!("m{axis}")));
                format!("({upper} - {lower} - sp{axis}*(q{v}p{axis} - q{v}o) + sm{axis}*(q{v}o - q{v}m{axis}))")
            };
            text += &format!("b[i + {}] = q{v}o - 0.05*({});\n", v * field, [0, 1, 2].map(along).join(" + "));
        }
        text
    }

    /// Copies `a`'s periodic ghosts, with a thread for each `x, y` of a face. `b` is only touched.
    fn ghosts(&self) -> String {
        let copy = |(axis, v): (usize, usize)| {
            let [along, first, second] = [0, 1, 2].map(|turn| self.strides[(axis + turn) % 3]);
            let (i, span) =
                (format!("{} + {first}*x + {second}*y", self.first() + v * self.strides[3]), along * self.cells);
            format!("a[{i} - {along}] = a[{i} + {}]; a[{i} + {span}] = a[{i}];\n", span - along)
        };
        (0..3).flat_map(|axis| (0..5).map(move |v| (axis, v))).map(copy).collect::<String>()
            + "if (z > 0) { b[0] = a[0]; }\n"
    }
}

/// The text of some kernels for a backend, in groups of `width` by `height`.
fn source(backend: &str, real: Type, cells: usize, [width, height]: [usize; 2], bodies: &[String]) -> String {
    let (across, down) = (cells / width, cells / height);
    let place = format!(
        "INT x = group % {across}*{width} + lane_x; INT y = group/{across} % {down}*{height} + lane_y; INT z = group/{};\n",
        across * down
    );
    let c = if real == Type::F64 { "double" } else { "float" };
    let kernel = |(n, body): (usize, &String)| match backend {
        "wgpu" => format!(
            "@compute @workgroup_size(group_width, group_height)
             fn by_hand{n}(@builtin(workgroup_id) g: vec3<u32>, @builtin(local_invocation_id) l: vec3<u32>) {{
             let group = i32(g.x); let lane_x = i32(l.x); let lane_y = i32(l.y);\n{place}{body}}}\n"
        ),
        "opencl" => format!(
            "__kernel void by_hand{n}(__global {c}* restrict a, __global {c}* restrict b, int call) {{
             INT group = get_group_id(0), lane_x = get_local_id(0), lane_y = get_local_id(1);\n{place}{body}}}\n"
        ),
        "sycl" => format!(
            "class kernel{n}; extern \"C\" const char* by_hand{n}{ENTRY_PARAMETERS} {{
             {c} *__restrict a = ({c}*)arrays[0], *__restrict b = ({c}*)arrays[1];
             sycl::nd_range<2> range(sycl::range<2>(height, groups*width), sycl::range<2>(height, width));
             ((sycl::queue*)queue)->parallel_for<kernel{n}>(range, [=](sycl::nd_item<2> item) {{
             INT group = item.get_group(1), lane_x = item.get_local_id(1), lane_y = item.get_local_id(0);
             {place}{body}}}); return 0; }}\n"
        ),
        _ => format!(
            "extern \"C\" const char* by_hand{n}{ENTRY_PARAMETERS} {{ {c} *a = ({c}*)arrays[0], *b = ({c}*)arrays[1];
             #pragma omp target teams distribute parallel for collapse(2) is_device_ptr(a, b)
             for (long group = 0; group < groups; group++) for (long lane_y = 0; lane_y < {height}; lane_y++) {{
             #pragma omp simd
             for (long lane_x = 0; lane_x < {width}; lane_x++) {{\n{place}{body}}} }} return 0; }}\n"
        ),
    };
    let kernels: String = bodies.iter().enumerate().map(kernel).collect();
    let in_c = kernels.replace("INT", "const long").replace("REAL", &format!("const {c}")).replace("abs(", "fabs(");
    let max = "#define max(a, b) ((a) > (b) ? (a) : (b))\n";
    match backend {
        "wgpu" => format!(
            "{}override group_width: u32; override group_height: u32;
             @group(0) @binding(0) var<storage, read_write> a: array<{real}>;
             @group(0) @binding(1) var<storage, read_write> b: array<{real}>;\n{}",
            if real == Type::F64 { "enable wgpu_f64;" } else { "" },
            kernels.replace("INT", "let").replace("REAL", "let")
        ),
        "opencl" => in_c,
        "sycl" => format!(
            "#include <sycl/sycl.hpp>\n#pragma clang fp contract(fast)\n{max}namespace n{} {{ using sycl::fabs, sycl::sqrt;\n{in_c}}}",
            Key::new([&in_c])
        ),
        _ => format!(
            "#pragma clang fp contract(fast)\n{max}#define fabs __builtin_fabs\n#define sqrt __builtin_sqrt\n{in_c}"
        ),
    }
}

/// The best million cell updates a second of a few shapes of group, and the first variable's rms after all rounds.
pub fn fastest<L: Launcher>(launcher: &L, work: Work, cells: usize, steps: u64) -> Result<(f64, f64), Error> {
    let (grid, device) = (Grid::new(cells), launcher.device());
    let (real, fields) = (if device.has_f64 { Type::F64 } else { Type::F32 }, if work == Work::Euler { 5 } else { 1 });
    let (size, mut best, mut rms) = (real.bytes(), 0.0, 0.0);
    let mut start = vec![0; fields * grid.strides[3] * size];
    for (place, [x, y, z]) in grid.interior() {
        let (rho, p) = (1.0 + 0.2 * (TAU * (x + y + z)).sin(), 1.0 + 0.1 * (TAU * x).cos());
        let heat = [(PI * x).sin() * (PI * y).sin() * (PI * z).sin()];
        let gas = [rho, 0.3 * rho, 0.2 * rho, 0.1 * rho, p / 0.4 + 0.07 * rho];
        for (field, &value) in if work == Work::Euler { &gas[..] } else { &heat }.iter().enumerate() {
            let bits = Value::new(real, value).bits.to_le_bytes();
            start[(place + field * grid.strides[3]) * size..][..size].copy_from_slice(&bits[..size]);
        }
    }
    let bodies = if work == Work::Euler { vec![grid.ghosts(), grid.update(work)] } else { vec![grid.update(work)] };
    let entries: Vec<String> = (0..bodies.len()).map(|n| format!("by_hand{n}")).collect();
    for shape in [[cells, 4], [cells, 1], [16, 16]].into_iter().filter(|[w, h]| w * h <= device.group_threads as usize)
    {
        let code = Arc::new(launcher.build(&source(launcher.name(), real, cells, shape, &bodies), &entries)?);
        let [a, b, marker] = [start.len(), start.len(), 4].map(|bytes| launcher.allocate(bytes).map(Arc::new));
        let (arrays, marker, mut dispatches) = ([a?, b?], marker?, Vec::new());
        launcher.write(&arrays[0], &start)?;
        for (step, routine) in
            (0..steps as usize).flat_map(|step| (0..bodies.len()).map(move |routine| (step, routine)))
        {
            let views = [step, step + 1].map(|turn| View { memory: arrays[turn % 2].clone(), bytes: 0..start.len() });
            let groups = cells.pow(if routine + 1 == bodies.len() { 3 } else { 2 }) / shape[0] / shape[1];
            let dispatch = Dispatch { routine, views: views.into(), call: 0, groups, shape: shape.map(|n| n as i32) };
            dispatches.push(launcher.bind(&code, dispatch)?);
        }
        for _ in 0..ROUNDS {
            let started = Instant::now();
            // SAFETY: the groups divide the grid, and the kernels reach one ghost beyond it.
            unsafe { launcher.submit(&dispatches) }?;
            launcher.read(&marker, &mut [0; 4])?;
            best = f64::max(best, steps as f64 * cells.pow(3) as f64 / started.elapsed().as_secs_f64() / 1e6);
        }
        let mut end = vec![0; start.len()];
        launcher.read(&arrays[0], &mut end)?;
        let bits =
            |place: usize| end[place * size..][..size].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let squares = grid.interior().map(|(place, _)| Value { ty: real, bits: bits(place) }.to_f64().powi(2));
        rms = (squares.sum::<f64>() / cells.pow(3) as f64).sqrt();
    }
    Ok((best, rms))
}
