//! Bilinear and nearest-neighbour resizing, with every way of sampling.

use hexbridge_graph::nodes::quant8::resize::stays_flat;
use hexbridge_graph::{Op, Padding, Shape};

use super::pool::{Windows, subsample};
use super::{Estimate, RoundingError};
use crate::lower::movement::{concat, pick, slice};
use crate::lower::{Builder, Lowered, Quantized, decline};
use crate::model::operation::{AxisSlice, Interpolation, Resize, Sampling};

fn resized(x: Quantized, [height, width]: [usize; 2]) -> Shape {
    [x.shape[0], height, width, x.shape[3]]
}

/// The most times as many pixels as its input or output that a resize makes on its way.
const OVERSAMPLING: usize = 32;

pub fn resize(b: &mut Builder, op: &Resize) -> Lowered {
    if b.shape(op.input)? == b.shape(b.result())? {
        return b.alias(op.input);
    }
    let x = b.quantized(op.input)?;
    let y = match (op.interpolation, op.sampling) {
        (Interpolation::Nearest, _) => Estimate::rounded(nearest(b, x, op)),
        (Interpolation::Bilinear, Sampling::HalfPixel) => half_pixel(b, x, op.size)?,
        (Interpolation::Bilinear, sampling @ (Sampling::Asymmetric | Sampling::AlignCorners)) => {
            Estimate::rounded(bilinear(b, x, op.size, sampling == Sampling::AlignCorners))
        }
    };
    b.define(b.result(), y.codes, y.accuracy())
}

fn nearest(b: &mut Builder, x: Quantized, op: &Resize) -> Quantized {
    let sources = [0, 1].map(|axis| {
        let (from, to) = (x.shape[axis + 1], op.size[axis]);
        (0..to).map(|index| op.sampling.nearest(index, from, to)).collect::<Vec<_>>()
    });
    let factor = op.size[0] / x.shape[1];
    let repeats = |axis: usize| {
        sources[axis].iter().copied().eq((0..x.shape[axis + 1] * factor).map(|i| i / factor))
    };
    let is_image = factor <= 4 && x.shape[1] > 1 && x.shape[2] > 1;
    if is_image && repeats(0) && repeats(1) && b.offer("copies of the channels", [false, true]) {
        let copies = b.moved(x, |b, x| concat(b, &vec![x; factor * factor], 3));
        let inputs = [copies.data, b.sizes(&[factor]), x.min, x.max];
        return b.node8(Op::DepthToSpace_8, Padding::Na, &inputs, resized(x, op.size), x.coding);
    }
    // Columns are picked pixel by pixel, so that is done on the fewer rows.
    let order = if op.size[0] < x.shape[1] { [0, 1] } else { [1, 0] };
    b.moved(x, |b, x| order.into_iter().fold(x, |x, axis| pick(b, x, axis + 1, &sources[axis])))
}

/// By the node, which knows no half-pixel centres.
fn bilinear(b: &mut Builder, x: Quantized, size: [usize; 2], align_corners: bool) -> Quantized {
    let [batches, height, width, depth] = x.shape;
    let is_quick =
        !align_corners && [2, 4].iter().any(|factor| size == [height * factor, width * factor]);
    // The flat kernels are scalar, or wrong, but for two cases. The sliced one overruns its output
    // on several batches with an even number of slices.
    let spare_channels = match depth.div_ceil(32) {
        _ if stays_flat(resized(x, size)) && !is_quick => 3 - depth,
        slices if batches > 1 && slices.is_multiple_of(2) => 32 * slices + 1 - depth,
        _ => 0,
    };
    let padded = b.pad(x, [[0, 0], [0, 0], [0, 0], [0, spare_channels]]);
    let inputs = [padded.data, b.sizes(&size), x.min, x.max, b.sizes(&[align_corners.into()])];
    let y = b.node8(
        Op::QuantizedResizeBilinear_8,
        Padding::Na,
        &inputs,
        resized(padded, size),
        x.coding,
    );
    b.moved(y, |b, y| slice(b, y, resized(x, size).map(|size| AxisSlice::new(0, size))))
}

/// `x` with its first row or column, or both, repeated before it.
fn repeat_first(b: &mut Builder, x: Quantized, repeats: [bool; 2]) -> Quantized {
    let axes = [1, 2].into_iter().filter(|axis| repeats[axis - 1]);
    b.moved(x, |b, x| {
        axes.fold(x, |x, axis| {
            let sources: Vec<_> = std::iter::once(0).chain(0..x.shape[axis]).collect();
            pick(b, x, axis, &sources)
        })
    })
}

