//! Arithmetic on the values that tensors stand for: what the CPU device does besides convolutions.
//!
//! Each loop is written once, for `f32`. A [`Format`] reads quantized codes into a block of floats
//! that stays in the first-level cache, and rounds the block back. Nothing here lets the vector
//! width decide the order of a sum, and nothing that becomes codes fuses a multiply with an add, so
//! every instruction set gives the same integers. Closures in loops are `move`: what one borrows
//! might be changed by the loop's stores, for all the compiler knows, and then it does not vectorize.
//!
//! Tensors are bytes that are aligned for their elements, and outputs are not empty. Callers
//! validate: a parameter that does not fit the buffers panics.

mod binary;
mod broadcast;
mod byte_pairs;
mod columns;
mod detection;
mod exponential;
mod format;
mod formula;
mod logic;
mod normalize;
mod reduce;
mod resize;
mod search;
mod suppress;
mod unary;
mod window;

use std::mem::MaybeUninit;

pub use binary::Binary;
pub use broadcast::Broadcast;
pub use byte_pairs::BytePairs;
pub use detection::{Corners, Detection, Detector, Suppression, descending_key};
pub use format::{Destination, Format, Integers, Source, Storage};
pub use formula::{Condition, Formula, Tensors, Term, Terms, Value};
pub use logic::Stretched;
pub use normalize::{Normalization, Rows};
pub use reduce::{Fold, Reduce};
pub use resize::{Bilinear, Blend};
pub use search::{Ordered, Search};
pub use suppress::Suppressor;
pub use unary::{FloatFunction, Unary};
pub use window::{Pooling, Windows};

use crate::isa::Isa;
use crate::pool::{Pool, SharedMut, part};

/// The values that are worked on at a time.
const BLOCK: usize = 1024;

/// The fewest elements of a simple loop that are worth handing to another thread.
const LEAST: usize = 16 * 1024;

/// Adding this to a float below 2^22 rounds it to a whole number, which then stands in the low bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// The instruction set and the threads that the loops run on.
#[derive(Clone, Debug)]
pub struct Engine {
    /// The instruction set.
    pub isa: Isa,
    /// The threads.
    pub pool: Pool,
}

/// What the results of a function become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Codes, which must be the same on every instruction set.
    Codes,
    /// Floats, whose last bits may differ. They get the faster forms.
    Floats,
}

impl Purpose {
    /// Of the values that are written in `format`.
    pub fn of(format: Format) -> Self {
        if format.storage == Storage::F32 { Self::Floats } else { Self::Codes }
    }

    /// Whether a product and a sum are rounded once. Plain Rust may have to call a function for that.
    fn fuses_on(self, isa: Isa) -> bool {
        self == Self::Floats && isa != Isa::SCALAR
    }
}

/// A job of equal lines, such as the rows of an image, for which each thread needs some floats.
#[derive(Clone, Copy, Debug)]
struct Lines {
    count: usize,
    /// Roughly the elements that one line touches.
    work: usize,
    floats: usize,
}

impl Lines {
    fn parts(self, engine: &Engine) -> usize {
        let worthwhile = self.count.saturating_mul(self.work) / LEAST;
        engine.pool.threads().min(self.count).min(worthwhile).max(1)
    }

    /// Whole cache lines, so that threads do not share one.
    fn floats_per_part(self) -> usize {
        self.floats.next_multiple_of(32)
    }

    fn scratch_len(self, engine: &Engine) -> usize {
        (self.parts(engine) * size_of::<f32>()).saturating_mul(self.floats_per_part())
    }

    /// Calls `body(first line, those lines of the output, floats)` for each thread's share.
    fn run(self, engine: &Engine, output: &mut [u8], scratch: &mut [u8], body: &LinesBody) {
        let line = output.len() / self.count;
        self.run_on(engine, (output, line), scratch, body);
    }

