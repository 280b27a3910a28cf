//! Long short-term memory. State goes in and comes out as ordinary tensors.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::{DataType, Element, OperandId, Operands, Quantization, UnaryFunction};

/// The weights of one gate of an LSTM.
///
/// All are float, or else int8 matrices with an int32 bias and int16 peephole and layer-norm weights.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LstmGate {
    /// `[cells, inputs]`.
    pub input_weights: OperandId,
    /// `[cells, outputs]`.
    pub recurrent_weights: OperandId,
    /// `[cells]`.
    pub bias: OperandId,
    /// `[cells]`, the weights of the cell state. The cell gate has none.
    pub peephole: Option<OperandId>,
    /// `[cells]`, the weights after normalizing the gate's sum.
    pub layer_norm: Option<OperandId>,
    /// The step of the gate's 16-bit sum in a quantized LSTM. Without layer norm it must be 2^-12.
    pub sum_scale: f32,
}

impl LstmGate {
    /// A gate without peephole and layer norm.
    pub const fn new(
        input_weights: OperandId,
        recurrent_weights: OperandId,
        bias: OperandId,
    ) -> Self {
        Self {
            input_weights,
            recurrent_weights,
            bias,
            peephole: None,
            layer_norm: None,
            sum_scale: 1.0 / 4096.0,
        }
    }

    fn inputs_mut(&mut self) -> impl Iterator<Item = &mut OperandId> {
        let required = [&mut self.input_weights, &mut self.recurrent_weights, &mut self.bias];
        required.into_iter().chain(&mut self.peephole).chain(&mut self.layer_norm)
    }
}

/// The matrix that maps an LSTM's cells to its outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LstmProjection {
    /// `[outputs, cells]`.
    pub weights: OperandId,
    /// `[outputs]`.
    pub bias: Option<OperandId>,
    /// The bound on the size of the result.
    pub clip: Option<f32>,
}

impl LstmProjection {
    /// A projection without bias and clip.
    pub const fn new(weights: OperandId) -> Self {
        Self { weights, bias: None, clip: None }
    }
}

/// A float LSTM, or an int8 one with an int16 cell state, over a sequence.
/// The results are the outputs of all time steps, the last output and the last cell state.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lstm {
    /// `[time, batch, inputs]` if `time_major`, else `[batch, time, inputs]`.
    pub input: OperandId,
    pub time_major: bool,
    /// `[batch, outputs]`.
    pub output_state: OperandId,
    /// `[batch, cells]`.
    pub cell_state: OperandId,
    /// Without one, the input gate is 1 minus the forget gate.
    pub input_gate: Option<LstmGate>,
    pub forget_gate: LstmGate,
    pub cell_gate: LstmGate,
    pub output_gate: LstmGate,
    pub projection: Option<LstmProjection>,
    /// Of the cell gate and of the cell state. A quantized LSTM has `Tanh`.
    pub activation: UnaryFunction,
    pub cell_clip: Option<f32>,
    /// The int8 form of a quantized LSTM's value before the projection.
    pub hidden: Option<Quantization>,
}

impl Lstm {
    /// In the order input, forget, cell, output.
    pub fn gates(&self) -> impl Iterator<Item = &LstmGate> {
        self.input_gate.iter().chain([&self.forget_gate, &self.cell_gate, &self.output_gate])
    }

    fn check_quantized(&self, operands: &Operands) -> Result<(), String> {
        require!(
            self.activation == UnaryFunction::Tanh,
            "a quantized LSTM's activation must be tanh"
        );
        let hidden = self.hidden.ok_or("a quantized LSTM needs the scale of its hidden value")?;
        let sums = self.gates().map(|gate| Quantization::new(gate.sum_scale, 0));
        for quantization in sums.chain([hidden]) {
            let ty = Element::quantized(DataType::I8, quantization).shaped([]);
            ty.validate_encoding().map_err(|reason| format!("an intermediate value {reason}"))?;
        }
        let cell = operands[self.cell_state].ty.channel_scale(0);
        let exponent = cell.log2().round();
        require!(
            (-15.0..=-9.0).contains(&exponent) && (cell.log2() - exponent).abs() < 1e-3,
            "the cell state has scale {cell}; expected a power of two from 2^-15 to 2^-9"
        );
        Ok(())
    }
}

