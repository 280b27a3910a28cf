//! Sums of products with weights.
//!
//! Float data takes float weights and bias. 8-bit data takes uint8 or int8 weights, with one scale
//! or one per output channel, and an int32 bias in steps of input scale times weight scale.
//! int16 data takes the same weights, and an int64 bias too. Either may give codes of the other width.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::{
    Activation, DataType, Element, Encoding, Operand, OperandId, Operands, Padding, Sweep, Window,
    element_count,
};

/// Input `[batch, height, width, in]`, filter `[out, height, width, in / groups]`.
/// The number of groups follows from the two depths.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Conv2d {
    pub input: OperandId,
    pub filter: OperandId,
    pub bias: Option<OperandId>,
    pub window: Window,
    pub activation: Activation,
}

impl Conv2d {
    pub fn sweeps(&self, operands: &Operands) -> [Sweep; 2] {
        self.window.sweeps(operands[self.input].shape(), taps(&operands[self.filter]))
    }

    pub fn groups(&self, operands: &Operands) -> usize {
        operands[self.input].shape()[3] / operands[self.filter].shape()[3]
    }
}

impl Signature for Conv2d {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        [&mut self.input, &mut self.filter].into_iter().chain(&mut self.bias).collect()
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, filter) = (&operands[self.input], &operands[self.filter]);
        let [batch, _, _, depth] = checks::sizes("input", input)?;
        let [out, _, _, group_depth] = checks::sizes("filter", filter)?;
        check_product(input, filter, 0, self.bias.map(|bias| &operands[bias]), results)?;
        require!(
            depth > 0
                && depth.is_multiple_of(group_depth)
                && out.is_multiple_of(depth / group_depth),
            "{} of shape {:?} does not fit an input depth of {depth}",
            label("filter", filter),
            filter.shape()
        );
        let [rows, columns] = self.window.validate(input.shape(), taps(filter))?;
        Ok(vec![vec![batch, rows.output, columns.output, out]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        element_count(&operands[self.filter].shape()[1..])
    }
}

/// Input `[batch, height, width, in]`, filter `[1, height, width, in * multiplier]`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DepthwiseConv2d {
    pub input: OperandId,
    pub filter: OperandId,
    pub bias: Option<OperandId>,
    pub window: Window,
    pub activation: Activation,
}

impl DepthwiseConv2d {
    pub fn sweeps(&self, operands: &Operands) -> [Sweep; 2] {
        self.window.sweeps(operands[self.input].shape(), taps(&operands[self.filter]))
    }

    pub fn multiplier(&self, operands: &Operands) -> usize {
        operands[self.filter].shape()[3] / operands[self.input].shape()[3]
    }
}

impl Signature for DepthwiseConv2d {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        [&mut self.input, &mut self.filter].into_iter().chain(&mut self.bias).collect()
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, filter) = (&operands[self.input], &operands[self.filter]);
        let [batch, _, _, depth] = checks::sizes("input", input)?;
        let [one, _, _, out] = checks::sizes("filter", filter)?;
        check_product(input, filter, 3, self.bias.map(|bias| &operands[bias]), results)?;
        require!(
            one == 1 && out.is_multiple_of(depth),
            "{} has shape {:?}; expected [1, height, width, a multiple of {depth}]",
            label("filter", filter),
            filter.shape()
        );
        let [rows, columns] = self.window.validate(input.shape(), taps(filter))?;
        Ok(vec![vec![batch, rows.output, columns.output, out]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        element_count(&taps(&operands[self.filter]))
    }
}

/// Input `[batch, height, width, in]`, filter `[out, height, width, in]`. Input position `i` adds
/// its product with tap `j` at `i * stride + j - before`, if that lies within `size`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TransposeConv2d {
    pub input: OperandId,
    pub filter: OperandId,
    pub bias: Option<OperandId>,
    pub stride: [usize; 2],
    /// What is cut from the top and the left.
    pub before: [usize; 2],
    /// The output's height and width.
    pub size: [usize; 2],
    pub activation: Activation,
}

