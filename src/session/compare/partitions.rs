//! Holds each partition, run whole, to its primitives run one after another.
//!
//! A node's neighbours decide its layout, and with that the rounding of some kernels, which later
//! layers amplify. So no limit holds between the two ends, and the comparison takes two steps. The
//! partition runs with every primitive's results as outputs, and each primitive, run alone on those
//! inputs, must come close to them. Extra outputs only prevent fusions that keep the codes, so the
//! partition as it really runs must then give exactly the same.

use std::collections::HashMap;

use hexbridge_graph::MOST_OUTPUTS;

use super::Comparer;
use super::excerpt::Excerpt;
use super::measure::limit;
use crate::error::Error;
use crate::lower::{self, Fragment};
use crate::memory::Reader;
use crate::model::{Constants, OperandId, OperationId, Primitive, Tensor, TensorView};
use crate::options::Device;
use crate::session::Session;
use crate::session::compiled::{Action, offload_operands};
use crate::session::control_flow::Run;
use crate::session::partition::{Group, partition};
use crate::verify::{Difference, difference};

/// The bytes of results that one run may give, unless a run of the model takes more.
const RESULT_BYTES: usize = 1 << 25;

/// How far an operation is from itself, and how far it may be.
#[derive(Clone, Copy, Default)]
pub(super) struct Finding {
    pub difference: Difference,
    pub limit: u32,
}

impl Finding {
    fn severity(self) -> (bool, f64, u32) {
        (self.difference.max > f64::from(self.limit), self.difference.max, self.limit)
    }
}

type Values = HashMap<OperandId, Tensor>;

/// A primitive of a partition, with the nodes that it has there.
type Member<'a> = (&'a Primitive, &'a Fragment);

impl Comparer<'_> {
    /// The worst finding for each operation that shares a partition, in a first run of `session`.
    pub(super) fn partitions(
        &self,
        mut session: Session,
        inputs: &[TensorView],
    ) -> Result<HashMap<OperationId, Finding>, Error> {
        let body = &*self.plan.model.0;
        // Planning is pure, so these are the fragments that the plan was made of.
        let (lowerings, groups) =
            partition(body, &self.plan.target, &self.plan.options, &mut Constants::default())?;
        let mut members = groups.into_iter().filter_map(|group| {
            let Group::Dsp { primitives, .. } = group else { return None };
            let member =
                |index: usize| Some((&body.primitives[index], lowerings[index].as_ref().ok()?));
            Some(Vec::from_iter(primitives.into_iter().filter_map(member)))
        });
        let mut findings = HashMap::<_, Finding>::new();
        let mut record = |id, finding: Finding| {
            let worst = findings.entry(id).or_default();
            if finding.severity() > worst.severity() {
                *worst = finding;
            }
        };
        session.load(inputs)?;
        let program = &*session.compiled.0;
        let run = &mut Run::new(&program.plan.options, session.scratch.as_mut(), None);
        for action in &program.actions {
            program.perform(action, session.arena.as_mut(), run)?;
            let Action::Dsp { partition, .. } = action else { continue };
            let Some(members) = members.next().filter(|members| members.len() > 1) else {
                continue;
            };
            let reader =
                Reader::new(&body.operands, &self.plan.layout.offsets, session.arena.as_mut());
            let copy = |&id: &OperandId| {
                Ok((id, Tensor::from_bytes(body.operands[id].ty.clone(), reader.bytes(id))?))
            };
            let partition = &self.plan.partitions()[*partition];
            let [given, whole] = [&partition.inputs, &partition.outputs]
                .map(|ids| ids.iter().map(copy).collect::<Result<Values, Error>>());
            self.check_members(&members, &given?, whole?, &mut record)?;
        }
        Ok(findings)
    }

    /// `given` and `whole` are the partition's inputs and outputs.
    fn check_members(
        &self,
        members: &[Member],
        given: &Values,
        mut whole: Values,
        record: &mut impl FnMut(OperationId, Finding),
    ) -> Result<(), Error> {
        let mut last_reader = HashMap::new();
        for (place, (primitive, _)) in members.iter().enumerate() {
            last_reader.extend(primitive.operation.inputs().into_iter().map(|id| (id, place)));
        }
        let mut values = given.clone();
        for (place, &(primitive, fragment)) in members.iter().enumerate() {
            while primitive.outputs.iter().any(|id| !values.contains_key(id)) {
                self.expose_results(members, place, given, &mut values)?;
            }
            let joined = Vec::from_iter(primitive.outputs.iter().map(|id| values[id].clone()));
            let (alone, max_error) = self.run_alone(primitive, &values)?;
            let limit = limit(max_error.saturating_add(fragment.max_error), false, &alone);
            record(primitive.origin, Finding { difference: difference(&joined, &alone), limit });
            for (id, exposed) in primitive.outputs.iter().zip(joined) {
                if let Some(output) = whole.remove(id) {
                    let difference = difference(&[output], &[exposed]);
                    record(primitive.origin, Finding { difference, limit: 0 });
                }
            }
            for id in primitive.operation.inputs().iter().chain(&primitive.outputs) {
                if last_reader.get(id).is_none_or(|&last| last == place) {
                    values.remove(id);
                }
            }
        }
        Ok(())
    }

    /// Runs the partition, and adds the next results of the members from `first` on to `values`.
    fn expose_results(
        &self,
        members: &[Member],
        first: usize,
        given: &Values,
        values: &mut Values,
    ) -> Result<(), Error> {
        let operands = &self.plan.model.0.operands;
        let (mut outputs, mut bytes, mut last) = (Vec::new(), 0, first);
        let results = (first..members.len())
            .flat_map(|place| members[place].0.outputs.iter().map(move |&id| (place, id)));
        for (place, id) in results.filter(|(_, id)| !values.contains_key(id)).take(MOST_OUTPUTS) {
            outputs.push(id);
            (bytes, last) = (bytes + operands[id].ty.byte_len(), place);
            if bytes >= RESULT_BYTES.max(self.plan.layout.len) {
                break;
            }
        }
        let fragments = members[..=last].iter().map(|&(_, fragment)| fragment);
        let (graph, inputs) = lower::assemble(operands, &self.plan.target, fragments, &outputs);
        let graph = self.runtime.prepare_with(&graph, &self.plan.options)?;
        let zeros = |&id: &OperandId| Tensor::zeros(operands[id].ty.clone());
        let mut results = outputs.iter().map(zeros).collect::<Result<Vec<_>, _>>()?;
        let buffers = &mut results.iter_mut().map(Tensor::as_mut);
        let read = |id| given[&id].as_ref();
        offload_operands(&graph, operands, [&inputs, &outputs], read, buffers, &|_| None, None)?;
        values.extend(outputs.into_iter().zip(results));
        Ok(())
    }

    /// The results, and their documented error.
    fn run_alone(
        &self,
        primitive: &Primitive,
        values: &Values,
    ) -> Result<(Vec<Tensor>, u32), Error> {
        let body = &*self.plan.model.0;
        let alone = Excerpt::new(body, &[primitive], primitive);
        let plan = self.plan_on(Device::Hexagon, &alone.model)?;
        // The partition has no value for an input that no node reads.
        let value = |id: &OperandId| match values.get(id) {
            Some(value) => Ok(value.clone()),
            None => Tensor::zeros(body.operands[*id].ty.clone()),
        };
        let inputs = alone.inputs.iter().map(value).collect::<Result<Vec<_>, _>>()?;
        let views = Vec::from_iter(inputs.iter().map(Tensor::view));
        Ok((plan.compile(self.runtime)?.session().run(&views)?, plan.operations()[0].max_error()))
    }
}
