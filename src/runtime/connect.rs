//! Loads a library and starts its runtime, for ordinary loads and for the doctor alike.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hexbridge_graph::Op;

use super::backend::Backend;
use super::board::Board;
use super::diagnosis::diagnose;
use super::error::{Cause, LoadError, RuntimeError};
use super::flavour::Flavour;
use super::host::{HostLibrary, Signing};
use super::library::Library;
use super::process::DspProcess;
use super::queue::{DspQueue, HUNG_AFTER, Lease, Timeouts};
use super::search::Search;
use super::{Runtime, elf, probe};

/// Receives each finding of a start-up: its subject, such as `skel`, and a line about it.
pub(crate) type Reporter<'a> = &'a mut dyn FnMut(&'static str, String);

/// A library's state belongs to the program, so each has one entry. Entries are never removed:
/// that a prepare has failed must be remembered after the last user has gone.
static LIBRARIES: Mutex<BTreeMap<PathBuf, Arc<DspQueue>>> = Mutex::new(BTreeMap::new());

/// Starts the library that `search` names or finds.
pub(crate) fn connect(search: &Search, note: Reporter) -> Result<Runtime, LoadError> {
    let path = search.locate().ok_or_else(|| search.nothing_found())?;
    connect_to(path, search, note)
}

pub(super) fn connect_to(
    path: PathBuf,
    search: &Search,
    note: Reporter,
) -> Result<Runtime, LoadError> {
    note("library", format!("{path:?}"));
    let connected = load(&path).and_then(|queue| start(queue, &path, search, note));
    connected.map_err(|error| LoadError { path: search.library.clone().or(Some(path)), ..error })
}

fn load(path: &Path) -> Result<Arc<DspQueue>, LoadError> {
    let mut libraries = LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(queue) = libraries.get(path) {
        return Ok(Arc::clone(queue));
    }
    let is_bare_name = path.file_name() == Some(path.as_os_str());
    if !is_bare_name {
        elf::check_library(path)?;
    }
    let host = HostLibrary::new(Library::open(path)?);
    let queue = DspQueue::new(DspProcess::new(Backend::Library(Box::new(host))));
    libraries.insert(path.to_owned(), Arc::clone(&queue));
    Ok(queue)
}

fn start(
    queue: Arc<DspQueue>,
    path: &Path,
    search: &Search,
    note: Reporter,
) -> Result<Runtime, LoadError> {
    let lease = Lease::new(Arc::clone(&queue));
    let guard = queue.lock(Timeouts { deadline: None, grace_period: HUNG_AFTER });
    let mut guard = guard.map_err(|_| Cause::NoAnswer.because(RuntimeError::Hung.to_string()))?;
    let process = guard.process();
    let flavour = process.backend.flavour();
    note("flavour", flavour.to_string());
    if flavour == Flavour::Simulator {
        process.open().map_err(|error| Cause::NoAnswer.because(error.to_string()))?;
    } else {
        let board = Board::inspect(search, path, flavour)?;
        note("chip", board.soc.to_string());
        board.check_chip(search)?;
        describe_board(&board, search, flavour, note);
        open_on_board(process, &board)?;
        describe_process(process, note);
    }
    let version = process.version.map(|version| format!("{version} ({version:#x})"));
    note("version", version.unwrap_or_else(|| "not told".to_owned()));
    let (has, all) = (process.op_ids.len(), Op::ALL.len());
    note("ops", format!("it has {has} of the {all} kinds of node that hexbridge knows"));
    let (known, runtime) = (process.chip, Runtime::new(lease, process));
    drop(guard);
    let chip = known.or_else(|| probe::find_chip(&runtime));
    if let Ok(mut guard) = queue.lock(Timeouts { deadline: None, grace_period: Duration::ZERO }) {
        guard.process().chip = chip;
    }
    if let Some((chip, named)) = chip.zip(search.chip).filter(|(chip, named)| chip != named) {
        log::warn!("the runtime is built for {chip}, so plans are for that and not for {named}");
    }
    let unknown = || "for a chip that cannot be told, so plans are right on all".to_owned();
    note("build", chip.map_or_else(unknown, |chip| format!("for {chip}")));
    Ok(runtime.with_chip(chip))
}

fn open_on_board(process: &mut DspProcess, board: &Board) -> Result<(), LoadError> {
    let is_open = process.is_open();
    if let Some(host) = process.backend.host_mut() {
        if !is_open {
            board.skel_path.export();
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
    if flavour == Flavour::Domains {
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
