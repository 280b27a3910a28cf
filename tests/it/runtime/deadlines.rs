//! Which deadline binds what, and what happens once one is missed.

use std::time::Duration;

use hexbridge::{Chip, Compiled, Error, Options, Place, Runtime, RuntimeError, TimeoutError};

use super::mocks::{Flavour, on_each, set};
use super::{assert_works, convolution, hexagon, open, reference, run, running_sum};
use crate::support::models::places;

const SHORT: Duration = Duration::from_millis(300);

fn impatient() -> Options {
    hexagon().prepare_deadline(SHORT)
}

fn ran_last_on(compiled: &Compiled) -> Place {
    places(compiled.plan_of_last_run())[0]
}

#[track_caller]
fn assert_late<T>(result: Result<T, Error>, action: &str) {
    let error = result.err();
    let Some(Error::Timeout(TimeoutError { action: late, deadline, .. })) = error else {
        panic!("{error:?}");
    };
    assert_eq!((late, deadline), (action, SHORT));
}

#[test]
fn a_frames_deadline_binds_neither_loading_nor_preparing() {
    on_each(&[Flavour::Domains], |board| {
        set("HEXAGON_STUB_FAULTS", "config=hang:300,prepare#2=hang:300");
        let options = hexagon().deadline(Duration::from_millis(33));
        let runtime = Runtime::find_with(&board.search(), &options).unwrap();
        open(&convolution(8), &runtime, &options).unwrap();
        assert_eq!(board.count("prepare"), 2, "the probe and the model");
    });
}

#[test]
fn a_model_moves_with_its_state_to_a_runtime_that_loads_late() {
    on_each(&[Flavour::Domains], |board| {
        set("HEXAGON_STUB_FAULTS", "config=hang:4000");
        set("HEXAGON_STUB_CHIP", "v66");
        let (model, options) = (running_sum(), impatient().cpu_fallback(true));
        let mut expected = reference(&model);
        assert_late(Runtime::find_with(&board.search(), &impatient()), "load");
        let runtime = Runtime::find_with(&board.search(), &options).unwrap();
        let mut session = open(&model, &runtime, &options).unwrap();
        let compiled = session.compiled().clone();
        assert_eq!(run(&mut session, 1).unwrap(), run(&mut expected, 1).unwrap());
        let reason = compiled.plan_of_last_run().operations()[0].reason().unwrap();
        assert!(reason.ends_with("did not load within the deadline of 300ms"), "{reason}");

        // Without a deadline, this waits for the same load.
        Runtime::find(&board.search()).unwrap();
        assert_eq!(run(&mut session, 2).unwrap(), run(&mut expected, 2).unwrap());
        assert_eq!(ran_last_on(&compiled), Place::Hexagon);
        assert_eq!(compiled.plan_of_last_run().target().chip(), Some(Chip::V66));
        assert_works(&mut compiled.session());
        assert_eq!(board.count("prepare"), 2, "the probe, and the model for both sessions");
    });
}

#[test]
fn a_model_moves_to_the_dsp_once_a_late_prepare_is_done() {
    on_each(&[Flavour::Domains], |board| {
        let (runtime, model) = (board.start("prepare=hang:4000"), running_sum());
        let mut expected = reference(&model);
        let mut session = open(&model, &runtime, &impatient().cpu_fallback(true)).unwrap();
        assert_eq!(ran_last_on(session.compiled()), Place::Cpu);
        assert_eq!(run(&mut session, 1).unwrap(), run(&mut expected, 1).unwrap());
        assert_eq!(ran_last_on(session.compiled()), Place::Cpu);

        // Without a deadline, this waits for the late call.
        open(&convolution(8), &runtime, &hexagon()).unwrap();
        assert_eq!(run(&mut session, 2).unwrap(), run(&mut expected, 2).unwrap());
        assert_eq!(ran_last_on(session.compiled()), Place::Hexagon);
        assert_eq!(board.count("prepare"), 2, "once for each model");
    });
}

#[test]
fn a_runs_own_deadline_replaces_the_plans() {
    on_each(&[Flavour::Domains], |board| {
        let runtime = board.start("execute_new#1=hang:600,execute_new#2=hang");
        let [mut hasty, mut patient] = [hexagon().deadline(SHORT), hexagon()]
            .map(|options| open(&running_sum(), &runtime, &options).unwrap());
        let (input, mut outputs) = (1.0_f32.to_ne_bytes().repeat(8), [[0; 32]]);
        hasty.run_into_within(&[&input], &mut outputs, Duration::MAX).unwrap();
        assert_eq!(outputs[0], *input);
        assert_late(patient.run_into_within(&[&input], &mut outputs, SHORT), "execute");
    });
}

#[test]
fn a_second_plan_beside_a_hung_call_keeps_its_deadline_and_blames_the_call() {
    on_each(&[Flavour::Domains], |board| {
        let (model, with_fallback) = (running_sum(), hexagon().cpu_fallback(true));
        let second = |options: &Options| {
            open(&model, &Runtime::find_with(&board.search(), options)?, options)
        };
        let runtime = board.start("execute_new=hang");
        let mut hung = open(&model, &runtime, &hexagon().deadline(SHORT)).unwrap();
        assert_late(run(&mut hung, 0), "execute");
        assert_late(second(&impatient()), "prepare");
        assert_works(&mut second(&with_fallback).unwrap());

        // With no user left, the library has to be started again.
        drop((hung, runtime));
        assert_late(second(&impatient()), "load");
        assert_works(&mut second(&with_fallback).unwrap());
        assert!(matches!(second(&hexagon()), Err(Error::Runtime(RuntimeError::Hung))));
    });
}
