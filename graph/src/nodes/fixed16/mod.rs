//! Nodes on 16-bit codes. A range from `-R` to `R` has the *bound* `R` and the step `R / 32768`.

mod arithmetic;
mod convert;
mod lstm;

use super::{Outcome, Site, Stop};
use crate::node::Shape;
use crate::op::Op;
use crate::range::Range;
use crate::require;

/// What a 16-bit node does. A gain turns codes of one step into codes of the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fixed16 {
    Tanh {
        bound: f32,
    },
    Sigmoid {
        bound: f32,
    },
    /// The second gain is negative to subtract.
    Add {
        shapes: [Shape; 2],
        gains: [f32; 2],
    },
    Multiply {
        shapes: [Shape; 2],
        gain: f32,
    },
    /// The zeros are those of the input and of the weights.
    MatMul {
        zeros: [u8; 2],
        bias_gain: f32,
        gain: f32,
    },
    Quantize {
        bound: f32,
    },
    Dequantize {
        step: f32,
    },
    Widen {
        zero: u8,
        factor: i16,
    },
    Narrow {
        gain: f32,
        zero: u8,
    },
    /// An offset is where a gate starts in a row of sums.
    LstmInput {
        cell: Cell,
        offsets: [usize; 3],
    },
    LstmOutput {
        cell: Cell,
        offset: usize,
    },
}

/// The bounds of an LSTM node's inputs: 1 holds the gates' sums and 2 the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub gate_bound: f32,
    pub state_bound: f32,
}

/// Whether [`study`] knows `op`.
pub fn covers(op: Op) -> bool {
    family(op).is_some()
}

pub fn study(site: &mut Site) -> Outcome<Fixed16> {
    family(site.op()).ok_or(Stop::Unknown)?(site)
}

fn family(op: Op) -> Option<fn(&mut Site) -> Outcome<Fixed16>> {
    use Op::*;
    Some(match op {
        QuantizedTanh_16 | QuantizedSigmoid_16 => lstm::activation,
        QuantizedLstmInput_16x16to16 => lstm::input,
        QuantizedLstmOutput_16x16to8 => lstm::output,
        QuantizedAdd_16 | QuantizedSub_16 => arithmetic::add,
        QuantizedMul_16 => arithmetic::multiply,
        QuantizedMatMul_8x8p32to16 | QuantizedMatMulDims_8x8p32to16 => arithmetic::matmul,
        Quantize_16 => convert::quantize,
        Dequantize_16 => convert::dequantize,
        Convert_8_16 => convert::widen,
        Convert_16_8 => convert::narrow,
        Requantize_16_16 | Requantize_u16_u16 | Convert_16_u16 | Convert_u16_16 => {
            convert::requantize
        }
        _ => return None,
    })
}

fn symmetric(bound: f32) -> Range {
    Range::new(-bound, bound)
}

/// Sets the shapes of the codes and of their range.
fn set_codes(site: &mut Site, shape: Shape, element_size: usize) -> Outcome<()> {
    site.set_output(0, shape, element_size)?;
    site.set_varying_range(1)
}

/// The step of the 16-bit range in inputs `at` and `at + 1`.
fn step(site: &Site, at: usize) -> Outcome<f32> {
    let range = site.range(at)?;
    require!(
        range.step_i16().is_normal(),
        I18,
        "inputs {at} and {} give the range {range}",
        at + 1
    );
    Ok(range.step_i16())
}
