// Seven-point diffusion with zeros at the boundary, in three spellings. The benchmark fills in the sizes.
!cells = tensor<CELLSxCELLSxCELLSxf64>
!field = tensor<WIDTHxWIDTHxWIDTHxf64>
#cell = affine_map<(z, y, x) -> (z, y, x)>

func.func private @step(%u: !field, %out: !cells) -> !cells {
  %keep = arith.constant 0.4 : f64
  %share = arith.constant 0.1 : f64
  %c = tensor.extract_slice %u[1, 1, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %w = tensor.extract_slice %u[1, 1, 0] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %e = tensor.extract_slice %u[1, 1, 2] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %s = tensor.extract_slice %u[1, 0, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %n = tensor.extract_slice %u[1, 2, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %b = tensor.extract_slice %u[0, 1, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %t = tensor.extract_slice %u[2, 1, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %new = linalg.generic {indexing_maps = [#cell, #cell, #cell, #cell, #cell, #cell, #cell, #cell],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%c, %w, %e, %s, %n, %b, %t : !cells, !cells, !cells, !cells, !cells, !cells, !cells) outs(%out : !cells) {
  ^bb0(%own: f64, %west: f64, %east: f64, %south: f64, %north: f64, %bottom: f64, %top: f64, %old: f64):
    %x = arith.addf %west, %east : f64
    %y = arith.addf %south, %north : f64
    %z = arith.addf %bottom, %top : f64
    %xy = arith.addf %x, %y : f64
    %all = arith.addf %xy, %z : f64
    %kept = arith.mulf %keep, %own : f64
    %gained = arith.mulf %share, %all : f64
    %sum = arith.addf %kept, %gained : f64
    linalg.yield %sum : f64
  } -> !cells
  return %new : !cells
}

func.func private @step_into(%u: !field, %v: !field) -> !field {
  %out = tensor.extract_slice %v[1, 1, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %new = call @step(%u, %out) : (!field, !cells) -> !cells
  %next = tensor.insert_slice %new into %v[1, 1, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !cells into !field
  return %next : !field
}

// Two fields take turns, which MLIR's own lowering does without a copy.
func.func @two_fields(%start: !field, %spare: !field, %steps: index) -> !field {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %end:2 = scf.for %t = %c0 to %steps step %c2 iter_args(%u = %start, %v = %spare) -> (!field, !field) {
    %half = func.call @step_into(%u, %v) : (!field, !field) -> !field
    %whole = func.call @step_into(%half, %u) : (!field, !field) -> !field
    scf.yield %whole, %half : !field, !field
  }
  return %end#0 : !field
}

func.func @one_field(%start: !field, %spare: !field, %steps: index) -> !field {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = scf.for %t = %c0 to %steps step %c1 iter_args(%u = %start) -> !field {
    %next = func.call @step_into(%u, %u) : (!field, !field) -> !field
    scf.yield %next : !field
  }
  return %end : !field
}

func.func @padded(%start: !field, %spare: !field, %steps: index) -> !field {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %first = tensor.extract_slice %start[1, 1, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !field to !cells
  %last = scf.for %t = %c0 to %steps step %c1 iter_args(%u = %first) -> !cells {
    %field = tensor.pad %u low[1, 1, 1] high[1, 1, 1] {
    ^bb0(%z: index, %y: index, %x: index):
      tensor.yield %zero : f64
    } : !cells to !field
    %next = func.call @step(%field, %u) : (!field, !cells) -> !cells
    scf.yield %next : !cells
  }
  %end = tensor.insert_slice %last into %start[1, 1, 1] [CELLS, CELLS, CELLS] [1, 1, 1] : !cells into !field
  return %end : !field
}
