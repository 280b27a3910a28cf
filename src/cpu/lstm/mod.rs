//! LSTMs: turns each kind's weights into matrices and a cell for the one [`Sequence`].

mod sequence;
#[cfg(test)]
mod tests;

use hexbridge_kernels::lstm::{Cell8, Cell16, FloatCell, FloatGate, Gate8, Multiplier, Scaled};
use hexbridge_kernels::{Codes, ConvF32, ConvShape, ConvSums, Filter8, FilterF32, Layout};

use self::sequence::{Matrix, Projection, Requantize, Sequence, Sizes};
use super::convolution::bias_with_headroom;
use super::elementwise::float_function;
use super::format::{Arithmetic, arithmetic, codes, no_kernel};
use super::{Context, KernelError, Prepare, Prepared, fallible_kernel, output_array};
use crate::memory::Reader;
use crate::model::operation::{Lstm, Lstm16, LstmGate};
use crate::model::{OperandId, Operation};

impl Prepare for Lstm {
    fn prepare(&self, context: &Context) -> Prepared {
        let op = self.clone();
        context.with_weights(weights_of(self.clone().into()), move |context, weights| {
            let [outer, inner] = [0, 1].map(|axis| context.output.shape()[axis]);
            let (time_steps, batch) = if op.time_major { (outer, inner) } else { (inner, outer) };
            let (cells, outputs) =
                (context.ty(op.cell_state).shape()[1], context.output.shape()[2]);
            let (time_major, gates) = (op.time_major, op.gates().count());
            let sizes = Sizes { time_steps, batch, time_major, gates, cells, outputs };
            let sequence = match arithmetic(context.output)? {
                Arithmetic::Float => float(context, weights, &op, sizes)?,
                Arithmetic::Quantized8 => quantized(context, weights, &op, sizes)?,
                Arithmetic::Integer(_) => return Err(no_kernel(context.output)),
            };
            let Lstm { input, output_state, cell_state, .. } = op;
            fallible_kernel(sequence.scratch_len(), move |inputs, outputs, scratch| {
                let [all_outputs, output, cells] = output_array(outputs);
                output.copy_from_slice(inputs.bytes(output_state));
                cells.copy_from_slice(inputs.bytes(cell_state));
                sequence.run(inputs.bytes(input), [output, cells], Some(all_outputs), scratch);
                Ok(())
            })
        })
    }
}

impl Prepare for Lstm16 {
    fn prepare(&self, context: &Context) -> Prepared {
        let Lstm16 { input, output_state, cell_state, gates } = *self;
        context.with_weights(weights_of(self.clone().into()), move |context, weights| {
            let [batch, cells] = [0, 1].map(|axis| context.output.shape()[axis]);
            let (inputs, matrices) =
                (context.ty(input).shape()[1], context.ty(gates[0].input_weights));
            // NNAPI joins the recurrent and the input matrix in that order, but applies them to the
            // input and the last output in that order.
            let (mut for_input, mut for_output) = (Vec::new(), Vec::new());
            for gate in &gates {
                let recurrent = weights.bytes(gate.recurrent_weights).chunks(cells);
                for (left, right) in recurrent.zip(weights.bytes(gate.input_weights).chunks(inputs))
                {
                    let mut row = left.iter().chain(right);
                    for_input.extend(row.by_ref().take(inputs));
                    for_output.extend(row);
                }
            }
            let matrix = |depth, bytes: &[u8]| {
                let shape = ConvShape::matmul(batch, depth, 4 * cells);
                sums(context, &shape, [codes(context.ty(input))?, codes(matrices)?], bytes, &[])
            };
            let sequence = Sequence {
                sizes: Sizes {
                    time_steps: 1,
                    batch,
                    time_major: true,
                    gates: 4,
                    cells,
                    outputs: cells,
                },
                input_matrix: matrix(inputs, &for_input)?,
                recurrent_matrix: matrix(cells, &for_output)?,
                cell: Box::new(Cell16 {
                    // The input's step is 2^-7, and that of the sums 2^-12.
                    rescale: Multiplier::new(matrices.channel_scale(0) * 32.0),
                    bias: joined(weights, gates.iter().map(|gate| gate.bias)),
                }),
                projection: None,
                engine: context.engine.clone(),
            };
            fallible_kernel(sequence.scratch_len(), move |inputs, outputs, scratch| {
                let [cells, output] = output_array(outputs);
                output.copy_from_slice(inputs.bytes(output_state));
                cells.copy_from_slice(inputs.bytes(cell_state));
                sequence.run(inputs.bytes(input), [output, cells], None, scratch);
                Ok(())
            })
        })
    }
}

/// All operands but the first three: the input and the two states.
fn weights_of(lstm: Operation) -> Vec<OperandId> {
    lstm.inputs().split_off(3)
}

fn joined<T: bytemuck::Pod>(weights: Reader, ids: impl Iterator<Item = OperandId>) -> Vec<T> {
    ids.map(|id| weights.get::<T>(id)).collect::<Vec<_>>().concat()
}

fn sums(
    context: &Context,
    shape: &ConvShape,
    [input, codes]: [Codes; 2],
    weights: &[u8],
    bias: &[i32],
) -> Result<Matrix, KernelError> {
    let filter = Filter8 { input, weights, codes, layout: Layout::Ohwi, bias };
    let filter = Filter8 { bias: &bias_with_headroom(&filter), ..filter };
    Ok(Matrix::Quantized(ConvSums::new(context.engine.isa, shape, &filter)?))
}

