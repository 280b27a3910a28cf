//! The operators that LiteRT runs on int8, each with what the quantizer must know of it. The versions
//! are those of LiteRT's `op_version.cc`, and the fixed codings those that its kernels insist on.

use super::file::Builtin::{self, *};
use super::file::{Operator, TensorId, Value};
use crate::model::Quantization;

/// How the coding of an operator's results depends on that of its inputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It has weights and a bias, and its result may have any coding.
    Product,
    Lstm,
    /// Its results may have any coding.
    Rescales,
    Fixed(Quantization),
    /// All its float inputs and results have one coding.
    Moves,
}

/// What a factor on one channel of an input does to the result.
#[derive(Clone, Copy, PartialEq)]
pub enum Channels {
    /// Something other than scaling one channel.
    Mixed,
    /// It scales that channel. If the last axis changes its size, the channels repeat.
    Kept,
    /// Likewise, if all inputs have the factor and the result's depth.
    Summed,
    /// Likewise, for a factor on the first input alone.
    OfFirst,
    /// Likewise, for a factor on either input.
    OfEither,
    /// It is `Kept` unless input 1 names the last axis.
    Reduced,
    /// It is `Kept` if the order in input 1 leaves the last axis in its place.
    Transposed,
    /// The channel moves by the padding in input 1.
    Padded,
    /// The channel moves by the depth of the inputs before it, if depths are joined.
    Joined,
}

#[derive(Clone, Copy)]
pub struct Row {
    code: Builtin,
    /// The version that int8 needs.
    pub version: i32,
    pub kind: Kind,
    pub channels: Channels,
    /// Beyond these values of its input, its result changes by far less than a step.
    pub flat_beyond: [f32; 2],
    /// The tag of its options, and the slot of the fused activation there.
    pub activation: Option<(u8, u16)>,
}

pub const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

const fn row(code: Builtin, version: i32, kind: Kind, channels: Channels) -> Row {
    Row { code, version, kind, channels, flat_beyond: UNBOUNDED, activation: None }
}

const fn product(code: Builtin, version: i32, tag: u8, slot: u16) -> Row {
    row(code, version, Kind::Product, Channels::Mixed).fusing(tag, slot)
}

const fn rescales(code: Builtin, version: i32, channels: Channels) -> Row {
    row(code, version, Kind::Rescales, channels)
}

const fn fixed(code: Builtin, scale: f32, zero_point: i32) -> Row {
    row(code, 2, Kind::Fixed(Quantization::new(scale, zero_point)), Channels::Mixed)
}

const fn moves(code: Builtin, version: i32, channels: Channels) -> Row {
    row(code, version, Kind::Moves, channels)
}

impl Row {
    const fn fusing(self, tag: u8, slot: u16) -> Self {
        Self { activation: Some((tag, slot)), ..self }
    }

    const fn flat_beyond(self, least: f32, most: f32) -> Self {
        Self { flat_beyond: [least, most], ..self }
    }

    pub fn of(operator: &Operator) -> Option<&'static Self> {
        ROWS.iter().find(|row| operator.is(row.code))
    }
}

