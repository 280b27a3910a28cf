//! Starts a host library, shuts it down, and replaces its DSP process.
//!
//! Only with a domains stub, or with no library, can we close the FastRPC handle. The others open one
//! at their first call and keep it until they are unloaded, so a new DSP process takes a reload.

mod flavour_calls;

use std::cell::Cell;
use std::ffi::{CString, c_int};
use std::fmt;

pub(super) use self::flavour_calls::configure;
use super::calls::Calls;
use super::direct::SkelFiles;
use super::error::LoadError;
use super::failure::FailedCall;
use super::fastrpc;
use super::flavour::Flavour;
use super::library::Library;
use super::search::Domain;

/// How to open a DSP process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct SessionConfig {
    pub domain: Domain,
    /// For the flavours that [take one](Flavour::takes_uri); the others have their own.
    pub uri: CString,
    /// Only for the direct flavour.
    pub skel_files: SkelFiles,
    pub unsigned: bool,
}

/// The kind of DSP process that a start-up got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Signing {
    #[default]
    Signed,
    Unsigned,
    /// The request for an unsigned one gave this status, or FastRPC takes none.
    RequestFailed(Option<c_int>),
    /// An unsigned one was granted, and the runtime did not start in it.
    FellBack,
}

impl fmt::Display for Signing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed => f.write_str("signed"),
            Self::Unsigned => f.write_str("unsigned, on request"),
            Self::RequestFailed(None) => {
                f.write_str("signed, since this system takes no request for an unsigned one")
            }
            Self::RequestFailed(Some(status)) => {
                write!(f, "signed; the request for an unsigned one gave status {status}")
            }
            Self::FellBack => f.write_str("signed, since an unsigned one did not open"),
        }
    }
}

/// How much a shut-down gives up, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shutdown {
    /// Only what the start-up took. The library stays loaded for its next user.
    Orderly,
    /// The library too, with any handle that it holds.
    Unload,
    /// The FastRPC session too. This ends the DSP process for all of the program.
    EndSession,
}

/// Why a dead DSP process could not be replaced.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("something else in this program keeps the library loaded, with its old handle")]
    LibraryStaysLoaded,
    #[error("this system's FastRPC can neither close its session nor be unloaded")]
    SessionStaysOpen,
}

/// Why a start-up failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum StartError {
    #[error("{0}")]
    Call(FailedCall),
    #[error(
        "the skel has version {found} ({found:#x}), but the library is for {expected} ({expected:#x})"
    )]
    Version { found: i32, expected: i32 },
    #[error("the library does not support this chip")]
    ChipNotListed,
    #[error("{}", .0.detail)]
    Reload(LoadError),
    #[error("an earlier DSP process is gone, and {0}")]
    Obstructed(Obstacle),
}

impl From<FailedCall> for StartError {
    fn from(failed: FailedCall) -> Self {
        Self::Call(failed)
    }
}

/// A library, with what must be undone when it is shut down.
pub(super) struct HostLibrary {
    pub library: Library,
    pub config: SessionConfig,
    pub signing: Signing,
    pub lost: Cell<Option<FailedCall>>,
    /// Whether the flavour's start-up has taken something that its shut-down must give back.
    needs_shutdown: bool,
    /// Whether FastRPC may still hold a request of ours for unsigned processes.
    has_requested_unsigned: bool,
    has_ever_started: bool,
    /// What the last attempt to end the session left behind.
    obstacle: Option<Obstacle>,
}

impl HostLibrary {
    pub fn new(library: Library) -> Self {
        Self {
            library,
            config: SessionConfig::default(),
            signing: Signing::default(),
            lost: Cell::default(),
            needs_shutdown: false,
            has_requested_unsigned: false,
            has_ever_started: false,
            obstacle: None,
        }
    }

