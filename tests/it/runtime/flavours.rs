//! Each flavour's order of calls, its ops, its memory and its votes.

use hexbridge::graph::Op;
use hexbridge::{Cause, Chip, Domain, Error, Model, Place, Power, Runtime, Search, SoftmaxOptions};

use super::mocks::{Board, DIRECT, FLAVOURS, Flavour, on_each, set};
use super::{assert_works, convolution, hexagon, image, open, run};
use crate::c_clients::program;
use crate::support::models::{model_of, noise, places, q};
use crate::support::tflite::colour_classifier;

const URI: &str = "?hexagon_nn_domains_skel_handle_invoke&_modver=1.0&_dom=";

fn add_and_softmax() -> Model {
    model_of(image(), |b, x| {
        let doubled = b.add(x, x, q(0.2, 128)).unwrap();
        b.softmax(doubled, SoftmaxOptions::default(), q(1.0 / 256.0, 0)).unwrap()
    })
}

/// What the mocks see from a load to the last drop, with one model and one run.
fn expected_order(flavour: Flavour) -> String {
    let (vote, no_vote) = ("set_powersave_level 0", "set_powersave_level 2147483647");
    let unsigned = "load, request unsigned 3";
    let probe = "unsigned session, config, version, init, teardown";
    let model =
        |vote, no_vote| format!("init, {vote}, prepare, execute shared, teardown, {no_vote}");
    let (by_level, by_corner) = (model(vote, no_vote), model("set_clocks 1 held", "remove_clocks"));
    let (graph, debug) = ("init, set_debug_level", format!("set_debug_level, {vote}"));
    match flavour {
        Flavour::Aosp => format!(
            "load, signed session, version, config, boost, {graph}, teardown, {}, slow",
            model(&debug, no_vote)
        ),
        Flavour::Tflite => format!(
            "load, global_init, signed session, version, config, {graph}, teardown, \
             config, {}, global_teardown",
            model(&debug, no_vote)
        ),
        Flavour::Mace(..=11) | Flavour::Plain => format!("{unsigned}, {probe}, {by_level}"),
        Flavour::Mace(13) => {
            format!("{unsigned}, controller_init, {probe}, {by_corner}, controller_deinit")
        }
        Flavour::Mace(_) => format!("{unsigned}, {probe}, {by_corner}"),
        Flavour::Domains => format!(
            "{unsigned}, open file:///libhexagon_nn_skel.so{URI}cdsp, {probe}, {by_level}, \
             close, end session"
        ),
        Flavour::Direct => expected_order(Flavour::Domains).replace("load, ", ""),
        Flavour::DirectOld => {
            format!("request unsigned 3, open hexagon_nn, {probe}, {by_level}, close")
        }
    }
}

#[test]
fn each_flavour_is_started_used_and_shut_down_in_its_own_order() {
    on_each(&[&FLAVOURS[..], &[10, 11, 12, 13].map(Flavour::Mace)].concat(), |board| {
        let (runtime, model) = (board.start(""), convolution(8));
        assert!(!runtime.is_simulator());
        // A second load, by another name, joins the first; and the runtimes go before the session.
        std::os::unix::fs::symlink(board.library(), board.path("link.so")).unwrap();
        let again = Runtime::find(&board.search().library(board.path("link.so"))).unwrap();
        let mut session = open(&model, &again, &hexagon()).unwrap();
        drop((runtime, again));
        assert_works(&mut session);
        drop(session);
        assert_eq!(board.journal().join(", "), expected_order(board.flavour));

        let mut later = open(&model, &Runtime::find(&board.search()).unwrap(), &hexagon()).unwrap();
        assert_works(&mut later);
        assert_eq!(later.dsp_cycles().is_some(), board.flavour != Flavour::Tflite);
        drop(later);
        assert_eq!(board.count("prepare"), 2, "the probe and the model");
    });
}

