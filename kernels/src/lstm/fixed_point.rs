//! The fixed-point arithmetic of the reference kernels, to the bit.
//!
//! A 16-bit number travels in an `i32`, and nothing branches, so that loops over it vectorize.

/// The nearest to 1 that a number without integer bits gets.
pub(super) const ONE: i32 = i16::MAX as i32;

#[inline(always)]
pub(super) fn saturate(x: i32) -> i32 {
    x.clamp(i16::MIN.into(), ONE)
}

/// The product of two 16-bit numbers, not both the lowest; their integer bits add up.
#[inline(always)]
pub(super) fn multiply(a: i32, b: i32) -> i32 {
    (a * b + (1 << 14)) >> 15
}

/// As [`multiply`], for 32 bits.
#[inline(always)]
fn multiply_wide(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32
}

/// `x / 2^bits`, with ties away from zero.
#[inline(always)]
pub(super) fn shift_right(x: i32, bits: u32) -> i32 {
    let mask = ((1_u32 << bits) - 1) as i32;
    (x >> bits) + i32::from(x & mask > (mask >> 1) + i32::from(x < 0))
}

/// `x * 2^bits`, saturated.
#[inline(always)]
fn shift_left(x: i32, bits: u32) -> i32 {
    (i64::from(x) << bits).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// A real factor, as a 31-bit fraction and a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiplier {
    fraction: i32,
    exponent: i32,
}

impl Multiplier {
    /// The multiplier for a `factor` that is not negative. Its 24 bits fit without rounding.
    pub fn new(factor: f32) -> Self {
        let bits = factor.to_bits() as i32;
        match (bits >> 23) - 126 {
            ..-31 => Self { fraction: 0, exponent: 0 },
            exponent => Self { fraction: (bits & 0x7f_ffff | 0x80_0000) << 7, exponent },
        }
    }

    /// `1 / sqrt(x)`, by five iterations of Newton's method with three integer bits.
    pub(super) fn inverse_root(x: i32) -> Self {
        const WHOLE: i32 = 1 << 28;
        /// `sqrt(1/2)`.
        const ROOT_HALF: i32 = 1_518_500_250;
        if x <= 1 {
            return Self { fraction: i32::MAX, exponent: 0 };
        }
        // Powers of four bring it to between 2^27 and 2^29.
        let fours = (x.leading_zeros() as i32 - 1).div_euclid(2) - 1;
        let scaled = if fours < 0 { x >> (-2 * fours) } else { x << (2 * fours) };
        let half = shift_right(scaled >> 1, 1);
        let root = (0..5).fold(WHOLE, |root, _| {
            let cube = shift_left(multiply_wide(multiply_wide(root, root), root), 6);
            shift_left(multiply_wide(WHOLE + WHOLE / 2, root) - multiply_wide(half, cube), 3)
        });
        let (fraction, exponent) = (multiply_wide(root, ROOT_HALF), fours - 11);
        Self { fraction: fraction << exponent.max(0), exponent: exponent.min(0) }
    }

    /// This factor times `2^bits`.
    pub(super) fn doubled(self, bits: i32) -> Self {
        Self { exponent: self.exponent + bits, ..self }
    }

    /// `x` times the factor. It rounds twice: the product, and the shift. A result that would pass 2^29
    /// may be any that is at least as far from zero.
    #[inline(always)]
    pub fn apply(self, x: i32) -> i32 {
        let (left, right) = (self.exponent.clamp(0, 30), (-self.exponent).clamp(0, 31));
        let shifted = x.max(i32::MIN >> left).min(i32::MAX >> left) << left;
        shift_right(multiply_wide(shifted, self.fraction), right as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplier_rounds_ties_away_and_saturates() {
        let cases = [(0.25, 6, 2), (0.25, -6, -2), (3.0, 7, 21), (1e-20, i32::MAX, 0), (0.0, 5, 0)];
        for (factor, x, expected) in cases {
            assert_eq!(Multiplier::new(factor).apply(x), expected, "{factor} * {x}");
        }
        assert!(Multiplier::new(f32::INFINITY).apply(-1) < -32768);
    }

    #[test]
    fn an_inverse_root_is_right_to_five_digits() {
        for x in [2, 3, 4, 15, 16, 1000, 65535, (1 << 29) - 1, 1 << 29, i32::MAX] {
            let found = f64::from(Multiplier::inverse_root(x).apply(i32::MAX));
            let exact = f64::from(i32::MAX) / f64::from(x).sqrt();
            assert!((found - exact).abs() < 1.0 + 1e-5 * exact, "{x}: {found}, not {exact}");
        }
    }
}
