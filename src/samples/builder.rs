//! Makes a sample's tensors in one data type, so that one description gives a model of each type.

use fastrand::Rng;

use crate::error::Error;
use crate::front::builder::ModelBuilder;
use crate::model::{DataType, Encoding, Model, OperandId, Quantization, Tensor, TensorType};
use crate::verify::noise;

const INPUT_SCALE: f32 = 1.0 / 32.0;
pub(super) const WEIGHT_SCALE: f32 = 1.0 / 256.0;
/// Of inputs and of uint8 weights. The middle code would hide faults: V65 and V66 round weights
/// again only where they do not fit a signed byte around their zero point.
const OFF_CENTRE: i32 = 120;

/// For 8-bit data, the quantization whose values are those of uint8 with this scale and zero point.
pub fn quantization_like_uint8(
    data_type: DataType,
    scale: f32,
    zero_point: i32,
) -> Option<Quantization> {
    let codes = data_type.codes().filter(|_| data_type.size() == 1)?;
    Some(Quantization::new(scale, codes.start() + zero_point))
}

/// An operand of a sample's operation.
pub struct SampleTensor {
    /// Its type.
    pub ty: TensorType,
    /// Where its value comes from.
    pub source: Source,
}

/// Where the value of a [`SampleTensor`] comes from.
pub enum Source {
    /// The model's next input.
    Input,
    /// The model's next input, which a TFLite file keeps in a variable.
    State,
    /// These values.
    Constant(Tensor),
    /// Nowhere: it is optional, and only holds its place among the operands.
    Omitted,
}

impl SampleTensor {
    /// The axis and the scales of weights that have a scale per channel.
    pub fn channel_scales(&self) -> Option<(usize, &[f32])> {
        match &self.ty.element.encoding {
            Encoding::PerChannel { axis, scales, .. } => Some((*axis, scales)),
            Encoding::Plain | Encoding::PerTensor(_) => None,
        }
    }
}

pub(super) struct SampleBuilder {
    pub b: ModelBuilder,
    pub data_type: DataType,
    tensors: Vec<SampleTensor>,
    rng: Rng,
}

impl SampleBuilder {
    pub fn new(data_type: DataType) -> Self {
        Self { b: ModelBuilder::new(), data_type, tensors: Vec::new(), rng: Rng::with_seed(1000) }
    }

    pub fn finish(self, outputs: Vec<OperandId>) -> Result<(Model, Vec<SampleTensor>), Error> {
        Ok((self.b.finish(outputs)?, self.tensors))
    }

    /// `None` unless the data has 8 bits. The zero point is that of uint8.
    pub fn quantization(&self, scale: f32, zero_point: i32) -> Option<Quantization> {
        quantization_like_uint8(self.data_type, scale, zero_point)
    }

    /// For results from -8 to 8.
    pub fn wide(&self) -> Option<Quantization> {
        self.quantization(1.0 / 16.0, 128)
    }

    /// Of the sample's data type. Codes have the value 0 in the middle of their range.
    pub fn ty(&self, shape: &[usize], scale: f32) -> TensorType {
        self.ty_with_zero(shape, scale, 128)
    }

    pub fn ty_with_zero(&self, shape: &[usize], scale: f32, zero_point: i32) -> TensorType {
        let plain = TensorType::new(self.data_type, shape);
        self.quantization(scale, zero_point).into_iter().fold(plain, TensorType::quantized)
    }

    /// Int8 weights are symmetric, as both formats ask.
    pub fn weight_ty(&self, shape: &[usize]) -> TensorType {
        let zero_point = if self.data_type == DataType::I8 { 128 } else { OFF_CENTRE };
        self.ty_with_zero(shape, WEIGHT_SCALE, zero_point)
    }

    /// Codes of `wider` beside 8-bit data, and else of the sample's data type.
    pub fn wider_ty(&self, wider: DataType, shape: &[usize], scale: f32) -> TensorType {
        match self.wide() {
            Some(_) => TensorType::new(wider, shape).quantized(Quantization::new(scale, 0)),
            None => TensorType::new(self.data_type, shape),
        }
    }

    pub fn input_of(&mut self, ty: TensorType) -> Result<OperandId, Error> {
        self.tensors.push(SampleTensor { ty: ty.clone(), source: Source::Input });
        self.b.input("", ty)
    }

    pub fn state(&mut self, ty: TensorType) -> Result<OperandId, Error> {
        self.tensors.push(SampleTensor { ty: ty.clone(), source: Source::State });
        self.b.input("", ty)
    }

    /// Holds the places of `count` optional operands.
    pub fn omit(&mut self, count: usize) {
        let ty = self.ty(&[], 1.0);
        let omitted = || SampleTensor { ty: ty.clone(), source: Source::Omitted };
        self.tensors.extend(std::iter::repeat_with(omitted).take(count));
    }

    pub fn input(&mut self, shape: &[usize]) -> Result<OperandId, Error> {
        self.input_of(self.ty_with_zero(shape, INPUT_SCALE, OFF_CENTRE))
    }

    /// An input of truth values.
    pub fn flags(&mut self, shape: &[usize]) -> Result<OperandId, Error> {
        self.input_of(TensorType::new(DataType::Bool, shape))
    }

    pub fn constant(&mut self, values: Tensor) -> Result<OperandId, Error> {
        let (ty, source) = (values.ty().clone(), Source::Constant(values.clone()));
        self.tensors.push(SampleTensor { ty, source });
        self.b.constant_tensor("", values)
    }

    pub fn random_constant(&mut self, ty: TensorType) -> Result<OperandId, Error> {
        let values = noise(&ty, &mut self.rng)?;
        self.constant(values)
    }

    pub fn weights(&mut self, shape: &[usize]) -> Result<OperandId, Error> {
        self.random_constant(self.weight_ty(shape))
    }

    /// For products of an [input](Self::input) and [weights](Self::weights).
    pub fn bias(&mut self, len: usize) -> Result<OperandId, Error> {
        self.bias_with_scale(len, INPUT_SCALE * WEIGHT_SCALE)
    }

    pub fn bias_with_scale(&mut self, len: usize, scale: f32) -> Result<OperandId, Error> {
        let ty = self.wider_ty(DataType::I32, &[len], scale);
        if ty.quantization().is_none() {
            return self.random_constant(ty);
        }
        // Any larger, and the products would not show in the result.
        let codes: Vec<_> = (0..len).map(|_| self.rng.i32(-2000..2000)).collect();
        self.constant(Tensor::new(ty, &codes)?)
    }

    pub fn indices(&mut self, shape: &[usize], values: &[i32]) -> Result<OperandId, Error> {
        self.constant(Tensor::new(TensorType::new(DataType::I32, shape), values)?)
    }
}
