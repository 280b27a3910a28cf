//! Reads the option tables of builtin operators.

use super::table::Table;
use crate::front::tflite::Options;
use crate::model::{ModelError, Padding};

/// `tag` is the table's place in the union `BuiltinOptions`. As in LiteRT, a table that belongs to
/// another operator counts as none.
pub(super) fn read(operator: &str, tag: u8, table: Table) -> Result<Options, ModelError> {
    let activation = |slot| table.number::<i8>(slot).map(i32::from);
    let mut o = Options::default();
    match (operator, tag) {
        ("CONV_2D", 1) => {
            (o.padding, o.stride) = window(table)?;
            (o.activation, o.dilation) = (activation(3)?, pair(table, 4, 1)?);
        }
        ("DEPTHWISE_CONV_2D", 2) => {
            (o.padding, o.stride) = window(table)?;
            (o.activation, o.dilation) = (activation(4)?, pair(table, 5, 1)?);
        }
        ("AVERAGE_POOL_2D" | "L2_POOL_2D" | "MAX_POOL_2D", 5) => {
            (o.padding, o.stride) = window(table)?;
            (o.filter, o.activation) = (pair(table, 3, 0)?, activation(5)?);
        }
        ("FULLY_CONNECTED", 8) => {
            o.activation = activation(0)?;
            (o.shuffled_weights, o.keep_dims) = (table.flag(1)?, table.flag(2)?);
        }
        ("SOFTMAX", 9) => o.beta = table.number(0)?,
        ("CONCATENATION", 10) => (o.axis, o.activation) = (table.number(0)?, activation(1)?),
        ("ADD", 11) | ("L2_NORMALIZATION", 12) | ("MUL", 21) | ("SUB", 28) | ("DIV", 29) => {
            o.activation = activation(0)?;
        }
        ("LOCAL_RESPONSE_NORMALIZATION", 13) => {
            (o.radius, o.bias) = (table.number(0)?, table.number(1)?);
            (o.alpha, o.beta) = (table.number(2)?, table.number(3)?);
        }
        ("LSTM", 14) => {
            (o.activation, o.basic_kernel) = (activation(0)?, table.flag(3)?);
            (o.cell_clip, o.projection_clip) = (table.number(1)?, table.number(2)?);
        }
        ("RESIZE_BILINEAR", 15) => {
            (o.align_corners, o.half_pixel_centers) = (table.flag(2)?, table.flag(3)?);
        }
        ("RESHAPE", 17) | ("SQUEEZE", 30) => o.dims = table.list(0)?,
        ("SPACE_TO_DEPTH", 19) | ("DEPTH_TO_SPACE", 94) => o.block_size = table.number(0)?,
        ("GATHER", 23) => (o.axis, o.batch_dims) = (table.number(0)?, table.number(1)?),
        ("MEAN" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" | "SUM", 27) => {
            o.keep_dims = table.flag(0)?;
        }
        ("STRIDED_SLICE", 32) => {
            (o.begin_mask, o.end_mask) = (table.number(0)?, table.number(1)?);
            (o.ellipsis_mask, o.new_axis_mask) = (table.number(2)?, table.number(3)?);
            (o.shrink_axis_mask, o.offset) = (table.number(4)?, table.flag(5)?);
        }
        ("TRANSPOSE_CONV", 49) => {
            (o.padding, o.stride) = window(table)?;
            o.activation = activation(3)?;
        }
        ("PACK", 59) | ("UNPACK", 64) => o.axis = table.number(1)?,
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", 71) => {
            o.activation = activation(0)?;
            (o.cell_clip, o.projection_clip) = (table.number(1)?, table.number(2)?);
            (o.time_major, o.diagonal_recurrent_tensors) = (table.flag(3)?, table.flag(5)?);
        }
        ("RESIZE_NEAREST_NEIGHBOR", 74) => {
            (o.align_corners, o.half_pixel_centers) = (table.flag(0)?, table.flag(1)?);
        }
        ("LEAKY_RELU", 75) => o.alpha = table.number(0)?,
        ("MIRROR_PAD", 77) => o.symmetric = table.flag(0)?,
        ("BATCH_MATMUL", 101) => o.adjoint = [table.flag(0)?, table.flag(1)?],
        ("GELU", 116) => o.approximate = table.flag(0)?,
        _ => {}
    }
    Ok(o)
}

/// The padding and the stride, with which every table of a sliding window starts.
fn window(table: Table) -> Result<(Padding, [i32; 2]), ModelError> {
    let padding = match table.number::<i8>(0)? {
        0 => Padding::Same,
        1 => Padding::Valid,
        other => {
            return Err(ModelError::Malformed(format!(
                "an operator has the padding {other}; expected 0 for SAME or 1 for VALID"
            )));
        }
    };
    Ok((padding, pair(table, 1, 0)?))
}

/// A height and a width. The file has the width first.
fn pair(table: Table, slot: u16, default: i32) -> Result<[i32; 2], ModelError> {
    Ok([table.number_or(slot + 1, default)?, table.number_or(slot, default)?])
}
