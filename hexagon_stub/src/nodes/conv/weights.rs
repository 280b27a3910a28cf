//! The weights of a node, as its method keeps them. Nodes that keep them alike share them.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use hexbridge_graph::Shape;
use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::conv::{ConvMethod, Geometry, Shrink, Supernode};
use hexbridge_kernels::{ConvError, ConvPlan, FilterForm, Layout, PackedFilter, ensure_room};

use super::{plan, too_large, transposed};
use crate::lock::lock;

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

/// What a node does to its codes before they are packed. Each step has their zero point.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Treatment {
    /// The shape of a transposed convolution's weights, and its stride.
    phases: Option<(Shape, [usize; 2], u8)>,
    signed: Option<u8>,
    /// Whether each output channel has weights for its own input channel alone. Only those are kept.
    is_diagonal: bool,
}

impl Treatment {
    pub fn of(node: &Supernode) -> Self {
        let zero = node.scaling.weights.zero;
        Self {
            phases: node.phases.map(|phases| (phases.weights, phases.stride, zero)),
            signed: (node.method == ConvMethod::Signed).then_some(zero),
            is_diagonal: false,
        }
    }

    /// Also notices a depthwise filter that is written out in full, as those are that the runtime's
    /// depthwise node does not take.
    pub fn of_codes(node: &Supernode, codes: &[u8]) -> Self {
        let Geometry { input, output: [.., depth], groups, .. } = node.geometry;
        let is_own_alone = |(row, codes): (usize, &[u8])| {
            let mut others =
                codes.iter().enumerate().filter(|&(channel, _)| channel != row % depth);
            others.all(|(_, &code)| code == node.scaling.weights.zero)
        };
        let is_square = groups == 1 && input[3] == depth && node.phases.is_none();
        Self {
            is_diagonal: is_square && codes.chunks_exact(depth).enumerate().all(is_own_alone),
            ..Self::of(node)
        }
    }

    /// The plan for the weights that this leaves of a node's.
    pub fn plan(self, node: &Supernode) -> NodeResult<ConvPlan> {
        let groups = if self.is_diagonal { node.geometry.output[3] } else { node.geometry.groups };
        plan(&Geometry { groups, ..node.geometry }, kept_zero(node))
    }

    /// Packs the codes of `depth` output channels.
    fn pack(self, plan: &ConvPlan, codes: &[u8], depth: usize) -> Result<Packing, ConvError> {
        let mut codes = match self.phases {
            Some((shape, stride, zero)) => {
                transposed::phase_weights(shape, stride, codes, zero)?.into()
            }
            None => Cow::from(codes),
        };
        ensure_room(codes.len().saturating_add(depth.saturating_mul(3 * size_of::<Channel>())))?;
        let channels = keep(&mut codes, depth, self.signed).into();
        if self.is_diagonal {
            let rows = codes.chunks_exact(depth).enumerate();
            codes = rows.map(|(row, codes)| codes[row % depth]).collect();
        }
        Ok(Packing { filter: plan.pack(&codes, Layout::Hwio)?.into(), channels })
    }
}

#[derive(Clone)]
pub(super) struct Packing {
    pub filter: Arc<PackedFilter>,
    pub channels: Arc<[Channel]>,
}

/// The ways in which one constant has been packed.
#[derive(Default)]
pub(crate) struct Packings(Mutex<HashMap<(FilterForm, Treatment), Packing>>);

impl Packings {
    /// The constant's `codes`, which are those of `depth` output channels, for `plan`.
    pub(super) fn get(
        &self,
        plan: &ConvPlan,
        treatment: Treatment,
        codes: &[u8],
        depth: usize,
    ) -> NodeResult<Packing> {
        let (mut known, key) = (lock(&self.0), (plan.form(), treatment));
        if let Some(packing) = known.get(&key) {
            return Ok(packing.clone());
        }
        let packing = treatment.pack(plan, codes, depth).map_err(too_large)?;
        Ok(known.entry(key).or_insert(packing).clone())
    }
}

/// Rounds the codes again if they become `signed` bytes around that zero point. Their last axis is the output channel.
fn keep(codes: &mut Cow<[u8]>, depth: usize, signed: Option<u8>) -> Vec<Channel> {
    let mut channels = vec![Channel { sum: 0, shrink: Shrink::NONE }; depth];
    if let Some(zero) = signed.filter(|&zero| zero != SIGNED_ZERO).map(i32::from) {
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
    let origin = if signed.is_some() { SIGNED_ZERO.into() } else { 0 };
    for row in codes.chunks_exact(depth) {
        for (channel, &code) in channels.iter_mut().zip(row) {
            channel.sum = channel.sum.wrapping_add(i32::from(code) - origin);
        }
    }
    channels
}
