//! A float convolution and a residual addition on the CPU.

use std::time::Duration;

use hexbridge::verify::largest_tensor_gap;
use hexbridge::{
    Activation, BinaryFunction, Conv2dOptions, Device, Model, ModelBuilder, Padding, Tensor,
    TensorType,
};

use crate::support::models::{noise, session_on, weights};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Block {
    Plain,
    Swapped,
    Activated,
    Broadcast,
    Doubled,
    Subtracted,
}

/// `relu(conv(x) + x)`, or a variation. The convolution's result is a second output if `exposed`.
fn residual(block: Block, exposed: bool) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32([2, 5, 7, 19])).unwrap();
    let filter = weights(&mut b, TensorType::f32([19, 3, 3, 19]));
    let first = if block == Block::Activated { Activation::Relu6 } else { Activation::None };
    let options = Conv2dOptions::default().padding(Padding::Same).activation(first);
    let y = b.conv_2d(x, filter, None, options, None).unwrap();
    let (left, right) = match block {
        Block::Swapped => (x, y),
        Block::Broadcast => (y, weights(&mut b, TensorType::f32([19]))),
        Block::Doubled => (y, y),
        Block::Plain | Block::Activated | Block::Subtracted => (y, x),
    };
    let function =
        if block == Block::Subtracted { BinaryFunction::Sub } else { BinaryFunction::Add };
    let sum = b.binary(function, left, right, Activation::Relu, None).unwrap();
    b.finish([sum].into_iter().chain(exposed.then_some(y))).unwrap()
}

/// The first output, and whether the second operation has no kernel of its own to be timed.
fn run(model: &Model) -> (Tensor, bool) {
    let (mut session, input) = (session_on(model, Device::Cpu), noise(model.inputs()[0].ty(), 1));
    let costs = session.profile(&[input.view()]).unwrap();
    (session.run(&[input.view()]).unwrap().remove(0), costs[1].host_time == Duration::ZERO)
}

#[test]
fn an_addition_is_fused_only_where_that_keeps_the_result() {
    use Block::*;
    for block in [Plain, Swapped, Activated, Broadcast, Doubled, Subtracted] {
        let [(found, is_fused), (expected, fused_though_read)] =
            [false, true].map(|exposed| run(&residual(block, exposed)));
        assert_eq!(
            (is_fused, fused_though_read),
            (matches!(block, Plain | Swapped), false),
            "{block:?}"
        );
        assert!(largest_tensor_gap(&[found], &[expected]) < 1e-5, "{block:?}");
    }
}
