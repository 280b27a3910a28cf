//! `QuantizedHeatmapMaxKP_8`: fits a quadratic to the pixels around each maximum, in fixed point.

use hexbridge_graph::nodes::vision::keypoints;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Chip, Range};
use hexbridge_kernels::quant8::{round_shift, saturate_i16, saturate_u8};

use super::groups;
use crate::nodes::quant8::{headroom, mul_i16, round};
use crate::simulation::{Io, Simulation};

/// The parts of a step in which the height of a peak is found.
const HEIGHT_UNITS: i32 = 64;
/// The parts of a pixel in which its place is found.
const PLACE_UNITS: i32 = 256;

pub(crate) struct Keypoints {
    spec: keypoints::Keypoints,
    chip: Chip,
    peaks: usize,
}

/// About `2^29 / x`, for `x` from 2^14 to below 2^15: a first guess, and Newton's method.
fn reciprocal(x: i32, chip: Chip) -> i32 {
    let improved = |guess: i32, error: i32| saturate_i16(guess - mul_i16(error, guess));
    let guess = if chip == Chip::V60 {
        let doubled = i32::from((2 * x) as i16);
        let guess = saturate_i16(mul_i16(doubled, mul_i16(doubled, 10598) - 5306) + 16569);
        improved(guess, 2 * (mul_i16(x, guess) - (1 << 14)))
    } else {
        // A cubic for each quarter of the octave.
        const TERMS: [[i64; 3]; 4] = [
            [0x2e12, -0x7d56, 0x8001],
            [0x199b, -0x6ab6, 0x7de8],
            [0x0f69, -0x5751, 0x794e],
            [0x09e2, -0x472e, 0x736c],
        ];
        let position = i64::from((4 * x) as u16);
        let [first, terms @ ..] = TERMS[position as usize >> 14];
        saturate_i16(
            2 * terms.iter().fold(first, |sum, term| (sum * position + (term << 15)) >> 16) as i32,
        )
    };
    improved(guess, (i32::from(((x * guess) >> 13) as i16) + 1) >> 1)
}

/// How far the peak lies from the middle of a window, along x and y, and its height.
fn peak([[nw, n, ne], [w, middle, e], [sw, s, se]]: [[i32; 3]; 3], chip: Chip) -> ([i32; 2], i32) {
    let curvature = [128 * middle - 64 * (w + e), 128 * middle - 64 * (n + s)];
    let twist = 16 * (nw - ne - sw + se);
    let product = curvature[0] * curvature[1];
    let determinant = product - twist * twist;
    if determinant <= 20 + ((i64::from(product) * 33) >> 15) as i32 {
        return ([0; 2], HEIGHT_UNITS * middle);
    }
    let slope = [32 * (e - w), 32 * (s - n)];
    let scaled = [0, 1].map(|axis| curvature[1 - axis] * slope[axis] + twist * slope[1 - axis]);
    // A peak lies at most one and a half pixels away.
    let farthest = i64::from(scaled[0].abs().max(scaled[1].abs()));
    let divisor = determinant.max(((farthest * 21845) >> 15) as i32);
    let shift = headroom(divisor, 32);
    let inverse = reciprocal(divisor << shift >> 16, chip);
    let moves = scaled.map(|scaled| {
        mul_i16(saturate_i16(round_shift(((i64::from(scaled) << shift) >> 16) as i32, 1)), inverse)
    });
    let rise = [0, 1].map(|axis| {
        let bend =
            saturate_i16(round_shift(moves[axis] * curvature[axis] - moves[1 - axis] * twist, 14));
        moves[axis] * saturate_i16(slope[axis] - bend)
    });
    let rise = saturate_i16(round_shift(rise[0] + rise[1], 12));
    (moves.map(|moved| mul_i16(moved, 1 << 10)), (rise + 128 * middle + 1) >> 1)
}

impl Keypoints {
    /// The place of a map's peak along x and y, and its height.
    fn find(&self, codes: &[u8], index: usize) -> ([i32; 2], i32) {
        let keypoints::Keypoints { maps, size: [height, width], is_planar, .. } = self.spec;
        let area = height * width;
        let (first, stride) = if is_planar {
            (index * area, 1)
        } else {
            (index / maps * maps * area + index % maps, maps)
        };
        let code = |pixel: usize| codes[first + pixel * stride];
        let best = (0..area).rev().max_by_key(|&pixel| code(pixel)).unwrap_or_default();
        let (y, x) = (best / width, best % width);
        // At an edge the window is mirrored.
        let around =
            |at: usize, size| [at.abs_diff(1), at, if at + 1 < size { at + 1 } else { at - 1 }];
        let window =
            around(y, height).map(|y| around(x, width).map(|x| code(y * width + x).into()));
        let ([across, down], height) = peak(window, self.chip);
        (
            [(x, across), (y, down)]
                .map(|(pixel, moved)| pixel as i32 * PLACE_UNITS + PLACE_UNITS / 2 + moved),
            height,
        )
    }
}

impl Simulation for Keypoints {
    type Spec<'a> = keypoints::Keypoints;

    fn new(spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        Ok(Self { spec, chip: ctx.build().chip, peaks: ctx.shape(0)?[0] * spec.maps })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (codes, boxes, input) = (io.input::<u8>(0), groups::<u16, 4>(io, 3), self.spec.input);
        let zero = HEIGHT_UNITS * i32::from(input.zero());
        let (places, heights) = io.output_and_scratch::<[u16; 2], i32>(3);
        let (mut least, mut most) = (0, 0);
        for (index, (place, height)) in places.iter_mut().zip(heights).enumerate() {
            let (corners, found) =
                (boxes[index / self.spec.maps].map(i32::from), self.find(codes, index));
            *place = [0, 1].map(|axis| {
                let side = (corners[axis + 2] - corners[axis]).max(1) as f32;
                let scale = side / PLACE_UNITS as f32 / self.spec.size[1 - axis] as f32;
                (corners[axis] + round(scale * found.0[axis] as f32)).clamp(0, u16::MAX.into())
                    as u16
            });
            *height = found.1;
            (least, most) = (least.min(*height - zero), most.max(*height - zero));
        }
        let unit = input.step() / HEIGHT_UNITS as f32;
        let output =
            Range::new(least as f32 * unit, most.max(least + 2 * HEIGHT_UNITS) as f32 * unit)
                .zero_adjusted();
        let gain = input.step() / (HEIGHT_UNITS as f32 * output.step());
        let offset = (-zero as f32).mul_add(gain, output.zero().into()) + 0.5;
        let (peaks, heights) = io.output_and_scratch::<u8, i32>(0);
        for (peak, &mut height) in peaks.iter_mut().zip(heights) {
            *peak = saturate_u8(f32::from(height as u16).mul_add(gain, offset) as i32);
        }
        io.set_range(1, output);
        Ok(())
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        self.peaks * size_of::<i32>()
    }
}
