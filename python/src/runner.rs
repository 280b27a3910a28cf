//! A session for one set of shapes.

use std::sync::{Mutex, MutexGuard, TryLockError};

use hexbridge::{Compiled, Session, Tensor};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use crate::errors::{Result, raise};
use crate::waiting::{DroppedDetached, on_this_thread};

struct Memory {
    session: Session,
    outputs: Vec<Tensor>,
}

#[pyclass(frozen, module = "hexbridge._native")]
pub struct Runner {
    pub compiled: DroppedDetached<Compiled>,
    memory: DroppedDetached<Mutex<Memory>>,
}

impl Runner {
    pub fn new(session: Session, outputs: Vec<Tensor>) -> Self {
        let compiled = DroppedDetached::new(session.compiled().clone());
        Self { compiled, memory: DroppedDetached::new(Mutex::new(Memory { session, outputs })) }
    }

    /// Threads take turns on the Python side, where a wait can be interrupted.
    fn memory(&self) -> PyResult<MutexGuard<'_, Memory>> {
        match self.memory.try_lock() {
            Ok(memory) => Ok(memory),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => Err(raise::Error::new_err(
                "a handler of a signal or of the log has used the session during its own run",
            )),
        }
    }
}

#[pymethods]
impl Runner {
    /// Takes `bytes`, which no other thread can change.
    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Bound<'py, PyBytes>>,
    ) -> Result<Vec<Bound<'py, PyByteArray>>> {
        let inputs = Vec::from_iter(inputs.iter().map(|input| input.as_bytes()));
        let Memory { session, outputs } = &mut *self.memory()?;
        on_this_thread(py, || Ok(session.run_into(&inputs, outputs)?))?;
        let copy = |output: &Tensor| {
            PyByteArray::new_with(py, output.as_ref().len(), |copy| {
                copy.copy_from_slice(output.as_ref());
                Ok(())
            })
        };
        Ok(outputs.iter().map(copy).collect::<PyResult<_>>()?)
    }

    fn reset_state(&self) -> PyResult<()> {
        self.memory()?.session.reset_state();
        Ok(())
    }
}
