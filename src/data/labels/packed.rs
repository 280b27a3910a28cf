//! Labels in the ZIP archive after a `.tflite` file's flatbuffer.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result};
use zip::ZipArchive;

use super::Labels;
use super::listing::Classes;
use crate::Model;
use crate::data::metadata::{self, LabelFile};

/// What Ultralytics and YOLOv5 pack without naming it for any output.
const EXPORTERS_FILES: [&str; 2] = ["metadata.json", "meta.txt"];

pub fn read(model: &Model, output: usize, classes: Classes) -> Result<Labels> {
    let Some((bytes, _)) = &model.0.source else { return Ok(Labels::new()) };
    let by_output = metadata::label_files(model)?;
    // A detector's names belong to its output of class numbers, which also numbers its scores.
    let of_numbers = by_output.iter().flatten().find(|file| file.names_values);
    let stated = by_output.get(output).and_then(Option::as_ref).or(of_numbers);
    let archive = ZipArchive::new(Cursor::new(bytes));
    let is_packed =
        |name: &&str| archive.as_ref().is_ok_and(|zip| zip.index_for_name(name).is_some());
    let name = match stated {
        Some(LabelFile { name, .. }) => name,
        None => match EXPORTERS_FILES.into_iter().find(is_packed) {
            Some(name) => name,
            None => return Ok(Labels::new()),
        },
    };
    let labels = || super::read(Path::new(name), archive?.by_name(name)?, classes);
    labels().with_context(|| format!("{name:?}"))
}
