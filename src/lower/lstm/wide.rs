//! 16-bit tensors, and the product that gives them.

use bytes::Bytes;
use hexbridge_graph::{Input, Op, Output, Padding, Range, Shape};

use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Plain, Quantized, decline, movement};
use crate::model::OperandId;

/// The codes on either side of zero.
pub(super) const CODES: f32 = 32768.0;

/// The step at which the tangent and the logistic function read a gate.
pub(super) const GATE_STEP: f32 = 8.0 / CODES;

/// The nodes for whole cells take them in multiples of this.
pub(super) const CELL_BLOCK: usize = 16;

/// int16 codes that mean `code * step`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wide {
    pub data: Input,
    pub shape: Shape,
    pub step: f32,
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Add,
    Sub,
    Mul,
}

pub(super) fn range(b: &mut Builder, step: f32) -> [Input; 2] {
    b.range(Range::new(-CODES * step, CODES * step))
}

impl Wide {
    /// An int16 operand, constant or not.
    pub fn operand(b: &mut Builder, id: OperandId) -> Lowered<Self> {
        let Plain { data, shape } = b.plain(id)?;
        Ok(Self { data, shape, step: b.operand(id).ty.channel_scale(0) })
    }

    pub fn scalar(b: &mut Builder, code: i16, step: f32) -> Self {
        Self { data: b.constant([1; 4], code.to_le_bytes().to_vec()), shape: [1; 4], step }
    }

    /// Appends a node that gives codes of `step`.
    pub fn node(b: &mut Builder, op: Op, inputs: &[Input], shape: Shape, step: f32) -> Self {
        Self {
            data: b.node(op, Padding::Na, inputs, &Output::with_range(shape, 2)).output(0),
            shape,
            step,
        }
    }

    pub fn plain(self) -> Plain {
        Plain { data: self.data, shape: self.shape }
    }

    /// Codes, minimum and maximum.
    pub fn triple(self, b: &mut Builder) -> [Input; 3] {
        let [min, max] = range(b, self.step);
        [self.data, min, max]
    }

    /// The tangent or the logistic function.
    pub fn squash(self, b: &mut Builder, op: Op) -> Self {
        let inputs = self.triple(b);
        Self::node(b, op, &inputs, self.shape, 1.0 / CODES)
    }

    /// A sum, difference or product, saturated. Either side may be broadcast.
    pub fn combine(self, b: &mut Builder, operator: Operator, other: Self, step: f32) -> Self {
        let [node, on_floats] = match operator {
            Operator::Add => [Op::QuantizedAdd_16, Op::Add_f],
            Operator::Sub => [Op::QuantizedSub_16, Op::Sub_f],
            Operator::Mul => [Op::QuantizedMul_16, Op::Mul_f],
        };
        if !b.has(node) {
            let [x, y] = [self, other].map(|operand| operand.values(b));
            let result = b.combine(on_floats, x, y);
            return Self::of_values(b, result, step);
        }
        let ranges = [self.step, other.step, step].map(|step| range(b, step));
        let inputs = [&[self.data, other.data], ranges.as_flattened()].concat();
        let shape = std::array::from_fn(|axis| self.shape[axis].max(other.shape[axis]));
        Self::node(b, node, &inputs, shape, step)
    }

    /// The codes that are nearest to float `values`, saturated.
    pub fn of_values(b: &mut Builder, values: Plain, step: f32) -> Self {
        let [min, max] = range(b, step);
        Self::node(b, Op::Quantize_16, &[values.data, min, max], values.shape, step)
    }

    /// What the codes stand for, as floats.
    fn values(self, b: &mut Builder) -> Plain {
        let inputs = self.triple(b);
        b.node32(Op::Dequantize_16, Padding::Na, &inputs, self.shape)
    }

    /// The codes themselves, as floats.
    pub fn codes_as_floats(self, b: &mut Builder) -> Plain {
        Self { step: 1.0, ..self }.values(b)
    }

    /// Cut to `depth`, or padded to it with zeros.
    pub fn with_depth(self, b: &mut Builder, depth: usize) -> Self {
        let [_, _, rows, own] = self.shape;
        if own == depth {
            return self;
        }
        if own < depth {
            let ([data, min, max], shape) = (self.triple(b), [1, 1, rows, depth]);
            let amounts = [[0, 0], [0, 0], [0, 0], [0, depth - own]];
            if !b.has(Op::QuantizedPad_16) {
                let values = self.values(b);
                let padded = movement::pad(b, values.into(), amounts, 0.0);
                return Self::of_values(b, padded.plain(), self.step);
            }
            let pads = b.size_pairs(&amounts);
            return Self::node(b, Op::QuantizedPad_16, &[data, min, max, pads], shape, self.step);
        }
        self.part(b, [0, 0], [rows, depth])
    }

