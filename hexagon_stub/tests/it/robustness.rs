//! Whatever a node is given, the answer is a result or a named rule.

use fastrand::Rng;
use hexbridge_graph::{Build, Chip, Graph, Input, Op, Output, Padding, Shape, check_for, elements};

use crate::support::{run, run_on};

const ROUNDS: usize = 60;
const FLOATS: [f32; 12] =
    [0.0, 0.0, -1.0, 1.0, 1.0, 6.0, -0.3, 1e-30, 3e38, -3e38, f32::INFINITY, f32::NAN];
const INTS: [i32; 12] = [0, 0, 0, 1, 1, 1, 2, 3, -1, 40_000, i32::MAX, i32::MIN];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// An operand of any kind that nodes take.
fn operand(rng: &mut Rng, graph: &mut Graph, shape: Shape) -> Input {
    let list = [1, 1, pick(rng, &[1, 1, 1, 2, 4]), pick(rng, &[1, 2, 2, 3, 4])];
    let size = |rng: &mut Rng| pick(rng, &[1, 1, 2, 3, 0, 100]);
    match rng.u8(..5) {
        0 => graph.scalar(pick(rng, &FLOATS)),
        1 => graph.ints(list, &(0..elements(list)).map(|_| pick(rng, &INTS)).collect::<Vec<_>>()),
        2 => graph.window(size(rng), size(rng)),
        _ => {
            let other =
                [pick(rng, &[1, 3]), pick(rng, &[1, 3]), pick(rng, &[1, shape[3]]), shape[3]];
            let shape = pick(rng, &[shape, shape, other]);
            graph.floats(shape, &(0..elements(shape)).map(|_| rng.f32() - 0.5).collect::<Vec<_>>())
        }
    }
}

fn graph_of(op: Op, padding: Padding, seeds: &[u64], outputs: usize, shape: Shape) -> Graph {
    let mut graph = Graph::new();
    let inputs: Vec<_> =
        seeds.iter().map(|&seed| operand(&mut Rng::with_seed(seed), &mut graph, shape)).collect();
    let node = graph.node(op, padding, &inputs, &vec![Output::new([1, 1, 1, 1 << 14], 1); outputs]);
    let result = if outputs == 0 { inputs[0] } else { node.output(0) };
    graph.output(&[result]);
    graph
}

#[test]
fn a_range_is_read_from_its_first_value_whatever_its_shape() {
    let mut graph = Graph::new();
    let (axis, x) = (graph.list(&[3]), graph.constant([1; 4], vec![7]));
    let [min, max] = [0.0, 1.0].map(|end| graph.floats([1, 1, 1, 9], &[end]));
    let outputs = Output::with_range([1, 1, 1, 2], 1);
    let y =
        graph.node(Op::QuantizedConcat_8, Padding::Na, &[axis, x, x, min, min, max, max], &outputs);
    graph.output(&[y.output(0)]);
    assert_eq!(run(&graph, &[]).unwrap()[0].data, [7, 7]);
}

/// Most random operands are refused at once, so each round replaces the operand that the last
/// refusal named or, if there is none, any.
#[test]
fn no_node_panics() {
    let (mut rng, mut ran) = (Rng::with_seed(5), 0);
    for &op in Op::ALL.iter().filter(|op| op.family().is_some()) {
        let mut count = |counts: std::ops::RangeInclusive<usize>| {
            rng.usize(
                *counts.start().max(&1).min(counts.end())
                    ..=*counts.end().min(&(counts.start() + 3)),
            )
        };
        let (inputs, outputs) = (count(op.input_counts()), count(op.output_counts()));
        let mut seeds: Vec<_> = (0..inputs).map(|_| rng.u64(..)).collect();
        let (shape, mut padding) = ([(); 4].map(|()| pick(&mut rng, &[1, 1, 2, 4])), Padding::Na);
        for round in 0..ROUNDS {
            if round % 10 == 0 {
                padding = Padding::from_raw(pick(&mut rng, &[0, 1, 1, 2, 2, 3, 5])).unwrap();
            }
            let graph = graph_of(op, padding, &seeds, outputs, shape);
            let build =
                if Build::default().has(op) { Build::default() } else { Build::tflite(Chip::V60) };
            let checked = check_for(&graph, build);
            match run_on(build, &graph, &[]) {
                Ok(_) => ran += 1,
                Err(refusal) => assert!(refusal.rule().is_some(), "{refusal:?}\n{graph}"),
            }
            let cause = checked.err().map(|violation| violation.cause).unwrap_or_default();
            let named = cause
                .split_once("input")
                .and_then(|(_, rest)| rest.split(' ').nth(1)?.parse().ok());
            let any = rng.usize(..seeds.len());
            let index = named.map_or(any, |index: usize| {
                index + usize::from(cause.contains("inputs") && rng.bool())
            });
            let index = index.min(seeds.len() - 1);
            seeds[index] = rng.u64(..);
        }
    }
    assert!(ran > ROUNDS * 5, "only {ran} graphs ran");
}
