//! NNAPI's operations, and the signature and the decoder of each that hexbridge has.

use std::ops::RangeInclusive;

use super::OperandCode::{
    self, Quant8, Quant8PerChannel, Quant8Signed, Quant8Symmetric, Quant16, Quant16Symmetric,
    TensorBool, TensorFloat16, TensorFloat32, TensorInt32,
};
use super::decode::{self, Decoder};
use super::signature::Slot::{
    Bias, Data, Either, Fill, Filter, Flag, Int, List, Optional, Real, Several, Tensor, Times,
};
use super::signature::{Rule, Signature, Slot};
use crate::model::operation::{Extreme, Interpolation, PoolKind, Reduction};
use crate::model::{Activation, BinaryFunction, UnaryFunction};

/// The operations of feature level 5, in the order of their codes.
const NAMES: &str = "
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
    EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D
    LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU1 RELU6
    RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH BATCH_TO_SPACE_ND DIV MEAN PAD
    SPACE_TO_BATCH_ND SQUEEZE STRIDED_SLICE SUB TRANSPOSE ABS ARGMAX ARGMIN
    AXIS_ALIGNED_BBOX_TRANSFORM BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN
    BOX_WITH_NMS_LIMIT CAST CHANNEL_SHUFFLE DETECTION_POSTPROCESSING EQUAL EXP EXPAND_DIMS GATHER
    GENERATE_PROPOSALS GREATER GREATER_EQUAL GROUPED_CONV_2D HEATMAP_MAX_KEYPOINT
    INSTANCE_NORMALIZATION LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOG_SOFTMAX
    MAXIMUM MINIMUM NEG NOT_EQUAL PAD_V2 POW PRELU QUANTIZE QUANTIZED_16BIT_LSTM RANDOM_MULTINOMIAL
    REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM ROI_ALIGN ROI_POOLING RSQRT
    SELECT SIN SLICE SPLIT SQRT TILE TOPK_V2 TRANSPOSE_CONV_2D UNIDIRECTIONAL_SEQUENCE_LSTM
    UNIDIRECTIONAL_SEQUENCE_RNN RESIZE_NEAREST_NEIGHBOR QUANTIZED_LSTM IF WHILE ELU HARD_SWISH FILL
    RANK";

pub(super) fn name(code: i32) -> Option<&'static str> {
    NAMES.split_ascii_whitespace().nth(code.try_into().ok()?)
}

pub(super) struct Definition {
    pub signature: Signature,
    pub decode: Decoder,
}

/// An operation with one output of its data's type, which may have any rank.
fn takes(data: &'static [OperandCode], inputs: &'static [Slot], decode: Decoder) -> Definition {
    let signature =
        Signature { data, ranks: 1..=usize::MAX, inputs, outputs: &[Data], rule: |_, _| Ok(()) };
    Definition { signature, decode }
}

impl Definition {
    fn gives(mut self, outputs: &'static [Slot]) -> Self {
        self.signature.outputs = outputs;
        self
    }

    fn ranks(mut self, ranks: RangeInclusive<usize>) -> Self {
        self.signature.ranks = ranks;
        self
    }

    fn up_to_4d(self) -> Self {
        self.ranks(1..=4)
    }

    fn rule(mut self, rule: Rule) -> Self {
        self.signature.rule = rule;
        self
    }
}

const FLOATS: &[OperandCode] = &[TensorFloat32, TensorFloat16];
const FLOATS_AND_INTS: &[OperandCode] = &[TensorFloat32, TensorFloat16, TensorInt32];
const REALS: &[OperandCode] = &[TensorFloat32, TensorFloat16, Quant8, Quant8Signed];
const NUMBERS: &[OperandCode] = &[TensorFloat32, TensorFloat16, Quant8, Quant8Signed, TensorInt32];
const DIVIDENDS: &[OperandCode] = &[TensorFloat32, TensorFloat16, Quant8Signed, TensorInt32];
const CODES: &[OperandCode] = &[Quant8, Quant8Signed, Quant8Symmetric, Quant8PerChannel];
#[rustfmt::skip]
const CASTABLE: &[OperandCode] = &[
    TensorFloat32, TensorFloat16, TensorInt32, TensorBool, Quant8, Quant8Signed, Quant8Symmetric,
    Quant16, Quant16Symmetric,
];

const INTS: Slot = Tensor(&[TensorInt32]);
const MATRIX: Slot = Tensor(&[Quant8Symmetric]);
const WIDE: Slot = Tensor(&[Quant16Symmetric]);
/// A padding scheme, or the amounts on the left, right, top and bottom.
const PADDING: Slot = Either(&[Int], &[Times(4, &Int)]);
/// Width and height.
const PAIR: Slot = Times(2, &Int);
/// Width and height, or the factors of both.
const SIZE: Slot = Either(&[PAIR], &[Real, Real]);

const ARITHMETIC: &[Slot] = &[Data, Data, Int];
const CONV: &[Slot] = &[Data, Filter(0), Bias, PADDING, PAIR, Int, Optional, Flag, Optional, PAIR];
const DEPTHWISE_CONV: &[Slot] =
    &[Data, Filter(3), Bias, PADDING, PAIR, Int, Int, Optional, Flag, Optional, PAIR];
