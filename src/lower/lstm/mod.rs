//! LSTMs, unrolled. State goes in and comes out as ordinary tensors.
//!
//! Within a step every tensor is `[1, 1, batch, depth]`.

mod float;
mod fused;
mod int8;
mod wide;

pub(super) use fused::lstm_16;
use hexbridge_graph::{Op, Padding, Shape};

use super::movement::{self, Moved};
use super::{Builder, Lowered, Plain, decline};
use crate::model::DataType;
use crate::model::operation::Lstm;

/// Each step adds some twenty nodes to the graph.
const MOST_STEPS: usize = 1024;

pub(super) fn lstm(b: &mut Builder, op: &Lstm) -> Lowered {
    let ([_, outer, inner, inputs], [_, _, batch, cells]) =
        (b.shape(op.input)?, b.shape(op.cell_state)?);
    let steps = if op.time_major { outer } else { inner };
    if steps > MOST_STEPS {
        decline!(
            "its {steps} steps would each need nodes of their own, and {MOST_STEPS} is the limit; feed it shorter sequences"
        );
    }
    // One batch has its steps in a row either way, and rows are cheapest to cut along the depth.
    let axis = if op.time_major && batch > 1 { 2 } else { 3 };
    let sequence =
        Sequence { steps, batch, axis, inputs, cells, outputs: b.shape(op.output_state)?[3] };
    match b.operand(op.input).ty.data_type() {
        DataType::F32 => float::lower(b, op, sequence),
        _ => int8::lower(b, op, sequence),
    }
}

#[derive(Clone, Copy)]
struct Sequence {
    steps: usize,
    batch: usize,
    /// The axis along which the steps follow each other.
    axis: usize,
    inputs: usize,
    cells: usize,
    outputs: usize,
}

impl Sequence {
    /// The shape of a tensor of one step.
    fn step(self, depth: usize) -> Shape {
        [1, 1, self.batch, depth]
    }

    /// The shape of such tensors for all steps.
    fn all_steps(self, depth: usize) -> Shape {
        let mut shape = self.step(depth);
        shape[self.axis] *= self.steps;
        shape
    }

    fn split(self, b: &mut Builder, all_steps: Moved) -> Vec<Moved> {
        movement::split(b, all_steps, self.axis, self.steps)
    }

    /// Defines the three results from each step's output and the last cell state.
    fn define(self, b: &mut Builder, outputs: &[Moved], cell: Plain) -> Lowered {
        let results = [
            movement::concat(b, outputs, self.axis).plain(),
            outputs[self.steps - 1].plain(),
            cell,
        ];
        b.results().iter().zip(results).try_for_each(|(&id, result)| b.define_plain(id, result))
    }
}

/// Says how far a quantized LSTM's cell state can be from the reference's. The figures are measured,
/// with room to spare: each step hands its error on, and a layer norm magnifies the rounding of its sums.
fn admit_error(b: &mut Builder, steps: usize, has_layer_norm: bool) -> Lowered {
    let per_step = if has_layer_norm { 64 } else { 16 };
    b.admit_error(per_step * steps as u32, "the reference's fixed-point tanh and logistic are coarser than the DSP's, which moves the cell state")
}

/// `(x - mean) / deviation * weights + bias` over each row of floats, whose variance must be well above 1e-5.
fn layer_norm(b: &mut Builder, x: Plain, weights: Plain, bias: Plain) -> Plain {
    let [_, _, batch, cells] = x.shape;
    let rows = b.reshape_plain(x, [batch, 1, cells, 1], 4);
    // The node takes the variance in one pass, which is accurate only around zero.
    let inputs = [rows.data, b.window(1, cells), b.window(1, 1)];
    let mean = b.node32(Op::AvgPool_f, Padding::Valid, &inputs, [batch, 1, 1, 1]);
    let centred = b.combine(Op::Sub_f, rows, mean);
    let normal = b.map(Op::InstanceNorm_f, centred, &[]);
    let normal = b.reshape_plain(normal, x.shape, 4);
    let scaled = b.combine(Op::Mul_f, normal, weights);
    b.combine(Op::BiasAdd_f, scaled, bias)
}
