//! The nodes that compute nothing.

use hexbridge_graph::nodes::{NodeContext, NodeResult};

use crate::simulation::{Io, Simulation};

pub(super) struct Nop {
    count: usize,
}

impl Simulation for Nop {
    type Spec<'a> = ();

    fn new((): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        Ok(Self { count: ctx.input_count() })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        for index in 0..self.count {
            let input = io.bytes(index);
            io.output(index).copy_from_slice(input);
        }
        Ok(())
    }
}

/// A node that only tells the graph how to run.
pub(super) struct Idle;

impl Simulation for Idle {
    type Spec<'a> = ();

    fn new((): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self)
    }

    fn run(&mut self, _: &mut Io) -> NodeResult<()> {
        Ok(())
    }
}
