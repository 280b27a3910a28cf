//! Structs that start with their size, so that a later version of the header can add fields.
//!
//! The caller's header may be older or newer than this library. Either way, no byte past the size
//! that the caller gives is read or written.

use super::arguments::{array, given};
use super::status::{ApiResult, bad_argument};

/// No version will be larger, so a larger size is a field that the caller did not set.
const LARGEST_SIZE: usize = 4096;

/// # Safety
/// The type is `repr(C)`, its first field is a `usize`, and each of its fields may hold any bytes.
/// [`Self::SIZES`] ends with the type's size, and has no larger one.
pub unsafe trait Growable: Sized {
    /// The size of each version, oldest first. To add fields, append them and add a size here.
    const SIZES: &[usize];
}

/// The size that the caller gives, and that of the newest version which fits in it.
///
/// # Safety
/// `start` must be null or point to a `size_t`.
unsafe fn sizes<T: Growable>(start: *const T, name: &str) -> ApiResult<(usize, usize)> {
    // SAFETY: the caller's promise.
    let &size = given(unsafe { start.cast::<usize>().as_ref() }, name)?;
    let known = T::SIZES.iter().rfind(|&&known| (known..=LARGEST_SIZE).contains(&size));
    let wrong = || bad_argument(format!("{name}->size is {size}; set it to sizeof *{name}"));
    Ok((size, *known.ok_or_else(wrong)?))
}

/// Copies the caller's struct. Fields that its version lacks are zero, and fields that ours lacks
/// must be.
///
/// # Safety
/// `start` must be null or point to as many bytes as its first field says.
pub unsafe fn read<T: Growable>(start: *const T, name: &str) -> ApiResult<T> {
    // SAFETY: the caller's promise.
    let (size, known) = unsafe { sizes(start, name) }?;
    // SAFETY: the range is within the caller's `size` bytes.
    let unknown = unsafe { array(start.cast::<u8>().add(known), size - known, name) }?;
    if unknown.iter().any(|&byte| byte != 0) {
        return Err(bad_argument(format!(
            "{name} sets a field that this version of hexbridge lacks"
        )));
    }
    // SAFETY: any bytes are a `Growable`, and both structs have at least `known` of them.
    unsafe {
        let mut value: T = std::mem::zeroed();
        (&raw mut value).cast::<u8>().copy_from_nonoverlapping(start.cast(), known);
        Ok(value)
    }
}

/// Fills the caller's struct with the fields of `value` that its version has. Its size stays, and
/// fields that ours lacks become zero.
///
/// # Safety
/// `start` must be null or point to as many writable bytes as its first field says.
pub unsafe fn write<T: Growable>(start: *mut T, value: &T, name: &str) -> ApiResult {
    // SAFETY: the caller's promise.
    let (size, known) = unsafe { sizes(start, name) }?;
    // SAFETY: `known` is at most the size of `value` and of the caller's struct.
    unsafe {
        start.cast::<u8>().write_bytes(0, size);
        start.cast::<u8>().copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), known);
        start.cast::<usize>().write(size);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORD: usize = size_of::<usize>();

    /// The first version had the size and one field, and the second added two.
    #[repr(C)]
    struct Grown([usize; 4]);

    // SAFETY: it consists of integers, and the last size is its own.
    unsafe impl Growable for Grown {
        const SIZES: &[usize] = &[2 * WORD, 4 * WORD];
    }

    #[test]
    fn only_the_size_that_the_caller_gives_is_read() {
        let read = |words: usize, [a, b, c, d]: [usize; 4]| {
            let memory = [words * WORD, a, b, c, d];
            // SAFETY: a size that is not refused is within `memory`.
            let grown = unsafe { read::<Grown>(memory.as_ptr().cast(), "grown") };
            grown.ok().map(|Grown([_, fields @ ..])| fields)
        };
        assert_eq!(read(2, [1, 2, 3, 4]), Some([1, 0, 0]));
        assert_eq!(read(4, [1, 2, 3, 4]), Some([1, 2, 3]));
        assert_eq!(read(5, [1, 2, 3, 0]), Some([1, 2, 3]));
        assert_eq!(read(3, [1, 0, 3, 4]), Some([1, 0, 0]));
        for words in [0, 1, 3, 5, LARGEST_SIZE] {
            assert_eq!(read(words, [1, 2, 3, 4]), None, "{words} words");
        }
    }

    #[test]
    fn only_the_size_that_the_caller_gives_is_written() {
        let write = |words: usize| {
            let mut memory = [words * WORD, 9, 9, 9, 9, 9];
            // SAFETY: the size is within `memory`.
            let result =
                unsafe { write(memory.as_mut_ptr().cast(), &Grown([0, 1, 2, 3]), "grown") };
            let [size, fields @ ..] = memory;
            assert_eq!(size, words * WORD);
            (result.is_ok(), fields)
        };
        assert_eq!(write(1), (false, [9, 9, 9, 9, 9]));
        assert_eq!(write(2), (true, [1, 9, 9, 9, 9]));
        assert_eq!(write(4), (true, [1, 2, 3, 9, 9]));
        assert_eq!(write(5), (true, [1, 2, 3, 0, 9]));
    }
}
