//! `QuantizedCorrelation1d_8x8to8`: the mean product of each pixel with those of another image
//! that lie up to a displacement to its left and right.

use super::{ZeroFormula, coding};
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

#[derive(Clone, Copy, Debug)]
pub struct Correlation {
    /// How many pixels of the second image each of the first is compared with.
    pub reach: usize,
    /// Of the two inputs and of the output.
    pub zeros: [u8; 3],
    /// Output steps per product step.
    pub multiplier: f32,
}

pub fn correlation(ctx: &mut NodeContext) -> NodeResult<Correlation> {
    for index in 2..ctx.input_count() {
        require!(ctx.is_constant(index), R30, "input {index} is not a constant");
    }
    let [a @ [batches, height, width, depth], b] = [ctx.tensor(0, 1)?, ctx.tensor(1, 1)?];
    require!(a == ctx.declared(0)?, R30, "input 0 is {a:?}, which is not what was declared");
    // Input 7 shifts the displacements, but the node ignores it.
    let (displacement, shift) = (ctx.int(6)?, ctx.int(7)?);
    require!(
        displacement >= 0 && shift == 0,
        R30,
        "displacement and shift are {displacement} and {shift}"
    );
    let reach = 2 * displacement as usize + 1;
    let wide = [batches, height, width.saturating_add(reach - 1), depth];
    require!(b == wide, R30, "input 1 is {b:?}, not {wide:?}");
    ctx.set_output(0, [batches, height, width, reach], 1)?;
    ctx.set_range(1, ctx.range(8)?)?;
    let read = |index| coding(ctx, index, ZeroFormula::Reciprocal);
    let [a, b, output] = [read(2)?, read(4)?, read(8)?];
    let multiplier = a.step * b.step / output.step;
    let largest = 255.0 * 255.0 * depth as f32 * multiplier.max(1.0);
    let fits = multiplier >= 2f32.powi(-31) && largest < 2f32.powi(31);
    require!(fits, R30, "a product step is {multiplier} output steps, at a depth of {depth}");
    Ok(Correlation { reach, zeros: [a.zero, b.zero, output.zero], multiplier })
}
