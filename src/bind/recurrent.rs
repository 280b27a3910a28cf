//! Plain recurrent layers, unrolled, and what makes any recurrent layer bidirectional.

use super::Binder;
use super::decompositions::OperandResult;
use crate::model::operation::{Concat, FullyConnected};
use crate::model::{Activation, BinaryFunction, DataType, ModelError, OperandId, UnaryFunction};

/// `[time, batch, features]` if `time_major`, else `[batch, time, features]`.
#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    pub data: OperandId,
    pub time_major: bool,
}

/// On floats: the next state is `activation(input_weights * x + recurrent_weights * state + bias)`.
#[derive(Clone, Copy)]
pub(crate) struct Rnn {
    /// `[units, features]`.
    pub input_weights: OperandId,
    /// `[units, units]`.
    pub recurrent_weights: OperandId,
    /// `[units]`.
    pub bias: OperandId,
    /// `[batch, units]`.
    pub state: OperandId,
    pub activation: UnaryFunction,
}

impl Binder {
    /// Gives the states after all time steps, in the input's order of axes, and the last one.
    pub fn rnn(&mut self, input: Sequence, rnn: Rnn) -> Result<[OperandId; 2], ModelError> {
        let Rnn { input_weights, recurrent_weights, bias, mut state, activation } = rnn;
        let [_, _, features] = self.shape_array("input", input.data)?;
        let by_time = self.swap_unless_time_major(input)?;
        let [time_steps, batch, _] = self.shape_array("input", by_time)?;
        let [units, _] = self.shape_array("input matrix", input_weights)?;
        let float = self.element(by_time);
        let data_type = if float.data_type.is_float() { float.data_type } else { DataType::F32 };
        self.require_type(&[input.data], data_type)?;
        self.expect("input matrix", input_weights, data_type, &[units, features])?;
        self.expect("recurrent matrix", recurrent_weights, data_type, &[units, units])?;
        self.expect("state", state, data_type, &[batch, units])?;
        self.check_unrolled("the sequence", time_steps)?;
        let product = |input, weights, bias| FullyConnected {
            input,
            weights,
            bias,
            activation: Activation::None,
        };
        // One product for all time steps, which has no rows if there are none.
        let mut all = self.add(product(by_time, input_weights, Some(bias)), float.clone())?;
        if time_steps > 0 {
            let mut steps = self.split(all, 0, vec![batch; time_steps])?;
            for step in &mut steps {
                let from_state =
                    self.add(product(state, recurrent_weights, None), float.clone())?;
                let sum = self.binary(BinaryFunction::Add, *step, from_state)?;
                state = self.activate(sum, activation)?;
                *step = state;
            }
            all = self.add(Concat { inputs: steps, axis: 0 }, float)?;
        }
        let data = self.reshape(all, [time_steps, batch, units])?;
        Ok([self.swap_unless_time_major(Sequence { data, ..input })?, state])
    }

    fn swap_unless_time_major(&mut self, Sequence { data, time_major }: Sequence) -> OperandResult {
        if time_major { Ok(data) } else { self.transpose(data, [1, 0, 2]) }
    }

    /// What the forward and the backward layer of a bidirectional one read, in the order of their steps.
    ///
    /// If the layers have weights for an `auxiliary` input, both read it [beside](Self::side_by_side)
    /// the first. Otherwise it is the backward layer's whole input.
    pub fn bidirectional_inputs(
        &mut self,
        input: Sequence,
        auxiliary: Option<OperandId>,
        has_auxiliary_weights: bool,
    ) -> Result<[Sequence; 2], ModelError> {
        let [forward, backward] = match auxiliary {
            None if has_auxiliary_weights => {
                return Err(self.invalid("it has auxiliary weights but no auxiliary input"));
            }
            Some(_) if has_auxiliary_weights => [self.side_by_side(input.data, auxiliary)?; 2],
            _ => [input.data, auxiliary.unwrap_or(input.data)],
        };
        let backward = self.reverse_time(Sequence { data: backward, ..input })?;
        Ok([forward, backward].map(|data| Sequence { data, ..input }))
    }

    /// The outputs of a bidirectional layer, from those of its two layers. If they are `merged`, there is one.
    pub fn bidirectional_outputs(
        &mut self,
        [forward, backward]: [OperandId; 2],
        time_major: bool,
        merged: bool,
    ) -> Result<Vec<OperandId>, ModelError> {
        let backward = self.reverse_time(Sequence { data: backward, time_major })?;
        Ok(if merged {
            vec![self.side_by_side(forward, Some(backward))?]
        } else {
            vec![forward, backward]
        })
    }

    /// Joins features, or the matrices that multiply them, along the last axis.
    pub fn side_by_side(&mut self, first: OperandId, second: Option<OperandId>) -> OperandResult {
        let Some(second) = second else { return Ok(first) };
        let axis = self.axis(-1, self.shape(first).len())?;
        self.add(Concat { inputs: vec![first, second], axis }, self.element(first))
    }

    fn reverse_time(&mut self, Sequence { data, time_major }: Sequence) -> OperandResult {
        self.shape_array::<3>("input", data)?;
        self.reverse(data, usize::from(!time_major))
    }
}
