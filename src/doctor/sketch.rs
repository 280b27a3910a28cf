//! Builds small models from noise, in a line or two each.

use crate::error::Error;
use crate::front::builder::ModelBuilder;
use crate::model::{
    Activation, BinaryFunction, DataType, OperandId, Quantization, Tensor, TensorType,
};

pub(super) type Made = Result<OperandId, Error>;

/// Codes for about -1 to 1.
pub(super) const UNIT: Quantization = Quantization::new(1.0 / 128.0, 120);
/// Codes for about -4 to 4.
pub(super) const WIDE: Quantization = Quantization::new(0.031, 131);

/// The same values on every machine: any 8- or 16-bit codes, small integers, or floats from -1 to 1.
pub(super) fn noise(ty: &TensorType, seed: u64) -> Result<Tensor, Error> {
    let (mut rng, count) = (fastrand::Rng::with_seed(seed), ty.element_count());
    match ty.data_type() {
        DataType::F32 => {
            Tensor::new(ty.clone(), &Vec::from_iter((0..count).map(|_| 2.0 * rng.f32() - 1.0)))
        }
        DataType::I32 => {
            Tensor::new(ty.clone(), &Vec::from_iter((0..count).map(|_| rng.i32(-2000..2000))))
        }
        _ => {
            Tensor::from_bytes(ty.clone(), &Vec::from_iter((0..ty.byte_len()).map(|_| rng.u8(..))))
        }
    }
}

/// A builder whose tensors are uint8 or float32, so that one description gives both models.
pub(super) struct Sketch {
    pub b: ModelBuilder,
    pub data_type: DataType,
    /// Inputs take low seeds.
    last_seed: u64,
}

impl Sketch {
    pub fn new(data_type: DataType) -> Self {
        Self { b: ModelBuilder::new(), data_type, last_seed: 1000 }
    }

    /// A result's quantization, if results have one.
    pub fn coded(&self, quantization: Quantization) -> Option<Quantization> {
        (self.data_type != DataType::F32).then_some(quantization)
    }

    /// Of `data_type` with these codes, or float32 in a float model.
    pub fn ty(&self, data_type: DataType, shape: &[usize], codes: Quantization) -> TensorType {
        match self.data_type {
            DataType::F32 => TensorType::f32(shape),
            _ => TensorType::new(data_type, shape).quantized(codes),
        }
    }

    pub fn input(&mut self, shape: &[usize]) -> Made {
        let shift = if self.data_type == DataType::I8 { 128 } else { 0 };
        self.input_with(shape, Quantization::new(UNIT.scale, UNIT.zero_point - shift))
    }

    pub fn input_with(&mut self, shape: &[usize], codes: Quantization) -> Made {
        self.b.input("", self.ty(self.data_type, shape, codes))
    }

    pub fn image(&mut self) -> Made {
        self.input(&[1, 6, 8, 8])
    }

    pub fn constant(&mut self, ty: TensorType) -> Made {
        self.last_seed += 1;
        self.b.constant_tensor("", noise(&ty, self.last_seed)?)
    }

    pub fn weights(&mut self, shape: &[usize]) -> Made {
        self.constant(self.ty(self.data_type, shape, UNIT))
    }

    /// For products of inputs and weights.
    pub fn bias(&mut self, len: usize) -> Made {
        self.constant(self.ty(DataType::I32, &[len], Quantization::new(UNIT.scale * UNIT.scale, 0)))
    }

    /// `function` of two inputs.
    pub fn binary(&mut self, function: BinaryFunction, shapes: [&[usize]; 2]) -> Made {
        let (x, y) = (self.input(shapes[0])?, self.input(shapes[1])?);
        self.b.binary(function, x, y, Activation::None, self.coded(WIDE))
    }
}
