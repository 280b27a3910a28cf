//! A small, ordinary model of every operation of the builder, in any data type.

use hexbridge::{
    Activation, AxisSlice, BinaryFunction, Conv2dOptions, DataType, DetectionOptions, Error,
    Extreme, Interpolation, LrnOptions, LstmGate, LstmOptions, LstmState, Model, ModelBuilder,
    OperandId, PadFill, Padding, PoolKind, PoolOptions, Quantization, Reduction, Sampling,
    SoftmaxOptions, TensorType, UnaryFunction,
};

use super::models::{q, weights};

/// The data types that are tried.
pub const TYPES: [DataType; 5] =
    [DataType::U8, DataType::I8, DataType::F32, DataType::F16, DataType::I32];

const IMAGE: [usize; 4] = [1, 8, 8, 32];
const CELLS: usize = 16;

/// Makes tensors of one data type.
#[derive(Clone, Copy)]
struct Kind(DataType);

impl Kind {
    /// For 8-bit data, `zero` is the uint8 code.
    fn coding(self, scale: f32, zero: i32) -> Option<Quantization> {
        match self.0 {
            DataType::U8 => Some(q(scale, zero)),
            DataType::I8 => Some(q(scale, zero - 128)),
            _ => None,
        }
    }

    fn wide(self) -> Option<Quantization> {
        self.coding(1.0 / 16.0, 128)
    }

    fn scaled(self, shape: &[usize], scale: f32) -> TensorType {
        let ty = TensorType::new(self.0, shape);
        self.coding(scale, 128).map_or(ty.clone(), |coding| ty.quantized(coding))
    }

    fn input(self, b: &mut ModelBuilder, shape: &[usize]) -> OperandId {
        b.input("", self.scaled(shape, 1.0 / 32.0)).unwrap()
    }

    fn weights(self, b: &mut ModelBuilder, shape: &[usize]) -> OperandId {
        weights(b, self.scaled(shape, 1.0 / 256.0))
    }

    fn bias(self, b: &mut ModelBuilder, len: usize) -> OperandId {
        match self.wide() {
            Some(_) => list(b, &[len], &vec![100; len]),
            None => self.weights(b, &[len]),
        }
    }

    /// The input, the state and the gates of an LSTM.
    fn lstm(self, b: &mut ModelBuilder, shape: &[usize]) -> (OperandId, LstmState, [LstmGate; 4]) {
        let cell = match self.wide() {
            Some(_) => TensorType::new(DataType::I16, [1, CELLS]).quantized(q(1.0 / 2048.0, 0)),
            None => TensorType::new(self.0, [1, CELLS]),
        };
        let types = [self.scaled(shape, 1.0 / 128.0), self.scaled(&[1, CELLS], 1.0 / 128.0), cell];
        let [x, output, cell] = types.map(|ty| b.input("", ty).unwrap());
        let gates = [(); 4].map(|()| {
            let [own, recurrent] = [(); 2].map(|()| self.weights(b, &[CELLS, CELLS]));
            LstmGate::new(own, recurrent, self.bias(b, CELLS))
        });
        (x, LstmState::new(output, cell), gates)
    }
}

fn list(b: &mut ModelBuilder, shape: &[usize], values: &[i32]) -> OperandId {
    b.constant("", TensorType::new(DataType::I32, shape), values).unwrap()
}

type Built = Result<OperandId, Error>;
type Plain = fn(&mut ModelBuilder, OperandId, Kind) -> Built;
type Build = Box<dyn Fn(&mut ModelBuilder, OperandId, Kind) -> Built>;

/// One use of one operation.
pub struct Sample {
    /// What sets it apart from other uses of the operation.
    pub note: &'static str,
    build: Build,
}

impl Sample {
    fn new(
        note: &'static str,
        build: impl Fn(&mut ModelBuilder, OperandId, Kind) -> Built + 'static,
    ) -> Self {
        Self { note, build: Box::new(build) }
    }

