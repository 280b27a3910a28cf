//! Text for C.

use std::ffi::CString;

/// `text` as a C string. A NUL, which a name from a model may hold, is written as `\0`.
pub(crate) fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}
