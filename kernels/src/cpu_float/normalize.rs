//! Functions that scale each row of a tensor by something worked out from that row.

use super::exponential::{decay, exp};
use super::{BLOCK, Destination, Engine, Lines, Purpose, Source, fold, larger, largest, map};

/// A row of floats up to this long is added up in single precision, 32 terms to a lane.
const SHORT_ROW: usize = 256;

/// A function of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Normalization {
    /// `exp(beta * x)` over its sum, for this `beta`, which is positive.
    Softmax(f32),
    /// `x` less the logarithm of the sum of `exp(x)`.
    LogSoftmax,
    /// `x` over the Euclidean norm, or over 10^-6 if that is more.
    L2,
    /// `x / (bias + alpha * s)^beta`, where `s` sums the squares within `radius`.
    LocalResponse {
        /// The neighbours on each side.
        radius: usize,
        /// What is added to the scaled sum.
        bias: f32,
        /// The factor of the sum.
        alpha: f32,
        /// The exponent.
        beta: f32,
    },
}

/// A normalization along the last axis.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// What is done to each row.
    pub normalization: Normalization,
    /// The number of rows.
    pub count: usize,
    /// The length of a row.
    pub len: usize,
}

/// In double precision, so that a long row loses nothing.
#[inline(always)]
fn sum(row: &[f32], lift: impl Fn(f64) -> f64) -> f64 {
    fold(row, 0.0, |x| lift(x.into()), |a, b| a + b)
}

impl Rows {
    /// Short rows go through a block together, so that their exponentials fill whole vectors.
    fn block_len(self) -> usize {
        (BLOCK / self.len).max(1) * self.len
    }

    fn lines(self) -> Lines {
        Lines { count: self.count, work: 4 * self.len, floats: 2 * self.block_len() }
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(self, engine: &Engine) -> usize {
        self.lines().scratch_len(engine)
    }

    /// Computes the output.
    pub fn run(self, engine: &Engine, input: Source, output: Destination, scratch: &mut [u8]) {
        let (Destination(output, to), isa, block) = (output, engine.isa, self.block_len());
        let fuses = Purpose::of(to).fuses_on(isa);
        self.lines().run(engine, output, scratch, &|first, output, floats| {
            let (buffer, results) = floats.split_at_mut(block);
            for (index, bytes) in output.chunks_mut(block * to.size()).enumerate() {
                let buffer = &mut buffer[..bytes.len() / to.size()];
                let values = input.read(isa, first * self.len + index * block, buffer);
                to.write(isa, bytes, results, |results| {
                    isa.vectorize(
                        #[inline(always)]
                        || self.normalize(fuses, values, results),
                    );
                });
            }
        });
    }

    #[inline(always)]
    fn rows<'a>(
        self,
        values: &'a [f32],
        results: &'a mut [f32],
    ) -> impl Iterator<Item = (&'a [f32], &'a mut [f32])> {
        values.chunks_exact(self.len).zip(results.chunks_exact_mut(self.len))
    }

    /// Writes `exp(beta * x)`, over the largest of its row so that none overflows.
    #[inline(always)]
    fn exponentials(self, fuses: bool, beta: f32, values: &[f32], results: &mut [f32]) {
        for (row, results) in self.rows(values, results) {
            let most = largest(row);
            map(row, results, |x| x - most);
        }
        if fuses {
            for x in results {
                *x = decay::<true>(*x * beta);
            }
        } else {
            for x in results {
                *x = exp::<false>(*x * beta);
            }
        }
    }

    #[inline(always)]
    fn normalize(self, fuses: bool, values: &[f32], results: &mut [f32]) {
        match self.normalization {
            Normalization::Softmax(beta) => {
                self.exponentials(fuses, beta, values, results);
                for row in results.chunks_exact_mut(self.len) {
                    let is_short = fuses && row.len() <= SHORT_ROW;
                    let total = if is_short {
                        fold(row, 0.0, |x| x, |a, b| a + b)
                    } else {
                        sum(row, |x| x) as f32
                    };
                    let share = 1.0 / total;
                    row.iter_mut().for_each(|x| *x *= share);
                }
            }
            Normalization::LogSoftmax => {
                self.exponentials(fuses, 1.0, values, results);
                for (row, results) in self.rows(values, results) {
                    let (most, logarithm) = (largest(row), sum(results, |x| x).ln() as f32);
                    map(row, results, |x| x - most - logarithm);
                }
            }
            Normalization::L2 => {
                for (row, results) in self.rows(values, results) {
                    let norm = larger(sum(row, |x| x * x).sqrt() as f32, 1e-6);
                    map(row, results, |x| x / norm);
                }
            }
            Normalization::LocalResponse { radius, bias, alpha, beta } => {
                for (row, results) in self.rows(values, results) {
                    for (at, result) in results.iter_mut().enumerate() {
                        let near = &row[at.saturating_sub(radius)..self.len.min(at + radius + 1)];
                        *result =
                            row[at] * (bias + alpha * sum(near, |x| x * x) as f32).powf(-beta);
                    }
                }
            }
        }
    }
}
