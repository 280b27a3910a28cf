//! Deaths, restarts and hangs.

use std::time::Duration;

use hexbridge::{Error, Options, RuntimeError};

use super::mocks::{FLAVOURS, Flavour, MACE, on_each, set};
use super::{assert_works, convolution, hexagon, open, reference, run, running_sum};
use crate::support::bodies::rotating_loop;

/// The simulator's calls that a load makes are fewer than this.
const CALLS_OF_A_LOAD: u64 = 500;

fn short_deadline() -> Options {
    hexagon().deadline(Duration::from_millis(300))
}

fn repeated(call: &str, counts: std::ops::RangeInclusive<u32>) -> String {
    counts.map(|nth| format!("{call}#{nth}=die,")).collect()
}

#[test]
fn through_200_deaths_and_restarts_each_run_is_right_or_a_typed_error() {
    on_each(&FLAVOURS, |board| {
        let (flavour, models) = (board.flavour, [convolution(8), running_sum()]);
        let seed = FLAVOURS.iter().position(|&other| other == flavour).unwrap() as u64;
        let (mut rng, mut nth) = (fastrand::Rng::with_seed(seed), CALLS_OF_A_LOAD);
        let faults = ["die", "restart", "interrupt"].repeat(100).into_iter().map(|fault| {
            nth += rng.u64(1..50);
            format!("any#{nth}={fault},")
        });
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
    });
}

#[test]
fn a_death_while_ops_are_looked_up_loses_none_of_them() {
    on_each(&FLAVOURS, |board| {
        let runtime = board.start("any#50=die");
        let is_as_usual = |&op| runtime.target().has(op) == hexbridge::Target::default().has(op);
        assert!(hexbridge::graph::Op::ALL.iter().all(is_as_usual));
        assert_eq!(board.count("lost"), 1);
    });
}

#[test]
fn retries_are_bounded_and_leave_the_state_as_it_was() {
    on_each(&[Flavour::Domains], |board| {
        let model = running_sum();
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
    on_each(&[Flavour::Aosp], |board| {
        let model = running_sum();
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
fn a_loop_keeps_the_runs_own_deadline_on_the_cpu() {
    on_each(&[Flavour::Aosp], |board| {
        let (model, runtime) = (rotating_loop().model(), board.start("execute_new#1=fail"));
        let options = hexagon().cpu_fallback(true).max_iterations(u64::MAX);
        let mut session = open(&model, &runtime, &options).unwrap();
        let inputs = [&i32::MAX.to_ne_bytes()[..], &[0; 32]];
        let deadline = std::time::Duration::from_millis(200);
        let error = session.run_into_within(&inputs, &mut [[0; 32]], deadline).unwrap_err();
        assert!(error.to_string().contains("loops and branches did not end"), "{error}");
    });
}

#[test]
fn a_failure_in_the_middle_of_a_loop_repeats_the_whole_run_on_the_cpu() {
    on_each(&[Flavour::Aosp], |board| {
        let (model, runtime) = (rotating_loop().model(), board.start("execute_new#5=fail"));
        let mut session = open(&model, &runtime, &hexagon().cpu_fallback(true)).unwrap();
        let (count, codes) = (3_i32.to_ne_bytes(), Vec::from_iter(0..32_u8));
        for on_dsp in [true, false, true] {
            let mut output = [[0; 32]];
            session.run_into(&[&count[..], &codes], &mut output).unwrap();
            assert_eq!(output[0], std::array::from_fn(|at| (at as u8 + 3) % 32));
            assert_eq!(
                session.compiled().plan_of_last_run().partitions().len(),
                usize::from(on_dsp)
            );
        }
    });
}

#[test]
fn a_dsp_that_stays_down_is_an_error_until_it_is_back() {
    on_each(&[Flavour::Domains], |board| {
        let model = convolution(8);
        let mut session = open(&model, &board.start("execute_new=restart"), &hexagon()).unwrap();
        set("MOCK_OPEN_STATUS", "104");
        assert!(matches!(run(&mut session, 0), Err(Error::Runtime(RuntimeError::Unreachable(_)))));
        let opens = || board.journal().iter().filter(|line| line.starts_with("open")).count();
        assert!(opens() > 2);
        assert!(run(&mut session, 0).is_err());
        assert_eq!(opens(), 1, "only the first call waits for the restart");
        set("MOCK_OPEN_STATUS", "0");
        assert_works(&mut session);
    });
}

#[test]
fn a_transport_failure_in_prepare_is_no_refusal_of_the_graph() {
    on_each(&[Flavour::Tflite], |board| {
        // Here the DSP process cannot be replaced, so giving it up would be for good.
        set("MOCK_OLD_FASTRPC", "1");
        let (runtime, model) = (board.start(""), convolution(8));
        for (status, is_retried) in [(2, false), (12, true), (14, false), (78, false), (512, true)]
        {
            set("MOCK_NEXT_PREPARE", status.to_string());
            assert_eq!(open(&model, &runtime, &hexagon()).is_ok(), is_retried, "status {status}");
            assert_works(&mut open(&model, &runtime, &hexagon()).unwrap());
        }
    });
}

#[test]
fn a_graph_whose_rebuild_met_a_transport_failure_is_sent_again() {
    on_each(&[Flavour::Domains], |board| {
        let mut session =
            open(&convolution(8), &board.start("execute_new=die"), &hexagon()).unwrap();
        set("MOCK_NEXT_PREPARE", "2");
        let error = run(&mut session, 0).unwrap_err().to_string();
        assert!(
            error.contains("prepare failed with status 2 (the host is out of memory)"),
            "{error}"
        );
        assert_works(&mut session);
    });
}

#[test]
fn a_death_is_survived_whatever_status_fastrpc_gives_for_it() {
    on_each(&[MACE], |board| {
        let runtime = board.start("execute_new#1=die,execute_new#3=die,execute_new#5=die");
        let mut session = open(&convolution(8), &runtime, &hexagon()).unwrap();
        for status in ["12", "114", "512"] {
            set("MOCK_DEATH_STATUS", status);
            assert_works(&mut session);
            assert_eq!(board.count("lost"), 1);
        }
    });
}

#[test]
fn a_hung_execution_times_out_and_nothing_else_hangs_on_it() {
    on_each(&[Flavour::Domains], |board| {
        let model = running_sum();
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
    on_each(&[Flavour::Domains], |board| {
        let model = running_sum();
        let runtime = board.start("prepare#2=hang:1500,execute_new#2=hang:1500");
        let (mut unlimited, mut expected) =
            (open(&model, &runtime, &hexagon()).unwrap(), reference(&model));
        let error = open(&model, &runtime, &hexagon().prepare_deadline(Duration::from_millis(300)))
            .unwrap_err();
        assert!(matches!(error, Error::Timeout(timeout) if timeout.action == "prepare"));
        assert_eq!(run(&mut unlimited, 1).unwrap(), run(&mut expected, 1).unwrap());

        let mut late = open(&model, &runtime, &short_deadline()).unwrap();
        assert!(matches!(run(&mut late, 0), Err(Error::Timeout(_))));
        drop(late);
        assert_eq!(run(&mut unlimited, 2).unwrap(), run(&mut expected, 2).unwrap());
        drop((unlimited, runtime));
        assert_eq!(board.journal().last().unwrap(), "end session");
    });
}
