//! Conversions to and from 16-bit codes.

use super::{exponent, fixed, round, saturate, shift_rounding};

/// Floats to codes with the given bound.
pub fn quantize(input: &[f32], bound: f32, output: &mut [i16]) {
    let gain = 32768.0 / bound;
    output.iter_mut().zip(input).for_each(|(code, x)| *code = saturate(round(gain * x)));
}

/// Codes to floats.
pub fn dequantize(input: &[i16], step: f32, output: &mut [f32]) {
    output.iter_mut().zip(input).for_each(|(x, &code)| *x = step * f32::from(code));
}

/// `(code - zero) * factor`, which must fit.
pub fn widen(input: &[u8], zero: u8, factor: i16, output: &mut [i16]) {
    output
        .iter_mut()
        .zip(input)
        .for_each(|(wide, &code)| *wide = (i16::from(code) - i16::from(zero)) * factor);
}

/// `code * gain + zero` as 8-bit codes, where the gain, at most 1/64, is the input step over the output step.
pub fn narrow(input: &[i16], gain: f32, zero: u8, output: &mut [u8]) {
    // As many bits after the point as leave the zero within 16 bits.
    let room = if zero == 0 { 30 } else { 7 + zero.leading_zeros() as i32 };
    let shift = (-1 - exponent(gain * 0.999_938_96)).clamp(7, room) as u32;
    let (gain, offset) = (fixed(gain, shift + 15), i64::from(zero) << shift);
    for (narrow, &code) in output.iter_mut().zip(input) {
        *narrow = shift_rounding(shift_rounding(i64::from(code) * gain, 15) + offset, shift)
            .clamp(0, 255) as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_saturate_and_come_back() {
        let (mut codes, mut floats) = ([0; 3], [0.0; 3]);
        quantize(&[-9.0, 0.25, f32::INFINITY], 8.0, &mut codes);
        dequantize(&codes, 1.0 / 4096.0, &mut floats);
        assert_eq!((codes, &floats[..2]), ([-32768, 1024, 32767], &[-8.0, 0.25][..]));
    }

    #[test]
    fn every_byte_survives_widening() {
        let bytes: Vec<u8> = (0..=255).collect();
        for (zero, factor) in [(0, 128), (100, 211), (128, 256), (255, 128)] {
            let (mut wide, mut back) = ([0; 256], [0; 256]);
            widen(&bytes, zero, factor, &mut wide);
            narrow(&wide, 1.0 / f32::from(factor), zero, &mut back);
            assert_eq!(back[..], bytes);
        }
    }
}
