//! Builds the mocks of `tests/c`, and gives each test a process and a board of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use hexbridge::{Runtime, Search};
use tempfile::TempDir;

use super::skel_file::SkelFile;
use crate::support::libraries::{compile_c, stub_library};

/// In a process that [`on_each`] started, these hold the board's folder and its flavour.
const ROOT: &str = "TEST_BOARD_ROOT";
const FLAVOUR: &str = "TEST_BOARD_FLAVOUR";

pub fn simulator() -> PathBuf {
    std::env::var_os("MOCK_SIMULATOR").map_or_else(|| stub_library().to_owned(), PathBuf::from)
}

/// Runs a test's body on a board of each flavour. Each gets a process of its own, since a program
/// has one FastRPC library and one environment.
pub fn on_each(flavours: &[Flavour], body: impl FnOnce(&Board)) {
    if let (Some(root), Ok(index)) = (std::env::var_os(ROOT), std::env::var(FLAVOUR)) {
        let flavour = flavours[index.parse::<usize>().unwrap()];
        return body(&Board { root: root.into(), flavour, _folder: None });
    }
    let closure = std::any::type_name_of_val(&body);
    let test = closure.split_once("::").unwrap().1.trim_end_matches("::{{closure}}");
    for (index, &flavour) in flavours.iter().enumerate() {
        let board = Board::with(flavour);
        let mut command = board.command(std::env::current_exe().unwrap());
        command.args(["--exact", test]).env(ROOT, &board.root).env(FLAVOUR, index.to_string());
        let output = command.output().unwrap();
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && report.contains(" 1 passed"), "{flavour:?}: {report}");
    }
}

/// Only for the body of [`on_each`].
pub fn set(name: &str, value: impl AsRef<OsStr>) {
    assert!(std::env::var_os(ROOT).is_some());
    // SAFETY: no other test runs in this process, and this one's threads are idle.
    unsafe { std::env::set_var(name, value) };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    Aosp,
    Tflite,
    /// With its release: 10 to 13 for 0.10 to 0.13, and 100 for 1.0.
    Mace(u8),
    Domains,
    Plain,
    /// No library, and [`SkelFile::recent`].
    Direct,
    /// No library, and [`SkelFile::old`].
    DirectOld,
}

pub const MACE: Flavour = Flavour::Mace(100);
pub const DIRECT: [Flavour; 2] = [Flavour::Direct, Flavour::DirectOld];
pub const FLAVOURS: [Flavour; 7] =
    [Flavour::Aosp, Flavour::Tflite, MACE, Flavour::Domains, Flavour::Plain, DIRECT[0], DIRECT[1]];
pub const SKEL: &str = "vendor/lib/rfsa/adsp/libhexagon_nn_skel.so";

/// A folder that stands for a board's file system, with FastRPC and a host library or a skel in it.
pub struct Board {
    root: PathBuf,
    pub flavour: Flavour,
    /// Removes the folder, in the process that made it.
    _folder: Option<TempDir>,
}

