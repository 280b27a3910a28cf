//! Sums of products with weights.

use super::{Call, Decoded};
use crate::model::operation::{Conv2d, DepthwiseConv2d, FullyConnected, TransposeConv2d};
use crate::model::{Activation, OperandId, Padding, Window};

pub(super) fn conv_2d(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let (filter, bias) = (call.weights(1, input)?, bias(call, 2)?);
    let (window, activation) = (window(call)?, call.activation()?);
    call.compute(Conv2d { input, filter, bias, window, activation })
}

pub(super) fn depthwise_conv_2d(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let (filter, bias) = (call.weights(1, input)?, bias(call, 2)?);
    let (window, activation) = (window(call)?, call.activation()?);
    call.compute(DepthwiseConv2d { input, filter, bias, window, activation })
}

pub(super) fn fully_connected(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let (weights, bias) = (call.weights(1, input)?, bias(call, 2)?);
    let product = FullyConnected { input, weights, bias, activation: call.activation()? };
    if call.options.keep_dims { along_last_axis(call, product, 0) } else { call.compute(product) }
}

/// With one right-hand matrix, this is a fully connected layer.
pub(super) fn batch_matmul(call: &mut Call) -> Decoded {
    let mut input = call.input(0)?;
    let right = call.weights(1, input)?;
    let (rank, shape) = (call.binder.shape(input).len(), call.binder.shape(right).to_vec());
    let (2.., &[.., rows, columns]) = (rank, shape.as_slice()) else {
        return Err(call.invalid("an input has fewer than 2 axes"));
    };
    let mut weights = call.binder.reshape(right, [rows, columns])?;
    if call.options.adjoint[0] {
        let order: Vec<_> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
        input = call.binder.transpose(input, order)?;
    }
    if !call.options.adjoint[1] {
        weights = call.binder.transpose(weights, [1, 0])?;
    }
    let product = FullyConnected { input, weights, bias: None, activation: Activation::None };
    along_last_axis(call, product, shape.len())
}

/// Gives a product in the shape of its input, but for the last axis, and with `least_rank` axes.
fn along_last_axis(call: &mut Call, product: FullyConnected, least_rank: usize) -> Decoded {
    let mut shape = call.binder.shape(product.input).to_vec();
    let weights = call.binder.shape(product.weights).to_vec();
    let rows = call.binder.add(product, call.result()?)?;
    if shape.last() != Some(&weights[1]) {
        return Err(call.invalid(format!("shape {shape:?} does not end in rows of {}", weights[1])));
    }
    shape.pop();
    shape.push(weights[0]);
    shape.splice(..0, vec![1; least_rank.saturating_sub(shape.len())]);
    let output = call.binder.reshape(rows, shape)?;
    call.give(&[output])
}

pub(super) fn transpose_conv(call: &mut Call) -> Decoded {
    let (shape, input) = (call.input(0)?, call.input(2)?);
    let shape: [usize; 4] = call.binder.size_array("output shape", shape)?;
    let (filter, bias) = (call.weights(1, input)?, bias(call, 3)?);
    let (stride, size) = (stride(call, call.options.stride)?, [shape[1], shape[2]]);
    let taps = height_and_width(call, filter)?;
    // The padding is that of the convolution which would undo this one.
    let before = [0, 1].map(|axis| match call.options.padding {
        Padding::Same => same_padding(size[axis], taps[axis], stride[axis]) / 2,
        _ => 0,
    });
    let activation = call.activation()?;
    let operation = TransposeConv2d { input, filter, bias, stride, before, size, activation };
    let output = call.binder.add(operation, call.result()?)?;
    match call.binder.shape(output) {
        found if found == shape => call.give(&[output]),
        found => Err(call.invalid(format!("the output shape is {shape:?}; expected {found:?}"))),
    }
}

/// Its options are the start of LiteRT's C struct: the padding, then the stride's width and height.
pub(super) fn mediapipe_transpose_conv(call: &mut Call) -> Decoded {
    const SAME: i32 = 1;
    const VALID: i32 = 2;
    let words = call.options.custom.first_chunk::<12>().map(|bytes| bytemuck::cast(*bytes));
    let Some::<[i32; 3]>([padding @ (SAME | VALID), width, height]) = words else {
        return Err(call.invalid("its options are no padding and strides"));
    };
    let input = call.input(0)?;
    let (filter, bias) = (call.weights(1, input)?, bias(call, 2)?);
    let stride = stride(call, [height, width])?;
    let (image, taps) = (height_and_width(call, input)?, height_and_width(call, filter)?);
    // Unlike TRANSPOSE_CONV, it works the padding out from the input's size.
    let cut = [0, 1].map(|axis| match padding {
        SAME => same_padding(image[axis], taps[axis], stride[axis]),
        _ => 0,
    });
    let size = [0, 1].map(|axis| {
        let last = image[axis].saturating_sub(1).saturating_mul(stride[axis]);
        last.saturating_add(taps[axis] - cut[axis])
    });
    let (before, activation) = (cut.map(|total| total / 2), Activation::None);
    call.compute(TransposeConv2d { input, filter, bias, stride, before, size, activation })
}

/// What `SAME` adds on both sides together.
fn same_padding(size: usize, taps: usize, stride: usize) -> usize {
    taps.saturating_sub(size.saturating_sub(1) % stride + 1)
}

fn stride(call: &Call, stride: [i32; 2]) -> Decoded<[usize; 2]> {
    if stride.contains(&0) {
        return Err(call.invalid(format!("the stride is {stride:?}; expected at least 1")));
    }
    call.extent("stride", stride)
}

fn height_and_width(call: &Call, operand: OperandId) -> Decoded<[usize; 2]> {
    match *call.binder.shape(operand) {
        [_, height, width, _] => Ok([height, width]),
        ref shape => Err(call.invalid(format!("an input has shape {shape:?}; expected rank 4"))),
    }
}

fn window(call: &Call) -> Decoded<Window> {
    Ok(Window {
        stride: call.extent("stride", call.options.stride)?,
        dilation: call.extent("dilation", call.options.dilation)?,
        padding: call.options.padding,
    })
}

/// LiteRT only counts a bias's elements, so it may have any rank.
fn bias(call: &mut Call, position: usize) -> Decoded<Option<OperandId>> {
    match call.optional(position)? {
        Some(bias) if call.binder.shape(bias).len() != 1 => {
            call.binder.reshape_inferring(bias, &[-1]).map(Some)
        }
        bias => Ok(bias),
    }
}
