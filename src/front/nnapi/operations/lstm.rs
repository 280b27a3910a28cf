//! The five LSTMs.

use bytes::Bytes;
use hexbridge_kernels::AlignedBytes;

use super::Decoded;
use crate::bind::Sequence;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::operand::OperandCode::{
    Quant8, Quant8Signed, Quant8Symmetric, Quant16Symmetric,
};
use crate::front::nnapi::row::{BIAS, FLOATS, Row, row};
use crate::front::nnapi::signature::Slot::{self, Data, Flag, Float, Int, Optional, Tensor, Times};
use crate::model::operation::{Lstm, Lstm16, LstmGate, LstmProjection};
use crate::model::{OperandId, Quantization, UnaryFunction, limits};

pub(super) const ROWS: &[Row] = &[
    row(BIDIRECTIONAL_SEQUENCE_LSTM, FLOATS, BIDIRECTIONAL_INPUTS, bidirectional).outputs(&[
        Data,
        Optional,
        Data,
        Optional,
        Times(3, &Data),
        Optional,
        Data,
    ]),
    row(LSTM, FLOATS, LSTM_INPUTS, one_time_step).outputs(&[Times(4, &Data)]),
    row(QUANTIZED_16BIT_LSTM, &[Quant8], LSTM_16_INPUTS, sixteen_bit)
        .outputs(&[INT16_TENSOR, Data]),
    row(QUANTIZED_LSTM, &[Quant8Signed], QUANTIZED_LSTM_INPUTS, quantized).outputs(&[
        Data,
        INT16_TENSOR,
        Data,
    ]),
    row(UNIDIRECTIONAL_SEQUENCE_LSTM, FLOATS, SEQUENCE_LSTM_INPUTS, sequence)
        .outputs(&[Data, Optional, Data, Data]),
];

const INT8_WEIGHTS: Slot = Tensor(&[Quant8Symmetric]);
const INT16_TENSOR: Slot = Tensor(&[Quant16Symmetric]);
const LSTM_INPUTS: &[Slot] = &[Times(20, &Data), Int, Float, Float, Optional, Times(4, &Data)];
const SEQUENCE_LSTM_INPUTS: &[Slot] = &[Times(20, &Data), Int, Float, Float, Flag, Times(4, &Data)];
const BIDIRECTIONAL_INPUTS: &[Slot] =
    &[Times(48, &Data), Int, Float, Float, Flag, Flag, Times(8, &Data)];
const LSTM_16_INPUTS: &[Slot] = &[Times(9, &Data), Times(4, &BIAS), INT16_TENSOR, Data];
#[rustfmt::skip]
const QUANTIZED_LSTM_INPUTS: &[Slot] = &[
    Data, Times(8, &INT8_WEIGHTS), Times(3, &INT16_TENSOR), Times(4, &BIAS), INT8_WEIGHTS, BIAS,
    Data, Times(5, &INT16_TENSOR), Times(6, &Float), Int, Float,
];

/// One operand for each of the input, forget, cell and output gate.
type PerGate = [Option<OperandId>; 4];

/// The seventeen inputs that all but the 16-bit LSTM have in this order, and the layer norms.
struct Weights {
    input_weights: PerGate,
    recurrent_weights: PerGate,
    peepholes: PerGate,
    biases: PerGate,
    projection: [Option<OperandId>; 2],
    layer_norms: PerGate,
}

impl Weights {
    /// Leaves the layer norms, which come later.
    fn read(c: &mut Cursor, optional: fn(&mut Cursor) -> Read<Option<OperandId>>) -> Read<Self> {
        Ok(Self {
            input_weights: c.several(optional)?,
            recurrent_weights: c.several(optional)?,
            peepholes: [optional(c)?, optional(c)?, None, optional(c)?],
            biases: c.several(optional)?,
            projection: c.several(optional)?,
            layer_norms: [None; 4],
        })
    }

    /// An execution decides which optional inputs there are. The DSP takes a float LSTM with any
    /// set of them, so the support query can answer for an LSTM that has none.
    ///
    /// This keeps only what every LSTM has, and the projection, which decides the output's size.
    fn drop_optional_inputs(&mut self) {
        [self.input_weights[0], self.recurrent_weights[0], self.biases[0]] = [None; 3];
        (self.peepholes, self.layer_norms, self.projection[1]) = ([None; 4], [None; 4], None);
    }

