//! Samples of the operations that combine neighbouring elements.

use super::Argument::{Flags, Floats, Ints, List, Tensor};
use super::Field::{Byte, Float, Int};
use super::call::{arguments, options, parameters};
use super::{Call, CallOptions, Sample};
use crate::bind::Standardization;
use crate::front::builder::{CumSumOptions, LrnOptions, PoolOptions, SoftmaxOptions};
use crate::model::DataType;
use crate::model::operation::{
    DetectionOptions, Extreme, Interpolation, PoolKind, Reduction, Sampling,
};

fn pool(name: &str, kind: PoolKind) -> Sample {
    Sample::on_image(name, move |s, x| s.b.pool(x, PoolOptions::new(kind, 2, 2).stride(2, 2), None))
        .tflite(options(5, [Byte(1), Int(2), Int(2), Int(2), Int(2)]))
        .nnapi(parameters([Ints(&[2, 2, 2, 2, 2, 0])]))
}

fn reduce(name: &str, reduction: Reduction, nnapi: Call) -> Sample {
    Sample::on_image(name, move |s, x| s.b.reduce(reduction, x, &[1, 2], true, s.wide()))
        .tflite(parameters([List(&[1, 2])]).options(27, [Byte(1)]))
        .nnapi(nnapi)
}

fn arg(name: &str, extreme: Extreme, tag: i8, nnapi: &'static str) -> Sample {
    Sample::on_image(name, move |s, x| s.b.arg(extreme, x, 3, DataType::I32))
        .tflite(parameters([Ints(&[3])]).options(tag, [Byte(2)]))
        .nnapi(parameters([Ints(&[3])]).named(nnapi))
}

fn resize(name: &str, size: &'static [i32; 2], how: Interpolation, sampling: Sampling) -> Sample {
    let flags = [Sampling::AlignCorners, Sampling::HalfPixel].map(|flag| flag == sampling);
    let [corners, half_pixel] = flags.map(|flag| Byte(flag.into()));
    let tflite = parameters([List(size)]);
    let as_flag = |flag| if flag { Flags(&[true]) } else { Flags(&[false]) };
    let nnapi = [Ints(&size[1..]), Ints(&size[..1]), Flags(&[false])];
    Sample::on_image(name, move |s, x| s.b.resize(x, size.map(|n| n as usize), how, sampling))
        .tflite(match how {
            Interpolation::Bilinear => tflite.options(15, [Int(0), Int(0), corners, half_pixel]),
            Interpolation::Nearest => tflite.options(74, [corners, half_pixel]),
        })
        .nnapi(parameters(nnapi.into_iter().chain(flags.map(as_flag))))
}

fn detection() -> Sample {
    let options = CallOptions::Map(&[
        ("max_detections", 10.0),
        ("max_classes_per_detection", 1.0),
        ("num_classes", 2.0),
        ("y_scale", 10.0),
        ("x_scale", 10.0),
        ("h_scale", 5.0),
        ("w_scale", 5.0),
        ("nms_score_threshold", 0.0),
        ("nms_iou_threshold", 0.6),
    ]);
    let nnapi = arguments([
        Tensor(1),
        Tensor(0),
        Tensor(2),
        Floats(&[10.0, 10.0, 5.0, 5.0]),
        Flags(&[false]),
        Ints(&[10, 1, 1]),
        Floats(&[0.0, 0.6]),
        Flags(&[false]),
    ]);
    Sample::new("DETECTION_POSTPROCESS", |s| {
        let (deltas, scores) = (s.input(&[1, 20, 4])?, s.input(&[1, 20, 3])?);
        let (anchors, options) = (s.weights(&[20, 4])?, DetectionOptions::default());
        let found = s.b.detection_postprocess(deltas, scores, anchors, options)?;
        Ok(vec![found.boxes, found.classes, found.scores, found.count])
    })
    .tflite(Call { options, ..Call::default() }.named("TFLite_Detection_PostProcess"))
    .nnapi(
        nnapi
            .named("DETECTION_POSTPROCESSING")
            .outputs(&[Some(2), Some(0), Some(1), Some(3)])
            // Its results for float16 are float16, where the builder's are float32.
            .only(&[DataType::F32]),
    )
}

