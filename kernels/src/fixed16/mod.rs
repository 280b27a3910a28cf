//! The DSP's arithmetic on 16-bit codes, bit for bit.
//!
//! A *bound* `R` says that code `q` means `q * R / 32768`; a *step* is the value of code 1. Callers keep the scales
//! within what the DSP accepts. Nothing here allocates.

mod arithmetic;
mod convert;
mod lstm;
mod tanh;

pub use arithmetic::{Dense, add, multiply};
pub use convert::{dequantize, narrow, quantize, widen};
pub use lstm::{Gates, lstm_cell, lstm_output};
pub use tanh::{sigmoid, tanh};

fn saturate(value: i64) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// `value / 2^shift`, with ties rounded up.
fn shift_rounding(value: i64, shift: u32) -> i64 {
    (value + ((1 << shift) >> 1)) >> shift
}

/// The product of two fractions with 15 bits after the point.
fn fraction_product(a: i16, b: i16) -> i16 {
    saturate(shift_rounding(i64::from(a) * i64::from(b), 15))
}

/// Rounds as the DSP's code does: it adds a half in float arithmetic and cuts.
fn round(value: f32) -> i64 {
    (value + 0.5_f32.copysign(value)) as i64
}

/// The `e` for which `|value| / 2^e` lies in `[0.5, 1)`.
fn exponent(value: f32) -> i32 {
    (value.to_bits() >> 23 & 0xFF) as i32 - 126
}

/// `value` with `shift` bits after the point.
fn fixed(value: f32, shift: u32) -> i64 {
    round(value * (1_u64 << shift) as f32)
}
