//! The families of ops, each with the function that holds its rules.

use super::parameters::{
    Bias, Binary, Bounds, Closeness, Conversion, Curve, Element, Extreme, Fill, Form,
    IntegerOperator, Interpolation, Notation, Operator32, OuterAxes, OutputRange, Pooling,
    Precision, Product, Relation, Sign, Total, Unary,
};
use super::quant8::{activation, arithmetic, conversion, later, pool, reduce, resize, statistics};
use super::{
    NodeContext, NodeResult, batching, checks, conv, discrete, fixed16, float, movement, nop,
    vision,
};
use crate::range::Range;

/// Takes groups of the form `Spec(type) { Family(parameters) => function, ... }`. Each function
/// takes the node and its family's parameters, and returns the type of its group.
macro_rules! families {
    ($($spec:ident($type:ty) {
        $($family:ident$(($($parameter:ident: $parameter_type:ty),+))? => $function:path),+ $(,)?
    })*) => {
        /// Ops that share their rules, with the parameters that tell them apart.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family {
            $($($family$(($($parameter_type),+))?,)+)*
        }

        /// What the simulator needs to know of a node that follows its rules.
        pub enum Spec<'a> {
            $($spec($type),)*
        }

        impl Family {
            /// Applies the rules to a node of this family, and sets the facts of its outputs.
            pub fn infer<'a>(self, ctx: &mut NodeContext<'a>) -> NodeResult<Spec<'a>> {
                match self {
                    $($(Self::$family$(($($parameter),+))? => {
                        $function(ctx $($(, $parameter)+)?).map(Spec::$spec)
                    })+)*
                }
            }
        }
    };
}

