//! The runtime that the C interfaces of a process share.

use std::sync::Mutex;

use hexbridge::{Error, Runtime};

use crate::guard::lock;

/// What [`Runtime::discover`] gives, found once. After a failure the next call tries again.
pub(crate) fn shared() -> Result<Runtime, Error> {
    static SHARED: Mutex<Option<Runtime>> = Mutex::new(None);
    match &mut *lock(&SHARED) {
        Some(runtime) => Ok(runtime.clone()),
        none => Ok(none.insert(Runtime::discover()?).clone()),
    }
}
