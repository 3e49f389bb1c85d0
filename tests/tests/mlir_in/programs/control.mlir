// Loops, branches and calls.
#same = affine_map<(i, j) -> (i, j)>
!grid = tensor<12x21xf64>
!inner = tensor<10x19xf64>
!padded = tensor<15x24xf64>
!line = tensor<9xi64>

func.func private @smooth(%u: !grid) -> !inner {
  %north = tensor.extract_slice %u[0, 1] [10, 19] [1, 1] : !grid to !inner
  %south = tensor.extract_slice %u[2, 1] [10, 19] [1, 1] : !grid to !inner
  %west = tensor.extract_slice %u[1, 0] [10, 19] [1, 1] : !grid to !inner
  %east = tensor.extract_slice %u[1, 2] [10, 19] [1, 1] : !grid to !inner
  %weight = arith.constant dense<0.23> : !inner
  %0 = arith.addf %north, %south : !inner
  %1 = arith.subf %west, %east : !inner
  %2 = arith.addf %0, %1 : !inner
  %3 = arith.mulf %2, %weight : !inner
  return %3 : !inner
}

// run: _ =23
func.func @jacobi(%start: !grid, %steps: index) -> !grid {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %steps step %c1 iter_args(%u = %start) -> !grid {
    %new = func.call @smooth(%u) : (!grid) -> !inner
    %next = tensor.insert_slice %new into %u[1, 1] [10, 19] [1, 1] : !inner into !grid
    scf.yield %next : !grid
  }
  return %r : !grid
}

// run: _ _ =11
func.func @leapfrog(%first: !grid, %second: !grid, %steps: index) -> (!grid, !grid) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %t = %c0 to %steps step %c1 iter_args(%old = %first, %u = %second) -> (!grid, !grid) {
    %force = func.call @smooth(%u) : (!grid) -> !inner
    %before = tensor.extract_slice %old[1, 1] [10, 19] [1, 1] : !grid to !inner
    %new = arith.subf %force, %before : !inner
    %next = tensor.insert_slice %new into %old[1, 1] [10, 19] [1, 1] : !inner into !grid
    scf.yield %u, %next : !grid, !grid
  }
  return %r#0, %r#1 : !grid, !grid
}

// run: _ =10
func.func @padded_steps(%start: !grid, %steps: index) -> !grid {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %edge = arith.constant 0.75 : f64
  %r = scf.for %t = %c0 to %steps step %c1 iter_args(%u = %start) -> !grid {
    %p = tensor.pad %u low[2, 2] high[1, 1] {
    ^bb0(%i: index, %j: index):
      tensor.yield %edge : f64
    } : !grid to !padded
    %next = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + 1, j + 1)>, affine_map<(i, j) -> (i + 3, j + 3)>,
        affine_map<(i, j) -> (i + 2, j + 1)>, #same], iterator_types = ["parallel", "parallel"]}
        ins(%p, %p, %p : !padded, !padded, !padded) outs(%u : !grid) {
    ^bb0(%a: f64, %b: f64, %c: f64, %own: f64):
      %0 = arith.subf %a, %b : f64
      %1 = arith.mulf %0, %edge : f64
      %2 = arith.addf %c, %own : f64
      %3 = arith.subf %1, %2 : f64
      linalg.yield %3 : f64
    } -> !grid
    scf.yield %next : !grid
  }
  return %r : !grid
}

// run:
func.func @counted_steps(%start: !grid) -> !grid {
  %r = affine.for %t = 0 to 14 iter_args(%u = %start) -> !grid {
    %number = arith.index_cast %t : index to i32
    %time = arith.sitofp %number : i32 to f64
    %source = tensor.splat %time : !inner
    %new = func.call @smooth(%u) : (!grid) -> !inner
    %sum = arith.subf %new, %source : !inner
    %next = tensor.insert_slice %sum into %u[1, 1] [10, 19] [1, 1] : !inner into !grid
    affine.yield %next : !grid
  }
  return %r : !grid
}

// run:
func.func @forced_in_time(%start: !grid, %seed: i64) -> (!grid, !line) {
  %c2 = arith.constant 2 : i64
  %c3 = arith.constant 3 : i64
  %c20 = arith.constant 20 : i64
  %ones = arith.constant dense<1> : !line
  %r:2 = scf.for %t = %c2 to %c20 step %c3 iter_args(%u = %start, %h = %ones) -> (!grid, !line) : i64 {
    %time = arith.sitofp %t : i64 to f64
    %source = tensor.splat %time : !inner
    %new = func.call @smooth(%u) : (!grid) -> !inner
    %sum = arith.addf %new, %source : !inner
    %next = tensor.insert_slice %sum into %u[1, 1] [10, 19] [1, 1] : !inner into !grid
    %factor = arith.muli %t, %seed : i64
    %all = tensor.splat %factor : !line
    %mixed = arith.subi %all, %h : !line
    scf.yield %next, %mixed : !grid, !line
  }
  return %r#0, %r#1 : !grid, !line
}

