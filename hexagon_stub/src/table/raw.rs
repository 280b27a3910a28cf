//! Checked access to what a C caller passes.

use std::ffi::{CStr, c_char, c_int};

use crate::error::{Error, Result};

pub(super) fn non_null<T>(pointer: *const T) -> Result<()> {
    if pointer.is_null() { Err(Error::Argument("a pointer is null".into())) } else { Ok(()) }
}

pub(super) fn count(count: c_int) -> Result<usize> {
    usize::try_from(count).map_err(|_| Error::Argument(format!("the count {count} is negative")))
}

/// Checks a pointer and its count. An empty array may be null.
pub(super) fn array<T>(pointer: *const T, len: c_int) -> Result<usize> {
    if len != 0 {
        non_null(pointer)?;
    }
    count(len)
}

/// # Safety
/// `pointer` is null or valid for `len` elements, which nothing changes during `'a`.
pub(super) unsafe fn slice<'a, T>(pointer: *const T, len: c_int) -> Result<&'a [T]> {
    Ok(match array(pointer, len)? {
        0 => &[],
        // SAFETY: it is not null, so the caller vouches for it.
        len => unsafe { std::slice::from_raw_parts(pointer, len) },
    })
}

/// # Safety
/// `pointer` is null or valid for writes of `len` elements, which nothing else uses during `'a`.
pub(super) unsafe fn slice_mut<'a, T>(pointer: *mut T, len: c_int) -> Result<&'a mut [T]> {
    Ok(match array(pointer, len)? {
        0 => &mut [],
        // SAFETY: it is not null, so the caller vouches for it.
        len => unsafe { std::slice::from_raw_parts_mut(pointer, len) },
    })
}

/// # Safety
/// `pointer` is null or points to text that ends in a NUL and lasts for `'a`.
pub(super) unsafe fn name<'a>(pointer: *const c_char) -> Result<&'a CStr> {
    non_null(pointer)?;
    // SAFETY: it is not null, so the caller vouches for it.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

/// # Safety
/// `pointer` is null or valid for a write.
pub(super) unsafe fn store<T>(pointer: *mut T, value: T) -> Result<()> {
    non_null(pointer)?;
    // SAFETY: it is not null, so the caller vouches for it.
    unsafe { pointer.write(value) };
    Ok(())
}

/// Checks that a buffer has room for a NUL, and gives its room for text.
pub(super) fn text_room(buffer: *mut u8, len: c_int) -> Result<usize> {
    array(buffer, len)?.checked_sub(1).ok_or_else(|| Error::Argument("the buffer is empty".into()))
}

/// Writes as much of a text as fits before a NUL.
///
/// # Safety
/// `buffer` is null or valid for writes of `len` bytes.
pub(super) unsafe fn store_text(buffer: *mut u8, len: c_int, text: &str) -> Result<()> {
    let len = text.floor_char_boundary(text_room(buffer, len)?);
    // SAFETY: the buffer holds more than `len` bytes, and is the caller's, so it is not `text`.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), len);
        buffer.add(len).write(0);
    }
    Ok(())
}
