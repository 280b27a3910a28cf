//! Text to and from C.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;

/// The bytes of `text` as they are, since a path need not be UTF-8.
pub(crate) fn os_str(text: &CStr) -> &OsStr {
    OsStr::from_bytes(text.to_bytes())
}

/// `text` as a C string. A NUL, which a name from a model may hold, is written as `\0`.
pub(crate) fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}
