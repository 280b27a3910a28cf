//! Reads a file's metadata, which is a flatbuffer within a buffer, and how it normalizes inputs.
//! Its slot numbers are those of TFLite Support's `metadata_schema.fbs`.

use super::table::{Source, Table, Tables};
use crate::model::{ModelError, Normalization};

const NAME: &str = "TFLITE_METADATA";
/// In `SubGraphMetadata`.
pub(crate) const INPUTS: u16 = 2;
/// In the union `ProcessUnitOptions`.
const NORMALIZATION_OPTIONS: u8 = 1;

/// For each of the `inputs` of `subgraph`, or for none. LiteRT runs a model whatever its metadata holds,
/// so metadata that is damaged counts as absent.
pub(super) fn normalizations(
    model: Table,
    buffers: &Tables,
    subgraph: u32,
    inputs: usize,
) -> Vec<Option<Normalization>> {
    let all = read(model, buffers, subgraph)
        .inspect_err(|error| log::info!("unusable metadata: {error}"));
    all.ok().filter(|all| all.len() == inputs).unwrap_or_default()
}

fn read(
    model: Table,
    buffers: &Tables,
    subgraph: u32,
) -> Result<Vec<Option<Normalization>>, ModelError> {
    each_tensor(model, buffers, subgraph, INPUTS, |input| {
        let units = input.tables(4, "process unit")?.map(|_, unit| normalization(unit))?;
        Ok(units.into_iter().flatten().next())
    })
}

/// What `read` makes of the `TensorMetadata` of each input or each output, as `side` says.
pub(crate) fn each_tensor<T>(
    model: Table,
    buffers: &Tables,
    subgraph: u32,
    side: u16,
    read: impl Fn(Table) -> Result<T, ModelError>,
) -> Result<Vec<T>, ModelError> {
    let entry = |_, entry: Table| Ok((entry.text(0)? == NAME, entry.number::<u32>(1)?));
    let entries = model.tables(6, "metadata")?.map(entry)?;
    let Some(&(_, buffer)) = entries.iter().find(|(is_wanted, _)| *is_wanted) else {
        return Ok(Vec::new());
    };
    let bytes = buffers.get(buffer, || NAME.to_owned())?.blob(0, 1)?;
    let source = Source::new(&bytes);
    let main = source.root()?.tables(3, "subgraph metadata")?.get(subgraph, || NAME.to_owned())?;
    main.tables(side, "tensor metadata")?.map(|_, tensor| read(tensor))
}

fn normalization(unit: Table) -> Result<Option<Normalization>, ModelError> {
    let Some((NORMALIZATION_OPTIONS, options)) = unit.union(0, "process unit options")? else {
        return Ok(None);
    };
    let (mean, std): (Vec<f32>, Vec<f32>) = (options.list(0)?, options.list(1)?);
    let is_usable = !mean.is_empty()
        && !std.is_empty()
        && mean.iter().all(|mean| mean.is_finite())
        && std.iter().all(|std| std.is_normal());
    Ok(is_usable.then_some(Normalization { mean, std }))
}
