//! The builder's operations that have several results: LSTMs and the last stage of a detector.

use super::ModelBuilder;
use crate::error::Error;
use crate::model::operation::{
    DetectionOptions, DetectionPostprocess, Lstm, Lstm16, LstmGate, LstmProjection,
};
use crate::model::{OperandId, Quantization, UnaryFunction};

/// What an LSTM carries from one time step to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LstmState {
    /// The last output, `[batch, outputs]`.
    pub output: OperandId,
    /// The cell state, `[batch, cells]`.
    pub cell: OperandId,
}

impl LstmState {
    /// The state that these two tensors hold.
    pub const fn new(output: OperandId, cell: OperandId) -> Self {
        Self { output, cell }
    }
}

/// The results of [`ModelBuilder::lstm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LstmOutputs {
    /// The output of every time step, in the input's order of axes.
    pub sequence: OperandId,
    /// The state after the last time step.
    pub state: LstmState,
}

/// The weights and the parameters of an LSTM. Each method sets one and returns the options.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct LstmOptions {
    input_gate: Option<LstmGate>,
    other_gates: [LstmGate; 3],
    projection: Option<LstmProjection>,
    time_major: bool,
    activation: UnaryFunction,
    cell_clip: Option<f32>,
    hidden: Option<Quantization>,
}

impl LstmOptions {
    /// An LSTM with these gates. Without an input gate, that is 1 minus the forget gate.
    pub fn new(
        input_gate: impl Into<Option<LstmGate>>,
        forget_gate: LstmGate,
        cell_gate: LstmGate,
        output_gate: LstmGate,
    ) -> Self {
        Self {
            input_gate: input_gate.into(),
            other_gates: [forget_gate, cell_gate, output_gate],
            projection: None,
            time_major: false,
            activation: UnaryFunction::Tanh,
            cell_clip: None,
            hidden: None,
        }
    }

    /// Maps the cells to another number of outputs.
    pub fn projection(self, projection: LstmProjection) -> Self {
        Self { projection: Some(projection), ..self }
    }

    /// Whether the input is `[time, batch, inputs]`, rather than `[batch, time, inputs]`.
    pub fn time_major(self, time_major: bool) -> Self {
        Self { time_major, ..self }
    }

    /// The function of the cell gate and of the cell state in a float LSTM. The default is tanh.
    pub fn activation(self, activation: UnaryFunction) -> Self {
        Self { activation, ..self }
    }

    /// The bound on the size of the cell state.
    pub fn cell_clip(self, clip: f32) -> Self {
        Self { cell_clip: Some(clip), ..self }
    }

    /// The int8 form of a quantized LSTM's value before the projection. The default is the output's.
    pub fn hidden(self, hidden: Quantization) -> Self {
        Self { hidden: Some(hidden), ..self }
    }
}

/// The results of [`ModelBuilder::detection_postprocess`], with `n` rows: the most detections times
/// the classes of each. Rows that are not in use are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DetectionOutputs {
    /// Float32 `[batch, n, 4]`: top, left, bottom and right.
    pub boxes: OperandId,
    /// Int32 `[batch, n]`.
    pub classes: OperandId,
    /// Float32 `[batch, n]`.
    pub scores: OperandId,
    /// Int32 `[batch]`: how many detections there are.
    pub count: OperandId,
}

/// Operations with several results.
impl ModelBuilder {
    /// An LSTM over a sequence: float, or int8 with an int16 cell state whose scale is a power of
    /// two from 2^-15 to 2^-9.
    ///
    /// To carry the state from run to run, make it with [`state`](Self::state) and hand the new one
    /// to [`keep_state`](Self::keep_state).
    pub fn lstm(
        &mut self,
        input: OperandId,
        state: LstmState,
        options: LstmOptions,
    ) -> Result<LstmOutputs, Error> {
        let (output, cell) =
            (self.result_like(state.output, None)?, self.result_like(state.cell, None)?);
        let [forget_gate, cell_gate, output_gate] = options.other_gates;
        let operation = Lstm {
            input,
            time_major: options.time_major,
            output_state: state.output,
            cell_state: state.cell,
            input_gate: options.input_gate,
            forget_gate,
            cell_gate,
            output_gate,
            projection: options.projection,
            activation: options.activation,
            cell_clip: options.cell_clip,
            hidden: options.hidden.or(output.quantization()),
        };
        let types = [output.clone(), output, cell];
        let results = self.push_many("UNIDIRECTIONAL_SEQUENCE_LSTM", operation.into(), &types)?;
        Ok(LstmOutputs { sequence: results[0], state: LstmState::new(results[1], results[2]) })
    }

    /// One time step of NNAPI's `QUANTIZED_16BIT_LSTM`, with the input, forget, cell and output gate.
    ///
    /// The input `[batch, inputs]` and the output are uint8 with scale 1/128 and zero point 128, and
    /// the cell state is int16 with scale 2^-11. All matrices are uint8, with the same quantization.
    /// As in NNAPI, a gate's recurrent and input matrix are joined in that order, and multiply the
    /// input and the last output joined in that order.
    pub fn lstm_16bit(
        &mut self,
        input: OperandId,
        state: LstmState,
        gates: [LstmGate; 4],
    ) -> Result<LstmState, Error> {
        let operation = Lstm16 { input, output_state: state.output, cell_state: state.cell, gates };
        let types = [Lstm16::CELL, Lstm16::OUTPUT];
        let results = self.push_many("QUANTIZED_16BIT_LSTM", operation.into(), &types)?;
        Ok(LstmState::new(results[1], results[0]))
    }

    /// The last stage of a single-shot detector: decodes boxes and suppresses those that overlap.
    ///
    /// `deltas` is `[batch, anchors, 4 or more]`, `scores` is `[batch, anchors, classes]`, and
    /// `anchors` is `[anchors, 4]`, as centre y, centre x, height and width.
    pub fn detection_postprocess(
        &mut self,
        deltas: OperandId,
        scores: OperandId,
        anchors: OperandId,
        options: DetectionOptions,
    ) -> Result<DetectionOutputs, Error> {
        let operation = DetectionPostprocess { deltas, scores, anchors, options }.into();
        let results =
            self.push_many("DETECTION_POSTPROCESS", operation, &DetectionPostprocess::RESULTS)?;
        let [boxes, classes, scores, count] = std::array::from_fn(|index| results[index]);
        Ok(DetectionOutputs { boxes, classes, scores, count })
    }
}