const ROWS: &[Row] = {
    use Channels::*;
    const INFINITY: f32 = f32::INFINITY;
    &[
        product(CONV_2D, 3, 1, 3),
        product(DEPTHWISE_CONV_2D, 3, 2, 4),
        product(FULLY_CONNECTED, 4, 8, 0),
        product(TRANSPOSE_CONV, 3, 49, 3),
        row(UNIDIRECTIONAL_SEQUENCE_LSTM, 1, Kind::Lstm, Mixed),
        rescales(ABS, 2, Kept),
        rescales(ADD, 2, Summed).fusing(11, 0),
        rescales(ARG_MAX, 2, Mixed),
        rescales(ARG_MIN, 2, Mixed),
        rescales(BATCH_MATMUL, 2, Mixed),
        rescales(ELU, 1, Mixed).flat_beyond(-7.0, INFINITY),
        rescales(EXP, 2, Mixed),
        rescales(GELU, 2, Mixed).flat_beyond(-4.0, INFINITY),
        rescales(HARD_SWISH, 1, Mixed).flat_beyond(-3.0, INFINITY),
        rescales(LEAKY_RELU, 1, Kept),
        rescales(LOG, 2, Mixed),
        rescales(MEAN, 2, Reduced),
        rescales(MUL, 3, OfEither).fusing(21, 0),
        rescales(PRELU, 1, OfFirst),
        rescales(RELU, 2, Kept).flat_beyond(0.0, INFINITY),
        rescales(RELU6, 2, Kept).flat_beyond(0.0, 6.0),
        rescales(RELU_0_TO_1, 1, Mixed).flat_beyond(0.0, 1.0),
        rescales(RELU_N1_TO_1, 1, Mixed).flat_beyond(-1.0, 1.0),
        rescales(RSQRT, 2, Mixed),
        rescales(SHAPE, 1, Mixed),
        rescales(SQRT, 2, Mixed),
        rescales(SQUARED_DIFFERENCE, 2, Mixed),
        rescales(SUB, 2, Summed).fusing(28, 0),
        rescales(SUM, 2, Reduced),
        fixed(L2_NORMALIZATION, 1.0 / 128.0, 0),
        fixed(LOGISTIC, 1.0 / 256.0, -128).flat_beyond(-7.0, 7.0),
        fixed(LOG_SOFTMAX, 1.0 / 16.0, 127),
        fixed(SOFTMAX, 1.0 / 256.0, -128),
        fixed(TANH, 1.0 / 128.0, 0).flat_beyond(-4.0, 4.0),
        moves(AVERAGE_POOL_2D, 2, Kept).fusing(5, 5),
        moves(BATCH_TO_SPACE_ND, 2, Kept),
        moves(BROADCAST_TO, 3, Summed),
        moves(CONCATENATION, 2, Joined),
        moves(DEPTH_TO_SPACE, 2, Kept),
        moves(EXPAND_DIMS, 1, Kept),
        moves(GATHER, 2, Mixed),
        moves(GATHER_ND, 1, Mixed),
        moves(MAXIMUM, 2, Summed),
        moves(MAX_POOL_2D, 2, Kept).fusing(5, 5),
        moves(MINIMUM, 2, Summed),
        moves(MIRROR_PAD, 2, Summed),
        moves(PACK, 2, Mixed),
        moves(PAD, 2, Padded),
        moves(PADV2, 2, Mixed),
        moves(REDUCE_MAX, 2, Reduced),
        moves(REDUCE_MIN, 2, Reduced),
        moves(RESHAPE, 1, Kept),
        moves(RESIZE_BILINEAR, 2, Kept),
        moves(RESIZE_NEAREST_NEIGHBOR, 2, Kept),
        moves(REVERSE_V2, 3, Reduced),
        moves(SELECT, 2, Mixed),
        moves(SELECT_V2, 1, Mixed),
        moves(SLICE, 2, Summed),
        moves(SPACE_TO_BATCH_ND, 2, Kept),
        moves(SPACE_TO_DEPTH, 2, Kept),
        moves(SPLIT, 2, Summed),
        moves(SPLIT_V, 2, Summed),
        moves(SQUEEZE, 1, Kept),
        moves(STRIDED_SLICE, 2, Mixed),
        moves(TILE, 3, Kept),
        moves(TRANSPOSE, 2, Transposed),
        moves(UNPACK, 2, Mixed),
    ]
};

/// Values of the schema's `ActivationFunctionType`.
pub const NO_ACTIVATION: i8 = 0;
pub const FUSED_RELU: i8 = 1;
pub const FUSED_RELU1: i8 = 2;
pub const FUSED_RELU6: i8 = 3;

impl Operator {
    pub fn kind(&self) -> Option<Kind> {
        Row::of(self).map(|row| row.kind)
    }

    pub fn has_weights(&self) -> bool {
        matches!(self.kind(), Some(Kind::Product | Kind::Lstm)) || self.is(BATCH_MATMUL)
    }

    /// With the fused activation in its options, which are made if it has none.
    pub fn with_activation(self, activation: i8) -> Self {
        let Some((tag, slot)) = Row::of(&self).and_then(|row| row.activation) else { return self };
        let mut table = self.option_table().cloned().unwrap_or_default();
        table.0.insert(slot, Value::scalar(activation));
        self.with_options(tag, table)
    }

    pub fn gives_probabilities(&self) -> bool {
        [SOFTMAX, LOG_SOFTMAX, LOGISTIC].into_iter().any(|code| self.is(code))
    }

    pub fn fused_activation(&self) -> i8 {
        let activation = Row::of(self).and_then(|row| row.activation);
        activation.map_or(NO_ACTIVATION, |(_, slot)| self.option(slot))
    }

    /// Where a product has its data and its bias. Its weights are at [`WEIGHTS`].
    pub fn data_and_bias_positions(&self) -> (usize, usize) {
        if self.is(TRANSPOSE_CONV) { (2, 3) } else { (0, 2) }
    }

    /// A product's data, weights and bias, once `simplify` has given it a bias.
    pub fn product_inputs(&self) -> Option<[TensorId; 3]> {
        let (data, bias) = self.data_and_bias_positions();
        let inputs = [self.input(data)?, self.input(WEIGHTS)?, self.input(bias)?];
        (self.kind() == Some(Kind::Product)).then_some(inputs)
    }
}

pub const WEIGHTS: usize = 1;
