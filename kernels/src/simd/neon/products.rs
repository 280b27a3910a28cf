//! The inner loop of a matrix product. A register holds a row's operands for four steps, and each
//! multiply-add names one element of it.
//!
//! The largest tile takes every register: 24 of sums, 6 of operands and 2 of weights. The multiply-adds
//! are assembly that is not `pure`, which keeps later loads from moving ahead and spilling sums.

use std::arch::aarch64::*;
use std::arch::asm;

use bytemuck::{Zeroable, cast};

use super::{Neon, V};
use crate::simd::{Factors, Simd, lane_bytes, unroll};

/// The steps whose operands fill a register.
const STEPS: usize = 4;

/// Defines functions that add to sums a register of weights times one element of the operands: that
/// which has their `HALF`th 16 bits. An element has so many `$halves`.
macro_rules! by_element {
    ($(fn $name:ident($feature:literal, $class:ident, $halves:literal) $instruction:literal)*) => {$(
        #[target_feature(enable = $feature)]
        #[inline]
        fn $name<const HALF: usize>(sums: &mut int32x4_t, weights: int32x4_t, operands: int32x4_t) {
            // SAFETY: the function's feature is the instruction's, and it touches only these registers.
            unsafe {
                asm!(
                    $instruction,
                    inout(vreg) *sums,
                    in(vreg) weights,
                    in($class) operands,
                    const HALF / $halves,
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
    )*};
}

by_element! {
    fn fmla("neon", vreg, 2) "fmla {:v}.4s, {:v}.4s, {:v}.s[{}]"
    fn sdot("dotprod", vreg, 2) "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]"
    fn smlal("neon", vreg_low16, 1) "smlal {:v}.4s, {:v}.4h, {:v}.h[{}]"
    fn smlal2("neon", vreg_low16, 1) "smlal2 {:v}.4s, {:v}.8h, {:v}.h[{}]"
}

/// A tile of one panel while its sums grow.
pub(super) struct Sums<
    const DOT: bool,
    const FLOAT: bool,
    const PACKED: bool,
    const ROWS: usize,
    const VECTORS: usize,
> {
    simd: Neon<DOT>,
    tile: [[V; VECTORS]; ROWS],
    operands: [int32x4_t; ROWS],
}

impl<
    const DOT: bool,
    const FLOAT: bool,
    const PACKED: bool,
    const ROWS: usize,
    const VECTORS: usize,
> Sums<DOT, FLOAT, PACKED, ROWS, VECTORS>
{
    /// The bytes of a vector's weights for one step.
    const VECTOR_BYTES: usize = Neon::<DOT>::LANES * lane_bytes::<Neon<DOT>, PACKED>();

    /// # Safety
    /// As for [`Simd::add_products`], with one panel.
    #[inline(always)]
    pub(super) unsafe fn add(
        simd: Neon<DOT>,
        tile: [[V; VECTORS]; ROWS],
        factors: Factors<ROWS>,
    ) -> [[V; VECTORS]; ROWS] {
        let Factors { mut rows, mut runs, steps, run_pitch, mut weights, run_gap, .. } = factors;
        let mut sums = Self { simd, tile, operands: [int32x4_t::zeroed(); ROWS] };
        let step_bytes = VECTORS * Self::VECTOR_BYTES;
        // SAFETY: the caller's promise. Only a run's own steps are read.
        unsafe {
            loop {
                for first in (0..steps / STEPS).map(|group| group * STEPS) {
                    unroll!(row < ROWS => { sums.operands[row] = cast(vld1q_u8(rows[row].add(4 * first))) });
                    let weights = weights.add(first * step_bytes);
                    sums.step::<0, 1>(weights);
                    sums.step::<2, 3>(weights.add(step_bytes));
                    sums.step::<4, 5>(weights.add(2 * step_bytes));
                    sums.step::<6, 7>(weights.add(3 * step_bytes));
                }
                for step in steps / STEPS * STEPS..steps {
                    unroll!(row < ROWS => {
                        sums.operands[row] = cast([rows[row].add(4 * step).cast::<i32>().read_unaligned(), 0, 0, 0]);
                    });
                    sums.step::<0, 1>(weights.add(step * step_bytes));
                }
                if runs <= 1 {
                    return sums.tile;
                }
                unroll!(row < ROWS => { rows[row] = rows[row].wrapping_add(run_pitch) });
                (weights, runs) = (weights.add(steps * step_bytes + run_gap), runs - 1);
            }
        }
    }

    /// Multiplies the step whose operands are the `FIRST` and the `SECOND` 16 bits of their registers.
    ///
    /// # Safety
    /// Its weights are readable at `source`.
    #[inline(always)]
    unsafe fn step<const FIRST: usize, const SECOND: usize>(&mut self, source: *const u8) {
        unroll!(vector < VECTORS => {
            // SAFETY: the caller's promise.
            let weights = unsafe {
                let source = source.add(vector * Self::VECTOR_BYTES);
                if PACKED { self.simd.load_weights(source) } else { self.simd.load(source) }
            };
            self.multiply::<FIRST>(vector, weights[0]);
            self.multiply::<SECOND>(vector, weights[1]);
        });
    }

    /// Multiplies one register of a vector's weights. Widened, that has all lanes' weights for one
    /// `i16` of a step. Otherwise it has half the lanes' for the whole step.
    #[inline(always)]
    fn multiply<const HALF: usize>(&mut self, vector: usize, weights: int32x4_t) {
        unroll!(row < ROWS => {
            let (sums, operands) = (&mut self.tile[row][vector], self.operands[row]);
            // SAFETY: `self.simd` proves the instructions.
            unsafe {
                if const { FLOAT } {
                    fmla::<HALF>(&mut sums[HALF % 2], weights, operands);
                } else if const { DOT } {
                    sdot::<HALF>(&mut sums[HALF % 2], weights, operands);
                } else {
                    smlal::<HALF>(&mut sums[0], weights, operands);
                    smlal2::<HALF>(&mut sums[1], weights, operands);
                }
            }
        });
    }
}
