//! Every operation of `arith` and `math` in every type, on special and random values.

use patchflux::BackendKind;
use patchflux::mlir::{Array, Element};
use patchflux_tests::harness::seeds;
use patchflux_tests::lowered::{Lowered, parse_type};
use patchflux_tests::random::{generator, one_of};
use rand::Rng;

use crate::{SPECIAL, array, difference, parse, real_bits, run};

const COUNT: usize = 4099;
const INTEGERS: [&str; 9] = ["i1", "i5", "i8", "i16", "i24", "i32", "i50", "i64", "index"];
/// The error of the transcendentals, and of the C library's own.
const ULP: u64 = 6;

/// An operation on `%a` and `%b`, the type of its last result, and its tolerance.
type Line = (String, String, u64);

fn lines(names: &str, text: impl Fn(&str) -> String, result: &str, ulp: u64) -> Vec<Line> {
    names.split_whitespace().map(|name| (text(name), result.into(), ulp)).collect()
}

fn operand(element: Element, random: &mut impl Rng) -> u64 {
    let sign = one_of(random, &[-1.0, 1.0]);
    match (element, random.random_range(0..4)) {
        (Element::F32 | Element::F64, 0) => real_bits(element, sign * one_of(random, &SPECIAL)),
        (Element::F32 | Element::F64, 1) => real_bits(element, sign * random.random_range(0.0..7.0)),
        (Element::F32 | Element::F64, 2) => real_bits(element, sign * 2f64.powf(random.random_range(-12.0..12.0))),
        // Any number, but no signalling NaN, which the C library tells from others.
        (Element::F32, _) => (f32::from_bits(random.random()) + 0.0).to_bits().into(),
        (Element::F64, _) => (f64::from_bits(random.random()) + 0.0).to_bits(),
        (_, 0) => (1_u64 << random.random_range(0..element.bits())).wrapping_sub(random.random_range(0..2)),
        (_, 1 | 2) => (random.random::<i64>() >> random.random_range(0..64)) as u64,
        _ => random.random(),
    }
}

