//! `demo`, `inspect`, `bench` and `compare`.

use std::ffi::OsStr;

use serde_json::{Value, json};

use super::Folder;
use crate::support::libraries::{compile_c, stub_library};
use crate::support::tflite::{U8, colour_classifier, echo, tensor};

const TYPES: [&str; 4] = ["CONV_2D", "MAX_POOL_2D", "MEAN", "SOFTMAX"];

fn column(rows: &Value, key: &str) -> Value {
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
    assert!(
        folder.output("inspect model.tflite --device hexagon").contains("INPUT() -> [1,8,8,3]x1")
    );
    assert!(!folder.output("inspect model.tflite --device hexagon --brief").contains("INPUT"));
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
    let report = folder.json("compare model.tflite --against simulator");
    assert_eq!(
        column(&report["layers"], "accumulated"),
        json!(vec![json!({"max": 0.0, "mean": 0.0}); 4])
    );
    folder.write("bright.raw", [255, 0, 9].repeat(64));
    let report = folder.json("compare model.tflite --input bright.raw");
    assert_eq!(report["layers"][0]["saturated"], 1.0 / 3.0);
}

#[test]
fn compare_names_exactly_the_layer_that_a_runtime_spoils() {
    let (folder, simulator) = (Folder::with(&colour_classifier()), stub_library());
    let define = format!("-DSIMULATOR={simulator:?}");
    let flags = ["-shared", "-fPIC", &define, "-Wl,--no-as-needed", "-ldl"].map(OsStr::new);
    let arguments = [&flags[..], &[simulator.as_os_str()]].concat();
    compile_c("wrong_pool.c", &folder.path("faulty.so"), &arguments);
    for against in ["cpu", "simulator"] {
        let line = format!("compare model.tflite --runtime ./faulty.so --against {against} --json");
        folder.fails(&line, "operation 1 (MAX_POOL_2D) is the first beyond its documented error");
        let report: Value =
            serde_json::from_slice(&folder.command(&line).output().unwrap().stdout).unwrap();
        let beyond = |error: &str| -> Vec<_> {
            let layers = report["layers"].as_array().unwrap().iter();
            layers.map(|layer| layer[error]["max"].as_f64() > layer["limit"].as_f64()).collect()
        };
        assert_eq!(beyond("own"), [false, true, false, false]);
        assert_eq!(beyond("accumulated")[..3], [false, true, true]);
    }
}
