//! Runs the C programs that test the shared library. Each prints the first assertion that fails.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::libraries::{build_library, compile_c, stub_library};
use crate::support::tflite::{self, F32, Field, Tflite, tensor};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| build_library("hexbridge_ffi"));
pub static NNAPI_HOST: LazyLock<PathBuf> = LazyLock::new(|| program("nnapi_host"));
static NNAPI_DRIVER: LazyLock<PathBuf> = LazyLock::new(|| program("nnapi_driver"));

/// Builds a program of `tests/c` against the shared library.
pub fn program(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Other tests may be building or running the program, so it is built apart and moved in whole.
    let own_folder = tempfile::tempdir_in(folder).unwrap();
    let (built, path) = (own_folder.path().join(name), folder.join(name));
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/ffi/include");
    let rpath = format!("-Wl,-rpath,{}", LIBRARY.parent().unwrap().display());
    let arguments = [include.as_ref(), LIBRARY.as_os_str(), rpath.as_ref(), "-pthread".as_ref()];
    compile_c(&format!("{name}.c"), &built, &arguments);
    std::fs::rename(built, &path).unwrap();
    path
}

/// Gives the log. `HEXBRIDGE_TEST_WRAPPER` may name a command to run it under, such as valgrind.
fn run(program: &Path, argument: impl AsRef<Path>, variables: &[(&str, &str)]) -> String {
    let wrapper = std::env::var("HEXBRIDGE_TEST_WRAPPER").unwrap_or_default();
    let mut command = Command::new("env");
    command.args(wrapper.split_whitespace()).arg(program).arg(argument.as_ref());
    command.env_remove("HEXBRIDGE_LOG").env_remove("HEXBRIDGE_RUNTIME");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let [failure, log] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{}: {failure}\n{log}", output.status);
    log
}

fn named_simulator() -> (&'static str, &'static str) {
    ("HEXBRIDGE_RUNTIME", stub_library().to_str().unwrap())
}

macro_rules! nnapi_tests {
    ($($name:ident logs $cause:literal;)*) => {$(
        #[test]
        fn $name() {
            let log = run(&NNAPI_HOST, stringify!($name), &[]);
            assert!(log.contains($cause) && log.is_empty() == $cause.is_empty(), "{log}");
        }
    )*};
}

nnapi_tests! {
    null_pointers logs "ANeuralNetworksModel_addOperation: inputs is null";
    model_rules logs "operand 0 takes 8 bytes, not 12";
    compilation_rules logs "3 is no preference";
    support logs "no chosen device supports operation 1 (SIN)";
    loops logs "operation 0 (WHILE): SIN in the body model";
    execution_rules logs "input 0 is set already";
    ways_to_compute logs "the burst is of another compilation";
    threads logs "";
    open_sizes logs "input 0 has the open dimensions [0]";
    run_time_integers logs "index 4 is out of range";
    overlapping_outputs logs "two outputs overlap";
    file_memory logs "8 bytes at offset 12 are no region of a memory of 16";
    described_memory logs "the memory has no role as input 0";
    huge_model logs "ANeuralNetworksCompilation_finish: ";
}

#[test]
fn a_named_runtime_that_is_missing_leaves_nnapi_only_its_cpu() {
    let log = run(&NNAPI_HOST, "missing_runtime", &[("HEXBRIDGE_RUNTIME", "/no/such/library.so")]);
    assert!(log.contains("/no/such/library.so"), "{log}");
}

#[test]
fn the_environment_gives_nnapi_a_deadline_and_a_fallback() {
    let late = [
        named_simulator(),
        ("HEXAGON_STUB_FAULTS", "execute_new=hang"),
        ("HEXBRIDGE_DEADLINE", "200"),
        ("HEXBRIDGE_PREPARE_DEADLINE", "600000"),
    ];
    let log = run(&NNAPI_HOST, "misses_its_deadline", &late);
    assert!(log.contains("within the deadline of 200ms"), "{log}");
    let rescued = [("HEXBRIDGE_DEVICE", "hexagon"), ("HEXBRIDGE_CPU_FALLBACK", "1")];
    let log = run(&NNAPI_HOST, "computes_on_both", &[&late[..], &rescued].concat());
    assert!(log.contains("runs on the CPU until the DSP works again"), "{log}");
}

#[test]
fn a_plan_of_the_c_api_reports_what_ran_last() {
    let (program, model) = (program("fallback"), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&model, tflite::colour_classifier().bytes()).unwrap();
    // After planning, after compiling, and after each of two runs.
    for (fault, deadline, expected) in [
        ("config=fail", "0", ["cpu"; 4]),
        ("execute_new=hang", "300", ["hexagon", "hexagon", "cpu", "cpu"]),
        ("prepare=fail", "0", ["hexagon", "cpu", "cpu", "cpu"]),
        ("execute_new=fail", "0", ["hexagon", "hexagon", "cpu", "hexagon"]),
    ] {
        let variables =
            [named_simulator(), ("HEXAGON_STUB_FAULTS", fault), ("RUN_DEADLINE", deadline)];
        let log = run(&program, &model, &variables);
        assert_eq!(
            Vec::from_iter(log.lines().filter_map(|it| it.strip_prefix("report: "))),
            expected
        );
    }
}

#[test]
fn c_chooses_signatures_and_sizes_and_is_warned_once_when_it_does_not() {
    let folder = tempfile::tempdir().unwrap();
    for (name, file) in [("two", tflite::two_signatures()), ("open", tflite::open_halving())] {
        std::fs::write(folder.path().join(name), file.bytes()).unwrap();
    }
    let log = run(&program("entries"), &folder, &[]);
    let warning = r#"none of the signatures "negate", "combine" was chosen, so signature "negate""#;
    assert!(log.contains(warning) && log.lines().count() == 1, "{log}");
}

