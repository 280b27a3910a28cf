//! Seeded 8-bit operations, with scales far apart, stay within the error that their plan admits.

use fastrand::Rng;
use hexbridge::{
    Activation, BinaryFunction, DataType, Device, Extreme, Interpolation, LrnOptions, Model,
    ModelBuilder, OperandId, Options, Padding, Place, Plan, PoolKind, PoolOptions, Quantization,
    Reduction, Runtime, Sampling, SoftmaxOptions, TensorType, UnaryFunction,
};

use crate::support::models::{compare, q, weights};

const ROUNDS: u64 = 150;

/// Makes one model of one operation.
struct Maker {
    rng: Rng,
    builder: ModelBuilder,
    is_signed: bool,
}

impl Maker {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn quantization(&mut self) -> Quantization {
        let decades = self.pick(&[0.5, 0.5, 2.0, 3.0]) * (2.0 * self.rng.f32() - 1.0);
        let any = self.rng.i32(0..256);
        q(
            0.03 * 10f32.powf(decades),
            self.pick(&[0, 128, 255, any, any, any]) - 128 * i32::from(self.is_signed),
        )
    }

    /// As often as not, the one that the operation usually has.
    fn usually(&mut self, scale: f32, zero: i32) -> Quantization {
        if self.rng.bool() {
            q(scale, zero - 128 * i32::from(self.is_signed))
        } else {
            self.quantization()
        }
    }

    fn image(&mut self) -> Vec<usize> {
        let depth = self.rng.usize(1..70);
        vec![
            self.pick(&[1, 1, 2]),
            self.rng.usize(1..10),
            self.rng.usize(1..10),
            self.pick(&[1, 2, 32, depth]),
        ]
    }

    fn shape(&mut self) -> Vec<usize> {
        if self.rng.bool() {
            self.image()
        } else {
            (0..self.rng.usize(1..6)).map(|_| self.rng.usize(1..6)).collect()
        }
    }

    fn typed(&mut self, shape: &[usize]) -> TensorType {
        let data_type = if self.is_signed { DataType::I8 } else { DataType::U8 };
        TensorType::new(data_type, shape).quantized(self.quantization())
    }

    fn input(&mut self, shape: &[usize]) -> OperandId {
        let ty = self.typed(shape);
        self.builder.input("", ty).unwrap()
    }

    fn activation(&mut self) -> Activation {
        self.pick(&[
            Activation::None,
            Activation::None,
            Activation::Relu,
            Activation::Relu1,
            Activation::Relu6,
        ])
    }
}

fn assert_within_admitted_error(operation: fn(&mut Maker) -> OperandId) {
    let (runtime, options) = (Runtime::simulator(), Options::default().device(Device::Hexagon));
    let mut offloaded = 0;
    for seed in 0..ROUNDS {
        let mut maker = Maker {
            rng: Rng::with_seed(seed),
            builder: ModelBuilder::new(),
            is_signed: seed % 2 == 0,
        };
        let result = operation(&mut maker);
        let model: Model = maker.builder.finish([result]).unwrap();
        let is_strict = seed % 3 == 0;
        let target = if is_strict { runtime.target().strict() } else { runtime.target().clone() };
        let plan = Plan::new(&model, &target, &options).unwrap();
        offloaded += u64::from(plan.operations()[0].place() == Place::Hexagon);
        let comparison = compare(&model, &plan, seed).unwrap();
        let limit = if is_strict { 1 } else { comparison.layers[0].limit };
        assert!(comparison.outputs[0].max <= limit.into(), "seed {seed}: {comparison:?}");
    }
    assert!(offloaded > ROUNDS * 2 / 3, "only {offloaded} are offloaded");
}

#[test]
fn functions_of_two_values() {
    use BinaryFunction::*;
    assert_within_admitted_error(|m| {
        let full = m.shape();
        let [first, second] = [0.1, 0.5].map(|share| {
            let repeats = m.rng.f32() < 2.0 * share;
            full.iter()
                .map(|&size| if repeats && m.rng.bool() { 1 } else { size })
                .collect::<Vec<_>>()
        });
        let (x, ty) = (m.input(&first), m.typed(&second));
        let y = if m.rng.bool() { weights(&mut m.builder, ty) } else { m.input(&second) };
        let [x, y] = if m.rng.u8(..4) == 0 { [y, x] } else { [x, y] };
        let function =
            m.pick(&[Add, Sub, Mul, Mul, Div, Minimum, Maximum, Prelu, SquaredDifference]);
        let (activation, output) = (m.activation(), m.quantization());
        m.builder.binary(function, x, y, activation, output).unwrap()
    });
}

