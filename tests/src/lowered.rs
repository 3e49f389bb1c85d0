//! MLIR functions as MLIR's own passes lower them and Clang compiles them, to compare imported ones with.

use std::fs;
use std::process::Command;

use libloading::Library;
use patchflux::mlir::{Array, Element, Function};

const PASSES: &str = "builtin.module(transform-interpreter,test-transform-dialect-erase-schedule,inline,lower-affine,\
    convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops},\
    canonicalize,cse,canonicalize,convert-linalg-to-loops,expand-strided-metadata,lower-affine,convert-math-to-funcs,\
    arith-expand,convert-scf-to-cf,convert-math-to-llvm,convert-math-to-libm,convert-arith-to-llvm,\
    finalize-memref-to-llvm,convert-func-to-llvm,convert-cf-to-llvm,reconcile-unrealized-casts)";

/// Takes apart the operations that have no lowering of their own.
const DECOMPOSITION: &str = r#"
transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
  %s = transform.structured.match ops{["linalg.softmax"]} in %root : (!transform.any_op) -> !transform.any_op
  transform.foreach %s : !transform.any_op {
  ^bb0(%one: !transform.any_op):
    transform.structured.decompose_interface %one : (!transform.any_op) -> !transform.any_op
  }
  %p = transform.structured.match ops{["tensor.pack"]} in %root : (!transform.any_op) -> !transform.op<"tensor.pack">
  transform.structured.lower_pack %p : (!transform.op<"tensor.pack">)
    -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
  %u = transform.structured.match ops{["tensor.unpack"]} in %root : (!transform.any_op) -> !transform.op<"tensor.unpack">
  transform.structured.lower_unpack %u : (!transform.op<"tensor.unpack">) -> (!transform.op<"tensor.empty">,
    !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
  %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
  transform.apply_patterns to %f { transform.apply_patterns.tensor.decompose_concat } : !transform.any_op
  transform.yield
}"#;

/// The one function of MLIR's runtime that is needed, which Debian's tools lack.
const STRIDED_COPY: &str = "
struct Any { long rank; long* words; };
static void copy(long bytes, long rank, long axis, long* a, long* b, char* from, char* to) {
  if (axis == rank) { __builtin_memcpy(to, from, bytes); return; }
  for (long i = 0; i < a[3 + axis]; i++)
    copy(bytes, rank, axis + 1, a, b, from + i * bytes * a[3 + rank + axis], to + i * bytes * b[3 + rank + axis]);
}
void memrefCopy(long bytes, struct Any* from, struct Any* to) {
  long *a = from->words, *b = to->words;
  copy(bytes, from->rank, 0, a, b, (char*)a[1] + bytes * a[2], (char*)b[1] + bytes * b[2]);
}";

/// Some functions of one text, compiled.
pub struct Lowered(Library);

/// The sizes of a type, with `None` for dynamic ones, and its elements' type.
pub fn parse_type(ty: &str) -> (Vec<Option<usize>>, Element) {
    let ty = ty.trim_start_matches("tensor<").trim_end_matches('>').replace("index", "i");
    let mut words: Vec<&str> = ty.split('x').collect();
    let element = match words.pop().unwrap() {
        "f32" => Element::F32,
        "f64" => Element::F64,
        "i" => Element::Index,
        integer => Element::Integer(integer[1..].parse().unwrap()),
    };
    (words.iter().map(|size| size.parse().ok()).collect(), element)
}

/// A function that passes scalars as tensors, and takes the addresses of its arguments' and its results' descriptors.
fn wrapper(function: &Function) -> (String, String) {
    let (name, arguments, results) = (function.name(), function.argument_types(), function.result_types());
    let boxed = |ty: &String| if ty.starts_with("tensor") { ty.clone() } else { format!("tensor<{ty}>") };
    let list = |count: usize, item: &dyn Fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(", ");
    let returned = list(results.len(), &|n| boxed(&results[n]));
    let taken = list(arguments.len(), &|n| format!("%a{n}: {}", boxed(&arguments[n])));
    let mut text =
        format!("func.func @{name}_boxed({taken}) -> ({returned}) attributes {{llvm.emit_c_interface}} {{\n");
    for (n, ty) in arguments.iter().enumerate() {
        text += &match boxed(ty) == *ty {
            true => format!("%b{n} = tensor.cast %a{n} : {ty} to {ty}\n"),
            false => format!("%b{n} = tensor.extract %a{n}[] : tensor<{ty}>\n"),
        };
    }
    let (given, count) = (list(arguments.len(), &|n| format!("%b{n}")), results.len());
    text += &format!("%r:{count} = call @{name}({given}) : ({}) -> ({})\n", arguments.join(", "), results.join(", "));
    for (n, ty) in results.iter().enumerate() {
        text += &match boxed(ty) == *ty {
            true => format!("%s{n} = tensor.cast %r#{n} : {ty} to {ty}\n"),
            false => format!("%s{n} = tensor.from_elements %r#{n} : tensor<{ty}>\n"),
        };
    }
    let (pointers, passed) = (", void*".repeat(arguments.len()), list(1 + arguments.len(), &|n| format!("all[{n}]")));
    let entry = format!("_mlir_ciface_{name}_boxed");
    let caller = format!("\nvoid {entry}(void*{pointers}); void call_{name}(void** all) {{ {entry}({passed}); }}");
    (text + &format!("return {} : {returned}\n}}\n", list(count, &|n| format!("%s{n}"))), caller)
}

