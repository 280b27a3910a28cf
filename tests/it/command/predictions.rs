//! What `run` makes of outputs, as text and as JSON.

use serde_json::json;

use super::labels::{AXIS_LABELS, VALUE_LABELS, with_packed};
use super::{Folder, npy};
use crate::support::tflite::Field::{Bytes, Float};
use crate::support::tflite::{F32, I64, Tflite, U8, echo, tensor};

const LINE: &str = "run model.tflite --input x --device cpu";

fn floats(folder: &Folder, values: &[f32]) {
    folder.write("x", bytemuck::cast_slice(values));
}

/// TFLite's postprocessing of two fixed boxes. It takes the scores of a background and two classes.
fn detector() -> Tflite {
    let mut options = flexbuffers::Builder::default();
    let mut map = options.start_map();
    for (key, count) in
        [("max_detections", 2), ("max_classes_per_detection", 1), ("num_classes", 2)]
    {
        map.push(key, count);
    }
    for key in ["y_scale", "x_scale", "h_scale", "w_scale", "nms_iou_threshold"] {
        map.push(key, 0.5);
    }
    map.push("nms_score_threshold", 0.0);
    map.end_map();
    let mut file = Tflite::default();
    let scores = file.input(tensor(F32, &[1, 2, 3]));
    let deltas = file.constant(tensor(F32, &[1, 2, 4]), &[0.0_f32; 8]);
    let anchors = [0.25_f32, 0.5, 0.5, 0.5, 0.75, 0.5, 0.25, 1.0];
    let anchors = file.constant(tensor(F32, &[2, 4]), &anchors);
    let results = [(); 4].map(|()| file.output(tensor(F32, &[])));
    file.operator("TFLite_Detection_PostProcess", &[deltas, scores, anchors], &results)
        .set(5, Bytes(options.take_buffer()));
    file
}

#[test]
fn a_detector_prints_its_boxes_with_their_names() {
    let named: [&[_]; 4] = [&[], &[(VALUE_LABELS, "l.txt")], &[], &[]];
    let folder = with_packed(detector(), &named, &[("l.txt", "???\ncat\ndog")]);
    floats(&folder, &[0.0, 0.5, 0.0, 0.0, 0.0, 0.75]);
    let expected = "   score    left     top   right  bottom
  0.7500   0.000   0.625   1.000   0.875  class    1  dog
  0.5000   0.250   0.000   0.750   0.500  class    0  cat\n";
    assert_eq!(folder.output(LINE), expected);
    let report = folder.json(&format!("{LINE} --score-threshold 0.6"));
    let edges = json!({ "left": 0.0, "top": 0.625, "right": 1.0, "bottom": 0.875 });
    assert_eq!(report["task"], "boxes");
    assert_eq!(
        report["predictions"],
        json!([[{ "class": 1, "label": "dog", "score": 0.75, "box": edges }]])
    );
    let shown = folder.output(&format!("{LINE} --score-threshold 0.9"));
    assert_eq!(shown, "no box has a score of 0.9 or more\n");
    assert!(folder.output(&format!("{LINE} --task values")).starts_with("output 0"));
    folder.command(&format!("{LINE} --score-threshold 50")).assert().code(2);
}

#[test]
fn each_head_of_a_classifier_has_its_own_labels() {
    let mut file = Tflite::default();
    let x = file.input(tensor(F32, &[1, 2]));
    for name in ["size", "colour"] {
        let shares = file.output(tensor(F32, &[1, 2]).named(name));
        file.operator("SOFTMAX", &[x], &[shares]).options(9, [Float(1.0)]);
    }
    let named: [&[_]; 2] = [&[(AXIS_LABELS, "a")], &[(AXIS_LABELS, "b")]];
    let folder = with_packed(file, &named, &[("a", "small\nlarge"), ("b", "red\n\"blue\"")]);
    floats(&folder, &[0.0, 99.0]);
    for (output, label) in [("size", "large"), ("colour", "\"blue\"")] {
        let report = folder.json(&format!("{LINE} --output {output}"));
        assert_eq!(
            report["predictions"][0][0],
            json!({ "class": 1, "label": label, "score": 1.0 })
        );
    }
    folder.write("l.txt", "a\nb");
    folder.fails(&format!("{LINE} --labels l.txt"), "l.txt: the model's outputs are not one list");
}

#[test]
fn a_mask_with_one_channel_may_name_just_its_foreground() {
    let model = echo(tensor(F32, &[1, 2, 2, 1]));
    let folder = with_packed(model, &[&[(AXIS_LABELS, "l.txt")]], &[("l.txt", "person\n")]);
    floats(&folder, &[1.0, 1.0, 0.0, 1.0]);
    let line = format!("{LINE} --task masks");
    assert!(folder.output(&line).ends_with("  0.7500  class    1  person\n  0.2500  class    0\n"));
    assert_eq!(
        folder.json(&line)["predictions"][0][1],
        json!({ "class": 0, "label": null, "share": 0.25 })
    );
}

#[test]
fn json_has_the_real_values_of_each_output() {
    let report = |input, contents: &[u8]| {
        let folder = Folder::with(&echo(input));
        folder.write("x", contents);
        folder.json(LINE)
    };
    let output = json!({
        "name": "y", "signature_name": null, "type": "uint8", "shape": [1, 2],
        "values": [1.5, -1.0], "min": -1.0, "max": 1.5,
    });
    let expected = json!({ "task": "values", "predictions": [], "outputs": [output] });
    assert_eq!(report(tensor(U8, &[1, 2]).scaled(&[0.5], 2).named("y"), &[5, 0]), expected);
    let values = |input, contents: &[u8]| report(input, contents)["outputs"][0]["values"].clone();
    assert_eq!(values(tensor(I64, &[1]), &i64::MAX.to_le_bytes()), json!([i64::MAX]));
    let floats = npy("<f4", false, "(2,)", bytemuck::cast_slice(&[f32::NAN, 2.0]));
    assert_eq!(values(tensor(F32, &[2]), &floats), json!([null, 2.0]));
    assert_eq!(values(tensor(U8, &[65_537]), &[0; 65_537]), json!(null));
}
