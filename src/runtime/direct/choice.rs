//! Makes sure that the table which we read is that of the file which the DSP will load.

use std::path::{Path, PathBuf};

use super::interface::{DOMAINS_DISPATCHER, Dispatcher, Interface};
use crate::runtime::error::{Cause, LoadError};
use crate::runtime::search::{Domain, Search};
use crate::runtime::skel::{COMMON_SKEL, SkelPath, system_folders};

/// The files that FastRPC may take for a skel's name. Which one depends on its version.
///
/// They are looked for at each use, as FastRPC looks for each new DSP process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::runtime) struct SkelFiles {
    name: String,
    domain: Domain,
    system_folders: Vec<PathBuf>,
}

impl SkelFiles {
    /// Those for `name`, if the user's choices lead to them.
    pub fn of(name: &str, search: &Search, domain: Domain) -> Result<Self, LoadError> {
        if name.contains(['?', '&', '=', '/', char::REPLACEMENT_CHARACTER]) {
            return Err(Cause::BadSetting.because(format!("no URI can name the skel {name:?}")));
        }
        let start = format!("file:///{name}?{DOMAINS_DISPATCHER}&");
        if let Some(uri) = search.uri.as_ref().filter(|uri| !uri.starts_with(&start)) {
            let detail = format!("with no host library, the URI {uri:?} must start with {start:?}");
            return Err(Cause::BadSetting.because(detail));
        }
        let system_folders = system_folders(search);
        let skel = Self { name: name.to_owned(), domain, system_folders };
        let (path, files) = (SkelPath::in_force(), skel.all());
        let real = |file: &Path| file.canonicalize().ok();
        match search.named_skel() {
            Some(named) if !files.iter().any(|file| real(file) == real(&named)) => {
                let other = files.first().map_or("nothing".to_owned(), |file| format!("{file:?}"));
                Err(Cause::NoSkel.because(format!(
                    "FastRPC would load {other} in its place, since it looks for {name} in {path}, \
                     which a program with several threads must set at start-up"
                )))
            }
            _ => Ok(skel),
        }
    }

    fn all(&self) -> Vec<PathBuf> {
        SkelPath::in_force().candidates(&self.name, &self.system_folders, self.domain)
    }

    pub fn first(&self) -> Option<PathBuf> {
        self.all().into_iter().next()
    }

    /// Reads the table, which all the files must agree on.
    pub fn interface(&self) -> Result<Interface, LoadError> {
        let read = |file: &Path| {
            let fault = |fault| Cause::BadSkel.because(format!("the skel {file:?} {fault}"));
            Interface::of_file(file).map_err(fault)
        };
        let missing = || Cause::NoSkel.because("the skel is missing from FastRPC's folders");
        let files = self.all();
        let (first, others) = files.split_first().ok_or_else(missing)?;
        let interface = read(first)?;
        for other in others {
            if read(other)? != interface {
                return Err(Cause::BadSkel.because(format!(
                    "FastRPC may load {first:?} or {other:?}, which number their methods \
                     differently; remove one"
                )));
            }
        }
        if interface.dispatcher == Dispatcher::Plain && !first.ends_with(COMMON_SKEL) {
            return Err(Cause::BadSkel.because(format!(
                "the skel {first:?} is of a release that loads only under the name {COMMON_SKEL}"
            )));
        }
        Ok(interface)
    }
}
