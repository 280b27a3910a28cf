//! What TFLite's later runtime adds, against the definitions that its delegate relies on.

use hexbridge_graph::{Build, Chip, Graph, Op, Output, Padding, Range, Rule, check_for};

use crate::one_node::Operand::{In, List, Scalars};
use crate::one_node::{assert_boundary, graph, node};
use crate::support::{Tensor, range_of, run_on, verdict_on};

const LATER: Build = Build::tflite(Chip::V66);
const CODES: [usize; 4] = [1, 1, 1, 256];

fn of_every_code(op: Op, ranges: &[Range]) -> Vec<Tensor> {
    let ends: Vec<_> = ranges.iter().flat_map(|range| [range.min, range.max]).collect();
    let graph = node(op, &[In(CODES, 1), Scalars(&ends)]);
    assert_eq!(check_for(&graph, Build::default()).unwrap_err().rule, Rule::I3);
    run_on(LATER, &graph, &[Tensor::new(CODES, &Vec::from_iter(0..=255_u8))]).unwrap()
}

#[test]
fn the_casts_move_codes_by_128_and_keep_the_range() {
    // The delegate gives a tensor without a scale the range from 0 to 0.
    for range in [Range::new(-1.0, 3.0), Range::default()] {
        let signed = of_every_code(Op::Quantized_CastUInt8ToInt8, &[range]);
        assert_eq!((signed[0].values(), range_of(&signed)), (Vec::from_iter(-128..=127_i8), range));
        let unsigned = of_every_code(Op::Quantized_CastInt8ToUInt8, &[range]);
        assert_eq!(unsigned[0].data, Vec::from_iter((128..=255).chain(0..128)));
    }
}

#[test]
fn hard_swish_is_within_half_a_step() {
    let mut rng = fastrand::Rng::with_seed(20);
    for _ in 0..50 {
        let [input, output] =
            [(); 2].map(|()| Range::from_step(0.004 + rng.f32() / 7.0, rng.u8(..)));
        let results = of_every_code(Op::QuantizedHardSwish_8, &[input, output]);
        assert_eq!(range_of(&results), output);
        for (code, &found) in results[0].data.iter().enumerate() {
            let x = f64::from(input.min) + code as f64 * f64::from(input.step());
            let y = if x <= -3.0 {
                0.0
            } else if x >= 3.0 {
                x
            } else {
                x * (x + 3.0) / 6.0
            };
            let exact = ((y - f64::from(output.min)) / f64::from(output.step())).clamp(0.0, 255.0);
            assert!((f64::from(found) - exact).abs() < 0.501, "{code} from {input} to {output}");
        }
    }
}

/// Makes two pixels in a row into four.
fn resize(op: Op, depth: usize, align_corners: i32, half_pixel_centers: i32) -> Graph {
    let operands = [
        In([1, 1, 2, depth], 1),
        List(&[1, 4]),
        Scalars(&[0.0, 1.0]),
        List(&[align_corners]),
        List(&[half_pixel_centers]),
    ];
    graph(op, Padding::Na, &operands, &Output::with_range([1, 1, 4, depth], 1))
}

#[test]
fn the_sixth_input_of_a_resize_asks_for_half_pixel_centres() {
    // A depth of 1 stays flat, and one of 3 does not.
    for depth in [1, 3] {
        let input =
            [Tensor::new([1, 1, 2, depth], &[vec![40_u8; depth], vec![80; depth]].concat())];
        let pixels = |half_pixel_centers| {
            let graph = resize(Op::QuantizedResizeBilinear_8, depth, 0, half_pixel_centers);
            Vec::from_iter(
                run_on(LATER, &graph, &input).unwrap().remove(0).data.into_iter().step_by(depth),
            )
        };
        assert_eq!([0, 1].map(pixels), [[40, 60, 80, 80], [40, 50, 70, 80]]);
    }
    let nearest = |half_pixel_centers| {
        let operands = [
            In([1, 1, 2, 1], 1),
            List(&[1, 3]),
            Scalars(&[0.0, 1.0]),
            List(&[0]),
            List(&[half_pixel_centers]),
        ];
        let graph = node(Op::ResizeNearestNeighbor_8, &operands);
        run_on(LATER, &graph, &[Tensor::new([1, 1, 2, 1], &[4_u8, 8])]).unwrap().remove(0).data
    };
    assert_eq!([0, 1].map(nearest), [[4, 4, 8], [4, 8, 8]]);
    for op in [Op::QuantizedResizeBilinear_8, Op::ResizeNearestNeighbor_8] {
        assert_eq!(verdict_on(LATER, &resize(op, 3, 1, 1)), Some(Rule::I18));
        assert_eq!(verdict_on(Build::default(), &resize(op, 3, 0, 0)), Some(Rule::S1));
    }
}

#[test]
fn a_concatenation_takes_an_output_range() {
    let part = In([1, 2, 2, 1], 1);
    let join = |max| {
        node(
            Op::QuantizedConcat_8,
            &[List(&[3]), part, part, Scalars(&[0.0, 0.0, 1.0, 1.0, 0.0, max])],
        )
    };
    let parts = [10_u8, 200].map(|code| Tensor::new([1, 2, 2, 1], &[code; 4]));
    for (max, pixel) in [(1.0, [10, 200]), (2.0, [5, 100])] {
        let results = run_on(LATER, &join(max), &parts).unwrap();
        assert_eq!((&results[0].data[..2], range_of(&results)), (&pixel[..], Range::new(0.0, max)));
    }
    assert_eq!(verdict_on(LATER, &join(0.5)), Some(Rule::L9));
    assert_eq!(verdict_on(Build::default(), &join(1.0)), Some(Rule::L10));
}

/// The delegate declares the int64 of a model for the indices, and hands them on as they come.
#[test]
fn indices_are_not_declared_as_int64() {
    for op in [Op::ArgMax_8toInt32, Op::ArgMin_8] {
        let operands = [In([1, 1, 2, 5], 1), List(&[3]), Scalars(&[0.0, 1.0])];
        assert_boundary(Rule::I20, [4, 8], |size| {
            graph(op, Padding::Na, &operands, &[Output::new([1, 1, 1, 2], size)])
        });
    }
}
