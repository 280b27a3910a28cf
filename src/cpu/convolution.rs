//! Convolutions and matrix products, all of which are one [`ConvShape`].

use hexbridge_kernels::{
    Codes, ComputedConv, ComputedFilter, ConvF32, ConvPlan, ConvShape, ConvSums, Filter8, Layout,
    OutOfMemory, Requantize, Rescale, try_collect,
};

use super::filters::Filter;
use super::format::{Arithmetic, arithmetic, codes, no_kernel};
use super::layer::Epilogue;
use super::{Context, KernelError, Prepare, Prepared, kernel, typed};
use crate::memory::Reader;
use crate::model::operation::{Conv2d, DepthwiseConv2d, FullyConnected, TransposeConv2d};
use crate::model::{Activation, OperandId, Operands, Operation, Primitive, Sweep, TensorType};

/// An operation that is one [`Product`].
pub(super) trait AsProduct {
    fn product(&self, operands: &Operands, output: &TensorType) -> Product;
}

impl<T: AsProduct> Prepare for T {
    fn prepare(&self, context: &Context) -> Prepared {
        let product = self.product(context.operands, context.output);
        product.prepare(context, &Epilogue::new(product.activation))
    }

    fn filters(&self, context: &Context) -> Result<Vec<Filter>, KernelError> {
        Ok(vec![self.product(context.operands, context.output).filter(context)?])
    }
}

impl AsProduct for Conv2d {
    fn product(&self, operands: &Operands, output: &TensorType) -> Product {
        let &Conv2d { input, filter, bias, activation, .. } = self;
        let shape =
            conv_shape((operands, output), input, self.sweeps(operands), self.groups(operands));
        Product { input, filter, bias, activation, shape, layout: Layout::Ohwi }
    }
}

impl AsProduct for DepthwiseConv2d {
    fn product(&self, operands: &Operands, output: &TensorType) -> Product {
        let &DepthwiseConv2d { input, filter, bias, activation, .. } = self;
        let shape = conv_shape(
            (operands, output),
            input,
            self.sweeps(operands),
            operands[input].shape()[3],
        );
        Product { input, filter, bias, activation, shape, layout: Layout::Hwio }
    }
}

impl AsProduct for TransposeConv2d {
    fn product(&self, operands: &Operands, output: &TensorType) -> Product {
        let &TransposeConv2d { input, filter, bias, activation, .. } = self;
        let sweeps = [0, 1].map(|axis| Sweep {
            input: operands[input].shape()[axis + 1],
            output: self.size[axis],
            taps: operands[filter].shape()[axis + 1],
            stride: self.stride[axis],
            dilation: 1,
            before: self.before[axis],
        });
        let shape =
            ConvShape { transposed: true, ..conv_shape((operands, output), input, sweeps, 1) };
        Product { input, filter, bias, activation, shape, layout: Layout::Ohwi }
    }
}

impl AsProduct for FullyConnected {
    fn product(&self, operands: &Operands, output: &TensorType) -> Product {
        let &FullyConnected { input, weights: filter, bias, activation } = self;
        let weights = operands[filter].shape();
        let shape = ConvShape::matmul(output.shape()[0], weights[1], weights[0]);
        Product { input, filter, bias, activation, shape, layout: Layout::Ohwi }
    }
}

fn conv_shape(
    (operands, output): (&Operands, &TensorType),
    input: OperandId,
    sweeps: [Sweep; 2],
    groups: usize,
) -> ConvShape {
    ConvShape {
        batch: output.shape()[0],
        input: sweeps.map(|sweep| sweep.input),
        output: sweeps.map(|sweep| sweep.output),
        in_channels: operands[input].shape()[3],
        out_channels: output.shape()[3],
        groups,
        kernel: sweeps.map(|sweep| sweep.taps),
        stride: sweeps.map(|sweep| sweep.stride),
        dilation: sweeps.map(|sweep| sweep.dilation),
        padding: sweeps.map(|sweep| sweep.before),
        transposed: false,
    }
}

