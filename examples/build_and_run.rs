//! Builds a small quantized network, shows its plan, and runs it on both devices.

use hexbridge::{
    Activation, Conv2dOptions, Device, Error, Model, ModelBuilder, Options, Plan, Quantization,
    Reduction, Runtime, SoftmaxOptions, TensorType, TensorView,
};

const IMAGE: [usize; 4] = [1, 8, 8, 1];

/// Tells an image that brightens to the right (class 0) from one that brightens downwards.
fn slope_classifier() -> Result<Model, Error> {
    let mut b = ModelBuilder::new();
    let image = b.input("image", TensorType::u8(IMAGE, Quantization::new(1.0 / 16.0, 0)))?;
    let filter_type = TensorType::i8([2, 2, 2, 1], Quantization::new(0.01, 0));
    let filter =
        b.constant("slopes", filter_type, &[-100_i8, 100, -100, 100, -100, -100, 100, 100])?;
    let options = Conv2dOptions::default().activation(Activation::Relu);
    let slopes = b.conv_2d(image, filter, None, options, Quantization::new(1.0 / 32.0, 0))?;
    let means = b.reduce(Reduction::Mean, slopes, &[1, 2], false, None)?;
    let scores = b.softmax(means, SoftmaxOptions::default(), Quantization::new(1.0 / 256.0, 0))?;
    b.finish([scores])
}

fn main() -> Result<(), Error> {
    let (model, runtime) = (slope_classifier()?, Runtime::discover()?);
    println!("The runtime is {}.", if runtime.is_simulator() { "simulated" } else { "a vendor's" });
    let pixels: Vec<u8> = (0..64).map(|at| at % 8 * 24).collect();

    for device in [Device::Hexagon, Device::Cpu] {
        println!("\n{device:?}");
        let plan = Plan::new(&model, runtime.target(), &Options::default().device(device))?;
        for operation in plan.operations() {
            println!("{} runs on {}", operation.kind(), operation.place());
        }
        for partition in plan.partitions() {
            println!("{}", partition.graph());
        }
        let outputs = plan.compile(&runtime)?.session().run(&[TensorView::new(&IMAGE, &pixels)])?;
        let scores = outputs[0].values();
        println!("to the right: {:.2}, downwards: {:.2}", scores[0], scores[1]);
        assert!(scores[0] > 0.9);
    }
    Ok(())
}
