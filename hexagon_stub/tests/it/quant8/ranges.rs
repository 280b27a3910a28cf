//! Ranges that follow the data, and rules that depend on it.

use hexbridge_graph::Op::*;
use hexbridge_graph::{Padding, Range, Rule, Shape};
use hexbridge_stub::Simulator;

use super::chain::Arg::*;
use super::chain::{Link, chain, link, pool};
use crate::support::{Client, Tensor, range_of, run};

const S: Shape = [1, 2, 2, 32];

/// The output range after each execution, with all input codes at 128 plus a distance.
fn ranges(links: &[Link]) -> [Range; 3] {
    let (simulator, graph) = (Simulator::new(), chain(links));
    let client = Client::prepared(&simulator, &graph).unwrap();
    let count = super::recorded::declared_inputs(&graph).len();
    [2_u8, 120, 2].map(|distance| {
        range_of(&client.execute(&vec![Tensor::new(S, &[128 + distance; 128]); count]).unwrap())
    })
}

#[test]
fn an_adaptive_range_grows_and_stays_grown() {
    let pair = |op| link(op, &[X(S), X(S), R(0.1, 128), R(0.1, 128)], S);
    let shrink = link(QuantizeDownAndShrinkRange_32to8, &[Previous], S);
    let adaptive = [
        (vec![pair(QuantizedAdd_8p8to8)], 24.0),
        (vec![pair(QuantizedMul_8x8to8)], 144.0),
        (vec![pair(QuantizedAdd_8p8to32), shrink], 24.0),
    ];
    for (links, highest) in adaptive {
        let [first, second, third] = ranges(&links);
        assert!(first.max < highest && second.max > highest, "{first}, {second}");
        assert_eq!(third, second);
    }
}

#[test]
fn other_ranges_forget_earlier_data() {
    let products = link(QuantizedMul_8x8to32, &[X(S), X(S), R(0.1, 128), R(0.1, 128)], S);
    let shrink = link(QuantizeDownAndShrinkRange_32to8, &[Previous], S);
    for links in [vec![products, shrink], vec![pool(QuantizedAvgPool_8, S, 2, 1, Padding::Valid)]] {
        let [first, second, third] = ranges(&links);
        assert!(second.max > first.max);
        assert_eq!(third, first);
    }
}

#[test]
fn quantize_refuses_values_far_outside_its_range() {
    let graph = chain(&[link(Quantize, &[Words([1; 4]), R(1.0, 0)], [1; 4])]);
    let rule = |value: f32| {
        run(&graph, &[Tensor::new([1; 4], &[value])]).err().and_then(|refusal| refusal.rule())
    };
    assert_eq!([-1499.0, 1500.0].map(|spans| rule(spans * 255.0)), [None; 2]);
    assert_eq!([-1501.0, 1502.0, f32::NAN].map(|spans| rule(spans * 255.0)), [Some(Rule::C2); 3]);
}

#[test]
fn a_divisor_is_checked_in_each_execution() {
    let graph = chain(&[link(QuantizedDiv_8, &[Fill(S, 9), X([1; 4]), R(0.1, 0), R(0.1, 7)], S)]);
    let rule = |code: u8| {
        run(&graph, &[Tensor::new([1; 4], &[code])]).err().and_then(|refusal| refusal.rule())
    };
    assert_eq!([6, 7, 8].map(rule), [None, Some(Rule::A7), None]);
}

#[test]
fn a_multiply_is_refused_on_data_that_overflows_its_offset() {
    let rule = |zeros: [u8; 2], highest: u8| {
        let graph = chain(&[link(
            QuantizedMul_8x8to8,
            &[X(S), Fill(S, 255 - zeros[1]), R(1.0, zeros[0]), R(1.0, zeros[1])],
            S,
        )]);
        let codes = Tensor::new(S, &[[0, highest]; 64]);
        run(&graph, &[codes]).err().and_then(|refusal| refusal.rule())
    };
    assert_eq!(
        [rule([7, 0], 100), rule([7, 0], 255), rule([7, 255], 100)],
        [Some(Rule::A10), None, None]
    );
}

#[test]
fn a_relu_after_narrowing_stops_at_the_maximum_that_was_asked_for() {
    let narrow =
        link(Requantize_32to8, &[Words([1; 4]), F(-1e9), F(1e9), F(-2.9946), F(5.955)], [1; 4]);
    let highest =
        |links: &[Link]| run(&chain(links), &[Tensor::new([1; 4], &[99])]).unwrap()[0].data[0];
    assert_eq!(highest(std::slice::from_ref(&narrow)), 255);
    assert_eq!(highest(&[narrow, link(QuantizedRelu_8, &[Previous], [1; 4])]), 254);
}
