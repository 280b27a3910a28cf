use super::*;
use crate::{
    Activation, Conv2dOptions, DataType, DetectionOptions, Extreme, ModelBuilder, OperandId,
    SoftmaxOptions, TensorType, UnaryFunction,
};

/// Builds the end of a network that takes pictures of 32 by 64 pixels.
struct Head(ModelBuilder);

impl Head {
    fn new() -> Self {
        let mut head = Self(ModelBuilder::new());
        head.given(&[1, 32, 64, 3]);
        head
    }

    fn given(&mut self, shape: &[usize]) -> OperandId {
        self.0.input("", TensorType::f32(shape)).unwrap()
    }

    fn whole_numbers(&mut self, shape: &[usize]) -> OperandId {
        let numbers = self.0.input("", TensorType::new(DataType::I32, shape)).unwrap();
        self.0.cast(numbers, DataType::F32).unwrap()
    }

    fn product(&mut self, shape: &[usize]) -> OperandId {
        let channels = shape[shape.len() - 1];
        let input = self.given(&[1, 1, shape.iter().product::<usize>() / channels, 1]);
        let filter = TensorType::f32([channels, 1, 1, 1]);
        let filter = self.0.constant("", filter, &vec![1_f32; channels]).unwrap();
        let result = self.0.conv_2d(input, filter, None, Conv2dOptions::default(), None).unwrap();
        self.0.reshape(result, shape).unwrap()
    }

    fn function(&mut self, function: UnaryFunction, shape: &[usize]) -> OperandId {
        let input = self.product(shape);
        self.0.unary(function, input, None).unwrap()
    }

    fn logistic(&mut self, shape: &[usize]) -> OperandId {
        self.function(UnaryFunction::Logistic, shape)
    }

    fn softmax(&mut self, shape: &[usize]) -> OperandId {
        let input = self.product(shape);
        self.0.softmax(input, SoftmaxOptions::default(), None).unwrap()
    }

    fn best(&mut self, shape: &[usize]) -> OperandId {
        let input = self.product(shape);
        self.0.arg(Extreme::Max, input, shape.len() - 1, DataType::I64).unwrap()
    }

    fn join(&mut self, parts: &[OperandId], axis: usize) -> OperandId {
        self.0.concat(parts, axis, None).unwrap()
    }
}

fn model<const N: usize>(outputs: impl FnOnce(&mut Head) -> [OperandId; N]) -> Model {
    let mut head = Head::new();
    let outputs = outputs(&mut head);
    head.0.finish(outputs).unwrap()
}

/// `outputs` are the starts of the model's, whose other values are zero.
fn predict(model: &Model, outputs: &[&[f64]]) -> Vec<Prediction> {
    let filled = model.outputs().iter().zip(outputs).map(|(port, start)| {
        let mut values = start.to_vec();
        values.resize(port.ty().element_count(), 0.0);
        values
    });
    Decoder::infer(model).decode_values(&Vec::from_iter(filled), DEFAULT_SCORE_THRESHOLD)
}

fn boxes(model: &Model, outputs: &[&[f64]]) -> Vec<([f64; 4], usize, f64)> {
    let [Prediction::Boxes(found)] = &predict(model, outputs)[..] else { panic!("no detector") };
    found.iter().map(|it| (it.edges, it.class, it.score)).collect()
}

fn classes(model: &Model, output: &[f64]) -> Vec<Vec<usize>> {
    let each = |prediction| {
        let Prediction::Classes(top) = prediction else { panic!("no classifier") };
        top.iter().map(|it| it.class).collect()
    };
    predict(model, &[output]).into_iter().map(each).collect()
}

