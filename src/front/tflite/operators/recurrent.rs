//! RNNs and SVDF, whose state lasts between runs.

use super::Rows;
use crate::bind::{Rnn, Sequence, Svdf, SvdfState};
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::FusedActivation;
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, with_options};
use crate::model::{Activation, OperandId};

pub(super) const ROWS: Rows = &[
    &with_options(BIDIRECTIONAL_SEQUENCE_RNN, ..=3, bidirectional)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function == FusedActivation::SignBit)]),
    &with_options(RNN, ..=3, one_time_step)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function == FusedActivation::SignBit)]),
    &with_options(SVDF, ..=4, svdf)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function == FusedActivation::SignBit)]),
    &with_options(UNIDIRECTIONAL_SEQUENCE_RNN, ..=3, sequence)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function == FusedActivation::SignBit)]),
];

options! {
    struct BidirectionalSequenceRnnOptions in BuiltinOptions(70) {
        0 time_major: bool,
        1 fused_activation_function: FusedActivation,
        2 merge_outputs: bool,
    }

    struct RnnOptions in BuiltinOptions(7) {
        0 fused_activation_function: FusedActivation,
    }

    struct SequenceRnnOptions in BuiltinOptions(31) {
        0 time_major: bool,
        1 fused_activation_function: FusedActivation,
    }

    struct SvdfOptions in BuiltinOptions(6) {
        0 rank: i32,
        1 fused_activation_function: FusedActivation,
    }
}

// Each of these is the first of a layer's four inputs: two matrices, the bias and the state.
const FORWARD: usize = 1;
const BACKWARD: usize = 5;
/// The weights of each layer for this input follow it.
const AUXILIARY_INPUT: usize = 9;

fn one_time_step(call: &mut Call, options: &RnnOptions) -> Decoded {
    let input = call.input(0)?;
    let input = Sequence { data: call.binder.expand_dims(input, 0)?, time_major: true };
    let states = layer(call, input, FORWARD, None, options.fused_activation_function)?;
    let output = call.binder.squeeze(states, &[0])?;
    call.finish(&[output])
}

fn sequence(call: &mut Call, options: &SequenceRnnOptions) -> Decoded {
    let input = Sequence { data: call.input(0)?, time_major: options.time_major };
    let output = layer(call, input, FORWARD, None, options.fused_activation_function)?;
    call.finish(&[output])
}

fn bidirectional(call: &mut Call, options: &BidirectionalSequenceRnnOptions) -> Decoded {
    let BidirectionalSequenceRnnOptions {
        time_major,
        fused_activation_function: activation,
        merge_outputs,
    } = *options;
    let (data, auxiliary) = (call.input(0)?, call.optional(AUXILIARY_INPUT)?);
    let forward_weights = call.optional_weights(AUXILIARY_INPUT + 1, data)?;
    let backward_weights = call.optional_weights(AUXILIARY_INPUT + 2, data)?;
    let [forward, backward] = call.binder.bidirectional_inputs(
        Sequence { data, time_major },
        auxiliary,
        forward_weights.is_some(),
    )?;
    let forward = layer(call, forward, FORWARD, forward_weights, activation)?;
    let backward = layer(call, backward, BACKWARD, backward_weights, activation)?;
    let outputs =
        call.binder.bidirectional_outputs([forward, backward], time_major, merge_outputs)?;
    call.finish(&outputs)
}

fn layer(
    call: &mut Call,
    input: Sequence,
    first: usize,
    auxiliary_weights: Option<OperandId>,
    activation: FusedActivation,
) -> Decoded<OperandId> {
    let input_weights = call.weights(first, input.data)?;
    let rnn = Rnn {
        input_weights: call.binder.side_by_side(input_weights, auxiliary_weights)?,
        recurrent_weights: call.weights(first + 1, input.data)?,
        bias: call.input(first + 2)?,
        state: call.input(first + 3)?,
        activation: call.function(activation)?,
    };
    let [states, last] = call.binder.rnn(input, rnn)?;
    call.update(first + 3, last)?;
    Ok(states)
}

fn svdf(call: &mut Call, options: &SvdfOptions) -> Decoded {
    const STATE: usize = 4;
    let (input, result) = (call.input(0)?, call.result()?);
    let activation = match options.fused_activation_function {
        // On codes LiteRT asks for this activation, and leaves it to the output's range.
        FusedActivation::Clamp(Activation::Relu) if result.is_quant8() => FusedActivation::NONE,
        own @ (FusedActivation::Clamp(_) | FusedActivation::Tanh | FusedActivation::SignBit) => own,
    };
    let svdf = Svdf {
        input,
        feature_weights: call.weights(1, input)?,
        time_weights: call.weights(2, input)?,
        bias: call.optional(3)?,
        state: call.input(STATE)?,
        layout: SvdfState::FirstIsStale,
        rank: call.binder.size("rank", options.rank)?,
        activation: call.function(activation)?,
    };
    let [output, state] = call.binder.svdf(svdf, result)?;
    call.update(STATE, state)?;
    call.finish(&[output])
}