/// The exact sums of an 8-bit filter's products.
pub(super) fn sums(
    context: &Context,
    filter: Filter,
    weights: Reader,
    input: Codes,
    bias: &[i32],
) -> Result<ConvSums, KernelError> {
    let packed = context.packed.get(&filter, weights)?;
    Ok(ConvSums::sharing(filter.plan, packed, input, bias)?)
}

/// The clamped sums of a float filter's products.
pub(super) fn float_sums(
    context: &Context,
    filter: Filter,
    weights: Reader,
    bias: Option<OperandId>,
    clamp: [f32; 2],
) -> Result<ConvF32, KernelError> {
    let packed = context.packed.get(&filter, weights)?;
    Ok(ConvF32::sharing(filter.plan, packed, bias.map_or(&[], |bias| weights.get(bias)), clamp)?)
}

/// The bias, clamped so that adding a sum of products cannot overflow 32 bits. Converters give a
/// channel whose weights are nearly zero a bias at the very end of the range.
pub(super) fn bias_with_headroom(filter: &Filter8) -> Result<Vec<i32>, OutOfMemory> {
    try_collect(limited_biases(*filter))
}

fn limited_biases(filter: Filter8<'_>) -> impl ExactSizeIterator<Item = i32> {
    const ALWAYS_KEPT: i32 = 1 << 30;
    let number =
        |byte: u8, codes: Codes| if codes.signed { i32::from(byte as i8) } else { byte.into() };
    let steps = move |byte, codes: Codes| u64::from(number(byte, codes).abs_diff(codes.zero_point));
    let ends = [0, 127, 128, 255];
    let largest_input = ends.map(|byte| steps(byte, filter.input)).into_iter().fold(0, u64::max);
    let limited = move |(channel, &bias): (usize, &i32)| {
        if (-ALWAYS_KEPT..=ALWAYS_KEPT).contains(&bias) {
            return bias;
        }
        let depth = filter.weights.len() / filter.bias.len();
        let (start, stride) = match filter.layout {
            Layout::Ohwi => (channel * depth, 1),
            Layout::Hwio => (channel, filter.bias.len()),
        };
        let weights = filter.weights[start..].iter().step_by(stride).take(depth);
        let reach = largest_input * weights.map(|&byte| steps(byte, filter.codes)).sum::<u64>();
        let most = ((i32::MAX as u64).saturating_sub(reach) as i32).max(ALWAYS_KEPT);
        bias.clamp(-most, most)
    };
    filter.bias.iter().enumerate().map(limited)
}

/// The output steps that one step of a product makes.
pub(super) fn multiplier(input: &TensorType, weight_scale: f32, output: &TensorType) -> f32 {
    let ratio = f64::from(input.channel_scale(0)) / f64::from(output.channel_scale(0));
    // From 2^16 on, every sum but zero saturates alike.
    (ratio * f64::from(weight_scale)).min(65536.0) as f32
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    pub input: OperandId,
    pub filter: OperandId,
    pub bias: Option<OperandId>,
    pub activation: Activation,
    pub shape: ConvShape,
    layout: Layout,
}

impl Product {
    /// That of a primitive which is one.
    #[expect(clippy::wildcard_enum_match_arm, reason = "it lists those that have `AsProduct`")]
    pub fn of(operands: &Operands, primitive: &Primitive) -> Option<Self> {
        let operation: &dyn AsProduct = match &primitive.operation {
            Operation::Conv2d(op) => op,
            Operation::DepthwiseConv2d(op) => op,
            Operation::FullyConnected(op) => op,
            Operation::TransposeConv2d(op) => op,
            _ => return None,
        };
        Some(operation.product(operands, &operands[primitive.outputs[0]].ty))
    }

    pub fn has_constant_weights(self, operands: &Operands) -> bool {
        [self.filter].into_iter().chain(self.bias).all(|id| operands[id].data.is_some())
    }

