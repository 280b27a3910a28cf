//! Where FastRPC looks for a skel, and whether one is there.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use super::elf;
use super::error::{Cause, LoadError};
use super::search::{Domain, Search, variable};

/// The skel for V60, and the name under which vendor images ship the one for any generation.
pub(super) const COMMON_SKEL: &str = "libhexagon_nn_skel.so";

const SKEL_FOLDERS: [&str; 7] = [
    "vendor/lib/rfsa/adsp",
    "vendor/dsp",
    "system/lib/rfsa/adsp",
    "system/vendor/lib/rfsa/adsp",
    "usr/lib/rfsa/adsp",
    "usr/lib/dsp",
    "dsp",
];

/// The environment variable from which FastRPC takes the folders of skels, and the value to give it.
pub(super) struct SkelPath {
    variable: &'static str,
    /// Separated by `;`.
    folders: OsString,
}

impl SkelPath {
    /// Keeps a value that is already set, and puts [`Search::skel_dir`] in front of it.
    pub fn new(search: &Search, library: &Path) -> Result<Self, LoadError> {
        // Where the newer variable is set, FastRPC ignores the older.
        let name = variable("DSP_LIBRARY_PATH").map_or("ADSP_LIBRARY_PATH", |_| "DSP_LIBRARY_PATH");
        let rest = variable(name).unwrap_or_else(|| {
            let beside = library.parent().filter(|folder| folder.is_absolute()).map(Path::to_owned);
            let folders =
                beside.into_iter().chain(SKEL_FOLDERS.map(|folder| search.system_path(folder)));
            folders.map(OsString::from).collect::<Vec<_>>().join(";".as_ref())
        });
        let Some(first) = &search.skel_dir else {
            return Ok(Self { variable: name, folders: rest });
        };
        let first = std::path::absolute(first).unwrap_or_else(|_| first.clone()).into_os_string();
        let text = first.to_string_lossy();
        if text.contains([';', '\0']) {
            return Err(
                Cause::BadSetting.because(format!("FastRPC cannot take the skel folder {first:?}"))
            );
        }
        let is_in_front = rest.to_string_lossy().split(';').next() == Some(&text);
        let folders = if is_in_front { rest } else { [first, rest].join(";".as_ref()) };
        Ok(Self { variable: name, folders })
    }

    /// Sets the variable. FastRPC has no other way to be told.
    pub fn export(&self) {
        if variable(self.variable).as_ref() != Some(&self.folders) {
            // SAFETY: Rust's own readers take a lock. For C code on other threads, `Runtime::find`
            // documents that a program sets the variable beforehand, and it is then left alone.
            unsafe { std::env::set_var(self.variable, &self.folders) };
        }
    }

    /// The first of `names` that exists, or else the last; and its file, or what is wrong with it.
    pub fn find<'a>(
        &self,
        names: &[&'a str],
        search: &Search,
        domain: Domain,
    ) -> (&'a str, Result<PathBuf, String>) {
        let path = self.folders.to_string_lossy();
        // FastRPC adds folders of its own to the path, and looks in the domain's subfolder first.
        let listed = path.split(';').filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folders: Vec<_> =
            listed.chain(SKEL_FOLDERS.map(|folder| search.system_path(folder))).collect();
        let folders =
            folders.iter().flat_map(|folder| [folder.join(domain.name()), folder.clone()]);
        let files = names
            .iter()
            .flat_map(|&name| folders.clone().map(move |folder| (name, folder.join(name))));
        if let Some((name, file)) = { files }.find(|(_, file)| file.symlink_metadata().is_ok()) {
            let checked =
                elf::check_skel(&file).map_err(|fault| format!("the skel {file:?} {fault}"));
            return (name, checked.map(|()| file));
        }
        let hint = if path.contains(':') {
            ", whose folders must be separated by ';', not ':'"
        } else {
            ""
        };
        let fault =
            format!("the skel {} is missing from the path {path:?}{hint}", names.join(" or "));
        (names[names.len() - 1], Err(fault))
    }
}

impl fmt::Display for SkelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={:?}", self.variable, self.folders)
    }
}
