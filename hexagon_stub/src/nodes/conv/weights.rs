//! The weights of a fused node, as its method keeps them.

use std::borrow::Cow;

use hexbridge_graph::nodes::conv::{ConvMethod, Shrink, Supernode};

/// The zero point under which a signed byte is stored as a code.
const SIGNED_ZERO: u8 = 128;

/// What the output stage needs to know of one output channel's weights.
#[derive(Clone, Copy)]
pub(super) struct Channel {
    /// The sum of its codes or, for the signed kernels, of its signed bytes.
    pub sum: i32,
    pub shrink: Shrink,
}

/// The zero point of the codes that [`keep`] gives.
pub(super) fn kept_zero(node: &Supernode) -> u8 {
    if node.method == ConvMethod::Signed { SIGNED_ZERO } else { node.scaling.weights.zero }
}

/// Rounds the codes again if the node's method does. Their last axis is the output channel.
pub(super) fn keep(node: &Supernode, codes: &mut Cow<[u8]>) -> Vec<Channel> {
    let (depth, zero) = (node.geometry.output[3], i32::from(node.scaling.weights.zero));
    let mut channels = vec![Channel { sum: 0, shrink: Shrink::NONE }; depth];
    let is_signed = node.method == ConvMethod::Signed;
    if is_signed && zero != i32::from(SIGNED_ZERO) {
        let mut extremes = vec![[u8::MAX, u8::MIN]; depth];
        for row in codes.chunks_exact(depth) {
            for ([least, most], &code) in extremes.iter_mut().zip(row) {
                (*least, *most) = (code.min(*least), code.max(*most));
            }
        }
        for (channel, [least, most]) in channels.iter_mut().zip(extremes) {
            channel.shrink = Shrink::new(i32::from(least) - zero, i32::from(most) - zero);
        }
        for row in codes.to_mut().chunks_exact_mut(depth) {
            for (code, channel) in row.iter_mut().zip(&channels) {
                let signed = channel.shrink.apply(i32::from(*code) - zero);
                *code = SIGNED_ZERO.wrapping_add_signed(signed);
            }
        }
    }
    let origin = if is_signed { SIGNED_ZERO.into() } else { 0 };
    for row in codes.chunks_exact(depth) {
        for (channel, &code) in channels.iter_mut().zip(row) {
            channel.sum = channel.sum.wrapping_add(i32::from(code) - origin);
        }
    }
    channels
}
