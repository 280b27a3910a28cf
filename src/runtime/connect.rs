//! The steps from a file to a running runtime, for ordinary loads and for the doctor alike.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hexbridge_graph::Op;

use super::backend::Backend;
use super::board::Board;
use super::error::{Cause, LoadError, RuntimeError};
use super::flavour::{Flavour, Host};
use super::library::Library;
use super::link::Link;
use super::search::Search;
use super::turns::{HUNG_AFTER, Lease, Patience, Turns};
use super::{Runtime, elf, fastrpc};

/// Told each step's name, and what it found.
pub(crate) type Notes<'a> = &'a mut dyn FnMut(&'static str, String);

/// A library's state belongs to the program, so each has one entry. Entries are never removed:
/// that a prepare has failed must be remembered after the last user has gone.
static LIBRARIES: Mutex<BTreeMap<PathBuf, Arc<Turns>>> = Mutex::new(BTreeMap::new());

/// Starts the library that `search` names or finds.
pub(crate) fn connect(search: &Search, note: Notes) -> Result<Runtime, LoadError> {
    let path = search.locate().ok_or_else(|| search.nothing_found())?;
    connect_to(path, search, note)
}

pub(super) fn connect_to(
    path: PathBuf,
    search: &Search,
    note: Notes,
) -> Result<Runtime, LoadError> {
    note("library", format!("{path:?}"));
    let connected = load(&path).and_then(|turns| start(turns, &path, search, note));
    connected.map_err(|error| LoadError { path: search.library.clone().or(Some(path)), ..error })
}

fn load(path: &Path) -> Result<Arc<Turns>, LoadError> {
    let mut libraries = LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(turns) = libraries.get(path) {
        return Ok(Arc::clone(turns));
    }
    let is_bare_name = path.file_name() == Some(path.as_os_str());
    if !is_bare_name {
        elf::check_library(path)?;
    }
    let turns = Turns::new(Link::new(Backend::Library(Box::new(Host::new(Library::open(path)?)))));
    libraries.insert(path.to_owned(), Arc::clone(&turns));
    Ok(turns)
}

fn start(
    turns: Arc<Turns>,
    path: &Path,
    search: &Search,
    note: Notes,
) -> Result<Runtime, LoadError> {
    let lease = Lease::new(Arc::clone(&turns));
    let turn = turns.take(Patience { deadline: None, overdue: HUNG_AFTER });
    let mut turn = turn.map_err(|_| Cause::NoAnswer.because(RuntimeError::Hung.to_string()))?;
    let link = turn.link();
    let flavour = link.backend.flavour();
    note("flavour", flavour.to_string());
    if flavour == Flavour::Simulator {
        link.open().map_err(|refusal| Cause::NoAnswer.because(refusal.to_string()))?;
    } else {
        let board = Board::survey(search, path, flavour)?;
        note("chip", board.chip.to_string());
        board.check_chip(search)?;
        describe_board(&board, search, flavour, note);
        open_on_board(link, &board)?;
        describe_process(link, note);
    }
    let version = link.greeting.version.map(|version| format!("{version} ({version:#x})"));
    note("version", version.unwrap_or_else(|| "not told".to_owned()));
    let (has, all) = (link.op_ids.len(), Op::ALL.len());
    note("ops", format!("it has {has} of the {all} kinds of node that hexbridge knows"));
    Ok(Runtime::new(lease, link))
}

fn open_on_board(link: &mut Link, board: &Board) -> Result<(), LoadError> {
    let is_open = link.is_open();
    if let Backend::Library(host) = &mut link.backend {
        if !is_open {
            board.export_skel_path();
            host.route = board.route.clone();
        } else if host.route != board.route {
            log::warn!("the runtime is already in use, and keeps its skel, domain and process");
        }
    }
    link.open().map_err(|refusal| {
        let generation = |host: &Host| fastrpc::generation(&host.library, board.route.domain);
        board.diagnose(refusal, link.backend.host().and_then(generation))
    })
}

fn describe_board(board: &Board, search: &Search, flavour: Flavour, note: Notes) {
    let file = |found: &Result<PathBuf, String>| match found {
        Ok(path) => format!("{path:?}"),
        Err(fault) => format!("{fault}; trying all the same"),
    };
    note("device", file(&board.device));
    note("skel path", format!("{}={:?}", board.skel_path.0, board.skel_path.1));
    note("skel", file(&board.skel));
    if flavour == Flavour::Domains {
        note("uri", format!("{:?}", board.route.uri));
    } else if search.skel.is_some() || search.domain.is_some() || search.uri.is_some() {
        let text = "this flavour chooses its own skel and domain, and ignores the overrides";
        log::warn!("{text}");
        note("uri", text.to_owned());
    }
}

fn describe_process(link: &Link, note: Notes) {
    let Some(host) = link.backend.host() else { return };
    let process = match (host.route.unsigned, link.greeting.unsigned) {
        (false, _) => "signed".to_owned(),
        (true, None) => "signed, since this system takes no request for an unsigned one".to_owned(),
        (true, Some(0)) => "unsigned, on request".to_owned(),
        (true, Some(status)) => {
            format!("signed; the request for an unsigned one gave status {status}")
        }
    };
    note("process", process);
    let buffers = match host.library.exports("rpcmem_alloc") {
        true => "shared with the DSP through rpcmem",
        false => "ordinary memory, which FastRPC copies on each call",
    };
    note("buffers", buffers.to_owned());
}
