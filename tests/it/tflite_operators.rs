//! Each family of TFLite operators, from a file to values worked out from its definition.

use Argument::{Data, Floats, Integers, List, Omitted};
use hexbridge::{Device, Tensor};

use crate::support::models::session_on;
use crate::support::tflite::Field::{self, Byte, Bytes, Float, Int, Ints};
use crate::support::tflite::{F32, I32, Tflite, tensor};

/// An input of an operator.
#[derive(Clone, Copy)]
enum Argument<'a> {
    /// The model's input: 1, 2, 3 and so on in this shape.
    Data(&'a [i32]),
    Floats(&'a [i32], &'a [f32]),
    Integers(&'a [i32], &'a [i32]),
    List(&'a [i32]),
    Omitted,
}

struct Case(Tflite);

fn case(name: &str, arguments: &[Argument]) -> Case {
    with_outputs(name, arguments, &[F32])
}

fn with_outputs(name: &str, arguments: &[Argument], types: &[i8]) -> Case {
    let mut file = Tflite::default();
    let add = |argument: &Argument| match *argument {
        Data(shape) => file.input(tensor(F32, shape)),
        Floats(shape, values) => file.constant(tensor(F32, shape), values),
        Integers(shape, values) => file.constant(tensor(I32, shape), values),
        List(values) => file.list(values),
        Omitted => -1,
    };
    let inputs: Vec<_> = arguments.iter().map(add).collect();
    let outputs: Vec<_> = types.iter().map(|&ty| file.output(tensor(ty, &[]))).collect();
    file.operator(name, &inputs, &outputs);
    Case(file)
}

impl Case {
    fn options(mut self, tag: i8, fields: impl IntoIterator<Item = Field>) -> Self {
        self.0.operators[0].options(tag, fields);
        self
    }

    fn custom(mut self, options: Vec<u8>) -> Self {
        self.0.operators[0].set(5, Bytes(options));
        self
    }

    /// Checks the last output's shape, and the values of all outputs in a row.
    #[track_caller]
    fn gives<T: Into<f64>>(self, shape: &[usize], expected: impl IntoIterator<Item = T>) {
        let model = self.0.model();
        let counting = |port: &hexbridge::Port| {
            let values: Vec<_> = (1..=port.ty().element_count()).map(|n| n as f32).collect();
            Tensor::new(port.ty().clone(), &values).unwrap()
        };
        let inputs: Vec<_> = model.inputs().iter().map(counting).collect();
        let views: Vec<_> = inputs.iter().map(Tensor::view).collect();
        let outputs = session_on(&model, Device::Cpu).run(&views).unwrap();
        assert_eq!(outputs.last().unwrap().ty().shape(), shape);
        let found: Vec<_> = outputs.iter().flat_map(Tensor::values).collect();
        let expected: Vec<f64> = expected.into_iter().map(Into::into).collect();
        assert!(
            hexbridge::verify::largest_gap(&found, &expected) < 2e-5,
            "{found:?}, expected {expected:?}"
        );
    }
}

const SAME: Field = Byte(0);
const VALID: Field = Byte(1);
const NONE: Field = Byte(0);
const RELU6: Field = Byte(3);
const YES: Field = Byte(1);
const NO: Field = Byte(0);

#[test]
fn unary_functions() {
    const X: [f32; 3] = [-1.5, 0.25, 6.5];
    type Function = fn(f64) -> f64;
    let everywhere: [(&str, Function); 15] = [
        ("ABS", f64::abs),
        ("CEIL", f64::ceil),
        ("COS", f64::cos),
        ("ELU", |x| if x < 0.0 { x.exp_m1() } else { x }),
        ("FLOOR", f64::floor),
        ("HARD_SWISH", |x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0),
        ("LOGISTIC", |x| 1.0 / (1.0 + (-x).exp())),
        ("NEG", |x| -x),
        ("RELU", |x| x.max(0.0)),
        ("RELU6", |x| x.clamp(0.0, 6.0)),
        ("RELU_N1_TO_1", |x| x.clamp(-1.0, 1.0)),
        ("ROUND", f64::round_ties_even),
        ("SIN", f64::sin),
        ("SQUARE", |x| x * x),
        ("TANH", f64::tanh),
    ];
    for (name, function) in everywhere {
        case(name, &[Floats(&[3], &X)]).gives(&[3], X.map(|x| function(x.into())));
    }
    let above_zero: [(&str, Function); 4] =
        [("EXP", f64::exp), ("LOG", f64::ln), ("RSQRT", |x| x.powf(-0.5)), ("SQRT", f64::sqrt)];
    for (name, function) in above_zero {
        case(name, &[Data(&[3])]).gives(&[3], [1.0, 2.0, 3.0].map(function));
    }
    case("LEAKY_RELU", &[Floats(&[3], &X)])
        .options(75, [Float(0.5)])
        .gives(&[3], [-0.75, 0.25, 6.5]);
    case("GELU", &[Data(&[1])]).options(116, [NO]).gives(&[1], [0.841345]);
    case("GELU", &[Data(&[1])]).options(116, [YES]).gives(&[1], [0.841192]);
    with_outputs("CAST", &[Floats(&[3], &X)], &[I32]).gives(&[3], [-1, 0, 6]);
}

#[test]
fn binary_functions() {
    let operands = [Floats(&[2], &[-3.0, 5.0]), Floats(&[], &[2.0])];
    let cases = [
        ("ADD", [-1.0, 7.0]),
        ("DIV", [-1.5, 2.5]),
        ("FLOOR_DIV", [-2.0, 2.0]),
        ("MAXIMUM", [2.0, 5.0]),
        ("MINIMUM", [-3.0, 2.0]),
        ("MUL", [-6.0, 10.0]),
        ("PRELU", [-6.0, 5.0]),
        ("SQUARED_DIFFERENCE", [25.0, 9.0]),
        ("SUB", [-5.0, 3.0]),
    ];
    for (name, expected) in cases {
        case(name, &operands).gives(&[2], expected);
    }
    for (name, tag, high) in
        [("ADD", 11, 6.0), ("MUL", 21, 6.0), ("SUB", 28, 3.0), ("DIV", 29, 2.5)]
    {
        case(name, &operands).options(tag, [RELU6]).gives(&[2], [0.0, high]);
    }
    case("ADD_N", &[Data(&[2]); 3]).gives(&[2], [3, 6]);
}

#[test]
fn convolutions() {
    let operands = [Data(&[1, 3, 3, 1]), Floats(&[1, 1, 2, 1], &[1.0, 10.0]), Floats(&[1], &[0.5])];
    // A stride of 2 down and 1 across; a dilation of 2 across.
    case("CONV_2D", &operands)
        .options(1, [VALID, Int(1), Int(2), NONE, Int(2), Int(1)])
        .gives(&[1, 2, 1, 1], [31.5, 97.5]);
    case("DEPTHWISE_CONV_2D", &operands)
        .options(2, [SAME, Int(2), Int(3), Int(1), RELU6])
        .gives(&[1, 1, 2, 1], [6.0, 3.5]);
    let (image, filter) = (Data(&[1, 1, 2, 1]), Floats(&[1, 1, 4, 1], &[1.0, 2.0, 3.0, 4.0]));
    case("TRANSPOSE_CONV", &[List(&[1, 1, 4, 1]), filter, image])
        .options(49, [SAME, Int(2), Int(1)])
        .gives(&[1, 1, 4, 1], [2, 5, 8, 6]);
    case("TRANSPOSE_CONV", &[List(&[1, 1, 6, 1]), filter, image, Floats(&[1], &[-1.0])])
        .options(49, [VALID, Int(2), Int(1), RELU6])
        .gives(&[1, 1, 6, 1], [0, 1, 4, 6, 5, 6]);
    case("Convolution2DTransposeBias", &[image, filter, Floats(&[1], &[1.0])])
        .custom(bytemuck::cast_slice(&[1, 2, 1]).to_vec())
        .gives(&[1, 1, 4, 1], [3, 6, 9, 7]);
}

#[test]
fn matrix_products() {
    let matrix = Floats(&[2, 2], &[1.0, 10.0, 0.0, -1.0]);
    let operands = [Data(&[1, 2, 2]), matrix, Omitted];
    case("FULLY_CONNECTED", &operands).options(8, [NONE]).gives(&[2, 2], [21, -2, 43, -4]);
    case("FULLY_CONNECTED", &operands).options(8, [RELU6, NO, YES]).gives(&[1, 2, 2], [6, 0, 6, 0]);
    case("FULLY_CONNECTED", &[Data(&[1, 2]), matrix, Floats(&[1, 2], &[1.0, 2.0])])
        .options(8, [NONE])
        .gives(&[1, 2], [22, 0]);
    let cases =
        [([NO, NO], [1, 8, 3, 26]), ([NO, YES], [21, -2, 43, -4]), ([YES, NO], [1, 7, 2, 16])];
    for (adjoint, expected) in cases {
        case("BATCH_MATMUL", &operands[..2]).options(101, adjoint).gives(&[1, 2, 2], expected);
    }
    case("BATCH_MATMUL", &[Data(&[1, 2]), Floats(&[2, 2, 1], &[1.0, 10.0, 0.0, -1.0])])
        .options(101, [NO, NO])
        .gives(&[2, 1, 1], [21, -2]);
}

#[test]
fn pools_and_resizes() {
    let pools = [
        ("MAX_POOL_2D", [2.0, 4.0]),
        ("AVERAGE_POOL_2D", [1.5, 3.5]),
        ("L2_POOL_2D", [2.5_f64.sqrt(), 12.5_f64.sqrt()]),
    ];
    for (name, expected) in pools {
        case(name, &[Data(&[1, 2, 2, 1])])
            .options(5, [VALID, Int(2), Int(1), Int(2), Int(1)])
            .gives(&[1, 2, 1, 1], expected);
    }
    let operands = [Data(&[1, 1, 2, 1]), List(&[1, 3])];
    let samplings = [
        ([NO, NO], [1.0, 5.0 / 3.0, 2.0], [1, 1, 2]),
        ([YES, NO], [1.0, 1.5, 2.0], [1, 2, 2]),
        ([NO, YES], [1.0, 1.5, 2.0], [1, 2, 2]),
    ];
    for (flags, bilinear, nearest) in samplings {
        let fields = [Int(0), Int(0)].into_iter().chain(flags.clone());
        case("RESIZE_BILINEAR", &operands).options(15, fields).gives(&[1, 1, 3, 1], bilinear);
        case("RESIZE_NEAREST_NEIGHBOR", &operands).options(74, flags).gives(&[1, 1, 3, 1], nearest);
    }
}

#[test]
fn blocks() {
    case("SPACE_TO_DEPTH", &[Data(&[1, 2, 4, 1])])
        .options(19, [Int(2)])
        .gives(&[1, 1, 2, 4], [1, 2, 5, 6, 3, 4, 7, 8]);
    case("DEPTH_TO_SPACE", &[Data(&[1, 1, 2, 4])])
        .options(94, [Int(2)])
        .gives(&[1, 2, 4, 1], [1, 2, 5, 6, 3, 4, 7, 8]);
    let (block, edges) = (List(&[1, 2]), Integers(&[2, 2], &[0, 0, 1, 0]));
    case("SPACE_TO_BATCH_ND", &[Data(&[1, 1, 3, 1]), block, edges])
        .gives(&[2, 1, 2, 1], [0, 2, 1, 3]);
    case("BATCH_TO_SPACE_ND", &[Data(&[2, 1, 2, 1]), block, edges]).gives(&[1, 1, 3, 1], [3, 2, 4]);
    let (block, edges) = (List(&[2]), Integers(&[1, 2], &[1, 0]));
    case("SPACE_TO_BATCH_ND", &[Data(&[1, 3, 1]), block, edges]).gives(&[2, 2, 1], [0, 2, 1, 3]);
    case("BATCH_TO_SPACE_ND", &[Data(&[2, 2, 1]), block, edges]).gives(&[1, 3, 1], [3, 2, 4]);
}

#[test]
fn reductions() {
    let operands = [Data(&[2, 3]), List(&[-1])];
    let cases =
        [("MEAN", [2, 5]), ("SUM", [6, 15]), ("REDUCE_MAX", [3, 6]), ("REDUCE_MIN", [1, 4])];
    for (name, expected) in cases {
        case(name, &operands).options(27, [NO]).gives(&[2], expected);
        case(name, &operands).options(27, [YES]).gives(&[2, 1], expected);
    }
    with_outputs("ARG_MAX", &operands, &[I32]).options(40, [Byte(I32)]).gives(&[2], [2, 2]);
    with_outputs("ARG_MIN", &operands, &[I32]).options(57, [Byte(I32)]).gives(&[2], [0, 0]);
    case("SOFTMAX", &[Data(&[1, 2])]).options(9, [Float(3_f32.ln())]).gives(&[1, 2], [0.25, 0.75]);
    case("LOG_SOFTMAX", &[Floats(&[1, 2], &[0.0, 3_f32.ln()])])
        .gives(&[1, 2], [0.25, 0.75].map(f64::ln));
    case("L2_NORMALIZATION", &[Floats(&[1, 2], &[3.0, 4.0])]).gives(&[1, 2], [0.6, 0.8]);
    case("LOCAL_RESPONSE_NORMALIZATION", &[Data(&[1, 1, 1, 2])])
        .options(13, [Int(1), Float(6.0), Float(2.0), Float(0.5)])
        .gives(&[1, 1, 1, 2], [0.25, 0.5]);
}

#[test]
fn shapes() {
    let data = Data(&[2, 1, 3]);
    case("RESHAPE", &[data, List(&[-1, 2])]).gives(&[3, 2], 1..=6);
    case("RESHAPE", &[data]).options(17, [Ints(vec![6])]).gives(&[6], 1..=6);
    case("RESHAPE", &[Data(&[1])]).options(17, [Ints(vec![0])]).gives(&[], [1]);
    case("RESHAPE", &[Data(&[1]), List(&[])]).gives(&[], [1]);
    case("SQUEEZE", &[Data(&[1, 2, 1])]).options(30, [Ints(vec![-1])]).gives(&[1, 2], 1..=2);
    case("EXPAND_DIMS", &[data, List(&[-1])]).gives(&[2, 1, 3, 1], 1..=6);
    with_outputs("SHAPE", &[data], &[I32]).options(55, [Byte(I32)]).gives(&[3], [2, 1, 3]);
    with_outputs("RANK", &[data], &[I32]).gives(&[], [3]);
    with_outputs("REDUCE_PROD", &[List(&[2, 3, 4]), List(&[0])], &[I32])
        .options(27, [NO])
        .gives(&[], [24]);
}

#[test]
fn joins_pads_and_repeats() {
    let pair = [Data(&[2, 1]), Floats(&[2, 1], &[8.0, 9.0])];
    case("CONCATENATION", &pair).options(10, [Int(-1)]).gives(&[2, 2], [1, 8, 2, 9]);
    case("PACK", &pair).options(59, [Int(2), Int(1)]).gives(&[2, 2, 1], [1, 8, 2, 9]);
    let (data, amounts) = (Data(&[3]), Integers(&[1, 2], &[2, 1]));
    case("PAD", &[data, amounts]).gives(&[6], [0, 0, 1, 2, 3, 0]);
    case("PADV2", &[data, amounts, Floats(&[], &[7.0])]).gives(&[6], [7, 7, 1, 2, 3, 7]);
    case("MIRROR_PAD", &[data, amounts]).options(77, [NO]).gives(&[6], [3, 2, 1, 2, 3, 2]);
    case("MIRROR_PAD", &[data, amounts]).options(77, [YES]).gives(&[6], [2, 1, 1, 2, 3, 3]);
    case("TRANSPOSE", &[Data(&[2, 3]), List(&[-1, 0])]).gives(&[3, 2], [1, 4, 2, 5, 3, 6]);
    case("TILE", &[data, List(&[2])]).gives(&[6], [1, 2, 3, 1, 2, 3]);
    case("BROADCAST_TO", &[pair[0], List(&[1, 2, 2])]).gives(&[1, 2, 2], [1, 1, 2, 2]);
    case("FILL", &[List(&[1, 2]), Data(&[])]).gives(&[1, 2], [1, 1]);
    case("ZEROS_LIKE", &[data]).gives(&[3], [0; 3]);
}

#[test]
fn slices() {
    let data = Data(&[2, 3]);
    case("SLICE", &[data, List(&[1, 1]), List(&[1, -1])]).gives(&[1, 2], [5, 6]);
    case("REVERSE_V2", &[data, List(&[-1])]).gives(&[2, 3], [3, 2, 1, 6, 5, 4]);
    case("GATHER", &[data, List(&[2, 0])]).options(23, [Int(-1)]).gives(&[2, 2], [3, 1, 6, 4]);
    case("GATHER_ND", &[data, Integers(&[1, 2], &[1, 2])]).gives(&[1], [6]);
    case("EMBEDDING_LOOKUP", &[List(&[1]), data]).gives(&[1, 3], 4..=6);
    with_outputs("SPLIT", &[List(&[0]), data], &[F32; 2])
        .options(35, [Int(2)])
        .gives(&[1, 3], 1..=6);
    with_outputs("SPLIT_V", &[data, List(&[1, -1]), List(&[1])], &[F32; 2])
        .options(79, [Int(2)])
        .gives(&[2, 2], [1, 4, 2, 3, 5, 6]);
    with_outputs("UNPACK", &[data], &[F32; 3])
        .options(64, [Int(3), Int(1)])
        .gives(&[2], [1, 4, 2, 5, 3, 6]);
}

#[test]
fn strided_slices() {
    // The masks are for begin, end, ellipsis, new axis and shrink.
    let slice = |begin: &[i32], end: &[i32], strides: &[i32], masks: [i32; 5]| {
        case("STRIDED_SLICE", &[Data(&[2, 2, 3]), List(begin), List(end), List(strides)])
            .options(32, masks.map(Int))
    };
    // [1, :1, ::-2]
    slice(&[1, 1, 0], &[2, 1, 0], &[1, 1, -2], [6, 4, 0, 0, 1]).gives(&[1, 2], [9, 7]);
    // [..., 1]
    slice(&[0, 1], &[0, 2], &[1, 1], [0, 0, 1, 0, 2]).gives(&[2, 2], [2, 5, 8, 11]);
    // [1:2, None, ..., 2:]
    slice(&[1, 0, 0, 2], &[2, 0, 0, 0], &[1; 4], [0, 8, 4, 2, 0]).gives(&[1, 1, 2, 1], [9, 12]);
    // [..., None]
    slice(&[0, 0], &[0, 0], &[1, 1], [0, 0, 1, 2, 0]).gives(&[2, 2, 3, 1], 1..=12);
}

#[test]
fn detection() {
    let mut options = flexbuffers::Builder::default();
    let mut map = options.start_map();
    for (key, count) in
        [("max_detections", 2), ("max_classes_per_detection", 1), ("num_classes", 2)]
    {
        map.push(key, count);
    }
    let numbers = [("y_scale", 10.0), ("x_scale", 20.0), ("h_scale", 5.0), ("w_scale", 5.0)];
    for (key, number) in
        numbers.into_iter().chain([("nms_score_threshold", 0.25), ("nms_iou_threshold", 0.5)])
    {
        map.push(key, number);
    }
    map.end_map();
    // The second box is the first again, with a lower score.
    let deltas = Floats(&[1, 2, 4], &[5.0, 5.0, 0.0, 0.0, 5.0, 5.0, 0.0, 0.0]);
    let scores = Floats(&[1, 2, 3], &[1.0, 0.125, 0.75, 0.0, 0.5, 0.0]);
    let anchors = Floats(&[2, 4], &[0.5, 0.5, 1.0, 1.0, 0.5, 0.5, 1.0, 1.0]);
    with_outputs("TFLite_Detection_PostProcess", &[deltas, scores, anchors], &[F32; 4])
        .custom(options.take_buffer())
        .gives(&[1], [0.5, 0.25, 1.5, 1.25, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.75, 0.0, 1.0]);
}
