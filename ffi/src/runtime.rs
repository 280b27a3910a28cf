//! The runtime that the C interfaces of a process share.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use hexbridge::{Device, Error, Runtime};

use crate::guard::lock;

/// What [`Runtime::discover`] gives, found once. After a failure the next call tries again.
fn shared() -> Result<Runtime, Error> {
    static SHARED: Mutex<Option<Runtime>> = Mutex::new(None);
    match &mut *lock(&SHARED) {
        Some(runtime) => Ok(runtime.clone()),
        none => Ok(none.insert(Runtime::discover()?).clone()),
    }
}

/// The runtime for a plan on `device`: the `named` library, or else the shared one. A plan for the
/// CPU never calls its runtime, so it does not depend on finding one.
pub(crate) fn choose(device: Device, named: Option<&CStr>) -> Result<Runtime, Error> {
    match named {
        Some(library) => Runtime::load(OsStr::from_bytes(library.to_bytes())),
        None if device == Device::Cpu => Ok(Runtime::simulator()),
        None => shared(),
    }
}
