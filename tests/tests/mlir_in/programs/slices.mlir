// Slices, padding and reshapes.
!grid = tensor<6x10xf64>

// run: _ =2
func.func @strided_slices(%a: tensor<4x9x12xi32>, %i: index) -> (tensor<3x4xi32>, tensor<2x1xi32>, tensor<4x9x12xi32>) {
  %s = tensor.extract_slice %a[%i, 1, 0] [1, 3, 4] [1, 3, 2] : tensor<4x9x12xi32> to tensor<3x4xi32>
  %t = tensor.extract_slice %s[1, %i] [2, 1] [1, 1] : tensor<3x4xi32> to tensor<2x1xi32>
  %r = tensor.insert_slice %s into %a[0, 5, %i] [3, 1, 4] [1, 1, 3] : tensor<3x4xi32> into tensor<4x9x12xi32>
  return %s, %t, %r : tensor<3x4xi32>, tensor<2x1xi32>, tensor<4x9x12xi32>
}

// run:
func.func @overlapping_shift(%a: !grid) -> !grid {
  %s = tensor.extract_slice %a[0, 0] [5, 9] [1, 1] : !grid to tensor<5x9xf64>
  %b = tensor.insert_slice %s into %a[1, 1] [5, 9] [1, 1] : tensor<5x9xf64> into !grid
  %t = tensor.extract_slice %b[2, 0] [1, 8] [1, 1] : !grid to tensor<8xf64>
  %r = tensor.insert_slice %t into %b[2, 2] [1, 8] [1, 1] : tensor<8xf64> into !grid
  return %r : !grid
}

// run:
func.func @shared_destination(%a: !grid, %p: tensor<2x3xf64>) -> (!grid, !grid, !grid) {
  %0 = tensor.insert_slice %p into %a[0, 0] [2, 3] [1, 1] : tensor<2x3xf64> into !grid
  %1 = tensor.insert_slice %p into %a[4, 7] [2, 3] [1, 1] : tensor<2x3xf64> into !grid
  return %0, %1, %a : !grid, !grid, !grid
}

// run: 3x5 =2 _
func.func @padding(%a: tensor<?x?xf32>, %n: index, %v: f32) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %p = tensor.pad %a low[%n, 0] high[1, %n] {
  ^bb0(%i: index, %j: index):
    tensor.yield %v : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  %q = tensor.pad %a low[1, 3] high[0, 1] {
  ^bb0(%i: index, %j: index):
    %k = arith.subi %i, %j : index
    %w = arith.index_cast %k : index to i32
    %x = arith.sitofp %w : i32 to f32
    tensor.yield %x : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  return %p, %q : tensor<?x?xf32>, tensor<?x?xf32>
}

// run: 4x6
func.func @reshapes(%a: tensor<?x6xf64>) -> (tensor<?xf64>, tensor<?x2x3xf64>, tensor<3x8xf64>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x6xf64>
  %e = bufferization.alloc_tensor(%n) : tensor<6x?xf64>
  %t = linalg.transpose ins(%a : tensor<?x6xf64>) outs(%e : tensor<6x?xf64>) permutation = [1, 0]
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<6x?xf64> into tensor<?xf64>
  %neg = arith.negf %a : tensor<?x6xf64>
  %wide = tensor.expand_shape %neg [[0], [1, 2]] output_shape [%n, 2, 3] : tensor<?x6xf64> into tensor<?x2x3xf64>
  %shape = arith.constant dense<[3, 8]> : tensor<2xi32>
  %any = tensor.reshape %flat(%shape) : (tensor<?xf64>, tensor<2xi32>) -> tensor<3x8xf64>
  return %flat, %wide, %any : tensor<?xf64>, tensor<?x2x3xf64>, tensor<3x8xf64>
}

// run:
func.func @roll(%a: !grid) -> !grid {
  %left = tensor.extract_slice %a[0, 0] [6, 3] [1, 1] : !grid to tensor<6x3xf64>
  %right = tensor.extract_slice %a[0, 3] [6, 7] [1, 1] : !grid to tensor<6x7xf64>
  %r = tensor.concat dim(1) %right, %left : (tensor<6x7xf64>, tensor<6x3xf64>) -> !grid
  return %r : !grid
}

// run:
func.func @reversed_and_wrapped(%a: !grid) -> !grid {
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %c10 = arith.constant 10 : index
  %r = tensor.generate {
  ^bb0(%i: index, %j: index):
    %k = arith.subi %c5, %i : index
    %m = arith.addi %j, %c3 : index
    %l = arith.remui %m, %c10 : index
    %x = tensor.extract %a[%k, %l] : !grid
    tensor.yield %x : f64
  } : !grid
  return %r : !grid
}

// run: 7x3
func.func @sizes_and_elements(%a: tensor<?x?xi8>) -> (index, index, tensor<2xi8>, tensor<7x3xi8>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %a, %c0 : tensor<?x?xi8>
  %rank = tensor.rank %a : tensor<?x?xi8>
  %last = affine.apply affine_map<(n) -> (n - 1)>(%n)
  %x = tensor.extract %a[%last, %c2] : tensor<?x?xi8>
  %y = arith.muli %x, %x : i8
  %pair = tensor.from_elements %x, %y : tensor<2xi8>
  %b = tensor.insert %y into %a[%c0, %c2] : tensor<?x?xi8>
  %fixed = tensor.cast %b : tensor<?x?xi8> to tensor<7x3xi8>
  return %n, %rank, %pair, %fixed : index, index, tensor<2xi8>, tensor<7x3xi8>
}
