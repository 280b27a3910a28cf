//! A watched thread's work ends on request.

use std::sync::Arc;

use hexbridge::faults::{Call, Fault};
use hexbridge::{Device, Error, Options, Plan, Runtime, TensorType, interrupt};

use crate::support::models::{model_of, noise, q};

#[test]
fn a_hung_call_is_left_and_the_session_goes_on_afterwards() {
    let (ty, runtime) = (TensorType::u8([1, 8], q(0.1, 128)), Runtime::simulator());
    let model = model_of(ty.clone(), |b, x| b.add(x, x, q(0.2, 128)).unwrap());
    let plan = Plan::new(&model, runtime.target(), &Options::default().device(Device::Hexagon));
    let mut session = plan.unwrap().compile(&runtime).unwrap().session();
    let mut run = || session.run(&[noise(&ty, 1).view()]);
    let expected = interrupt::watch(Arc::new(|| false), &mut run).unwrap();

    let faults = runtime.faults().unwrap();
    faults.inject(Call::Execute, 1, Fault::Hang(std::time::Duration::MAX));
    // The second run waits behind the first one's call.
    for _ in 0..2 {
        assert!(matches!(interrupt::watch(Arc::new(|| true), &mut run), Err(Error::Interrupted)));
    }
    faults.release();
    assert_eq!(run().unwrap(), expected);
}
