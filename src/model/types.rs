//! What a tensor holds: its data type, the meaning of its codes, and its shape.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// How one element is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// IEEE 754 single precision.
    F32,
    /// IEEE 754 half precision.
    F16,
    /// Signed, 64 bits.
    I64,
    /// Signed, 32 bits.
    I32,
    /// Signed, 16 bits.
    I16,
    /// Unsigned, 16 bits.
    U16,
    /// Signed, 8 bits.
    I8,
    /// Unsigned, 8 bits.
    U8,
    /// One byte; any but zero is true.
    Bool,
    /// Two float32: the real part, then the imaginary one.
    Complex64,
}

impl DataType {
    /// Bytes per element.
    pub fn size(self) -> usize {
        match self {
            Self::I64 | Self::Complex64 => 8,
            Self::F32 | Self::I32 => 4,
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 | Self::Bool => 1,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        match self {
            Self::F32 | Self::F16 => true,
            Self::I64
            | Self::I32
            | Self::I16
            | Self::U16
            | Self::I8
            | Self::U8
            | Self::Bool
            | Self::Complex64 => false,
        }
    }

    /// The codes that a quantized tensor of this type can hold; `None` for a type that is never quantized.
    pub(crate) fn codes(self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::I32 => Some(i32::MIN..=i32::MAX),
            Self::I16 => Some(-32768..=32767),
            Self::U16 => Some(0..=65535),
            Self::I8 => Some(-128..=127),
            Self::U8 => Some(0..=255),
            Self::F32 | Self::F16 | Self::I64 | Self::Bool | Self::Complex64 => None,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "float32",
            Self::F16 => "float16",
            Self::I64 => "int64",
            Self::I32 => "int32",
            Self::I16 => "int16",
            Self::U16 => "uint16",
            Self::I8 => "int8",
            Self::U8 => "uint8",
            Self::Bool => "bool",
            Self::Complex64 => "complex64",
        })
    }
}

/// The meaning of a tensor's codes: `value = scale * (code - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quantization {
    /// The size of one step.
    pub scale: f32,
    /// The code of the value 0.
    pub zero_point: i32,
}

impl Quantization {
    /// A scale and a zero point. They are validated when a model takes them.
    pub const fn new(scale: f32, zero_point: i32) -> Self {
        Self { scale, zero_point }
    }

    /// The value that `code` stands for.
    pub fn value(self, code: i32) -> f64 {
        f64::from(self.scale) * (f64::from(code) - f64::from(self.zero_point))
    }

    /// The code nearest to `value`, not yet clamped to a data type. NaN gives the zero point.
    pub fn code(self, value: f64) -> i32 {
        ((value / f64::from(self.scale)).round() as i32).saturating_add(self.zero_point)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Encoding {
    /// The stored number is the value. A bias is plain too: its step follows from its operation.
    Plain,
    PerTensor(Quantization),
    /// One scale per index of `axis`.
    PerChannel {
        axis: usize,
        scales: Arc<[f32]>,
        /// One per scale, unless all are 0.
        zero_points: Option<Arc<[i32]>>,
    },
}

/// A tensor's type without its shape.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Element {
    pub data_type: DataType,
    pub encoding: Encoding,
}

impl Element {
    pub const fn plain(data_type: DataType) -> Self {
        Self { data_type, encoding: Encoding::Plain }
    }

    pub const fn quantized(data_type: DataType, quantization: Quantization) -> Self {
        Self { data_type, encoding: Encoding::PerTensor(quantization) }
    }

    pub fn quantization(&self) -> Option<Quantization> {
        match self.encoding {
            Encoding::PerTensor(quantization) => Some(quantization),
            Encoding::Plain | Encoding::PerChannel { .. } => None,
        }
    }

    /// Whether this is uint8 or int8 with one scale: what most DSP nodes work on.
    pub fn is_quant8(&self) -> bool {
        matches!(self.data_type, DataType::U8 | DataType::I8) && self.quantization().is_some()
    }

    /// Whether this is int16 with one scale, on which only the CPU computes.
    pub fn is_quant16(&self) -> bool {
        self.data_type == DataType::I16 && self.quantization().is_some()
    }

    /// The code nearest to `value`, saturated. A plain integer is its own code.
    pub fn saturated_code(&self, value: f64) -> i32 {
        let code = self.quantization().unwrap_or(Quantization::new(1.0, 0)).code(value);
        self.data_type.codes().map_or(code, |codes| code.clamp(*codes.start(), *codes.end()))
    }

    pub fn shaped(self, shape: impl Into<Vec<usize>>) -> TensorType {
        TensorType { element: self, shape: shape.into() }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.data_type)?;
        match &self.encoding {
            Encoding::Plain => Ok(()),
            Encoding::PerTensor(q) => {
                write!(f, " (scale {}, zero point {})", q.scale, q.zero_point)
            }
            Encoding::PerChannel { axis, zero_points, .. } => {
                let zero_points = if zero_points.is_some() { " and zero points" } else { "" };
                write!(f, " (scales{zero_points} along axis {axis})")
            }
        }
    }
}

