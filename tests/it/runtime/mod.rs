//! Vendor libraries, as mocks in C on top of the simulator.

#[cfg(feature = "cli")]
mod boards;
mod buffers;
mod deadlines;
mod direct;
#[cfg(feature = "cli")]
mod doctor;
mod endurance;
mod flavours;
mod forking;
mod mocks;
mod node_lists;
mod recovery;
mod replacement;
mod skel_file;
mod starting;

use hexbridge::{
    Conv2dOptions, Device, Error, Model, Options, Padding, Plan, Runtime, Session, Tensor,
    TensorType,
};

use crate::support::models::{model_of, noise, q, weights};

fn image() -> TensorType {
    TensorType::u8([1, 4, 4, 8], q(0.1, 128))
}

/// A different convolution for each `depth`.
fn convolution(depth: usize) -> Model {
    model_of(image(), |b, x| {
        let filter = weights(b, TensorType::u8([depth, 3, 3, 8], q(0.001, 128)));
        let options = Conv2dOptions::default().padding(Padding::Same);
        b.conv_2d(x, filter, None, options, q(0.1, 128)).unwrap()
    })
}

/// Keeps a sum of its inputs as an LSTM keeps its state. Floats add alike on the DSP and the CPU.
fn running_sum() -> Model {
    model_of(TensorType::f32([1, 8]), |b, x| {
        let sum = b.state("sum", TensorType::f32([1, 8])).unwrap();
        let next = b.add(sum, x, None).unwrap();
        b.keep_state(sum, next).unwrap();
        next
    })
}

fn hexagon() -> Options {
    Options::default().device(Device::Hexagon)
}

fn open(model: &Model, runtime: &Runtime, options: &Options) -> Result<Session, Error> {
    Ok(Plan::new(model, runtime.target(), options)?.compile(runtime)?.session())
}

/// The same model where nothing goes wrong.
fn reference(model: &Model) -> Session {
    open(model, &Runtime::simulator().to_simulator(), &hexagon()).unwrap()
}

/// Runs a model without state, and checks its result.
#[track_caller]
fn assert_works(session: &mut Session) {
    let mut expected = reference(session.compiled().model());
    assert_eq!(run(session, 1).unwrap(), run(&mut expected, 1).unwrap());
}

fn run(session: &mut Session, seed: u64) -> Result<Vec<Tensor>, Error> {
    let input = noise(session.compiled().model().inputs()[0].ty(), seed);
    session.run(&[input.view()])
}
