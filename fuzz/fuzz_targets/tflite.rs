//! Any bytes as a `.tflite` file, through to a run on both devices.
//!
//! A refusal of the model is fine. A later error is not: what is read must compile and run.
//!
//! Run it with `cargo fuzz run --sanitizer none tflite FOLDER_OF_SMALL_MODELS`. libFuzzer adds its
//! own inputs to that folder.

#![no_main]

use hexbridge::{Device, Error, InputError, Model, Options, Plan, Runtime, Tensor};

/// Larger models are still read and planned, but running them would take most of the time.
const LARGEST_ARENA: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes.to_vec()) else { return };
    for device in [Device::Cpu, Device::Hexagon] {
        match run(&model, device) {
            Ok(()) => {}
            // An index that the CPU finds out of range fails on the DSP too.
            Err(Error::Input(InputError::Value { .. }) | Error::Limit(_)) => return,
            Err(error) => panic!("on {device:?}: {error}"),
        }
    }
});

fn run(model: &Model, device: Device) -> Result<(), Error> {
    let runtime = Runtime::simulator();
    let plan = Plan::new(model, runtime.target(), &Options::default().device(device))?;
    let report: serde_json::Value = serde_json::from_str(&plan.to_json()).expect("a plan is JSON");
    if report["arena_bytes"].as_u64() > Some(LARGEST_ARENA) {
        return Ok(());
    }
    let mut random = fastrand::Rng::with_seed(0);
    let mut inputs = Vec::new();
    for port in model.inputs() {
        let mut input = Tensor::zeros(port.ty().clone())?;
        random.fill(input.as_mut());
        inputs.push(input);
    }
    let views: Vec<_> = inputs.iter().map(Tensor::view).collect();
    plan.compile(&runtime)?.session().run(&views).map(drop)
}
