//! Small models that between them lower to every kind of node that a plan can hold.

use super::sketch::{Made, Sketch, UNIT, WIDE};
use crate::error::Error;
use crate::front::builder::{
    Conv2dOptions, LrnOptions, LstmOptions, LstmState, PoolOptions, SoftmaxOptions,
};
use crate::model::DataType::{F32, I8, I16, I32, U8};
use crate::model::operation::{
    AxisSlice, Extreme, Interpolation, LstmGate, PadFill, PoolKind, Reduction, Sampling,
};
use crate::model::{
    Activation, BinaryFunction, DataType, Model, OperandId, Padding, Quantization, TensorType,
    UnaryFunction,
};

pub(super) struct Trial {
    pub name: String,
    pub model: Model,
}

type Family = fn() -> Result<Vec<Trial>, Error>;

pub(super) const FAMILIES: [(&str, Family); 6] = [
    ("products", products),
    ("arithmetic", arithmetic),
    ("pools and reductions", reductions),
    ("data movement", movement),
    ("conversions", conversions),
    ("LSTMs", lstms),
];

const BOTH: &[DataType] = &[U8, F32];
const IMAGE: &[usize] = &[1, 6, 8, 8];

#[derive(Default)]
struct List(Vec<Trial>);

impl List {
    /// Adds a model of one output for each of `types`.
    fn add(
        &mut self,
        name: &str,
        types: &[DataType],
        build: &dyn Fn(&mut Sketch) -> Made,
    ) -> Result<(), Error> {
        for &data_type in types {
            let mut sketch = Sketch::new(data_type);
            let output = build(&mut sketch)?;
            self.0.push(Trial {
                name: format!("{data_type} {name}"),
                model: sketch.b.finish([output])?,
            });
        }
        Ok(())
    }

    /// The same, for a model whose one input is an image.
    fn on_image(
        &mut self,
        name: &str,
        types: &[DataType],
        build: &dyn Fn(&mut Sketch, OperandId) -> Made,
    ) -> Result<(), Error> {
        self.add(name, types, &|s| s.image().and_then(|x| build(s, x)))
    }
}

fn products() -> Result<Vec<Trial>, Error> {
    let (mut list, same) = (List::default(), Conv2dOptions::default().padding(Padding::Same));
    for (name, types, options) in
        [("convolution", BOTH, same), ("dilated convolution", &[U8], same.dilation(2, 2))]
    {
        list.on_image(name, types, &|s, x| {
            let (filter, bias) = (s.weights(&[16, 3, 3, 8])?, s.bias(16)?);
            s.b.conv_2d(x, filter, bias, options, s.coded(WIDE))
        })?;
    }
    list.on_image("depthwise convolution", BOTH, &|s, x| {
        let (filter, bias) = (s.weights(&[1, 3, 3, 8])?, s.bias(8)?);
        s.b.depthwise_conv_2d(x, filter, bias, same, s.coded(WIDE))
    })?;
    list.on_image("transposed convolution", BOTH, &|s, x| {
        let (filter, bias) = (s.weights(&[4, 2, 2, 8])?, s.bias(4)?);
        s.b.transpose_conv_2d(x, filter, bias, [12, 16], same.stride(2, 2), s.coded(WIDE))
    })?;
    list.add("fully connected layer", BOTH, &|s| {
        let (x, weights, bias) = (s.input(&[1, 32])?, s.weights(&[32, 32])?, s.bias(32)?);
        s.b.fully_connected(x, weights, bias, Activation::None, s.coded(WIDE))
    })?;
    list.on_image("convolution with weights as an input", &[I8], &|s, x| {
        let scales = [0.004, 0.008, 0.006, 0.002];
        let filter = s.b.input("", TensorType::new(I8, [4, 3, 3, 8]).per_channel(0, &scales))?;
        let bias = s.constant(TensorType::new(I32, [4]))?;
        s.b.conv_2d(x, filter, bias, same, Quantization::new(0.05, 0))
    })?;
    list.on_image("depthwise convolution with weights as an input", &[U8], &|s, x| {
        let (filter, bias) = (s.input(&[1, 3, 3, 8])?, s.bias(8)?);
        s.b.depthwise_conv_2d(x, filter, bias, same.activation(Activation::Relu1), WIDE)
    })?;
    Ok(list.0)
}

