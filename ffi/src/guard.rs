//! What every entry point does around its work.

use std::panic::{AssertUnwindSafe, catch_unwind};
#[cfg(any(feature = "c-api", feature = "nnapi-driver", feature = "nnapi-exports"))]
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs `work` with the log set up. A panic, which is a bug of ours, becomes its message.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let work = AssertUnwindSafe(|| {
        crate::logging::install();
        work()
    });
    catch_unwind(work).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        format!("a bug in hexbridge: {text}")
    })
}

/// Locks `mutex` even after a caught panic, so that the caller can still use or free the object.
#[cfg(any(feature = "c-api", feature = "nnapi-driver", feature = "nnapi-exports"))]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_its_message() {
        assert_eq!(catch(|| 7), Ok(7));
        let caught = catch(|| -> u8 { panic!("index {}", std::hint::black_box(3)) });
        assert_eq!(caught, Err("a bug in hexbridge: index 3".to_owned()));
    }
}
