//! Functions of one or two floats.

use super::{Float, keep_shape};
use crate::node::Shape;
use crate::nodes::{Outcome, Site};
use crate::op::Op;
use crate::require;

pub fn clamp(site: &mut Site) -> Outcome<Float> {
    keep_shape(site)?;
    let [min, max] = match site.input_count() {
        1 => [0.0, f32::INFINITY],
        2 => [0.0, site.float(1)?],
        _ => [site.float(1)?, site.float(2)?],
    };
    require!(min < max, I18, "the lower bound {min} is not below the upper bound {max}");
    Ok(Float::Clamp([min, max]))
}

/// The shapes of inputs 0 and 1, which broadcast to output 0.
pub fn broadcast(site: &mut Site, element_size: usize) -> Outcome<[Shape; 2]> {
    let [a, b] = [site.tensor(0, element_size)?, site.tensor(1, element_size)?];
    let fits = (0..4).all(|axis| a[axis] == b[axis] || a[axis].min(b[axis]) == 1);
    require!(fits, I18, "the shapes {a:?} and {b:?} do not broadcast");
    site.set_output(0, [0, 1, 2, 3].map(|axis| a[axis].max(b[axis])), element_size)?;
    Ok([a, b])
}

pub fn binary(site: &mut Site) -> Outcome<Float> {
    let (row, second) = ([1, 1, 1, site.shape(0)?[3]], site.shape(1)?);
    match site.op() {
        Op::BiasAdd_f => require!(second == row, I18, "the bias is {second:?}, not {row:?}"),
        Op::PRelu_f => require!(second == row || second == [1; 4], F6, "alpha is {second:?}"),
        _ => {}
    }
    broadcast(site, 4).map(Float::Binary)
}
