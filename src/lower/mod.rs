//! From typed primitives to hexagon_nn nodes.
//!
//! Lowering is pure, and is the support test. Each primitive is lowered by itself into a [`Fragment`],
//! whose inputs and outputs have their operands' own scale and zero point, with int8 as uint8. So
//! whether a primitive lowers never depends on its neighbours. Where several fragments are right it
//! offers them all, and [`select`] picks by their packets. [`assemble`] joins the fragments of a
//! partition, and `legalize` repairs what the runtime's rules forbid between two of them.

mod accuracy;
mod assemble;
mod broadcast;
mod builder;
mod edge;
mod float;
mod fragment;
mod integer;
mod layout;
mod legalize;
mod logic;
mod lstm;
mod movement;
mod offers;
mod price;
mod product;
mod quant8;
mod quantized;
mod ranking;
mod reason;
mod recode;
mod room;
mod selection;
mod target;
#[cfg(test)]
mod tests;
mod through_floats;
mod weights;
mod window;

use accuracy::Accuracy;
pub(crate) use assemble::assemble;
use builder::{Builder, Plain};
pub(crate) use edge::Edge;
pub(crate) use fragment::{Context, Fragment};
pub(crate) use layout::BLOCK;
use offers::Choices;
pub(crate) use product::{narrowed_quantization, with_repeated_channels};
use quantized::Quantized;
use reason::Lowered;
pub use reason::ReasonKind;
pub(crate) use reason::{Declined, decline};
pub(crate) use selection::{Offers, select};
pub use target::Target;
use weights::Weights;

use crate::model::{DataType, ModelError, OperandId, Operands, Operation, Primitive, limits};

/// Lowers one primitive for `target`. It is an error, and no reason to decline, if memory runs out
/// or the constants pass their limit.
pub(crate) fn lower(
    operands: &Operands,
    primitive: &Primitive,
    target: &Target,
    context: &mut Context,
) -> Result<Lowered<Offers>, ModelError> {
    let fragments = match recode::Recoded::new(operands, primitive) {
        Some(recoded) => recoded.lower(context, |operands, primitive, context| {
            try_recipes(operands, primitive, target, context)
        }),
        None => try_recipes(operands, primitive, target, context),
    };
    context.failure.take().map_or(Ok(()), Err)?;
    let mut offers = fragments.map(|fragments| context.supply.offer(operands, target, fragments));
    for candidate in offers.iter_mut().flat_map(|offers| &mut offers.0) {
        candidate.fragment.share_constants(&mut context.constants)?;
    }
    limits::MEMORY_BYTES
        .check(context.constants.bytes(), || "packing the DSP's weights".to_owned())?;
    Ok(offers)
}

/// If a primitive's 8-bit recipe lacks a node or is too far off, it gets the float one.
fn try_recipes(
    operands: &Operands,
    primitive: &Primitive,
    target: &Target,
    context: &mut Context,
) -> Lowered<Vec<Fragment>> {
    let own = |b: &mut Builder| write_nodes(b, &primitive.operation);
    all_offers(operands, primitive, target, context, own).or_else(|declined| {
        if !matches!(declined.kind, ReasonKind::MissingNode | ReasonKind::Accuracy) {
            return Err(declined);
        }
        let in_floats = |b: &mut Builder| through_floats::write_nodes(b, primitive);
        all_offers(operands, primitive, target, context, in_floats).map_err(|_| declined)
    })
}

/// The most accurate fragments that `recipe` offers, or why its first is declined.
fn all_offers(
    operands: &Operands,
    primitive: &Primitive,
    target: &Target,
    context: &mut Context,
    recipe: impl Fn(&mut Builder) -> Lowered,
) -> Lowered<Vec<Fragment>> {
    let (mut choices, mut fragments, mut refusal) = (Choices::default(), Vec::new(), None);
    loop {
        // Only a primitive that lowers by itself may look at its neighbours.
        let sees_neighbours = refusal.is_none() || !fragments.is_empty();
        let mut b = Builder::new(operands, primitive, target, context, &mut choices);
        b.sees_neighbours = sees_neighbours;
        let written =
            b.reserve(room::most_bytes(operands, primitive)).and_then(|()| recipe(&mut b));
        match written.and_then(|()| b.finish()) {
            Ok(fragment) => fragments.push(fragment),
            Err(declined) => _ = refusal.get_or_insert(declined),
        }
        if context.failure.is_some() || !choices.advance() {
            break;
        }
    }
    let rank = |fragment: &Fragment| (fragment.max_error.max(1), fragment.slow.is_some());
    let best = fragments.iter().map(rank).min();
    fragments.retain(|fragment| Some(rank(fragment)) == best);
    refusal.filter(|_| fragments.is_empty()).map_or(Ok(fragments), Err)
}

