//! Integer expressions for ranges and subscripts: affine in symbols and table entries, with division by constants.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, Mul, Sub};

use patchflux_dsl::{AXIS_NAMES, MAX_DIMENSIONS};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Column, Record};

/// The index of a map or a loop. The first three are the cell's place in its patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symbol(pub usize);

impl Symbol {
    /// The index along a row.
    pub const X: Self = Self(0);

    /// What a device tells each thread: where its call's integers start, its group's number, its own place in the
    /// group along two axes, and the group's size along those.
    pub const THREAD: [&str; 6] = ["call", "group", "lane_x", "lane_y", "width", "height"];
    pub(crate) const CALL: Self = Self(usize::MAX);
    pub(crate) const GROUP: Self = Self(usize::MAX - 1);
    pub(crate) const LANE_X: Self = Self(usize::MAX - 2);
    pub(crate) const LANE_Y: Self = Self(usize::MAX - 3);
    pub(crate) const WIDTH: Self = Self(usize::MAX - 4);
    pub(crate) const HEIGHT: Self = Self(usize::MAX - 5);

    /// The `number`th symbol that is no cell index.
    pub const fn other(number: usize) -> Self {
        Self(MAX_DIMENSIONS + number)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match AXIS_NAMES.get(self.0).or(Self::THREAD.get(usize::MAX - self.0)) {
            Some(name) => f.write_str(name),
            None => write!(f, "i{}", self.0 - MAX_DIMENSIONS),
        }
    }
}

/// What an [`Index`] is a weighted sum of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Atom {
    /// The index of an enclosing map or loop.
    Symbol(Symbol),
    /// An entry of the current box's record.
    Column(Column),
    /// A quotient by a positive number, rounded down.
    Quotient(Box<Index>, i64),
    /// The remainder of that division, never negative.
    Remainder(Box<Index>, i64),
}

/// A constant plus multiples of atoms, kept sorted so that equal sums compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "super::json::Sum")]
pub struct Index {
    /// The constant part.
    pub constant: i64,
    terms: SmallVec<[(Atom, i64); 1]>,
}

impl Index {
    /// The most records that [`Index::extremes`] takes. They fit a first-level cache.
    pub(crate) const BATCH: usize = 64;

    /// The value, if it is a constant.
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The atoms and their weights.
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    /// `c`, if this is `symbol + c`.
    pub(crate) fn offset_from(&self, symbol: Symbol) -> Option<i64> {
        (self.terms[..] == [(Atom::Symbol(symbol), 1)]).then_some(self.constant)
    }

    /// This divided by the positive `divisor`, rounded down.
    pub fn quotient(self, divisor: i64) -> Self {
        match self.as_constant() {
            Some(value) if divisor > 0 => value.div_euclid(divisor).into(),
            _ => Atom::Quotient(Box::new(self), divisor).into(),
        }
    }

    /// The remainder of [`Index::quotient`].
    pub fn remainder(self, divisor: i64) -> Self {
        match self.as_constant() {
            _ if divisor == 1 => 0.into(),
            Some(value) if divisor > 0 => value.rem_euclid(divisor).into(),
            _ => {
                // So that equal remainders compare equal.
                let constant = self.constant.checked_rem_euclid(divisor).unwrap_or(self.constant);
                Atom::Remainder(Box::new(Self { constant, ..self }), divisor).into()
            }
        }
    }

