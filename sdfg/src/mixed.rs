//! Mixed precision: which values of a program in `f32` are worked out in `f64`, and rounded once.

use patchflux_dsl::tree::{Node, NodeId};
use patchflux_dsl::{Op, Precision, Program, Type, Value};

use crate::graph::{self, Control, Role, Sdfg, library::Operand};

/// What [`lower_mixed`](crate::lower_mixed) works out in `f64` when the signature's precision is `f32`.
///
/// ```
/// use patchflux_sdfg::Mixed;
///
/// // Whatever depends on the program's first scalar, and on no field.
/// let timed = Mixed { scalars: vec![0], ..Mixed::default() };
/// assert!(!timed.is_whole);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Mixed {
    /// Entries of [`Program::scalars`]. A value that depends on any of them and on no field is worked out in `f64`,
    /// with all that it is made of.
    pub scalars: Vec<usize>,
    /// Whether every value that is written is worked out in `f64`, even from fields.
    pub is_whole: bool,
    /// An array that has each field twice: first all of them rounded, and then all that this rounding has left over.
    pub paired: Option<usize>,
}

/// The precisions in which a node is needed or worked out. An entry's place is that in [`WIDTHS`].
pub(crate) type Widths = [bool; 2];
/// The place of the run's own precision.
pub(crate) const NARROW: usize = 0;
/// The place of `f64`, in a run in `f32`.
pub(crate) const WIDE: usize = 1;
pub(crate) const WIDTHS: [usize; 2] = [NARROW, WIDE];

/// How one node is lowered. Where it is needed in a width that it is not worked out in, it is cast.
#[derive(Clone, Copy, Default)]
pub(crate) struct Use {
    pub needed: Widths,
    pub computed: Widths,
}

impl Mixed {
    /// For each node of `program`, how it is lowered.
    pub(crate) fn uses(&self, program: &Program) -> Vec<Use> {
        let (tree, fixed) = (&program.tree, self.fixed_widths(program));
        let mut uses = vec![Use::default(); fixed.len()];
        program.roots().for_each(|root| uses[root.index()].needed[NARROW] = true);
        for id in tree.ids().rev() {
            let needed = uses[id.index()].needed;
            let computed = match (&tree[id], fixed[id.index()]) {
                _ if needed == [false; 2] => needed,
                // A launch gives each scalar once.
                (Node::Scalar(_), _) if needed[WIDE] => [false, true],
                (_, Some(width)) => WIDTHS.map(|own| own == width),
                (_, None) => needed,
            };
            uses[id.index()].computed = computed;
            for argument in tree[id].arguments() {
                for width in WIDTHS.into_iter().filter(|&width| computed[width]) {
                    uses[argument.index()].needed[width] = true;
                }
            }
        }
        uses
    }

    /// For each node, the one width that it is worked out in, unless that is left to its users.
    fn fixed_widths(&self, program: &Program) -> Vec<Option<usize>> {
        let (tree, count) = (&program.tree, program.tree.ids().len());
        let written = program.arrays.iter().flat_map(|array| array.values.iter().flatten().copied());
        let is_written = needed_by(program, written.filter(|_| self.is_whole), |_| true);
        let is_used_unrounded = needed_by(program, program.roots(), |id| !is_rounding(program, id));
        let (mut reads_field, mut reads_scalar) = (vec![false; count], vec![false; count]);
        let width = |id: NodeId| {
            let (node, place) = (&tree[id], id.index());
            let any = |flags: &[bool]| node.arguments().iter().any(|argument| flags[argument.index()]);
            reads_field[place] = any(&reads_field) || matches!(node, Node::Field { .. }) || is_rounding(program, id);
            reads_scalar[place] = any(&reads_scalar) || matches!(node, Node::Scalar(own) if self.scalars.contains(own));
            match node {
                Node::Literal(_) | Node::Scalar(_) | Node::Field { .. } | Node::Shift(..) => None,
                _ if is_rounding(program, id) => Some(NARROW),
                _ if is_written[place] => Some(WIDE),
                // A guard must judge the values that are stored, which may have overflowed or vanished.
                Node::Op(Op::Lt | Op::Le, _) if self.is_whole => Some(NARROW),
                _ if reads_field[place] => Some(NARROW),
                _ => (reads_scalar[place] && is_used_unrounded[place]).then_some(WIDE),
            }
        };
        tree.ids().map(width).collect()
    }
}