impl Lowered {
    /// Compiles the `functions` of `text` with Clang's `flags`.
    pub fn new(text: &str, functions: &[&Function], flags: &str) -> Self {
        let (folder, wrappers) = (tempfile::tempdir().unwrap(), functions.iter().map(|function| wrapper(function)));
        let (wrappers, callers): (String, String) = wrappers.unzip();
        // Aliases come before the module, and resources after it.
        let (aliases, rest) = text.split_at(text.find("func.func").unwrap());
        let (body, resources) = rest.split_at(rest.find("{-#").unwrap_or(rest.len()));
        let module =
            format!("module attributes {{transform.with_named_sequence}} {{\n{body}{wrappers}{DECOMPOSITION}}}");
        fs::write(folder.path().join("a.mlir"), [aliases, &module, resources].join("\n")).unwrap();
        fs::write(folder.path().join("a.c"), [STRIDED_COPY, &callers].concat()).unwrap();
        let run = |command: &str, last: &str| {
            let mut words = command.split_whitespace().chain([last]);
            let output = Command::new(words.next().unwrap()).args(words).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
        };
        run("mlir-opt-19 a.mlir -o b.mlir --pass-pipeline", PASSES);
        run("mlir-translate-19 --mlir-to-llvmir b.mlir -o", "a.ll");
        run(&format!("clang-19 {flags} -w -shared -fPIC -Wl,-Bsymbolic a.ll a.c -lm -o"), "a.so");
        // SAFETY: the library has just been compiled, and has no initialisers.
        Self(unsafe { Library::new(folder.path().join("a.so")) }.unwrap())
    }

    /// The results of one of its functions, and the seconds that the call took. What it allocates is not freed.
    pub fn run(&self, function: &Function, inputs: &[Array]) -> (Vec<Array>, f64) {
        function.check_inputs(inputs, &[]).unwrap();
        // The function may write to its arguments.
        let mut copies: Vec<Vec<u8>> = inputs.iter().map(|input| [input.bytes(), &[0; 8]].concat()).collect();
        let descriptor = |(input, copy): (&Array, &mut Vec<u8>)| {
            let (shape, address) = (input.shape(), copy.as_mut_ptr().expose_provenance());
            let strides = (0..shape.len()).map(|axis| shape[axis + 1..].iter().product());
            [address, address, 0].into_iter().chain(shape.iter().copied()).chain(strides).collect::<Vec<usize>>()
        };
        let types: Vec<_> = function.result_types().iter().map(|ty| parse_type(ty)).collect();
        let mut descriptors = vec![vec![0; types.iter().map(|(sizes, _)| 3 + 2 * sizes.len()).sum()]];
        descriptors.extend(inputs.iter().zip(&mut copies).map(descriptor));
        let addresses: Vec<*mut usize> = descriptors.iter_mut().map(Vec::as_mut_ptr).collect();
        let (symbol, started) = (format!("call_{}", function.name()), std::time::Instant::now());
        // SAFETY: `wrapper` gave the symbol this type, and the descriptors are those of the function's own types.
        unsafe {
            self.0.get::<unsafe extern "C" fn(*const *mut usize)>(symbol.as_bytes()).unwrap()(addresses.as_ptr())
        };
        let (seconds, mut words) = (started.elapsed().as_secs_f64(), &descriptors[0][..]);

        let result = |(sizes, element): &(Vec<Option<usize>>, Element)| {
            let (own, width) = (words.split_off(..3 + 2 * sizes.len()).unwrap(), element.bytes());
            let ((shape, strides), mut bytes) = (own[3..].split_at(sizes.len()), Vec::new());
            for place in 0..shape.iter().product() {
                let step = |(at, rest): (usize, usize), (size, stride): (&usize, &usize)| {
                    (at.wrapping_add(stride.wrapping_mul(rest % size)), rest / size)
                };
                let (at, _) = shape.iter().zip(strides).rfold((own[2], place), step);
                let (first, mut bits) = (std::ptr::with_exposed_provenance::<u8>(own[1] + at * width), [0; 8]);
                // SAFETY: the descriptor's strides stay inside memory that is still there.
                bits[..width].copy_from_slice(unsafe { std::slice::from_raw_parts(first, width) });
                // LLVM leaves the bits above a narrow integer open.
                let unused = 64 - element.bits();
                let extended = i64::from_le_bytes(bits) << unused >> unused & if unused == 63 { 1 } else { -1 };
                bytes.extend(&extended.to_le_bytes()[..width]);
            }
            Array::from_bytes(*element, shape, bytes).unwrap()
        };
        (types.iter().map(result).collect(), seconds)
    }
}