    pub fn filter(self, context: &Context) -> Result<Filter, KernelError> {
        let isa = context.engine.isa;
        let plan = match arithmetic(context.output)? {
            Arithmetic::Float => ConvPlan::floats(isa, &self.shape)?,
            Arithmetic::Quantized8 | Arithmetic::Quantized16 => {
                ConvPlan::bytes(isa, &self.shape, codes(context.ty(self.filter))?)?
            }
            Arithmetic::Integer(_) => return Err(no_kernel(context.output)),
        };
        Ok(Filter { plan, layout: self.layout, parts: vec![self.filter], columns: None })
    }

    /// Floats have `epilogue` in place of their activation.
    pub fn prepare(self, context: &Context, epilogue: &Epilogue) -> Prepared {
        if [context.ty(self.input), context.output].iter().any(|ty| ty.element.is_quant16()) {
            let parameters = [self.filter].into_iter().chain(self.bias);
            return context
                .with_weights(parameters, move |context, weights| self.wide(context, weights));
        }
        let is_float = context.output.data_type().is_float();
        match (self.has_constant_weights(context.operands), is_float) {
            (true, true) => self.float(context, epilogue),
            (true, false) => self.quantized(context, self.filter(context)?),
            (false, true) => self.computed_float(context, self.filter(context)?.plan, epilogue),
            (false, false) => self.computed_quantized(context, self.filter(context)?.plan),
        }
    }

    /// The layer of floats whose weights are constant.
    pub fn float_layer(
        self,
        context: &Context,
        epilogue: &Epilogue,
    ) -> Result<ConvF32, KernelError> {
        let weights = Reader::new(context.operands, &[], &[]);
        let conv = float_sums(context, self.filter(context)?, weights, self.bias, epilogue.clamp)?;
        Ok(if epilogue.slopes.is_empty() { conv } else { conv.with_slopes(&epilogue.slopes)? })
    }

    fn float(self, context: &Context, epilogue: &Epilogue) -> Prepared {
        let (conv, addend) = (self.float_layer(context, epilogue)?, epilogue.addend);
        let threads = context.engine.pool.clone();
        kernel(conv.scratch_len(threads.threads()), move |inputs, output, scratch| {
            let (input, addend) = (inputs.get(self.input), addend.map(|id| inputs.get(id)));
            conv.run_adding(&threads, input, addend, typed(output), scratch);
        })
    }

    fn quantized(self, context: &Context, planned: Filter) -> Prepared {
        let weights = Reader::new(context.operands, &[], &[]);
        let filter = self.filter8(self.codes(context)?, weights);
        let sums = sums(context, planned, weights, filter.input, &bias_with_headroom(&filter)?)?;
        let conv = sums.requantized(&self.requantize(context, &self.multipliers(context)?)?)?;
        let threads = context.engine.pool.clone();
        kernel(conv.scratch_len(threads.threads()), move |inputs, output, scratch| {
            conv.run(&threads, inputs.bytes(self.input), output, scratch);
        })
    }

    fn computed_float(self, context: &Context, plan: ConvPlan, epilogue: &Epilogue) -> Prepared {
        let (conv, addend) =
            (ComputedConv::floats(plan, self.layout, epilogue.clamp)?, epilogue.addend);
        let threads = context.engine.pool.clone();
        kernel(conv.scratch_len(threads.threads()), move |inputs, output, scratch| {
            let bias = self.bias.map_or(&[][..], |bias| inputs.get(bias));
            let filter = ComputedFilter { weights: inputs.bytes(self.filter), bias };
            let addend = addend.map(|id| inputs.bytes(id));
            conv.run(&threads, inputs.bytes(self.input), filter, addend, output, scratch);
        })
    }

