//! The matrix product whose weights come as panels.

use hexbridge_graph::nodes::conv::WEIGHTS;
use hexbridge_graph::nodes::conv::panels::{self, GROUP, PANEL};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::{
    Codes, ComputedConv, ComputedFilter, ConvPlan, ConvShape, FixedPoint, Isa, Layout, Requantize,
    movement, try_collect,
};

use super::{out_of_memory, too_large};
use crate::simulation::{Io, Simulation};

pub(crate) struct PanelProduct {
    product: ComputedConv,
    /// Each column's bias, less the output's offset.
    starts: Vec<i32>,
    depth: usize,
}

impl PanelProduct {
    fn panels_len(&self) -> usize {
        self.starts.len() * self.depth.next_multiple_of(PANEL)
    }
}

impl Simulation for PanelProduct {
    type Spec<'a> = panels::PanelProduct<'a>;

    fn new(node: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        let [input, weights] = node.zeros.map(Codes::unsigned);
        let shape = ConvShape::matmul(node.rows, node.depth, node.columns);
        let plan = ConvPlan::bytes(Isa::detect(), &shape, weights).map_err(too_large)?;
        let stage =
            Requantize::FixedPoint(FixedPoint { left_shift: 0, multipliers: &[node.multiplier] });
        let product = ComputedConv::bytes(plan, Layout::Ohwi, input, Some(&stage));
        let starts = try_collect(node.biases().map(|bias| bias - node.offset));
        Ok(Self {
            product: product.map_err(too_large)?,
            starts: starts.map_err(out_of_memory)?,
            depth: node.depth,
        })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, panels, pool) = (io.input(0), io.input(WEIGHTS), io.pool());
        let (output, scratch) = io.output_and_scratch(0);
        let (matrix, scratch) = scratch.split_at_mut(self.panels_len());
        let (columns, padded) = (self.starts.len(), self.depth.next_multiple_of(PANEL));
        let shape = [columns / PANEL, padded / GROUP, PANEL, GROUP];
        movement::transpose(panels, &shape, &[0, 2, 1, 3], matrix, 1);
        // The node fills its input's rows up with zeros, so weights beyond the depth count for nothing.
        for column in 1..columns {
            matrix.copy_within(column * padded..column * padded + self.depth, column * self.depth);
        }
        let filter =
            ComputedFilter { weights: &matrix[..columns * self.depth], bias: &self.starts };
        self.product.run(pool, input, filter, None, output, scratch);
        Ok(())
    }

    fn scratch_len(&self, threads: usize) -> usize {
        self.panels_len() + self.product.scratch_len(threads)
    }
}