const GROUPED_CONV: &[Slot] = &[Data, Filter(0), Bias, PADDING, PAIR, Int, Int, Flag];
const TRANSPOSE_CONV: &[Slot] =
    &[Data, Filter(0), Bias, Either(&[List, Int], &[Times(4, &Int)]), PAIR, Int, Flag];
const POOL: &[Slot] = &[Data, PADDING, PAIR, PAIR, Int, Optional, Flag];
const BILINEAR: &[Slot] = &[Data, SIZE, Optional, Flag, Optional, Flag, Optional, Flag];
const NEAREST: &[Slot] = &[Data, SIZE, Flag, Optional, Flag, Optional, Flag];
const LRN: &[Slot] = &[Data, Int, Times(3, &Real), Optional, Int];
const DETECTION: &[Slot] =
    &[Times(3, &Data), Times(4, &Real), Flag, Times(3, &Int), Real, Real, Flag];
const LSTM: &[Slot] = &[Times(20, &Data), Int, Real, Real, Optional, Times(4, &Data)];
const SEQUENCE_LSTM: &[Slot] = &[Times(20, &Data), Int, Real, Real, Flag, Times(4, &Data)];
const LSTM_16: &[Slot] = &[Times(9, &Data), Times(4, &Bias), WIDE, Data];
#[rustfmt::skip]
const QUANTIZED_LSTM: &[Slot] = &[
    Data, Times(8, &MATRIX), Times(3, &WIDE), Times(4, &Bias), MATRIX, Bias, Data, Times(5, &WIDE),
    Times(6, &Real), Int, Real,
];