    fn gate(&self, c: &Cursor, index: usize) -> Read<LstmGate> {
        let parts = (self.input_weights[index], self.recurrent_weights[index], self.biases[index]);
        let (Some(input_weights), Some(recurrent_weights), Some(bias)) = parts else {
            let name = ["input", "forget", "cell", "output"][index];
            return Err(c.invalid(format!("the {name} gate lacks a matrix or its bias")));
        };
        let gate = LstmGate::new(input_weights, recurrent_weights, bias);
        Ok(LstmGate {
            peephole: self.peepholes[index],
            layer_norm: self.layer_norms[index],
            ..gate
        })
    }

    /// A float LSTM with tanh over a time-major sequence, for the caller to adjust.
    fn lstm(
        &self,
        c: &Cursor,
        input: OperandId,
        [output_state, cell_state]: [OperandId; 2],
        clips: [f32; 2],
    ) -> Read<Lstm> {
        if !clips.iter().all(|&clip| clip >= 0.0) {
            return Err(c.invalid(format!("the clips are {clips:?}; expected 0 or more")));
        }
        let [cell_clip, clip] = clips.map(|clip| (clip > 0.0).then_some(clip));
        let projection = match self.projection {
            [None, Some(_)] => return Err(c.invalid("it has a projection bias but no projection")),
            [weights, bias] => weights.map(|weights| LstmProjection { weights, bias, clip }),
        };
        let gate = |index| self.gate(c, index);
        let parts = [self.input_weights, self.recurrent_weights, self.biases, self.layer_norms];
        let has_input_gate = parts.iter().any(|gates| gates[0].is_some());
        let lstm = Lstm {
            input,
            time_major: true,
            output_state,
            cell_state,
            input_gate: has_input_gate.then(|| gate(0)).transpose()?,
            forget_gate: gate(1)?,
            cell_gate: gate(2)?,
            output_gate: gate(3)?,
            projection,
            activation: UnaryFunction::Tanh,
            cell_clip,
            hidden: None,
        };
        let differs = |gate: LstmGate| gate.peephole.is_some() != self.peepholes[1].is_some();
        if lstm.input_gate.is_some_and(differs) || differs(lstm.output_gate) {
            return Err(c.invalid("only some gates have peepholes"));
        }
        Ok(lstm)
    }
}

fn read_float_lstm(c: &mut Cursor, over_sequence: bool) -> Read<Lstm> {
    let (input, mut weights) = (c.tensor()?, Weights::read(c, |c| c.optional_or_open())?);
    let (states, activation) = (c.several(Cursor::tensor)?, c.recurrent_activation()?);
    let (clips, time_major) = (c.several(Cursor::float)?, !over_sequence || c.flag()?);
    weights.layer_norms = c.several(Cursor::optional_or_open)?;
    if c.has_skipped_open {
        weights.drop_optional_inputs();
    }
    Ok(Lstm { activation, time_major, ..weights.lstm(c, input, states, clips)? })
}

/// Gives the outputs of all time steps, the last output and the last cell state.
fn bind(c: &mut Cursor, lstm: Lstm) -> Decoded {
    let [output, cell] = [lstm.output_state, lstm.cell_state].map(|id| c.binder().element(id));
    c.binder().add_many(lstm.into(), &[output.clone(), output, cell])
}

/// Binds a sequence of one time step. Gives the output state, the cell state and the output.
fn bind_one_time_step(c: &mut Cursor, lstm: Lstm) -> Decoded {
    let [batch, inputs] = c.sizes("input", lstm.input)?;
    let input = c.binder().reshape(lstm.input, [1, batch, inputs])?;
    let results = bind(c, Lstm { input, ..lstm })?;
    Ok(vec![results[1], results[2], c.binder().squeeze(results[0], &[0])?])
}

fn sequence(c: &mut Cursor) -> Decoded {
    let lstm = read_float_lstm(c, true)?;
    bind(c, lstm)
}

