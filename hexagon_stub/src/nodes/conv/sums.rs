//! The links of an unfused chain: 32-bit sums of products, their scales and their bias.

use hexbridge_graph::nodes::conv::{WEIGHTS, sums};
use hexbridge_graph::nodes::{Outcome, Site};
use hexbridge_kernels::{Codes, ConvSums, Isa};

use super::{conv_shape, filter, too_large};
use crate::kernel::{Io, Kernel};

pub(crate) struct Sums {
    conv: ConvSums,
    node: sums::Sums,
}

impl Sums {
    fn pack(node: sums::Sums, weights: &[u8]) -> Outcome<Self> {
        let filter = filter(node.input.zero, weights, node.weights.zero, &[]);
        let conv = ConvSums::new(Isa::detect(), &conv_shape(&node.geometry), &filter);
        Ok(Self { conv: conv.map_err(too_large)?, node })
    }
}

impl Kernel for Sums {
    fn new(site: &mut Site) -> Outcome<Self> {
        Self::pack(sums::sums(site)?, site.bytes(WEIGHTS, 1)?)
    }

    fn update(&mut self, site: &mut Site) -> Outcome<()> {
        let node = sums::sums(site)?;
        let same_shape = node.geometry == self.node.geometry;
        let weights = match site.is_constant(WEIGHTS) {
            true if same_shape && node.weights.zero == self.node.weights.zero => {
                return self.conv.retune(Codes::unsigned(node.input.zero), &[]).map_err(too_large);
            }
            true => &self.conv.weights(),
            false => site.bytes(WEIGHTS, 1)?,
        };
        if !same_shape {
            *self = Self::pack(node, weights)?;
            return Ok(());
        }
        self.conv
            .repack(&filter(node.input.zero, weights, node.weights.zero, &[]))
            .map_err(too_large)?;
        self.node = node;
        Ok(())
    }

    fn absorbed(&self) -> &'static [usize] {
        &[WEIGHTS]
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let (input, pool) = (io.input(0), io.pool());
        let (output, scratch) = io.output_and_scratch(0);
        self.conv.run(pool, input, output, scratch);
        Ok(())
    }

    fn scratch_len(&self, threads: usize) -> usize {
        self.conv.scratch_len(threads)
    }
}

/// Combines each sum with its channel's integer. One integer serves all channels.
fn per_channel(io: &mut Io, integers: &[i32], combine: impl Fn(i32, i32) -> i32) {
    let sums = io.input::<i32>(0).iter().zip(integers.iter().cycle());
    io.output(0)
        .iter_mut()
        .zip(sums)
        .for_each(|(out, (&sum, &integer))| *out = combine(sum, integer));
}

const SCALE_BITS: u32 = 28;

#[derive(Default)]
pub(crate) struct ChannelScale {
    scales: Vec<i32>,
}

impl Kernel for ChannelScale {
    fn new(site: &mut Site) -> Outcome<Self> {
        let mut kernel = Self::default();
        kernel.update(site).map(|()| kernel)
    }

    fn update(&mut self, site: &mut Site) -> Outcome<()> {
        sums::channel_scale(site)?;
        self.scales.clear();
        self.scales.extend(
            site.floats(1)?.iter().map(|scale| (scale * (1 << SCALE_BITS) as f32 + 0.5) as i32),
        );
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        per_channel(io, &self.scales, |sum, scale| {
            ((i64::from(sum) * i64::from(scale) + (1 << (SCALE_BITS - 1))) >> SCALE_BITS) as i32
        });
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct BiasAdd {
    bias: Vec<i32>,
}

impl Kernel for BiasAdd {
    fn new(site: &mut Site) -> Outcome<Self> {
        let mut kernel = Self::default();
        kernel.update(site).map(|()| kernel)
    }

    fn update(&mut self, site: &mut Site) -> Outcome<()> {
        let per_bias = sums::bias_add(site)?;
        self.bias.clear();
        self.bias.extend(
            site.ints(1)?.iter().map(|bias| (bias as f32 * per_bias).round_ties_even() as i32),
        );
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        per_channel(io, &self.bias, i32::wrapping_add);
        Ok(())
    }
}