    /// Whether any atom, at any depth, passes `test`.
    pub fn any(&self, test: &impl Fn(&Atom) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| match atom {
            Atom::Quotient(inner, _) | Atom::Remainder(inner, _) => test(atom) || inner.any(test),
            _ => test(atom),
        })
    }

    /// Whether the value depends on `symbol`.
    pub fn mentions(&self, symbol: Symbol) -> bool {
        self.any(&|atom| *atom == Atom::Symbol(symbol))
    }

    /// Whether the value depends on the current box.
    pub(crate) fn mentions_columns(&self) -> bool {
        self.any(&|atom| matches!(atom, Atom::Column(_)))
    }

    /// How much the value grows with each step of `symbol`, if that is always the same.
    pub fn stride(&self, symbol: Symbol) -> Option<i64> {
        let contribution = |(atom, weight): &(Atom, i64)| match atom {
            Atom::Quotient(inner, _) | Atom::Remainder(inner, _) if inner.mentions(symbol) => None,
            _ => Some(if *atom == Atom::Symbol(symbol) { *weight } else { 0 }),
        };
        self.terms.iter().map(contribution).sum()
    }

    /// The index with those symbols and columns replaced for which `replacement` gives something.
    pub fn substitute(&self, replacement: &impl Fn(&Atom) -> Option<Index>) -> Self {
        self.terms.iter().fold(self.constant.into(), |sum, (atom, weight)| {
            let value = match atom {
                Atom::Quotient(inner, divisor) => inner.substitute(replacement).quotient(*divisor),
                Atom::Remainder(inner, divisor) => inner.substitute(replacement).remainder(*divisor),
                _ => replacement(atom).unwrap_or_else(|| atom.clone().into()),
            };
            sum + value * *weight
        })
    }

    /// The index with `symbol` replaced by `value`.
    pub fn with(&self, symbol: Symbol, value: &Index) -> Self {
        self.substitute(&|atom| (*atom == Atom::Symbol(symbol)).then(|| value.clone()))
    }

    /// Bounds on the value, both included, given such bounds on each symbol and the value of each column.
    pub fn bounds(&self, symbol: &impl Fn(Symbol) -> [i64; 2], column: &impl Fn(Column) -> i64) -> [i64; 2] {
        self.terms.iter().fold([self.constant; 2], |sum, (atom, weight)| {
            let [low, high] = match atom {
                Atom::Symbol(name) => symbol(*name),
                Atom::Column(name) => [column(*name); 2],
                Atom::Quotient(inner, divisor) => inner.bounds(symbol, column).map(|end| end.div_euclid(*divisor)),
                Atom::Remainder(inner, divisor) => match inner.bounds(symbol, column) {
                    [low, high] if low == high => [low.rem_euclid(*divisor); 2],
                    _ => [0, divisor - 1],
                },
            }
            .map(|end| end.saturating_mul(*weight));
            [sum[0].saturating_add(low.min(high)), sum[1].saturating_add(low.max(high))]
        })
    }

    /// The same bounds as expressions in the columns, if `symbols` has such for all that it mentions.
    pub(crate) fn ends(&self, symbols: &BTreeMap<Symbol, [Self; 2]>) -> Option<[Self; 2]> {
        self.terms.iter().try_fold([self.constant; 2].map(Self::from), |[lowest, highest], (atom, weight)| {
            let [low, high] = match atom {
                Atom::Symbol(symbol) => symbols.get(symbol)?.clone(),
                Atom::Column(column) => [*column; 2].map(Self::from),
                Atom::Quotient(inner, divisor) => inner.ends(symbols)?.map(|end| end.quotient(*divisor)),
                Atom::Remainder(inner, divisor) => match inner.ends(symbols)? {
                    ends if ends[0] == ends[1] => ends.map(|end| end.remainder(*divisor)),
                    _ => [0, divisor - 1].map(Self::from),
                },
            }
            .map(|end| end * *weight);
            Some(if *weight < 0 { [lowest + high, highest + low] } else { [lowest + low, highest + high] })
        })
    }

    /// The lowest and the highest value in a batch of `records`, of an index that has no symbols.
    pub(crate) fn extremes(&self, records: &[Record]) -> [i64; 2] {
        fn span(values: impl Iterator<Item = i64>) -> [i64; 2] {
            values.fold([i64::MAX, i64::MIN], |[low, high], value| [low.min(value), high.max(value)])
        }
        match &self.terms[..] {
            [] => [0; 2],
            [(Atom::Column(column), 1)] => span(column.values(records)),
            [(Atom::Column(a), 1), (Atom::Column(b), 1)] => {
                span(a.values(records).zip(b.values(records)).map(|(a, b)| a + b))
            }
            [(Atom::Quotient(inner, divisor), 1)] => inner.extremes(records).map(|end| end.div_euclid(*divisor)),
            _ => return span(self.values(records)[..records.len()].iter().copied()),
        }
        .map(|end| end.saturating_add(self.constant))
    }

    /// Term by term, so that each is looked at once for the whole batch.
    fn values(&self, records: &[Record]) -> [i64; Self::BATCH] {
        fn add(sums: &mut [i64], weight: i64, values: impl Iterator<Item = i64>) {
            sums.iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum = sum.saturating_add(value.saturating_mul(weight)));
        }
        let mut sums = [self.constant; Self::BATCH];
        for (atom, weight) in &self.terms {
            let of = |inner: &Self| inner.values(records).into_iter().take(records.len());
            match atom {
                Atom::Symbol(_) => unreachable!("ends have no symbols"),
                Atom::Column(column) => add(&mut sums, *weight, column.values(records)),
                Atom::Quotient(inner, divisor) => add(&mut sums, *weight, of(inner).map(|n| n.div_euclid(*divisor))),
                Atom::Remainder(inner, divisor) => add(&mut sums, *weight, of(inner).map(|n| n.rem_euclid(*divisor))),
            }
        }
        sums
    }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { constant, terms: SmallVec::new() }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self { constant: 0, terms: [(atom, 1)].into() }
    }
}

