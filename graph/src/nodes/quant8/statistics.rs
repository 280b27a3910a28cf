//! Means with variances, and the normalization by them.

use super::same_shape;
use crate::node::{Shape, elements};
use crate::nodes::{FULL_MARGIN, Layout, NodeContext, NodeResult};
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

/// The most elements that one mean and variance are taken of.
const MOST_ELEMENTS: usize = 1 << 22;

/// The input as runs of axes that are kept and reduced in turn.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    /// From the inside out. The first is kept.
    pub runs: [usize; 5],
}

pub fn moments(ctx: &mut NodeContext) -> NodeResult<Moments> {
    let (shape, mut reduced) = (ctx.tensor(0, 1)?, [false; 4]);
    let declared = [0, 1].map(|index| ctx.declared_output(index).max_sizes);
    ctx.set_output(0, declared[0], 1)?;
    ctx.set_output(1, declared[1], 4)?;
    let exact = ctx.fact(1)?.len == 4 * elements(ctx.tensor(1, 4)?);
    require!(exact, I18, "input 1 has more bytes than its shape");
    for axis in ctx.ints(1)?.iter() {
        require!((0..4).contains(&axis), I18, "the axis is {axis}");
        reduced[axis as usize] = true;
    }
    let (mut runs, mut run) = ([1; 5], 0);
    for axis in (0..4).rev() {
        run += usize::from(reduced[axis] != (run % 2 == 1));
        runs[run] *= shape[axis];
    }
    let count = runs[1] * runs[3];
    let results = elements(shape) / count;
    require!(
        declared.map(elements) == [results; 2],
        D8,
        "there are {results} results, but {declared:?} was declared"
    );
    require!(runs[1] > 1 || count == 1, D8, "the innermost reduced axes of {shape:?} have size 1");
    require!(count <= MOST_ELEMENTS, D8, "each result is of {count} elements");
    let range = ctx.range(2)?;
    let bound = 2f32.powi(31) * range.step() * range.step();
    ctx.set_range(2, range)?;
    ctx.set_range(4, Range::new(-bound, bound)).map(|()| Moments { runs })
}

/// A normalization of each channel of each image. The input's range plays no part.
#[derive(Clone, Copy, Debug)]
pub struct InstanceNorm {
    pub shape: Shape,
    /// A channel whose codes deviate by less becomes constant.
    pub epsilon: f32,
    /// The ranges of the gains in input 4 and the offsets in input 7, if the node has them.
    pub affine: Option<[Range; 2]>,
}

pub fn instance_norm(ctx: &mut NodeContext) -> NodeResult<InstanceNorm> {
    let is_affine = ctx.has(3);
    for index in 3..ctx.input_count() {
        require!(ctx.is_constant(index), D9, "input {index} is not a constant");
    }
    ctx.require_margin(0, FULL_MARGIN, Rule::M1);
    ctx.set_layout(0, Layout::D32_FULL_MARGIN);
    let shape @ [_, height, width, depth] = same_shape(ctx, 1, 1)?;
    ctx.set_varying_range(1)?;
    require!(height * width <= MOST_ELEMENTS, D10, "an image has {height} x {width} pixels");
    require!(height >= 3 && width <= 1 << 14, D10, "an image is {height} high and {width} wide");
    if !is_affine {
        return Ok(InstanceNorm { shape, epsilon: 1e-5, affine: None });
    }
    let rows = [ctx.tensor(4, 1)?, ctx.tensor(7, 1)?];
    require!(
        rows == [[1, 1, 1, depth]; 2],
        D9,
        "gains and offsets are {rows:?}, for a depth of {depth}"
    );
    let epsilon = ctx.float(3)?;
    require!((0.0..1e6).contains(&epsilon), I18, "epsilon is {epsilon}");
    Ok(InstanceNorm { shape, epsilon, affine: Some([ctx.range(5)?, ctx.range(8)?]) })
}
