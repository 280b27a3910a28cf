//! NNAPI's operand types.

use std::fmt;
use std::sync::Arc;

use super::{BadData, require};
use crate::model::{DataType, Element, Encoding, Quantization, element_count, limits};

/// Whether an operand is a tensor, and how that is quantized.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Scalar,
    Plain,
    Asymmetric,
    Symmetric,
    PerChannel,
}

macro_rules! operand_codes {
    ($($variant:ident $(= $code:literal,)? $name:literal $data_type:ident $form:ident,)*) => {
        /// The kinds of operand, in the order of their codes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum OperandCode { $($variant $(= $code)?),* }

        impl OperandCode {
            pub(super) const WITH_OEM: &[Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn data_type(self) -> DataType {
                match self { $(Self::$variant => DataType::$data_type),* }
            }

            fn form(self) -> Form {
                match self { $(Self::$variant => Form::$form),* }
            }
        }
    };
}

operand_codes! {
    Float32 "FLOAT32" F32 Scalar,
    Int32 "INT32" I32 Scalar,
    Uint32 "UINT32" I32 Scalar,
    TensorFloat32 "TENSOR_FLOAT32" F32 Plain,
    TensorInt32 "TENSOR_INT32" I32 Plain,
    Quant8 "TENSOR_QUANT8_ASYMM" U8 Asymmetric,
    Bool "BOOL" Bool Scalar,
    Quant16Symmetric "TENSOR_QUANT16_SYMM" I16 Symmetric,
    TensorFloat16 "TENSOR_FLOAT16" F16 Plain,
    TensorBool "TENSOR_BOOL8" Bool Plain,
    Float16 "FLOAT16" F16 Scalar,
    Quant8PerChannel "TENSOR_QUANT8_SYMM_PER_CHANNEL" I8 PerChannel,
    Quant16 "TENSOR_QUANT16_ASYMM" U16 Asymmetric,
    Quant8Symmetric "TENSOR_QUANT8_SYMM" I8 Symmetric,
    Quant8Signed "TENSOR_QUANT8_ASYMM_SIGNED" I8 Asymmetric,
    Model "MODEL" U8 Scalar,
    OemScalar = 10_000, "OEM_SCALAR" U8 Scalar,
    OemBytes "TENSOR_OEM_BYTE" U8 Plain,
}

/// Android has no limit. This one is far above what hexbridge runs, and keeps validation quick.
const MOST_AXES: usize = 256;

impl OperandCode {
    /// Without the OEM types, whose meaning a vendor defines.
    pub const ALL: &[Self] = Self::WITH_OEM.split_at(Self::Model as usize + 1).0;

    fn is_oem(self) -> bool {
        matches!(self, Self::OemScalar | Self::OemBytes)
    }

    pub fn is_tensor(self) -> bool {
        self.form() != Form::Scalar
    }

    fn has_one_scale(self) -> bool {
        match self.form() {
            Form::Asymmetric | Form::Symmetric => true,
            Form::Scalar | Form::Plain | Form::PerChannel => false,
        }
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
        let known = OperandCode::WITH_OEM.iter().find(|&&known| known as i32 == code);
        let &code = known.ok_or_else(|| BadData(format!("{code} is no operand type")))?;
        require!(code.is_tensor() || sizes.is_empty(), "a scalar of type {code} has dimensions");
        let dimensions = Self::checked_dimensions(code, sizes)?;
        let quantization = Quantization::new(scale, zero_point);
        let ty = Self { code, dimensions, quantization, channels: None };
        if code.has_one_scale() {
            let valid = ty.element().shaped([]).validate_encoding();
            valid.map_err(|reason| BadData(format!("the {code} {reason}")))?;
            require!(
                zero_point == 0 || code.form() != Form::Symmetric,
                "the {code} has zero point {zero_point}; expected 0"
            );
        } else if code != OperandCode::TensorInt32 && !code.is_oem() {
            require!(
                scale == 0.0 && zero_point == 0,
                "the {code} has scale {scale} and zero point {zero_point}; expected 0 for both"
            );
        }
        Ok(ty)
    }

    /// `sizes`, unless a tensor of them would be larger than NNAPI allows.
    pub fn checked_dimensions(code: OperandCode, sizes: &[u32]) -> Result<Vec<usize>, BadData> {
        let rank = sizes.len();
        require!(rank <= MOST_AXES, "a tensor needs {rank} axes; the limit is {MOST_AXES}");
        let mut known = sizes.iter().map(|&size| size.max(1));
        let bytes = known.try_fold(code.data_type().size() as u32, u32::checked_mul);
        require!(bytes.is_some(), "a {code} of shape {sizes:?} takes 4 GiB or more");
        Ok(sizes.iter().map(|&size| size as usize).collect())
    }

    /// Why no device takes an operand of this valid type, if none does.
    pub(super) fn refusal(&self) -> Option<String> {
        if self.code.is_oem() {
            return Some(format!("hexbridge does not have the type {}", self.code));
        }
        let within_limits = limits::check_tensor("", &self.element().shaped(self.dimensions()));
        within_limits.err().map(|limit| limit.to_string())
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

    /// Whether one tensor can have both types.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.has_elements_of(other)
            && combine_dimensions(&self.dimensions, &other.dimensions).is_some()
    }

    /// Whether a tensor of `shape` has this type's dimensions, as far as they are known.
    pub(super) fn admits(&self, shape: &[usize]) -> bool {
        combine_dimensions(shape, &self.dimensions).is_some_and(|both| both == shape)
    }

    pub(super) fn element(&self) -> Element {
        let encoding = match self.channels.clone() {
            Some((axis, scales)) => Encoding::PerChannel { axis, scales, zero_points: None },
            None if self.code.has_one_scale() => Encoding::PerTensor(self.quantization),
            None => Encoding::Plain,
        };
        Element { data_type: self.code.data_type(), encoding }
    }
}

impl fmt::Display for OperandType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Quantization { scale, zero_point } = self.quantization;
        write!(f, "{} {:?}", self.code, self.dimensions)?;
        if scale != 0.0 {
            write!(f, " with scale {scale} and zero point {zero_point}")?;
        }
        Ok(())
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
