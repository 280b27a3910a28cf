//! LSTMs, unrolled. State goes in and comes out as ordinary tensors.
//!
//! Within a time step every tensor is `[1, 1, batch, depth]`.

mod float;
mod fused;
mod int8;
mod joined;
mod wide;

pub(super) use fused::lstm_16;
use hexbridge_graph::{Op, Padding, Shape};

use super::movement::{self, Moved};
use super::{Accuracy, Builder, Lowered, Plain, Recipe, by_type, decline};
use crate::model::operation::Lstm;

/// Each time step adds some twenty nodes to the graph.
pub(super) const MOST_TIME_STEPS: usize = 1024;

pub(super) fn lstm(b: &mut Builder, op: &Lstm) -> Lowered {
    let ([_, outer, inner, inputs], [_, _, batch, cells]) =
        (b.shape(op.input)?, b.shape(op.cell_state)?);
    let time_steps = if op.time_major { outer } else { inner };
    if time_steps > MOST_TIME_STEPS {
        decline!(
            Shape,
            "its {time_steps} time steps would each need nodes of their own, and {MOST_TIME_STEPS} is the limit; feed it shorter sequences"
        );
    }
    // One batch has its time steps in a row either way, and rows are cheapest to cut along the depth.
    let axis = if op.time_major && batch > 1 { 2 } else { 3 };
    let sequence =
        Sequence { time_steps, batch, axis, inputs, cells, outputs: b.shape(op.output_state)?[3] };
    let (for_codes, for_floats): (Recipe<_>, Recipe<_>) = (
        |b, &(op, sequence)| int8::lower(b, op, sequence),
        |b, &(op, sequence)| float::lower(b, op, sequence),
    );
    by_type(b, &(op, sequence), op.input, for_codes, for_floats)
}

#[derive(Clone, Copy)]
struct Sequence {
    time_steps: usize,
    batch: usize,
    /// The axis along which the time steps follow each other.
    axis: usize,
    inputs: usize,
    cells: usize,
    outputs: usize,
}

impl Sequence {
    /// The shape of a tensor of one time step.
    fn time_step_shape(self, depth: usize) -> Shape {
        [1, 1, self.batch, depth]
    }

    /// The shape of such tensors for all time steps.
    fn whole_shape(self, depth: usize) -> Shape {
        let mut shape = self.time_step_shape(depth);
        shape[self.axis] *= self.time_steps;
        shape
    }

    fn split(self, b: &mut Builder, whole: Moved) -> Vec<Moved> {
        movement::split(b, whole, self.axis, self.time_steps)
    }

    /// Defines the three results from each time step's output and the last cell state.
    fn define(
        self,
        b: &mut Builder,
        outputs: &[Moved],
        cell: Plain,
        accuracy: Accuracy,
    ) -> Lowered {
        let results = [
            movement::concat(b, outputs, self.axis).plain(),
            outputs[self.time_steps - 1].plain(),
            cell,
        ];
        b.results()
            .iter()
            .zip(results)
            .try_for_each(|(&id, result)| b.define_plain(id, result, accuracy))
    }
}

/// How far a quantized LSTM's cell state can be from the reference's. The figures are measured,
/// with room to spare: each time step hands its error on, and a layer norm magnifies the rounding of its sums.
fn quantized_accuracy(time_steps: usize, has_layer_norm: bool) -> Accuracy {
    let each = if has_layer_norm { 64 } else { 16 };
    Accuracy::within(
        each * time_steps as u32,
        "the reference's fixed-point tanh and logistic are coarser than the DSP's, which moves the cell state",
    ).without_ceiling()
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
