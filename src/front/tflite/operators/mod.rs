//! The operators that hexbridge takes: one function each, one file per family.

mod convolution;
mod detection;
mod elementwise;
mod flexbuffer;
mod lstm;
mod movement;
mod reduction;
mod shape;
mod slice;
mod spatial;

use elementwise::{binary, unary};

use super::call::{Call, Decoded};
use super::{Code, Operator, Tensor};
use crate::model::operation::{Extreme, Interpolation, PoolKind, Reduction};
use crate::model::{Activation, BinaryFunction, DataType, UnaryFunction};

type Decoder = fn(&mut Call) -> Decoded;

/// The code of the fused activation that only an LSTM has a use for.
const TANH: i32 = 4;

pub(super) fn decoder(code: &Code) -> Option<Decoder> {
    match code {
        Code::Builtin(_) => arithmetic(code.name()).or_else(|| of_any_type(code.name())),
        Code::Custom(name) => match name.as_str() {
            "Convolution2DTransposeBias" => Some(convolution::mediapipe_transpose_conv),
            "TFLite_Detection_PostProcess" => Some(detection::postprocess),
            _ => None,
        },
    }
}

/// Operators on float and 8-bit data; some take int32 and int64 too.
fn arithmetic(name: &str) -> Option<Decoder> {
    Some(match name {
        "ABS" => |call| unary(call, UnaryFunction::Abs),
        "ADD" => |call| binary(call, BinaryFunction::Add),
        "ADD_N" => elementwise::add_n,
        "ARG_MAX" => |call| reduction::arg(call, Extreme::Max),
        "ARG_MIN" => |call| reduction::arg(call, Extreme::Min),
        "AVERAGE_POOL_2D" => |call| spatial::pool(call, PoolKind::Average),
        "BATCH_MATMUL" => convolution::batch_matmul,
        "CEIL" => |call| unary(call, UnaryFunction::Ceil),
        "CONV_2D" => convolution::conv_2d,
        "COS" => |call| unary(call, UnaryFunction::Cos),
        "DEPTHWISE_CONV_2D" => convolution::depthwise_conv_2d,
        "DIV" => |call| binary(call, BinaryFunction::Div),
        "ELU" => |call| unary(call, UnaryFunction::Elu(1.0)),
        "EXP" => |call| unary(call, UnaryFunction::Exp),
        "FLOOR" => |call| unary(call, UnaryFunction::Floor),
        "FLOOR_DIV" => |call| binary(call, BinaryFunction::FloorDiv),
        "FULLY_CONNECTED" => convolution::fully_connected,
        "GELU" => elementwise::gelu,
        "HARD_SWISH" => |call| unary(call, UnaryFunction::HardSwish),
        "L2_NORMALIZATION" => reduction::l2_normalization,
        "L2_POOL_2D" => |call| spatial::pool(call, PoolKind::L2),
        "LEAKY_RELU" => |call| unary(call, UnaryFunction::LeakyRelu(call.options.alpha)),
        "LOCAL_RESPONSE_NORMALIZATION" => reduction::local_response_normalization,
        "LOG" => |call| unary(call, UnaryFunction::Log),
        "LOGISTIC" => |call| unary(call, UnaryFunction::Logistic),
        "LOG_SOFTMAX" => reduction::log_softmax,
        "LSTM" => lstm::step,
        "MAXIMUM" => |call| binary(call, BinaryFunction::Maximum),
        "MAX_POOL_2D" => |call| spatial::pool(call, PoolKind::Max),
        "MEAN" => |call| reduction::reduce(call, Reduction::Mean),
        "MINIMUM" => |call| binary(call, BinaryFunction::Minimum),
        "MUL" => |call| binary(call, BinaryFunction::Mul),
        "NEG" => |call| unary(call, UnaryFunction::Neg),
        "PRELU" => |call| binary(call, BinaryFunction::Prelu),
        "REDUCE_MAX" => |call| reduction::reduce(call, Reduction::Max),
        "REDUCE_MIN" => |call| reduction::reduce(call, Reduction::Min),
        "REDUCE_PROD" => shape::reduce_prod,
        "RELU" => |call| unary(call, UnaryFunction::Clamp(Activation::Relu)),
        "RELU6" => |call| unary(call, UnaryFunction::Clamp(Activation::Relu6)),
        "RELU_N1_TO_1" => |call| unary(call, UnaryFunction::Clamp(Activation::Relu1)),
        "RESIZE_BILINEAR" => |call| spatial::resize(call, Interpolation::Bilinear),
        "ROUND" => |call| unary(call, UnaryFunction::Round),
        "RSQRT" => |call| unary(call, UnaryFunction::Rsqrt),
        "SIN" => |call| unary(call, UnaryFunction::Sin),
        "SOFTMAX" => reduction::softmax,
        "SQRT" => |call| unary(call, UnaryFunction::Sqrt),
        "SQUARE" => |call| unary(call, UnaryFunction::Square),
        "SQUARED_DIFFERENCE" => |call| binary(call, BinaryFunction::SquaredDifference),
        "SUB" => |call| binary(call, BinaryFunction::Sub),
        "SUM" => |call| reduction::reduce(call, Reduction::Sum),
        "TANH" => |call| unary(call, UnaryFunction::Tanh),
        "TRANSPOSE_CONV" => convolution::transpose_conv,
        "UNIDIRECTIONAL_SEQUENCE_LSTM" => lstm::sequence,
        _ => return None,
    })
}

