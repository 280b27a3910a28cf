//! `QuantizedRecip_8`, whose range follows the data.

use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Range, require};
use hexbridge_kernels::{Isa, look_up};

use crate::simulation::{Io, Simulation};

/// From this many elements on, the range covers every code that is no nearer to zero than they are.
const LEAST_TABULATED: usize = 256;

pub(crate) struct Reciprocal(Range);

impl Simulation for Reciprocal {
    type Spec<'a> = Range;

    fn new(input: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(input))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, codes) = (self.0, io.input::<u8>(0));
        let (zero, mut covered) = (usize::from(input.zero()), [false; 256]);
        codes.iter().for_each(|&code| covered[usize::from(code)] = true);
        require!(!covered[zero], A13, "an element has the code {zero}");
        if codes.len() >= LEAST_TABULATED {
            if input.min < 0.0 {
                let nearest = covered[..zero].iter().rposition(|&is_there| is_there);
                covered[..=nearest.unwrap_or(0)].fill(true);
            }
            if input.max > 0.0 {
                let nearest = covered[zero..].iter().position(|&is_there| is_there);
                covered[nearest.map_or(255, |offset| zero + offset)..].fill(true);
            }
        }
        let inverse = |code: usize| (code as f32).mul_add(input.step(), input.min).recip();
        let inverses = (0..256).filter(|&code| covered[code]).map(inverse);
        let output = inverses.fold(Range::default(), |all, x| all.union(Range::new(x, x)));
        let table = std::array::from_fn(|code| {
            ((inverse(code) - output.min) / output.step()).round() as u8
        });
        look_up(Isa::detect(), &table, codes, io.output(0));
        io.set_range(1, output);
        Ok(())
    }
}
