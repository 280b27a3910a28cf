//! The RNNs and SVDF. They take their state as an input, and give the next as an output.

use super::Decoded;
use crate::bind::{Rnn, Sequence, Svdf, SvdfState};
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::row::{FLOATS, Row, row};
use crate::front::nnapi::signature::Slot::{self, Data, Flag, Int, Optional, Times};
use crate::model::{OperandId, UnaryFunction};

pub(super) const ROWS: &[Row] = &[
    row(BIDIRECTIONAL_SEQUENCE_RNN, FLOATS, &[Times(12, &Data), Int, Flag, Flag], bidirectional)
        .outputs(ONE_TO_FOUR),
    row(RNN, FLOATS, &[Times(5, &Data), Int], one_time_step).outputs(&[Data, Data]),
    row(SVDF, FLOATS, &[Times(5, &Data), Int, Int], svdf).outputs(&[Data, Data]),
    row(UNIDIRECTIONAL_SEQUENCE_RNN, FLOATS, &[Times(5, &Data), Int, Int], sequence)
        .outputs(&[Data, Optional, Data]),
];

const ONE_TO_FOUR: &[Slot] = &[Data, Optional, Data, Optional, Data, Optional, Data];

fn layer(
    [input_weights, recurrent_weights, bias, state]: [OperandId; 4],
    activation: UnaryFunction,
) -> Rnn {
    Rnn { input_weights, recurrent_weights, bias, state, activation }
}

fn read_layer(c: &mut Cursor) -> Read<Rnn> {
    Ok(layer(c.several(Cursor::tensor)?, c.recurrent_activation()?))
}

fn one_time_step(c: &mut Cursor) -> Decoded {
    let (input, rnn) = (c.tensor()?, read_layer(c)?);
    let [batch, features] = c.sizes("input", input)?;
    let data = c.binder().reshape(input, [1, batch, features])?;
    let [states, last] = c.binder().rnn(Sequence { data, time_major: true }, rnn)?;
    Ok(vec![last, c.binder().squeeze(states, &[0])?])
}

fn sequence(c: &mut Cursor) -> Decoded {
    let (data, rnn, time_major) = (c.tensor()?, read_layer(c)?, c.int()?);
    if !matches!(time_major, 0 | 1) {
        return Err(c.invalid(format!("timeMajor is {time_major}; expected 0 or 1")));
    }
    Ok(c.binder().rnn(Sequence { data, time_major: time_major == 1 }, rnn)?.into())
}

fn bidirectional(c: &mut Cursor) -> Decoded {
    let (data, layers) = (c.tensor()?, [c.several(Cursor::tensor)?, c.several(Cursor::tensor)?]);
    let [auxiliary, auxiliary_weights @ ..] = c.several::<_, 3>(Cursor::optional)?;
    let (activation, [time_major, merged]) = (c.recurrent_activation()?, c.several(Cursor::flag)?);
    c.check_bidirectional_outputs(merged, 2)?;
    let (binder, has_weights) = (c.binder(), auxiliary_weights.iter().any(Option::is_some));
    let inputs =
        binder.bidirectional_inputs(Sequence { data, time_major }, auxiliary, has_weights)?;
    let mut bind = |direction: usize| {
        let rnn = layer(layers[direction], activation);
        let input_weights = binder.side_by_side(rnn.input_weights, auxiliary_weights[direction])?;
        binder.rnn(inputs[direction], Rnn { input_weights, ..rnn })
    };
    let ([forward, forward_state], [backward, backward_state]) = (bind(0)?, bind(1)?);
    let mut results = binder.bidirectional_outputs([forward, backward], time_major, merged)?;
    results.extend([forward_state, backward_state]);
    Ok(results)
}

fn svdf(c: &mut Cursor) -> Decoded {
    let svdf = Svdf {
        input: c.tensor()?,
        feature_weights: c.tensor()?,
        time_weights: c.tensor()?,
        bias: c.optional()?,
        state: c.tensor()?,
        layout: SvdfState::LastIsFree,
        rank: c.size("rank")?,
        activation: c.recurrent_activation()?,
    };
    let result = c.output(1);
    let [output, state] = c.binder().svdf(svdf, result)?;
    Ok(vec![state, output])
}
