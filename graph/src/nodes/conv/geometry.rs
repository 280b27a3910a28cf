//! The shapes of convolutions, and the rules on them.

use super::{ConvMethod, WEIGHTS};
use crate::build::Build;
use crate::node::{Shape, elements};
use crate::nodes::window::Axis;
use crate::nodes::{FULL_MARGIN, Layout, NodeContext, NodeResult};
use crate::require;
use crate::rule::Rule;

/// The runtime crashes where a Supernode's slices of 32 input channels add up to 2^15.
const MOST_DEPTH: usize = (1 << 15) - 32;

/// Which inputs each output is the sum of. Pairs are height and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub input: Shape,
    pub output: Shape,
    pub filter: [usize; 2],
    pub groups: usize,
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    /// The padding at the top and on the left.
    pub before: [usize; 2],
    /// The padding at the bottom and on the right.
    pub after: [usize; 2],
}

/// How a transposed convolution's result is put together. The runtime convolves once, with a set
/// of channels for each position within a stride, and then interleaves the sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phases {
    /// The node's own weights: output channels, height, width, input channels.
    pub weights: Shape,
    pub stride: [usize; 2],
    /// The rows and columns that are cut from the top and the left.
    pub crop: [usize; 2],
    pub output: Shape,
}

impl Geometry {
    /// A filter that slides over `input` with the node's padding, and gives `depth` channels.
    pub(super) fn sliding(
        ctx: &NodeContext,
        input: Shape,
        filter: [usize; 2],
        stride: [usize; 2],
        dilation: [usize; 2],
        depth: usize,
    ) -> NodeResult<Self> {
        let span =
            [0, 1].map(|axis| (filter[axis] - 1).saturating_mul(dilation[axis]).saturating_add(1));
        let [rows, columns] = Axis::both(ctx.padding(), input, span, stride, Rule::R1)?;
        Ok(Self {
            input,
            output: [input[0], rows.output, columns.output, depth],
            filter,
            groups: 1,
            stride,
            dilation,
            before: [rows.before, columns.before],
            after: [rows.after, columns.after],
        })
    }

    /// A convolution in `groups` groups, whose stride is input `stride`.
    pub(super) fn dense(
        ctx: &NodeContext,
        stride: usize,
        dilation: [usize; 2],
        groups: usize,
    ) -> NodeResult<Self> {
        let [height, width, depth, outputs] = ctx.tensor(WEIGHTS, 1)?;
        let (stride, input) = (ctx.window(stride)?, ctx.tensor(0, 1)?);
        let read = depth.saturating_mul(groups);
        require!(
            read == input[3],
            R1,
            "the input has {} channels, but the weights {read}",
            input[3]
        );
        Ok(Self {
            groups,
            ..Self::sliding(ctx, input, [height, width], stride, dilation, outputs)?
        })
    }

    /// A depthwise convolution, whose stride is input 6.
    pub(super) fn depthwise(ctx: &NodeContext) -> NodeResult<Self> {
        let dense = Self::dense(ctx, 6, [1; 2], 1)?;
        let ([batches, height, width, multiplier], groups) = (dense.output, dense.input[3]);
        Ok(Self { groups, output: [batches, height, width, groups * multiplier], ..dense })
    }

    /// The input as rows of `depth` values, times a matrix with `columns` columns.
    pub(super) fn product(ctx: &NodeContext, depth: usize, columns: usize) -> NodeResult<Self> {
        let count = elements(ctx.tensor(0, 1)?);
        require!(count.is_multiple_of(depth), R1, "{count} values do not make rows of {depth}");
        let rows = count / depth;
        Ok(Self {
            input: [1, 1, rows, depth],
            output: [1, 1, rows, columns],
            filter: [1; 2],
            groups: 1,
            stride: [1; 2],
            dilation: [1; 2],
            before: [0; 2],
            after: [0; 2],
        })
    }

    /// The weights of one group: height, width, input channels, output channels.
    pub fn group_weights(&self) -> Shape {
        [self.filter[0], self.filter[1], self.input[3] / self.groups, self.output[3] / self.groups]
    }

    /// The method of a Supernode, given whether it has an input for channel scales.
    pub(super) fn method(&self, build: Build, has_scales: bool) -> NodeResult<ConvMethod> {
        let weights = self.group_weights();
        // The runtime sums each window within one vector of 32 words.
        require!(weights[1] < 32, R16, "the filter is {} wide", weights[1]);
        require!(weights[2] <= MOST_DEPTH, R16, "the filter is {} deep", weights[2]);
        // Its kernels take both strides in one word.
        require!(
            self.stride[0].max(self.stride[1]) < 1 << 15,
            R16,
            "the stride is {:?}",
            self.stride
        );
        let method = build.supernode_method(weights, self.stride, has_scales);
        let falls_back = method == ConvMethod::Shallow && self.stride[1] == 3;
        require!(!falls_back, R6, "the depth is {} and the width stride 3", weights[2]);
        Ok(method)
    }

    /// Applies R10 to a Supernode, and gives the layout of its result.
    pub(super) fn supernode_layout(&self, ctx: &mut NodeContext, method: ConvMethod) -> Layout {
        if method.is_general_or_signed() {
            ctx.require_margin(0, self.margin_needed(ctx.layout(0)), Rule::R10);
        }
        method.layout()
    }

    fn margin_needed(&self, input: Layout) -> usize {
        let ([top, left], [bottom, right]) = (self.before, self.after);
        // Padding that does not fit on the right spills into the next row.
        let spill = usize::from(right > 0 && (self.input[2] > 1 || right > 2));
        // V60 and V65 also clear the row above the padding.
        let above = top + usize::from(top > 0);
        let may_lack_rows = self.input[1] == 1 || input.lacks_rows();
        let rows = if may_lack_rows { above.max(bottom + spill) } else { 0 };
        left.max(right).max(rows).min(FULL_MARGIN)
    }

    /// Applies R8 and R10 to a depthwise Supernode, and gives the layout of its result.
    pub(super) fn depthwise_layout(&self, ctx: &mut NodeContext) -> NodeResult<Layout> {
        let ([height, width, _, multiplier], stride) = (self.group_weights(), self.stride[1]);
        require!(multiplier == 1, R8, "the depth multiplier is {multiplier}");
        let fits = matches!((height, width), (2..=14, 3 | 5) | (2..=7, 7));
        require!(fits, R8, "the filter is {height} high and {width} wide");
        require!(stride <= 2, R8, "the width stride is {stride}");
        let needed =
            if stride == 2 { FULL_MARGIN } else { self.margin_needed(ctx.layout(0)).max(1) };
        let margin = ctx.require_margin(0, needed, Rule::R10);
        Ok(Layout::D32 { margin: (margin - self.before[1]) / stride })
    }
}
