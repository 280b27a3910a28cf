//! A bound on the memory that lowering a primitive takes, which is checked before its recipe runs.

use crate::model::operation::PadFill;
use crate::model::{Encoding, Operand, OperandId, Operands, Operation, Primitive, Sweep};

/// A few nodes, with their ranges and other small constants.
const NODES: u64 = 4 << 10;
/// A position in a list of them, in all the forms that it passes through.
const POSITION: u64 = 64;

/// The most matrix products, each a node of its own, that one primitive may take.
pub(super) const MOST_PRODUCTS: usize = 4096;

/// What a recipe can allocate, unless it calls [`Builder::reserve`](super::Builder::reserve) for more.
pub(super) fn most_bytes(operands: &Operands, primitive: &Primitive) -> usize {
    let inputs = primitive.operation.inputs();
    let constant = |id: OperandId| operands[id].data.as_ref().map_or(0, |data| data.len() as u64);
    let constants: u64 = inputs.iter().copied().map(constant).sum();
    let result = &operands[primitive.outputs[0]];
    let size = |id: OperandId, axis: usize| operands[id].shape()[axis] as u64;
    // A position for each index of an axis that changes its size.
    let lists = || {
        let axes = result.shape().iter().zip(operands[inputs[0]].shape());
        POSITION * axes.filter(|(new, old)| new != old).map(|(&new, _)| new as u64).sum::<u64>()
    };
    let own = match &primitive.operation {
        Operation::Conv2d(op) => {
            let (groups, out) = (op.groups(operands) as u64, size(op.filter, 0));
            product(
                &operands[op.filter],
                taps(op.sweeps(operands)),
                groups,
                [size(op.filter, 3), out],
            )
        }
        Operation::DepthwiseConv2d(op) => {
            // The depthwise node takes only some sizes.
            let padded = op.sweeps(operands).map(|sweep| Sweep { taps: sweep.taps + 2, ..sweep });
            product(&operands[op.filter], taps(padded), size(op.input, 3), [1, size(op.filter, 3)])
        }
        Operation::FullyConnected(op) => {
            product(&operands[op.weights], 1, 1, [size(op.weights, 1), size(op.weights, 0)])
        }
        Operation::TransposeConv2d(op) => {
            let [out, height, width, depth] = [0, 1, 2, 3].map(|axis| size(op.filter, axis));
            product(&operands[op.filter], height * width, 1, [depth, out])
        }
        Operation::Lstm(op) => {
            let time_steps = size(op.input, usize::from(!op.time_major))
                .min(super::lstm::MOST_TIME_STEPS as u64);
            lstm_padding(operands, &inputs) + 32 * NODES * time_steps
        }
        Operation::Lstm16(_) => lstm_padding(operands, &inputs),
        // Codes may become floats.
        Operation::Binary(_) => 16 * constants,
        Operation::Gather(op) => 8 * constant(op.indices),
        Operation::GatherNd(op) => 8 * constant(op.indices),
        // A border other than zero may be a constant.
        Operation::Pad(op) if matches!(op.fill, PadFill::Value(value) if value.to_bits() != 0) => {
            2 * (result.ty.byte_len() - operands[op.input].ty.byte_len()) as u64
        }
        Operation::Pad(op) if matches!(op.fill, PadFill::Value(_)) => {
            super::movement::LARGEST_BORDER as u64
        }
        Operation::Pad(_) | Operation::Resize(_) => lists(),
        // A factor for each pixel may correct for padding.
        Operation::Pool(_) => lists() + 16 * result.shape()[1..3].iter().product::<usize>() as u64,
        Operation::Slice(op) => {
            POSITION
                * op.axes
                    .iter()
                    .filter(|axis| axis.step != 1)
                    .map(|axis| axis.count as u64)
                    .sum::<u64>()
        }
        // Each row is read backwards.
        Operation::TopK(op) => POSITION * size(op.input, result.shape().len() - 1),
        // They may make a constant with a number for each channel.
        Operation::Lookup(_) | Operation::Lrn(_) | Operation::Unary(_) => {
            16 * result.shape().last().map_or(1, |&depth| depth as u64)
        }
        Operation::Arg(_)
        | Operation::BatchToSpace(_)
        | Operation::Bitcast(_)
        | Operation::Cast(_)
        | Operation::ChannelShuffle(_)
        | Operation::Compare(_)
        | Operation::Concat(_)
        | Operation::ControlFlow(_)
        | Operation::Convert(_)
        | Operation::CumSum(_)
        | Operation::DepthToSpace(_)
        | Operation::DetectionPostprocess(_)
        | Operation::FromComplex(_)
        | Operation::L2Normalize(_)
        | Operation::LogSoftmax(_)
        | Operation::MatMul(_)
        | Operation::Mfcc(_)
        | Operation::NonMaxSuppression(_)
        | Operation::Reduce(_)
        | Operation::ReplaceRows(_)
        | Operation::Reshape(_)
        | Operation::Scatter(_)
        | Operation::Select(_)
        | Operation::Rfft2d(_)
        | Operation::Softmax(_)
        | Operation::SpaceToBatch(_)
        | Operation::SpaceToDepth(_)
        | Operation::Spectrogram(_)
        | Operation::Split(_)
        | Operation::Tile(_)
        | Operation::Transpose(_)
        | Operation::UpdateSlice(_) => 0,
    };
    let nodes = NODES * (inputs.len() + primitive.outputs.len()) as u64;
    own.saturating_add(constants + nodes).try_into().unwrap_or(usize::MAX)
}

