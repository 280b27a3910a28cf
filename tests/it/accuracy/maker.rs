//! Makes the tensors of one model, and keeps their real values.

use std::ops::RangeInclusive;

use fastrand::Rng;
use hexbridge::{Activation, DataType, ModelBuilder, OperandId, Quantization, Tensor, TensorType};

use crate::support::models::q;

pub struct Maker {
    pub rng: Rng,
    pub builder: ModelBuilder,
    pub inputs: Vec<Tensor>,
    pub data_type: DataType,
    /// A factor on the scales of most tensors.
    pub magnitude: f32,
}

pub struct Data {
    pub id: OperandId,
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
    pub scale: f32,
}

impl Data {
    /// The value at a position, which broadcasts.
    pub fn at(&self, position: &[usize]) -> f64 {
        self.values
            [position.iter().zip(&self.shape).fold(0, |at, (index, size)| at * size + index % size)]
    }
}

pub fn codes_of(data_type: DataType) -> RangeInclusive<i32> {
    if data_type == DataType::I8 { -128..=127 } else { 0..=255 }
}

/// `value` at every position of `shape`, in order.
pub fn each_position(shape: &[usize], mut value: impl FnMut(&[usize]) -> f64) -> Vec<f64> {
    let (mut position, mut values) = (vec![0; shape.len()], Vec::new());
    for mut at in 0..shape.iter().product() {
        for (index, size) in position.iter_mut().zip(shape).rev() {
            (*index, at) = (at % size, at / size);
        }
        values.push(value(&position));
    }
    values
}

pub fn activate(activation: Activation, value: f64) -> f64 {
    let bounds = [
        (Activation::Relu, 0.0, f64::INFINITY),
        (Activation::Relu1, -1.0, 1.0),
        (Activation::Relu6, 0.0, 6.0),
    ];
    bounds
        .iter()
        .find(|bound| bound.0 == activation)
        .map_or(value, |&(_, low, high)| value.clamp(low, high))
}

impl Maker {
    pub fn new(seed: u64) -> Self {
        let data_type = if seed.is_multiple_of(2) { DataType::I8 } else { DataType::U8 };
        Self {
            rng: Rng::with_seed(seed),
            builder: ModelBuilder::new(),
            inputs: Vec::new(),
            data_type,
            magnitude: 1.0,
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A scale within `decades` of `scale`, and any zero point.
    pub fn around(&mut self, scale: f32, decades: f32) -> Quantization {
        let (any, factor) =
            (self.rng.i32(0..256), 10f32.powf(decades * (2.0 * self.rng.f32() - 1.0)));
        let zero = self.pick(&[0, 1, 128, 255, any, any]);
        self.with_zero(scale * factor, zero)
    }

    /// `zero` counts from the lowest code.
    pub fn with_zero(&self, scale: f32, zero: i32) -> Quantization {
        q(scale, zero + codes_of(self.data_type).start())
    }

    /// Two of these can be a million times apart, either way.
    pub fn quantization(&mut self) -> Quantization {
        let decades = self.pick(&[0.5, 1.0, 2.0, 3.2]);
        let is_plain = self.magnitude == 1.0 || self.rng.u8(..5) == 0;
        self.around(if is_plain { 0.03 } else { 0.03 * self.magnitude }, decades)
    }

    /// For `values`: mostly a scale that tells some of them apart, which may be a fine one.
    pub fn output(&mut self, values: &[f64]) -> Quantization {
        let sample = self.pick(values).abs() as f32;
        let usual = if self.magnitude == 1.0 { 1e-3..1e6 } else { 1e-33..1e30 };
        if self.rng.u8(..4) == 0 || !usual.contains(&sample) {
            self.quantization()
        } else {
            self.around(sample / 50.0, 0.7)
        }
    }

    pub fn image(&mut self) -> Vec<usize> {
        let depth = self.rng.usize(1..70);
        vec![
            self.pick(&[1, 1, 2]),
            self.rng.usize(1..10),
            self.rng.usize(1..10),
            self.pick(&[1, 2, 32, depth]),
        ]
    }

    pub fn shape(&mut self) -> Vec<usize> {
        if self.rng.bool() {
            self.image()
        } else {
            (0..self.rng.usize(1..6)).map(|_| self.rng.usize(1..6)).collect()
        }
    }

    pub fn activation(&mut self) -> Activation {
        use Activation::{None, Relu, Relu1, Relu6};
        self.pick(&[None, None, None, Relu, Relu1, Relu6])
    }

    /// Codes over the whole range, or close to the zero point, where a large gain does not saturate.
    pub fn codes(&mut self, ty: TensorType) -> Tensor {
        let (range, spread) = (codes_of(self.data_type), self.pick(&[1, 4, 30, 255, 255]));
        let zero = ty.quantization().map_or(0, |coding| coding.zero_point);
        let near = (zero - spread).max(*range.start())..=(zero + spread).min(*range.end());
        let code = |_| {
            let is_outlier = self.rng.u16(..500) == 0;
            self.rng.i32(if is_outlier { range.clone() } else { near.clone() }) as u8
        };
        let bytes: Vec<_> = (0..ty.element_count()).map(code).collect();
        Tensor::from_bytes(ty, &bytes).unwrap()
    }

    pub fn add(&mut self, tensor: Tensor, is_constant: bool) -> Data {
        let (ty, values) = (tensor.ty().clone(), tensor.values());
        let (shape, scale) =
            (ty.shape().to_vec(), ty.quantization().map_or(1.0, |coding| coding.scale));
        let id = if is_constant {
            self.builder.constant_tensor("", tensor)
        } else {
            self.inputs.push(tensor);
            self.builder.input("", ty)
        };
        Data { id: id.unwrap(), shape, values, scale }
    }

    pub fn tensor(&mut self, shape: &[usize], is_constant: bool) -> Data {
        let ty = TensorType::new(self.data_type, shape).quantized(self.quantization());
        let tensor = self.codes(ty);
        self.add(tensor, is_constant)
    }

    pub fn input(&mut self, shape: &[usize]) -> Data {
        self.tensor(shape, false)
    }
}
