//! The system's dynamic loader. Nothing here keeps a library loaded beyond the handle that it
//! returns, since recovery depends on being able to unload one.

use std::error::Error as _;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

use libloading::Library;

use super::error::{Cause, LoadError};

/// Whether the loader searches for a library, and does not take its name as a path.
pub(super) fn is_bare_name(name: &Path) -> bool {
    name.file_name() == Some(name.as_os_str())
}

/// The file of the loaded library that has `address`, with links resolved.
pub(super) fn file_of(address: *const c_void) -> Option<PathBuf> {
    #[cfg(unix)]
    {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;
        // SAFETY: zeros are a `Dl_info`, and a name that it is given is a C string of the loader's.
        let name = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let has_name = libc::dladdr(address, &raw mut found) != 0 && !found.dli_fname.is_null();
            has_name.then(|| CStr::from_ptr(found.dli_fname))?
        };
        Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
    }
    #[cfg(not(unix))]
    None
}

/// Whether the loader finds a library by its name, and accepts it.
pub(super) fn accepts(name: &Path) -> bool {
    load(name).is_ok()
}

/// Whether anything in this program has a library loaded.
pub(super) fn is_loaded(name: &Path) -> bool {
    if_loaded(name).is_some()
}

/// A handle to a library that is loaded already.
pub(super) fn if_loaded(name: &Path) -> Option<Library> {
    #[cfg(unix)]
    {
        // SAFETY: nothing is loaded, so no initializer runs.
        unsafe {
            libloading::os::unix::Library::open(Some(name), libc::RTLD_NOW | libc::RTLD_NOLOAD)
        }
        .ok()
        .map(Library::from)
    }
    #[cfg(not(unix))]
    None
}

/// The error is the loader's own message.
pub(super) fn open(path: &Path) -> Result<Library, String> {
    // SAFETY: whoever names or installs a hexagon_nn runtime vouches for its code.
    let loaded = unsafe {
        // Bound lazily, a function that a dependency lacks would end the program at its first call.
        #[cfg(unix)]
        {
            use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
            Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).map(libloading::Library::from)
        }
        #[cfg(not(unix))]
        Library::new(path)
    };
    loaded.map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))
}

/// Loads a host library.
pub(super) fn load(path: &Path) -> Result<Library, LoadError> {
    open(path).map_err(|reason| {
        if is_bare_name(path) {
            Cause::NoLibrary.because(format!(
                "it was not found or not accepted by the system's loader, to which a bare name is \
                 left (for a file in the current folder, start with ./): {reason}"
            ))
        } else if path.exists() {
            Cause::MissingDependency
                .because(format!("a dependency is missing or refused: {reason}"))
        } else {
            Cause::NoLibrary.because(format!("the library was not found: {reason}"))
        }
    })
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;

    #[test]
    fn looking_for_a_library_does_not_keep_it_loaded() {
        // It comes with the C library, and nothing here needs it.
        let name = Path::new("libBrokenLocale.so.1");
        assert!(accepts(name));
        assert!(!is_loaded(name));
        let _library = load(name).unwrap();
        assert!(is_loaded(name));
    }
}
