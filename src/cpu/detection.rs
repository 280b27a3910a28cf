//! The last stage of a single-shot detector.

use hexbridge_kernels::cpu_float::{Corners, Detector, Source, Suppression};

use super::format::format;
use super::{Context, Prepare, Prepared, fallible_kernel, output_array, typed};
use crate::model::operation::DetectionPostprocess;

impl Prepare for DetectionPostprocess {
    fn prepare(&self, context: &Context) -> Prepared {
        let &DetectionPostprocess { deltas, scores, anchors, options } = self;
        let (shape, rows) = (context.ty(scores).shape(), context.output.shape()[1]);
        let (batch, choices) = (shape[0], options.classes_per_detection);
        let detector = Detector {
            anchors: shape[1],
            encoding: context.ty(deltas).shape()[2],
            columns: shape[2],
            background: options.background_classes,
            scales: options.scales,
            suppression: (options.detections_per_class)
                .map_or(Suppression::ByBestScore(choices), Suppression::ByClass),
            most: options.max_detections,
            score_threshold: options.score_threshold,
            iou_threshold: options.iou_threshold,
        };
        let by_box = options.count_boxes && options.detections_per_class.is_none();
        let formats = [
            format(context.ty(deltas))?,
            format(context.ty(scores))?,
            format(context.ty(anchors))?,
        ];
        let isa = context.engine.isa;
        fallible_kernel(
            detector.scratch_len(formats[1].storage),
            move |inputs, outputs, scratch| {
                let mut outputs = output_array::<4>(outputs);
                outputs.iter_mut().for_each(|output| output.fill(0));
                let [boxes, classes, best_scores, counts] = outputs;
                let (boxes, classes) = (typed::<Corners>(boxes), typed::<i32>(classes));
                let best_scores = typed::<f32>(best_scores);
                for (image, count) in typed::<i32>(counts).iter_mut().enumerate() {
                    let [deltas, scores] = [deltas, scores].map(|id| {
                        let len = inputs.bytes(id).len() / batch;
                        &inputs.bytes(id)[image * len..][..len]
                    });
                    let bytes = [deltas, scores, inputs.bytes(anchors)];
                    let sources = [0, 1, 2].map(|at| Source(bytes[at], formats[at]));
                    detector.run(isa, sources, scratch, &mut |found| {
                        let row = if by_box {
                            found.rank * choices + found.choice
                        } else {
                            *count as usize
                        };
                        *count = if by_box { found.rank } else { row } as i32 + 1;
                        let at = image * rows + row;
                        (boxes[at], best_scores[at]) = (found.corners, found.score);
                        classes[at] = options.first_class.wrapping_add(found.class as i32);
                    });
                }
                Ok(())
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use crate::cpu::testing::*;
    use crate::model::Element;
    use crate::model::operation::DetectionOptions;

    /// Boxes 0 and 1 overlap by 3/5 and box 2 stands apart. The second image has no score.
    fn detect(element: &Element, options: DetectionOptions) -> [Vec<f64>; 4] {
        let anchors = [[0.5, 0.5, 1.0, 1.0], [0.5, 0.5, 1.0, 1.0], [2.0, 2.0, 2.0, 1.0]];
        let deltas = [[0.0; 5], [0.0, 2.5, 0.0, 0.0, 3.0], [0.0; 5]].repeat(2);
        let scores = [[1.0, 0.75, 0.25], [1.0, 0.5, 0.625], [1.0, 0.125, 0.5]];
        let deltas = tensor(element, &[2, 3, 5], deltas.as_flattened());
        let scores = tensor(element, &[2, 3, 3], &[scores.as_flattened(), &[0.0; 9]].concat());
        let anchors = tensor(element, &[3, 4], anchors.as_flattened());
        let options = DetectionOptions { score_threshold: 0.25, ..options };
        let outputs = try_run([&deltas, &scores, &anchors], |b, [deltas, scores, anchors]| {
            let found = b.detection_postprocess(deltas, scores, anchors, options)?;
            Ok(vec![found.boxes, found.classes, found.scores, found.count])
        });
        let outputs = outputs.unwrap();
        [0, 1, 2, 3].map(|index| outputs[index].values())
    }

    #[test]
    fn boxes_are_decoded_suppressed_and_ordered() {
        let boxes = [[0.0, 0.0, 1.0, 1.0], [0.0, 0.25, 1.0, 1.25], [1.0, 1.5, 3.0, 2.5]];
        let base = DetectionOptions { max_detections: 3, iou_threshold: 0.5, ..Default::default() };
        let three = DetectionOptions { classes_per_detection: 3, ..base };
        let by_class = |each| DetectionOptions { detections_per_class: Some(each), ..base };
        // The options, each row's place, box, class and score, and the count.
        type Row = (usize, usize, f64, f64);
        let cases: [(DetectionOptions, &[Row], f64); 7] = [
            (base, &[(0, 0, 0.0, 0.75), (1, 2, 1.0, 0.5)], 2.0),
            (
                DetectionOptions { max_detections: 1, first_class: 1, ..base },
                &[(0, 0, 1.0, 0.75)],
                1.0,
            ),
            (
                DetectionOptions { iou_threshold: 0.6, ..base },
                &[(0, 0, 0.0, 0.75), (1, 1, 1.0, 0.625), (2, 2, 1.0, 0.5)],
                3.0,
            ),
            (
                three,
                &[(0, 0, 0.0, 0.75), (1, 0, 1.0, 0.25), (2, 2, 1.0, 0.5), (3, 2, 0.0, 0.125)],
                4.0,
            ),
            (
                DetectionOptions { count_boxes: true, ..three },
                &[(0, 0, 0.0, 0.75), (1, 0, 1.0, 0.25), (3, 2, 1.0, 0.5), (4, 2, 0.0, 0.125)],
                2.0,
            ),
            (by_class(1), &[(0, 0, 0.0, 0.75), (1, 1, 1.0, 0.625)], 2.0),
            (
                DetectionOptions { max_detections: 2, ..by_class(9) },
                &[(0, 0, 0.0, 0.75), (1, 1, 1.0, 0.625)],
                2.0,
            ),
        ];
        for (options, rows, count) in cases {
            let len = 2 * options.max_detections * options.classes_per_detection;
            let mut expected =
                [vec![0.0; 4 * len], vec![0.0; len], vec![0.0; len], vec![count, 0.0]];
            for &(row, index, class, score) in rows {
                expected[0][4 * row..][..4].copy_from_slice(&boxes[index]);
                (expected[1][row], expected[2][row]) = (class, score);
            }
            for element in [F32, U8] {
                assert_eq!(detect(&element, options), expected, "{element}, {options:?}");
            }
        }
    }
}
