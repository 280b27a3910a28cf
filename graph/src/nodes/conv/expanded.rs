//! The dilated, grouped and transposed nodes, which prepare expands into Supernodes.

use super::{ConvMethod, Geometry, Phases, WEIGHTS};
use crate::node::{Padding, Shape, elements};
use crate::nodes::{Layout, NodeContext, NodeResult};
use crate::{refuse, require};

const MOST_GROUPS: usize = 1024;
/// All three keep their channel scales here.
const SCALES: usize = 13;

/// What follows from the shapes of a fused node.
pub(crate) struct Inferred {
    pub geometry: Geometry,
    pub method: ConvMethod,
    pub layout: Layout,
    pub phases: Option<Phases>,
}

/// Prepare plans the parts from the declared sizes.
fn require_declared(ctx: &NodeContext, output: Shape) -> NodeResult<()> {
    for (real, declared) in
        [(ctx.shape(0)?, ctx.declared(0)?), (output, ctx.declared_output(0).max_sizes)]
    {
        require!(real == declared, R1, "a tensor is {real:?}, but is declared as {declared:?}");
    }
    Ok(())
}

/// The method of parts with these weights, which prepare builds as chains and then fuses.
fn part_method(
    ctx: &NodeContext,
    geometry: &Geometry,
    weights: Shape,
    reads_all: bool,
) -> NodeResult<ConvMethod> {
    let one_pixel = reads_all && geometry.output[..3] == [1; 3];
    if one_pixel && !ctx.has(SCALES) && ConvMethod::suits_fully_connected(weights) {
        return Ok(ConvMethod::FullyConnected);
    }
    geometry.method(ctx.build(), ctx.has(SCALES))
}

fn method(ctx: &NodeContext, geometry: &Geometry) -> NodeResult<ConvMethod> {
    let unpadded = ctx.padding() == Padding::Valid || geometry.filter == [1; 2];
    let reads_all =
        unpadded && geometry.input[1..3] == geometry.filter && geometry.dilation == [1; 2];
    part_method(ctx, geometry, geometry.group_weights(), reads_all)
}

fn sizes<const N: usize>(
    ctx: &NodeContext,
    index: usize,
    what: &str,
    least: usize,
) -> NodeResult<[usize; N]> {
    let values = ctx.ints(index)?.to_array::<N>();
    match values.filter(|values| values.iter().all(|&value| value >= least as i32)) {
        Some(values) => Ok(values.map(|value| value as usize)),
        None => refuse!(I18, "the {what} must be {N} values of at least {least}"),
    }
}

pub(super) fn dilated(ctx: &mut NodeContext) -> NodeResult<Inferred> {
    let (stride, padding) = (ctx.window(9)?, ctx.padding());
    require!(stride == [1; 2], R13, "the stride is {stride:?}");
    require!(padding != Padding::SameCaffe, R13, "the padding is {padding}");
    let dilation = sizes(ctx, 10, "dilation", 1)?;
    let geometry = Geometry::dense(ctx, 9, dilation, 1)?;
    for (size, dilation) in geometry.filter.into_iter().zip(dilation) {
        let centred = padding == Padding::Valid || dilation == 1 || size % 2 == 1;
        require!(centred, R13, "a filter size of {size} is dilated under SAME");
    }
    require_declared(ctx, geometry.output)?;
    let method = method(ctx, &geometry)?;
    // Each phase of the input is then one row high, and gets too few spare rows.
    let one_row = geometry.input[1] <= dilation[0] && geometry.filter[0] > 1;
    require!(
        !one_row,
        R13,
        "the input is {} high, and the dilation {}",
        geometry.input[1],
        dilation[0]
    );
    let is_d32 = dilation[1] <= 4 && method.layout() != Layout::Flat;
    let layout =
        if is_d32 { Layout::d32_with_one_spare_row(geometry.output[1]) } else { Layout::Flat };
    Ok(Inferred { geometry, method, layout, phases: None })
}

