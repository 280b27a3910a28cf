//! Operations that move elements without changing them, or look only at shapes.

use super::Decoded;
use crate::bind::StridedSlice;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::draft::Operand;
use crate::front::nnapi::operand::OperandCode::{
    self, Quant8, Quant8PerChannel, Quant8Signed, Quant8Symmetric, Quant16, Quant16Symmetric,
    TensorBool, TensorFloat16, TensorFloat32, TensorInt32,
};
use crate::front::nnapi::operand::{OperandType, combine_dimensions};
use crate::front::nnapi::row::{
    FLOATS_AND_INTS, FLOATS_AND_QUANT8, INT32_TENSOR, NUMERIC, Row, row,
};
use crate::front::nnapi::signature::Slot::{Data, Fill, Int, List, Scalar, Several, Times};
use crate::front::nnapi::{BadData, require};
use crate::model::operation::{ChannelShuffle, Concat, Gather, Pad, PadFill, Tile};

pub(super) const ROWS: &[Row] = &[
    row(CHANNEL_SHUFFLE, FLOATS_AND_QUANT8, &[Data, Int, Int], channel_shuffle).up_to_4d(),
    row(CONCATENATION, FLOATS_AND_QUANT8, &[Several(&Data), Int], concatenation).up_to_4d(),
    row(EMBEDDING_LOOKUP, NUMERIC, &[INT32_TENSOR, Data], embedding_lookup),
    row(EXPAND_DIMS, NUMERIC, &[Data, Int], expand_dims),
    row(FILL, FLOATS_AND_INTS, &[List, Scalar], fill),
    row(GATHER, NUMERIC, &[Data, Int, INT32_TENSOR], gather),
    row(MIRROR_PAD, NUMERIC, &[Data, List, Int], mirror_pad).rule(mirror_pad_rule),
    row(PACK, NUMERIC, &[Int, Several(&Data)], pack).rule(pack_rule),
    row(PAD, FLOATS_AND_QUANT8, &[Data, List], pad).up_to_4d(),
    row(PAD_V2, FLOATS_AND_QUANT8, &[Data, List, Fill], pad).up_to_4d(),
    row(RANK, TENSOR_TYPES, &[Data], rank).outputs(&[Int]),
    row(RESHAPE, NUMERIC, &[Data, List], reshape).up_to_4d(),
    row(REVERSE, NUMERIC, &[Data, List], reverse).rule(reverse_rule),
    row(SLICE, NUMERIC, &[Data, List, List], slice),
    row(SPLIT, NUMERIC, &[Data, Int, Int], split).outputs(&[Several(&Data)]),
    row(SQUEEZE, FLOATS_AND_QUANT8, &[Data, List], squeeze).up_to_4d(),
    row(STRIDED_SLICE, FLOATS_AND_QUANT8, &[Data, Times(3, &List), Times(3, &Int)], strided_slice)
        .up_to_4d(),
    row(TILE, NUMERIC, &[Data, List], tile),
    row(TRANSPOSE, FLOATS_AND_QUANT8, &[Data, List], transpose).up_to_4d(),
];

#[rustfmt::skip]
const TENSOR_TYPES: &[OperandCode] = &[
    TensorFloat32, TensorFloat16, TensorInt32, TensorBool, Quant8, Quant8Signed, Quant8Symmetric,
    Quant8PerChannel, Quant16, Quant16Symmetric,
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

fn embedding_lookup(c: &mut Cursor) -> Decoded {
    let (indices, input) = (c.tensor()?, c.tensor()?);
    c.sizes::<1>("list of lookups", indices)?;
    c.primitive(Gather { input, indices, axis: 0, batch_axes: 0 })
}

fn expand_dims(c: &mut Cursor) -> Decoded {
    let (input, axis) = (c.tensor()?, c.int()?);
    Ok(vec![c.binder().expand_dims(input, axis)?])
}

fn fill(c: &mut Cursor) -> Decoded {
    let (shape, value) = (c.tensor()?, c.tensor()?);
    let shape = c.binder().sizes("size", shape)?;
    Ok(vec![c.binder().broadcast(value, &shape)?])
}

fn gather(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    let (axis, indices) = (c.axis(input)?, c.tensor()?);
    c.primitive(Gather { input, indices, axis, batch_axes: 0 })
}

fn mirror_pad(c: &mut Cursor) -> Decoded {
    let (input, amounts) = (c.tensor()?, c.tensor()?);
    let amounts = c.binder().size_pairs("padding", amounts)?;
    let fill = match c.int()? {
        0 => PadFill::Reflect,
        1 => PadFill::Symmetric,
        mode => return Err(c.invalid(format!("the mode is {mode}; expected 0 or 1"))),
    };
    c.primitive(Pad { input, amounts, fill })
}

fn mirror_pad_rule(inputs: &[&Operand], outputs: &[&Operand]) -> Result<(), BadData> {
    check_list_shape(&inputs[1].ty, &[inputs[0].ty.dimensions().len(), 2])?;
    check_copied(&inputs[..1], &outputs[0].ty, 0)
}

fn pack(c: &mut Cursor) -> Decoded {
    let (axis, result) = (c.int()?, c.output(0));
    let inputs = (0..c.remaining()).map(|_| c.tensor()).collect::<Read<Vec<_>>>()?;
    Ok(vec![c.binder().pack(&inputs, axis, result)?])
}

fn pack_rule(inputs: &[&Operand], outputs: &[&Operand]) -> Result<(), BadData> {
    check_copied(&inputs[1..], &outputs[0].ty, 1)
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

fn rank(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    let (rank, result) = (c.shape(input).len(), c.output(0));
    Ok(vec![c.binder().numbers(&[], &[rank as i64], result)?])
}

fn reshape(c: &mut Cursor) -> Decoded {
    let (input, sizes) = (c.tensor()?, c.list("new shape")?);
    Ok(vec![c.binder().reshape_inferring(input, &sizes)?])
}

fn reverse(c: &mut Cursor) -> Decoded {
    let (input, axis) = (c.tensor()?, c.tensor()?);
    let binder = c.binder();
    let [axis] = binder.size_array("axis", axis)?;
    let axis = binder.axis(axis as i64, binder.shape(input).len())?;
    Ok(vec![binder.reverse(input, axis)?])
}

fn reverse_rule(inputs: &[&Operand], outputs: &[&Operand]) -> Result<(), BadData> {
    check_list_shape(&inputs[1].ty, &[1])?;
    check_copied(&inputs[..1], &outputs[0].ty, 0)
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

fn check_list_shape(list: &OperandType, expected: &[usize]) -> Result<(), BadData> {
    let found = list.dimensions();
    require!(
        combine_dimensions(found, expected).is_some(),
        "input 1 has shape {found:?}; expected {expected:?}"
    );
    Ok(())
}

/// The tensors must have the output's scale and zero point, and its rank but for `new_axes`.
fn check_copied(
    tensors: &[&Operand],
    output: &OperandType,
    new_axes: usize,
) -> Result<(), BadData> {
    let mut rank = output.dimensions().len().saturating_sub(new_axes);
    for Operand { ty, .. } in tensors {
        require!(ty.element() == output.element(), "an input is {ty}, but the output is {output}");
        let own = ty.dimensions().len();
        require!(own == 0 || rank == 0 || own == rank, "an input has rank {own}; expected {rank}");
        rank = rank.max(own);
    }
    Ok(())
}
