//! Holds a runtime against a reference, one operation at a time.
//!
//! Each primitive becomes a model of its own. The runtime computes it twice: from the reference's
//! inputs, which shows its own error, and from the runtime's earlier results, which adds what it
//! inherits. The CPU as a reference runs the model as it was before the passes rewrote it, so a
//! wrong pass shows too. Another runtime as a reference runs the same nodes.
//! What shows only when operations run together is left to [`partitions`].

mod bodies;
mod boxes;
mod excerpt;
mod measure;
mod oracle;
mod partitions;
mod report;
mod unroll;

pub use self::report::{Comparison, Layer};
use super::{Plan, Session};
use crate::error::Error;
use crate::model::{Model, TensorView, limits};
use crate::options::{Device, Options};
use crate::runtime::Runtime;
use crate::verify::difference;

/// About how many times a run's memory a comparison holds.
const COPIES: u64 = 4;

impl Plan {
    /// Runs this plan on `runtime`, operation by operation, and measures each against `reference`.
    /// If there is none, the reference is the CPU, on the model with no operation merged into another.
    ///
    /// It also holds each partition, run whole, to its operations run one by one. Nothing falls back
    /// on the CPU: a runtime that fails is an error.
    pub fn compare(
        &self,
        runtime: &Runtime,
        reference: Option<&Runtime>,
        inputs: &[TensorView],
    ) -> Result<Comparison, Error> {
        let memory = (self.layout.len as u64).saturating_mul(COPIES);
        limits::MEMORY_BYTES.check(memory, || "a comparison".to_owned())?;
        let mut planned = self.clone();
        planned.options.cpu_fallback = false;
        let compiled = planned.compile(runtime)?;
        let comparer = Comparer { plan: compiled.plan(), runtime, reference };
        let expected =
            comparer.reference_session(comparer.plan, &self.source.unrewritten())?.run(inputs)?;
        let mut found = compiled.session().run(inputs)?;
        let unmatched_boxes = boxes::align_outputs(&self.model.0, &mut found, &expected);
        let outputs =
            found.into_iter().zip(expected).map(|(a, b)| difference(&[a], &[b])).collect();
        let unrewritten = comparer.plan.model.unrewritten();
        let layers = comparer.all_layers(compiled.session(), &unrewritten, inputs)?;
        Ok(Comparison { layers, outputs, unmatched_boxes })
    }
}

/// The plan and the runtime under test, and what they are held against.
struct Comparer<'a> {
    plan: &'a Plan,
    runtime: &'a Runtime,
    reference: Option<&'a Runtime>,
}

impl Comparer<'_> {
    /// Each operation by itself, and in its partition of `session`.
    fn all_layers(
        &self,
        session: Session,
        unrewritten: &Model,
        inputs: &[TensorView],
    ) -> Result<Vec<Layer>, Error> {
        let mut layers = self.layers(unrewritten, inputs)?;
        let findings = self.partitions(session, inputs)?;
        for layer in &mut layers {
            if let Some(finding) = findings.get(&layer.id) {
                (layer.joined, layer.joined_limit) = (finding.difference, finding.limit);
            }
        }
        Ok(layers)
    }

    /// Runs `plan` on the reference runtime or, if there is none, `oracle` on the CPU.
    fn reference_session(&self, plan: &Plan, oracle: &Model) -> Result<Session, Error> {
        let compiled = match self.reference {
            Some(reference) => plan.compile(reference),
            None => {
                let options = Options { is_reference: true, ..self.plan.options.clone() };
                Plan::new(oracle, &self.plan.target, &options.device(Device::Cpu))?
                    .compile(self.runtime)
            }
        };
        Ok(compiled?.session())
    }

    fn plan_on(&self, device: Device, model: &Model) -> Result<Plan, Error> {
        Plan::new(model, &self.plan.target, &self.plan.options.clone().device(device))
    }
}
