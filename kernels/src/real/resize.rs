//! Resizes of NHWC images.

use super::{BLOCK, Block, Engine, Format, LEAST, Lines, Source};
use crate::{Isa, movement};

/// Two input rows or columns, and the weight of the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend(pub usize, pub usize, pub f32);

/// A bilinear resize. Input rows are stretched to the output's width once each, and output rows
/// are then blends of two whole rows, which vectorize whatever the depth.
#[derive(Clone, Debug)]
pub struct Bilinear {
    /// The input's shape.
    pub shape: [usize; 4],
    /// The format of both the input and the output.
    pub format: Format,
    /// Where each output row comes from.
    pub rows: Vec<Blend>,
    /// Where each output column comes from.
    pub columns: Vec<Blend>,
}

#[inline(always)]
fn blend(first: &[f32], second: &[f32], weight: f32, results: &mut [f32]) {
    for ((result, &first), &second) in results.iter_mut().zip(first).zip(second) {
        *result = first * (1.0 - weight) + second * weight;
    }
}

impl Bilinear {
    fn lines(&self) -> Lines {
        let [batch, _, width, depth] = self.shape;
        let work = self.columns.len() * depth;
        Lines { count: batch * self.rows.len(), work, floats: 2 * work + width * depth }
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self, engine: &Engine) -> usize {
        self.lines().scratch_len(engine)
    }

    /// Computes the output.
    pub fn run(&self, engine: &Engine, input: &[u8], output: &mut [u8], scratch: &mut [u8]) {
        let ([_, height, width, depth], isa) = (self.shape, engine.isa);
        let (format, row_len) = (self.format.in_steps(), self.columns.len() * depth);
        self.lines().run(engine, output, scratch, &|first, output, floats| {
            let (upper, floats) = floats.split_at_mut(row_len);
            let (lower, buffer) = floats.split_at_mut(row_len);
            let (buffer, mut results) = (&mut buffer[..width * depth], Block::new());
            let mut held = [(usize::MAX, upper), (usize::MAX, lower)];
            for (index, bytes) in (first..).zip(output.chunks_exact_mut(row_len * format.size())) {
                let Blend(top, bottom, weight) = self.rows[index % self.rows.len()];
                let wanted = [top, bottom].map(|row| index / self.rows.len() * height + row);
                if held[0].0 != wanted[0] {
                    held.swap(0, 1);
                }
                for ((row, stretched), wanted) in held.iter_mut().zip(wanted) {
                    if std::mem::replace(row, wanted) != wanted {
                        let row = Source(input, format).read(isa, wanted * width * depth, buffer);
                        self.stretch(isa, row, stretched);
                    }
                }
                let blocks = held[0].1.chunks(BLOCK).zip(held[1].1.chunks(BLOCK));
                for ((upper, lower), bytes) in blocks.zip(bytes.chunks_mut(BLOCK * format.size())) {
                    format.write(isa, bytes, &mut results.0, |results| {
                        isa.vectorize(
                            #[inline(always)]
                            || blend(upper, lower, weight, results),
                        );
                    });
                }
            }
        });
    }

    fn stretch(&self, isa: Isa, row: &[f32], stretched: &mut [f32]) {
        let depth = self.shape[3];
        isa.vectorize(
            #[inline(always)]
            || {
                let pixels = self.columns.iter().zip(stretched.chunks_exact_mut(depth));
                for (&Blend(left, right, weight), pixel) in pixels {
                    blend(&row[left * depth..], &row[right * depth..], weight, pixel);
                }
            },
        );
    }
}

impl Engine {
    /// Copies the pixels at these `rows` and `columns` of each image. `shape` is the input's, with
    /// the depth in bytes.
    pub fn resize_nearest(
        &self,
        input: &[u8],
        [_, height, width, depth]: [usize; 4],
        [rows, columns]: [&[usize]; 2],
        output: &mut [u8],
    ) {
        let row_len = columns.len() * depth;
        self.pool.split(output, row_len, 4 * LEAST, &|offset, part| {
            let mut previous = None;
            for at in (0..part.len()).step_by(row_len) {
                let index = (offset + at) / row_len;
                let row = index / rows.len() * height + rows[index % rows.len()];
                if previous.replace(row) == Some(row) {
                    part.copy_within(at - row_len..at, at);
                } else {
                    let source = &input[row * width * depth..][..width * depth];
                    let columns = columns.iter().copied();
                    movement::gather(source, &[width], 0, columns, &mut part[at..], depth);
                }
            }
        });
    }
}