/// `None` for an operation that hexbridge lacks. The ranks are those that Android checks when the
/// operation is added; the others are checked when it is bound.
#[rustfmt::skip]
pub(super) fn definition(name: &str) -> Option<Definition> {
    use decode::{convolution as conv, elementwise::*, lstm, movement::*, reduction::*, spatial::*};
    use {Activation::*, BinaryFunction::*, UnaryFunction::*};
    Some(match name {
        "ABS" => takes(FLOATS_AND_INTS, &[Data], |c| unary(c, Abs)),
        "ELU" => takes(FLOATS, &[Data, Real], elu),
        "EXP" => takes(FLOATS, &[Data], |c| unary(c, Exp)),
        "FLOOR" => takes(FLOATS, &[Data], |c| unary(c, Floor)).up_to_4d(),
        "HARD_SWISH" => takes(REALS, &[Data], |c| unary(c, HardSwish)),
        "LOGISTIC" => takes(REALS, &[Data], |c| unary(c, Logistic)).up_to_4d(),
        "NEG" => takes(FLOATS_AND_INTS, &[Data], |c| unary(c, Neg)),
        "RELU" => takes(REALS, &[Data], |c| unary(c, Clamp(Relu))).up_to_4d(),
        "RELU1" => takes(REALS, &[Data], |c| unary(c, Clamp(Relu1))).up_to_4d(),
        "RELU6" => takes(REALS, &[Data], |c| unary(c, Clamp(Relu6))).up_to_4d(),
        "RSQRT" => takes(FLOATS, &[Data], |c| unary(c, Rsqrt)),
        "SQRT" => takes(FLOATS, &[Data], |c| unary(c, Sqrt)),
        "TANH" => takes(REALS, &[Data], |c| unary(c, Tanh)).up_to_4d(),

        "ADD" => takes(NUMBERS, ARITHMETIC, |c| binary(c, Add)).up_to_4d(),
        "DIV" => takes(DIVIDENDS, ARITHMETIC, div).up_to_4d(),
        "MAXIMUM" => takes(NUMBERS, &[Data, Data], |c| binary(c, Maximum)),
        "MINIMUM" => takes(NUMBERS, &[Data, Data], |c| binary(c, Minimum)),
        "MUL" => takes(NUMBERS, ARITHMETIC, |c| binary(c, Mul)).up_to_4d().rule(mul_rule),
        "PRELU" => takes(REALS, &[Data, Data], |c| binary(c, Prelu)),
        "SUB" => takes(NUMBERS, ARITHMETIC, |c| binary(c, Sub)).up_to_4d(),

        "CAST" => takes(CASTABLE, &[Data], cast).gives(&[Tensor(CASTABLE)]).rule(cast_rule),
        "DEQUANTIZE" => takes(CODES, &[Data], convert).gives(&[Tensor(FLOATS)]).up_to_4d(),
        "QUANTIZE" => takes(FLOATS, &[Data], convert).gives(&[Tensor(&[Quant8, Quant8Signed])]),

        "CONV_2D" => takes(REALS, CONV, conv::plain).ranks(4..=4).rule(conv::plain_rule),
        "DEPTHWISE_CONV_2D" => takes(REALS, DEPTHWISE_CONV, conv::depthwise),
        "FULLY_CONNECTED" => takes(REALS, &[Data, Data, Bias, Int], conv::fully_connected)
            .rule(conv::fully_connected_rule),
        "GROUPED_CONV_2D" => takes(REALS, GROUPED_CONV, conv::grouped),
        "TRANSPOSE_CONV_2D" => takes(REALS, TRANSPOSE_CONV, conv::transposed),

        "AVERAGE_POOL_2D" => takes(REALS, POOL, |c| pool(c, PoolKind::Average)),
        "L2_POOL_2D" => takes(FLOATS, POOL, |c| pool(c, PoolKind::L2)),
        "MAX_POOL_2D" => takes(REALS, POOL, |c| pool(c, PoolKind::Max)),
        "RESIZE_BILINEAR" => takes(REALS, BILINEAR, |c| resize(c, Interpolation::Bilinear)),
        "RESIZE_NEAREST_NEIGHBOR" => takes(REALS, NEAREST, |c| resize(c, Interpolation::Nearest)),
        "BATCH_TO_SPACE_ND" => takes(REALS, &[Data, List, Optional, Flag], batch_to_space),
        "DEPTH_TO_SPACE" => takes(REALS, &[Data, Int, Optional, Flag], depth_to_space),
        "SPACE_TO_BATCH_ND" => takes(REALS, &[Data, List, List, Optional, Flag], space_to_batch),
        "SPACE_TO_DEPTH" => takes(REALS, &[Data, Int, Optional, Flag], space_to_depth),

        "CHANNEL_SHUFFLE" => takes(REALS, &[Data, Int, Int], channel_shuffle).up_to_4d(),
        "CONCATENATION" => takes(REALS, &[Several, Int], concatenation).up_to_4d(),
        "EXPAND_DIMS" => takes(NUMBERS, &[Data, Int], expand_dims),
        "GATHER" => takes(NUMBERS, &[Data, Int, INTS], gather),
        "PAD" => takes(REALS, &[Data, List], pad).up_to_4d(),
        "PAD_V2" => takes(REALS, &[Data, List, Fill], pad).up_to_4d(),
        "RESHAPE" => takes(REALS, &[Data, List], reshape).up_to_4d(),
        "SLICE" => takes(NUMBERS, &[Data, List, List], slice),
        "SPLIT" => takes(NUMBERS, &[Data, Int, Int], split).gives(&[Several]),
        "SQUEEZE" => takes(REALS, &[Data, List], squeeze).up_to_4d(),
        "STRIDED_SLICE" => takes(REALS, &[Data, Times(3, &List), Times(3, &Int)], strided_slice)
            .up_to_4d(),
        "TILE" => takes(NUMBERS, &[Data, List], tile),
        "TRANSPOSE" => takes(REALS, &[Data, List], transpose).up_to_4d(),

        "ARGMAX" => takes(NUMBERS, &[Data, Int], |c| arg(c, Extreme::Max)).gives(&[INTS]),
        "ARGMIN" => takes(NUMBERS, &[Data, Int], |c| arg(c, Extreme::Min)).gives(&[INTS]),
        "L2_NORMALIZATION" => takes(REALS, &[Data, Optional, Int], l2_normalize).up_to_4d(),
        "LOCAL_RESPONSE_NORMALIZATION" => takes(FLOATS, LRN, lrn).up_to_4d(),
        "MEAN" => takes(REALS, &[Data, List, Int], |c| reduce(c, Reduction::Mean)).up_to_4d(),
        "REDUCE_MAX" => takes(REALS, &[Data, List, Flag], |c| reduce(c, Reduction::Max)).up_to_4d(),
        "REDUCE_MIN" => takes(REALS, &[Data, List, Flag], |c| reduce(c, Reduction::Min)).up_to_4d(),
        "REDUCE_SUM" => takes(FLOATS, &[Data, List, Flag], |c| reduce(c, Reduction::Sum)).up_to_4d(),
        "SOFTMAX" => takes(REALS, &[Data, Real, Optional, Int], softmax).up_to_4d(),

        "DETECTION_POSTPROCESSING" => takes(FLOATS, DETECTION, decode::detection::postprocess)
            .gives(&[Data, Data, INTS, INTS]),

        "LSTM" => takes(FLOATS, LSTM, lstm::step).gives(&[Times(4, &Data)]),
        "QUANTIZED_16BIT_LSTM" => takes(&[Quant8], LSTM_16, lstm::sixteen_bit).gives(&[WIDE, Data]),
        "QUANTIZED_LSTM" => takes(&[Quant8Signed], QUANTIZED_LSTM, lstm::quantized)
            .gives(&[Data, WIDE, Data]),
        "UNIDIRECTIONAL_SEQUENCE_LSTM" => takes(FLOATS, SEQUENCE_LSTM, lstm::sequence)
            .gives(&[Data, Optional, Data, Data]),
        _ => return Option::None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_have_androids_names_and_64_have_definitions() {
        let samples =
            [(0, "ADD"), (37, "TRANSPOSE"), (94, "RESIZE_NEAREST_NEIGHBOR"), (101, "RANK")];
        for (code, expected) in samples {
            assert_eq!(name(code), Some(expected));
        }
        assert_eq!((name(-1), name(102)), (None, None));
        assert_eq!((0..102).filter_map(name).filter_map(definition).count(), 64);
    }
}
