//! The types that an option can have, each with its form in a file and its form in C.

use std::ffi::{CStr, c_char, c_int};

use bytes::Bytes;

use super::table::Table;
use crate::model::{Activation, ModelError, Padding};

/// The type of one field of an options table.
pub(super) trait Field: Sized {
    /// What LiteRT's C struct has in its place.
    type C: Copy + Default;

    /// An absent field reads as zero, or as empty.
    fn from_table(table: Table, slot: u16) -> Result<Self, ModelError>;

    /// # Safety
    /// A pointer in `value` must be null, or valid as LiteRT's struct describes it.
    unsafe fn from_c(value: Self::C) -> Result<Self, ModelError>;
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Field for $type {
            type C = Self;

            fn from_table(table: Table, slot: u16) -> Result<Self, ModelError> {
                table.number(slot)
            }

            unsafe fn from_c(value: Self) -> Result<Self, ModelError> {
                Ok(value)
            }
        }
    )+};
}
numbers!(i32, f32);

impl Field for bool {
    type C = u8;

    fn from_table(table: Table, slot: u16) -> Result<Self, ModelError> {
        table.flag(slot)
    }

    unsafe fn from_c(value: u8) -> Result<Self, ModelError> {
        Ok(value != 0)
    }
}

/// Two fields of a C struct: room for eight numbers, and how many of them count.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct InlineList {
    values: [i32; 8],
    len: c_int,
}

impl Field for Vec<i32> {
    type C = InlineList;

    fn from_table(table: Table, slot: u16) -> Result<Self, ModelError> {
        table.list(slot)
    }

    unsafe fn from_c(InlineList { values, len }: InlineList) -> Result<Self, ModelError> {
        let used = usize::try_from(len).ok().and_then(|len| values.get(..len));
        let wrong = || ModelError::Malformed(format!("a list has {len} values; expected 0 to 8"));
        used.map(<[i32]>::to_vec).ok_or_else(wrong)
    }
}

impl Field for String {
    type C = *const c_char;

    fn from_table(table: Table, slot: u16) -> Result<Self, ModelError> {
        table.text(slot)
    }

    unsafe fn from_c(start: *const c_char) -> Result<Self, ModelError> {
        // SAFETY: the caller's promise.
        let text = if start.is_null() { c"" } else { unsafe { CStr::from_ptr(start) } };
        Ok(text.to_string_lossy().into_owned())
    }
}

/// Two fields of a C struct: a pointer to bytes, and their number.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct ByteRange {
    start: *const u8,
    len: usize,
}

impl Field for Bytes {
    type C = ByteRange;

    fn from_table(table: Table, slot: u16) -> Result<Self, ModelError> {
        table.list::<u8>(slot).map(Self::from)
    }

    unsafe fn from_c(ByteRange { start, len }: ByteRange) -> Result<Self, ModelError> {
        if start.is_null() {
            return Ok(Self::new());
        }
        // SAFETY: the caller's promise.
        Ok(Self::copy_from_slice(unsafe { std::slice::from_raw_parts(start, len) }))
    }
}

/// Two fields of a C struct: a number of floats, and a pointer to them.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct FloatRange {
    len: c_int,
    start: *const f32,
}

impl Field for Vec<f32> {
    type C = FloatRange;

    fn from_table(table: Table, slot: u16) -> Result<Self, ModelError> {
        table.list(slot)
    }

    unsafe fn from_c(FloatRange { len, start }: FloatRange) -> Result<Self, ModelError> {
        let len = if start.is_null() { 0 } else { len.max(0) as usize };
        // SAFETY: the caller's promise. The floats lie in the model's file, which need not be aligned.
        Ok((0..len).map(|at| unsafe { start.add(at).read_unaligned() }).collect())
    }
}

/// An enum of the schema: a byte in a file, and an `int` in C.
pub(super) trait Enumeration: Copy + 'static {
    /// What messages call it.
    const NAME: &str;
    /// Each value with its name in the schema, in the order of their numbers in a file, from 0.
    const VALUES: &[(Self, &str)];
    /// The first value's number in C: 1 where the C enum starts with "unknown", else 0.
    const FIRST_IN_C: c_int;
}

impl<T: Enumeration> Field for T {
    type C = c_int;

    fn from_table(table: Table, slot: u16) -> Result<Self, ModelError> {
        let number: i8 = table.number(slot)?;
        value_at(number.into()).ok_or_else(|| {
            let known =
                T::VALUES.iter().enumerate().map(|(n, (_, name))| format!("{n} for {name}"));
            let known = known.collect::<Vec<_>>().join(" or ");
            ModelError::Malformed(format!("they have the {} {number}; expected {known}", T::NAME))
        })
    }

    unsafe fn from_c(number: c_int) -> Result<Self, ModelError> {
        value_at(number.saturating_sub(T::FIRST_IN_C))
            .ok_or_else(|| ModelError::Malformed(format!("the {} is missing or unknown", T::NAME)))
    }
}

fn value_at<T: Enumeration>(index: i32) -> Option<T> {
    T::VALUES.get(usize::try_from(index).ok()?).map(|&(value, _)| value)
}

impl Enumeration for Padding {
    const NAME: &str = "padding";
    const VALUES: &[(Self, &str)] = &[(Self::Same, "SAME"), (Self::Valid, "VALID")];
    const FIRST_IN_C: c_int = 1;
}

/// The function that an operator applies to its result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FusedActivation {
    Clamp(Activation),
    Tanh,
    SignBit,
}

impl FusedActivation {
    pub const NONE: Self = Self::Clamp(Activation::None);

    pub fn clamp(self) -> Option<Activation> {
        match self {
            Self::Clamp(clamp) => Some(clamp),
            Self::Tanh | Self::SignBit => None,
        }
    }
}

impl Enumeration for FusedActivation {
    const NAME: &str = "fused activation";
    const VALUES: &[(Self, &str)] = &[
        (Self::NONE, "NONE"),
        (Self::Clamp(Activation::Relu), "RELU"),
        (Self::Clamp(Activation::Relu1), "RELU_N1_TO_1"),
        (Self::Clamp(Activation::Relu6), "RELU6"),
        (Self::Tanh, "TANH"),
        (Self::SignBit, "SIGN_BIT"),
    ];
    const FIRST_IN_C: c_int = 0;
}