impl From<Symbol> for Atom {
    fn from(symbol: Symbol) -> Self {
        Self::Symbol(symbol)
    }
}

impl From<Symbol> for Index {
    fn from(symbol: Symbol) -> Self {
        Atom::Symbol(symbol).into()
    }
}

impl From<Column> for Index {
    fn from(column: Column) -> Self {
        Atom::Column(column).into()
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Self;
    fn add(mut self, other: T) -> Self {
        let other = other.into();
        self.constant += other.constant;
        for (atom, weight) in other.terms {
            match self.terms.binary_search_by(|(known, _)| known.cmp(&atom)) {
                Ok(place) if self.terms[place].1 == -weight => drop(self.terms.remove(place)),
                Ok(place) => self.terms[place].1 += weight,
                Err(place) => self.terms.insert(place, (atom, weight)),
            }
        }
        self
    }
}

impl<T: Into<Index>> Sub<T> for Index {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        self + other.into() * -1
    }
}

impl Mul<i64> for Index {
    type Output = Self;
    fn mul(mut self, factor: i64) -> Self {
        self.constant *= factor;
        self.terms.retain(|(_, weight)| {
            *weight *= factor;
            factor != 0
        });
        self
    }
}

/// The text is valid in every language of the C family, given `quotient` and `modulo`.
impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |place: usize, number: i64| match (place, number < 0) {
            (0, false) => "",
            (0, true) => "-",
            (_, false) => " + ",
            (_, true) => " - ",
        };
        for (place, (atom, weight)) in self.terms.iter().enumerate() {
            f.write_str(sign(place, *weight))?;
            if weight.abs() != 1 {
                write!(f, "{}*", weight.abs())?;
            }
            match atom {
                Atom::Symbol(symbol) => symbol.fmt(f),
                Atom::Column(column) => column.fmt(f),
                Atom::Quotient(inner, divisor) => write!(f, "quotient({inner}, {divisor})"),
                Atom::Remainder(inner, divisor) => write!(f, "modulo({inner}, {divisor})"),
            }?;
        }
        if self.constant != 0 || self.terms.is_empty() {
            write!(f, "{}{}", sign(self.terms.len(), self.constant), self.constant.abs())?;
        }
        Ok(())
    }
}
