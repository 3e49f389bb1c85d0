// A kernel of each kind: a stencil in a cycle, a product, a reduction, and one whose offsets and scalars change.
!grid = tensor<9x18xf64>
!inner = tensor<7x16xf64>

// run:
func.func @mixed(%start: !grid, %a: tensor<5x6xf32>, %b: tensor<6x7xf32>, %bytes: tensor<4x7xi8>)
    -> (!grid, tensor<5xf32>, tensor<4x7xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c9 = arith.constant 9 : index
  %end = scf.for %t = %c0 to %c9 step %c1 iter_args(%u = %start) -> !grid {
    %low = tensor.extract_slice %u[0, 0] [7, 16] [1, 1] : !grid to !inner
    %high = tensor.extract_slice %u[2, 2] [7, 16] [1, 1] : !grid to !inner
    %new = arith.subf %high, %low : !inner
    %next = tensor.insert_slice %new into %u[1, 1] [7, 16] [1, 1] : !inner into !grid
    scf.yield %next : !grid
  }
  %zeros = arith.constant dense<0.0> : tensor<5x7xf32>
  %c = linalg.matmul ins(%a, %b : tensor<5x6xf32>, tensor<6x7xf32>) outs(%zeros : tensor<5x7xf32>) -> tensor<5x7xf32>
  %lowest = arith.constant dense<-100.0> : tensor<5xf32>
  %tops = linalg.reduce {arith.maximumf} ins(%c : tensor<5x7xf32>) outs(%lowest : tensor<5xf32>) dimensions = [1]
  %scaled = scf.for %i = %c0 to %c4 step %c1 iter_args(%x = %bytes) -> tensor<4x7xi8> {
    %row = tensor.extract_slice %x[%i, 0] [1, 7] [1, 1] : tensor<4x7xi8> to tensor<7xi8>
    %back = arith.subi %i, %c9 : index
    %number = arith.index_cast %back : index to i8
    %divisor = tensor.splat %number : tensor<7xi8>
    %quotient = arith.divsi %row, %divisor : tensor<7xi8>
    %next = tensor.insert_slice %quotient into %x[%i, 0] [1, 7] [1, 1] : tensor<7xi8> into tensor<4x7xi8>
    scf.yield %next : tensor<4x7xi8>
  }
  return %end, %tops, %scaled : !grid, tensor<5xf32>, tensor<4x7xi8>
}
