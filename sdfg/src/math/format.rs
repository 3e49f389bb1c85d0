//! What the expansions know about each precision: its layout, split constants and polynomials.
//!
//! Each polynomial interpolates its function at the Chebyshev nodes of its interval (mpmath's `chebyfit`, with 120
//! digits), and has enough terms that rounding, not the fit, sets the error. Coefficients go up from the constant.

use std::f64::consts::FRAC_PI_2;

use patchflux_dsl::Precision;

/// The constants of one precision. An array is a sum of ever smaller parts, each rounded to that precision.
pub struct Format {
    pub fraction_bits: u8,
    pub exponent_bits: u8,
    pub largest: f64,
    /// `exp` overflows above this, and is zero below its negative.
    pub exp_limit: f64,
    /// Up to here, rounding `2 / pi` moves a reduced angle no further than 0.83 from zero.
    pub angle_limit: f64,
    /// The first part is short enough that its product with any exponent is exact.
    pub ln_2: [f64; 2],
    pub half_pi: [f64; 3],
    pub two_thirds: [f64; 2],
    /// `(exp(r) - 1 - r) / r²` for `|r| <= 0.35`.
    pub exp: &'static [f64],
    /// `(2 atanh(s) - 2 s) / s³` in `s² <= 0.0295`.
    pub log: &'static [f64],
    /// `(2 atanh(s) - 2 s - 2 s³ / 3) / s⁵` in `s² <= 0.0295`.
    pub precise_log: &'static [f64],
    /// `(sin(r) - r) / r³` in `r² <= 0.69`.
    pub sin: &'static [f64],
    /// `(cos(r) - 1) / r²` in `r² <= 0.69`.
    pub cos: &'static [f64],
    /// `(atan(t) - t) / t³` in `t² <= 1`.
    pub atan: &'static [f64],
}

impl Format {
    pub fn of(precision: Precision) -> &'static Self {
        match precision {
            Precision::F32 => &SINGLE,
            Precision::F64 => &DOUBLE,
        }
    }

    /// What the exponent field holds for 1.
    pub fn bias(&self) -> f64 {
        f64::from((1 << (self.exponent_bits - 1)) - 1)
    }

    /// The position of the sign bit.
    pub fn sign_position(&self) -> u8 {
        self.fraction_bits + self.exponent_bits
    }

    /// The least number whose last bit is worth 1.
    pub fn whole(&self) -> f64 {
        (1u64 << self.fraction_bits) as f64
    }

    /// Adding this rounds a number to a whole one and leaves it in the low bits of the sum. That stands in for
    /// conversions between doubles and 64-bit integers, which AVX2 lacks.
    pub fn rounder(&self) -> f64 {
        1.5 * self.whole()
    }
}

const SINGLE: Format = Format {
    fraction_bits: 23,
    exponent_bits: 8,
    largest: f32::MAX as f64,
    exp_limit: 105.0,
    angle_limit: 1e6,
    ln_2: [0.69314575, 1.4286068e-06],
    half_pi: [FRAC_PI_2, -4.371139e-08, -1.7151245e-15],
    two_thirds: [2.0 / 3.0, -1.9868216e-08],
    exp: &[0.5, 0.16666667, 0.041666456, 0.0083333105, 0.0013934532, 0.0001989197],
    log: &[0.66666687, 0.39988732, 0.29582158],
    precise_log: &[0.4, 0.2857153, 0.2220469, 0.1912243],
    sin: &[-0.16666667, 0.008333331, -0.0001983979, 2.7213694e-06],
    cos: &[-0.5, 0.041666646, -0.0013887264, 2.4424018e-05],
    atan: &[
        -0.3333333,
        0.1999974,
        -0.14278568,
        0.110337645,
        -0.0865688,
        0.06250169,
        -0.03587154,
        0.013507771,
        -0.0023869972,
    ],
};

const DOUBLE: Format = Format {
    fraction_bits: 52,
    exponent_bits: 11,
    largest: f64::MAX,
    exp_limit: 746.0,
    angle_limit: 1e14,
    ln_2: [0.693147180559663, 2.8235290563031577e-13],
    half_pi: [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33],
    two_thirds: [2.0 / 3.0, 3.700743415417188e-17],
    exp: &[
        0.5,
        0.1666666666666667,
        0.04166666666666667,
        0.008333333333325551,
        0.0013888888888883332,
        0.00019841269876840357,
        2.480158732699005e-05,
        2.755725286336732e-06,
        2.755727183153613e-07,
        2.5106262550879078e-08,
        2.0915433598076003e-09,
    ],
    log: &[
        0.666666666666667,
        0.3999999999989819,
        0.28571428626570206,
        0.2222221103781659,
        0.18182896183483085,
        0.15331487235865734,
        0.14619343453512615,
    ],
    precise_log: &[
        0.4,
        0.2857142857142938,
        0.2222222222164882,
        0.1818181833699257,
        0.15384594791762352,
        0.13334813971292003,
        0.11705988156500907,
        0.11725771221811145,
    ],
    sin: &[
        -0.16666666666666663,
        0.00833333333332916,
        -0.0001984126983421259,
        2.7557314858434452e-06,
        -2.5050887319258977e-08,
        1.5901498182957018e-10,
    ],
    cos: &[
        -0.5,
        0.04166666666666661,
        -0.001388888888887469,
        2.4801587289238642e-05,
        -2.7557314108552585e-07,
        2.0875668834409177e-09,
        -1.1355872615330218e-11,
    ],
    atan: &[
        -0.3333333333333333,
        0.19999999999999554,
        -0.14285714285648404,
        0.11111111107234799,
        -0.09090908969557403,
        0.07692305354678655,
        -0.06666636435777692,
        0.05882074956371294,
        -0.05261265735709454,
        0.04752086773576656,
        -0.04308119655330471,
        0.03872640214042632,
        -0.033750132001619734,
        0.027567942297344678,
        -0.020238706986393514,
        0.012756172907694298,
        -0.006575683344151699,
        0.002622977891906089,
        -0.0007518472526973822,
        0.0001368724853148122,
        -1.1832505417555692e-05,
    ],
};
