//! Random valid layers and chains pass `check`, run on the simulator, and agree with the CPU.

#[path = "../../examples/differential/generate/mod.rs"]
mod generate;

use hexbridge::{Device, Options, Plan, Runtime};
use proptest::prop_assert;
use proptest::test_runner::TestRunner;

fn assert_each_operation_is_within_its_error(seed: u64, most_operations: usize) {
    let runtime = Runtime::simulator();
    let mut runner = TestRunner::new(generate::config(seed, 150));
    let outcome = runner.run(&generate::recipes(most_operations), |recipe| {
        let model = recipe.model()?;
        let plan =
            Plan::new(&model, runtime.target(), &Options::default().device(Device::Hexagon))?;
        let input = generate::noise(model.inputs()[0].ty(), &mut fastrand::Rng::with_seed(seed))?;
        let graphs: String =
            plan.partitions().iter().map(|partition| partition.graph().to_string()).collect();
        let fault = plan
            .compare(&runtime, None, &[input.view()])
            .map(|comparison| comparison.first_fault().copied());
        prop_assert!(matches!(fault, Ok(None)), "{fault:?} in\n{graphs}");
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn single_layers() {
    assert_each_operation_is_within_its_error(1, 1);
}

#[test]
fn chains_and_branches() {
    assert_each_operation_is_within_its_error(2, 6);
}
