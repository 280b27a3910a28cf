//! The boundary between the drivers, which are compiled once, and the loops that are compiled for
//! each instruction set and output stage.

use super::ConvShape;
use super::depthwise::{self, Band, OutputRow, StagedRow};
use super::gemm::{self, Product, Windows};
use super::output::{Bytes, Kind, Output, Words};
use crate::isa::{Isa, with_simd};
use crate::simd::{Format, Simd};

pub(super) trait Routines: Sync + std::panic::RefUnwindSafe {
    fn format(&self) -> Format;

    /// # Safety
    /// As for [`gemm::gather()`].
    unsafe fn gather(&self, windows: &Windows);

    /// # Safety
    /// As for [`gemm::multiply`].
    unsafe fn multiply(&self, product: Product, output: &Output);

    /// # Safety
    /// As for [`depthwise::stage()`].
    unsafe fn stage(&self, row: &StagedRow);

    /// # Safety
    /// As for [`depthwise::filter`].
    unsafe fn filter(&self, row: &OutputRow, output: &Output);

    /// # Safety
    /// As for [`depthwise::slide()`].
    unsafe fn slide(&self, band: &Band, output: &Output);
}

/// Calls a function with the stage of `$output` as its second type parameter.
macro_rules! with_stage {
    ($($function:ident)::+($simd:expr, $job:expr, $output:expr)) => {
        match $output.kind {
            Kind::Sums => $($function)::+::<S, Words<false>>($simd, $job, $output),
            Kind::Float => $($function)::+::<S, Words<true>>($simd, $job, $output),
            Kind::Rescale => $($function)::+::<S, Bytes<false>>($simd, $job, $output),
            Kind::FixedPoint => $($function)::+::<S, Bytes<true>>($simd, $job, $output),
        }
    };
}

impl<S: Simd + std::panic::RefUnwindSafe> Routines for S {
    fn format(&self) -> Format {
        S::FORMAT
    }

    unsafe fn gather(&self, windows: &Windows) {
        // SAFETY: the caller's promise.
        unsafe { gemm::gather(*self, windows) }
    }

    unsafe fn multiply(&self, product: Product, output: &Output) {
        // SAFETY: the caller's promise, and the stage is of the output's kind.
        unsafe { with_stage!(gemm::multiply(*self, product, output)) }
    }

    unsafe fn stage(&self, row: &StagedRow) {
        // SAFETY: the caller's promise.
        unsafe { depthwise::stage(*self, row) }
    }

    unsafe fn filter(&self, row: &OutputRow, output: &Output) {
        // SAFETY: the caller's promise, and the stage is of the output's kind.
        unsafe { with_stage!(depthwise::filter(*self, row, output)) }
    }

    unsafe fn slide(&self, band: &Band, output: &Output) {
        // SAFETY: the caller's promise, and the stage is of the output's kind.
        unsafe { with_stage!(depthwise::slide(*self, band, output)) }
    }
}

/// The routines for a layer.
pub(super) fn choose(isa: Isa, shape: &ConvShape, is_float: bool) -> &'static dyn Routines {
    // Half of each wide vector would be idle. Only the products of bytes still gain from them.
    let channels = if shape.is_depthwise() { shape.out_channels } else { shape.group_outputs() };
    let is_narrow = channels <= 8 && (is_float || shape.is_depthwise());
    with_simd!(if is_narrow { isa.of_eight_lanes() } else { isa }, SIMD => &SIMD)
}
