//! `DeconvBias_8x8to32` as a matrix product. It is the one vector product that packs nothing ahead, so its
//! weights may be computed. It reads them as panels: `[columns / 32, depth / 4, 32, 4]`, with the depth
//! rounded up to a multiple of 32. Despite its name, it gives 8 bits.

use super::{WEIGHTS, ZeroFormula, coding, output_range};
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

/// The columns of a panel. The depth is rounded up to a multiple of this too.
pub const PANEL: usize = 32;
/// The weights of a column that lie side by side.
pub const GROUP: usize = 4;
/// The rows are a multiple of this, which makes the results whole vectors.
pub const ROW_UNIT: usize = 4;
/// Up to this depth, no sum passes 32 bits.
pub const MOST_DEPTH: usize = 1 << 15;
/// The fewest output steps for a product step.
pub const LEAST_MULTIPLIER: f32 = 1.0 / (1 << 22) as f32;
/// The product steps that a bias stays below.
pub const BIAS_LIMIT: f32 = (1 << 24) as f32;
/// The scratch memory with which a graph starts.
const SCRATCH_BYTES: usize = 8 << 20;

/// A product whose sums, less `offset`, are multiplied by `multiplier / 2^31` and rounded.
pub struct PanelProduct<'a> {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// Of the input and of the weights.
    pub zeros: [u8; 2],
    bias: &'a [u8],
    bias_zero: u8,
    /// The product steps in one step of the bias.
    per_bias: f32,
    pub offset: i32,
    pub multiplier: i32,
}

impl PanelProduct<'_> {
    /// Each column's bias, in product steps.
    pub fn biases(&self) -> impl ExactSizeIterator<Item = i32> {
        let steps = |&code: &u8| (f32::from(code) - f32::from(self.bias_zero)) * self.per_bias;
        self.bias.iter().map(move |code| steps(code) as i32)
    }
}

/// Whether a product of these sizes follows rule R27.
pub fn fits_scratch(rows: usize, depth: usize, columns: usize) -> bool {
    // Each of two threads multiplies a block of rows at a time.
    let block = (16_384 / columns / 8 * 8).max(8).min(rows.next_multiple_of(8));
    let each_thread = block * (depth.next_multiple_of(PANEL) + 4 * columns + 4) + 512;
    (rows + 2).saturating_mul(4 * columns).saturating_add(2 * each_thread) <= SCRATCH_BYTES
}

pub fn panel_product<'a>(ctx: &mut NodeContext<'a>) -> NodeResult<PanelProduct<'a>> {
    let shape @ [batches, rows, width, depth] = ctx.tensor(0, 1)?;
    require!([batches, width] == [1; 2], R25, "the input is {shape:?}");
    let filter @ [filter_depth, height, width, columns] = ctx.shape(2)?;
    require!(filter_depth == depth, R1, "the input's depth is {depth}, the filter {filter:?}");
    // The padding, like the stride and the dilation, is the shape of its input.
    let padding = ctx.declared(4)?;
    let is_plain = [[height, width], ctx.window(5)?, ctx.window(6)?] == [[1; 2]; 3]
        && padding[1..3] == [0; 2]
        && ctx.int(7)? == 1;
    require!(is_plain, R25, "it has a larger filter, a stride, a dilation, padding or groups");
    let is_whole = rows.is_multiple_of(ROW_UNIT) && columns.is_multiple_of(PANEL);
    require!(is_whole && depth <= MOST_DEPTH, R25, "it is {rows} by {depth} by {columns}");
    require!(fits_scratch(rows, depth, columns), R27, "it is {rows} by {depth} by {columns}");
    let (panels, expected) =
        (ctx.tensor(WEIGHTS, 1)?, [1, depth.next_multiple_of(PANEL), columns, 1]);
    require!(panels == expected, R1, "the weights are {panels:?}, not {expected:?}");
    let biases = ctx.tensor(3, 1)?;
    require!(biases == [1, 1, 1, columns], R1, "there are {columns} columns, biases {biases:?}");
    ctx.set_output(0, [1, rows, 1, columns], 1)?;

    require!(ctx.int(14)? != 0, R26, "the output range would depend on the data");
    let (output, _) = output_range(ctx, 15, false)?.for_requantizing();
    ctx.set_range(1, output)?;
    let input = coding(ctx, 8, ZeroFormula::Reciprocal)?;
    let weights = coding(ctx, 10, ZeroFormula::Reciprocal)?;
    let bias = coding(ctx, 12, ZeroFormula::Reciprocal)?;
    let step = input.step * weights.step;
    let gain = 255.0 * step / output.span();
    require!((LEAST_MULTIPLIER..1.0).contains(&gain), R26, "a product step is {gain} output steps");
    let node = PanelProduct {
        rows,
        depth,
        columns,
        zeros: [input.zero, weights.zero],
        bias: ctx.bytes(3, 1)?,
        bias_zero: bias.zero,
        per_bias: bias.step / step,
        offset: (output.min / step) as i32,
        multiplier: (gain * 2f32.powi(31) + 0.5) as i32,
    };
    let largest = node.biases().map(i32::unsigned_abs).fold(0, u32::max);
    require!((largest as f32) < BIAS_LIMIT, R26, "a bias is {largest} product steps");
    Ok(node)
}