/// The half-pixel centres of one axis, as some of the pixels of a resize by a whole factor.
#[derive(Clone, Copy)]
struct Grid {
    /// Whether the first centre lies before the first pixel, which must then be repeated.
    repeats_first: bool,
    factor: usize,
    centres: AxisSlice,
    /// The size after the resize.
    size: usize,
}

impl Grid {
    fn new(from: usize, to: usize) -> Self {
        if from == 1 {
            return Self {
                repeats_first: false,
                factor: to,
                centres: AxisSlice::new(0, to),
                size: to,
            };
        }
        // Centre `i` lies at `((2i + 1) from - to) / (2 to)`.
        let repeats_first = from < to;
        let first = if repeats_first { from + to } else { from - to };
        let unit = gcd(first, 2 * gcd(from, to));
        let factor = 2 * to / unit;
        let centres = AxisSlice::new(first / unit, to).step((2 * from / unit) as isize);
        Self { repeats_first, factor, centres, size: (from + usize::from(repeats_first)) * factor }
    }

    /// The same centres among twice as many pixels.
    fn doubled(self) -> Self {
        let centres =
            AxisSlice::new(self.centres.start * 2, self.centres.count).step(self.centres.step * 2);
        Self { factor: self.factor * 2, centres, size: self.size * 2, ..self }
    }

    /// As the rows: their weights have 7 bits.
    fn error(self) -> f32 {
        if 128_usize.is_multiple_of(self.factor) { 0.0 } else { 255.0 / 256.0 }
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn half_pixel(b: &mut Builder, x: Quantized, size: [usize; 2]) -> Lowered<Estimate> {
    let [_, height, width, _] = x.shape;
    if size == [2 * height, 2 * width] {
        return Ok(Estimate::rounded(half_pixel_double(b, x)));
    }
    let grids = [Grid::new(height, size[0]), Grid::new(width, size[1])];
    let is_affordable = |pixels: [usize; 2], from: [usize; 2], to: [usize; 2]| {
        let area = |[height, width]: [usize; 2]| height.saturating_mul(width);
        area(pixels) <= (OVERSAMPLING * area(from).max(area(to))).max(1 << 14)
    };
    if is_affordable(grids.map(|grid| grid.size), [height, width], size) {
        return Ok(Estimate::rounded(oversample(b, x, grids)));
    }
    let between = [height, size[1]];
    if !is_affordable([height, grids[1].size], [height, width], between)
        || !is_affordable([grids[0].size, size[1]], between, size)
    {
        decline!(
            Parameter,
            "the DSP has no half-pixel centres, and {height}x{width} to {}x{} is too odd a ratio to find them by resizing further",
            size[0],
            size[1]
        );
    }
    let columns = oversample(b, x, [Grid::new(height, height), grids[1]]);
    Ok(Estimate {
        codes: oversample(b, columns, [grids[0], Grid::new(size[1], size[1])]),
        error: RoundingError(0.5 + grids[0].error()),
        because: "with half-pixel centres, the DSP resizes rows and columns apart",
    })
}

fn oversample(b: &mut Builder, x: Quantized, [rows, columns]: [Grid; 2]) -> Quantized {
    // The kernel for twice the size truncates, which would show on the pixels that are picked.
    let rows = if [rows.factor, columns.factor] == [2, 2] { rows.doubled() } else { rows };
    let padded = repeat_first(b, x, [rows.repeats_first, columns.repeats_first]);
    let fine = bilinear(b, padded, [rows.size, columns.size], false);
    subsample(b, fine, [rows.centres, columns.centres])
}

/// The centres lie halfway between the pixels of a plain doubling.
fn half_pixel_double(b: &mut Builder, x: Quantized) -> Quantized {
    let padded = repeat_first(b, x, [true; 2]);
    let size = [2 * padded.shape[1], 2 * padded.shape[2]];
    let doubled = bilinear(b, padded, size, false);
    let pairs = Windows {
        size: [2, 2],
        stride: [1, 1],
        padding: Padding::Valid,
        count: size.map(|size| size - 1),
    };
    let halfway = pairs.apply(b, Op::QuantizedAvgPool_8, doubled);
    subsample(b, halfway, size.map(|size| AxisSlice::new(1, size - 2)))
}