    pub fn calls(&self) -> Calls<'_> {
        self.library.calls(&self.lost)
    }

    /// Opens a DSP process, and gives the runtime's version if it tells one. Whether or not it
    /// fails, [`Self::stop`] comes before the next start.
    pub fn start(&mut self) -> Result<Option<i32>, StartError> {
        self.load_and_choose_signing()?;
        let version = self.start_flavour()?;
        (self.has_ever_started, self.obstacle) = (true, None);
        Ok(version)
    }

    fn load(&mut self) -> Result<(), StartError> {
        if self.library.flavour == Flavour::Direct {
            return self.load_skel().map_err(StartError::Reload);
        }
        self.library.load().map_err(StartError::Reload)?;
        // TFLite's library does not link to FastRPC, so none of its functions is found through it.
        if self.library.flavour == Flavour::Tflite {
            self.library.attach_fastrpc(fastrpc::open_by_name(self.config.domain).ok());
        }
        Ok(())
    }

    /// Reads the table for each start, since each new DSP process loads the file again.
    fn load_skel(&mut self) -> Result<(), LoadError> {
        let (interface, domain) = (self.config.skel_files.interface()?, self.config.domain);
        // An earlier user may have left us with the other DSP's FastRPC.
        if !fastrpc::is_loaded(domain) {
            self.library.unload();
        }
        self.library.attach_skel(interface, fastrpc::open_by_name(domain)?)
    }

    /// Loads the library if need be, and chooses the kind of process before any call opens one.
    fn load_and_choose_signing(&mut self) -> Result<(), StartError> {
        self.load()?;
        let SessionConfig { domain, unsigned, .. } = self.config;
        if unsigned && self.signing != Signing::FellBack {
            self.has_requested_unsigned = true;
            self.signing = match fastrpc::request_unsigned(&self.library, domain, true) {
                Some(0) => Signing::Unsigned,
                status => Signing::RequestFailed(status),
            };
        } else if self.has_requested_unsigned {
            self.has_requested_unsigned =
                fastrpc::request_unsigned(&self.library, domain, false) != Some(0);
        }
        Ok(())
    }

    /// After a failed start in an unsigned process, ends that and asks for signed ones from now on.
    /// Says whether that leaves something new to try.
    pub fn fall_back_on_signed(&mut self) -> bool {
        let was_unsigned = self.signing == Signing::Unsigned && self.load().is_ok();
        if was_unsigned {
            self.signing = Signing::FellBack;
            self.stop(Shutdown::EndSession);
        }
        was_unsigned
    }

    /// Shuts the library down. Its graphs, its vote and its shared memory are gone by now.
    pub fn stop(&mut self, shutdown: Shutdown) {
        if std::mem::take(&mut self.needs_shutdown) {
            self.undo_start().unwrap_or_else(|failed| log::debug!("{failed}"));
        }
        self.lost.set(None);
        // The simulator needs no reload, and its threads would not survive one.
        if self.library.flavour == Flavour::Simulator {
            // SAFETY: the type is that of `hexagon_nn.h`.
            let new_process =
                unsafe { self.library.symbol::<extern "C" fn()>("hexagon_stub_new_process") };
            if let (Shutdown::EndSession, Some(new_process)) = (shutdown, new_process) {
                new_process();
            }
            return;
        }
        match shutdown {
            Shutdown::Orderly => {}
            Shutdown::Unload => self.library.unload(),
            Shutdown::EndSession => self.end_session(),
        }
    }

    /// A session ends on request, with a domains stub's last handle, or when FastRPC is unloaded.
    /// Even a domains stub is unloaded: it may list graphs of the old process, whose ids will recur.
    fn end_session(&mut self) {
        let domain = self.config.domain;
        let is_closed = fastrpc::close_session(&self.library, domain)
            || self.library.flavour == Flavour::Domains
            || self.library.remote().is_some_and(|remote| remote.interface.close_ends_session());
        self.library.unload();
        self.obstacle = if self.library.is_still_loaded() {
            Some(Obstacle::LibraryStaysLoaded)
        } else if !is_closed && fastrpc::is_loaded(domain) {
            Some(Obstacle::SessionStaysOpen)
        } else {
            None
        };
    }

    /// Puts a failed start down to the remains of a session that once worked, if there are any.
    pub fn blame_obstacle(&self, error: StartError) -> StartError {
        match (self.obstacle, &error) {
            // A domains stub opens a new handle each time, so its old state is not the cause.
            (_, StartError::Call(FailedCall { call: "open", .. }))
                if self.library.flavour == Flavour::Domains =>
            {
                error
            }
            (Some(obstacle), StartError::Call(_)) if self.has_ever_started => {
                StartError::Obstructed(obstacle)
            }
            _ => error,
        }
    }

    /// The DSP's generation, by FastRPC's word.
    pub fn generation(&mut self) -> Option<u8> {
        self.load().ok()?;
        fastrpc::generation(&self.library, self.config.domain)
    }
}
