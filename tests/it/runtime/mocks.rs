//! Builds the mocks of `tests/c`, and gives each test a process and a board of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use hexbridge::{Runtime, Search};
use tempfile::TempDir;

use crate::support::libraries::{compile_c, stub_library};

/// Holds the simulator's path in a process that [`in_own_process`] started.
const CHILD: &str = "HEXBRIDGE_TEST_SIMULATOR";

pub fn simulator() -> PathBuf {
    std::env::var_os(CHILD).map_or_else(|| stub_library().to_owned(), PathBuf::from)
}

/// Runs a test's body in a process of its own, since libraries and the environment belong to one.
pub fn in_own_process(body: impl FnOnce()) {
    if std::env::var_os(CHILD).is_some() {
        return body();
    }
    let closure = std::any::type_name_of_val(&body);
    let test = closure.split_once("::").unwrap().1.trim_end_matches("::{{closure}}");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test]).env_clear().envs(inherited()).env(CHILD, simulator());
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

/// The environment, without the variables that affect the search.
pub fn inherited() -> impl Iterator<Item = (String, String)> {
    let affects_search = |name: &str| name.starts_with("HEX") || name.contains("DSP_LIBRARY_PATH");
    std::env::vars().filter(move |(name, _)| !affects_search(name))
}

/// Only for the body of [`in_own_process`].
pub fn set(name: &str, value: impl AsRef<OsStr>) {
    assert!(std::env::var_os(CHILD).is_some());
    // SAFETY: no other test runs in this process, and this one's threads are idle.
    unsafe { std::env::set_var(name, value) };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    Aosp,
    Tflite,
    Mace,
    Domains,
}

pub const FLAVOURS: [Flavour; 4] =
    [Flavour::Aosp, Flavour::Tflite, Flavour::Mace, Flavour::Domains];

/// A folder that stands for a board's file system, with a mock in it.
pub struct Board {
    root: TempDir,
    pub library: PathBuf,
}

impl Board {
    pub fn with(flavour: Flavour) -> Self {
        let (define, name) = match flavour {
            Flavour::Aosp => ("-DAOSP", "libhexagon_nn_controller.so"),
            Flavour::Tflite => ("-DTFLITE", "libhexagon_interface.so"),
            Flavour::Mace => ("-DMACE", "libhexagon_controller.so"),
            Flavour::Domains => ("-DDOMAINS", "libhexagon_nn_stub.so"),
        };
        let root = tempfile::tempdir().unwrap();
        let board =
            Self { library: root.path().canonicalize().unwrap().join("usr/lib").join(name), root };
        let mut arguments = vec![define.into()];
        if matches!(flavour, Flavour::Mace | Flavour::Domains) {
            arguments.push(board.path("usr/lib/libcdsprpc.so"));
            compile("mock_fastrpc.c", &arguments[1], &[]);
        }
        compile("mock_vendor.c", &board.library, &arguments);
        board
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Makes the next DSP process that the mock opens a new simulator, with these faults.
    pub fn next_process(&self, faults: &str) {
        let copy = tempfile::NamedTempFile::new_in(&self.root).unwrap().keep().unwrap().1;
        std::fs::copy(simulator(), &copy).unwrap();
        set("MOCK_SIMULATOR", copy);
        set("HEXAGON_STUB_FAULTS", faults);
        set("MOCK_JOURNAL", self.path("journal"));
    }

    pub fn search(&self) -> Search {
        Search::default().root(self.path("")).library(&self.library)
    }

    /// Loads the mock on a new simulator with these faults.
    pub fn start(&self, faults: &str) -> Runtime {
        self.next_process(faults);
        Runtime::find(&self.search()).unwrap()
    }

    /// What has happened to the mock since the last look, none of it out of order.
    #[track_caller]
    pub fn journal(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.path("journal")).unwrap_or_default();
        self.write("journal", "");
        assert_eq!(text.lines().find(|line| line.starts_with("ERROR")), None, "{:?}", self.library);
        text.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn count(&self, line: &str) -> usize {
        self.journal().iter().filter(|entry| *entry == line).count()
    }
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
