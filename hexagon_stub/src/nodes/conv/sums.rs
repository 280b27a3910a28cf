//! The nodes of an unfused chain: 32-bit sums of products, their scales and their bias.

use std::sync::Arc;

use hexbridge_graph::elements;
use hexbridge_graph::nodes::conv::{WEIGHTS, sums};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::{Codes, ConvPlan, ConvSums, Filter8, Layout, PackedFilter, try_reuse};

use super::weights::{Packings, Treatment};
use super::{out_of_memory, plan, too_large};
use crate::simulation::{Io, Simulation};

pub(crate) struct Sums {
    conv: ConvSums,
    node: sums::Sums,
}

impl Sums {
    fn with_weights(
        node: sums::Sums,
        plan: ConvPlan,
        filter: Arc<PackedFilter>,
    ) -> NodeResult<Self> {
        let conv = ConvSums::sharing(plan, filter, Codes::unsigned(node.input.zero), &[]);
        Ok(Self { conv: conv.map_err(too_large)?, node })
    }
}

impl Simulation for Sums {
    type Spec<'a> = (sums::Sums, Option<&'a Packings>);

    fn new((node, packings): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let (plan, codes) = (plan(&node.geometry, node.weights.zero)?, ctx.bytes(WEIGHTS, 1)?);
        let filter = match packings {
            Some(packings) => {
                packings.get(&plan, Treatment::default(), codes, node.geometry.output[3])?.filter
            }
            None => plan.pack(codes, Layout::Hwio).map_err(too_large)?.into(),
        };
        Self::with_weights(node, plan, filter)
    }

    fn update(&mut self, (node, _): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()> {
        let [input, codes] = [node.input.zero, node.weights.zero].map(Codes::unsigned);
        match (ctx.is_constant(WEIGHTS), node.geometry == self.node.geometry) {
            (true, true) if node.weights.zero == self.node.weights.zero => {
                self.conv.retune(input, &[]).map_err(too_large)?;
                self.node = node;
            }
            (true, _) => {
                let plan = plan(&node.geometry, node.weights.zero)?;
                let filter = self.conv.filter_for(&plan).map_err(too_large)?;
                *self = Self::with_weights(node, plan, filter)?;
            }
            (false, true) => {
                let (weights, layout) = (ctx.bytes(WEIGHTS, 1)?, Layout::Hwio);
                let filter = Filter8 { input, weights, codes, layout, bias: &[] };
                self.conv.repack(&filter).map_err(too_large)?;
                self.node = node;
            }
            (false, false) => *self = Self::new((node, None), ctx)?,
        }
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
        try_reuse(&mut self.scales, elements(ctx.shape(1)?)).map_err(out_of_memory)?;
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
        try_reuse(&mut self.bias, elements(ctx.shape(1)?)).map_err(out_of_memory)?;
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
