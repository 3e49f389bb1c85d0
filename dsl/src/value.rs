//! Machine types and their values.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type that real numbers take when a program is compiled.
///
/// ```
/// use patchflux_dsl::{Precision, Type};
///
/// assert_eq!(Precision::default().to_string(), "f64");
/// assert_eq!((Precision::F32.real(), Precision::F32.bits()), (Type::F32, Type::I32));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    #[default]
    F64,
}

impl Precision {
    /// The type of real numbers.
    pub fn real(self) -> Type {
        match self {
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::F32 => f32::EPSILON.into(),
            Self::F64 => f64::EPSILON,
        }
    }

    /// The integer type that holds a real number's bits.
    pub fn bits(self) -> Type {
        match self {
            Self::F32 => Type::I32,
            Self::F64 => Type::I64,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.real().fmt(f)
    }
}

/// The machine type of a value.
///
/// ```
/// use patchflux_dsl::Type;
///
/// assert!(Type::F32.is_real() && Type::I32.is_integer() && Type::F32.bytes() == 4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Type {
    Bool,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    /// Whether this is a floating-point type.
    pub fn is_real(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is an integer type.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// The size of one value. A backend may store masks in wider lanes.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}

/// A typed value. It is held as its bits, so equality and hashing tell `0.0` from `-0.0`.
///
/// ```
/// use patchflux_dsl::{Type, Value};
///
/// assert_eq!(Value::new(Type::F32, 0.1).to_f64(), f64::from(0.1_f32));
/// assert_eq!(Value::from_bits(Type::F32, 0x3f80_0000), Value::new(Type::F32, 1.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Value {
    /// How to read `bits`.
    pub ty: Type,
    /// The value's bits, with zeros above a narrow type's.
    pub bits: u64,
}

impl Value {
    /// `number` rounded to `ty`.
    pub fn new(ty: Type, number: f64) -> Self {
        let bits = match ty {
            Type::Bool => u64::from(number != 0.0),
            Type::I32 => u64::from(number as i32 as u32),
            Type::I64 => number as i64 as u64,
            Type::F32 => u64::from((number as f32).to_bits()),
            Type::F64 => number.to_bits(),
        };
        Self { ty, bits }
    }

    /// The low bits of `integer`, as many as `ty` has, read as `ty`.
    pub fn from_bits(ty: Type, integer: i64) -> Self {
        Self { ty, bits: integer as u64 & (u64::MAX >> (64 - 8 * ty.bytes())) }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self.ty {
            Type::Bool => self.bits as f64,
            Type::I32 => f64::from(self.bits as i32),
            Type::I64 => self.bits as i64 as f64,
            Type::F32 => f64::from(f32::from_bits(self.bits as u32)),
            Type::F64 => f64::from_bits(self.bits),
        }
    }
}

/// The shortest text that reads back to the same value.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Type::Bool => write!(f, "{}", self.bits != 0),
            Type::I32 => write!(f, "{}", self.bits as i32),
            Type::I64 => write!(f, "{}", self.bits as i64),
            Type::F32 => write!(f, "{:?}", f32::from_bits(self.bits as u32)),
            Type::F64 => write!(f, "{:?}", f64::from_bits(self.bits)),
        }
    }
}
