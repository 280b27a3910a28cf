//! The int8 LSTM with a 16-bit cell state: TFLite's, and NNAPI's `QUANTIZED_LSTM`.

use hexbridge_graph::{Op, Padding};

use super::joined::JoinedGates;
use super::wide::{CODES, Dense, GATE_STEP, Operator, Wide, constant};
use super::{Sequence, layer_norm, quantized_accuracy};
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Plain, Quantized, decline};
use crate::model::operation::{Lstm, LstmGate, LstmProjection};
use crate::model::{DataType, Element, OperandId};

/// A layer norm's bias counts in steps of its weights, over this.
const NORM_BIAS_DIVISOR: f32 = 1024.0;

/// A scalar product of this many multiply-adds costs as much as padding for the vector code.
const WORTH_PADDING: usize = 2048;

/// Symmetric int8 weights `[outputs, inputs]` with their bias.
struct Matrix {
    dense: Dense,
    outputs: usize,
}

impl Matrix {
    fn new(
        b: &mut Builder,
        weights: OperandId,
        bias: Option<OperandId>,
        batch: usize,
    ) -> Lowered<Self> {
        let [_, _, outputs, inputs] = b.shape(weights)?;
        let multiples =
            if batch * inputs * outputs < WORTH_PADDING { [1, 1] } else { Dense::VECTOR_SHAPE };
        let shape = [inputs.next_multiple_of(multiples[0]), outputs.next_multiple_of(multiples[1])];
        let bias = bias.map(|id| constant::<i32>(b, id)).transpose()?;
        let rows = constant::<u8>(b, weights)?.chunks(inputs).enumerate();
        let rows = rows.map(|(index, row)| {
            (index, row.iter().map(|code| code ^ 0x80), bias.map_or(0, |bias| bias[index]))
        });
        // The reference takes no notice of a zero point.
        let coding = Coding { zero: 128, ..b.coding(weights)? };
        Ok(Self { dense: Dense::new(b, &[weights], shape, coding, rows), outputs })
    }

    fn apply(&self, b: &mut Builder, x: Quantized, step: f32) -> Wide {
        self.dense.apply(b, x, step).with_depth(b, self.outputs)
    }
}

struct Gate {
    /// For the input, and for the previous output.
    matrices: [Matrix; 2],
    sum_step: f32,
    peephole: Option<Wide>,
    /// Its weights and bias.
    layer_norm: Option<[Plain; 2]>,
}

impl Gate {
    fn new(b: &mut Builder, gate: &LstmGate, batch: usize) -> Lowered<Self> {
        let early_bias = gate.layer_norm.is_none().then_some(gate.bias);
        let layer_norm = gate.layer_norm.map(|id| {
            let step = b.operand(id).ty.channel_scale(0);
            let weights: Vec<_> =
                constant::<i16>(b, id)?.iter().map(|&code| f32::from(code) * step).collect();
            let bias = constant::<i32>(b, gate.bias)?
                .iter()
                .map(|&code| code as f32 * step / NORM_BIAS_DIVISOR)
                .collect();
            Ok([weights, bias].map(|values| b.float_constant([1, 1, 1, values.len()], &values)))
        });
        Ok(Self {
            layer_norm: layer_norm.transpose()?,
            matrices: [
                Matrix::new(b, gate.input_weights, early_bias, batch)?,
                Matrix::new(b, gate.recurrent_weights, None, batch)?,
            ],
            sum_step: gate.sum_scale,
            peephole: gate.peephole.map(|id| Wide::operand(b, id)).transpose()?,
        })
    }

    /// The gate's value for the input and the previous output, after `activation`.
    fn value(&self, b: &mut Builder, data: [Quantized; 2], cell: Wide, activation: Op) -> Wide {
        // The reference saturates the running sum but not its later terms, so those get twice the range.
        let (step, term_step, cells) = (self.sum_step, 2.0 * self.sum_step, cell.shape[3]);
        let first = self.matrices[0].dense.apply(b, data[0], step);
        let second = self.matrices[1].dense.apply(b, data[1], term_step);
        let depth = if first.shape == second.shape { first.shape[3] } else { cells };
        let [first, second] = [first, second].map(|sums| sums.with_depth(b, depth));
        let mut sum = first.combine(b, Operator::Add, second, step).with_depth(b, cells);
        if let Some(weights) = self.peephole {
            // The node cannot give steps as fine as those of its products.
            let peeped = cell.combine(
                b,
                Operator::Mul,
                weights,
                term_step.max(2.0 * cell.step * weights.step),
            );
            sum = sum.combine(b, Operator::Add, peeped, step);
        }
        if let Some([weights, bias]) = self.layer_norm {
            let codes = sum.codes_as_floats(b);
            let normal = layer_norm(b, codes, weights, bias);
            sum = Wide::of_values(b, normal, GATE_STEP);
        }
        Wide { step: GATE_STEP, ..sum }.squash(b, activation)
    }
}

/// The largest code within a clip. As in the reference, a clip of less than a step is none.
fn clip_code(clip: Option<f32>, step: f32, highest: i16) -> Option<i16> {
    clip.map(|clip| ((clip / step) as i16).min(highest)).filter(|&code| code > 0)
}

/// No node clamps 16-bit codes, so this shifts each bound in turn to where a sum saturates.
/// The lower bound comes out one step wider.
fn clip_cell(b: &mut Builder, cell: Wide, clip: Option<f32>) -> Wide {
    let Some(room) =
        clip_code(clip, cell.step, i16::MAX).map(|code| i16::MAX - code).filter(|&room| room > 0)
    else {
        return cell;
    };
    [(room, 1.0), (-room, 2.0), (room, 1.0)].into_iter().fold(cell, |cell, (code, factor)| {
        let shift = Wide::scalar(b, code, factor * cell.step);
        cell.combine(b, Operator::Add, shift, cell.step)
    })
}

