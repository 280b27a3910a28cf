//! 8-bit tensors with their ranges, and the nodes that every family needs for them.

use bytes::Bytes;
use hexbridge_graph::{Input, Op, Output, Padding, Range, Shape};

use super::builder::four_axes;
use super::movement::Moved;
use super::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::{Activation, DataType, OperandId, TensorType};

/// What the uint8 codes of a tensor on the DSP mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Coding {
    pub step: f32,
    pub zero: u8,
}

impl Coding {
    /// Of an 8-bit type whose first scale is its only one.
    pub fn of(ty: &TensorType) -> Self {
        let shift = if ty.data_type() == DataType::I8 { 128 } else { 0 };
        Self { step: ty.channel_scale(0), zero: (ty.zero_point() + shift) as u8 }
    }

    pub fn range(self) -> Range {
        Range::from_step(self.step, self.zero)
    }

    pub fn value(self, code: u8) -> f32 {
        (f32::from(code) - f32::from(self.zero)) * self.step
    }

    /// The code nearest to `value`, saturated.
    pub fn code(self, value: f32) -> u8 {
        ((value / self.step).round() + f32::from(self.zero)) as u8
    }

    /// The most steps between a code and zero.
    pub fn reach(self) -> f32 {
        f32::from(self.zero.max(255 - self.zero))
    }

    /// The lowest and the highest code that `activation` lets through.
    pub fn bounds(self, activation: Activation) -> [u8; 2] {
        <[f32; 2]>::from(activation.bounds()).map(|bound| self.code(bound))
    }
}

/// uint8 codes with a range that is constant. Range outputs are never wired through, since prepare
/// rewrites graphs that do so.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quantized {
    pub data: Input,
    pub min: Input,
    pub max: Input,
    pub shape: Shape,
    pub coding: Coding,
}

impl Quantized {
    /// Codes, minimum and maximum.
    pub fn triple(self) -> [Input; 3] {
        [self.data, self.min, self.max]
    }

    pub fn plain(self) -> Plain {
        Plain { data: self.data, shape: self.shape }
    }
}

/// The runtime works out steps and their products in single precision, and widens tiny ranges.
pub(super) const STEPS: std::ops::RangeInclusive<f32> = 1e-6..=1e9;

/// Up to this ratio of the steps, adding zero is as close as requantizing.
const LARGEST_ADD_GAIN: f32 = 2.0;

