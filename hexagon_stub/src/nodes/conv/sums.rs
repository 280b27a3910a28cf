//! The nodes of an unfused chain: 32-bit sums of products, their scales and their bias.

use hexbridge_graph::nodes::conv::{WEIGHTS, sums};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::{Codes, ConvSums, Isa};

use super::{conv_shape, filter, too_large};
use crate::simulation::{Io, Simulation};

pub(crate) struct Sums {
    conv: ConvSums,
    node: sums::Sums,
}

impl Sums {
    fn pack(node: sums::Sums, weights: &[u8]) -> NodeResult<Self> {
        let filter = filter(node.input.zero, weights, node.weights.zero, &[]);
        let conv = ConvSums::new(Isa::detect(), &conv_shape(&node.geometry), &filter);
        Ok(Self { conv: conv.map_err(too_large)?, node })
    }
}

impl Simulation for Sums {
    type Spec<'a> = sums::Sums;

    fn new(spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        Self::pack(spec, ctx.bytes(WEIGHTS, 1)?)
    }

    fn update(&mut self, node: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()> {
        let same_shape = node.geometry == self.node.geometry;
        let weights = match ctx.is_constant(WEIGHTS) {
            true if same_shape && node.weights.zero == self.node.weights.zero => {
                return self.conv.retune(Codes::unsigned(node.input.zero), &[]).map_err(too_large);
            }
            true => &self.conv.weights(),
            false => ctx.bytes(WEIGHTS, 1)?,
        };
        if !same_shape {
            *self = Self::pack(node, weights)?;
            return Ok(());
        }
        self.conv
            .repack(&filter(node.input.zero, weights, node.weights.zero, &[]))
            .map_err(too_large)?;
        self.node = node;
        Ok(())
    }

    fn packed_inputs(&self) -> &'static [usize] {
        &[WEIGHTS]
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, pool) = (io.input(0), io.pool());
        let (output, scratch) = io.output_and_scratch(0);
        self.conv.run(pool, input, output, scratch);
        Ok(())
    }

    fn scratch_len(&self, threads: usize) -> usize {
        self.conv.scratch_len(threads)
    }
}

/// Combines each sum with its channel's integer. One integer serves all channels.
fn per_channel(io: &mut Io, integers: &[i32], combine: impl Fn(i32, i32) -> i32) {
    let sums = io.input::<i32>(0).iter().zip(integers.iter().cycle());
    io.output(0)
        .iter_mut()
        .zip(sums)
        .for_each(|(out, (&sum, &integer))| *out = combine(sum, integer));
}

const SCALE_BITS: u32 = 28;

#[derive(Default)]
pub(crate) struct ChannelScale {
    scales: Vec<i32>,
}

impl Simulation for ChannelScale {
    type Spec<'a> = ();

    fn new(spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let mut simulation = Self::default();
        simulation.update(spec, ctx).map(|()| simulation)
    }

    fn update(&mut self, (): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()> {
        self.scales.clear();
        self.scales.extend(
            ctx.floats(1)?.iter().map(|scale| (scale * (1 << SCALE_BITS) as f32 + 0.5) as i32),
        );
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        per_channel(io, &self.scales, |sum, scale| {
            ((i64::from(sum) * i64::from(scale) + (1 << (SCALE_BITS - 1))) >> SCALE_BITS) as i32
        });
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct BiasAdd {
    bias: Vec<i32>,
}

impl Simulation for BiasAdd {
    type Spec<'a> = sums::BiasAdd;

    fn new(spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let mut simulation = Self::default();
        simulation.update(spec, ctx).map(|()| simulation)
    }

    fn update(
        &mut self,
        sums::BiasAdd { per_bias }: Self::Spec<'_>,
        ctx: &NodeContext,
    ) -> NodeResult<()> {
        self.bias.clear();
        self.bias.extend(
            ctx.ints(1)?.iter().map(|bias| (bias as f32 * per_bias).round_ties_even() as i32),
        );
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        per_channel(io, &self.bias, i32::wrapping_add);
        Ok(())
    }
}
