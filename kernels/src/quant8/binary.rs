//! Element-wise arithmetic on two tensors, with broadcasting.

use super::fixed::{mul_q15, saturate_u8};
use super::{Extreme, Linear};
use crate::broadcast::Operands;
use crate::isa::Isa;

/// Two tensors of codes, and the instruction set that computes on them.
#[derive(Clone, Copy, Debug)]
pub struct CodePairs<'a> {
    isa: Isa,
    operands: Operands<'a, u8>,
}

/// `(a * a_gain + b * b_gain + bias) >> shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sum {
    /// Multiplies the first code.
    pub a_gain: i16,
    /// Multiplies the second code.
    pub b_gain: i16,
    /// Holds the zero codes and the rounding.
    pub bias: i32,
    /// The bits that are dropped.
    pub shift: u32,
}

/// `(a - a_zero) * (b - b_zero)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    /// The first operand's zero code.
    pub a_zero: u8,
    /// The second operand's zero code.
    pub b_zero: u8,
}

impl Sum {
    #[inline(always)]
    fn of(self, a: u8, b: u8) -> i32 {
        (i32::from(a) * i32::from(self.a_gain) + i32::from(b) * i32::from(self.b_gain) + self.bias)
            >> self.shift
    }
}

impl Product {
    #[inline(always)]
    fn of(self, a: u8, b: u8) -> i32 {
        let centred = |code: u8, zero: u8| i32::from(i16::from(code) - i16::from(zero));
        centred(a, self.a_zero) * centred(b, self.b_zero)
    }
}

impl<'a> CodePairs<'a> {
    /// Computes on `operands` with `isa`.
    pub fn new(isa: Isa, operands: Operands<'a, u8>) -> Self {
        Self { isa, operands }
    }

    /// Writes saturated sums.
    pub fn add(&self, sum: Sum, out: &mut [u8]) {
        self.map(
            out,
            #[inline(always)]
            move |a, b| saturate_u8(sum.of(a, b)),
        );
    }

    /// Writes 32-bit sums.
    pub fn add_wide(&self, sum: Sum, out: &mut [i32]) {
        self.map(
            out,
            #[inline(always)]
            move |a, b| sum.of(a, b),
        );
    }

    /// Writes 32-bit sums that are worked out in floating point, from codes less their zeros.
    pub fn add_wide_float(&self, zeros: [u8; 2], gains: [f32; 2], out: &mut [i32]) {
        let centred = move |code: u8, side: usize| f32::from(code) - f32::from(zeros[side]);
        self.map(
            out,
            #[inline(always)]
            move |a, b| (centred(a, 0).mul_add(gains[0], centred(b, 1) * gains[1]) + 0.5) as i32,
        );
    }

    /// The lowest and the highest sum.
    pub fn sum_extent(&self, sum: Sum) -> (i32, i32) {
        self.extent(
            #[inline(always)]
            move |a, b| sum.of(a, b),
        )
    }

    /// Writes products less `centre`, multiplied by `gain / 2^15` and then put through `last`.
    pub fn multiply(&self, product: Product, centre: i32, gain: i16, last: Linear, out: &mut [u8]) {
        self.map(
            out,
            #[inline(always)]
            move |a, b| {
                let centred = (product.of(a, b) - centre) as i16;
                last.of_wide(mul_q15(centred.into(), gain.into()))
            },
        );
    }

    /// Writes products put through `scale`.
    pub fn multiply_scaled(&self, product: Product, scale: Linear, out: &mut [u8]) {
        self.map(
            out,
            #[inline(always)]
            move |a, b| scale.of_wide(product.of(a, b)),
        );
    }

    /// Writes products times 128.
    pub fn multiply_wide(&self, product: Product, out: &mut [i32]) {
        self.map(
            out,
            #[inline(always)]
            move |a, b| product.of(a, b) * 128,
        );
    }

    /// The lowest and the highest product.
    pub fn product_extent(&self, product: Product) -> (i32, i32) {
        self.extent(
            #[inline(always)]
            move |a, b| product.of(a, b),
        )
    }

    /// Writes the lower or the higher of two codes, each rescaled first.
    pub fn select(&self, extreme: Extreme, [a_map, b_map]: [Linear; 2], out: &mut [u8]) {
        let flip = extreme.flip();
        self.map(
            out,
            #[inline(always)]
            move |a, b| (a_map.of(a) ^ flip).max(b_map.of(b) ^ flip) ^ flip,
        );
    }

    #[inline(always)]
    fn map<T>(&self, out: &mut [T], f: impl Fn(u8, u8) -> T) {
        self.isa.vectorize(
            #[inline(always)]
            move || self.operands.map(out, f),
        );
    }

    #[inline(always)]
    fn extent(&self, f: impl Fn(u8, u8) -> i32) -> (i32, i32) {
        self.isa.vectorize(
            #[inline(always)]
            move || self.operands.extent(f),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quant8::Shape;
    use crate::testing::codes;

    /// The code of a tensor that an element of the result reads.
    fn broadcast(codes: &[u8], shape: Shape, full: Shape, mut index: usize) -> i32 {
        let (mut at, mut stride) = (0, 1);
        for axis in (0..4).rev() {
            at += index % full[axis] % shape[axis] * stride;
            stride *= shape[axis];
            index /= full[axis];
        }
        codes[at].into()
    }

    #[test]
    fn every_broadcast_pairs_the_right_codes_on_every_path() {
        let mut rng = fastrand::Rng::with_seed(1);
        for pattern in 0..256 {
            let sizes = [2, 3, 9, rng.usize(2..80)];
            let shape = |bits: usize| [0, 1, 2, 3].map(|i| [1, sizes[i]][bits >> i & 1]);
            let (a_shape, b_shape) = (shape(pattern), shape(pattern >> 4));
            let full = shape(pattern | pattern >> 4);
            let [a, b] = [a_shape, b_shape].map(|shape| codes(&mut rng, shape.iter().product()));
            let pairs = (0..full.iter().product())
                .map(|i| (broadcast(&a, a_shape, full, i), broadcast(&b, b_shape, full, i)));
            let sums: Vec<_> = pairs.clone().map(|(a, b)| (a * 9000 - b * 700 + 5) >> 13).collect();
            let products: Vec<_> = pairs.map(|(a, b)| (a - 3) * (b - 250) * 128).collect();
            let sum = Sum { a_gain: 9000, b_gain: -700, bias: 5, shift: 13 };
            for isa in Isa::available() {
                let operands = CodePairs::new(isa, Operands::new([&a, &b], [a_shape, b_shape]));
                let (mut narrow, mut wide) = (vec![0; sums.len()], vec![0; sums.len()]);
                operands.add(sum, &mut narrow);
                assert!(narrow.into_iter().eq(sums.iter().copied().map(saturate_u8)));
                assert_eq!(operands.sum_extent(sum).1, *sums.iter().max().unwrap());
                operands.multiply_wide(Product { a_zero: 3, b_zero: 250 }, &mut wide);
                assert_eq!(wide, products);
            }
        }
    }
}
