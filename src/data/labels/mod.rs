//! The names of a model's classes.

mod packed;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::Model;

/// Names by class.
pub type Labels = HashMap<usize, String>;

/// The names of the `classes` whose scores or numbers are in `output`: those of `file`, or else
/// those that are packed in the model, or none. Packed names that do not fit only get a note.
pub fn for_output(
    model: &Model,
    output: usize,
    classes: usize,
    file: Option<&Path>,
) -> Result<Labels> {
    if let Some(path) = file {
        let read = || decode(&std::fs::read(path)?, classes);
        return read().with_context(|| path.display().to_string());
    }
    Ok(packed::read(model, output, classes).unwrap_or_else(|error| {
        log::warn!("the labels in the model are not used: {error:#}");
        Labels::new()
    }))
}

fn decode(bytes: &[u8], classes: usize) -> Result<Labels> {
    let (text, encoding, damaged) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!damaged, "it is not valid {}; save it as UTF-8", encoding.name());
    parse(&text, classes)
}

/// One name a line, in order; or, if every line starts with an index, by those.
fn parse(text: &str, classes: usize) -> Result<Labels> {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<_> = text.trim_end().split(['\n', '\r']).map(str::trim).collect();
    let filled: Vec<_> = lines.iter().copied().filter(|line| !line.is_empty()).collect();
    ensure!(!filled.is_empty(), "it has no labels");
    let Some(pairs) = filled.iter().map(|line| indexed(line)).collect::<Option<Vec<_>>>() else {
        let unnumbered = Vec::from_iter(filled.iter().filter(|line| indexed(line).is_none()));
        ensure!(
            unnumbered.len() * 10 > filled.len(),
            "nearly every line starts with an index, but {:?} does not; number it, or remove it",
            unnumbered[0]
        );
        // An empty line holds a class's place only if the count needs it to.
        let names = if lines.len() == classes { lines } else { filled };
        let count = names.len();
        let hint = background_hint(count, classes);
        ensure!(
            count == classes,
            "it has {count} labels, but the model has {classes} classes{hint}"
        );
        return Ok(names.into_iter().map(str::to_owned).enumerate().collect());
    };
    let mut labels = Labels::new();
    for (index, name) in pairs {
        ensure!(
            index < classes,
            "it names class {index}, but the model's are 0 to {}",
            classes - 1
        );
        ensure!(labels.insert(index, name.to_owned()).is_none(), "it names class {index} twice");
    }
    // A list with gaps is a selection. One without that stops early was counted for other classes.
    let first = usize::from(!labels.contains_key(&0));
    let end = first + labels.len();
    ensure!(
        end == classes || !(first..end).all(|index| labels.contains_key(&index)),
        "it numbers its labels {first} to {}, but the model's classes are 0 to {}{}",
        end - 1,
        classes - 1,
        background_hint(end, classes)
    );
    Ok(labels)
}

fn background_hint(labels: usize, classes: usize) -> &'static str {
    if labels.abs_diff(classes) == 1 { "; one may have a background class" } else { "" }
}

fn indexed(line: &str) -> Option<(usize, &str)> {
    let is_separator = |character: char| character.is_whitespace() || ":,;".contains(character);
    let (index, name) = line.split_once(is_separator)?;
    Some((index.parse().ok()?, name.trim_start_matches(is_separator)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_lists_with_and_without_indexes() {
        let cases = [
            ("cat\n35 mm film\ndog", ["cat", "35 mm film", "dog"]),
            ("cat\r\n\r\nant, emmet\r\ndog\r\n\r\n", ["cat", "ant, emmet", "dog"]),
            ("cat\n\ndog\n", ["cat", "", "dog"]),
            ("0 cat\r1\u{a0}ant\r2 dog\r", ["cat", "ant", "dog"]),
            ("0\n1\n2\n", ["0", "1", "2"]),
            ("  2  dog\n0:cat\n1\tant, emmet\n", ["cat", "ant, emmet", "dog"]),
        ];
        for (text, expected) in cases {
            let labels = parse(text, 3).unwrap();
            assert_eq!([0, 1, 2].map(|class| labels[&class].as_str()), expected, "{text:?}");
        }
    }

    #[test]
    fn a_numbered_list_may_leave_out_the_background_or_have_gaps() {
        assert_eq!(parse("1 cat\n2 dog", 3).unwrap()[&2], "dog");
        assert_eq!(parse("0 cat\n2 dog", 9).unwrap()[&2], "dog");
    }

    #[test]
    fn a_heading_above_a_numbered_list_is_no_class() {
        let rows: String = (0..20).map(|index| format!("\n{index},name")).collect();
        let message = parse(&format!("id,label{rows}"), 21).unwrap_err().to_string();
        assert!(message.contains("but \"id,label\" does not"), "{message}");
    }

    #[test]
    fn says_why_a_list_does_not_fit() {
        let cases = [
            ("\n", "no labels"),
            ("cat\ndog", "2 labels, but the model has 3 classes; one may have a background class"),
            ("1 a\n2 b\n3 c", "class 3, but the model's are 0 to 2"),
            ("0 a\n1 b", "labels 0 to 1, but the model's classes are 0 to 2; one may have a back"),
            ("1 a", "labels 1 to 1, but"),
            ("1 a\n1 b", "class 1 twice"),
        ];
        for (text, expected) in cases {
            let message = parse(text, 3).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
