//! What the host's files say about the way to the DSP, and about why it is closed.
//!
//! They only explain a start-up that failed. None of them prevents one, since a library may have
//! ways that these rules do not know, and SELinux may hide a file that FastRPC can reach.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hexbridge_graph::status;

use super::chips::{Chip, Generation};
use super::elf;
use super::error::{Cause, Failed, LoadError};
use super::flavour::{Flavour, Refusal, Route};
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

/// What [`status::UNABLE_TO_LOAD`] was on older firmware.
const OLD_UNABLE_TO_LOAD: i32 = -5;

pub(super) struct Board {
    pub chip: Chip,
    pub route: Route,
    /// The variable from which FastRPC takes the folders of skels, and the value that it needs.
    pub skel_path: (&'static str, OsString),
    /// The skel's file, or what is wrong with it.
    pub skel: Result<PathBuf, String>,
    /// The FastRPC device, or what is wrong with it.
    pub device: Result<PathBuf, String>,
}

impl Board {
    pub fn survey(search: &Search, library: &Path, flavour: Flavour) -> Result<Self, LoadError> {
        let chip = Chip::identify(search);
        let (uri_skel, uri_domain) = search.uri.as_deref().map(parse_uri).unwrap_or_default();
        let domain = uri_domain.or(search.domain).unwrap_or(chip.domain);
        let skel_path = skel_path(search, library)?;
        let names = match (uri_skel.or(search.skel.as_deref()), flavour) {
            (Some(name), _) => vec![name],
            (None, Flavour::Aosp | Flavour::Mace) => vec![COMMON_SKEL],
            (None, Flavour::Tflite) if chip.generation.is_some() => vec![chip.skel()],
            (None, _) => vec![chip.skel(), COMMON_SKEL],
        };
        let (name, skel) = find_skel(&names, &skel_path.1.to_string_lossy(), search, domain);
        let uri = search.uri.clone().unwrap_or_else(|| {
            let entry = "hexagon_nn_domains_skel_handle_invoke";
            format!("file:///{name}?{entry}&_modver=1.0&_dom={}", domain.name())
        });
        let uri =
            CString::new(uri).map_err(|_| Cause::BadSetting.because("the URI holds a NUL"))?;
        // AOSP's and TFLite's skels come signed.
        let unsigned = search.unsigned.unwrap_or(
            !matches!(flavour, Flavour::Aosp | Flavour::Tflite)
                && domain == Domain::Cdsp
                && chip.may_run_unsigned(),
        );
        let (route, device) = (Route { domain, uri, unsigned }, find_device(search, domain));
        Ok(Self { chip, route, skel_path, skel, device })
    }

    /// Refuses a chip that is known to be too new, unless the user has chosen a skel for it.
    pub fn check_chip(&self, search: &Search) -> Result<(), LoadError> {
        match (self.chip.generation, &search.skel, &search.uri) {
            (Some(Generation::Later), None, None) => {
                Err(Cause::ChipTooNew.because(self.chip.to_string()))
            }
            _ => Ok(()),
        }
    }

    /// Tells FastRPC where the skels are, which it takes only from the environment.
    pub fn export_skel_path(&self) {
        let (name, value) = &self.skel_path;
        if variable(name).as_ref() != Some(value) {
            // SAFETY: Rust's own readers take a lock. For C code on other threads, `Runtime::find`
            // documents that a program sets the variable beforehand, and it is then left alone.
            unsafe { std::env::set_var(name, value) };
        }
    }

    /// The likeliest cause of a failed start-up. `generation` is what FastRPC says of the DSP.
    pub fn diagnose(&self, refusal: Refusal, generation: Option<u8>) -> LoadError {
        if let Some(generation) = generation.filter(|&generation| generation >= 0x68) {
            let detail =
                format!("the DSP is Hexagon V{generation:x}, and V68 or later is out of reach");
            return Cause::ChipTooNew.because(detail);
        }
        match refusal {
            Refusal::Reload(error) => error,
            Refusal::Version { .. } => {
                Cause::VersionMismatch.because(format!("version mismatch: {refusal}"))
            }
            Refusal::ChipNotListed => Cause::ChipNotListed.because(refusal.to_string()),
            Refusal::Call(failed) => {
                let (cause, finding) = self.explain(failed);
                cause.because(format!("{finding}; {failed}"))
            }
        }
    }