impl Builder<'_> {
    /// What an 8-bit operand's codes mean on the DSP.
    pub fn coding(&self, id: OperandId) -> Lowered<Coding> {
        let ty = &self.operand(id).ty;
        if !ty.element.is_quant8() {
            decline!(
                DataType,
                "the DSP has this for 8-bit quantized data, not for {}",
                ty.data_type()
            );
        }
        let coding = Coding::of(ty);
        if !STEPS.contains(&coding.step) {
            decline!(
                Scales,
                "a scale is {:e}, and the DSP takes {:e} to {:e}",
                coding.step,
                STEPS.start(),
                STEPS.end()
            );
        }
        Ok(coding)
    }

    /// An 8-bit operand, constant or not.
    pub fn quantized(&mut self, id: OperandId) -> Lowered<Quantized> {
        self.quantized_as(id, self.shape(id)?)
    }

    /// As [`Self::quantized`], in any `shape` with as many elements.
    pub fn quantized_as(&mut self, id: OperandId, shape: Shape) -> Lowered<Quantized> {
        let (coding, codes) = (self.coding(id)?, self.plain_as(id, shape)?);
        if self.operand(id).data.is_some() {
            self.note_zero(codes.data, coding.zero);
        }
        Ok(self.with_coding(codes, coding))
    }

    /// A constant of uint8 codes, such as weights.
    pub fn constant8(
        &mut self,
        shape: Shape,
        codes: impl Into<Bytes>,
        coding: Coding,
    ) -> Quantized {
        let data = self.constant(shape, codes);
        self.note_zero(data, coding.zero);
        self.with_coding(Plain { data, shape }, coding)
    }

    /// Says what `codes` mean. It adds no node.
    pub fn with_coding(&mut self, codes: Plain, coding: Coding) -> Quantized {
        let [min, max] = self.range(coding.range());
        Quantized { data: codes.data, min, max, shape: codes.shape, coding }
    }

    /// Appends a node that gives codes, a minimum and a maximum, and reads the codes as `coding`.
    pub fn node8(
        &mut self,
        op: Op,
        padding: Padding,
        inputs: &[Input],
        shape: Shape,
        coding: Coding,
    ) -> Quantized {
        let data = self.node(op, padding, inputs, &Output::with_range(shape, 1)).output(0);
        self.with_coding(Plain { data, shape }, coding)
    }

    /// Appends a node whose range is its own choice.
    pub fn self_ranged(
        &mut self,
        op: Op,
        padding: Padding,
        inputs: &[Input],
        result: Output,
    ) -> [Input; 3] {
        self.node(op, padding, inputs, &[result, Output::SCALAR, Output::SCALAR]).outputs()
    }

    /// From 32-bit values with their range to codes.
    pub fn narrow(
        &mut self,
        [data, min, max]: [Input; 3],
        shape: Shape,
        coding: Coding,
    ) -> Quantized {
        let [low, high] = self.range(coding.range());
        self.node8(Op::Requantize_32to8, Padding::Na, &[data, min, max, low, high], shape, coding)
    }

    /// `x` after a move, which keeps what the codes mean.
    pub fn moved(
        &mut self,
        x: Quantized,
        moving: impl FnOnce(&mut Self, Moved) -> Moved,
    ) -> Quantized {
        let Moved { data, shape, .. } = moving(self, x.into());
        Quantized { data, shape, ..x }
    }

    pub fn reshape(&mut self, x: Quantized, shape: Shape) -> Quantized {
        Quantized { data: self.reshape_plain(x.plain(), shape, 1).data, shape, ..x }
    }

    /// The values of `x` in another coding, saturated.
    pub fn requantize(&mut self, x: Quantized, coding: Coding) -> Quantized {
        if x.coding == coding {
            return x;
        }
        if self.has(Op::Requantize_8to8) || x.coding.step <= LARGEST_ADD_GAIN * coding.step {
            return self.requantize_from(x.triple(), x.shape, coding);
        }
        let one = self.constant8([1; 4], vec![1], Coding { step: 1.0, zero: 0 });
        let inputs = [x.data, one.data, x.min, x.max, one.min, one.max];
        let wide = self.self_ranged(
            Op::QuantizedMul_8x8to32,
            Padding::Na,
            &inputs,
            Output::new(x.shape, 4),
        );
        self.narrow(wide, x.shape, coding)
    }

    /// As [`Self::requantize`], from the three outputs of a node whose range is its own choice.
    pub fn requantize_from(
        &mut self,
        [data, min, max]: [Input; 3],
        shape: Shape,
        coding: Coding,
    ) -> Quantized {
        let [low, high] = self.range(coding.range());
        if self.has(Op::Requantize_8to8) {
            let inputs = [data, min, max, low, high];
            return self.node8(Op::Requantize_8to8, Padding::Na, &inputs, shape, coding);
        }
        let zero = self.constant8([1; 4], vec![0], Coding { zero: 0, ..coding });
        let inputs = [data, zero.data, min, max, zero.min, zero.max, low, high];
        self.node8(Op::QuantizedAdd_8p8to8, Padding::Na, &inputs, shape, coding)
    }

    /// Clamps `x`, unless its range lies within the activation's already.
    pub fn activate(&mut self, x: Quantized, activation: Activation) -> Quantized {
        let bounds = x.coding.bounds(activation);
        if bounds == [0, 255] {
            return x;
        }
        let [low, high] = bounds.map(|code| self.scalar(x.coding.value(code)));
        self.node8(
            Op::QuantizedClamp_8,
            Padding::Na,
            &[x.data, x.min, x.max, low, high],
            x.shape,
            x.coding,
        )
    }

    /// Pads each axis, before and after, with the value 0.
    pub fn pad(&mut self, x: Quantized, amounts: [[usize; 2]; 4]) -> Quantized {
        if amounts == [[0; 2]; 4] {
            return x;
        }
        let shape = std::array::from_fn(|axis| amounts[axis][0] + x.shape[axis] + amounts[axis][1]);
        let amounts = self.size_pairs(&amounts);
        self.node8(
            Op::QuantizedPad_8,
            Padding::Na,
            &[x.data, x.min, x.max, amounts],
            shape,
            x.coding,
        )
    }

    /// Makes `value` the result `id`, requantized if its coding is another. Its shape is free, if
    /// the elements are in order.
    pub fn define(&mut self, id: OperandId, value: Quantized, accuracy: Accuracy) -> Lowered {
        let value = self.requantize(value, self.coding(id)?);
        let value = self.offer_unfolding(value, four_axes(self.operand(id).shape()));
        self.define_plain(id, value.plain(), accuracy)
    }
}
