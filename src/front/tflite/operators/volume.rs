//! Convolutions of volumes.

use super::Rows;
use super::convolution::bias;
use crate::bind::Conv3d;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::FusedActivation;
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, with_options};
use crate::model::Padding;

pub(super) const ROWS: Rows = &[
    &with_options(CONV_3D, ..=1, conv_3d)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &with_options(CONV_3D_TRANSPOSE, ..=1, transpose_conv_3d)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
];

options! {
    struct Conv3dOptions in BuiltinOptions(106) {
        0 padding: Padding,
        2 stride_w: i32,
        3 stride_h: i32,
        1 stride_d: i32,
        6 dilation_w_factor: i32 = 1,
        7 dilation_h_factor: i32 = 1,
        5 dilation_d_factor: i32 = 1,
        4 fused_activation_function: FusedActivation,
    }
}

fn conv_3d(call: &mut Call, options: &Conv3dOptions) -> Decoded {
    let convolution = read(call, options, [0, 2])?;
    let output = call.binder.conv_3d(convolution)?;
    call.finish(&[output])
}

fn transpose_conv_3d(call: &mut Call, options: &Conv3dOptions) -> Decoded {
    let (shape, convolution) = (call.input(0)?, read(call, options, [2, 3])?);
    let shape @ [_, depth, height, width, _] = call.binder.size_array("output shape", shape)?;
    let output = call.binder.transpose_conv_3d(convolution, [depth, height, width])?;
    call.finish_with_shape(output, &shape)
}

/// The last argument has the positions of the input and the bias.
fn read(
    call: &mut Call,
    options: &Conv3dOptions,
    [input_at, bias_at]: [usize; 2],
) -> Decoded<Conv3d> {
    let stride = [options.stride_d, options.stride_h, options.stride_w];
    let dilation =
        [options.dilation_d_factor, options.dilation_h_factor, options.dilation_w_factor];
    Ok(Conv3d {
        input: call.input(input_at)?,
        filter: call.input(1)?,
        bias: bias(call, bias_at)?,
        stride: call.extent("stride", stride)?,
        dilation: call.extent("dilation", dilation)?,
        padding: options.padding,
        activation: call.clamp(options.fused_activation_function)?,
    })
}
