//! The library's errors as the exceptions of `_errors.py`.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hexbridge::options::OptionError;
use pyo3::exceptions::{PyMemoryError, PyOSError};
use pyo3::prelude::*;

pub mod raise {
    use pyo3::import_exception;

    import_exception!(hexbridge, Error);
    import_exception!(hexbridge, ModelError);
    import_exception!(hexbridge, InputError);
    import_exception!(hexbridge, OptionError);
    import_exception!(hexbridge, LoadError);
    import_exception!(hexbridge, DspError);
    import_exception!(hexbridge, DeadlineError);
    import_exception!(hexbridge, QuantizeError);
}

/// An exception that is made without the GIL, and that `?` converts the library's errors to.
pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<OptionError> for Failure {
    fn from(error: OptionError) -> Self {
        Self(raise::OptionError::new_err(error.to_string()))
    }
}

impl From<hexbridge::Error> for Failure {
    fn from(error: hexbridge::Error) -> Self {
        Self(exception(&error, error.to_string()))
    }
}

/// The readers of files and the steps around them, which name what they were doing.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let text = format!("{error:#}");
        let system = error.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error);
        Self(match (error.downcast_ref(), system) {
            (Some(cause), _) => exception(cause, text),
            (None, Some(number)) => PyOSError::new_err((number, text)),
            (None, None) => raise::InputError::new_err(text),
        })
    }
}

fn exception(error: &hexbridge::Error, text: String) -> PyErr {
    use hexbridge::Error;
    match error {
        Error::Model(error) => os_error(error).unwrap_or(raise::ModelError::new_err(text)),
        Error::Limit(_) => raise::ModelError::new_err(text),
        Error::Input(_) => raise::InputError::new_err(text),
        Error::Load(_) => raise::LoadError::new_err(text),
        Error::Runtime(_) => raise::DspError::new_err(text),
        Error::Timeout(_) => raise::DeadlineError::new_err(text),
        Error::Quantize(_) => raise::QuantizeError::new_err(text),
        Error::OutOfMemory(_) => PyMemoryError::new_err(text),
        _ => raise::Error::new_err(text),
    }
}

/// What `open` would raise, such as `FileNotFoundError`.
fn os_error(error: &hexbridge::ModelError) -> Option<PyErr> {
    let hexbridge::ModelError::InFile { path, error, .. } = error else { return None };
    let hexbridge::ModelError::Read(error) = &**error else { return None };
    let (number, path) = (error.raw_os_error()?, path.clone().into_os_string());
    Some(PyOSError::new_err((number, error.kind().to_string(), path)))
}

/// Makes a panic an ordinary exception. PyO3's own is none, and would end a pool's worker.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(raise::Error::new_err(format!("a bug in hexbridge: {text}")).into())
    })
}
