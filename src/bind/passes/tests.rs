//! What the tests of the passes share, and what happens to a wrong pass.

use std::sync::Arc;

use super::*;
use crate::error::Error;
use crate::front::builder::{Conv2dOptions, ModelBuilder};
use crate::model::operation::{PadFill, Unary};
use crate::model::{Activation, Model, Padding, Tensor, TensorType, UnaryFunction};
use crate::options::{Device, Options};
use crate::runtime::Runtime;
use crate::session::{Comparison, Plan};
use crate::verify::{noise, noise_inputs};

/// The model of a float image, before any pass has run.
pub(super) fn bound(
    build: impl FnOnce(&mut ModelBuilder, OperandId) -> Result<Vec<OperandId>, Error>,
) -> Body {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32([1, 6, 7, 3])).unwrap();
    let outputs = build(&mut b, x).unwrap();
    Body::clone(&b.finish(outputs).unwrap().unrewritten().0)
}

pub(super) fn convolve(b: &mut ModelBuilder, x: OperandId) -> Result<OperandId, Error> {
    let filter = noise(&TensorType::f32([4, 3, 3, 3]), &mut fastrand::Rng::with_seed(1))?;
    let filter = b.constant_tensor("", filter)?;
    b.conv_2d(x, filter, None, Conv2dOptions::default().stride(2, 2).padding(Padding::Same), None)
}

pub(super) fn names(body: &Body) -> Vec<&'static str> {
    body.primitives.iter().map(|primitive| primitive.operation.name()).collect()
}

/// Asserts that these primitives are live after the pass, and that the results are kept.
#[track_caller]
pub(super) fn assert_leaves(run: fn(&mut Body), body: Body, expected: &[&str]) {
    let body = after(run, body);
    assert_eq!(names(&body), expected);
    let comparison = compare(body, Device::Cpu);
    assert!(comparison.outputs.iter().all(|output| output.max < 0.01), "{comparison:?}");
    assert!(comparison.first_fault().is_none(), "{comparison:?}");
}

fn after(run: fn(&mut Body), mut body: Body) -> Body {
    let cleanup = Pass { name: "remove_dead_code", run: remove_dead_code::run };
    rewrite_with(&[Pass { name: "under test", run }, cleanup], &mut body);
    body
}

fn compare(body: Body, device: Device) -> Comparison {
    let (model, runtime) = (Model(Arc::new(body)), Runtime::simulator());
    let plan = Plan::new(&model, runtime.target(), &Options::default().device(device)).unwrap();
    let inputs = noise_inputs(&model, 0).unwrap();
    plan.compare(&runtime, None, &inputs.iter().map(Tensor::view).collect::<Vec<_>>()).unwrap()
}

/// A negation, a pad, a convolution and a clamp.
fn chain() -> Body {
    bound(|b, x| {
        let negated = b.unary(UnaryFunction::Neg, x, None)?;
        let padded = b.pad(negated, &[[0, 0], [1, 0], [0, 1], [0, 0]], PadFill::Value(0.0))?;
        let sums = convolve(b, padded)?;
        Ok(vec![b.unary(UnaryFunction::Clamp(Activation::Relu), sums, None)?])
    })
}

#[test]
fn a_comparison_names_the_operation_that_a_wrong_pass_has_spoiled() {
    let loses_the_clamp: fn(&mut Body) = |body| {
        let clamp = body.primitives.remove(3);
        body.primitives[2].outputs = clamp.outputs;
    };
    let skips_the_negation: fn(&mut Body) = |body| {
        *body.primitives[1].operation.inputs_mut()[0] = body.inputs[0].operand;
    };
    let changes_a_function: fn(&mut Body) = |body| {
        let input = body.inputs[0].operand;
        body.primitives[0].operation = Unary { input, function: UnaryFunction::Abs }.into();
    };
    let is_right: fn(&mut Body) = |body| PASSES.iter().for_each(|pass| (pass.run)(body));
    for (pass, spoiled) in [
        (loses_the_clamp, Some(2)),
        (skips_the_negation, Some(1)),
        (changes_a_function, Some(0)),
        (is_right, None),
    ] {
        for device in [Device::Cpu, Device::Hexagon] {
            let comparison = compare(after(pass, chain()), device);
            assert_eq!(comparison.first_fault().map(|layer| layer.id.index()), spoiled);
            assert_eq!(comparison.outputs[0].max > 1.0, spoiled.is_some(), "{comparison:?}");
        }
    }
}

#[test]
fn validation_names_what_a_pass_has_broken() {
    type Case = (fn(&mut Body), &'static str);
    let cases: [Case; 6] = [
        (|body| body.primitives.swap(0, 1), "is read before it has a value"),
        (|body| body.primitives.truncate(3), "is read before it has a value"),
        (|body| body.primitives.push(body.primitives[0].clone()), "gets a second value"),
        (|body| body.operands.0[1].ty.shape[0] = 2, "operand 1 has changed"),
        (|body| body.outputs[0].operand = body.inputs[0].operand, "its results are other"),
        (
            |body| *body.primitives[3].operation.inputs_mut()[0] = body.inputs[0].operand,
            "operation 3: it gives [[1, 6, 7, 3]]",
        ),
    ];
    for (pass, cause) in cases {
        let mut broken = chain();
        let intact = broken.clone();
        pass(&mut broken);
        let reason = validate::rewritten(&intact, &broken).unwrap_err();
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "the pass under test left the model invalid")]
fn a_debug_build_validates_after_each_pass() {
    after(|body| body.primitives.reverse(), chain());
}

#[test]
fn the_unrewritten_model_keeps_no_constant_that_is_folded_or_dead() {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32([2])).unwrap();
    let [folded, dead] = ["folded", "dead"]
        .map(|name| b.constant(name, TensorType::f32([2]), &[1.0_f32; 2]).unwrap());
    b.add(x, dead, None).unwrap();
    let addend = b.unary(UnaryFunction::Neg, folded, None).unwrap();
    b.set_name(addend, "addend").unwrap();
    let sum = b.add(x, addend, None).unwrap();
    let clamped = b.unary(UnaryFunction::Clamp(Activation::Relu), sum, None).unwrap();
    let model = b.finish([clamped]).unwrap().unrewritten();
    assert_eq!(names(&model.0), ["Binary", "Unary"]);
    let constants = model.0.operands.0.iter().filter(|operand| operand.data.is_some());
    assert_eq!(constants.map(|operand| &operand.name).collect::<Vec<_>>(), ["addend"]);
}
