//! Which buffer a tensor goes to, and when it must be copied.
//!
//! A tensor stays a formula until it is stored. A buffer that no tensor reads any more is dead, and is used again.

use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use patchflux_dsl::{Source, Type, Value};

use super::tensor::{Lease, Tensor, is_injective};
use super::term::{Scalar, Tape};
use crate::Error;
use crate::graph::Index;
use crate::mlir::formula::{Access, Formula, Node, compose, dense};
use crate::mlir::launch::Runner;
use crate::mlir::nest::{Nest, Queue};
use crate::mlir::{Array, Element};

/// The most dead buffers that are kept for a loop's later turns.
const SPARE_BUFFERS: usize = 16;

pub(super) struct Buffers<'a> {
    pub queue: Queue,
    pub runner: Runner<'a>,
    /// The loops that are under way.
    pub loops: usize,
    /// How often the queue has been run.
    pub runs: u64,
    /// The operation that is being translated.
    pub source: Arc<Source>,
    slots: BTreeMap<usize, Slot>,
    /// What those loops have padded by copying. Later tensors of that shape are stored with their padding.
    paddings: Vec<(Kind, Rim)>,
    lineages: u64,
}

/// A buffer's type and shape.
type Kind = (Type, Vec<i64>);

struct Slot {
    kind: Kind,
    lease: Weak<usize>,
    rim: Option<Rim>,
}

/// Some of a buffer's elements: the place of each element of a shape.
type Window = (Index, Vec<i64>);

/// What a buffer is known to hold outside a window. A time loop that only replaces the window sets that up once.
#[derive(Clone, PartialEq)]
pub(super) struct Rim {
    window: Window,
    content: Content,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Constant(Value),
    /// The same as every buffer whose rim has this number.
    Lineage(u64),
}

/// All that decides where later tensors go: the counts of runs and paddings, and each buffer's life and rim.
pub(super) type State = (u64, usize, Vec<(usize, bool, Option<Rim>)>);

impl<'a> Buffers<'a> {
    pub fn new(runner: Runner<'a>, source: Arc<Source>) -> Self {
        let (queue, loops, runs, slots, paddings, lineages) = Default::default();
        Self { queue, runner, loops, runs, source, slots, paddings, lineages }
    }

    fn declare(&mut self, kind: Kind, content: Option<Array>) -> Lease {
        let buffer = self.runner.storage.declare(kind.0, kind.1.clone(), content);
        self.slots.insert(buffer, Slot { kind, lease: Weak::new(), rim: None });
        self.lease(buffer)
    }

    fn slot(&mut self, buffer: usize) -> &mut Slot {
        self.slots.get_mut(&buffer).expect("a buffer is kept while it is used")
    }

    fn lease(&mut self, buffer: usize) -> Lease {
        let slot = self.slot(buffer);
        let lease = slot.lease.upgrade().unwrap_or_else(|| Rc::new(buffer));
        slot.lease = Rc::downgrade(&lease);
        lease
    }

    fn dead(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots.iter().filter(|(_, slot)| slot.lease.strong_count() == 0).map(|(&buffer, slot)| (buffer, slot))
    }

    /// A dead buffer that is `wanted`, or a new one.
    fn take(&mut self, kind: Kind, wanted: impl Fn(usize) -> bool) -> Lease {
        let found = self.dead().find(|&(buffer, slot)| slot.kind == kind && wanted(buffer));
        match found.map(|(buffer, _)| buffer) {
            Some(buffer) => self.lease(buffer),
            None => self.declare(kind, None),
        }
    }

    /// The tensor of the host's `array`.
    pub fn upload(&mut self, array: Array) -> Tensor {
        let (element, shape) = (array.element(), array.sizes());
        if shape.contains(&0) {
            return Tensor::undefined(element, shape);
        }
        let (lease, place) = (self.declare((element.held_as(), shape.clone()), Some(array)), dense(&shape));
        Tensor::of_buffer(element, shape, lease, place)
    }

    /// A tensor that is not stored yet.
    pub fn defer(&mut self, element: Element, shape: Vec<i64>, formula: Formula) -> Tensor {
        let mut buffers: Vec<usize> = formula.reads().map(|access| access.buffer).collect();
        buffers.sort_unstable();
        buffers.dedup();
        let leases = buffers.into_iter().map(|buffer| self.lease(buffer)).collect();
        Tensor { element, shape, formula, leases, is_undefined: false }
    }

    /// `tensor` as a view or a fill, which can be read any number of times.
    pub fn settle(&mut self, tensor: Tensor) -> Tensor {
        if tensor.is_computed() { self.store(vec![tensor]).remove(0) } else { tensor }
    }

