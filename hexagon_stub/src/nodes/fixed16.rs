//! Nodes on 16-bit codes, the two halves of an LSTM cell among them.

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::fixed16::{Cell, Fixed16};
use hexbridge_kernels::fixed16::{self, Dense, Gates};

use crate::simulation::{Io, Stateless};

impl Stateless for Fixed16 {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        match *self {
            Self::Tanh { bound } => fixed16::tanh(io.input(0), bound, io.output(0)),
            Self::Sigmoid { bound } => fixed16::sigmoid(io.input(0), bound, io.output(0)),
            Self::Add { shapes, gains } => fixed16::add(io.operands(shapes), gains, io.output(0)),
            Self::Multiply { shapes, gain } => {
                fixed16::multiply(io.operands(shapes), gain, io.output(0))
            }
            Self::MatMul { zeros, bias_gain, gain } => {
                Dense { weights: io.input(1), zeros, bias: io.input(6), bias_gain, gain }
                    .apply(io.input(0), io.output(0));
            }
            Self::Quantize { bound } => fixed16::quantize(io.input(0), bound, io.output(0)),
            Self::Dequantize { step } => fixed16::dequantize(io.input(0), step, io.output(0)),
            Self::Widen { zero, factor } => fixed16::widen(io.input(0), zero, factor, io.output(0)),
            Self::Narrow { gain, zero } => fixed16::narrow(io.input(0), gain, zero, io.output(0)),
            Self::LstmInput { cell, offsets } => fixed16::lstm_cell(
                gates(io, cell),
                offsets,
                io.input(2),
                cell.state_bound,
                io.output(0),
            ),
            Self::LstmOutput { cell, offset } => fixed16::lstm_output(
                gates(io, cell),
                offset,
                io.input(2),
                cell.state_bound,
                io.output(0),
            ),
        }
        Ok(())
    }
}

fn gates<'a>(io: &Io<'a>, cell: Cell) -> Gates<'a> {
    Gates {
        codes: io.input(1),
        depth: io.shape(1)[3],
        cells: io.shape(2)[3],
        bound: cell.gate_bound,
    }
}
