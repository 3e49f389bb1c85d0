//! The command that runs an MLIR function.

use std::fs;
use std::process::Command;

use crate::{Desk, assert_mentions, finish, reply};

const FUNCTION: &str =
    "\u{feff}func.func @scale(%a: tensor<?x3xf64>, %n: i8) -> (tensor<3x?xf64>, i8, tensor<?x3xi1>) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %a, %c0 : tensor<?x3xf64>
  %factor = arith.uitofp %n : i8 to f64
  %factors = tensor.splat %factor[%rows] : tensor<?x3xf64>
  %scaled = arith.mulf %a, %factors : tensor<?x3xf64>
  %e = tensor.empty(%rows) : tensor<3x?xf64>
  %t = linalg.transpose ins(%scaled : tensor<?x3xf64>) outs(%e : tensor<3x?xf64>) permutation = [1, 0]
  %grew = arith.cmpf ogt, %scaled, %a : tensor<?x3xf64>
  return %t, %n, %grew : tensor<3x?xf64>, i8, tensor<?x3xi1>
}";

const INPUTS: &str = "
a = np.array([[0.1, -2, 3], [4, 0, 1e-300]])
np.save('a', a), np.save('odd', np.asfortranarray(a.astype('>f8'))), np.save('n', np.uint8(200))
np.save('single', a.astype('f4')), np.save('wide', a.T), np.save('complex', a * 1j)";

const RESULTS: &str = "
a, (t, n, grew) = np.load('a.npy'), (np.load(f'out/{number}.npy') for number in range(3))
assert t.flags.c_contiguous and np.array_equal(t, 200 * a.T)
assert (n.shape, n.dtype, n) == ((), np.int8, -56)
assert grew.dtype == bool and np.array_equal(grew, a > 0)";

fn python(desk: &Desk, script: &str) {
    finish(Command::new("python3").arg("-c").arg(format!("import numpy as np{script}")).current_dir(&desk.0), 0);
}

/// A folder with `scale.mlir`, and inputs for it.
pub fn desk_with_function() -> Desk {
    let desk = Desk::with("");
    fs::write(desk.path("scale.mlir"), FUNCTION.replace('\n', "\r\n")).unwrap();
    python(&desk, INPUTS);
    desk
}

#[test]
#[ignore = "needs mlir-opt, and python3 with numpy"]
fn numpy_gives_the_inputs_and_reads_the_results() {
    let desk = desk_with_function();
    let mlir = |arguments: &str, status| {
        reply(&finish(&mut desk.command(&format!("mlir {arguments} --backend reference --json")), status))
    };

    let summary = mlir("scale.mlir --input a.npy n.npy --out out", 0);
    assert_eq!((&summary["function"], &summary["results"][0]["shape"][1]), (&"scale".into(), &2.into()));
    python(&desk, RESULTS);
    assert_mentions(&mlir("scale.mlir --input a.npy n.npy --out out", 2), "already holds results");
    mlir("scale.mlir --input odd.npy --input n.npy --out out --force", 0);
    python(&desk, RESULTS);

    fs::write(desk.path("other.mlir"), FUNCTION.replace("arith.uitofp %n : i8 to", "\"my.cast\"(%n) : (i8) ->"))
        .unwrap();
    for (arguments, words) in [
        ("other.mlir", "other.mlir:4:13: the operation `my.cast` is not supported"),
        (
            "scale.mlir --input single.npy n.npy",
            "scale.mlir:1:18: argument 0 of `@scale` is tensor<?x3xf64>, but single",
        ),
        ("scale.mlir --input wide.npy n.npy", "wide.npy is tensor<3x2xf64>"),
        ("scale.mlir --input complex.npy n.npy", "complex.npy: its type is `<c16`"),
        ("scale.mlir --input scale.mlir n.npy", "no `.npy` file"),
        ("scale.mlir --function shift", "no function `shift`"),
    ] {
        assert_mentions(&mlir(&format!("{arguments} --out out --force"), 2), words);
    }
    assert_eq!(desk.list("out"), ["0.npy", "1.npy", "2.npy", "summary.json"]);

    let without_tools = finish(desk.command("mlir scale.mlir --json").env("PATH", ""), 4);
    assert_mentions(&reply(&without_tools), "apt install mlir-19-tools");
}
