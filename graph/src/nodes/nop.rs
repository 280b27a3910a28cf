//! `Nop`, which copies its inputs.

use super::{NodeContext, NodeResult, known};
use crate::require;

pub fn nop(ctx: &mut NodeContext) -> NodeResult<()> {
    let (inputs, outputs) = (ctx.input_count(), ctx.output_count());
    require!(inputs == outputs, I3, "there are {inputs} inputs but {outputs} outputs");
    for index in 0..inputs {
        let Some(shape) = known(ctx.tensor(index, 1))? else { continue };
        let len = ctx.fact(index)?.len;
        ctx.set_output_len(index, shape, len)?;
        if (shape, len) == ([1; 4], 4)
            && let Some(value) = known(ctx.float(index))?
        {
            ctx.set_scalar(index, value)?;
        }
    }
    Ok(())
}
