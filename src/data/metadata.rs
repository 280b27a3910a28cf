//! What a `.tflite` file's metadata says of its labels and its sound. The slot numbers are those of
//! TFLite Support's `metadata_schema.fbs`.

use crate::front::tflite::metadata::{INPUTS, each_tensor};
use crate::front::tflite::table::{Source, Table};
use crate::{Model, ModelError};

/// In `SubGraphMetadata`.
const OUTPUTS: u16 = 3;
/// The `AssociatedFileType` of names for the places along an axis, and for the numbers in a tensor.
const AXIS_LABELS: u8 = 2;
const VALUE_LABELS: u8 = 3;
/// In the union `ContentProperties`.
const AUDIO_PROPERTIES: u8 = 4;

pub struct LabelFile {
    /// In the archive after the flatbuffer.
    pub name: String,
    /// Whether the output holds class numbers, not scores.
    pub names_values: bool,
}

#[derive(Default)]
pub struct SoundFormat {
    pub rate: Option<u32>,
    pub channels: Option<u32>,
}

/// For each output, the first of its label files. Any further ones are translations.
pub fn label_files(model: &Model) -> Result<Vec<Option<LabelFile>>, ModelError> {
    each_port(model, OUTPUTS, |output| {
        let files = output.tables(6, "associated file")?.map(|_, file| {
            let (name, kind) = (file.text(0)?, file.number(2)?);
            let file = LabelFile { name, names_values: kind == VALUE_LABELS };
            Ok([AXIS_LABELS, VALUE_LABELS].contains(&kind).then_some(file))
        })?;
        Ok(files.into_iter().flatten().next())
    })
}

/// Metadata that is damaged counts as absent, as it does for pictures.
pub fn sound_format(model: &Model, input: usize) -> SoundFormat {
    let formats = each_port(model, INPUTS, |input| {
        let properties = input.table(3, "content")?.map(|content| content.union(0, "properties"));
        let Some((AUDIO_PROPERTIES, audio)) = properties.transpose()?.flatten() else {
            return Ok(SoundFormat::default());
        };
        let stated = |slot| audio.number(slot).map(|number| Some(number).filter(|&n: &u32| n > 0));
        Ok(SoundFormat { rate: stated(0)?, channels: stated(1)? })
    });
    formats.ok().and_then(|formats| formats.into_iter().nth(input)).unwrap_or_default()
}

fn each_port<T>(
    model: &Model,
    side: u16,
    read: impl Fn(Table) -> Result<T, ModelError>,
) -> Result<Vec<T>, ModelError> {
    let Some((bytes, subgraph)) = &model.0.source else { return Ok(Vec::new()) };
    let source = Source::new(bytes);
    let root = source.root()?;
    each_tensor(root, &root.tables(4, "buffer")?, *subgraph, side, read)
}
