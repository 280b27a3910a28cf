//! Variables, branches, loops and composites. `tests/python/test_control_flow.py` holds them against LiteRT.

mod bodies;
mod open_axes;
mod refusals;
mod reports;
mod variables;

use hexbridge::{Device, Error, Options, Plan, Runtime, Session, Target, TensorView};

use crate::support::bodies::*;
use crate::support::tflite::{F32, I32, Tflite, tensor};

const DEVICES: [Device; 3] = [Device::Cpu, Device::Auto, Device::Hexagon];

fn session_with(file: &Tflite, options: &Options) -> Session {
    let plan = Plan::new(&file.model(), &Target::default(), options).unwrap();
    plan.compile(&Runtime::simulator()).unwrap().session()
}

fn session(file: &Tflite, device: Device) -> Session {
    session_with(file, &Options::default().device(device))
}

/// The values of all outputs, for a model that takes a count and a list of floats.
fn run(session: &mut Session, count: i32, x: &[f32]) -> Result<Vec<f64>, Error> {
    let outputs = session.run(&[TensorView::new(&[], &[count]), TensorView::new(&[x.len()], x)])?;
    Ok(outputs.iter().flat_map(hexbridge::Tensor::values).collect())
}
