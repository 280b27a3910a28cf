//! Functions of one or two floats.

use crate::broadcast::Operands;
use crate::isa::Isa;

/// A function of one float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    /// Limits to a minimum and a maximum. A NaN becomes the minimum.
    Clamp(f32, f32),
    /// `-x`
    Negate,
    /// `|x|`
    Absolute,
    /// Rounds down.
    Floor,
    /// Rounds to the nearest whole number; ties go to the even one.
    Round,
    /// The hyperbolic tangent.
    Tanh,
    /// `(1 + tanh(x / 2)) / 2`
    Sigmoid,
}

/// A function of two floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// `a + b`
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// The smaller; a NaN loses.
    Minimum,
    /// The larger; a NaN loses.
    Maximum,
    /// `a`, times `b` where `a` is negative.
    Prelu,
}

#[inline(always)]
fn map(input: &[f32], output: &mut [f32], function: impl Fn(f32) -> f32) {
    output.iter_mut().zip(input).for_each(|(result, &x)| *result = function(x));
}

/// Applies `function` to each element.
pub fn unary(function: Unary, input: &[f32], output: &mut [f32]) {
    Isa::detect().vectorize(
        #[inline(always)]
        || match function {
            Unary::Clamp(min, max) => {
                map(input, output, |x| if x > min { x.min(max) } else { min })
            }
            Unary::Negate => map(input, output, |x| -x),
            Unary::Absolute => map(input, output, f32::abs),
            Unary::Floor => map(input, output, f32::floor),
            Unary::Round => map(input, output, f32::round_ties_even),
            Unary::Tanh => map(input, output, libm::tanhf),
            Unary::Sigmoid => map(input, output, |x| (1.0 + libm::tanhf(x * 0.5)) * 0.5),
        },
    );
}

/// Applies `function` to each pair of elements.
pub fn binary(function: Binary, operands: Operands<'_, f32>, output: &mut [f32]) {
    match function {
        Binary::Add => operands.map(output, |a, b| a + b),
        Binary::Subtract => operands.map(output, |a, b| a - b),
        Binary::Multiply => operands.map(output, |a, b| a * b),
        Binary::Minimum => operands.map(output, f32::min),
        Binary::Maximum => operands.map(output, f32::max),
        Binary::Prelu => operands.map(output, |a, b| if a < 0.0 { a * b } else { a }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clamp_turns_nan_into_its_minimum() {
        let mut output = [0.0; 4];
        unary(Unary::Clamp(-1.0, 6.0), &[f32::NAN, -3.0, 2.0, f32::INFINITY], &mut output);
        assert_eq!(output, [-1.0, -1.0, 2.0, 6.0]);
    }
}