/// `x` as 8-bit codes, saturated.
fn narrow(b: &mut Builder, x: Wide, coding: Coding) -> Quantized {
    // Convert_16_8 wraps values beyond 512 of its steps; floats do not.
    if x.step * CODES <= 512.0 * coding.step && b.has(Op::Convert_16_8) {
        let inputs = [&x.triple(b)[..], &b.range(coding.range())].concat();
        return b.node8(Op::Convert_16_8, Padding::Na, &inputs, x.shape, coding);
    }
    let (codes, [min, max]) =
        (x.codes_as_floats(b), b.range(Coding { step: coding.step / x.step, ..coding }.range()));
    b.node8(Op::Quantize, Padding::Na, &[codes.data, min, max], x.shape, coding)
}

/// The next cell state, and the value of the output gate.
fn advance(
    b: &mut Builder,
    op: &Lstm,
    gates: &[Gate],
    data: [Quantized; 2],
    cell: Wide,
) -> [Wide; 2] {
    let (forget, fraction) = (gates.len() - 3, 1.0 / CODES);
    let keep = gates[forget].value(b, data, cell, Op::QuantizedSigmoid_16);
    let admit = if op.input_gate.is_some() {
        gates[0].value(b, data, cell, Op::QuantizedSigmoid_16)
    } else {
        let one = Wide::scalar(b, i16::MAX, fraction);
        one.combine(b, Operator::Sub, keep, fraction)
    };
    let candidate = gates[forget + 1].value(b, data, cell, Op::QuantizedTanh_16);
    let [kept, admitted] = [(cell, keep), (candidate, admit)]
        .map(|(value, gate)| value.combine(b, Operator::Mul, gate, cell.step));
    let next = kept.combine(b, Operator::Add, admitted, cell.step);
    let next = clip_cell(b, next, op.cell_clip);
    [next, gates[forget + 2].value(b, data, next, Op::QuantizedSigmoid_16)]
}

/// The gates, with the input that they read.
enum Gates {
    Apart(Vec<Gate>, Vec<Quantized>),
    Joined(JoinedGates),
}

impl Gates {
    fn offer(b: &mut Builder, op: &Lstm, sequence: Sequence, cell: Wide) -> Lowered<Self> {
        if let Some(gates) = JoinedGates::of(b, op, sequence, cell)
            && b.offer("joined gates", [false, true])
        {
            let rows = [1, 1, sequence.time_steps * sequence.batch, sequence.inputs];
            let x = b.quantized_as(op.input, rows)?;
            return JoinedGates::new(b, gates, x).map(Self::Joined);
        }
        let x = b.quantized_as(op.input, sequence.whole_shape(sequence.inputs))?;
        let gates =
            op.gates().map(|gate| Gate::new(b, gate, sequence.batch)).collect::<Lowered<_>>()?;
        let parts = sequence.split(b, x.into()).into_iter();
        Ok(Self::Apart(
            gates,
            parts.map(|part| Quantized { data: part.data, shape: part.shape, ..x }).collect(),
        ))
    }
}

fn project(
    b: &mut Builder,
    matrix: &Matrix,
    projection: LstmProjection,
    hidden: Quantized,
    coding: Coding,
) -> Quantized {
    let sums = matrix.apply(b, hidden, coding.step);
    let output = narrow(b, sums, coding);
    // The reference clips the stored int8 codes, whatever their zero point.
    let Some(code) = clip_code(projection.clip, coding.step, i8::MAX.into()) else { return output };
    let [low, high] = [128 - code, 128 + code].map(|code| b.scalar(coding.value(code as u8)));
    b.node8(
        Op::QuantizedClamp_8,
        Padding::Na,
        &[output.data, output.min, output.max, low, high],
        output.shape,
        coding,
    )
}

pub(super) fn lower(b: &mut Builder, op: &Lstm, sequence: Sequence) -> Lowered {
    let (mut output, mut cell) = (b.quantized(op.output_state)?, Wide::operand(b, op.cell_state)?);
    // As in the reference, the nearest power of two.
    cell.step = cell.step.log2().round().exp2();
    let accuracy = quantized_accuracy(sequence.time_steps, op.forget_gate.layer_norm.is_some());
    let Some(hidden) = op.hidden else { decline!(Scales, "its hidden value has no scale") };
    let hidden = Coding::of(&Element::quantized(DataType::I8, hidden).shaped([]));
    let gates = Gates::offer(b, op, sequence, cell)?;
    let matrix = op
        .projection
        .map(|projection| Matrix::new(b, projection.weights, projection.bias, sequence.batch))
        .transpose()?;

    let mut results = Vec::new();
    for time in 0..sequence.time_steps {
        let [next, reveal] = match &gates {
            Gates::Apart(gates, inputs) => advance(b, op, gates, [inputs[time], output], cell),
            Gates::Joined(gates) => {
                let [next, reveal] = gates.advance(b, time, output, cell);
                [clip_cell(b, next, op.cell_clip), reveal]
            }
        };
        let wide =
            next.squash(b, Op::QuantizedTanh_16).combine(b, Operator::Mul, reveal, 1.0 / CODES);
        let codes = narrow(b, wide, hidden);
        // Without a projection the hidden codes are the output, as they stand.
        let codes = match matrix.as_ref().zip(op.projection) {
            Some((matrix, projection)) => project(b, matrix, projection, codes, output.coding),
            None => codes,
        };
        (output.data, cell) = (codes.data, next);
        results.push(output.into());
    }
    sequence.define(b, &results, cell.plain(), accuracy)
}