pub(super) fn samples() -> Vec<Sample> {
    use Interpolation::{Bilinear, Nearest};
    let keeping_axes = || parameters([List(&[1, 2]), Flags(&[true])]);
    vec![
        pool("AVERAGE_POOL_2D", PoolKind::Average),
        pool("L2_POOL_2D", PoolKind::L2),
        pool("MAX_POOL_2D", PoolKind::Max),
        reduce("MEAN", Reduction::Mean, parameters([List(&[1, 2]), Ints(&[1])])),
        reduce("REDUCE_MAX", Reduction::Max, keeping_axes()),
        reduce("REDUCE_MIN", Reduction::Min, keeping_axes()),
        reduce("SUM", Reduction::Sum, keeping_axes().named("REDUCE_SUM")),
        Sample::on(&[64, 3], "REDUCE_PROD", |s, x| {
            s.b.reduce(Reduction::Product, x, &[1], false, s.wide())
        })
        .tflite(parameters([List(&[1])]).options(27, [Byte(0)]))
        .nnapi(parameters([List(&[1]), Flags(&[false])])),
        Sample::on_image("REDUCE_MAX along the depth", |s, x| {
            s.b.reduce(Reduction::Max, x, &[3], false, None)
        })
        .tflite(parameters([List(&[-1])]).options(27, [Byte(0)]))
        .nnapi(parameters([List(&[-1]), Flags(&[false])])),
        Sample::on_image("CUMSUM", |s, x| s.b.cumsum(x, 2, CumSumOptions::default().reverse(true)))
            .tflite(parameters([Ints(&[2])]).options(102, [Byte(0), Byte(1)])),
        arg("ARG_MAX", Extreme::Max, 40, "ARGMAX"),
        arg("ARG_MIN", Extreme::Min, 57, "ARGMIN"),
        Sample::on_image("SOFTMAX", |s, x| {
            s.b.softmax(x, SoftmaxOptions::default(), s.quantization(1.0 / 256.0, 0))
        })
        .tflite(options(9, [Float(1.0)]))
        .nnapi(parameters([Floats(&[1.0])])),
        Sample::on_image("LOG_SOFTMAX", |s, x| {
            s.b.log_softmax(x, 3, s.quantization(1.0 / 16.0, 255))
        })
        .nnapi(parameters([Floats(&[1.0]), Ints(&[3])])),
        Sample::on_image("INSTANCE_NORMALIZATION", |s, x| {
            let how = Standardization { gamma: 2.0, beta: 0.5, epsilon: 0.125 };
            s.b.decompose("INSTANCE_NORMALIZATION", [x], |binder, [x]| {
                binder.standardize(x, &[1, 2], how)
            })
        })
        .nnapi(parameters([Floats(&[2.0, 0.5, 0.125]), Flags(&[false])])),
        Sample::on_image("L2_NORMALIZATION", |s, x| {
            s.b.l2_normalize(x, 3, s.quantization(1.0 / 128.0, 128))
        }),
        // Float16 holds these parameters exactly.
        Sample::on_image("LOCAL_RESPONSE_NORMALIZATION", |s, x| {
            s.b.lrn(x, LrnOptions::new(2, 1.0, 0.015625, 0.75), None)
        })
        .tflite(options(13, [Int(2), Float(1.0), Float(0.015625), Float(0.75)]))
        .nnapi(parameters([Ints(&[2]), Floats(&[1.0, 0.015625, 0.75])])),
        resize("RESIZE_BILINEAR", &[16, 16], Bilinear, Sampling::HalfPixel),
        resize("RESIZE_BILINEAR asymmetric", &[9, 13], Bilinear, Sampling::Asymmetric),
        resize("RESIZE_NEAREST_NEIGHBOR", &[16, 16], Nearest, Sampling::HalfPixel),
        resize(
            "RESIZE_NEAREST_NEIGHBOR aligning corners",
            &[9, 13],
            Nearest,
            Sampling::AlignCorners,
        ),
        detection(),
    ]
}
