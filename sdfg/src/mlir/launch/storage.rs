//! The buffers' memory on a backend, and the way of elements to and from it.

use std::sync::Arc;

use patchflux_dsl::{Type, Value};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::graph::{Index, Layout};
use crate::mlir::array::little_endian;
use crate::mlir::formula::{Access, dense, divided, split, strides};
use crate::mlir::{Array, Element};
use crate::runtime::{Backend, Buffer};

pub(in crate::mlir) struct Storage<'a> {
    backend: &'a dyn Backend,
    buffers: FxHashMap<usize, Stored>,
    declared: usize,
    pub(super) allocations: u64,
    pub(super) frees: u64,
}

/// A buffer, which takes no memory until a kernel uses it.
pub(super) struct Stored {
    pub ty: Type,
    pub shape: Vec<i64>,
    /// If it is laid out as a field for stencils, the element that is the first cell.
    pub anchor: Option<Vec<i64>>,
    /// What it starts with.
    content: Option<Array>,
    layout: Option<Layout>,
    memory: Option<Arc<dyn Buffer>>,
}

impl Stored {
    /// Whether its anchor can still be chosen.
    pub fn is_open(&self) -> bool {
        self.layout.is_none()
    }

    pub fn layout(&mut self) -> &Layout {
        let Self { ty, shape, anchor, layout, .. } = self;
        layout.get_or_insert_with(|| match anchor {
            Some(anchor) => {
                let ghosts: Vec<usize> = anchor.iter().rev().map(|&ghosts| ghosts as usize).collect();
                let cells = shape.iter().zip(anchor).rev().map(|(size, ghosts)| (size - 2 * *ghosts).max(1) as usize);
                Layout::field(*ty, 1, 1, &cells.collect::<Vec<_>>(), &ghosts)
            }
            // As one component of one patch, which is what devices expect of the first subscripts.
            None => Layout::dense(*ty, &[1, 1, shape.iter().product::<i64>() as usize]),
        })
    }

    /// The subscripts in its layout of the element at `place`, which depends on the axes of `sizes`.
    pub fn subscripts(&self, place: &Index, sizes: &[i64]) -> Vec<Index> {
        let inner = match &self.anchor {
            Some(anchor) => {
                let own = split(place, sizes, &self.shape).unwrap_or_else(|| divided(place, &self.shape));
                own.into_iter().zip(anchor).rev().map(|(subscript, &first)| subscript - first).collect()
            }
            None => vec![place.clone()],
        };
        [vec![0.into(); 2], inner].concat()
    }

    /// The byte of `memory` at which the element at `place` starts.
    fn start(&self, memory: &dyn Buffer, place: i64) -> usize {
        let subscripts: Vec<i64> = self.subscripts(&place.into(), &[]).iter().map(|index| index.constant).collect();
        memory.layout().position(&subscripts) * self.ty.bytes()
    }

    /// The elements that follow each other in memory as they do in C order.
    fn row(&self) -> usize {
        self.shape[if self.anchor.is_some() { self.shape.len() - 1 } else { 0 }..].iter().product::<i64>() as usize
    }

    fn upload(&self, array: &Array, memory: &dyn Buffer) -> Result<(), Error> {
        let (element, row, width) = (array.element(), self.row(), self.ty.bytes());
        memory.access(&mut |bytes| {
            for (number, given) in array.bytes().chunks(row * element.bytes()).enumerate() {
                let held = &mut bytes[self.start(memory, (number * row) as i64)..][..row * width];
                if usize::from(element.bits()) == 8 * width {
                    held.copy_from_slice(given);
                    continue;
                }
                for (held, given) in held.chunks_mut(width).zip(given.chunks(element.bytes())) {
                    held.copy_from_slice(&element.value(little_endian(given)).bits.to_le_bytes()[..width]);
                }
            }
        })
    }

