//! Linear equations over GF(2), whose unknowns say which variables a reflection negates.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;

/// A sum of unknowns and perhaps of the constant 1. Its value is 1 for odd, and 0 for even.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Parity(BTreeSet<Option<usize>>);

impl Parity {
    pub fn constant(is_odd: bool) -> Self {
        Self(is_odd.then_some(None).into_iter().collect())
    }

    /// The unknown parity of a conserved variable.
    pub fn of_variable(variable: usize) -> Self {
        Self([Some(variable)].into())
    }

    /// The parity that is 0 where this one is as `is_odd` says.
    pub fn equals(&self, is_odd: bool) -> Self {
        self + &Self::constant(is_odd)
    }

    fn last_unknown(&self) -> Option<usize> {
        self.0.last().copied().flatten()
    }
}

impl Add for &Parity {
    type Output = Parity;

    fn add(self, other: Self) -> Parity {
        Parity(self.0.symmetric_difference(&other.0).copied().collect())
    }
}

/// Consistent equations `parity = 0` in echelon form, each under its last unknown.
#[derive(Clone, Default)]
pub(super) struct Equations(BTreeMap<usize, Parity>);

impl Equations {
    fn reduced(&self, mut parity: Parity) -> Parity {
        while let Some(row) = parity.last_unknown().and_then(|unknown| self.0.get(&unknown)) {
            parity = &parity + row;
        }
        parity
    }

    /// Adds all of `conditions` or, if they contradict the equations, none. It says whether they were added.
    pub fn impose(&mut self, conditions: impl IntoIterator<Item = Parity>) -> bool {
        let mut added = Vec::new();
        for condition in conditions {
            let row = self.reduced(condition);
            if let Some(unknown) = row.last_unknown() {
                added.push(unknown);
                self.0.insert(unknown, row);
            } else if !row.0.is_empty() {
                self.0.retain(|unknown, _| !added.contains(unknown));
                return false;
            }
        }
        true
    }

    /// Imposes each of `conditions` in turn, unless it contradicts the equations so far.
    pub fn prefer(&mut self, conditions: impl IntoIterator<Item = Parity>) {
        for condition in conditions {
            self.impose([condition]);
        }
    }

    /// Whether `parity` is odd, if the equations decide that.
    pub fn is_odd(&self, parity: &Parity) -> Option<bool> {
        let rest = self.reduced(parity.clone());
        rest.last_unknown().is_none().then_some(!rest.0.is_empty())
    }

    /// Whether any equation has this variable's unknown.
    pub fn constrains(&self, variable: usize) -> bool {
        self.0.values().any(|row| row.0.contains(&Some(variable)))
    }
}
