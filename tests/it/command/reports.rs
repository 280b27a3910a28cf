//! `demo`, `inspect`, `bench` and `compare`.

use std::ffi::OsStr;

use serde_json::{Value, json};

use super::Folder;
use crate::support::libraries::{compile_c, stub_library};
use crate::support::tflite::{F32, Tflite, U8, colour_classifier, echo, tensor};
use crate::tflite_edges::projecting_lstm;

const TYPES: [&str; 4] = ["CONV_2D", "MAX_POOL_2D", "MEAN", "SOFTMAX"];

pub fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn the_demo_names_each_direction() {
    let shown = Folder::with(&colour_classifier()).output("demo");
    let answers = shown.lines().find(|line| line.starts_with("horizontal")).unwrap();
    let answers: Vec<_> = answers.split_whitespace().step_by(2).collect();
    assert_eq!(answers, ["horizontal", "vertical", "rising", "falling"]);
    assert!(shown.contains("Supernode") && shown.contains("The CPU agrees"), "{shown}");
}

#[test]
fn inspect_gives_places_reasons_and_nodes() {
    let folder = Folder::with(&colour_classifier());
    let plan = folder.json("inspect model.tflite --device hexagon");
    assert_eq!(column(&plan["operations"], "type"), json!(TYPES));
    assert_eq!(plan["operations"][0]["device"], "hexagon");
    assert!(plan["partitions"][0]["const_bytes"].as_u64() > Some(0));
    assert!(folder.output("inspect model.tflite").contains("too few to pay for a DSP call"));
    assert!(folder.output("inspect model.tflite --device hexagon").contains("= INPUT() -> [1,"));
    assert!(!folder.output("inspect model.tflite --device hexagon --brief").contains("INPUT"));
}

#[test]
fn inspect_opens_with_what_the_model_costs_on_the_chip() {
    let folder = Folder::with(&colour_classifier());
    let line = "inspect model.tflite --device hexagon --chip";
    let [older, plan] = ["v60", "rb5"].map(|chip| folder.json(&format!("{line} {chip}")));
    let packets = |row: &Value| row["estimated_packets"].as_u64().unwrap();
    let by_operation: Vec<_> = plan["operations"].as_array().unwrap().iter().map(packets).collect();
    assert!(!by_operation.contains(&0) && by_operation.iter().sum::<u64>() < packets(&plan));
    assert_eq!(packets(&plan["partitions"][0]), packets(&plan));
    assert_ne!(packets(&older), packets(&plan));

    let shown = folder.output(&format!("{line} rb5"));
    let screen = shown.split("\ninput 0").next().unwrap();
    assert!(screen.starts_with("chip           v66\n") && screen.lines().count() <= 24, "{screen}");
    for text in ["100% on the DSP", "192 B to the DSP", "at least", "4 threads at 1 GHz", "#####"] {
        assert!(screen.contains(text), "{text}: {screen}");
    }
    let on_cpu = folder.output("inspect model.tflite");
    assert!(
        on_cpu.contains(", 0% on the DSP") && on_cpu.contains("1 CONV_2D, 1 MAX_POOL_2D"),
        "{on_cpu}"
    );
}

#[test]
fn a_drawing_leads_from_the_input_to_the_output() {
    let folder = Folder::with(&colour_classifier());
    for (device, passes) in [("hexagon", "dsp0_1"), ("cpu", "cpu1")] {
        let drawing = folder.output(&format!("inspect model.tflite --dot --device {device}"));
        let edges: Vec<_> =
            drawing.lines().filter_map(|line| line.trim().split_once(" -> ")).collect();
        let mut path = vec!["input0"];
        while let Some((_, rest)) = edges.iter().find(|(from, _)| Some(from) == path.last()) {
            path.extend(rest.split([' ', ';']).next());
        }
        assert!(path.contains(&passes) && path.last() == Some(&"output0"), "{drawing}");
    }
}

