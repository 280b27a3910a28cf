//! The ops that this crate knows, with the input and output counts that the runtime accepts.

use std::fmt;
use std::ops::RangeInclusive;

const ANY: usize = usize::MAX;

macro_rules! ops {
    ($($name:ident($inputs:expr, $outputs:expr),)*) => {
        /// What a node computes, named as the runtime names it.
        ///
        /// An op has no number here, since builds of the runtime number them differently.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = concat!("The runtime's `", stringify!($name), "`.")] $name,)*
        }

        impl Op {
            /// Every op. `op as usize` is its place here.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The runtime's name for this op.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            /// The op that the runtime calls `name`.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $(stringify!($name) => Some(Self::$name),)* _ => None }
            }

            /// How many inputs a node may have.
            pub const fn input_counts(self) -> RangeInclusive<usize> {
                match self { $(Self::$name => $inputs,)* }
            }

            /// How many outputs a node may have.
            pub const fn output_counts(self) -> RangeInclusive<usize> {
                match self { $(Self::$name => $outputs,)* }
            }
        }
    };
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

ops! {
    INPUT(0..=0, 0..=ANY),
    OUTPUT(0..=ANY, 0..=0),
    Nop(0..=ANY, 0..=ANY),
    QuantizedConv2d_8x8to32(7..=7, 3..=3),
    QuantizedMatMul_8x8to32(6..=6, 3..=3),
    QuantizeDownAndShrinkRange_32to8(3..=3, 3..=3),
    QuantizedRelu_8(3..=3, 3..=3),
    QuantizedReluX_8(4..=4, 3..=3),
    QuantizedMaxPool_8(5..=5, 3..=3),
    QuantizedAvgPool_8(5..=5, 3..=3),
    QuantizedL2Pool_8(5..=5, 3..=3),
    QuantizedConcat_8(4..=ANY, 3..=3),
    Quantize(3..=3, 3..=3),
    Dequantize(3..=3, 1..=1),
    Softmax_f(1..=2, 1..=1),
    Conv2d_f(3..=3, 1..=1),
    MatMul_f(2..=2, 1..=1),
    Relu_f(1..=1, 1..=1),
    ReluX_f(2..=2, 1..=1),
    AvgPool_f(3..=3, 1..=1),
    L2Pool_f(3..=3, 1..=1),
    MaxPool_f(3..=3, 1..=1),
    Concat_f(1..=ANY, 1..=1),
    BiasAdd_f(2..=2, 1..=1),
    LRN_f(5..=5, 1..=1),
    Reshape(2..=2, 1..=1),
    QuantizedReshape(4..=4, 3..=3),
    Tanh_f(1..=1, 1..=1),
    Sigmoid_f(1..=1, 1..=1),
    Slice_f(3..=3, 1..=1),
    QuantizedSlice_8(5..=5, 3..=3),
    Add_f(2..=2, 1..=1),
    Mul_f(2..=2, 1..=1),
    Minimum_f(2..=2, 1..=1),
    Maximum_f(2..=2, 1..=1),
    Requantize_32to8(5..=5, 3..=3),
    Neg_f(1..=1, 1..=1),
    Sub_f(2..=2, 1..=1),
    Transpose_f(2..=2, 1..=1),
    InstanceNorm_f(1..=1, 1..=1),
    Split_f(2..=2, 1..=ANY),
    PRelu_f(2..=2, 1..=1),
    QuantizedPRelu_8(4..=4, 3..=3),
    Sum_f(1..=3, 1..=1),
    MirrorPad_8(4..=4, 3..=3),
    QuantizedSplit_8(4..=4, 3..=ANY),
    Deconv_f(3..=3, 1..=1),
    QuantizedMul_8x8to32(6..=6, 3..=3),
    QuantizedAdd_8p8to32(6..=6, 3..=3),
    QuantizedSigmoid_8(3..=3, 3..=3),
    QuantizedTanh_8(3..=3, 3..=3),
    QuantizedSoftmax_8(3..=4, 3..=3),
    QuantizedLRN_8(7..=7, 3..=3),
    QuantizedSub_8p8to32(6..=6, 3..=3),
    QuantizedMaximum_8(6..=8, 3..=3),
    QuantizedMinimum_8(6..=8, 3..=3),
    Pad_f(2..=2, 1..=1),
    QuantizedPad_8(4..=6, 3..=3),
    ResizeBilinear_f(2..=3, 1..=1),
    QuantizedAdd_8p8to8(6..=8, 3..=3),
    QuantizedResizeBilinear_8(4..=5, 3..=3),
    QuantizedDepthwiseConv2d_8x8to32(7..=7, 3..=3),
    QuantizedTransposeConv2d_8x8p32to8(13..=15, 3..=3),
    DepthwiseConv2d_f(3..=3, 1..=1),
    DepthwiseConv2d_f_ref(3..=3, 1..=1),
    QuantizedClamp_8(5..=5, 3..=3),
    Clamp_f(3..=3, 1..=1),
    QuantizedBiasAdd_32p32to32(6..=6, 3..=3),
    Supernode_8x8p32to8(12..=13, 3..=3),
    DepthwiseSupernode_8x8p32to8(12..=13, 3..=3),
    Gather_8(4..=6, 3..=3),
    Table_8(4..=6, 3..=3),
    SpaceToBatchND_8(5..=5, 3..=3),
    BatchToSpaceND_8(5..=5, 3..=3),
    SpaceToDepth_8(4..=4, 3..=3),
    DepthToSpace_8(4..=5, 3..=3),
    QuantizedBatchNorm_8x8p32to8(11..=11, 3..=3),
    SuperFC_8x8p32to8(11..=11, 3..=3),
    QuantizedChannelShuffle_8(4..=ANY, 3..=ANY),
    QuantizedPermute_8(4..=4, 3..=3),
    QuantizedLstmInput_16x16to16(7..=7, 3..=3),
    QuantizedLstmOutput_16x16to8(7..=7, 3..=3),
    Quantize_16(3..=3, 3..=3),
    Dequantize_16(3..=3, 1..=1),
    Convert_8_16(3..=3, 3..=3),
    QuantizedTanh_16(3..=3, 3..=3),
    QuantizedSigmoid_16(3..=3, 3..=3),
    QuantizedMatMul_8x8p32to16(11..=11, 3..=3),
    QuantizedStridedSlice_8(9..=9, 3..=3),
    QuantizedSqrt_8(3..=3, 3..=3),
    QuantizedSlice_16(5..=5, 3..=3),
    QuantizedMin_8(4..=4, 3..=3),
    QuantizedMax_8(4..=4, 3..=3),
    Transpose_8(4..=4, 3..=3),
    QuantizedMatMulDims_8x8p32to16(11..=11, 3..=3),
    QuantizedDiv_8(6..=8, 3..=3),
    QuantizedNeg_8(3..=3, 3..=3),
    Abs_f(1..=1, 1..=1),
    QuantizedSub_8p8to8(6..=8, 3..=3),
    QuantizedTile_8(4..=4, 3..=3),
    QuantizedMul_8x8to8(6..=6, 3..=3),
    QuantizedSum_8to32(4..=4, 3..=3),
    ArgMax_8toInt32(4..=4, 1..=1),
    CastUInt8ToInt32(1..=1, 1..=1),
    ResizeNearestNeighbor_8(4..=5, 3..=3),
    ArgMin_8(4..=4, 1..=1),
    QuantizedGroupedConv2d_8x8p32to8(13..=14, 3..=3),
    QuantizedAdd_16(8..=8, 3..=3),
    QuantizedSub_16(8..=8, 3..=3),
    QuantizedMul_16(8..=8, 3..=3),
    Convert_16_8(3..=5, 3..=3),
    Convert_u16_16(5..=5, 3..=3),
    Convert_16_u16(5..=5, 3..=3),
    Requantize_u16_u16(5..=5, 3..=3),
    Requantize_16_16(5..=5, 3..=3),
    QuantizedPRelu_8_V2(6..=8, 3..=3),
    QuantizedMean_8(4..=6, 3..=3),
    QuantizedDilatedConv2d_8x8p32to8(13..=14, 3..=3),
    Floor_f(1..=1, 1..=1),
    QuantizedPad_16(4..=5, 3..=3),
    QuantizedChannelScale_32xf(4..=4, 3..=3),
    QuantizedPad_V2_8(5..=5, 3..=3),
    L2Normalize_8(3..=4, 3..=3),
    L2Normalize_8_ref(3..=4, 3..=3),
    Requantize_8to8(5..=5, 3..=3),
    QuantizedPack_8(4..=ANY, 3..=3),
    QuantizedUnpack_8(4..=5, 3..=ANY),
    MirrorPad_f(2..=2, 1..=1),
    StridedSlice_f(4..=7, 1..=1),
    Gather_f(2..=4, 1..=1),
    SpaceToDepth_f(2..=2, 1..=1),
    DepthToSpace_f(2..=3, 1..=1),
    SpaceToBatchND_f(3..=3, 1..=1),
    BatchToSpaceND_f(3..=3, 1..=1),
}
