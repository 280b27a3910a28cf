//! Resizes of NHWC images.

use super::{Engine, Format, LEAST, Lines, ROUNDER, Source, Storage, elements_mut};
use crate::movement;

/// Two input rows or columns, and the weight of the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend(pub usize, pub usize, pub f32);

/// A bilinear resize. Input rows are stretched to the output's width once each, and output rows
/// are then blends of two whole rows, which vectorize whatever the depth.
#[derive(Clone, Debug)]
pub struct Bilinear {
    /// The input's shape.
    pub shape: [usize; 4],
    /// The type of both the input and the output: floats, or codes of up to 16 bits with the same meaning.
    pub storage: Storage,
    /// Where each output row comes from.
    pub rows: Vec<Blend>,
    /// Where each output column comes from.
    pub columns: Vec<Blend>,
}

#[inline(always)]
fn blend<T>(
    [first, second]: [&[f32]; 2],
    weight: f32,
    results: &mut [T],
    store: impl Fn(f32) -> T,
) {
    for ((result, &first), &second) in results.iter_mut().zip(first).zip(second) {
        *result = store(first * (1.0 - weight) + second * weight);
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
        let (format, row_len) = (Format::new(self.storage, 1.0, 0), self.columns.len() * depth);
        self.lines().run(engine, output, scratch, &|first, output, floats| {
            let (upper, floats) = floats.split_at_mut(row_len);
            let (lower, buffer) = floats.split_at_mut(row_len);
            let buffer = &mut buffer[..width * depth];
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
                        isa.vectorize(
                            #[inline(always)]
                            || self.stretch(row, stretched),
                        );
                    }
                }
                let rows = [&*held[0].1, &*held[1].1];
                isa.vectorize(
                    #[inline(always)]
                    move || match format.storage {
                        Storage::F32 => blend(rows, weight, elements_mut(bytes), |value| value),
                        // A blend of codes is in range, so rounding is all that is left to do.
                        Storage::I8 | Storage::U8 => {
                            blend(rows, weight, bytes, |code| (code + ROUNDER).to_bits() as u8)
                        }
                        Storage::I16 | Storage::U16 => {
                            let round = |code: f32| (code + ROUNDER).to_bits() as u16;
                            blend(rows, weight, elements_mut(bytes), round)
                        }
                        Storage::I32 => panic!("a bilinear resize takes no 32-bit codes"),
                    },
                );
            }
        });
    }

    #[inline(always)]
    fn stretch(&self, row: &[f32], stretched: &mut [f32]) {
        match self.shape[3] {
            16.. => self.stretch_by::<16>(row, stretched),
            4.. => self.stretch_by::<4>(row, stretched),
            _ => self.stretch_by::<1>(row, stretched),
        }
    }

    /// Takes `N` channels at a time. The last `N` of a pixel may overlap those before them.
    #[inline(always)]
    fn stretch_by<const N: usize>(&self, row: &[f32], stretched: &mut [f32]) {
        let depth = self.shape[3];
        let pixels = self.columns.iter().zip(stretched.chunks_exact_mut(depth));
        for (&Blend(left, right, weight), pixel) in pixels {
            let (left, right) = (&row[left * depth..][..depth], &row[right * depth..][..depth]);
            for piece in 0..depth.div_ceil(N) {
                let (at, mut results) = ((piece * N).min(depth - N), [0.0; N]);
                blend([&left[at..at + N], &right[at..at + N]], weight, &mut results, |value| value);
                pixel[at..at + N].copy_from_slice(&results);
            }
        }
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
