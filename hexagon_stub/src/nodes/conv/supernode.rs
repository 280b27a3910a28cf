//! The nodes that convolve, add a bias and requantize in one.

use std::borrow::Cow;

use hexbridge_graph::nodes::conv::{self, Geometry, Phases, WEIGHTS};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Build, elements};
use hexbridge_kernels::{Codes, Conv8, Isa};

use super::output_stage::OutputStage;
use super::weights::{Channel, keep, kept_zero};
use super::{conv_shape, filter, too_large, transposed};
use crate::simulation::{Io, Simulation};

pub(crate) struct Supernode {
    conv: Conv8,
    geometry: Geometry,
    phases: Option<Phases>,
    channels: Vec<Channel>,
    stage: OutputStage,
}

impl Supernode {
    /// `weights` are in the order height, width, input channels, output channels.
    fn pack(
        build: Build,
        node: &conv::Supernode,
        weights: &[u8],
        channels: Vec<Channel>,
    ) -> NodeResult<Self> {
        let mut stage = OutputStage::default();
        stage.set(build, node, &channels);
        let filter = filter(node.scaling.input.zero, weights, kept_zero(node), &stage.bias);
        let conv =
            Conv8::new(Isa::detect(), &conv_shape(&node.geometry), &filter, &stage.requantize());
        Ok(Self {
            conv: conv.map_err(too_large)?,
            geometry: node.geometry,
            phases: node.phases,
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
    type Spec<'a> = conv::Supernode<'a>;

    fn new(node: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let mut weights = Cow::from(ctx.bytes(WEIGHTS, 1)?);
        if let Some(phases) = &node.phases {
            weights = transposed::phase_weights(phases, &weights, node.scaling.weights.zero).into();
        }
        let channels = keep(&node, &mut weights);
        Self::pack(ctx.build(), &node, &weights, channels)
    }

    fn update(&mut self, node: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()> {
        if node.geometry != self.geometry {
            *self = Self::pack(ctx.build(), &node, &self.conv.weights(), self.channels.clone())?;
            return Ok(());
        }
        self.stage.set(ctx.build(), &node, &self.channels);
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