    fn explain(&self, failed: Failed) -> (Cause, String) {
        let not_loaded = matches!(failed.status, status::UNABLE_TO_LOAD | OLD_UNABLE_TO_LOAD);
        match (&self.device, &self.skel) {
            // Calls before `init` got through, so neither the device nor the file is at fault.
            _ if failed.call == "init" && failed.status == status::REFUSED => {
                let finding = "the skel runs but makes no graph, as on a DSP of another generation";
                (Cause::VersionMismatch, finding.to_owned())
            }
            _ if failed.call == "op_id_to_name" && failed.status == status::REFUSED => {
                let finding = "the skel names none of its ops, as one of another release may not";
                (Cause::VersionMismatch, finding.to_owned())
            }
            _ if failed.is_transient() || failed.status == status::OUT_OF_MEMORY => {
                (Cause::NoAnswer, "the DSP does not stay up".to_owned())
            }
            (Err(fault), _) if !not_loaded => (Cause::NoDevice, fault.clone()),
            (_, Err(fault)) => (Cause::NoSkel, fault.clone()),
            (_, Ok(skel)) if not_loaded => (
                Cause::SignatureRefused,
                format!("the DSP refuses {skel:?}, most likely for its signature"),
            ),
            _ => (Cause::NoAnswer, "the device and the skel are in order".to_owned()),
        }
    }
}

/// The skel and the domain that a URI names.
fn parse_uri(uri: &str) -> (Option<&str>, Option<Domain>) {
    let skel = uri.strip_prefix("file:///").and_then(|rest| rest.split('?').next());
    let named = |domain: &Domain| {
        uri.split('&').any(|part| part.strip_prefix("_dom=") == Some(domain.name()))
    };
    (skel, [Domain::Adsp, Domain::Cdsp].into_iter().find(named))
}

/// A value that is already set stays, behind [`Search::skel_dir`].
fn skel_path(search: &Search, library: &Path) -> Result<(&'static str, OsString), LoadError> {
    // Where the newer variable is set, FastRPC ignores the older.
    let name = variable("DSP_LIBRARY_PATH").map_or("ADSP_LIBRARY_PATH", |_| "DSP_LIBRARY_PATH");
    let rest = variable(name).unwrap_or_else(|| {
        let beside = library.parent().filter(|folder| folder.is_absolute()).map(Path::to_owned);
        let folders =
            beside.into_iter().chain(SKEL_FOLDERS.map(|folder| search.system_path(folder)));
        folders.map(OsString::from).collect::<Vec<_>>().join(";".as_ref())
    });
    let Some(first) = &search.skel_dir else { return Ok((name, rest)) };
    let first = std::path::absolute(first).unwrap_or_else(|_| first.clone()).into_os_string();
    let text = first.to_string_lossy();
    if text.contains([';', '\0']) {
        return Err(
            Cause::BadSetting.because(format!("FastRPC cannot take the skel folder {first:?}"))
        );
    }
    let is_there = rest.to_string_lossy().split(';').next() == Some(&text);
    Ok((name, if is_there { rest } else { [first, rest].join(";".as_ref()) }))
}

/// The first of `names` that is there, or else the last; and its file.
fn find_skel<'a>(
    names: &[&'a str],
    path: &str,
    search: &Search,
    domain: Domain,
) -> (&'a str, Result<PathBuf, String>) {
    // FastRPC adds folders of its own to the path, and looks in the domain's subfolder first.
    let listed = path.split(';').filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folders: Vec<_> =
        listed.chain(SKEL_FOLDERS.map(|folder| search.system_path(folder))).collect();
    let folders = folders.iter().flat_map(|folder| [folder.join(domain.name()), folder.clone()]);
    let files =
        names.iter().flat_map(|&name| folders.clone().map(move |folder| (name, folder.join(name))));
    if let Some((name, file)) = { files }.find(|(_, file)| file.symlink_metadata().is_ok()) {
        let checked = elf::check_skel(&file).map_err(|fault| format!("the skel {file:?} {fault}"));
        return (name, checked.map(|()| file));
    }
    let hint =
        if path.contains(':') { ", whose folders must be separated by ';', not ':'" } else { "" };
    let fault = format!("the skel {} is missing from the path {path:?}{hint}", names.join(" or "));
    (names[names.len() - 1], Err(fault))
}

fn find_device(search: &Search, domain: Domain) -> Result<PathBuf, String> {
    let dsp = domain.name();
    // Android's kernels serve every DSP through the audio DSP's device; mainline has one each.
    let names = ["adsprpc-smd", "adsprpc-smd-secure"].map(str::to_owned).into_iter();
    let names = names.chain([
        format!("fastrpc-{dsp}"),
        format!("fastrpc-{dsp}-secure"),
        format!("{dsp}rpc-smd"),
    ]);
    let mut fault = None;
    for device in names.map(|name| search.system_path("dev").join(name)) {
        match File::open(&device) {
            Ok(_) => return Ok(device),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                fault =
                    fault.or(Some(format!("no access to the FastRPC device {device:?}: {error}")))
            }
        }
    }
    Err(fault.unwrap_or_else(|| {
        format!("there is no FastRPC device (adsprpc-smd, fastrpc-{dsp}) in /dev")
    }))
}
