//! The runtime that the C interfaces of a process share.

use std::sync::OnceLock;

use hexbridge::options::Settings;
use hexbridge::{Device, Error, Runtime};

/// The runtime of callers that name no library and no chip of their own. Once it has started it is
/// kept for the life of the process, and later `settings` do not change it. Until then each call
/// tries to load it, within the deadline and with the fallback that its `settings` give.
pub(crate) fn shared(settings: &Settings) -> Result<Runtime, Error> {
    static SHARED: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = SHARED.get() {
        return Ok(runtime.clone());
    }
    let runtime = Settings { device: Some(Device::Hexagon), ..settings.clone() }.find_runtime()?;
    Ok(if runtime.is_loaded() { SHARED.get_or_init(|| runtime).clone() } else { runtime })
}

/// The library that `settings` names, or else the shared one. A plan for the CPU never calls its
/// runtime, so it does not depend on finding one.
#[cfg(any(feature = "c-api", feature = "delegate"))]
pub(crate) fn choose(settings: &Settings) -> Result<Runtime, Error> {
    if settings.device == Some(Device::Cpu) {
        Ok(Runtime::simulator())
    } else if settings.runtime.is_some() || settings.chip.is_some() {
        settings.find_runtime()
    } else {
        shared(settings)
    }
}