fn arithmetic() -> Result<Vec<Trial>, Error> {
    use BinaryFunction::{Add, Maximum, Minimum, Mul, Prelu, Sub};
    use UnaryFunction::{Abs, Clamp, Floor, HardSwish, Logistic, Neg, Sqrt, Tanh};
    let mut list = List::default();
    for function in [Add, Sub, Mul, Minimum, Maximum] {
        list.add(&format!("{function:?}"), BOTH, &|s| s.binary(function, [IMAGE; 2]))?;
    }
    for function in [Add, Mul, Minimum, Maximum] {
        let name = format!("{function:?} with both sides repeated");
        list.add(&name, &[U8], &|s| s.binary(function, [&[1, 4, 1, 8], &[1, 1, 4, 1]]))?;
    }
    list.add("Prelu with slopes as an input", &[U8], &|s| s.binary(Prelu, [IMAGE, &[8]]))?;
    list.on_image("Prelu", BOTH, &|s, x| {
        let slopes = s.weights(&[8])?;
        s.b.binary(Prelu, x, slopes, Activation::None, s.coded(WIDE))
    })?;
    let clamps = [Activation::Relu, Activation::Relu1, Activation::Relu6].map(Clamp);
    for function in [Abs, Floor, HardSwish, Logistic, Neg, Tanh].into_iter().chain(clamps) {
        list.on_image(&format!("{function:?}"), BOTH, &|s, x| {
            s.b.unary(function, x, s.coded(UNIT))
        })?;
    }
    list.add("Sqrt", &[U8], &|s| {
        let x = s.input_with(IMAGE, Quantization::new(0.01, 0))?;
        s.b.unary(Sqrt, x, WIDE)
    })?;
    Ok(list.0)
}

fn reductions() -> Result<Vec<Trial>, Error> {
    let mut list = List::default();
    for kind in [PoolKind::Average, PoolKind::L2, PoolKind::Max] {
        let options = PoolOptions::new(kind, 2, 2).stride(2, 2);
        list.on_image(&format!("{kind:?} pool"), BOTH, &|s, x| {
            s.b.pool(x, options, s.coded(UNIT))
        })?;
    }
    for reduction in [Reduction::Max, Reduction::Mean, Reduction::Min, Reduction::Sum] {
        let name = format!("{reduction:?} over an axis");
        list.on_image(&name, BOTH, &|s, x| s.b.reduce(reduction, x, &[3], true, s.coded(WIDE)))?;
    }
    for extreme in [Extreme::Max, Extreme::Min] {
        list.on_image(&format!("index of the {extreme:?}"), &[U8], &|s, x| {
            s.b.arg(extreme, x, 3, I32)
        })?;
    }
    list.on_image("softmax", BOTH, &|s, x| {
        s.b.softmax(x, SoftmaxOptions::default(), s.coded(Quantization::new(1.0 / 256.0, 0)))
    })?;
    list.on_image("L2 normalization", &[U8], &|s, x| {
        s.b.l2_normalize(x, 3, Quantization::new(1.0 / 128.0, 128))
    })?;
    list.on_image("local response normalization", BOTH, &|s, x| {
        s.b.lrn(x, LrnOptions::new(2, 1.0, 0.5, 0.5), s.coded(WIDE))
    })?;
    list.on_image("bilinear resize", BOTH, &|s, x| {
        s.b.resize(x, [9, 13], Interpolation::Bilinear, Sampling::Asymmetric)
    })?;
    Ok(list.0)
}

