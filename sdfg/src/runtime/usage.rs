//! How a graph uses its arrays. It is worked out once for a kernel, so that checking a launch is cheap.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Column, Combine, Container, Extent, Index, Layout, Range, Record, Role, Sdfg, Symbol, accesses};

/// One of an array's subscripts: the global, and the place among its extents.
type Dimension = (usize, usize);

/// What a graph reads and writes.
#[derive(Debug)]
pub struct Usage {
    /// The globals that are a launch's buffers, in order.
    pub(crate) arrays: Vec<usize>,
    /// The arrays and workspaces that are written.
    pub(crate) written: BTreeSet<usize>,
    /// The globals that guards are joined to.
    pub(crate) guards: BTreeSet<usize>,
    /// The workspaces that have a part for each patch, and so grow with a launch's table.
    pub(super) pools: BTreeSet<usize>,
    /// The distinct subscripts within each nest of ranges.
    subscripts: FxHashMap<Vec<Range>, FxHashSet<(Dimension, Index)>>,
    /// Their ends, as a few expressions in a record's columns, each with the least and the most that a dimension adds
    /// to it. There are none if some subscript has no bounds.
    ends: Option<BTreeMap<Index, BTreeMap<Dimension, [i64; 2]>>>,
}

impl Usage {
    /// The usage of a graph that is ready to run.
    pub fn of(graph: &Sdfg) -> Self {
        let [mut written, mut guards, mut pools] = [const { BTreeSet::new() }; 3];
        let mut subscripts: FxHashMap<Vec<Range>, FxHashSet<_>> = FxHashMap::default();
        accesses(&graph.body, &mut |access| {
            let Container::Global(global) = access.memlet.container else { return };
            guards.extend((access.combine == Some(Combine::Guard)).then_some(global));
            if graph.globals[global].layout().is_some() {
                let ranges = access.ranges.iter().map(|&range| range.clone()).collect();
                let dimensions = (0..).map(|place| (global, place));
                subscripts.entry(ranges).or_default().extend(dimensions.zip(access.memlet.subscripts.iter().cloned()));
                written.extend(access.writes.then_some(global));
            }
            let is_by_patch = access.memlet.subscripts.first() == Some(&Column::Patch.into());
            pools.extend((is_by_patch && matches!(graph.globals[global].role, Role::Workspace(_))).then_some(global));
        });
        let arrays = graph.globals_where(|role| matches!(role, Role::Array(_)));
        Self { arrays, written, guards, pools, ends: ends(&subscripts), subscripts }
    }

    /// Checks that in all `boxes`, every subscript stays inside its global's layout.
    pub(super) fn stays_inside(&self, layouts: &[Option<&Layout>], boxes: &[Record]) -> Result<(), String> {
        let extent = |(global, place): Dimension| layouts[global].expect("only arrays are listed").extents()[place];
        let holds = |Extent { lower, upper, .. }, [lowest, highest]: [i64; 2]| lower <= lowest && highest < upper;
        let ends_hold = |boxes: &[Record]| {
            self.ends.as_ref().is_some_and(|ends| {
                ends.iter().all(|(end, added)| {
                    let [low, high] = end.extremes(boxes);
                    added.iter().all(|(&dimension, &[least, most])| {
                        holds(extent(dimension), [low.saturating_add(least), high.saturating_add(most)])
                    })
                })
            })
        };
        // The ends take no range to be empty, so where they fail, each subscript has the last word.
        let doubtful = boxes.chunks(Index::BATCH).filter(|boxes| !ends_hold(boxes)).flatten();
        for record in doubtful.chain(boxes.is_empty().then_some(&Record::default())) {
            for (ranges, subscripts) in &self.subscripts {
                let Some(symbols) = symbol_bounds(ranges, record) else { continue };
                // Without boxes, only serial work is done.
                let is_used = |index: &Index| !boxes.is_empty() || !index.mentions_columns();
                if !ranges.iter().all(|range| is_used(&range.upper)) {
                    continue;
                }
                for (dimension, index) in subscripts.iter().filter(|(_, index)| is_used(index)) {
                    let extent @ Extent { lower, upper, .. } = extent(*dimension);
                    if !holds(extent, index.bounds(&|symbol| lookup(&symbols, symbol), &|c| record.get(c))) {
                        return Err(format!("`{index}` leaves {lower}..{upper} in {record:?}"));
                    }
                }
            }
        }
        Ok(())
    }
}

fn ends(
    subscripts: &FxHashMap<Vec<Range>, FxHashSet<(Dimension, Index)>>,
) -> Option<BTreeMap<Index, BTreeMap<Dimension, [i64; 2]>>> {
    let mut ends: BTreeMap<Index, BTreeMap<Dimension, [i64; 2]>> = BTreeMap::new();
    for (ranges, subscripts) in subscripts {
        let mut symbols = BTreeMap::new();
        for range in ranges {
            let ([lowest, _], [_, beyond]) = (range.lower.ends(&symbols)?, range.upper.ends(&symbols)?);
            symbols.insert(range.symbol, [lowest, beyond - 1]);
        }
        for (dimension, index) in subscripts {
            for mut end in index.ends(&symbols)? {
                let constant = std::mem::take(&mut end.constant);
                let [least, most] = ends.entry(end).or_default().entry(*dimension).or_insert([constant; 2]);
                (*least, *most) = (constant.min(*least), constant.max(*most));
            }
        }
    }
    Some(ends)
}

pub(crate) fn lookup(symbols: &[(Symbol, [i64; 2])], symbol: Symbol) -> [i64; 2] {
    symbols.iter().find(|(known, _)| *known == symbol).map_or([i64::MIN, i64::MAX], |(_, bounds)| *bounds)
}

/// The lowest and highest value of each symbol, unless some range is empty.
pub(crate) fn symbol_bounds(ranges: &[Range], record: &Record) -> Option<Vec<(Symbol, [i64; 2])>> {
    let mut symbols = Vec::new();
    for range in ranges {
        let [lower, upper] =
            [&range.lower, &range.upper].map(|end| end.bounds(&|s| lookup(&symbols, s), &|c| record.get(c)));
        (lower[0] < upper[1]).then_some(())?;
        symbols.push((range.symbol, [lower[0], upper[1] - 1]));
    }
    Some(symbols)
}