#[test]
fn names_from_a_model_stay_text() {
    let folder = Folder::with(&echo(tensor(U8, &[1]).named("a\"]; b &lt;\x1b[2J\n\\N")));
    assert!(folder.output("inspect model.tflite").contains(r#""a\"]; b &lt;\u{1b}[2J\n\\N""#));
    let drawing = folder.output("inspect model.tflite --dot");
    assert!(
        drawing.contains(r#""input 0: a\\&quot;]; b &amp;lt;\\u{1b}[2J\\n\\\\N\nuint8""#),
        "{drawing}"
    );
}

#[test]
fn bench_reports_host_time_and_no_cycles_on_the_simulator() {
    let folder = Folder::with(&colour_classifier());
    let line = "bench model.tflite --device hexagon --runs 3 --profile";
    let report = folder.json(line);
    let [prepare, min, median] =
        ["prepare_ms", "min_ms", "median_ms"].map(|key| report[key].as_f64().unwrap());
    assert!(prepare > 0.0 && min <= median);
    assert_eq!((&report["dsp_cycles"], &report["simulated"]), (&Value::Null, &json!(true)));
    assert_eq!(column(&report["operations"], "type"), json!(TYPES));
    let table = folder.output(line);
    assert!(table.contains("% ##") && table.contains("host times of the simulator"), "{table}");
}

#[test]
fn compare_passes_a_sound_runtime() {
    let folder = Folder::with(&colour_classifier());
    let report = folder.json("compare model.tflite --seed 3");
    assert_eq!(
        (column(&report["layers"], "type"), &report["first_fault"]),
        (json!(TYPES), &Value::Null)
    );
    assert_eq!((&report["subject"], &report["reference"]), (&json!("simulator"), &json!("cpu")));
    assert_eq!(column(&report["layers"], "joined_limit")[0], 2);
    assert!(folder.output("compare model.tflite").starts_with("The simulator against the CPU\n"));
    folder.write("bright.raw", [255, 0, 9].repeat(64));
    let report = folder.json("compare model.tflite --input bright.raw");
    assert_eq!(report["layers"][0]["saturated"], 1.0 / 3.0);
}

/// A folder with `faulty.so`, which `source` makes of the simulator.
pub fn with_faulty_runtime(source: &str) -> Folder {
    let (folder, simulator) = (Folder::with(&colour_classifier()), stub_library());
    let define = format!("-DSIMULATOR={simulator:?}");
    let flags = ["-shared", "-fPIC", &define, "-Wl,--no-as-needed", "-ldl"].map(OsStr::new);
    let arguments = [&flags[..], &[simulator.as_os_str()]].concat();
    compile_c(source, &folder.path("faulty.so"), &arguments);
    folder
}

/// For each layer in the JSON of `compare`, whether `error` is beyond `limit`.
fn beyond(report: &[u8], error: &str, limit: &str) -> Vec<bool> {
    let report: Value = serde_json::from_slice(report).unwrap();
    let layers = report["layers"].as_array().unwrap().iter();
    layers.map(|layer| layer[error]["max"].as_f64() > layer[limit].as_f64()).collect()
}

#[test]
fn compare_names_exactly_the_layer_that_a_runtime_spoils() {
    let folder = with_faulty_runtime("wrong_pool.c");
    for against in ["cpu", "simulator"] {
        let line = format!("compare model.tflite --runtime ./faulty.so --against {against} --json");
        folder.fails(&line, "operation 1 (MAX_POOL_2D) is the first beyond its documented error");
        let report = folder.command(&line).output().unwrap().stdout;
        assert_eq!(beyond(&report, "own", "limit"), [false, true, false, false]);
        assert_eq!(beyond(&report, "accumulated", "limit")[..3], [false, true, true]);
    }
}

#[test]
fn compare_finds_a_fault_between_nodes() {
    let folder = with_faulty_runtime("wrong_neighbour.c");
    let line = "compare model.tflite --runtime ./faulty.so --json";
    folder.fails(line, "operation 1 (MAX_POOL_2D) is the first that differs when its partition");
    // A fault that extra outputs hide shows at the partition's own output.
    for (variables, culprit) in [(None, 1), (Some(("ONLY_FUSED", "1")), 3)] {
        let failure = folder.command(line).envs(variables).assert().code(1);
        let report = &failure.get_output().stdout;
        assert_eq!(beyond(report, "own", "limit"), [false; 4]);
        assert_eq!(beyond(report, "joined", "joined_limit"), [0, 1, 2, 3].map(|at| at == culprit));
    }
}

/// The call, with the simulator as a library that has `faults`.
fn with_faults(folder: &Folder, line: &str, faults: &str) -> assert_cmd::Command {
    let mut command = folder.command(&format!("{line} --device hexagon --cpu-fallback"));
    command.env("HEXAGON_STUB_FAULTS", faults).arg("--runtime").arg(stub_library());
    command
}

/// Enough to outlast the recovery in each run of these tests.
fn failing_executions(first: u32) -> String {
    Vec::from_iter((first..40).map(|call| format!("execute_new#{call}=fail"))).join(",")
}

#[test]
fn compare_fails_if_both_sides_are_the_same() {
    let folder = Folder::with(&colour_classifier());
    folder.fails("compare model.tflite --device cpu", "the CPU would be compared with itself");
    folder.fails("compare model.tflite --against simulator", "simulator was compared with itself");
    with_faults(&folder, "compare model.tflite --against simulator", "").assert().code(1);
    with_faults(&folder, "compare model.tflite", "").assert().success();
    for faults in ["prepare=fail", "execute_new=fail", "execute_new#3=fail"] {
        with_faults(&folder, "compare model.tflite", faults).assert().code(1);
    }
}

#[test]
fn bench_says_what_ran_after_a_fallback() {
    let folder = Folder::with(&colour_classifier());
    let line = "bench model.tflite --runs 3 --profile";
    for (faults, fallback_runs, device) in [
        ("prepare=fail".to_owned(), 3, "cpu"),
        (failing_executions(1), 3, "cpu"),
        (failing_executions(4), 1, "cpu"),
        ("execute_new#2=fail".to_owned(), 1, "hexagon"),
    ] {
        let report = with_faults(&folder, &format!("{line} --json"), &faults).unwrap().stdout;
        let report: Value = serde_json::from_slice(&report).unwrap();
        assert_eq!(report["fallback_runs"], fallback_runs, "{faults}");
        assert_eq!(report["simulated"], fallback_runs < 3);
        assert_eq!(column(&report["operations"], "device"), json!(vec![device; 4]));
    }
    let shown =
        String::from_utf8(with_faults(&folder, line, "prepare=fail").unwrap().stdout).unwrap();
    assert!(shown.contains("the CPU did 3 of the 3 runs") && !shown.contains("hexagon"), "{shown}");
}

#[test]
fn inspect_advises_the_hexagon_device_only_where_that_takes_the_operation() {
    let mut file = Tflite::default();
    let x = file.input(tensor(F32, &[1, 4]));
    for name in ["TANH", "COS", "EXP"] {
        let y = file.output(tensor(F32, &[]));
        file.operator(name, &[x], &[y]);
    }
    let folder = Folder::with(&file);
    let [auto, hexagon] = ["auto", "hexagon"].map(|device| {
        column(
            &folder.json(&format!("inspect model.tflite --device {device}"))["operations"],
            "reason",
        )
    });
    assert!(
        auto[0].as_str().unwrap().contains("the hexagon device takes it") && hexagon[0].is_null()
    );
    assert_eq!((&auto[1], &auto[2]), (&hexagon[1], &hexagon[2]));
    assert_eq!(
        folder
            .output("inspect model.tflite")
            .split("\noperations:")
            .nth(1)
            .unwrap()
            .matches("hexagon device")
            .count(),
        1
    );
}

#[test]
fn inspect_shows_a_limit_above_one() {
    let folder = Folder::with(&projecting_lstm(0));
    let line = "inspect model.tflite --device hexagon --brief";
    let limit =
        folder.json("inspect model.tflite --device hexagon")["operations"][0]["limit"].take();
    assert!(limit.as_u64() > Some(1));
    assert!(folder.output(line).contains(&format!("packets (up to {limit} steps off)\n")));
    let exact = Folder::with(&colour_classifier()).output(line);
    assert!(!exact.lines().any(|row| row.contains("CONV_2D") && row.contains("(up to")));
}
