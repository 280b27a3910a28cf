//! Region proposals, hashing and random sampling, which are validated and then declined.

use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::operand::OperandCode::{
    self, Quant8, Quant8Signed, Quant16, Quant16Symmetric, TensorFloat16, TensorFloat32,
    TensorInt32,
};
use crate::front::nnapi::row::{FLOATS, FLOATS_AND_QUANT8, INT32_TENSOR, PAIR, Row, declined};
use crate::front::nnapi::signature::Slot::{self, Data, Flag, Float, FloatsOr, Int, Tensor, Times};

pub(super) const ROWS: &[Row] = &[
    declined(AXIS_ALIGNED_BBOX_TRANSFORM, BOX_TYPES, &[Data, DELTAS, INT32_TENSOR, Data]),
    declined(BOX_WITH_NMS_LIMIT, FLOATS_AND_QUANT8, NMS_INPUTS).outputs(&[
        Data,
        BOXES,
        INT32_TENSOR,
        INT32_TENSOR,
    ]),
    declined(GENERATE_PROPOSALS, FLOATS_AND_QUANT8, PROPOSAL_INPUTS).outputs(&[
        Data,
        BOXES,
        INT32_TENSOR,
    ]),
    declined(HEATMAP_MAX_KEYPOINT, FLOATS_AND_QUANT8, &[Data, BOXES, Flag]).outputs(&[Data, BOXES]),
    declined(ROI_ALIGN, FLOATS_AND_QUANT8, &[Data, BOXES, INT32_TENSOR, PAIR, STRIDES, PAIR, Flag]),
    declined(ROI_POOLING, FLOATS_AND_QUANT8, &[Data, BOXES, INT32_TENSOR, PAIR, STRIDES, Flag]),
    declined(HASHTABLE_LOOKUP, TABLE_TYPES, &[INT32_TENSOR, INT32_TENSOR, Data])
        .outputs(&[Data, Tensor(&[Quant8])]),
    declined(LSH_PROJECTION, FLOATS, &[Data, HASHED, Data, Int]).outputs(&[INT32_TENSOR]),
    declined(RANDOM_MULTINOMIAL, FLOATS, &[Data, Int, INT32_TENSOR]).outputs(&[INT32_TENSOR]),
];

const BOX_TYPES: &[OperandCode] = &[TensorFloat32, TensorFloat16, Quant16];
const TABLE_TYPES: &[OperandCode] = &[TensorFloat32, TensorInt32, Quant8];

/// Coordinates in the original image.
const BOXES: Slot = FloatsOr(&[Quant16]);
const ANCHORS: Slot = FloatsOr(&[Quant16Symmetric]);
const DELTAS: Slot = FloatsOr(&[Quant8, Quant8Signed]);
/// From the original image to the feature map.
const STRIDES: Slot = Times(2, &Float);
const HASHED: Slot = Tensor(&[TensorFloat32, TensorFloat16, TensorInt32, Quant8]);

const NMS_INPUTS: &[Slot] = &[Data, BOXES, INT32_TENSOR, Float, Int, Int, Times(3, &Float)];
const PROPOSAL_INPUTS: &[Slot] =
    &[Data, Data, ANCHORS, BOXES, STRIDES, Int, Int, Float, Float, Flag];
