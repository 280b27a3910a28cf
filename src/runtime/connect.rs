//! Loads a library and starts its runtime, for ordinary loads and for the doctor alike.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hexbridge_graph::{Build, Chip, Op};
use hexbridge_stub::Simulator;

use super::backend::Backend;
use super::board::Board;
use super::diagnosis::diagnose;
use super::direct::SkelFiles;
use super::error::{Cause, LoadError, RuntimeError};
use super::flavour::Flavour;
use super::host::{HostLibrary, Signing};
use super::library::Library;
use super::process::DspProcess;
use super::queue::{DspQueue, JobError, Lease};
use super::search::Search;
use super::skel::SkelPath;
use super::soc::Soc;
use super::waiting::Timeouts;
use super::{Runtime, elf, fork, loader, probe};
use crate::lower::Target;

/// Receives each finding of a start-up: its subject, such as `skel`, and a line about it.
pub(crate) type Reporter<'a> = &'a mut dyn FnMut(&'static str, String);

/// A library's state belongs to the program, so each has one entry. Entries are never removed:
/// that a prepare has failed must be remembered after the last user has gone.
static LIBRARIES: Mutex<BTreeMap<PathBuf, Arc<DspQueue>>> = Mutex::new(BTreeMap::new());

/// A runtime that has started.
#[derive(Clone)]
pub(super) struct Connection {
    pub lease: Lease,
    pub target: Target,
    pub flavour: Flavour,
    pub is_built_in: bool,
    /// Whether its FastRPC can be told of a caller's dma-buf.
    pub takes_buffers: bool,
}

pub(super) enum NotConnected {
    /// A call that missed its deadline has the DSP.
    Busy,
    Failed(LoadError),
}

impl From<LoadError> for NotConnected {
    fn from(error: LoadError) -> Self {
        Self::Failed(error)
    }
}

impl Connection {
    pub fn built_in(build: Build) -> Self {
        let mut process = DspProcess::new(Backend::built_in(Simulator::of(build).into()));
        process.open().expect("a new simulator has no faults to refuse a call with");
        let target = target_of(&process, Some(build.chip));
        let lease = Lease::new(DspQueue::new(process));
        Self { lease, target, flavour: Flavour::Simulator, is_built_in: true, takes_buffers: false }
    }
}

fn target_of(process: &DspProcess, chip: Option<Chip>) -> Target {
    let version = process.version.map_or(0, |version| version as u32);
    Target::new(chip, version, |op| process.op_ids.contains_key(&op))
}

fn any_library(test: fn(&DspQueue) -> bool) -> bool {
    fork::with_locked(&LIBRARIES, |libraries| libraries.values().any(|queue| test(queue)))
}

/// Tells FastRPC where skels are, unless a runtime in use must find its own again after a restart.
pub(super) fn export_skel_path(search: &Search) -> Result<(), LoadError> {
    let is_in_use = any_library(|queue| queue.is_vendors() && queue.is_leased());
    if is_in_use { Ok(()) } else { SkelPath::export(search) }
}

/// Starts the runtime that `search` names or finds. `grace_period` limits the wait for a late call.
pub(super) fn connect(
    search: &Search,
    grace_period: Duration,
    note: Reporter,
) -> Result<Connection, NotConnected> {
    let soc = Soc::identify(search);
    if let Some(board) = &soc.board {
        note("board", board.escape_debug().to_string());
    }
    note("chip", soc.to_string());
    start(choose(search, note)?, search, grace_period, note)
}

/// A usable library, or else the direct flavour on a skel.
fn choose(search: &Search, note: Reporter) -> Result<Arc<DspQueue>, LoadError> {
    let skel_files = || {
        let board = Board::inspect(search, Flavour::Direct)?;
        board.check_chip(search).map(|()| board.config.skel_files)
    };
    let Some(path) = search.locate().filter(|_| search.named_skel().is_none()) else {
        let files = skel_files()?;
        let skel = files.first().ok_or_else(|| search.nothing_found())?;
        note("library", "none, since a skel is enough".to_owned());
        return Ok(direct_entry(&skel));
    };
    note("library", format!("{path:?}"));
    load(&path).or_else(|error| {
        // A name that is mistyped, or is no runtime's, must not go unnoticed.
        let is_foreign = matches!(error.cause, Cause::WrongArchitecture | Cause::MissingDependency);
        let files = skel_files().ok().filter(|_| is_foreign || search.library.is_none());
        let usable = files.as_ref().filter(|files| files.interface().is_ok());
        let Some(skel) = usable.and_then(SkelFiles::first) else { return Err(error) };
        log::warn!("calling the skel {skel:?} without the library {path:?}: {}", error.detail);
        note("library", format!("left out, since a skel is enough and {}", error.detail));
        Ok(direct_entry(&skel))
    })
}

/// The skel's entry in [`LIBRARIES`].
fn direct_entry(skel: &Path) -> Arc<DspQueue> {
    let file = skel.canonicalize().unwrap_or_else(|_| skel.to_owned());
    let new = DspQueue::new(DspProcess::new(Backend::of(Library::direct(&file))));
    fork::with_locked(&LIBRARIES, |libraries| Arc::clone(libraries.entry(file).or_insert(new)))
}

/// The library's entry in [`LIBRARIES`], which is not locked during a load: an initializer may hang.
fn load(path: &Path) -> Result<Arc<DspQueue>, LoadError> {
    if let Some(queue) = fork::with_locked(&LIBRARIES, |libraries| libraries.get(path).cloned()) {
        return Ok(queue);
    }
    if !loader::is_bare_name(path) {
        elf::check_library(path)?;
    }
    let library = Library::open(path)?;
    // The loader may have taken a bare name for a file that is in use under its path.
    let file = library.file().unwrap_or_else(|| path.to_owned());
    let new = DspQueue::new(DspProcess::new(Backend::of(library)));
    Ok(fork::with_locked(&LIBRARIES, |libraries| {
        let queue = Arc::clone(libraries.entry(file).or_insert_with(|| Arc::clone(&new)));
        Arc::clone(libraries.entry(path.to_owned()).or_insert(queue))
    }))
}

fn start(
    queue: Arc<DspQueue>,
    search: &Search,
    grace_period: Duration,
    note: Reporter,
) -> Result<Connection, NotConnected> {
    let forked = || Cause::Forked.because("the parent started the DSP before this fork").into();
    // All vendors' libraries share one FastRPC.
    if queue.is_vendors() && any_library(DspQueue::is_parents) {
        return Err(forked());
    }
    let lease = Lease::new(Arc::clone(&queue));
    let mut guard = queue.lock(Timeouts::new(None, grace_period)).map_err(|error| {
        if matches!(error, JobError::Failed(RuntimeError::Forked)) {
            forked()
        } else {
            NotConnected::Busy
        }
    })?;
    let process = guard.process();
    let flavour = process.backend.flavour();
    note("flavour", flavour.to_string());
    if flavour == Flavour::Simulator {
        process.open().map_err(|error| Cause::NoAnswer.because(error.to_string()))?;
    } else {
        let board = Board::inspect(search, flavour)?;
        board.check_chip(search)?;
        describe_board(&board, search, flavour, note);
        open_on_board(process, &board)?;
        describe_process(process, note);
    }
    let version = process.version.map(|version| format!("{version} ({version:#x})"));
    note("version", version.unwrap_or_else(|| "not told".to_owned()));
    let (has, all) = (process.op_ids.len(), Op::ALL.len());
    note("ops", format!("it has {has} of the {all} kinds of node that hexbridge knows"));
    let (probed_earlier, target) = (process.chip, target_of(process, None));
    let takes_buffers = process.backend.registry().is_some();
    let connection = Connection { lease, target, flavour, is_built_in: false, takes_buffers };
    drop(guard);
    let chip = probed_earlier.or_else(|| probe::find_chip(&Runtime::connected(connection.clone())));
    if let Ok(mut guard) = queue.lock(Timeouts::new(None, Duration::ZERO)) {
        guard.process().chip = chip;
    }
    if let Some((chip, named)) = chip.zip(search.chip).filter(|(chip, named)| chip != named) {
        log::warn!("the runtime is built for {chip}, so plans are for that and not for {named}");
    }
    let unknown = || "for a chip that cannot be told, so plans are right on all".to_owned();
    note("build", chip.map_or_else(unknown, |chip| format!("for {chip}")));
    Ok(Connection { target: connection.target.with_chip(chip), ..connection })
}

fn open_on_board(process: &mut DspProcess, board: &Board) -> Result<(), LoadError> {
    let is_open = process.is_open();
    if let Some(host) = process.backend.host_mut() {
        if !is_open {
            (host.config, host.signing) = (board.config.clone(), Signing::default());
        } else if host.config != board.config {
            log::warn!("the runtime is already in use, and keeps its skel, domain and process");
        }
    }
    process.open().map_err(|error| {
        diagnose(board, error, process.backend.host_mut().and_then(HostLibrary::generation))
    })
}

fn describe_board(board: &Board, search: &Search, flavour: Flavour, note: Reporter) {
    let file = |found: &Result<PathBuf, String>| match found {
        Ok(path) => format!("{path:?}"),
        Err(fault) => format!("{fault}; trying all the same"),
    };
    note("device", file(&board.device));
    note("skel path", board.skel_path.to_string());
    note("skel", file(&board.skel));
    if flavour.takes_uri() {
        note("uri", format!("{:?}", board.config.uri));
    } else if search.skel.is_some() || search.domain.is_some() || search.uri.is_some() {
        let text = "this flavour chooses its own skel and domain, and ignores the overrides";
        log::warn!("{text}");
        note("uri", text.to_owned());
    }
}

fn describe_process(process: &DspProcess, note: Reporter) {
    let Some(host) = process.backend.host() else { return };
    note("process", host.signing.to_string());
    // SAFETY: the block is dropped at once, while the library is running.
    let can_share =
        unsafe { process.backend.rpcmem() }.and_then(|rpcmem| rpcmem.allocate(1)).is_some();
    let buffers = match can_share {
        true => "shared with the DSP through rpcmem",
        false => "ordinary memory, which FastRPC copies on each call",
    };
    note("buffers", buffers.to_owned());
}
