//! The names of a model's classes, from the lists that exporters and people write.

mod document;
mod lines;
mod listing;
mod packed;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use self::listing::Classes;
use super::{ending, read_at_most, text};
use crate::Model;

/// ImageNet's 21,843 classes take about 2 MB as JSON.
const LARGEST_FILE: u64 = 1 << 24;

/// Names by class.
pub type Labels = HashMap<usize, String>;

/// The names of the `classes` whose scores or numbers are in `output`: those of `file`, or else
/// those that are packed in the model, or none. Packed names that do not fit only get a note.
/// A detector may not tell how many classes it has.
pub fn for_output(
    model: &Model,
    output: usize,
    classes: Option<usize>,
    file: Option<&Path>,
) -> Result<Labels> {
    let shape = model.outputs()[output].ty().shape();
    let classes = Classes { count: classes, has_one_score: shape.last() == Some(&1) };
    if let Some(path) = file {
        let labels = || read(path, File::open(path)?, classes);
        return labels().with_context(|| path.display().to_string());
    }
    Ok(packed::read(model, output, classes).unwrap_or_else(|error| {
        log::warn!("the labels in the model are not used: {error:#}");
        Labels::new()
    }))
}

fn read(name: &Path, file: impl Read, classes: Classes) -> Result<Labels> {
    let bytes = read_at_most(file, LARGEST_FILE)?;
    let text = text(&bytes)?;
    ensure!(!text.contains('\0'), "it holds zero bytes, which text does not; save it as UTF-8");
    ensure!(!text.trim().is_empty(), "it has no labels");
    let listing = match ending(name).as_str() {
        _ if document::is_literal(&text) => document::read_yaml(&text)?,
        "json" => document::read_json(&text)?,
        "yaml" | "yml" => document::read_yaml(&text)?,
        "csv" | "tsv" => table::read(&text, classes.count)?,
        "pbtxt" => bail!("it is a protobuf label map; save the names as a list, one a line"),
        _ if table::has_headings(&text) => table::read(&text, classes.count)?,
        _ => lines::read(&text, classes.count)?,
    };
    listing.fit(classes)
}
