//! Functions of two tensors, either of which may be broadcast.

use std::ops::Add;

use super::{
    BLOCK, Block, Broadcast, Destination, Engine, Integers, LEAST, Source, Storage, elements,
};
use crate::isa::Isa;

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// The angle of the point whose ordinate is `a` and whose abscissa is `b`. Integers round towards zero.
    Atan2,
    /// The bits that differ. Floats are cut to integers.
    BitwiseXor,
    /// `a / b`. Integers round towards zero, and a divisor of 0 gives 0.
    Div,
    /// `floor(a / b)`, of a quotient in double precision. For integers a divisor of 0 gives 0.
    FloorDiv,
    /// The remainder with the sign of `b`. For integers a divisor of 0 gives 0.
    FloorMod,
    /// The larger.
    Maximum,
    /// The smaller.
    Minimum,
    /// `a * b`.
    Mul,
    /// `a` to the power of `b`. Integers round towards zero, and 0 to a negative power gives 0.
    Pow,
    /// `a * b` where `a` is negative, else `a`.
    Prelu,
    /// `a >> b`, where a negative `b` counts as 0. Floats are cut to integers.
    RightShift,
    /// `(a - b) * (a - b)`.
    SquaredDifference,
    /// `a - b`.
    Sub,
}

#[inline(always)]
fn zip<T: Copy>([a, b]: [&[T]; 2], results: &mut [T], function: impl Fn(T, T) -> T) {
    for ((result, &a), &b) in results.iter_mut().zip(a).zip(b) {
        *result = function(a, b);
    }
}

/// A division's `remainder`, moved by one `divisor` if their signs differ.
#[inline(always)]
fn with_sign_of<T: Copy + Default + PartialOrd + Add<Output = T>>(divisor: T, remainder: T) -> T {
    let zero = T::default();
    let differs = remainder != zero && (remainder < zero) != (divisor < zero);
    if differs { remainder + divisor } else { remainder }
}

/// The standard library's takes an exponent of only 32 bits.
fn wrapping_power(base: i64, exponent: u64) -> i64 {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power: i64, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}

impl Binary {
    fn floats(self, isa: Isa, sides: [&[f32]; 2], results: &mut [f32]) {
        isa.vectorize(
            #[inline(always)]
            || match self {
                Self::Add => zip(sides, results, |a, b| a + b),
                Self::BitwiseXor | Self::RightShift => {
                    zip(sides, results, |a, b| self.integer(a as i64, b as i64) as f32)
                }
                Self::Atan2 => zip(sides, results, libm::atan2f),
                Self::Div => zip(sides, results, |a, b| a / b),
                Self::FloorDiv => {
                    zip(sides, results, |a, b| (f64::from(a) / f64::from(b)).floor() as f32)
                }
                Self::FloorMod => zip(sides, results, |a, b| with_sign_of(b, a % b)),
                Self::Maximum => zip(sides, results, f32::max),
                Self::Minimum => zip(sides, results, f32::min),
                Self::Mul => zip(sides, results, |a, b| a * b),
                Self::Pow => zip(sides, results, libm::powf),
                Self::Prelu => zip(sides, results, |a, b| if a < 0.0 { a * b } else { a }),
                Self::SquaredDifference => zip(sides, results, |a, b| (a - b) * (a - b)),
                Self::Sub => zip(sides, results, |a, b| a - b),
            },
        );
    }

    fn integer(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::BitwiseXor => a ^ b,
            Self::Atan2 => libm::atan2(a as f64, b as f64) as i64,
            Self::Div | Self::FloorDiv | Self::FloorMod if b == 0 => 0,
            Self::FloorDiv if (a < 0) != (b < 0) && a.wrapping_rem(b) != 0 => a / b - 1,
            Self::Div | Self::FloorDiv => a.wrapping_div(b),
            Self::FloorMod => with_sign_of(b, a.wrapping_rem(b)),
            Self::Maximum => a.max(b),
            Self::Minimum => a.min(b),
            Self::Pow if b < 0 && a.unsigned_abs() != 1 => 0,
            Self::Pow => wrapping_power(a, b.unsigned_abs()),
            Self::Prelu if a >= 0 => a,
            Self::Mul | Self::Prelu => a.wrapping_mul(b),
            Self::RightShift => a >> b.clamp(0, 63),
            Self::SquaredDifference => a.wrapping_sub(b).wrapping_pow(2),
            Self::Sub => a.wrapping_sub(b),
        }
    }
}