// run:
func.func @tiled_product(%a: tensor<7x8xf32>, %b: tensor<8x12xf32>, %c: tensor<7x12xf32>) -> tensor<7x12xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c7 = arith.constant 7 : index
  %c12 = arith.constant 12 : index
  %r = scf.for %i = %c0 to %c7 step %c4 iter_args(%outer = %c) -> tensor<7x12xf32> {
    %n = affine.min affine_map<(i) -> (4, 7 - i)>(%i)
    %rows = tensor.extract_slice %a[%i, 0] [%n, 8] [1, 1] : tensor<7x8xf32> to tensor<?x8xf32>
    %s = scf.for %j = %c0 to %c12 step %c4 iter_args(%inner = %outer) -> tensor<7x12xf32> {
      %columns = tensor.extract_slice %b[0, %j] [8, 4] [1, 1] : tensor<8x12xf32> to tensor<8x4xf32>
      %tile = tensor.extract_slice %inner[%i, %j] [%n, 4] [1, 1] : tensor<7x12xf32> to tensor<?x4xf32>
      %p = linalg.matmul ins(%rows, %columns : tensor<?x8xf32>, tensor<8x4xf32>) outs(%tile : tensor<?x4xf32>) -> tensor<?x4xf32>
      %next = tensor.insert_slice %p into %inner[%i, %j] [%n, 4] [1, 1] : tensor<?x4xf32> into tensor<7x12xf32>
      scf.yield %next : tensor<7x12xf32>
    }
    scf.yield %s : tensor<7x12xf32>
  }
  return %r : tensor<7x12xf32>
}

// run:
func.func @branch_on_data(%start: !line, %step: !line) -> (!line, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c12 = arith.constant 12 : index
  %zero = arith.constant 0 : i64
  %none = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %r:2 = scf.for %t = %c0 to %c12 step %c1 iter_args(%x = %start, %count = %none) -> (!line, i32) {
    %first = tensor.extract %x[%c1] : !line
    %low = arith.cmpi slt, %first, %zero : i64
    %s:2 = scf.if %low -> (!line, i32) {
      %y = arith.muli %x, %step : !line
      %more = arith.addi %count, %one : i32
      scf.yield %y, %more : !line, i32
    } else {
      %y = scf.for %k = %c0 to %t step %c1 iter_args(%z = %x) -> !line {
        %w = arith.addi %z, %step : !line
        scf.yield %w : !line
      }
      scf.yield %y, %count : !line, i32
    }
    scf.yield %s#0, %s#1 : !line, i32
  }
  return %r#0, %r#1 : !line, i32
}

// run:
func.func @until_small(%start: tensor<7xf32>) -> (tensor<7xf32>, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %small = arith.constant 0.01 : f32
  %r:2 = scf.while (%x = %start, %n = %c0) : (tensor<7xf32>, index) -> (tensor<7xf32>, index) {
    %zero = arith.constant dense<0.0> : tensor<f32>
    %norm = linalg.dot ins(%x, %x : tensor<7xf32>, tensor<7xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
    %size = tensor.extract %norm[] : tensor<f32>
    %large = arith.cmpf ogt, %size, %small : f32
    scf.condition(%large) %x, %n : tensor<7xf32>, index
  } do {
  ^bb0(%y: tensor<7xf32>, %m: index):
    %factor = arith.constant dense<0.7> : tensor<7xf32>
    %z = arith.mulf %y, %factor : tensor<7xf32>
    %k = arith.addi %m, %c1 : index
    scf.yield %z, %k : tensor<7xf32>, index
  }
  return %r#0, %r#1 : tensor<7xf32>, index
}

// run:
func.func @running_sum(%a: !line) -> !line {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %r = scf.for %i = %c1 to %c9 step %c1 iter_args(%x = %a) -> !line {
    %j = arith.subi %i, %c1 : index
    %before = tensor.extract %x[%j] : !line
    %own = tensor.extract %a[%i] : !line
    %sum = arith.addi %before, %own : i64
    %y = tensor.insert %sum into %x[%i] : !line
    scf.yield %y : !line
  }
  return %r : !line
}

// run:
func.func @control_in_a_body(%a: !grid) -> !grid {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %limit = arith.constant 1.5 : f64
  %r = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]} outs(%a : !grid) {
  ^bb0(%c: f64):
    %end = scf.for %k = %c0 to %c5 step %c1 iter_args(%z = %c) -> f64 {
      %square = arith.mulf %z, %z : f64
      %escapes = arith.cmpf ogt, %square, %limit : f64
      %next = scf.if %escapes -> f64 {
        %back = arith.divf %c, %square : f64
        scf.yield %back : f64
      } else {
        %on = arith.addf %square, %c : f64
        scf.yield %on : f64
      }
      scf.yield %next : f64
    }
    linalg.yield %end : f64
  } -> !grid
  return %r : !grid
}

// run: =20 _
func.func @fibonacci(%n: index, %x: f32) -> (i16, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 11 : i16
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %one, %b = %one) -> (i16, i16) {
    %c = arith.addi %a, %b : i16
    scf.yield %b, %c : i16, i16
  }
  %holds = arith.cmpi ugt, %n, %c1 : index
  cf.assert %holds, "too few"
  %y = arith.uitofp %r#1 : i16 to f32
  %z = arith.divf %y, %x : f32
  return %r#0, %z : i16, f32
}
