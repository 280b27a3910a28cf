//! Sums and products with 16-bit results.

use super::{Fixed16, set_codes, step, symmetric};
use crate::node::Shape;
use crate::nodes::float::broadcast;
use crate::nodes::{Outcome, Site};
use crate::op::Op;
use crate::require;

/// The shapes, and the steps of both inputs and of the result.
fn pairwise(site: &mut Site) -> Outcome<([Shape; 2], [f32; 3])> {
    let shapes = broadcast(site, 2)?;
    site.set_varying_range(1)?;
    site.set_range(1, site.range(6)?)?;
    Ok((shapes, [step(site, 2)?, step(site, 4)?, step(site, 6)?]))
}

pub fn add(site: &mut Site) -> Outcome<Fixed16> {
    let (shapes, [a, b, result]) = pairwise(site)?;
    require!(result >= a.max(b) / 8192.0, W6, "the steps are {a} and {b} in, {result} out");
    let sign = if site.op() == Op::QuantizedSub_16 { -1.0 } else { 1.0 };
    Ok(Fixed16::Add { shapes, gains: [a / result, sign * b / result] })
}

pub fn multiply(site: &mut Site) -> Outcome<Fixed16> {
    let (shapes, [a, b, result]) = pairwise(site)?;
    let gain = a * b / result;
    require!(gain < 1.0, W7, "the steps are {a} and {b} in, {result} out");
    Ok(Fixed16::Multiply { shapes, gain })
}

pub fn matmul(site: &mut Site) -> Outcome<Fixed16> {
    let constant = [1, 4, 5, 7, 8].into_iter().all(|input| site.is_constant(input));
    require!(constant, W1, "the weights, their range or the bias's range are computed");
    let ([b, h, w, depth], weights, bias) =
        (site.tensor(0, 1)?, site.tensor(1, 1)?, site.tensor(6, 4)?);
    let columns = weights[3];
    require!(
        weights[..3] == [1, 1, depth],
        I18,
        "the weights {weights:?} do not fit a depth of {depth}"
    );
    require!(bias == [1, 1, 1, columns], I18, "the bias is {bias:?} for {columns} columns");
    let keeps_axes = site.op() == Op::QuantizedMatMulDims_8x8p32to16;
    set_codes(site, if keeps_axes { [b, h, w, columns] } else { [1, 1, b * h * w, columns] }, 2)?;
    let result = step(site, 9)?;
    site.set_range(1, symmetric(result * 32768.0))?;
    let ranges = [site.range(2)?, site.range(4)?];
    let product = ranges[0].step() * ranges[1].step();
    let (gain, bias_gain) = (product / result, site.range(7)?.step_i32() / product);
    // The runtime's limits, with the slack that it leaves for rounding.
    let scaled = gain * 2f32.powi(31);
    require!(
        (16383.5..=2f32.powi(31) + 32768.0).contains(&scaled),
        W2,
        "the step is {result}, the products' {product}"
    );
    require!(bias_gain < 512.0, W2, "the bias's step is {bias_gain} times that of the products");
    Ok(Fixed16::MatMul { zeros: ranges.map(|range| range.zero()), bias_gain, gain })
}