/// Operators that move or convert data.
fn of_any_type(name: &str) -> Option<Decoder> {
    Some(match name {
        "BATCH_TO_SPACE_ND" => spatial::batch_to_space,
        "BROADCAST_TO" => movement::broadcast_to,
        "CAST" => elementwise::cast,
        "CONCATENATION" => movement::concatenation,
        "DENSIFY" => elementwise::densify,
        "DEPTH_TO_SPACE" => spatial::depth_to_space,
        "DEQUANTIZE" | "QUANTIZE" => elementwise::convert,
        "EMBEDDING_LOOKUP" => slice::embedding_lookup,
        "EXPAND_DIMS" => shape::expand_dims,
        "FILL" => movement::fill,
        "GATHER" => slice::gather,
        "GATHER_ND" => slice::gather_nd,
        "MIRROR_PAD" => movement::mirror_pad,
        "PACK" => movement::pack,
        "PAD" | "PADV2" => movement::pad,
        "RANK" => shape::rank,
        "RESHAPE" => shape::reshape,
        "RESIZE_NEAREST_NEIGHBOR" => |call| spatial::resize(call, Interpolation::Nearest),
        "REVERSE_V2" => slice::reverse,
        "SHAPE" => shape::shape,
        "SLICE" => slice::slice,
        "SPACE_TO_BATCH_ND" => spatial::space_to_batch,
        "SPACE_TO_DEPTH" => spatial::space_to_depth,
        "SPLIT" => slice::split,
        "SPLIT_V" => slice::split_v,
        "SQUEEZE" => shape::squeeze,
        "STRIDED_SLICE" => slice::strided_slice,
        "TILE" => movement::tile,
        "TRANSPOSE" => movement::transpose,
        "UNPACK" => slice::unpack,
        "ZEROS_LIKE" => movement::zeros_like,
        _ => return None,
    })
}

/// The fused activation of this code, if it is a clamp.
pub(super) fn clamp(code: i32) -> Option<Activation> {
    let clamps = [Activation::None, Activation::Relu, Activation::Relu1, Activation::Relu6];
    clamps.get(usize::try_from(code).ok()?).copied()
}

/// All that an operator needs and hexbridge lacks, as far as that shows before it is decoded.
pub(super) fn lacks(operator: &Operator, tensors: &[Tensor]) -> Vec<String> {
    let (name, options) = (operator.code.name(), &operator.options);
    if decoder(&operator.code).is_none() {
        return vec![match operator.code {
            Code::Custom(_) => format!("the custom operator {name:?}"),
            Code::Builtin(code) if name.is_empty() => format!("the unknown operator {code}"),
            Code::Builtin(_) => name.to_owned(),
        }];
    }
    let tensor = |list: &[i32], place: usize| tensors.get(usize::try_from(*list.get(place)?).ok()?);
    let is_int16 = [&operator.inputs, &operator.outputs]
        .iter()
        .any(|list| tensor(list, 0).is_some_and(|first| first.data_type == Ok(DataType::I16)));
    let has_activation = match name {
        "CONCATENATION" | "L2_NORMALIZATION" => options.activation == 0,
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" if options.activation == TANH => true,
        _ => clamp(options.activation).is_some(),
    };
    let has_batches = name == "BATCH_MATMUL"
        && tensor(&operator.inputs, 1)
            .is_some_and(|right| right.shape.iter().rev().skip(2).any(|&size| size != 1));
    [
        (is_int16 && arithmetic(name).is_some(), "int16 data"),
        (!has_activation, "its fused activation"),
        (has_batches, "several right-hand matrices"),
        (options.shuffled_weights, "shuffled weights"),
        (options.batch_dims != 0, "batch_dims"),
        (options.offset, "ends that count from the begin"),
        (options.align_corners && options.half_pixel_centers, "both ways of sampling"),
        (options.diagonal_recurrent_tensors, "diagonal recurrent weights"),
        (options.basic_kernel, "the basic kernel"),
    ]
    .into_iter()
    .filter(|(needed, _)| *needed)
    .map(|(_, what)| format!("{name} with {what}"))
    .collect()
}