families! {
    Nop(()) { Nop => nop::nop }
    Batching(()) { Batching => batching::configure }

    // 8-bit convolutions and products
    Supernode(conv::Supernode<'a>) { Supernode(form: Form, bias: Bias) => conv::supernode }
    Sums(conv::sums::Sums) { Sums(product: Product) => conv::sums::sums }
    ChannelScale(()) { ChannelScale => conv::sums::channel_scale }
    BiasAdd(conv::sums::BiasAdd) { BiasAdd => conv::sums::bias_add }
    BatchNorm(conv::batch_norm::BatchNorm<'a>) {
        BatchNorm(bias: Bias) => conv::batch_norm::batch_norm
    }
    Correlation(conv::correlation::Correlation) { Correlation => conv::correlation::correlation }
    PanelProduct(conv::panels::PanelProduct<'a>) { PanelProduct => conv::panels::panel_product }

    // 8-bit arithmetic
    Add(arithmetic::Add) { Add(sign: Sign) => arithmetic::add }
    Multiply(arithmetic::Multiply) { Multiply => arithmetic::multiply }
    Arithmetic32(arithmetic::Arithmetic32) {
        Arithmetic32(operator: Operator32) => arithmetic::arithmetic32
    }
    MinOrMax(arithmetic::MinOrMax) { MinOrMax(extreme: Extreme) => arithmetic::min_or_max }
    Divide(arithmetic::Divide) { Divide => arithmetic::divide }
    Negate(()) { Negate => arithmetic::negate }
    Reciprocal(Range) { Reciprocal => arithmetic::reciprocal }
    SquareRoot(()) { SquareRoot => arithmetic::square_root }

    // Conversions to and from 8 bits
    Requantize(conversion::Requantize) { Requantize => conversion::requantize }
    Narrow(conversion::Narrow) { Narrow(range: OutputRange) => conversion::narrow }
    Quantize(Range) { Quantize => conversion::quantize }
    AutoQuantize(()) { AutoQuantize => conversion::auto_quantize }
    Dequantize(Range) { Dequantize => conversion::dequantize }
    CastToInt32(()) { CastToInt32 => conversion::cast_to_int32 }

    // 8-bit activations
    Clamp(activation::Clamp) { Clamp(bounds: Bounds) => activation::clamp }
    SCurve(activation::SCurve) { SCurve(curve: Curve) => activation::s_curve }
    Softmax(activation::Softmax) { Softmax => activation::softmax }
    Prelu(activation::Prelu) { Prelu => activation::prelu }
    QuantizedPrelu(activation::QuantizedPrelu) { QuantizedPrelu => activation::quantized_prelu }

    // 8-bit pools, reductions and resizes
    MaxPool(pool::Pool) { MaxPool => pool::max }
    AveragePool((pool::Pool, Range)) { AveragePool => pool::average }
    L2Pool((pool::Pool, Range)) { L2Pool => pool::root_mean_square }
    ReduceSum(reduce::Sum) { ReduceSum(total: Total) => reduce::sum }
    ReduceExtreme((reduce::Reduction, Extreme)) {
        ReduceExtreme(extreme: Extreme) => reduce::reduce_extreme
    }
    ArgExtreme(reduce::ArgExtreme) { ArgExtreme(extreme: Extreme) => reduce::arg_extreme }
    L2Normalize(reduce::L2Normalize) { L2Normalize(precision: Precision) => reduce::l2_normalize }
    Moments(statistics::Moments) { Moments => statistics::moments }
    InstanceNorm(statistics::InstanceNorm) { InstanceNorm => statistics::instance_norm }
    Lrn(reduce::Lrn) { Lrn => reduce::lrn }
    Resize((resize::Resize, resize::ResizeMethod)) {
        Resize(interpolation: Interpolation) => resize::resize
    }

    // The nodes of TFLite's later runtime
    Recode(later::Recode) { HardSwish => later::hard_swish, FlipSign => later::flip_sign }

    // Data movement
    Move(movement::Move) {
        Reshape => movement::reshape,
        Flatten => movement::flatten,
        Transpose(element: Element) => movement::transpose,
        Tile(element: Element) => movement::tile,
        Shuffle(element: Element) => movement::shuffle,
        AxisShuffle => movement::axis_shuffle,
        Crop => movement::crop,
        DropAlpha => movement::drop_alpha,
        Slice(element: Element) => movement::slice,
        StridedSlice(element: Element) => movement::strided_slice,
        Pad(element: Element, fill: Fill) => movement::pad,
        MirrorPad(element: Element) => movement::mirror_pad,
        SpaceToDepth(element: Element) => movement::space_to_depth,
        DepthToSpace(element: Element) => movement::depth_to_space,
        SpaceToBatch(element: Element) => movement::space_to_batch,
        BatchToSpace(element: Element) => movement::batch_to_space,
    }
    Join(movement::Join) {
        Concat(element: Element) => movement::concat,
        QuantizedConcat => movement::quantized_concat,
        QuantizedPack => movement::quantized_pack,
    }
    Split(movement::Split) {
        Split(element: Element) => movement::split,
        QuantizedUnpack => movement::quantized_unpack,
    }
    Gather(movement::Gather) { Gather(element: Element) => movement::gather }
    Table(movement::Table) { QuantizedTable => movement::quantized_table }

    Float(float::Float) {
        FloatUnary(function: Unary) => float::unary,
        FloatClamp(bounds: Bounds) => float::clamp,
        FloatBinary(function: Binary) => float::binary,
        FloatPool(pooling: Pooling) => float::pool,
        FloatConvolution => float::convolution,
        FloatDepthwise => float::depthwise,
        FloatDepthwiseIn8Bits => float::depthwise_in_8_bits,
        FloatDeconvolution => float::deconvolution,
        FloatMatMul => float::matmul,
        FloatResize => float::resize,
        FloatSoftmax => float::softmax,
        FloatLrn => float::lrn,
        FloatInstanceNorm => float::instance_norm,
        FloatSum => float::sum,
        FloatProduct => float::product,
        FloatExtreme(extreme: Extreme) => float::extreme,
        FloatLogSoftmax => float::log_softmax,
    }

    Discrete(discrete::Discrete) {
        Compare(relation: Relation) => discrete::compare,
        Select(element: Element) => discrete::select,
        TopK => discrete::top_k,
        FloatArgMax => discrete::float_arg_max,
        IntegerBinary(operator: IntegerOperator) => discrete::integer_binary,
        IntegerAbsolute => discrete::integer_absolute,
        IntegerProduct => discrete::integer_product,
        Cast(conversion: Conversion) => discrete::cast,
        IntegerToFloat => discrete::integer_to_float,
    }

    Fixed16(fixed16::Fixed16) {
        SCurve16(curve: Curve) => fixed16::s_curve,
        LstmInput => fixed16::lstm_input,
        LstmOutput => fixed16::lstm_output,
        Add16(sign: Sign) => fixed16::add,
        Multiply16 => fixed16::multiply,
        MatMul16(outer_axes: OuterAxes) => fixed16::matmul,
        Quantize16 => fixed16::quantize,
        Dequantize16 => fixed16::dequantize,
        Widen8To16 => fixed16::widen,
        Narrow16To8 => fixed16::narrow,
        Requantize16 => fixed16::requantize,
    }

    // Images and detection
    Sampling(vision::regions::Sampling) {
        ImageTransform => vision::regions::transform,
        Glimpse => vision::regions::glimpse,
        RegionPool => vision::regions::pool,
        RegionAlign => vision::regions::align,
    }
    Keypoints(vision::keypoints::Keypoints) { Keypoints => vision::keypoints::keypoints }
    Boxes(vision::boxes::Boxes) {
        DecodeBoxes => vision::boxes::decode,
        TransformBoxes => vision::boxes::transform,
        TransformBoxCodes => vision::boxes::transform_codes,
    }
    Detection(vision::detection::Detection) {
        Proposals => vision::detection::proposals,
        QuantizedProposals => vision::detection::quantized_proposals,
        SuppressByClass => vision::detection::suppress_by_class,
        SuppressSoftly => vision::detection::suppress_softly,
        SingleShot => vision::detection::single_shot,
    }

    // Checks and prints
    Close(checks::Close) { Close(closeness: Closeness) => checks::close }
    Print(checks::Print) { Print(notation: Notation) => checks::print }
}
