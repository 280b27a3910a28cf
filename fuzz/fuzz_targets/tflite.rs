//! Any bytes as a `.tflite` file, through to a run on both devices.
//!
//! A refusal of the model is fine. A later error is not: what is read must compile, unless it passes
//! a limit, and what compiles must run.
//!
//! Run it with `cargo fuzz run --sanitizer none tflite FOLDER_OF_SMALL_MODELS`. libFuzzer adds its
//! own inputs to that folder.

#![no_main]

use hexbridge::{Compiled, Device, Error, InputError, Model, Options, Plan, Runtime, Tensor};

/// Larger models are still read and planned, but running them would take most of the time.
const LARGEST_ARENA: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes.to_vec()) else { return };
    for device in [Device::Cpu, Device::Hexagon] {
        let compiled = match compile_if_small(&model, device) {
            Ok(Some(compiled)) => compiled,
            Ok(None) | Err(Error::Limit(_)) => continue,
            Err(error) => panic!("compiling for {device:?}: {error}"),
        };
        match run_on_noise(&compiled) {
            Ok(()) => {}
            // An index that the CPU finds out of range fails on the DSP too.
            Err(Error::Input(InputError::Value { reason, .. }))
                if reason.contains("out of range") =>
            {
                return;
            }
            // The data can keep a loop from ending, or make it store a row that its list lacks.
            Err(Error::Input(InputError::Value { reason, .. }))
                if reason.contains("max_iterations") || reason.contains("keep its shape") =>
            {
                return;
            }
            Err(error) => panic!("running on {device:?}: {error}"),
        }
    }
});

fn compile_if_small(model: &Model, device: Device) -> Result<Option<Compiled>, Error> {
    let runtime = Runtime::simulator();
    let options = Options::default().device(device).max_iterations(100);
    let plan = Plan::new(model, runtime.target(), &options)?;
    let report: serde_json::Value = serde_json::from_str(&plan.to_json()).expect("a plan is JSON");
    if report["arena_bytes"].as_u64() > Some(LARGEST_ARENA) {
        return Ok(None);
    }
    plan.compile(&runtime).map(Some)
}

fn run_on_noise(compiled: &Compiled) -> Result<(), Error> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut inputs = Vec::new();
    for port in compiled.model().inputs() {
        let mut input = Tensor::zeros(port.ty().clone())?;
        random.fill(input.as_mut());
        inputs.push(input);
    }
    let views: Vec<_> = inputs.iter().map(Tensor::view).collect();
    compiled.session().run(&views).map(drop)
}
