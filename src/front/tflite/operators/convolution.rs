//! Convolutions and matrix products.

use std::ffi::c_int;

use bytes::Bytes;

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::{Enumeration, FusedActivation};
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, custom, with_options};
use crate::model::operation::{Conv2d, DepthwiseConv2d, FullyConnected, TransposeConv2d};
use crate::model::{Activation, OperandId, Padding, Window};

pub(super) const ROWS: Rows = &[
    &with_options(BATCH_MATMUL, ..=5, batch_matmul),
    &with_options(CONV_2D, ..=8, conv_2d)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &with_options(DEPTHWISE_CONV_2D, ..=7, depthwise_conv_2d)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &with_options(FULLY_CONNECTED, ..=17, fully_connected).lacks(&[
        (FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none()),
        ("shuffled weights", |o| o.weights_format != WeightsFormat::Default),
    ]),
    &with_options(TRANSPOSE_CONV, ..=5, transpose_conv)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &custom("Convolution2DTransposeBias", mediapipe_transpose_conv),
];

options! {
    struct BatchMatMulOptions in BuiltinOptions(101) {
        0 adj_x: bool,
        1 adj_y: bool,
    }

    struct Conv2dOptions in BuiltinOptions(1) {
        0 padding: Padding,
        1 stride_w: i32,
        2 stride_h: i32,
        3 fused_activation_function: FusedActivation,
        4 dilation_w_factor: i32 = 1,
        5 dilation_h_factor: i32 = 1,
    }

    struct DepthwiseConv2dOptions in BuiltinOptions(2) {
        0 padding: Padding,
        1 stride_w: i32,
        2 stride_h: i32,
        3 _depth_multiplier: i32,
        4 fused_activation_function: FusedActivation,
        5 dilation_w_factor: i32 = 1,
        6 dilation_h_factor: i32 = 1,
    }

    struct FullyConnectedOptions in BuiltinOptions(8) {
        0 fused_activation_function: FusedActivation,
        1 weights_format: WeightsFormat,
        2 keep_num_dims: bool,
    }

    struct TransposeConvOptions in BuiltinOptions(49) {
        0 padding: Padding,
        1 stride_w: i32,
        2 stride_h: i32,
        3 fused_activation_function [since 4]: FusedActivation,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WeightsFormat {
    Default,
    Shuffled,
}

impl Enumeration for WeightsFormat {
    const NAME: &str = "weights format";
    const VALUES: &[(Self, &str)] =
        &[(Self::Default, "DEFAULT"), (Self::Shuffled, "SHUFFLED4x16INT8")];
    const FIRST_IN_C: c_int = 0;
}

fn conv_2d(call: &mut Call, options: &Conv2dOptions) -> Decoded {
    let input = call.input(0)?;
    let (filter, bias) = (call.weights(1, input)?, bias(call, 2)?);
    let stride = [options.stride_h, options.stride_w];
    let dilation = [options.dilation_h_factor, options.dilation_w_factor];
    let window = window(call, options.padding, stride, dilation)?;
    let activation = call.clamp(options.fused_activation_function)?;
    call.compute(Conv2d { input, filter, bias, window, activation })
}

fn depthwise_conv_2d(call: &mut Call, options: &DepthwiseConv2dOptions) -> Decoded {
    let input = call.input(0)?;
    let (filter, bias) = (call.weights(1, input)?, bias(call, 2)?);
    let stride = [options.stride_h, options.stride_w];
    let dilation = [options.dilation_h_factor, options.dilation_w_factor];
    let window = window(call, options.padding, stride, dilation)?;
    let activation = call.clamp(options.fused_activation_function)?;
    call.compute(DepthwiseConv2d { input, filter, bias, window, activation })
}

fn fully_connected(call: &mut Call, options: &FullyConnectedOptions) -> Decoded {
    let input = call.input(0)?;
    let (weights, bias) = (call.weights(1, input)?, bias(call, 2)?);
    let activation = call.clamp(options.fused_activation_function)?;
    let product = FullyConnected { input, weights, bias, activation };
    if options.keep_num_dims { keep_leading_axes(call, product) } else { call.compute(product) }
}

fn batch_matmul(call: &mut Call, options: &BatchMatMulOptions) -> Decoded {
    let left = call.input(0)?;
    let (right, result) = (call.weights(1, left)?, call.result()?);
    let output = call.binder.matmul([left, right], [options.adj_x, options.adj_y], result)?;
    call.finish(&[output])
}

/// Ends the call with a product that keeps all axes of its input but the last.
fn keep_leading_axes(call: &mut Call, product: FullyConnected) -> Decoded {
    let mut shape = call.binder.shape(product.input).to_vec();
    let weights = call.binder.shape(product.weights).to_vec();
    let rows = call.binder.add(product, call.result()?)?;
    if shape.last() != Some(&weights[1]) {
        return Err(call.invalid(format!("shape {shape:?} does not end in rows of {}", weights[1])));
    }
    shape.pop();
    shape.push(weights[0]);
    let output = call.binder.reshape(rows, shape)?;
    call.finish(&[output])
}

fn transpose_conv(call: &mut Call, options: &TransposeConvOptions) -> Decoded {
    let (shape, input) = (call.input(0)?, call.input(2)?);
    let shape: [usize; 4] = call.binder.size_array("output shape", shape)?;
    let (filter, bias) = (call.weights(1, input)?, bias(call, 3)?);
    let (stride, size) =
        (stride(call, [options.stride_h, options.stride_w])?, [shape[1], shape[2]]);
    let taps = height_and_width(call, filter)?;
    // The input and the padding are those of the convolution which would undo this one.
    let fitting = [0, 1].map(|axis| match options.padding {
        Padding::Same => size[axis].div_ceil(stride[axis]),
        Padding::Valid | Padding::Explicit(_) => {
            size[axis].saturating_add(stride[axis]).saturating_sub(taps[axis]) / stride[axis]
        }
    });
    let image = height_and_width(call, input)?;
    if image != fitting {
        return Err(call.invalid(format!(
            "the input's height and width are {image:?}; expected {fitting:?} for the output shape {shape:?}"
        )));
    }
    let before = [0, 1].map(|axis| match options.padding {
        Padding::Same => same_padding(size[axis], taps[axis], stride[axis]) / 2,
        Padding::Valid | Padding::Explicit(_) => 0,
    });
    let activation = call.clamp(options.fused_activation_function)?;
    let operation = TransposeConv2d { input, filter, bias, stride, before, size, activation };
    let output = call.binder.add(operation, call.result()?)?;
    call.finish_with_shape(output, &shape)
}

/// Its options are the start of LiteRT's C struct: the padding, then the stride's width and height.
fn mediapipe_transpose_conv(call: &mut Call, options: &Bytes) -> Decoded {
    const SAME: i32 = 1;
    const VALID: i32 = 2;
    let words = options.first_chunk::<12>().map(|bytes| bytemuck::cast(*bytes));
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

fn window(call: &Call, padding: Padding, stride: [i32; 2], dilation: [i32; 2]) -> Decoded<Window> {
    let (stride, dilation) = (call.extent("stride", stride)?, call.extent("dilation", dilation)?);
    Ok(Window { stride, dilation, padding })
}

/// LiteRT only counts a bias's elements, so it may have any rank.
pub(super) fn bias(call: &mut Call, position: usize) -> Decoded<Option<OperandId>> {
    match call.optional(position)? {
        Some(bias) if call.binder.shape(bias).len() != 1 => {
            call.binder.reshape_inferring(bias, &[-1]).map(Some)
        }
        bias => Ok(bias),
    }
}
