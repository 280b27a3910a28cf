//! `Nop`, which copies its inputs.

use super::{Outcome, Site, known};
use crate::require;

pub fn nop(site: &mut Site) -> Outcome<()> {
    let (inputs, outputs) = (site.input_count(), site.output_count());
    require!(inputs == outputs, I3, "there are {inputs} inputs but {outputs} outputs");
    for index in 0..inputs {
        let Some(shape) = known(site.tensor(index, 1))? else { continue };
        let len = site.fact(index)?.len;
        site.set_output_len(index, shape, len)?;
        if (shape, len) == ([1; 4], 4)
            && let Some(value) = known(site.float(index))?
        {
            site.set_scalar(index, value)?;
        }
    }
    Ok(())
}
