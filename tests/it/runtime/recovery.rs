//! Deaths, restarts, failed prepares and hangs.

use std::time::Duration;

use hexbridge::graph::status;
use hexbridge::{Error, Options, Place, Runtime, RuntimeError};

use super::mocks::{Board, FLAVOURS, Flavour, in_own_process, set};
use super::{convolution, hexagon, open, reference, run, running_sum};
use crate::support::models::places;

/// The simulator's calls that a load makes are fewer than this.
const CALLS_OF_A_LOAD: u64 = 500;

fn short_deadline() -> Options {
    hexagon().deadline(Duration::from_millis(300)).prepare_deadline(Duration::from_secs(60))
}

fn repeated(call: &str, counts: std::ops::RangeInclusive<u32>) -> String {
    counts.map(|nth| format!("{call}#{nth}=die,")).collect()
}

#[test]
fn through_200_deaths_and_restarts_each_run_is_right_or_a_typed_error() {
    in_own_process(|| {
        let models = [convolution(8), running_sum()];
        for (flavour, seed) in FLAVOURS.into_iter().zip(1..) {
            let (mut rng, mut nth) = (fastrand::Rng::with_seed(seed), CALLS_OF_A_LOAD);
            let faults = ["die", "restart", "interrupt"].repeat(100).into_iter().map(|fault| {
                nth += rng.u64(1..50);
                format!("any#{nth}={fault},")
            });
            let board = Board::with(flavour);
            let runtime = board.start(&faults.collect::<String>());
            let options = [hexagon(), hexagon().deadline(Duration::from_secs(60))];
            let (mut sessions, mut references) = ([None, None], models.each_ref().map(reference));
            let (mut lost, mut right, mut failed) = (0, 0, 0);
            while lost < 200 {
                let (which, seed) = (rng.usize(..2), rng.u64(..));
                let outcome = match &mut sessions[which] {
                    Some(session) => run(session, seed).map(|outputs| {
                        assert_eq!(outputs, run(&mut references[which], seed).unwrap());
                        right += 1;
                    }),
                    none => open(&models[which], &runtime, &options[rng.usize(..2)]).map(|new| {
                        *none = Some(new);
                        references[which].reset_state();
                    }),
                };
                match outcome {
                    Ok(()) => {}
                    Err(Error::Runtime(RuntimeError::Call { status: 39 | 46 | 104, .. })) => {
                        failed += 1
                    }
                    Err(other) => panic!("{flavour:?}: {other}"),
                }
                if rng.u8(..20) == 0 {
                    sessions[which] = None;
                }
                lost += board.count("lost");
            }
            assert!(right > 10 * failed, "{flavour:?}: {right} right, {failed} failed");
            drop((sessions, runtime));
            board.journal();
        }
    });
}

#[test]
fn a_death_while_ops_are_looked_up_loses_none_of_them() {
    in_own_process(|| {
        for flavour in FLAVOURS {
            let board = Board::with(flavour);
            assert_eq!(board.start("any#50=die").target(), Runtime::simulator().target());
            assert_eq!(board.count("lost"), 1);
        }
    });
}

#[test]
fn retries_are_bounded_and_leave_the_state_as_it_was() {
    in_own_process(|| {
        let (board, model) = (Board::with(Flavour::Domains), running_sum());
        let runtime = board.start(&repeated("execute_new", 2..=6));
        let (mut session, mut expected) =
            (open(&model, &runtime, &hexagon()).unwrap(), reference(&model));
        assert_eq!(run(&mut session, 1).unwrap(), run(&mut expected, 1).unwrap());
        let error = run(&mut session, 2).unwrap_err();
        assert_eq!(
            error.to_string(),
            "hexagon_nn_execute_new failed with status 39 (the DSP process died)"
        );
        assert_eq!(board.count("lost"), 4);
        assert_eq!(run(&mut session, 3).unwrap(), run(&mut expected, 3).unwrap());
    });
}

#[test]
fn the_cpu_takes_a_failed_run_with_its_state_and_hands_both_back() {
    in_own_process(|| {
        let (board, model) = (Board::with(Flavour::Aosp), running_sum());
        let runtime = board.start("execute_new#2=fail,execute_new#3=out_of_memory");
        let mut session = open(&model, &runtime, &hexagon().cpu_fallback(true)).unwrap();
        let mut expected = reference(&model);
        for (seed, on_dsp) in [(1, true), (2, false), (3, false), (4, true)] {
            assert_eq!(run(&mut session, seed).unwrap(), run(&mut expected, seed).unwrap());
            assert_eq!(session.dsp_cycles().is_some(), on_dsp);
        }
    });
}

