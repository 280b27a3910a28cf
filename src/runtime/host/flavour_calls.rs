//! The calls that differ between flavours: start-up, shut-down, a new graph and the power vote.

use std::ffi::{c_char, c_int};

use hexbridge_graph::{Build, status};

use super::{HostLibrary, StartError};
use crate::options::Power;
use crate::runtime::calls::{COUNTER_WORDS, CallResult, Calls, GraphId, succeeded};
use crate::runtime::direct::Remote;
use crate::runtime::flavour::Flavour;
use crate::runtime::power::{HOLD_CLOCK, vote_of};

/// The only runtime that AOSP's controller was released with.
const AOSP_VERSION: i32 = Build::AOSP_VERSION.cast_signed();
/// The share of the bus, in percent, that AOSP's driver claims.
const AOSP_BUS_USAGE: c_int = 100;
/// MACE 0.13 has an `rpcmem` of its own, which works only between these two calls.
const MACE_INIT: &str = "hexnn_controller_init";
const MACE_DEINIT: &str = "hexnn_controller_deinit";

impl HostLibrary {
    /// Gives the runtime's version, if it tells one.
    pub(super) fn start_flavour(&mut self) -> Result<Option<i32>, StartError> {
        Ok(match self.library.flavour {
            Flavour::Aosp => Some(self.start_aosp()?),
            Flavour::Tflite => Some(self.start_tflite()?),
            Flavour::Mace => {
                // SAFETY: it takes no argument, and gives a status.
                self.needs_shutdown = unsafe { self.call_unprefixed(MACE_INIT) } == Some(0);
                self.check_and_configure()?
            }
            Flavour::Domains => {
                self.open_handle()?;
                self.check_and_configure()?
            }
            Flavour::Direct => {
                self.on_remote("open", |remote| remote.open(&self.config.uri))?;
                self.needs_shutdown = true;
                self.check_and_configure()?
            }
            Flavour::Plain => self.check_and_configure()?,
            Flavour::Simulator => configure(self.calls())?,
        })
    }

    pub(super) fn undo_start(&mut self) -> CallResult {
        let handle = std::mem::take(self.library.domains_handle());
        // A dead process's handle is closed too, or FastRPC would open no other.
        if self.library.flavour.takes_uri() {
            self.lost.set(None);
        }
        // SAFETY: the types are those of the flavours' headers, and `open` gave the handle.
        unsafe {
            match self.library.flavour {
                Flavour::Aosp => {
                    self.call("slow", |slow: unsafe extern "C" fn() -> c_int| slow())?
                }
                Flavour::Tflite => self.call_void("global_teardown"),
                Flavour::Mace => _ = self.call_unprefixed(MACE_DEINIT),
                Flavour::Domains => {
                    self.call("close", |close: unsafe extern "C" fn(u64) -> c_int| close(handle))?;
                }
                Flavour::Direct => self.on_remote("close", Remote::close)?,
                Flavour::Plain | Flavour::Simulator => {}
            }
        }
        Ok(())
    }

    fn check_and_configure(&self) -> CallResult<Option<i32>> {
        self.calls().check_skel_answers()?;
        configure(self.calls())
    }

    fn start_aosp(&mut self) -> Result<i32, StartError> {
        self.calls().check_skel_answers()?;
        // AOSP's own driver gives a wrong version a second chance.
        if !matches!(self.calls().version(), Ok(AOSP_VERSION)) {
            self.lost.get().map_or(Ok(()), Err)?;
            self.library.unload();
            self.load_and_choose_signing()?;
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
                self.calls().check_skel_answers().and_then(|()| self.calls().version()),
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

    fn open_handle(&mut self) -> CallResult {
        type Open = unsafe extern "C" fn(*const c_char, *mut u64) -> c_int;
        let (uri, mut handle) = (self.config.uri.as_ptr(), 0);
        // SAFETY: the type is that of the interface file; the URI ends in NUL, the handle is live.
        unsafe { self.call("open", |open: Open| open(uri, &raw mut handle)) }?;
        (*self.library.domains_handle(), self.needs_shutdown) = (handle, true);
        Ok(())
    }

    fn on_remote(&self, name: &'static str, body: impl Fn(&Remote) -> c_int) -> CallResult {
        self.calls().call(name, &mut |_| self.library.remote().map_or(status::REFUSED, &body))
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
                    self.call("set_clocks", |set: SetClocks| set(corner, HOLD_CLOCK, latency))
                }
                (false, _) => self.calls().set_powersave_level(level),
            }
        }
    }

    /// The words in an entry of `get_perfinfo`. MACE's had two more in the releases that lack
    /// `set_clocks`, which are those before 0.12.
    pub fn counter_words(&self) -> usize {
        if let Some(remote) = self.library.remote() {
            return remote.interface.counter_words;
        }
        let is_old_mace = self.library.flavour == Flavour::Mace && !self.library.has("set_clocks");
        if is_old_mace { COUNTER_WORDS + 2 } else { COUNTER_WORDS }
    }

    /// Gives the status, or `None` if the library lacks the function.
    ///
    /// # Safety
    /// The function takes nothing and gives a status.
    unsafe fn call_unprefixed(&self, name: &str) -> Option<c_int> {
        // SAFETY: the caller's promise.
        unsafe {
            self.library.symbol(name).map(|function: unsafe extern "C" fn() -> c_int| function())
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
pub fn configure(calls: Calls) -> CallResult<Option<i32>> {
    calls.config()?;
    let version = calls.version();
    succeeded(version.map(drop))?;
    Ok(version.ok())
}

fn expect_version(found: i32, expected: i32) -> Result<i32, StartError> {
    if found == expected { Ok(found) } else { Err(StartError::Version { found, expected }) }
}
