//! Reads what callers of the C API pass by pointer.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::MaybeUninit;
use std::sync::{TryLockError, TryLockResult};

use super::status::{ApiResult, bad_argument, call, hexbridge_status};
use crate::text::os_str;

pub fn given<T>(pointer: Option<T>, name: &str) -> ApiResult<T> {
    pointer.ok_or_else(|| bad_argument(format!("{name} is null")))
}

/// The guard of a handle's lock, or the error `conflict` if something else has that.
pub fn unless_busy<Guard>(attempt: TryLockResult<Guard>, conflict: &str) -> ApiResult<Guard> {
    match attempt {
        Ok(guard) => Ok(guard),
        Err(TryLockError::Poisoned(guard)) => Ok(guard.into_inner()),
        Err(TryLockError::WouldBlock) => Err(bad_argument(conflict)),
    }
}

/// The body of an entry point that makes a handle, which is null if it fails.
pub fn create<T>(
    out: Option<&mut MaybeUninit<Option<Box<T>>>>,
    make: impl FnOnce() -> ApiResult<T>,
) -> hexbridge_status {
    call(|| {
        let handle = given(out, "the pointer for the new handle")?.write(None);
        *handle = Some(Box::new(make()?));
        Ok(())
    })
}

/// The body of an entry point that frees a handle.
pub fn free<T>(handle: Option<Box<T>>) {
    call(|| {
        drop(handle);
        Ok(())
    });
}

/// Says whether there is anything at `start`, and refuses what no array can be.
pub fn has_elements<T>(start: *const T, count: usize, name: &str) -> ApiResult<bool> {
    if count > 0 && start.is_null() {
        return Err(bad_argument(format!("{name} is null")));
    }
    if count.saturating_mul(size_of::<T>()) > isize::MAX as usize {
        return Err(bad_argument(format!("{name} cannot have a length of {count}")));
    }
    Ok(count > 0)
}

/// # Safety
/// Unless it is null, `start` must point to `count` elements that do not change during `'a`.
pub unsafe fn array<'a, T>(start: *const T, count: usize, name: &str) -> ApiResult<&'a [T]> {
    if !has_elements(start, count, name)? {
        return Ok(&[]);
    }
    // SAFETY: the pointer is not null, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}

/// The text at `start`, or `None` for null.
///
/// # Safety
/// `start` must be null or a C string that does not change during `'a`.
pub unsafe fn text<'a>(start: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: the caller's promise, for a pointer that is not null.
    (!start.is_null()).then(|| os_str(unsafe { CStr::from_ptr(start) }))
}

/// The item that a C enum's `value` stands for.
pub fn select<T: Copy>(items: &[T], value: u32, name: &str) -> ApiResult<T> {
    let most = items.len() - 1;
    let wrong = || bad_argument(format!("{name} is {value}; expected 0 to {most}"));
    items.get(value as usize).copied().ok_or_else(wrong)
}