    /// As [`Self::run`], for lines of `line` bytes of which the last may be shorter.
    #[inline(always)]
    fn run_on(
        self,
        engine: &Engine,
        (output, line): (&mut [u8], usize),
        scratch: &mut [u8],
        body: &LinesBody,
    ) {
        let (parts, each, len) = (self.parts(engine), self.floats_per_part(), output.len());
        let floats = &mut elements_mut::<f32>(scratch)[..parts * each];
        if parts == 1 {
            return body(0, output, floats);
        }
        let floats = SharedMut::new(floats);
        let output = SharedMut::new(output);
        engine.pool.run(parts, &|index, _| {
            let lines = part(self.count, parts, index);
            // SAFETY: the parts lie within both slices and do not overlap, and each has one task.
            let (output, floats) = unsafe {
                (
                    output.slice(lines.start * line..len.min(lines.end * line)),
                    floats.slice(index * each..(index + 1) * each),
                )
            };
            body(lines.start, output, floats);
        });
    }
}

type LinesBody<'a> = dyn Fn(usize, &mut [u8], &mut [f32]) + Sync + 'a;

/// Room on the stack that starts on a cache line.
#[repr(align(64))]
struct Block<T>([MaybeUninit<T>; BLOCK]);

impl<T: bytemuck::Pod> Block<T> {
    #[inline(always)]
    fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; _])
    }

    /// `len` zeros, or a whole block of them if that is less. Clearing all of the room would take longer than a small job does.
    fn up_to(&mut self, len: usize) -> &mut [T] {
        let room = &mut self.0[..len.min(BLOCK)];
        room.fill(MaybeUninit::new(T::zeroed()));
        // SAFETY: every element has just been written, and `MaybeUninit<T>` has the layout of `T`.
        unsafe { std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), room.len()) }
    }
}

/// Bytes as elements. An empty slice need not be aligned.
fn elements<T: bytemuck::Pod>(bytes: &[u8]) -> &[T] {
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}

fn elements_mut<T: bytemuck::Pod>(bytes: &mut [u8]) -> &mut [T] {
    if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
}

/// Sets each element of `target` from its partner in `source`.
#[inline(always)]
fn map<A: Copy, B>(source: &[A], target: &mut [B], function: impl Fn(A) -> B) {
    for (new, &old) in target.iter_mut().zip(source) {
        *new = function(old);
    }
}

/// Folds each element of `source` into its partner in `target`.
#[inline(always)]
fn accumulate<A: Copy, B: Copy>(source: &[A], target: &mut [B], function: impl Fn(B, A) -> B) {
    for (total, &value) in target.iter_mut().zip(source) {
        *total = function(*total, value);
    }
}

/// Folds `values` in an order that vectorizes and that is the same on every instruction set.
#[inline(always)]
fn fold<A: Copy, B: Copy>(
    values: &[A],
    identity: B,
    lift: impl Fn(A) -> B,
    merge: impl Fn(B, B) -> B,
) -> B {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut total = identity;
    if !chunks.is_empty() {
        let mut lanes = [identity; 8];
        for chunk in chunks {
            accumulate(chunk, &mut lanes, |lane, value| merge(lane, lift(value)));
        }
        if chunks.len() > 1 {
            // Or else the loop gets vectors as narrow as the steps below.
            lanes = std::hint::black_box(lanes);
        }
        let [a, b, c, d] = std::array::from_fn(|lane| merge(lanes[lane], lanes[lane + 4]));
        total = merge(merge(a, c), merge(b, d));
    }
    rest.iter().fold(total, |total, &value| merge(total, lift(value)))
}

/// The largest value that is a number.
#[inline(always)]
fn largest(values: &[f32]) -> f32 {
    fold(values, f32::NEG_INFINITY, |x| x, larger)
}

/// The larger of the two, in one instruction. `kept` stays if either is NaN.
/// Not for totals in memory: there it becomes a masked store, which is slow on AVX2.
#[inline(always)]
fn larger(kept: f32, other: f32) -> f32 {
    if other > kept { other } else { kept }
}

/// The smaller of the two; see [`larger`].
#[inline(always)]
fn smaller(kept: f32, other: f32) -> f32 {
    if other < kept { other } else { kept }
}
