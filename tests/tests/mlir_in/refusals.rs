//! What is refused names its cause and its place.

use patchflux::mlir::{self, Array, Function};
use patchflux::{BackendKind, Error, Options};
use patchflux_tests::random::generator;

use crate::{inputs, parse};

fn refusal(text: &str, words: &str) -> String {
    let options = Options { backend: BackendKind::Reference, ..Options::default() };
    let run = |function: Function| mlir::run(&function, &inputs(&function, words, &mut generator(0)), &options);
    match Function::parse("test.mlir", text, None).map_err(Error::from).and_then(run) {
        Err(error) if error.exit_status() == 2 => error.to_string(),
        other => panic!("{text}\n{other:?}"),
    }
}

#[test]
#[ignore = "needs mlir-opt"]
fn an_operation_that_cannot_run_is_named_with_its_line() {
    let in_body = |body: &str| format!("tensor.generate %n {{ ^bb0(%i: index): {body} tensor.yield %x : f32 }} : !t");
    for (operation, expected) in [
        ("\"my.thing\"(%a) : (!t) -> !t".into(), "the operation `my.thing` is not supported"),
        ("linalg.nonesuch %a : !t".into(), "linalg.nonesuch"),
        ("arith.addf %a, %n : !t".into(), "'%n'"),
        ("scf.execute_region -> !t { scf.yield %a : !t }".into(), "`scf.execute_region` is not supported"),
        (in_body("%v = tensor.extract %a[%i] : !t %h = arith.truncf %v : f32 to f16 %x = arith.extf %h : f16 to f32"), "`f16`"),
        (in_body("%k = arith.muli %i, %i : index %x = tensor.extract %a[%k] : !t"), "must be affine"),
        (in_body("%x = tensor.extract %a[%i] : !t"), "`tensor.extract`: subscript 0 leaves the shape [5]"),
        ("func.call @outside(%a) : (!t) -> !t".into(), "`outside` has no body"),
        ("func.call @main(%a, %b, %n) : (!t, !t, index) -> !t".into(), "nested more than"),
        ("arith.addf %a, %b : !t".into(), "`arith.addf`: operands 0 and 1 have the shapes [5] and [6]"),
        ("linalg.conv_1d ins(%a, %b : !t, !t) outs(%a : !t) -> !t".into(), "axis 0 is too short"),
        ("tensor.extract_slice %a[1] [%n] [1] : !t to !t".into(), "does not fit in the shape [5]"),
        ("tensor.insert_slice %a into %b[0] [%one] [1] : !t into !t".into(), "no slice of [1]"),
        ("tensor.empty(%huge) : !t".into(), "beyond the limit"),
        ("scf.for %i = %one to %n step %none iter_args(%u = %a) -> !t { %v = arith.addf %u, %a : !t scf.yield %v : !t }".into(), "steps of 0"),
        ("arith.constant dense_resource<lost> : tensor<2xf32> %s = tensor.cast %r : tensor<2xf32> to !t".into(), "`lost`"),
    ] {
        let operation: String = operation;
        let result = if operation.contains("%s =") { "%s" } else { "%r" };
        let text = format!(
            "!t = tensor<?xf32> func.func private @outside(!t) -> !t
             func.func @main(%a: !t, %b: !t, %n: index) -> !t {{ %one = arith.constant 1 : index
             %huge = arith.constant 4611686018427387904 : index %none = arith.shrui %one, %n : index
             %r = {operation}
             return {result} : !t }}"
        );
        let message = refusal(&text, "5 6 =7");
        assert!(message.starts_with("test.mlir:") && message.contains(expected), "{operation}\n{message}");
        assert!(message.starts_with("test.mlir:4:") || expected.contains("nested"), "{message}");
    }
}

#[test]
#[ignore = "needs mlir-opt"]
fn a_front_ends_locations_modules_and_resources_are_read() {
    let text = r#"
        #place = loc("model.py":31:7)
        module @"a model" attributes {torch.name = "x, \"y\" -> {z"} { module {
          func.func @forward(%x: tensor<2xf32> {my.name = "x"}, %n: i32) -> tensor<2xf32> {
            %w = arith.constant dense_resource<weights> : tensor<2xf32>
            %five = arith.constant 5 : i32
            %q = arith.divsi %five, %n : i32 loc(fused["block"(#place), unknown])
            %c = arith.sitofp %q : i32 to f32
            %s = tensor.splat %c : tensor<2xf32>
            %y = math.fma %x, %w, %s fastmath<fast> : tensor<2xf32>
            return %y : tensor<2xf32>
          }
        } }
        {-# dialect_resources: { builtin: { weights: "0x040000000000004000004040" } } #-}"#;
    assert_eq!(refusal(text, "_ =0"), "model.py:31:7: `arith.divsi`: it divides by zero");
    let inputs = [Array::new(&[2], &[1.0_f32, 10.0]).unwrap(), Array::new(&[], &[2_i32]).unwrap()];
    let results = crate::run(&parse(text, None), &inputs, BackendKind::Reference).results;
    assert_eq!(results[0].to_vec(), Some(vec![4.0_f32, 32.0]));
}

#[test]
#[ignore = "needs mlir-opt"]
fn inputs_of_the_wrong_number_type_or_shape_are_refused() {
    let function = parse("func.func @f(%a: tensor<?x2xf32>,\n%n: i4) -> i4 { return %n : i4 }", None);
    let reals = |shape: &[usize]| Array::new(shape, &vec![0.0_f32; shape.iter().product()]).unwrap();
    let byte = |number: i8| Array::new(&[], &[number]).unwrap();
    for (inputs, expected) in [
        (vec![reals(&[3, 2])], "test.mlir:1:1: `@f` takes (tensor<?x2xf32>, i4), but the inputs number 1"),
        (
            vec![reals(&[2, 3]), byte(0)],
            "test.mlir:1:14: argument 0 of `@f` is tensor<?x2xf32>, but input 0 is tensor<2x3xf32>",
        ),
        (vec![reals(&[2]), byte(0)], "input 0 is tensor<2xf32>"),
        (vec![Array::new(&[1, 2], &[0.0; 2]).unwrap(), byte(0)], "input 0 is tensor<1x2xf64>"),
        (
            vec![reals(&[3, 2]), byte(16)],
            "test.mlir:2:1: argument 1 of `@f` is i4, but input 1 has a number of more than 4",
        ),
    ] {
        let message = function.check_inputs(&inputs, &[]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!([-8, 15].into_iter().all(|number| function.check_inputs(&[reals(&[0, 2]), byte(number)], &[]).is_ok()));
}

#[test]
#[ignore = "needs mlir-opt"]
fn a_text_without_one_function_to_run_is_refused() {
    assert!(refusal("", "").contains("no `func.func`"));
    assert!(refusal("func.func @f() { return } func.func @g() { return }", "").contains("--function"));
    assert!(refusal(&"module {\n".repeat(100_000), "").starts_with("test.mlir:101: brackets"));
    let jumps = "func.func @f(%n: i32) -> i32 {\ncf.br ^next(%n : i32)\n^next(%m: i32):\nreturn %m : i32\n}";
    assert_eq!(refusal(jumps, ""), "test.mlir:2:1: the operation `cf.br` is not supported");
    assert!(refusal("func.func @f(%m: memref<4xf32>) { return }", "").contains("the type `memref<4xf32>` is not"));
}
