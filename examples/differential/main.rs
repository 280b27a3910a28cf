//! Holds a hexagon_nn runtime against the simulator, on random models.
//!
//!     cargo run --release --example differential -- LIBRARY --seed 1 --count 5000
//!
//! Each model is lowered once and run twice, with different inputs, on both. The first that
//! disagrees is shrunk, and its node list is printed.

mod generate;

use std::cell::Cell;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hexbridge::{DataType, Device, Error, Options, Plan, Runtime, Tensor};
use proptest::test_runner::{TestCaseError, TestError, TestRunner};

use self::generate::{Recipe, noise};

/// The share of a float tensor's largest value by which two maths libraries may differ.
const FLOAT_TOLERANCE: f64 = 1e-4;

/// Holds a hexagon_nn runtime against the simulator, on random models.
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
}

fn main() -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse();
    let runtime = Runtime::load(&arguments.library)?;
    let (agreed, identical, shrinking) = (Cell::new(0), Cell::new(0), Cell::new(false));
    let mut runner = TestRunner::new(generate::config(arguments.seed, arguments.count));
    let outcome = runner.run(&generate::recipes(arguments.operations.into()), |recipe| {
        let outcome = hold(&recipe, &runtime, arguments.steps);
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
        Err(TestError::Fail(reason, recipe)) => {
            println!("the next does not; shrunk, it gives: {reason}");
            plan(&recipe, &runtime)?
                .partitions()
                .iter()
                .for_each(|partition| println!("{}", partition.graph()));
        }
    }
    Ok(ExitCode::FAILURE)
}

fn plan(recipe: &Recipe, runtime: &Runtime) -> Result<Plan, Error> {
    Plan::new(&recipe.model()?, runtime.target(), &Options::default().device(Device::Hexagon))
}

/// Whether the two agree byte for byte, or only within the tolerance.
fn hold(recipe: &Recipe, runtime: &Runtime, steps: u8) -> Result<bool, TestCaseError> {
    let plan = plan(recipe, runtime)?;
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
        (results("simulator", &Runtime::simulator())?, results("library", runtime)?);
    for (index, (expected, given)) in expected.iter().zip(&given).enumerate() {
        let (wanted, found) = (expected.values(), given.values());
        let tolerance = match (expected.ty().quantization(), expected.ty().data_type()) {
            (Some(quantization), _) => (f64::from(steps) + 0.5) * f64::from(quantization.scale),
            (None, DataType::F32) => {
                FLOAT_TOLERANCE * wanted.iter().fold(1e-3, |most, value| value.abs().max(most))
            }
            (None, _) => 0.0,
        };
        let differs = |at: &usize| {
            wanted[*at].total_cmp(&found[*at]).is_ne()
                && (wanted[*at] - found[*at]).abs().total_cmp(&tolerance).is_gt()
        };
        let wrong: Vec<_> = (0..wanted.len()).filter(differs).collect();
        if let Some(&at) = wrong.first() {
            let (ty, count) = (expected.ty(), wrong.len());
            let reason = format!(
                "result {index}, {ty}, differs in {count} places; element {at} is {}, not {}",
                found[at], wanted[at]
            );
            return Err(TestCaseError::fail(reason));
        }
    }
    Ok(expected == given)
}

/// The outputs of two runs. Some nodes keep what they saw in the first.
fn run_twice(plan: &Plan, runtime: &Runtime) -> Result<Vec<Tensor>, Error> {
    let compiled = plan.compile(runtime)?;
    let (mut session, mut rng, mut results) =
        (compiled.session(), fastrand::Rng::with_seed(0), Vec::new());
    for _ in 0..2 {
        let input = noise(compiled.model().inputs()[0].ty(), &mut rng)?;
        results.extend(session.run(&[input.view()])?);
    }
    Ok(results)
}
