//! What the simulator allocates, and what it keeps.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hexbridge_graph::{Op, Output, Padding, elements};
use hexbridge_stub::Simulator;

use crate::layers::*;
use crate::support::{Client, Tensor};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

/// Counts by thread, so that other tests do not disturb.
struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size().cast_signed());
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size().cast_signed());
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_repeated_execution_allocates_nothing_even_if_ranges_change() {
    let input = [1, 6, 6, 32];
    let pooled = |op, weights| Layer::new(op, [1, 1, 1, 32], weights);
    for last in [
        pooled(CONV, [1, 1, 32, 9]),
        pooled(MATMUL_CHAIN, [1, 1, 32, 9]).scaled(),
        pooled(TRANSPOSED, [9, 2, 2, 32]),
    ] {
        let graph = graph_of(input, |graph, x| {
            let y = Layer::new(DEPTHWISE, input, [3, 3, 32, 1]).append(graph, x);
            let window = graph.window(6, 6);
            let outputs = Output::with_range([1, 1, 1, 32], 1);
            let means = graph.node(
                Op::QuantizedAvgPool_8,
                Padding::Valid,
                &[&y[..], &[window; 2]].concat(),
                &outputs,
            );
            last.append(graph, means.outputs())
        });
        let simulator = Simulator::new();
        let client = Client::prepared(&simulator, &graph).unwrap();
        let mut buffers = [[0; 128]; 3];
        let counts = [1, 2, 3].map(|seed| {
            let input = Tensor::random(seed, input);
            let mut sinks = buffers.each_mut().map(|buffer| {
                let mut sink = input.descriptor();
                (sink.data, sink.dataLen) = (buffer.as_mut_ptr(), 128);
                sink
            });
            let before = ALLOCATIONS.get();
            // SAFETY: all buffers have the lengths that are given.
            assert_eq!(unsafe { client.execute_raw(&[input.descriptor()], &mut sinks) }, 0);
            ALLOCATIONS.get() - before
        });
        assert_eq!(counts[1..], [0, 0], "{last:?}");
    }
}

/// The bytes that a simulator holds once it has run `count` layers in a row.
fn held(layer: &Layer, count: usize) -> usize {
    let graph = graph_of(layer.input, |graph, x| (0..count).fold(x, |x, _| layer.append(graph, x)));
    let (simulator, before) = (Simulator::new(), LIVE_BYTES.get());
    let client = Client::prepared(&simulator, &graph).unwrap();
    client.execute(&[Tensor::random(1, layer.input)]).unwrap();
    (LIVE_BYTES.get() - before).cast_unsigned()
}

#[test]
fn activations_share_buffers() {
    let layer = Layer::new(CONV, [1, 128, 128, 8], [1, 1, 8, 8]);
    assert!(held(&layer, 12) < held(&layer, 2) + elements(layer.input));
}

#[test]
fn weights_are_held_once() {
    let layer = Layer::new(FC, [1, 1, 1, 512], [1, 1, 512, 512]);
    let weights = elements(layer.weights);
    let [one, nine] = [1, 9].map(|count| held(&layer, count));
    assert!(one < weights * 3 / 2, "{one}");
    assert!(nine < one + weights, "equal weights are packed for each layer: {nine}");
}
