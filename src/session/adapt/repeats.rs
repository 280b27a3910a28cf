//! V65 and V66 need some input channels of a uint8 convolution twice. Copying them takes two nodes,
//! where the layers before can often compute them twice in lanes that are idle anyway.

use bytes::Bytes;
use foldhash::HashMap;
use hexbridge_kernels::AlignedBytes;

use crate::error::Error;
use crate::lower::{self, BLOCK, Target};
use crate::model::operation::{Conv2d, DepthwiseConv2d};
use crate::model::{
    Body, Encoding, Operand, OperandId, Operands, Operation, Primitive, Quantization, address,
};
use crate::session::partition::Lowering;

/// `body` with the repeats in the layers before those that need them, if there are any.
pub(super) fn move_to_producers(
    body: &Body,
    target: &Target,
    lowerings: &[Lowering],
) -> Result<Option<Body>, Error> {
    let (producers, readers) = (body.producers(), body.reader_counts());
    let is_open = layers_with_own_weights(body, lowerings);
    let sole_producer = |id: OperandId| {
        producers[id.index()].filter(|&index| readers[id.index()] == 1 && is_open[index])
    };
    let mut moved: Option<Body> = None;
    // From the back, so that a layer has all its output channels before its inputs are repeated.
    for index in (0..body.primitives.len()).rev().filter(|&index| is_open[index]) {
        let now = moved.as_ref().unwrap_or(body);
        let Operation::Conv2d(conv) = now.primitives[index].operation.clone() else { continue };
        let Some(layers) = layers_before(now, &conv, sole_producer) else { continue };
        let filter = &now.operands[conv.filter];
        let Some((channels, codes)) =
            lower::with_repeated_channels(target, filter, conv.sweeps(&now.operands))?
        else {
            continue;
        };
        let pixels = |id| now.operands[id].shape()[..3].iter().product::<usize>();
        let (depth, first) = (filter.shape()[3], now.primitives[layers[0]].outputs[0]);
        let has_lanes = (depth + channels.len()).div_ceil(BLOCK) == depth.div_ceil(BLOCK);
        // Another block costs about what the copy does, unless a stride lies between.
        if !(has_lanes || depth > 2 * BLOCK && pixels(first) == pixels(conv.input)) {
            continue;
        }
        let mut ty = filter.ty.clone();
        ty.shape[3] += channels.len();
        ty.element.encoding = Encoding::PerTensor(Quantization::new(ty.channel_scale(0), 128));
        let filter = Operand { name: String::new(), ty, data: Some(codes) };
        let moved = moved.get_or_insert_with(|| body.keeping_its_oracle());
        let mut input = None;
        for layer in layers {
            input = Some(repeat_outputs(moved, layer, input, &channels)?);
        }
        let (input, filter) = (input.unwrap_or(conv.input), moved.operands.push(filter));
        moved.primitives[index].operation = Conv2d { input, filter, ..conv }.into();
    }
    Ok(moved)
}

/// For each primitive, whether it is on the DSP and has its filter to itself. Shared ones are not copied.
fn layers_with_own_weights(body: &Body, lowerings: &[Lowering]) -> Vec<bool> {
    let filter = |primitive: &Primitive| {
        body.operands[*primitive.operation.inputs().get(1)?].data.as_deref().map(address)
    };
    let (filters, mut users) =
        (Vec::from_iter(body.primitives.iter().map(filter)), HashMap::default());
    filters.iter().for_each(|&filter| *users.entry(filter).or_insert(0_usize) += 1);
    let is_open = |(filter, lowering): (_, &Lowering)| lowering.is_ok() && users[filter] == 1;
    filters.iter().zip(lowerings).map(is_open).collect()
}

/// The dense layer that makes the input channels of `conv`, and a depthwise one in between if there is one.
fn layers_before(
    body: &Body,
    conv: &Conv2d,
    sole_producer: impl Fn(OperandId) -> Option<usize>,
) -> Option<Vec<usize>> {
    let operands = &body.operands;
    let has_plain_constants = |filter: OperandId, bias: Option<OperandId>| {
        operands[filter].ty.quantization().is_some()
            && [filter].into_iter().chain(bias).all(|id| operands[id].data.is_some())
    };
    let is_dense =
        |conv: &Conv2d| conv.groups(operands) == 1 && has_plain_constants(conv.filter, conv.bias);
    let mut layers = vec![sole_producer(conv.input).filter(|_| is_dense(conv))?];
    if let Operation::DepthwiseConv2d(layer) = &body.primitives[layers[0]].operation
        && has_plain_constants(layer.filter, layer.bias)
        && operands[layer.input].shape()[3] == operands[conv.input].shape()[3]
    {
        layers.insert(0, sole_producer(layer.input)?);
    }
    matches!(&body.primitives[layers[0]].operation, Operation::Conv2d(first) if is_dense(first))
        .then_some(layers)
}

/// Makes a layer give these of its channels again, from `new_input` if it is depthwise. Returns its new result.
fn repeat_outputs(
    body: &mut Body,
    layer: usize,
    new_input: Option<OperandId>,
    channels: &[usize],
) -> Result<OperandId, Error> {
    let (primitive, operands) = (&mut body.primitives[layer], &mut body.operands);
    if let Operation::Conv2d(Conv2d { input, filter, bias, .. })
    | Operation::DepthwiseConv2d(DepthwiseConv2d { input, filter, bias, .. }) =
        &mut primitive.operation
    {
        *filter = repeated(operands, *filter, if new_input.is_some() { 3 } else { 0 }, channels)?;
        *bias = bias.map(|bias| repeated(operands, bias, 0, channels)).transpose()?;
        *input = new_input.unwrap_or(*input);
    }
    primitive.outputs[0] = repeated(operands, primitive.outputs[0], 3, channels)?;
    Ok(primitive.outputs[0])
}

/// A new operand, with these positions of an axis once more at its end.
fn repeated(
    operands: &mut Operands,
    id: OperandId,
    axis: usize,
    positions: &[usize],
) -> Result<OperandId, Error> {
    let (mut ty, size) = (operands[id].ty.clone(), operands[id].shape()[axis]);
    let inner = ty.shape[axis + 1..].iter().product::<usize>() * ty.data_type().size();
    ty.shape[axis] += positions.len();
    let copy = |data: &Bytes| -> Result<_, Error> {
        let mut copy = AlignedBytes::zeroed(ty.byte_len())?;
        for (new, old) in copy.chunks_mut(ty.shape[axis] * inner).zip(data.chunks(size * inner)) {
            for (slot, position) in
                new.chunks_mut(inner).zip((0..size).chain(positions.iter().copied()))
            {
                slot.copy_from_slice(&old[position * inner..][..inner]);
            }
        }
        Ok(Bytes::from_owner(copy))
    };
    let data = operands[id].data.as_ref().map(copy).transpose()?;
    Ok(operands.push(Operand { name: String::new(), ty, data }))
}