impl Signature for TransposeConv2d {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        [&mut self.input, &mut self.filter].into_iter().chain(&mut self.bias).collect()
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, filter) = (&operands[self.input], &operands[self.filter]);
        let [batch, height, width, depth] = checks::sizes("input", input)?;
        let [out, filter_height, filter_width, _] = checks::sizes("filter", filter)?;
        checks::has_shape("filter", filter, &[out, filter_height, filter_width, depth])?;
        check_product(input, filter, 0, self.bias.map(|bias| &operands[bias]), results)?;
        let cut = Padding::Explicit(self.before.map(|before| [before, 0]));
        Window::new(self.stride, cut).validate(&[0; 4], taps(filter))?;
        require!(
            height
                .max(width)
                .checked_mul(self.stride[0].max(self.stride[1]))
                .is_some_and(|reach| reach < 1 << 30),
            "the stride {:?} is too large for an input of {height} by {width}",
            self.stride
        );
        Ok(vec![vec![batch, self.size[0], self.size[1], out]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        let filter = operands[self.filter].shape();
        filter[1].div_ceil(self.stride[0]) * filter[2].div_ceil(self.stride[1]) * filter[3]
    }
}

/// Weights `[out, in]`. The input, of any shape, is read as rows of `in`; the result is `[rows, out]`.
/// int16 data takes int16 weights too.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FullyConnected {
    pub input: OperandId,
    pub weights: OperandId,
    pub bias: Option<OperandId>,
    pub activation: Activation,
}

impl Signature for FullyConnected {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        [&mut self.input, &mut self.weights].into_iter().chain(&mut self.bias).collect()
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, weights) = (&operands[self.input], &operands[self.weights]);
        let [out, row] = checks::sizes("filter", weights)?;
        check_product(input, weights, 0, self.bias.map(|bias| &operands[bias]), results)?;
        let count = input.ty.element_count();
        require!(
            count.is_multiple_of(row),
            "{} of shape {:?} is no whole number of rows of {row}",
            label("input", input),
            input.shape()
        );
        Ok(vec![vec![count / row, out]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        operands[self.weights].shape()[1]
    }
}

fn taps(filter: &Operand) -> [usize; 2] {
    [filter.shape()[1], filter.shape()[2]]
}

fn check_product(
    input: &Operand,
    filter: &Operand,
    channel_axis: usize,
    bias: Option<&Operand>,
    results: &[Element],
) -> Result<(), String> {
    let [result] = checks::results(results)?;
    checks::arithmetic(input, checks::at_input_width(input, result))?;
    require!(filter.ty.element_count() > 0, "{} is empty", label("filter", filter));
    let weights = &filter.ty.element;
    let bias_type = if result.data_type == DataType::F32 {
        checks::has_type("filter", filter, DataType::F32)?;
        DataType::F32
    } else {
        let per_channel = matches!(weights.encoding, Encoding::PerChannel { axis, zero_points: None, .. } if axis == channel_axis);
        let is_wide = input.ty.element.is_quant16();
        let may_be_wide = is_wide && filter.shape().len() == 2;
        let has_valid_scales = per_channel || weights.quantization().is_some();
        require!(
            weights.is_quant8()
                || (per_channel && weights.data_type == DataType::I8)
                || (may_be_wide && has_valid_scales && weights.data_type == DataType::I16),
            "{} is {weights}; expected 8 bits with one scale, or int8 with scales along axis {channel_axis}",
            label("filter", filter)
        );
        let has_long_bias = bias.is_some_and(|bias| bias.ty.data_type() == DataType::I64);
        if is_wide && has_long_bias { DataType::I64 } else { DataType::I32 }
    };
    bias.map_or(Ok(()), |bias| {
        checks::has_type("bias", bias, bias_type)?;
        checks::has_shape("bias", bias, &[filter.shape()[channel_axis]])
    })
}
