//! LSTMs, whose state lasts between runs.

use std::ffi::c_int;

use super::Rows;
use crate::bind::Sequence;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::{Enumeration, FusedActivation};
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, with_options};
use crate::model::operation::{Lstm, LstmGate, LstmProjection};
use crate::model::{OperandId, Quantization};

pub(super) const ROWS: Rows = &[
    &with_options(BIDIRECTIONAL_SEQUENCE_LSTM, ..=3, bidirectional)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function == FusedActivation::SignBit)]),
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
    /// `BidirectionalSequenceLSTMOptions`.
    struct BidirectionalLstmOptions in BuiltinOptions(69) {
        0 fused_activation_function: FusedActivation,
        1 cell_clip: f32,
        2 proj_clip: f32,
        3 merge_outputs: bool,
        4 time_major: bool = true,
    }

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
        5 diagonal_recurrent_tensors [since 4]: bool,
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

/// Where the inputs of one layer start.
#[derive(Clone, Copy)]
struct Positions {
    weights: usize,
    /// The last output, then the cell state.
    states: usize,
    /// One for each gate.
    layer_norms: Option<usize>,
    /// One for each gate.
    auxiliary_weights: Option<usize>,
}

const ONLY_LAYER: Positions =
    Positions { weights: 1, states: 18, layer_norms: Some(20), auxiliary_weights: None };
const FORWARD: Positions =
    Positions { weights: 1, states: 35, layer_norms: None, auxiliary_weights: Some(40) };
const BACKWARD: Positions =
    Positions { weights: 18, states: 37, layer_norms: None, auxiliary_weights: Some(44) };
const AUXILIARY_INPUT: usize = 39;

// Counted from a layer's first weights. Each of the first three starts one input for each gate.
const INPUT_WEIGHTS: usize = 0;
const RECURRENT_WEIGHTS: usize = 4;
const BIASES: usize = 11;
const PEEPHOLES: [Option<usize>; 4] = [Some(8), Some(9), None, Some(10)];
const PROJECTION_WEIGHTS: usize = 15;
const PROJECTION_BIAS: usize = 16;

/// The intermediate after those of the four gates.
const HIDDEN: usize = 4;

/// The options that all operators have, and the order of the input's axes.
#[derive(Clone, Copy)]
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
    let output =
        bind(call, input, ONLY_LAYER, Parameters { activation, cell_clip, proj_clip, time_major })?;
    call.finish(&[output])
}

fn one_time_step(call: &mut Call, options: &LstmOptions) -> Decoded {
    let LstmOptions { fused_activation_function: activation, cell_clip, proj_clip, .. } = *options;
    let input = call.input(0)?;
    let sequence = call.binder.expand_dims(input, 0)?;
    let sequence = bind(
        call,
        sequence,
        ONLY_LAYER,
        Parameters { activation, cell_clip, proj_clip, time_major: true },
    )?;
    let output = call.binder.squeeze(sequence, &[0])?;
    call.finish(&[output])
}

fn bidirectional(call: &mut Call, options: &BidirectionalLstmOptions) -> Decoded {
    let BidirectionalLstmOptions {
        fused_activation_function: activation,
        cell_clip,
        proj_clip,
        merge_outputs,
        time_major,
    } = *options;
    let parameters = Parameters { activation, cell_clip, proj_clip, time_major };
    let (data, auxiliary) = (call.input(0)?, call.optional(AUXILIARY_INPUT)?);
    let has_weights = auxiliary_weights(call, data, FORWARD, FORGET_GATE)?.is_some();
    let [forward, backward] =
        call.binder.bidirectional_inputs(Sequence { data, time_major }, auxiliary, has_weights)?;
    let forward = bind(call, forward.data, FORWARD, parameters)?;
    let backward = bind(call, backward.data, BACKWARD, parameters)?;
    let outputs =
        call.binder.bidirectional_outputs([forward, backward], time_major, merge_outputs)?;
    call.finish(&outputs)
}

fn bind(
    call: &mut Call,
    input: OperandId,
    at: Positions,
    parameters: Parameters,
) -> Decoded<OperandId> {
    let Parameters { activation, cell_clip, proj_clip, time_major } = parameters;
    let quantized = call.binder.element(input).is_quant8();
    let batch = call.binder.shape(input).get(usize::from(time_major)).copied().unwrap_or(1);
    let (output_state, cell_state) =
        (state(call, at.states, batch)?, state(call, at.states + 1, batch)?);
    let lstm = Lstm {
        input,
        time_major,
        output_state,
        cell_state,
        input_gate: match call.optional(at.weights + INPUT_WEIGHTS)? {
            Some(_) => Some(gate(call, input, at, INPUT_GATE)?),
            None => None,
        },
        forget_gate: gate(call, input, at, FORGET_GATE)?,
        cell_gate: gate(call, input, at, CELL_GATE)?,
        output_gate: gate(call, input, at, OUTPUT_GATE)?,
        projection: projection(call, input, at, clip(proj_clip))?,
        activation: call.function(activation)?,
        cell_clip: clip(cell_clip),
        hidden: quantized.then(|| hidden(call, at)).transpose()?,
    };
    let results = [output_state, output_state, cell_state].map(|id| call.binder.element(id));
    let results = call.binder.add_many(lstm.into(), &results)?;
    call.update(at.states, results[1])?;
    call.update(at.states + 1, results[2])?;
    Ok(results[0])
}

/// Before a projection LiteRT subtracts the zero point, and then undoes that. So the values stay,
/// but they saturate as with the opposite zero point.
fn hidden(call: &mut Call, at: Positions) -> Decoded<Quantization> {
    let declared = call.intermediate(HIDDEN)?;
    Ok(match (call.optional(at.weights + PROJECTION_WEIGHTS)?, i8::try_from(declared.zero_point)) {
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

fn gate(call: &mut Call, input: OperandId, at: Positions, gate: usize) -> Decoded<LstmGate> {
    let for_input = call.weights(at.weights + INPUT_WEIGHTS + gate, input)?;
    let for_auxiliary = auxiliary_weights(call, input, at, gate)?;
    let mut weights = LstmGate::new(
        call.binder.side_by_side(for_input, for_auxiliary)?,
        call.weights(at.weights + RECURRENT_WEIGHTS + gate, input)?,
        call.input(at.weights + BIASES + gate)?,
    );
    if let Some(position) = PEEPHOLES[gate] {
        weights.peephole = call.optional_weights(at.weights + position, input)?;
    }
    if let Some(first) = at.layer_norms {
        weights.layer_norm = call.optional(first + gate)?;
    }
    if weights.layer_norm.is_some() && call.binder.element(input).is_quant8() {
        weights.sum_scale = call.intermediate(gate)?.scale;
    }
    Ok(weights)
}

fn projection(
    call: &mut Call,
    input: OperandId,
    at: Positions,
    clip: Option<f32>,
) -> Decoded<Option<LstmProjection>> {
    let bias = call.optional(at.weights + PROJECTION_BIAS)?;
    match call.optional_weights(at.weights + PROJECTION_WEIGHTS, input)? {
        None if bias.is_some() => Err(call.invalid("it has a projection bias but no projection")),
        weights => Ok(weights.map(|weights| LstmProjection { weights, bias, clip })),
    }
}

fn auxiliary_weights(
    call: &mut Call,
    input: OperandId,
    at: Positions,
    gate: usize,
) -> Decoded<Option<OperandId>> {
    at.auxiliary_weights.map_or(Ok(None), |first| call.optional_weights(first + gate, input))
}

fn clip(bound: f32) -> Option<f32> {
    (bound != 0.0).then_some(bound)
}
