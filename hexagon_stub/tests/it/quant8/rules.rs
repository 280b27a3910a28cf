//! Each rule, on both sides of its boundary.

use hexbridge_graph::Op::{self, *};
use hexbridge_graph::Padding::{Same, SameCaffe, Valid};
use hexbridge_graph::{Rule, Shape};

use super::chain::Arg::{self, *};
use super::chain::{Link, chain, link, pool};
use crate::support::verdict;

const S: Shape = [1, 3, 4, 5];
const ROW: Shape = [1, 1, 1, 5];
const COLUMN: Shape = [1, 3, 4, 1];
const UNIT: Arg = R(1.0, 0);

/// `graph` is accepted for the first parameter, and breaks `rule` for the second.
#[track_caller]
fn boundary<'a, P, const N: usize>(
    rule: Rule,
    [good, bad]: [P; 2],
    graph: impl Fn(P) -> [Link<'a>; N],
) {
    assert_eq!(verdict(&chain(&graph(good))), None);
    assert_eq!(verdict(&chain(&graph(bad))), Some(rule));
}

fn pair<'a>(op: Op, rest: &[Arg<'a>]) -> Link<'a> {
    link(op, &[&[X(S), X(S)], rest].concat(), S)
}

#[test]
fn adds() {
    for op in [QuantizedAdd_8p8to8, QuantizedSub_8p8to8] {
        boundary(Rule::A1, [S, COLUMN], |a| [link(op, &[X(a), X(ROW), UNIT, UNIT, UNIT], S)]);
        boundary(Rule::A3, [4090.0, 4096.0], |step| [pair(op, &[R(step, 0), R(0.6, 0), UNIT])]);
        boundary(Rule::A9, [0.0, 1.0], |min| [pair(op, &[UNIT, UNIT, F(min), F(9.0)])]);
        boundary(Rule::A9, [F(0.0), Words([1; 4])], |min| [pair(op, &[UNIT, UNIT, min, F(9.0)])]);
    }
    let narrow = || link(Requantize_32to8, &[Previous, UNIT], S);
    boundary(Rule::A1, [QuantizedSub_8p8to32, QuantizedAdd_8p8to32], |op| {
        [link(op, &[X(COLUMN), X(ROW), UNIT, UNIT], S), narrow()]
    });
    boundary(Rule::A2, [205, 206], |zero| {
        [pair(QuantizedSub_8p8to8, &[R(0.25, 0), R(0.25, 200), R(1.0, zero)])]
    });
    boundary(Rule::A2, [0.51, 0.49], |step| {
        [pair(QuantizedSub_8p8to8, &[R(step, 0), R(0.25, 200), R(1.0, 255)])]
    });
    let relu = |max| link(QuantizedReluX_8, &[Previous, F(max)], S);
    boundary(Rule::A4, [255.0, 6.0], |max| {
        [pair(QuantizedAdd_8p8to32, &[UNIT, UNIT]), narrow(), relu(max)]
    });
    boundary(Rule::A4, [QuantizedSub_8p8to32, QuantizedAdd_8p8to32], |op| {
        [pair(op, &[UNIT, UNIT]), narrow(), relu(6.0)]
    });
    assert_eq!(verdict(&chain(&[pair(QuantizedAdd_8p8to8, &[UNIT, UNIT, UNIT]), relu(6.0)])), None);
}

#[test]
fn other_arithmetic() {
    for op in [QuantizedMinimum_8, QuantizedMaximum_8] {
        boundary(Rule::A5, [15.9, 16.0], |step| [pair(op, &[UNIT, R(step, 0), UNIT])]);
        boundary(Rule::A6, [ROW, [1; 4]], |a| [link(op, &[X(a), X(S), UNIT, UNIT], S)]);
    }
    let divide = |divisor| [link(QuantizedDiv_8, &[X(S), divisor, UNIT, R(0.1, 7)], S)];
    boundary(Rule::A7, [Fill(ROW, 8), Fill(S, 8)], divide);
    boundary(Rule::A7, [Fill([1; 4], 6), Fill([1; 4], 7)], divide);
    boundary(Rule::A8, [0, 1], |zero| [link(QuantizedSqrt_8, &[X(S), R(1.0, zero)], S)]);
}

