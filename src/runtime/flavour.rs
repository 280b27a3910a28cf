//! The kinds of host library, and the order in which each is started and shut down.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::fmt;

use hexbridge_graph::status;

use super::calls::{CallResult, Calls, GraphId, succeeded};
use super::error::{FailedCall, LoadError};
use super::fastrpc;
use super::library::Library;
use super::search::Domain;
use crate::options::Power;

/// The only runtime that AOSP's controller was released with.
const AOSP_VERSION: i32 = 92;
/// The share of the bus, in percent, that AOSP's driver claims.
const AOSP_BUS_USAGE: c_int = 100;
const MACE_UNSIGNED_REQUEST: &str = "hexnn_controller_request_unsigned_pd";
/// `NN_DCVS_DISABLE`: the clock stays where it is voted, as with `set_powersave_level`.
const FIXED_CLOCK: c_int = 2;
const WITHDRAWN_LEVEL: u32 = 0x7FFF_FFFF;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavour {
    Domains,
    Tflite,
    Mace,
    Aosp,
    /// The functions of `hexagon_nn.h` and no more: a build of Qualcomm's sources.
    Plain,
    Simulator,
}

impl Flavour {
    pub fn of(exports: &dyn Fn(&str) -> bool) -> Self {
        let marker = hexbridge_stub::MARKER_SYMBOL.to_str().unwrap_or_default();
        // A library with plain functions may be a wrapper that also exports the domain calls it makes.
        let markers: [(Self, &[&str]); 6] = [
            (Self::Aosp, &["hexagon_nn_controller_init", "hexagon_nn_controller_prepare"]),
            (Self::Tflite, &["hexagon_nn_global_init", "hexagon_nn_hexagon_interface_version"]),
            (Self::Mace, &["hexagon_nn_set_clocks", MACE_UNSIGNED_REQUEST]),
            (Self::Domains, &["hexagon_nn_domains_open"]),
            (Self::Simulator, &[marker]),
            (Self::Plain, &["hexagon_nn_init"]),
        ];
        let marked =
            markers.iter().find(|(_, symbols)| symbols.iter().any(|symbol| exports(symbol)));
        let unmarked = if exports("hexagon_nn_domains_init") { Self::Domains } else { Self::Plain };
        marked.map_or(unmarked, |&(flavour, _)| flavour)
    }

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Aosp => "hexagon_nn_controller_",
            Self::Domains => "hexagon_nn_domains_",
            Self::Tflite | Self::Mace | Self::Plain | Self::Simulator => "hexagon_nn_",
        }
    }

    /// The functions without which it cannot be started and shut down.
    pub fn required(self) -> &'static [&'static str] {
        match self {
            Self::Aosp => &["version"],
            Self::Tflite => &["global_init", "global_teardown", "version"],
            Self::Domains => &["open", "close"],
            Self::Mace | Self::Plain | Self::Simulator => &[],
        }
    }
}

impl fmt::Display for Flavour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Domains => "a vendor image's domains stub",
            Self::Tflite => "TFLite's interface library",
            Self::Mace => "MACE's controller",
            Self::Aosp => "AOSP's controller",
            Self::Plain => "plain hexagon_nn",
            Self::Simulator => "the simulator, not a DSP",
        })
    }
}

/// How to open a DSP process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct SessionConfig {
    pub domain: Domain,
    /// Only the domains flavour takes one; the others have their own.
    pub uri: CString,
    pub unsigned: bool,
}

/// What a start-up learned.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StartupInfo {
    pub version: Option<i32>,
    /// The status of the request for an unsigned process, if one was made.
    pub unsigned: Option<c_int>,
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
    pub lost: Cell<Option<FailedCall>>,
    /// Whether `boost`, `global_init` or `open` has been called and must still be undone.
    needs_shutdown: bool,
    started_before: bool,
}

impl HostLibrary {
    pub fn new(library: Library) -> Self {
        let (config, lost) = Default::default();
        Self { library, config, lost, needs_shutdown: false, started_before: false }
    }