    /// `tensor` in a buffer that nothing else reads, to be changed there.
    pub fn own(&mut self, tensor: Tensor) -> Tensor {
        let is_own = tensor.writable_view().is_some() && Rc::strong_count(&tensor.leases[0]) == 1;
        let tensor = if is_own { tensor } else { self.store(vec![tensor]).remove(0) };
        self.overwrite(*tensor.leases[0], &window(&tensor));
        tensor
    }

    /// Stores tensors of one shape, in one nest.
    pub fn store(&mut self, tensors: Vec<Tensor>) -> Vec<Tensor> {
        let (tape, shape) = (Tape::default(), tensors[0].shape.clone());
        let roots: Vec<Scalar> = tensors.iter().map(|tensor| tape.inline(&tensor.formula).scalar).collect();
        let formula = tape.formula(&roots);
        // This ends their leases, so that what only they read is dead.
        let elements: Vec<Element> = tensors.into_iter().map(|tensor| tensor.element).collect();
        let stored: Vec<Tensor> = elements.into_iter().map(|element| self.room(element, &shape, &formula)).collect();
        self.write(formula, &stored);
        stored
    }

    /// `tensor` as all of a buffer, in C order.
    pub fn store_in_order(&mut self, tensor: Tensor) -> Tensor {
        let (element, shape, place) = (tensor.element, tensor.shape.clone(), dense(&tensor.shape));
        let nothing = Formula::leaf(Node::Literal(element.value(0)));
        Tensor::of_buffer(element, shape, self.framed(tensor, None, &nothing), place)
    }

    /// Where a value of `formula` can be stored: with its padding, in place of a dead input, or on its own.
    fn room(&mut self, element: Element, shape: &[i64], formula: &Formula) -> Tensor {
        let ty = element.held_as();
        let places = |buffer| formula.reads().filter(move |read| read.buffer == buffer).map(|read| &read.place);
        let padding = self.paddings.iter().find(|(kind, rim)| kind.0 == ty && rim.window.1 == shape);
        if let Some((kind, rim @ Rim { content: Content::Constant(value), .. })) = padding.cloned() {
            let padded = self.framed(Tensor::filled(element, kind.1, value), Some(rim.clone()), formula);
            return Tensor::of_buffer(element, shape.into(), padded, rim.window.0);
        }
        let in_place = self.dead().find_map(|(buffer, Slot { kind, .. })| {
            let place = places(buffer).next()?;
            let fits = kind.0 == ty && kind.1.iter().product::<i64>() == shape.iter().product::<i64>();
            let is_safe = is_injective(place, shape) && places(buffer).all(|other| other == place);
            (fits && is_safe).then_some((buffer, place))
        });
        let (lease, place) = match in_place {
            Some((buffer, place)) => (self.lease(buffer), place.clone()),
            None => (self.take((ty, shape.into()), |buffer| places(buffer).next().is_none()), dense(shape)),
        };
        Tensor::of_buffer(element, shape.into(), lease, place)
    }

    /// A buffer that holds `whole` in C order, at least outside the window of `rim`, where `next` is to be written.
    fn framed(&mut self, whole: Tensor, rim: Option<Rim>, next: &Formula) -> Lease {
        let kind = (whole.element.held_as(), whole.shape.clone());
        let reads = |buffer| next.reads().filter(move |read| read.buffer == buffer);
        let is_ready = |rim: &Rim, buffer, slot: &Slot| {
            slot.kind == kind && slot.rim.as_ref() == Some(rim) && reads(buffer).all(|read| read.place == rim.window.0)
        };
        let ready = self.dead().find(|&(buffer, slot)| rim.as_ref().is_some_and(|rim| is_ready(rim, buffer, slot)));
        if let Some((buffer, _)) = ready {
            return self.lease(buffer);
        }
        let lease = self.take(kind, |buffer| reads(buffer).next().is_none());
        if !whole.is_undefined {
            let target = Tensor::of_buffer(whole.element, whole.shape.clone(), lease.clone(), dense(&whole.shape));
            self.write(whole.formula, &[target]);
            self.slot(*lease).rim = rim;
        }
        lease
    }