#[test]
fn counters_are_read_in_the_layout_of_each_release() {
    on_each(
        &[&[Flavour::Tflite, Flavour::Domains][..], &DIRECT, &[10, 11, 12].map(Flavour::Mace)]
            .concat(),
        |board| {
            let mut session = open(&add_and_softmax(), &board.start(""), &hexagon()).unwrap();
            let costs = session.profile(&[noise(&image(), 0).view()]).unwrap();
            assert_eq!(costs.len(), 2);
            for cost in costs {
                assert!(!cost.host_time.is_zero());
                let are_whole_nodes =
                    cost.dsp_cycles.map(|cycles| cycles.is_multiple_of(1_000_000));
                assert_eq!(are_whole_nodes, (board.flavour != Flavour::Tflite).then_some(true));
            }
        },
    );
}

#[test]
fn a_plan_does_without_a_node_that_the_runtime_lacks() {
    on_each(&[Flavour::Tflite, Flavour::Domains], |board| {
        set("MOCK_LACKS", "QuantizedSoftmax_8");
        let runtime = board.start("");
        let absent = Op::ALL
            .iter()
            .filter(|&&op| runtime.target().has(op) != hexbridge::Target::default().has(op));
        assert_eq!(absent.collect::<Vec<_>>(), [&Op::QuantizedSoftmax_8]);
        let mut session = open(&add_and_softmax(), &runtime, &hexagon()).unwrap();
        assert_eq!(places(session.compiled().plan()), [Place::Hexagon; 2]);
        run(&mut session, 0).unwrap();
        assert_eq!(board.count("prepare"), 1);
    });
}

#[test]
fn the_chip_is_found_by_its_arithmetic() {
    let flavours = [Flavour::Plain, Flavour::Domains, Flavour::Tflite];
    on_each(&flavours, |board| {
        let chip =
            Chip::ALL[flavours.iter().position(|&flavour| flavour == board.flavour).unwrap()];
        set("HEXAGON_STUB_CHIP", chip.to_string());
        // The user's word does not decide, since a V60 skel runs on all three.
        let runtime = Runtime::find(&board.search().chip(Chip::V65)).unwrap();
        assert_eq!(runtime.target().chip(), Some(chip));
    });
}

#[test]
fn after_a_failed_probe_plans_are_for_every_chip() {
    on_each(&[Flavour::Domains], |board| {
        set("HEXAGON_STUB_FAULTS", "execute_new=fail");
        let runtime = Runtime::find(&board.search()).unwrap();
        assert_eq!(runtime.target().chip(), None);
        assert_works(&mut open(&convolution(8), &runtime, &hexagon()).unwrap());
    });
}

#[test]
fn the_fastest_vote_holds_until_its_model_goes() {
    on_each(&[Flavour::Domains], |board| {
        let runtime = board.start("");
        let voter = |power| open(&convolution(8), &runtime, &hexagon().power(power)).unwrap();
        let [silent, frugal, fast, middling] =
            [Power::System, Power::Svs, Power::NominalPlus, Power::Nominal].map(voter);
        drop((fast, middling, frugal));
        let journal = board.journal();
        let votes = journal.iter().filter_map(|line| line.strip_prefix("set_powersave_level "));
        assert_eq!(votes.collect::<Vec<_>>(), ["204", "51", "102", "204", "2147483647"]);
        drop(silent);
    });
}

#[test]
fn ordinary_memory_serves_when_rpcmem_has_none() {
    on_each(&[Flavour::Domains], |board| {
        set("MOCK_NO_RPCMEM", "1");
        let model = convolution(8);
        let mut session = open(&model, &board.start(""), &hexagon()).unwrap();
        assert_works(&mut session);
        assert_eq!(board.count("execute"), 1);
    });
}

