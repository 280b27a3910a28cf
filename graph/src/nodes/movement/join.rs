//! Concatenation and packing. Input 0 is the axis; the tensors follow, then their minima and their
//! maxima. In TFLite's later runtime a concatenation may end in its output range.

use crate::build::Build;
use crate::node::Shape;
use crate::nodes::parameters::Element;
use crate::nodes::{Layout, NodeContext, NodeResult};
use crate::range::Range;
use crate::require;

/// The unit of a gain.
const ONE: i32 = 1 << 15;

/// Tensors that follow each other along an axis of output 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Join {
    pub shape: Shape,
    pub element_size: usize,
    pub axis: usize,
    pub inputs: usize,
    /// For codes: how they get into the result's range.
    rescaling: Option<(Rescaling, Range)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rescaling {
    D32,
    Flat,
    Packed,
}

impl Join {
    /// Whether the inputs are codes with ranges.
    pub fn has_ranges(&self) -> bool {
        self.rescaling.is_some()
    }

    /// The gain and offset with which a code of `from` becomes `(code * gain + offset) >> 15`,
    /// unless it is copied.
    pub fn rescale(&self, from: Range) -> Option<[i32; 2]> {
        let (rescaling, to) = self.rescaling?;
        let codes_per_unit = 255.0 / to.span();
        let (gain, offset) = if rescaling == Rescaling::D32 {
            let gain = ((codes_per_unit * (from.span() / 255.0) * ONE as f32) as i32).min(ONE - 1);
            (gain, (((from.min - to.min) * codes_per_unit * 128.0) as i32).clamp(0, ONE) * 256)
        } else {
            let from = Range::new(from.min.min(0.0), from.max);
            let gain = ((codes_per_unit * from.step() * ONE as f32 + 0.5) as i32).min(ONE - 1);
            // Packing counts the shift in output steps, and yet adds it to input codes.
            let shift = match rescaling {
                Rescaling::Packed => (from.min - to.min) * codes_per_unit,
                Rescaling::D32 | Rescaling::Flat => (from.min - to.min) / from.step(),
            };
            // The shifted code is held in 16 bits; what would wrap there is refused as too far off.
            (gain, ((shift + 0.5) as i32).clamp(0, ONE - 256) * gain)
        };
        (offset != 0 || gain < ONE - 64).then_some([gain, offset + ONE / 2])
    }

    /// The largest distance of a rescaled code from its exact place before it is rounded, in output
    /// steps.
    fn largest_error(&self, from: Range, to: Range) -> f32 {
        let [gain, offset] = self.rescale(from).unwrap_or([ONE, ONE / 2]);
        let error = |code: i32, value: f32| {
            (code * gain + offset - ONE / 2) as f32 / ONE as f32 - (value - to.min) / to.step()
        };
        error(0, from.min).abs().max(error(255, from.max).abs())
    }
}

/// Sets the shape of output 0, with each input's shape read through `view`.
fn join_shapes(
    ctx: &mut NodeContext,
    element: Element,
    inputs: usize,
    axis: usize,
    view: impl Fn(Shape) -> Shape,
) -> NodeResult<Join> {
    let mut shape = view(ctx.tensor(1, element.size())?);
    for input in 2..=inputs {
        let part = view(ctx.tensor(input, element.size())?);
        let agrees = (0..4).all(|other| other == axis || part[other] == shape[other]);
        require!(
            agrees,
            I18,
            "input {input} is {part:?}, which cannot follow {shape:?} on axis {axis}"
        );
        shape[axis] = shape[axis].saturating_add(part[axis]);
    }
    let element_size = element.size();
    ctx.set_output(0, shape, element_size)?;
    Ok(Join { shape, element_size, axis, inputs, rescaling: None })
}

fn quantized_inputs(ctx: &NodeContext, may_end_in_range: bool) -> NodeResult<usize> {
    let count = ctx.input_count();
    let is_whole = count % 3 == 1 || (may_end_in_range && count.is_multiple_of(3));
    require!(is_whole, L10, "there are {count} inputs, not an axis and three per tensor");
    Ok((count - 1) / 3)
}

/// Gives the result the union of the inputs' ranges and zero, unless it is given a range.
fn with_ranges(ctx: &mut NodeContext, mut join: Join, rescaling: Rescaling) -> NodeResult<Join> {
    ctx.set_varying_range(1)?;
    let range = |input: usize| ctx.range_at(join.inputs + input, 2 * join.inputs + input);
    let mut union = (2..=join.inputs)
        .try_fold(range(1)?, |union, input| range(input).map(|next| union.union(next)))?;
    if ctx.has(3 * join.inputs + 1) {
        union = ctx.range(3 * join.inputs + 1)?;
    }
    union.min = union.min.min(0.0);
    match rescaling {
        Rescaling::D32 => union = union.zero_adjusted(),
        Rescaling::Packed => union.max = union.max.max(0.0),
        Rescaling::Flat => {}
    }
    require!(union.span() > 0.0, I18, "the ranges together are only {union}");
    join.rescaling = Some((rescaling, union));
    for input in 1..=join.inputs {
        let (from, error) = (range(input)?, join.largest_error(range(input)?, union));
        require!(
            error < 1.0,
            L9,
            "the codes of input {input}, in {from}, would be {error:.0} steps off in {union}"
        );
    }
    ctx.set_range(1, union)?;
    Ok(join)
}

/// A concatenation of tensors that have no ranges.
pub fn concat(ctx: &mut NodeContext, element: Element) -> NodeResult<Join> {
    let axis = ctx.int(0)?;
    require!((0..4).contains(&axis), I18, "the axis is {axis}, not 0 to 3");
    join_shapes(ctx, element, ctx.input_count() - 1, axis as usize, |shape| shape)
}

pub fn quantized_concat(ctx: &mut NodeContext) -> NodeResult<Join> {
    let inputs = quantized_inputs(ctx, ctx.build().version >= Build::TFLITE_VERSION)?;
    let axis = ctx.int(0)?;
    let flat = ctx.declared_output(0).max_sizes[1..3] == [1, 1] || inputs > 1024;
    require!((0..4).contains(&axis), L1, "the axis is {axis}");
    require!(axis == 3 || !flat, L1, "the axis is {axis}, with a 1x1 result or over 1024 inputs");
    let join = join_shapes(ctx, Element::U8, inputs, axis as usize, |shape| shape)?;
    if !flat {
        // To save room, a result that is 1 wide gets no spare columns and one that is 1 high no
        // spare rows.
        let has_no_margin = join.shape[1..3].contains(&1);
        ctx.set_layout(
            0,
            if has_no_margin { Layout::D32 { margin: 0 } } else { Layout::D32_FULL_MARGIN },
        );
    }
    with_ranges(ctx, join, if flat { Rescaling::Flat } else { Rescaling::D32 })
}

pub fn quantized_pack(ctx: &mut NodeContext) -> NodeResult<Join> {
    let (inputs, axis) = (quantized_inputs(ctx, false)?, super::signed_axis(ctx, 0)?);
    for input in 1..=inputs {
        let shape = ctx.shape(input)?;
        require!(shape[0] == 1, L4, "input {input} is {shape:?}");
    }
    let join = join_shapes(ctx, Element::U8, inputs, axis, |mut shape| {
        shape[..=axis].rotate_left(1);
        shape
    })?;
    with_ranges(ctx, join, Rescaling::Packed)
}
