//! Lets the CPU take over a model that the DSP fails, where the user has chosen that.

use super::{Compiled, Plan, Session};
use crate::error::Error;
use crate::runtime::Runtime;

impl Plan {
    pub(super) fn falls_back_on(&self, error: &Error) -> bool {
        self.options.cpu_fallback && matches!(error, Error::Runtime(_) | Error::Timeout(_))
    }

    pub(super) fn compile_for_cpu(&self, cause: &Error) -> Result<Compiled, Error> {
        // With no partitions, the runtime is never called.
        self.on_cpu(cause)?.compile_as_planned(&Runtime::simulator())
    }
}

impl Session {
    /// Has `run` repeat a failed run on the CPU, from this session's state and back into it.
    pub(super) fn fall_back(
        &mut self,
        cause: &Error,
        run: &mut dyn FnMut(&mut Session) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !std::mem::replace(&mut self.fell_back, true) {
            log::warn!("the model runs on the CPU until the DSP works again: {cause}");
        }
        let program = &self.compiled.0;
        let cpu = match (&mut self.standby, program.standby.get()) {
            (Some(cpu), _) => cpu,
            (none, Some(compiled)) => none.insert(Box::new(compiled.session())),
            (none, None) => {
                let compiled = program.plan.compile_for_cpu(cause)?;
                none.insert(Box::new(program.standby.get_or_init(|| compiled).session()))
            }
        };
        std::mem::swap(&mut self.states, &mut cpu.states);
        let outcome = run(cpu);
        std::mem::swap(&mut self.states, &mut cpu.states);
        outcome
    }
}
