//! A TFLite subgraph as plain values, none of them validated yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::builtin::Builtin;
use super::operators::Control;
use super::options::NodeOptions;
use super::packed::Packing;
use super::row::Decoder;
use super::{decode, operators};
use crate::error::Error;
use crate::model::{DataType, Model, Normalization};

/// Operators in the order that they run. All lists of numbers are indexes into `tensors`.
#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    /// Those that no list refers to are ignored.
    pub tensors: Vec<Tensor>,
    /// Each becomes the model's operation of the same index.
    pub operators: Vec<Operator>,
    /// What a run takes.
    pub inputs: Vec<i32>,
    /// What a run gives.
    pub outputs: Vec<i32>,
    /// Of a file's entry subgraph: all that it calls, directly or not, by their indexes in the file.
    pub called: BTreeMap<i32, Subgraph>,
}

/// What a handle to a resource variable has in place of a data type.
pub(super) const HANDLES: &str = "resource tensors";

impl Subgraph {
    /// The index of each subgraph that its own operators call.
    pub(super) fn calls(&self) -> impl Iterator<Item = &i32> {
        self.operators.iter().filter_map(Operator::control).flat_map(Control::subgraphs)
    }

    /// Validates the subgraph and makes a model of it.
    pub fn into_model(self) -> Result<Model, Error> {
        Ok(decode::decode(self.into(), None)?)
    }
}

/// The data of one of a model's outputs, if it was computed when the model was bound.
pub fn constant_output(model: &Model, place: usize) -> Option<Bytes> {
    model.0.operands[model.outputs()[place].operand].data.clone()
}

/// What a subgraph says about a tensor.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// May be empty.
    pub name: String,
    /// How one element is stored, or what the tensor needs that hexbridge lacks: "float64 tensors".
    pub data_type: Result<DataType, String>,
    /// How its codes are packed, if they have fewer bits than its `data_type`, which is then int8.
    pub packing: Option<Packing>,
    /// Used for inputs, constants and variables; all other shapes are inferred.
    pub shape: Vec<i32>,
    /// Empty, or the shape with -1 on each open axis.
    pub signature: Vec<i32>,
    /// None, one, or one per index of `quantized_axis`.
    pub scales: Vec<f32>,
    /// One, or one per scale.
    pub zero_points: Vec<i64>,
    /// The axis that several scales run along.
    pub quantized_axis: i32,
    /// A constant's data.
    pub data: Option<Bytes>,
    /// Where the elements of `data` belong, if it leaves zeros out.
    pub sparsity: Option<Sparsity>,
    /// Whether it lasts between runs, as an LSTM's state does.
    pub is_variable: bool,
    /// What the metadata says of an input.
    pub normalization: Option<Normalization>,
}

impl Default for Tensor {
    fn default() -> Self {
        Self {
            name: String::new(),
            data_type: Ok(DataType::F32),
            packing: None,
            shape: Vec::new(),
            signature: Vec::new(),
            scales: Vec::new(),
            zero_points: Vec::new(),
            quantized_axis: 0,
            data: None,
            sparsity: None,
            is_variable: false,
            normalization: None,
        }
    }
}

/// A sparse tensor, as a tree with one level per axis and per axis of its blocks.
#[derive(Clone, Debug, Default)]
pub struct Sparsity {
    /// The axis of each level. Numbers from the rank on are axes of the blocks.
    pub traversal_order: Vec<i32>,
    /// The tensor's axis that each axis of the blocks lies along.
    pub block_map: Vec<i32>,
    /// Outermost first.
    pub levels: Vec<Level>,
}

/// The children that each node has on one level of a sparse tensor.
#[derive(Clone, Debug)]
pub enum Level {
    /// All indexes below this size.
    Dense(i32),
    /// Node `n` has `indices[segments[n]..segments[n + 1]]`.
    Compressed {
        /// One more than there are nodes.
        segments: Vec<i32>,
        /// The children of all nodes.
        indices: Vec<i32>,
    },
}

/// Which operator it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// A value of the schema's `BuiltinOperator`.
    Builtin(i32),
    /// A custom operator's name.
    Custom(String),
}

impl Code {
    /// TFLite's name, such as `CONV_2D`. It is empty for a number that the schema does not have.
    pub fn name(&self) -> &str {
        match self {
            Self::Builtin(code) => Builtin::from_code(*code).map_or("", Builtin::name),
            Self::Custom(name) => name,
        }
    }
}

/// One operator with its tensors.
#[derive(Clone, Debug)]
pub struct Operator {
    /// Which operator it is.
    pub code: Code,
    /// An omitted one is -1.
    pub inputs: Vec<i32>,
    /// What it writes.
    pub outputs: Vec<i32>,
    /// Tensors that only carry the scales inside a quantized LSTM.
    pub intermediates: Vec<i32>,
    /// Its row with its options, or what hexbridge lacks to read it: "version 9 of CONV_2D".
    pub(super) decoder: Result<Arc<dyn Decoder>, String>,
}

impl Operator {
    /// The operator of a LiteRT node. It keeps no pointer into the node.
    ///
    /// # Safety
    /// `options.builtin` must be null, or point to the C struct that LiteRT made for `code`.
    pub unsafe fn from_node(
        code: Code,
        options: NodeOptions,
        [inputs, outputs, intermediates]: [Vec<i32>; 3],
    ) -> Self {
        let decoder = operators::find(&code, options.version).and_then(|row| {
            // SAFETY: the row is that of `code`, as the options are by the caller's promise.
            let decoder = unsafe { row.read_node(options) }
                .map_err(|error| format!("{} with these options: {error}", code.name()))?;
            match decoder.control() {
                Some(_) => Err(format!("{} on LiteRT's own variables or subgraphs", code.name())),
                None => Ok(decoder),
            }
        });
        Self { code, inputs, outputs, intermediates, decoder }
    }

    /// Whether it changes how values are stored, which is all that heeds some kinds of scale.
    pub(super) fn converts(&self) -> bool {
        [Builtin::DEQUANTIZE, Builtin::QUANTIZE]
            .map(|own| Code::Builtin(own as i32))
            .contains(&self.code)
    }

    pub(super) fn control(&self) -> Option<&Control> {
        self.decoder.as_ref().ok()?.control()
    }

    /// All that it needs and hexbridge lacks, as far as that shows before it is decoded.
    pub(super) fn lacks(&self) -> Vec<String> {
        match &self.decoder {
            Ok(decoder) => {
                let lacks = decoder.lacks();
                lacks.iter().map(|what| format!("{} with {what}", self.code.name())).collect()
            }
            Err(lack) => vec![lack.clone()],
        }
    }
}
