//! Validation, limits, folding and the rewrites that every front end gets.

use hexbridge::verify::largest_gap;
use hexbridge::{
    Activation, Conv2dOptions, DataType, Device, Error, ModelBuilder, OperandId, Options, PadFill,
    Place, Plan, Target, TensorType, UnaryFunction,
};

use crate::support::models::{model_of, places, plan_for, q, run_on, weights};

#[test]
fn a_bad_quantization_names_the_tensor() {
    for (scale, zero_point, cause) in [
        (0.0, 0, "has scale 0"),
        (-1.0, 0, "has scale -1"),
        (f32::NAN, 0, "has scale NaN"),
        (f32::INFINITY, 0, "has scale inf"),
        (1.0, 256, "has zero point 256; expected 0 to 255"),
    ] {
        let error = ModelBuilder::new()
            .input("a\nb", TensorType::u8([1], q(scale, zero_point)))
            .unwrap_err();
        assert!(error.to_string().starts_with(&format!("tensor \"a\\nb\" {cause}")), "{error}");
    }
}

#[test]
fn a_mismatch_names_the_operation_and_what_was_expected() {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32([1, 2, 2, 3])).unwrap();
    for (shape, cause) in [
        (&[4, 1, 1, 2][..], "does not fit an input depth of 3"),
        (&[4, 3, 3, 3], "a window of 3 does not fit an input of 2"),
        (&[4, 3], "expected rank 4"),
    ] {
        let filter = weights(&mut b, TensorType::f32(shape));
        let error =
            b.conv_2d(x, filter, None, Conv2dOptions::default(), None).unwrap_err().to_string();
        assert!(error.starts_with("operation 0 (CONV_2D): ") && error.ends_with(cause), "{error}");
    }
}

#[test]
fn sizes_past_a_limit_are_refused_before_anything_is_allocated() {
    let unit = |error| {
        let Error::Limit(limit) = error else { panic!("{error}") };
        limit.unit
    };
    let mut b = ModelBuilder::new();
    assert_eq!(unit(b.input("", TensorType::f32([1; 9])).unwrap_err()), "axes");
    assert_eq!(unit(b.input("", TensorType::f32([0, usize::MAX, 2])).unwrap_err()), "bytes");
    let one = weights(&mut b, TensorType::f32([1]));
    assert_eq!(unit(b.tile(one, &[1 << 30]).unwrap_err()), "bytes");
    let x = b.input("", TensorType::f32([1 << 14, 1 << 14])).unwrap();
    assert_eq!(
        unit(b.fully_connected(x, x, None, Activation::None, None).unwrap_err()),
        "multiply-adds"
    );
    let outputs = [(); 3].map(|()| b.unary(UnaryFunction::Neg, x, None).unwrap());
    let plan = Plan::new(&b.finish(outputs).unwrap(), &Target::default(), &Options::default());
    assert_eq!(unit(plan.unwrap_err()), "bytes");
}

#[test]
fn constant_operations_are_folded() {
    let model = model_of(TensorType::f32([2]), |b, x| {
        let codes = b.constant("", TensorType::u8([2], q(0.5, 10)), &[12_u8, 7]).unwrap();
        let values = b.dequantize(codes).unwrap();
        b.concat(&[values, x], 0, None).unwrap()
    });
    assert_eq!(places(&plan_for(&model, Device::Cpu)), [Place::Folded, Place::Cpu]);
    assert_eq!(run_on(&model, Device::Cpu)[0].values()[..2], [1.0, -1.5]);
}

#[test]
fn float16_is_rounded_after_each_operation() {
    let mut b = ModelBuilder::new();
    let [large, one] = [2048.0, 1.0].map(|value| {
        b.constant("", TensorType::new(DataType::F16, [1]), &[half::f16::from_f32(value)]).unwrap()
    });
    let once = b.add(large, one, None).unwrap();
    let twice = b.add(once, one, None).unwrap();
    assert_eq!(run_on(&b.finish([twice]).unwrap(), Device::Cpu)[0].values(), [2048.0]);
}

/// Transposes there and back, pads, convolves and clamps.
fn unmerged_chain(b: &mut ModelBuilder) -> [OperandId; 5] {
    let x = b.input("x", TensorType::f32([1, 6, 7, 3])).unwrap();
    let nchw = b.transpose(x, &[0, 3, 1, 2]).unwrap();
    let nhwc = b.transpose(nchw, &[0, 2, 3, 1]).unwrap();
    let padded = b.pad(nhwc, &[[0, 0], [1, 0], [2, 1], [0, 0]], PadFill::Value(0.0)).unwrap();
    let filter = weights(b, TensorType::f32([4, 3, 3, 3]));
    let sums =
        b.conv_2d(padded, filter, None, Conv2dOptions::default().stride(2, 2), None).unwrap();
    [nchw, nhwc, padded, sums, b.unary(UnaryFunction::Clamp(Activation::Relu), sums, None).unwrap()]
}

#[test]
fn transposes_padding_and_activations_merge_into_their_neighbours() {
    let mut b = ModelBuilder::new();
    let [.., padded, _, clamped] = unmerged_chain(&mut b);
    let shape = b.ty(padded).unwrap().clone();
    let merged = b.finish([clamped]).unwrap();
    use Place::{Cpu, Folded};
    assert_eq!(places(&plan_for(&merged, Device::Cpu)), [Folded, Cpu, Folded, Cpu, Folded]);

    // The same from the padded tensor, with the clamp kept apart because its input is an output.
    let mut b = ModelBuilder::new();
    let outputs = unmerged_chain(&mut b);
    let apart = b.finish(outputs).unwrap();
    assert_eq!(places(&plan_for(&apart, Device::Cpu)), [Cpu; 5]);
    let [_, _, padded, sums, clamped] = &run_on(&apart, Device::Cpu)[..] else { panic!() };
    assert!(sums.values().iter().any(|&sum| sum < 0.0));
    assert_eq!(run_on(&merged, Device::Cpu)[0], *clamped);
    let unpadded = model_of(shape, |b, x| {
        let filter = weights(b, TensorType::f32([4, 3, 3, 3]));
        b.conv_2d(x, filter, None, Conv2dOptions::default().stride(2, 2), None).unwrap()
    });
    let direct =
        crate::support::models::session_on(&unpadded, Device::Cpu).run(&[padded.view()]).unwrap();
    assert!(largest_gap(&direct[0].values(), &sums.values()) < 1e-5);
}