fn movement() -> Result<Vec<Trial>, Error> {
    let mut list = List::default();
    list.on_image("concatenation", BOTH, &|s, x| {
        let y = s.image()?;
        s.b.concat(&[x, y], 3, s.coded(UNIT))
    })?;
    list.on_image("split", BOTH, &|s, x| {
        let halves = s.b.split(x, 3, &[4, 4])?;
        s.b.concat(&[halves[1], halves[0]], 1, s.coded(UNIT))
    })?;
    list.on_image("reshape and transposition", BOTH, &|s, x| {
        let y = s.b.reshape(x, &[2, 3, 16, 4])?;
        s.b.transpose(y, &[0, 3, 1, 2])
    })?;
    for (name, step) in [("slice", 1), ("strided slice", 2)] {
        let (all, some) = (AxisSlice::new(0, 1), AxisSlice::new(1, 3).step(step));
        list.on_image(name, BOTH, &|s, x| s.b.slice(x, &[all, some, some, some]))?;
    }
    for (name, fill) in [("padding", PadFill::Value(0.0)), ("mirrored padding", PadFill::Reflect)] {
        list.on_image(name, BOTH, &|s, x| s.b.pad(x, &[[0, 0], [1, 2], [2, 1], [0, 0]], fill))?;
    }
    list.on_image("tile", &[U8], &|s, x| s.b.tile(x, &[1, 2, 1, 2]))?;
    list.on_image("channel shuffle", &[U8], &|s, x| s.b.channel_shuffle(x, 3, 2))?;
    list.on_image("gather", BOTH, &|s, x| {
        let indices = s.b.constant("", TensorType::new(I32, [4]), &[5, 0, 1, 5])?;
        s.b.gather(x, indices, 1)
    })?;
    list.on_image("space to depth", BOTH, &|s, x| s.b.space_to_depth(x, 2))?;
    list.on_image("depth to space", BOTH, &|s, x| s.b.depth_to_space(x, 2))?;
    list.on_image("space to batch", BOTH, &|s, x| s.b.space_to_batch(x, [2, 2], [[0; 2]; 2]))?;
    list.add("batch to space", BOTH, &|s| {
        let x = s.input(&[4, 3, 4, 8])?;
        s.b.batch_to_space(x, [2, 2], [[0; 2]; 2])
    })?;
    Ok(list.0)
}

fn conversions() -> Result<Vec<Trial>, Error> {
    let mut list = List::default();
    list.on_image("to other codes", BOTH, &|s, x| s.b.quantize(x, U8, WIDE))?;
    list.on_image("to float32", &[U8], &|s, x| s.b.dequantize(x))?;
    list.on_image("to int32", &[U8, I8], &|s, x| s.b.cast(x, I32))?;
    Ok(list.0)
}

fn lstms() -> Result<Vec<Trial>, Error> {
    let mut list = List::default();
    list.add("LSTM with layer norm", &[I8, F32], &|s| lstm(s, 8, true))?;
    list.add("LSTM with padded weights", &[I8], &|s| lstm(s, 72, false))?;
    list.add("LSTM with a 16-bit cell", &[U8], &|s| {
        let codes = Quantization::new(1.0 / 128.0, 128);
        let (x, state) = (s.input_with(&[1, 12], codes)?, state(s, 12, codes)?);
        let mut gate = || {
            Ok::<_, Error>(LstmGate::new(s.weights(&[12, 12])?, s.weights(&[12, 12])?, s.bias(12)?))
        };
        let gates = [gate()?, gate()?, gate()?, gate()?];
        Ok(s.b.lstm_16bit(x, state, gates)?.output)
    })?;
    Ok(list.0)
}

fn state(s: &mut Sketch, cells: usize, codes: Quantization) -> Result<LstmState, Error> {
    let cell = s.ty(I16, &[1, cells], Quantization::new(1.0 / 2048.0, 0));
    Ok(LstmState::new(s.input_with(&[1, cells], codes)?, s.b.input("", cell)?))
}

/// One step, with no input gate of its own.
fn lstm(s: &mut Sketch, cells: usize, layer_norm: bool) -> Made {
    let symmetric = |scale| Quantization::new(scale, 0);
    let codes = symmetric(1.0 / 128.0);
    let (x, state) = (s.input_with(&[1, 1, cells], codes)?, state(s, cells, codes)?);
    let (matrix, gains) =
        (s.ty(I8, &[cells, cells], symmetric(0.002)), s.ty(I16, &[cells], symmetric(3e-5)));
    let mut gate = || {
        let bias = s.constant(s.ty(I32, &[cells], symmetric(0.002 / 128.0)))?;
        let mut gate =
            LstmGate::new(s.constant(matrix.clone())?, s.constant(matrix.clone())?, bias);
        gate.layer_norm = layer_norm.then(|| s.constant(gains.clone())).transpose()?;
        Ok::<_, Error>(gate)
    };
    let options = LstmOptions::new(None, gate()?, gate()?, gate()?);
    Ok(s.b.lstm(x, state, options)?.sequence)
}