/// The shapes of the products with the input, with the last output, and with the projection.
fn shapes(context: &Context, op: &Lstm, sizes: Sizes) -> [ConvShape; 3] {
    let Sizes { time_steps, batch, gates, cells, outputs, .. } = sizes;
    [
        ConvShape::matmul(time_steps * batch, context.ty(op.input).shape()[2], gates * cells),
        ConvShape::matmul(batch, outputs, gates * cells),
        ConvShape::matmul(batch, cells, outputs),
    ]
}

fn float(
    context: &Context,
    weights: Reader,
    op: &Lstm,
    sizes: Sizes,
) -> Result<Sequence, KernelError> {
    let [by_input, by_output, by_hidden] = shapes(context, op, sizes);
    let matrix = |shape, weights: &[f32], bias: &[f32], clip: Option<f32>| {
        let clip = clip.unwrap_or(f32::INFINITY);
        let filter = FilterF32 { weights, layout: Layout::Ohwi, bias, clamp: [-clip, clip] };
        ConvF32::new(context.engine.isa, &shape, &filter).map(Matrix::Float)
    };
    let of_gates = |shape, id: fn(&LstmGate) -> OperandId| {
        matrix(shape, &joined(weights, op.gates().map(id)), &[], None)
    };
    let vector = |id| weights.get::<f32>(id).to_vec();
    let gate = |gate: &LstmGate| FloatGate {
        bias: vector(gate.bias),
        peephole: gate.peephole.map(vector),
        layer_norm: gate.layer_norm.map(vector),
    };
    let projection = op.projection.map(|projection| {
        let bias = projection.bias.map_or(&[][..], |bias| weights.get(bias));
        matrix(by_hidden, weights.get(projection.weights), bias, projection.clip)
    });
    Ok(Sequence {
        sizes,
        input_matrix: of_gates(by_input, |gate| gate.input_weights)?,
        recurrent_matrix: of_gates(by_output, |gate| gate.recurrent_weights)?,
        cell: Box::new(FloatCell {
            gates: op.gates().map(gate).collect(),
            activation: float_function(context.engine.isa, op.activation),
            clip: op.cell_clip.unwrap_or(f32::INFINITY),
        }),
        projection: projection.transpose()?.map(|matrix| Projection { matrix, requantize: None }),
        engine: context.engine.clone(),
    })
}

/// The codes within a clip. As in the reference, a clip of less than one step is ignored.
fn clipped_codes(clip: Option<f32>, scale: f32, highest: i32) -> [i32; 2] {
    match clip.map_or(0, |clip| (clip / scale) as i32).min(highest) {
        0 => [-highest - 1, highest],
        steps => [-steps, steps],
    }
}

/// As in the reference, all weights are symmetric, and factors have single precision.
fn quantized(
    context: &Context,
    weights: Reader,
    op: &Lstm,
    sizes: Sizes,
) -> Result<Sequence, KernelError> {
    let [by_input, by_output, by_hidden] = shapes(context, op, sizes);
    let (symmetric, scale) = (Codes::signed(0), |id| context.ty(id).channel_scale(0));
    let of_gates = |shape, data, id: fn(&LstmGate) -> OperandId| {
        let bytes = joined(weights, op.gates().map(id));
        sums(context, &shape, [codes(context.ty(data))?, symmetric], &bytes, &[])
    };
    let hidden = op.hidden.ok_or(KernelError("the LSTM's hidden value has no scale".to_owned()))?;
    let cell_exponent = scale(op.cell_state).log2().round();
    let scaled = |id, factor| Scaled { weights: weights.get(id).to_vec(), factor };
    let gate = |gate: &LstmGate| Gate8 {
        rescale: [(gate.input_weights, op.input), (gate.recurrent_weights, op.output_state)]
            .map(|(matrix, data)| Multiplier::new(scale(matrix) * scale(data) / gate.sum_scale)),
        bias: weights.get(gate.bias).to_vec(),
        peephole: (gate.peephole)
            .map(|id| scaled(id, cell_exponent.exp2() * scale(id) / gate.sum_scale)),
        layer_norm: gate.layer_norm.map(|id| scaled(id, scale(id))),
    };
    let projection = op.projection.map(|projection| {
        let bias = projection.bias.map_or(&[][..], |bias| weights.get(bias));
        let input = Codes { signed: true, zero_point: hidden.zero_point };
        let step = scale(op.output_state);
        let requantize = Some(Requantize {
            rescale: Multiplier::new(scale(projection.weights) * hidden.scale / step),
            zero_point: context.output.zero_point(),
            clip: clipped_codes(projection.clip, step, i8::MAX.into()),
        });
        sums(context, &by_hidden, [input, symmetric], weights.bytes(projection.weights), bias)
            .map(|matrix| Projection { matrix, requantize })
    });
    Ok(Sequence {
        sizes,
        input_matrix: of_gates(by_input, op.input, |gate| gate.input_weights)?,
        recurrent_matrix: of_gates(by_output, op.output_state, |gate| gate.recurrent_weights)?,
        cell: Box::new(Cell8 {
            gates: op.gates().map(gate).collect(),
            integer_bits: (15.0 + cell_exponent) as u32,
            clip: clipped_codes(op.cell_clip, scale(op.cell_state), i16::MAX.into()),
            to_hidden: Multiplier::new(2.0_f32.powi(-30) / hidden.scale),
            hidden_zero_point: hidden.zero_point,
        }),
        projection: projection.transpose()?,
        engine: context.engine.clone(),
    })
}
