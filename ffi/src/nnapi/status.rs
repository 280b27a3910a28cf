//! NNAPI's result codes, and the wrapper that turns each call's `Result` into one.

use std::ffi::c_int;

use hexbridge::front::nnapi::BadData;
use hexbridge::{Error, OutOfMemory};

use crate::guard;

/// The values of `ResultCode` that hexbridge gives, apart from success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    OutOfMemory = 1,
    UnexpectedNull = 3,
    BadData = 4,
    OpFailed = 5,
    BadState = 6,
    Unmappable = 7,
    OutputInsufficientSize = 8,
    UnavailableDevice = 9,
    MissedDeadlineTransient = 10,
    /// For hosts alone: Android's shim aborts on any code above 11.
    ResourceExhaustedPersistent = 13,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub code: Code,
    pub cause: String,
}

pub type NnapiResult<T = ()> = Result<T, Failure>;

impl Code {
    pub fn because(self, cause: impl ToString) -> Failure {
        Failure { code: self, cause: cause.to_string() }
    }
}

impl From<BadData> for Failure {
    fn from(error: BadData) -> Self {
        Code::BadData.because(error)
    }
}

impl From<OutOfMemory> for Failure {
    fn from(error: OutOfMemory) -> Self {
        Code::OutOfMemory.because(error)
    }
}

impl From<Error> for Failure {
    #[allow(clippy::wildcard_enum_match_arm, reason = "another crate may turn on the quantizer")]
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Limit(_) => Code::BadData,
            Error::Load(_) => Code::UnavailableDevice,
            Error::OutOfMemory(_) => Code::OutOfMemory,
            Error::Timeout(_) => Code::MissedDeadlineTransient,
            Error::Model(_) | Error::Input(_) | Error::Runtime(_) => Code::OpFailed,
            _ => Code::OpFailed,
        };
        code.because(error)
    }
}

/// Fails with a [`Code`] and a message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:ident, $($cause:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::nnapi::status::Code::$code.because(format!($($cause)+))),
        }
    };
}
pub(super) use ensure;

/// Runs `work`, and turns a panic into a failure.
pub fn guarded<T>(work: impl FnOnce() -> NnapiResult<T>) -> NnapiResult<T> {
    guard::catch(work).unwrap_or_else(|panic| Err(Code::OpFailed.because(panic)))
}

/// The body of an entry point: gives the result code of `work`, and logs the cause of a failure.
pub fn call<F: FnOnce() -> NnapiResult>(work: F) -> c_int {
    guarded(work).map_or_else(|failure| report(std::any::type_name::<F>(), &failure), |()| 0)
}

/// `closure` is the path of an entry point's closure, which has the entry point's name in it.
fn report(closure: &str, failure: &Failure) -> c_int {
    let function = closure.rsplit("::").nth(1).unwrap_or(closure);
    // Callers provoke this one to learn the size of an output.
    let expected = failure.code == Code::OutputInsufficientSize;
    let level = if expected { log::Level::Info } else { log::Level::Error };
    log::log!(level, "{function}: {}", failure.cause);
    failure.code as c_int
}

/// The body of an entry point that frees an object.
pub fn free<T>(object: Option<Box<T>>) {
    call(|| {
        drop(object);
        Ok(())
    });
}