    /// So many rows and columns, from `start` on.
    pub fn part(self, b: &mut Builder, start: [usize; 2], [rows, columns]: [usize; 2]) -> Self {
        let ([data, min, max], shape) = (self.triple(b), [1, 1, rows, columns]);
        if shape == self.shape {
            return self;
        }
        let inputs = [data, b.sizes(&[0, 0, start[0], start[1]]), b.sizes(&shape), min, max];
        Self::node(b, Op::QuantizedSlice_16, &inputs, shape, self.step)
    }

    /// The cell state that follows this one, given the sums of the input, forget and cell gates, side by side.
    pub fn updated_by(self, b: &mut Builder, sums: Self) -> Self {
        let ([state, min, max], [sums, sum_min, sum_max]) = (self.triple(b), sums.triple(b));
        let [input, forget, candidate] = [0, 1, 2].map(|gate| gate * self.shape[3]);
        let config = b.sizes(&[self.shape[3], 0, 0, candidate, 0, input, 0, forget]);
        let inputs = [config, sums, state, sum_min, min, sum_max, max];
        Self::node(b, Op::QuantizedLstmInput_16x16to16, &inputs, self.shape, self.step)
    }
}

/// The stored elements of weights, which the product needs before the graph runs.
pub(super) fn constant<'a, T: bytemuck::Pod>(b: &Builder<'a>, id: OperandId) -> Lowered<&'a [T]> {
    match b.operand(id).constant() {
        Some(values) => Ok(values),
        None => decline!(
            NotConstant,
            "its weights are computed, and a quantized LSTM on the DSP needs constant ones"
        ),
    }
}

/// Weights and bias in the graph, for any number of products.
pub(super) struct Dense {
    weights: Quantized,
    bias: Input,
}

impl Dense {
    /// The product has vector code only for multiples of these rows and columns, and is 60 times slower without.
    pub const VECTOR_SHAPE: [usize; 2] = [8, 64];

    /// A matrix of `shape`, `[inputs, outputs]`, in which all that `rows` leave out is zero.
    /// Each row is an output's index, its codes and its bias, in steps of the products. The codes are
    /// those of `matrices`.
    pub fn new<R: Iterator<Item = u8>>(
        b: &mut Builder,
        matrices: &[OperandId],
        [depth, columns]: [usize; 2],
        coding: Coding,
        rows: impl Iterator<Item = (usize, R, i32)> + Clone,
    ) -> Self {
        let mut biases = vec![0; columns];
        rows.clone().for_each(|(column, _, bias)| biases[column] = bias);
        let first = b.operand(matrices[0]).shape();
        let codes =
            b.remember("dense", matrices, &[first[0], depth, columns, coding.zero.into()], || {
                let mut codes = vec![coding.zero; depth * columns];
                for (column, row, _) in rows {
                    codes[column..]
                        .iter_mut()
                        .step_by(columns)
                        .zip(row)
                        .for_each(|(slot, code)| *slot = code);
                }
                Bytes::from(codes)
            });
        Self {
            weights: b.constant8([1, 1, depth, columns], codes, coding),
            bias: b.ints([1, 1, 1, columns], &biases),
        }
    }

    /// The sums for each row of `x`, in steps of `step` or, if that is finer, of the products.
    pub fn apply(&self, b: &mut Builder, x: Quantized, step: f32) -> Wide {
        let (weights, [_, _, depth, columns]) = (self.weights, self.weights.shape);
        let x = b.pad(x, [[0, 0], [0, 0], [0, 0], [0, depth - x.shape[3]]]);
        let product = x.coding.step * weights.coding.step;
        let step = step.max(product);
        let ([bias_min, bias_max], [min, max]) =
            (b.range(Range::from_step_i32(product)), range(b, step));
        let inputs = [
            x.data,
            weights.data,
            x.min,
            x.max,
            weights.min,
            weights.max,
            self.bias,
            bias_min,
            bias_max,
            min,
            max,
        ];
        Wide::node(
            b,
            Op::QuantizedMatMul_8x8p32to16,
            &inputs,
            [1, 1, x.shape[0] * x.shape[2], columns],
            step,
        )
    }
}