fn bidirectional(c: &mut Cursor) -> Decoded {
    let (data, read) = (c.tensor()?, |c: &mut Cursor| Weights::read(c, |c| c.optional_or_open()));
    let mut layers = [read(c)?, read(c)?];
    let states = [c.several(Cursor::tensor)?, c.several(Cursor::tensor)?];
    let auxiliary = c.optional()?;
    let auxiliary_weights: [PerGate; 2] =
        [c.several(Cursor::optional)?, c.several(Cursor::optional)?];
    let (activation, clips) = (c.recurrent_activation()?, c.several(Cursor::float)?);
    let [merged, time_major] = c.several(Cursor::flag)?;
    c.check_bidirectional_outputs(merged, 4)?;
    for (layer, for_auxiliary) in layers.iter_mut().zip(auxiliary_weights) {
        layer.layer_norms = c.several(Cursor::optional_or_open)?;
        for (own, further) in layer.input_weights.iter_mut().zip(for_auxiliary) {
            *own = own.map(|own| c.binder().side_by_side(own, further)).transpose()?;
        }
    }
    if c.has_skipped_open {
        layers.iter_mut().for_each(Weights::drop_optional_inputs);
    }
    let has_weights = auxiliary_weights.as_flattened().iter().any(Option::is_some);
    let inputs =
        c.binder().bidirectional_inputs(Sequence { data, time_major }, auxiliary, has_weights)?;
    let mut bind_layer = |direction: usize| {
        let lstm = layers[direction].lstm(c, inputs[direction].data, states[direction], clips)?;
        bind(c, Lstm { activation, time_major, ..lstm })
    };
    let (forward, backward) = (bind_layer(0)?, bind_layer(1)?);
    let sequences =
        c.binder().bidirectional_outputs([forward[0], backward[0]], time_major, merged)?;
    Ok([&sequences, &forward[1..], &backward[1..]].concat())
}

fn one_time_step(c: &mut Cursor) -> Decoded {
    let lstm = read_float_lstm(c, false)?;
    let gates = lstm.gates().count();
    let mut results = bind_one_time_step(c, lstm)?;
    // The first output is scratch memory: its size is specified, and its contents are not.
    let [batch, cells] = c.sizes("cell state", results[1])?;
    let scratch = c.output(0).shaped([batch, gates * cells]);
    limits::check_tensor("scratch", &scratch)?;
    let zeros = Bytes::from_owner(AlignedBytes::zeroed(scratch.byte_len())?);
    results.insert(0, c.binder().constant("", scratch, zeros)?);
    Ok(results)
}

fn quantized(c: &mut Cursor) -> Decoded {
    let (input, mut weights) = (c.tensor()?, Weights::read(c, |c| c.optional())?);
    let states = c.several(Cursor::tensor)?;
    weights.layer_norms = c.several(Cursor::optional)?;
    let (clips, sum_scales) = (c.several(Cursor::float)?, c.several::<_, 4>(Cursor::float)?);
    let (zero_point, scale) = (c.int()?, c.float()?);
    let mut lstm = weights.lstm(c, input, states, clips)?;
    let gates = [&mut lstm.forget_gate, &mut lstm.cell_gate, &mut lstm.output_gate].map(Some);
    for (gate, sum_scale) in [lstm.input_gate.as_mut()].into_iter().chain(gates).zip(sum_scales) {
        gate.into_iter().for_each(|gate| gate.sum_scale = sum_scale);
    }
    let Ok(zero_point) = i8::try_from(zero_point) else {
        return Err(c.invalid(format!("the hidden zero point is {zero_point}; expected an int8")));
    };
    // Android's reference subtracts this zero point, where the model adds it.
    lstm.hidden = Some(Quantization::new(scale, zero_point.saturating_neg().into()));
    if let Some(LstmProjection { weights, clip, .. }) = &mut lstm.projection {
        // It also counts the clip in steps of the weights, then applies it to the output's codes.
        let [from, to] =
            [*weights, lstm.output_state].map(|id| c.binder().operand(id).ty.channel_scale(0));
        let codes = clip.map(|clip| (clip / from).min(127.0).floor()).filter(|&codes| codes > 0.0);
        // The quarter step gives the same code whether a device rounds or truncates.
        *clip = codes.map(|codes| (codes + 0.25) * to);
    }
    bind_one_time_step(c, lstm)
}

fn sixteen_bit(c: &mut Cursor) -> Decoded {
    let (input, parts) = (c.tensor()?, c.several::<_, 12>(Cursor::tensor)?);
    let gates = [0, 1, 2, 3].map(|at| LstmGate::new(parts[at], parts[at + 4], parts[at + 8]));
    let (cell_state, output_state) = (c.tensor()?, c.tensor()?);
    let lstm = Lstm16 { input, output_state, cell_state, gates };
    c.binder().add_many(lstm.into(), &[Lstm16::CELL, Lstm16::OUTPUT])
}