    /// The model, unless the operation does not take this type.
    pub fn model(&self, data_type: DataType) -> Option<Model> {
        let (mut b, kind) = (ModelBuilder::new(), Kind(data_type));
        let image = kind.input(&mut b, &IMAGE);
        let result = (self.build)(&mut b, image, kind).ok()?;
        Some(b.finish([result]).unwrap())
    }
}

fn same() -> Conv2dOptions {
    Conv2dOptions::default().padding(Padding::Same)
}

const PRODUCTS: [(&str, Plain); 6] = [
    ("", |b, x, k| {
        let (filter, bias) = (k.weights(b, &[32, 3, 3, 32]), k.bias(b, 32));
        b.conv_2d(x, filter, bias, same(), k.wide())
    }),
    ("dilated", |b, x, k| {
        let filter = k.weights(b, &[32, 3, 3, 32]);
        b.conv_2d(x, filter, None, same().dilation(2, 2), k.wide())
    }),
    ("grouped", |b, x, k| {
        let filter = k.weights(b, &[32, 3, 3, 16]);
        b.conv_2d(x, filter, None, same(), k.wide())
    }),
    ("", |b, x, k| {
        let (filter, bias) = (k.weights(b, &[1, 3, 3, 32]), k.bias(b, 32));
        b.depthwise_conv_2d(x, filter, bias, same(), k.wide())
    }),
    ("", |b, x, k| {
        let (filter, bias) = (k.weights(b, &[32, 2, 2, 32]), k.bias(b, 32));
        b.transpose_conv_2d(x, filter, bias, [16, 16], same().stride(2, 2), k.wide())
    }),
    ("", |b, x, k| {
        let (matrix, bias) = (k.weights(b, &[10, 32]), k.bias(b, 10));
        b.fully_connected(x, matrix, bias, Activation::None, k.wide())
    }),
];

const OTHER_ARITHMETIC: [(&str, Plain); 12] = [
    ("by a constant", |b, x, k| {
        let divisor = weights(b, k.scaled(&[], 1.0 / 32.0));
        b.binary(BinaryFunction::Div, x, divisor, Activation::None, k.wide())
    }),
    ("", |b, x, k| b.softmax(x, SoftmaxOptions::default(), k.coding(1.0 / 256.0, 0))),
    ("", |b, x, k| b.log_softmax(x, 3, k.coding(1.0 / 16.0, 255))),
    ("", |b, x, k| b.l2_normalize(x, 3, k.coding(1.0 / 128.0, 128))),
    ("", |b, x, _| b.lrn(x, LrnOptions::new(2, 1.0, 0.01, 0.75), None)),
    ("to uint8", |b, x, _| b.quantize(x, DataType::U8, q(0.02, 100))),
    ("", |b, x, _| b.dequantize(x)),
    ("to float32", |b, x, _| b.cast(x, DataType::F32)),
    ("to int32", |b, x, _| b.cast(x, DataType::I32)),
    ("", |b, _, k| {
        let (x, state, [i, f, c, o]) = k.lstm(b, &[1, 3, CELLS]);
        Ok(b.lstm(x, state, LstmOptions::new(i, f, c, o))?.sequence)
    }),
    ("", |b, _, k| {
        let (x, state, gates) = k.lstm(b, &[1, CELLS]);
        Ok(b.lstm_16bit(x, state, gates)?.output)
    }),
    ("", |b, _, k| {
        let (deltas, scores) = (k.input(b, &[1, 20, 4]), k.input(b, &[1, 20, 3]));
        let anchors = k.weights(b, &[20, 4]);
        Ok(b.detection_postprocess(deltas, scores, anchors, DetectionOptions::default())?.boxes)
    }),
];

