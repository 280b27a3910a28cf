//! LSTMs, whose state lasts between runs. Both operators have the same 20 or 24 inputs.

use super::{Call, Decoded, TANH};
use crate::model::operation::{Lstm, LstmGate, LstmProjection};
use crate::model::{DataType, OperandId, UnaryFunction};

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

pub(super) fn sequence(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let output = run(call, input, call.options.time_major)?;
    call.give(&[output])
}

pub(super) fn step(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let sequence = call.binder.expand_dims(input, 0)?;
    let sequence = run(call, sequence, true)?;
    let output = call.binder.squeeze(sequence, &[0])?;
    call.give(&[output])
}

fn run(call: &mut Call, input: OperandId, time_major: bool) -> Decoded<OperandId> {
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
        projection: projection(call, input)?,
        activation: match call.options.activation {
            TANH => UnaryFunction::Tanh,
            _ => UnaryFunction::Clamp(call.activation()?),
        },
        cell_clip: clip(call.options.cell_clip),
        hidden: quantized.then(|| call.intermediate(HIDDEN)).transpose()?,
    };
    let results = [output_state, output_state, cell_state].map(|id| call.binder.element(id));
    let results = call.binder.add_many(lstm.into(), &results)?;
    call.update(OUTPUT_STATE, results[1])?;
    call.update(CELL_STATE, results[2])?;
    Ok(results[0])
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

fn projection(call: &mut Call, input: OperandId) -> Decoded<Option<LstmProjection>> {
    let (bias, clip) = (call.optional(PROJECTION_BIAS)?, clip(call.options.projection_clip));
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
