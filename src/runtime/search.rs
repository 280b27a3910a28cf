//! Where a runtime is looked for, and what a user can override.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hexbridge_graph::Chip;

use super::error::{Cause, LoadError};
use super::skel::{SKEL_NAMES, SkelPath};
use super::{elf, fastrpc, loader};
use crate::error::Error;

/// Within one folder, the flavour that allows the most comes first.
const LIBRARY_NAMES: [&str; 4] = [
    "libhexagon_nn_stub.so",
    "libhexagon_interface.so",
    "libhexagon_controller.so",
    "libhexagon_nn_controller.so",
];

#[cfg(target_pointer_width = "64")]
const SYSTEM_FOLDERS: [&str; 8] = [
    "vendor/lib64",
    "odm/lib64",
    "system/vendor/lib64",
    "system/lib64",
    "usr/local/lib",
    "usr/lib/aarch64-linux-gnu",
    "usr/lib64",
    "usr/lib",
];
#[cfg(not(target_pointer_width = "64"))]
const SYSTEM_FOLDERS: [&str; 7] = [
    "vendor/lib",
    "odm/lib",
    "system/vendor/lib",
    "system/lib",
    "usr/local/lib",
    "usr/lib/arm-linux-gnueabihf",
    "usr/lib",
];

/// One of a chip's DSPs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// The audio DSP, which has the vector units on the Snapdragon 820, 821 and 835.
    Adsp,
    /// The compute DSP.
    #[default]
    Cdsp,
}

impl Domain {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Adsp => "adsp",
            Self::Cdsp => "cdsp",
        }
    }

    /// FastRPC's number for it.
    pub(super) fn id(self) -> u32 {
        match self {
            Self::Adsp => 0,
            Self::Cdsp => 3,
        }
    }
}

/// Overrides for [`Runtime::find`](crate::Runtime::find). What is not set is worked out from the
/// chip and from the files that are there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    pub(super) library: Option<PathBuf>,
    pub(super) skel_dir: Option<PathBuf>,
    pub(super) skel: Option<String>,
    pub(super) domain: Option<Domain>,
    pub(super) uri: Option<String>,
    pub(super) unsigned: Option<bool>,
    pub(super) chip: Option<Chip>,
    pub(super) may_set_environment: bool,
    root: Option<PathBuf>,
}

impl Search {
    /// The overrides in the environment. Each method names its variable; an empty one is not set.
    pub fn from_env() -> Result<Self, Error> {
        let domains = [("adsp", Domain::Adsp), ("cdsp", Domain::Cdsp)];
        let switches = [("1", true), ("0", false), ("true", true), ("false", false)];
        Ok(Self {
            library: variable("HEXBRIDGE_RUNTIME").map(PathBuf::from),
            skel_dir: variable("HEXBRIDGE_SKEL_DIR").map(PathBuf::from),
            skel: text("HEXBRIDGE_SKEL"),
            domain: choice("HEXBRIDGE_DOMAIN", &domains)?,
            uri: text("HEXBRIDGE_URI"),
            unsigned: choice("HEXBRIDGE_UNSIGNED", &switches)?,
            chip: None,
            may_set_environment: false,
            root: variable("HEXBRIDGE_ROOT").map(PathBuf::from),
        })
    }

    /// The host library, or a skel to call without one (`HEXBRIDGE_RUNTIME`). A bare file name is
    /// left to the system's loader, which does not look in the current folder.
    pub fn library(self, path: impl Into<PathBuf>) -> Self {
        Self { library: Some(path.into()), ..self }
    }

    /// The chip to simulate if no library is found. A library's own chip is found by itself.
    pub fn chip(self, chip: Chip) -> Self {
        Self { chip: Some(chip), ..self }
    }

