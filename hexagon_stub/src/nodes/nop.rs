//! `Nop`.

use hexbridge_graph::nodes::{self, Outcome, Site};

use crate::kernel::{Io, Kernel};

pub(super) struct Nop {
    count: usize,
}

impl Kernel for Nop {
    fn new(site: &mut Site) -> Outcome<Self> {
        nodes::nop::nop(site)?;
        Ok(Self { count: site.input_count() })
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        for index in 0..self.count {
            let input = io.bytes(index);
            io.output(index).copy_from_slice(input);
        }
        Ok(())
    }
}
