//! The builder's operations that compute new values.

use super::{
    Conv2dOptions, CumSumOptions, LrnOptions, ModelBuilder, PoolOptions, SoftmaxOptions, signed,
};
use crate::error::Error;
use crate::model::operation::{
    Arg, Binary, Bitcast, Cast, CastRule, Conv2d, Convert, CumSum, DepthwiseConv2d, Extreme,
    FullyConnected, Interpolation, L2Normalize, LogSoftmax, Lrn, Pool, PoolKind, Reduction, Resize,
    Sampling, Softmax, TransposeConv2d, Unary,
};
use crate::model::{
    Activation, BinaryFunction, DataType, Element, OperandId, Padding, Quantization, UnaryFunction,
    Window,
};

/// Sums of products with weights.
///
/// Float data takes a float filter and bias. 8-bit data takes a uint8 or int8 filter with one scale,
/// or an int8 one with [a scale per output channel](crate::TensorType::per_channel), and an int32
/// bias in steps of input scale times filter scale. int16 data takes the same, or an int64 bias.
impl ModelBuilder {
    /// A convolution with a filter `[out, height, width, in / groups]`.
    pub fn conv_2d(
        &mut self,
        input: OperandId,
        filter: OperandId,
        bias: impl Into<Option<OperandId>>,
        options: Conv2dOptions,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let Conv2dOptions { window, activation } = options;
        let operation = Conv2d { input, filter, bias: bias.into(), window, activation };
        self.push("CONV_2D", operation, self.result_like(input, output)?)
    }

    /// A convolution of each channel by itself, with a filter `[1, height, width, in * multiplier]`.
    pub fn depthwise_conv_2d(
        &mut self,
        input: OperandId,
        filter: OperandId,
        bias: impl Into<Option<OperandId>>,
        options: Conv2dOptions,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let Conv2dOptions { window, activation } = options;
        let operation = DepthwiseConv2d { input, filter, bias: bias.into(), window, activation };
        self.push("DEPTHWISE_CONV_2D", operation, self.result_like(input, output)?)
    }

    /// The transpose of a convolution, with a filter `[out, height, width, in]`, to an image whose
    /// height and width are `size`.
    ///
    /// `options` are those of the convolution that leads from the result back to the input's size,
    /// and have no dilation.
    pub fn transpose_conv_2d(
        &mut self,
        input: OperandId,
        filter: OperandId,
        bias: impl Into<Option<OperandId>>,
        size: [usize; 2],
        options: Conv2dOptions,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let Conv2dOptions { window: Window { stride, dilation, padding }, activation } = options;
        let result = self.result_like(input, output)?;
        let (input, filter) = (self.binder_id(input)?, self.binder_id(filter)?);
        let bias = bias.into().map(|bias| self.binder_id(bias)).transpose()?;
        let results = self.bind("TRANSPOSE_CONV", |binder| {
            if dilation != [1, 1] {
                return Err(binder.invalid(format!("the dilation is {dilation:?}; expected none")));
            }
            let before = [0, 1].map(|axis| match padding {
                Padding::Valid => 0,
                Padding::Explicit(amounts) => amounts[axis][0],
                Padding::Same => {
                    // Wrong ranks and strides are reported below.
                    let taps = binder.shape(filter).get(axis + 1).copied().unwrap_or(0);
                    let last_window = size[axis].saturating_sub(1) % stride[axis].max(1) + 1;
                    taps.saturating_sub(last_window) / 2
                }
            });
            let op = TransposeConv2d { input, filter, bias, stride, before, size, activation };
            binder.add_many(op.into(), &[result])
        })?;
        Ok(results[0])
    }

    /// The product with weights `[out, in]`. The input, of any shape, is read as rows of `in`, and
    /// the result is `[rows, out]`.
    pub fn fully_connected(
        &mut self,
        input: OperandId,
        weights: OperandId,
        bias: impl Into<Option<OperandId>>,
        activation: Activation,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let operation = FullyConnected { input, weights, bias: bias.into(), activation };
        self.push("FULLY_CONNECTED", operation, self.result_like(input, output)?)
    }

