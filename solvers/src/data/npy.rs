//! NumPy's `.npy` arrays.

use half::f16;
use npyz::{Endianness, TypeChar, TypeStr};
use num_traits::AsPrimitive;
use patchflux_sdfg::mlir::{Array, Element};
use py_literal::Value;
use rayon::prelude::*;

use super::file::refusal;
use super::grid::{Grid, Places, strides};
use crate::Error;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
const NOT_REAL: &str = "save a plain array of real numbers, as with `astype(float)`";

struct Header {
    element: TypeStr,
    is_fortran: bool,
    shape: Vec<u64>,
}

/// The header's text, and the bytes after it. `npyz` would allocate and multiply whatever a header claims.
fn split(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let ([version, _], rest) = bytes[MAGIC.len()..].split_first_chunk()?;
    let (length, rest) = rest.split_at_checked(if *version == 1 { 2 } else { 4 })?;
    let length = length.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte));
    let (header, data) = rest.split_at_checked(length).filter(|_| length <= MAX_HEADER_BYTES)?;
    Some((str::from_utf8(header).ok()?.trim(), data))
}

fn header(text: &str) -> Option<Header> {
    let dictionary: Value = text.parse().ok()?;
    let entry = |name: &str| {
        let mut entries = dictionary.as_dict()?.iter();
        entries.find_map(|(key, value)| (key.as_string()? == name).then_some(value))
    };
    let shape = entry("shape")?.as_tuple()?.iter().map(|count| count.as_integer()?.try_into().ok());
    Some(Header {
        element: entry("descr")?.as_string()?.parse().ok()?,
        is_fortran: entry("fortran_order")?.as_boolean()?,
        shape: shape.collect::<Option<_>>()?,
    })
}

fn decode<const N: usize, T: AsPrimitive<f64>>(
    data: &[u8],
    order: Endianness,
    read: impl Fn([u8; N]) -> T + Sync,
) -> Vec<f64> {
    let value = |mut bytes: [u8; N]| {
        if order == Endianness::Big {
            bytes.reverse();
        }
        Some(read(bytes).as_()).filter(|value| value.is_finite()).unwrap_or(f64::NAN)
    };
    data.as_chunks().0.par_iter().copied().map(value).collect()
}

/// An x87 number of 80 bits, and its padding.
fn extended(bytes: [u8; 16]) -> f64 {
    let bits = u128::from_le_bytes(bytes);
    let (sign, exponent) = (if bits >> 79 & 1 == 1 { -1.0 } else { 1.0 }, (bits >> 64 & 0x7fff) as i32 - 16383);
    sign * bits as u64 as f64 / 2f64.powi(63) * 2f64.powi(exponent)
}

/// The header, and the bytes after it.
fn open<'a>(name: &str, bytes: &'a [u8]) -> Result<(Header, &'a [u8]), Error> {
    let refuse = |cause: String| refusal(name, cause);
    let damaged = || refuse("the `.npy` header is damaged or cut short".into());
    let (text, data) = split(bytes).ok_or_else(damaged)?;
    // Only records need more brackets than the dictionary's and the shape's, and the parser recurses on them.
    if text.matches(['{', '[', '(']).count() > 2 || text.contains("'|O'") {
        return Err(refuse(format!("the array holds records or objects; {NOT_REAL}")));
    }
    Ok((header(text).ok_or_else(damaged)?, data))
}

fn check_length(name: &str, element: &TypeStr, shape: &[u64], data: &[u8]) -> Result<(), Error> {
    let needed = shape.iter().map(|&count| count as f64).product::<f64>() * element.size_field() as f64;
    match data.len() {
        found if needed == found as f64 => Ok(()),
        found => Err(refusal(
            name,
            format!("the shape {shape:?} of `{element}` needs {needed} bytes, but {found} follow the header"),
        )),
    }
}