    pub fn calls(&self) -> Calls<'_> {
        self.library.calls(&self.lost)
    }

    /// Opens a DSP process. Whether or not it fails, [`Self::stop`] comes before the next start.
    pub fn start(&mut self) -> Result<StartupInfo, StartError> {
        let flavour = self.library.flavour;
        if std::mem::replace(&mut self.started_before, true) && flavour == Flavour::Aosp {
            self.reload()?;
        }
        let unsigned = if self.config.unsigned { self.request_unsigned() } else { None };
        let version = match flavour {
            Flavour::Aosp => Some(self.start_aosp()?),
            Flavour::Tflite => Some(self.start_tflite()?),
            Flavour::Domains => self.open_session().and_then(|()| configure(self.calls()))?,
            Flavour::Mace | Flavour::Plain | Flavour::Simulator => configure(self.calls())?,
        };
        Ok(StartupInfo { version, unsigned })
    }

    /// Closes the DSP process, as far as the flavour can. Its graphs and its vote are gone by now.
    pub fn stop(&mut self) {
        if std::mem::take(&mut self.needs_shutdown) {
            let session = std::mem::take(self.library.session());
            // SAFETY: the types are those of the flavours' headers, and the session is open.
            let result = unsafe {
                match self.library.flavour {
                    Flavour::Aosp => {
                        self.call("slow", |slow: unsafe extern "C" fn() -> c_int| slow())
                    }
                    // A dead process is closed too, or FastRPC would open no other.
                    Flavour::Tflite => {
                        self.call_void("global_teardown");
                        Ok(())
                    }
                    Flavour::Mace | Flavour::Plain | Flavour::Simulator => Ok(()),
                    Flavour::Domains => {
                        self.lost.set(None);
                        self.call("close", |close: unsafe extern "C" fn(u64) -> c_int| {
                            close(session)
                        })
                    }
                }
            };
            result.unwrap_or_else(|failed| log::debug!("{failed}"));
        }
        self.lost.set(None);
    }

    fn start_aosp(&mut self) -> Result<i32, StartError> {
        if !matches!(self.calls().version(), Ok(AOSP_VERSION)) {
            self.reload()?;
            expect_version(self.calls().version()?, AOSP_VERSION)?;
        }
        self.calls().config()?;
        // SAFETY: the type is that of the controller's header.
        self.needs_shutdown = succeeded(unsafe {
            self.call("boost", |boost: unsafe extern "C" fn(c_int) -> c_int| boost(AOSP_BUS_USAGE))
        })?;
        Ok(AOSP_VERSION)
    }

    fn start_tflite(&mut self) -> Result<i32, StartError> {
        // SAFETY: it takes and gives nothing.
        unsafe { self.call_void("global_init") };
        self.needs_shutdown = true;
        // SAFETY: the types are those of the interface's header, and neither takes an argument.
        let (expected, version, supported) = unsafe {
            let expected = self.library.function("hexagon_interface_version");
            let supported = self.library.function("is_device_supported");
            (
                expected.map(|ask: unsafe extern "C" fn() -> c_int| ask()),
                self.calls().version(),
                supported.is_none_or(|ask: unsafe extern "C" fn() -> bool| ask()),
            )
        };
        // On a chip that it does not list, every call fails, so this is the better reason.
        if !supported && self.lost.get().is_none() {
            return Err(StartError::ChipNotListed);
        }
        let version = version?;
        expect_version(version, expected.unwrap_or(version))
    }

    fn open_session(&mut self) -> CallResult {
        type Open = unsafe extern "C" fn(*const c_char, *mut u64) -> c_int;
        let (uri, mut session) = (self.config.uri.as_ptr(), 0);
        // SAFETY: the type is that of the interface file; the URI ends in NUL, the handle is live.
        unsafe { self.call("open", |open: Open| open(uri, &raw mut session)) }?;
        (*self.library.session(), self.needs_shutdown) = (session, true);
        Ok(())
    }

    fn reload(&mut self) -> Result<(), StartError> {
        self.lost.set(None);
        self.library.reload().map_err(StartError::Reload)
    }

    fn request_unsigned(&self) -> Option<c_int> {
        // SAFETY: the type is that of MACE's header, and it takes no argument.
        let own = unsafe {
            self.library
                .symbol(MACE_UNSIGNED_REQUEST)
                .map(|ask: unsafe extern "C" fn() -> c_int| ask())
        };
        own.or_else(|| fastrpc::request_unsigned(&self.library, self.config.domain))
    }

    /// The calls that come before a graph's first node.
    pub fn begin_graph(&self) -> CallResult<GraphId> {
        let (calls, flavour) = (self.calls(), self.library.flavour);
        if flavour == Flavour::Tflite {
            calls.config()?;
        }
        let graph = calls.init()?;
        if matches!(flavour, Flavour::Aosp | Flavour::Tflite) {
            succeeded(calls.set_debug_level(graph, 0)).inspect_err(|_| calls.teardown(graph))?;
        }
        Ok(graph)
    }

    /// [`Power::System`] withdraws the vote.
    pub fn vote(&self, power: Power) -> CallResult {
        type SetClocks = unsafe extern "C" fn(c_int, c_int, u32) -> c_int;
        let (level, corner, latency) = vote_of(power);
        // SAFETY: the types are those of MACE's header, and neither takes a pointer.
        unsafe {
            match (self.library.has("set_clocks") && self.library.has("remove_clocks"), power) {
                (true, Power::System) => {
                    self.call("remove_clocks", |remove: unsafe extern "C" fn() -> c_int| remove())
                }
                (true, _) => {
                    self.call("set_clocks", |set: SetClocks| set(corner, FIXED_CLOCK, latency))
                }
                (false, _) => self.calls().set_powersave_level(level),
            }
        }
    }

    /// The words in an entry of `get_perfinfo`. MACE's had two more until `get_nodetype` took over.
    pub fn counter_words(&self) -> usize {
        if self.library.flavour == Flavour::Mace && !self.library.has("get_nodetype") {
            6
        } else {
            4
        }
    }

    /// Has `body` call a function outside the table. One that is absent refuses.
    ///
    /// # Safety
    /// `F` is the function's type.
    unsafe fn call<F: Copy>(
        &self,
        name: &'static str,
        mut body: impl FnMut(F) -> c_int,
    ) -> CallResult {
        // SAFETY: the caller's promise.
        let function = unsafe { self.library.function(name) };
        self.calls().call(name, &mut |_| function.map_or(status::REFUSED, &mut body))
    }

    /// # Safety
    /// The function takes and gives nothing.
    unsafe fn call_void(&self, name: &str) {
        // SAFETY: the caller's promise.
        unsafe { self.library.function(name).map(|function: unsafe extern "C" fn()| function()) };
    }
}

/// The start-up of a runtime whose version needs no check. Gives that version, if it tells.
pub(super) fn configure(calls: Calls) -> CallResult<Option<i32>> {
    calls.config()?;
    let version = calls.version();
    succeeded(version.map(drop))?;
    Ok(version.ok())
}

/// The level for `set_powersave_level`; MACE's corner; and the wake-up latency, in microseconds,
/// that the runtime gives to that level.
pub(super) fn vote_of(power: Power) -> (u32, c_int, u32) {
    match power {
        Power::Turbo => (0, 1, 100),
        Power::NominalPlus => (51, 2, 100),
        Power::Nominal => (102, 3, 100),
        Power::SvsPlus => (153, 4, 500),
        Power::Svs => (204, 5, 1000),
        Power::Svs2 => (255, 6, 1000),
        Power::System => (WITHDRAWN_LEVEL, 0, 0),
    }
}

fn expect_version(found: i32, expected: i32) -> Result<i32, StartError> {
    if found == expected { Ok(found) } else { Err(StartError::Version { found, expected }) }
}
