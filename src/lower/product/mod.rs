//! 8-bit convolutions and matrix products.

mod arrangement;
mod choice;
mod computed;
mod dense;
mod filter;
mod layer;
mod limits;
mod offset;
mod panels;
mod recipes;
mod scaling;
mod signed;
mod transposed;
mod unfused;

use hexbridge_graph::Shape;

use self::arrangement::Arrangement;
use self::filter::Filter;
use self::layer::{Layer, pointwise};
use self::panels::Products;
pub(super) use self::recipes::WIDEST_SPREAD;
use self::scaling::Fitted;
pub(crate) use self::scaling::narrowed_quantization;
pub(crate) use self::signed::with_repeated_channels;
use super::quantized::Coding;
use super::{Accuracy, Builder, Lowered, Quantized, decline, quant8};
use crate::model::operation::{Conv2d, DepthwiseConv2d, FullyConnected, MatMul, TransposeConv2d};
use crate::model::{Activation, OperandId, Sweep};

/// What the operations with weights and a bias have in common.
#[derive(Clone, Copy)]
struct Product {
    weights: OperandId,
    /// The weights' sizes as `[out, height, width, group_depth]`.
    shape: Shape,
    /// Whether they are stored with `out` last instead, as a depthwise filter is.
    out_last: bool,
    bias: Option<OperandId>,
    activation: Activation,
}

pub(super) fn conv_2d(b: &mut Builder, op: &Conv2d) -> Lowered {
    let product = Product::new(op.filter, b.shape(op.filter)?, op.bias, op.activation);
    product.convolve(b, op.input, b.shape(op.input)?, op.sweeps(b.operands))
}

pub(super) fn depthwise_conv_2d(b: &mut Builder, op: &DepthwiseConv2d) -> Lowered {
    let [_, height, width, out] = b.shape(op.filter)?;
    let product = Product::new(op.filter, [out, height, width, 1], op.bias, op.activation);
    Product { out_last: true, ..product }.convolve(
        b,
        op.input,
        b.shape(op.input)?,
        op.sweeps(b.operands),
    )
}

pub(super) fn fully_connected(b: &mut Builder, op: &FullyConnected) -> Lowered {
    let [_, _, out, depth] = b.shape(op.weights)?;
    let [height, width] = choice::row_layout(b, b.operand(b.result()).shape()[0], depth);
    let product = Product::new(op.weights, [out, 1, 1, depth], op.bias, op.activation);
    product.convolve(b, op.input, [1, height, width, depth], [pointwise(height), pointwise(width)])
}

pub(super) fn matmul(b: &mut Builder, op: &MatMul) -> Lowered {
    let (batches, output) = (op.batches(b.operands), b.coding(b.result())?);
    let left = b.quantized_as(op.left, [batches.matrices()[0], batches.rows, 1, batches.depth])?;
    let codings = [left.coding, Coding::of(&b.operand(op.right).ty), output];
    let products = Products::new(b, [batches.rows, batches.depth, batches.columns], codings, &[])?;
    let sources = (0..batches.count()).map(|product| batches.sources(product));
    let y = products.compute(b, left, op.right, sources)?;
    b.define(b.result(), y, Accuracy::ROUNDING)
}

pub(super) fn transpose_conv_2d(b: &mut Builder, op: &TransposeConv2d) -> Lowered {
    let x = b.quantized(op.input)?;
    let product = Product::new(op.filter, b.shape(op.filter)?, op.bias, op.activation);
    let Some(fitted) = product.constant_filter(b, x.coding, x.shape[3])? else {
        let spaced = transposed::space_out(b, x, op);
        let sweeps = transposed::sweeps(op, spaced, [product.shape[1], product.shape[2]])?;
        let windows = computed::Windows { sweeps, reversed: true };
        let y = computed::convolve(b, &product, spaced, windows)?;
        return product.finish(b, y);
    };
    let y =
        fitted.compute(b, |b, filter, output| transposed::convolve(b, x, op, filter, output))?;
    product.finish(b, y)
}

/// `factor` times the sum of each pixel's channels, if a node can scale it so.
pub(super) fn channel_sums(
    b: &mut Builder,
    x: Quantized,
    factor: f32,
    output: Coding,
) -> Lowered<Quantized> {
    let filter = Filter::summing(x.shape[3], factor);
    if scaling::multiplier(&filter, x.coding, output) > 1.0 {
        decline!(Scales, "the output's scale is much finer than the input's");
    }
    let sweeps = [x.shape[1], x.shape[2]].map(pointwise);
    recipes::convolve(b, x, Layer { filter, sweeps, output })
}

