//! Keeps the kernels of V65 and V66 from rounding weights again.
//!
//! They hold each weight, less its zero point, in a signed byte, and scale a whole output channel down
//! if one of its weights does not fit. So such a weight is shared among copies of its input channel.

use bytes::Bytes;
use hexbridge_kernels::ensure_room;

use super::dense;
use super::filter::Filter;
use super::layer::{Layer, pointwise};
use crate::lower::layout::BLOCK;
use crate::lower::{Builder, Lowered, Quantized, Target, Weights, movement};
use crate::model::{DataType, ModelError, Operand, Sweep};

/// The input and a filter of one group that give the same sums with weights that fit signed bytes.
pub(super) fn fit_weights(
    b: &mut Builder,
    x: Quantized,
    filter: Filter,
) -> Lowered<(Quantized, Filter)> {
    if filter.zero == 128 {
        return Ok((x, filter));
    }
    let sizes = [filter.group_depth, filter.zero.into()];
    let repeated = filter.codes.remember("repeats", &sizes, |_| channels_to_repeat(&filter));
    // The filter that copies channels, and the wider one, each in the forms that it takes on its way to a node.
    let copying = (repeated.len() + 2 * BLOCK).saturating_mul(filter.group_depth);
    let wider = filter.codes.len() / filter.group_depth * (filter.group_depth + repeated.len());
    b.reserve(copying.saturating_add(wider).saturating_mul(3))?;
    let x = if repeated.is_empty() { x } else { append_channels(b, x, &filter.codes, &repeated)? };
    // Older runtimes go by the zero point alone, whatever the weights are.
    Ok((x, shared_out(filter, &repeated)))
}

/// The input channels that a dense `filter` with one scale needs again on `target`, if any, and its
/// codes for an input that has them at its end, with the zero point 128.
pub(crate) fn with_repeated_channels(
    target: &Target,
    filter: &Operand,
    sweeps: [Sweep; 2],
) -> Result<Option<(Vec<usize>, Bytes)>, ModelError> {
    let (&[out, height, width, depth], Some(codes)) = (filter.shape(), &filter.data) else {
        return Ok(None);
    };
    let strides = sweeps.map(|sweep| sweep.stride);
    if filter.ty.data_type() != DataType::U8
        || !target.takes_signed_kernels([height, width, depth, out], strides, false)
    {
        return Ok(None);
    }
    // No weight needs more than three bytes.
    ensure_room(4 * codes.len())?;
    let filter = Filter::new(filter, Weights::new(codes.clone()), [out, height, width, depth], 1);
    let repeated = Some(channels_to_repeat(&filter)).filter(|channels| !channels.is_empty());
    Ok(repeated.map(|channels| {
        let codes = shared_out(filter, &channels).codes;
        (channels, codes.into())
    }))
}

/// Each input channel, as often as its largest weight needs another byte.
fn channels_to_repeat(filter: &Filter) -> Vec<usize> {
    let mut extremes = vec![[filter.zero; 2]; filter.group_depth];
    for weights in filter.codes.chunks(filter.group_depth) {
        for ([low, high], &code) in extremes.iter_mut().zip(weights) {
            (*low, *high) = (code.min(*low), code.max(*high));
        }
    }
    let bytes = |[low, high]: [u8; 2]| {
        (filter.zero - low).div_ceil(128).max((high - filter.zero).div_ceil(127))
    };
    let repeats =
        |(channel, ends)| std::iter::repeat_n(channel, bytes(ends).saturating_sub(1).into());
    extremes.into_iter().enumerate().flat_map(repeats).collect()
}

/// Each channel keeps what fits of its weight, and each of its repeats takes what fits of the rest.
fn shared_out(filter: Filter, repeated: &[usize]) -> Filter {
    let (depth, zero) = (filter.group_depth, i16::from(filter.zero));
    let take = |rest: &mut i16| {
        let part = (*rest).clamp(-128, 127);
        *rest -= part;
        (part + 128) as u8
    };
    let codes = filter.derive("shared out", repeated, |own| {
        let mut codes = Vec::with_capacity(own.len() / depth * (depth + repeated.len()));
        let mut rests = Vec::with_capacity(depth);
        for weights in own.chunks(depth) {
            rests.clear();
            rests.extend(weights.iter().map(|&code| i16::from(code) - zero));
            codes.extend(rests.iter_mut().map(take));
            codes.extend(repeated.iter().map(|&channel| take(&mut rests[channel])));
        }
        codes
    });
    Filter { codes, zero: 128, group_depth: depth + repeated.len(), ..filter }
}

/// `x`, followed by these of its channels. All readers of `weights` share the filter that copies them.
fn append_channels(
    b: &mut Builder,
    x: Quantized,
    weights: &Weights,
    channels: &[usize],
) -> Lowered<Quantized> {
    let [_, height, width, depth] = x.shape;
    let pick = |b: &mut Builder, sources: &[usize]| {
        let filter = weights.remember("copying", &[&[depth], sources].concat(), |_| {
            Filter::copying(sources.len(), [1, 1], depth, 1, |out| sources[out])
        });
        dense::supernode(
            b,
            x,
            Layer { filter, sweeps: [pointwise(height), pointwise(width)], output: x.coding },
        )
    };
    // For so few blocks, copying them all is cheaper than a concatenation.
    if depth + channels.len() <= 2 * BLOCK {
        return pick(b, &(0..depth).chain(channels.iter().copied()).collect::<Vec<_>>());
    }
    let repeats = pick(b, channels)?;
    Ok(b.moved(x, |b, x| movement::concat(b, &[x, repeats.into()], 3)))
}
