//! The three transforms along one axis, for a tile of 1, 2 or 4 outputs.
//!
//! A tile of one is an axis of one tap. The others have three taps, and evaluate polynomials at 0, at
//! one or two points with their negatives, and at infinity.

use crate::simd::Simd;

/// The most inputs that a tile has along an axis.
pub(super) const MOST: usize = 6;

/// The inputs of a tile of so many outputs, which are also its products.
pub(super) const fn span(tile: usize) -> usize {
    if tile == 1 { 1 } else { tile + 2 }
}

pub(super) const fn taps(tile: usize) -> usize {
    span(tile) + 1 - tile
}

/// What the outputs of integers come out multiplied by, since they cannot be divided on the way.
pub(super) const fn gain(tile: usize) -> u32 {
    if tile == 4 { 24 } else { tile as u32 }
}

/// The high bits of a sum of integers that the gains of both axes push out.
pub(super) const fn lost_bits(tile: [usize; 2]) -> u32 {
    (gain(tile[0]) * gain(tile[1])).trailing_zeros()
}

#[inline(always)]
pub(super) fn splat_short<S: Simd>(simd: S, number: i32) -> S::V {
    simd.splat((number as u32 & 0xffff) * 0x0001_0001)
}

/// Arithmetic on vectors of floats, or else of integers of `BITS` bits, which wrap.
#[derive(Clone, Copy)]
pub(super) struct Numbers<S, const FLOAT: bool, const BITS: u32>(pub S);

impl<S: Simd, const FLOAT: bool, const BITS: u32> Numbers<S, FLOAT, BITS> {
    /// The points of a tile of four. Those of floats have about a third of the error of 1 and 2.
    const A: f64 = if FLOAT { 0.625 } else { 1.0 };
    const B: f64 = if FLOAT { 1.5 } else { 2.0 };

    #[inline(always)]
    fn add(self, a: S::V, b: S::V) -> S::V {
        if !FLOAT && BITS == 16 { self.0.add_i16(a, b) } else { self.0.add::<FLOAT>(a, b) }
    }

    #[inline(always)]
    fn sub(self, a: S::V, b: S::V) -> S::V {
        match BITS {
            _ if FLOAT => self.0.sub_f32(a, b),
            16 => self.0.sub_i16(a, b),
            _ => self.0.sub_i32(a, b),
        }
    }

    /// Factors are constants, which the compiler turns into shifts where it can.
    #[inline(always)]
    fn times(self, factor: f64, a: S::V) -> S::V {
        let (simd, whole) = (self.0, factor.round() as i32 as u32);
        match BITS {
            _ if FLOAT => simd.mul_f32(a, simd.splat((factor as f32).to_bits())),
            16 => simd.mul_i16(a, splat_short(simd, whole as i32)),
            _ => simd.mul_i32(a, simd.splat(whole)),
        }
    }

    /// `sum + factor * a`.
    #[inline(always)]
    fn plus(self, sum: S::V, factor: f64, a: S::V) -> S::V {
        if FLOAT {
            self.0.mul_add(a, self.0.splat((factor as f32).to_bits()), sum)
        } else if factor < 0.0 {
            self.sub(sum, self.times(-factor, a))
        } else {
            self.add(sum, self.times(factor, a))
        }
    }

    /// Transforms inputs. Integers grow by up to 10 times.
    #[inline(always)]
    pub fn inputs<const TILE: usize>(self, d: [S::V; MOST]) -> [S::V; MOST] {
        let (a, b, aa, bb) = (Self::A, Self::B, Self::A * Self::A, Self::B * Self::B);
        match TILE {
            1 => d,
            2 => [
                self.sub(d[0], d[2]),
                self.add(d[1], d[2]),
                self.sub(d[2], d[1]),
                self.sub(d[3], d[1]),
                d[4],
                d[5],
            ],
            _ => {
                let (even_a, odd_a) = (self.plus(d[4], -bb, d[2]), self.plus(d[3], -bb, d[1]));
                let (even_b, odd_b) = (self.plus(d[4], -aa, d[2]), self.plus(d[3], -aa, d[1]));
                [
                    self.plus(self.plus(d[4], -(aa + bb), d[2]), aa * bb, d[0]),
                    self.plus(even_a, a, odd_a),
                    self.plus(even_a, -a, odd_a),
                    self.plus(even_b, b, odd_b),
                    self.plus(even_b, -b, odd_b),
                    self.plus(self.plus(d[5], -(aa + bb), d[3]), aa * bb, d[1]),
                ]
            }
        }
    }

    /// Transforms weights. Integers grow by up to 7 times.
    #[inline(always)]
    pub fn weights<const TILE: usize>(self, g: [S::V; 3]) -> [S::V; MOST] {
        let (a, b) = (if TILE == 2 { 1.0 } else { Self::A }, Self::B);
        let (even_a, even_b) = (self.plus(g[0], a * a, g[2]), self.plus(g[0], b * b, g[2]));
        let fourth = if TILE == 2 { g[2] } else { self.plus(even_b, b, g[1]) };
        [
            g[0],
            self.plus(even_a, a, g[1]),
            self.plus(even_a, -a, g[1]),
            fourth,
            self.plus(even_b, -b, g[1]),
            g[2],
        ]
    }

    /// Transforms products into outputs.
    #[inline(always)]
    pub fn outputs<const TILE: usize>(self, m: [S::V; MOST]) -> [S::V; 4] {
        let (a, b, aa, bb) = (Self::A, Self::B, Self::A * Self::A, Self::B * Self::B);
        let gain = if FLOAT { 1.0 } else { gain(TILE).into() };
        let (even_a, odd_a) = (self.add(m[1], m[2]), self.sub(m[1], m[2]));
        let (even_b, odd_b) = (self.add(m[3], m[4]), self.sub(m[3], m[4]));
        let (of_a, of_b) = (gain / (2.0 * aa * (aa - bb)), gain / (2.0 * bb * (bb - aa)));
        match TILE {
            1 => [m[0]; 4],
            2 => {
                let first = self.plus(self.times(gain, m[0]), gain / 2.0, even_a);
                [first, self.plus(self.times(gain, m[3]), gain / 2.0, odd_a), first, first]
            }
            _ => [
                self.plus(
                    self.plus(self.times(of_b, even_b), of_a, even_a),
                    gain / (aa * bb),
                    m[0],
                ),
                self.plus(self.times(of_b * b, odd_b), of_a * a, odd_a),
                self.plus(self.times(of_b * bb, even_b), of_a * aa, even_a),
                self.plus(
                    self.plus(self.times(gain, m[5]), of_b * bb * b, odd_b),
                    of_a * aa * a,
                    odd_a,
                ),
            ],
        }
    }
}
