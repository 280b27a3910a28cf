//! Labels in the ZIP archive after a `.tflite` file's flatbuffer.

use std::io::{Cursor, Read};

use anyhow::{Context, Result};
use zip::ZipArchive;

use super::{Labels, decode};
use crate::Model;
use crate::front::tflite::metadata;
use crate::front::tflite::table::{Source, Table};

/// In `SubGraphMetadata`.
const OUTPUTS: u16 = 3;
/// The `AssociatedFileType` of names for the places along an axis, and for the numbers in a tensor.
const AXIS_LABELS: u8 = 2;
const VALUE_LABELS: u8 = 3;

pub fn read(model: &Model, output: usize, classes: usize) -> Result<Labels> {
    let Some((bytes, subgraph)) = &model.0.source else { return Ok(Labels::new()) };
    let source = Source::new(bytes);
    let root = source.root()?;
    let files = |tensor: Table| {
        let kind_and_name = |_, file: Table| Ok((file.number::<u8>(2)?, file.text(0)?));
        tensor.tables(6, "associated file")?.map(kind_and_name)
    };
    let files = metadata::each_tensor(root, &root.tables(4, "buffer")?, *subgraph, OUTPUTS, files)?;
    let mut own = files.get(output).into_iter().flatten();
    let Some((_, name)) = own.find(|(kind, _)| [AXIS_LABELS, VALUE_LABELS].contains(kind)) else {
        return Ok(Labels::new());
    };
    let read = || {
        let mut text = Vec::new();
        ZipArchive::new(Cursor::new(bytes))?.by_name(name)?.read_to_end(&mut text)?;
        decode(&text, classes)
    };
    read().with_context(|| format!("{name:?}"))
}
