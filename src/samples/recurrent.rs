//! Samples of the RNNs and of SVDF. Their tensors are made in the order in which both formats take them.

use super::Argument::{Flags, Ints};
use super::Field::{Byte, Int};
use super::Sample;
use super::builder::SampleBuilder;
use super::call::{options, parameters, skipped};
use super::lstm::TANH;
use crate::bind::{Binder, Rnn, Sequence, Svdf, SvdfState};
use crate::error::Error;
use crate::model::{Activation, DataType, ModelError, OperandId, UnaryFunction};

/// `[time, batch, features]`.
const SEQUENCE: &[usize] = &[3, 2, 16];

fn layer_operands(s: &mut SampleBuilder) -> Result<[OperandId; 4], Error> {
    Ok([s.weights(&[8, 16])?, s.weights(&[8, 8])?, s.bias(8)?, s.state(s.ty(&[2, 8], 1.0))?])
}

fn layer(
    binder: &mut Binder,
    data: OperandId,
    operands: &[OperandId],
) -> Result<OperandId, ModelError> {
    let [input_weights, recurrent_weights, bias, state] = std::array::from_fn(|at| operands[at]);
    let rnn =
        Rnn { input_weights, recurrent_weights, bias, state, activation: UnaryFunction::Tanh };
    Ok(binder.rnn(Sequence { data, time_major: true }, rnn)?[0])
}

fn one_way(name: &'static str, shape: &'static [usize]) -> Sample {
    Sample::on(shape, name, move |s, x| {
        let [for_input, for_state, bias, state] = layer_operands(s)?;
        s.b.decompose(name, [x, for_input, for_state, bias, state], |binder, [x, operands @ ..]| {
            let sequence = binder.reshape_inferring(x, &[-1, 2, 16])?;
            let states = layer(binder, sequence, &operands)?;
            binder.reshape(states, [&shape[..shape.len() - 1], &[8]].concat())
        })
    })
}

fn bidirectional(s: &mut SampleBuilder, x: OperandId) -> Result<OperandId, Error> {
    let operands = [&[x][..], &layer_operands(s)?, &layer_operands(s)?].concat();
    let operands: [_; 9] = std::array::from_fn(|at| operands[at]);
    // The auxiliary input and its weights.
    s.omit(3);
    s.b.decompose("BIDIRECTIONAL_SEQUENCE_RNN", operands, |binder, [data, operands @ ..]| {
        let [forward, backward] =
            binder.bidirectional_inputs(Sequence { data, time_major: true }, None, false)?;
        let states = [
            layer(binder, forward.data, &operands[..4])?,
            layer(binder, backward.data, &operands[4..])?,
        ];
        Ok(binder.bidirectional_outputs(states, true, true)?[0])
    })
}

fn svdf(s: &mut SampleBuilder, x: OperandId, layout: SvdfState) -> Result<OperandId, Error> {
    let (time_scale, state_scale) = (1.0 / 32768.0, 1.0 / 256.0);
    let for_features = s.weights(&[8, 16])?;
    let for_time = s.random_constant(s.wider_ty(DataType::I16, &[8, 5], time_scale))?;
    let bias = s.bias_with_scale(4, time_scale * state_scale)?;
    let state = s.state(s.wider_ty(DataType::I16, &[2, 40], state_scale))?;
    let (operands, result) = ([x, for_features, for_time, bias, state], s.ty(&[], 0.125).element);
    s.b.decompose(
        "SVDF",
        operands,
        |binder, [input, feature_weights, time_weights, bias, state]| {
            let (bias, activation) = (Some(bias), UnaryFunction::Clamp(Activation::None));
            let svdf = Svdf {
                input,
                feature_weights,
                time_weights,
                bias,
                state,
                layout,
                rank: 2,
                activation,
            };
            Ok(binder.svdf(svdf, result)?[0])
        },
    )
}

pub(super) fn samples() -> Vec<Sample> {
    let (yes, tanh) = (Byte(1), Byte(TANH as i8));
    vec![
        one_way("RNN", &SEQUENCE[1..])
            .tflite(options(7, [tanh]))
            .nnapi(parameters([Ints(&[TANH])]).outputs(&[Some(0), Some(0)])),
        one_way("UNIDIRECTIONAL_SEQUENCE_RNN", SEQUENCE)
            .tflite(options(31, [yes, tanh]))
            .nnapi(parameters([Ints(&[TANH, 1])])),
        Sample::on(SEQUENCE, "BIDIRECTIONAL_SEQUENCE_RNN", bidirectional)
            .tflite(options(70, [yes, tanh, yes]))
            .nnapi(parameters([Ints(&[TANH]), Flags(&[true, true])])),
        Sample::on(&[2, 16], "SVDF", |s, x| svdf(s, x, SvdfState::FirstIsStale))
            .tflite(options(6, [Int(2)]))
            .nnapi(skipped()),
        Sample::on(&[2, 16], "SVDF with NNAPI's state", |s, x| svdf(s, x, SvdfState::LastIsFree))
            .tflite(skipped())
            .nnapi(parameters([Ints(&[2, 0])]).outputs(&[None, Some(0)])),
    ]
}
