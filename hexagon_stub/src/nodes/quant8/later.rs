//! The nodes that TFLite's later runtime adds.

use hexbridge_graph::Range;
use hexbridge_graph::nodes::quant8::later;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::{Isa, look_up};

use crate::simulation::{Io, Simulation};

/// The result for each code.
pub(crate) struct Recode([u8; 256]);

impl Simulation for Recode {
    type Spec<'a> = later::Recode;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(std::array::from_fn(|code| match spec {
            later::Recode::HardSwish { input, output } => hard_swish(code as u8, input, output),
            later::Recode::FlipSign => code as u8 ^ 0x80,
        })))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        look_up(Isa::detect(), &self.0, io.input(0), io.output(0));
        Ok(())
    }
}

fn hard_swish(code: u8, input: Range, output: Range) -> u8 {
    let x = (f32::from(code) - f32::from(input.zero())) * input.step();
    let y = x * ((x + 3.0).clamp(0.0, 6.0) / 6.0);
    ((y / output.step()).round() + f32::from(output.zero())) as u8
}
