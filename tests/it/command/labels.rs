//! Labels that are packed in a model.

use super::{Folder, with_archive};
use crate::support::tflite::Field::{Byte, Tables, Text};
use crate::support::tflite::{Table, Tflite, colour_classifier};

const LINE: &str = "run model.tflite --input green.raw --device cpu";
/// Of the metadata's `AssociatedFileType`.
const DESCRIPTIONS: i8 = 1;
pub const AXIS_LABELS: i8 = 2;
pub const VALUE_LABELS: i8 = 3;

/// A model whose metadata names files, by type and name, for each output, and that carries `packed`.
pub fn with_packed(mut model: Tflite, named: &[&[(i8, &str)]], packed: &[(&str, &str)]) -> Folder {
    let file = |&(kind, name): &(i8, &str)| Table::of([Text(name.into())]).with(2, Byte(kind));
    let output = |files: &&[_]| Table::default().with(6, Tables(files.iter().map(file).collect()));
    let holding = |tables| Table::default().with(3, Tables(tables));
    if !named.is_empty() {
        let metadata = holding(vec![holding(named.iter().map(output).collect())]);
        model.add_metadata("TFLITE_METADATA", metadata.into_file("M001"));
    }
    let folder = Folder::with(&model);
    let files = packed.iter().map(|&(name, text)| (name.to_owned(), text.as_bytes()));
    folder.write("model.tflite", with_archive(model.bytes(), files));
    folder
}

fn classifier(named: &[&[(i8, &str)]], packed: &[(&str, &str)]) -> Folder {
    let folder = with_packed(colour_classifier(), named, packed);
    folder.write("green.raw", [10, 200, 90].repeat(64));
    folder
}

#[test]
fn the_first_label_file_of_the_output_is_used_unless_a_file_is_given() {
    let named = [(DESCRIPTIONS, "about.txt"), (AXIS_LABELS, "en.txt"), (AXIS_LABELS, "de.txt")];
    let packed =
        [("about.txt", "a\nb\nc"), ("de.txt", "rot\ngrün\nblau"), ("en.txt", "red\ngreen\nblue")];
    let folder = classifier(&[&named], &packed);
    assert!(folder.output(LINE).ends_with("  red\n"));
    folder.write("own.json", r#"["rouge", "vert", "bleu"]"#);
    assert!(folder.output(&format!("{LINE} --labels own.json")).ends_with("  rouge\n"));
}

#[test]
fn ultralytics_packs_its_names_in_three_ways() {
    let python = "{'stride': 32, 'names': {0: 'red', 1: 'green', 2: 'blue'}}";
    let json = r#"{"stride": 32, "names": {"0": "red", "1": "green", "2": "blue"}}"#;
    for folder in [
        classifier(&[&[(AXIS_LABELS, "temp_meta.txt")]], &[("temp_meta.txt", python)]),
        classifier(&[&[]], &[("meta.txt", python)]),
        classifier(&[], &[("metadata.json", json)]),
    ] {
        assert!(folder.output(LINE).ends_with("  red\n"));
    }
}

#[test]
fn packed_labels_that_do_not_fit_cost_only_a_note() {
    for (packed, cause) in [(("l.txt", "a\nb"), "it has 2 labels"), (("other", ""), "not found")] {
        let folder = classifier(&[&[(AXIS_LABELS, "l.txt")]], &[packed]);
        assert!(folder.output(LINE).ends_with("class    0\n"));
        let notes = folder.notes(LINE);
        assert!(
            notes.starts_with("note: the labels in the model are not used: \"l.txt\""),
            "{notes}"
        );
        assert!(notes.contains(cause), "{notes}");
    }
    assert_eq!(classifier(&[], &[("vocab.txt", "a\nb\nc")]).notes(LINE), "");
}
