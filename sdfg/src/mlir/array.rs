//! A function's arguments and results, in the host's memory.

use std::fmt;
use std::sync::Arc;

use patchflux_dsl::{Type, Value};

use super::formula::integer;
use crate::Error;

/// The most elements of a tensor. Devices count them in 32 bits.
const MAX_ELEMENTS: i64 = (1 << 31) - (1 << 16);
/// The most axes of a tensor.
const MAX_RANK: usize = 32;

/// The type of a scalar, or of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// An integer of 1 to 64 bits, which operations take as signed or as unsigned.
    Integer(u8),
    /// An integer of 64 bits that counts elements.
    Index,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl Element {
    /// The bits that it has.
    pub fn bits(self) -> u8 {
        match self {
            Self::Integer(bits) => bits,
            Self::F32 => 32,
            Self::Index | Self::F64 => 64,
        }
    }

    /// The bytes that it takes in an [`Array`]: 1, 2, 4 or 8.
    pub fn bytes(self) -> usize {
        usize::from(self.bits().div_ceil(8)).next_power_of_two()
    }

    /// The type that holds it in a graph. An integer's sign is extended to that, so true is -1.
    pub(super) fn held_as(self) -> Type {
        match self {
            Self::Integer(..=32) => Type::I32,
            Self::Integer(_) | Self::Index => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    /// The value whose low bits these are.
    pub(super) fn value(self, bits: u64) -> Value {
        let unused = 64 - self.bits();
        Value::from_bits(self.held_as(), (bits << unused) as i64 >> unused)
    }

    /// The type of the arrays that hold it: the narrowest that NumPy has.
    pub(super) fn in_arrays(self) -> Self {
        match self {
            Self::Integer(2..) | Self::Index => Self::Integer(8 * self.bytes() as u8),
            _ => self,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(bits) => write!(f, "i{bits}"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// A Rust type that an [`Array`] can hold.
pub trait Number: Copy {
    /// What MLIR calls it.
    const ELEMENT: Element;
    /// Its bits.
    fn encode(self) -> u64;
    /// The number with these low bits.
    fn decode(bits: u64) -> Self;
}

macro_rules! numbers {
    ($($ty:ty: $element:expr, $encode:expr, $decode:expr;)*) => {$(
        impl Number for $ty {
            const ELEMENT: Element = $element;
            fn encode(self) -> u64 {
                $encode(self) as u64
            }
            fn decode(bits: u64) -> Self {
                $decode(bits as _)
            }
        }
    )*};
}

numbers! {
    bool: Element::Integer(1), u8::from, |bits: u8| bits != 0;
    i8: Element::Integer(8), i8::cast_unsigned, u8::cast_signed;
    i16: Element::Integer(16), i16::cast_unsigned, u16::cast_signed;
    i32: Element::Integer(32), i32::cast_unsigned, u32::cast_signed;
    i64: Element::Integer(64), i64::cast_unsigned, u64::cast_signed;
    f32: Element::F32, f32::to_bits, f32::from_bits;
    f64: Element::F64, f64::to_bits, f64::from_bits;
}

/// A tensor in C order, or without axes a scalar. Clones share their elements.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    element: Element,
    shape: Vec<usize>,
    bytes: Arc<Vec<u8>>,
}

impl Array {
    /// An array of `numbers`, which must be as many as `shape` says.
    pub fn new<T: Number>(shape: &[usize], numbers: &[T]) -> Result<Self, Error> {
        Self::of_bits(T::ELEMENT, shape, numbers.iter().map(|number| number.encode()))
    }

    /// The same from little-endian elements of [`Element::bytes`] each.
    pub fn from_bytes(element: Element, shape: &[usize], bytes: Vec<u8>) -> Result<Self, Error> {
        let sizes: Vec<i64> = shape.iter().map(|&size| size.try_into().unwrap_or(i64::MAX)).collect();
        let (needed, found) = (count(&sizes).map_err(Error::Invalid)? as usize * element.bytes(), bytes.len());
        if !(1..=64).contains(&element.bits()) || needed != found {
            return Err(Error::Invalid(format!("the shape {shape:?} of {element} needs {needed} bytes, not {found}")));
        }
        Ok(Self { element, shape: shape.into(), bytes: Arc::new(bytes) })
    }

    pub(super) fn of_bits(element: Element, shape: &[usize], bits: impl Iterator<Item = u64>) -> Result<Self, Error> {
        let (mut bytes, mask) = (Vec::new(), if element == Element::Integer(1) { 1 } else { u64::MAX });
        let needed = bits.size_hint().0 * element.bytes();
        bytes.try_reserve(needed).map_err(|_| Error::Memory(format!("cannot get {needed} bytes of memory")))?;
        bits.for_each(|bits| bytes.extend_from_slice(&(bits & mask).to_le_bytes()[..element.bytes()]));
        Self::from_bytes(element, shape, bytes)
    }

    /// The same bytes as another type and shape of the same size.
    pub(super) fn viewed_as(&self, element: Element, shape: &[usize]) -> Self {
        Self { element, shape: shape.into(), bytes: self.bytes.clone() }
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its elements, little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its elements, if they are of this type. An integer comes as the narrowest type that holds it.
    pub fn to_vec<T: Number>(&self) -> Option<Vec<T>> {
        let numbers = self.bytes.chunks(self.element.bytes()).map(|bytes| T::decode(little_endian(bytes)));
        (T::ELEMENT == self.element.in_arrays()).then(|| numbers.collect())
    }

    /// The bits of the element at `place`.
    pub(super) fn bits(&self, place: usize) -> u64 {
        little_endian(&self.bytes[place * self.element.bytes()..][..self.element.bytes()])
    }

    /// Whether a narrower `element` holds each of its own, with a sign or without.
    pub(super) fn fits(&self, element: Element) -> bool {
        let (own, bits) = (self.element.in_arrays(), element.bits());
        let fits = |bytes| (-1..=1).contains(&(integer(own.value(little_endian(bytes))) >> (bits - 1)));
        own.bits() == bits || self.bytes.chunks(own.bytes()).all(fits)
    }

    pub(super) fn sizes(&self) -> Vec<i64> {
        self.shape.iter().map(|&size| size as i64).collect()
    }
}

/// Its type, as MLIR writes that.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape.iter().map(|size| format!("{size}x")).collect::<String>() {
            sizes if sizes.is_empty() => self.element.fmt(f),
            sizes => write!(f, "tensor<{sizes}{}>", self.element),
        }
    }
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The number of elements, unless no tensor may have this shape.
pub(super) fn count(shape: &[i64]) -> Result<i64, String> {
    let room = shape.iter().fold(1_i64, |room, &size| room.saturating_mul(size.max(1)));
    if shape.iter().any(|&size| size < 0) {
        return Err(format!("the shape {shape:?} has a negative size"));
    }
    if room > MAX_ELEMENTS || shape.len() > MAX_RANK {
        return Err(format!("the shape {shape:?} is beyond the limit of {MAX_RANK} axes and {MAX_ELEMENTS} elements"));
    }
    Ok(shape.iter().product())
}
