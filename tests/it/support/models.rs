//! Plans, runs and compares models.

use hexbridge::{
    DataType, Device, Model, ModelBuilder, OperandId, Options, Place, Plan, Quantization, Runtime,
    Session, Target, Tensor, TensorType,
};

pub fn q(scale: f32, zero_point: i32) -> Quantization {
    Quantization::new(scale, zero_point)
}

/// Seeded codes, or floats from -1 to 1.
pub fn noise(ty: &TensorType, seed: u64) -> Tensor {
    let mut rng = fastrand::Rng::with_seed(seed);
    if ty.data_type() == DataType::F32 {
        let values: Vec<_> = (0..ty.element_count()).map(|_| 2.0 * rng.f32() - 1.0).collect();
        return Tensor::new(ty.clone(), &values).unwrap();
    }
    let mut tensor = Tensor::zeros(ty.clone()).unwrap();
    rng.fill(tensor.as_mut());
    tensor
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

/// The outputs for seeded inputs.
pub fn run_on(model: &Model, device: Device) -> Vec<Tensor> {
    let inputs: Vec<_> =
        model.inputs().iter().zip(0..).map(|(port, seed)| noise(port.ty(), seed)).collect();
    session_on(model, device).run(&inputs.iter().map(Tensor::view).collect::<Vec<_>>()).unwrap()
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
    let (dsp, cpu) = (run_on(model, Device::Hexagon), run_on(model, Device::Cpu));
    let apart = |(dsp, cpu): (&Tensor, &Tensor)| {
        let most =
            dsp.values().iter().zip(cpu.values()).fold(0.0, |most, (a, b)| (a - b).abs().max(most));
        dsp.ty()
            .quantization()
            .map_or(most, |quantization| (most / f64::from(quantization.scale)).round())
    };
    dsp.iter().zip(&cpu).map(apart).fold(0.0, f64::max)
}
