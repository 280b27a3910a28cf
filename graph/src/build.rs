//! One build of the runtime, and what sets it apart from the others.

use std::fmt;

use crate::chip::Chip;
use crate::op::Op;

/// A build of the vendor's runtime: the chip that it was compiled for, and its version.
///
/// Versions 2.20.1 (`0x21401`) and 2.15.0 (`0x20F00`) have been checked. Any other, newer ones
/// too, gets the rules of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Build {
    /// What it was compiled for, which may be older than what it runs on.
    pub chip: Chip,
    /// As `hexagon_nn_version` gives it: one byte each for the major, minor and patch number.
    pub version: u32,
    has_every_op: bool,
    /// Whether a later version is taken to have no faults but those of 2.20.1.
    is_trusted: bool,
}

pub(crate) const VERSION_2_20: u32 = 0x21401;
pub(crate) const VERSION_2_15: u32 = 0x20F00;

/// The ops that older skels lack, by the first version that is known to have them.
const ADDED: [(u32, &[Op]); 6] = [
    (
        Build::TFLITE_VERSION,
        &[Op::QuantizedHardSwish_8, Op::Quantized_CastUInt8ToInt8, Op::Quantized_CastInt8ToUInt8],
    ),
    (
        VERSION_2_20,
        &[
            Op::QuantizedPack_8,
            Op::QuantizedUnpack_8,
            Op::L2Normalize_8_ref,
            Op::SsdDetectionOut,
            Op::Close_q_qint32,
        ],
    ),
    (VERSION_2_15, &[Op::QuantizedCorrelation1d_8x8to8]),
    (0x20E00, &[Op::Requantize_8to8, Op::Close_mse_u8]),
    (
        0x20B00,
        &[
            Op::QuantizedChannelScale_32xf,
            Op::QuantizedMean_8,
            Op::QuantizedDilatedConv2d_8x8p32to8,
            Op::QuantizedAdd_16,
            Op::QuantizedSub_16,
            Op::QuantizedMul_16,
            Op::QuantizedPad_16,
            Op::Convert_16_8,
            Op::Convert_u16_16,
            Op::Convert_16_u16,
            Op::Requantize_u16_u16,
            Op::Requantize_16_16,
            Op::MirrorPad_8,
            Op::QuantizedPad_V2_8,
            Op::QuantizedPRelu_8_V2,
            Op::L2Normalize_8,
            Op::Floor_f,
            Op::Round_f,
            Op::QuantizedEqual_8,
            Op::QuantizedNotEqual_8,
            Op::QuantizedLess_8,
            Op::QuantizedLessEqual_8,
            Op::QuantizedGreater_8,
            Op::QuantizedGreaterEqual_8,
            Op::BitwiseAnd_int32,
            Op::BitwiseXor_int32,
            Op::QuantizedRoiAlignV2_8,
            Op::MultiClassNms_8,
            Op::AxisAlignedBBoxTransform_q8q16,
            Op::Proposal_q8q16,
            Op::BoxWithNmsLimit_q8q16,
            Op::Close_quint16,
            Op::Close_q_qint16,
            Op::Close_boxes_quint16,
        ],
    ),
    (
        0x20600,
        &[
            Op::QuantizedTransposeConv2d_8x8p32to8,
            Op::QuantizedGroupedConv2d_8x8p32to8,
            Op::ResizeNearestNeighbor_8,
            Op::ArgMin_8,
            Op::CastUInt8ToInt32,
            Op::CastInt32ToFloat32,
            Op::Select_8,
            Op::Select_f,
            Op::TopK_8,
            Op::CastFloat32ToInt32,
            Op::CastFloat32ToUInt8,
            Op::CastInt32ToUInt8,
            Op::CastUInt8ToFloat32,
            Op::AxisShuffle_8,
            Op::QuantizedHeatmapMaxKP_8,
            Op::Moments_8to32,
        ],
    ),
];

impl Build {
    /// What AOSP's HAL insists on.
    #[doc(hidden)]
    pub const AOSP_VERSION: u32 = 92;
    /// 2.26.1, for which TFLite's delegate was written.
    #[doc(hidden)]
    pub const TFLITE_VERSION: u32 = 0x21A01;
    /// Up to this version a failed prepare holds no lock, and a graph's id is its address.
    #[doc(hidden)]
    pub const LAST_VERSION_WITHOUT_LOCK: u32 = 0x20600;

    /// Version 2.20.1 for a chip.
    pub const fn new(chip: Chip) -> Self {
        Self { chip, version: VERSION_2_20, has_every_op: false, is_trusted: false }
    }

    /// Version 92, which AOSP's Hexagon HAL expects.
    pub const fn aosp(chip: Chip) -> Self {
        Self::new(chip).with_version(Self::AOSP_VERSION)
    }

    /// Version 2.26.1 as TFLite's Hexagon delegate expects it: with the rules of 2.20.1 alone, and
    /// a few more nodes. That runtime is closed, so nothing has been checked against it.
    pub const fn tflite(chip: Chip) -> Self {
        Self { version: Self::TFLITE_VERSION, is_trusted: true, ..Self::new(chip) }
    }

    /// Another version for the same chip.
    #[must_use]
    pub const fn with_version(self, version: u32) -> Self {
        Self { version, is_trusted: false, ..self }
    }

    /// For a runtime that tells which ops it has, so that its version need not.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_every_op(self) -> Self {
        Self { has_every_op: true, ..self }
    }

    #[doc(hidden)]
    pub fn has_every_op(self) -> bool {
        self.has_every_op
    }

    /// Whether it gets the rules of both checked versions.
    pub(crate) fn is_unknown(self) -> bool {
        self.version != VERSION_2_15 && self.may_have_old_faults()
    }

    /// Whether it may have the faults of 2.15.0.
    pub(crate) fn may_have_old_faults(self) -> bool {
        self.version != VERSION_2_20 && !self.is_trusted
    }

    /// Whether skels of this version have an op.
    #[doc(hidden)]
    pub fn has(self, op: Op) -> bool {
        self.has_every_op
            || !ADDED.iter().any(|(version, ops)| self.version < *version && ops.contains(&op))
    }

    /// Whether it is taken to round, and to lay tensors out, as 2.15.0 does and not as 2.20.1.
    #[doc(hidden)]
    pub fn computes_like_2_15(self) -> bool {
        self.version < VERSION_2_20
    }
}

impl From<Chip> for Build {
    fn from(chip: Chip) -> Self {
        Self::new(chip)
    }
}

impl Default for Build {
    /// Version 2.20.1 for V60.
    fn default() -> Self {
        Self::new(Chip::default())
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [.., minor, patch] = self.version.to_be_bytes();
        write!(f, "hexagon_nn {}.{minor}.{patch} for {}", self.version >> 16, self.chip)
    }
}
