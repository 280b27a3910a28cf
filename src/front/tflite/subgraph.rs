//! A TFLite subgraph as plain values, none of them validated yet.

use bytes::Bytes;

use super::{decode, names};
use crate::model::{DataType, Model, Padding};

/// Operators in the order that they run. All lists of numbers are indexes into `tensors`.
#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    /// Those that nothing names are never looked at.
    pub tensors: Vec<Tensor>,
    /// Each becomes the model's operation of the same index.
    pub operators: Vec<Operator>,
    /// What a run takes.
    pub inputs: Vec<i32>,
    /// What a run gives.
    pub outputs: Vec<i32>,
}

impl Subgraph {
    /// Validates the subgraph and makes a model of it.
    pub fn into_model(self) -> Result<Model, crate::error::Error> {
        Ok(decode::decode(self.into(), None)?)
    }
}

/// What a subgraph says about a tensor.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// May be empty.
    pub name: String,
    /// How one element is stored, or what the tensor needs that hexbridge lacks: "float64 tensors".
    pub data_type: Result<DataType, String>,
    /// Counts for inputs, constants and variables; all other shapes are inferred.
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
}

impl Default for Tensor {
    fn default() -> Self {
        Self {
            name: String::new(),
            data_type: Ok(DataType::F32),
            shape: Vec::new(),
            signature: Vec::new(),
            scales: Vec::new(),
            zero_points: Vec::new(),
            quantized_axis: 0,
            data: None,
            sparsity: None,
            is_variable: false,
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
            Self::Builtin(code) => names::builtin(*code).unwrap_or_default(),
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
    /// Its parameters.
    pub options: Options,
}

/// The options of all operators. Each reads its own and leaves the rest at their defaults.
/// What follows from the tensors, such as a depth multiplier or an output's type, is not here.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// 0 for none, then `RELU`, `RELU_N1_TO_1`, `RELU6`, `TANH`: the same in a file and in C.
    pub activation: i32,
    /// Of convolutions and pools.
    pub padding: Padding,
    /// Height, then width.
    pub stride: [i32; 2],
    /// Of `CONV_2D` and `DEPTHWISE_CONV_2D`: height, then width.
    pub dilation: [i32; 2],
    /// A pool's height, then width.
    pub filter: [i32; 2],
    /// Of `CONCATENATION`, `GATHER`, `PACK` and `UNPACK`.
    pub axis: i32,
    /// Of `GATHER`.
    pub batch_dims: i32,
    /// Of reductions; `keep_num_dims` of `FULLY_CONNECTED`.
    pub keep_dims: bool,
    /// Whether the `weights_format` of `FULLY_CONNECTED` is other than the default.
    pub shuffled_weights: bool,
    /// Of `BATCH_MATMUL`: `adj_x`, then `adj_y`.
    pub adjoint: [bool; 2],
    /// The new shape of `RESHAPE`; the axes of `SQUEEZE`.
    pub dims: Vec<i32>,
    /// Of `SPACE_TO_DEPTH` and `DEPTH_TO_SPACE`.
    pub block_size: i32,
    /// Of `LEAKY_RELU` and `LOCAL_RESPONSE_NORMALIZATION`.
    pub alpha: f32,
    /// Of `SOFTMAX` and `LOCAL_RESPONSE_NORMALIZATION`.
    pub beta: f32,
    /// Of `LOCAL_RESPONSE_NORMALIZATION`.
    pub bias: f32,
    /// Of `LOCAL_RESPONSE_NORMALIZATION`.
    pub radius: i32,
    /// Of `GELU`.
    pub approximate: bool,
    /// Of resizes.
    pub align_corners: bool,
    /// Of resizes.
    pub half_pixel_centers: bool,
    /// Whether the mode of `MIRROR_PAD` is `SYMMETRIC`, and not `REFLECT`.
    pub symmetric: bool,
    /// Of `STRIDED_SLICE`.
    pub begin_mask: i32,
    /// Of `STRIDED_SLICE`.
    pub end_mask: i32,
    /// Of `STRIDED_SLICE`.
    pub ellipsis_mask: i32,
    /// Of `STRIDED_SLICE`.
    pub new_axis_mask: i32,
    /// Of `STRIDED_SLICE`.
    pub shrink_axis_mask: i32,
    /// Of `STRIDED_SLICE`: whether each end counts from its begin.
    pub offset: bool,
    /// Of LSTMs; 0 for none.
    pub cell_clip: f32,
    /// Of LSTMs; 0 for none.
    pub projection_clip: f32,
    /// Of `UNIDIRECTIONAL_SEQUENCE_LSTM`.
    pub time_major: bool,
    /// Of `UNIDIRECTIONAL_SEQUENCE_LSTM`.
    pub diagonal_recurrent_tensors: bool,
    /// Whether the `kernel_type` of `LSTM` is other than `FULL`.
    pub basic_kernel: bool,
    /// A custom operator's options, as they are stored.
    pub custom: Bytes,
}
