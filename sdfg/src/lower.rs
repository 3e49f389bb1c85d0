//! From a syntax tree to a graph: one map for each operation, and library nodes for what has several implementations.

use std::sync::Arc;

use patchflux_dsl::tree::{Node, NodeId};
use patchflux_dsl::{Array, Offset, Op, Precision, Program, ReductionKind, Type, Value};

use crate::Error;
use crate::graph::{BoxShape, Combine, Container, Control, Layout, Memlet, Role, Sdfg, Turn, box_range};
use crate::library::{self, Library, Operand};
use crate::mixed::{Mixed, NARROW, Use, WIDE, WIDTHS, is_rounding};
use crate::passes::fix_arithmetic;
use crate::stencil::{Edge, Field, Kind, Stencil, Target};

/// What a program leaves open, and a kernel has baked in.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The type of real numbers.
    pub precision: Precision,
    /// The boxes that it will be launched on.
    pub shape: BoxShape,
    /// The number of patches that those lie in. Only a sum's workspace depends on it, and grows for a launch on more.
    pub patches: usize,
    /// The layout of each of [`Program::arrays`].
    pub layouts: Vec<Layout>,
}

/// How a program's cells lie in its arrays.
#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    /// The arithmetic is that of the grid as it was. The signature is that of the turned one.
    pub turn: Turn,
    /// The number of an array that is twice as fine. The program has the components of one child after another.
    pub children: Option<usize>,
}

/// The graph of `program`, with its arithmetic fixed: nothing that is done to the graph later changes a bit.
///
/// Its arrays, parameters and results are the program's arrays, scalars and reductions, in the same order.
pub fn lower(program: &Program, signature: &Signature) -> Result<Sdfg, Error> {
    lower_in(program, signature, View::default())
}

/// The same with another view of the arrays.
pub fn lower_in(program: &Program, signature: &Signature, view: View) -> Result<Sdfg, Error> {
    lower_mixed(program, signature, view, &Mixed::default())
}

