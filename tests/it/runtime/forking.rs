//! A vendor's library in the child of a `fork`.

use hexbridge::{Cause, Device, Error, Runtime, RuntimeError};

use super::mocks::{FLAVOURS, on_each};
use super::{assert_works, convolution, hexagon, open, run};
use crate::support::models::session_on;
use crate::support::process::in_child;

#[test]
fn a_child_is_told_of_the_fork_and_leaves_its_parents_dsp_alone() {
    on_each(&FLAVOURS, |board| {
        let (runtime, model) = (board.start(""), convolution(8));
        let options = [hexagon().deadline(std::time::Duration::MAX), hexagon().cpu_fallback(true)];
        let mut sessions = options.map(|options| open(&model, &runtime, &options).unwrap());
        sessions.iter_mut().for_each(assert_works);
        let on_cpu = run(&mut session_on(&model, Device::Cpu), 0).unwrap();
        board.journal();
        let (_, mut sessions) =
            in_child((runtime, sessions), |(runtime, [mut plain, mut rescued])| {
                for error in [run(&mut plain, 0).err(), open(&model, &runtime, &hexagon()).err()] {
                    let Some(Error::Runtime(error @ RuntimeError::Forked)) = error else {
                        panic!("{error:?}");
                    };
                    assert!(error.to_string().contains("before this fork"));
                }
                let load = Runtime::find(&board.search());
                assert!(matches!(load, Err(Error::Load(error)) if error.cause == Cause::Forked));
                assert_eq!(run(&mut rescued, 0).unwrap(), on_cpu);
            });
        assert_eq!(board.journal(), [""; 0], "the child called the library");
        sessions.iter_mut().for_each(assert_works);
    });
}

#[test]
fn a_child_can_be_the_first_to_load_a_library() {
    on_each(&FLAVOURS[..1], |board| {
        let _simulator = Runtime::simulator();
        in_child((), |()| {
            assert_works(&mut open(&convolution(8), &board.start(""), &hexagon()).unwrap());
        });
    });
}
