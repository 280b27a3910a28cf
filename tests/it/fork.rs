//! The CPU and the simulator work in the child of a `fork`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hexbridge::verify::noise_inputs;
use hexbridge::{
    Conv2dOptions, Device, Model, Options, Plan, Runtime, Session, Tensor, TensorType,
};

use crate::support::libraries::stub_library;
use crate::support::models::{model_of, q, views, weights};
use crate::support::process::{in_child, test_alone};

/// Large enough for every thread to get a share.
fn convolution() -> Model {
    model_of(TensorType::i8([1, 32, 32, 32], q(0.1, 0)), |b, x| {
        let filter = weights(b, TensorType::i8([32, 3, 3, 32], q(0.001, 0)));
        b.conv_2d(x, filter, None, Conv2dOptions::default(), q(0.2, 0)).unwrap()
    })
}

fn session(runtime: &Runtime, device: Device) -> Session {
    // A deadline makes calls run on a worker, which the child lacks too.
    let options = Options::default().device(device).threads(3).deadline(Duration::from_secs(600));
    Plan::new(&convolution(), runtime.target(), &options)
        .unwrap()
        .compile(runtime)
        .unwrap()
        .session()
}

fn run(session: &mut Session) -> Vec<Tensor> {
    session.run(&views(&noise_inputs(session.compiled().model(), 0).unwrap())).unwrap()
}

test_alone! { &[], fn old_and_new_sessions_run_and_drop_in_a_child_and_its_child() {
    let loaded = || Runtime::load(stub_library()).unwrap();
    let cases: [(&dyn Fn() -> Runtime, _); 3] =
        [(&Runtime::simulator, Device::Cpu), (&Runtime::simulator, Device::Hexagon), (&loaded, Device::Hexagon)];
    for (runtime, device) in cases {
        let mut sessions = [(); 2].map(|()| session(&runtime(), device));
        let expected = run(&mut sessions[0]);
        let mut sessions = in_child(sessions, |[mut used, unused]| {
            drop(unused);
            assert_eq!(run(&mut used), expected);
            assert_eq!(run(&mut session(&runtime(), device)), expected);
            in_child(used, |mut used| assert_eq!(run(&mut used), expected));
        });
        assert_eq!(run(&mut sessions[1]), expected);
    }
}}

test_alone! { &[], fn a_fork_in_the_middle_of_another_threads_call_leaves_no_lock_held() {
    let (runtime, done) = (Runtime::simulator(), AtomicBool::new(false));
    let [mut own, mut other] = [(); 2].map(|()| session(&runtime, Device::Hexagon));
    let expected = run(&mut own);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // Starting one asks for each op's number, which takes the lock on all simulators.
            while !done.load(Ordering::Relaxed) {
                drop(Runtime::simulator());
            }
        });
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                run(&mut other);
            }
        });
        let forks = catch_unwind(AssertUnwindSafe(|| {
            (0..40).fold(own, |own, _| in_child(own, |mut own| assert_eq!(run(&mut own), expected)))
        }));
        done.store(true, Ordering::Relaxed);
        forks.unwrap();
    });
}}
