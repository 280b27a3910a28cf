//! Samples of the LSTMs. Their tensors are made in the order in which both formats take them.

use super::Argument::{Flags, Floats, Intermediates, Ints, TensorRange};
use super::Field::{Byte, Float};
use super::Sample;
use super::builder::{SampleBuilder, WEIGHT_SCALE};
use super::call::{arguments, parameters};
use crate::error::Error;
use crate::front::builder::{LstmOptions, LstmOutputs, LstmState};
use crate::model::operation::{AxisSlice, LstmGate, LstmProjection};
use crate::model::{DataType, OperandId};

const DATA_SCALE: f32 = 1.0 / 128.0;
const CELL_SCALE: f32 = 1.0 / 2048.0;
const SUM_SCALE: f32 = 1.0 / 4096.0;
/// The steps of each gate's sum, then that of the value before the projection.
const INTERMEDIATES: &[f32] = &[SUM_SCALE, SUM_SCALE, SUM_SCALE, SUM_SCALE, DATA_SCALE];
/// Its code as an activation, in both formats.
pub(super) const TANH: i32 = 4;

type Ids = Result<Vec<OperandId>, Error>;

fn matrices(s: &mut SampleBuilder, count: usize, cells: usize) -> Ids {
    (0..count).map(|_| s.weights(&[cells, cells])).collect()
}

fn biases(s: &mut SampleBuilder, count: usize, cells: usize) -> Ids {
    (0..count).map(|_| s.bias_with_scale(cells, DATA_SCALE * WEIGHT_SCALE)).collect()
}

/// Peephole or layer-norm weights.
fn vectors(s: &mut SampleBuilder, count: usize, cells: usize) -> Ids {
    (0..count).map(|_| s.random_constant(s.wider_ty(DataType::I16, &[cells], 3e-5))).collect()
}

fn output_state(s: &mut SampleBuilder, cells: usize) -> Result<OperandId, Error> {
    s.state(s.ty(&[1, cells], DATA_SCALE))
}

fn cell_state(s: &mut SampleBuilder, cells: usize) -> Result<OperandId, Error> {
    s.state(s.wider_ty(DataType::I16, &[1, cells], CELL_SCALE))
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// The input gate is 1 minus the forget gate.
    Coupled,
    /// With peepholes, a projection and layer norm.
    Full,
}

/// Makes the 23 operands after the input.
fn lstm(
    s: &mut SampleBuilder,
    input: OperandId,
    cells: usize,
    form: Form,
) -> Result<LstmOutputs, Error> {
    let first_gate = usize::from(form == Form::Coupled);
    let [own, recurrent] = [(); 2].map(|()| {
        s.omit(first_gate);
        matrices(s, 4 - first_gate, cells)
    });
    let (own, recurrent) = (own?, recurrent?);
    let optional = |s: &mut SampleBuilder, count, make: fn(&mut SampleBuilder, _, _) -> Ids| {
        let present = if form == Form::Full { count } else { 0 };
        s.omit(count - present);
        make(s, present, cells)
    };
    let peepholes = optional(s, 3, vectors)?;
    s.omit(first_gate);
    let gate_biases = biases(s, 4 - first_gate, cells)?;
    let (projection, projection_bias) = (optional(s, 1, matrices)?, optional(s, 1, biases)?);
    let state = LstmState::new(output_state(s, cells)?, cell_state(s, cells)?);
    let layer_norms = optional(s, 4, vectors)?;
    let peepholes = [peepholes.first(), peepholes.get(1), None, peepholes.get(2)];
    let gate = |gate: usize| {
        let at = gate - first_gate;
        let (peephole, layer_norm) = (peepholes[gate].copied(), layer_norms.get(gate).copied());
        LstmGate { peephole, layer_norm, ..LstmGate::new(own[at], recurrent[at], gate_biases[at]) }
    };
    let input_gate = (form != Form::Coupled).then(|| gate(0));
    let mut options = LstmOptions::new(input_gate, gate(1), gate(2), gate(3));
    if let (&[weights], &[bias]) = (&projection[..], &projection_bias[..]) {
        options = options.projection(LstmProjection { weights, bias: Some(bias), clip: None });
    }
    s.b.lstm(input, state, options)
}

