//! The runtime that the C interfaces of a process share.

use std::sync::Mutex;

use hexbridge::options::Settings;
use hexbridge::{Error, Runtime};

use crate::guard::lock;

/// The runtime that the environment names or the search finds, so `settings` must name no other.
/// It is started once; after a failure the next call tries again.
pub(crate) fn shared(settings: &Settings) -> Result<Runtime, Error> {
    static SHARED: Mutex<Option<Runtime>> = Mutex::new(None);
    match &mut *lock(&SHARED) {
        Some(runtime) => Ok(runtime.clone()),
        none => Ok(none.insert(settings.find_runtime()?).clone()),
    }
}

/// The library that `settings` names, or else the shared one. A plan for the CPU never calls its
/// runtime, so it does not depend on finding one.
#[cfg(any(feature = "c-api", feature = "delegate"))]
pub(crate) fn choose(settings: &Settings) -> Result<Runtime, Error> {
    match settings.runtime {
        Some(_) => settings.find_runtime(),
        None if settings.device == Some(hexbridge::Device::Cpu) => Ok(Runtime::simulator()),
        None if settings.chip.is_some() => settings.find_runtime(),
        None => shared(settings),
    }
}
