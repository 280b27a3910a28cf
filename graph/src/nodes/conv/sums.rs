//! The links of an unfused chain: 32-bit sums of products, their scales and their bias.

use super::{Coding, Geometry, WEIGHTS, ZeroBy, coding, require_per_channel};
use crate::nodes::{Outcome, Site, known};
use crate::op::Op;
use crate::range::Range;
use crate::require;

/// A convolution or a matrix product that gives exact sums.
pub struct Sums {
    pub geometry: Geometry,
    pub input: Coding,
    pub weights: Coding,
}

pub fn sums(site: &mut Site) -> Outcome<Sums> {
    let geometry = match site.op() {
        Op::QuantizedConv2d_8x8to32 => Geometry::dense(site, 6, [1; 2], 1)?,
        Op::QuantizedDepthwiseConv2d_8x8to32 => Geometry::depthwise(site)?,
        _ => {
            require!(site.is_constant(WEIGHTS), R12, "the weights are not a constant");
            let shape @ [batches, height, depth, columns] = site.tensor(WEIGHTS, 1)?;
            require!([batches, height] == [1; 2], R1, "the weights are {shape:?}, not a matrix");
            require!(depth > 16, R12, "the rows are {depth} long");
            Geometry::product(site, depth, columns)?
        }
    };
    site.set_output(0, geometry.output, 4)?;
    let weights = coding(site, 4, ZeroBy::Reciprocal)?;
    let input = coding(site, 2, ZeroBy::Reciprocal)?;
    site.set_range(1, Range::from_step_i32(input.step * weights.step))?;
    Ok(Sums { geometry, input, weights })
}

/// `QuantizedChannelScale_32xf`. One scale serves all channels.
pub fn channel_scale(site: &mut Site) -> Outcome<()> {
    let shape = site.tensor(0, 4)?;
    site.set_output(0, shape, 4)?;
    if site.tensor(1, 4)? != [1; 4] {
        require_per_channel(site, 1, "scales", shape[3])?;
    }
    for (channel, scale) in
        known(site.floats(1))?.iter().flat_map(|scales| scales.iter()).enumerate()
    {
        require!(scale > 0.0 && scale <= 1.0, I18, "channel {channel} has the scale {scale}");
    }
    site.set_range(1, site.range(2)?)
}

/// `QuantizedBiasAdd_32p32to32`. Gives the steps of the data per step of the bias.
pub fn bias_add(site: &mut Site) -> Outcome<f32> {
    let shape = site.tensor(0, 4)?;
    site.set_output(0, shape, 4)?;
    require_per_channel(site, 1, "biases", shape[3])?;
    let range = site.range(2)?;
    site.set_range(1, range)?;
    let per_bias = site.range(4)?.step_i32() / range.step_i32();
    for (channel, bias) in site.ints(1)?.iter().enumerate() {
        let steps = bias as f32 * per_bias;
        require!(
            steps.abs() < -(i32::MIN as f32),
            R5,
            "channel {channel} has a bias of {steps} steps"
        );
    }
    Ok(per_bias)
}