fn write_nodes(b: &mut Builder, operation: &Operation) -> Lowered {
    match operation {
        Operation::Conv2d(op) => by_type(b, op, op.input, product::conv_2d, float::conv_2d),
        Operation::DepthwiseConv2d(op) => {
            by_type(b, op, op.input, product::depthwise_conv_2d, float::depthwise_conv_2d)
        }
        Operation::FullyConnected(op) => {
            by_type(b, op, op.input, product::fully_connected, float::fully_connected)
        }
        Operation::TransposeConv2d(op) => {
            by_type(b, op, op.input, product::transpose_conv_2d, float::transpose_conv_2d)
        }
        Operation::MatMul(op) => by_type(b, op, op.left, product::matmul, float::batch_matmul),
        Operation::Binary(op) if integer::is_int32(b, op.a) => integer::binary(b, op),
        Operation::Binary(op) => by_type(b, op, op.a, quant8::binary, float::binary),
        Operation::L2Normalize(op) => {
            by_type(b, op, op.input, quant8::l2_normalize, float::l2_normalize)
        }
        Operation::Lrn(op) => by_type(b, op, op.input, quant8::lrn, float::lrn),
        Operation::Pool(op) => by_type(b, op, op.input, quant8::pool, float::pool),
        Operation::Reduce(op) if integer::is_int32(b, op.input) => integer::reduce(b, op),
        Operation::Reduce(op) => by_type(b, op, op.input, quant8::reduce, float::reduce),
        Operation::Resize(op) => by_type(b, op, op.input, quant8::resize, float::resize),
        Operation::Softmax(op) => by_type(b, op, op.input, quant8::softmax, float::softmax),
        Operation::Unary(op) if integer::is_int32(b, op.input) => integer::unary(b, op),
        Operation::Unary(op) => by_type(b, op, op.input, quant8::unary, float::unary),
        Operation::Lookup(op) => quant8::lookup(b, op),
        Operation::Arg(op) => by_type(b, op, op.input, quant8::arg, float::arg),
        Operation::Cast(op) => quant8::cast(b, op),
        Operation::Convert(op) => quant8::convert(b, op),
        Operation::Lstm(op) => lstm::lstm(b, op),
        Operation::Lstm16(op) => lstm::lstm_16(b, op),
        Operation::BatchToSpace(op) => movement::lower_batch_to_space(b, op),
        Operation::ChannelShuffle(op) => movement::lower_shuffle(b, op),
        Operation::Concat(op) => movement::lower_concat(b, op),
        Operation::DepthToSpace(op) => movement::lower_depth_to_space(b, op),
        Operation::Gather(op) => movement::lower_gather(b, op),
        Operation::GatherNd(op) => movement::lower_gather_nd(b, op),
        Operation::Pad(op) => movement::lower_pad(b, op),
        Operation::Reshape(op) => b.alias(op.input),
        Operation::Slice(op) => movement::lower_slice(b, op),
        Operation::SpaceToBatch(op) => movement::lower_space_to_batch(b, op),
        Operation::SpaceToDepth(op) => movement::lower_space_to_depth(b, op),
        Operation::Split(op) => movement::lower_split(b, op),
        Operation::Tile(op) => movement::lower_tile(b, op),
        Operation::Transpose(op) => movement::lower_transpose(b, op),
        Operation::ControlFlow(_) => {
            decline!(
                NoNode,
                "the CPU decides what runs next; each operation of its bodies has its own place"
            )
        }
        Operation::ReplaceRows(_) => decline!(NotConstant, "each run computes where its rows go"),
        Operation::LogSoftmax(op) => {
            by_type(b, op, op.input, only_through_floats, float::log_softmax)
        }
        Operation::Bitcast(op) => integer::bitcast(b, op),
        Operation::Compare(op) => logic::compare(b, op),
        Operation::Select(op) => logic::select(b, op),
        Operation::TopK(op) => ranking::top_k(b, op),
        Operation::DetectionPostprocess(_) | Operation::NonMaxSuppression(_) => {
            decline!(
                NoNode,
                "the runtime's nodes for boxes have other thresholds and results than TFLite's"
            )
        }
        Operation::CumSum(_) | Operation::Scatter(_) | Operation::UpdateSlice(_) => {
            decline!(NoNode, "the runtime has no node for it")
        }
        Operation::FromComplex(_)
        | Operation::Mfcc(_)
        | Operation::Rfft2d(_)
        | Operation::Spectrogram(_) => {
            decline!(NoNode, "the runtime has no nodes for spectra")
        }
    }
}

type Recipe<T> = fn(&mut Builder, &T) -> Lowered;

/// The recipe for codes, where the runtime has a node for floats alone.
fn only_through_floats<T>(b: &mut Builder, _: &T) -> Lowered {
    through_floats::write_nodes(b, b.primitive)
}

/// Takes the recipe for the type of `data`, which is what the operation computes on. Its result
/// may have another, as that of a comparison does.
fn by_type<T>(
    b: &mut Builder,
    op: &T,
    data: OperandId,
    for_codes: Recipe<T>,
    for_floats: Recipe<T>,
) -> Lowered {
    let element = &b.operand(data).ty.element;
    match element.data_type {
        DataType::U8 | DataType::I8 if b.operand(b.result()).ty.element.is_quant16() => {
            decline!(DataType, "its result is int16, and the DSP gives 8-bit codes")
        }
        DataType::U8 | DataType::I8 if element.is_quant8() => for_codes(b, op),
        DataType::F32 => for_floats(b, op),
        other @ (DataType::U8
        | DataType::I8
        | DataType::F16
        | DataType::I64
        | DataType::I32
        | DataType::I16
        | DataType::U16
        | DataType::Bool
        | DataType::Complex64) => {
            decline!(
                DataType,
                "the DSP computes this on 8-bit quantized and float32 data, not on {other}"
            )
        }
    }
}
