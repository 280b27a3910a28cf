//! `hexbridge evaluate`, and the forms in which true classes come.

use serde_json::{Value, json};

use super::{Folder, npy, npz};
use crate::support::tflite::{F32, Field, Tflite, colour_classifier, open_halving, tensor};

const LINE: &str = "evaluate model.tflite --samples";
/// Each picture with the colour that it has. The last is filed under another.
const PICTURES: [(&str, usize); 4] =
    [("blue/1.png", 2), ("green/2.png", 1), ("red/3.png", 0), ("red/4.png", 1)];

fn pixel(colour: usize) -> [u8; 3] {
    [0, 1, 2].map(|channel| if channel == colour { 200 } else { 30 })
}

fn with_photos() -> Folder {
    let folder = Folder::with(&colour_classifier());
    for (name, colour) in PICTURES {
        let path = folder.path(&format!("photos/{name}"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        image::RgbImage::from_pixel(8, 8, pixel(colour).into()).save(path).unwrap();
    }
    let pixels = PICTURES.map(|(_, colour)| pixel(colour).repeat(64)).concat();
    folder.write("stack.npy", npy("|u1", false, "(4, 8, 8, 3)", &pixels));
    folder.write("labels.txt", "red\ngreen\nblue\n");
    folder
}

fn accuracies(report: &Value) -> [Option<f64>; 2] {
    ["accuracy", "baseline_accuracy"].map(|key| report[key].as_f64())
}

#[test]
fn every_form_of_the_true_classes_gives_the_same_accuracy() {
    let folder = with_photos();
    folder.write("numbers.npy", npy("|u1", false, "(4, 1)", &[2, 1, 0, 0]));
    folder.write("from_one.npy", npy(">i2", false, "(4,)", &[0, 3, 0, 2, 0, 1, 0, 1]));
    folder.write("one_hot.npy", npy("|b1", true, "(4, 3)", &[0, 0, 1, 1, 0, 1, 0, 0, 1, 0, 0, 0]));
    let letters = "blue\0greenred\0\0red\0\0".chars().flat_map(|it| u32::from(it).to_le_bytes());
    folder.write("names.npy", npy("<U5", false, "(4,)", &Vec::from_iter(letters)));
    let table = "\u{feff}file;label\r\n4.png;Red\r\n3.png;Red\r\n2.png;Green\r\n1.png;Blue\r\n";
    folder.write("table.csv", Vec::from_iter(table.encode_utf16().flat_map(u16::to_le_bytes)));
    for arguments in [
        "photos",
        "photos --truth photos/",
        "photos --truth table.csv",
        "photos --truth numbers.npy",
        "stack.npy --truth numbers.npy",
        "stack.npy --truth from_one.npy --truth-offset -1",
        "stack.npy --truth one_hot.npy",
        "stack.npy --truth names.npy",
    ] {
        let report = folder.json(&format!("{LINE} {arguments} --labels labels.txt"));
        assert_eq!(accuracies(&report), [Some(0.75); 2], "{arguments}");
    }
    assert_eq!(accuracies(&folder.json(&format!("{LINE} stack.npy"))), [None; 2]);
    folder.write("short.npy", npy("|u1", false, "(3,)", &[2, 1, 0]));
    folder.fails(&format!("{LINE} photos --truth short.npy"), "there are 3, for 4 samples");
    folder.fails(&format!("{LINE} stack.npy --truth from_one.npy"), "--truth-offset -1");
    folder.fails(&format!("{LINE} stack.npy --truth photos"), "must be that of the samples");
}

#[test]
fn true_classes_that_lack_the_background_are_noticed() {
    let folder = Folder::with(&colour_classifier());
    let pixels = [1, 2, 2, 1].map(|colour| pixel(colour).repeat(64)).concat();
    folder.write("stack.npy", npy("|u1", false, "(4, 8, 8, 3)", &pixels));
    folder.write("truth.txt", "0\n1\n1\n0\n");
    let report = folder.json(&format!("{LINE} stack.npy --truth truth.txt"));
    let note = report["notes"][0].as_str().unwrap();
    assert!(note.contains("with --truth-offset 1 the baseline would get 100.0% right"), "{note}");
}

#[test]
fn an_unreadable_sample_is_named_keeps_its_place_and_fails_a_gate() {
    let folder = with_photos();
    folder.write("photos/blue/1.png", "no picture");
    folder.write("truth.npy", npy("|u1", false, "(4,)", &[2, 1, 0, 1]));
    let line = format!("{LINE} photos --truth truth.npy");
    let report = folder.json(&line);
    assert_eq!((&report["samples"], accuracies(&report)), (&json!(3), [Some(1.0); 2]));
    assert_eq!(report["unreadable"][0]["name"], "blue/1.png");
    assert!(folder.output(&line).contains("1 of 4 samples"));
    folder.fails(&format!("{line} --min-agreement 0.5"), "blue/1.png is unreadable: for input 0");
    folder.fails(&format!("{line} --min-snr -9"), "error: 1 of 4 samples are unreadable");
    folder.fails(&format!("{LINE} photos/blue"), "none of the 1 samples can be read; 1.png");
}

/// Gives the means of the channels of a float picture.
fn float_means() -> Tflite {
    let mut file = Tflite::default();
    let (picture, means) =
        (file.input(tensor(F32, &[1, 8, 8, 3])), file.tensor(tensor(F32, &[1, 3])));
    let (axes, scores) = (file.list(&[1, 2]), file.output(tensor(F32, &[1, 3])));
    file.operator("MEAN", &[picture, axes], &[means]).options(27, []);
    file.operator("SOFTMAX", &[means], &[scores]).options(9, [Field::Float(1.0)]);
    file
}

#[test]
fn a_float_baseline_gets_the_values_of_the_codes_or_its_own_scaling() {
    let folder = with_photos();
    folder.write("float.tflite", float_means().bytes());
    let snr_db = |arguments: &str| {
        folder.json(&format!("{LINE} {arguments} --baseline float.tflite"))["snr_db"][0]
            .as_f64()
            .unwrap()
    };
    let expected = snr_db("photos --std 64");
    assert!((35.0..80.0).contains(&expected), "{expected}");
    for arguments in ["photos", "stack.npy", "photos --baseline-std 64"] {
        assert_eq!(snr_db(arguments), expected, "{arguments}");
    }
    assert!(snr_db("photos --baseline-std 255") < 10.0);
    let line = format!("{LINE} photos --baseline float.tflite");
    let text = folder.output(&format!("{line} --min-snr 35 --min-agreement 1"));
    assert!(
        text.starts_with("The simulator (v60) against the baseline model on the CPU, on 4 samples"),
        "{text}"
    );
    assert!(text.contains("classes, inferred") && text.contains("SOFTMAX \"scores\""), "{text}");
    folder.fails(&format!("{line} --min-snr 80"), "and --min-snr asks for 80 dB");
    folder.fails(&format!("{line} --min-agreement 98"), "a share from 0 to 1");
}

#[test]
fn the_first_readable_sample_sets_the_open_axes() {
    let folder = Folder::with(&open_halving());
    std::fs::create_dir(folder.path("set")).unwrap();
    folder.write("set/1.npy", "cut");
    folder.write("set/2.npy", npy("|u1", false, "(2, 4, 1)", &[7; 8]));
    folder.write("set/3.npy", npy("|u1", false, "(2, 2, 1)", &[7; 4]));
    let report = folder.json(&format!("{LINE} set"));
    assert_eq!((&report["samples"], &report["snr_db"]), (&json!(1), &json!([200.0])));
    let reason = report["unreadable"][1]["reason"].as_str().unwrap();
    assert!(reason.contains("expected [1, 2, 4, 1]"), "{reason}");
}

#[test]
fn a_damaged_archive_is_one_unreadable_sample_and_a_cut_stack_is_an_error() {
    let folder = Folder::with(&colour_classifier());
    let stack = |count: &str| npy("|u1", false, &format!("({count}, 8, 8, 3)"), &[9; 2 * 192]);
    std::fs::create_dir(folder.path("set")).unwrap();
    folder.write("set/1.npz", "PK");
    folder.write("set/5.stray", "?");
    folder.write("set/report.html", "<p>");
    folder.write("set/2.npz", npz(&[("x", stack("3"))]));
    folder.write("set/3.npz", npz(&[("x", stack("999999999"))]));
    folder.write("set/4.npz", npz(&[("x", stack("2"))]));
    let report = folder.json(&format!("{LINE} set"));
    let names = Value::from_iter(
        report["unreadable"].as_array().unwrap().iter().map(|it| it["name"].clone()),
    );
    assert_eq!(
        (&report["samples"], names),
        (&json!(4), json!(["1.npz", "2.npz, sample 2", "3.npz", "5.stray"]))
    );
    folder.write("cut.npy", stack("3"));
    folder.fails(&format!("{LINE} cut.npy"), "the file ends here");
}
