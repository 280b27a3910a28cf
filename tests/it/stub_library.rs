//! `libhexagon_stub.so` and its header, as a C program sees them.

use assert_cmd::Command;
use hexbridge_stub::{
    CHIP_VARIABLE, DUMP_VARIABLE, FAULTS_VARIABLE, MARKER_SYMBOL, Simulator, VERSION_VARIABLE,
};
use tempfile::TempDir;

use crate::support::libraries::{compile_c, stub_library};

const FIRST_RESULT: &str = "version 21401: 3 104 70 180 255 255\n";

/// Runs the client once per variable and value, and gives what it printed.
fn run_client<const N: usize>(settings: [(&str, &str); N]) -> [String; N] {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("client");
    compile_c("stub_client.c", &program, &[stub_library().as_ref()]);
    settings.map(|(name, value)| {
        let output = Command::new(&program).env(name, value).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    })
}

#[test]
fn a_c_program_runs_a_graph() {
    let [printed] = run_client([(FAULTS_VARIABLE, "")]);
    let rest = "width 1, 2 bytes: 70 180\nstatus -1\n\
        variable_write:0:the op Variable is not simulated\n";
    assert_eq!(printed, format!("{FIRST_RESULT}{rest}"));
}

#[test]
fn faults_come_from_the_environment() {
    let [died, misspelt] =
        run_client(["execute_new#2=die", "run=die"].map(|faults| (FAULTS_VARIABLE, faults)));
    assert_eq!(died, format!("{FIRST_RESULT}status 39\n"));
    assert!(misspelt.contains("HEXAGON_STUB_FAULTS has the entry \"run=die\""), "{misspelt}");
}

#[test]
fn the_build_comes_from_the_environment() {
    let [old, too_new] = run_client([(VERSION_VARIABLE, "2.15.0"), (CHIP_VARIABLE, "v68")]);
    assert!(old.to_lowercase().starts_with("version 20f00: "), "{old}");
    assert!(too_new.contains("HEXAGON_STUB_CHIP: \"v68\" is no chip"), "{too_new}");
}

/// A folder with the program of `stub_hosts.c`.
fn with_hosts() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    compile_c("stub_hosts.c", &folder.path().join("hosts"), &[stub_library().as_ref()]);
    folder
}

fn host(folder: &TempDir, name: &str) -> Command {
    let mut command = Command::new(folder.path().join("hosts"));
    command.arg(name);
    command
}

#[test]
fn each_program_finds_the_runtime_that_it_expects_unless_another_is_named() {
    let folder = with_hosts();
    for name in ["qualcomm", "mace", "aosp", "tflite"] {
        host(&folder, name).assert().success();
    }
    let other = host(&folder, "aosp").env(VERSION_VARIABLE, "tflite").output().unwrap();
    assert!(other.stdout.ends_with(
        b"version is 137729, not 92
"
    ));
}

#[test]
fn a_c_program_injects_resets_and_lists_faults() {
    host(&with_hosts(), "faults").assert().success();
}

#[test]
fn each_graph_is_dumped_with_its_violations() {
    let folder = with_hosts();
    let dumps = folder.path().join("new/dumps");
    for _run in 0..2 {
        host(&folder, "wrong_graphs").env(DUMP_VARIABLE, &dumps).assert().success();
    }
    assert_eq!(dumps.read_dir().unwrap().count(), 4);
    let read = |name| std::fs::read_to_string(dumps.join(name)).unwrap();
    let text = ["graph-001.txt", "graph-004.txt"].map(read).join("\n");
    // The figures change with each fit of the estimate.
    let is_costed = |line: &&str| line.contains(" packets");
    let (costed, rest): (Vec<_>, Vec<_>) = text.lines().partition(is_costed);
    assert!(costed[1].starts_with("%2 = CastUInt8ToInt32(%1) -> [1,1,1,100]x1  # "), "{text}");
    let total = |line: &str| line.split_once(" instruction").unwrap().0.parse::<u64>().unwrap();
    assert!(0 < total(costed[0]) && total(costed[0]) < total(costed[2]), "{text}");
    insta::assert_snapshot!(rest.join("\n"));

    let file = folder.path().join("hosts");
    let [unwritable] = run_client([(DUMP_VARIABLE, file.to_str().unwrap())]);
    assert!(unwritable.contains("HEXAGON_STUB_DUMP: cannot write to"), "{unwritable}");
}

fn functions_of_the_header() -> Vec<&'static str> {
    let header = include_str!(concat!(env!("HEXAGON_NN_INCLUDE"), "/hexagon_nn.h"));
    let declarations = header.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let names = declarations.filter_map(|line| line.split_once('(')?.0.rsplit(' ').next());
    let names = Vec::from_iter(names);
    assert!(names.len() > 70);
    names
}

#[test]
fn a_fault_can_name_any_call() {
    let simulator = Simulator::new();
    for name in functions_of_the_header().iter().filter(|name| !name.starts_with("hexagon_stub")) {
        simulator.faults().inject_list(&format!("{name}=fail")).unwrap();
    }
}

#[test]
fn exports_the_marker_and_every_function_of_the_header() {
    let symbols = functions_of_the_header().into_iter().chain(MARKER_SYMBOL.to_str());
    // SAFETY: the library runs nothing when it is loaded.
    let library = unsafe { libloading::Library::new(stub_library()) }.unwrap();
    for symbol in symbols {
        // SAFETY: the address is not used.
        assert!(unsafe { library.get::<*const ()>(symbol.as_bytes()) }.is_ok(), "{symbol}");
    }
}

#[cfg(feature = "bindgen")]
#[test]
fn the_committed_types_are_what_bindgen_writes() {
    let words = |source: &'static str| source.split_whitespace().collect::<Vec<_>>();
    let generated = include_str!(concat!(env!("OUT_DIR"), "/sys.rs"));
    let committed = include_str!(concat!(env!("HEXAGON_NN_INCLUDE"), "/../src/sys.rs"));
    assert_eq!(words(committed), words(generated), "copy sys.rs from {}", env!("OUT_DIR"));
}
