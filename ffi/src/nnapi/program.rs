//! A finished compilation: a description, and the bindings of it that were compiled last.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hexbridge::front::nnapi::{Argument, Description, OperandType};
use hexbridge::options::Settings;
use hexbridge::{Compiled, Error, Model, Options, Power, Runtime, Session};

use super::deadline::Deadline;
use super::device::Device;
use super::loops::reasons_for_cpu;
use super::status::{Code, Failure, NnapiResult};
use crate::guard::lock;

/// Few, since each graph takes megabytes of the DSP's memory.
const BINDINGS_KEPT: usize = 4;

/// An input or output of a model, by the caller's index.
#[derive(Clone, Copy, PartialEq)]
pub enum Port {
    Input(i64),
    Output(i64),
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(index) => write!(f, "input {index}"),
            Self::Output(index) => write!(f, "output {index}"),
        }
    }
}

pub struct Program {
    pub description: Arc<Description>,
    settings: Settings,
    /// The DSP, if the caller chose no other device. It must then run every operation.
    dsp_alone: Option<Device>,
    runtime: Runtime,
    /// From the caller's preference.
    power: Power,
    /// The most recently used comes first.
    bindings: Mutex<Vec<Arc<Binding>>>,
}

pub struct Binding {
    arguments: Vec<Argument>,
    compiled: Compiled,
    /// Sessions that no execution is using.
    idle: Mutex<Vec<Session>>,
}

impl Program {
    /// Fails if `devices` together do not support every operation.
    pub fn new(
        description: Arc<Description>,
        devices: &[Device],
        power: Power,
        deadline: Deadline,
    ) -> NnapiResult<Self> {
        let dsp = devices.iter().copied().find(|&device| device != Device::Cpu);
        let mut settings = dsp.unwrap_or(Device::Cpu).settings()?;
        let dsp_alone = dsp.filter(|_| !devices.contains(&Device::Cpu));
        // The environment's `device` counts only where the caller has left the choice open.
        if dsp_alone.is_some() {
            settings.device = Some(hexbridge::Device::Hexagon);
        } else if dsp.is_none() {
            settings.device = Some(hexbridge::Device::Cpu);
        }
        check_support(&description, Device::Cpu)?;
        let used = dsp.filter(|_| settings.device != Some(hexbridge::Device::Cpu));
        let runtime = used.unwrap_or(Device::Cpu).runtime(&preparing_by(deadline, &settings)?)?;
        let program =
            Self { description, settings, dsp_alone, runtime, power, bindings: Mutex::default() };
        let declared = program.description.declared_arguments();
        match declared.map(|arguments| (program.description.bind(&arguments), arguments)) {
            Some((Ok(model), arguments)) => {
                program.compile(arguments, &model, Code::BadData, deadline)?;
            }
            // An execution may omit an input and so be valid. If it is not, it fails, as on Android.
            None | Some((Err(Error::Model(_)), _)) => {
                dsp_alone.map_or(Ok(()), |dsp| check_support(&program.description, dsp))?;
            }
            Some((Err(error), _)) => return Err(program.failure(error)),
        }
        Ok(program)
    }

    pub fn is_for_driver(&self) -> bool {
        self.dsp_alone == Some(Device::Driver)
    }

    /// Android's shim would abort on the code that tells a host's program of a limit.
    fn failure(&self, error: Error) -> Failure {
        if matches!(error, Error::Limit(_)) && !self.is_for_driver() {
            return Code::ResourceExhaustedPersistent.because(error);
        }
        error.into()
    }

    pub fn operand(&self, port: Port) -> NnapiResult<&OperandType> {
        let position = |index| usize::try_from(index).unwrap_or(usize::MAX);
        let operand = match port {
            Port::Input(index) => self.description.input(position(index)),
            Port::Output(index) => self.description.output(position(index)),
        };
        operand.ok_or_else(|| Code::BadData.because(format!("the model has no {port}")))
    }

    /// Whether a run's time is that of the device that it stands for.
    pub fn runs_on_hardware(&self) -> bool {
        self.settings.device == Some(hexbridge::Device::Cpu) || !self.runtime.is_simulator()
    }

    pub fn binding(
        &self,
        arguments: Vec<Argument>,
        deadline: Deadline,
    ) -> NnapiResult<Arc<Binding>> {
        let mut bindings = lock(&self.bindings);
        if let Some(found) = bindings.iter().position(|binding| binding.arguments == arguments) {
            bindings[..=found].rotate_right(1);
            return Ok(bindings[0].clone());
        }
        drop(bindings);
        let model = self.description.bind(&arguments).map_err(|error| self.failure(error))?;
        self.compile(arguments, &model, Code::OpFailed, deadline)
    }

    /// `declined` is the code for an operation that the DSP alone was to run and cannot.
    fn compile(
        &self,
        arguments: Vec<Argument>,
        model: &Model,
        declined: Code,
        deadline: Deadline,
    ) -> NnapiResult<Arc<Binding>> {
        let target = self.runtime.target().strict();
        // The execution's loop timeout ends a loop, however many iterations fit into it.
        let defaults = Options::default().power(self.power).max_iterations(u64::MAX);
        let plan = preparing_by(deadline, &self.settings)?.plan(model, &target, defaults);
        let plan = plan.map_err(|error| self.failure(error))?;
        if self.dsp_alone.is_some() {
            refuse_first(&self.description, reasons_for_cpu(&plan), declined)?;
        }
        let compiled = plan.compile(&self.runtime).map_err(|error| self.failure(error))?;
        let binding = Arc::new(Binding { arguments, compiled, idle: Mutex::default() });
        let mut bindings = lock(&self.bindings);
        bindings.truncate(BINDINGS_KEPT - 1);
        bindings.insert(0, binding.clone());
        Ok(binding)
    }

    pub fn run(
        &self,
        binding: &Binding,
        inputs: &[impl AsRef<[u8]>],
        outputs: &mut [&mut [u8]],
        deadline: Deadline,
        loop_timeout: Duration,
    ) -> NnapiResult {
        let remaining = deadline.remaining("the run began")?;
        let idle = lock(&binding.idle).pop();
        let mut session = idle.unwrap_or_else(|| binding.compiled.session());
        session.set_loop_timeout(loop_timeout);
        // A run's own deadline replaces the option's, which a caller may shorten but not lift.
        let result = match remaining.map(|time| time.min(self.settings.deadline.unwrap_or(time))) {
            Some(time) => session.run_into_within(inputs, outputs, time),
            None => session.run_into(inputs, outputs),
        };
        lock(&binding.idle).push(session);
        result.map_err(|error| self.failure(error))
    }
}

/// `settings`, with no more time for loading and preparing than is left.
fn preparing_by(deadline: Deadline, settings: &Settings) -> NnapiResult<Settings> {
    let remaining = deadline.remaining("the model was prepared")?;
    Ok(remaining.map_or_else(|| settings.clone(), |time| settings.preparing_within(time)))
}

fn check_support(description: &Description, device: Device) -> NnapiResult {
    refuse_first(description, device.refusals(description)?, Code::BadData)
}

/// Fails for the first operation that has a reason.
fn refuse_first(
    description: &Description,
    reasons: Vec<Option<String>>,
    code: Code,
) -> NnapiResult {
    for (index, (name, reason)) in description.operations().zip(reasons).enumerate() {
        if let Some(reason) = reason {
            return Err(code.because(format!(
                "no chosen device supports operation {index} ({name}): {reason}"
            )));
        }
    }
    Ok(())
}

impl Binding {
    pub fn model(&self) -> &Model {
        self.compiled.model()
    }
}
