//! An int8 LSTM whose four gates share each node, since at these sizes a node costs what it takes to start.

use hexbridge_graph::Op;

use super::Sequence;
use super::wide::{CELL_BLOCK, Dense, GATE_STEP, Operator, Wide, constant};
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Quantized};
use crate::model::OperandId;
use crate::model::operation::{Lstm, LstmGate};

/// The gates' sums may be rounded to this many steps of the cell state.
const COARSEST_SUM: f32 = 4.0;

/// One matrix of each gate, side by side. A node has one scale, so each gate's sums come in steps of
/// their own, and a factor for each column brings them to one.
struct Matrices {
    dense: Dense,
    gains: Wide,
}

impl Matrices {
    fn new(
        b: &mut Builder,
        weights: [OperandId; 4],
        biases: Option<[OperandId; 4]>,
    ) -> Lowered<Self> {
        let [_, _, cells, inputs] = b.shape(weights[0])?;
        let (width, (finest, spread)) = (cells.next_multiple_of(CELL_BLOCK), scales(b, weights));
        let (mut rows, mut gains) = (Vec::new(), Vec::new());
        let gain_step = spread / f32::from(i16::MAX);
        for (gate, &id) in weights.iter().enumerate() {
            let bias = biases.map(|ids| constant::<i32>(b, ids[gate])).transpose()?;
            rows.extend(constant::<u8>(b, id)?.chunks(inputs).enumerate().map(|(cell, row)| {
                let codes = row.iter().map(|code| code ^ 0x80);
                (gate * width + cell, codes, bias.map_or(0, |bias| bias[cell]))
            }));
            let gain = (b.coding(id)?.step / finest / gain_step).round() as i16;
            gains.extend(std::iter::repeat_n(gain.to_le_bytes(), width).flatten());
        }
        let shape = [inputs.next_multiple_of(Dense::VECTOR_SHAPE[0]), 4 * width];
        let dense =
            Dense::new(b, &weights, shape, Coding { step: finest, zero: 128 }, rows.into_iter());
        let shape = [1, 1, 1, 4 * width];
        Ok(Self { dense, gains: Wide { data: b.constant(shape, gains), shape, step: gain_step } })
    }

    fn apply(&self, b: &mut Builder, x: Quantized, step: f32) -> Wide {
        self.dense.apply(b, x, step).combine(b, Operator::Mul, self.gains, step)
    }
}

/// The smallest scale of these weights, and how many times that the largest is.
fn scales(b: &Builder, weights: [OperandId; 4]) -> (f32, f32) {
    let scales = weights.map(|id| b.operand(id).ty.channel_scale(0));
    let finest = scales.into_iter().fold(f32::INFINITY, f32::min);
    (finest, scales.into_iter().fold(0.0, f32::max) / finest)
}

pub(super) struct JoinedGates {
    recurrent: Matrices,
    /// What the input adds to the gates, with a row for each time step.
    from_inputs: Wide,
    sum_step: f32,
}

impl JoinedGates {
    /// The gates, if they are plain enough and their scales are close enough to be joined.
    pub fn of<'a>(
        b: &Builder,
        op: &'a Lstm,
        sequence: Sequence,
        cell: Wide,
    ) -> Option<[&'a LstmGate; 4]> {
        let gates: [&LstmGate; 4] = Vec::from_iter(op.gates()).try_into().ok()?;
        let step = gates[0].sum_scale;
        let is_plain = |gate: &&LstmGate| {
            gate.peephole.is_none() && gate.layer_norm.is_none() && gate.sum_scale == step
        };
        // The recurrent sums have twice the step.
        let spread = scales(b, gates.map(|gate| gate.input_weights))
            .1
            .max(2.0 * scales(b, gates.map(|gate| gate.recurrent_weights)).1);
        let is_in_order = sequence.axis == 2 || sequence.batch == 1;
        let is_fine = spread * GATE_STEP <= COARSEST_SUM * cell.step;
        (gates.iter().all(is_plain) && is_in_order && is_fine).then_some(gates)
    }

    /// `x` has a row for each time step and batch.
    pub fn new(b: &mut Builder, gates: [&LstmGate; 4], x: Quantized) -> Lowered<Self> {
        let biases = Some(gates.map(|gate| gate.bias));
        let (inputs, sum_step) =
            (Matrices::new(b, gates.map(|gate| gate.input_weights), biases)?, gates[0].sum_scale);
        Ok(Self {
            recurrent: Matrices::new(b, gates.map(|gate| gate.recurrent_weights), None)?,
            from_inputs: inputs.apply(b, x, sum_step),
            sum_step,
        })
    }

    /// The next cell state before its clip, and the value of the output gate.
    pub fn advance(
        &self,
        b: &mut Builder,
        time: usize,
        previous: Quantized,
        cell: Wide,
    ) -> [Wide; 2] {
        let ([_, _, batch, cells], width) = (cell.shape, self.from_inputs.shape[3] / 4);
        let first = self.from_inputs.part(b, [time * batch, 0], [batch, 4 * width]);
        // The reference saturates the running sum but not its later terms, so those get twice the range.
        let second = self.recurrent.apply(b, previous, 2.0 * self.sum_step);
        let sums =
            Wide { step: GATE_STEP, ..first.combine(b, Operator::Add, second, self.sum_step) };
        let next = cell.with_depth(b, width).updated_by(b, sums).with_depth(b, cells);
        [next, sums.part(b, [0, 3 * width], [batch, cells]).squash(b, Op::QuantizedSigmoid_16)]
    }
}
