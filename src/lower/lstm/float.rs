//! The float LSTM.

use hexbridge_graph::Op;

use super::{Sequence, layer_norm};
use crate::lower::float::{apply, keep_nan, matmul, matrix};
use crate::lower::{Accuracy, Builder, Lowered, Plain, movement};
use crate::model::OperandId;
use crate::model::operation::{Lstm, LstmGate};

/// Brings the 1e-5 that the runtime adds to a variance down to the 1e-8 of an LSTM's layer norm.
const NORM_GAIN: f32 = 32.0;

struct Gate {
    bias: Plain,
    peephole: Option<Plain>,
    layer_norm: Option<Plain>,
}

impl Gate {
    fn new(b: &mut Builder, gate: &LstmGate) -> Lowered<Self> {
        Ok(Self {
            bias: vector(b, gate.bias)?,
            peephole: gate.peephole.map(|id| vector(b, id)).transpose()?,
            layer_norm: gate.layer_norm.map(|id| vector(b, id)).transpose()?,
        })
    }

    /// The gate's value before its activation.
    fn sum(&self, b: &mut Builder, mut products: Plain, cell: Plain) -> Plain {
        if let Some(weights) = self.peephole {
            let peeped = b.combine(Op::Mul_f, cell, weights);
            products = b.combine(Op::Add_f, products, peeped);
        }
        let Some(weights) = self.layer_norm else {
            return b.combine(Op::BiasAdd_f, products, self.bias);
        };
        let magnified = b.map(Op::Mul_f, products, &[NORM_GAIN]);
        layer_norm(b, magnified, weights, self.bias)
    }
}

fn vector(b: &mut Builder, id: OperandId) -> Lowered<Plain> {
    b.float(id, b.shape(id)?)
}

fn clipped(b: &mut Builder, x: Plain, clip: Option<f32>) -> Plain {
    let Some(clip) = clip else { return x };
    let clamped = b.map(Op::Clamp_f, x, &[-clip, clip]);
    keep_nan(b, x, clamped)
}

pub(super) fn lower(b: &mut Builder, op: &Lstm, sequence: Sequence) -> Lowered {
    let Sequence { inputs, cells, outputs, .. } = sequence;
    b.admit_sum(inputs.max(cells).max(outputs))?;
    let x = b.float(op.input, sequence.whole_shape(inputs))?;
    let mut output = b.float(op.output_state, sequence.time_step_shape(outputs))?;
    let mut cell = b.float(op.cell_state, sequence.time_step_shape(cells))?;
    let gates = op.gates().map(|gate| Gate::new(b, gate)).collect::<Lowered<Vec<_>>>()?;
    let columns = gates.len() * cells;
    let (for_input, for_output): (Vec<_>, Vec<_>) =
        op.gates().map(|gate| (gate.input_weights, gate.recurrent_weights)).unzip();
    let for_input = matrix(b, &for_input, [1, 1, inputs, columns], 1)?[0];
    let for_output = matrix(b, &for_output, [1, 1, outputs, columns], 1)?[0];
    let projection = op
        .projection
        .map(|projection| matrix(b, &[projection.weights], [1, 1, cells, outputs], 1))
        .transpose()?;
    let projection_bias =
        op.projection.and_then(|projection| projection.bias).map(|id| vector(b, id)).transpose()?;

    let from_input = matmul(b, x, for_input);
    let from_input = b.reshape_plain(from_input, sequence.whole_shape(columns), 4);
    let mut results = Vec::new();
    for from_input in sequence.split(b, from_input.into()) {
        let from_output = matmul(b, output, for_output);
        let products = b.combine(Op::Add_f, from_input.plain(), from_output);
        (output, cell) = advance(b, op, &gates, products, cell)?;
        output = projection.iter().fold(output, |hidden, weights| matmul(b, hidden, weights[0]));
        output = projection_bias.map_or(output, |bias| b.combine(Op::BiasAdd_f, output, bias));
        output = clipped(b, output, op.projection.and_then(|projection| projection.clip));
        results.push(output.into());
    }
    sequence.define(b, &results, cell, Accuracy::ROUNDING)
}

/// The hidden value and the next cell state, from the products of all gates side by side.
fn advance(
    b: &mut Builder,
    op: &Lstm,
    gates: &[Gate],
    products: Plain,
    cell: Plain,
) -> Lowered<(Plain, Plain)> {
    let (products, forget) = (movement::split(b, products.into(), 3, gates.len()), gates.len() - 3);
    let sum = |b: &mut Builder, gate: usize, cell| gates[gate].sum(b, products[gate].plain(), cell);
    let logistic = |b: &mut Builder, gate, cell| {
        let sum = sum(b, gate, cell);
        b.map(Op::Sigmoid_f, sum, &[])
    };
    let keep = logistic(b, forget, cell);
    let admit = if op.input_gate.is_some() {
        logistic(b, 0, cell)
    } else {
        let one = b.float_constant([1; 4], &[1.0]);
        b.combine(Op::Sub_f, one, keep)
    };
    let candidate = sum(b, forget + 1, cell);
    let candidate = apply(b, op.activation, candidate)?;
    let [kept, admitted] =
        [(cell, keep), (candidate, admit)].map(|(value, gate)| b.combine(Op::Mul_f, value, gate));
    let next = b.combine(Op::Add_f, kept, admitted);
    let next = clipped(b, next, op.cell_clip);
    let (reveal, squashed) = (logistic(b, forget + 2, next), apply(b, op.activation, next)?);
    Ok((b.combine(Op::Mul_f, squashed, reveal), next))
}