#[test]
fn the_last_operations_tell_the_task() {
    let relu = UnaryFunction::Clamp(Activation::Relu);
    let cases = [
        ("shares", model(|h| [h.softmax(&[1, 1, 1, 9])]), Task::Classes),
        ("logits", model(|h| [h.product(&[1, 9])]), Task::Classes),
        ("with a state", model(|h| [h.product(&[1, 8]), h.softmax(&[1, 9])]), Task::Classes),
        ("an embedding", model(|h| [h.product(&[1, 1, 1, 9])]), Task::Values),
        ("one number", model(|h| [h.product(&[1, 1])]), Task::Values),
        ("landmarks", model(|h| [h.product(&[1, 63]), h.logistic(&[1, 1])]), Task::Values),
        ("rebuilt", model(|h| [(h.given(&[1, 9]), h.product(&[1, 9])).1]), Task::Values),
        ("indexes", model(|h| [h.best(&[1, 32, 64, 5])]), Task::Masks),
        ("a picture", model(|h| [h.logistic(&[1, 32, 64, 3])]), Task::Values),
        ("heat maps", model(|h| [h.function(relu, &[1, 8, 16, 14])]), Task::Values),
        ("offsets", model(|h| [h.product(&[1, 90, 4]), h.logistic(&[1, 90, 3])]), Task::Values),
        ("notes", model(|h| [h.logistic(&[1, 172, 88])]), Task::Values),
    ];
    for (name, model, task) in cases {
        assert_eq!(Decoder::infer(&model).task(), task, "{name}");
    }
}

#[test]
fn a_named_task_needs_only_the_shapes() {
    let embedding = model(|h| [h.product(&[1, 1, 1, 9])]);
    assert_eq!(Decoder::for_task(&embedding, Task::Classes).unwrap().class_count(), Some(9));
    let offsets = model(|h| [h.product(&[1, 90, 4]), h.logistic(&[1, 90, 3])]);
    for (model, task) in [(&embedding, Task::Masks), (&offsets, Task::Boxes)] {
        let message = Decoder::for_task(model, task).unwrap_err().to_string();
        assert!(message.contains(&format!("cannot be read as {task}")), "{message}");
    }
}

#[test]
fn classes_are_ranked_with_the_first_of_equals_first_and_without_nan() {
    let (scores, nan) = (model(|h| [h.softmax(&[2, 6])]), f64::NAN);
    let output = [0.1, 0.3, 0.0, 0.3, 0.2, 0.1, nan, 0.5, nan, nan, 0.6, nan];
    assert_eq!(classes(&scores, &output), [vec![1, 3, 4, 0, 5], vec![4, 1]]);
    assert_eq!(classes(&model(|h| [h.logistic(&[2, 1])]), &[0.4, 0.6]), [[0, 1], [1, 0]]);
    assert_eq!(classes(&model(|h| [h.best(&[1, 9])]), &[7.0])[0][0], 7);
}

#[test]
fn each_form_of_a_mask_gives_its_classes() {
    let channels_first = model(|h| {
        let scores = h.product(&[1, 2, 4, 21]);
        [h.0.transpose(scores, &[0, 3, 1, 2]).unwrap()]
    });
    let [mut last, mut first] = [[0.0; 8 * 21]; 2];
    (last[21 + 20], first[20 * 8 + 1]) = (1.0, 1.0);
    let cases = [
        (model(|h| [h.product(&[1, 2, 4, 21])]), &last[..], 20),
        (channels_first, &first, 20),
        (model(|h| [h.best(&[1, 2, 4, 21])]), &[0.0, 20.0], 20),
        (model(|h| [h.logistic(&[1, 2, 4, 1])]), &[0.4, 0.6], 1),
    ];
    for (model, output, class) in cases {
        let mask = Mask { width: 4, height: 2, classes: vec![0, class, 0, 0, 0, 0, 0, 0] };
        assert_eq!(predict(&model, &[output]), [Prediction::Mask(mask)]);
    }
}

/// Top, left, bottom and right; as a centre and a size; and as corners in pixels, with x first.
const EDGES: [f64; 4] = [0.25, 0.625, 0.5, 0.875];
const CENTRE: [f64; 4] = [0.75, 0.375, 0.25, 0.25];
const PIXELS: [f64; 4] = [40.0, 8.0, 56.0, 16.0];