#[test]
fn the_chip_and_the_overrides_choose_the_skel_the_domain_and_the_process() {
    on_each(&[Flavour::Domains], |board| {
        for name in ["skel", "skel_v65", "skel_v66"] {
            board.write(&format!("vendor/lib/rfsa/adsp/libhexagon_nn_{name}.so"), "");
        }
        let found = || Search::default().root(board.path(""));
        let uri = |skel: &str, domain: &str, signing: &str| {
            format!("open file:///libhexagon_nn_{skel}.so{URI}{domain}, {signing} session")
        };
        let cases = [
            (319, found(), uri("skel", "adsp", "signed")),
            (317, found(), uri("skel", "cdsp", "signed")),
            (321, found(), uri("skel_v65", "cdsp", "signed")),
            (339, found(), uri("skel_v66", "cdsp", "unsigned")),
            (455, found(), uri("skel_v66", "cdsp", "unsigned")),
            (9999, found(), uri("skel_v66", "cdsp", "unsigned")),
            (455, found().unsigned(false), uri("skel_v66", "cdsp", "signed")),
            (455, found().domain(Domain::Adsp), uri("skel_v66", "adsp", "signed")),
            (319, found().unsigned(true), uri("skel", "adsp", "unsigned")),
            (439, found().skel("libhexagon_nn_own.so"), uri("own", "cdsp", "signed")),
            (321, found().uri("file:///own.so?e"), "open file:///own.so?e, signed session".into()),
        ];
        for (id, search, expected) in cases {
            board.write("sys/devices/soc0/soc_id", format!("{id}\n"));
            assert!(!Runtime::find(&search).unwrap().is_simulator());
            let journal = board.journal().join(", ");
            assert!(journal.contains(&expected), "SoC {id}: {journal}");
        }
    });
}

#[test]
fn the_skel_path_keeps_what_the_user_has_set() {
    on_each(&[Flavour::Tflite], |board| {
        let path_after = |search: Search| {
            Runtime::find(&search).unwrap();
            std::env::var("ADSP_LIBRARY_PATH").unwrap()
        };
        let beside = board.path("usr/lib").display().to_string();
        assert!(path_after(board.search()).starts_with(&format!("{beside};")));
        set("ADSP_LIBRARY_PATH", "/one;/two");
        assert_eq!(path_after(board.search()), "/one;/two");
        for _ in 0..2 {
            assert_eq!(path_after(board.search().skel_dir("/mine")), "/mine;/one;/two");
        }
    });
}

#[test]
fn a_program_with_threads_keeps_its_environment() {
    on_each(&[Flavour::Domains], |board| {
        // The test harness has a thread of its own.
        Runtime::find(&Search::default().root(board.path("")).library(board.library())).unwrap();
        assert_eq!(std::env::var_os("ADSP_LIBRARY_PATH"), None);
    });
}

#[test]
fn a_program_with_one_thread_gets_the_skel_path_set() {
    // This mock's journal has an error if the variable is not set when it starts.
    let board = Board::with(Flavour::Tflite);
    let model = board.write("model.tflite", colour_classifier().bytes());
    let mut client = board.command(program("options"));
    assert!(client.args(["api", "deadline", "600000"]).arg(model).status().unwrap().success());
    assert_eq!(board.count("global_init"), 1);
}

#[test]
fn a_board_with_a_dsp_and_no_library_never_gets_the_simulator() {
    for device in ["dev/fastrpc-cdsp", "dev/fastrpc-adsp-secure", "dev/adsprpc-smd"] {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("dev")).unwrap();
        std::fs::write(root.path().join(device), "").unwrap();
        let search = Search::default().root(root.path());
        let Err(Error::Load(error)) = Runtime::find(&search) else { panic!("{device}") };
        assert!(error.cause == Cause::NoLibrary && error.detail.contains(device), "{error}");

        let options = hexagon().cpu_fallback(true);
        let runtime = Runtime::find_with(&search, &options).unwrap();
        let session = open(&convolution(8), &runtime, &options).unwrap();
        assert_eq!(places(session.compiled().plan()), [Place::Cpu]);
    }
}

#[test]
fn a_host_without_a_library_gets_the_simulator() {
    let empty = tempfile::tempdir().unwrap();
    assert!(Runtime::find(&Search::default().root(empty.path())).unwrap().is_simulator());
}
