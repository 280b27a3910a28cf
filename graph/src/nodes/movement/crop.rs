//! The slices that image pipelines have nodes of their own for.

use super::{Move, Movement, set_moved_output};
use crate::node::Shape;
use crate::nodes::parameters::Element;
use crate::nodes::{NodeContext, NodeResult};
use crate::{refuse, require};

/// Inputs 3 to 5 list the offsets and the strides of input and output. Input 6 is only a shape.
pub fn crop(ctx: &mut NodeContext) -> NodeResult<Move> {
    let (shape, count) = (ctx.tensor(0, 1)?, ctx.shape(6)?);
    let lists = [ctx.ints(3)?, ctx.ints(4)?, ctx.ints(5)?];
    let Some(offsets) = lists[0].to_array::<4>().filter(|_| ctx.shape(3) == Ok([1, 1, 1, 4]))
    else {
        refuse!(L13, "input 3 is not a list of four offsets")
    };
    let start = offsets.map(|offset| usize::try_from(offset).unwrap_or(usize::MAX));
    let fits = (0..4).all(|axis| start[axis].saturating_add(count[axis]) <= shape[axis]);
    require!(fits, L13, "{count:?} from {offsets:?} on does not lie within {shape:?}");
    // The node reads the strides only if it cuts batches or channels.
    if [count[0], count[3]] != [shape[0], shape[3]] {
        for (index, shape) in [(4, shape), (5, count)] {
            let given = lists[index - 3].iter().take(ctx.shape(index)?[3].min(3));
            let is_dense = given.map(|stride| stride as usize).eq(outer_strides(shape));
            require!(is_dense, L13, "input {index} does not hold the strides of {shape:?}");
        }
    }
    set_moved_output(ctx, Element::U8, count, 1, Movement::Slice { start, count, stride: [1; 4] })
}

fn outer_strides([_, height, width, depth]: Shape) -> [usize; 3] {
    [height * width * depth, width * depth, depth]
}

/// Keeps three channels of four, in reverse if input 1 says so.
pub fn drop_alpha(ctx: &mut NodeContext) -> NodeResult<Move> {
    let [batches, height, width, depth] = ctx.tensor(0, 1)?;
    require!(depth == 4, I18, "the input has {depth} channels, not 4");
    let (first, step) = if ctx.int(1)? == 0 { (0, 1) } else { (2, -1) };
    let count = [batches, height, width, 3];
    let slice = Movement::Slice { start: [0, 0, 0, first], count, stride: [1, 1, 1, step] };
    set_moved_output(ctx, Element::U8, count, 2, slice)
}
