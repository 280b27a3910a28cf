//! The hyperbolic tangent as a piecewise polynomial.
//!
//! The magnitude is scaled so that 65536 stands for 16/3, and its distance from there is squared, which spends more of
//! the 16 equal segments near zero.

use super::{exponent, fixed, fraction_product, shift_rounding};

/// Per segment, the coefficients from the highest power down.
pub(super) const CUBIC: [[i16; 4]; 16] = [
    [-1125, -36, -58, 32766],
    [-742, -390, -117, 32746],
    [-1192, -672, -250, 32702],
    [-1725, -1115, -475, 32613],
    [-2424, -1760, -837, 32453],
    [-3266, -2667, -1392, 32179],
    [-4178, -3894, -2214, 31735],
    [-5006, -5465, -3385, 31044],
    [-5405, -7354, -4987, 30007],
    [-4952, -9406, -7078, 28509],
    [-3158, -11296, -9658, 26426],
    [262, -12509, -12622, 23647],
    [4941, -12443, -15726, 20101],
    [9594, -10586, -18595, 15800],
    [12789, -6953, -20788, 10858],
    [13087, -2101, -21927, 5494],
];

/// The coarser curve that feeds 8-bit results.
pub(super) const QUADRATIC: [[i16; 4]; 16] = [
    [0, -40, -69, 32766],
    [0, -40, -170, 32748],
    [0, -40, -324, 32704],
    [0, -40, -678, 32622],
    [0, -4195, -605, 32451],
    [0, -4195, -1217, 32169],
    [0, -4195, -2195, 31734],
    [0, -4195, -3648, 31054],
    [0, -9234, -4862, 30011],
    [0, -9234, -7116, 28506],
    [0, -9234, -9962, 26439],
    [0, -9234, -12965, 23660],
    [0, -4554, -16616, 20130],
    [0, -4554, -19276, 15833],
    [0, -4554, -21037, 10872],
    [0, -4554, -21319, 5471],
];

/// The tangent of codes with one bound.
#[derive(Clone, Copy)]
pub(super) struct Tanh {
    segments: &'static [[i16; 4]; 16],
    gain: i64,
    shift: u32,
}

impl Tanh {
    pub(super) fn new(segments: &'static [[i16; 4]; 16], bound: f32, longest_shift: i32) -> Self {
        let scale = 0.375 * bound;
        let shift = (15 - exponent(scale * 1.000_030_5)).clamp(1, longest_shift) as u32;
        Self { segments, gain: fixed(scale, shift), shift }
    }

    /// The tangent of half the value.
    pub(super) fn of_half(self) -> Self {
        Self { shift: self.shift + 1, ..self }
    }

    pub(super) fn at(self, code: i16) -> i16 {
        let distance = 0xFFFF - ((i64::from(code).abs() * self.gain) >> self.shift).min(0xFFFF);
        let position = (distance * distance) >> 16;
        let [cubic, square, linear, constant] = self.segments[(position >> 12) as usize];
        let within = (position & 0xFFF) as i16;
        let magnitude = [(within, square), (within, linear), (2 * within, constant)]
            .into_iter()
            .fold(cubic, |sum, (x, coefficient)| {
                fraction_product(sum, x).saturating_add(coefficient)
            });
        if code < 0 { magnitude.saturating_neg() } else { magnitude }
    }
}

/// The hyperbolic tangent, with bound 1.
pub fn tanh(input: &[i16], bound: f32, output: &mut [i16]) {
    let curve = Tanh::new(&CUBIC, bound, 15);
    output.iter_mut().zip(input).for_each(|(result, &code)| *result = curve.at(code));
}

/// The logistic function, with bound 1.
pub fn sigmoid(input: &[i16], bound: f32, output: &mut [i16]) {
    tanh(input, bound * 0.5, output);
    output
        .iter_mut()
        .for_each(|result| *result = shift_rounding(i64::from(*result) + 0x7FFF, 1) as i16);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::largest_error;

    #[test]
    fn every_code_is_within_the_documented_steps() {
        type FixedPointFunction = fn(&[i16], f32, &mut [i16]);
        type Exact = fn(f64) -> f64;
        let logistic: Exact = |x| 1.0 / (1.0 + (-x).exp());
        let cases: [(FixedPointFunction, Exact, f32, f64); 5] = [
            (tanh, f64::tanh, 8.0, 2.0),
            (tanh, f64::tanh, 16.0, 2.0),
            (tanh, f64::tanh, 1.0, 4.0),
            (sigmoid, logistic, 8.0, 2.0),
            (sigmoid, logistic, 0.5, 2.0),
        ];
        let codes: Vec<i16> = (i16::MIN..=i16::MAX).collect();
        let mut results = vec![0; codes.len()];
        for (function, exact, bound, limit) in cases {
            function(&codes, bound, &mut results);
            let expected = codes.iter().map(|&code| {
                (exact(f64::from(code) * f64::from(bound) / 32768.0) * 32768.0).round().min(32767.0)
            });
            let error = largest_error(&results, expected);
            assert!(error <= limit, "{error} steps off at the bound {bound}");
        }
    }
}
