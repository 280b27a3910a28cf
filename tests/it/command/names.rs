//! Operations go by the names of their first outputs.

use hexbridge::{Device, ModelBuilder, TensorType};
use serde_json::json;

use super::Folder;
use super::reports::column;
use crate::support::models::plan_for;
use crate::support::tflite::{Field, Tflite, colour_classifier};

const FUSED: &str = "net/conv/Relu;net/conv/BiasAdd;net/conv/Conv2D";
const HOSTILE: &str = "\x1b[2J\"<b>\n\u{202e}";

/// The classifier, whose mean alone has no name.
fn named_classifier() -> Tflite {
    let mut file = colour_classifier();
    for (tensor, name) in [(3, FUSED), (4, HOSTILE)] {
        file.tensors[tensor].set(3, Field::Text(name.to_owned()));
    }
    file
}

#[test]
fn json_has_whole_names() {
    let folder = Folder::with(&named_classifier());
    for (line, rows) in [
        ("inspect", "operations"),
        ("bench --runs 1 --profile", "operations"),
        ("compare", "layers"),
    ] {
        let report = folder.json(&format!("{line} model.tflite"));
        assert_eq!(column(&report[rows], "name"), json!([FUSED, HOSTILE, "", "scores"]), "{line}");
    }
}

#[test]
fn tables_have_short_names_that_stay_text() {
    let folder = Folder::with(&named_classifier());
    for (line, tables) in [("inspect --brief", 2), ("bench --runs 1 --profile", 1), ("compare", 1)]
    {
        let shown = folder.output(&format!("{line} model.tflite --device hexagon"));
        for row in ["     0  net/conv/Relu  ", r#"     1  \u{1b}[2J"<b>\n\u{202e}  "#] {
            assert_eq!(shown.lines().filter(|it| it.starts_with(row)).count(), tables, "{shown}");
        }
    }
    for device in ["cpu", "hexagon"] {
        let drawing = folder.output(&format!("inspect model.tflite --dot --device {device}"));
        assert!(drawing.contains(r#"0: CONV_2D\nnet/conv/Relu""#), "{drawing}");
        assert!(drawing.contains(r#"\\u{1b}[2J&quot;<b>\\n\\u{202e}""#), "{drawing}");
    }
}

#[test]
fn a_built_operation_has_the_name_of_its_first_result() {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32([4])).unwrap();
    let sum = b.add(x, x, None).unwrap();
    let best = b.top_k(sum, 2).unwrap();
    b.set_name(best.values, "values").unwrap();
    b.set_name(best.indices, "indices").unwrap();
    let plan = plan_for(&b.finish([best.indices]).unwrap(), Device::Cpu);
    let shown = Vec::from_iter(plan.operations().iter().map(ToString::to_string));
    assert_eq!(shown, ["0 (ADD)", r#"1 (TOPK_V2 "values")"#]);
}
