//! Walks the steps to a DSP, and then holds the DSP against the simulator.
//!
//! ```no_run
//! let search = hexbridge::Search::from_env()?;
//! hexbridge::doctor::examine(&search, |finding| println!("{}: {}", finding.step, finding.text))?;
//! # Ok::<(), hexbridge::Error>(())
//! ```

mod sketch;
mod trials;

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use hexbridge_graph::{Node, Op};

use self::trials::Trial;
use crate::error::Error;
use crate::lower::Target;
use crate::model::{DataType, Tensor};
use crate::options::{Device, Options};
use crate::runtime::{Cause, LoadError, Runtime, Search, connect};
use crate::session::Plan;

/// For each step and each small graph. A DSP needs milliseconds, or seconds if it is restarting.
const DEADLINE: Duration = Duration::from_secs(30);
/// The share of a float tensor's largest value by which two maths libraries may differ.
const FLOAT_TOLERANCE: f64 = 1e-3;
/// The steps by which two builds of the runtime may round apart.
const CODE_TOLERANCE: f64 = 1.0;

/// What one step found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What was looked at, such as `skel`.
    pub step: &'static str,
    /// One line about it.
    pub text: String,
}

/// Loads the runtime as [`Runtime::find`] does, but never stands the built-in simulator in for it.
/// Then runs small graphs, with every kind of node that plans use, on it and on the simulator.
///
/// `report` is told each finding as it is made. The error is the first failure.
pub fn examine(search: &Search, mut report: impl FnMut(Finding)) -> Result<(), LoadError> {
    let note = &mut |step, text| report(Finding { step, text });
    let runtime = connect_in_time(search, note)?;
    try_nodes(&runtime, note).map_err(|error| LoadError { path: search.locate(), ..error })
}

/// A start-up that hangs is left behind on its thread.
fn connect_in_time(search: &Search, note: connect::Reporter) -> Result<Runtime, LoadError> {
    let ((sender, receiver), own) = (mpsc::channel(), search.clone());
    let worker = std::thread::Builder::new()
        .spawn(move || connect::connect(&own, &mut |step, text| drop(sender.send((step, text)))));
    let no_answer =
        |detail: String| LoadError { path: search.locate(), ..Cause::NoAnswer.because(detail) };
    let worker = worker.map_err(|error| no_answer(format!("no thread can be started: {error}")))?;
    loop {
        match receiver.recv_timeout(DEADLINE) {
            Ok((step, text)) => note(step, text),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                return Err(no_answer(format!("its start-up has hung for {DEADLINE:?}")));
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                return worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        }
    }
}

fn try_nodes(runtime: &Runtime, note: connect::Reporter) -> Result<(), LoadError> {
    let simulator = Runtime::simulator();
    let (mut usual, mut tried) = (BTreeSet::new(), BTreeSet::new());
    for (family, trials) in trials::FAMILIES {
        let (mut graphs, mut identical) = (0, 0);
        let unsound = |error| Cause::WrongResults.because(format!("a trial of {family}: {error}"));
        for trial in trials().map_err(unsound)? {
            usual.extend(plans(&trial, &Target::default()).map_err(unsound)?.iter().flat_map(ops));
            for plan in plans(&trial, runtime.target()).map_err(unsound)? {
                identical += usize::from(hold(&trial, &plan, runtime, &simulator)?);
                graphs += 1;
                tried.extend(ops(&plan));
            }
        }
        let text = format!("{graphs} graphs agree with the simulator, {identical} byte for byte");
        note("trials", format!("{family}: {text}"));
    }
    if tried.is_empty() {
        return Err(Cause::WrongResults.because("it has too few kinds of node to run any graph"));
    }
    let mut text = format!("{} kinds of node work", tried.len());
    let (has, lacks) = usual.difference(&tried).partition(|&&op| runtime.target().has(op));
    for (ops, verdict) in [(lacks, "absent, so plans do without"), (has, "unusable without those")]
    {
        text.extend(
            Some(names(&ops)).filter(|_| !ops.is_empty()).map(|ops| format!("; {verdict}: {ops}")),
        );
    }
    note("nodes", text);
    Ok(())
}

/// The different node lists that a trial has under the ordinary and the strict tolerance.
fn plans(trial: &Trial, target: &Target) -> Result<Vec<Plan>, Error> {
    let options = Options::default().device(Device::Hexagon).deadline(DEADLINE);
    let plan = |target: &Target| Plan::new(&trial.model, target, &options);
    let mut plans = vec![plan(target)?, plan(&target.strict())?];
    plans.retain(|plan| !plan.partitions().is_empty());
    plans.dedup_by_key(|plan| ops(plan));
    Ok(plans)
}

