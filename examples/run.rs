//! Runs a model on inputs of zeros, and prints where each operation ran.
//!
//!     cargo run --release --example run -- MODEL.tflite

use hexbridge::{Model, Options, Plan, Runtime, Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::open(std::env::args_os().nth(1).ok_or("name a .tflite file")?)?;
    let runtime = Runtime::discover()?;
    let plan = Plan::new(&model, runtime.target(), &Options::default())?;
    for operation in plan.operations() {
        let (kind, place) = (operation.kind().escape_debug(), operation.place());
        println!("{kind}: {place} {}", operation.reason().unwrap_or_default());
    }

    let inputs = model.inputs().iter().map(|port| Tensor::zeros(port.ty().clone()));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    let views: Vec<_> = inputs.iter().map(Tensor::view).collect();
    for output in plan.compile(&runtime)?.session().run(&views)? {
        println!("output: {}", output.ty());
    }
    Ok(())
}
