//! Collects a run's graphs, each once, and says which arrays and scalars each launch takes.

use std::array::from_fn;

use patchflux_dsl::{Footprint, MAX_DIMENSIONS, Precision, Program};
use patchflux_sdfg::graph::{BoxShape, Layout, Record, Sdfg, Turn, short_row_bytes};
use patchflux_sdfg::{Mixed, Signature, View, lower_mixed};

use patchflux_dsl::ReductionKind;
use rustc_hash::FxHashMap;

use super::pacing::Paced;
use super::refined::SHARE;
use super::tracer::SET_UP;
use crate::cell::{EPSILON, NEXT_TIME, STEP, is_place_or_time};
use crate::data::{RASTERS, SeriesScalar};
use crate::mesh::padded;
use crate::time::{CROSSING_RATE, Store, is_carried};
use crate::{BackendKind, Boundary, Error, Mesh, Options, Problem};

/// The array through which a program on windows sees a store of its own level: all fields of each child in turn.
pub(super) const CHILDREN: &str = "children";

/// Where a kernel's parameter comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Supply {
    Constant(f64),
    Time,
    NextTime,
    Step,
    Series(SeriesScalar),
    /// How far through the step of the level below the result lies.
    Share,
    /// The crossing rate of a wave's medium, until that is known.
    Fastest,
    /// From the kernels that pace a device's steps, or for the first of them from the time loop.
    Paced(Paced),
    /// The result with this number that the same kernel gave in the last step, or 0.
    Carried(usize),
}

/// A graph and what it is launched with.
#[derive(Clone, Debug)]
pub(super) struct Call {
    /// An entry of [`Kernels::graphs`].
    pub graph: usize,
    /// The store for each of its arrays.
    pub stores: Vec<usize>,
    pub parameters: Vec<Supply>,
    /// The result that holds the crossing rate.
    pub rate: Option<usize>,
}

/// Which boxes a graph is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cells {
    Interior,
    Any,
    /// Any part of this one, in any patch.
    Within(Record),
}

/// The cells that a store has in each patch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Ghosted,
    Bare,
    /// Those of the level below that lie under it, with enough ghosts to make its own from.
    Window,
    BareWindow,
}

/// A run's graphs, and the geometry that they have baked in.
pub(crate) struct Kernels {
    pub programs: Vec<Program>,
    pub graphs: Vec<Sdfg>,
    pub(super) precision: Precision,
    pub(super) mesh: Mesh,
    pub(super) ghosts: [usize; MAX_DIMENSIONS],
    /// The patches that the kernels are made for. A pool may have others.
    patches: usize,
    /// By their names, the stores that are not [`Shape::Ghosted`].
    pub(super) shapes: FxHashMap<&'static str, Shape>,
    /// The fields that hold the rasters. In `f32` each has a second one, for what rounding leaves over.
    pub(super) raster_fields: usize,
    /// By their graphs, the places of the programs.
    program_places: FxHashMap<usize, usize>,
    /// By their graphs, the kinds of the programs' results.
    reductions: FxHashMap<usize, Vec<ReductionKind>>,
    /// Whether the rows are rings, and so have no ghosts.
    pub(super) has_rings: bool,
    pub(super) is_on_device: bool,
    /// How the graphs see the grid. All else here, layouts included, is as the mesh has it.
    pub(super) turn: Turn,
}

impl Kernels {
    pub(super) fn new(problem: &Problem, options: &Options, ghosts: [usize; MAX_DIMENSIONS], patches: usize) -> Self {
        let (mesh, precision, is_on_device) = (&problem.mesh, options.precision, options.backend.has_devices());
        // Only vector code is quick to count round a row, and slow on a short one.
        let has_vectors = matches!(options.backend, BackendKind::Cpu | BackendKind::OpenMp | BackendKind::Mlir);
        let may_wrap = has_vectors && matches!(problem.boundaries[0][0], Boundary::Periodic);
        // A ring cannot be cut into tiles. That matters only in 2D, where a stage reads and writes each variable.
        let fields = if mesh.dimensions() == 2 { 2 * problem.evolved_names().len() } else { 0 };
        let (real, is_short) =
            (precision.real(), mesh.cells()[0] * precision.real().bytes() <= short_row_bytes(fields));
        let is_whole = mesh.patch()[0] == mesh.cells()[0] && mesh.level().is_none();
        let suits = may_wrap && is_short && mesh.dimensions() > 1 && is_whole && !problem.has_points();
        let has_rings = suits && Layout::ring_field(real, 1, mesh.cells(), &ghosts).is_some();
        let turn = if has_vectors && !has_rings { mesh.turn(real.bytes()) } else { Turn::default() };
        Self {
            programs: Vec::new(),
            graphs: Vec::new(),
            precision,
            mesh: mesh.clone(),
            ghosts,
            patches,
            shapes: FxHashMap::default(),
            raster_fields: problem.rasters.len() * if precision == Precision::F32 { 2 } else { 1 },
            program_places: FxHashMap::default(),
            reductions: FxHashMap::default(),
            has_rings,
            is_on_device,
            turn,
        }
    }

