//! Starts that seem to succeed and do not, and the choice between a signed and an unsigned process.

use hexbridge::{Error, Runtime};

use super::mocks::{Board, FLAVOURS, Flavour, MACE, on_each, set};
use super::{assert_works, convolution, hexagon, open};

#[test]
fn a_skel_that_does_not_load_is_an_error_until_it_does() {
    on_each(&FLAVOURS, |board| {
        set("MOCK_OPEN_STATUS", "0x80000406");
        for is_old in ["0", "1"] {
            set("MOCK_OLD_FASTRPC", is_old);
            assert!(matches!(Runtime::find(&board.search()), Err(Error::Load(_))));
        }
        set("MOCK_OPEN_STATUS", "0");
        assert_works(&mut open(&convolution(8), &board.start(""), &hexagon()).unwrap());
        board.journal();
    });
}

fn falls_back_on_a_signed_process(board: &Board) {
    set("MOCK_SIGNED_ONLY", "1");
    set("HEXAGON_STUB_FAULTS", "execute_new#2=die");
    let runtime = Runtime::find(&board.search().unsigned(true)).unwrap();
    assert_works(&mut open(&convolution(8), &runtime, &hexagon()).unwrap());
    let journal = board.journal();
    let sessions = journal.iter().filter_map(|line| line.strip_suffix("signed session"));
    assert_eq!(Vec::from_iter(sessions), ["un", "", ""], "a restart remembers what worked");
}

#[test]
fn a_signed_process_is_tried_if_an_unsigned_one_does_not_open() {
    on_each(&FLAVOURS, |board| {
        // The request for an unsigned process lasts as long as FastRPC is loaded.
        let _fastrpc = board.hold("libcdsprpc.so");
        falls_back_on_a_signed_process(board);
    });
}

#[test]
fn an_old_fastrpc_gets_a_signed_process_by_being_unloaded() {
    on_each(&[MACE, Flavour::Domains], |board| {
        set("MOCK_OLD_FASTRPC", "1");
        falls_back_on_a_signed_process(board);
    });
}

#[test]
fn one_way_to_look_up_ops_is_enough() {
    on_each(&[Flavour::Plain], |board| {
        board.hide_function("op_id_to_name");
        assert_works(&mut open(&convolution(8), &board.start(""), &hexagon()).unwrap());
    });
}
