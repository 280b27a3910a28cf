//! The numbers of the runtime's ops, simulated or not.

use hexbridge_graph::{Build, Op};

use crate::error::{Error, Result};

/// The ops of a build in the order of their ids. Ids have no gaps, and so differ between versions.
pub(crate) struct OpIds(Vec<&'static str>);

impl OpIds {
    pub fn of(build: Build) -> Self {
        let mut names: Vec<_> = IN_ORDER.split_whitespace().collect();
        if build.has_every_op() || build.version >= Build::TFLITE_VERSION {
            names.extend(AFTER_2_20.split_whitespace());
        } else if build.version == Build::AOSP_VERSION {
            names = aosp_names(names);
        } else if build.computes_like_2_15() {
            names.retain(|name| !NOT_IN_2_15.contains(name));
        }
        names.retain(|name| Op::from_name(name).is_none_or(|op| build.has(op)));
        Self(names)
    }

    pub fn name(&self, id: u32) -> Option<&'static str> {
        self.0.get(id as usize).copied()
    }

    pub fn id(&self, name: &str) -> Result<u32> {
        let id = self.0.iter().position(|&known| known == name).map(|id| id as u32);
        id.ok_or_else(|| Error::Argument(format!("there is no op {name:?}")))
    }
}

fn aosp_names(mut names: Vec<&'static str>) -> Vec<&'static str> {
    names.retain(|name| !NOT_IN_AOSP.contains(name));
    names.truncate(AOSP_OP_COUNT);
    let old_name = |name| match name {
        "BitwiseAnd_int32" => "LogicalAnd_int32",
        "BitwiseOr_int32" => "LogicalOr_int32",
        "BitwiseXor_int32" => "LogicalXor_int32",
        same => same,
    };
    names.into_iter().map(old_name).collect()
}

const AOSP_OP_COUNT: usize = 204;

/// The ops that later versions put between AOSP's.
const NOT_IN_AOSP: [&str; 4] =
    ["Pack_f", "MirrorPad_8", "QuantizedTransposeConv2d_8x8p32to8", "DepthwiseConv2d_f_ref"];

const NOT_IN_2_15: [&str; 10] = [
    "Pack_f",
    "L2Normalize_8_ref",
    "Requantize_8to8_d32",
    "Unpack_int32",
    "Unpack_f",
    "Close_q_qint32",
    "SsdDetectionOut",
    "QuantizedTransposeConv2d_8x8p8to8",
    "QuantizedPack_8",
    "QuantizedUnpack_8",
];

/// What TFLite's later runtime appends.
const AFTER_2_20: &str = "
    QuantizedHardSwish_8 QuantizedHardSwish_8_ref QuantizedHardSwish_8_d32 Close_q_quint16
    QuantizedLayerNorm_i16 QuantizedLayerNorm_i16_ref EqLSTM_qASR QuantizedClip_i16_ref
    QuantizedClip_i16 Quantized_CastUInt8ToInt8 Quantized_CastUInt8ToInt8_ref
    Quantized_CastInt8ToUInt8 Quantized_CastInt8ToUInt8_ref QuantizeINPUT_fto16
    DequantizeOUTPUT_16tof Convert_from_aix_16b Convert_from_aix_16b_d32 Convert_to_aix_d32_16b
    Convert_to_aix_d32_16b_d32 QuantizedBatchMatMul_8x8to32
";

/// The ops of 2.20.1.
const IN_ORDER: &str = "
    INPUT OUTPUT Nop Const Check Close_f Close_quint8 Close_q_quint8 Close_int32 Close_qint32
    PPrint_8 PPrint_32 PPrint_f PreFree Flatten QuantizedConv2d_8x8to32 QuantizedConv2d_8x8to32_ref
    QuantizedMatMul_8x8to32 QuantizedMatMul_8x8to32_ref QuantizeDownAndShrinkRange_32to8
    QuantizeDownAndShrinkRange_32to8_ref QuantizedRelu_8 QuantizedRelu_8_ref QuantizedReluX_8
    QuantizedReluX_8_ref QuantizedMaxPool_8 QuantizedMaxPool_8_ref QuantizedAvgPool_8
    QuantizedAvgPool_8_ref QuantizedL2Pool_8 QuantizedL2Pool_8_ref QuantizedConcat_8
    QuantizedConcat_8_ref QuantizedBiasAdd_8p8to32 QuantizedBiasAdd_8p8to32_ref Min_f Min_f_ref
    Max_f Max_f_ref Quantize Quantize_ref Dequantize Dequantize_ref Supernode_8x8p8to8
    Supernode_8x8p8to8_ref QuantizedFlatten Softmax_f Conv2d_f MatMul_f Relu_f ReluX_f AvgPool_f
    L2Pool_f MaxPool_f Concat_f BiasAdd_f LRN_f Variable Assign Reshape QuantizedReshape Tanh_f
    Sigmoid_f Slice_8 Slice_f QuantizedSlice_8 Add_f Mul_f Minimum_f Maximum_f Requantize_32to8
    Requantize_32to8_ref RequantizationRange_32 RequantizationRange_32_ref Neg_f Sub_f AddN_f
    Range_int32 Rank_int32 Transpose_int32 Transpose_f InstanceNorm_f QuantizedInstanceNorm_8
    QuantizedInstanceNorm_8_ref Sub_int32 Add_int32 Split_f Dequantize_qint32_f PRelu_f
    QuantizedPRelu_8 QuantizedPRelu_8_ref Sum_f Prod_f Mul_int32 BitwiseAnd_int32 BitwiseOr_int32
    BitwiseXor_int32 Shape_int32 Pack_int32 Pack_f MirrorPad_f MirrorPad_8 ResizeNearestNeighbor_f
    StridedSlice_int32 StridedSlice_f ExpandDims_int32 ExpandDims_f LogSoftmax_f Split_int32
    QuantizedSplit_8 Deconv_f QuantizedDeconv_8x8to32 QuantizedDeconv_8x8to32_ref
    QuantizedMul_8x8to32 QuantizedMul_8x8to32_ref QuantizedAdd_8p8to32 QuantizedAdd_8p8to32_ref
    QuantizedSigmoid_8 QuantizedSigmoid_8_ref QuantizedTanh_8 QuantizedTanh_8_ref QuantizedSoftmax_8
    QuantizedSoftmax_8_ref QuantizedLRN_8 QuantizedLRN_8_ref Quantizedpad2d_frame_8p
    Quantizedpad2d_frame_8p_ref QuantizedSub_8p8to32 QuantizedSub_8p8to32_ref QuantizedMaximum_8
    QuantizedMaximum_8_ref QuantizedMinimum_8 QuantizedMinimum_8_ref Pad_f SpaceToBatchND_f
    BatchToSpaceND_f QuantizedPad_8 ResizeBilinear_f ConcatV2_f ConcatV2_int32 Prod_int32
    Slice_int32 QuantizedAdd_8p8to8 QuantizedResizeBilinear_8 Supernode_8x8p8to8_d32 Convert_to_d32
    Convert_from_d32 QuantizedMaxPool_8_d32 QuantizedMaxPool_8_d32_ref QuantizedConcat_8_d32
    QuantizedConcat_8_d32_ref QuantizedAvgPool_8_d32 QuantizedAvgPool_8_d32_ref Sink
    QuantizedPRelu_8_d32 QuantizedPRelu_8_d32_ref AutoQuantize AutoQuantize_ref
    QuantizedDepthwiseConv2d_8x8to32 QuantizedDepthwiseConv2d_8x8to32_ref
    QuantizedTransposeConv2d_8x8p32to8 DepthwiseConv2d_f DepthwiseConv2d_f_ref
    DepthwiseSupernode_8x8p8to8 DepthwiseSupernode_8x8p8to8_d32 QuantizedMul_8x8to8_d32
    QuantizedMul_8x8to8_d32_ref FullyConnected_u8 QuantizedAdd_8p8to8_d32
    QuantizedAdd_8p8to8_d32_ref QuantizedClamp_8 QuantizedClamp_8_ref Clamp_f QuantizeForTest_d32
    Close_d32 QuantizedSub_8p8to8_d32 QuantizedSub_8p8to8_d32_ref InputSupernode_8x8p8to8_outd32
    QuantizedLRN_8_d32 QuantizedBiasAdd_32p32to32 QuantizedBiasAdd_32p32to32_ref Quantize_int32
    Quantize_int32_ref Supernode_8x8p32to8 DepthwiseSupernode_8x8p32to8 Supernode_8x8p32to8_d32
    DepthwiseSupernode_8x8p32to8_d32 InputSupernode_8x8p32to8_outd32 PPrint_8_d32
    PPrintWithPadding_8_d32 AutoQuantize_d32 AutoQuantize_d32_ref QuantizedTanh_8_d32
    QuantizedTanh_8_d32_ref QuantizedSigmoid_8_d32 QuantizedSigmoid_8_d32_ref QuantizedSoftmax_8_d32
    QuantizedSoftmax_8_d32_ref QuantizedL2Pool_8_d32 QuantizedL2Pool_8_d32_ref Gather_f Gather_int32
    Gather_8 Table_f Table_int32 Table_8 FillPadding_8_d32 QuantizedResizeBilinear_8_d32
    QuantizeINPUT_f_to_8 DeconvBias_8x8to32 DeconvBias_8x8to32_ref SpaceToBatchND_8 BatchToSpaceND_8
    SpaceToDepth_f DepthToSpace_f SpaceToDepth_8 DepthToSpace_8 DequantizeOUTPUT_8tof
    QuantizedBatchNorm_8x8p8to8 QuantizedBatchNorm_8x8p32to8 QuantizedBatchNorm_8x8p8to8_d32
    QuantizedBatchNorm_8x8p32to8_d32 QuantizedInstanceNorm_8_d32 QuantizedInstanceNorm_8_d32_ref
    QuantizedInstanceNormBG_8 QuantizedInstanceNormBG_8_ref QuantizedInstanceNormBG_8_d32
    QuantizedInstanceNormBG_8_d32_ref SuperFC_8x8p32to8 SuperFC_8x8p32to8_ref SuperFC_8x8p32to8_d32
    ChannelShuffle_f ChannelShuffle_int32 QuantizedChannelShuffle_8 QuantizedChannelShuffle_8_ref
    QuantizedChannelShuffle_8_d32 QuantizedSplit_8_d32 QuantizedCrop_8 ResizeUnitSquare_f
    ResizeUnitSquare_8 ResizeUnitSquare_8_ref Nv21ToRgb_8 Nv21ToRgb_8_ref RgbaToRgb_8
    RgbaToRgb_8_ref Argb32ToRgb_8 Argb32ToRgb_8_ref Permute_f QuantizedPermute_8 QuantizedRoiPool_8
    QuantizedRoiPool_8_ref Proposal_f RoiAlign_f QuantizedRoiAlign_8 QuantizedRoiAlign_8_ref
    Implode_8 Implode_8_ref QuantizedConcat_8_nond32 Close_16tof QuantizedLstmInput_16x16to16
    QuantizedLstmOutput_16x16to8 Quantize_16 Dequantize_16 Convert_8_16 QuantizedTanh_16
    QuantizedSigmoid_16 QuantizeDownAndShrinkRange_32to16 QuantizeDownAndShrinkRange_32to16_ref
    Requantize_32to16 Requantize_32to16_ref QuantizedMatMul_8x8p32to16
    QuantizedMatMul_8x8p32to16_ref QuantizedStridedSlice_8 Bbox_Transform_f Softmax_uint8
    QuantizedFakeConcat_8_d32 DepthToSpace_8_d32 OemNode QuantizedPad_8_d32 QuantizedSqrt_8
    QuantizedSlice_16 QuantizedMin_8 QuantizedMax_8 Transpose_8 Close_u16tof QuantizeForTest_16b_d32
    QuantizeForTest_u16b_d32 Close_16b_d32 Close_u16b_d32 Convert_from_d32_16b
    Supernode_u16x16p16to16_d32 QuantizedMatMulDims_8x8p32to16 BatchSeqConfig QuantizedDiv_8
    QuantizedRecip_8 QuantizedNeg_8 QuantizedNeg_8_d32 Neg_int32 Abs_f Abs_int32 QuantizedSub_8p8to8
    Box_Decoder_f QuantizedExtractGlimpse_8 QuantizedTile_8 QuantizedMul_8x8to8
    QuantizedMul_8x8to8_ref QuantizedSum_8to32 ImageTransform_f Convert_to_aix_d32 Convert_from_aix
    Convert_from_aix_d32 MultiClassNms_f BatchToSpaceND_8_d32 SpaceToBatchND_8_d32
    Supernode3322_8x8p8to8 Supernode3322_8x8p32to8 Convert_int32_f ArgMax_ftoInt32 ArgMax_8toInt32
    ArgMax_8 Supernode_8x8p32to8_ref HeatmapMaxKP_f TopK_f TopK_8 CastFloat32ToInt32
    CastFloat32ToUInt8 CastInt32ToFloat32 CastInt32ToUInt8 CastUInt8ToFloat32 CastUInt8ToInt32
    AxisShuffle_8 ResizeNearestNeighbor_8 QuantizedHeatmapMaxKP_8 Moments_8to32 Moments_f ArgMin_8
    Select_f Select_8 QuantizedGroupedConv2d_8x8p32to8 QuantizedAdd_16 QuantizedSub_16
    QuantizedMul_16 QuantizedAdd_u16 QuantizedSub_u16 QuantizedMul_u16 Dequantize_u16 Convert_8_u16
    Convert_16_8 Convert_u16_8 Convert_u16_16 Convert_16_u16 Requantize_u16_u16 Requantize_16_16
    Quantize_u16 QuantizedPRelu_8_V2 QuantizedPRelu_8_V2_d32 QuantizedMean_8 QuantizedRoiAlignV2_8
    MultiClassNms_8 QuantizedConcat_u16 QuantizedConcat_u16_ref BitwiseNot_int32
    QuantizedDilatedConv2d_8x8p32to8 Convert_to_aix_d32_d32 QuantizedEqual_8 QuantizedNotEqual_8
    QuantizedLess_8 QuantizedLessEqual_8 QuantizedGreater_8 QuantizedGreaterEqual_8 Ceil_f Floor_f
    Round_f AxisShuffle_f AxisShuffle_int32 AxisShuffle_16 Transpose_16 SpaceToDepth_16
    DepthToSpace_16 Convert_to_d32_16b ArgMax_8_d32 ArgMin_8_d32 QuantizedRoiPool_8_v2
    QuantizedPad_16 QuantizedPad_u16 Close_quint16 AxisAlignedBBoxTransform_f
    AxisAlignedBBoxTransform_q8q16 QuantizedConv2d_16x16to32 QuantizedTransposeConv2d_16x16p32to16
    Supernode_16x16p16to16 Supernode_16x16p32to16 Supernode_u16x16p32to16_d32 Requantize_32tou16
    DepthToSpace_16_d32 QuantizedConcat_u16_d32 QuantizedConcatCommon_u16_d32
    QuantizedChannelScale_32xf QuantizedHashtableLookup_8 QuantizedAdd_u16_d32 QuantizedSub_u16_d32
    QuantizedMul_u16_d32 QuantizedPad_u16_d32 QuantizedPad_16_d32 Proposal_q8q16 Close_q_qint16
    QuantizedPad_V2_8 BoxWithNmsLimit_f BoxWithNmsLimit_q8q16 L2Normalize_8 L2Normalize_8_ref
    Close_boxes_quint16 DepthwiseSupernode_16x16p16to16 DepthwiseSupernode_16x16p16to16_d32
    DepthwiseSupernode_16x16p32to16 DepthwiseSupernode_16x16p32to16_d32 Close_mse_u8 MirrorPad_8_d32
    QuantizedPadForConv_8_d32 QuantizedPadForConv_u16_d32 LSHProjection Requantize_8to8
    InputSupernode_16x16p16to16_outd32 InputSupernode_16x16p32to16_outd32 Requantize_8to8_d32
    QuantizedCorrelation1d_8x8to8 QuantizedCorrelation1d_8x8to8_ref Unpack_int32 Unpack_f
    Close_q_qint32 SsdDetectionOut QuantizedTransposeConv2d_8x8p8to8 QuantizedPack_8
    QuantizedUnpack_8
";

#[cfg(test)]
mod tests {
    use hexbridge_graph::Chip;

    use super::*;

    #[test]
    fn every_op_has_an_id() {
        let ids = OpIds::of(Build::tflite(Chip::V60));
        for op in Op::ALL {
            assert_eq!(ids.name(ids.id(op.name()).unwrap()), Some(op.name()));
        }
    }

    #[test]
    fn each_runtime_has_its_own_numbers() {
        let (new, chip) = (Build::default(), Chip::V60);
        for (build, count, softmax, last) in [
            (Build::aosp(chip), 204, 119, "QuantizedResizeBilinear_8_d32"),
            (new.with_version(0x20F00), 424, 120, "QuantizedCorrelation1d_8x8to8_ref"),
            (new, 434, 121, "QuantizedUnpack_8"),
            (Build::tflite(chip), 454, 121, "QuantizedBatchMatMul_8x8to32"),
        ] {
            let ids = OpIds::of(build);
            let found = (ids.0.len(), ids.id("QuantizedSoftmax_8").unwrap(), ids.0.last());
            assert_eq!(found, (count, softmax, Some(&last)), "{build}");
        }
    }

    #[test]
    fn the_header_has_the_op_ids() {
        const HEADER: &str =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../graph/include/hexagon_nn_ops.h");
        let header = std::fs::read_to_string(HEADER).unwrap();
        let (start, end) =
            (header.find("    OP_").unwrap(), header.find("    NN_OPS_MAX").unwrap());
        let names = OpIds::of(Build::tflite(Chip::V60)).0.into_iter().enumerate();
        let rows: String = names
            .map(|(id, name)| {
                format!(
                    "    OP_{name} = {id},
"
                )
            })
            .collect();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(HEADER, [&header[..start], &rows, &header[end..]].concat()).unwrap();
        } else {
            assert!(header[start..end] == rows, "run: UPDATE_DOCS=1 cargo test --workspace op_ids");
        }
    }
}
