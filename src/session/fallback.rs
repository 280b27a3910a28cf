//! Lets the CPU take over a model that the DSP fails, where the user has chosen that.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Compiled, Plan, Session};
use crate::error::Error;
use crate::runtime::{Runtime, RuntimeError, TimeoutError};

impl Plan {
    pub(super) fn falls_back_on(&self, error: &Error) -> bool {
        // A loop that takes too long would do so on the CPU too.
        let is_loop =
            matches!(error, Error::Timeout(late) if late.action == TimeoutError::CONTROL_FLOW);
        self.options.cpu_fallback
            && !is_loop
            && matches!(error, Error::Load(_) | Error::Runtime(_) | Error::Timeout(_))
    }

    pub(super) fn compile_for_cpu(&self, cause: &Error) -> Result<Compiled, Error> {
        // With no partitions, the runtime is never called.
        self.on_cpu(cause)?.compile_unprepared(&Runtime::simulator())
    }

    /// The plan that would run on `runtime` now, if that is another: the CPU's while the runtime has
    /// not loaded, or the one for a runtime that has loaded since this plan was made.
    #[doc(hidden)]
    pub fn stand_in_on(&self, runtime: &Runtime) -> Result<Option<Self>, Error> {
        if self.partitions().is_empty() {
            return Ok(None);
        }
        match runtime.check_loaded() {
            Err(error) if self.falls_back_on(&error) => self.on_cpu(&error).map(Some),
            loaded => loaded.and_then(|()| self.replanned_for(runtime)),
        }
    }
}

impl Compiled {
    /// What the latest run of any of its sessions followed: [`Self::plan`] or, if that run
    /// [fell back](crate::Options::cpu_fallback), a plan for the CPU whose reasons say why.
    pub fn plan_of_last_run(&self) -> &Plan {
        if let Some(successor) = self.0.late_load.as_ref().and_then(|load| load.successor.get()) {
            return successor.plan_of_last_run();
        }
        let fell_back = self.0.last_run_fell_back.load(Acquire);
        self.0.standby.get().filter(|_| fell_back).unwrap_or(self).plan()
    }

    /// Keeps a model whose DSP is only late, so that its runs try the DSP again.
    pub(super) fn start_on_cpu_if_late(self, error: Error) -> Result<Self, Error> {
        let is_late = matches!(error, Error::Timeout(_) | Error::Runtime(RuntimeError::Hung));
        if !is_late || !self.plan().falls_back_on(&error) {
            return Err(error);
        }
        log::warn!("the model runs on the CPU until the DSP is ready: {error}");
        self.fall_back_on_standby(&error)?;
        Ok(self)
    }

    fn fall_back_on_standby(&self, cause: &Error) -> Result<&Self, Error> {
        let standby = if let Some(standby) = self.0.standby.get() {
            standby
        } else {
            let new = self.plan().compile_for_cpu(cause)?;
            self.0.standby.get_or_init(|| new)
        };
        self.0.last_run_fell_back.store(true, Release);
        Ok(standby)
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
        let standby = self.compiled.fall_back_on_standby(cause)?;
        let cpu = self.standby.get_or_insert_with(|| Box::new(standby.session()));
        cpu.loop_timeout = self.loop_timeout;
        std::mem::swap(&mut self.states, &mut cpu.states);
        let outcome = run(cpu);
        std::mem::swap(&mut self.states, &mut cpu.states);
        outcome
    }
}
