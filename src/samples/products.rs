//! Samples of the operations with weights.
//!
//! In TFLite's options, padding 0 is `SAME`; in NNAPI's inputs it is 1. Width comes before height.

use super::Argument::{Flags, Ints, List, Tensor, Tensors};
use super::Field::{Byte, Int};
use super::builder::{SampleBuilder, WEIGHT_SCALE};
use super::call::{arguments, options, parameters};
use super::{Call, CallOptions, Sample};
use crate::error::Error;
use crate::front::builder::Conv2dOptions;
use crate::model::{Activation, DataType, OperandId, Padding, TensorType};

fn same() -> Conv2dOptions {
    Conv2dOptions::default().padding(Padding::Same)
}

fn convolution(name: &str, filter: &'static [usize], options: Conv2dOptions) -> Sample {
    Sample::on_image(name, move |s, x| {
        let (filter, bias) = (s.weights(filter)?, s.bias(filter[0])?);
        s.b.conv_2d(x, filter, bias, options, s.wide())
    })
}

/// In int8 it has a scale per channel.
fn filter_as_input(s: &mut SampleBuilder) -> Result<OperandId, Error> {
    let (shape, scales) = ([4, 3, 3, 32], [0.004, 0.008, 0.006, 0.002]);
    let per_channel = TensorType::new(DataType::I8, shape).per_channel(0, &scales);
    let ty = if s.data_type == DataType::I8 { per_channel } else { s.weight_ty(&shape) };
    s.input_of(ty)
}

pub(super) fn samples() -> Vec<Sample> {
    vec![
        convolution("CONV_2D", &[32, 3, 3, 32], same())
            .tflite(options(1, [Byte(0), Int(1), Int(1)]))
            .nnapi(parameters([Ints(&[1, 1, 1, 0])])),
        convolution("CONV_2D dilated", &[32, 3, 3, 32], same().dilation(2, 2))
            .tflite(options(1, [Byte(0), Int(1), Int(1), Byte(0), Int(2), Int(2)]))
            .nnapi(parameters([Ints(&[1, 1, 1, 0]), Flags(&[false]), Ints(&[2, 2])])),
        convolution("CONV_2D grouped", &[32, 3, 3, 16], same())
            .tflite(options(1, [Byte(0), Int(1), Int(1)]))
            .nnapi(parameters([Ints(&[1, 1, 1, 2, 0]), Flags(&[false])]).named("GROUPED_CONV_2D")),
        Sample::on_image("CONV_2D with weights as an input", |s, x| {
            let (filter, bias) = (filter_as_input(s)?, s.bias(4)?);
            s.b.conv_2d(x, filter, bias, same().stride(2, 1), s.wide())
        })
        .tflite(options(1, [Byte(0), Int(1), Int(2)]))
        .nnapi(parameters([Ints(&[1, 1, 2, 0])])),
        Sample::on_image("DEPTHWISE_CONV_2D", |s, x| {
            let (filter, bias) = (s.weights(&[1, 3, 3, 32])?, s.bias(32)?);
            s.b.depthwise_conv_2d(x, filter, bias, same(), s.wide())
        })
        .tflite(options(2, [Byte(0), Int(1), Int(1), Int(1)]))
        .nnapi(parameters([Ints(&[1, 1, 1, 1, 0])])),
        Sample::on_image("DEPTHWISE_CONV_2D with weights as an input", |s, x| {
            let filter = s.input_of(s.weight_ty(&[1, 3, 3, 32]))?;
            let bias = s.bias(32)?;
            s.b.depthwise_conv_2d(x, filter, bias, same().activation(Activation::Relu1), s.wide())
        })
        .tflite(options(2, [Byte(0), Int(1), Int(1), Int(1), Byte(2)]))
        .nnapi(parameters([Ints(&[1, 1, 1, 1, 2])])),
        Sample::on_image("TRANSPOSE_CONV", |s, x| {
            let (filter, bias) = (s.weights(&[32, 2, 2, 32])?, s.bias(32)?);
            s.b.transpose_conv_2d(x, filter, bias, [16, 16], same().stride(2, 2), s.wide())
        })
        .tflite(
            arguments([List(&[1, 16, 16, 32]), Tensor(1), Tensor(0), Tensor(2)])
                .options(49, [Byte(0), Int(2), Int(2)]),
        )
        .tflite(
            Call { options: CallOptions::Struct(&[1, 2, 2]), ..Call::default() }
                .named("Convolution2DTransposeBias"),
        )
        .nnapi(
            arguments([Tensors, List(&[1, 16, 16, 32]), Ints(&[1, 2, 2, 0]), Flags(&[false])])
                .named("TRANSPOSE_CONV_2D"),
        ),
        fully_connected("FULLY_CONNECTED", super::IMAGE),
        fully_connected("FULLY_CONNECTED of one row", &[1, 32]),
        Sample::on(&[64, 32], "BATCH_MATMUL with one right-hand matrix", |s, x| {
            let matrix = s.weights(&[10, 32])?;
            s.b.fully_connected(x, matrix, None, Activation::None, s.wide())
        })
        .tflite(options(101, [Byte(0), Byte(1)]))
        .nnapi(parameters([Flags(&[false, true])])),
        Sample::on(&[2, 3, 18, 10], "BATCH_MATMUL", |s, x| {
            let matrices = s.input_of(s.ty_with_zero(&[3, 7, 18], WEIGHT_SCALE, 20))?;
            s.b.batch_matmul(x, matrices, [true, true], s.wide())
        })
        .tflite(options(101, [Byte(1), Byte(1)]))
        .nnapi(parameters([Flags(&[true, true])])),
        Sample::on(&[2, 16, 32], "BATCH_MATMUL with constant right-hand matrices", |s, x| {
            let matrices = s.weights(&[2, 32, 40])?;
            s.b.batch_matmul(x, matrices, [false, false], s.wide())
        })
        .tflite(options(101, [Byte(0), Byte(0)]))
        .nnapi(parameters([Flags(&[false, false])])),
        Sample::on_image("FULLY_CONNECTED with weights as an input", |s, x| {
            let (matrix, bias) = (s.input_of(s.weight_ty(&[20, 32]))?, s.bias(20)?);
            s.b.fully_connected(x, matrix, bias, Activation::None, s.wide())
        })
        .nnapi(parameters([Ints(&[0])])),
        Sample::on_image("FULLY_CONNECTED with tiny scales", |s, x| {
            let matrix = s.random_constant(s.ty(&[8, 32], WEIGHT_SCALE * 1e-30))?;
            let (bias, output) =
                (s.bias_with_scale(8, 1e-30 / 8192.0)?, s.quantization(1e-31, 128));
            s.b.fully_connected(x, matrix, bias, Activation::None, output)
        })
        .nnapi(parameters([Ints(&[0])])),
    ]
}

fn fully_connected(name: &str, input: &'static [usize]) -> Sample {
    Sample::on(input, name, |s, x| {
        let (matrix, bias) = (s.weights(&[32, 32])?, s.bias(32)?);
        s.b.fully_connected(x, matrix, bias, Activation::None, s.wide())
    })
    .nnapi(parameters([Ints(&[0])]))
}