    /// The products of the matrices `[..., rows, depth]` and `[..., depth, columns]`, which are
    /// `[..., rows, columns]`. The axes before the matrices broadcast, as in NumPy. An operand for
    /// which `adjoint` is true has its last two axes the other way round.
    pub fn batch_matmul(
        &mut self,
        left: OperandId,
        right: OperandId,
        adjoint: [bool; 2],
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let result = self.result_like(left, output)?;
        let operands = [self.binder_id(left)?, self.binder_id(right)?];
        let results = self
            .bind("BATCH_MATMUL", |binder| Ok(vec![binder.matmul(operands, adjoint, result)?]))?;
        Ok(results[0])
    }
}

/// Operations on each element by itself.
impl ModelBuilder {
    /// A function of one tensor. `Abs`, `Neg` and `Square` take int32 and int64 too.
    pub fn unary(
        &mut self,
        function: UnaryFunction,
        input: OperandId,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        self.push(function.name(), Unary { input, function }, self.result_like(input, output)?)
    }

    /// A function of two tensors, which may be int32 or int64 too. Either broadcasts, as in NumPy.
    /// Integers wrap, and a division of them by zero gives 0.
    pub fn binary(
        &mut self,
        function: BinaryFunction,
        a: OperandId,
        b: OperandId,
        activation: Activation,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let operation = Binary { a, b, function, activation };
        self.push(function.name(), operation, self.result_like(a, output)?)
    }

    /// `a + b`: short for [`binary`](Self::binary) without an activation.
    pub fn add(
        &mut self,
        a: OperandId,
        b: OperandId,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        self.binary(BinaryFunction::Add, a, b, Activation::None, output)
    }

    /// Rounds to the values of codes with so many `bits` for the range from `min` to `max`, and
    /// keeps the data type. The range moves so that 0 has a code.
    pub fn fake_quant(
        &mut self,
        input: OperandId,
        min: f32,
        max: f32,
        bits: u32,
    ) -> Result<OperandId, Error> {
        self.decompose("FAKE_QUANT", [input], |binder, [input]| {
            let function = UnaryFunction::fake_quant(min, max, bits.into());
            let function = function.map_err(|reason| binder.invalid(reason))?;
            binder.add(Unary { input, function }, binder.element(input))
        })
    }

    /// Stores the values of a float or quantized tensor as codes of `data_type`.
    pub fn quantize(
        &mut self,
        input: OperandId,
        data_type: DataType,
        quantization: Quantization,
    ) -> Result<OperandId, Error> {
        self.push("QUANTIZE", Convert { input }, Element::quantized(data_type, quantization))
    }

    /// Stores the values of a quantized tensor as float32.
    pub fn dequantize(&mut self, input: OperandId) -> Result<OperandId, Error> {
        self.push("DEQUANTIZE", Convert { input }, Element::plain(DataType::F32))
    }

    /// Keeps the stored numbers and changes their data type; quantization is dropped. Floats round
    /// towards zero, and what an integer type cannot hold saturates.
    pub fn cast(&mut self, input: OperandId, data_type: DataType) -> Result<OperandId, Error> {
        self.push("CAST", Cast::saturating(input), Element::plain(data_type))
    }

    /// As [`cast`](Self::cast), but as LiteRT does it: an integer keeps its low bits, and NaN becomes
    /// the highest integer.
    pub fn wrapping_cast(
        &mut self,
        input: OperandId,
        data_type: DataType,
    ) -> Result<OperandId, Error> {
        self.push("CAST", Cast { input, rule: CastRule::Wrapping }, Element::plain(data_type))
    }

    /// Reads the bytes as another data type. A narrower one adds a last axis, and a wider one uses it up.
    pub fn bitcast(&mut self, input: OperandId, data_type: DataType) -> Result<OperandId, Error> {
        self.push("BITCAST", Bitcast { input }, Element::plain(data_type))
    }
}

/// Operations that combine neighbouring elements.
impl ModelBuilder {
    /// A pool over height and width.
    pub fn pool(
        &mut self,
        input: OperandId,
        options: PoolOptions,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let PoolOptions { kind, size, window, activation } = options;
        let name = match kind {
            PoolKind::Average => "AVERAGE_POOL_2D",
            PoolKind::L2 => "L2_POOL_2D",
            PoolKind::Max => "MAX_POOL_2D",
        };
        self.push(
            name,
            Pool { input, kind, size, window, activation },
            self.result_like(input, output)?,
        )
    }

