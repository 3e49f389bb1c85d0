//! Seeded random programs, with grids and data to run them on, and random schedules.

use std::array::from_fn;
use std::collections::HashMap;

use patchflux_dsl::{Offset, Precision, Program, Reach, ReductionKind};
use patchflux_sdfg::graph::{BoxShape, Layout, Record, Sdfg};
use patchflux_sdfg::{Prefetch, Schedule, Sharing, Signature, Sweep, lower};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::harness::{Inputs, storage};
use crate::recipe::Operation::{self, *};
use crate::recipe::{Recipe, Sort, Step};

/// A generator whose numbers are the same on every machine.
pub fn generator(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// One of `choices`.
pub fn one_of<T: Copy>(random: &mut impl Rng, choices: &[T]) -> T {
    *choices.choose(random).expect("there is a choice")
}

const SPECIAL: [f64; 10] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.0, -1.0, 3e9, 1e-40, 1e-310];

/// A program and one launch of it.
pub struct Trial {
    /// The program as data.
    pub recipe: Recipe,
    /// The same, traced.
    pub program: Program,
    /// Its precision, shape and layouts.
    pub signature: Signature,
    /// The boxes and the data. Outputs, ghosts and padding hold numbers too, so that a stray store shows.
    pub inputs: Inputs,
}

impl Trial {
    /// The seeds take the dimensions and precisions in turn. Every fifth grid is large enough for threads to share.
    pub fn new(seed: u64) -> Self {
        let random = &mut generator(seed);
        let (dimensions, precision) = (1 + seed as usize % 3, [Precision::F64, Precision::F32][seed as usize % 2]);
        let recipe = recipe(random, dimensions);
        let program = recipe.program();

        let is_large = seed % 5 == 4;
        let most = [[[150, 1, 1], [45, 14, 1], [37, 11, 7]], [[20_000, 1, 1], [300, 90, 1], [70, 24, 18]]];
        let most = most[usize::from(is_large)][dimensions - 1];
        let mut largest = most.map(|most| random.random_range(if is_large { 1 + most / 2 } else { 1 }..=most));
        let has_rings = seed % 7 % 3 == 2;
        if has_rings || random.random_bool(0.25) {
            largest[0] = (largest[0] + 15) / 16 * 16;
        }
        let shape = BoxShape { dimensions, largest, whole_rows: random.random_bool(if has_rings { 0.9 } else { 0.5 }) };
        let patches = if has_rings { 1 } else { random.random_range(1..=3) };
        let mut boxes: Vec<Record> = (0..patches).map(|patch| record(random, patch as i32, shape)).collect();
        boxes.shuffle(random);

        let cells = largest.map(|cells| cells as usize);
        let layout = |(array, footprints): (&patchflux_dsl::Array, Vec<patchflux_dsl::Footprint>)| {
            let reach = footprints.iter().fold(Reach::default(), |reach, footprint| reach.union(footprint.reach));
            let ghosts = reach.radius().map(|radius| radius + usize::from(random.random_bool(0.2)));
            let (real, fields, cells) = (precision.real(), array.values.len(), &cells[..dimensions]);
            let ring = Layout::ring_field(real, fields, cells, &ghosts).filter(|_| has_rings);
            ring.unwrap_or_else(|| Layout::field(real, patches, fields, cells, &ghosts))
        };
        let layouts: Vec<Layout> = program.arrays.iter().zip(program.field_footprints()).map(layout).collect();
        let special_share = one_of(random, &[0.0, 0.0, 0.002, 0.03]);
        let mut number = |_| match random.random::<f64>() {
            draw if draw < special_share => one_of(random, &SPECIAL),
            draw if draw > 0.97 => f64::from(random.random_range(1..=4)) / 2.0,
            _ => random.random_range(-2.0..2.0),
        };
        let arrays = layouts.iter().map(|layout| storage(layout, &mut number)).collect();
        let parameters = program.scalars.iter().filter_map(|scalar| scalar.value).collect();
        let signature = Signature { precision, shape, patches, layouts };
        Self { recipe, program, signature, inputs: Inputs { boxes, arrays, parameters } }
    }

    /// The program, lowered.
    pub fn graph(&self) -> Sdfg {
        lower(&self.program, &self.signature).expect("a traced program lowers")
    }
}

