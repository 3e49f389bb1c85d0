//! From a syntax tree to a graph: one map for each operation, and library nodes for what has several implementations.

use std::sync::Arc;

use patchflux_dsl::tree::Node;
use patchflux_dsl::{Array, Offset, Op, Precision, Program, ReductionKind, Type, Value};

use crate::Error;
use crate::graph::{BoxShape, Combine, Container, Control, Layout, Memlet, Role, Sdfg, Turn, box_range};
use crate::library::{self, Library, Operand};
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
pub fn lower_in(program: &Program, signature: &Signature, View { turn, children }: View) -> Result<Sdfg, Error> {
    let Signature { precision, shape, layouts, .. } = signature;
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
    let scalars: Vec<Container> =
        program.scalars.iter().map(|s| graph.declare(&s.name, real, Role::Parameter)).collect();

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
    let mut edges: Vec<Edge> = Vec::new();
    let narrowed = |ty: Type| if ty.is_real() { real } else { ty };
    for id in program.tree.ids() {
        let node = &program.tree[id];
        let kind = match *node {
            Node::Shift(inner, offset) => {
                edges.push(stencil.shifted(edges[inner.index()], Offset(turn.of(offset.0))));
                continue;
            }
            Node::Literal(value) => Kind::Constant(Value::new(narrowed(value.ty), value.to_f64())),
            Node::Scalar(scalar) => Kind::Scalar(scalars[scalar]),
            Node::Field { array, component } => Kind::Field(field(array, component)),
            Node::Index(axis) => Kind::Position(turn.axis(axis)),
            Node::Op(Op::Cast(to), _) => Kind::Op(Op::Cast(narrowed(to))),
            Node::Op(op, _) => Kind::Op(op),
            Node::Call(function, _) => Kind::Call(function),
            Node::Solve(unknown, _) => Kind::Solve(unknown),
        };
        let arguments = node.arguments().iter().map(|argument| edges[argument.index()]).collect();
        let source = Some(Arc::new(program.tree.source(id).clone()));
        let edge = stencil.add(kind, arguments, narrowed(program.tree.ty(id)), source);
        stencil.vertices[edge.vertex].storage = program.tree.storage(id);
        edges.push(edge);
    }
    for (number, array) in program.arrays.iter().enumerate() {
        let written = (0..).zip(&array.values).filter_map(|(component, value)| Some((component, (*value)?)));
        stencil
            .sinks
            .extend(written.map(|(component, id)| (Target::Field(field(number, component)), edges[id.index()])));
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
        stencil.sinks.push((target, edges[reduction.value.index()]));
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
