//! The ops that this crate knows, one row each.
//!
//! A row has the runtime's name, the input and output counts that the runtime accepts, and the
//! op's [`Family`] with its parameters. The rules and the simulator see only the family.

use std::fmt;
use std::ops::RangeInclusive;

use crate::nodes::Family::{self, *};
use crate::nodes::parameters::Element::{F32, I16, U8};
use crate::nodes::parameters::{
    Bias, Binary, Bounds, Closeness, Conversion, Curve, Extreme, Fill, Form, Integer,
    IntegerOperator, Interpolation, Notation, Operator32, OuterAxes, OutputRange, Pooling,
    Precision, Product, Relation, Sign, Total, Unary,
};

const ANY: usize = usize::MAX;

/// What an op does in a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Role {
    /// It gives the inputs of an execution.
    Input,
    /// It lists the results of an execution.
    Output,
    /// It computes its outputs from its inputs.
    Compute(Family),
}

impl From<Family> for Role {
    fn from(family: Family) -> Self {
        Self::Compute(family)
    }
}

macro_rules! ops {
    ($($name:ident($inputs:expr, $outputs:expr) => $role:expr,)*) => {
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

            /// What it does in a graph.
            #[doc(hidden)]
            pub fn role(self) -> Role {
                match self { $(Self::$name => Role::from($role),)* }
            }
        }
    };
}

