//! The nodes that convolve, add a bias and requantize in one.

use std::sync::Arc;

use hexbridge_graph::nodes::conv::{self, Geometry, Phases, WEIGHTS};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Build, elements};
use hexbridge_kernels::{Codes, Conv8, ConvPlan, ConvSums, ensure_room};

use super::output_stage::{Conversion, OutputStage};
use super::weights::{Channel, Packing, Packings, Treatment};
use super::{out_of_memory, too_large, transposed};
use crate::simulation::{Io, Simulation};

pub(crate) struct Supernode {
    conv: Conv8,
    geometry: Geometry,
    phases: Option<Phases>,
    treatment: Treatment,
    channels: Arc<[Channel]>,
    stage: OutputStage,
}

impl Supernode {
    fn with_weights(
        build: Build,
        node: &conv::Supernode,
        (treatment, plan): (Treatment, ConvPlan),
        Packing { filter, channels }: Packing,
    ) -> NodeResult<Self> {
        ensure_room(channels.len().saturating_mul(OutputStage::BYTES_PER_CHANNEL))
            .map_err(out_of_memory)?;
        let mut stage = OutputStage::default();
        stage.set(Conversion::of(build, node), node.scaling.channels(), &channels);
        let conv =
            ConvSums::sharing(plan, filter, Codes::unsigned(node.scaling.input.zero), &stage.bias)
                .and_then(|sums| sums.requantized(&stage.requantize()));
        Ok(Self {
            conv: conv.map_err(too_large)?,
            geometry: node.geometry,
            phases: node.phases,
            treatment,
            channels,
            stage,
        })
    }

    /// The bytes of the result before its phases are interleaved.
    fn interim_len(&self) -> usize {
        self.phases.map_or(0, |_| elements(self.geometry.output))
    }
}

impl Simulation for Supernode {
    type Spec<'a> = (conv::Supernode<'a>, Option<&'a Packings>);

    fn new((node, packings): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let codes = ctx.bytes(WEIGHTS, 1)?;
        let treatment = Treatment::of_codes(&node, codes);
        let plan = treatment.plan(&node)?;
        let packings = packings.expect("the rules require constant weights");
        let packing = packings.get(&plan, treatment, codes, node.geometry.output[3])?;
        Self::with_weights(ctx.build(), &node, (treatment, plan), packing)
    }

    fn update(&mut self, (node, _): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()> {
        if node.geometry != self.geometry {
            let plan = self.treatment.plan(&node)?;
            let filter = self.conv.filter_for(&plan).map_err(too_large)?;
            let packing = Packing { filter, channels: Arc::clone(&self.channels) };
            *self = Self::with_weights(ctx.build(), &node, (self.treatment, plan), packing)?;
            return Ok(());
        }
        self.stage.set(Conversion::of(ctx.build(), &node), node.scaling.channels(), &self.channels);
        let input = Codes::unsigned(node.scaling.input.zero);
        self.conv.retune(input, &self.stage.bias, &self.stage.requantize()).map_err(too_large)
    }

    fn packed_inputs(&self) -> &'static [usize] {
        &[WEIGHTS]
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, pool) = (io.input(0), io.pool());
        let (output, scratch) = io.output_and_scratch(0);
        let (interim, scratch) = scratch.split_at_mut(self.interim_len());
        match &self.phases {
            None => self.conv.run(pool, input, output, scratch),
            Some(phases) => {
                self.conv.run(pool, input, interim, scratch);
                transposed::interleave(phases, self.geometry.output, interim, output);
            }
        }
        Ok(())
    }

    fn scratch_len(&self, threads: usize) -> usize {
        self.interim_len() + self.conv.scratch_len(threads)
    }
}