/// An operand, and how it is stretched to the output's shape. One that repeats has floats, or codes of up to 16 bits.
#[derive(Clone, Copy, Debug)]
pub struct Side<'a>(pub Source<'a>, pub &'a Broadcast);

impl<'a> Side<'a> {
    /// The period, if it is so short that one block can serve for all.
    fn short_period(self) -> Option<usize> {
        self.1.period().filter(|&period| period <= BLOCK)
    }

    /// The values for `buffer`'s worth of the output from `start` on. `buffer` holds the last
    /// block's, unless this is the `first`.
    fn read<'b>(self, isa: Isa, start: usize, first: bool, buffer: &'b mut [f32]) -> &'b [f32]
    where
        'a: 'b,
    {
        let Self(source @ Source(bytes, format), broadcast) = self;
        if broadcast.is_dense() {
            return source.read(isa, start, buffer);
        }
        if first || self.short_period().is_none() {
            if format.storage == Storage::F32 {
                broadcast.gather(elements(bytes), start, buffer);
            } else if format.size() == size_of::<u16>() {
                let codes = &mut Block::<u16>::new().0[..buffer.len()];
                broadcast.gather(elements(bytes), start, codes);
                Source(bytemuck::cast_slice(codes), format).load(isa, 0, buffer);
            } else {
                let codes = &mut Block::new().0[..buffer.len()];
                broadcast.gather(bytes, start, codes);
                Source(codes, format).load(isa, 0, buffer);
            }
        }
        buffer
    }
}

impl Engine {
    /// Applies `function` to the values of two tensors.
    pub fn binary(
        &self,
        function: Binary,
        [a, b]: [Side; 2],
        Destination(output, format): Destination,
    ) {
        // Of two periods one divides the other, so a block of whole periods suits both sides.
        let period = a.short_period().max(b.short_period()).unwrap_or(1);
        let (isa, block, size) = (self.isa, BLOCK / period * period, format.size());
        self.pool.split(output, block * size, LEAST * size, &|offset, part| {
            let (mut left, mut right, mut buffer) = (Block::new(), Block::new(), Block::new());
            for (index, bytes) in part.chunks_mut(block * size).enumerate() {
                let (start, len) = (offset / size + index * block, bytes.len() / size);
                let left = a.read(isa, start, index == 0, &mut left.0[..len]);
                let right = b.read(isa, start, index == 0, &mut right.0[..len]);
                format.write(isa, bytes, &mut buffer.0, |results| {
                    function.floats(isa, [left, right], results);
                });
            }
        });
    }
}

impl Integers {
    /// Applies `function` to the numbers of two tensors, and then `clamp`.
    pub fn binary(
        self,
        function: Binary,
        sides: [(&[u8], &Broadcast); 2],
        [low, high]: [i64; 2],
        output: &mut [u8],
    ) {
        let (mut left, mut right, mut results) = (Block::new(), Block::new(), Block::new());
        for (index, bytes) in output.chunks_mut(BLOCK * self.size()).enumerate() {
            let len = bytes.len() / self.size();
            for ((numbers, broadcast), buffer) in sides.into_iter().zip([&mut left, &mut right]) {
                broadcast.for_each_run(index * BLOCK, len, |run, position| {
                    let run = &mut buffer.0[run];
                    let distinct = if broadcast.repeats_innermost() { 1 } else { run.len() };
                    self.load(numbers, position, &mut run[..distinct]);
                    let first = run[0];
                    run[distinct..].fill(first);
                });
            }
            let results = &mut results.0[..len];
            zip([&left.0, &right.0], results, |a, b| function.integer(a, b).max(low).min(high));
            self.store(results, bytes);
        }
    }
}
