//! Nodes on 16-bit codes. A range from `-R` to `R` has the *bound* `R` and the step `R / 32768`.

mod arithmetic;
mod convert;
mod lstm;

pub(super) use arithmetic::{add, matmul, multiply};
pub(super) use convert::{dequantize, narrow, quantize, requantize, widen};
pub(super) use lstm::{lstm_input, lstm_output, s_curve};

use super::{NodeContext, NodeResult};
use crate::node::Shape;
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

fn symmetric(bound: f32) -> Range {
    Range::new(-bound, bound)
}

/// Sets the shapes of the codes and of their range.
fn set_codes(ctx: &mut NodeContext, shape: Shape, element_size: usize) -> NodeResult<()> {
    ctx.set_output(0, shape, element_size)?;
    ctx.set_varying_range(1)
}

/// The step of the 16-bit range in inputs `at` and `at + 1`.
fn step(ctx: &NodeContext, at: usize) -> NodeResult<f32> {
    let range = ctx.range(at)?;
    require!(
        range.step_i16().is_normal(),
        I18,
        "inputs {at} and {} give the range {range}",
        at + 1
    );
    Ok(range.step_i16())
}
