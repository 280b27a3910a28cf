//! Holds a hexagon_nn runtime against the simulator of its chip and version, on random models.
//!
//!     cargo run --release --example differential -- LIBRARY --seed 1 --count 5000
//!
//! Each model is lowered once and run twice, with different inputs, on both. The first that
//! disagrees is shrunk, and its node list is printed. With `--nodes`, the graphs are instead those
//! that other programs send.

mod generate;
mod node_lists;
mod nodes;

use std::cell::Cell;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hexbridge::verify::{Tolerance, run_twice};
use hexbridge::{Device, Error, Options, Plan, Runtime};
use hexbridge_graph::Build;
use proptest::test_runner::{TestCaseError, TestError, TestRunner};

use self::generate::RandomModel;

/// The share of a float tensor's largest value by which two maths libraries may differ.
const FLOAT_SHARE: f64 = 1e-4;
/// What they may differ by in a tensor whose values are all tiny.
const FLOAT_FLOOR: f64 = 1e-7;

/// Holds a hexagon_nn runtime against the simulator of its chip and version, on random models.
#[derive(Parser)]
struct Arguments {
    /// A library that exports the hexagon_nn interface
    library: PathBuf,
    /// Chooses the models
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many graphs must agree
    #[arg(long, default_value_t = 200)]
    count: u32,
    /// The most operations in a model
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u16).range(1..))]
    operations: u16,
    /// The steps by which quantized results may differ
    #[arg(long, default_value_t = 0)]
    steps: u8,
    /// Runs node lists of these kinds, or of all, in place of models. The count is for each kind
    #[arg(long, num_args = 0.., value_name = "KIND", conflicts_with_all = ["operations", "steps"])]
    nodes: Option<Vec<String>>,
}

fn main() -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse();
    let runtime = Runtime::load(&arguments.library)?;
    if let Some(kinds) = &arguments.nodes {
        let seeds = arguments.seed..arguments.seed.saturating_add(arguments.count.into());
        let target = runtime.target();
        let build = Build::new(target.chip().unwrap_or_default()).with_version(target.version());
        let agree = node_lists::compare(&arguments.library, build, kinds, seeds)?;
        return Ok(if agree { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let steps = arguments.steps.into();
    let tolerance = Tolerance { steps, float_share: FLOAT_SHARE, float_floor: FLOAT_FLOOR };
    let (agreed, identical, shrinking) = (Cell::new(0), Cell::new(0), Cell::new(false));
    let mut runner = TestRunner::new(generate::config(arguments.seed, arguments.count));
    let outcome = runner.run(&generate::models(arguments.operations.into()), |random| {
        let outcome = compare(&random, &runtime, tolerance);
        shrinking.set(shrinking.get() || matches!(outcome, Err(TestCaseError::Fail(_))));
        if let (Ok(same), false) = (&outcome, shrinking.get()) {
            agreed.set(agreed.get() + 1);
            identical.set(identical.get() + u32::from(*same));
        }
        outcome.map(drop)
    });
    println!("{} graphs in a row agree, {} of them byte for byte", agreed.get(), identical.get());
    match outcome {
        Ok(()) => return Ok(ExitCode::SUCCESS),
        Err(TestError::Abort(reason)) => println!("stopped: {reason}"),
        Err(TestError::Fail(reason, random)) => {
            println!("the next does not; shrunk, it gives: {reason}");
            plan(&random, &runtime)?
                .partitions()
                .iter()
                .for_each(|partition| println!("{}", partition.graph()));
        }
    }
    Ok(ExitCode::FAILURE)
}

fn plan(random: &RandomModel, runtime: &Runtime) -> Result<Plan, Error> {
    Plan::new(&random.build()?, runtime.target(), &Options::default().device(Device::Hexagon))
}

/// Whether the two agree byte for byte, or only within the tolerance.
fn compare(
    random: &RandomModel,
    runtime: &Runtime,
    tolerance: Tolerance,
) -> Result<bool, TestCaseError> {
    let plan = plan(random, runtime)?;
    if plan
        .partitions()
        .iter()
        .all(|partition| partition.graph().iter().all(|node| node.origin.is_none()))
    {
        return Err(TestCaseError::reject("nothing runs on the DSP"));
    }
    let results = |name: &str, runtime: &Runtime| {
        run_twice(&plan, runtime)
            .map_err(|error| TestCaseError::fail(format!("on the {name}: {error}")))
    };
    let (expected, given) =
        (results("simulator", &runtime.to_simulator())?, results("library", runtime)?);
    tolerance.check(&given, &expected)?;
    Ok(expected == given)
}
