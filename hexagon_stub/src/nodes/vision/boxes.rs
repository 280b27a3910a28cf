//! The nodes that move and resize boxes by what a network has predicted.

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::vision::COORDINATE_STEP;
use hexbridge_graph::nodes::vision::boxes::{Boxes, TransformCodes};
use hexbridge_graph::{Range, refuse, require};

use super::{Corners, around, exp, groups, quick_exp};
use crate::simulation::{Io, Stateless};

/// The most that `Bbox_Transform_f` enlarges a box by, and the logarithm of that.
const MOST_GROWTH: (f32, f64) = (62.5, 4.135_166_6);

impl Stateless for Boxes {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        match *self {
            Self::Decode => decode(io),
            Self::Transform { restores_scale, corrects_ends, counts } => {
                let count = transform(io, restores_scale, corrects_ends)?;
                if counts {
                    io.output(1)[0] = count as f32;
                }
                Ok(())
            }
            Self::TransformCodes(spec) => transform_codes(io, spec),
        }
    }
}

fn decode(io: &mut Io) -> NodeResult<()> {
    let (operands, scales) =
        (groups::<f32, 4>(io, 0).iter().zip(groups::<f32, 4>(io, 1)), groups::<f32, 4>(io, 2)[0]);
    for (result, (deltas, anchor)) in io.output::<Corners>(0).iter_mut().zip(operands) {
        let (delta, side) =
            (|at: usize| deltas[at] / scales[at], |axis: usize| anchor[axis + 2] - anchor[axis]);
        let centre =
            [0, 1].map(|axis| delta(axis).mul_add(side(axis), anchor[axis] + side(axis) / 2.0));
        *result = around(centre, [quick_exp(delta(2))? * side(0), quick_exp(delta(3))? * side(1)]);
    }
    Ok(())
}

/// A transform of boxes whose corners are both inside them, as the float nodes have it.
pub(super) struct Regression {
    /// Its width and height.
    pub image: [f32; 2],
    pub corrects_ends: bool,
    pub limits_growth: bool,
}

impl Regression {
    /// Moves a box by `shift`, then applies the deltas and clips to the image.
    pub fn apply(&self, corners: Corners, shift: [f32; 2], deltas: [f32; 4]) -> Corners {
        let side = [0, 1].map(|axis| corners[axis + 2] - corners[axis] + 1.0);
        let centre = [0, 1].map(|axis| {
            side[axis].mul_add(deltas[axis], shift[axis] + (corners[axis] + 0.5 * side[axis]))
        });
        let size = [0, 1].map(|axis| {
            side[axis]
                * match deltas[axis + 2] {
                    // For the height too, it is the delta of the width that must be below 1.
                    delta if delta > -1.0 && deltas[2] < 1.0 => 1.0 + delta + delta * delta / 2.0,
                    delta if self.limits_growth && f64::from(delta) > MOST_GROWTH.1 => {
                        MOST_GROWTH.0
                    }
                    delta => exp(delta),
                }
        });
        let moved = around(centre, size);
        std::array::from_fn(|corner| {
            let correction = f32::from(self.corrects_ends && corner >= 2);
            (moved[corner] - correction).min(self.image[corner % 2] - 1.0).max(0.0)
        })
    }
}

/// Gives the number of regions that are not placeholders.
fn transform(io: &mut Io, restores_scale: bool, corrects_ends: bool) -> NodeResult<usize> {
    let ([height, width, scale], weights) =
        (groups::<f32, 3>(io, 2)[0], groups::<f32, 4>(io, 3)[0]);
    require!(scale > 0.0, I18, "the image has the scale {scale}");
    let image = [width, height].map(|side| (side / scale).round());
    let regression = Regression { image, corrects_ends, limits_growth: true };
    let (regions, deltas) =
        (io.input::<f32>(0).chunks_exact(io.shape(0)[3]), groups::<f32, 4>(io, 1));
    let classes = deltas.len() / regions.len();
    let (operands, mut count) = (regions.zip(deltas.chunks_exact(classes)), 0);
    for (results, (region, deltas)) in
        io.output::<Corners>(0).chunks_exact_mut(classes).zip(operands)
    {
        if region[1] == -1.0 {
            results.fill([-1.0; 4]);
            continue;
        }
        count += 1;
        let corners = std::array::from_fn(|corner| region[region.len() - 4 + corner] / scale);
        for (result, deltas) in results.iter_mut().zip(deltas) {
            let moved = regression.apply(
                corners,
                [0.0; 2],
                std::array::from_fn(|at| deltas[at] / weights[at]),
            );
            *result = moved.map(|end| if restores_scale { end * scale } else { end });
        }
    }
    Ok(count)
}

/// The value of each code, found by adding up steps.
fn summed_steps(range: Range) -> [f32; 256] {
    let mut next = range.min;
    std::array::from_fn(|_| {
        let value = next;
        next += range.step();
        value
    })
}

fn transform_codes(io: &mut Io, spec: TransformCodes) -> NodeResult<()> {
    let (boxes, deltas, images) =
        (groups::<u16, 4>(io, 0), groups::<u8, 4>(io, 1), groups::<u16, 2>(io, 3));
    let (classes, image_of) = (deltas.len() / boxes.len(), io.input::<i32>(2));
    let moves = summed_steps(spec.deltas);
    let growths = moves.map(exp);
    let size_step = spec.image_sizes.span() / 65536.0;
    for (at, (result, deltas)) in io.output::<[u16; 4]>(0).iter_mut().zip(deltas).enumerate() {
        let (index, corners) = (at / classes, boxes[at / classes].map(i32::from));
        let Some(image) = images.get(image_of[index] as usize) else {
            refuse!(X6, "box {index} is in image {}", image_of[index])
        };
        for axis in 0..2 {
            let (start, end) = (corners[axis], corners[axis + 2]);
            require!(start <= end && end < 1 << 15, X6, "box {index} is {corners:?}");
            let (side, centre) = (end - start, (start + end) / 2);
            let (moved, growth) =
                (moves[usize::from(deltas[axis])], growths[usize::from(deltas[axis + 2])]);
            let (centre, size) = if index < spec.vectorized {
                let times_side = |factor: f32, bits: i32| {
                    ((factor * 2f32.powi(bits)).round() as i32 * side) >> bits
                };
                (centre + times_side(moved, 7), times_side(growth, 6))
            } else {
                (moved.mul_add(side as f32, centre as f32) as i32, (growth * side as f32) as i32)
            };
            let limit = f32::from(image[1 - axis]).mul_add(size_step, spec.image_sizes.min)
                / COORDINATE_STEP;
            [result[axis], result[axis + 2]] = [centre - size / 2, centre + size / 2]
                .map(|end| end.clamp(0, (limit as u16).into()) as u16);
        }
    }
    Ok(())
}
