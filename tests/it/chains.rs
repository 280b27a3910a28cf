//! Element-wise operations on one value, as one table.

use hexbridge::{
    Activation, BinaryFunction, Chip, DataType, Device, Model, ModelBuilder, OperandId, Options,
    Place, Plan, Quantization, Runtime, Tensor, TensorType, UnaryFunction, verify,
};

use crate::support::models::{listing, model_of, places, plan_for, q};

type Spelling = fn(&mut ModelBuilder, OperandId, Quantization) -> OperandId;

fn scalar(b: &mut ModelBuilder, value: f32) -> OperandId {
    let ty = TensorType::i8([1], q(value / 255.0, -128));
    b.constant("", ty, &[127_i8]).unwrap()
}

fn times(b: &mut ModelBuilder, x: OperandId, y: OperandId, result: Quantization) -> OperandId {
    b.binary(BinaryFunction::Mul, x, y, Activation::None, result).unwrap()
}

fn swish(b: &mut ModelBuilder, x: OperandId, result: Quantization) -> OperandId {
    let gate = b.unary(UnaryFunction::Logistic, x, q(1.0 / 256.0, -128)).unwrap();
    times(b, x, gate, result)
}

fn hard_swish(b: &mut ModelBuilder, x: OperandId, result: Quantization) -> OperandId {
    let [three, sixth] = [3.0, 1.0 / 6.0].map(|value| scalar(b, value));
    let ramp =
        b.binary(BinaryFunction::Add, x, three, Activation::Relu6, q(6.0 / 255.0, -128)).unwrap();
    let gate = times(b, ramp, sixth, q(1.0 / 255.0, -128));
    times(b, x, gate, result)
}

fn scale_and_shift(b: &mut ModelBuilder, x: OperandId, result: Quantization) -> OperandId {
    let [factor, shift] = [0.4, 0.7].map(|value| scalar(b, value));
    let scaled = times(b, x, factor, q(0.6 * result.scale, 0));
    b.add(scaled, shift, result).unwrap()
}

fn wave(b: &mut ModelBuilder, x: OperandId, result: Quantization) -> OperandId {
    let sine = b.unary(UnaryFunction::Sin, x, q(1.0 / 127.0, 0)).unwrap();
    times(b, x, sine, result)
}

/// With every code once, in two slices.
fn all_codes(model: &Model) -> Tensor {
    let codes = Vec::from_iter(0..=u8::MAX);
    Tensor::from_bytes(model.inputs()[0].ty().clone(), &codes).unwrap()
}

fn chain(step: f32, spelling: Spelling, result: Quantization) -> Model {
    model_of(TensorType::i8([1, 1, 4, 64], q(step, 9)), |b, x| spelling(b, x, result))
}

#[test]
fn a_chain_is_one_operation_that_keeps_its_limit_for_every_code() {
    let mut rng = fastrand::Rng::with_seed(18);
    let spellings: [Spelling; 4] = [swish, hard_swish, scale_and_shift, wave];
    for round in 0..240 {
        let step = 0.02 * 20_f32.powf(rng.f32());
        let result = q(step * (0.35 + 0.4 * rng.f32()), rng.i32(-128..-115));
        let model = chain(step, spellings[round % 4], result);
        let runtime = Runtime::simulator_for(Chip::ALL[round % 3]);
        for device in [Device::Cpu, Device::Hexagon] {
            let plan =
                Plan::new(&model, runtime.target(), &Options::default().device(device)).unwrap();
            let comparison = plan.compare(&runtime, None, &[all_codes(&model).view()]).unwrap();
            assert!(comparison.first_fault().is_none(), "{step}, {result:?}: {comparison:?}");
            if device == Device::Cpu || round % 4 == 0 {
                let (places, limit) =
                    (places(&plan), if device == Device::Cpu { 0.0 } else { 2.0 });
                assert_eq!(places.iter().filter(|&&place| place != Place::Folded).count(), 1);
                assert!(comparison.outputs[0].max <= limit, "{step}, {result:?}: {comparison:?}");
            }
        }
    }
}

#[test]
fn a_swish_on_the_dsp_has_no_bias_that_layers_would_add_up() {
    let model = chain(0.08, swish, q(0.04, -121));
    let run = |device| {
        let mut session =
            plan_for(&model, device).compile(&Runtime::simulator()).unwrap().session();
        session.run(&[all_codes(&model).view()]).unwrap().remove(0)
    };
    let (found, expected) = (run(Device::Hexagon), run(Device::Cpu));
    assert!(
        verify::largest_tensor_gap(std::slice::from_ref(&found), std::slice::from_ref(&expected))
            <= 1.0
    );
    // The codes for 0 to 4, where most values lie.
    let sum = |tensor: &Tensor| {
        tensor.as_ref()[9..60].iter().map(|&code| i32::from(code as i8)).sum::<i32>()
    };
    assert!((sum(&found) - sum(&expected)).abs() <= 4, "{} and {}", sum(&found), sum(&expected));
}

#[test]
fn the_dsp_takes_a_table_only_where_that_is_cheaper() {
    let image = TensorType::i8([1, 32, 32, 32], q(0.08, 9));
    let nodes = |spelling: Spelling| {
        let listing = listing(&model_of(image.clone(), |b, x| spelling(b, x, q(0.04, -121))));
        ["Gather_8", "Requantize_8to8", "QuantizedMul_8x8to32"]
            .map(|op| listing.matches(op).count())
    };
    assert_eq!(nodes(swish), [0, 0, 1]);
    assert_eq!(nodes(hard_swish), [0, 0, 1]);
    // The sine needs a gather anyway.
    assert_eq!(nodes(wave), [1, 0, 0]);
    let no_curve: Spelling = |b, x, result| {
        let gate = b.unary(UnaryFunction::Tanh, x, q(1.0 / 128.0, 0)).unwrap();
        times(b, x, gate, result)
    };
    assert_eq!(nodes(no_curve), [0, 1, 1]);
}

#[test]
fn a_value_that_is_read_elsewhere_ends_a_chain() {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::i8([8], q(0.1, 0))).unwrap();
    let gate = b.unary(UnaryFunction::Logistic, x, q(1.0 / 256.0, -128)).unwrap();
    let product = times(&mut b, x, gate, q(0.05, -120));
    let unsigned = b.quantize(product, DataType::U8, q(0.07, 5)).unwrap();
    let model = b.finish([gate, unsigned]).unwrap();
    assert_eq!(places(&plan_for(&model, Device::Cpu)), [Place::Cpu; 3]);
}
