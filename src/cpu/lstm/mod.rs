//! LSTMs: turns each kind's weights into matrices and a cell for the one [`Sequence`].

mod sequence;
#[cfg(test)]
mod tests;

use hexbridge_kernels::cpu_float::Purpose;
use hexbridge_kernels::lstm::{Cell8, Cell16, FloatCell, FloatGate, Gate8, Multiplier, Scaled};
use hexbridge_kernels::{Codes, ConvPlan, ConvShape, Filter8, Layout, ensure_room};

use self::sequence::{Matrix, Projection, Requantize, Sequence, Sizes};
use super::convolution::{bias_with_headroom, float_sums, sums};
use super::elementwise::float_function;
use super::filters::Filter;
use super::format::{Arithmetic, arithmetic, codes, no_kernel};
use super::{Context, KernelError, Prepare, Prepared, fallible_kernel, output_array};
use crate::memory::Reader;
use crate::model::operation::{Lstm, Lstm16, LstmGate};
use crate::model::{OperandId, Operation};

/// The most that is copied for each cell: a bias, a peephole and a layer norm's weight for four gates.
const CELL_BYTES: usize = 3 * 4 * size_of::<f32>();
/// As in the reference, an int8 LSTM's weights have no zero point.
const SYMMETRIC: Codes = Codes { signed: true, zero_point: 0 };

impl Prepare for Lstm {
    fn filters(&self, context: &Context) -> Result<Vec<Filter>, KernelError> {
        let (of_gates, projection) = filters(context, self)?;
        Ok(of_gates.into_iter().chain(projection).collect())
    }

