//! The checks that make it safe to hand a launch's memory to generated code.

use std::sync::Arc;

use patchflux_dsl::MAX_DIMENSIONS;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Launch, Scalars, Stage};
use crate::Error;
use crate::graph::{BoxShape, Container, Layout, Memlet, Range, Record, Role, Symbol, accesses};

impl Stage {
    /// Checks that every launch has the buffers that its kernel was made for, and boxes that stay inside them.
    pub fn check(&self) -> Result<(), Error> {
        for launch in self.launches() {
            let graph = launch.kernel.graph();
            launch.check().map_err(|reason| Error::Invalid(format!("cannot launch `{}`: {reason}", graph.name)))?;
        }
        let patches: FxHashSet<i32> = self.work.boxes.iter().map(|record| record.patch).collect();
        let has_source = |record: &Record| patches.len() == self.work.boxes.len() && patches.contains(&record.source);
        match self.ghosts.iter().flat_map(|launch| launch.boxes.iter()).find(|record| !has_source(record)) {
            Some(record) => Err(Error::Invalid(format!("the ghosts {record:?} come from no one box of their stage"))),
            None => Ok(()),
        }
    }
}

impl Launch {
    fn check(&self) -> Result<(), String> {
        let graph = self.kernel.graph();
        let arrays = graph.globals_where(|role| matches!(role, Role::Array(_)));
        if arrays.len() != self.buffers.len() {
            return Err(format!("it takes {} arrays, not {}", arrays.len(), self.buffers.len()));
        }
        let mut layouts: Vec<Option<&Layout>> = graph.globals.iter().map(|global| global.layout()).collect();
        for (&global, buffer) in arrays.iter().zip(&self.buffers) {
            if !layouts[global].replace(buffer.layout()).is_some_and(|expected| expected.addresses(buffer.layout())) {
                return Err(format!(
                    "`{}` has another layout than the kernel was made for",
                    graph.globals[global].name
                ));
            }
        }

        let mut uses: FxHashMap<Vec<Range>, FxHashSet<Memlet>> = FxHashMap::default();
        let mut written = FxHashSet::default();
        accesses(&graph.body, &mut |access| {
            if matches!(access.memlet.container, Container::Global(global) if layouts[global].is_some()) {
                let ranges = access.ranges.iter().map(|&range| range.clone()).collect();
                uses.entry(ranges).or_default().insert(access.memlet.clone());
                written.extend(access.writes.then_some(access.memlet.container));
            }
        });
        for (&global, buffer) in arrays.iter().zip(&self.buffers) {
            let is_shared = self.buffers.iter().filter(|other| Arc::ptr_eq(other, buffer)).count() > 1;
            if is_shared && written.contains(&Container::Global(global)) {
                return Err(format!("`{}` is written, but its buffer is given twice", graph.globals[global].name));
            }
        }

        if let Some(record) = self.boxes.iter().find(|record| !graph.shape.admits(record)) {
            return Err(format!("{record:?} is no box of the shape {:?}", graph.shape));
        }
        for period in layouts.iter().filter_map(|layout| (*layout)?.period()) {
            let leaves = |record: &&Record| record.lower[0] < 0 || i64::from(record.upper[0]) > period;
            if let Some(record) = self.boxes.iter().find(leaves) {
                return Err(format!("{record:?} leaves a ring of {period} cells"));
            }
        }
        for (ranges, memlets) in &uses {
            // Equal subscripts are many and tables are long, so each distinct one is tried once for a record.
            let subscripts: FxHashSet<_> = memlets
                .iter()
                .flat_map(|memlet| {
                    let Container::Global(global) = memlet.container else { unreachable!("only arrays are listed") };
                    let extents = layouts[global].map(Layout::extents).unwrap_or_default();
                    memlet.subscripts.iter().zip(extents).map(|(index, extent)| (index, extent.lower, extent.upper))
                })
                .collect();
            let serial = self.boxes.is_empty() && !ranges.iter().any(|range| range.upper.mentions_columns());
            for record in self.boxes.iter().chain(serial.then_some(&Record::default())) {
                let Some(symbols) = symbol_bounds(ranges, record) else { continue };
                for &(index, lower, upper) in &subscripts {
                    let [lowest, highest] = index.bounds(&|symbol| lookup(&symbols, symbol), &|c| record.get(c));
                    if lowest < lower || highest >= upper {
                        return Err(format!("`{index}` leaves {lower}..{upper} in {record:?}"));
                    }
                }
            }
        }
        Ok(())
    }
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

impl BoxShape {
    fn admits(&self, record: &Record) -> bool {
        let fits = |axis: usize| match i64::from(record.upper[axis]) - i64::from(record.lower[axis]) {
            _ if axis >= self.dimensions => (record.lower[axis], record.upper[axis]) == (0, 1),
            extent => (1..=self.largest[axis].into()).contains(&extent),
        };
        let is_whole_row = (record.lower[0], record.upper[0]) == (0, self.largest[0]);
        (0..MAX_DIMENSIONS).all(fits) && record.resume == 0 && (is_whole_row || !self.whole_rows)
    }
}

impl Scalars {
    /// Checks that `scalars` has an entry for each launch, with its `counts` of parameters and results.
    pub fn check(scalars: &[Self], counts: impl Iterator<Item = (usize, usize)>) -> Result<(), Error> {
        if scalars.iter().map(|own| (own.parameters.len(), own.results.len())).eq(counts) {
            return Ok(());
        }
        Err(Error::Invalid("the scalars do not match the sequence's launches".into()))
    }
}
