//! Reads a subgraph of a `.tflite` file. The slot numbers are those of TFLite's `schema.fbs`.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use bytes::Bytes;

use super::builtin::Builtin;
use super::packed::Packing;
use super::subgraph::{Code, HANDLES, Level, Operator, Sparsity, Subgraph, Tensor};
use super::table::{Source, Table, Tables};
use super::{foreign, metadata, operators};
use crate::model::{DataType, ModelError, limits};

pub(crate) const IDENTIFIER: &str = "TFL3";
pub(crate) const SCHEMA_VERSION: u32 = 3;
const CUSTOM: i32 = Builtin::CUSTOM as i32;

/// What [`check_header`] looks at.
pub(super) const HEADER_BYTES: usize = 512;

/// `path` helps to tell what a file is that is no model.
pub(super) fn check_header(bytes: &[u8], path: Option<&Path>) -> Result<(), ModelError> {
    let header = &bytes[..bytes.len().min(HEADER_BYTES)];
    let cause = match header.get(4..8) {
        Some(found) if found == IDENTIFIER.as_bytes() => return Ok(()),
        None => format!("it has only {} bytes", header.len()),
        Some(_) => {
            foreign::describe(header, path).unwrap_or("bytes 4 to 7 are not \"TFL3\"").into()
        }
    };
    Err(ModelError::Malformed(format!("this is no TFLite model: {cause}")))
}

/// The file's `Model` table.
pub(super) fn root<'a>(source: &'a Source<'a>) -> Result<Table<'a>, ModelError> {
    let model = source.root()?;
    let version: u32 = model.number(0)?;
    if version != SCHEMA_VERSION {
        return Err(ModelError::Malformed(format!(
            "the file has schema version {version}; expected {SCHEMA_VERSION}"
        )));
    }
    Ok(model)
}

/// Reads the subgraph at `entry`.
pub(super) fn read(bytes: &Bytes, entry: u32) -> Result<Subgraph, ModelError> {
    let source = Source::new(bytes);
    let model = root(&source)?;
    let (codes, buffers) = (model.tables(1, "operator code")?, model.tables(4, "buffer")?);
    let (subgraphs, mut copied) = (model.tables(2, "subgraph")?, HashSet::new());
    let mut read = |table| subgraph(table, &codes, &buffers, &mut copied);
    let mut subgraph = read(subgraphs.get(entry, || "a run".to_owned())?)?;
    let mut pending = Vec::from_iter(subgraph.calls().copied());
    while let Some(index) = pending.pop() {
        if let Entry::Vacant(vacant) = subgraph.called.entry(index) {
            let negative = |_| ModelError::Malformed(format!("an operator names subgraph {index}"));
            let table =
                subgraphs.get(index.try_into().map_err(negative)?, || "an operator".to_owned())?;
            pending.extend(vacant.insert(read(table)?).calls());
        }
    }
    let normalizations = metadata::normalizations(model, &buffers, entry, subgraph.inputs.len());
    for (&index, normalization) in subgraph.inputs.iter().zip(normalizations) {
        if let Some(input) = subgraph.tensors.get_mut(index as usize) {
            input.normalization = normalization;
        }
    }
    Ok(subgraph)
}

fn subgraph(
    table: Table,
    codes: &Tables,
    buffers: &Tables,
    copied: &mut HashSet<u32>,
) -> Result<Subgraph, ModelError> {
    let (tensors, operators) = (table.tables(0, "tensor")?, table.tables(3, "operator")?);
    limits::TENSORS.check(tensors.count as u64, || "the model".to_owned())?;
    limits::OPERATIONS.check(operators.count as u64, || "the model".to_owned())?;
    let subgraph = Subgraph {
        tensors: tensors.map(|index, table| tensor(index, table, buffers, copied))?,
        inputs: table.list(1)?,
        outputs: table.list(2)?,
        operators: operators.map(|index, table| operator(index, table, codes))?,
        called: BTreeMap::new(),
    };
    // Each output gets a copy of its tensor's name, however often that is listed.
    let outputs = subgraph.outputs.iter().filter_map(|&index| subgraph.tensors.get(index as usize));
    outputs.map(|output| output.name.len()).try_for_each(|len| table.source.count_copy(len))?;
    Ok(subgraph)
}

