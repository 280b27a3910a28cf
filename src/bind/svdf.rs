//! A layer that filters in two steps: over the features of one input, then over the last results of that.

use super::{Binder, INT32};
use crate::model::operation::{AxisSlice, Cast, Concat, Convert, FullyConnected, Reduction};
use crate::model::{
    Activation, BinaryFunction, DataType, Element, ModelError, OperandId, Quantization,
    UnaryFunction,
};

/// On floats; or on 8-bit codes, with an int32 bias and symmetric codes as time weights and state.
#[derive(Clone, Copy)]
pub(crate) struct Svdf {
    /// `[batch, features]`.
    pub input: OperandId,
    /// `[filters, features]`.
    pub feature_weights: OperandId,
    /// `[filters, memory]`.
    pub time_weights: OperandId,
    /// `[filters / rank]`.
    pub bias: Option<OperandId>,
    /// `[batch, filters * memory]`: each filter's last results, oldest first.
    pub state: OperandId,
    pub layout: SvdfState,
    /// How many neighbouring filters add up to one output.
    pub rank: usize,
    pub activation: UnaryFunction,
}

/// A run reads one result fewer than a filter has places in the state.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SvdfState {
    /// As in TFLite: the first place has a result that is too old.
    FirstIsStale,
    /// As in NNAPI: the last place is not read, and is left as 0.
    LastIsFree,
}

impl Binder {
    /// Gives the output `[batch, filters / rank]` and the next state.
    pub fn svdf(&mut self, svdf: Svdf, result: Element) -> Result<[OperandId; 2], ModelError> {
        let Svdf {
            input,
            feature_weights: weights,
            time_weights,
            bias,
            state,
            layout,
            rank,
            activation,
        } = svdf;
        let [batch, features] = self.shape_array("input", input)?;
        let [filters, memory] = self.shape_array("time matrix", time_weights)?;
        let kept = self.element(state);
        self.expect(
            "feature matrix",
            weights,
            self.element(input).data_type,
            &[filters, features],
        )?;
        self.expect(
            "state",
            state,
            self.element(time_weights).data_type,
            &[batch, filters * memory],
        )?;
        if rank == 0 || memory == 0 || !filters.is_multiple_of(rank) {
            return Err(self.invalid(format!(
                "{filters} filters with a memory of {memory} do not make groups of rank {rank}"
            )));
        }
        let units = filters / rank;

        let newest = self.add(
            FullyConnected { input, weights, bias: None, activation: Activation::None },
            kept.clone(),
        )?;
        let newest = self.expand_dims(newest, -1)?;
        let history = self.reshape(state, [batch, filters, memory])?;
        let oldest = usize::from(layout == SvdfState::FirstIsStale);
        let older = self.slice_axis(history, 2, AxisSlice::new(oldest, memory - 1))?;
        let history = self.add(Concat { inputs: vec![older, newest], axis: 2 }, kept.clone())?;
        let next_state = match layout {
            SvdfState::FirstIsStale => history,
            SvdfState::LastIsFree => {
                let newer = self.slice_axis(history, 2, AxisSlice::new(1, memory - 1))?;
                let free = self.zeros("", kept.clone().shaped([batch, filters, 1]))?;
                self.add(Concat { inputs: vec![newer, free], axis: 2 }, kept)?
            }
        };
        let next_state = self.reshape(next_state, [batch, filters * memory])?;

        let ((history, history_step), (time_weights, weight_step)) =
            (self.in_steps("state", history)?, self.in_steps("time matrix", time_weights)?);
        let terms = self.binary(BinaryFunction::Mul, history, time_weights)?;
        let terms = self.reshape(terms, [batch, units, rank * memory])?;
        let mut sums = self.reduce(terms, Reduction::Sum, &[2], false, self.element(terms))?;
        if let Some(bias) = bias {
            self.expect("bias", bias, self.element(sums).data_type, &[units])?;
            let (bias, _) = self.in_steps("bias", bias)?;
            sums = self.binary(BinaryFunction::Add, sums, bias)?;
        }
        if self.element(sums) == INT32 {
            let codes =
                Element::quantized(DataType::I32, Quantization::new(history_step * weight_step, 0));
            let input = self.add(Cast::saturating(sums), codes)?;
            sums = self.add(Convert { input }, result)?;
        }
        Ok([self.activate(sums, activation)?, next_state])
    }

    /// Codes as plain int32, whose sums are exact, with their scale. Other numbers stay as they are.
    fn in_steps(&mut self, role: &str, id: OperandId) -> Result<(OperandId, f32), ModelError> {
        let element = self.element(id);
        match element.quantization() {
            Some(Quantization { scale, zero_point: 0 }) => {
                Ok((self.add(Cast::saturating(id), INT32)?, scale))
            }
            None if element.data_type.is_float() || element == INT32 => Ok((id, 1.0)),
            Some(_) | None => Err(self.invalid(format!(
                "the {role} is {element}; expected float, or one scale and zero point 0"
            ))),
        }
    }
}