    /// The layout of a store with so many fields.
    pub(super) fn layout(&self, fields: usize) -> Layout {
        let (real, cells) = (self.precision.real(), self.turn.of(self.mesh.patch().to_vec()));
        let ring = self.has_rings.then(|| Layout::ring_field(real, fields, &cells, &self.ghosts)).flatten();
        let layout = ring.unwrap_or_else(|| Layout::field(real, 1, fields, &cells, &self.turn.of(self.ghosts)));
        let layout = layout.with_patches(self.patches).turned(self.turn);
        if self.is_on_device { layout.by_plane() } else { layout }
    }

    /// The layout of the store or the array with this `name`.
    pub(super) fn layout_named(&self, name: &str, fields: usize) -> Layout {
        let (patch, none) = (self.mesh.patch(), [0; MAX_DIMENSIONS]);
        let half: Vec<usize> = patch.iter().map(|cells| cells / 2).collect();
        let (cells, ghosts) = match self.shapes.get(name).copied().unwrap_or(Shape::Ghosted) {
            Shape::Ghosted if name == RASTERS => return self.layout(self.raster_fields),
            Shape::Ghosted => return self.layout(fields),
            Shape::Bare => (patch, none),
            Shape::Window => (&half[..], self.ghosts.map(|ghosts| ghosts / 2 + 1)),
            Shape::BareWindow => (&half[..], none),
        };
        let layout = Layout::field(self.precision.real(), self.patches, fields, cells, &ghosts[..patch.len()]);
        if self.is_on_device { layout.by_plane() } else { layout }
    }

    pub(super) fn layout_of(&self, store: &Store) -> Layout {
        self.layout_named(&store.name, store.variables.len())
    }

    /// How each of a call's results is joined.
    pub(super) fn reductions(&self, call: &Call) -> &[ReductionKind] {
        self.reductions.get(&call.graph).map_or(&[], Vec::as_slice)
    }

    /// The layout of so many fields that exist only in the same `part` of each patch.
    pub(super) fn layout_within(&self, fields: usize, part: &Record) -> Layout {
        let (real, part) = (self.precision.real(), self.turn.record(part));
        let layout = Layout::part_of_field(real, self.patches, fields, &part, self.mesh.dimensions()).turned(self.turn);
        if self.is_on_device { layout.by_plane() } else { layout }
    }

    /// The part of `footprint` that ghosts must hold.
    pub(super) fn stored(&self, mut footprint: Footprint) -> Footprint {
        if self.has_rings {
            (footprint.reach.lower.0[0], footprint.reach.upper.0[0]) = (0, 0);
        }
        footprint
    }

    /// A patch of half the size, if the layers that a cell needs of so many fields span more than `window` bytes.
    pub(super) fn smaller_patch(&self, fields: usize, window: usize) -> Option<Vec<usize>> {
        let (layout, outermost, mut patch) =
            (self.layout(fields), self.mesh.dimensions() - 1, self.mesh.patch().to_vec());
        let span = match layout.extents() {
            [patches, _, _] => patches.stride as usize,
            extents => extents[extents.len() - 1].stride as usize * (2 * self.ghosts[outermost] + 2),
        };
        let axis = (0..outermost.max(1)).max_by_key(|&axis| patch[axis]).filter(|&axis| patch[axis] > 1)?;
        patch[axis] = patch[axis].div_ceil(2);
        (span.saturating_mul(layout.ty().bytes()) > window).then_some(patch)
    }

