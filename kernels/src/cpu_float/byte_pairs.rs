//! Functions of two tensors of 8-bit codes, in one pass from bytes to bytes.
//!
//! The arithmetic is that of a [`Formula`](super::Formula), to the bit. Four codes stay in one 32-bit lane and
//! take turns, so that nothing moves between lanes.

use bytemuck::cast_slice_mut;

use super::binary::PairLoop;
use super::format::Rounding;
use super::{BLOCK, Binary, Broadcast, Engine, Format, Lines, ROUNDER, Storage};

/// The bytes of the widest vector.
const CHUNK: usize = 64;

/// The codes that are worked on at a time, where a side repeats.
const BYTE_BLOCK: usize = 4 * BLOCK;

/// Up to this scale no value overflows, so none is NaN.
const LARGEST_SCALE: f32 = 1e15;

/// How the bytes of a side become values.
#[derive(Clone, Copy, Debug)]
struct Decoding {
    /// Makes the four codes of a word unsigned.
    flip: u32,
    zero_point: i32,
    scale: f32,
}

impl Decoding {
    fn new(format: Format) -> Option<Self> {
        let (flip, Format { scale, zero_point, .. }) = unsigned(format)?;
        (scale <= LARGEST_SCALE).then_some(Self { flip, zero_point, scale })
    }

    #[inline(always)]
    fn value<const BYTE: u32>(self, word: u32) -> f32 {
        let code = ((word ^ self.flip) >> (8 * BYTE)) & 0xff;
        (code as i32).wrapping_sub(self.zero_point) as f32 * self.scale
    }
}

/// What flips a word of 8-bit codes to unsigned ones, and their format.
fn unsigned(format: Format) -> Option<(u32, Format)> {
    let (flip, format) = format.unsigned();
    (format.storage == Storage::U8).then_some((u32::from_le_bytes([flip as u8; 4]), format))
}

/// A function of two tensors of 8-bit codes, which are broadcast to the output's shape.
#[derive(Clone, Debug)]
pub struct BytePairs {
    function: Binary,
    broadcasts: [Broadcast; 2],
    coding: Coding,
    /// The bytes of each side's buffer.
    buffers: [usize; 2],
    lines: Lines,
}

#[derive(Clone, Copy, Debug)]
struct Coding {
    sides: [Decoding; 2],
    rounding: Rounding,
    /// Takes the rounder's bits out of a word of results, and gives them their sign.
    flip: u32,
}

impl BytePairs {
    /// For an output of `len` codes in `format`. `None` if the job needs a formula.
    pub fn new(
        function: Binary,
        [a, b]: &[(Format, Broadcast); 2],
        len: usize,
        format: Format,
    ) -> Option<Self> {
        let (flip, format) = unsigned(format).filter(|_| function.is_plain())?;
        let coding = Coding {
            sides: [Decoding::new(a.0)?, Decoding::new(b.0)?],
            rounding: format.rounding(),
            flip: flip ^ ROUNDER.to_bits() ^ (ROUNDER.to_bits() << 8),
        };
        let broadcasts = [a.1.clone(), b.1.clone()];
        let buffers = broadcasts.each_ref().map(|broadcast| {
            if broadcast.is_dense() { 0 } else { broadcast.buffer_len(BYTE_BLOCK).min(len) }
        });
        let floats = (buffers[0] + buffers[1]).div_ceil(size_of::<f32>());
        let lines = Lines { count: len.div_ceil(BYTE_BLOCK), work: BYTE_BLOCK, floats };
        Some(Self { function, broadcasts, coding, buffers, lines })
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self, engine: &Engine) -> usize {
        self.lines.scratch_len(engine)
    }

    /// Computes the output.
    pub fn run(&self, engine: &Engine, sides: [&[u8]; 2], output: &mut [u8], scratch: &mut [u8]) {
        self.lines.run_on(engine, (output, BYTE_BLOCK), scratch, &|first, output, floats| {
            let (left, right) = cast_slice_mut::<f32, u8>(floats).split_at_mut(self.buffers[0]);
            let right = &mut right[..self.buffers[1]];
            for (index, results) in output.chunks_mut(BYTE_BLOCK).enumerate() {
                let start = (first + index) * BYTE_BLOCK;
                let read = |side: usize, buffer| {
                    let (broadcast, range) = (&self.broadcasts[side], start..start + results.len());
                    if broadcast.is_dense() {
                        return &sides[side][range];
                    }
                    broadcast.read(range, index == 0, buffer, |start, buffer| {
                        broadcast.gather(sides[side], start, buffer);
                    })
                };
                self.combine(engine, [read(0, &mut *left), read(1, &mut *right)], results);
            }
        });
    }

