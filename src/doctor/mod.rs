//! Checks each thing that a DSP needs, and then compares its results with the simulator's.
//!
//! ```no_run
//! let search = hexbridge::Search::from_env()?;
//! hexbridge::doctor::examine(&search, |finding| println!("{}: {}", finding.step, finding.text))?;
//! # Ok::<(), hexbridge::Error>(())
//! ```

mod trial;

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use self::trial::{DATA_TYPES, names, trials};
use crate::lower::Target;
use crate::runtime::{Cause, LoadError, Runtime, Search, connect};
use crate::samples;

/// For each check and each small graph. A DSP needs milliseconds, or seconds if it is restarting.
const DEADLINE: Duration = Duration::from_secs(30);

/// What one check found.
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
    let simulator = runtime.to_simulator();
    let (mut usual, mut tried) = (BTreeSet::new(), BTreeSet::new());
    for family in samples::FAMILIES {
        let (mut graphs, mut identical) = (0, 0);
        let invalid =
            |error| Cause::WrongResults.because(format!("a trial of {}: {error}", family.name));
        for sample in (family.samples)() {
            let models = sample.models(&DATA_TYPES).map_err(invalid)?;
            let on_any_runtime = trials(&models, &Target::default()).map_err(invalid)?;
            usual.extend(on_any_runtime.into_iter().flat_map(|trial| trial.ops));
            for trial in trials(&models, runtime.target()).map_err(invalid)? {
                identical += usize::from(trial.run(runtime, &simulator)?);
                graphs += 1;
                tried.extend(trial.ops);
            }
        }
        let text = format!("{graphs} graphs agree with the simulator, {identical} byte for byte");
        note("trials", format!("{}: {text}", family.name));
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
