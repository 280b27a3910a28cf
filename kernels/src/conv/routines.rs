//! The boundary between the drivers, which are compiled once, and the loops that are compiled for
//! each instruction set.

use super::depthwise::{self, Tiles};
use super::gemm::{self, Patch, Product, Windows};
use super::output::Output;
use super::{ConvShape, banded, sparse, winograd};
use crate::isa::{Isa, with_simd};
use crate::simd::{Format, Simd};

/// What a [`Product`] multiplies.
#[derive(Clone, Copy)]
pub(super) enum Kernel {
    Floats,
    Bytes,
    /// Operands and weights of 16 bits, where the instruction set widens.
    Shorts,
    /// Bytes, with room for a panel of widened weights.
    Crossed(*mut u8),
    NarrowFloats,
    NarrowBytes,
}

pub(super) trait Routines: Sync + std::panic::RefUnwindSafe {
    fn format(&self) -> Format;

    /// # Safety
    /// As for [`gemm::gather()`].
    unsafe fn gather(&self, windows: &Windows);

    /// # Safety
    /// As for [`gemm::gather_patch`].
    unsafe fn gather_patch(&self, patch: &Patch);

    /// # Safety
    /// As for [`gemm::multiply`], [`gemm::multiply_crossed`] or [`gemm::multiply_narrow`], by the kernel.
    unsafe fn multiply(&self, kernel: Kernel, product: Product, output: &Output);

    /// # Safety
    /// As for [`sparse::multiply`].
    unsafe fn multiply_sparse(&self, pixels: &sparse::Pixels, output: &Output);

    fn interleave(&self, lines: [&[u8]; 4], flip: u8, target: &mut [u8]);

    /// # Safety
    /// As for [`depthwise::filter`].
    unsafe fn filter(&self, tiles: &Tiles, output: &Output);

    fn fill_band(&self, source: &banded::Source, band: &mut [u8]);

    /// # Safety
    /// As for [`banded::filter`].
    unsafe fn filter_band(&self, band: &banded::Band, output: &Output);

    /// # Safety
    /// As for [`winograd::transform`].
    unsafe fn transform(&self, job: &winograd::Job) -> bool;
}

impl<S: Simd + std::panic::RefUnwindSafe> Routines for S {
    fn format(&self) -> Format {
        S::FORMAT
    }

    unsafe fn gather(&self, windows: &Windows) {
        // SAFETY: the caller's promise.
        unsafe { gemm::gather(*self, windows) }
    }

    unsafe fn gather_patch(&self, patch: &Patch) {
        // SAFETY: the caller's promise.
        unsafe { gemm::gather_patch(*self, patch) }
    }

    unsafe fn multiply(&self, kernel: Kernel, product: Product, output: &Output) {
        // SAFETY: the caller's promise.
        unsafe {
            match kernel {
                Kernel::Floats => {
                    gemm::multiply::<_, true, false>(self.for_floats(), product, output)
                }
                Kernel::Bytes => gemm::multiply::<S, false, true>(*self, product, output),
                Kernel::Shorts if const { !S::FORMAT.widens } => unreachable!(),
                Kernel::Shorts => gemm::multiply::<S, false, false>(*self, product, output),
                Kernel::Crossed(_) if const { !S::FORMAT.crosses } => unreachable!(),
                Kernel::Crossed(widened) => {
                    let rest = gemm::multiply_crossed(*self, product, widened, output);
                    if rest.channels > 0 {
                        gemm::multiply::<S, false, true>(*self, rest, output);
                    }
                }
                Kernel::NarrowFloats => {
                    gemm::multiply_narrow::<_, true>(self.for_floats(), product, output)
                }
                Kernel::NarrowBytes => gemm::multiply_narrow::<S, false>(*self, product, output),
            }
        }
    }

    unsafe fn multiply_sparse(&self, pixels: &sparse::Pixels, output: &Output) {
        // SAFETY: the caller's promise.
        unsafe { sparse::multiply(self.for_floats(), pixels, output) }
    }

    fn interleave(&self, lines: [&[u8]; 4], flip: u8, target: &mut [u8]) {
        if const { S::FORMAT.zips } {
            unreachable!()
        } else {
            depthwise::interleave(*self, lines, flip, target)
        }
    }

    unsafe fn filter(&self, tiles: &Tiles, output: &Output) {
        // SAFETY: the caller's promise.
        unsafe { depthwise::filter(*self, tiles, output) }
    }

    fn fill_band(&self, source: &banded::Source, band: &mut [u8]) {
        if const { S::FORMAT.zips } { banded::fill(*self, source, band) } else { unreachable!() }
    }

    unsafe fn filter_band(&self, band: &banded::Band, output: &Output) {
        if const { S::FORMAT.zips } {
            // SAFETY: the caller's promise.
            unsafe { banded::filter(*self, band, output) }
        } else {
            unreachable!()
        }
    }

    unsafe fn transform(&self, job: &winograd::Job) -> bool {
        // SAFETY: the caller's promise.
        unsafe { winograd::transform(*self, job) }
    }
}

/// The routines for a layer.
pub(super) fn choose(isa: Isa, shape: &ConvShape, is_float: bool) -> &'static dyn Routines {
    // Half of each wide vector would be idle, which only the products of bytes make up for. A
    // depthwise layer must store lane by lane if it does not fill one.
    let is_thin = if shape.is_depthwise() {
        shape.out_channels < 16
    } else {
        is_float && shape.group_outputs() <= 8
    };
    with_simd!(if is_thin { isa.of_eight_lanes() } else { isa }, SIMD => &SIMD)
}