    fn combine(&self, engine: &Engine, sides: [&[u8]; 2], results: &mut [u8]) {
        if results.len() < CHUNK {
            let ([mut a, mut b, mut padded], len) = ([[0; CHUNK]; 3], results.len());
            a[..len].copy_from_slice(sides[0]);
            b[..len].copy_from_slice(sides[1]);
            self.combine(engine, [&a, &b], &mut padded);
            return results.copy_from_slice(&padded[..len]);
        }
        let (function, coding) = (self.function, self.coding);
        engine.isa.vectorize(
            #[inline(always)]
            move || function.plain(Chunks { coding, sides, results }),
        );
    }
}

/// The loop over at least [`CHUNK`] codes. The last chunk may overlap the one before it.
struct Chunks<'a> {
    coding: Coding,
    sides: [&'a [u8]; 2],
    results: &'a mut [u8],
}

impl PairLoop for Chunks<'_> {
    #[inline(always)]
    fn run(self, function: impl Fn(f32, f32) -> f32 + Copy) {
        let Self { coding, sides: [a, b], results } = self;
        let len = results.len();
        for start in (0..len).step_by(CHUNK) {
            let start = start.min(len - CHUNK);
            let [a, b] = [&a[start..][..CHUNK], &b[start..][..CHUNK]];
            coding.words(a, b, &mut results[start..][..CHUNK], function);
        }
    }
}

impl Coding {
    #[inline(always)]
    fn words(self, a: &[u8], b: &[u8], results: &mut [u8], f: impl Fn(f32, f32) -> f32 + Copy) {
        let pairs = a.as_chunks().0.iter().zip(b.as_chunks().0);
        for (result, (&a, &b)) in results.as_chunks_mut().0.iter_mut().zip(pairs) {
            let words = [u32::from_le_bytes(a), u32::from_le_bytes(b)];
            let low = self.code::<0>(words, f) ^ self.code::<1>(words, f);
            let high = self.code::<2>(words, f) ^ self.code::<3>(words, f);
            *result = (low ^ high ^ self.flip).to_le_bytes();
        }
    }

    /// One result in its place within a word, below the rounder's bits.
    #[inline(always)]
    fn code<const BYTE: u32>(self, [a, b]: [u32; 2], function: impl Fn(f32, f32) -> f32) -> u32 {
        let value = function(self.sides[0].value::<BYTE>(a), self.sides[1].value::<BYTE>(b));
        self.rounding.bits(value) << (8 * BYTE)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Term, Terms};
    use super::*;
    use crate::{AlignedBytes, Isa, Pool};

    #[test]
    fn every_pair_of_codes_gives_the_byte_that_a_formula_gives() {
        use Binary::*;
        let mut rng = fastrand::Rng::with_seed(1);
        let codes = Vec::from_iter(0..=u8::MAX);
        for function in [Add, Maximum, Minimum, Mul, Prelu, SquaredDifference, Sub].repeat(6) {
            // Scales that are powers of two make ties.
            let makes_ties = rng.bool();
            let [a, b, mut to] = [(); 3].map(|()| {
                let (storage, lowest) = [(Storage::U8, 0), (Storage::I8, -128)][rng.usize(..2)];
                let scale = if makes_ties { 0.5_f32.powi(rng.i32(2..5)) } else { 0.1 * rng.f32() };
                Format::new(storage, scale, lowest + rng.i32(0..256))
            });
            to.clamp = if rng.bool() { [-1.0, 6.0] } else { to.clamp };
            let len = 256 * 256;
            let sides = [(a, [256, 1]), (b, [1, 256])]
                .map(|(format, shape)| (format, Broadcast::new(&shape, &[256, 256])));
            let pairs = BytePairs::new(function, &sides, len, to).unwrap();
            let mut terms = Terms::default();
            let inputs = sides.map(|(format, at)| terms.push(Term::Input(0, format, at)));
            terms.push(Term::Binary(function, inputs));
            let formula = terms.finish(len, to);
            let (mut expected, mut found) = (vec![0; len], vec![0; len]);
            for engine in Isa::available().map(|isa| Engine { isa, pool: Pool::SINGLE }) {
                let most = formula.scratch_len(&engine).max(pairs.scratch_len(&engine));
                let scratch = &mut AlignedBytes::zeroed(most).unwrap();
                formula.run(&engine, &|_| &codes, &mut expected, scratch);
                pairs.run(&engine, [&codes; 2], &mut found, scratch);
                assert!(found == expected, "{function:?} of {a:?} and {b:?} to {to:?}");
            }
        }
    }
}