#[test]
fn a_dsp_that_stays_down_is_an_error_until_it_is_back() {
    in_own_process(|| {
        let (board, model) = (Board::with(Flavour::Domains), convolution(8));
        let mut session = open(&model, &board.start("execute_new=restart"), &hexagon()).unwrap();
        set("MOCK_OPEN_STATUS", "104");
        assert!(matches!(run(&mut session, 0), Err(Error::Runtime(RuntimeError::Unreachable(_)))));
        let opens = || board.journal().iter().filter(|line| line.starts_with("open")).count();
        assert!(opens() > 2);
        assert!(run(&mut session, 0).is_err());
        assert_eq!(opens(), 1, "only the first call waits for the restart");
        set("MOCK_OPEN_STATUS", "0");
        assert_eq!(run(&mut session, 0).unwrap(), run(&mut reference(&model), 0).unwrap());
    });
}

#[test]
fn after_a_failed_prepare_that_process_is_never_used_again() {
    in_own_process(|| {
        let model = running_sum();
        for flavour in FLAVOURS {
            let board = Board::with(flavour);
            let runtime = board.start("prepare#3=fail");
            let with_fallback = hexagon().cpu_fallback(true);
            let mut sessions = [&hexagon(), &with_fallback]
                .map(|options| open(&model, &runtime, options).unwrap());
            let error = open(&model, &runtime, &hexagon()).unwrap_err();
            let Error::Runtime(RuntimeError::Call {
                call: "prepare",
                status: status::REFUSED,
                log,
                ..
            }) = error
            else {
                panic!("{error}");
            };
            assert_ne!(log, "");
            board.journal();

            assert!(matches!(run(&mut sessions[0], 0), Err(Error::Runtime(RuntimeError::Blocked))));
            assert_eq!(run(&mut sessions[1], 0).unwrap(), run(&mut reference(&model), 0).unwrap());
            drop((sessions, runtime));
            let reloaded = Runtime::find(&board.search()).unwrap();
            assert!(matches!(
                open(&model, &reloaded, &hexagon()),
                Err(Error::Runtime(RuntimeError::Blocked))
            ));
            let on_cpu = open(&model, &reloaded, &with_fallback).unwrap();
            assert_eq!(places(on_cpu.compiled().plan()), [Place::Cpu]);
            assert!(
                on_cpu.compiled().plan().operations()[0]
                    .reason()
                    .unwrap()
                    .contains("prepare failed")
            );
            assert!(
                !board
                    .journal()
                    .iter()
                    .any(|line| line == "prepare" || line.starts_with("execute"))
            );
        }
    });
}

#[test]
fn after_a_failed_prepare_other_models_go_on_in_a_new_process() {
    in_own_process(|| {
        let model = convolution(8);
        for flavour in [Flavour::Aosp, Flavour::Tflite, Flavour::Domains] {
            let board = Board::with(flavour);
            let runtime = board.start("prepare#2=fail");
            let mut session = open(&model, &runtime, &hexagon()).unwrap();
            open(&model, &runtime, &hexagon()).unwrap_err();
            board.next_process("");
            assert_eq!(run(&mut session, 0).unwrap(), run(&mut reference(&model), 0).unwrap());
            assert_eq!(board.count("prepare"), 3);
        }
    });
}

#[test]
fn a_hung_execution_times_out_and_nothing_else_hangs_on_it() {
    in_own_process(|| {
        let (board, model) = (Board::with(Flavour::Domains), running_sum());
        let runtime = board.start("execute_new=hang");
        let options = [short_deadline(), short_deadline(), hexagon().cpu_fallback(true), hexagon()];
        let [mut hung, mut other, mut with_fallback, mut unlimited] =
            options.map(|options| open(&model, &runtime, &options).unwrap());
        let error = run(&mut hung, 0).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the DSP did not execute the graph within the deadline of 300ms"
        );
        drop(hung);
        assert!(matches!(run(&mut other, 0), Err(Error::Timeout(_))));
        assert_eq!(run(&mut with_fallback, 0).unwrap(), run(&mut reference(&model), 0).unwrap());
        assert!(matches!(run(&mut unlimited, 0), Err(Error::Runtime(RuntimeError::Hung))));
        drop((other, with_fallback, unlimited, runtime));
        assert_eq!(board.journal().last().unwrap(), "execute shared");
    });
}

#[test]
fn a_late_call_is_cleaned_up_when_it_returns() {
    in_own_process(|| {
        let (board, model) = (Board::with(Flavour::Domains), running_sum());
        let runtime = board.start("prepare#2=hang:1500,execute_new#2=hang:1500");
        let (mut unlimited, mut expected) =
            (open(&model, &runtime, &hexagon()).unwrap(), reference(&model));
        let error =
            open(&model, &runtime, &hexagon().deadline(Duration::from_millis(300))).unwrap_err();
        assert!(matches!(error, Error::Timeout(timeout) if timeout.action == "prepare"));
        assert_eq!(run(&mut unlimited, 1).unwrap(), run(&mut expected, 1).unwrap());

        let mut late = open(&model, &runtime, &short_deadline()).unwrap();
        assert!(matches!(run(&mut late, 0), Err(Error::Timeout(_))));
        drop(late);
        assert_eq!(run(&mut unlimited, 2).unwrap(), run(&mut expected, 2).unwrap());
        drop((unlimited, runtime));
        assert_eq!(board.journal().last().unwrap(), "close");
    });
}
