//! Random functions. Their tensors have few shapes and many uses, so that buffers are shared in every way.

use patchflux::BackendKind;
use patchflux_tests::harness::seeds;
use patchflux_tests::lowered::Lowered;
use patchflux_tests::random::{generator, one_of};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::{assert_agree, inputs, parse, run};

const SIZES: [usize; 3] = [4, 6, 8];

/// A matrix's name and shape.
type Matrix = (String, [usize; 2]);

struct Writer {
    random: ChaCha8Rng,
    element: &'static str,
    text: String,
    /// The matrices in scope, and the counters of the loops.
    matrices: Vec<Matrix>,
    counters: Vec<String>,
    names: usize,
    /// Whether all that enters or leaves a region is copied first, which changes no value.
    copies: bool,
}

impl Writer {
    fn ty(&self, [rows, columns]: [usize; 2]) -> String {
        format!("tensor<{rows}x{columns}x{}>", self.element)
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn line(&mut self, line: String) -> String {
        let name = self.name();
        self.text += &format!("{name} = {line}\n");
        name
    }

    fn passed(&mut self, name: String, shape: [usize; 2]) -> String {
        let copy = format!("bufferization.alloc_tensor() copy({name}) : {}", self.ty(shape));
        if self.copies { self.line(copy) } else { name }
    }

    fn arithmetic(&mut self) -> String {
        let name = one_of(&mut self.random, &["add", "sub", "sub", "mul"]);
        format!("arith.{name}{}", &self.element[..1])
    }

    fn scalar(&mut self) -> String {
        let (number, element) = (self.random.random_range(0..2), self.element);
        self.line(format!("arith.constant {number}{} : {element}", if element.starts_with('f') { ".5" } else { "3" }))
    }

    /// An index up to `most`, which may change from turn to turn.
    fn offset(&mut self, most: usize) -> String {
        let fixed = self.random.random_range(0..=most);
        match self.counters.last().cloned().filter(|_| self.random.random_bool(0.2)) {
            Some(counter) => {
                self.line(format!("affine.apply affine_map<(i) -> ((i + {fixed}) mod {})>({counter})", most + 1))
            }
            None => fixed.to_string(),
        }
    }

    fn window(&mut self, part: [usize; 2], whole: [usize; 2]) -> String {
        let steps = [0, 1].map(|n| if 2 * part[n] <= whole[n] { self.random.random_range(1..3) } else { 1 });
        let [row, column] = [0, 1].map(|n| self.offset(whole[n] - 1 - (part[n] - 1) * steps[n]));
        format!("[{row}, {column}] {part:?} {steps:?}")
    }

    /// Mostly a recent one.
    fn any(&mut self) -> Matrix {
        let back = if self.random.random() { 3 } else { self.matrices.len() };
        self.matrices[self.matrices.len() - 1 - self.random.random_range(0..back)].clone()
    }

    /// A matrix of this shape: one in scope, a slice of one, or a fill.
    fn shaped(&mut self, shape: [usize; 2]) -> String {
        for attempt in 0..8 {
            let (name, own) = self.any();
            if own == shape {
                return name;
            }
            if attempt > 1 && own[0] >= shape[0] && own[1] >= shape[1] {
                let (window, from, to) = (self.window(shape, own), self.ty(own), self.ty(shape));
                return self.line(format!("tensor.extract_slice {name}{window} : {from} to {to}"));
            }
        }
        let (value, ty) = (self.scalar(), self.ty(shape));
        let empty = self.line(format!("tensor.empty() : {ty}"));
        self.line(format!("linalg.fill ins({value} : {}) outs({empty} : {ty}) -> {ty}", self.element))
    }

    /// One that is computed from two of its shape.
    fn mixed(&mut self, shape: [usize; 2]) -> String {
        let (operation, a, b, ty) = (self.arithmetic(), self.shaped(shape), self.shaped(shape), self.ty(shape));
        self.line(format!("{operation} {a}, {b} : {ty}"))
    }

    fn operation(&mut self, depth: usize) {
        let ((a, shape @ [rows, columns]), size) = (self.any(), one_of(&mut self.random, &SIZES));
        let (ty, element) = (self.ty(shape), self.element);
        let (line, shape) = match self.random.random_range(0..if depth < 2 { 12 } else { 9 }) {
            0 | 1 => (format!("{} {a}, {} : {ty}", self.arithmetic(), self.mixed(shape)), shape),
            2 => {
                let (out, turned) = (self.shaped([columns, rows]), self.ty([columns, rows]));
                (
                    format!("linalg.transpose ins({a} : {ty}) outs({out} : {turned}) permutation = [1, 0]"),
                    [columns, rows],
                )
            }
            3 => {
                let [(b, right), (c, sum)] =
                    [[columns, size], [rows, size]].map(|own| (self.shaped(own), self.ty(own)));
                (format!("linalg.matmul ins({a}, {b} : {ty}, {right}) outs({c} : {sum}) -> {sum}"), [rows, size])
            }
            4 | 5 => {
                let part = shape.map(|size| one_of(&mut self.random, &SIZES).min(size));
                let b = if self.random.random() { self.shaped(part) } else { self.mixed(part) };
                (
                    format!(
                        "tensor.insert_slice {b} into {a}{} : {} into {ty}",
                        self.window(part, shape),
                        self.ty(part)
                    ),
                    shape,
                )
            }
            6 => {
                let (part, value) = (shape.map(|size| size - 2), self.scalar());
                let (b, from) =
                    (if self.random.random() { self.shaped(part) } else { self.mixed(part) }, self.ty(part));
                let body = format!("{{\n^bb0(%i: index, %j: index):\ntensor.yield {value} : {element}\n}}");
                (format!("tensor.pad {b} low[1, 1] high[1, 1] {body} : {from} to {ty}"), shape)
            }
            7 => {
                let (flat, turned) = (format!("tensor<{}x{element}>", rows * columns), [columns, rows]);
                let all = self.line(format!("tensor.collapse_shape {a} [[0, 1]] : {ty} into {flat}"));
                (
                    format!(
                        "tensor.expand_shape {all} [[0, 1]] output_shape {turned:?} : {flat} into {}",
                        self.ty(turned)
                    ),
                    turned,
                )
            }
            8 => {
                let (b, out, row) = (self.shaped(shape), self.shaped(shape), format!("tensor<{columns}x{element}>"));
                let first = self.line(format!("tensor.extract_slice {b}[1, 0] [1, {columns}] [1, 1] : {ty} to {row}"));
                let join = format!("arith.add{}", &element[..1]);
                let sums = self
                    .line(format!("linalg.reduce {{{join}}} ins({a} : {ty}) outs({first} : {row}) dimensions = [0]"));
                (format!("linalg.broadcast ins({sums} : {row}) outs({out} : {ty}) dimensions = [0]"), shape)
            }
            9 => return self.branch(&a, shape, depth),
            _ => return self.repeat(a, shape, depth),
        };
        let name = self.line(line);
        self.matrices.push((name, shape));
    }

    /// Some operations in a scope of their own, which yields two matrices of `shape`.
    fn region(&mut self, arguments: Vec<Matrix>, shape: [usize; 2], depth: usize) {
        let outer = self.matrices.len();
        self.matrices.extend(arguments);
        (0..self.random.random_range(1..4)).for_each(|_| self.operation(depth + 1));
        let (a, b, ty) = (self.shaped(shape), self.shaped(shape), self.ty(shape));
        let [a, b] = [a, b].map(|name| self.passed(name, shape));
        self.text += &format!("scf.yield {a}, {b} : {ty}, {ty}\n}}\n");
        self.matrices.truncate(outer);
    }

    fn branch(&mut self, a: &str, shape: [usize; 2], depth: usize) {
        let (ty, element) = (self.ty(shape), self.element);
        let [x, y] = ["%c0", "%c1"].map(|row| self.line(format!("tensor.extract {a}[{row}, %c1] : {ty}")));
        let comparison = if element.starts_with('f') { "cmpf olt" } else { "cmpi slt" };
        let (holds, name) = (self.line(format!("arith.{comparison}, {x}, {y} : {element}")), self.name());
        self.text += &format!("{name}:2 = scf.if {holds} -> ({ty}, {ty}) {{\n");
        self.region(Vec::new(), shape, depth);
        self.text += "else {\n";
        self.region(Vec::new(), shape, depth);
        self.matrices.extend([0, 1].map(|n| (format!("{name}#{n}"), shape)));
    }

    fn repeat(&mut self, a: String, shape: [usize; 2], depth: usize) {
        let (b, ty, turns) = (self.shaped(shape), self.ty(shape), one_of(&mut self.random, &[0, 1, 2, 7, 12]));
        let [a, b] = [a, b].map(|name| self.passed(name, shape));
        let (turns, [name, counter, x, y]) =
            (self.line(format!("arith.constant {turns} : index")), [(); 4].map(|()| self.name()));
        self.text += &format!(
            "{name}:2 = scf.for {counter} = %c0 to {turns} step %c1 iter_args({x} = {a}, {y} = {b}) -> ({ty}, {ty}) {{\n"
        );
        self.counters.push(counter);
        self.region(vec![(x, shape), (y, shape)], shape, depth);
        self.counters.pop();
        self.matrices.extend([0, 1].map(|n| (format!("{name}#{n}"), shape)));
    }
}

fn function(seed: u64, copies: bool) -> String {
    let mut random = generator(seed);
    let element = one_of(&mut random, &["f32", "f64", "i16", "i32", "i64"]);
    let matrices: Vec<Matrix> =
        (0..3).map(|n| (format!("%a{n}"), [(); 2].map(|()| one_of(&mut random, &SIZES)))).collect();
    let text = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n".into();
    let mut writer =
        Writer { random, element, text, matrices: matrices.clone(), counters: Vec::new(), names: 0, copies };
    (0..8).for_each(|_| writer.operation(0));
    let results = [writer.any(), writer.any(), writer.matrices[writer.matrices.len() - 1].clone()];
    let (names, types) = (results.each_ref().map(|own| &own.0[..]), results.each_ref().map(|own| writer.ty(own.1)));
    let arguments: Vec<String> =
        matrices.iter().map(|(name, shape)| format!("{name}: {}", writer.ty(*shape))).collect();
    let (arguments, names, types, body) = (arguments.join(", "), names.join(", "), types.join(", "), writer.text);
    format!("func.func @seed{seed}({arguments}) -> ({types}) {{\n{body}return {names} : {types}\n}}\n")
}

#[test]
#[ignore = "needs MLIR 19, Clang and a C++ compiler"]
fn random_programs_give_the_answers_of_mlirs_own_lowering() {
    for seeds in seeds(40).collect::<Vec<_>>().chunks(20) {
        let texts: Vec<String> = seeds.iter().map(|&seed| function(seed, false)).collect();
        let functions: Vec<_> = texts.iter().map(|text| parse(text, None)).collect();
        // Without the copies, MLIR 19's bufferization lets some loops change a tensor that is still needed.
        let copying: String = seeds.iter().map(|&seed| function(seed, true)).collect();
        let lowered = Lowered::new(&copying, &functions.iter().collect::<Vec<_>>(), "-O0");
        for ((&seed, function), text) in seeds.iter().zip(&functions).zip(&texts) {
            let inputs = inputs(function, "", &mut generator(seed));
            let backend = if seed % 10 == 0 { BackendKind::Cpu } else { BackendKind::Reference };
            assert_agree(&run(function, &inputs, backend).results, &lowered.run(function, &inputs).0, 0, text);
        }
    }
}
