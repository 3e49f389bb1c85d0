// Element-wise operations, broadcasts, transposes, reductions and constants.
#same = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
#none = affine_map<(i, j) -> ()>
!grid = tensor<5x19xf64>

// run: _ 37 37
func.func @axpy(%a: f32, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.map ins(%x, %y : tensor<?xf32>, tensor<?xf32>) outs(%y : tensor<?xf32>) (%u: f32, %v: f32) {
    %p = arith.mulf %a, %u : f32
    %s = arith.addf %p, %v : f32
    linalg.yield %s : f32
  }
  return %r : tensor<?xf32>
}

// run:
func.func @named_element_wise(%a: !grid, %b: !grid) -> (!grid, !grid) {
  %e = tensor.empty() : !grid
  %0 = linalg.add ins(%a, %b : !grid, !grid) outs(%e : !grid) -> !grid
  %1 = linalg.mul ins(%0, %a : !grid, !grid) outs(%e : !grid) -> !grid
  %2 = linalg.max ins(%1, %b : !grid, !grid) outs(%e : !grid) -> !grid
  %3 = linalg.abs ins(%2 : !grid) outs(%a : !grid) -> !grid
  %4 = linalg.elemwise_binary {fun = #linalg.binary_fn<div>} ins(%3, %0 : !grid, !grid) outs(%e : !grid) -> !grid
  %5 = linalg.copy ins(%4 : !grid) outs(%e : !grid) -> !grid
  return %5, %0 : !grid, !grid
}

// run:
func.func @arithmetic_on_tensors(%a: !grid, %b: !grid, %flag: i1) -> (tensor<5x19xi1>, tensor<5x19xf32>, !grid) {
  %half = arith.constant dense<0.5> : !grid
  %m = arith.cmpf ogt, %a, %half : !grid
  %s = arith.select %m, %a, %b : tensor<5x19xi1>, !grid
  %n = arith.truncf %s : !grid to tensor<5x19xf32>
  %w = arith.select %flag, %a, %b : !grid
  return %m, %n, %w : tensor<5x19xi1>, tensor<5x19xf32>, !grid
}

// run:
func.func @broadcast_and_transpose(%v: tensor<3x5xi16>, %t: tensor<5x4x3xi16>) -> (tensor<3x4x5xi16>, tensor<4x5x3xi16>) {
  %e = tensor.empty() : tensor<3x4x5xi16>
  %b = linalg.broadcast ins(%v : tensor<3x5xi16>) outs(%e : tensor<3x4x5xi16>) dimensions = [1]
  %p = linalg.transpose ins(%t : tensor<5x4x3xi16>) outs(%e : tensor<3x4x5xi16>) permutation = [2, 1, 0]
  %s = arith.muli %b, %p : tensor<3x4x5xi16>
  %f = tensor.empty() : tensor<4x5x3xi16>
  %q = linalg.transpose ins(%b : tensor<3x4x5xi16>) outs(%f : tensor<4x5x3xi16>) permutation = [1, 2, 0]
  return %s, %q : tensor<3x4x5xi16>, tensor<4x5x3xi16>
}

// run:
func.func @plus_own_transpose(%a: tensor<9x9xf64>) -> tensor<9x9xf64> {
  %r = linalg.generic {indexing_maps = [#swap, #same], iterator_types = ["parallel", "parallel"]}
      ins(%a : tensor<9x9xf64>) outs(%a : tensor<9x9xf64>) {
  ^bb0(%x: f64, %y: f64):
    %s = arith.subf %x, %y : f64
    linalg.yield %s : f64
  } -> tensor<9x9xf64>
  return %r : tensor<9x9xf64>
}

// run:
func.func @two_outputs(%a: !grid, %c: tensor<19xf64>) -> (!grid, tensor<19x5xf64>) {
  %e = tensor.empty() : tensor<19x5xf64>
  %r:2 = linalg.generic {indexing_maps = [#column, #same, #swap], iterator_types = ["parallel", "parallel"]}
      ins(%c : tensor<19xf64>) outs(%a, %e : !grid, tensor<19x5xf64>) {
  ^bb0(%x: f64, %y: f64, %z: f64):
    %s = arith.addf %x, %y : f64
    %p = arith.mulf %x, %y : f64
    linalg.yield %s, %p : f64, f64
  } -> (!grid, tensor<19x5xf64>)
  return %r#0, %r#1 : !grid, tensor<19x5xf64>
}

// run: 6x7x21
func.func @reductions(%a: tensor<?x7x?xf32>) -> (tensor<7xf32>, tensor<?x?xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %low = arith.constant 0xFF800000 : f32
  %m = tensor.dim %a, %c0 : tensor<?x7x?xf32>
  %n = tensor.dim %a, %c2 : tensor<?x7x?xf32>
  %z = tensor.splat %zero : tensor<7xf32>
  %sums = linalg.reduce {arith.addf} ins(%a : tensor<?x7x?xf32>) outs(%z : tensor<7xf32>) dimensions = [0, 2]
  %e = tensor.empty(%m, %n) : tensor<?x?xf32>
  %l = linalg.fill ins(%low : f32) outs(%e : tensor<?x?xf32>) -> tensor<?x?xf32>
  %tops = linalg.reduce {arith.maximumf} ins(%a : tensor<?x7x?xf32>) outs(%l : tensor<?x?xf32>) dimensions = [1]
  %o = tensor.from_elements %zero : tensor<f32>
  %all = linalg.reduce {arith.addf} ins(%tops : tensor<?x?xf32>) outs(%o : tensor<f32>) dimensions = [0, 1]
  %total = tensor.extract %all[] : tensor<f32>
  return %sums, %tops, %total : tensor<7xf32>, tensor<?x?xf32>, f32
}

// run:
func.func @argmax(%a: !grid) -> (tensor<5xf64>, tensor<5xi32>) {
  %v = arith.constant dense<-1.0e300> : tensor<5xf64>
  %i = arith.constant dense<-1> : tensor<5xi32>
  %r:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%a : !grid) outs(%v, %i : tensor<5xf64>, tensor<5xi32>) {
  ^bb0(%x: f64, %best: f64, %place: i32):
    %j = linalg.index 1 : index
    %k = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %x, %best : f64
    %b = arith.select %wins, %x, %best : f64
    %p = arith.select %wins, %k, %place : i32
    linalg.yield %b, %p : f64, i32
  } -> (tensor<5xf64>, tensor<5xi32>)
  return %r#0, %r#1 : tensor<5xf64>, tensor<5xi32>
}

// run:
func.func @odd_maps(%a: tensor<3x4xi64>, %d: tensor<6x6xi64>) -> (tensor<6x9xi64>, tensor<6x6xi64>) {
  %e = tensor.empty() : tensor<6x9xi64>
  %up = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i floordiv 2, j mod 4)>, #same],
      iterator_types = ["parallel", "parallel"]} ins(%a : tensor<3x4xi64>) outs(%e : tensor<6x9xi64>) {
  ^bb0(%x: i64, %y: i64):
    linalg.yield %x : i64
  } -> tensor<6x9xi64>
  %trace = linalg.generic {indexing_maps = [#same, affine_map<(i, j) -> (i, i)>],
      iterator_types = ["parallel", "reduction"]} ins(%up : tensor<6x9xi64>) outs(%d : tensor<6x6xi64>) {
  ^bb0(%x: i64, %y: i64):
    %s = arith.subi %x, %y : i64
    linalg.yield %s : i64
  } -> tensor<6x6xi64>
  return %up, %trace : tensor<6x9xi64>, tensor<6x6xi64>
}

// run within 8 ulp:
func.func @softmax(%a: !grid) -> !grid {
  %e = tensor.empty() : !grid
  %r = linalg.softmax dimension(1) ins(%a : !grid) outs(%e : !grid) -> !grid
  return %r : !grid
}

// run:
func.func @constants() -> (tensor<6xf64>, tensor<2x2xf32>, tensor<3xi64>, tensor<3xi1>, tensor<2xf32>, f64, i8, index) {
  %a = arith.constant dense<[0.1, -0.0, 4.9e-324, 1.7976931348623157e308, 0x7FF0000000000000, 0.30000000000000004]> : tensor<6xf64>
  %b = arith.constant dense<"0x0100803F01000000FFFF7F7F000080FF"> : tensor<2x2xf32>
  %c = arith.constant dense<[9007199254740993, -9223372036854775808, 18446744073709551615]> : tensor<3xi64>
  %d = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %f = arith.constant 0x3FF0000000000001 : f64
  %e = arith.constant dense<[1.00000012, 16777216.0]> : tensor<2xf32>
  %g = arith.constant 200 : i8
  %h = arith.constant -9007199254740993 : index
  %twice = arith.addi %c, %c : tensor<3xi64>
  return %a, %b, %twice, %d, %e, %f, %g, %h
    : tensor<6xf64>, tensor<2x2xf32>, tensor<3xi64>, tensor<3xi1>, tensor<2xf32>, f64, i8, index
}

// run: 0x3 _
func.func @no_elements(%a: tensor<?x3xf32>, %b: tensor<3xf32>) -> (tensor<?x3xf32>, tensor<3xf32>) {
  %n = arith.negf %a : tensor<?x3xf32>
  %s = linalg.reduce {arith.addf} ins(%n : tensor<?x3xf32>) outs(%b : tensor<3xf32>) dimensions = [0]
  return %n, %s : tensor<?x3xf32>, tensor<3xf32>
}