    /// `whole` with `part` at `subscripts`, which are in terms of the axes of `part`.
    pub fn insert(&mut self, mut part: Tensor, mut whole: Tensor, subscripts: &[Index]) -> Tensor {
        whole = self.settle(whole);
        if let Some(target) = whole.writable_view().map(|view| view.at(subscripts)) {
            let reads = || part.formula.reads().filter(|read| read.buffer == target.buffer);
            let is_own = Rc::strong_count(&whole.leases[0]) == 1 + usize::from(reads().next().is_some());
            let is_safe = reads().all(|read| *read == target);
            if part.view() == Some(&target) {
                return whole;
            }
            // A small part that is read from around itself is cheaper to set aside than the whole is to copy.
            if is_own && (is_safe || 2 * part.count() <= whole.count()) {
                part = if is_safe { part } else { self.store(vec![part]).remove(0) };
                let target = whole.clone().reindexed(part.shape, subscripts);
                self.write(part.formula, &[target]);
                return whole;
            }
        }

        let (element, shape, place) = (whole.element, whole.shape.clone(), dense(&whole.shape));
        let (kind, hole) = ((element.held_as(), shape.clone()), (compose(&place, subscripts), part.shape.clone()));
        let rim = self.rim(&whole, &kind, &hole);
        if let (Some(view), Some(rim @ Rim { content: Content::Constant(_), .. })) = (part.view(), &rim) {
            let slot = &self.slots[&view.buffer];
            if slot.kind == kind && slot.rim.as_ref() == Some(rim) && view.place == hole.0 {
                return Tensor::of_buffer(element, shape, part.leases.remove(0), place);
            }
            if self.loops > 0 && self.paddings.iter().all(|(_, known)| known.window.1 != part.shape) {
                self.paddings.push((kind, rim.clone()));
            }
        }
        let lease = self.framed(whole, rim, &part.formula);
        self.write(part.formula, &[Tensor::of_buffer(element, part.shape, lease.clone(), hole.0)]);
        Tensor::of_buffer(element, shape, lease, place)
    }

    /// What `whole` holds outside `window`, if it is a fill or all of a buffer.
    fn rim(&mut self, whole: &Tensor, kind: &Kind, window: &Window) -> Option<Rim> {
        if let Some(value) = whole.constant() {
            return (!whole.is_undefined).then(|| Rim { window: window.clone(), content: Content::Constant(value) });
        }
        self.lineages += 1;
        let new = Rim { window: window.clone(), content: Content::Lineage(self.lineages) };
        let view = whole.view().filter(|view| view.place == dense(&whole.shape))?;
        let slot = Some(self.slot(view.buffer)).filter(|slot| slot.kind == *kind)?;
        let known = slot.rim.take().filter(|known| known.window == *window);
        Some(slot.rim.insert(known.unwrap_or(new)).clone())
    }

    /// Queues the nest that writes each root of `formula` to a view.
    fn write(&mut self, formula: Formula, views: &[Tensor]) {
        views.iter().for_each(|view| self.overwrite(*view.leases[0], &window(view)));
        let writes: Vec<Access> = views.iter().filter_map(Tensor::view).cloned().collect();
        let (sizes, source) = (views[0].shape.clone(), self.source.clone());
        self.queue.push(Nest { is_ordered: vec![false; sizes.len()], sizes, formula, writes, product: None, source });
    }

    fn overwrite(&mut self, buffer: usize, window: &Window) {
        self.slot(buffer).rim.take_if(|rim| rim.window != *window);
    }

    /// Runs the queue, and frees each dead buffer after its last use, unless a loop may want it again.
    pub fn run(&mut self) -> Result<(), Error> {
        let mut dead: Vec<usize> = self.dead().map(|(buffer, _)| buffer).collect();
        if self.loops > 0 {
            dead.truncate(dead.len().saturating_sub(SPARE_BUFFERS));
        }
        dead.iter().for_each(|buffer| _ = self.slots.remove(buffer));
        self.runs += 1;
        self.runner.run(std::mem::take(&mut self.queue), &dead)
    }

    pub fn leave_loop(&mut self) {
        self.loops -= 1;
        self.paddings.retain(|_| self.loops > 0);
    }

    /// Equal states make the same steps of the same tensors. Lineages are numbered in the order in which they appear.
    pub fn state(&self) -> State {
        let mut lineages = Vec::new();
        let slots = self.slots.iter().map(|(&buffer, slot)| {
            let mut rim = slot.rim.clone();
            if let Some(Rim { content: Content::Lineage(number), .. }) = &mut rim {
                lineages.push(*number);
                *number = lineages.iter().take_while(|known| *known != number).count() as u64;
            }
            (buffer, slot.lease.strong_count() > 0, rim)
        });
        (self.runs, self.paddings.len(), slots.collect())
    }
}

fn window(view: &Tensor) -> Window {
    (view.view().expect("only views are written").place.clone(), view.shape.clone())
}
