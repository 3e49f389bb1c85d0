// Matrix products, convolutions and pooling.

// run: 13x22 22x19 13x19
func.func @matmul(%a: tensor<?x?xf64>, %b: tensor<?x?xf64>, %c: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf64>, tensor<?x?xf64>) outs(%c : tensor<?x?xf64>) -> tensor<?x?xf64>
  return %r : tensor<?x?xf64>
}

// run:
func.func @layer(%x: tensor<18x7xf32>, %w: tensor<10x7xf32>, %bias: tensor<10xf32>) -> tensor<18x10xf32> {
  %e = tensor.empty() : tensor<7x10xf32>
  %t = linalg.transpose ins(%w : tensor<10x7xf32>) outs(%e : tensor<7x10xf32>) permutation = [1, 0]
  %o = tensor.empty() : tensor<18x10xf32>
  %b = linalg.broadcast ins(%bias : tensor<10xf32>) outs(%o : tensor<18x10xf32>) dimensions = [0]
  %y = linalg.matmul ins(%x, %t : tensor<18x7xf32>, tensor<7x10xf32>) outs(%b : tensor<18x10xf32>) -> tensor<18x10xf32>
  %zero = arith.constant dense<0.0> : tensor<18x10xf32>
  %r = arith.maximumf %y, %zero : tensor<18x10xf32>
  return %r : tensor<18x10xf32>
}

// run:
func.func @batch_of_bytes(%a: tensor<3x5x9xi8>, %b: tensor<3x9x6xi8>) -> tensor<3x5x6xi32> {
  %z = arith.constant dense<0> : tensor<3x5x6xi32>
  %r = linalg.batch_matmul ins(%a, %b : tensor<3x5x9xi8>, tensor<3x9x6xi8>) outs(%z : tensor<3x5x6xi32>) -> tensor<3x5x6xi32>
  return %r : tensor<3x5x6xi32>
}

// run:
func.func @matvec_and_dot(%a: tensor<6x11xf64>, %x: tensor<11xf64>, %y: tensor<6xf64>, %s: tensor<f64>) -> tensor<f64> {
  %v = linalg.matvec ins(%a, %x : tensor<6x11xf64>, tensor<11xf64>) outs(%y : tensor<6xf64>) -> tensor<6xf64>
  %r = linalg.dot ins(%v, %y : tensor<6xf64>, tensor<6xf64>) outs(%s : tensor<f64>) -> tensor<f64>
  return %r : tensor<f64>
}

// run:
func.func @widening_square(%a: tensor<5x5xf32>, %c: tensor<5x5xf64>) -> (tensor<5x5xf64>, tensor<5x5xf32>) {
  %w = linalg.matmul_transpose_b ins(%a, %a : tensor<5x5xf32>, tensor<5x5xf32>) outs(%c : tensor<5x5xf64>) -> tensor<5x5xf64>
  %s = linalg.matmul ins(%a, %a : tensor<5x5xf32>, tensor<5x5xf32>) outs(%a : tensor<5x5xf32>) -> tensor<5x5xf32>
  return %w, %s : tensor<5x5xf64>, tensor<5x5xf32>
}

// run:
func.func @channels_last(%x: tensor<2x11x13x3xf32>, %k: tensor<3x2x3x5xf32>, %y: tensor<2x5x6x5xf32>) -> tensor<2x5x6x5xf32> {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%x, %k : tensor<2x11x13x3xf32>, tensor<3x2x3x5xf32>) outs(%y : tensor<2x5x6x5xf32>) -> tensor<2x5x6x5xf32>
  return %r : tensor<2x5x6x5xf32>
}

// run:
func.func @small_network(%x: tensor<1x2x8x8xf32>, %k: tensor<5x2x3x3xf32>, %w: tensor<80x4xf32>) -> tensor<1x4xf32> {
  %zero = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<1x2x8x8xf32> to tensor<1x2x10x10xf32>
  %z = tensor.splat %zero : tensor<1x5x8x8xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%p, %k : tensor<1x2x10x10xf32>, tensor<5x2x3x3xf32>)
    outs(%z : tensor<1x5x8x8xf32>) -> tensor<1x5x8x8xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %low = arith.constant dense<0xFF800000> : tensor<1x5x4x4xf32>
  %m = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>}
    ins(%y, %window : tensor<1x5x8x8xf32>, tensor<2x2xf32>) outs(%low : tensor<1x5x4x4xf32>) -> tensor<1x5x4x4xf32>
  %flat = tensor.collapse_shape %m [[0], [1, 2, 3]] : tensor<1x5x4x4xf32> into tensor<1x80xf32>
  %o = tensor.splat %zero : tensor<1x4xf32>
  %r = linalg.matmul ins(%flat, %w : tensor<1x80xf32>, tensor<80x4xf32>) outs(%o : tensor<1x4xf32>) -> tensor<1x4xf32>
  return %r : tensor<1x4xf32>
}

// run:
func.func @depthwise_and_pool(%x: tensor<1x7x7x6xf64>, %k: tensor<3x3x6xf64>, %y: tensor<1x5x5x6xf64>) -> tensor<1x3x4x6xf64> {
  %d = linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %k : tensor<1x7x7x6xf64>, tensor<3x3x6xf64>)
    outs(%y : tensor<1x5x5x6xf64>) -> tensor<1x5x5x6xf64>
  %window = tensor.empty() : tensor<3x2xf64>
  %z = arith.constant dense<0.0> : tensor<1x3x4x6xf64>
  %r = linalg.pooling_nhwc_sum ins(%d, %window : tensor<1x5x5x6xf64>, tensor<3x2xf64>)
    outs(%z : tensor<1x3x4x6xf64>) -> tensor<1x3x4x6xf64>
  return %r : tensor<1x3x4x6xf64>
}

// run: 6x7x12 3x2x5 4x6x8
func.func @volume(%x: tensor<?x?x?xf64>, %k: tensor<?x?x?xf64>, %y: tensor<?x?x?xf64>) -> tensor<?x?x?xf64> {
  %r = linalg.conv_3d ins(%x, %k : tensor<?x?x?xf64>, tensor<?x?x?xf64>) outs(%y : tensor<?x?x?xf64>) -> tensor<?x?x?xf64>
  return %r : tensor<?x?x?xf64>
}

// run:
func.func @packed_product(%a: tensor<7x10xi32>, %b: tensor<9x10xi32>) -> tensor<7x9xi32> {
  %zero = arith.constant 0 : i32
  %ea = tensor.empty() : tensor<2x4x4x3xi32>
  %eb = tensor.empty() : tensor<3x4x4x3xi32>
  %pa = tensor.pack %a padding_value(%zero : i32) inner_dims_pos = [0, 1] inner_tiles = [4, 3] into %ea
    : tensor<7x10xi32> -> tensor<2x4x4x3xi32>
  %pb = tensor.pack %b padding_value(%zero : i32) inner_dims_pos = [0, 1] inner_tiles = [4, 3] into %eb
    : tensor<9x10xi32> -> tensor<3x4x4x3xi32>
  %z = tensor.splat %zero : tensor<3x2x4x4xi32>
  %c = linalg.mmt4d ins(%pb, %pa : tensor<3x4x4x3xi32>, tensor<2x4x4x3xi32>) outs(%z : tensor<3x2x4x4xi32>) -> tensor<3x2x4x4xi32>
  %e = tensor.empty() : tensor<7x9xi32>
  %r = tensor.unpack %c outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 4] into %e
    : tensor<3x2x4x4xi32> -> tensor<7x9xi32>
  return %r : tensor<7x9xi32>
}