impl Product {
    fn new(
        weights: OperandId,
        shape: Shape,
        bias: Option<OperandId>,
        activation: Activation,
    ) -> Self {
        Self { weights, shape, out_last: false, bias, activation }
    }

    /// Reads `input` in `shape`.
    fn convolve(
        &self,
        b: &mut Builder,
        input: OperandId,
        shape: Shape,
        sweeps: [Sweep; 2],
    ) -> Lowered {
        // One tap has no gaps.
        let sweeps = sweeps
            .map(|sweep| if sweep.taps == 1 { Sweep { dilation: 1, ..sweep } } else { sweep });
        let Some(fitted) = self.constant_filter(b, b.coding(input)?, shape[3])? else {
            let y = computed::convolve_operand(b, self, input, shape, sweeps)?;
            return self.finish(b, y);
        };
        let y = fitted.compute(b, |b, filter, output| {
            let layer = Layer { filter, sweeps, output };
            let arrangement = Arrangement::offer(b, &layer, input, shape);
            let x = b.quantized_as(input, arrangement.input(shape))?;
            let may_gain = layer.filter.groups == 1 && b.target.has_signed_kernels();
            let x = if may_gain { b.offer_full_margin(input, x) } else { x };
            recipes::convolve(b, x, arrangement.apply(layer))
        })?;
        self.finish(b, y)
    }

    /// In product steps, and empty if there is none. `None` unless it is constant.
    fn constant_bias<'a>(&self, b: &Builder<'a>) -> Option<&'a [i32]> {
        self.bias.map_or(Some(&[]), |bias| b.operand(bias).constant())
    }

    /// The filter, fitted to the runtime. `None` unless it is constant.
    fn constant_filter(
        &self,
        b: &mut Builder,
        input: Coding,
        depth: usize,
    ) -> Lowered<Option<Fitted>> {
        let weights = b.operand(self.weights);
        let (Some(codes), Some(bias)) = (b.weights(self.weights), self.constant_bias(b)) else {
            return Ok(None);
        };
        let [out, _, _, group_depth] = self.shape;
        let groups = depth / group_depth;
        let codes = if self.out_last { codes.transposed(codes.len() / out) } else { codes };
        let mut filter = Filter::new(weights, codes, self.shape, groups);
        for ((value, &code), &scale) in filter.bias.iter_mut().zip(bias).zip(&filter.scales) {
            *value = f64::from(code) * f64::from(input.step) * f64::from(scale);
        }
        scaling::fit(b, filter, input, b.coding(b.result())?, self.activation).map(Some)
    }

    /// Brings `y` to the result's coding and within the activation.
    fn finish(&self, b: &mut Builder, y: Quantized) -> Lowered {
        let output = b.coding(b.result())?;
        let bounds = output.bounds(self.activation);
        let saturated = [0, 255].map(|code| output.code(y.coding.value(code))) == bounds;
        let y = b.requantize(y, output);
        let y = if saturated { y } else { b.activate(y, self.activation) };
        // Fitting the scales has admitted whatever it adds to this.
        b.define(b.result(), y, Accuracy::ROUNDING)
    }
}

impl Fitted {
    /// The whole filter's result, from what `convolve` gives for each band in the coding that it is asked for.
    fn compute(
        self,
        b: &mut Builder,
        mut convolve: impl FnMut(&mut Builder, Filter, Coding) -> Lowered<Quantized>,
    ) -> Lowered<Quantized> {
        let mut bands = self.bands.into_iter();
        let mut sum = convolve(b, bands.next().expect("a filter has a first band"), self.output)?;
        for filter in bands {
            // One of the two is always zero, so their sum is exact.
            let band = convolve(b, filter, self.output)?;
            let band = b.reshape(band, sum.shape);
            sum = quant8::add(b, sum, quant8::Sign::Plus, band, self.output).codes;
        }
        let Some(gains) = self.gains else { return Ok(sum) };
        // An arrangement may have folded several pixels into one.
        recipes::amplify(b, sum, &gains.repeat(sum.shape[3] / gains.len()))
    }
}
