//! From a file's bytes to a [`Document`].

use bytes::Bytes;

use super::record::Slot::{self, List, Scalar, Skipped, Tables, Text, Union};
use super::{
    CUSTOM_OPTIONS, Document, Graph, Operator, Record, Signature, Tensor, TensorId, Value,
};
use crate::front::tflite::file;
use crate::front::tflite::table::{self, Source, Table};
use crate::model::ModelError;

const QUANTIZATION: &[Slot] = &[List(4), List(4), List(4), List(8), Skipped, Skipped, Scalar];
const SPARSITY: &[Slot] = &[
    List(4),
    List(4),
    Tables(&[Scalar, Scalar, Scalar, Union(sparse_indexes), Scalar, Union(sparse_indexes)]),
];
/// Of an `Operator` table, the two unions and the format of custom options.
const OPERATOR_OPTIONS: &[Slot] = &[
    Skipped,
    Skipped,
    Skipped,
    Scalar,
    Union(builtin_options),
    Skipped,
    Scalar,
    Skipped,
    Skipped,
    Skipped,
    Skipped,
    Scalar,
    Union(|_| &[Text, Scalar, List(1), Scalar, Scalar]),
];
/// The one table of `BuiltinOptions2` whose slots are known here.
const COMPOSITE_OPTIONS: u8 = 21;

fn sparse_indexes(tag: u8) -> &'static [Slot] {
    match tag {
        1 => &[List(4)],
        2 => &[List(2)],
        _ => &[List(1)],
    }
}

fn builtin_options(tag: u8) -> &'static [Slot] {
    match tag {
        // ConcatEmbeddings; FullyConnected; Reshape, Squeeze and Bucketize; VarHandle.
        3 => &[Scalar, List(4), List(4)],
        8 => &[Scalar; 5],
        17 | 30 | 115 => &[List(4)],
        111 => &[Text, Text],
        _ => &[Scalar; 8],
    }
}

impl Document {
    pub fn read(bytes: &Bytes) -> Result<Self, ModelError> {
        let source = Source::new(bytes);
        let model = source.root()?;
        let (codes, buffers) = (model.tables(1, "operator code")?, model.tables(4, "buffer")?);
        let graphs = model.tables(2, "subgraph")?.map(|_, table| graph(table, &codes, &buffers))?;
        let entry = |_, entry: Table| Ok((entry.text(0)?, buffer(&buffers, entry.number(1)?)?));
        Ok(Self {
            description: model.text(3)?,
            metadata: model.tables(6, "metadata")?.map(entry)?,
            signatures: model.tables(7, "signature")?.map(|_, table| signature(table, &graphs))?,
            graphs,
        })
    }
}

fn buffer(buffers: &table::Tables, index: u32) -> Result<Bytes, ModelError> {
    // Buffer 0 is always empty.
    if index == 0 {
        return Ok(Bytes::new());
    }
    buffers.get(index, || "the file".to_owned())?.blob(0, 1)
}

fn tensor_id(index: i32, count: usize) -> Result<TensorId, ModelError> {
    usize::try_from(index).ok().filter(|&id| id < count).ok_or_else(|| {
        ModelError::Malformed(format!("the file names tensor {index} of a subgraph with {count}"))
    })
}

fn tensor_ids(table: Table, slot: u16, count: usize) -> Result<Vec<TensorId>, ModelError> {
    table.list(slot)?.into_iter().map(|index| tensor_id(index, count)).collect()
}

fn graph(
    table: Table,
    codes: &table::Tables,
    buffers: &table::Tables,
) -> Result<Graph, ModelError> {
    let tensors = table.tables(0, "tensor")?.map(|_, table| tensor(table, buffers))?;
    let operators = table.tables(3, "operator")?;
    Ok(Graph {
        name: table.text(4)?,
        inputs: tensor_ids(table, 1, tensors.len())?,
        outputs: tensor_ids(table, 2, tensors.len())?,
        operators: operators.map(|place, table| operator(place, table, codes, tensors.len()))?,
        tensors,
    })
}

fn tensor(table: Table, buffers: &table::Tables) -> Result<Tensor, ModelError> {
    let record = |slot, kind, slots| {
        table.table(slot, kind)?.map(|table| Record::read(table, slots)).transpose()
    };
    let quantization = table.table(4, "quantization")?;
    if quantization.map_or(Ok(false), |table| table.flag(4))? || table.number::<u32>(10)? != 0 {
        return Err(cannot_copy("blockwise quantization or weights in another file"));
    }
    let stated_shape: Vec<i32> = table.list(0)?;
    Ok(Tensor {
        shape: stated_shape.iter().map(|&size| size.try_into().unwrap_or(0)).collect(),
        stated_shape,
        type_code: table.number(1)?,
        data: Some(buffer(buffers, table.number(2)?)?).filter(|data| !data.is_empty()),
        name: table.text(3)?,
        quantization: record(4, "quantization", QUANTIZATION)?,
        is_variable: table.flag(5)?,
        sparsity: record(6, "sparsity", SPARSITY)?,
        signature: table.list(7)?,
        folded: None,
    })
}

fn operator(
    origin: usize,
    table: Table,
    codes: &table::Tables,
    tensor_count: usize,
) -> Result<Operator, ModelError> {
    let entry = codes.get(table.number(0)?, || format!("operation {origin}"))?;
    let code = file::code(entry)?;
    if ![0, COMPOSITE_OPTIONS].contains(&table.number(11)?) {
        return Err(cannot_copy(code.name()));
    }
    let mut options = Record::read(table, OPERATOR_OPTIONS)?;
    let custom = table.blob(CUSTOM_OPTIONS, 9)?;
    if !custom.is_empty() {
        table.source.count_copy(custom.len())?;
        options.0.insert(CUSTOM_OPTIONS, Value::List { element_size: 1, bytes: custom });
    }
    let input = |index| (index != -1).then(|| tensor_id(index, tensor_count)).transpose();
    Ok(Operator {
        code,
        version: entry.number_or(2, 1)?,
        inputs: table.list(1)?.into_iter().map(input).collect::<Result<_, _>>()?,
        outputs: tensor_ids(table, 2, tensor_count)?,
        intermediates: tensor_ids(table, 8, tensor_count)?,
        options,
        origin,
    })
}

fn signature(table: Table, graphs: &[Graph]) -> Result<Signature, ModelError> {
    let graph = table.number::<u32>(4)? as usize;
    let count = graphs.get(graph).map_or(0, |graph| graph.tensors.len());
    let entry = |_, entry: Table| Ok((entry.text(0)?, tensor_id(entry.number(1)?, count)?));
    Ok(Signature {
        key: table.text(2)?,
        graph,
        inputs: table.tables(0, "signature input")?.map(entry)?,
        outputs: table.tables(1, "signature output")?.map(entry)?,
    })
}

fn cannot_copy(what: &str) -> ModelError {
    ModelError::Unsupported(vec![format!("{what}, in any of the file's subgraphs")])
}
