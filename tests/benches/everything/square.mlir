func.func @square(%a: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %r = arith.mulf %a, %a : tensor<?x?xf64>
  return %r : tensor<?x?xf64>
}