const MOVEMENT: [(&str, Plain); 16] = [
    ("", |b, x, _| b.reshape(x, &[64, 32])),
    ("", |b, x, _| b.transpose(x, &[0, 3, 1, 2])),
    ("", |b, x, _| b.concat(&[x, x], 3, None)),
    ("", |b, x, _| Ok(b.split(x, 3, &[16, 16])?[1])),
    ("", |b, x, _| b.slice(x, &[1, 4, 4, 32].map(|count| AxisSlice::new(0, count)))),
    ("with steps", |b, x, _| b.slice(x, &[1, 4, 4, 16].map(|n| AxisSlice::new(0, n).step(2)))),
    ("", |b, x, _| b.pad(x, &[[0, 0], [1, 1], [1, 1], [0, 0]], PadFill::Value(0.0))),
    ("", |b, x, _| b.pad(x, &[[0, 0], [1, 1], [1, 1], [0, 0]], PadFill::Reflect)),
    ("", |b, x, _| b.tile(x, &[1, 2, 2, 1])),
    ("", |b, x, _| b.channel_shuffle(x, 3, 4)),
    ("constant indices", |b, x, _| {
        let indices = list(b, &[3], &[5, 0, 2]);
        b.gather(x, indices, 1)
    }),
    ("constant indices", |b, x, _| {
        let indices = list(b, &[2, 2], &[0, 5, 0, 2]);
        b.gather_nd(x, indices)
    }),
    ("", |b, x, _| b.space_to_depth(x, 2)),
    ("", |b, x, _| b.depth_to_space(x, 2)),
    ("", |b, x, _| b.space_to_batch(x, [2, 2], [[0; 2]; 2])),
    ("", |b, _, k| {
        let x = k.input(b, &[4, 4, 4, 32]);
        b.batch_to_space(x, [2, 2], [[0; 2]; 2])
    }),
];

fn elementwise() -> impl Iterator<Item = Sample> {
    use BinaryFunction::*;
    use UnaryFunction::*;
    let clamps = [Activation::Relu, Activation::Relu1, Activation::Relu6].map(Clamp);
    let unary = [Abs, Ceil, Cos, Elu(1.0), Exp, Floor, Gelu, GeluTanh, HardSwish, LeakyRelu(0.2)]
        .into_iter()
        .chain([Log, Logistic, Neg, Round, Rsqrt, Sin, Sqrt, Square, Tanh])
        .chain(clamps)
        .map(|function| {
            let note = if function == GeluTanh { "approximate" } else { "" };
            Sample::new(note, move |b, x, k| b.unary(function, x, k.wide()))
        });
    let binary = [Add, Div, FloorDiv, Maximum, Minimum, Mul, Prelu, SquaredDifference, Sub];
    unary.chain(binary.map(|function| {
        Sample::new("", move |b, x, k| {
            let y = if function == Prelu { k.weights(b, &[32]) } else { k.input(b, &IMAGE) };
            b.binary(function, x, y, Activation::None, k.wide())
        })
    }))
}

fn neighbourhoods() -> impl Iterator<Item = Sample> {
    let pools = [PoolKind::Average, PoolKind::L2, PoolKind::Max].map(|kind| {
        Sample::new("", move |b, x, _| b.pool(x, PoolOptions::new(kind, 2, 2).stride(2, 2), None))
    });
    let resizes = [Interpolation::Bilinear, Interpolation::Nearest]
        .map(|how| Sample::new("", move |b, x, _| b.resize(x, [16, 16], how, Sampling::HalfPixel)));
    let reductions = [Reduction::Max, Reduction::Mean, Reduction::Min, Reduction::Sum]
        .map(|how| Sample::new("", move |b, x, k| b.reduce(how, x, &[1, 2], true, k.wide())));
    let searches = [Extreme::Max, Extreme::Min]
        .map(|end| Sample::new("", move |b, x, _| b.arg(end, x, 3, DataType::I32)));
    pools.into_iter().chain(resizes).chain(reductions).chain(searches)
}

/// At least one use of every operation.
pub fn samples() -> impl Iterator<Item = Sample> {
    let plain = PRODUCTS.into_iter().chain(OTHER_ARITHMETIC).chain(MOVEMENT);
    plain.map(|(note, build)| Sample::new(note, build)).chain(elementwise()).chain(neighbourhoods())
}