/// What so many nodes take, for a recipe whose number of them is not in [`most_bytes`].
pub(super) fn for_nodes(count: usize) -> usize {
    count.saturating_mul(NODES as usize / 4)
}

/// The taps of a filter that may be spread over its dilation.
fn taps(sweeps: [Sweep; 2]) -> u64 {
    sweeps
        .map(|sweep| sweep.span().min(super::product::WIDEST_SPREAD).max(sweep.taps) as u64)
        .iter()
        .product()
}

/// For a filter with `depth` weights for each tap and each of `out` channels.
fn product(filter: &Operand, taps: u64, groups: u64, [depth, out]: [u64; 2]) -> u64 {
    let nodes = NODES * groups + 256 * out;
    if filter.data.is_none() {
        return nodes;
    }
    if filter.ty.data_type().is_float() {
        // A depthwise filter may become a diagonal one, which is copied once.
        let diagonal = if depth == 1 { (taps * out).saturating_mul(groups) } else { 0 };
        return nodes + 2 * 4 * diagonal.min(super::float::LARGEST_DIAGONAL as u64);
    }
    // Groups are joined, and pixels folded, only to fill blocks of 32 channels.
    let matrix = match groups {
        1 => (16 * depth * out).min((depth + 96) * (out + 96)),
        _ => (groups.min(128) * depth * out).min(4 * groups * (depth + 32) * (out / groups + 32)),
    };
    // Channels whose scales are a thousand times apart may each need a filter of their own.
    let bands = match &filter.ty.element.encoding {
        Encoding::PerChannel { scales, .. } => {
            let in_use = scales.iter().copied().filter(|&scale| scale > 0.0);
            let [least, most] =
                [f32::min, f32::max].map(|pick| in_use.clone().reduce(pick).unwrap_or(1.0));
            1 + ((most.log10() - least.log10()) / 3.0) as u64
        }
        Encoding::Plain | Encoding::PerTensor(_) => 1,
    };
    // A filter is kept in up to four forms on its way to a node.
    (4 * bands).saturating_mul(taps).saturating_mul(matrix).saturating_add(nodes)
}

/// What an LSTM's matrices grow by when they are padded to whole vectors, and its vectors as floats.
fn lstm_padding(operands: &Operands, inputs: &[OperandId]) -> u64 {
    let constants = inputs.iter().filter(|&&id| operands[id].data.is_some());
    64 * constants.flat_map(|&id| operands[id].shape()).map(|&size| size as u64).sum::<u64>()
}
