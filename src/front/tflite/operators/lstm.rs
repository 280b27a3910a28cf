//! LSTMs, whose state lasts between runs. Both operators have the same 20 or 24 inputs.

use std::ffi::c_int;

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::{Enumeration, FusedActivation};
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, with_options};
use crate::model::operation::{Lstm, LstmGate, LstmProjection};
use crate::model::{DataType, OperandId, Quantization, UnaryFunction};

pub(super) const ROWS: Rows = &[
    &with_options(LSTM, ..=4, one_time_step).lacks(&[
        (FUSED_ACTIVATION, |o| o.fused_activation_function == FusedActivation::SignBit),
        ("the basic kernel", |o| o.kernel_type == LstmForm::Basic),
    ]),
    &with_options(UNIDIRECTIONAL_SEQUENCE_LSTM, ..=4, sequence).lacks(&[
        (FUSED_ACTIVATION, |o| o.fused_activation_function == FusedActivation::SignBit),
        ("diagonal recurrent weights", |o| o.diagonal_recurrent_tensors),
    ]),
];

options! {
    struct LstmOptions in BuiltinOptions(14) {
        0 fused_activation_function: FusedActivation,
        1 cell_clip: f32,
        2 proj_clip: f32,
        3 kernel_type: LstmForm,
    }

    /// `UnidirectionalSequenceLSTMOptions`.
    struct SequenceLstmOptions in BuiltinOptions(71) {
        0 fused_activation_function: FusedActivation,
        1 cell_clip: f32,
        2 proj_clip: f32,
        3 time_major: bool,
        4 _asymmetric_quantize_inputs: bool,
        5 diagonal_recurrent_tensors: bool,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum LstmForm {
    Full,
    Basic,
}

impl Enumeration for LstmForm {
    const NAME: &str = "kernel type";
    const VALUES: &[(Self, &str)] = &[(Self::Full, "FULL"), (Self::Basic, "BASIC")];
    const FIRST_IN_C: c_int = 0;
}

const INPUT_GATE: usize = 0;
const FORGET_GATE: usize = 1;
const CELL_GATE: usize = 2;
const OUTPUT_GATE: usize = 3;

// Each of these is the first of four inputs, in the order of the gates.
const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
const BIASES: usize = 12;
const LAYER_NORMS: usize = 20;

const PEEPHOLES: [Option<usize>; 4] = [Some(9), Some(10), None, Some(11)];
const PROJECTION_WEIGHTS: usize = 16;
const PROJECTION_BIAS: usize = 17;
const OUTPUT_STATE: usize = 18;
const CELL_STATE: usize = 19;
/// The intermediate after those of the four gates.
const HIDDEN: usize = 4;

/// The options that both operators have, and the order of the input's axes.
struct Parameters {
    activation: FusedActivation,
    cell_clip: f32,
    proj_clip: f32,
    time_major: bool,
}

fn sequence(call: &mut Call, options: &SequenceLstmOptions) -> Decoded {
    let SequenceLstmOptions {
        fused_activation_function: activation,
        cell_clip,
        proj_clip,
        time_major,
        ..
    } = *options;
    let input = call.input(0)?;
    let output = bind(call, input, Parameters { activation, cell_clip, proj_clip, time_major })?;
    call.finish(&[output])
}

fn one_time_step(call: &mut Call, options: &LstmOptions) -> Decoded {
    let LstmOptions { fused_activation_function: activation, cell_clip, proj_clip, .. } = *options;
    let input = call.input(0)?;
    let sequence = call.binder.expand_dims(input, 0)?;
    let sequence =
        bind(call, sequence, Parameters { activation, cell_clip, proj_clip, time_major: true })?;
    let output = call.binder.squeeze(sequence, &[0])?;
    call.finish(&[output])
}

fn bind(call: &mut Call, input: OperandId, parameters: Parameters) -> Decoded<OperandId> {
    let Parameters { activation, cell_clip, proj_clip, time_major } = parameters;
    let quantized = call.binder.element(input).data_type != DataType::F32;
    let batch = call.binder.shape(input).get(usize::from(time_major)).copied().unwrap_or(1);
    let (output_state, cell_state) =
        (state(call, OUTPUT_STATE, batch)?, state(call, CELL_STATE, batch)?);
    let lstm = Lstm {
        input,
        time_major,
        output_state,
        cell_state,
        input_gate: match call.optional(INPUT_WEIGHTS)? {
            Some(_) => Some(gate(call, input, INPUT_GATE)?),
            None => None,
        },
        forget_gate: gate(call, input, FORGET_GATE)?,
        cell_gate: gate(call, input, CELL_GATE)?,
        output_gate: gate(call, input, OUTPUT_GATE)?,
        projection: projection(call, input, clip(proj_clip))?,
        activation: match activation {
            FusedActivation::Tanh => UnaryFunction::Tanh,
            FusedActivation::Clamp(_) | FusedActivation::SignBit => {
                UnaryFunction::Clamp(call.clamp(activation)?)
            }
        },
        cell_clip: clip(cell_clip),
        hidden: quantized.then(|| hidden(call)).transpose()?,
    };
    let results = [output_state, output_state, cell_state].map(|id| call.binder.element(id));
    let results = call.binder.add_many(lstm.into(), &results)?;
    call.update(OUTPUT_STATE, results[1])?;
    call.update(CELL_STATE, results[2])?;
    Ok(results[0])
}

/// Before a projection LiteRT subtracts the zero point, and then undoes that. So the values stay,
/// but they saturate as with the opposite zero point.
fn hidden(call: &mut Call) -> Decoded<Quantization> {
    let declared = call.intermediate(HIDDEN)?;
    Ok(match (call.optional(PROJECTION_WEIGHTS)?, i8::try_from(declared.zero_point)) {
        (Some(_), Ok(zero)) => Quantization::new(declared.scale, zero.saturating_neg().into()),
        _ => declared,
    })
}

/// LiteRT only counts a state's elements, so it may have any rank.
fn state(call: &mut Call, position: usize, batch: usize) -> Decoded<OperandId> {
    let state = call.input(position)?;
    match call.binder.shape(state) {
        [_, _] => Ok(state),
        _ => call.binder.reshape_inferring(state, &[batch as i64, -1]),
    }
}

fn gate(call: &mut Call, input: OperandId, gate: usize) -> Decoded<LstmGate> {
    let mut weights = LstmGate::new(
        call.weights(INPUT_WEIGHTS + gate, input)?,
        call.weights(RECURRENT_WEIGHTS + gate, input)?,
        call.input(BIASES + gate)?,
    );
    if let Some(position) = PEEPHOLES[gate] {
        weights.peephole = optional_weights(call, position, input)?;
    }
    weights.layer_norm = call.optional(LAYER_NORMS + gate)?;
    if weights.layer_norm.is_some() && call.binder.element(input).is_quant8() {
        weights.sum_scale = call.intermediate(gate)?.scale;
    }
    Ok(weights)
}

fn projection(
    call: &mut Call,
    input: OperandId,
    clip: Option<f32>,
) -> Decoded<Option<LstmProjection>> {
    let bias = call.optional(PROJECTION_BIAS)?;
    match optional_weights(call, PROJECTION_WEIGHTS, input)? {
        None if bias.is_some() => Err(call.invalid("it has a projection bias but no projection")),
        weights => Ok(weights.map(|weights| LstmProjection { weights, bias, clip })),
    }
}

fn optional_weights(
    call: &mut Call,
    position: usize,
    input: OperandId,
) -> Decoded<Option<OperandId>> {
    call.optional(position)?.map(|_| call.weights(position, input)).transpose()
}

fn clip(bound: f32) -> Option<f32> {
    (bound != 0.0).then_some(bound)
}
