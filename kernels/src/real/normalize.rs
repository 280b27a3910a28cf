//! Functions that scale each row of a tensor by something worked out from that row.

use super::unary::exp;
use super::{BLOCK, Engine, Lines, Source, Target, fold, larger, map};

/// A function of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Normalization {
    /// `exp(beta * x)` over its sum, for this `beta`, which is positive.
    Softmax(f32),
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
    pub fn run(self, engine: &Engine, input: Source, output: Target, scratch: &mut [u8]) {
        let (Target(output, to), isa, block) = (output, engine.isa, self.block_len());
        self.lines().run(engine, output, scratch, &|first, output, floats| {
            let (buffer, results) = floats.split_at_mut(block);
            for (index, bytes) in output.chunks_mut(block * to.size()).enumerate() {
                let buffer = &mut buffer[..bytes.len() / to.size()];
                let values = input.read(isa, first * self.len + index * block, buffer);
                to.write(isa, bytes, results, |results| {
                    isa.vectorize(
                        #[inline(always)]
                        || self.normalize(values, results),
                    );
                });
            }
        });
    }

    #[inline(always)]
    fn normalize(self, values: &[f32], results: &mut [f32]) {
        let rows = values.chunks_exact(self.len).zip(results.chunks_exact_mut(self.len));
        match self.normalization {
            Normalization::Softmax(beta) => {
                for (row, results) in rows {
                    let most = fold(row, f32::NEG_INFINITY, |x| x, larger);
                    map(row, results, |x| x - most);
                }
                for x in &mut *results {
                    *x = exp(*x * beta);
                }
                for row in results.chunks_exact_mut(self.len) {
                    let share = 1.0 / sum(row, |x| x) as f32;
                    row.iter_mut().for_each(|x| *x *= share);
                }
            }
            Normalization::L2 => {
                for (row, results) in rows {
                    let norm = larger(sum(row, |x| x * x).sqrt() as f32, 1e-6);
                    map(row, results, |x| x / norm);
                }
            }
            Normalization::LocalResponse { radius, bias, alpha, beta } => {
                for (row, results) in rows {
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