    /// All its elements.
    fn array(&self) -> Result<Array, Error> {
        let Some(memory) = &self.memory else { return self.content.clone().ok_or_else(unwritten) };
        let (count, row, mut all) = (self.shape.iter().product::<i64>(), self.row(), Vec::new());
        memory.read(&mut |bytes| {
            all.reserve(count as usize * self.ty.bytes());
            for place in (0..count).step_by(row) {
                all.extend_from_slice(&bytes[self.start(&**memory, place)..][..row * self.ty.bytes()]);
            }
        })?;
        Array::from_bytes(Element::Integer(8 * self.ty.bytes() as u8), &[count as usize], all)
    }
}

fn unwritten() -> Error {
    Error::Invalid("a buffer is read before it is written".into())
}

impl<'a> Storage<'a> {
    pub(super) fn new(backend: &'a dyn Backend) -> Self {
        Self { backend, buffers: FxHashMap::default(), declared: 0, allocations: 0, frees: 0 }
    }

    /// The number of a new buffer.
    pub fn declare(&mut self, ty: Type, shape: Vec<i64>, content: Option<Array>) -> usize {
        self.declared += 1;
        self.buffers.insert(self.declared, Stored { ty, shape, anchor: None, content, layout: None, memory: None });
        self.declared
    }

    pub(super) fn get(&self, buffer: usize) -> &Stored {
        &self.buffers[&buffer]
    }

    pub(super) fn get_mut(&mut self, buffer: usize) -> &mut Stored {
        self.buffers.get_mut(&buffer).expect("a buffer is freed after its last use")
    }

    /// A buffer's memory, which is allocated and filled when it is first asked for.
    pub(super) fn memory(&mut self, buffer: usize) -> Result<Arc<dyn Buffer>, Error> {
        if let Some(memory) = &self.get(buffer).memory {
            return Ok(memory.clone());
        }
        self.allocations += 1;
        let (backend, stored) = (self.backend, self.get_mut(buffer));
        let memory = backend.allocate(stored.layout())?;
        stored.content.take().map_or(Ok(()), |array| stored.upload(&array, &*memory))?;
        Ok(stored.memory.insert(memory).clone())
    }

    pub(super) fn free(&mut self, buffer: usize) {
        self.frees += u64::from(self.buffers.remove(&buffer).is_some_and(|stored| stored.memory.is_some()));
    }

    /// The one element of a view without axes.
    pub fn element(&self, view: &Access, element: Element) -> Result<Value, Error> {
        let (stored, place, mut bits) = (self.get(view.buffer), view.place.constant, 0);
        match (&stored.memory, &stored.content) {
            (Some(memory), _) => {
                let start = stored.start(&**memory, place);
                memory.read(&mut |bytes| bits = little_endian(&bytes[start..][..stored.ty.bytes()]))?;
            }
            (None, content) => bits = content.as_ref().ok_or_else(unwritten)?.bits(place as usize),
        }
        Ok(element.value(bits))
    }

    /// The elements of a view, in C order.
    pub fn download(&self, view: &Access, element: Element, shape: &[usize]) -> Result<Array, Error> {
        let (all, count) = (self.get(view.buffer).array()?, shape.iter().product::<usize>());
        let sizes: Vec<i64> = shape.iter().map(|&size| size as i64).collect();
        let is_all = view.place == dense(&sizes) && all.shape().iter().product::<usize>() == count;
        if is_all && all.element().bits() == element.bits() && element.bits().is_power_of_two() {
            return Ok(all.viewed_as(element, shape));
        }
        let steps = strides(&view.place, shape.len()).expect("a view has strides");
        let (mut subscripts, mut next) = (vec![0; shape.len()], view.place.constant);
        let places = (0..count).map(|_| {
            let place = next;
            for along in (0..shape.len()).rev() {
                subscripts[along] = (subscripts[along] + 1) % shape[along];
                next += steps[along] * if subscripts[along] == 0 { 1 - shape[along] as i64 } else { 1 };
                if subscripts[along] != 0 {
                    break;
                }
            }
            place as usize
        });
        Array::of_bits(element, shape, places.map(|place| all.element().value(all.bits(place)).bits))
    }
}