/// A box that fills its patch, or part of it.
fn record(random: &mut impl Rng, patch: i32, shape: BoxShape) -> Record {
    let mut record = Record { patch, upper: shape.largest, ..Record::default() };
    for axis in 0..shape.dimensions {
        record.origin[axis] = random.random_range(0..50);
        if random.random_bool(0.4) && (axis > 0 || !shape.whole_rows) {
            record.upper[axis] = random.random_range(1..=shape.largest[axis]);
            record.lower[axis] = if random.random_bool(0.3) { random.random_range(0..record.upper[axis]) } else { 0 };
        }
    }
    record
}

/// Any schedule at all, sensible or not.
pub fn schedule(random: &mut impl Rng) -> Schedule {
    fn maybe<T: Copy>(random: &mut impl Rng, choices: &[T]) -> Option<T> {
        random.random_bool(0.7).then(|| one_of(random, choices))
    }
    Schedule {
        share: random.random_bool(0.8),
        hoist: random.random_bool(0.8),
        fuse: random.random_bool(0.85),
        storage_cost: maybe(random, &[[-1.0; 3], [1e9; 3], [0.0, 1e9, 0.0], [1e9, 0.0, 3.0], [3.0, 6.0, 12.0]]),
        loop_operations: maybe(random, &[0, 8, 30, 10_000]),
        tile: [maybe(random, &[1, 16, 20, 48]), maybe(random, &[1, 2, 3, 7])],
        jam: maybe(random, &[1, 2, 3, 4, 8]),
        pipeline: maybe(random, &[false, true]),
        patience: maybe(random, &[0, 10, 1000]),
        shuffle: maybe(random, &[false, true]),
        carry: maybe(random, &[false, true]),
        whole_planes: maybe(random, &[false, true]),
        prefetch: maybe(random, &[Prefetch::Off, Prefetch::Row, Prefetch::Plane, Prefetch::Patch]),
        stream: maybe(random, &[false, true]),
        strip: maybe(random, &[1, 16, 40]),
        sharing: maybe(random, &[Sharing::Recomputed, Sharing::Tiles, Sharing::Tiles, Sharing::Arrays]),
        sweep: maybe(random, &[1, 2, 3, 5, 8])
            .map(|stages| Sweep { stages, tile: from_fn(|_| one_of(random, &[1, 3, 4, 9, 16, 50, i32::MAX])) }),
    }
}

/// What the generator must know of a step.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// The farthest that it reads along each axis.
    radius: [i32; 3],
    /// Whether it reads a field that is overwritten, and so cannot be shifted.
    pinned: bool,
    used: bool,
}

struct Builder<'a, R> {
    random: &'a mut R,
    recipe: Recipe,
    facts: Vec<Facts>,
    /// The limit on every step's radius.
    widest: [i32; 3],
}

fn recipe(random: &mut impl Rng, dimensions: usize) -> Recipe {
    let inputs: Vec<usize> = (0..random.random_range(1..=3)).map(|_| random.random_range(1..=3)).collect();
    let widest = if random.random_bool(0.3) { [[64, 0, 0], [40, 14, 0], [20, 8, 8]][dimensions - 1] } else { [4; 3] };
    let recipe = Recipe { dimensions, inputs: inputs.clone(), ..Recipe::default() };
    let mut builder = Builder { random, recipe, facts: Vec::new(), widest };
    let mut overwritten = Vec::new();
    for (array, &components) in inputs.iter().enumerate() {
        for component in 0..components {
            let field = builder.push(Sort::Real, Step::Field(array, component));
            builder.facts[field].pinned = field > 0 && builder.random.random_bool(0.15);
            overwritten.extend(builder.facts[field].pinned.then_some(field));
        }
    }
    for _ in 0..one_of(builder.random, &[2, 5, 10, 20, 30, 50]) {
        builder.grow();
    }
    builder.finish(&overwritten)
}

