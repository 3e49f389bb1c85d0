//! Compiles as few kernels as will do. Nests that differ only in offsets and literals, as a loop's turns do, share one
//! that takes those at each launch. Whatever never differs is baked in.

use std::sync::Arc;

use patchflux_dsl::{Source, Type, Value};
use rustc_hash::FxHashMap;

use super::form::Form;
use super::graph::parameters;
use super::storage::Storage;
use crate::Error;
use crate::graph::{Column, Index, Record, Sdfg};
use crate::mlir::nest::Nest;
use crate::runtime::{Backend, Kernel};

/// The most kernels for one run of a function.
const MAX_KERNELS: usize = 4096;

/// The entries of a record that a nest's box leaves free for offsets.
const COLUMNS: [Column; 8] = {
    use Column::{Flips, Origin, Shift, Source};
    [Shift(0), Shift(1), Shift(2), Origin(0), Origin(1), Origin(2), Source, Flips]
};

/// What launches a nest.
pub(super) struct Call {
    /// An entry of [`Kernels::compiled`].
    pub kernel: usize,
    pub buffers: Vec<usize>,
    pub record: Record,
    pub parameters: Vec<f64>,
}

#[derive(Clone, PartialEq)]
struct Numbers {
    /// The constant of each subscript.
    offsets: Vec<i64>,
    literals: Vec<Value>,
}

struct Template {
    kernel: usize,
    base: Numbers,
    /// For each offset, which of [`COLUMNS`] is added to it.
    columns: Vec<Option<usize>>,
    /// For each literal, whether it is a parameter.
    is_open: Vec<bool>,
}

/// The kernels of one form.
#[derive(Default)]
struct Family {
    templates: Vec<Template>,
    /// The numbers that have called for a new one.
    samples: Vec<Numbers>,
}

#[derive(Default)]
pub(super) struct Kernels {
    /// The graphs, before any pass.
    pub graphs: Vec<Sdfg>,
    pub compiled: Vec<Arc<dyn Kernel>>,
    /// By their form without its numbers.
    families: FxHashMap<Form, Family>,
}

impl Form {
    /// A stencil's offsets are its very shape, and so are none of its numbers.
    fn offsets(&mut self) -> impl Iterator<Item = &mut Index> {
        let is_free = self.stencil.is_none();
        self.memlets().filter(move |_| is_free).flat_map(|memlet| &mut memlet.subscripts)
    }

    fn literals(&mut self) -> impl Iterator<Item = &mut Value> {
        self.formula.literals_mut().filter(|literal| literal.ty != Type::Bool)
    }

    fn take_numbers(&mut self) -> Numbers {
        let offsets = self.offsets().map(|index| std::mem::take(&mut index.constant)).collect();
        let literals = self.literals().map(|value| Value { bits: std::mem::take(&mut value.bits), ..*value }).collect();
        Numbers { offsets, literals }
    }
}

impl Template {
    /// One that serves all `samples`, unless their offsets move in more ways than there are columns.
    fn for_all(samples: &[Numbers], kernel: usize) -> Option<Self> {
        let (base, mut ways) = (samples[0].clone(), Vec::<Vec<i64>>::new());
        let column = |(place, first): (usize, &i64)| {
            let way: Vec<i64> = samples.iter().map(|sample| sample.offsets[place] - first).collect();
            way.iter().any(|&distance| distance != 0).then_some(())?;
            ways.iter().position(|known| *known == way).or_else(|| {
                ways.push(way);
                Some(ways.len() - 1)
            })
        };
        let columns = base.offsets.iter().enumerate().map(column).collect();
        let differs = |place: usize| samples.iter().any(|sample| sample.literals[place] != base.literals[place]);
        let is_open = (0..base.literals.len()).map(differs).collect();
        (ways.len() <= COLUMNS.len()).then_some(Self { kernel, base, columns, is_open })
    }

    /// The value of each column with which it serves `numbers`.
    fn fit(&self, numbers: &Numbers) -> Option<[Option<i64>; COLUMNS.len()]> {
        let mut values = [None; COLUMNS.len()];
        for ((offset, base), column) in numbers.offsets.iter().zip(&self.base.offsets).zip(&self.columns) {
            (offset - base == column.map_or(0, |column| *values[column].get_or_insert(offset - base))).then_some(())?;
        }
        let mut literals = numbers.literals.iter().zip(&self.base.literals).zip(&self.is_open);
        literals.all(|((literal, base), &is_open)| is_open || literal == base).then_some(values)
    }

    fn graph(&self, mut form: Form, backend: &dyn Backend, source: &Arc<Source>) -> Sdfg {
        for ((index, &base), column) in form.offsets().zip(&self.base.offsets).zip(&self.columns) {
            *index = index.clone() + base + column.map_or(Index::default(), |column| COLUMNS[column].into());
        }
        form.literals().zip(&self.base.literals).for_each(|(literal, base)| *literal = *base);
        form.graph(&self.is_open, backend.device().is_some_and(|device| device.regroups), source)
    }
}

impl Family {
    fn find(&self, numbers: &Numbers) -> Option<(&Template, [Option<i64>; COLUMNS.len()])> {
        self.templates.iter().find_map(|template| Some((template, template.fit(numbers)?)))
    }
}

impl Kernels {
    /// The call of each of `nests`. The kernels that are new are compiled together.
    pub fn calls(&mut self, nests: &[Nest], storage: &mut Storage, backend: &dyn Backend) -> Result<Vec<Call>, Error> {
        let mut placed = Vec::new();
        for nest in nests {
            let (mut form, record, buffers) = Form::of(nest, storage);
            let (numbers, family) = (form.take_numbers(), self.families.entry(form.clone()).or_default());
            family.samples.extend(family.find(&numbers).is_none().then(|| numbers.clone()));
            placed.push((form, numbers, record, buffers));
        }
        let mut calls = Vec::new();
        for ((form, numbers, mut record, buffers), nest) in placed.into_iter().zip(nests) {
            let (kernel, family) = (self.graphs.len(), self.families.get_mut(&form).expect("it was just added"));
            if family.find(&numbers).is_none() {
                if kernel == MAX_KERNELS {
                    let cause = format!("the function needs more than {MAX_KERNELS} kernels, one for each shape");
                    return Err(Error::Invalid(format!("{}: {cause}", nest.source)));
                }
                let alone = || Template::for_all(std::slice::from_ref(&numbers), kernel);
                let template = Template::for_all(&family.samples, kernel).or_else(alone).expect("one takes no column");
                self.graphs.push(template.graph(form, backend, &nest.source));
                family.templates.push(template);
            }
            let (template, values) = family.find(&numbers).expect("a template serves its samples");
            for (column, value) in COLUMNS.into_iter().zip(values).filter_map(|(column, n)| Some((column, n? as i32))) {
                match column {
                    Column::Shift(along) => record.shift[along] = value,
                    Column::Origin(along) => record.origin[along] = value,
                    Column::Source => record.source = value,
                    _ => record.flips = value,
                }
            }
            let (kernel, open) =
                (template.kernel, numbers.literals.iter().zip(&template.is_open).filter(|open| *open.1));
            let parameters =
                open.flat_map(|(&literal, _)| parameters(literal, self.graphs[kernel].precision)).collect();
            calls.push(Call { kernel, buffers, record, parameters });
        }
        if self.compiled.len() < self.graphs.len() {
            self.compiled.extend(backend.compile(self.graphs[self.compiled.len()..].into())?);
        }
        Ok(calls)
    }
}
