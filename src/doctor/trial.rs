//! Runs the samples on a runtime and on the simulator. Between them they lower to every kind of
//! node that a plan can hold.

use std::collections::BTreeSet;

use hexbridge_graph::{Node, Op};

use crate::error::Error;
use crate::lower::Target;
use crate::model::DataType;
use crate::options::{Device, Options};
use crate::runtime::{Cause, LoadError, Runtime};
use crate::samples::SampleModel;
use crate::session::Plan;
use crate::verify::{Tolerance, run_twice};

/// The other types lower to no further nodes.
pub(super) const DATA_TYPES: [DataType; 4] =
    [DataType::U8, DataType::I8, DataType::F32, DataType::I32];

/// Two builds of the runtime may round a step apart, and two maths libraries differ a little.
const TOLERANCE: Tolerance = Tolerance { steps: 1, float_share: 1e-3, float_floor: 0.0 };

/// A plan of one sample.
pub(super) struct Trial {
    name: String,
    plan: Plan,
    pub ops: BTreeSet<Op>,
}

/// One trial for each set of nodes that a sample's `models` have, for `target` or its strict form.
pub(super) fn trials(models: &[SampleModel], target: &Target) -> Result<Vec<Trial>, Error> {
    let options = Options::default().device(Device::Hexagon);
    let mut trials = Vec::<Trial>::new();
    for target in [target, &target.strict()] {
        for sample in models {
            let plan = Plan::new(&sample.model, target, &options)?;
            let nodes = plan.partitions().iter().flat_map(|partition| partition.graph());
            let ops: BTreeSet<_> = nodes.filter_map(Node::as_op).map(|node| node.op).collect();
            if !ops.is_empty() && trials.iter().all(|trial| trial.ops != ops) {
                trials.push(Trial { name: sample.to_string(), plan, ops });
            }
        }
    }
    Ok(trials)
}

impl Trial {
    /// Whether the two agree byte for byte, or only within the tolerance. `deadlines` bind `runtime` alone.
    pub fn run(
        &self,
        runtime: &Runtime,
        deadlines: &Options,
        simulator: &Runtime,
    ) -> Result<bool, LoadError> {
        let fail = |cause: Cause, what: String| {
            let nodes = names(&(&self.ops - &[Op::INPUT, Op::OUTPUT].into()));
            cause.because(format!("the trial \"{}\" ({nodes}) {what}", self.name))
        };
        let expected = run_twice(&self.plan, simulator).map_err(|error| {
            fail(Cause::WrongResults, format!("fails on the simulator: {error}"))
        })?;
        let found =
            run_twice(&self.plan.with_deadlines_of(deadlines), runtime).map_err(|error| {
                let is_late = matches!(error, Error::Timeout(_));
                fail(
                    if is_late { Cause::NoAnswer } else { Cause::WrongResults },
                    format!("fails: {error}"),
                )
            })?;
        TOLERANCE.check(&found, &expected).map_err(|mismatch| {
            fail(
                Cause::WrongResults,
                format!("gives wrong results: {mismatch} as on the simulator"),
            )
        })?;
        Ok(found == expected)
    }
}

pub(super) fn names(ops: &BTreeSet<Op>) -> String {
    ops.iter().map(|op| op.name()).collect::<Vec<_>>().join(", ")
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
        for sample in crate::samples::all() {
            for trial in trials(&sample.models(&DATA_TYPES).unwrap(), &Target::default()).unwrap() {
                untried = &untried - &trial.ops;
            }
        }
        assert_eq!(names(&untried), "", "add a sample that lowers to these to src/samples/");
    }
}
