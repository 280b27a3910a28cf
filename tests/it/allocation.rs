//! A repeated run into the caller's buffers allocates nothing, on either device.

use hexbridge::samples::{self, DATA_TYPES};
use hexbridge::verify::noise_inputs;
use hexbridge::{Device, Model, Options, Plan, Runtime, Tensor};

/// The allocations of the calling thread in runs after the first, each on new data.
fn allocations(model: &Model, runtime: &Runtime, options: &Options) -> u64 {
    let plan = Plan::new(model, runtime.target(), options).unwrap();
    let mut session = plan.compile(runtime).unwrap().session();
    let [first, later @ ..] = [0, 10, 20].map(|seed| noise_inputs(model, seed).unwrap());
    let mut outputs: Vec<_> =
        model.outputs().iter().map(|port| Tensor::zeros(port.ty().clone()).unwrap()).collect();
    session.run_into(&first, &mut outputs).unwrap();
    let run_all =
        || later.iter().for_each(|inputs| session.run_into(inputs, &mut outputs).unwrap());
    allocation_counter::measure(run_all).count_total
}

fn assert_none(device: Device, threads: usize) {
    let (runtime, options) =
        (Runtime::simulator(), Options::default().device(device).threads(threads));
    let mut offenders = Vec::new();
    for sample in samples::all() {
        for sample in sample.models(&DATA_TYPES).unwrap() {
            let count = allocations(&sample.model, &runtime, &options);
            offenders.extend((count > 0).then(|| format!("{sample}: {count}")));
        }
    }
    assert!(offenders.is_empty(), "{offenders:#?}");
}

#[test]
fn no_operation_allocates_on_the_cpu() {
    assert_none(Device::Cpu, 1);
    assert_none(Device::Cpu, 2);
}

#[test]
fn no_operation_allocates_on_the_simulator() {
    assert_none(Device::Hexagon, 1);
    assert_none(Device::Hexagon, 2);
}

#[test]
fn the_counter_sees_an_allocation() {
    let counted = allocation_counter::measure(|| drop(std::hint::black_box(vec![1_u8; 9])));
    assert_eq!(counted.count_total, 1);
}
