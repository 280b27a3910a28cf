//! Convolutions and matrix products.

use super::Decoded;
use super::spatial::{padding, padding_scheme};
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::draft::Operand;
use crate::front::nnapi::operand::OperandCode::{
    self, Quant8, Quant8Signed, TensorFloat16, TensorFloat32, TensorInt32,
};
use crate::front::nnapi::row::{BIAS, FLOATS_AND_QUANT8, PADDING, PAIR, Row, row};
use crate::front::nnapi::signature::Slot::{
    self, Data, Either, Filter, Flag, Int, List, Optional, Times,
};
use crate::front::nnapi::signature::check_rank;
use crate::front::nnapi::{BadData, require};
use crate::model::operation::{Conv2d, DepthwiseConv2d, FullyConnected, TransposeConv2d};
use crate::model::{OperandId, Padding, Window, element_count};

pub(super) const ROWS: &[Row] = &[
    row(BATCH_MATMUL, MATRIX_TYPES, &[Data, Data, Flag, Flag], batch_matmul),
    row(CONV_2D, FLOATS_AND_QUANT8, CONV_INPUTS, conv_2d).ranks(4..=4).rule(conv_2d_rule),
    row(DEPTHWISE_CONV_2D, FLOATS_AND_QUANT8, DEPTHWISE_CONV_INPUTS, depthwise),
    row(FULLY_CONNECTED, FLOATS_AND_QUANT8, &[Data, Data, BIAS, Int], fully_connected)
        .rule(fully_connected_rule),
    row(GROUPED_CONV_2D, FLOATS_AND_QUANT8, GROUPED_CONV_INPUTS, grouped),
    row(TRANSPOSE_CONV_2D, FLOATS_AND_QUANT8, TRANSPOSE_CONV_INPUTS, transposed),
];

const MATRIX_TYPES: &[OperandCode] = &[TensorFloat32, TensorFloat16, Quant8Signed, TensorInt32];
const CONV_INPUTS: &[Slot] =
    &[Data, Filter(0), BIAS, PADDING, PAIR, Int, Optional, Flag, Optional, PAIR];
const DEPTHWISE_CONV_INPUTS: &[Slot] =
    &[Data, Filter(3), BIAS, PADDING, PAIR, Int, Int, Optional, Flag, Optional, PAIR];
const GROUPED_CONV_INPUTS: &[Slot] = &[Data, Filter(0), BIAS, PADDING, PAIR, Int, Int, Flag];
const TRANSPOSE_CONV_INPUTS: &[Slot] =
    &[Data, Filter(0), BIAS, Either(&[List, Int], &[Times(4, &Int)]), PAIR, Int, Flag];

fn conv_2d(c: &mut Cursor) -> Decoded {
    convolution(c, |_| Ok(1))
}

fn grouped(c: &mut Cursor) -> Decoded {
    convolution(c, |c| c.size("number of groups"))
}

fn conv_2d_rule(inputs: &[&Operand], _: &[&Operand]) -> Result<(), BadData> {
    check_rank(1, &inputs[1].ty, 4..=4)
}

fn convolution(c: &mut Cursor, groups: fn(&mut Cursor) -> Read<usize>) -> Decoded {
    let (input, filter, bias) = product(c)?;
    let (padding, stride) = (padding(c)?, c.size_pair("stride")?);
    let (groups, activation, nchw) = (groups(c)?, c.activation()?, c.flag()?);
    let window = Window { stride, padding, dilation: dilation(c)? };
    let ([.., depth], [_, _, _, taps]) = (c.nhwc_sizes(input, nchw)?, c.sizes("filter", filter)?);
    if taps.checked_mul(groups) != Some(depth) {
        return Err(c.invalid(format!(
            "the input has depth {depth}; expected {groups} times the filter's {taps}"
        )));
    }
    c.image_primitive(input, nchw, |input| Conv2d { input, filter, bias, window, activation })
}

fn depthwise(c: &mut Cursor) -> Decoded {
    let (input, filter, bias) = product(c)?;
    let (padding, stride) = (padding(c)?, c.size_pair("stride")?);
    let (multiplier, activation, nchw) = (c.size("depth multiplier")?, c.activation()?, c.flag()?);
    let window = Window { stride, padding, dilation: dilation(c)? };
    let ([.., depth], [_, _, _, out]) = (c.nhwc_sizes(input, nchw)?, c.sizes("filter", filter)?);
    if depth.checked_mul(multiplier) != Some(out) {
        return Err(c.invalid(format!(
            "the filter has depth {out}; expected {multiplier} times the input's {depth}"
        )));
    }
    c.image_primitive(input, nchw, |input| DepthwiseConv2d {
        input,
        filter,
        bias,
        window,
        activation,
    })
}