    fn computed_quantized(self, context: &Context, plan: ConvPlan) -> Prepared {
        let (codes, multipliers) = (self.codes(context)?, self.multipliers(context)?);
        let requantize = self.requantize(context, &multipliers)?;
        let conv = ComputedConv::bytes(plan, self.layout, codes[0], Some(&requantize))?;
        let bias_len = self.bias.map_or(0, |bias| context.ty(bias).byte_len());
        let threads = context.engine.pool.clone();
        let scratch_len = conv.scratch_len(threads.threads()).saturating_add(bias_len);
        kernel(scratch_len, move |inputs, output, scratch| {
            let ((bias, scratch), given) =
                (scratch.split_at_mut(bias_len), self.filter8(codes, inputs));
            let bias = typed(bias);
            bias.iter_mut().zip(limited_biases(given)).for_each(|(bias, limited)| *bias = limited);
            let filter = ComputedFilter { weights: given.weights, bias };
            conv.run(&threads, inputs.bytes(self.input), filter, None, output, scratch);
        })
    }

    /// How the input and the weights are read.
    fn codes(self, context: &Context) -> Result<[Codes; 2], KernelError> {
        Ok([codes(context.ty(self.input))?, codes(context.ty(self.filter))?])
    }

    fn filter8(self, [input, codes]: [Codes; 2], weights: Reader<'_>) -> Filter8<'_> {
        let bias = self.bias.map_or(&[][..], |bias| weights.get(bias));
        Filter8 { input, weights: weights.bytes(self.filter), codes, layout: self.layout, bias }
    }

    fn multipliers(self, context: &Context) -> Result<Vec<f32>, OutOfMemory> {
        let (input, filter) = (context.ty(self.input), context.ty(self.filter));
        let of = |channel| multiplier(input, filter.channel_scale(channel), context.output);
        try_collect((0..self.shape.out_channels).map(of))
    }

    fn requantize<'a>(
        self,
        context: &Context,
        scales: &'a [f32],
    ) -> Result<Requantize<'a>, KernelError> {
        let clamp = self.activation.code_bounds(&context.output.element).into();
        Ok(Requantize::Rescale(Rescale { scales, output: codes(context.output)?, clamp }))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::cpu::testing::*;
    use crate::error::Error;
    use crate::front::builder::{Conv2dOptions, ModelBuilder};
    use crate::model::{
        Activation, DataType, OperandId, Padding, Quantization, Tensor, TensorType,
    };

    type Build =
        fn(&mut ModelBuilder, [OperandId; 3], Option<Quantization>) -> Result<OperandId, Error>;
    /// The input position that a filter position reads for an output position.
    type Source = fn(&[usize], &[usize]) -> Option<Vec<usize>>;

    const CHANNELS: usize = 6;

    fn options() -> Conv2dOptions {
        Conv2dOptions::default().stride(2, 1).padding(Padding::Same).activation(Activation::Relu)
    }

    /// Of a 3 by 2 filter under `options`, with the columns dilated by 2.
    fn pixel(at: &[usize], tap: &[usize], channel: usize) -> Option<Vec<usize>> {
        let (row, column) =
            ((2 * at[1] + tap[1]).checked_sub(1)?, (at[2] + 2 * tap[2]).checked_sub(1)?);
        (row < 5 && column < 4).then(|| vec![at[0], row, column, channel])
    }

    /// The input's shape, the filter's, its axis of output channels, the call and the definition.
    type Case = (&'static [usize], &'static [usize], usize, Build, Source);

    const CASES: [Case; 4] = [
        (
            &[2, 5, 4, 4],
            &[CHANNELS, 3, 2, 2],
            0,
            |b, [x, w, bias], q| b.conv_2d(x, w, bias, options().dilation(1, 2), q),
            |at, tap| pixel(at, tap, at[3] / 3 * 2 + tap[3]),
        ),
        (
            &[2, 5, 4, 3],
            &[1, 3, 2, CHANNELS],
            3,
            |b, [x, w, bias], q| b.depthwise_conv_2d(x, w, bias, options().dilation(1, 2), q),
            |at, tap| pixel(at, tap, at[3] / 2),
        ),
        (
            &[2, 3, 4, 5],
            &[CHANNELS, 3, 2, 5],
            0,
            |b, [x, w, bias], q| b.transpose_conv_2d(x, w, bias, [5, 4], options(), q),
            |at, tap| {
                let (spread, column) =
                    ((at[1] + 1).checked_sub(tap[1])?, at[2].checked_sub(tap[2])?);
                (spread % 2 == 0 && spread < 6).then(|| vec![at[0], spread / 2, column, tap[3]])
            },
        ),
        (
            &[3, 7],
            &[CHANNELS, 7],
            0,
            |b, [x, w, bias], q| b.fully_connected(x, w, bias, Activation::Relu, q),
            |at, tap| Some(vec![at[0], tap[1]]),
        ),
    ];

