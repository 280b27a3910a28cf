//! 8-bit convolutions and matrix products.

pub mod batch_norm;
mod biases;
pub mod correlation;
mod expanded;
mod geometry;
mod method;
pub mod panels;
pub mod sums;
mod supernode;

pub use biases::Biases;
pub(crate) use expanded::Inferred;
pub use geometry::{Geometry, Phases};
pub(crate) use method::prepare_pads;
pub use method::{ConvMethod, Shrink};
pub(crate) use supernode::shapes_of_supernode;
pub use supernode::{LARGEST_OFFSET, Scaling, Supernode, check_multiplier, supernode};

use super::{NodeContext, NodeResult};
use crate::range::Range;
use crate::require;

/// In every node here, the input that holds the weights.
pub const WEIGHTS: usize = 1;

/// What the codes of an input or of the weights mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coding {
    pub step: f32,
    pub zero: u8,
}

/// How a node works out a zero point. The ways differ where zero lies halfway between two codes.
#[derive(Clone, Copy)]
enum ZeroFormula {
    Step,
    Reciprocal,
}

/// Reads the range in inputs `index` and `index + 1`.
fn coding(ctx: &NodeContext, index: usize, formula: ZeroFormula) -> NodeResult<Coding> {
    let range = ctx.range(index)?;
    let step = range.step();
    let position = match formula {
        ZeroFormula::Step => (-range.min / step + 0.5).floor(),
        ZeroFormula::Reciprocal => (-range.min * (255.0 / range.span())).round(),
    };
    let has_zero = step > 0.0 && (0.0..=255.0).contains(&position);
    require!(has_zero, R1, "the range {range} in input {index} has no code for zero");
    Ok(Coding { step, zero: position as u8 })
}

/// Reads the range that a node is asked to give. An infinite end follows the data, if it `may_adapt`.
fn output_range(ctx: &NodeContext, index: usize, may_adapt: bool) -> NodeResult<Range> {
    let range = Range::new(ctx.float(index)?, ctx.float(index + 1)?);
    let adapts = range.finite_ends() != [true; 2];
    let is_sound = if adapts { may_adapt } else { range.span().is_finite() };
    require!(is_sound, R1, "the output range {range} is not finite");
    let has_zero = range.min <= 0.0 && range.max >= 0.0 && range.span() > 0.0;
    require!(has_zero, R1, "the output range {range} does not hold zero");
    Ok(range)
}

/// Prepare reads every input but the data and its range, which is in `range` and `range + 1`.
fn require_constants(ctx: &NodeContext, range: usize) -> NodeResult<()> {
    for index in (1..range).chain(range + 2..ctx.input_count()) {
        require!(ctx.is_constant(index), R2, "input {index} is not a constant");
    }
    Ok(())
}

/// Checks that an input holds one value of `size` bytes per channel.
fn require_per_channel(
    ctx: &NodeContext,
    index: usize,
    what: &str,
    depth: usize,
    size: usize,
) -> NodeResult<()> {
    let shape = ctx.tensor(index, size)?;
    require!(
        shape == [1, 1, 1, depth],
        R1,
        "there are {depth} channels, but the {what} are {shape:?}"
    );
    Ok(())
}