fn dilation(c: &mut Cursor) -> Read<[usize; 2]> {
    if c.remaining() > 0 { c.size_pair("dilation") } else { Ok([1, 1]) }
}

fn transposed(c: &mut Cursor) -> Decoded {
    let (input, filter, bias) = product(c)?;
    let (shape, padding) = match c.ints_ahead() {
        0 => (c.list("output shape")?, padding_scheme(c)?),
        _ => (vec![0; 4], padding(c)?),
    };
    let (stride, activation, nchw) = (c.size_pair("stride")?, c.activation()?, c.flag()?);
    let (image, taps) = (c.nhwc_sizes(input, nchw)?, c.sizes::<4>("filter", filter)?);
    if shape.len() != 4 || stride.contains(&0) {
        return Err(c.invalid(format!(
            "the output shape is {shape:?} and the stride {stride:?}; expected rank 4 and no 0"
        )));
    }
    let (mut before, mut size) = ([0; 2], [0; 2]);
    for axis in 0..2 {
        let (stride, taps) = (stride[axis] as i64, taps[axis + 1] as i64);
        let [first, last] = match padding {
            Padding::Valid => [0, 0],
            Padding::Explicit(amounts) => amounts[axis].map(|amount| amount as i64),
            Padding::Same => {
                // What a convolution of the wanted output would pad. The end may be negative.
                let wanted = shape[axis + 1 + usize::from(nchw)];
                let total = ((wanted + stride - 1) / stride - 1) * stride + taps - wanted;
                [total.max(0) / 2, total - total.max(0) / 2]
            }
        };
        let length = (image[axis + 1] as i64 - 1) * stride + taps - first - last;
        before[axis] = c.binder().size("padding", first)?;
        size[axis] = usize::try_from(length).ok().filter(|&size| size > 0).ok_or_else(|| {
            c.invalid(format!("the padding leaves an output size of {length}; expected 1 or more"))
        })?;
    }
    let primitive =
        |input| TransposeConv2d { input, filter, bias, stride, before, size, activation };
    c.image_primitive(input, nchw, primitive)
}

fn batch_matmul(c: &mut Cursor) -> Decoded {
    let (matrices, adjoint, result) =
        (c.several(Cursor::tensor)?, c.several(Cursor::flag)?, c.output(0));
    Ok(vec![c.binder().matmul(matrices, adjoint, result)?])
}

fn fully_connected(c: &mut Cursor) -> Decoded {
    let ((input, weights, bias), activation) = (product(c)?, c.activation()?);
    c.primitive(FullyConnected { input, weights, bias, activation })
}

fn fully_connected_rule(inputs: &[&Operand], _: &[&Operand]) -> Result<(), BadData> {
    let mut ranks = [2..=4, 2..=2, 1..=1].into_iter().enumerate();
    ranks.try_for_each(|(index, ranks)| check_rank(index, &inputs[index].ty, ranks))?;
    let [input, weights, bias] = [0, 1, 2].map(|index| inputs[index].ty.dimensions());
    if let (&[_, ..], &[units, row], &[biases]) = (input, weights, bias) {
        require!(
            row == 0 || element_count(input).is_multiple_of(row),
            "an input of shape {input:?} is no whole number of rows of {row}"
        );
        require!(units.min(biases) == 0 || units == biases, "{units} units have {biases} biases");
    }
    Ok(())
}

/// The input, the weights and the bias. The model takes the bias's scale to be the product of the
/// other two scales, so a bias that declares another is refused.
fn product(c: &mut Cursor) -> Read<(OperandId, OperandId, Option<OperandId>)> {
    let [input, weights, bias] = [0, 1, 2].map(|index| c.input_type(index).quantization.scale);
    let expected = input * weights;
    let one_scale = matches!(c.input_type(1).code(), Quant8 | Quant8Signed);
    if one_scale && f64::from(expected - bias).abs() > 1e-6 * f64::from(expected.min(bias)) {
        return Err(c.invalid(format!("the bias has scale {bias}; expected {expected}")));
    }
    Ok((c.tensor()?, c.tensor()?, Some(c.tensor()?)))
}
