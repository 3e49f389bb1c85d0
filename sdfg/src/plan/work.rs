//! What the planner needs to know of a closure.

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Reach};
use rustc_hash::FxHashSet;

use crate::graph::{Container, Control, Record, Sdfg, Tiling, repeated_maps};
use crate::passes::rows;
use crate::stencil::map_shape;

/// One closure over a table of boxes.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    pub(super) boxes: &'a [Record],
    /// The cells in all of them.
    pub(super) cells: usize,
    pub(super) dimensions: usize,
    pub(super) tiling: Tiling,
    /// Whether the fields' rows are rings.
    pub(super) wraps: bool,
    /// The size of a real number.
    pub(super) real_bytes: usize,
    /// The cycles that one vector of cells takes, roughly, if its data is at hand.
    pub(super) cycles: f64,
    /// Of those, the share that is spent again on each row before a tile.
    pub(super) early_share: f64,
    /// Whether a march that resumes is spared some layers before its box.
    pub(super) resumes: bool,
    /// The distinct rows that one pass along x touches.
    pub(super) rows: usize,
    /// The fields that are used.
    pub(super) fields: usize,
    /// The fields that are written.
    pub(super) written_fields: usize,
    /// How far from a cell the fields are read, if they are used as a stencil does.
    pub(super) radius: Option<[usize; MAX_DIMENSIONS]>,
}

impl Work<'_> {
    /// The closure with this number in a scheduled graph, over no boxes, unless it is serial.
    pub fn of(graph: &Sdfg, closure: usize) -> Option<Self> {
        let Control::Closure(closure) = &graph.body[closure] else { return None };
        let (tiling, dimensions) = (closure.tiling()?, graph.shape.dimensions);
        let all = repeated_maps(&closure.body);

        let blocks: Vec<_> = all.iter().map(|(map, _)| &map.block).collect();
        let (mut fields, mut written_fields, mut reach) = (FxHashSet::default(), 0, Some(Reach::default()));
        let (mut cycles, mut early_cycles, mut resumes) = (0.0, 0.0, false);
        for (map, times) in all {
            let (axes, halo) = map_shape(map).unwrap_or((u8::MAX, Offset::ZERO));
            if axes.count_ones() as usize >= dimensions || times.is_some() {
                cycles += map.block.cycles() * times.unwrap_or(1.0);
                early_cycles += map.block.cycles() * f64::from(halo[1]);
                resumes |= dimensions > 1 && halo[dimensions - 1] > 0;
            }
            for (memlet, writes) in map.block.reads().map(|m| (m, false)).chain(map.block.writes().map(|m| (m, true))) {
                if matches!(memlet.container, Container::Global(_)) && !memlet.subscripts.is_empty() {
                    let field = memlet.as_field(dimensions).filter(|_| axes != u8::MAX);
                    let used = field.map(|(_, upper)| Reach { lower: upper - halo, upper });
                    reach = reach.zip(used).map(|(known, used)| known.union(used));
                    fields.insert((memlet.container, field.map(|(component, _)| component)));
                    written_fields += usize::from(writes);
                }
            }
        }
        Some(Self {
            boxes: &[],
            cells: 0,
            dimensions,
            tiling,
            rows: rows(&blocks, dimensions, tiling.jam.into()),
            wraps: graph.period().is_some(),
            real_bytes: graph.precision.real().bytes(),
            cycles,
            early_share: early_cycles / f64::max(cycles, 1.0),
            resumes,
            fields: fields.len(),
            written_fields,
            radius: reach.map(Reach::radius),
        })
    }

    /// The same closure over `boxes`.
    pub fn over(self, boxes: &[Record]) -> Work<'_> {
        Work { boxes, cells: boxes.iter().map(Record::cells).sum(), ..self }
    }
}
