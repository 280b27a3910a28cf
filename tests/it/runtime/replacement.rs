//! Replacing a DSP process, with libraries that open one handle and keep it.

use hexbridge::{Device, Error, Place, Runtime, RuntimeError, Session};

use super::mocks::{Board, DIRECT, FLAVOURS, Flavour, MACE, on_each, set};
use super::{assert_works, convolution, hexagon, open, run};
use crate::support::models::{places, session_on};

/// Those whose skel keeps its lock after a failed prepare.
const LOCKING: [Flavour; 5] =
    [Flavour::Tflite, MACE, Flavour::Domains, Flavour::Plain, Flavour::Direct];

fn session(runtime: &Runtime) -> Session {
    open(&convolution(8), runtime, &hexagon()).unwrap()
}

fn fail_a_prepare(runtime: &Runtime) {
    set("MOCK_NEXT_PREPARE", "-1");
    let error = open(&convolution(4), runtime, &hexagon()).unwrap_err().to_string();
    assert_eq!(error, "hexagon_nn_prepare failed with status -1: refused on request");
}

fn survives_a_death_and_a_failed_prepare(board: &Board) {
    let runtime = board.start("execute_new=die");
    let mut session = session(&runtime);
    assert_works(&mut session);
    assert_eq!(board.count("lost"), 1);
    fail_a_prepare(&runtime);
    assert_works(&mut session);
    board.journal();
}

#[test]
fn the_session_is_closed_where_fastrpc_can_do_that() {
    on_each(&FLAVOURS, |board| {
        let _fastrpc = board.hold("libcdsprpc.so");
        survives_a_death_and_a_failed_prepare(board);
    });
}

#[test]
fn unloading_ends_the_session_of_an_old_fastrpc() {
    on_each(
        &[&[Flavour::Aosp, MACE, Flavour::Domains, Flavour::Plain][..], &DIRECT].concat(),
        |board| {
            set("MOCK_OLD_FASTRPC", "1");
            survives_a_death_and_a_failed_prepare(board);
        },
    );
}

#[test]
fn closing_our_own_handle_ends_the_session_of_an_old_fastrpc_that_stays_loaded() {
    on_each(&[Flavour::Domains, Flavour::Direct], |board| {
        set("MOCK_OLD_FASTRPC", "1");
        let _fastrpc = board.hold("libcdsprpc.so");
        survives_a_death_and_a_failed_prepare(board);
    });
}

#[test]
fn tflite_on_the_audio_dsp_never_gets_the_other_fastrpc_loaded() {
    on_each(&[Flavour::Tflite], |board| {
        board.add_fastrpc("libadsprpc.so");
        board.write("sys/devices/soc0/soc_id", "319");
        set("MOCK_FASTRPC", "libadsprpc.so");
        // TFLite's library goes by the chip, whatever the user asks for.
        set("HEXAGON_STUB_FAULTS", "execute_new#2=die");
        let runtime = Runtime::find(&board.search().domain(hexbridge::Domain::Cdsp)).unwrap();
        assert_works(&mut session(&runtime));
        assert_eq!(board.count("request close 0"), 1);
    });
}

#[test]
fn a_process_that_was_blocked_is_replaced_for_the_next_load_too() {
    on_each(&LOCKING, |board| {
        fail_a_prepare(&board.start(""));
        assert_works(&mut session(&Runtime::find(&board.search()).unwrap()));
        board.journal();
    });
}

#[test]
fn a_skel_whose_ids_are_addresses_keeps_its_process_after_a_failed_prepare() {
    on_each(&[Flavour::Aosp, Flavour::Mace(10), Flavour::Mace(11)], |board| {
        let runtime = board.start("");
        let mut earlier = session(&runtime);
        fail_a_prepare(&runtime);
        assert_works(&mut earlier);
        assert_works(&mut session(&runtime));
        assert_eq!(board.count("end session"), 0);
    });
}

#[test]
fn a_session_that_something_else_closes_is_opened_again() {
    type Control = extern "C" fn(u32, &i32, u32) -> i32;
    on_each(&FLAVOURS, |board| {
        let (mut first, fastrpc) = (session(&board.start("")), board.hold("libcdsprpc.so"));
        // SAFETY: the mock's function has this type.
        let control = unsafe { fastrpc.get::<Control>(b"remote_session_control") }.unwrap();
        assert_eq!(control(7, &3, 4), 0);
        assert_works(&mut first);
        assert_eq!(board.count("prepare"), 2);
        // The same while nobody uses the runtime.
        drop(first);
        assert_eq!(control(7, &3, 4), 0);
        assert_works(&mut session(&Runtime::find(&board.search()).unwrap()));
        board.journal();
    });
}

#[test]
fn a_blocked_process_that_cannot_be_replaced_is_never_used_again() {
    on_each(&[Flavour::Tflite], |board| {
        set("MOCK_OLD_FASTRPC", "1");
        let (runtime, model) = (board.start(""), convolution(8));
        let with_fallback = hexagon().cpu_fallback(true);
        let mut sessions = [session(&runtime), open(&model, &runtime, &with_fallback).unwrap()];
        fail_a_prepare(&runtime);
        board.journal();

        let is_blocked = |error| matches!(error, Error::Runtime(RuntimeError::Blocked));
        assert!(is_blocked(run(&mut sessions[0], 0).unwrap_err()));
        let expected = run(&mut session_on(&model, Device::Cpu), 0).unwrap();
        assert_eq!(run(&mut sessions[1], 0).unwrap(), expected);
        drop((sessions, runtime));
        let reloaded = Runtime::find(&board.search()).unwrap();
        assert!(is_blocked(open(&model, &reloaded, &hexagon()).unwrap_err()));
        let on_cpu = open(&model, &reloaded, &with_fallback).unwrap();
        let plan = on_cpu.compiled().plan();
        assert_eq!(places(plan), [Place::Cpu]);
        assert!(plan.operations()[0].reason().unwrap().contains("restart the program"));
        assert!(
            !board.journal().iter().any(|line| line == "prepare" || line.starts_with("execute"))
        );
    });
}

fn assert_only_a_restart_helps(board: &Board) {
    let mut session = session(&board.start("execute_new=die"));
    let error = run(&mut session, 0).unwrap_err().to_string();
    assert!(error.ends_with("restart the program"), "{error}");
    board.journal();
    assert_eq!(run(&mut session, 0).unwrap_err().to_string(), error);
    assert_eq!(board.journal(), [""; 0], "a later run does not try again");
    drop(session);
    let error = Runtime::find(&board.search()).unwrap_err().to_string();
    assert!(error.contains("Restart the program"), "{error}");
}

#[test]
fn a_dead_session_that_cannot_be_closed_needs_a_restart_of_the_program() {
    on_each(&[Flavour::Tflite, Flavour::DirectOld], |board| {
        set("MOCK_OLD_FASTRPC", "1");
        let _fastrpc = (board.flavour != Flavour::Tflite).then(|| board.hold("libcdsprpc.so"));
        assert_only_a_restart_helps(board);
    });
}

#[test]
fn a_library_that_cannot_be_unloaded_needs_a_restart_of_the_program() {
    on_each(&[MACE], |board| {
        let _library = board.hold(board.library());
        assert_only_a_restart_helps(board);
    });
}