#[test]
fn functions_of_one_value() {
    use UnaryFunction::*;
    assert_within_admitted_error(|m| {
        let (x, activation, slope) =
            (m.input(&[1, 5, 7, 40]), m.activation(), m.pick(&[0.0, 0.01, 0.3, -2.0, 200.0]));
        let function = m.pick(&[
            Abs,
            Clamp(activation),
            Exp,
            HardSwish,
            HardSwish,
            LeakyRelu(slope),
            Logistic,
            Neg,
            Sqrt,
            Square,
            Tanh,
        ]);
        let output =
            if function == Logistic { m.usually(1.0 / 256.0, 0) } else { m.quantization() };
        m.builder.unary(function, x, output).unwrap()
    });
}

#[test]
fn pools() {
    assert_within_admitted_error(|m| {
        let shape = m.image();
        let (x, size) = (m.input(&shape), [1, 2].map(|axis| m.rng.usize(1..=shape[axis])));
        let explicit =
            Padding::Explicit(size.map(|size| [(); 2].map(|()| m.rng.usize(..=size / 2))));
        let options = PoolOptions::new(
            m.pick(&[PoolKind::Average, PoolKind::Max, PoolKind::L2]),
            size[0],
            size[1],
        )
        .stride(m.rng.usize(1..4), m.rng.usize(1..4))
        .padding(m.pick(&[Padding::Same, Padding::Valid, explicit]))
        .activation(m.activation());
        let output = m.rng.bool().then(|| m.quantization());
        m.builder.pool(x, options, output).unwrap()
    });
}

#[test]
fn reductions() {
    assert_within_admitted_error(|m| {
        let shape = m.shape();
        let (x, mut axes) =
            (m.input(&shape), (0..shape.len()).filter(|_| m.rng.bool()).collect::<Vec<_>>());
        if m.rng.u8(..4) == 0 {
            let (extreme, axis) =
                (m.pick(&[Extreme::Min, Extreme::Max]), m.rng.usize(..shape.len()));
            return m.builder.arg(extreme, x, axis, DataType::I64).unwrap();
        }
        if axes.is_empty() {
            axes = if shape.len() == 4 { vec![1, 2] } else { vec![0] };
        }
        let (reduction, output) = (
            m.pick(&[Reduction::Mean, Reduction::Sum, Reduction::Min, Reduction::Max]),
            m.quantization(),
        );
        m.builder.reduce(reduction, x, &axes, true, output).unwrap()
    });
}

#[test]
fn normalizations() {
    assert_within_admitted_error(|m| {
        let shape = m.shape();
        let (x, axis) = (m.input(&shape), m.rng.usize(..shape.len()));
        let (probability, unit, any) =
            (m.usually(1.0 / 256.0, 0), m.usually(1.0 / 128.0, 128), m.quantization());
        let lrn = LrnOptions::new(
            m.rng.usize(1..6),
            m.pick(&[1.0, 9.0]),
            m.pick(&[1e-4, 1.0]),
            m.pick(&[0.5, 0.75]),
        );
        match m.rng.u8(..5) {
            0 => m.builder.lrn(x, lrn.axis(axis), any),
            1 | 2 => m.builder.l2_normalize(x, axis, unit),
            _ => m.builder.softmax(x, SoftmaxOptions::default().axis(axis), probability),
        }
        .unwrap()
    });
}

#[test]
fn resizes() {
    assert_within_admitted_error(|m| {
        let (shape, factor) = (m.image(), m.pick(&[0, 0, 0, 2, 2, 3, 4]));
        let (x, size) = (
            m.input(&shape),
            [1, 2].map(|axis| if factor > 0 { shape[axis] * factor } else { m.rng.usize(1..20) }),
        );
        let interpolation =
            m.pick(&[Interpolation::Bilinear, Interpolation::Bilinear, Interpolation::Nearest]);
        let sampling = m.pick(&[Sampling::Asymmetric, Sampling::AlignCorners, Sampling::HalfPixel]);
        m.builder.resize(x, size, interpolation, sampling).unwrap()
    });
}
