//! A model that was compiled while its runtime was still loading, and so had no target to go by.

use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, OnceLock};

use super::compiled::Program;
use super::{Compiled, Plan, Session};
use crate::error::Error;
use crate::runtime::Runtime;

pub(super) struct LateLoad {
    runtime: Runtime,
    /// Made by the first run that finds the runtime loaded.
    pub successor: OnceLock<Compiled>,
}

impl Plan {
    /// A program with no actions, whose runs fall back until `runtime` has loaded.
    pub(super) fn awaiting(&self, runtime: &Runtime) -> Compiled {
        let late_load = Some(LateLoad { runtime: runtime.clone(), successor: OnceLock::new() });
        Compiled(Arc::new(Program { late_load, ..Program::new(self.clone(), Vec::new(), 0) }))
    }
}

impl Session {
    /// Moves on to the program for a runtime that was late, or says why that is still not in use.
    pub(super) fn follow_late_load(&mut self) -> Result<(), Error> {
        let program = &*self.compiled.0;
        let Some(LateLoad { runtime, successor }) = &program.late_load else { return Ok(()) };
        let successor = if let Some(successor) = successor.get() {
            successor
        } else {
            runtime.check_loaded()?;
            // Runs prepare its graphs, so that each keeps its own deadline.
            let new = program.plan.compile_unprepared(runtime)?;
            if let Some(standby) = program.standby.get() {
                new.0.standby.get_or_init(|| standby.clone());
                new.0.last_run_fell_back.store(true, Release);
            }
            successor.get_or_init(|| new)
        };
        self.compiled = successor.clone();
        Ok(())
    }
}
