//! Pools, convolutions, the matrix product and resizing.

use super::Float;
use crate::node::{Padding, Shape, elements};
use crate::nodes::parameters::Pooling;
use crate::nodes::window::Axis;
use crate::nodes::{NodeContext, NodeResult};
use crate::rule::Rule;
use crate::{refuse, require};

/// Windows over an image: the input or, for `Deconv_f`, the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windowed {
    pub image: Shape,
    pub axes: [Axis; 2],
    /// The depth of the tensor that has one pixel per window.
    pub depth: usize,
}

fn slide(ctx: &mut NodeContext, window: [usize; 2], depth: usize) -> NodeResult<Windowed> {
    let image = ctx.tensor(0, 4)?;
    let axes = Axis::both(ctx.padding(), image, window, ctx.window(2)?, Rule::I18)?;
    ctx.set_output(0, [image[0], axes[0].output, axes[1].output, depth], 4)?;
    Ok(Windowed { image, axes, depth })
}

/// The filter's shape, whose depth is the input's.
fn filter(ctx: &NodeContext) -> NodeResult<Shape> {
    let (depth, filter) = (ctx.tensor(0, 4)?[3], ctx.tensor(1, 4)?);
    require!(
        filter[2] == depth,
        I18,
        "the filter {filter:?} does not fit an input depth of {depth}"
    );
    Ok(filter)
}

pub fn pool(ctx: &mut NodeContext, pooling: Pooling) -> NodeResult<Float> {
    Ok(Float::Pool(pooling, slide(ctx, ctx.window(1)?, ctx.shape(0)?[3])?))
}

pub fn convolution(ctx: &mut NodeContext) -> NodeResult<Float> {
    let [height, width, _, outputs] = filter(ctx)?;
    slide(ctx, [height, width], outputs).map(Float::Convolution)
}

pub fn depthwise(ctx: &mut NodeContext) -> NodeResult<Float> {
    let [height, width, depth, multiplier] = filter(ctx)?;
    slide(ctx, [height, width], depth * multiplier).map(Float::Depthwise)
}

pub fn depthwise_in_8_bits(_: &mut NodeContext) -> NodeResult<Float> {
    refuse!(F1, "prepare would compute it in 8 bits")
}

pub fn deconvolution(ctx: &mut NodeContext) -> NodeResult<Float> {
    let (filter, input, strides, padding) =
        (filter(ctx)?, ctx.shape(0)?, ctx.window(2)?, ctx.padding());
    let axis = |side: usize| {
        let (count, window, stride) = (input[side + 1], filter[side], strides[side]);
        let last = match padding {
            Padding::Valid => window,
            Padding::Na => stride,
            Padding::Same | Padding::SameCaffe => 1,
            Padding::MirrorReflect | Padding::MirrorSymmetric => {
                refuse!(I18, "the padding is {padding}")
            }
        };
        let cut = window.saturating_sub(last);
        let before = if padding == Padding::SameCaffe { cut.div_ceil(2) } else { cut / 2 };
        require!(
            before.is_multiple_of(stride),
            F2,
            "the leading padding is {before} at stride {stride}"
        );
        let size = (count - 1).saturating_mul(stride).saturating_add(last);
        Ok(Axis { input: size, window, stride, output: count, before, after: cut - before })
    };
    let axes = [axis(0)?, axis(1)?];
    let image = [input[0], axes[0].input, axes[1].input, filter[3]];
    ctx.set_output(0, image, 4)?;
    Ok(Float::Deconvolution(Windowed { image, axes, depth: input[3] }))
}

pub fn matmul(ctx: &mut NodeContext) -> NodeResult<Float> {
    let (shape @ [b, h, w, d], weights @ [_, _, rows, columns]) =
        (ctx.tensor(0, 4)?, ctx.tensor(1, 4)?);
    require!(weights[..2] == [1, 1], I18, "the weights are {weights:?}, not [1,1,K,N]");
    let batch = elements([1, h, w, d]);
    require!(
        batch.is_multiple_of(rows),
        I18,
        "a batch of {shape:?} is no whole number of rows of {rows}"
    );
    let result = if d.is_multiple_of(rows) {
        [b, h, w * (d / rows), columns]
    } else {
        [b, 1, batch / rows, columns]
    };
    ctx.set_output(0, result, 4)?;
    Ok(Float::MatMul { columns })
}

pub fn resize(ctx: &mut NodeContext) -> NodeResult<Float> {
    let (shape, aligned) = (ctx.tensor(0, 4)?, ctx.has(2) && ctx.int(2)? != 0);
    let Some(size) = ctx.ints(1)?.to_array::<2>() else {
        refuse!(I18, "the size is not two values")
    };
    let least = if aligned { 2 } else { 1 };
    require!(
        size[0].min(size[1]) >= least,
        I18,
        "the size is {size:?}; at least {least} is needed"
    );
    let size = size.map(|size| size as usize);
    ctx.set_output(0, [shape[0], size[0], size[1], shape[3]], 4)?;
    Ok(Float::Resize { size, aligned })
}