    fn shape(&self, cells: Cells) -> BoxShape {
        let (mesh, with_ghosts) = (&self.mesh, usize::from(cells == Cells::Any));
        BoxShape {
            dimensions: mesh.dimensions(),
            largest: self.turn.of(from_fn(|axis| match cells {
                Cells::Within(part) => part.extent(axis),
                _ => (padded(mesh.patch())[axis] + 2 * with_ghosts * self.ghosts[axis]) as i32,
            })),
            whole_rows: cells == Cells::Interior && self.turn.0 == 0 && mesh.has_whole_rows(),
        }
    }

    /// The graph's number, and whether it is new.
    pub(super) fn intern(&mut self, graph: Sdfg) -> (usize, bool) {
        match self.graphs.iter().position(|known| known.same_work(&graph)) {
            Some(known) => (known, false),
            None => {
                self.graphs.push(graph);
                (self.graphs.len() - 1, true)
            }
        }
    }

    /// `program`, with `store_of` giving the store for each of its arrays' names.
    pub(super) fn program(
        &mut self,
        program: Program,
        cells: Cells,
        store_of: impl Fn(&str) -> usize,
    ) -> Result<Call, Error> {
        self.program_with(program, cells, None, store_of)
    }

    /// The same, with one array that may have a layout of its own.
    pub(super) fn program_with(
        &mut self,
        program: Program,
        cells: Cells,
        special: Option<(&str, Layout)>,
        store_of: impl Fn(&str) -> usize,
    ) -> Result<Call, Error> {
        let layout = |array: &patchflux_dsl::Array| match &special {
            Some((name, layout)) if array.name == *name => layout.clone(),
            _ if array.name == CHILDREN => self.layout(array.values.len() >> self.mesh.dimensions()),
            _ => self.layout_named(&array.name, array.values.len()),
        };
        let layouts = program.arrays.iter().map(|array| layout(array).turned(self.turn)).collect();
        let signature = Signature { precision: self.precision, shape: self.shape(cells), patches: 1, layouts };
        let view = View { turn: self.turn, children: program.arrays.iter().position(|array| array.name == CHILDREN) };
        let (graph, is_new) = self.intern(lower_mixed(&program, &signature, view, &mixed(&program))?);
        let supply = |scalar: &patchflux_dsl::Scalar| match (scalar.value, scalar.name.as_str()) {
            (Some(value), _) => Supply::Constant(value),
            (None, EPSILON) => Supply::Constant(self.precision.epsilon()),
            (None, CROSSING_RATE) => Supply::Fastest,
            (None, SHARE) => Supply::Share,
            (None, STEP) => Supply::Step,
            (None, NEXT_TIME) => Supply::NextTime,
            (None, name) if is_carried(name) => {
                let result = program.reductions.iter().position(|reduction| reduction.name == name);
                result.map_or(Supply::Constant(0.0), Supply::Carried)
            }
            (None, name) => SeriesScalar::named(name).map_or(Supply::Time, Supply::Series),
        };
        let call = Call {
            graph,
            stores: program.arrays.iter().map(|array| store_of(&array.name)).collect(),
            parameters: program.scalars.iter().map(supply).collect(),
            rate: program.reductions.iter().position(|reduction| reduction.name == CROSSING_RATE),
        };
        self.reductions.insert(graph, program.reductions.iter().map(|reduction| reduction.kind).collect());
        if is_new {
            self.program_places.insert(graph, self.programs.len());
            self.programs.push(program);
        }
        Ok(call)
    }

    /// The program that a call's graph was lowered from, if it was.
    pub(super) fn program_of(&self, call: &Call) -> Option<&Program> {
        self.program_places.get(&call.graph).map(|&place| &self.programs[place])
    }

    /// A graph that does nothing yet, for boxes of any shape.
    pub(super) fn empty(&self, name: &str) -> Sdfg {
        Sdfg::new(name, self.precision, self.shape(Cells::Any))
    }

    /// A graph that takes no array.
    pub(super) fn on_scalars(&mut self, graph: Sdfg, parameters: Vec<Supply>) -> Call {
        Call { graph: self.intern(graph).0, stores: Vec::new(), parameters, rate: None }
    }
}

/// What a run in `f32` works out in `f64`: formulas of positions and times, and all that sets up fields.
fn mixed(program: &Program) -> Mixed {
    Mixed {
        scalars: (0..program.scalars.len()).filter(|&own| is_place_or_time(&program.scalars[own].name)).collect(),
        is_whole: SET_UP.contains(&program.name.as_str()),
        paired: program.arrays.iter().position(|array| array.name == RASTERS),
    }
}
