//! Finds out which chip a runtime was built for, which no call tells.
//!
//! The arithmetic follows the skel's build and not the hardware: a V60 skel runs on V65 and V66 too.

use hexbridge_graph::{Chip, Graph, Op, Output, Padding, Range, Shape, elements};
use hexbridge_stub::Simulator;

use super::Runtime;
use crate::error::Error;
use crate::options::{Options, Power};

/// Deeper than the kernel for shallow inputs takes, which is the same on every chip.
const INPUT: Shape = [1, 1, 4, 8];
const CHANNELS: usize = 4;

/// The chip that a library was built for.
pub(super) fn find_chip(runtime: &Runtime) -> Option<Chip> {
    if runtime.is_simulator() {
        // The library read the same variables, and a probe would use up the faults that are meant
        // for the user's graphs.
        return Some(Simulator::from_env().build().chip);
    }
    chip_of(runtime).unwrap_or_else(|error| {
        log::warn!("the convolution that tells the chips apart failed: {error}");
        None
    })
}

/// The chip whose simulator gives the bytes that `runtime` gives, if there is one.
fn chip_of(runtime: &Runtime) -> Result<Option<Chip>, Error> {
    let found = run_on(runtime)?;
    for build in runtime.target().with_chip(None).builds() {
        if run_on(&Runtime::reference(build))? == found {
            return Ok(Some(build.chip));
        }
    }
    Ok(None)
}

fn run_on(runtime: &Runtime) -> Result<Vec<Vec<u8>>, Error> {
    // Whoever waits for the load keeps its deadline.
    let options = Options::default().power(Power::System);
    // The first channel is 0, so that its weight adds nothing but the rounding of the others.
    let input: Vec<u8> =
        (0..elements(INPUT)).map(|at| (at % INPUT[3] * (36 - at / INPUT[3])) as u8).collect();
    runtime.prepare_with(&graph(), &options)?.execute(&[&input])
}

/// Two convolutions with a weight that no signed byte holds. V65 rounds the other weights again in
/// both, V66 only at a width stride of 1, and V60 in neither.
fn graph() -> Graph {
    let mut graph = Graph::new();
    let x = graph.input(&[Output::new(INPUT, 1)]).output(0);
    let weight = |at: usize| if at < CHANNELS { 255 } else { 1 + 2 * (at % CHANNELS) as u8 };
    let weights: Vec<u8> = (0..INPUT[3] * CHANNELS).map(weight).collect();
    let weights = graph.constant([1, 1, INPUT[3], CHANNELS], weights);
    let bias = graph.ints([1, 1, 1, CHANNELS], &[0; CHANNELS]);
    let ranges = [Range::from_step(1.0, 0), Range::from_step_i32(1.0), Range::from_step(32.0, 0)];
    let [[min, max], [bias_min, bias_max], [low, high]] = ranges.map(|range| graph.range(range));
    let results = [1, 3].map(|stride| {
        let window = graph.window(1, stride);
        let inputs = [x, weights, min, max, min, max, window, bias, bias_min, bias_max, low, high];
        let outputs = Output::with_range([1, 1, INPUT[2].div_ceil(stride), CHANNELS], 1);
        graph.node(Op::Supernode_8x8p32to8, Padding::Valid, &inputs, &outputs).output(0)
    });
    graph.output(&results);
    graph
}

#[cfg(test)]
mod tests {
    use hexbridge_graph::Build;

    use super::*;

    #[test]
    fn it_tells_every_chip_from_the_others_in_every_version() {
        for &chip in Chip::ALL {
            for version in [0, 0x20500, 0x20F00, 0x21401, 0x21A01] {
                let runtime = Runtime::simulator_for(Build::new(chip).with_version(version));
                assert_eq!(chip_of(&runtime).unwrap(), Some(chip), "version {version:#x}");
            }
        }
    }
}