#[test]
fn conversions() {
    boundary(Rule::C1, [-1.0, -1.5], |min| {
        [link(Requantize_8to8, &[X(S), UNIT, F(min), F(254.0)], S)]
    });
    boundary(Rule::C1, [32767.0, 32768.0], |step| {
        [link(Requantize_8to8, &[X(S), R(step, 0), UNIT], S)]
    });
    boundary(Rule::C2, [0.0, 0.5], |min| [link(Quantize, &[Words(S), F(min), F(9.0)], S)]);
    let after_narrowing = |(read, given)| {
        [
            link(Requantize_32to8, &[Words(S), F(-1e9), F(1e9), UNIT], S),
            link(Requantize_8to8, &[Out(0), read, given], S),
        ]
    };
    boundary(Rule::C3, [(UNIT, UNIT), (R(0.5, 0), UNIT)], after_narrowing);
    boundary(Rule::C3, [(UNIT, R(2.0, 0)), (R(0.5, 0), UNIT)], after_narrowing);
}

#[test]
fn activations() {
    boundary(Rule::V1, [87.9, 88.1], |beta| [link(QuantizedSoftmax_8, &[X(S), UNIT, F(beta)], S)]);
    let deep = [1, 1, 4, 1408];
    boundary(Rule::V1, [44.0, 45.0], |beta| {
        [link(QuantizedSoftmax_8, &[X(deep), UNIT, F(beta)], deep)]
    });
    boundary(Rule::V1, [65536, 65537], |depth| {
        [link(QuantizedSoftmax_8, &[X([1, 1, 1, depth]), UNIT], [1, 1, 1, depth])]
    });
    let prelu = |(range, slopes)| [link(QuantizedPRelu_8, &[X(S), range, Floats(slopes)], S)];
    boundary(Rule::V2, [(UNIT, &[0.5; 5][..]), (UNIT, &[0.5])], prelu);
    boundary(Rule::V5, [(R(1.0, 9), &[127.0; 5][..]), (R(1.0, 9), &[128.0; 5])], prelu);
    boundary(Rule::V6, [(R(1.0, 253), &[0.001; 5][..]), (R(1.0, 255), &[0.001; 5])], prelu);
    boundary(Rule::V3, [X(ROW), Fill(ROW, 3)], |slopes| {
        [link(QuantizedPRelu_8_V2, &[X(S), UNIT, slopes, UNIT], S)]
    });
}

#[test]
fn a_global_average_leaves_a_short_margin_that_arithmetic_passes_on() {
    let average = || pool(QuantizedAvgPool_8, [1, 2, 2, 5], 2, 1, Valid);
    let slopes = || link(QuantizedPRelu_8, &[Out(0), UNIT, Floats(&[0.5; 5])], ROW);
    boundary(Rule::M1, [QuantizedRelu_8, QuantizedNeg_8], |op| {
        [average(), link(op, &[Out(0), UNIT], ROW), slopes()]
    });
    let spread = || link(QuantizedAdd_8p8to8, &[X(S), Out(0), UNIT, UNIT, UNIT], S);
    let max =
        |window| Link(QuantizedMaxPool_8, vec![Out(0), UNIT, W(window, window), W(1, 1)], Same, S);
    boundary(Rule::M1, [1, 2], |window| [average(), spread(), max(window)]);
}

