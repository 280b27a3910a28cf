//! Reads a sample for both sides, and runs both.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use super::baseline::Baseline;
use super::finding::Finding;
use super::{EvaluateOptions, Sides};
use crate::data::notes::{self, Note};
use crate::data::samples::Stored;
use crate::data::{Opened, input};
use crate::task::Decoder;
use crate::{Compiled, Device, Error, Options, Plan, Runtime, Session, Tensor};

/// What all threads share.
pub(super) struct Runs<'a> {
    pub model: &'a Opened,
    pub baseline: &'a Baseline,
    pub decoder: &'a Decoder,
    pub runtime: &'a Runtime,
    pub settings: &'a EvaluateOptions<'a>,
    pub compiled: Sides<Compiled>,
    /// Held during a run on a runtime that the threads share, so that no deadline counts the wait for it.
    runtime_in_use: Option<Mutex<()>>,
}

/// A sample that both sides have run.
pub(super) struct Measured {
    pub inputs: Inputs,
    pub finding: Finding,
    /// What reading it had to tell.
    pub notes: Vec<Note>,
}

pub(super) struct Inputs {
    pub tensors: Sides<Vec<Tensor>>,
    /// Whether the baseline got the real values of the model's codes, since it cannot take the sample.
    pub is_converted: bool,
}

impl<'a> Runs<'a> {
    pub fn new(
        (model, baseline, decoder): (&'a Opened, &'a Baseline, &'a Decoder),
        runtime: &'a Runtime,
        options: &Options,
        settings: &'a EvaluateOptions,
    ) -> Result<Self> {
        // The threads take a sample each, and a run that the CPU took over would prove nothing.
        let options = options.clone().threads(1).cpu_fallback(false);
        let compile =
            |model, options| Plan::new(model, runtime.target(), options)?.compile(runtime);
        let on_cpu = options.clone().device(Device::Cpu);
        let compiled = Sides {
            model: compile(&model.model, &options)?,
            baseline: compile(&baseline.opened.model, &on_cpu).context("the baseline")?,
        };
        // A simulator runs one graph at a time, but each thread can have its own. Faults reach only one.
        let can_be_copied = runtime.faults().is_some_and(|faults| !faults.is_pending());
        let is_shared = !can_be_copied && !compiled.model.plan().partitions().is_empty();
        let runtime_in_use = is_shared.then(Mutex::default);
        Ok(Self { model, baseline, decoder, runtime, settings, compiled, runtime_in_use })
    }

    pub fn sessions(&self, thread: usize) -> Result<Sides<Session>> {
        let mut sessions = self.compiled.map(Compiled::session);
        let plan = self.compiled.model.plan();
        if thread > 0 && self.runtime_in_use.is_none() && !plan.partitions().is_empty() {
            sessions.model = plan.compile(&self.runtime.to_simulator())?.session();
        }
        Ok(sessions)
    }

    /// The inner error is the sample's own, and the outer one ends the evaluation.
    pub fn measure(
        &self,
        sessions: &mut Sides<Session>,
        sample: &Stored,
    ) -> Result<Result<Measured>> {
        let (inputs, notes) =
            notes::gather(|| read(sample, self.model, self.baseline, self.settings));
        let inputs = match inputs {
            Ok(inputs) => inputs,
            Err(unreadable) => return Ok(Err(unreadable)),
        };
        let lock = self.runtime_in_use.as_ref();
        let turn = lock.map(|lock| lock.lock().unwrap_or_else(PoisonError::into_inner));
        let found = run_afresh(&mut sessions.model, &inputs.tensors.model);
        drop(turn);
        let both = found.and_then(|found| {
            Ok((found, run_afresh(&mut sessions.baseline, &inputs.tensors.baseline)?))
        });
        let (found, expected) = match both {
            Err(refusal @ Error::Input(_)) => return Ok(Err(refusal.into())),
            both => both.with_context(|| sample.name.clone())?,
        };
        let model = Vec::from_iter(found.iter().map(Tensor::values));
        let baseline =
            Vec::from_iter(self.baseline.outputs.iter().map(|&it| expected[it].values()));
        let outputs = Sides { model: &model[..], baseline: &baseline };
        let finding = Finding::new(self.decoder, outputs, self.settings.score_threshold);
        Ok(Ok(Measured { inputs, finding, notes }))
    }
}

pub(super) fn run_afresh(session: &mut Session, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
    session.reset_state();
    session.run(&Vec::from_iter(inputs.iter().map(Tensor::view)))
}

/// Each side reads the sample as it would for a single run.
fn read(
    sample: &Stored,
    model: &Opened,
    baseline: &Baseline,
    settings: &EvaluateOptions,
) -> Result<Inputs> {
    let found = sample.tensors(model, &settings.scaling)?;
    let scaling = settings.baseline_scaling.as_ref().unwrap_or(&settings.scaling);
    let mut is_converted = false;
    let for_baseline = |(own, &input): (usize, &usize)| {
        let (port, partner) = (&baseline.opened.model.inputs()[own], &model.model.inputs()[input]);
        let is_alike = port.ty() == partner.ty() && port.normalization() == partner.normalization();
        if is_alike && settings.baseline_scaling.is_none() {
            return Ok(found[input].clone());
        }
        let has_codes = partner.ty().quantization().is_some() && !scaling.is_given();
        let read = sample.tensor(input, &baseline.opened, own, scaling);
        // The model's codes would pass for the baseline's own, and mean other values there.
        let is_misread = |tensor: &Tensor| {
            port.ty() != partner.ty()
                && !sample.is_picture(input)
                && tensor.as_ref() == found[input].as_ref()
        };
        if !has_codes
            || port.ty().shape() != partner.ty().shape()
            || read.as_ref().is_ok_and(|it| !is_misread(it))
        {
            return read;
        }
        is_converted = true;
        input::from_values(port.ty().clone(), &found[input].values())
    };
    let expected = baseline.inputs.iter().enumerate().map(for_baseline).collect::<Result<_>>();
    let baseline = expected.context("the baseline cannot take it")?;
    Ok(Inputs { tensors: Sides { model: found, baseline }, is_converted })
}