#[test]
fn the_results_of_the_postprocess_operator_are_found_in_any_order() {
    let results: [&[f64]; 4] = [&EDGES, &[1.0], &[0.75, 0.125], &[2.0]];
    for order in [[0, 1, 2, 3], [2, 0, 3, 1]] {
        let model = model(|h| {
            let [deltas, scores, anchors] =
                [&[1, 9, 4][..], &[1, 9, 3], &[9, 4]].map(|it| h.given(it));
            let found =
                h.0.detection_postprocess(deltas, scores, anchors, DetectionOptions::default());
            let found = found.unwrap();
            let classes = h.0.cast(found.classes, DataType::F32).unwrap();
            order.map(|at| [found.boxes, classes, found.scores, found.count][at])
        });
        assert_eq!(boxes(&model, &order.map(|at| results[at])), [(EDGES, 1, 0.75)]);
        assert_eq!(Decoder::infer(&model).class_count(), Some(2));
    }
}

#[test]
fn decoded_boxes_may_be_corners_or_centres_in_shares_or_pixels() {
    let by_class = model(|h| [h.logistic(&[1, 9, 2]), h.given(&[1, 9, 4])]);
    let listed = model(|h| [h.given(&[1, 9, 4]), h.whole_numbers(&[1, 9]), h.given(&[1, 9])]);
    for numbers in [EDGES, CENTRE, PIXELS] {
        assert_eq!(boxes(&by_class, &[&[0.5, 0.75], &numbers]), [(EDGES, 1, 0.75)]);
        assert_eq!(boxes(&listed, &[&numbers, &[7.0], &[0.75]]), [(EDGES, 7, 0.75)]);
    }
}

#[test]
fn a_list_in_one_table_is_read_by_its_whole_numbers() {
    let rows = [
        (vec![5], [&PIXELS[..], &[0.75, 7.0]].concat()),
        (vec![0, 5], [&[0.0][..], &PIXELS, &[7.0, 0.75]].concat()),
        (vec![0, 1], [&[0.0, 7.0, 0.75][..], &PIXELS].concat()),
    ];
    for (whole, row) in rows {
        let model = model(|h| {
            let column =
                |at| if whole.contains(&at) { h.whole_numbers(&[3, 1]) } else { h.given(&[3, 1]) };
            let columns = Vec::from_iter((0..row.len()).map(column));
            [h.join(&columns, 1)]
        });
        assert_eq!(boxes(&model, &[&row]), [(EDGES, 7, 0.75)]);
    }
}

#[test]
fn a_yolo_head_gives_the_best_box_of_each_object() {
    // 42 cells in three grids. The last three rows are a key point.
    let without_objectness = model(|h| {
        let parts = [h.given(&[1, 4, 42]), h.logistic(&[1, 2, 42]), h.given(&[1, 3, 42])];
        [h.join(&parts, 1)]
    });
    let mut output = [[0.0; 42]; 9];
    for (anchor, scores) in [[0.5, 0.0], [0.75, 0.0], [0.0, 0.375], [0.0, 0.125]].iter().enumerate()
    {
        let column = [&CENTRE[..], scores, &[0.9; 3]].concat();
        output.iter_mut().zip(column).for_each(|(row, value)| row[anchor] = value);
    }
    let found = boxes(&without_objectness, &[output.as_flattened()]);
    assert_eq!(found, [(EDGES, 0, 0.75), (EDGES, 1, 0.375)]);

    let three_anchors = model(|h| {
        let parts = [h.given(&[1, 126, 4]), h.logistic(&[1, 126, 3])];
        [h.join(&parts, 2)]
    });
    let own_objectness = model(|h| {
        let parts = [h.given(&[1, 42, 4]), h.logistic(&[1, 42, 1]), h.logistic(&[1, 42, 2])];
        [h.join(&parts, 2)]
    });
    for model in [three_anchors, own_objectness] {
        let row = [&CENTRE[..], &[0.5, 0.25, 0.75]].concat();
        assert_eq!(boxes(&model, &[&row]), [(EDGES, 1, 0.375)]);
    }
}