/// Runs a test of the driver on the simulator, and looks for `expected` in the log.
fn drive(test: &str, variables: &[(&str, &str)], expected: &str) {
    let log = run(&NNAPI_DRIVER, test, &[&[named_simulator()], variables].concat());
    assert!(log.contains(expected) && log.is_empty() == expected.is_empty(), "{test}: {log}");
}

#[test]
fn the_driver_serves_the_shim_on_a_named_simulator_and_never_on_another() {
    drive("named", &[], "no extension 0");
    drive("android_12", &[], "no extension 0");
    assert!(run(&NNAPI_DRIVER, "absent", &[]).contains("only if HEXBRIDGE_RUNTIME names it"));
}

#[test]
fn the_driver_answers_as_the_hal_requires() {
    drive("hints", &[], "data is null");
    drive("huge_model", &[("HEXBRIDGE_LOG", "info")], "(ADD) is declined");
    drive("device_memory", &[], "both an input and an output");
}

#[test]
fn the_driver_reads_and_writes_an_apps_files_and_outlives_their_shrinking() {
    drive("outputs_in_one_file", &[], "two outputs overlap");
    drive("shortened_file", &[], "a memory's file has shrunk");
}

#[test]
fn constants_that_overlap_in_an_apps_file_share_a_copy() {
    drive("overlapping_constants", &[], "15 bytes at offset 2 are no region of a memory of 16");
}

#[test]
fn an_apps_timeouts_end_the_drivers_wait_for_the_dsp_or_a_fence() {
    let hangs = |fault| [("HEXAGON_STUB_FAULTS", fault)];
    // On a busy machine the time may be over before the call that hangs, with another message.
    drive("late_compilation", &hangs("config=hang"), "deadline");
    drive("late_compilation", &hangs("prepare=hang"), "deadline");
    drive("late_execution", &hangs("execute_new=hang"), "deadline");
    drive("late_after_fences", &hangs("execute_new=hang"), "deadline");
    drive("silent_fence", &[], "the deadline passed before a fence signalled");
}

#[test]
fn the_driver_has_a_deadline_of_its_own() {
    drive("named", &[("HEXBRIDGE_LOG", "debug")], " deadline: Some(30s)");
    let shorter = [("HEXAGON_STUB_FAULTS", "execute_new=hang"), ("HEXBRIDGE_DEADLINE", "200")];
    drive("late_without_timeout", &shorter, "within the deadline of 200ms");
}

#[test]
fn hardware_buffers_are_locked_for_each_use() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libnativewindow.so");
    compile_c("mock_native_window.c", &library, &["-shared".as_ref(), "-fPIC".as_ref()]);
    let found = [("LD_LIBRARY_PATH", folder.path().to_str().unwrap())];
    drive("hardware_buffers", &found, "locking a hardware buffer gave status -22");
    drive("two_memories_of_one_buffer", &found, "");
    drive("wrong_hardware_buffers", &found, "the buffer has format 0x1; expected BLOB");
    drive("no_native_window", &[], "hardware buffers need libnativewindow.so");
}

#[test]
fn the_libraries_outlast_a_dlclose() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("unloading");
    compile_c("unloading.c", &program, &["-pthread".as_ref(), "-ldl".as_ref()]);
    for library in [&*LIBRARY, stub_library()] {
        run(&program, library, &[]);
    }
}

/// One LSTM cell, whose state grows by half its input with each run.
fn accumulator() -> Tflite {
    let mut file = Tflite::default();
    let input = file.input(tensor(F32, &[1, 1]).named("nul\0name"));
    let [zero, one] = [0.0_f32, 1.0].map(|value| file.constant(tensor(F32, &[1, 1]), &[value]));
    let [half, open] = [0.0_f32, 100.0].map(|value| file.constant(tensor(F32, &[1]), &[value]));
    let states = [(); 2].map(|()| file.tensor(tensor(F32, &[1, 1]).with(5, Field::Byte(1))));
    let output = file.output(tensor(F32, &[1, 1]));
    let weights = [zero, zero, one, zero, zero, zero, zero, zero, -1, -1, -1];
    let inputs = [&[input], &weights[..], &[half, open, half, open, -1, -1], &states].concat();
    file.operator("LSTM", &inputs, &[output]).options(14, [Field::Byte(1)]);
    file
}

#[test]
fn the_c_api_runs_models_and_refuses_bad_arguments() {
    let folder = tempfile::tempdir().unwrap();
    let batch = tflite::echo(tensor(F32, &[1, 2]).with(7, Field::Ints(vec![-1, 2])));
    let files =
        [("colours", tflite::colour_classifier()), ("state", accumulator()), ("batch", batch)];
    for (name, file) in files {
        std::fs::write(folder.path().join(name), file.bytes()).unwrap();
    }
    std::os::unix::fs::symlink(stub_library(), folder.path().join("simulator.so")).unwrap();
    run(&program("api"), folder.path(), &[]);
    // `.ci/clients` builds the first release's version of that program, which needs these models.
    if let Some(released) = std::env::var_os("HEXBRIDGE_RELEASED_API_TEST") {
        run(released.as_ref(), folder.path(), &[]);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn running_out_of_memory_is_a_status() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, tflite::large_layer().bytes()).unwrap();
    // Not under a wrapper such as valgrind, whose own memory the limit would take.
    let mut command = Command::new(program("out_of_memory"));
    command.arg(file.path()).env_remove("HEXBRIDGE_RUNTIME");
    let output = command.envs(crate::support::process::PLAIN_HEAP).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