impl Signature for Lstm {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        let mut inputs = vec![&mut self.input, &mut self.output_state, &mut self.cell_state];
        let gates = self.input_gate.iter_mut().chain([
            &mut self.forget_gate,
            &mut self.cell_gate,
            &mut self.output_gate,
        ]);
        inputs.extend(gates.flat_map(LstmGate::inputs_mut));
        if let Some(LstmProjection { weights, bias, .. }) = &mut self.projection {
            inputs.extend([weights].into_iter().chain(bias));
        }
        inputs
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [sequence, last_output, last_cell] = checks::results(results)?;
        let [outer, inner, inputs] = checks::sizes("input", &operands[self.input])?;
        let batch = if self.time_major { inner } else { outer };
        let [cells, outputs] =
            checks::sizes("recurrent matrix", &operands[self.forget_gate.recurrent_weights])?;
        require!(inputs.min(cells).min(outputs) > 0, "it has no inputs, cells or outputs");
        let quantized = sequence.data_type != DataType::F32;
        let [narrow, wide, bias] = if quantized {
            [DataType::I8, DataType::I16, DataType::I32]
        } else {
            [DataType::F32; 3]
        };
        let expect = |role: &str, id: Option<OperandId>, data_type: DataType, shape: &[usize]| {
            id.map_or(Ok(()), |id| check_operand(operands, role, id, data_type, shape))
        };
        expect("input", Some(self.input), narrow, &[outer, inner, inputs])?;
        expect("output state", Some(self.output_state), narrow, &[batch, outputs])?;
        expect("cell state", Some(self.cell_state), wide, &[batch, cells])?;
        for gate in self.gates() {
            expect("input matrix", Some(gate.input_weights), narrow, &[cells, inputs])?;
            expect("recurrent matrix", Some(gate.recurrent_weights), narrow, &[cells, outputs])?;
            expect("bias", Some(gate.bias), bias, &[cells])?;
            expect("peephole", gate.peephole, wide, &[cells])?;
            expect("layer norm", gate.layer_norm, wide, &[cells])?;
            require!(
                gate.layer_norm.is_some() == self.forget_gate.layer_norm.is_some(),
                "only some gates have layer norm"
            );
        }
        require!(self.cell_gate.peephole.is_none(), "the cell gate has a peephole");
        match self.projection {
            Some(projection) => {
                expect("projection", Some(projection.weights), narrow, &[outputs, cells])?;
                expect("projection bias", projection.bias, bias, &[outputs])?;
            }
            None => require!(
                cells == outputs,
                "{cells} cells need a projection to give {outputs} outputs"
            ),
        }
        for clip in
            self.cell_clip.into_iter().chain(self.projection.and_then(|projection| projection.clip))
        {
            require!(clip > 0.0, "a clip is {clip}; expected a number above zero");
        }
        checks::same_element(&operands[self.output_state], sequence)?;
        checks::same_element(&operands[self.output_state], last_output)?;
        checks::same_element(&operands[self.cell_state], last_cell)?;
        if quantized {
            self.check_quantized(operands)?;
        }
        Ok(vec![vec![outer, inner, outputs], vec![batch, outputs], vec![batch, cells]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        let matrix = operands[self.forget_gate.input_weights].shape();
        (matrix[0] + matrix[1]).saturating_mul(4)
    }
}

/// One time step of NNAPI's `QUANTIZED_16BIT_LSTM`. The results are the cell state and the output.
///
/// The input and the output are uint8 with scale 1/128 and zero point 128; the cell state is int16
/// with scale 2^-11. All matrices are uint8 with one scale and zero point.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lstm16 {
    /// `[batch, inputs]`.
    pub input: OperandId,
    /// `[batch, cells]`.
    pub output_state: OperandId,
    /// `[batch, cells]`.
    pub cell_state: OperandId,
    /// Input, forget, cell and output gate, without peephole and layer norm.
    pub gates: [LstmGate; 4],
}

impl Lstm16 {
    pub const OUTPUT: Element =
        Element::quantized(DataType::U8, Quantization::new(1.0 / 128.0, 128));
    pub const CELL: Element = Element::quantized(DataType::I16, Quantization::new(1.0 / 2048.0, 0));
}

impl Signature for Lstm16 {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        let data = [&mut self.input, &mut self.output_state, &mut self.cell_state];
        data.into_iter().chain(self.gates.iter_mut().flat_map(LstmGate::inputs_mut)).collect()
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [cell, output] = checks::results(results)?;
        let [batch, inputs] = checks::sizes("input", &operands[self.input])?;
        let [_, cells] = checks::sizes("cell state", &operands[self.cell_state])?;
        require!(inputs.min(cells) > 0, "it has no inputs or cells");
        let element = |id: OperandId| &operands[id].ty.element;
        let narrow = [element(self.input), element(self.output_state), output]
            .map(|found| (found, Self::OUTPUT));
        for (found, expected) in narrow
            .into_iter()
            .chain([element(self.cell_state), cell].map(|found| (found, Self::CELL)))
        {
            require!(
                *found == expected,
                "an input, output or state is {found}; expected {expected}"
            );
        }
        checks::has_shape("output state", &operands[self.output_state], &[batch, cells])?;
        checks::has_shape("cell state", &operands[self.cell_state], &[batch, cells])?;
        for gate in &self.gates {
            for (matrix, row) in [(gate.input_weights, inputs), (gate.recurrent_weights, cells)] {
                check_operand(operands, "matrix", matrix, DataType::U8, &[cells, row])?;
                require!(
                    element(matrix) == element(self.gates[0].input_weights),
                    "the matrices differ in quantization"
                );
            }
            check_operand(operands, "bias", gate.bias, DataType::I32, &[cells])?;
            require!(
                gate.peephole.or(gate.layer_norm).is_none(),
                "this LSTM has no peepholes or layer norm"
            );
        }
        Ok(vec![vec![batch, cells]; 2])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        (operands[self.input].shape()[1] + operands[self.cell_state].shape()[1]).saturating_mul(4)
    }
}

fn check_operand(
    operands: &Operands,
    role: &str,
    id: OperandId,
    data_type: DataType,
    shape: &[usize],
) -> Result<(), String> {
    let operand = &operands[id];
    checks::has_type(role, operand, data_type)?;
    require!(
        data_type.size() == 4 || operand.ty.quantization().is_some(),
        "{} is {}; expected one scale",
        label(role, operand),
        operand.ty.element
    );
    checks::has_shape(role, operand, shape)
}
