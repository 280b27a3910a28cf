//! Softmax, local response normalization and sums.

use super::{Float, keep_shape};
use crate::node::Padding;
use crate::nodes::{Outcome, Site};
use crate::require;

pub fn softmax(site: &mut Site) -> Outcome<Float> {
    keep_shape(site)?;
    Ok(Float::Softmax { beta: if site.has(1) { site.float(1)? } else { 1.0 } })
}

pub fn lrn(site: &mut Site) -> Outcome<Float> {
    require!((1..5).all(|input| site.is_constant(input)), F3, "a parameter is not a constant");
    let [divisor, bias, alpha, beta] =
        [site.float(1)?, site.float(2)?, site.float(3)?, site.float(4)?];
    require!(divisor >= 1.0, F3, "the window's first value is {divisor}");
    let sound = bias >= 0.0 && alpha >= 0.0 && beta >= 0.0 && bias + alpha > 0.0;
    require!(sound, F3, "bias, alpha and beta are {bias}, {alpha} and {beta}");
    let [batches, window @ ..] = site.shape(1)?;
    require!(batches == 1, I18, "the window spans {batches} batches");
    keep_shape(site)?;
    Ok(Float::Lrn { radius: window.map(|size| (size - 1) / 2), bias, alpha: alpha / divisor, beta })
}

pub fn sum(site: &mut Site) -> Outcome<Float> {
    let shape = site.tensor(0, 4)?;
    let mut summed = [!site.has(1); 4];
    if site.has(1) {
        let rank = if site.has(2) { site.int(2)? } else { 4 };
        for axis in site.ints(1)?.iter().take(site.shape(1)?[3]) {
            let place = i64::from(axis) + 4 - i64::from(rank);
            require!(axis < 0 || (0..4).contains(&place), I18, "rank {rank} has no axis {axis}");
            if axis < 0 { summed = [true; 4] } else { summed[place as usize] = true }
        }
    }
    let mut result = [1; 4];
    let kept = (0..4).rev().filter(|&axis| !summed[axis]);
    for (squeezed, axis) in (0..4).rev().zip(kept) {
        result[if site.padding() == Padding::Valid { squeezed } else { axis }] = shape[axis];
    }
    site.set_output(0, result, 4)?;
    Ok(Float::Sum { summed })
}