#[test]
fn pools() {
    let image = |size| [1, size, size, 1];
    boundary(Rule::P1, [9, 10], |window| [pool(QuantizedMaxPool_8, image(12), window, 1, Same)]);
    boundary(Rule::P1, [12, 1], |stride| [pool(QuantizedMaxPool_8, image(12), 30, stride, Same)]);
    boundary(Rule::P2, [7, 8], |size| [pool(QuantizedL2Pool_8, image(size), 3, 3, Valid)]);
    boundary(Rule::P2, [Same, SameCaffe], |padding| {
        [pool(QuantizedL2Pool_8, image(5), 2, 1, padding)]
    });
    boundary(Rule::P3, [16, 17], |window| [pool(QuantizedL2Pool_8, image(20), window, 1, Valid)]);
    boundary(Rule::P3, [128, 129], |window| {
        [pool(QuantizedAvgPool_8, image(130), window, 1, Valid)]
    });
    boundary(Rule::P3, [129, 130], |window| {
        [pool(QuantizedAvgPool_8, [1, 1, 200, 1], window, 1, Same)]
    });
    let global = |width| {
        Link(
            QuantizedAvgPool_8,
            vec![X([1, 1, width, 1]), UNIT, W(1, width), W(1, 1)],
            Valid,
            [1; 4],
        )
    };
    boundary(Rule::P3, [32767, 32768], |width| [global(width)]);
}

#[test]
fn reductions() {
    for op in [QuantizedMean_8, QuantizedSum_8to32] {
        let over = |shape, axes, result| [link(op, &[X(shape), UNIT, Ints(axes)], result)];
        boundary(Rule::D1, [1, 2], |batches| over([batches, 3, 4, 5], &[1, 2], [batches, 1, 1, 5]));
        boundary(Rule::D1, [&[2, 0, 1], &[2, 1, 0]], |axes| over([2, 3, 4, 5], axes, ROW));
        boundary(Rule::D3, [2048, 2049], |width| over([1, 1, width, 1024], &[2], [1, 1, 1, 1024]));
    }
    let mean = |width, step| {
        [link(QuantizedMean_8, &[X([1, 1, width, 5]), R(step, 0), Ints(&[2]), UNIT], ROW)]
    };
    boundary(Rule::D2, [4.0, 4.1], |step| mean(4, step));
    boundary(Rule::D2, [127.0, 128.0], |step| mean(500, step));
    boundary(Rule::D4, [&[2], &[-1]], |axis| [link(L2Normalize_8, &[X(S), UNIT, Ints(axis)], S)]);
    let lrn = |window, beta| {
        [link(QuantizedLRN_8, &[X(S), UNIT, Floats(window), F(1.0), F(1.0), F(beta)], S)]
    };
    boundary(Rule::D5, [0.99, 1.0], |beta| lrn(&[3.0; 3], beta));
    boundary(Rule::D6, [&[3.0; 3][..], &[1.0]], |window| lrn(window, 0.5));
    boundary(Rule::D6, [&[63.0; 63][..], &[65.0; 65]], |window| lrn(window, 0.5));
}

#[test]
fn resizes() {
    let resize = |op, input: Shape, size: &'static [i32; 2], rest: &[Arg<'static>]| {
        [link(
            op,
            &[&[X(input), Ints(size), UNIT], rest].concat(),
            [input[0], size[0] as usize, size[1] as usize, input[3]],
        )]
    };
    let (bilinear, aligned) = (QuantizedResizeBilinear_8, Ints(&[1]));
    boundary(Rule::S1, [&[aligned][..], &[aligned; 2]], |rest| resize(bilinear, S, &[5, 5], rest));
    boundary(Rule::S2, [[1, 3, 3, 64], [2, 3, 3, 64]], |input| {
        resize(bilinear, input, &[5, 5], &[])
    });
    boundary(Rule::S2, [[2, 3, 3, 65], [2, 3, 3, 33]], |input| {
        resize(bilinear, input, &[5, 5], &[])
    });
    boundary(Rule::S3, [&[2, 5], &[1, 5]], |size| {
        resize(ResizeNearestNeighbor_8, S, size, &[aligned])
    });
    boundary(Rule::S4, [3, 2], |depth| resize(bilinear, [1, 3, 3, depth], &[1, 8], &[aligned]));
    boundary(Rule::S4, [&[20, 16], &[21, 16]], |size| {
        resize(bilinear, [1, 5, 4, 1], size, &[aligned])
    });
}