/// The same with some values worked out in `f64`, whatever the precision. The parameters of those are `f64` too.
pub fn lower_mixed(program: &Program, signature: &Signature, view: View, mixed: &Mixed) -> Result<Sdfg, Error> {
    let (Signature { precision, shape, layouts, .. }, View { turn, children }) = (signature, view);
    let mixed = if *precision == Precision::F64 { &Mixed::default() } else { mixed };
    let real = precision.real();
    if layouts.len() != program.arrays.len() || shape.dimensions != program.dimensions || turn.0 >= shape.dimensions {
        return Err(Error::Invalid(format!("`{}` has other arrays or dimensions than its signature", program.name)));
    }
    let holds_families = |array: &Array| array.values.len().is_multiple_of(1 << program.dimensions);
    if children.is_some_and(|array| turn.0 != 0 || !program.arrays.get(array).is_some_and(holds_families)) {
        return Err(Error::Invalid(format!(
            "the children of `{}` must be alike, and on a grid that is not turned",
            program.name
        )));
    }
    let program = fix_arithmetic(program);
    let mut graph = Sdfg::new(&program.name, *precision, *shape);
    let arrays: Vec<Container> = program.arrays.iter().zip(layouts).map(|(a, l)| graph.array(&a.name, l)).collect();
    let (tree, uses) = (&program.tree, mixed.uses(&program));
    graph.is_mixed = uses.iter().any(|own| own.computed[WIDE]);
    let typed = |ty: Type, width: usize| if ty.is_real() && width == NARROW { real } else { ty };
    let mut scalar_types = vec![real; program.scalars.len()];
    for id in tree.ids().filter(|id| uses[id.index()].computed[WIDE]) {
        if let Node::Scalar(scalar) = tree[id] {
            scalar_types[scalar] = Type::F64;
        }
    }
    let scalars: Vec<Container> = program
        .scalars
        .iter()
        .zip(scalar_types)
        .map(|(own, ty)| graph.declare(&own.name, ty, Role::Parameter))
        .collect();

    let field = |array: usize, component: usize| {
        let is_finer = children == Some(array);
        let count = program.arrays[array].values.len() >> if is_finer { program.dimensions } else { 0 };
        Field {
            array: arrays[array],
            component: (component % count) as i64,
            child: is_finer.then(|| component / count),
        }
    };
    let mut stencil = Stencil::new(program.dimensions);
    // For each node, its value in each width that is worked out or needed.
    let mut edges: Vec<[Option<Edge>; 2]> = Vec::new();
    let edge_of = |edges: &[[Option<Edge>; 2]], id: NodeId, width: usize| {
        edges[id.index()][width].expect("a node is lowered in each width that its users need")
    };
    for (id, Use { needed, computed }) in tree.ids().zip(uses) {
        let (node, source, mut own) = (&tree[id], Some(Arc::new(tree.source(id).clone())), [None; 2]);
        let add = |stencil: &mut Stencil, kind, arguments: &[Edge], ty| {
            let edge = stencil.add(kind, arguments.into(), ty, source.clone());
            stencil.vertices[edge.vertex].storage = tree.storage(id);
            edge
        };
        for width in WIDTHS.into_iter().filter(|&width| computed[width]) {
            let arguments: Vec<Edge> = node.arguments().iter().map(|&from| edge_of(&edges, from, width)).collect();
            let ty = typed(tree.ty(id), width);
            let mut leaf_or_operation = |kind| add(&mut stencil, kind, &arguments, ty);
            own[width] = Some(match *node {
                Node::Shift(_, offset) => stencil.shifted(arguments[0], Offset(turn.of(offset.0))),
                Node::Literal(value) => leaf_or_operation(Kind::Constant(Value::new(ty, value.to_f64()))),
                Node::Scalar(scalar) => leaf_or_operation(Kind::Scalar(scalars[scalar])),
                Node::Field { array, component } if width == WIDE => {
                    let mut widened = |more: usize| {
                        let rounded = field(array, component);
                        let part = Field { component: rounded.component + more as i64, ..rounded };
                        let stored = add(&mut stencil, Kind::Field(part), &[], real);
                        add(&mut stencil, Kind::Op(Op::Cast(ty)), &[stored], ty)
                    };
                    let rounded = widened(0);
                    match (mixed.paired == Some(array)).then(|| widened(program.arrays[array].values.len())) {
                        Some(rest) => add(&mut stencil, Kind::Op(Op::Add), &[rounded, rest], ty),
                        None => rounded,
                    }
                }
                Node::Field { array, component } => leaf_or_operation(Kind::Field(field(array, component))),
                Node::Index(axis) => leaf_or_operation(Kind::Position(turn.axis(axis))),
                Node::Op(..) if is_rounding(&program, id) => arguments[0],
                Node::Op(Op::Cast(_), _) => leaf_or_operation(Kind::Op(Op::Cast(ty))),
                Node::Op(op, _) => leaf_or_operation(Kind::Op(op)),
                Node::Call(function, _) => leaf_or_operation(Kind::Call(function)),
                Node::Solve(unknown, _) => leaf_or_operation(Kind::Solve(unknown)),
            });
        }
        for width in WIDTHS.into_iter().filter(|&width| needed[width] && !computed[width]) {
            let ty = typed(tree.ty(id), width);
            let cast =
                |other| if ty.is_real() { add(&mut stencil, Kind::Op(Op::Cast(ty)), &[other], ty) } else { other };
            own[width] = own[1 - width].map(cast);
        }
        edges.push(own);
    }
    let sunk = |id: NodeId| edge_of(&edges, id, NARROW);
    for (number, array) in program.arrays.iter().enumerate() {
        let written = (0..).zip(&array.values).filter_map(|(component, value)| Some((component, (*value)?)));
        stencil.sinks.extend(written.map(|(component, id)| (Target::Field(field(number, component)), sunk(id))));
    }

    let mut sums = Vec::new();
    for reduction in &program.reductions {
        let result = graph.declare(&reduction.name, real, Role::Result);
        let target = match Combine::of(reduction.kind) {
            Some(combine) => {
                graph.body.push(Library::fill(Memlet::scalar(result), combine.identity(real), Vec::new()));
                Target::Reduce(result, reduction.kind)
            }
            // A sum reads its terms twice, so they are kept for the whole launch.
            None => {
                let (terms, sum) = whole_sum(&mut graph, signature, result, &reduction.name);
                sums.push(sum);
                Target::Field(Field { array: terms, component: 0, child: None })
            }
        };
        stencil.sinks.push((target, sunk(reduction.value)));
    }
    graph.body.push(stencil.write_separately());
    graph.body.extend(sums);
    graph.verify()?;
    Ok(graph)
}

/// A workspace, and the library node that sums it into `result`.
fn whole_sum(graph: &mut Sdfg, signature: &Signature, result: Container, name: &str) -> (Container, Control) {
    let BoxShape { dimensions, largest, .. } = signature.shape;
    let (real, cells) = (signature.precision.real(), largest.map(|cells| cells as usize));
    let layout = Layout::field(real, signature.patches, 1, &cells[..dimensions], &[0; 3]);
    let terms = graph.declare(&format!("{name}_terms"), real, Role::Workspace(layout));
    let operands = [Memlet::field(terms, 0, dimensions, Offset::ZERO), Memlet::scalar(result)].map(Operand::Memlet);
    let (kind, ranges) = (library::Kind::Reduce(ReductionKind::Sum), box_range((1 << dimensions) - 1, Offset::ZERO));
    (terms, Control::Library(Library { kind, ranges, operands: operands.into(), source: None }))
}
