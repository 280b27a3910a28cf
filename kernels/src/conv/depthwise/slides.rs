//! Cuts a filter into slides, and lists where each of their columns lies in the input.
//!
//! The lists hide padding, strides and dilations from the tile.

use super::Depthwise;
use super::tile::PIXELS;
use crate::conv::ConvShape;
use crate::conv::shape::Spacing;

/// A few terms of one row of them, which share their columns of operands.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Slide {
    /// 1, 2, 3 or 5.
    pub taps: usize,
    /// Where its first weights lie among those of a vector.
    pub weights: usize,
    pub row: usize,
    pub first_tap: usize,
}

/// The pixels of a tile share their columns, if enough of those that can are in a row.
pub(super) fn spacing(shape: &ConvShape) -> Spacing {
    let shared = shape.spacing(1);
    let fills_tiles = shared.pixels == 1 || shape.output[1] / shared.pixels >= PIXELS - 2;
    if fills_tiles { shared } else { Spacing::apart(shape.kernel[1]) }
}

impl Depthwise {
    /// Writes the slides of a row of windows, but for those of lines that are left out.
    pub(super) fn write_slides<'a>(&self, lines: &[usize], slides: &'a mut [Slide]) -> &'a [Slide] {
        let (width, spacing, mut count) = (self.shape.kernel[1], self.spacing.taps, 0);
        for (row, _) in lines.iter().enumerate().filter(|&(_, &line)| line != 0) {
            for mut first_tap in 0..spacing {
                while first_tap < width {
                    let has = |taps: usize| width - first_tap > (taps - 1).saturating_mul(spacing);
                    let taps =
                        if has(5) { 5 } else { 1 + usize::from(has(2)) + usize::from(has(3)) };
                    slides[count] = Slide {
                        taps,
                        weights: (row * width + first_tap) * self.term_len(),
                        row,
                        first_tap,
                    };
                    (count, first_tap) = (count + 1, first_tap + taps * spacing);
                }
            }
        }
        &slides[..count]
    }

    /// Writes the addresses for a tile of `pixels` whose first window starts at column `left`. That
    /// wraps left of the image.
    pub(super) fn write_addresses(
        &self,
        slides: &[Slide],
        sources: &Sources,
        [left, pixels]: [usize; 2],
        mut addresses: &mut [usize],
    ) {
        let (shape, pitch) = (&self.shape, self.pixel_pitch());
        let (step, width) = (self.spacing.pixels * shape.stride[1], shape.input[1]);
        for slide in slides {
            let (line, mut x) =
                (sources.lines[slide.row], left.wrapping_add(slide.first_tap * shape.dilation[1]));
            for address in
                addresses.split_off_mut(..pixels + slide.taps - 1).expect("room for every column")
            {
                *address = if x < width { line + x * pitch } else { sources.padding };
                x = x.wrapping_add(step);
            }
        }
    }
}

/// The exposed addresses of what a row of windows reads.
pub(super) struct Sources<'a> {
    /// Of the line under each row of terms, or 0 if that is left out. Only floats leave out padding, since
    /// the sums of bytes start from the zero point's share.
    pub lines: &'a [usize],
    /// Of a pixel of padding.
    pub padding: usize,
}