impl Op {
    /// Its family, unless it is an input or an output of the graph.
    #[doc(hidden)]
    pub fn family(self) -> Option<Family> {
        match self.role() {
            Role::Compute(family) => Some(family),
            Role::Input | Role::Output => None,
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

// New rows go at the end, since `op as usize` is public.
ops! {
    INPUT(0..=0, 0..=ANY) => Role::Input,
    OUTPUT(0..=ANY, 0..=0) => Role::Output,
    Nop(0..=ANY, 0..=ANY) => Nop,
    QuantizedConv2d_8x8to32(7..=7, 3..=3) => Sums(Product::Dense),
    QuantizedMatMul_8x8to32(6..=6, 3..=3) => Sums(Product::Matrix),
    QuantizeDownAndShrinkRange_32to8(3..=3, 3..=3) => Narrow(OutputRange::FromData),
    QuantizedRelu_8(3..=3, 3..=3) => Clamp(Bounds::Relu),
    QuantizedReluX_8(4..=4, 3..=3) => Clamp(Bounds::ReluX),
    QuantizedMaxPool_8(5..=5, 3..=3) => MaxPool,
    QuantizedAvgPool_8(5..=5, 3..=3) => AveragePool,
    QuantizedL2Pool_8(5..=5, 3..=3) => L2Pool,
    QuantizedConcat_8(4..=ANY, 3..=3) => QuantizedConcat,
    Quantize(3..=3, 3..=3) => Quantize,
    Dequantize(3..=3, 1..=1) => Dequantize,
    Softmax_f(1..=2, 1..=1) => FloatSoftmax,
    Conv2d_f(3..=3, 1..=1) => FloatConvolution,
    MatMul_f(2..=2, 1..=1) => FloatMatMul,
    Relu_f(1..=1, 1..=1) => FloatClamp(Bounds::Relu),
    ReluX_f(2..=2, 1..=1) => FloatClamp(Bounds::ReluX),
    AvgPool_f(3..=3, 1..=1) => FloatPool(Pooling::Average),
    L2Pool_f(3..=3, 1..=1) => FloatPool(Pooling::L2),
    MaxPool_f(3..=3, 1..=1) => FloatPool(Pooling::Max),
    Concat_f(1..=ANY, 1..=1) => Concat(F32),
    BiasAdd_f(2..=2, 1..=1) => FloatBinary(Binary::BiasAdd),
    LRN_f(5..=5, 1..=1) => FloatLrn,
    Reshape(2..=2, 1..=1) => Reshape,
    QuantizedReshape(4..=4, 3..=3) => Reshape,
    Tanh_f(1..=1, 1..=1) => FloatUnary(Unary::Tanh),
    Sigmoid_f(1..=1, 1..=1) => FloatUnary(Unary::Sigmoid),
    Slice_f(3..=3, 1..=1) => Slice(F32),
    QuantizedSlice_8(5..=5, 3..=3) => Slice(U8),
    Add_f(2..=2, 1..=1) => FloatBinary(Binary::Add),
    Mul_f(2..=2, 1..=1) => FloatBinary(Binary::Multiply),
    Minimum_f(2..=2, 1..=1) => FloatBinary(Binary::Minimum),
    Maximum_f(2..=2, 1..=1) => FloatBinary(Binary::Maximum),
    Requantize_32to8(5..=5, 3..=3) => Narrow(OutputRange::Given),
    Neg_f(1..=1, 1..=1) => FloatUnary(Unary::Negate),
    Sub_f(2..=2, 1..=1) => FloatBinary(Binary::Subtract),
    Transpose_f(2..=2, 1..=1) => Transpose(F32),
    InstanceNorm_f(1..=1, 1..=1) => FloatInstanceNorm,
    Split_f(2..=2, 1..=ANY) => Split(F32),
    PRelu_f(2..=2, 1..=1) => FloatBinary(Binary::Prelu),
    QuantizedPRelu_8(4..=4, 3..=3) => Prelu,
    Sum_f(1..=3, 1..=1) => FloatSum,
    MirrorPad_8(4..=4, 3..=3) => MirrorPad(U8),
    QuantizedSplit_8(4..=4, 3..=ANY) => Split(U8),
    Deconv_f(3..=3, 1..=1) => FloatDeconvolution,
    QuantizedMul_8x8to32(6..=6, 3..=3) => Arithmetic32(Operator32::Multiply),
    QuantizedAdd_8p8to32(6..=6, 3..=3) => Arithmetic32(Operator32::Add),
    QuantizedSigmoid_8(3..=3, 3..=3) => SCurve(Curve::Sigmoid),
    QuantizedTanh_8(3..=3, 3..=3) => SCurve(Curve::Tanh),
    QuantizedSoftmax_8(3..=4, 3..=3) => Softmax,
    QuantizedLRN_8(7..=7, 3..=3) => Lrn,
    QuantizedSub_8p8to32(6..=6, 3..=3) => Arithmetic32(Operator32::Subtract),
    QuantizedMaximum_8(6..=8, 3..=3) => MinOrMax(Extreme::Max),
    QuantizedMinimum_8(6..=8, 3..=3) => MinOrMax(Extreme::Min),
    Pad_f(2..=2, 1..=1) => Pad(F32, Fill::Zero),
    QuantizedPad_8(4..=6, 3..=3) => Pad(U8, Fill::Value8),
    ResizeBilinear_f(2..=3, 1..=1) => FloatResize,
    QuantizedAdd_8p8to8(6..=8, 3..=3) => Add(Sign::Plus),
    QuantizedResizeBilinear_8(4..=6, 3..=3) => Resize(Interpolation::Bilinear),
    QuantizedDepthwiseConv2d_8x8to32(7..=7, 3..=3) => Sums(Product::Depthwise),
    QuantizedTransposeConv2d_8x8p32to8(13..=15, 3..=3) => Supernode(Form::Transposed, Bias::Wide),
    DepthwiseConv2d_f(3..=3, 1..=1) => FloatDepthwiseIn8Bits,
    DepthwiseConv2d_f_ref(3..=3, 1..=1) => FloatDepthwise,
    QuantizedClamp_8(5..=5, 3..=3) => Clamp(Bounds::Given),
    Clamp_f(3..=3, 1..=1) => FloatClamp(Bounds::Given),
    QuantizedBiasAdd_32p32to32(6..=6, 3..=3) => BiasAdd,
    Supernode_8x8p32to8(12..=13, 3..=3) => Supernode(Form::Dense, Bias::Wide),
    DepthwiseSupernode_8x8p32to8(12..=13, 3..=3) => Supernode(Form::Depthwise, Bias::Wide),
    Gather_8(4..=6, 3..=3) => Gather(U8),
    Table_8(4..=6, 3..=3) => QuantizedTable,
    SpaceToBatchND_8(5..=5, 3..=3) => SpaceToBatch(U8),
    BatchToSpaceND_8(5..=5, 3..=3) => BatchToSpace(U8),
    SpaceToDepth_8(4..=4, 3..=3) => SpaceToDepth(U8),
    DepthToSpace_8(4..=5, 3..=3) => DepthToSpace(U8),
    QuantizedBatchNorm_8x8p32to8(11..=11, 3..=3) => BatchNorm(Bias::Wide),
    SuperFC_8x8p32to8(11..=11, 3..=3) => Supernode(Form::FullyConnected, Bias::Wide),
    QuantizedChannelShuffle_8(4..=ANY, 3..=ANY) => Shuffle(U8),
    QuantizedPermute_8(4..=4, 3..=3) => Transpose(U8),
    QuantizedLstmInput_16x16to16(7..=7, 3..=3) => LstmInput,
    QuantizedLstmOutput_16x16to8(7..=7, 3..=3) => LstmOutput,
    Quantize_16(3..=3, 3..=3) => Quantize16,
    Dequantize_16(3..=3, 1..=1) => Dequantize16,
    Convert_8_16(3..=3, 3..=3) => Widen8To16,
    QuantizedTanh_16(3..=3, 3..=3) => SCurve16(Curve::Tanh),
    QuantizedSigmoid_16(3..=3, 3..=3) => SCurve16(Curve::Sigmoid),
    QuantizedMatMul_8x8p32to16(11..=11, 3..=3) => MatMul16(OuterAxes::Merged),
    QuantizedStridedSlice_8(9..=9, 3..=3) => StridedSlice(U8),
    QuantizedSqrt_8(3..=3, 3..=3) => SquareRoot,
    QuantizedSlice_16(5..=5, 3..=3) => Slice(I16),
    QuantizedMin_8(4..=4, 3..=3) => ReduceExtreme(Extreme::Min),
    QuantizedMax_8(4..=4, 3..=3) => ReduceExtreme(Extreme::Max),
    Transpose_8(4..=4, 3..=3) => Transpose(U8),
    QuantizedMatMulDims_8x8p32to16(11..=11, 3..=3) => MatMul16(OuterAxes::Kept),
    QuantizedDiv_8(6..=8, 3..=3) => Divide,
    QuantizedNeg_8(3..=3, 3..=3) => Negate,
    Abs_f(1..=1, 1..=1) => FloatUnary(Unary::Absolute),
    QuantizedSub_8p8to8(6..=8, 3..=3) => Add(Sign::Minus),
    QuantizedTile_8(4..=4, 3..=3) => Tile(U8),
    QuantizedMul_8x8to8(6..=6, 3..=3) => Multiply,
    QuantizedSum_8to32(4..=4, 3..=3) => ReduceSum(Total::Sum),
    ArgMax_8toInt32(4..=4, 1..=1) => ArgExtreme(Extreme::Max),
    CastUInt8ToInt32(1..=1, 1..=1) => CastToInt32,
    ResizeNearestNeighbor_8(4..=6, 3..=3) => Resize(Interpolation::Nearest),
    ArgMin_8(4..=4, 1..=1) => ArgExtreme(Extreme::Min),
    QuantizedGroupedConv2d_8x8p32to8(13..=14, 3..=3) => Supernode(Form::Grouped, Bias::Wide),
    QuantizedAdd_16(8..=8, 3..=3) => Add16(Sign::Plus),
    QuantizedSub_16(8..=8, 3..=3) => Add16(Sign::Minus),
    QuantizedMul_16(8..=8, 3..=3) => Multiply16,
    Convert_16_8(3..=5, 3..=3) => Narrow16To8,
    Convert_u16_16(5..=5, 3..=3) => Requantize16,
    Convert_16_u16(5..=5, 3..=3) => Requantize16,
    Requantize_u16_u16(5..=5, 3..=3) => Requantize16,
    Requantize_16_16(5..=5, 3..=3) => Requantize16,
    QuantizedPRelu_8_V2(6..=8, 3..=3) => QuantizedPrelu,
    QuantizedMean_8(4..=6, 3..=3) => ReduceSum(Total::Mean),
    QuantizedDilatedConv2d_8x8p32to8(13..=14, 3..=3) => Supernode(Form::Dilated, Bias::Wide),
    Floor_f(1..=1, 1..=1) => FloatUnary(Unary::Floor),
    QuantizedPad_16(4..=5, 3..=3) => Pad(I16, Fill::Value16),
    QuantizedChannelScale_32xf(4..=4, 3..=3) => ChannelScale,
    QuantizedPad_V2_8(5..=5, 3..=3) => Pad(U8, Fill::Code8),
    L2Normalize_8(3..=4, 3..=3) => L2Normalize(Precision::FixedPoint),
    L2Normalize_8_ref(3..=4, 3..=3) => L2Normalize(Precision::Float),
    Requantize_8to8(5..=5, 3..=3) => Requantize,
    QuantizedPack_8(4..=ANY, 3..=3) => QuantizedPack,
    QuantizedUnpack_8(4..=5, 3..=ANY) => QuantizedUnpack,
    MirrorPad_f(2..=2, 1..=1) => MirrorPad(F32),
    StridedSlice_f(4..=7, 1..=1) => StridedSlice(F32),
    Gather_f(2..=4, 1..=1) => Gather(F32),
    SpaceToDepth_f(2..=2, 1..=1) => SpaceToDepth(F32),
    DepthToSpace_f(2..=3, 1..=1) => DepthToSpace(F32),
    SpaceToBatchND_f(3..=3, 1..=1) => SpaceToBatch(F32),
    BatchToSpaceND_f(3..=3, 1..=1) => BatchToSpace(F32),
    QuantizedEqual_8(6..=6, 1..=1) => Compare(Relation::Equal),
    QuantizedNotEqual_8(6..=6, 1..=1) => Compare(Relation::NotEqual),
    QuantizedLess_8(6..=6, 1..=1) => Compare(Relation::Less),
    QuantizedLessEqual_8(6..=6, 1..=1) => Compare(Relation::LessEqual),
    QuantizedGreater_8(6..=6, 1..=1) => Compare(Relation::Greater),
    QuantizedGreaterEqual_8(6..=6, 1..=1) => Compare(Relation::GreaterEqual),
    Select_8(7..=7, 3..=3) => Select(U8),
    Select_f(3..=3, 1..=1) => Select(F32),
    TopK_8(4..=4, 4..=4) => TopK,
    ArgMax_ftoInt32(2..=2, 1..=1) => FloatArgMax,
    Add_int32(2..=2, 1..=1) => IntegerBinary(IntegerOperator::Add),
    Mul_int32(2..=2, 1..=1) => IntegerBinary(IntegerOperator::Multiply),
    BitwiseAnd_int32(2..=2, 1..=1) => IntegerBinary(IntegerOperator::And),
    BitwiseXor_int32(2..=2, 1..=1) => IntegerBinary(IntegerOperator::Xor),
    Abs_int32(1..=1, 1..=1) => IntegerAbsolute,
    CastInt32ToFloat32(1..=1, 1..=1) => IntegerToFloat,
    LogSoftmax_f(1..=1, 1..=1) => FloatLogSoftmax,
    Round_f(1..=1, 1..=1) => FloatUnary(Unary::Round),
    Prod_f(1..=3, 1..=1) => FloatProduct,
    DeconvBias_8x8to32(17..=17, 3..=3) => PanelProduct,
    Prod_int32(1..=3, 1..=1) => IntegerProduct,
    Flatten(1..=2, 1..=1) => Flatten,
    Min_f(1..=3, 1..=1) => FloatExtreme(Extreme::Min),
    Max_f(1..=3, 1..=1) => FloatExtreme(Extreme::Max),
    AutoQuantize(1..=1, 3..=3) => AutoQuantize,
    QuantizedBiasAdd_8p8to32(6..=6, 3..=3) => Arithmetic32(Operator32::BiasAdd),
    Supernode_8x8p8to8(12..=13, 3..=3) => Supernode(Form::Dense, Bias::Codes),
    DepthwiseSupernode_8x8p8to8(12..=13, 3..=3) => Supernode(Form::Depthwise, Bias::Codes),
    QuantizedBatchNorm_8x8p8to8(11..=11, 3..=3) => BatchNorm(Bias::Codes),
    BatchSeqConfig(3..=3, 0..=0) => Batching,
    QuantizeINPUT_f_to_8(0..=0, 0..=ANY) => Role::Input,
    DequantizeOUTPUT_8tof(0..=ANY, 0..=0) => Role::Output,
    QuantizedHardSwish_8(5..=5, 3..=3) => HardSwish,
    Quantized_CastUInt8ToInt8(3..=3, 3..=3) => FlipSign,
    Quantized_CastInt8ToUInt8(3..=3, 3..=3) => FlipSign,
    CastFloat32ToInt32(1..=1, 1..=1) => Cast(Conversion::FloatToInt32),
    CastFloat32ToUInt8(1..=1, 1..=1) => Cast(Conversion::FloatToByte),
    CastInt32ToUInt8(1..=1, 1..=1) => Cast(Conversion::Int32ToByte),
    CastUInt8ToFloat32(1..=1, 1..=1) => Cast(Conversion::ByteToFloat),
    Convert_int32_f(1..=1, 1..=1) => IntegerToFloat,
    AxisShuffle_8(5..=5, 3..=3) => AxisShuffle,
    QuantizedCrop_8(7..=7, 3..=3) => Crop,
    RgbaToRgb_8(4..=4, 3..=3) => DropAlpha,
    QuantizedRecip_8(3..=3, 3..=3) => Reciprocal,
    Moments_8to32(4..=4, 6..=6) => Moments,
    QuantizedInstanceNorm_8(3..=3, 3..=3) => InstanceNorm,
    QuantizedInstanceNormBG_8(10..=10, 3..=3) => InstanceNorm,
    QuantizedCorrelation1d_8x8to8(10..=10, 3..=3) => Correlation,
    ImageTransform_f(2..=2, 1..=1) => ImageTransform,
    QuantizedExtractGlimpse_8(9..=9, 3..=3) => Glimpse,
    QuantizedRoiPool_8(6..=6, 3..=3) => RegionPool,
    QuantizedRoiAlignV2_8(13..=13, 3..=3) => RegionAlign,
    QuantizedHeatmapMaxKP_8(5..=5, 4..=4) => Keypoints,
    Box_Decoder_f(3..=3, 1..=1) => DecodeBoxes,
    Bbox_Transform_f(6..=6, 1..=2) => TransformBoxes,
    AxisAlignedBBoxTransform_q8q16(8..=8, 1..=1) => TransformBoxCodes,
    Proposal_f(9..=10, 2..=3) => Proposals,
    Proposal_q8q16(18..=18, 7..=7) => QuantizedProposals,
    MultiClassNms_8(8..=8, 5..=5) => SuppressByClass,
    BoxWithNmsLimit_q8q16(13..=13, 8..=8) => SuppressSoftly,
    SsdDetectionOut(17..=17, 9..=9) => SingleShot,
    Check(2..=2, 0..=0) => Close(Closeness::Identical),
    Close_f(2..=3, 0..=0) => Close(Closeness::Floats),
    Close_quint8(2..=2, 0..=0) => Close(Closeness::Integers(Integer::U8)),
    Close_quint16(2..=2, 0..=0) => Close(Closeness::Integers(Integer::U16)),
    Close_int32(2..=3, 0..=0) => Close(Closeness::Integers(Integer::I32)),
    Close_qint32(2..=2, 0..=0) => Close(Closeness::Integers(Integer::I32)),
    Close_q_quint8(6..=8, 0..=0) => Close(Closeness::Values(Integer::U8)),
    Close_q_qint16(6..=8, 0..=0) => Close(Closeness::Values(Integer::I16)),
    Close_q_qint32(6..=8, 0..=0) => Close(Closeness::Values(Integer::I32)),
    Close_mse_u8(2..=2, 0..=0) => Close(Closeness::MeanSquare),
    Close_boxes_quint16(2..=2, 0..=0) => Close(Closeness::Boxes),
    PPrint_8(1..=4, 0..=0) => Print(Notation::Byte),
    PPrint_32(1..=4, 0..=0) => Print(Notation::Word),
    PPrint_f(1..=4, 0..=0) => Print(Notation::Float),
}
