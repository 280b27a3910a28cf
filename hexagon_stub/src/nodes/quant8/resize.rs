//! Bilinear and nearest-neighbour resizing.

use hexbridge_graph::nodes::quant8::resize::{self, ResizeMethod};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{self as kernels, Bilinear};

use crate::simulation::{Io, Simulation};

pub(crate) struct Resize(kernels::Resize, ResizeMethod);

impl Simulation for Resize {
    type Spec<'a> = (resize::Resize, ResizeMethod);

    fn new((resize, method): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        let resize::Resize { input, size, align_corners, half_pixel_centers } = resize;
        Ok(Self(kernels::Resize { input, size, align_corners, half_pixel_centers }, method))
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        self.0.scratch_len() * size_of::<i16>()
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, (out, scratch)) = (io.input(0), io.output_and_scratch(0));
        let mut bilinear = |method| self.0.bilinear(Isa::detect(), method, input, scratch, out);
        match self.1 {
            ResizeMethod::D32 => bilinear(Bilinear::RowsFirst),
            ResizeMethod::D32Double { margin } => {
                bilinear(Bilinear::Double { skipped: margin % 4 })
            }
            ResizeMethod::Flat => bilinear(Bilinear::Float),
            ResizeMethod::FlatQuadruple => bilinear(Bilinear::ColumnsFirst),
            ResizeMethod::Nearest => self.0.nearest(input, out),
            ResizeMethod::Copy => out.copy_from_slice(input),
        }
        Ok(())
    }
}
