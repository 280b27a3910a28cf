//! Feeds an LSTM one sample at a time. Each thread has a session, and so a state, of its own.

use hexbridge::{
    Compiled, Error, LstmGate, LstmOptions, LstmState, Model, ModelBuilder, Options, Plan, Runtime,
    TensorType,
};

/// One cell that keeps most of its state and adds a little of each sample.
fn leaky_sum() -> Result<Model, Error> {
    let mut b = ModelBuilder::new();
    let sample = b.input("sample", TensorType::f32([1, 1, 1]))?;
    let output = b.state("output", TensorType::f32([1, 1]))?;
    let cell = b.state("cell", TensorType::f32([1, 1]))?;
    let mut gate = |weight: f32, bias: f32| -> Result<LstmGate, Error> {
        Ok(LstmGate::new(
            b.constant("input weight", TensorType::f32([1, 1]), &[weight])?,
            b.constant("recurrent weight", TensorType::f32([1, 1]), &[0.0_f32])?,
            b.constant("bias", TensorType::f32([1]), &[bias])?,
        ))
    };
    let options = LstmOptions::new(None, gate(0.0, 1.0)?, gate(1.0, 0.0)?, gate(0.0, 9.0)?);
    let results = b.lstm(sample, LstmState::new(output, cell), options)?;
    b.keep_state(output, results.state.output)?;
    b.keep_state(cell, results.state.cell)?;
    b.finish([results.sequence])
}

fn follow(compiled: &Compiled, samples: [f32; 4]) -> Result<[f32; 4], Error> {
    let mut session = compiled.session();
    let (mut levels, mut output) = ([0.0; 4], [[0; size_of::<f32>()]]);
    for (level, sample) in levels.iter_mut().zip(samples) {
        session.run_into(&[sample.to_ne_bytes()], &mut output)?;
        *level = f32::from_ne_bytes(output[0]);
    }
    Ok(levels)
}

fn main() -> Result<(), Error> {
    let runtime = Runtime::discover()?;
    let plan = Plan::new(&leaky_sum()?, runtime.target(), &Options::default())?;
    let compiled = &plan.compile(&runtime)?;
    let [steady, pulse] = std::thread::scope(|scope| {
        [[1.0; 4], [1.0, 0.0, 0.0, 0.0]]
            .map(|samples| scope.spawn(move || follow(compiled, samples)))
            .map(|thread| thread.join().expect("a run does not panic"))
    });
    let (steady, pulse) = (steady?, pulse?);
    println!("A steady signal builds up: {steady:.2?}");
    println!("A pulse fades:             {pulse:.2?}");
    assert!(steady.is_sorted_by(|a, b| a < b) && pulse.is_sorted_by(|a, b| a > b));
    Ok(())
}
