//! Plans, runs and compares models.

use hexbridge::{
    Comparison, Device, Error, Model, ModelBuilder, OperandId, Options, Place, Plan, Quantization,
    Runtime, Session, Target, Tensor, TensorType, TensorView, verify,
};

pub fn q(scale: f32, zero_point: i32) -> Quantization {
    Quantization::new(scale, zero_point)
}

/// Seeded codes or integers, or floats from -1 to 1.
pub fn noise(ty: &TensorType, seed: u64) -> Tensor {
    verify::noise(ty, &mut fastrand::Rng::with_seed(seed)).unwrap()
}

/// A constant of seeded noise.
pub fn weights(b: &mut ModelBuilder, ty: TensorType) -> OperandId {
    b.constant_tensor("", noise(&ty, 7)).unwrap()
}

/// A model of one input and one output.
pub fn model_of(
    input: TensorType,
    build: impl FnOnce(&mut ModelBuilder, OperandId) -> OperandId,
) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", input).unwrap();
    let y = build(&mut b, x);
    b.finish([y]).unwrap()
}

pub fn plan_for(model: &Model, device: Device) -> Plan {
    Plan::new(model, &Target::default(), &Options::default().device(device)).unwrap()
}

pub fn places(plan: &Plan) -> Vec<Place> {
    plan.operations().iter().map(|operation| operation.place()).collect()
}

pub fn session_on(model: &Model, device: Device) -> Session {
    plan_for(model, device).compile(&Runtime::simulator()).unwrap().session()
}

pub fn views(tensors: &[Tensor]) -> Vec<TensorView<'_>> {
    tensors.iter().map(Tensor::view).collect()
}

/// The outputs for seeded inputs.
pub fn run_on(model: &Model, device: Device) -> Vec<Tensor> {
    run_plan(model, &plan_for(model, device))
}

fn run_plan(model: &Model, plan: &Plan) -> Vec<Tensor> {
    let mut session = plan.compile(&Runtime::simulator()).unwrap().session();
    session.run(&views(&verify::noise_inputs(model, 0).unwrap())).unwrap()
}

/// Holds the simulator against the CPU, operation by operation, on seeded inputs.
pub fn compare(model: &Model, plan: &Plan, seed: u64) -> Result<Comparison, Error> {
    plan.compare(&Runtime::simulator(), None, &views(&verify::noise_inputs(model, seed)?))
}

/// The node list of a model that is wholly on the DSP, without the constants.
pub fn listing(model: &Model) -> String {
    let plan = plan_for(model, Device::Hexagon);
    assert_eq!(plan.operations().iter().find_map(|operation| operation.reason()), None);
    let nodes = plan
        .partitions()
        .iter()
        .flat_map(|partition| partition.graph())
        .filter(|node| node.as_op().is_some());
    nodes.map(|node| format!("{node}\n")).collect()
}

/// The most steps by which the simulator and the CPU differ. For floats it is the plain difference.
pub fn steps_apart(model: &Model) -> f64 {
    steps_apart_for(model, &Target::default())
}

/// As [`steps_apart`], with the nodes that `target` gets.
pub fn steps_apart_for(model: &Model, target: &Target) -> f64 {
    let plan = Plan::new(model, target, &Options::default().device(Device::Hexagon)).unwrap();
    assert!(!plan.partitions().is_empty(), "the CPU would be compared with itself");
    verify::largest_tensor_gap(&run_plan(model, &plan), &run_on(model, Device::Cpu))
}
