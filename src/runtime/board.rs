//! Works out how to reach a board's DSP, from its SoC, its files and the user's overrides.
//!
//! A skel or a device that seems to be missing never prevents a start-up: a library may look in
//! places that we do not know, and SELinux may hide a file that FastRPC can reach. Such findings
//! only help [`diagnosis`](super::diagnosis) to explain a start-up that has failed.

use std::ffi::CString;
use std::path::PathBuf;

use super::direct::{DOMAINS_DISPATCHER, SkelFiles};
use super::error::{Cause, LoadError};
use super::fastrpc;
use super::flavour::Flavour;
use super::host::SessionConfig;
use super::search::{Domain, Search};
use super::skel::{COMMON_SKEL, SkelPath};
use super::soc::Soc;

pub(super) struct Board {
    pub soc: Soc,
    pub config: SessionConfig,
    pub skel_path: SkelPath,
    /// The skel's file, or what is wrong with it.
    pub skel: Result<PathBuf, String>,
    /// The FastRPC device, or what is wrong with it.
    pub device: Result<PathBuf, String>,
}

impl Board {
    pub fn inspect(search: &Search, flavour: Flavour) -> Result<Self, LoadError> {
        let soc = Soc::identify(search);
        let (uri_skel, uri_domain) = search.uri.as_deref().map(parse_uri).unwrap_or_default();
        // The other flavours go by the SoC, so FastRPC must be asked about that DSP.
        let chosen = uri_domain.or(search.domain).filter(|_| flavour.takes_uri());
        let domain = chosen.unwrap_or(soc.domain);
        let skel_path = SkelPath::in_force();
        let named =
            search.named_skel().and_then(|it| Some(it.file_name()?.to_string_lossy().into_owned()));
        let names = match (uri_skel.or(search.skel.as_deref()).or(named.as_deref()), flavour) {
            (Some(name), _) => vec![name],
            (None, Flavour::Aosp | Flavour::Mace) => vec![COMMON_SKEL],
            (None, Flavour::Tflite) if soc.family.is_some() => vec![soc.skel()],
            (
                None,
                Flavour::Tflite
                | Flavour::Domains
                | Flavour::Plain
                | Flavour::Simulator
                | Flavour::Direct,
            ) => {
                vec![soc.skel(), COMMON_SKEL]
            }
        };
        let (name, skel) = skel_path.find(&names, search, domain);
        let uri = search.uri.clone().unwrap_or_else(|| {
            format!("file:///{name}?{DOMAINS_DISPATCHER}&_modver=1.0&_dom={}", domain.name())
        });
        let uri =
            CString::new(uri).map_err(|_| Cause::BadSetting.because("the URI holds a NUL"))?;
        // AOSP's and TFLite's skels come signed.
        let unsigned = search.unsigned.unwrap_or(
            !matches!(flavour, Flavour::Aosp | Flavour::Tflite)
                && domain == Domain::Cdsp
                && soc.may_run_unsigned(),
        );
        let is_direct = flavour == Flavour::Direct;
        let skel_files = is_direct.then(|| SkelFiles::of(name, search, domain)).transpose()?;
        let config =
            SessionConfig { domain, uri, skel_files: skel_files.unwrap_or_default(), unsigned };
        let device = fastrpc::find_device(search, domain);
        Ok(Self { soc, config, skel_path, skel, device })
    }

    /// Refuses a chip that is known to be too new, unless the user has chosen a skel for it.
    pub fn check_chip(&self, search: &Search) -> Result<(), LoadError> {
        match (self.soc.is_too_new(), &search.skel, &search.uri) {
            (true, None, None) => Err(Cause::ChipTooNew.because(self.soc.to_string())),
            _ => Ok(()),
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
