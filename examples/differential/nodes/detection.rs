//! The nodes that transform boxes and choose among them.
//!
//! Scores are distinct wherever the order of equal ones is up to the runtime's C library.

use hexbridge_graph::{Input, Op, Output, Padding, Range, Shape, elements};

use super::sketch::{Case, Sketch};

const SIXTEEN_BIT: Range = Range::new(0.0, 8192.0);
const SCORES: Range = Range::new(0.0, 1.0);

fn list(len: usize, size: usize) -> Output {
    Output::new([1, 1, 1, len], size)
}

impl Sketch {
    /// A corner of a box that is about `extent` from the origin, and half of that wide.
    fn corner(&mut self, corner: usize, extent: f32) -> f32 {
        extent * (self.between(-0.1, 0.5) + if corner % 4 < 2 { 0.0 } else { 0.6 })
    }

    /// At most 256 codes, of which no two are equal.
    fn distinct_codes(&mut self, shape: Shape) -> Input {
        let mut left = Vec::new();
        self.input(shape, |s, at| {
            if at == 0 {
                left = (0..=255_u8).collect();
            }
            left.swap_remove(s.size(0..=left.len() - 1))
        })
    }

    fn limit(&mut self, most: usize) -> (usize, Input) {
        let limit = self.size(1..=most);
        (limit, self.int(limit))
    }

    /// The height and the width of an image, and its scale in units of `whole`.
    fn image_info(&mut self, whole: f32) -> Input {
        self.input([1, 1, 1, 3], |s, at| s.between(0.7, 1.5) * if at < 2 { 120.0 } else { whole })
    }
}

pub fn decode_boxes(mut s: Sketch) -> Case {
    let shape = [s.size(1..=3), 1, s.size(1..=40), 4];
    let inputs = [
        s.floats(shape, -9.0, 9.0),
        s.input(shape, |s, at| s.corner(at, 1.0)),
        s.floats([1, 1, 1, 4], 1.0, 10.0),
    ];
    s.end_with(Op::Box_Decoder_f, &inputs, &[Output::new(shape, 4)])
}

pub fn transform_boxes(mut s: Sketch) -> Case {
    let (count, depth, classes) = (s.size(1..=20), s.size(4..=5), s.size(1..=4));
    let corner = |s: &mut Sketch, at| {
        if s.one_in(9) { -1.0 } else { s.corner(at % depth + 8 - depth, 100.0) }
    };
    let (regions, shape) = (s.input([1, 1, count, depth], corner), [1, 1, count, 4 * classes]);
    let inputs = [
        regions,
        s.floats(shape, -3.0, 5.0),
        s.image_info(1.0),
        s.floats([1, 1, 1, 4], 0.8, 6.0),
        s.flag(),
        s.flag(),
    ];
    let outputs = s.size(1..=2);
    s.end_with(Op::Bbox_Transform_f, &inputs, &[Output::new(shape, 4), Output::SCALAR][..outputs])
}

pub fn transform_box_codes(mut s: Sketch) -> Case {
    let (count, images) = (s.pick(&[0, 0, 255, 320]) + s.size(1..=40), s.size(1..=3));
    let shape = [1, 1, count, 4 * s.pick(&[1, 2, 3, 5, 21, 64, 66, 81])];
    let (boxes, reach) = (s.box_codes([1, 1, count, 4], [9000; 2]), s.between(0.5, 3.0));
    let [deltas, min, max] = s.codes_in(shape, Range::new(-reach, 0.8 * reach));
    let image_of = s.input([1, 1, 1, count], |s, _| s.size(0..=images - 1) as i32);
    let (sizes, largest) =
        (s.input([1, 1, images, 2], |s, _| s.rng.u16(6000..20000)), s.pick(&[8192.0, 8191.875]));
    let inputs =
        [&[boxes, deltas, image_of, sizes, min, max][..], &s.graph.range(Range::new(0.0, largest))]
            .concat();
    s.end_with(Op::AxisAlignedBBoxTransform_q8q16, &inputs, &[Output::new(shape, 2)])
}

pub fn proposals(mut s: Sketch) -> Case {
    let (height, width, anchors) = (s.size(1..=7), s.size(1..=7), s.size(1..=5));
    let (scored, (most, limit)) = (anchors * s.size(1..=2), s.limit(30));
    let (scores, deltas) = (
        s.floats([1, height, width, scored], 0.0, 1.0),
        s.floats([1, height, width, 4 * anchors], -1.5, 1.5),
    );
    let (image, anchors) =
        (s.image_info(100.0), s.constant([1, 1, anchors, 4], |s, at| s.corner(at, 40.0)));
    let parameters = [
        s.parameter(4.0, 16.0),
        limit,
        s.limit(200).1,
        s.parameter(0.1, 0.8),
        s.parameter(0.0, 16.0),
        s.flag(),
    ];
    let inputs = [&[scores, deltas, image, anchors][..], &parameters[..s.size(5..=6)]].concat();
    let (outputs, count) =
        ([Output::new([1, 1, most, 5], 4), list(most, 4), Output::SCALAR], s.size(2..=3));
    s.end_with(Op::Proposal_f, &inputs, &outputs[..count])
}

