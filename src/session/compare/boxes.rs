//! Pairs the boxes of two detectors, which a step of rounding in a score puts in another order.

use crate::model::operation::Cast;
use crate::model::{Body, OperandId, Operation, Tensor};
use crate::task;

/// Gives the rows of each detector among the outputs `found` the order that they have in
/// `expected`. A row without a partner becomes the expected one; their number is returned.
pub(super) fn align_outputs(body: &Body, found: &mut [Tensor], expected: &[Tensor]) -> usize {
    let detectors = body.primitives.iter();
    let detectors =
        detectors.filter(|it| matches!(it.operation, Operation::DetectionPostprocess(_)));
    let mut unmatched = 0;
    for detector in detectors {
        let [boxes, classes, scores] = [0, 1, 2].map(|at| output_of(body, detector.outputs[at]));
        let Some(boxes) = boxes else { continue };
        let [own, wanted] = [&*found, expected].map(|side| rows(side, boxes, classes));
        let partners = partners(&own, &wanted, expected[boxes].ty().shape()[1]);
        for index in [Some(boxes), classes, scores].into_iter().flatten() {
            reorder(&mut found[index], &expected[index], &partners);
        }
        unmatched += partners.iter().filter(|partner| partner.is_none()).count();
    }
    unmatched
}

/// The output of the model that is `result`, or a cast of it.
fn output_of(body: &Body, result: OperandId) -> Option<usize> {
    let casts = body.primitives.iter().filter(
        |primitive| matches!(primitive.operation, Operation::Cast(Cast { input, .. }) if input == result),
    );
    let forms: Vec<_> = casts.map(|cast| cast.outputs[0]).chain([result]).collect();
    body.outputs.iter().position(|port| forms.contains(&port.operand))
}

struct Row {
    /// Top, left, bottom and right.
    edges: [f64; 4],
    class: Option<f64>,
}

fn rows(outputs: &[Tensor], boxes: usize, classes: Option<usize>) -> Vec<Row> {
    let mut classes = classes.into_iter().flat_map(|index| outputs[index].values());
    let edges = outputs[boxes].values();
    edges.as_chunks().0.iter().map(|&edges| Row { edges, class: classes.next() }).collect()
}

impl Row {
    /// The intersection over union; 0 between classes, and 1 between unused rows.
    fn overlap(&self, other: &Self) -> f64 {
        if self.class == other.class { task::overlap(self.edges, other.edges) } else { 0.0 }
    }
}

/// For each expected row, the found one of the same object in the same image.
fn partners(found: &[Row], expected: &[Row], rows_per_image: usize) -> Vec<Option<usize>> {
    let images = found.chunks(rows_per_image).zip(expected.chunks(rows_per_image));
    let each = images.enumerate().flat_map(|(image, (found, expected))| {
        let within = task::partners(found, expected, Row::overlap).into_iter();
        within.map(move |partner| Some(image * rows_per_image + partner?))
    });
    each.collect()
}

fn reorder(found: &mut Tensor, expected: &Tensor, partners: &[Option<usize>]) {
    let unordered = std::mem::replace(found, expected.clone());
    let len = unordered.as_ref().len() / partners.len().max(1);
    for (index, partner) in partners.iter().enumerate() {
        if let Some(partner) = partner {
            let row = &unordered.as_ref()[partner * len..][..len];
            found.as_mut()[index * len..][..len].copy_from_slice(row);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DataType, DetectionOptions, ModelBuilder, TensorType};

    #[test]
    fn boxes_are_paired_by_class_and_overlap_whatever_their_order() {
        let mut b = ModelBuilder::new();
        let [deltas, scores, anchors] = [&[1, 9, 4][..], &[1, 9, 3], &[9, 4]]
            .map(|shape| b.input("", TensorType::f32(shape)).unwrap());
        let options = DetectionOptions { max_detections: 4, ..DetectionOptions::default() };
        let results = b.detection_postprocess(deltas, scores, anchors, options).unwrap();
        let classes = b.cast(results.classes, DataType::F32).unwrap();
        let model = b.finish([results.scores, results.boxes, classes]).unwrap();
        let outputs = |scores: [f32; 4], lefts: [f32; 4], classes: [f32; 4]| {
            let boxes = lefts.map(|left| [0.0, left, 1.0, left + 1.0]);
            let values = [&scores[..], boxes.as_flattened(), &classes];
            let tensors = model.outputs().iter().zip(values);
            Vec::from_iter(tensors.map(|(port, it)| Tensor::new(port.ty().clone(), it).unwrap()))
        };
        let expected = outputs([0.9, 0.8, 0.7, 0.6], [0.0, 2.0, 4.0, 6.0], [1.0, 1.0, 0.0, 0.0]);
        let mut found = outputs([0.85, 0.84, 0.5, 0.4], [2.1, 0.0, 4.0, 6.5], [1.0, 1.0, 1.0, 0.0]);
        assert_eq!(align_outputs(&model.0, &mut found, &expected), 2);
        assert_eq!(
            found,
            outputs([0.84, 0.85, 0.7, 0.6], [0.0, 2.1, 4.0, 6.0], [1.0, 1.0, 0.0, 0.0])
        );
    }
}