/// For each node, whether `roots` need it by way of nodes that all pass `test`.
fn needed_by(program: &Program, roots: impl Iterator<Item = NodeId>, test: impl Fn(NodeId) -> bool) -> Vec<bool> {
    let mut is_needed = vec![false; program.tree.ids().len()];
    roots.for_each(|root| is_needed[root.index()] = true);
    for id in program.tree.ids().rev() {
        let passes_on = is_needed[id.index()] && test(id);
        program.tree[id].arguments().iter().for_each(|argument| is_needed[argument.index()] |= passes_on);
    }
    is_needed
}

/// Whether a node is [`Expr::rounded`](patchflux_dsl::Expr::rounded).
pub(crate) fn is_rounding(program: &Program, id: NodeId) -> bool {
    matches!(&program.tree[id], Node::Op(Op::Cast(to), from) if to.is_real() && program.tree.ty(from[0]).is_real())
}

impl Sdfg {
    /// Whether a global is a parameter in `f64`, in a graph in `f32`.
    pub(crate) fn is_wide_parameter(&self, global: usize) -> bool {
        let global = &self.globals[global];
        (self.precision, global.ty, &global.role) == (Precision::F32, Type::F64, &Role::Parameter)
    }

    /// Has a lowered graph in mixed precision do everything in `f32`, for a device that has no `f64`.
    pub(crate) fn narrow(&mut self) {
        if std::mem::take(&mut self.is_mixed) && self.precision == Precision::F32 {
            self.globals.iter_mut().filter(|own| own.layout().is_none()).for_each(|own| narrow_type(&mut own.ty));
            narrow_body(&mut self.body);
        }
    }
}

fn narrow_type(ty: &mut Type) {
    if *ty == Type::F64 {
        *ty = Type::F32;
    }
}

fn narrow_value(value: &mut Value) {
    if value.ty == Type::F64 {
        *value = Value::new(Type::F32, value.to_f64());
    }
}

fn narrow_body(body: &mut [Control]) {
    for control in body {
        match control {
            Control::Boxes(boxes) => boxes.locals.iter_mut().for_each(|local| narrow_type(&mut local.ty)),
            Control::Map(map) => map.block.nodes.iter_mut().for_each(|node| match node {
                graph::Node::Constant(value) => narrow_value(value),
                graph::Node::Tasklet(Op::Cast(to), _) => narrow_type(to),
                _ => {}
            }),
            Control::Library(library) => library.operands.iter_mut().for_each(|operand| {
                if let Operand::Constant(value) = operand {
                    narrow_value(value);
                }
            }),
            _ => {}
        }
        control.bodies_mut().into_iter().for_each(|inner| narrow_body(inner));
    }
}

#[cfg(test)]
mod tests {
    use patchflux_dsl::{Condition, Real};

    use super::*;
    use crate::device::{Device, routines};
    use crate::graph::{BoxShape, Layout, from_json, to_json};
    use crate::{Pipeline, Signature, View, lower_mixed};

    #[test]
    fn a_device_without_f64_is_given_none() {
        let program = Program::trace::<1>("forced", |p| {
            let place = p.scalar("t") + 0.1 * p.index(0).to_real();
            p.output("next", p.input("u") * place.gt(2.0).select(place.sin(), 0.3));
        });
        let shape = BoxShape { dimensions: 1, largest: [8, 1, 1], whole_rows: true };
        let layouts = vec![Layout::field(Type::F32, 1, 1, &[8], &[0]); 2];
        let signature = Signature { precision: Precision::F32, shape, patches: 1, layouts };
        let mixed = Mixed { scalars: vec![0], ..Mixed::default() };
        let saved = to_json(&[lower_mixed(&program.unwrap(), &signature, View::default(), &mixed).unwrap()]);
        for has_f64 in [true, false] {
            let (device, mut graphs) =
                (Device { has_f64, ..Device::typical("a GPU", false) }, from_json(&saved).unwrap());
            Pipeline { device: Some(device.clone()), ..Pipeline::default() }.run(&mut graphs[0]).unwrap();
            let module = routines(&graphs, &device).unwrap();
            assert_eq!(module.routines.iter().any(|routine| routine.uses(Type::F64)), has_f64);
        }
    }
}
