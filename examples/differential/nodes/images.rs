//! The nodes that sample images, and find the peaks of heat maps.

use hexbridge_graph::{Input, Op, Output, Range, Shape};

use super::sketch::{Case, Sketch};

impl Sketch {
    /// Boxes of 16-bit corners, in order, within a width and a height.
    pub fn box_codes(&mut self, shape: Shape, extent: [usize; 2]) -> Input {
        let mut starts = [0; 2];
        self.input(shape, |s, at| {
            let least = if at % 4 < 2 { 0 } else { starts[at % 2] };
            starts[at % 2] = s.size(least..=extent[at % 2]);
            starts[at % 2] as u16
        })
    }
}

pub fn transform(mut s: Sketch) -> Case {
    const NEUTRAL: [(f32, f32); 8] = [
        (1.0, 0.5),
        (0.0, 0.5),
        (0.0, 3.0),
        (0.0, 0.5),
        (1.0, 0.5),
        (0.0, 3.0),
        (0.0, 0.1),
        (0.0, 0.1),
    ];
    let shape = s.shape();
    let x = s.floats(shape, -2.0, 2.0);
    let coefficients = s.input([1, 1, shape[0], 8], |s, at| {
        NEUTRAL[at % 8].0 + s.between(-1.0, 1.0) * NEUTRAL[at % 8].1
    });
    s.end_with(Op::ImageTransform_f, &[x, coefficients], &[Output::new(shape, 4)])
}

pub fn glimpse(mut s: Sketch) -> Case {
    let shape @ [batches, height, width, depth] = s.shape();
    let ([x, min, max], [rows, columns]) =
        (s.codes(shape), [s.size(1..=height), s.size(1..=width)]);
    let reach = s.pick(&[1.0, 12.0]);
    let points = s.floats([1, 1, batches, 2], -0.5 * reach, reach);
    let inputs = [x, points, min, max, s.int(columns), s.int(rows), s.flag(), s.flag(), s.flag()];
    s.end_with(
        Op::QuantizedExtractGlimpse_8,
        &inputs,
        &Output::with_range([batches, rows, columns, depth], 1),
    )
}

pub fn region_pool(mut s: Sketch) -> Case {
    let ([_, height, width, depth], [rows, columns]) = (s.shape(), [s.size(1..=5), s.size(1..=5)]);
    let depth = s.pick(&[depth, depth, 128]);
    let [x, min, max] = s.codes([1, height, width, depth]);
    let region =
        s.input([1, 1, 1, 5], |s, at| s.between(-8.0, 16.0) + if at > 2 { 14.0 } else { 0.0 });
    let inputs = [x, region, s.graph.window(rows, columns), s.parameter(0.1, 0.6), min, max];
    s.end_with(Op::QuantizedRoiPool_8, &inputs, &Output::with_range([1, rows, columns, depth], 1))
}

pub fn region_align(mut s: Sketch) -> Case {
    let ([batches, height, width, depth], count) = (s.shape(), s.size(1..=6));
    let (depth, [rows, columns]) =
        (s.pick(&[depth, depth, 129, 260]), [s.size(1..=3), s.size(1..=3)]);
    let (range, scale) = (s.range(), s.pick(&[1, 4, 16]));
    let x = s.codes_in([batches, height, width, depth], range);
    let regions = s.box_codes([1, 1, count, 4], [width, height].map(|side| 8 * scale * side));
    let images = s.input([1, 1, 1, count], |s, _| s.size(0..=batches.min(count) - 1) as i32);
    let ([down, across], scale) = ([s.size(0..=3), s.size(0..=3)], s.scalar(1.0 / scale as f32));
    let parameters =
        [regions, images, s.int(rows), s.int(columns), scale, scale, s.int(down), s.int(across)];
    let output = s.graph.range(Range::new(range.min * 0.8, range.max * 0.9));
    let inputs = [&x[..], &parameters, &output].concat();
    s.end_with(
        Op::QuantizedRoiAlignV2_8,
        &inputs,
        &Output::with_range([count, rows, columns, depth], 1),
    )
}

pub fn keypoints(mut s: Sketch) -> Case {
    let ([count, h, w, maps], is_planar) = (s.shape(), s.one_in(2));
    let (shape, highest) = (
        if is_planar { [count, maps, h + 1, w + 1] } else { [count, h + 1, w + 1, maps] },
        s.pick(&[6, 255]),
    );
    let (x, range) = (s.input(shape, |s, _| s.rng.u8(..=highest)), s.range());
    let [batches, width] = s.pick(&[[count, 1], [1, count]]);
    let parameters = [s.box_codes([batches, 1, width, 4], [4000; 2]), s.int(is_planar.into())];
    let inputs = [&s.with_range(x, range)[..], &parameters].concat();
    let outputs = [
        &Output::with_range([batches, 1, width, maps], 1)[..],
        &[Output::new([batches, width, maps, 2], 2)],
    ];
    s.end_with(Op::QuantizedHeatmapMaxKP_8, &inputs, &outputs.concat())
}