/// A tensor's data type, quantization and shape. Elements are dense and in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct TensorType {
    pub(crate) element: Element,
    pub(crate) shape: Vec<usize>,
}

impl TensorType {
    /// A tensor that is not quantized.
    pub fn new(data_type: DataType, shape: impl Into<Vec<usize>>) -> Self {
        Element::plain(data_type).shaped(shape)
    }

    /// A float32 tensor.
    pub fn f32(shape: impl Into<Vec<usize>>) -> Self {
        Self::new(DataType::F32, shape)
    }

    /// A quantized uint8 tensor.
    pub fn u8(shape: impl Into<Vec<usize>>, quantization: Quantization) -> Self {
        Self::new(DataType::U8, shape).quantized(quantization)
    }

    /// A quantized int8 tensor.
    pub fn i8(shape: impl Into<Vec<usize>>, quantization: Quantization) -> Self {
        Self::new(DataType::I8, shape).quantized(quantization)
    }

    /// This type with one scale and zero point.
    pub fn quantized(mut self, quantization: Quantization) -> Self {
        self.element.encoding = Encoding::PerTensor(quantization);
        self
    }

    /// This type with one scale per index of `axis` and zero point 0, as int8 weights have.
    pub fn per_channel(mut self, axis: usize, scales: &[f32]) -> Self {
        self.element.encoding =
            Encoding::PerChannel { axis, scales: scales.into(), zero_points: None };
        self
    }

    /// How one element is stored.
    pub fn data_type(&self) -> DataType {
        self.element.data_type
    }

    /// The scale and zero point, where the whole tensor has one of each.
    pub fn quantization(&self) -> Option<Quantization> {
        self.element.quantization()
    }

    /// The size of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements, or `usize::MAX` if there are more.
    pub fn element_count(&self) -> usize {
        element_count(&self.shape)
    }

    /// The size of the data in bytes, or `usize::MAX` if it is larger.
    pub fn byte_len(&self) -> usize {
        self.element_count().saturating_mul(self.data_type().size())
    }

    /// The scale of one channel of weights, whether they have one scale or many.
    pub(crate) fn channel_scale(&self, channel: usize) -> f32 {
        match &self.element.encoding {
            Encoding::Plain => 1.0,
            Encoding::PerTensor(quantization) => quantization.scale,
            Encoding::PerChannel { scales, .. } => scales[channel],
        }
    }

    pub(crate) fn zero_point(&self) -> i32 {
        self.quantization().map_or(0, |quantization| quantization.zero_point)
    }

    pub(crate) fn channel_zero_point(&self, channel: usize) -> i32 {
        match &self.element.encoding {
            Encoding::PerChannel { zero_points: Some(zero_points), .. } => zero_points[channel],
            Encoding::Plain | Encoding::PerTensor(_) | Encoding::PerChannel { .. } => {
                self.zero_point()
            }
        }
    }

    /// The byte that a state of this type is filled with to hold the value 0.
    pub(crate) fn zero_byte(&self) -> u8 {
        if self.data_type().size() == 1 { self.zero_point() as u8 } else { 0 }
    }

    /// Says what is wrong with the quantization, if anything.
    pub(crate) fn validate_encoding(&self) -> Result<(), String> {
        let data_type = self.data_type();
        let scales = match &self.element.encoding {
            Encoding::Plain => return Ok(()),
            Encoding::PerTensor(quantization) => std::slice::from_ref(&quantization.scale),
            Encoding::PerChannel { axis, scales, .. }
                if self.shape.get(*axis) == Some(&scales.len()) =>
            {
                scales
            }
            Encoding::PerChannel { axis, scales, .. } => {
                return Err(format!(
                    "has {} scales along axis {axis} of shape {:?}; expected one per index",
                    scales.len(),
                    self.shape
                ));
            }
        };
        let Some(codes) = data_type.codes() else {
            return Err(format!("is {data_type}, which cannot be quantized"));
        };
        // Converters give the scale 0 to a channel that has been pruned.
        let may_be_zero = self.quantization().is_none();
        let is_valid =
            |scale: f32| scale.is_finite() && (scale > 0.0 || (may_be_zero && scale == 0.0));
        if let Some(scale) = scales.iter().find(|&&scale| !is_valid(scale)) {
            return Err(format!("has scale {scale}; expected a finite number above zero"));
        }
        let mut zero_points = (0..scales.len()).map(|channel| self.channel_zero_point(channel));
        if let Some(zero_point) = zero_points.find(|zero_point| !codes.contains(zero_point)) {
            return Err(format!(
                "has zero point {zero_point}; expected {} to {} for {data_type}",
                codes.start(),
                codes.end()
            ));
        }
        Ok(())
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.shape, self.element)
    }
}

/// The product of `shape`, saturated.
pub(crate) fn element_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}
