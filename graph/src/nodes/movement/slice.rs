//! Slices, splits and unpacking.

use super::rearrange::forward_range_from_zero;
use super::{Move, Movement, forward_range, per_axis, set_moved_output, signed_axis};
use crate::node::{Shape, elements};
use crate::nodes::parameters::Element;
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

pub fn slice(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    require!(ctx.is_constant(1) && ctx.is_constant(2), F4, "the starts or the sizes are computed");
    let lists = [ctx.shape(1)?, ctx.shape(2)?];
    require!(
        lists[0] == lists[1] && matches!(lists[0], [1, 1, 1, 1..=4]),
        F4,
        "the starts and sizes have the shapes {lists:?}"
    );
    let (declared, (starts, _), (sizes, _)) =
        (ctx.declared(0)?, per_axis(ctx, 1, 0)?, per_axis(ctx, 2, -1)?);
    let mut count = [0; 4];
    for axis in 0..4 {
        let rest = declared[axis] as i64 - i64::from(starts[axis]);
        let size = if sizes[axis] == -1 { rest } else { sizes[axis].into() };
        require!(
            (1..=rest).contains(&size),
            F4,
            "sizes {sizes:?} from {starts:?} do not fit {declared:?}"
        );
        count[axis] = size as usize;
    }
    let room = ctx.declared_output(0).capacity();
    let fits = elements(count).saturating_mul(element.size()) <= room;
    require!(fits, F4, "the result {count:?} does not fit the {room} bytes declared for it");
    require!(
        starts.iter().all(|&start| start >= 0),
        F5,
        "the starts {starts:?} include a negative one"
    );
    let all_cut = (1..4).all(|axis| count[axis] < declared[axis]);
    require!(count[0] == 1 || !all_cut, L5, "it cuts {declared:?} to {count:?}");
    let shape = ctx.tensor(0, element.size())?;
    require!(shape == declared, F5, "the input is {shape:?}, but its source declares {declared:?}");
    set_moved_output(
        ctx,
        element,
        count,
        3,
        Movement::Slice { start: starts.map(|start| start as usize), count, stride: [1; 4] },
    )
}

pub fn strided_slice(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let shape = ctx.tensor(0, element.size())?;
    let [(begins, rank), (ends, end_rank), (strides, stride_rank)] =
        [per_axis(ctx, 1, 0)?, per_axis(ctx, 2, 0)?, per_axis(ctx, 3, 1)?];
    require!(
        rank == end_rank && rank == stride_rank,
        I18,
        "begins, ends and strides differ in length"
    );
    require!(!ctx.has(4) || ctx.has(6), L10, "there are some masks but not all three");
    let masks = if ctx.has(4) { [ctx.int(4)?, ctx.int(5)?, ctx.int(6)?] } else { [0; 3] };
    let (mut start, mut count, mut slice_strides) = ([0; 4], [0; 4], [0; 4]);
    let (mut result, mut kept) = ([1; 4], 4);
    for axis in (0..4).rev() {
        let [open_begin, open_end, shrunk] = masks.map(|mask| mask >> axis & 1 == 1);
        let size = shape[axis] as i64;
        let wrapped = |index: i32, lowest: i64| {
            if index < 0 { (size + i64::from(index)).max(lowest) } else { index.into() }
        };
        let mut first = wrapped(begins[axis], 0);
        let mut end = if axis < 4 - rank { size } else { wrapped(ends[axis], -1) };
        let mut stride = i64::from(strides[axis]);
        if shrunk {
            (end, stride) = (first + 1, 1);
        } else {
            let whole = if stride < 0 { [size - 1, -1] } else { [0, size] };
            (first, end) =
                (if open_begin { whole[0] } else { first }, if open_end { whole[1] } else { end });
        }
        let distance = (end - first) * stride.signum();
        require!(
            distance > 0,
            I18,
            "from {first} to {end} at stride {stride} is nothing, on axis {axis}"
        );
        let taken = (distance - 1) / stride.abs() + 1;
        let inside = first < size && (0..size).contains(&(first + stride * (taken - 1)));
        require!(inside, I18, "from {first} to {end} leaves axis {axis} of {shape:?}");
        (start[axis], count[axis], slice_strides[axis]) =
            (first as usize, taken as usize, stride as isize);
        if !shrunk {
            kept -= 1;
            result[kept] = count[axis];
        }
    }
    set_moved_output(
        ctx,
        element,
        result,
        7,
        Movement::Slice { start, count, stride: slice_strides },
    )
}

/// One tensor, cut into equal pieces along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    pub input: usize,
    pub shape: Shape,
    pub element_size: usize,
    pub axis: usize,
    pub pieces: usize,
    /// Piece `i` goes to output `i * spacing`.
    pub spacing: usize,
}

pub fn split(ctx: &mut NodeContext, element: Element) -> NodeResult<Split> {
    let (shape, element_size) = (ctx.tensor(1, element.size())?, element.size());
    let pieces = ctx.output_count() - if element.has_range() { 2 } else { 0 };
    // Wiring the data to the axis input is the runtime's shorthand for the depth.
    let shorthand = ctx.same_tensor(0, 1);
    let axis = if shorthand { 3 } else { signed_axis(ctx, 0)? };
    require!(
        shape[axis].is_multiple_of(pieces),
        I18,
        "axis {axis} of {shape:?} has no {pieces} equal parts"
    );
    let is_d32 = element == Element::U8
        && pieces <= 1024
        && (shorthand || (ctx.is_constant(0) && axis == 3 && pieces > 1));
    let is_d32 = is_d32 && ctx.declared_output(0).max_sizes[1..3] != [1, 1];
    let mut piece = shape;
    piece[axis] /= pieces;
    for index in 0..pieces {
        ctx.set_output(index, piece, element_size)?;
        if is_d32 {
            ctx.set_layout(index, ctx.layout(1).to_d32());
        }
    }
    if is_d32 {
        forward_range_from_zero(ctx, element)?
    } else {
        forward_range(ctx, element, 2)?
    }
    Ok(Split { input: 1, shape, element_size, axis, pieces, spacing: 1 })
}

pub fn quantized_unpack(ctx: &mut NodeContext) -> NodeResult<Split> {
    let (shape, axis) = (ctx.tensor(0, 1)?, signed_axis(ctx, 1)?);
    let (pieces, outputs) = (shape[axis], ctx.output_count());
    require!(
        outputs == pieces.saturating_mul(3),
        I18,
        "there are {outputs} outputs for {pieces} pieces"
    );
    if ctx.has(4) {
        let count = ctx.int(2)?;
        require!(
            usize::try_from(count) == Ok(pieces),
            I18,
            "the count is {count}, but the axis has {pieces}"
        );
    }
    let mut piece = shape;
    piece[..=axis].rotate_right(1);
    piece[0] = 1;
    for index in 0..pieces {
        ctx.set_output(3 * index, piece, 1)?;
        ctx.set_varying_range(3 * index + 1)?;
    }
    let range = ctx.range(ctx.input_count() - 2)?;
    (0..pieces).try_for_each(|index| ctx.set_range(3 * index + 1, range))?;
    Ok(Split { input: 0, shape, element_size: 1, axis, pieces, spacing: 3 })
}
