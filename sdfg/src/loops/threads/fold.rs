//! One level of the tree that joins threads' shares of a reduction. It needs no barrier and no atomic operation.

use super::builder::Builder;
use super::{Data, Integer, Routine};
use crate::graph::{Combine, Index, Sdfg, Symbol};
use crate::hardware::Device;
use crate::loops::{Definition, Expression, Statement, Test};

/// The shares that each thread joins. The level with no more than these joins its result to the launch's scalar.
pub(crate) const RADIX: i64 = 128;

pub(super) fn routine(graph: &Sdfg, device: &Device, global: usize, combine: Combine) -> Routine {
    let (mut builder, ty) = (Builder::new(graph, device), graph.globals[global].ty);
    builder.routine.label += "_fold";
    let [from, count, to] = [Integer::From, Integer::Count, Integer::To(0)].map(|integer| builder.integer(integer));
    let (shares, (scalars, slot)) = (builder.bind(Data::Shares, ty), builder.slot(global));
    let (before, share) = (builder.symbol(), builder.symbol());
    let thread = Index::from(before) + Symbol::LANE_X;
    let total = builder.private(combine.identity(ty));

    let mut joining = Vec::new();
    let value = builder.variables.emit(&mut joining, ty, Expression::Element(shares, from + share));
    joining.push(Statement::Assign(total, combine.expression(total, value, || unreachable!("guards have no shares"))));
    let joining = Statement::If(Test::NotNegative(vec![count.clone() - share - 1]), joining, Vec::new());
    let mut last = Vec::new();
    let result = builder.join(&mut last, combine, Expression::Element(scalars, slot.clone()), total);
    last.push(Statement::Put(scalars, slot, result));

    let first = thread.clone() * RADIX;
    let has_work = Test::NotNegative(vec![count.clone() - first.clone() - 1, Index::from(builder.closed) * -1]);
    let work = vec![
        Statement::Loop(share, first.clone(), 1, first + RADIX, vec![joining]),
        Statement::If(
            Test::NotNegative(vec![count * -1 + RADIX]),
            last,
            vec![Statement::Put(shares, to + thread, total)],
        ),
    ];
    let start = Definition::Product(Symbol::GROUP.into(), Symbol::WIDTH.into());
    builder.finish(vec![Statement::Define(before.into(), start), Statement::If(has_work, work, Vec::new())], None)
}