    /// Resizes an image to the height and width `size`.
    pub fn resize(
        &mut self,
        input: OperandId,
        size: [usize; 2],
        interpolation: Interpolation,
        sampling: Sampling,
    ) -> Result<OperandId, Error> {
        let kind = match interpolation {
            Interpolation::Bilinear => "RESIZE_BILINEAR",
            Interpolation::Nearest => "RESIZE_NEAREST_NEIGHBOR",
        };
        self.push(
            kind,
            Resize { input, interpolation, sampling, size },
            self.result_like(input, None)?,
        )
    }

    /// Reduces `axes`, which stay with size 1 if `keep_axes`. It takes int32 and int64 too.
    pub fn reduce(
        &mut self,
        reduction: Reduction,
        input: OperandId,
        axes: &[usize],
        keep_axes: bool,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let kind = match reduction {
            Reduction::Max => "REDUCE_MAX",
            Reduction::Mean => "MEAN",
            Reduction::Min => "REDUCE_MIN",
            Reduction::Product => "REDUCE_PROD",
            Reduction::Sum => "SUM",
        };
        let result = self.result_like(input, output)?;
        self.decompose(kind, [input], |binder, [input]| {
            binder.reduce(input, reduction, &signed(axes), keep_axes, result)
        })
    }

    /// The running sum along `axis`, of floats, int32 or int64.
    pub fn cumsum(
        &mut self,
        input: OperandId,
        axis: usize,
        options: CumSumOptions,
    ) -> Result<OperandId, Error> {
        let CumSumOptions { exclusive, reverse } = options;
        self.push(
            "CUMSUM",
            CumSum { input, axis, exclusive, reverse },
            self.result_like(input, None)?,
        )
    }

    /// The index of the first largest or smallest value along `axis`, which is dropped.
    /// `index_type` is int32 or int64.
    pub fn arg(
        &mut self,
        extreme: Extreme,
        input: OperandId,
        axis: usize,
        index_type: DataType,
    ) -> Result<OperandId, Error> {
        let kind = match extreme {
            Extreme::Max => "ARG_MAX",
            Extreme::Min => "ARG_MIN",
        };
        self.push(kind, Arg { input, extreme, axis }, Element::plain(index_type))
    }

    /// `exp(beta * x)` over its sum along an axis. A quantized result usually has scale 1/256.
    pub fn softmax(
        &mut self,
        input: OperandId,
        options: SoftmaxOptions,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let axis = self.axis_or_last(input, options.axis)?;
        self.push(
            "SOFTMAX",
            Softmax { input, axis, beta: options.beta },
            self.result_like(input, output)?,
        )
    }

    /// The logarithm of a softmax along `axis`. A quantized result usually has scale 1/16, with the
    /// highest code for 0.
    pub fn log_softmax(
        &mut self,
        input: OperandId,
        axis: usize,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        self.push("LOG_SOFTMAX", LogSoftmax { input, axis }, self.result_like(input, output)?)
    }

    /// `x` over the Euclidean norm along `axis`. A quantized result usually has scale 1/128.
    pub fn l2_normalize(
        &mut self,
        input: OperandId,
        axis: usize,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        self.push("L2_NORMALIZATION", L2Normalize { input, axis }, self.result_like(input, output)?)
    }

    /// Local response normalization.
    pub fn lrn(
        &mut self,
        input: OperandId,
        options: LrnOptions,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        let LrnOptions { axis, radius, bias, alpha, beta } = options;
        let axis = self.axis_or_last(input, axis)?;
        let operation = Lrn { input, axis, radius, bias, alpha, beta };
        self.push("LOCAL_RESPONSE_NORMALIZATION", operation, self.result_like(input, output)?)
    }

    fn axis_or_last(&self, input: OperandId, axis: Option<usize>) -> Result<usize, Error> {
        Ok(axis.unwrap_or(self.ty(input)?.shape().len().saturating_sub(1)))
    }
}