    #[test]
    fn products_agree_with_their_definitions_whenever_the_weights_are_given() {
        let mut rng = Rng::with_seed(8);
        for (index, (shape, filter_shape, axis, build, source)) in CASES.into_iter().enumerate() {
            for element in REAL_TYPES {
                let input = random(&mut rng, &element, shape, 2.0);
                let weights = if element == I16 { &I8 } else { &element };
                let mut filter = random(&mut rng, weights, filter_shape, 1.0);
                if *weights == I8 {
                    let scales = [0.01, 0.02, 0.03, 0.0, 0.001, 0.05];
                    let ty = TensorType::new(DataType::I8, filter_shape).per_channel(axis, &scales);
                    filter = Tensor::from_bytes(ty, filter.as_ref()).unwrap();
                }
                let (bias_type, most) = match element {
                    _ if element == F32 => (F32, 1.0),
                    _ if element == I16 => (I64, 1e5),
                    _ => (I32, 900.0),
                };
                let bias = random(&mut rng, &bias_type, &[CHANNELS], most);
                let output = rescaled(&element, 1.5);
                let late = run([&input, &filter, &bias], |b, ids| build(b, ids, output));
                let early = run([&input], |b, [x]| {
                    let [w, bias] = [&filter, &bias].map(|t| b.constant_tensor("", t.clone()));
                    build(b, [x, w?, bias?], output)
                });
                assert_eq!(early, late);
                let (x, w, bias) = (lookup(&input), lookup(&filter), bias.values());
                let expected = |at: &[usize]| {
                    let channel = at[at.len() - 1];
                    let step = input.ty().channel_scale(0) * filter.ty().channel_scale(channel);
                    let taps = positions(filter_shape).filter(|tap| tap[axis] == channel);
                    let terms = taps.filter_map(|tap| Some(x(&source(at, &tap)?) * w(&tap)));
                    (terms.sum::<f64>() + bias[channel] * f64::from(step)).max(0.0)
                };
                assert_nearest(&early, expected, &format!("case {index}"));
            }
        }
    }

    #[test]
    fn a_bias_at_the_end_of_its_range_does_not_wrap() {
        let mut rng = Rng::with_seed(9);
        let ends = [i32::MIN, i32::MAX].map(f64::from).repeat(CHANNELS / 2);
        for (shape, filter_shape, _, build, _) in CASES {
            let [input, filter] =
                [shape, filter_shape].map(|shape| random(&mut rng, &I8, shape, 3.0));
            let bias = tensor(&I32, &[CHANNELS], &ends);
            let output = run([&input, &filter, &bias], |b, ids| build(b, ids, None));
            assert_nearest(&output, |at| ends[at[at.len() - 1]].max(0.0), "saturated");
        }
    }

    #[test]
    fn an_empty_image_with_padding_gives_the_bias() {
        let inputs = [(&[1, 0, 1, 2][..], &[][..]), (&[1, 1, 1, 2], &[5.0; 2]), (&[1], &[3.0])];
        let [x, w, bias] = inputs.map(|(shape, values)| tensor(&F32, shape, values));
        let options = Conv2dOptions::default().padding(Padding::Explicit([[1, 1], [0, 0]]));
        let output = run([&x, &w, &bias], |b, [x, w, bias]| b.conv_2d(x, w, bias, options, None));
        assert_eq!(output.values(), [3.0; 2]);
    }
}
