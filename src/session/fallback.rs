//! Lets the CPU take over a model that the DSP fails, where the user has chosen that.

use std::sync::atomic::Ordering::{Acquire, Release};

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

impl Compiled {
    /// What the latest run of any of its sessions followed: [`Self::plan`] or, if that run
    /// [fell back](crate::Options::cpu_fallback), a plan for the CPU whose reasons say why.
    pub fn plan_of_last_run(&self) -> &Plan {
        let fell_back = self.0.last_run_fell_back.load(Acquire);
        self.0.standby.get().filter(|_| fell_back).unwrap_or(self).plan()
    }
}

impl Session {
    pub(super) fn note_run_as_planned(&mut self) {
        self.compiled.0.last_run_fell_back.store(false, Release);
        if std::mem::take(&mut self.fell_back) {
            log::warn!("the model runs on the DSP again");
        }
    }

    /// Has `run` repeat a failed run on the CPU, from this session's state and back into it.
    pub(super) fn fall_back<T>(
        &mut self,
        cause: &Error,
        run: &mut dyn FnMut(&mut Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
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
        program.last_run_fell_back.store(true, Release);
        std::mem::swap(&mut self.states, &mut cpu.states);
        let outcome = run(cpu);
        std::mem::swap(&mut self.states, &mut cpu.states);
        outcome
    }
}