impl Board {
    /// With no file at all.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        Self { root, flavour: Flavour::Direct, _folder: Some(folder) }
    }

    pub fn with(flavour: Flavour) -> Self {
        let board = Self { flavour, ..Self::empty() };
        let fastrpc = board.add_fastrpc("libcdsprpc.so");
        let define = match flavour {
            Flavour::Aosp => "-DAOSP".to_owned(),
            Flavour::Tflite => "-DTFLITE".to_owned(),
            Flavour::Mace(release) => format!("-DMACE={release}"),
            Flavour::Domains => "-DDOMAINS".to_owned(),
            Flavour::Plain => "-DPLAIN".to_owned(),
            Flavour::Direct => return board.with_skel(SkelFile::recent()),
            Flavour::DirectOld => return board.with_skel(SkelFile::old()),
        };
        let linked = (flavour != Flavour::Tflite).then_some(fastrpc);
        compile(
            "mock_vendor.c",
            &board.library(),
            &Vec::from_iter(linked.into_iter().chain([define.into()])),
        );
        board
    }

    fn with_skel(self, skel: SkelFile) -> Self {
        self.write(SKEL, skel.bytes());
        self
    }

    /// Builds a plain library again, with one function under another name.
    pub fn hide_function(&self, name: &str) {
        let renaming = format!("-Dhexagon_nn_{name}=hidden");
        let arguments = [self.path("usr/lib/libcdsprpc.so"), "-DPLAIN".into(), renaming.into()];
        compile("mock_vendor.c", &self.library(), &arguments);
    }

    pub fn add_fastrpc(&self, name: &str) -> PathBuf {
        let source = |name| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c").join(name);
        let (library, soname) = (self.path("usr/lib").join(name), format!("-Wl,-soname,{name}"));
        let arguments = [source("mock_skel.c"), source("mock_dispatch.c"), soname.into()];
        compile("mock_fastrpc.c", &library, &arguments);
        library
    }

    /// What `--runtime` would name.
    pub fn library(&self) -> PathBuf {
        self.path("usr/lib").join(match self.flavour {
            Flavour::Aosp => "libhexagon_nn_controller.so",
            Flavour::Tflite => "libhexagon_interface.so",
            Flavour::Mace(_) => "libhexagon_controller.so",
            Flavour::Domains | Flavour::Plain => "libhexagon_nn_stub.so",
            Flavour::Direct | Flavour::DirectOld => return self.path(SKEL),
        })
    }

    /// A program on this board, without the host's variables that affect the search.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let affects_search =
            |name: &str| name.starts_with("HEX") || name.contains("DSP_LIBRARY_PATH");
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::vars().filter(|(name, _)| !affects_search(name)));
        command.env("LD_LIBRARY_PATH", self.path("usr/lib")).env("MOCK_SIMULATOR", simulator());
        command.env("MOCK_JOURNAL", self.path("journal"));
        command
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn search(&self) -> Search {
        // SAFETY: the only other thread of `on_each`'s process is the test harness, which waits.
        unsafe { Search::default().root(&self.root).library(self.library()).may_set_environment() }
    }

    /// Loads the mock for the first time, on a simulator with these faults. The graph that finds the
    /// chip counts neither for them nor in the journal.
    pub fn start(&self, faults: &str) -> Runtime {
        set("HEXAGON_STUB_FAULTS", after_the_probe(faults));
        let runtime = Runtime::find(&self.search()).unwrap();
        let journal = std::fs::read_to_string(self.path("journal")).unwrap();
        // Starting ends with an empty graph's teardown, and the probe with its own.
        let (end, last) = journal.rmatch_indices("teardown\n").nth(1).unwrap();
        self.write("journal", &journal[..end + last.len()]);
        runtime
    }

    /// Keeps a library of the board loaded, as another part of a program might.
    pub fn hold(&self, library: impl AsRef<Path>) -> libloading::Library {
        // SAFETY: it is one of the mocks.
        unsafe { libloading::Library::new(self.path("usr/lib").join(library)) }.unwrap()
    }

    /// What has happened to the mocks since the last look, none of it out of order.
    #[track_caller]
    pub fn journal(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.path("journal")).unwrap_or_default();
        self.write("journal", "");
        assert_eq!(text.lines().find(|line| line.starts_with("ERROR")), None, "{:?}", self.flavour);
        text.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn count(&self, line: &str) -> usize {
        self.journal().iter().filter(|entry| *entry == line).count()
    }
}

/// The same faults, with the probe's one prepare and one execution counted in.
fn after_the_probe(faults: &str) -> String {
    let shifted = faults.split(',').filter(|entry| !entry.is_empty()).map(|entry| {
        let (place, fault) = entry.split_once('=').unwrap();
        let (call, nth) = place.split_once('#').unwrap_or((place, "1"));
        let probes = u64::from(matches!(call, "prepare" | "execute_new"));
        format!("{call}#{}={fault},", nth.parse::<u64>().unwrap() + probes)
    });
    shifted.collect()
}

pub fn compile(source: &str, library: &Path, arguments: &[PathBuf]) {
    std::fs::create_dir_all(library.parent().unwrap()).unwrap();
    let arguments = arguments.iter().map(|argument| argument.as_os_str());
    compile_c(
        source,
        library,
        &Vec::from_iter(arguments.chain(["-shared", "-ldl"].map(OsStr::new))),
    );
}
