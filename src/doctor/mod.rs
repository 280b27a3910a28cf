//! Checks each thing that a DSP needs, and then compares its results with the simulator's.
//!
//! ```no_run
//! let search = hexbridge::Search::from_env()?;
//! hexbridge::doctor::examine(&search, |finding| println!("{}: {}", finding.step, finding.text))?;
//! # Ok::<(), hexbridge::Error>(())
//! ```

mod trial;

use std::collections::BTreeSet;
use std::time::Duration;

use self::trial::{DATA_TYPES, names, trials};
use crate::error::Error;
use crate::lower::Target;
use crate::options::Options;
use crate::runtime::{Cause, LoadError, Reporter, Runtime, Search, advise};
use crate::samples;

/// For the load and each call, unless the user sets another. A DSP that is restarting needs seconds.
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
/// `report` is told each finding as it is made. The error is the first failure. If that is the
/// load's, the last findings have the step `to do`, and list all that the board lacks.
pub fn examine(search: &Search, report: impl FnMut(Finding)) -> Result<(), LoadError> {
    examine_with(search, &Options::default(), report)
}

/// [`examine`] within the two deadlines of `options`. One that is not set is 30 s.
pub fn examine_with(
    search: &Search,
    options: &Options,
    mut report: impl FnMut(Finding),
) -> Result<(), LoadError> {
    let note = &mut |step, text| report(Finding { step, text });
    let to_prepare = options.time_to_prepare().unwrap_or(DEADLINE);
    let deadlines = Options::default()
        .deadline(options.deadline.unwrap_or(DEADLINE))
        .prepare_deadline(to_prepare);
    let runtime = Runtime::examine(search, to_prepare, note).map_err(|error| {
        if let Error::Load(error) = error {
            advise(search, error.cause).into_iter().for_each(|step| note("to do", step));
            error
        } else {
            Cause::NoAnswer.because(error.to_string())
        }
    });
    let outcome = runtime.and_then(|runtime| try_nodes(&runtime, &deadlines, note));
    outcome.map_err(|error| LoadError { path: search.library_for_errors(), ..error })
}

fn try_nodes(runtime: &Runtime, deadlines: &Options, note: Reporter) -> Result<(), LoadError> {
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
                identical += usize::from(trial.run(runtime, deadlines, &simulator)?);
                graphs += 1;
                tried.extend(trial.ops);
            }
        }
        if graphs > 0 {
            let text =
                format!("{graphs} graphs agree with the simulator, {identical} byte for byte");
            note("trials", format!("{}: {text}", family.name));
        }
    }
    if tried.is_empty() {
        return Err(Cause::WrongResults.because("it has too few kinds of node to run any graph"));
    }
    let mut text = format!("{} kinds of node work", tried.len());
    let (has, lacks): (BTreeSet<_>, BTreeSet<_>) =
        usual.difference(&tried).copied().partition(|&op| runtime.target().has(op));
    for (ops, verdict) in [(lacks, "absent, so plans do without"), (has, "unusable without those")]
    {
        if !ops.is_empty() {
            text += &format!("; {verdict}: {}", names(&ops));
        }
    }
    note("nodes", text);
    Ok(())
}