fn ops(plan: &Plan) -> BTreeSet<Op> {
    let nodes = plan.partitions().iter().flat_map(|partition| partition.graph());
    nodes.filter_map(Node::as_op).map(|node| node.op).collect()
}

fn names(ops: &BTreeSet<Op>) -> String {
    ops.iter().map(|op| op.name()).collect::<Vec<_>>().join(", ")
}

/// Whether the two agree byte for byte, or only within the tolerance.
fn hold(
    trial: &Trial,
    plan: &Plan,
    runtime: &Runtime,
    simulator: &Runtime,
) -> Result<bool, LoadError> {
    let fail = |cause: Cause, what: String| {
        let nodes = ops(plan).into_iter().filter(|op| ![Op::INPUT, Op::OUTPUT].contains(op));
        cause.because(format!("the trial \"{}\" ({}) {what}", trial.name, names(&nodes.collect())))
    };
    let expected = run_twice(plan, simulator)
        .map_err(|error| fail(Cause::WrongResults, format!("fails on the simulator: {error}")))?;
    let given = run_twice(plan, runtime).map_err(|error| {
        let cause =
            if matches!(error, Error::Timeout(_)) { Cause::NoAnswer } else { Cause::WrongResults };
        fail(cause, format!("fails: {error}"))
    })?;
    match expected.iter().zip(&given).find_map(|(expected, given)| difference(expected, given)) {
        Some(difference) => {
            Err(fail(Cause::WrongResults, format!("gives wrong results: {difference}")))
        }
        None => Ok(expected == given),
    }
}

/// Some nodes plan in their first execution, and take another path in later ones.
fn run_twice(plan: &Plan, runtime: &Runtime) -> Result<Vec<Tensor>, Error> {
    let (mut session, mut outputs) = (plan.compile(runtime)?.session(), Vec::new());
    for run in 0..2 {
        let ports = session.compiled().model().inputs().iter().zip(0..);
        let inputs = ports.map(|(port, index)| sketch::noise(port.ty(), 2 * index + run));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        outputs.extend(session.run(&inputs.iter().map(Tensor::view).collect::<Vec<_>>())?);
    }
    Ok(outputs)
}

fn difference(expected: &Tensor, given: &Tensor) -> Option<String> {
    let (ty, wanted, found) = (expected.ty(), expected.values(), given.values());
    let tolerance = match (ty.quantization(), ty.data_type()) {
        (Some(quantization), _) => (CODE_TOLERANCE + 0.5) * f64::from(quantization.scale),
        (None, DataType::F32) => {
            FLOAT_TOLERANCE * wanted.iter().fold(0.0, |most, x| x.abs().max(most))
        }
        (None, _) => 0.0,
    };
    let agrees = |at: &usize| (wanted[*at] - found[*at]).abs() <= tolerance;
    let wrong: Vec<_> = (0..wanted.len()).filter(|at| !agrees(at)).collect();
    let (&at, count, all) = (wrong.first()?, wrong.len(), wanted.len());
    let (found, wanted) = (found[at] as f32, wanted[at] as f32);
    Some(format!(
        "{count} of {all} values differ, the first being {found} where the simulator has {wanted}"
    ))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The ops that the source files under `folder` name, outside their tests.
    fn named_ops(folder: &Path, named: &mut BTreeSet<Op>) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                named_ops(&path, named);
                continue;
            }
            let source = std::fs::read_to_string(path).unwrap();
            let mentions = source.split("#[cfg(test)]").next().unwrap().split("Op::").skip(1);
            let ends_name = |c: char| !c.is_alphanumeric() && c != '_';
            named.extend(mentions.filter_map(|rest| Op::from_name(rest.split(ends_name).next()?)));
        }
    }

    #[test]
    fn every_kind_of_node_that_a_lowering_names_has_a_trial() {
        let mut untried = BTreeSet::new();
        named_ops(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lower"), &mut untried);
        assert!(untried.contains(&Op::Supernode_8x8p32to8));
        for trial in trials::FAMILIES.iter().flat_map(|(_, trials)| trials().unwrap()) {
            let plans = plans(&trial, &Target::default()).unwrap();
            assert!(!plans.is_empty(), "nothing of {:?} runs on the DSP", trial.name);
            untried = &untried - &plans.iter().flat_map(ops).collect();
        }
        assert_eq!(names(&untried), "", "add a model that lowers to these to doctor/trials.rs");
    }
}
