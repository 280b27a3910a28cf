//! The float minimum and maximum that travel with a quantized tensor.

use std::fmt;

/// The real values of a quantized tensor's lowest and highest codes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range {
    /// The value of the lowest code.
    pub min: f32,
    /// The value of the highest code.
    pub max: f32,
}

impl Range {
    /// The range between two values.
    pub const fn new(min: f32, max: f32) -> Self {
        Self { min, max }
    }

    /// The range of 8-bit codes that mean `(code - zero) * step`.
    pub fn from_step(step: f32, zero: u8) -> Self {
        Self::new(-i32::from(zero) as f32 * step, f32::from(255 - zero) * step)
    }

    /// The range of 32-bit codes that mean `code * step`.
    pub fn from_step_i32(step: f32) -> Self {
        let bound = step * 2f32.powi(31);
        Self::new(-bound, bound)
    }

    /// The distance between the ends.
    pub fn span(self) -> f32 {
        self.max - self.min
    }

    /// The distance between neighbouring 8-bit codes.
    pub fn step(self) -> f32 {
        self.span() / 255.0
    }

    /// The 8-bit code that is nearest to zero.
    pub fn zero(self) -> u8 {
        (-self.min / self.step()).round() as u8
    }

    /// The distance between neighbouring 16-bit codes.
    pub fn step_i16(self) -> f32 {
        self.span() / 2f32.powi(16)
    }

    /// The distance between neighbouring 32-bit codes.
    pub fn step_i32(self) -> f32 {
        self.span() / 2f32.powi(32)
    }

    /// Whether the minimum and the maximum are finite. A node adapts the others to its results.
    #[doc(hidden)]
    pub fn finite_ends(self) -> [bool; 2] {
        [self.min.is_finite(), self.max.is_finite()]
    }

    /// The smallest range that holds both.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}]", self.min, self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::Range;

    #[test]
    fn step_and_zero_come_back() {
        for step in [1e-6, 0.007_843_1, 0.3, 17.0] {
            for zero in 0..=255 {
                let range = Range::from_step(step, zero);
                assert_eq!(range.zero(), zero);
                assert!((range.step() / step - 1.0).abs() < 1e-6);
            }
            assert_eq!(Range::from_step_i32(step).step_i32(), step);
        }
    }
}