/// An array of any shape, in its own type.
pub(crate) fn tensor(name: &str, mut bytes: Vec<u8>) -> Result<Array, Error> {
    if !bytes.starts_with(MAGIC) {
        return Err(refusal(name, "it is no `.npy` file; write one with `numpy.save`"));
    }
    let (Header { element, is_fortran, shape }, data) = open(name, &bytes)?;
    let (width, is_big) = (element.size_field() as usize, element.endianness() == Endianness::Big);
    let ty = match (element.type_char(), width) {
        (TypeChar::Float, 4) => Element::F32,
        (TypeChar::Float, 8) => Element::F64,
        (TypeChar::Bool, 1) => Element::Integer(1),
        (TypeChar::Int | TypeChar::Uint, 1 | 2 | 4 | 8) => Element::Integer(8 * width as u8),
        _ => return Err(refusal(name, format!("its type is `{element}`, not float32, float64, an integer or bool"))),
    };
    check_length(name, &element, &shape, data)?;
    let (shape, header): (Vec<usize>, _) =
        (shape.iter().map(|&size| size as usize).collect(), bytes.len() - data.len());
    // In place, since fresh pages would take longer than the copying does.
    bytes.drain(..header);
    let mut ordered = bytes;
    if is_fortran && !ordered.is_empty() {
        let (steps, data) = (strides(shape.iter().copied()), ordered.clone());
        for (mut place, bytes) in ordered.chunks_mut(width).enumerate() {
            let mut stored = 0;
            for (size, &step) in shape.iter().zip(&steps).rev() {
                (stored, place) = (stored + place % size * step as usize, place / size);
            }
            bytes.copy_from_slice(&data[stored * width..][..width]);
        }
    }
    if is_big {
        ordered.chunks_mut(width).for_each(<[u8]>::reverse);
    }
    Array::from_bytes(ty, &shape, ordered).map_err(|cause| refusal(name, cause))
}

pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Grid, Error> {
    let refuse = |cause: String| refusal(name, cause);
    let (Header { element, is_fortran, shape }, data) = open(name, bytes)?;
    if !(1..=3).contains(&shape.len()) || shape.contains(&0) {
        return Err(refuse(format!("the array has the shape {shape:?}, but a field has 1 to 3 axes, none empty")));
    }
    let decode: fn(&[u8], Endianness) -> Vec<f64> = match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => |data, order| decode(data, order, |bytes| f16::from_le_bytes(bytes).to_f64()),
        (TypeChar::Float, 4) => |data, order| decode(data, order, f32::from_le_bytes),
        (TypeChar::Float, 8) => |data, order| decode(data, order, f64::from_le_bytes),
        // As in NumPy, a long double is whatever this processor makes of one.
        (TypeChar::Float, 16) if cfg!(target_arch = "x86_64") => |data, order| decode(data, order, extended),
        (TypeChar::Int, 1) => |data, order| decode(data, order, i8::from_le_bytes),
        (TypeChar::Int, 2) => |data, order| decode(data, order, i16::from_le_bytes),
        (TypeChar::Int, 4) => |data, order| decode(data, order, i32::from_le_bytes),
        (TypeChar::Int, 8) => |data, order| decode(data, order, i64::from_le_bytes),
        (TypeChar::Uint | TypeChar::Bool, 1) => |data, order| decode(data, order, u8::from_le_bytes),
        (TypeChar::Uint, 2) => |data, order| decode(data, order, u16::from_le_bytes),
        (TypeChar::Uint, 4) => |data, order| decode(data, order, u32::from_le_bytes),
        (TypeChar::Uint, 8) => |data, order| decode(data, order, u64::from_le_bytes),
        _ => return Err(refuse(format!("the array's type is `{element}`; {NOT_REAL}"))),
    };
    check_length(name, &element, &shape, data)?;
    let cells: Vec<usize> = shape.iter().rev().map(|&count| count as usize).collect();
    let strides = match is_fortran {
        true => strides(cells.iter().rev().copied()).into_iter().rev().collect(),
        false => strides(cells.iter().copied()),
    };
    Ok(Grid { places: Places::Spanning(cells), values: decode(data, element.endianness()), first: 0, strides })
}
