//! The nodes of detection networks.
//!
//! `mul_add` is used wherever the runtime's compiler fuses a multiply and an add.

mod boxes;
mod detection;
mod keypoints;
mod proposals;
mod regions;
mod single_shot;
mod suppression;

pub(super) use detection::Detection;
use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::require;
pub(super) use keypoints::Keypoints;

use crate::simulation::Io;

/// A box: its lowest coordinates on two axes, and then its highest.
type Corners = [f32; 4];

/// The elements of an input, `N` at a time.
fn groups<'a, T: bytemuck::Pod, const N: usize>(io: &Io<'a>, index: usize) -> &'a [[T; N]] {
    io.input(index).as_chunks().0
}

/// The box with these centres and sizes on its two axes.
fn around(centre: [f32; 2], size: [f32; 2]) -> Corners {
    std::array::from_fn(|corner| {
        centre[corner % 2] + size[corner % 2] * if corner < 2 { -0.5 } else { 0.5 }
    })
}

/// Rounded from a double, as a good C library has it, and the same on every host.
fn exp(x: f32) -> f32 {
    libm::exp(x.into()) as f32
}

/// The runtime's quick exponential: it makes the bits of a float, and corrects them by a cubic.
fn quick_exp(x: f32) -> NodeResult<f32> {
    require!((-87.0..=88.0).contains(&x), X4, "a delta is {x}");
    let bits = x.mul_add(12_102_203.0, 1_065_353_216.0) as i32;
    let fraction = bits >> 7 & 0xffff;
    let quadratic = (((((1277 * fraction) >> 14) + 14825) * fraction) >> 14) - 79749;
    Ok(f32::from_bits((bits + ((quadratic * fraction) >> 11) - 626) as u32))
}
