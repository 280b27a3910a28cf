//! Random valid layers and chains pass `check`, run on the simulator, and agree with the CPU.

#[path = "../../examples/differential/generate/mod.rs"]
mod generate;

use std::cell::Cell;
use std::collections::BTreeSet;

use hexbridge::samples::{self, primitive_names};
use hexbridge::{DataType, Device, Place};
use proptest::prop_assert;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::support::models::{compare, places, plan_for};

/// What the generator makes and lowering is known to decline: the operation and words of the reason.
const KNOWN_REFUSALS: &[(&str, &str)] = &[
    ("AVERAGE_POOL_2D", "its padding is more than half its window"),
    ("CONV_2D", "its dilated filter spans"),
    ("CONV_2D", "its sums start so far from the output's range"),
    ("DEPTHWISE_CONV_2D", "its dilated filter spans"),
    ("ELU", "no float node"),
    ("GELU", "no float node"),
    ("L2_POOL_2D", "its padding is more than half its window"),
    ("LOCAL_RESPONSE_NORMALIZATION", "the radius is 0"),
    ("SPLIT", "a part is empty"),
];

/// Of the operations that run, the share that must be on the DSP. Those on the CPU prove nothing.
const LEAST_OFFLOADED: f64 = 0.97;

fn assert_each_operation_is_offloaded_and_within_its_error(seed: u64, most_operations: usize) {
    let (offloaded, declined) = (Cell::new(0), Cell::new(0));
    let mut runner = TestRunner::new(generate::config(seed, 150));
    let outcome = runner.run(&generate::models(most_operations), |random| {
        let model = random.build()?;
        let plan = plan_for(&model, Device::Hexagon);
        for operation in plan.operations() {
            let (kind, Some(reason)) = (operation.kind(), operation.reason()) else { continue };
            let is_known = |&(known, words): &(&str, &str)| known == kind && reason.contains(words);
            prop_assert!(KNOWN_REFUSALS.iter().any(is_known), "{kind} is declined: {reason}");
            declined.update(|count| count + 1);
        }
        let on_dsp = places(&plan).into_iter().filter(|&place| place == Place::Hexagon);
        offloaded.set(offloaded.get() + on_dsp.count());
        let graphs: String =
            plan.partitions().iter().map(|partition| partition.graph().to_string()).collect();
        let fault = compare(&model, &plan, seed).map(|found| found.first_fault().copied());
        prop_assert!(matches!(fault, Ok(None)), "{fault:?} in\n{graphs}");
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let (offloaded, all) = (offloaded.get(), offloaded.get() + declined.get());
    assert!(offloaded as f64 / all as f64 >= LEAST_OFFLOADED, "{offloaded} of {all} are offloaded");
}

#[test]
fn single_layers() {
    assert_each_operation_is_offloaded_and_within_its_error(1, 1);
}

#[test]
fn chains_and_branches() {
    assert_each_operation_is_offloaded_and_within_its_error(2, 6);
}

#[test]
fn the_generator_makes_every_operation_that_a_sample_offloads() {
    let mut missing = BTreeSet::new();
    for sample in
        samples::all().flat_map(|sample| sample.models(&[DataType::U8, DataType::I8]).unwrap())
    {
        if !plan_for(&sample.model, Device::Hexagon).partitions().is_empty() {
            missing.extend(primitive_names(&sample.model));
        }
    }
    let mut runner = TestRunner::new(generate::config(3, 0));
    for _ in 0..500 {
        let model = generate::models(6).new_tree(&mut runner).unwrap().current().build().unwrap();
        missing = &missing - &primitive_names(&model).collect();
    }
    // These have random tests of their own, or take or give no image.
    assert_eq!(Vec::from_iter(missing), ["GatherNd", "Lstm", "Lstm16"]);
}