/// Compares all `lines` in one body, after a `preamble` that keeps their operands where the results are defined.
fn check(ty: &str, preamble: &str, lines: &[Line], backend: BackendKind) {
    let list = |item: &dyn Fn(usize, &str) -> String| {
        lines.iter().enumerate().map(|(n, line)| item(n, &line.1)).collect::<Vec<_>>().join(", ")
    };
    let (tensor, tensors) = (format!("tensor<{COUNT}x{ty}>"), list(&|_, ty| format!("tensor<{COUNT}x{ty}>")));
    let mut text = format!("func.func @all(%x: {tensor}, %y: {tensor}) -> ({tensors}) {{\n");
    text.extend(
        lines.iter().enumerate().map(|(n, line)| format!("%e{n} = tensor.empty() : tensor<{COUNT}x{}>\n", line.1)),
    );
    let maps = vec!["affine_map<(i) -> (i)>"; 2 + lines.len()].join(", ");
    text += &format!(
        "%r:{} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [\"parallel\"]}}\n\
         ins(%x, %y : {tensor}, {tensor}) outs({} : {tensors}) {{\n^bb0(%a: {ty}, %b: {ty}, {}):\n{preamble}\n",
        lines.len(),
        list(&|n, _| format!("%e{n}")),
        list(&|n, ty| format!("%o{n}: {ty}"))
    );
    for (n, (line, ..)) in lines.iter().enumerate() {
        text +=
            &format!("{}%v{n} = {line}\n", if line.contains("extended") { format!("%w{n}, ") } else { String::new() });
    }
    let (values, types) = (list(&|n, _| format!("%v{n}")), list(&|_, ty| ty.into()));
    text += &format!("linalg.yield {values} : {types}\n}} -> ({tensors})\n");
    text += &format!("return {} : {tensors}\n}}\n", list(&|n, _| format!("%r#{n}")));

    let (function, element) = (parse(&text, None), parse_type(ty).1);
    let (lowered, mut faults) = (Lowered::new(&text, &[&function], "-O0"), Vec::new());
    for seed in seeds(1) {
        let random = &mut generator(seed);
        let inputs: [Array; 2] = [(); 2].map(|()| array(element, &[COUNT], || operand(element, random)));
        let (found, (expected, _)) = (run(&function, &inputs, backend).results, lowered.run(&function, &inputs));
        for ((line, _, ulp), (found, expected)) in lines.iter().zip(found.iter().zip(&expected)) {
            faults.extend(difference(found, expected, *ulp).map(|fault| format!("seed {seed}, {line}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{backend:?}\n{}", faults.join("\n"));
}

#[test]
#[ignore = "needs MLIR 19, Clang and a C++ compiler"]
fn integer_operations_have_mlirs_bits() {
    for ty in INTEGERS {
        let bits = parse_type(ty).1.bits();
        let preamble = format!(
            "%zero = arith.constant 0 : {ty}\n%one = arith.constant 1 : {ty}\n%ones = arith.constant -1 : {ty}\n\
             %width = arith.constant {bits} : {ty}\n%count = arith.remui %b, %width : {ty}\n\
             %vanishes = arith.cmpi eq, %b, %zero : {ty}\n%u = arith.select %vanishes, %one, %b : {ty}\n\
             %negates = arith.cmpi eq, %u, %ones : {ty}\n%s = arith.select %negates, %one, %u : {ty}\n\
             %half = arith.shrsi %a, %one : {ty}\n"
        );
        let with = |other: &'static str| move |name: &str| format!("arith.{name} %a, {other} : {ty}");
        let mut all = lines("addi subi muli andi ori xori maxsi minsi maxui minui", with("%b"), ty, 0);
        all.extend(lines("shli shrsi shrui", with("%count"), ty, 0));
        all.extend(lines("divui remui ceildivui", with("%u"), ty, 0));
        let comparison = |name: &str| format!("arith.cmpi {name}, %a, %b : {ty}");
        all.extend(lines("eq ne slt sle sgt sge ult ule ugt uge", comparison, "i1", 0));
        if bits > 1 {
            all.extend(lines("divsi remsi floordivsi", with("%s"), ty, 0));
            // MLIR 19's expansion negates the dividend, which overflows for the lowest.
            all.extend(lines("ceildivsi", |name| format!("arith.{name} %half, %s : {ty}"), ty, 0));
        }
        let cast = |to: &'static str| move |name: &str| format!("arith.{name} %a : {ty} to {to}");
        for to in INTEGERS.into_iter().filter(|&to| to != ty) {
            let names = match parse_type(to).1.bits() {
                _ if [ty, to].contains(&"index") => "index_cast index_castui",
                more if more > bits => "extsi extui",
                _ => "trunci",
            };
            all.extend(lines(names, cast(to), to, 0));
        }
        if ty != "index" {
            all.extend(["f32", "f64"].into_iter().flat_map(|to| lines("sitofp uitofp", cast(to), to, 0)));
            all.extend(lines("mulsi_extended mului_extended", with("%b"), ty, 0));
            all.extend(lines("addui_extended", |name| with("%b")(name) + ", i1", "i1", 0));
            all.extend(lines("absi ctlz cttz ctpop", |name| format!("math.{name} %a : {ty}"), ty, 0));
        }
        if [8, 32].contains(&bits) {
            all.extend(lines("ipowi", |name| format!("math.{name} %u, %b : {ty}"), ty, 0));
        }
        check(ty, &preamble, &all, if ["i8", "i64"].contains(&ty) { BackendKind::Cpu } else { BackendKind::Reference });
    }
}

#[test]
#[ignore = "needs MLIR 19, Clang and a C++ compiler"]
fn real_operations_have_mlirs_bits_or_come_close() {
    for (ty, other, integer) in [("f32", "f64", "i32"), ("f64", "f32", "i64")] {
        // The remainders of `%a` are in range for each cast, and `%a` and `%b` are no two zeros.
        let preamble = format!(
            "%zero = arith.constant 0.0 : {ty}\n%one = arith.constant 1.0 : {ty}\n%huge = arith.constant 0x{:X} : {ty}\n\
             %size = math.absf %a : {ty}\n%is_finite = arith.cmpf olt, %size, %huge : {ty}\n\
             %finite = arith.select %is_finite, %a, %one : {ty}\n\
             %p7 = arith.constant 128.0 : {ty}\n%p19 = arith.constant 524288.0 : {ty}\n\
             %p32 = arith.constant 4294967296.0 : {ty}\n%p64 = arith.mulf %p32, %p32 : {ty}\n\
             %byte = arith.remf %finite, %p7 : {ty}\n%angle = arith.remf %a, %p19 : {ty}\n\
             %plain = math.absf %finite : {ty}\n%word = arith.remf %plain, %p32 : {ty}\n%long = arith.remf %plain, %p64 : {ty}\n\
             %small = arith.fptosi %byte : {ty} to i32\n\
             %vanishes = arith.cmpf oeq, %b, %zero : {ty}\n%c = arith.select %vanishes, %one, %b : {ty}\n",
            real_bits(parse_type(ty).1, f64::INFINITY)
        );
        let on = |operands: &'static str| move |name: &str| format!("{name} {operands} : {ty}");
        let cast =
            |from: &'static str, to: &'static str| move |name: &str| format!("arith.{name} {from} : {ty} to {to}");
        let mut exact = lines("arith.addf arith.subf arith.mulf arith.divf arith.remf", on("%a, %b"), ty, 0);
        exact.extend(lines("math.copysign", on("%b, %byte"), ty, 0));
        exact.extend(lines("arith.maximumf arith.minimumf arith.maxnumf arith.minnumf", on("%a, %c"), ty, 0));
        let roundings = "math.floor math.ceil math.trunc math.round math.roundeven";
        exact.extend(lines(&format!("arith.negf math.absf math.sqrt math.rsqrt {roundings}"), on("%a"), ty, 0));
        exact.extend(lines("math.fma", on("%a, %b, %byte"), ty, 0));
        exact.extend(lines("math.fpowi", |name| on("%b, %small")(name) + ", i32", ty, 0));
        let predicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true";
        exact.extend(lines(predicates, |name| format!("arith.cmpf {name}, %a, %b : {ty}"), "i1", 0));
        exact.extend(lines(if ty == "f32" { "extf" } else { "truncf" }, cast("%a", other), other, 0));
        exact.extend(lines("bitcast", cast("%finite", integer), integer, 0));
        for (name, from, to) in [
            ("fptosi", "%byte", "i8"),
            ("fptosi", "%word", "i64"),
            ("fptoui", "%word", "i32"),
            ("fptoui", "%long", "i64"),
        ] {
            exact.extend(lines(name, cast(from, to), to, 0));
        }
        check(ty, &preamble, &exact, if ty == "f32" { BackendKind::Cpu } else { BackendKind::Reference });

        let math = |operands| move |name: &str| format!("math.{}", on(operands)(name));
        let mut close =
            lines("exp exp2 log log2 log10 cbrt asin acos atan sinh cosh tanh asinh acosh atanh", math("%a"), ty, ULP);
        close.extend(lines("sin cos tan", math("%angle"), ty, ULP));
        close.extend(lines("powf atan2", math("%a, %b"), ty, ULP));
        close.extend(lines("erf", math("%a"), ty, ULP));
        check(ty, &preamble, &close, BackendKind::Reference);
    }
}

/// MLIR lowers these two as they are spelled, which loses what they are for. Nor does it fix the sign of a zero.
#[test]
#[ignore = "needs MLIR 19"]
fn what_mlir_lowers_loosely_follows_the_definition() {
    let text = "!t = tensor<?xf64>
        func.func @f(%x: !t, %y: !t) -> (!t, !t, !t, !t) {
          %0 = math.expm1 %x : !t
          %1 = math.log1p %x : !t
          %2 = arith.maximumf %x, %y : !t
          %3 = arith.minimumf %x, %y : !t
          return %0, %1, %2, %3 : !t, !t, !t, !t
        }";
    let x: Vec<f64> = SPECIAL.iter().flat_map(|&number| [number, -number]).collect();
    let each =
        |function: fn(f64) -> f64| Array::new(&[x.len()], &x.iter().map(|&x| function(x)).collect::<Vec<_>>()).unwrap();
    let results = run(&parse(text, None), &[each(|x| x), each(|x| -x)], BackendKind::Reference).results;
    crate::assert_agree(&results, &[each(f64::exp_m1), each(f64::ln_1p), each(f64::abs), each(|x| -x.abs())], 2, "f");
}
