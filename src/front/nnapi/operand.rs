//! NNAPI's operand types.

use std::fmt;
use std::sync::Arc;

use super::{BadData, require};
use crate::model::{DataType, Element, Encoding, Quantization, element_count, limits};

macro_rules! operand_codes {
    ($($variant:ident $name:literal $data_type:ident,)*) => {
        /// The kinds of operand, in the order of their codes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum OperandCode { $($variant),* }

        impl OperandCode {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn data_type(self) -> DataType {
                match self { $(Self::$variant => DataType::$data_type),* }
            }
        }
    };
}

operand_codes! {
    Float32 "FLOAT32" F32,
    Int32 "INT32" I32,
    Uint32 "UINT32" I32,
    TensorFloat32 "TENSOR_FLOAT32" F32,
    TensorInt32 "TENSOR_INT32" I32,
    Quant8 "TENSOR_QUANT8_ASYMM" U8,
    Bool "BOOL" Bool,
    Quant16Symmetric "TENSOR_QUANT16_SYMM" I16,
    TensorFloat16 "TENSOR_FLOAT16" F16,
    TensorBool "TENSOR_BOOL8" Bool,
    Float16 "FLOAT16" F16,
    Quant8PerChannel "TENSOR_QUANT8_SYMM_PER_CHANNEL" I8,
    Quant16 "TENSOR_QUANT16_ASYMM" U16,
    Quant8Symmetric "TENSOR_QUANT8_SYMM" I8,
    Quant8Signed "TENSOR_QUANT8_ASYMM_SIGNED" I8,
    Model "MODEL" U8,
}

impl OperandCode {
    pub fn is_tensor(self) -> bool {
        use OperandCode::{Bool, Float16, Float32, Int32, Model, Uint32};
        !matches!(self, Bool | Float16 | Float32 | Int32 | Model | Uint32)
    }

    fn has_one_scale(self) -> bool {
        self.is_symmetric() || matches!(self, Self::Quant8 | Self::Quant8Signed | Self::Quant16)
    }

    fn is_symmetric(self) -> bool {
        matches!(self, Self::Quant8Symmetric | Self::Quant16Symmetric)
    }
}

impl fmt::Display for OperandCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A valid `ANeuralNetworksOperandType`.
#[derive(Clone, Debug, PartialEq)]
pub struct OperandType {
    code: OperandCode,
    /// A size of 0 is open, and so is the rank of a tensor without sizes.
    dimensions: Vec<usize>,
    pub(super) quantization: Quantization,
    /// The axis and the scales of [`OperandCode::Quant8PerChannel`], which a later call gives.
    pub(super) channels: Option<(usize, Arc<[f32]>)>,
}

impl OperandType {
    pub fn new(code: i32, sizes: &[u32], scale: f32, zero_point: i32) -> Result<Self, BadData> {
        let known = usize::try_from(code).ok().and_then(|index| OperandCode::ALL.get(index));
        let &code = known.ok_or_else(|| BadData(format!("{code} is no operand type")))?;
        require!(code.is_tensor() || sizes.is_empty(), "a scalar of type {code} has dimensions");
        let dimensions = Self::checked_dimensions(code, sizes)?;
        let quantization = Quantization::new(scale, zero_point);
        let ty = Self { code, dimensions, quantization, channels: None };
        if code.has_one_scale() {
            let valid = ty.element().shaped([]).validate_encoding();
            valid.map_err(|reason| BadData(format!("the {code} {reason}")))?;
            require!(
                zero_point == 0 || !code.is_symmetric(),
                "the {code} has zero point {zero_point}; expected 0"
            );
        } else if code != OperandCode::TensorInt32 {
            require!(
                scale == 0.0 && zero_point == 0,
                "the {code} has scale {scale} and zero point {zero_point}; expected 0 for both"
            );
        }
        Ok(ty)
    }

    /// `sizes`, unless a tensor of them would be past hexbridge's limits.
    pub fn checked_dimensions(code: OperandCode, sizes: &[u32]) -> Result<Vec<usize>, BadData> {
        limits::RANK.check(sizes.len() as u64, || "a tensor".to_owned())?;
        let dimensions: Vec<_> = sizes.iter().map(|&size| size as usize).collect();
        limits::check_tensor("", &Element::plain(code.data_type()).shaped(dimensions.clone()))?;
        Ok(dimensions)
    }

    pub fn code(&self) -> OperandCode {
        self.code
    }

    pub fn dimensions(&self) -> &[usize] {
        &self.dimensions
    }

    /// The size of the data with these `dimensions`, unless they leave it open.
    pub fn byte_len(&self, dimensions: &[usize]) -> Option<usize> {
        let open = self.code.is_tensor() && (dimensions.is_empty() || dimensions.contains(&0));
        (!open).then(|| element_count(dimensions).saturating_mul(self.code.data_type().size()))
    }

    /// The shape, unless it is open.
    pub(super) fn shape(&self) -> Option<&[usize]> {
        self.byte_len(&self.dimensions).map(|_| self.dimensions())
    }

    /// Whether the two differ in their dimensions at most.
    pub fn has_elements_of(&self, other: &Self) -> bool {
        (self.code, self.quantization, &self.channels)
            == (other.code, other.quantization, &other.channels)
    }

    pub(super) fn element(&self) -> Element {
        let encoding = match self.channels.clone() {
            Some((axis, scales)) => Encoding::PerChannel { axis, scales },
            None if self.code.has_one_scale() => Encoding::PerTensor(self.quantization),
            None => Encoding::Plain,
        };
        Element { data_type: self.code.data_type(), encoding }
    }
}

impl From<limits::LimitError> for BadData {
    fn from(error: limits::LimitError) -> Self {
        Self(error.to_string())
    }
}

/// What two lists of partly open dimensions say together, unless they contradict each other.
pub fn combine_dimensions(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    if a.is_empty() || b.is_empty() {
        return Some([a, b].concat());
    }
    let size = |(&a, &b): (&usize, &usize)| (a == 0 || b == 0 || a == b).then_some(a.max(b));
    (a.len() == b.len()).then(|| a.iter().zip(b).map(size).collect())?
}
