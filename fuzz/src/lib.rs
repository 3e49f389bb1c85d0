//! What each fuzz target does with its bytes, which the tests run too. Each says whether they were accepted.
//!
//! No input may panic. A refusal must name its file, and what is accepted must hold together.

use patchflux::case::Catalogue;
use patchflux::data::{Raster, Series};
use patchflux::dsl::formula::{Formula, Meaning, Names, Scope};
use patchflux::dsl::{Expr, Program};
use patchflux::{Error, Mesh};

const NAME: &str = "fuzzed";

fn accepted<T>(outcome: Result<T, Error>) -> Option<T> {
    let is_clear = |error: &Error| matches!(error, Error::Input(message) if message.contains(NAME));
    outcome.inspect_err(|error| assert!(is_clear(error), "{error:?}")).ok()
}

fn field(bytes: &[u8]) -> bool {
    let Some(raster) = accepted(Raster::parse(NAME, bytes)) else { return false };
    let sampled = |dimensions: usize| {
        let mesh = Mesh::new(&[0.0; 3][..dimensions], &[2.0; 3][..dimensions], &[5, 3, 2][..dimensions]).unwrap();
        let values = accepted(raster.sample(&mesh))?;
        assert!(values.len() == mesh.cell_count() && !values.iter().any(|value| value.is_nan()));
        Some(())
    };
    (1..=3).filter_map(sampled).count() == 1
}

/// An ESRI grid, after its first key.
pub fn esri(bytes: &[u8]) -> bool {
    field(&[b"ncols ", bytes].concat())
}

/// A `.npy` array, after its magic string.
pub fn npy(bytes: &[u8]) -> bool {
    field(&[b"\x93NUMPY", bytes].concat())
}

/// A table of coordinates and values.
pub fn table(bytes: &[u8]) -> bool {
    field(bytes)
}

/// A table of times and values.
pub fn series(bytes: &[u8]) -> bool {
    let Some(series) = accepted(Series::parse(NAME, bytes)) else { return false };
    let [first, last] = series.span();
    assert!(first < last && [first, first.midpoint(last), last].iter().all(|&time| series.at(time).is_finite()));
    assert_eq!([series.at(f64::MIN), series.at(f64::MAX)], [series.at(first), series.at(last)]);
    true
}

/// A formula of the field `u` in 2D.
pub fn formula(bytes: &[u8]) -> bool {
    struct Field(Expr);
    impl Names for Field {
        fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
            (name == "u").then_some(Meaning::Value(self.0))
        }
        fn known(&self) -> Vec<&str> {
            vec!["u"]
        }
    }
    let Ok(formula) = Formula::parse(&String::from_utf8_lossy(bytes)) else { return false };
    assert!(!formula.conjuncts().is_empty());
    Program::trace::<2>(NAME, |p| Scope::new(2, &Field(p.input("u").here())).check(&formula)).is_ok()
}

/// A case file.
pub fn case(bytes: &[u8]) -> bool {
    accepted(Catalogue::default().parse(NAME, &String::from_utf8_lossy(bytes), &[])).is_some()
}
