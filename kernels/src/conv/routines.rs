//! The boundary between the drivers, which are compiled once, and the loops that are compiled for
//! each instruction set and output stage.

use super::depthwise::{self, OutputRow, StagedRow};
use super::gemm::{self, Product, Windows};
use super::output::{Bytes, Kind, Output, Words};
use crate::simd::{Format, Simd};

pub(super) trait Routines: Sync + std::panic::RefUnwindSafe {
    fn format(&self) -> Format;

    /// # Safety
    /// As for [`gemm::gather`].
    unsafe fn gather(&self, windows: &Windows);

    /// # Safety
    /// As for [`gemm::multiply`].
    unsafe fn multiply(&self, product: Product, output: &Output);

    /// # Safety
    /// As for [`depthwise::stage`].
    unsafe fn stage(&self, row: &StagedRow);

    /// # Safety
    /// As for [`depthwise::filter`].
    unsafe fn filter(&self, row: &OutputRow, output: &Output);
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
}

/// The routines of an instruction set.
pub(super) fn of(isa: crate::Isa) -> &'static dyn Routines {
    crate::isa::with_simd!(isa, SIMD => &SIMD)
}
