//! Where FastRPC looks for a skel, and whether one is there.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use super::elf;
use super::error::{Cause, LoadError};
use super::search::{Domain, Search, variable};

/// The skel for V60, and the name under which vendor images ship the one for any generation.
pub(super) const COMMON_SKEL: &str = "libhexagon_nn_skel.so";

/// With the names under which Qualcomm ships one for each generation.
pub(super) const SKEL_NAMES: [&str; 3] =
    [COMMON_SKEL, "libhexagon_nn_skel_v65.so", "libhexagon_nn_skel_v66.so"];

pub(super) const SKEL_FOLDERS: [&str; 7] = [
    "vendor/lib/rfsa/adsp",
    "vendor/dsp",
    "system/lib/rfsa/adsp",
    "system/vendor/lib/rfsa/adsp",
    "usr/lib/rfsa/adsp",
    "usr/lib/dsp",
    "dsp",
];

/// The folders that FastRPC may search unasked. On a mainline kernel its configuration names that of one
/// board, which hexagon-dsp-binaries installs as SOC/VENDOR/BOARD/dsp, so each of those counts.
pub(super) fn system_folders(search: &Search) -> Vec<PathBuf> {
    let boards = subfolders(subfolders(subfolders(vec![search.system_path("usr/share/qcom")])));
    let common = SKEL_FOLDERS.map(|folder| search.system_path(folder));
    common.into_iter().chain(boards.iter().map(|board| board.join("dsp"))).collect()
}

fn subfolders(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten());
    entries.flatten().map(|entry| entry.path()).collect()
}

/// The environment variable from which FastRPC takes the folders of skels, and its value.
pub(super) struct SkelPath {
    variable: &'static str,
    /// Separated by `;`.
    folders: OsString,
}

/// The list `rest` with the list `first` at its front, unless that is there already.
fn prepended(first: impl Into<OsString>, rest: OsString) -> OsString {
    let first = first.into();
    let after = rest.as_encoded_bytes().strip_prefix(first.as_encoded_bytes());
    let is_in_front = matches!(after, Some([] | [b';', ..]));
    if is_in_front { rest } else { [first, rest].join(";".as_ref()) }
}

fn is_the_only_thread() -> bool {
    std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
}

impl SkelPath {
    pub fn in_force() -> Self {
        // Where the newer variable is set, FastRPC ignores the older.
        let name = variable("DSP_LIBRARY_PATH").map_or("ADSP_LIBRARY_PATH", |_| "DSP_LIBRARY_PATH");
        Self { variable: name, folders: variable(name).unwrap_or_default() }
    }

    /// The user's folders, or else the library's and the system's; and before them that of a
    /// named skel, and [`Search::skel_dir`].
    fn wanted(&self, search: &Search) -> Result<OsString, LoadError> {
        let system = SKEL_FOLDERS.map(|folder| search.system_path(folder).into_os_string());
        let system = system.join(";".as_ref());
        let mut folders = if self.folders.is_empty() { &system } else { &self.folders }.clone();
        // A list that ends with the system's folders is ours, and may be from a load of another library.
        if folders.as_encoded_bytes().ends_with(system.as_encoded_bytes()) {
            let listed = folders.to_string_lossy().into_owned();
            let is_new = |folder: &PathBuf| !listed.split(';').any(|it| Path::new(it) == folder);
            if let Some(folder) = search.runtime_folder().filter(is_new) {
                folders = prepended(folder, folders);
            }
        }
        let of_skel = search.named_skel().and_then(|skel| Some(skel.parent()?.to_owned()));
        let mut first = Vec::new();
        for folder in of_skel.iter().chain(&search.skel_dir) {
            let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.clone());
            if folder.to_string_lossy().contains([';', '\0']) {
                let detail = format!("FastRPC cannot take the skel folder {folder:?}");
                return Err(Cause::BadSetting.because(detail));
            }
            first.push(folder.into_os_string());
        }
        Ok(if first.is_empty() { folders } else { prepended(first.join(";".as_ref()), folders) })
    }

    /// Sets the variable, where that is sound or asked for. FastRPC has no other way to be told.
    pub fn export(search: &Search) -> Result<(), LoadError> {
        let present = Self::in_force();
        let wanted = present.wanted(search)?;
        let is_asked_for = search.may_set_environment || search.skel_dir.is_some();
        if wanted != present.folders && (is_asked_for || is_the_only_thread()) {
            // SAFETY: no other thread exists, or the user has asked for this, under the rule that
            // `Search` states: none reads the environment meanwhile, except through Rust's lock.
            unsafe { std::env::set_var(present.variable, wanted) };
        }
        Ok(())
    }

    /// The files that one version of FastRPC or another may load for `name`.
    ///
    /// All take the first that is right in a listed folder, where an empty entry is the current
    /// folder. Newer ones look in the domain's subfolder first. Their own folders differ.
    pub fn candidates(&self, name: &str, own_folders: &[PathBuf], domain: Domain) -> Vec<PathBuf> {
        let path = self.folders.to_string_lossy();
        let listed = path.split(';').filter(|_| !path.is_empty()).map(|it| (it.into(), true));
        let own = own_folders.iter().cloned();
        let mut files = Vec::new();
        for (folder, is_listed) in listed.chain(own.chain([PathBuf::new()]).map(|it| (it, false))) {
            let (nested, file) = (folder.join(domain.name()).join(name), folder.join(name));
            let is_last = is_listed && file.exists();
            files.extend([nested, file].into_iter().filter(|file| file.exists()));
            if is_last {
                break;
            }
        }
        files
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
        let mut files = names
            .iter()
            .flat_map(|&name| folders.clone().map(move |folder| (name, folder.join(name))));
        if let Some((name, file)) = files.find(|(_, file)| file.symlink_metadata().is_ok()) {
            let checked =
                elf::check_skel(&file).map_err(|fault| format!("the skel {file:?} {fault}"));
            return (name, checked.map(|()| file));
        }
        let wanted = names.join(" or ");
        let fault = if path.is_empty() {
            format!(
                "the skel {wanted} is missing from the system's folders, and {} is not set: a \
                 program with several threads must set it at start-up, or name a skel folder",
                self.variable
            )
        } else if path.contains(':') {
            format!(
                "the skel {wanted} is missing from the path {path:?}, whose folders must be \
                 separated by ';', not ':'"
            )
        } else {
            format!("the skel {wanted} is missing from the path {path:?}")
        };
        (names[names.len() - 1], Err(fault))
    }
}

impl fmt::Display for SkelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={:?}", self.variable, self.folders)
    }
}
