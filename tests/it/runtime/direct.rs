//! The flavour with no host library: which skels it refuses, and which file it takes the table from.

use hexbridge::graph::{Graph, Output};
use hexbridge::{Cause, Error, Runtime, Search};

use super::mocks::{Board, DIRECT, Flavour, SKEL, on_each, set};
use super::skel_file::{IN, LONG, Method, SkelFile, Type};
use super::{assert_works, convolution, hexagon, open};

/// The recent skel, after a change to its methods. `prepare` is at the given place.
fn changed(change: impl FnOnce(&mut Vec<Method>, usize)) -> Vec<u8> {
    let mut skel = SkelFile::recent();
    let prepare = skel.methods.iter().position(|method| method.0 == "prepare").unwrap();
    change(&mut skel.methods, prepare);
    skel.bytes()
}

/// Another release, in which `teardown` has the number of `prepare`.
fn renumbered() -> Vec<u8> {
    changed(|methods, prepare| methods.swap(prepare, prepare + 1))
}

#[track_caller]
fn assert_refused(board: &Board, search: &Search, cause: Cause, words: &str) {
    board.journal();
    let Err(Error::Load(error)) = Runtime::find(search) else { panic!("{words:?} is accepted") };
    assert!(error.cause == cause && error.detail.contains(words), "{error} lacks {words:?}");
    assert_eq!(board.journal(), [""; 0], "FastRPC is asked nothing");
}

#[track_caller]
fn assert_runs(board: &Board, search: &Search) {
    assert_works(&mut open(&convolution(8), &Runtime::find(search).unwrap(), &hexagon()).unwrap());
    assert_eq!(board.count("execute shared"), 2, "the probe and the model");
}

#[test]
fn a_table_that_is_not_understood_gets_a_named_cause_and_no_call() {
    on_each(&[Flavour::Direct], |board| {
        let whole = SkelFile::recent().bytes();
        let nested = (0..9).fold(LONG, |item, _| Type::Sequence(Box::new(item)));
        for (bytes, words) in [
            (whole[..whole.len() / 2].to_vec(), "is cut short"),
            (whole[..30].to_vec(), "is cut short"),
            ([&whole[..], &vec![0; 64 << 20]].concat(), "larger than the limit of 64 MiB"),
            (
                SkelFile { interface: "calculator", ..SkelFile::recent() }.bytes(),
                "another interface",
            ),
            (changed(|methods, at| drop(methods.remove(at))), "lacks the method prepare"),
            (changed(|methods, at| methods.push(methods[at].clone())), "prepare twice"),
            (
                changed(|methods, at| methods[at].1.push((IN, Type::Primitive(8)))),
                "has the method prepare(in word, in 8 bytes); expected prepare(in word)",
            ),
            (changed(|methods, at| methods[at].1[0].0 = 3), "prepare(rout word)"),
            (changed(|methods, at| methods[at].1[0].1 = nested), "<type 0x9>"),
        ] {
            board.write(SKEL, bytes);
            assert_refused(board, &board.search(), Cause::BadSkel, words);
        }
        board.write(SKEL, whole);
        assert_runs(board, &board.search());
    });
}

#[test]
fn a_skel_cut_anywhere_in_what_the_dsp_loads_is_cut_short() {
    let whole = SkelFile::old().bytes();
    let loaded = whole.windows(10).position(|text| text == b"\nmock skel").unwrap();
    assert_eq!(Runtime::fault_of_skel(&whole[..loaded]), None);
    for len in 0..loaded {
        assert_eq!(Runtime::fault_of_skel(&whole[..len]).unwrap(), "is cut short", "{len} bytes");
    }
}

#[test]
fn the_named_skel_is_the_one_that_the_dsp_loads() {
    on_each(&[Flavour::Direct], |board| {
        // The system has one of the same name, and the user's path leads to that.
        set("ADSP_LIBRARY_PATH", board.library().parent().unwrap());
        let own = board.write("own/libhexagon_nn_skel.so", renumbered());
        let with_threads = Search::default().root(board.path("")).library(&own);
        assert_refused(board, &with_threads, Cause::NoSkel, "in its place");
        assert_runs(board, &board.search().library(&own));
        assert_runs(board, &with_threads);

        let odd = board.write("own/a&b.so", renumbered());
        assert_refused(board, &board.search().library(odd), Cause::BadSetting, "no URI can name");
        let renamed = board.write("own/old.so", SkelFile::old().bytes());
        assert_refused(
            board,
            &board.search().library(renamed),
            Cause::BadSkel,
            "only under the name",
        );
    });
}

#[test]
fn files_that_fastrpc_chooses_between_by_its_version_must_agree() {
    on_each(&[Flavour::Direct], |board| {
        let nested = SKEL.replace("adsp/", "adsp/cdsp/");
        board.write(&nested, renumbered());
        assert_refused(board, &board.search(), Cause::BadSkel, "number their methods differently");
        board.write(&nested, SkelFile::recent().bytes());
        // No FastRPC gets as far as a later folder.
        board.write("usr/lib/dsp/libhexagon_nn_skel.so", renumbered());
        assert_runs(board, &board.search());
        // Unless it is left to its own folders, whose order we do not know.
        set("ADSP_LIBRARY_PATH", "/elsewhere");
        board.write("dev/fastrpc-cdsp", "");
        let found = Search::default().root(board.path(""));
        assert_refused(board, &found, Cause::BadSkel, "usr/lib/dsp");
        // Its configuration may add a board's folder to those.
        board.write("usr/lib/dsp/libhexagon_nn_skel.so", SkelFile::recent().bytes());
        board.write("usr/share/qcom/sm8250/maker/rb5/dsp/libhexagon_nn_skel.so", renumbered());
        assert_refused(board, &found, Cause::BadSkel, "maker/rb5");
    });
}

#[test]
fn a_skel_that_is_replaced_is_read_again_for_the_next_process() {
    on_each(&[Flavour::Direct], |board| {
        let mut session =
            open(&convolution(8), &board.start("execute_new=die"), &hexagon()).unwrap();
        board.write(SKEL, renumbered());
        assert_works(&mut session);
        assert_eq!(board.count("lost"), 1);
    });
}

#[test]
fn a_skel_is_looked_for_again_for_the_next_process() {
    on_each(&[Flavour::Direct], |board| {
        let mut session =
            open(&convolution(8), &board.start("execute_new=die"), &hexagon()).unwrap();
        let other = board.write("other/libhexagon_nn_skel.so", renumbered());
        set("ADSP_LIBRARY_PATH", other.parent().unwrap());
        assert_works(&mut session);
        assert_eq!(board.count("lost"), 1);
    });
}

#[test]
fn a_call_carries_as_many_tensors_as_fastrpc_can_count() {
    on_each(&DIRECT, |board| {
        let mut graph = Graph::new();
        let shapes: Vec<_> = (1..=252).map(|depth| Output::new([1, 1, 1, depth], 1)).collect();
        let input = graph.input(&shapes);
        let sources = || (0..254).map(|index| index % 252);
        graph.output(&Vec::from_iter(sources().map(|index| input.output(index as _))));
        let inputs: Vec<_> = (1..=252).map(|depth| vec![depth as u8; depth]).collect();
        let prepared = board.start("").prepare(&graph).unwrap();
        let outputs = prepared.execute(&Vec::from_iter(inputs.iter().map(Vec::as_slice))).unwrap();
        assert_eq!(outputs, Vec::from_iter(sources().map(|index| inputs[index].clone())));
    });
}
