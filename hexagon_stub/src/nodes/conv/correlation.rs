//! `QuantizedCorrelation1d_8x8to8`.

use hexbridge_graph::nodes::conv::correlation;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::require;
use hexbridge_kernels::quant8::saturate_u8;

use crate::simulation::{Io, Simulation};

pub(crate) struct Correlation {
    spec: correlation::Correlation,
    has_run: bool,
}

impl Simulation for Correlation {
    type Spec<'a> = correlation::Correlation;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self { spec, has_run: false })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        require!(!std::mem::replace(&mut self.has_run, true), R32, "it has run before");
        let correlation::Correlation { reach, zeros, multiplier } = self.spec;
        let ([.., width, depth], [a_zero, b_zero, zero]) = (io.shape(0), zeros.map(i32::from));
        let (first, second) = (io.input::<u8>(0), io.input::<u8>(1));
        let pixels = io.output::<u8>(0).chunks_exact_mut(reach).zip(first.chunks_exact(depth));
        for (pixel, (results, a)) in pixels.enumerate() {
            let leftmost = pixel + pixel / width * (reach - 1);
            for (result, b) in results.iter_mut().zip(second[leftmost * depth..].chunks(depth)) {
                let products = a
                    .iter()
                    .zip(b)
                    .map(|(&a, &b)| (i32::from(a) - a_zero) * (i32::from(b) - b_zero));
                let scaled = (f64::from(products.sum::<i32>()) * f64::from(multiplier)).floor();
                *result = saturate_u8((scaled as i32 / depth as i32).saturating_add(zero));
            }
        }
        Ok(())
    }
}
