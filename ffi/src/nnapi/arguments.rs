//! Reads what C callers pass by pointer.

use std::mem::MaybeUninit;

use hexbridge::front::nnapi::OperandType;

use super::status::{Code, NnapiResult, ensure};

/// Where a call puts a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Where a call puts a new object.
pub type OutHandle<'a, T> = Out<'a, Option<Box<T>>>;

/// The pointer called `name`, unless it is null.
pub fn given<T>(pointer: Option<T>, name: &str) -> NnapiResult<T> {
    pointer.ok_or_else(|| Code::UnexpectedNull.because(format!("{name} is null")))
}

pub fn put<T>(out: Out<T>, value: impl FnOnce() -> NnapiResult<T>) -> NnapiResult {
    given(out, "the pointer for the result")?.write(value()?);
    Ok(())
}

/// Puts a new object, or null if `make` fails.
pub fn create<T>(out: OutHandle<T>, make: impl FnOnce() -> NnapiResult<T>) -> NnapiResult {
    let handle = given(out, "the pointer for the result")?.write(None);
    *handle = Some(Box::new(make()?));
    Ok(())
}

/// The array called `name`, which may be null only if it is empty.
///
/// # Safety
/// Unless it is null, `start` must point to `count` elements that do not change during `'a`.
pub unsafe fn array<'a, T>(start: *const T, count: u32, name: &str) -> NnapiResult<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    ensure!(!start.is_null(), UnexpectedNull, "{name} is null");
    // SAFETY: the pointer is not null, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(start, count as usize) })
}

/// As [`array`], where Android refuses null even for an empty array.
///
/// # Safety
/// As for [`array`].
pub unsafe fn required_array<'a, T>(
    start: *const T,
    count: u32,
    name: &str,
) -> NnapiResult<&'a [T]> {
    ensure!(!start.is_null(), UnexpectedNull, "{name} is null");
    // SAFETY: the caller's promise is the same.
    unsafe { array(start, count, name) }
}

/// As [`array`], for one that a struct points to: it is bad data unless null means empty.
///
/// # Safety
/// As for [`array`].
pub unsafe fn member_array<'a, T>(start: *const T, count: u32, name: &str) -> NnapiResult<&'a [T]> {
    ensure!(start.is_null() == (count == 0), BadData, "{name} must be null exactly if it is empty");
    // SAFETY: the caller's promise is the same.
    unsafe { array(start, count, name) }
}

/// `ANeuralNetworksOperandType`.
#[repr(C)]
pub struct RawOperandType {
    pub code: i32,
    pub rank: u32,
    pub dimensions: *const u32,
    pub scale: f32,
    pub zero_point: i32,
}

impl RawOperandType {
    /// # Safety
    /// `dimensions` must be null or point to `rank` sizes.
    pub unsafe fn read(&self) -> NnapiResult<OperandType> {
        // SAFETY: the caller's promise.
        let sizes = unsafe { member_array(self.dimensions, self.rank, "dimensions") }?;
        Ok(OperandType::new(self.code, sizes, self.scale, self.zero_point)?)
    }
}
