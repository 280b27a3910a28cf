//! The vector operations in plain Rust, for any CPU.

use std::array::from_fn;

use bytemuck::cast;

use super::{Format, Simd, SparseCosts};
use crate::quant8::mul_q15;

#[derive(Clone, Copy)]
pub(crate) struct Portable;

type V = [i32; 4];

#[inline(always)]
fn floats<const N: usize>(vectors: [V; N], lane: impl Fn([f32; N]) -> f32) -> V {
    from_fn(|i| cast(lane(from_fn(|vector| cast(vectors[vector][i])))))
}

#[inline(always)]
fn shorts(a: V, b: V, lane: impl Fn(i16, i16) -> i16) -> V {
    let (a, b): ([i16; 8], [i16; 8]) = (cast(a), cast(b));
    cast::<[i16; 8], V>(from_fn(|i| lane(a[i], b[i])))
}

impl Simd for Portable {
    type V = V;
    const FORMAT: Format = Format {
        lanes: 4,
        tile_vectors: 2,
        widens: true,
        planar: false,
        signed: false,
        zips: false,
        crosses: false,
        sparse: SparseCosts::USUAL,
    };

    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(self, bits: u32) -> V {
        [bits as i32; 4]
    }

    #[inline(always)]
    fn and(self, a: V, b: V) -> V {
        from_fn(|i| a[i] & b[i])
    }

    #[inline(always)]
    fn xor(self, a: V, b: V) -> V {
        from_fn(|i| a[i] ^ b[i])
    }

    #[inline(always)]
    fn add_i16(self, a: V, b: V) -> V {
        shorts(a, b, i16::wrapping_add)
    }

    #[inline(always)]
    fn sub_i16(self, a: V, b: V) -> V {
        shorts(a, b, i16::wrapping_sub)
    }

    #[inline(always)]
    fn mul_i16(self, a: V, b: V) -> V {
        shorts(a, b, i16::wrapping_mul)
    }

    #[inline(always)]
    fn mul_q15(self, a: V, b: V) -> V {
        shorts(a, b, |a, b| mul_q15(a.into(), b.into()) as i16)
    }

    #[inline(always)]
    fn add_i32(self, a: V, b: V) -> V {
        from_fn(|i| a[i].wrapping_add(b[i]))
    }

    #[inline(always)]
    fn sub_i32(self, a: V, b: V) -> V {
        from_fn(|i| a[i].wrapping_sub(b[i]))
    }

    #[inline(always)]
    fn mul_i32(self, a: V, b: V) -> V {
        from_fn(|i| a[i].wrapping_mul(b[i]))
    }

    #[inline(always)]
    fn dot(self, sums: V, activations: V, weights: V) -> V {
        let (a, b): ([i16; 8], [i16; 8]) = (cast(activations), cast(weights));
        let product = |i: usize| i32::from(a[i]) * i32::from(b[i]);
        self.add_i32(sums, from_fn(|i| product(2 * i).wrapping_add(product(2 * i + 1))))
    }

    #[inline(always)]
    fn shift_left(self, a: V, bits: u32) -> V {
        a.map(|lane| lane << bits)
    }

    #[inline(always)]
    fn shift_right(self, a: V, bits: u32) -> V {
        a.map(|lane| lane >> bits)
    }

    #[inline(always)]
    fn scale_i32(self, a: V, multipliers: V) -> V {
        from_fn(|i| ((i64::from(a[i]) * i64::from(multipliers[i]) + (1 << 30)) >> 31) as i32)
    }

    #[inline(always)]
    fn narrow(self, codes: [V; 4]) -> V {
        cast(cast::<_, [i32; 16]>(codes).map(|code| code.clamp(0, 255) as u8))
    }

    #[inline(always)]
    fn max_u8(self, a: V, b: V) -> V {
        let (a, b): ([u8; 16], [u8; 16]) = (cast(a), cast(b));
        cast::<[u8; 16], V>(from_fn(|i| a[i].max(b[i])))
    }

    #[inline(always)]
    unsafe fn interleave(self, lines: [V; 4], target: *mut u8) {
        let lines: [[u8; 16]; 4] = cast(lines);
        let operands: [V; 4] = cast::<[u16; 32], _>(from_fn(|i| lines[i % 2][i / 2].into()));
        // SAFETY: the caller's promise.
        unsafe { self.store_all(target, operands) }
    }

    #[inline(always)]
    fn to_f32(self, a: V) -> V {
        cast(a.map(|lane| lane as f32))
    }

    #[inline(always)]
    fn to_i32(self, a: V) -> V {
        cast::<V, [f32; 4]>(a).map(|lane| lane.round_ties_even() as i32)
    }

    #[inline(always)]
    fn add_f32(self, a: V, b: V) -> V {
        floats([a, b], |[a, b]| a + b)
    }

    #[inline(always)]
    fn sub_f32(self, a: V, b: V) -> V {
        floats([a, b], |[a, b]| a - b)
    }

    #[inline(always)]
    fn mul_f32(self, a: V, b: V) -> V {
        floats([a, b], |[a, b]| a * b)
    }

    #[inline(always)]
    fn fused(self, a: V, b: V, c: V) -> V {
        floats([a, b, c], |[a, b, c]| a.mul_add(b, c))
    }

    #[inline(always)]
    fn mul_add(self, a: V, b: V, c: V) -> V {
        floats([a, b, c], |[a, b, c]| a * b + c)
    }

    #[inline(always)]
    fn at_least(self, a: V, low: V) -> V {
        floats([a, low], |[a, low]| if a < low { low } else { a })
    }

    #[inline(always)]
    fn at_most(self, a: V, high: V) -> V {
        floats([a, high], |[a, high]| if a > high { high } else { a })
    }

    #[inline(always)]
    unsafe fn load_weights(self, source: *const u8) -> V {
        // SAFETY: the caller's promise.
        cast(unsafe { source.cast::<[i8; 8]>().read() }.map(i16::from))
    }

    #[inline(always)]
    fn sum_lanes<const FLOAT: bool>(self, vectors: [V; 4]) -> V {
        let [a, b, c, d] = from_fn(|lane| vectors.map(|vector| vector[lane]));
        self.add::<FLOAT>(self.add::<FLOAT>(a, b), self.add::<FLOAT>(c, d))
    }

    #[inline(always)]
    unsafe fn load_columns(self, source: *const u8, pitch: usize) -> [V; 8] {
        // SAFETY: the caller's promise.
        let word = |row: usize, column: usize| unsafe {
            source.add(row * pitch + 4 * column).cast::<i32>().read_unaligned()
        };
        from_fn(|column| from_fn(|row| word(row, column)))
    }
}
