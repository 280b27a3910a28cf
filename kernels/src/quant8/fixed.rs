//! The DSP's fixed-point instructions, on one lane.

/// `a * b / 2^15`, rounded half up. The product must fit in 32 bits.
#[inline(always)]
pub fn mul_q15(a: i32, b: i32) -> i32 {
    (a * b + (1 << 14)) >> 15
}

/// `a * b / 2^31`, rounded half up.
#[inline(always)]
pub fn mul_q31(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32
}

/// As [`mul_q15`], for any 32-bit `a`.
#[inline(always)]
pub(super) fn mul_wide_q15(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 14)) >> 15) as i32
}

/// `x / 2^shift`, rounded half up.
#[inline(always)]
pub fn round_shift(x: i32, shift: u32) -> i32 {
    x.saturating_add(((1_u32 << shift) >> 1) as i32) >> shift
}

/// The nearest value that 16 signed bits hold.
#[inline(always)]
pub fn saturate_i16(x: i32) -> i32 {
    x.clamp(i16::MIN.into(), i16::MAX.into())
}

/// The nearest 8-bit code.
#[inline(always)]
pub fn saturate_u8(x: i32) -> u8 {
    x.clamp(0, 255) as u8
}

/// A quadratic from a table of 16 pieces, each `[constant, linear, square]`.
#[inline(always)]
pub(super) fn quadratic([c0, c1, c2]: [i16; 3], x: i32) -> i32 {
    mul_q15(mul_q15(c2.into(), x) + i32::from(c1), x) + i32::from(c0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_round_up() {
        assert_eq!([-3, -1, 1, 3].map(|x| round_shift(x, 1)), [-1, 0, 1, 2]);
        assert_eq!([-3, -1, 1, 3].map(|x| mul_q15(x, 1 << 14)), [-1, 0, 1, 2]);
        assert_eq!([-3, -1, 1, 3].map(|x| mul_q31(x, 1 << 30)), [-1, 0, 1, 2]);
        assert_eq!(round_shift(-7, 0), -7);
    }
}
