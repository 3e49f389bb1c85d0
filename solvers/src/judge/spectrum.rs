//! Where a matrix's eigenvalues lie, whatever the units of its variables.

use nalgebra::linalg::{Schur, balancing::balance_parlett_reinsch};
use nalgebra::{Complex, DMatrix, DVector};

/// Balancing squares the entries.
const LARGEST_ENTRY: f64 = 1e140;
/// The relative error of an entry, with that of the decomposition.
const ROUNDING: f64 = 1e-14;
/// The most eigenvalues that are allowed for as sharing one eigenvector.
const LONGEST_CHAIN: usize = 5;

/// The extent of the eigenvalues in the complex plane.
pub(super) struct Spectrum {
    pub slowest: f64,
    pub fastest: f64,
    /// The eigenvalue that lies farthest above the real axis.
    pub most_complex: Complex<f64>,
    /// How far rounding may have moved any of them.
    pub uncertainty: f64,
}

impl Spectrum {
    /// There is none if an entry is not finite.
    pub fn of(matrix: &DMatrix<f64>) -> Option<Self> {
        matrix.iter().all(|entry| entry.abs() < LARGEST_ENTRY).then_some(())?;
        let (mut values, mut uncertainty) = (Vec::new(), 0.0);
        for block in blocks(matrix) {
            if let [only] = block[..] {
                values.push(matrix[(only, only)].into());
                continue;
            }
            let block = balanced(matrix.select_rows(&block).select_columns(&block));
            // An eigenvalue that is k times defective moves by the k-th root of an error.
            let spread = ROUNDING.powf(1.0 / block.nrows().min(LONGEST_CHAIN) as f64);
            uncertainty = f64::max(uncertainty, spread * block.amax());
            values.extend(eigenvalues(block)?.iter());
        }
        let real = || values.iter().map(|value: &Complex<f64>| value.re);
        Some(Self {
            slowest: real().reduce(f64::min)?,
            fastest: real().reduce(f64::max)?,
            most_complex: *values.iter().max_by(|a, b| a.im.total_cmp(&b.im))?,
            uncertainty,
        })
    }

    pub fn radius(&self) -> f64 {
        self.fastest.max(-self.slowest).max(self.most_complex.im)
    }
}

/// The sets of variables that all act on each other. The eigenvalues are those of these diagonal blocks, so what acts
/// one way only, as a flow on its tracers, adds neither work nor error.
fn blocks(matrix: &DMatrix<f64>) -> Vec<Vec<usize>> {
    let (mut rest, mut blocks): (Vec<usize>, _) = ((0..matrix.nrows()).collect(), Vec::new());
    while let Some(&first) = rest.first() {
        let downstream = reachable(first, &rest, |from, to| matrix[(to, from)] != 0.0);
        let block = reachable(first, &downstream, |from, to| matrix[(from, to)] != 0.0);
        rest.retain(|variable| !block.contains(variable));
        blocks.push(block);
    }
    blocks
}

fn reachable(first: usize, among: &[usize], is_linked: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    let (mut reached, mut others, mut done) = (vec![first], among.to_vec(), 0);
    others.retain(|&other| other != first);
    while let Some(&from) = reached.get(done) {
        reached.extend(others.extract_if(.., |&mut to| is_linked(from, to)));
        done += 1;
    }
    reached
}

/// The same block in the units that make its entries most alike. No choice of units changes the diagonal.
fn balanced(mut block: DMatrix<f64>) -> DMatrix<f64> {
    let diagonal = block.diagonal();
    block.fill_diagonal(0.0);
    balance_parlett_reinsch(&mut block);
    block.set_diagonal(&diagonal);
    block
}

/// The iteration can stall on a symmetric pattern, as that of waves at rest. A reflection breaks the pattern.
fn eigenvalues(mut block: DMatrix<f64>) -> Option<DVector<Complex<f64>>> {
    let size = block.nrows();
    for attempt in 1..=4 {
        let values = Schur::try_new(block.clone(), 0.1 * ROUNDING, 30 * size).map(|schur| schur.complex_eigenvalues());
        if values.iter().any(|values| values.iter().all(|value| value.is_finite())) {
            return values;
        }
        let normal = DVector::from_fn(size, |row, _| (((row + 1) * attempt) as f64).sin()).normalize();
        let reflection = DMatrix::identity(size, size) - 2.0 * &normal * normal.transpose();
        block = &reflection * block * &reflection;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_has_the_roots_of_unity_in_any_units() {
        for (size, unit) in [(3, 1.0), (4, 1.0), (4, 1e20), (8, 1e-9)] {
            let entry = |row: usize, column| match column == (row + 1) % size {
                true => f64::powi(unit, row as i32 - column as i32),
                false => 0.0,
            };
            let spectrum = Spectrum::of(&DMatrix::from_fn(size, size, entry)).unwrap();
            let angles = || (0..size).map(|root| std::f64::consts::TAU * root as f64 / size as f64);
            assert!((spectrum.fastest - 1.0).abs() < 1e-12);
            assert!((spectrum.slowest - angles().map(f64::cos).fold(1.0, f64::min)).abs() < 1e-12);
            assert!((spectrum.most_complex.im - angles().map(f64::sin).fold(0.0, f64::max)).abs() < 1e-12);
        }
    }

    #[test]
    fn a_defective_eigenvalue_stays_within_the_uncertainty() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in (2..=LONGEST_CHAIN).cycle().take(400) {
            // The companion matrix of (x - speed)^size.
            let speed = (random.f64() - 0.5) * 10f64.powi(random.i32(-9..9));
            let binomial = |k: usize| (0..k).fold(1.0, |product, n| product * (size - n) as f64 / (n + 1) as f64);
            let spectrum = Spectrum::of(&DMatrix::from_fn(size, size, |row, column| match row + 1 {
                next if next < size => f64::from(column == next),
                _ => -binomial(column) * (-speed).powi((size - column) as i32),
            }))
            .unwrap();
            let errors = [spectrum.fastest - speed, speed - spectrum.slowest, spectrum.most_complex.im];
            assert!(errors.iter().all(|&error| error <= spectrum.uncertainty), "{size} {speed} {errors:?}");
            assert!(spectrum.uncertainty < 0.03 * speed.abs());
        }
    }
}