    fn prepare(&self, context: &Context) -> Prepared {
        let op = self.clone();
        context.with_weights(weights_of(self.clone().into()), move |context, weights| {
            let sizes = sizes(context, &op);
            let sequence = match arithmetic(context.output)? {
                Arithmetic::Float => float(context, weights, &op, sizes)?,
                Arithmetic::Quantized8 => quantized(context, weights, &op, sizes)?,
                Arithmetic::Quantized16 | Arithmetic::Integer(_) => {
                    return Err(no_kernel(context.output));
                }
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
    fn filters(&self, context: &Context) -> Result<Vec<Filter>, KernelError> {
        Ok(filters_16(context, self)?.into())
    }

    fn prepare(&self, context: &Context) -> Prepared {
        let op @ Lstm16 { input, output_state, cell_state, gates } = self.clone();
        context.with_weights(weights_of(self.clone().into()), move |context, weights| {
            let [batch, cells] = [0, 1].map(|axis| context.output.shape()[axis]);
            let ([for_input, for_output], matrices) =
                (filters_16(context, &op)?, context.ty(gates[0].input_weights));
            let matrix = |filter| {
                sums(context, filter, weights, codes(context.ty(input))?, &[])
                    .map(Matrix::Quantized)
            };
            let (input_matrix, recurrent_matrix) = (matrix(for_input)?, matrix(for_output)?);
            ensure_room(cells.saturating_mul(CELL_BYTES))?;
            let sequence = Sequence {
                sizes: Sizes {
                    time_steps: 1,
                    batch,
                    time_major: true,
                    gates: 4,
                    cells,
                    outputs: cells,
                },
                input_matrix,
                recurrent_matrix,
                cell: Box::new(Cell16 {
                    // The input's step is 2^-7, and that of the sums 2^-12.
                    rescale: Multiplier::new(matrices.channel_scale(0) * 32.0),
                    bias: gates.map(|gate| weights.get(gate.bias)).concat(),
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

fn sizes(context: &Context, op: &Lstm) -> Sizes {
    let [outer, inner] = [0, 1].map(|axis| context.output.shape()[axis]);
    let (time_steps, batch) = if op.time_major { (outer, inner) } else { (inner, outer) };
    let (cells, outputs) = (context.ty(op.cell_state).shape()[1], context.output.shape()[2]);
    let (time_major, gates) = (op.time_major, op.gates().count());
    Sizes { time_steps, batch, time_major, gates, cells, outputs }
}

/// The filters of the products with the input and with the last output, and that of the projection.
fn filters(context: &Context, op: &Lstm) -> Result<([Filter; 2], Option<Filter>), KernelError> {
    let Sizes { time_steps, batch, gates, cells, outputs, .. } = sizes(context, op);
    let filter = |rows, depth, columns, parts| {
        let (isa, shape) = (context.engine.isa, ConvShape::matmul(rows, depth, columns));
        let plan = if context.output.data_type().is_float() {
            ConvPlan::floats(isa, &shape)
        } else {
            ConvPlan::bytes(isa, &shape, SYMMETRIC)
        };
        plan.map(|plan| Filter { plan, layout: Layout::Ohwi, parts, columns: None })
    };
    let (for_input, for_output) =
        op.gates().map(|gate| (gate.input_weights, gate.recurrent_weights)).unzip();
    let by_input =
        filter(time_steps * batch, context.ty(op.input).shape()[2], gates * cells, for_input)?;
    let by_output = filter(batch, outputs, gates * cells, for_output)?;
    let by_hidden =
        op.projection.map(|projection| filter(batch, cells, outputs, vec![projection.weights]));
    Ok(([by_input, by_output], by_hidden.transpose()?))
}

/// NNAPI joins the recurrent and the input matrix in that order, but applies them to the input and
/// the last output in that order.
fn filters_16(context: &Context, op: &Lstm16) -> Result<[Filter; 2], KernelError> {
    let [batch, cells] = [0, 1].map(|axis| context.output.shape()[axis]);
    let (inputs, codes) =
        (context.ty(op.input).shape()[1], codes(context.ty(op.gates[0].input_weights))?);
    let parts = op.gates.map(|gate| [gate.recurrent_weights, gate.input_weights]);
    let [by_input, by_output] = [0..inputs, inputs..inputs + cells].map(|columns| {
        let shape = ConvShape::matmul(batch, columns.len(), 4 * cells);
        ConvPlan::bytes(context.engine.isa, &shape, codes).map(|plan| Filter {
            plan,
            layout: Layout::Ohwi,
            parts: parts.concat(),
            columns: Some(columns),
        })
    });
    Ok([by_input?, by_output?])
}

fn float(
    context: &Context,
    weights: Reader,
    op: &Lstm,
    sizes: Sizes,
) -> Result<Sequence, KernelError> {
    let ([by_input, by_output], by_hidden) = filters(context, op)?;
    let matrix = |filter, bias, clip: Option<f32>| {
        let clip = clip.unwrap_or(f32::INFINITY);
        float_sums(context, filter, weights, bias, [-clip, clip]).map(Matrix::Float)
    };
    let vector = |id| weights.get::<f32>(id).to_vec();
    let gate = |gate: &LstmGate| FloatGate {
        bias: vector(gate.bias),
        peephole: gate.peephole.map(vector),
        layer_norm: gate.layer_norm.map(vector),
    };
    let projection = op
        .projection
        .zip(by_hidden)
        .map(|(projection, filter)| matrix(filter, projection.bias, projection.clip));
    let (input_matrix, recurrent_matrix) =
        (matrix(by_input, None, None)?, matrix(by_output, None, None)?);
    ensure_room(sizes.cells.saturating_mul(CELL_BYTES))?;
    Ok(Sequence {
        sizes,
        input_matrix,
        recurrent_matrix,
        cell: Box::new(FloatCell {
            gates: op.gates().map(gate).collect(),
            activation: float_function(context.engine.isa, op.activation, Purpose::Floats),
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

/// As in the reference, factors have single precision.
fn quantized(
    context: &Context,
    weights: Reader,
    op: &Lstm,
    sizes: Sizes,
) -> Result<Sequence, KernelError> {
    let ([by_input, by_output], by_hidden) = filters(context, op)?;
    let scale = |id| context.ty(id).channel_scale(0);
    let of_gates = |filter, data| {
        sums(context, filter, weights, codes(context.ty(data))?, &[]).map(Matrix::Quantized)
    };
    let hidden =
        op.hidden.ok_or(KernelError::Invalid("the LSTM's hidden value has no scale".to_owned()))?;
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
    let projection = op.projection.zip(by_hidden).map(|(projection, filter)| {
        let bias = projection.bias.map_or(&[][..], |bias| weights.get(bias));
        let input = Codes { signed: true, zero_point: hidden.zero_point };
        let step = scale(op.output_state);
        let requantize = Some(Requantize {
            rescale: Multiplier::new(scale(projection.weights) * hidden.scale / step),
            zero_point: context.output.zero_point(),
            clip: clipped_codes(projection.clip, step, i8::MAX.into()),
        });
        let (bytes, layout) = (weights.bytes(projection.weights), filter.layout);
        let bias =
            bias_with_headroom(&Filter8 { input, weights: bytes, codes: SYMMETRIC, layout, bias })?;
        sums(context, filter, weights, input, &bias)
            .map(|sums| Projection { matrix: Matrix::Quantized(sums), requantize })
    });
    let (input_matrix, recurrent_matrix) =
        (of_gates(by_input, op.input)?, of_gates(by_output, op.output_state)?);
    ensure_room(sizes.cells.saturating_mul(CELL_BYTES))?;
    Ok(Sequence {
        sizes,
        input_matrix,
        recurrent_matrix,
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