impl<R: Rng> Builder<'_, R> {
    fn push(&mut self, sort: Sort, step: Step) -> usize {
        let (arguments, offset) = match &step {
            Step::Shift(inner, offset) => (std::slice::from_ref(inner), *offset),
            Step::Apply(_, arguments) => (&arguments[..], Offset::ZERO),
            _ => (&[][..], Offset::ZERO),
        };
        let mut facts = Facts::default();
        for &argument in arguments {
            let known = &mut self.facts[argument];
            facts.radius = from_fn(|axis| facts.radius[axis].max(known.radius[axis] + offset[axis].abs()));
            facts.pinned |= known.pinned;
            known.used = true;
        }
        self.facts.push(facts);
        self.recipe.steps.push((sort, step));
        self.facts.len() - 1
    }

    fn apply(&mut self, sort: Sort, operation: Operation, arguments: &[usize]) -> usize {
        self.push(sort, Step::Apply(operation, arguments.to_vec()))
    }

    /// One of `operations`, on any values of the sorts that they take.
    fn any(&mut self, sort: Sort, operations: &[Operation], takes: &[Sort]) -> usize {
        let operation = one_of(self.random, operations);
        let mut arguments: Vec<usize> = takes.iter().map(|&sort| self.operand(sort)).collect();
        // Otherwise most of what follows would be NaN.
        if matches!(operation, Sqrt | Ln | Powf) && self.random.random_bool(0.9) {
            arguments[0] = self.apply(Sort::Real, Abs, &arguments[..1]);
        }
        self.apply(sort, operation, &arguments)
    }

    fn leaf(&mut self, sort: Sort) -> usize {
        let step = match (sort, self.random.random_range(0..10)) {
            (Sort::Real, 0..3) => Step::Literal(one_of(self.random, &[0.5, 1.0, -1.0, 2.0, 4.0, 0.1, -0.3, 3.0])),
            (Sort::Real, 3) if self.random.random_bool(0.3) => Step::Literal(one_of(self.random, &SPECIAL)),
            (Sort::Real, 3..7) => {
                let number = self.random.random_range(0..3);
                Step::Parameter(number, [0.7, -1.25, 2.1][number])
            }
            (Sort::Real, _) => Step::Apply(ToReal, vec![self.leaf(Sort::Int)]),
            (Sort::Int, 0..3) => Step::Literal(one_of(self.random, &[1, 3, -7, 65_537, i32::MAX, i32::MIN]).into()),
            (Sort::Int, _) => Step::Index(self.random.random_range(0..self.recipe.dimensions)),
            (Sort::Mask, draw @ 0..2) => Step::Literal(draw.into()),
            (Sort::Mask, _) => Step::Apply(Lt, vec![self.leaf(Sort::Real), 0]),
        };
        self.push(sort, step)
    }

    /// An earlier step, more often a late or an unused one, perhaps shifted; or a new leaf.
    fn operand(&mut self, sort: Sort) -> usize {
        let steps: Vec<usize> = (0..self.facts.len()).filter(|&step| self.recipe.steps[step].0 == sort).collect();
        let unused: Vec<usize> = steps.iter().copied().filter(|&step| !self.facts[step].used).collect();
        let choices = match self.random.random_range(0..10) {
            0..2 => &[][..],
            2..6 if !unused.is_empty() => &unused,
            2..8 => &steps[steps.len().saturating_sub(6)..],
            _ => &steps,
        };
        let step = choices.choose(self.random).copied().unwrap_or_else(|| self.leaf(sort));
        let offset = self.offset(step);
        if self.random.random_bool(0.35) { self.push(sort, Step::Shift(step, offset)) } else { step }
    }

    /// A distance by which `step` may be shifted: mostly one cell along one axis.
    fn offset(&mut self, step: usize) -> Offset {
        let Facts { radius, pinned, .. } = self.facts[step];
        let (along, is_diagonal) = (self.random.random_range(0..self.recipe.dimensions), self.random.random_bool(0.25));
        Offset(from_fn(|axis| {
            let moves = !pinned && axis < self.recipe.dimensions && (axis == along || is_diagonal);
            let room = if moves { self.widest[axis] - radius[axis] } else { 0 };
            let far = self.random.random_range(-room..=room);
            if self.random.random_bool(0.3) { far } else { far.signum() }
        }))
    }

    /// `step` written out again on shifted leaves, which is how a user writes `pressure(left)` and `pressure(right)`.
    fn twin(&mut self, step: usize, offset: Offset, depth: usize, twins: &mut HashMap<usize, usize>) -> usize {
        if let Some(&twin) = twins.get(&step) {
            return twin;
        }
        let twin = match self.recipe.steps[step].clone() {
            (sort, Step::Apply(operation, arguments)) if depth > 0 => {
                let arguments: Vec<usize> = arguments.iter().map(|&a| self.twin(a, offset, depth - 1, twins)).collect();
                self.apply(sort, operation, &arguments)
            }
            (sort, _) => self.push(sort, Step::Shift(step, offset)),
        };
        twins.insert(step, twin);
        twin
    }

    fn grow(&mut self) {
        use Sort::{Int, Mask, Real};
        match self.random.random_range(0..100) {
            0..34 => self.any(Real, &[Add, Add, Sub, Sub, Mul, Mul, Mul, Div, Min, Max], &[Real, Real]),
            34..44 => self.any(Real, &[Neg, Neg, Abs, Sqrt, Sqrt, Floor, Sign, Powi(2), Powi(3), Powi(-2)], &[Real]),
            44..48 => self.any(Real, &[Exp, Ln, Sin, Cos, Tan, Tanh], &[Real]),
            48..50 => self.any(Real, &[Atan2, Powf], &[Real, Real]),
            50..56 => self.any(Mask, &[Lt, Le, Gt, Ge, Equals, Differs], &[Real, Real]),
            56..58 => self.any(Mask, &[Lt, Gt, Equals], &[Int, Int]),
            58..61 => self.any(Mask, &[And, Or], &[Mask, Mask]),
            61..63 => self.any(Mask, &[Not], &[Mask]),
            63..70 => self.any(Real, &[Select], &[Mask, Real, Real]),
            70..74 => self.any(Int, &[Add, Sub, Mul, And, Or], &[Int, Int]),
            74..75 => self.any(Int, &[Neg], &[Int]),
            75..77 => self.any(Int, &[ToInt], &[Real]),
            77..80 => self.any(Real, &[ToReal], &[Int]),
            80..84 => {
                let pair = [self.operand(Real), self.operand(Real)];
                let comparison = one_of(self.random, &[Lt, Gt]);
                let mask = self.apply(Mask, comparison, &pair);
                self.apply(Real, Select, &[mask, pair[0], pair[1]])
            }
            // What varies along few axes, or none.
            84..88 => {
                let pair = [self.leaf(Real), self.leaf(Real)];
                let operation = one_of(self.random, &[Add, Mul, Div]);
                self.apply(Real, operation, &pair)
            }
            _ => {
                let step = self.operand(Real);
                let offset = self.offset(step);
                let twin = self.twin(step, offset, 4, &mut HashMap::new());
                let operation = one_of(self.random, &[Add, Sub, Mul, Max]);
                self.apply(Real, operation, &[twin, step])
            }
        };
    }

    /// Makes every step count towards something that is written.
    fn finish(mut self, overwritten: &[usize]) -> Recipe {
        self.recipe.overwrites = overwritten.iter().map(|&field| (field, self.operand(Sort::Real))).collect();
        for _ in 0..one_of(self.random, &[0, 0, 1, 2, 4]) {
            use ReductionKind::*;
            let (kind, mut step) = (one_of(self.random, &[Sum, Maximum, Minimum, Guard]), self.operand(Sort::Real));
            // A guard that fails leaves little to compare.
            if kind == Guard && self.random.random_bool(0.5) {
                let is_number = self.apply(Sort::Mask, Equals, &[step, step]);
                let [sign, zero] =
                    [Step::Apply(Sign, vec![step]), Step::Literal(0.0)].map(|s| self.push(Sort::Real, s));
                step = self.apply(Sort::Real, Select, &[is_number, sign, zero]);
            }
            self.facts[step].used = true;
            self.recipe.reductions.push((kind, step));
        }
        let (last, most_outputs) = (self.operand(Sort::Real), self.random.random_range(1..=8));
        self.recipe.outputs.push(last);
        for step in 0..self.facts.len() {
            let real = match self.recipe.steps[step].0 {
                _ if self.facts[step].used || step == last => continue,
                Sort::Real => step,
                Sort::Int => self.apply(Sort::Real, ToReal, &[step]),
                Sort::Mask => self.apply(Sort::Real, Select, &[step, 0, last]),
            };
            if self.recipe.outputs.len() < most_outputs {
                self.recipe.outputs.push(real);
            } else {
                let output = self.random.random_range(0..most_outputs);
                self.recipe.outputs[output] = self.apply(Sort::Real, Add, &[self.recipe.outputs[output], real]);
            }
        }
        self.recipe
    }
}
