//! The last stage of a single-shot detector.

use hexbridge_kernels::real::{Corners, Detector, Source, Suppression};

use super::format::format;
use super::{Prepared, Site, all, kernel_of_many, typed};
use crate::model::operation::DetectionPostprocess;

pub(super) fn postprocess(site: &Site, op: &DetectionPostprocess) -> Prepared {
    let &DetectionPostprocess { deltas, scores, anchors, options } = op;
    let (shape, rows) = (site.ty(scores).shape(), site.output.shape()[1]);
    let (batch, choices) = (shape[0], options.classes_per_detection);
    let detector = Detector {
        anchors: shape[1],
        encoding: site.ty(deltas).shape()[2],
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
    let formats = [deltas, scores, anchors].map(|id| format(site.ty(id)));
    let isa = site.engine.isa;
    kernel_of_many(detector.scratch_len(formats[1].storage), move |inputs, outputs, scratch| {
        let mut outputs = all::<4>(outputs);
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
                let row =
                    if by_box { found.rank * choices + found.choice } else { *count as usize };
                *count = if by_box { found.rank } else { row } as i32 + 1;
                let at = image * rows + row;
                (boxes[at], best_scores[at]) = (found.corners, found.score);
                classes[at] = options.first_class.wrapping_add(found.class as i32);
            });
        }
        Ok(())
    })
}