pub(super) fn grouped(ctx: &mut NodeContext) -> NodeResult<Inferred> {
    let [groups] = sizes(ctx, 10, "group count", 1)?;
    require!(groups == 1 || !ctx.has(SCALES), R13, "there are channel scales and {groups} groups");
    let outputs = ctx.shape(WEIGHTS)?[3];
    let divides = groups <= MOST_GROUPS && outputs.is_multiple_of(groups);
    require!(divides, R13, "{outputs} channels cannot be made into {groups} groups");
    let geometry = Geometry::dense(ctx, 9, [1; 2], groups)?;
    require_declared(ctx, geometry.output)?;
    let method = method(ctx, &geometry)?;
    geometry.supernode_layout(ctx, method);
    // The parts are concatenated.
    let layout = match geometry.output {
        [_, 1, 1, _] => Layout::Flat,
        [_, 1, _, _] | [_, _, 1, _] => Layout::D32 { margin: 0 },
        _ => Layout::D32_FULL_MARGIN,
    };
    Ok(Inferred { geometry, method, layout, phases: None })
}

pub(super) fn transposed(ctx: &mut NodeContext) -> NodeResult<Inferred> {
    let lacks_groups = ctx.has(14) && ctx.build().computes_like_2_15();
    require!(!lacks_groups, I3, "it has an input for groups, which {} lacks", ctx.build());
    require!(!ctx.has(14) || ctx.int(14)? == 1, I18, "groups are not simulated");
    let weights @ [outputs, height, width, depth] = ctx.tensor(WEIGHTS, 1)?;
    let ([top, bottom, left, right], stride) = (sizes(ctx, 6, "padding", 0)?, ctx.window(7)?);
    let input = ctx.tensor(0, 1)?;
    require!(depth == input[3], R1, "the input has {} channels, but the weights {depth}", input[3]);
    let [_, rows, columns, _] = ctx.declared_output(0).max_sizes;
    let output = [input[0], rows, columns, outputs];
    require_declared(ctx, output)?;

    let filter = [height.div_ceil(stride[0]), width.div_ceil(stride[1])];
    let reach = [0, 1].map(|axis| input[axis + 1] - 1 + filter[axis]);
    for (axis, (before, after)) in [(top, bottom), (left, right)].into_iter().enumerate() {
        let (size, most) = (output[axis + 1], reach[axis].saturating_mul(stride[axis]));
        require!(
            size + before <= most,
            R14,
            "{size} outputs after a padding of {before} pass {most}"
        );
        let exact = before.max(after) < filter[axis] && size + before + after == most;
        require!(
            stride != [1; 2] || exact,
            R14,
            "paddings of {before} and {after} do not leave {size} of {most}"
        );
    }
    let channels = elements([1, stride[0], stride[1], outputs]);
    let sums = [input[0], reach[0], reach[1], channels];
    let largest = elements(sums).max(elements([filter[0], filter[1], depth, channels]));
    require!(
        i32::try_from(largest).is_ok(),
        I9,
        "a stride of {stride:?} needs a tensor of {largest} bytes"
    );

    let before = filter.map(|size| size - 1);
    let geometry = Geometry {
        input,
        output: sums,
        filter,
        groups: 1,
        stride: [1; 2],
        dilation: [1; 2],
        before,
        after: before,
    };
    let (method, layout) = transposed_method(ctx, &geometry, stride, output)?;
    Ok(Inferred {
        geometry,
        method,
        layout,
        phases: Some(Phases { weights, stride, crop: [top, left], output }),
    })
}

/// The runtime pads each set to 32 channels for the strides that it can interleave quickly.
fn transposed_method(
    ctx: &NodeContext,
    sums: &Geometry,
    stride: [usize; 2],
    output: Shape,
) -> NodeResult<(ConvMethod, Layout)> {
    let padded = matches!(stride[1], 2..=4 | 8);
    let mut part = *sums;
    if padded {
        part.output[3] = output[3].next_multiple_of(32) * stride[0] * stride[1];
    } else if stride == [1; 2] {
        part.output = output;
    }
    let method = part_method(ctx, &part, part.group_weights(), true)?;
    let layout = match stride {
        [1, 1] => method.layout(),
        [_, across] if padded || (across == 1 && output[3].is_multiple_of(32)) => {
            Layout::d32_with_one_spare_row(output[1])
        }
        _ => Layout::Flat,
    };
    Ok((method, layout))
}
