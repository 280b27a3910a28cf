//! Samples of the operations that make indexes, rank elements, or write to given positions.

use super::Argument::{Floats, Ints, List, Tensor, Tensors};
use super::Field::{FloatList, Int};
use super::Sample;
use super::builder::SampleBuilder;
use super::call::{arguments, options, parameters, skipped};
use crate::error::Error;
use crate::front::builder::SuppressionOptions;
use crate::model::DataType::{self, F16, F32};
use crate::model::operation::{AxisSlice, Reduction};
use crate::model::{Activation, BinaryFunction, OperandId, TensorType};

fn segments(name: &str, reduction: Reduction, ids: &'static [i32]) -> Sample {
    Sample::on(&[4, 32], name, move |s, x| {
        let ids = s.indices(&[4], ids)?;
        s.b.reduce_segments(reduction, x, ids, 3)
    })
}

fn scatters() -> impl Iterator<Item = Sample> {
    let unsorted = [
        ("MAX", Reduction::Max),
        ("MIN", Reduction::Min),
        ("PROD", Reduction::Product),
        ("SUM", Reduction::Sum),
    ];
    let unsorted = unsorted.map(|(name, reduction)| {
        segments(&format!("UNSORTED_SEGMENT_{name}"), reduction, &[2, 0, 2, 1])
            .tflite(parameters([Ints(&[3])]))
    });
    unsorted.into_iter().chain([
        segments("SEGMENT_SUM", Reduction::Sum, &[0, 0, 1, 2]),
        Sample::on(&[3], "SCATTER_ND", |s, x| {
            let indices = s.indices(&[3, 2], &[1, 5, 0, 2, 3, 7])?;
            s.b.scatter_nd(indices, x, &[4, 8])
        })
        .tflite(arguments([Tensor(1), Tensor(0), List(&[4, 8])]))
        .tflite(
            arguments([Tensor(1), List(&[4, 8]), Tensor(0), Floats(&[0.0])])
                .named("SPARSE_TO_DENSE")
                .only(&[F32, F16]),
        ),
        Sample::on(&[8, 32], "DYNAMIC_UPDATE_SLICE", |s, x| {
            let (update, begin) = (s.input(&[2, 5])?, s.indices(&[2], &[3, 20])?);
            s.b.update_slice(x, update, begin)
        }),
    ])
}

/// A matrix of 4 by 4 that has `diagonal` on its diagonal, and elsewhere `rest`.
fn with_diagonal(
    s: &mut SampleBuilder,
    rest: OperandId,
    diagonal: OperandId,
) -> Result<OperandId, Error> {
    let flags: [bool; 16] = std::array::from_fn(|at| at % 5 == 0);
    let is_diagonal = s.b.constant("", TensorType::new(DataType::Bool, [4, 4]), &flags)?;
    s.b.select(is_diagonal, diagonal, rest)
}

fn choices() -> [Sample; 6] {
    const BOUNDARIES: &[f32] = &[-0.5, 0.0, 0.25, 0.3, 0.9];
    [
        Sample::on(&[], "ONE_HOT with constant indices", |s, on| {
            let (off, indices) = (s.input(&[])?, s.indices(&[3], &[5, -1, 2])?);
            s.b.one_hot(indices, 8, on, off)
        })
        .tflite(arguments([Tensor(2), Ints(&[8]), Tensor(0), Tensor(1)]).options(61, [Int(-1)])),
        Sample::on(&[4], "MATRIX_DIAG", |s, x| {
            let zero = crate::model::Tensor::zeros(s.b.ty(x)?.element.clone().shaped([]))?;
            let zero = s.b.constant_tensor("", zero)?;
            with_diagonal(s, zero, x)
        }),
        Sample::on(&[4, 4], "MATRIX_SET_DIAG", |s, x| {
            s.input(&[4]).and_then(|diagonal| with_diagonal(s, x, diagonal))
        }),
        Sample::on(&[3, 8, 32], "REVERSE_SEQUENCE", |s, x| {
            let lengths = s.indices(&[3], &[5, 0, 8])?;
            s.b.reverse_sequence(x, lengths, 1, 0)
        })
        .tflite(options(87, [Int(1), Int(0)])),
        Sample::on(&[2, 8, 32], "GATHER with a batch axis", |s, x| {
            let indices = s.indices(&[2, 2], &[5, 0, 2, 7])?;
            s.b.gather_by_batch(x, indices, 1, 1)
        })
        .tflite(options(23, [Int(1), Int(1)]))
        .nnapi(skipped()),
        Sample::on_image("BUCKETIZE", |s, x| s.b.bucketize(x, BOUNDARIES))
            .tflite(options(115, [FloatList(BOUNDARIES)])),
    ]
}

fn suppression(name: &str, sigma: f32) -> Sample {
    Sample::new(name, move |s| {
        let (boxes, scores) = (s.input(&[20, 4])?, s.input(&[20])?);
        let options = SuppressionOptions::new(6, 0.25).score_threshold(0.125).sigma(sigma);
        let picked = s.b.non_max_suppression(boxes, scores, options)?;
        Ok(vec![picked.indices, picked.scores, picked.count])
    })
}

fn rankings() -> [Sample; 4] {
    let call = |floats| arguments([Tensors, Ints(&[6]), Floats(floats)]);
    [
        Sample::new("TOPK_V2", |s| {
            let top = s.input(&[8, 100]).and_then(|x| s.b.top_k(x, 5))?;
            Ok(vec![top.values, top.indices])
        })
        .tflite(parameters([Ints(&[5])]))
        .nnapi(skipped()),
        Sample::new("TOPK_V2 with the last of equals first", |s| {
            let rows = [AxisSlice::new(0, 8), AxisSlice::new(99, 100).step(-1)];
            let backwards = s.input(&[8, 100]).and_then(|x| s.b.slice(x, &rows))?;
            let (top, last) = (s.b.top_k(backwards, 5)?, s.indices(&[], &[99])?);
            Ok(vec![
                top.values,
                s.b.binary(BinaryFunction::Sub, last, top.indices, Activation::None, None)?,
            ])
        })
        .tflite(skipped())
        .nnapi(arguments([Tensor(0), Ints(&[5])])),
        suppression("NON_MAX_SUPPRESSION_V4", 0.0)
            .tflite(call(&[0.25, 0.125]).outputs(&[Some(0), Some(2)])),
        suppression("NON_MAX_SUPPRESSION_V5", 0.5).tflite(call(&[0.25, 0.125, 0.5])),
    ]
}

pub(super) fn samples() -> Vec<Sample> {
    scatters().chain(choices()).chain(rankings()).collect()
}
