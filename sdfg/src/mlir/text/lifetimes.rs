//! Finds how often each value is taken, and by which operation last.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Block;

/// Marks `block` and all within it. It has the last use of the `inherited` values too.
pub(super) fn mark(block: &mut Block, inherited: Vec<usize>) {
    let results = block.operations.iter().flat_map(|operation| &operation.results);
    let own = block.arguments.iter().chain(results).map(|definition| definition.value);
    let (mut unseen, mut uses): (FxHashSet<usize>, FxHashMap<usize, usize>) =
        (own.chain(inherited).collect(), FxHashMap::default());

    for operation in block.operations.iter_mut().rev() {
        let captured: Vec<usize> = operation.nested().iter().flat_map(|inner| &inner.operands).copied().collect();
        for &value in captured.iter().chain(&captured).chain(&operation.operands) {
            *uses.entry(value).or_default() += 1;
        }
        operation.outlived = captured.into_iter().filter(|value| unseen.remove(value)).collect();
        operation.consumed = operation.operands.iter().copied().filter(|value| unseen.remove(value)).collect();
        // A branch runs at most once, so a value can end inside it. A loop's next turn would miss it.
        let ending = if operation.name == "scf.if" { operation.outlived.clone() } else { Vec::new() };
        operation.regions.iter_mut().for_each(|inner| mark(inner, ending.clone()));
    }
    let results = block.operations.iter_mut().flat_map(|operation| &mut operation.results);
    for definition in block.arguments.iter_mut().chain(results) {
        definition.uses = uses.get(&definition.value).copied().unwrap_or(0);
    }
}
