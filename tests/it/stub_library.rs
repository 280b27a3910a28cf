//! `libhexagon_stub.so` and its header, as a C program sees them.

use assert_cmd::Command;
use hexbridge_stub::{CHIP_VARIABLE, FAULTS_VARIABLE, MARKER_SYMBOL, VERSION_VARIABLE};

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
        get_num_nodes_in_graph:0:the call hexagon_nn_get_num_nodes_in_graph is not simulated\n";
    assert_eq!(printed, format!("{FIRST_RESULT}{rest}"));
}

#[test]
fn faults_come_from_the_environment() {
    let [died, misspelt] =
        run_client(["execute_new#2=die", "execute=die"].map(|faults| (FAULTS_VARIABLE, faults)));
    assert_eq!(died, format!("{FIRST_RESULT}status 39\n"));
    assert!(misspelt.contains("HEXAGON_STUB_FAULTS has the entry \"execute=die\""), "{misspelt}");
}

#[test]
fn the_build_comes_from_the_environment() {
    let [old, too_new] = run_client([(VERSION_VARIABLE, "2.15.0"), (CHIP_VARIABLE, "v68")]);
    assert!(old.to_lowercase().starts_with("version 20f00: "), "{old}");
    assert!(too_new.contains("HEXAGON_STUB_CHIP: \"v68\" is no chip"), "{too_new}");
}

#[test]
fn exports_the_marker_and_every_function_of_the_header() {
    let header = include_str!(concat!(env!("HEXAGON_NN_INCLUDE"), "/hexagon_nn.h"));
    let functions =
        header.lines().filter_map(|line| Some(line.strip_prefix("int ")?.split_once('(')?.0));
    let symbols: Vec<_> = functions.chain(MARKER_SYMBOL.to_str()).collect();
    assert!(symbols.len() > 20);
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
