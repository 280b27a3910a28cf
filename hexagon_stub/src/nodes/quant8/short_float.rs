//! The runtime's float of two 16-bit halves, in which it normalizes instances.

use std::ops::{Add, Mul, Sub};

use super::{exponent, headroom, mul_i16};

/// `mantissa / 2^(15 + shift)`.
#[derive(Clone, Copy, Default)]
pub(super) struct ShortFloat {
    pub mantissa: i32,
    pub shift: i32,
}

/// The three terms of a quadratic for each sixteenth of an octave of the inverse square root.
const INVERSE_ROOT: [[i32; 16]; 3] = [
    [
        23170, 22479, 21845, 21263, 20724, 20225, 19760, 19325, 18919, 18536, 18176, 17837, 17515,
        17211, 16921, 16646,
    ],
    [
        -11570, -10565, -9698, -8944, -8282, -7698, -7180, -6717, -6302, -5927, -5589, -5282,
        -5001, -4745, -4510, -4293,
    ],
    [
        8052, 6950, 6048, 5302, 4679, 4153, 3707, 3325, 2996, 2711, 2462, 2244, 2052, 1883, 1732,
        1598,
    ],
];
const ROOT_OF_HALF: i32 = 0x5a83;

impl ShortFloat {
    /// Drops the bits that do not fit.
    pub fn of_integer(value: u64) -> Self {
        let zeros = value.leading_zeros();
        Self { mantissa: (value.unbounded_shl(zeros) >> 49) as i32, shift: zeros as i32 - 64 }
    }

    /// Rounds. A mantissa that is rounded up to the next octave wraps, and zero becomes tiny.
    pub fn of(value: f32) -> Self {
        let size = ((value.to_bits() << 7 | 1 << 30) & i32::MAX as u32) as i32;
        let mantissa = if value.is_sign_negative() { -size } else { size };
        Self { mantissa: mantissa.wrapping_add(1 << 15) >> 16, shift: -exponent(value) }
    }

    pub fn to_f32(self) -> f32 {
        libm::ldexpf(self.mantissa as f32, -15 - self.shift)
    }

    fn normalized(mantissa: i32, shift: i32) -> Self {
        let room = headroom(mantissa, 16);
        Self { mantissa: mantissa << room, shift: shift + room }
    }

    /// Both mantissas at the scale of the larger, and the shift of half of their sum.
    fn aligned(self, other: Self) -> (i32, i32, i32) {
        let shift = self.shift.min(other.shift);
        let [a, b] = [self, other].map(|x| x.mantissa >> (x.shift - shift).min(15));
        (a, b, shift - 1)
    }

    /// Compares no more bits than the larger of the two has.
    pub fn exceeds(self, other: Self) -> bool {
        let [a, b] =
            [self, other].map(|x| if x.mantissa == 0 { Self { shift: 15, ..x } } else { x });
        let (a, b, _) = a.aligned(b);
        a > b
    }

    /// What is not positive counts as 2^-30.
    pub fn inverse_root(self) -> Self {
        let Self { mantissa, shift } =
            if self.mantissa > 0 { self } else { Self { mantissa: 1 << 14, shift: 29 } };
        let [c0, c1, c2] = INVERSE_ROOT.map(|terms| terms[(mantissa >> 10 & 15) as usize]);
        let x = mantissa << 1 & 0x7ff;
        let root = mul_i16(x, mul_i16(x, c2) + c1) + c0;
        let mantissa = if shift & 1 == 1 { mul_i16(root, ROOT_OF_HALF) } else { root };
        Self { mantissa, shift: (-shift >> 1) - 1 }
    }
}

impl Add for ShortFloat {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (a, b, shift) = self.aligned(other);
        Self::normalized((a + b + 1) >> 1, shift)
    }
}

impl Sub for ShortFloat {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let (a, b, shift) = self.aligned(other);
        Self::normalized((a - b) >> 1, shift)
    }
}

impl Mul for ShortFloat {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "the shifts are exponents")]
    fn mul(self, other: Self) -> Self {
        Self::normalized(mul_i16(self.mantissa, other.mantissa), self.shift + other.shift)
    }
}