    /// A folder to put first in `ADSP_LIBRARY_PATH` (`HEXBRIDGE_SKEL_DIR`). This asks a load to
    /// set that variable, so C code on other threads must not use the environment meanwhile.
    pub fn skel_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { skel_dir: Some(folder.into()), ..self }
    }

    /// Lets a load set `ADSP_LIBRARY_PATH` in a program with several threads, so that a skel is
    /// found beside its library.
    ///
    /// # Safety
    /// While a runtime is loaded with the result, other threads may use the environment only
    /// through [`mod@std::env`].
    pub unsafe fn may_set_environment(self) -> Self {
        Self { may_set_environment: true, ..self }
    }

    /// Sets now, on this thread, what [`Self::may_set_environment`] lets a load set.
    ///
    /// # Safety
    /// Meanwhile other threads may use the environment only through [`mod@std::env`].
    #[doc(hidden)]
    pub unsafe fn export_skel_path(&self) -> Result<(), crate::Error> {
        if self.is_on_a_host_without_library() {
            return Ok(());
        }
        Ok(super::connect::export_skel_path(&Self { may_set_environment: true, ..self.clone() })?)
    }

    /// The file name of the skel (`HEXBRIDGE_SKEL`). Of host libraries, only a domains stub takes it.
    pub fn skel(self, name: impl Into<String>) -> Self {
        Self { skel: Some(name.into()), ..self }
    }

    /// The DSP (`HEXBRIDGE_DOMAIN`: `adsp` or `cdsp`). Of host libraries, only a domains stub takes it.
    pub fn domain(self, domain: Domain) -> Self {
        Self { domain: Some(domain), ..self }
    }

    /// The whole URI to open, with its skel and domain (`HEXBRIDGE_URI`).
    pub fn uri(self, uri: impl Into<String>) -> Self {
        Self { uri: Some(uri.into()), ..self }
    }

    /// Whether to ask for a DSP process that loads unsigned skels (`HEXBRIDGE_UNSIGNED`: 1 or 0).
    pub fn unsigned(self, unsigned: bool) -> Self {
        Self { unsigned: Some(unsigned), ..self }
    }

    /// A folder that stands for `/` wherever the search looks at `/sys`, `/dev` and the system's
    /// library folders (`HEXBRIDGE_ROOT`).
    pub fn root(self, folder: impl Into<PathBuf>) -> Self {
        Self { root: Some(folder.into()), ..self }
    }

    /// A path of the system, given without its leading slash.
    pub(super) fn system_path(&self, path: &str) -> PathBuf {
        self.root.as_deref().unwrap_or(Path::new("/")).join(path)
    }

    /// The library that is named, or else the first that is found. This may load one.
    pub(super) fn locate(&self) -> Option<PathBuf> {
        // An app's own libraries, and those that it may share, are open to it only by name.
        let by_name = || {
            let mut names = LIBRARY_NAMES.map(PathBuf::from).into_iter();
            let asks_loader = cfg!(target_os = "android") && self.root.is_none();
            names.find(|name| asks_loader && loader::accepts(name))
        };
        let names = LIBRARY_NAMES.map(Path::new);
        (self.resolved().library.or_else(|| first_file(&own_folders(), &names)))
            .or_else(by_name)
            .or_else(|| first_file(&self.system_folders(), &names))
    }

    /// This search, with a path to a library that exists made absolute and free of links.
    pub(super) fn resolved(&self) -> Self {
        let path = self.library.as_ref().filter(|name| !loader::is_bare_name(name));
        let file = path.and_then(|path| path.canonicalize().ok());
        Self { library: file.or_else(|| self.library.clone()), ..self.clone() }
    }

    /// The file that the library most likely is, without asking the loader.
    fn likely_file(&self) -> Option<PathBuf> {
        match self.resolved().library {
            Some(name) if loader::is_bare_name(&name) => first_file(&self.folders(), &[&name]),
            Some(path) => Some(path),
            None => first_file(&self.folders(), &LIBRARY_NAMES.map(Path::new)),
        }
    }

    /// The skel that is named in place of a library. Its links are kept, since FastRPC goes by name.
    pub(super) fn named_skel(&self) -> Option<PathBuf> {
        let is_skel = |path: &&PathBuf| !loader::is_bare_name(path) && elf::is_for_hexagon(path);
        std::path::absolute(self.library.as_ref().filter(is_skel)?).ok()
    }

    /// The library's folder, or with no library the first of the program's own that has a skel.
    pub(super) fn runtime_folder(&self) -> Option<PathBuf> {
        let has_skel = |folder: &PathBuf| SKEL_NAMES.iter().any(|name| folder.join(name).exists());
        let folder = match self.likely_file() {
            Some(file) => file.parent()?.to_owned(),
            None => own_folders().into_iter().find(has_skel)?,
        };
        Some(folder).filter(|folder| folder.is_absolute())
    }

    /// The library as the user named it, or else as it was found.
    pub(crate) fn library_for_errors(&self) -> Option<PathBuf> {
        self.library.clone().or_else(|| self.likely_file())
    }

    /// Whether there is neither a library nor a DSP, so that the simulator may stand in.
    pub(super) fn is_on_a_host_without_library(&self) -> bool {
        !cfg!(target_os = "android")
            && self.library_for_errors().is_none()
            && fastrpc::any_device(self).is_none()
    }

    fn system_folders(&self) -> Vec<PathBuf> {
        SYSTEM_FOLDERS.map(|folder| self.system_path(folder)).into()
    }

    pub(super) fn folders(&self) -> Vec<PathBuf> {
        [own_folders(), self.system_folders()].concat()
    }

    pub(super) fn nothing_found(&self) -> LoadError {
        let dsp = fastrpc::any_device(self).map(|device| format!(" for the DSP at {device:?}"));
        Cause::NoLibrary.because(format!(
            "no library was found{}: none of {} is in {:?}, and no skel is in {}",
            dsp.unwrap_or_default(),
            LIBRARY_NAMES.join(", "),
            self.folders(),
            SkelPath::in_force()
        ))
    }
}

/// The first of `names` in the first folder that has any, with links resolved.
fn first_file(folders: &[PathBuf], names: &[&Path]) -> Option<PathBuf> {
    let mut paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())?.canonicalize().ok()
}

/// The program's folder, and those of `LD_LIBRARY_PATH`.
fn own_folders() -> Vec<PathBuf> {
    let beside = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let listed = variable("LD_LIBRARY_PATH").unwrap_or_default();
    beside.into_iter().chain(env::split_paths(&listed).filter(|path| *path != *"")).collect()
}

pub(super) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn text(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().trim().to_owned())
}

fn choice<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<Option<T>, LoadError> {
    let Some(given) = text(name) else { return Ok(None) };
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&given));
    chosen.map(|&(_, value)| Some(value)).ok_or_else(|| {
        let (first, second) = (choices[0].0, choices[1].0);
        Cause::BadSetting.because(format!("{name} is {given:?}; expected {first} or {second}"))
    })
}