fn operator(index: usize, table: Table, codes: &Tables) -> Result<Operator, ModelError> {
    let entry = codes.get(table.number(0)?, || format!("operation {index}"))?;
    let code = code(entry)?;
    let decoder = match operators::find(&code, entry.number_or(2, 1)?) {
        Ok(row) => Ok(row.read_file(table).map_err(|error| {
            let name = code.name();
            ModelError::Malformed(format!("the options of operation {index} ({name}): {error}"))
        })?),
        Err(lack) => Err(lack),
    };
    Ok(Operator {
        code,
        inputs: table.list(1)?,
        outputs: table.list(2)?,
        intermediates: table.list(8)?,
        decoder,
    })
}

/// Old files have only the one-byte code; new ones cap it at 127.
pub(crate) fn code(table: Table) -> Result<Code, ModelError> {
    Ok(match table.number::<i32>(3)?.max(table.number::<i8>(0)?.into()) {
        CUSTOM => Code::Custom(table.text(1)?),
        code => Code::Builtin(code),
    })
}

/// `copied` has the buffers that are not aligned, each of which the binder will copy once.
fn tensor(
    index: usize,
    table: Table,
    buffers: &Tables,
    copied: &mut HashSet<u32>,
) -> Result<Tensor, ModelError> {
    let mut tensor = Tensor {
        shape: table.list(0)?,
        data_type: data_type(table.number(1)?),
        packing: packing(table.number(1)?),
        name: table.text(3)?,
        is_variable: table.flag(5)?,
        sparsity: table.table(6, "sparsity")?.map(sparsity).transpose()?,
        signature: table.list(7)?,
        ..Tensor::default()
    };
    // Buffer 0 is always empty.
    if let buffer @ 1.. = table.number(2)? {
        let data = buffers.get(buffer, || tensor.label(index))?.blob(0, 1)?;
        let size = tensor.data_type.as_ref().map_or(1, |data_type| data_type.size());
        if !data.as_ptr().addr().is_multiple_of(size) && copied.insert(buffer) {
            table.source.count_copy(data.len())?;
        }
        tensor.data = Some(data).filter(|data| !data.is_empty());
    }
    if let Some(quantization) = table.table(4, "quantization")? {
        tensor.scales = quantization.list(2)?;
        tensor.zero_points = quantization.list(3)?;
        tensor.quantized_axis = quantization.number(6)?;
        if quantization.flag(4)? {
            tensor.data_type = Err("blockwise, multi-axis or custom quantization".to_owned());
        }
    }
    if table.number::<u32>(10)? != 0 {
        tensor.data_type = Err("weights in another file".to_owned());
    }
    Ok(tensor)
}

fn packing(code: i8) -> Option<Packing> {
    match code {
        17 => Some(Packing::Int4),
        19 => Some(Packing::Int2),
        20 => Some(Packing::Uint4),
        _ => None,
    }
}

fn data_type(code: i8) -> Result<DataType, String> {
    let lacking = match code {
        _ if packing(code).is_some() => return Ok(DataType::I8),
        0 => return Ok(DataType::F32),
        1 => return Ok(DataType::F16),
        2 => return Ok(DataType::I32),
        3 => return Ok(DataType::U8),
        4 => return Ok(DataType::I64),
        6 => return Ok(DataType::Bool),
        7 => return Ok(DataType::I16),
        8 => return Ok(DataType::Complex64),
        9 => return Ok(DataType::I8),
        16 => return Ok(DataType::U16),
        5 => "string",
        11 => "complex128",
        10 => "float64",
        12 => "uint64",
        13 => return Err(HANDLES.to_owned()),
        14 => "variant",
        15 => "uint32",
        18 => "bfloat16",
        21 | 22 => "float8",
        _ => return Err(format!("tensors of the unknown type {code}")),
    };
    Err(format!("{lacking} tensors"))
}

fn sparsity(table: Table) -> Result<Sparsity, ModelError> {
    let level = |_, level: Table| match level.flag(0)? {
        false => Ok(Level::Dense(level.number(1)?)),
        true => Ok(Level::Compressed { segments: indexes(level, 2)?, indices: indexes(level, 4)? }),
    };
    Ok(Sparsity {
        traversal_order: table.list(0)?,
        block_map: table.list(1)?,
        levels: table.tables(2, "sparse level")?.map(level)?,
    })
}

fn indexes(level: Table, slot: u16) -> Result<Vec<i32>, ModelError> {
    Ok(match level.union(slot, "sparse index")? {
        Some((1, list)) => list.list(0)?,
        Some((2, list)) => list.list::<u16>(0)?.into_iter().map(i32::from).collect(),
        Some((3, list)) => list.list::<u8>(0)?.into_iter().map(i32::from).collect(),
        _ => Vec::new(),
    })
}
