//! Bilinear and nearest-neighbour resizing.

use hexbridge_graph::nodes::quant8::resize::{self, Kernel as Way};
use hexbridge_graph::nodes::{Outcome, Site};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{self as kernels, Bilinear};

use crate::kernel::{Io, Kernel};

pub(super) struct Resize(kernels::Resize, Way);

impl Kernel for Resize {
    fn new(site: &mut Site) -> Outcome<Self> {
        let (resize::Resize { input, size, align_corners }, way) = resize::resize(site)?;
        Ok(Self(kernels::Resize { input, size, align_corners }, way))
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        self.0.scratch_len() * size_of::<i16>()
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let (input, (out, scratch)) = (io.input(0), io.output_and_scratch(0));
        let mut bilinear = |way| self.0.bilinear(Isa::detect(), way, input, scratch, out);
        match self.1 {
            Way::Sliced => bilinear(Bilinear::RowsFirst),
            Way::SlicedDouble { margin } => bilinear(Bilinear::Double { skipped: margin % 4 }),
            Way::Flat => bilinear(Bilinear::Float),
            Way::FlatQuadruple => bilinear(Bilinear::ColumnsFirst),
            Way::Nearest => self.0.nearest(input, out),
            Way::Copy => out.copy_from_slice(input),
        }
        Ok(())
    }
}
