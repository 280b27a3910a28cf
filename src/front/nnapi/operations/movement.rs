//! Operations that move elements without changing them.

use super::Decoded;
use crate::bind::StridedSlice;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::row::{FLOATS_AND_QUANT8, INT32_TENSOR, NUMERIC, Row, row};
use crate::front::nnapi::signature::Slot::{Data, Fill, Int, List, Several, Times};
use crate::model::operation::{ChannelShuffle, Concat, Gather, Pad, PadFill, Tile};

pub(super) const ROWS: &[Row] = &[
    row(CHANNEL_SHUFFLE, FLOATS_AND_QUANT8, &[Data, Int, Int], channel_shuffle).up_to_4d(),
    row(CONCATENATION, FLOATS_AND_QUANT8, &[Several, Int], concatenation).up_to_4d(),
    row(EXPAND_DIMS, NUMERIC, &[Data, Int], expand_dims),
    row(GATHER, NUMERIC, &[Data, Int, INT32_TENSOR], gather),
    row(PAD, FLOATS_AND_QUANT8, &[Data, List], pad).up_to_4d(),
    row(PAD_V2, FLOATS_AND_QUANT8, &[Data, List, Fill], pad).up_to_4d(),
    row(RESHAPE, FLOATS_AND_QUANT8, &[Data, List], reshape).up_to_4d(),
    row(SLICE, NUMERIC, &[Data, List, List], slice),
    row(SPLIT, NUMERIC, &[Data, Int, Int], split).outputs(&[Several]),
    row(SQUEEZE, FLOATS_AND_QUANT8, &[Data, List], squeeze).up_to_4d(),
    row(STRIDED_SLICE, FLOATS_AND_QUANT8, &[Data, Times(3, &List), Times(3, &Int)], strided_slice)
        .up_to_4d(),
    row(TILE, NUMERIC, &[Data, List], tile),
    row(TRANSPOSE, FLOATS_AND_QUANT8, &[Data, List], transpose).up_to_4d(),
];

fn channel_shuffle(c: &mut Cursor) -> Decoded {
    let (input, groups) = (c.tensor()?, c.size("number of groups")?);
    let axis = c.axis(input)?;
    c.primitive(ChannelShuffle { input, axis, groups })
}

fn concatenation(c: &mut Cursor) -> Decoded {
    let inputs = (1..c.remaining()).map(|_| c.tensor()).collect::<Read<Vec<_>>>()?;
    let axis = c.axis(inputs[0])?;
    c.primitive(Concat { inputs, axis })
}

fn expand_dims(c: &mut Cursor) -> Decoded {
    let (input, axis) = (c.tensor()?, c.int()?);
    Ok(vec![c.binder().expand_dims(input, axis)?])
}

fn gather(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    let (axis, indices) = (c.axis(input)?, c.tensor()?);
    c.primitive(Gather { input, indices, axis, batch_axes: 0 })
}

fn pad(c: &mut Cursor) -> Decoded {
    let (input, amounts) = (c.tensor()?, c.tensor()?);
    let amounts = c.binder().size_pairs("padding", amounts)?;
    let value = match (c.remaining(), c.output(0).quantization()) {
        (0, _) => 0.0,
        (_, Some(quantization)) => quantization.value(c.int()? as i32),
        (_, None) => c.number()?,
    };
    c.primitive(Pad { input, amounts, fill: PadFill::Value(value) })
}

fn reshape(c: &mut Cursor) -> Decoded {
    let (input, sizes) = (c.tensor()?, c.list("new shape")?);
    Ok(vec![c.binder().reshape_inferring(input, &sizes)?])
}

fn slice(c: &mut Cursor) -> Decoded {
    let (input, begin, sizes) = (c.tensor()?, c.list("begin")?, c.list("size")?);
    Ok(vec![c.binder().slice(input, &begin, &sizes)?])
}

fn split(c: &mut Cursor) -> Decoded {
    let (input, axis, parts) = (c.tensor()?, c.int()?, c.size("number of parts")?);
    if parts != c.output_count() {
        return Err(c.invalid(format!("it has {} outputs for {parts} parts", c.output_count())));
    }
    c.binder().split_evenly(input, axis, parts)
}

fn squeeze(c: &mut Cursor) -> Decoded {
    let (input, axes) = (c.tensor()?, c.optional()?);
    let axes = axes.map(|axes| c.binder().integers("axis list", axes)).transpose()?;
    Ok(vec![c.binder().squeeze(input, &axes.unwrap_or_default())?])
}

fn strided_slice(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    let (begin, end, strides) = (c.list("begin")?, c.list("end")?, c.list("strides")?);
    let [begin_mask, end_mask, shrink_mask] = c.several(Cursor::int)?.map(|mask| mask as i32);
    let rank = c.shape(input).len();
    if strides.len() != rank {
        return Err(c.invalid(format!("it has {} strides for {rank} axes", strides.len())));
    }
    // Unlike TensorFlow, NNAPI reads the end of a dropped axis too, and requires one element.
    let shrunk = (0..rank).filter(|axis| shrink_mask >> axis & 1 != 0);
    if shrunk.clone().any(|axis| strides[axis] < 0) {
        return Err(c.invalid("an axis that is dropped has a negative stride"));
    }
    let shrunk: Vec<_> = shrunk.map(|axis| axis as i64).collect();
    let slice =
        StridedSlice { begin, end, strides, begin_mask, end_mask, ..StridedSlice::default() };
    let sliced = c.binder().strided_slice(input, &slice)?;
    Ok(vec![if shrunk.is_empty() { sliced } else { c.binder().squeeze(sliced, &shrunk)? }])
}

fn tile(c: &mut Cursor) -> Decoded {
    let (input, multiples) = (c.tensor()?, c.tensor()?);
    let multiples = c.binder().sizes("multiple", multiples)?;
    c.primitive(Tile { input, multiples })
}

fn transpose(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    let order = match c.optional()? {
        Some(order) => c.binder().sizes("permutation", order)?,
        None => (0..c.shape(input).len()).rev().collect(),
    };
    Ok(vec![c.binder().transpose(input, order)?])
}
