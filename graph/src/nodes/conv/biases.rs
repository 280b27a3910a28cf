//! The biases of a fused node, in either width.

use super::{ZeroFormula, coding};
use crate::nodes::parameters::Bias;
use crate::nodes::{NodeContext, NodeResult};

/// Whole numbers of one step.
#[derive(Clone, Copy)]
pub struct Biases<'a> {
    pub width: Bias,
    pub step: f32,
    bytes: &'a [u8],
    zero: u8,
}

impl<'a> Biases<'a> {
    /// Reads the biases in input `index`, whose range starts at input `range_index`.
    pub(super) fn read(
        ctx: &NodeContext<'a>,
        [index, range_index]: [usize; 2],
        width: Bias,
        formula: ZeroFormula,
    ) -> NodeResult<Self> {
        let (bytes, range) = (ctx.bytes(index, width.size())?, ctx.range(range_index)?);
        let (step, zero) = match width {
            Bias::Wide => (range.step_i32(), 0),
            Bias::Codes if range.span() == 0.0 => (0.0, 0),
            Bias::Codes => (range.step(), coding(ctx, range_index, formula)?.zero),
        };
        Ok(Self { width, step, bytes, zero })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = i32> + Clone + use<'a> {
        let Self { width, bytes, zero, .. } = *self;
        bytes.chunks_exact(width.size()).map(move |bias| match width {
            Bias::Codes => i32::from(bias[0]) - i32::from(zero),
            Bias::Wide => bytemuck::pod_read_unaligned(bias),
        })
    }
}
