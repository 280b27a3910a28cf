//! A repeated run into the caller's buffers allocates nothing, on either device.

use hexbridge::{Device, Model, Options, Plan, Runtime, Tensor};

use crate::support::models::noise;
use crate::support::operations::{TYPES, samples};

/// The allocations of the calling thread in runs after the first, each on new data.
fn allocations(model: &Model, runtime: &Runtime, options: &Options) -> u64 {
    let plan = Plan::new(model, runtime.target(), options).unwrap();
    let mut session = plan.compile(runtime).unwrap().session();
    let [first, later @ ..] = [0, 1, 2]
        .map(|seed| model.inputs().iter().map(|port| noise(port.ty(), seed)).collect::<Vec<_>>());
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
    for sample in samples() {
        for model in TYPES.into_iter().filter_map(|data_type| sample.model(data_type)) {
            let count = allocations(&model, &runtime, &options);
            if count > 0 {
                let plan = Plan::new(&model, runtime.target(), &options).unwrap();
                let (kind, ty) = (plan.operations()[0].kind(), model.inputs()[0].ty().data_type());
                offenders.push(format!("{kind} {} on {ty}: {count}", sample.note));
            }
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