pub fn quantized_proposals(mut s: Sketch) -> Case {
    let (shape @ [_, height, width, anchors], (most, limit)) =
        ([1, s.size(1..=7), s.size(1..=7), s.size(1..=5)], s.limit(30));
    let (scores, deltas) = (
        s.distinct_codes(shape),
        s.codes_in([1, height, width, 4 * anchors], Range::new(-1.3, 0.9)),
    );
    let anchors = s.constant([1, 1, anchors, 4], |s, at| s.corner(at, 320.0) as i16);
    let (image, ranked) =
        (s.input([1, 1, 1, 2], |s, _| s.rng.u16(600..1200)), s.size(0..=elements(shape)));
    let operands = [
        s.with_range(scores, SCORES),
        deltas,
        s.with_range(anchors, SIXTEEN_BIT),
        s.with_range(image, SIXTEEN_BIT),
    ];
    let parameters = [
        s.parameter(4.0, 16.0),
        s.parameter(4.0, 16.0),
        s.int(ranked),
        limit,
        s.parameter(0.1, 0.8),
        s.parameter(0.0, 16.0),
    ];
    let room = s.pick(&[most, 0]);
    let outputs = [
        &Output::with_range([1, 1, 1, room], 1)[..],
        &Output::with_range([1, 1, room, 4], 2),
        &[list(room, 4)],
    ];
    s.end_with(
        Op::Proposal_q8q16,
        &[operands.as_flattened(), &parameters].concat(),
        &outputs.concat(),
    )
}

pub fn suppress_by_class(mut s: Sketch) -> Case {
    let (shape @ [batches, _, count, _], (most, limit)) =
        ([s.size(1..=2), 1, s.size(1..=20), s.size(1..=6)], s.limit(20));
    let (boxes, scores) =
        (s.input([batches, 1, count, 4], |s, at| s.corner(at, 1.0)), s.distinct_codes(shape));
    let (scores, least) = (s.with_range(scores, SCORES), s.pick(&[0.0, 0.001, 0.3, 0.9]));
    let inputs =
        [&[boxes][..], &scores, &[s.scalar(least), s.parameter(0.1, 0.8), s.limit(6).1, limit]]
            .concat();
    let kept = [batches, 1, 1, most];
    let outputs = [
        &[Output::new([batches, 1, most, 4], 4)][..],
        &Output::with_range(kept, 1),
        &[Output::new(kept, 4)],
    ];
    let node = s.graph.node(Op::MultiClassNms_8, Padding::Na, &inputs, &outputs.concat());
    let [boxes, scores, min, max, classes] = node.outputs();
    let scores = s.plain(Op::Dequantize, &[scores, min, max], kept, 4);
    s.finish(&[boxes, scores, classes])
}

pub fn suppress_softly(mut s: Sketch) -> Case {
    let (shape @ [.., count, classes], (most, limit)) =
        ([1, 1, s.size(1..=30), s.size(2..=6)], s.limit(20));
    let (scores, boxes) =
        (s.distinct_codes(shape), s.box_codes([1, 1, count, 4 * classes], [9000; 2]));
    let (images, method) = (s.input([1, 1, 1, count], |_, _| 2_i32), s.size(0..=2));
    let parameters = [
        s.parameter(0.0, 0.9),
        limit,
        s.int(method),
        s.parameter(0.0, 0.5),
        s.parameter(0.1, 1.0),
        s.parameter(0.0, 0.3),
    ];
    let inputs = [
        &[scores, boxes, images][..],
        &parameters,
        &s.graph.range(SCORES),
        &s.graph.range(SIXTEEN_BIT),
    ];
    let room = s.pick(&[most, 0]);
    let outputs = [
        [list(room, 1), Output::new([1, 1, room, 4], 2), list(room, 4), list(room, 4)],
        [Output::SCALAR; 4],
    ];
    s.end_with(Op::BoxWithNmsLimit_q8q16, &inputs.concat(), outputs.as_flattened())
}

pub fn single_shot(mut s: Sketch) -> Case {
    let (count, classes, (most, limit)) = (s.size(1..=40), s.size(4..=7), s.limit(40));
    let locations = s.codes_in([1, 1, 1, 4 * count], Range::new(-1.3, 0.9));
    let scores = s.codes_in([1, 1, 1, count * classes], SCORES);
    let priors = s.constant([1, 1, 2, 4 * count], |s, at| {
        if at < 4 * count { s.corner(at, 1.0) } else { s.between(0.1, 0.2) }
    });
    let (code, tightening) = (s.size(0..=2), s.pick(&[1.0, 0.9]));
    let first = [
        s.int(classes),
        s.int(1),
        s.flag(),
        s.parameter(0.2, 0.8),
        s.limit(40).1,
        s.scalar(tightening),
    ];
    let second = [s.int(code), priors, limit, s.flag(), s.parameter(0.0, 0.95)];
    let outputs =
        [&[list(most, 4); 2][..], &Output::with_range([1, 1, 1, most], 1), &[list(most, 4); 4]];
    let inputs = [&locations[..], &scores, &first, &second].concat();
    let found: [_; 9] =
        s.graph.node(Op::SsdDetectionOut, Padding::Na, &inputs, &outputs.concat()).outputs();
    // Rule X15 keeps them from going to OUTPUT as they are.
    let (shape, one) = ([1, 1, 1, most], s.scalar(1.0));
    let mut results = vec![s.plain(Op::Dequantize, &found[2..5], shape, 4)];
    results.extend(
        [(Op::Convert_int32_f, found[0]), (Op::CastInt32ToFloat32, found[1])]
            .map(|(op, x)| s.plain(op, &[x], shape, 4)),
    );
    results.extend(found[5..].iter().map(|&corner| s.plain(Op::Mul_f, &[corner, one], shape, 4)));
    s.finish(&results)
}
