//! A float depthwise layer that feeds a pointwise one a few lines at a time, through the cache.

use bytemuck::{cast_slice, cast_slice_mut};

use super::layer::Layer;
use super::output::OutputCursor;
use super::plan::Method;
use super::{ConvF32, ConvShape};
use crate::pool::{Pool, part};
use crate::scratch::{LINE, run_with_scratch, scratch_len, take};

/// A smaller tensor between the layers stays in the second cache anyway.
const LEAST_BYTES: usize = 128 << 10;
/// The bytes of a band, unless its fewest pixels take more.
const BAND_BYTES: usize = 24 << 10;
/// The fewest pixels of a band, which make a pass over the pointwise weights worth its while.
const BAND_PIXELS: usize = 96;

/// Two layers as one. Its results are those of the two, bit for bit.
#[derive(Debug)]
pub struct SeparableF32 {
    depthwise: Layer,
    pointwise: Layer,
    /// The lines of the output, counted through the batch, are cut into so many bands.
    bands: usize,
}

/// The bands of a depthwise layer's output.
fn bands(shape: &ConvShape) -> usize {
    let pixels = (BAND_BYTES / 4 / shape.out_channels).max(BAND_PIXELS);
    shape.batch * shape.output[0] / pixels.div_ceil(shape.output[1].max(1))
}

impl SeparableF32 {
    /// Whether two valid layers, of which the second reads the first, can be joined and gain by it.
    pub fn suits(first: &ConvShape, second: &ConvShape) -> bool {
        let fits = (first.output_pixels(), first.out_channels)
            == (second.output_pixels(), second.in_channels);
        let is_large = first.output_len() >= LEAST_BYTES / 4 && bands(&first.laid_flat()) >= 2;
        // Any other is planned as a depthwise layer only if it reads enough of its input.
        let is_plain = first.in_channels == first.out_channels && first.in_channels >= 8;
        first.is_depthwise() && is_plain && second.is_pointwise() && fits && is_large
    }

    /// Joins two layers. It panics unless their shapes [suit](Self::suits).
    pub fn new(ConvF32(depthwise): ConvF32, ConvF32(pointwise): ConvF32) -> Self {
        assert!(
            Self::suits(&depthwise.plan.shape, &pointwise.plan.shape),
            "the layers cannot be joined"
        );
        Self { bands: bands(&depthwise.plan.shape), depthwise, pointwise }
    }

    fn band_len(&self) -> usize {
        let shape = &self.depthwise.plan.shape;
        (shape.batch * shape.output[0]).div_ceil(self.bands)
            * shape.output[1]
            * shape.out_channels
            * 4
    }

    fn thread_scratch_len(&self) -> usize {
        let own = self.depthwise.thread_scratch_len().max(self.pointwise.thread_scratch_len());
        own.saturating_add(self.band_len() + LINE)
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, threads: usize) -> usize {
        scratch_len(self.thread_scratch_len(), threads)
    }

    /// As [`ConvF32::run_adding`], from the first layer's input to the second's output and residual.
    pub fn run_adding(
        &self,
        pool: &Pool,
        input: &[f32],
        residual: Option<&[f32]>,
        output: &mut [f32],
        scratch: &mut [u8],
    ) {
        let (first, second, input) =
            (self.depthwise.ready(), self.pointwise.ready(), cast_slice(input));
        let (Method::Depthwise(depthwise), Method::Gemm(gemm)) =
            (&first.plan.method, &second.plan.method)
        else {
            unreachable!("`new` has checked the shapes")
        };
        first.check_input(input);
        let target = second.target(residual.map(cast_slice), cast_slice_mut(output));
        let (shape, tasks) = (&first.plan.shape, pool.parts(self.bands));
        let (width, pitch, target) = (shape.output[1], 4 * shape.out_channels, &target);
        run_with_scratch(
            pool,
            tasks,
            (scratch, self.thread_scratch_len()),
            &|task, mut scratch| {
                let band: &mut [u8] = take(&mut scratch, self.band_len());
                for index in part(self.bands, tasks, task) {
                    let lines = part(shape.batch * shape.output[0], self.bands, index);
                    let (pixels, target) = (lines.len() * width, target.below(lines.start * width));
                    let band = &mut band[..pixels * pitch];
                    let between = OutputCursor {
                        start: band.as_mut_ptr(),
                        residual: None,
                        pitch,
                        channel: 0,
                    };
                    // SAFETY: each layer has its own constants. The band holds these lines, which are more
                    // pixels than any method needs, and no two tasks share a line of the output.
                    unsafe {
                        depthwise.compute_lines(
                            &first.begin(&Pool::SINGLE, input, between),
                            lines,
                            scratch,
                        );
                        let run = second.begin(&Pool::SINGLE, band, target);
                        match second.filter.sparse {
                            Some(sparse) => sparse.compute(&run, 0..pixels, scratch),
                            None => gemm.first_pixels(&run, pixels, scratch),
                        }
                    }
                }
            },
        );
    }
}