fn sequence(name: &str, time_steps: usize, cells: usize, form: Form) -> Sample {
    let settings = [Ints(&[TANH]), Floats(&[0.0; 2]), Flags(&[false])];
    Sample::new(name, move |s| {
        let input = s.input_of(s.ty(&[1, time_steps, cells], DATA_SCALE))?;
        Ok(vec![lstm(s, input, cells, form)?.sequence])
    })
    .tflite(parameters([Intermediates(INTERMEDIATES)]).options(71, [Byte(TANH as i8), Float(0.0)]))
    .nnapi(arguments([&[TensorRange(0..20)], &settings[..], &[TensorRange(20..24)]].concat()))
}

fn bidirectional() -> Sample {
    const BACKWARDS: [AxisSlice; 3] =
        [AxisSlice::new(0, 1), AxisSlice::new(2, 3).step(-1), AxisSlice::new(0, 8)];
    // The weights of both layers come before their states.
    let order = [0..18, 24..41, 18..20, 41..43].map(TensorRange);
    let options = [Byte(TANH as i8), Float(0.0), Float(0.0), Byte(0), Byte(0)];
    // The omitted layer norms stand in for the nine auxiliary inputs too.
    let omitted = [20..24, 20..24, 20..21].map(TensorRange);
    let settings = [Ints(&[TANH]), Floats(&[0.0; 2]), Flags(&[false; 2])];
    let nnapi = [&order[..], &omitted, &settings, &omitted[..2]].concat();
    Sample::new("BIDIRECTIONAL_SEQUENCE_LSTM", |s| {
        let input = s.input_of(s.ty(&[1, 3, 8], DATA_SCALE))?;
        let (forward, reversed) = (lstm(s, input, 8, Form::Plain)?, s.b.slice(input, &BACKWARDS)?);
        let backward = lstm(s, reversed, 8, Form::Plain)?;
        Ok(vec![forward.sequence, s.b.slice(backward.sequence, &BACKWARDS)?])
    })
    .tflite(arguments(order).options(69, options).only(&[DataType::F32, DataType::F16]))
    .nnapi(arguments(nnapi))
}

fn one_time_step() -> Sample {
    Sample::new("LSTM with peepholes, a projection and layer norm", |s| {
        let input = s.input_of(s.ty(&[1, 8], DATA_SCALE))?;
        let sequence = s.b.reshape(input, &[1, 1, 8])?;
        let state = lstm(s, sequence, 8, Form::Full)?.state;
        Ok(vec![state.output, state.cell])
    })
    .tflite(
        parameters([Intermediates(INTERMEDIATES)])
            .options(14, [Byte(TANH as i8), Float(0.0)])
            .outputs(&[Some(0)]),
    )
    .nnapi(
        arguments([TensorRange(0..20), Ints(&[TANH]), Floats(&[0.0; 2]), TensorRange(20..24)])
            .outputs(&[None, Some(0), Some(1), Some(0)]),
    )
    .nnapi(
        parameters([Floats(&[0.0; 2]), Floats(&[SUM_SCALE; 4]), Ints(&[0]), Floats(&[DATA_SCALE])])
            .named("QUANTIZED_LSTM")
            .outputs(&[Some(0), Some(1), Some(0)]),
    )
}

fn sixteen_bit() -> Sample {
    Sample::new("QUANTIZED_16BIT_LSTM", |s| {
        let input = s.input_of(s.ty(&[1, 12], DATA_SCALE))?;
        let (weights, biases) = (matrices(s, 8, 12)?, biases(s, 4, 12)?);
        let gates = [0, 1, 2, 3].map(|at| LstmGate::new(weights[at], weights[at + 4], biases[at]));
        let (cell, output) = (cell_state(s, 12)?, output_state(s, 12)?);
        let state = s.b.lstm_16bit(input, LstmState::new(output, cell), gates)?;
        Ok(vec![state.cell, state.output])
    })
}

pub(super) fn samples() -> Vec<Sample> {
    vec![
        sequence("UNIDIRECTIONAL_SEQUENCE_LSTM", 3, 16, Form::Plain),
        // The DSP needs the weights of so many cells padded.
        sequence("UNIDIRECTIONAL_SEQUENCE_LSTM without an input gate", 1, 72, Form::Coupled),
        bidirectional(),
        one_time_step(),
        sixteen_bit(),
    ]
}
