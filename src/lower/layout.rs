//! The shapes in which a tensor fills the DSP's vectors, which hold 4 pixels of 32 channels.

use hexbridge_graph::nodes::FULL_MARGIN;
use hexbridge_graph::{Op, Output, Padding, Shape};

use super::builder::{four_axes, reshape};
use super::price::Form;
use super::{Builder, Quantized};
use crate::model::OperandId;

/// Channels per block.
pub(crate) const BLOCK: usize = 32;

/// The vectors of a tensor in slices, with those that are only partly filled.
pub(super) fn vectors([batch, height, width, depth]: Shape) -> usize {
    batch * height * width.div_ceil(4) * depth.div_ceil(BLOCK)
}

/// Whether the node that moves channels to the width keeps a result of this depth in slices.
fn unfolds_in_slices(factor: usize, depth: usize) -> bool {
    (2..=4).contains(&factor) && (depth.is_multiple_of(BLOCK) || (factor, depth) == (2, BLOCK / 2))
}

/// How a tensor gets to nodes that work on flat data.
#[derive(Clone, Copy)]
pub(super) enum WayOut {
    /// Prepare converts it, for each node that needs that.
    AsItIs,
    /// A reshape, after which the nodes that follow their input's layout stay flat too.
    Reshape,
    /// The same, from an image of one slice: the runtime converts that many times faster.
    ThroughOneSlice,
}

impl Builder<'_> {
    /// Offers the shapes in which to read operands of the shape `own` element by element: that one,
    /// and those that they may come in and whose depth is a multiple of `channels`.
    pub fn offer_shape(&mut self, ids: &[OperandId], own: Shape, channels: usize) -> Shape {
        let mut shapes = vec![own];
        for Form { shape, .. } in ids.iter().flat_map(|&id| self.given_forms(id)) {
            if shape[3].is_multiple_of(channels) && !shapes.contains(&shape) {
                shapes.push(shape);
            }
        }
        self.offer("shape", shapes)
    }

    /// As [`Self::offer_shape`], for a function of one value.
    pub fn offer_any_shape(&mut self, id: OperandId) -> Shape {
        self.offer_shape(&[id], four_axes(self.operand(id).shape()), 1)
    }

    /// Offers `x` as it is, and in the shape `own` if it is that with several pixels folded into
    /// one. A reshape would take it out of its slices and back.
    pub fn offer_unfolding(&mut self, x: Quantized, own: Shape) -> Quantized {
        let factor = x.shape[3] / own[3].max(1);
        let can_unfold = x.shape == [own[0], own[1], own[2] / factor.max(1), own[3] * factor]
            && unfolds_in_slices(factor, own[3]);
        if can_unfold && self.offer("unfolding", [false, true]) {
            self.unfold(x, factor)
        } else {
            x
        }
    }

    /// Offers `x`, which is the operand `id`, as it is and with a full margin if it may come with less.
    /// V66 computes the vectors that a row lies in, which are then fewer.
    pub fn offer_full_margin(&mut self, id: OperandId, x: Quantized) -> Quantized {
        let is_shifted = |form: &Form| form.shape == x.shape && form.layout.margin() < FULL_MARGIN;
        if self.given_forms(id).iter().any(is_shifted) && self.offer("margin", [false, true]) {
            let amounts = self.size_pairs(&[[0; 2]; 4]);
            return self.map8(Op::QuantizedPad_8, x, &[amounts], x.coding);
        }
        x
    }

    fn unfold(&mut self, x: Quantized, factor: usize) -> Quantized {
        let [batch, height, width, depth] = x.shape;
        let inputs = [x.data, self.sizes(&[1, factor]), x.min, x.max];
        let shape = [batch, height, width * factor, depth / factor];
        self.node8(Op::DepthToSpace_8, Padding::Na, &inputs, shape, x.coding)
    }

    pub fn offer_way_out(&mut self, [.., depth]: Shape) -> WayOut {
        let has_few_slices = depth.is_multiple_of(BLOCK) && unfolds_in_slices(depth / BLOCK, BLOCK);
        let ways = [WayOut::AsItIs, WayOut::Reshape].into_iter();
        self.offer("way out", ways.chain(has_few_slices.then_some(WayOut::ThroughOneSlice)))
    }

    /// The same tensor in the same shape.
    pub fn take_out(&mut self, x: Quantized, way: WayOut) -> Quantized {
        let source = match way {
            WayOut::AsItIs => return x,
            WayOut::Reshape => x,
            WayOut::ThroughOneSlice => self.unfold(x, x.shape[3] / BLOCK),
        };
        let output = Output::new(x.shape, 1);
        Quantized { data: reshape(self, source.data, output), ..x }
    }
}
