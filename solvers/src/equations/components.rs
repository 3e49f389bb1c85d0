//! Typed states as flat lists of variables.

use patchflux_dsl::Expr;

/// A state made of [`Expr`]s, arrays of them and tuples, whose variables are listed from left to right.
///
/// An array with three entries, or with one for each axis, is a vector if the flux treats it as one. A wall then negates
/// its normal component. An array of species, which the flux only carries along, is none.
///
/// ```
/// use patchflux::dsl::{Expr, Program};
/// use patchflux::equations::Components;
///
/// type Gas = (Expr, [Expr; 2], Expr);
/// assert_eq!((Gas::COUNT, Gas::vectors(2)), (4, vec![1]));
///
/// Program::trace::<2>("flatten", |_| {
///     let (density, momentum, energy) = Gas::from_list(&[1.0, 0.0, 0.0, 2.5].map(Expr::from));
///     assert!((density, momentum, energy).into_list()[3].is(2.5.into()));
/// })?;
/// # Ok::<(), patchflux::Error>(())
/// ```
pub trait Components: Sized {
    /// The number of variables.
    const COUNT: usize;

    /// The variables, in order.
    fn into_list(self) -> Vec<Expr>;

    /// The state with these `COUNT` variables.
    fn from_list(list: &[Expr]) -> Self;

    /// The place of each vector's first variable.
    fn vectors(dimensions: usize) -> Vec<usize>;
}

impl Components for Expr {
    const COUNT: usize = 1;

    fn into_list(self) -> Vec<Expr> {
        vec![self]
    }

    fn from_list(list: &[Expr]) -> Self {
        list[0]
    }

    fn vectors(_: usize) -> Vec<usize> {
        Vec::new()
    }
}

impl<const N: usize> Components for [Expr; N] {
    const COUNT: usize = N;

    fn into_list(self) -> Vec<Expr> {
        self.into()
    }

    fn from_list(list: &[Expr]) -> Self {
        std::array::from_fn(|place| list[place])
    }

    fn vectors(dimensions: usize) -> Vec<usize> {
        if N == dimensions { vec![0] } else { Vec::new() }
    }
}

macro_rules! tuples {
    ($(($($part:ident $place:tt),*))*) => {$(
        impl<$($part: Components),*> Components for ($($part,)*) {
            const COUNT: usize = 0 $(+ $part::COUNT)*;

            fn into_list(self) -> Vec<Expr> {
                [$(self.$place.into_list()),*].concat()
            }

            fn from_list(mut list: &[Expr]) -> Self {
                ($($part::from_list(list.split_off(..$part::COUNT).expect("the list holds `COUNT` variables")),)*)
            }

            fn vectors(dimensions: usize) -> Vec<usize> {
                let counts = [$($part::COUNT),*];
                let first = |part: usize| counts[..part].iter().sum::<usize>();
                let vectors = [$($part::vectors(dimensions)),*].into_iter().enumerate();
                vectors.flat_map(|(part, places)| places.into_iter().map(move |place| first(part) + place)).collect()
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
