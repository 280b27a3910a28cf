//! Scales that the runtime's ranges cannot hold, and large gains.

use hexbridge::{
    Activation, BinaryFunction, Conv2dOptions, DataType, Device, ModelBuilder, Padding, PoolKind,
    PoolOptions, Reduction, TensorType, UnaryFunction,
};

use crate::support::models::*;

#[test]
fn a_network_gets_the_same_nodes_whatever_its_magnitude() {
    let network = |unit: f32| {
        model_of(TensorType::i8([1, 9, 9, 32], q(unit, 3)), |b, x| {
            let filter = weights(b, TensorType::i8([32, 3, 3, 32], q(0.001, 0)));
            let options = Conv2dOptions::default().padding(Padding::Same);
            let y = b.conv_2d(x, filter, None, options, q(2.0 * unit, -9)).unwrap();
            let gate = weights(b, TensorType::i8([32], q(1.0 / 256.0, -128)));
            let y = b.binary(BinaryFunction::Mul, y, gate, Activation::None, q(unit, 0)).unwrap();
            let y = b.add(x, y, q(1.5 * unit, 7)).unwrap();
            let y = b.pool(y, PoolOptions::new(PoolKind::Average, 3, 3), None).unwrap();
            b.reduce(Reduction::Mean, y, &[2], true, q(0.3 * unit, 0)).unwrap()
        })
    };
    let names = |unit| {
        let plan = plan_for(&network(unit), Device::Hexagon);
        let nodes = plan.partitions()[0].graph().iter().filter_map(|node| node.as_op());
        nodes.map(|node| node.op).collect::<Vec<_>>()
    };
    for unit in [1e-7, 1e-20, 1e-35, 1e20] {
        assert_eq!(names(unit), names(0.01), "{unit}");
        let model = network(unit);
        let comparison = compare(&model, &plan_for(&model, Device::Hexagon), 0).unwrap();
        assert!(comparison.first_fault().is_none(), "{unit}: {comparison:?}");
    }
}

#[test]
fn prepare_does_not_drop_a_requantization_between_two_recoded_operations() {
    let model = model_of(TensorType::u8([1, 4, 4, 8], q(1e-5, 128)), |b, x| {
        let squares = b.binary(BinaryFunction::Mul, x, x, Activation::None, q(1e-8, 0)).unwrap();
        b.quantize(squares, DataType::U8, q(3e-8, 0)).unwrap()
    });
    assert!(steps_apart(&model) <= 1.0);
}

#[test]
fn floats_convert_to_and_from_any_scale() {
    for scale in [1e-30, 6e10] {
        let model = model_of(TensorType::i8([300], q(scale, 9)), |b, x| {
            let floats = b.dequantize(x).unwrap();
            b.quantize(floats, DataType::U8, q(1.7 * scale, 100)).unwrap()
        });
        assert!(listing(&model).contains("Mul_f"));
        assert!(steps_apart(&model) <= 1.0);
    }
}

#[test]
fn a_function_of_tiny_values_is_a_table() {
    let model = model_of(TensorType::i8([300], q(1e-12, -128)), |b, x| {
        b.unary(UnaryFunction::Rsqrt, x, q(2000.0, -128)).unwrap()
    });
    assert!(listing(&model).contains("Gather_8"));
    assert_eq!(steps_apart(&model), 0.0);
}

#[test]
fn channel_gains_above_two_stay_on_the_dsp_whether_or_not_the_weights_are_constant() {
    for is_constant in [true, false] {
        let mut b = ModelBuilder::new();
        let x = b.input("x", TensorType::i8([64, 1], q(1.0, 0))).unwrap();
        let ty = TensorType::new(DataType::I8, [4, 1]).per_channel(0, &[0.004, 0.5, 3.0, 40.0]);
        let matrix = match is_constant {
            true => b.constant("", ty, &[100_i8, -3, 1, 1]),
            false => b.input("", ty),
        };
        let y = b.fully_connected(x, matrix.unwrap(), None, Activation::None, q(1.0, 0)).unwrap();
        assert!(steps_apart(&b.finish([y]).unwrap()) <= 1.0);
    }
}
