//! A runtime that hangs or fails as it loads.

use std::time::Duration;

use assert_cmd::Command;
use assert_cmd::assert::Assert;

use super::Folder;
use crate::support::libraries::{compile_c, stub_library};
use crate::support::tflite::colour_classifier;

const LATE: &str = "the runtime did not load within the deadline of 500ms";

fn folder() -> Folder {
    let folder = Folder::with(&colour_classifier());
    folder.write("x.npy", super::npy("|u1", false, "(1, 8, 8, 3)", &[200; 192]));
    std::os::unix::fs::symlink(stub_library(), folder.path("simulator.so")).unwrap();
    folder
}

fn command(folder: &Folder, line: &str, faults: &str) -> Command {
    let mut command = folder.command(line);
    command.env("HEXAGON_STUB_FAULTS", faults).env("HEXBRIDGE_RUNTIME", "./simulator.so");
    // So that a command that never returns fails its test.
    command.timeout(Duration::from_secs(120));
    command
}

fn run(folder: &Folder, flags: &str, faults: &str) -> Assert {
    command(folder, &format!("run model.tflite --input x.npy {flags}"), faults).assert()
}

#[track_caller]
fn assert_logs(call: &Assert, expected: &str) {
    let log = String::from_utf8_lossy(&call.get_output().stderr);
    assert!(log.contains(expected), "{log:?} lacks {expected:?}");
}

#[test]
fn a_load_that_hangs_or_fails_is_an_error_or_leaves_the_model_to_the_cpu() {
    let folder = folder();
    let on_cpu = folder.output("run model.tflite --input x.npy --device cpu");
    for (faults, cause) in [
        ("config=hang", LATE),
        ("version=hang", LATE),
        ("op_name_to_id=hang", LATE),
        ("config=fail", "hexagon_nn_config failed"),
    ] {
        let deadline = if cause == LATE { 500 } else { 600_000 };
        let flags = format!("--device hexagon --deadline {deadline}");
        assert_logs(&run(&folder, &flags, faults).code(1), cause);
        let rescued = run(&folder, &format!("{flags} --cpu-fallback"), faults).success();
        assert_logs(&rescued.stdout(on_cpu.clone()), cause);
    }
}

#[test]
fn the_deadline_covers_a_librarys_initializer() {
    let folder = folder();
    let source = "#include <unistd.h>\n__attribute__((constructor)) void hang(void) { pause(); }";
    folder.write("hangs.c", source);
    let source = folder.path("hangs.c");
    compile_c(source.to_str().unwrap(), &folder.path("hangs.so"), &["-shared".as_ref()]);
    let flags = "--runtime ./hangs.so --device hexagon --deadline 500";
    assert_logs(&run(&folder, flags, "").code(1), LATE);
}

#[test]
fn the_deadline_binds_preparing_unless_that_has_its_own() {
    let (folder, faults) = (folder(), "prepare=hang:3000");
    let late = run(&folder, "--device hexagon --deadline 2000", faults).code(1);
    assert_logs(&late, "did not prepare the graph within the deadline of 2s");
    run(&folder, "--device hexagon --deadline 2000 --prepare-deadline 600000", faults).success();
}

#[test]
fn the_cpu_device_loads_nothing() {
    let folder = folder();
    run(&folder, "--device cpu", "config=hang").success();
    for line in ["inspect model.tflite", "bench model.tflite --runs 1"] {
        folder.output(&format!("{line} --device cpu --runtime ./absent.so"));
    }
}

#[test]
fn inspect_shows_the_cpu_in_place_of_a_runtime_that_did_not_load() {
    let line = "inspect model.tflite --device hexagon --cpu-fallback --json";
    let report = command(&folder(), line, "config=fail").unwrap().stdout;
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
    assert_eq!(report["partitions"], serde_json::json!([]));
    assert!(report["operations"][0]["reason"].as_str().unwrap().contains("hexagon_nn_config"));
}

#[test]
fn the_doctor_keeps_the_deadline() {
    let folder = folder();
    for (flags, faults, cause) in [
        ("--deadline 500", "config=hang", LATE),
        ("--deadline 500 --prepare-deadline 600000", "execute_new=hang", "deadline of 500ms"),
    ] {
        let failure = command(&folder, &format!("doctor {flags}"), faults).assert().code(1);
        assert_logs(&failure, "no-answer: ");
        assert_logs(&failure, cause);
    }
}
