//! Each flavour's order of calls, its ops, its memory and its votes.

use hexbridge::graph::Op;
use hexbridge::{Domain, Place, Power, Runtime, Search, SoftmaxOptions};

use super::mocks::{Board, FLAVOURS, Flavour, in_own_process, set};
use super::{convolution, hexagon, image, open, reference, run};
use crate::support::models::{model_of, noise, places, q};

const URI: &str = "?hexagon_nn_domains_skel_handle_invoke&_modver=1.0&_dom=";

#[test]
fn each_flavour_is_started_used_and_shut_down_in_its_own_order() {
    in_own_process(|| {
        let open_line = format!("open file:///libhexagon_nn_skel.so{URI}cdsp");
        let orders = [
            "load, version, config, boost 100, init, set_debug_level, teardown, \
             init, set_debug_level, set_powersave_level 0, prepare, execute, \
             teardown, set_powersave_level 2147483647, slow",
            "global_init, version, config, init, set_debug_level, teardown, \
             config, init, set_debug_level, set_powersave_level 0, prepare, execute, \
             teardown, set_powersave_level 2147483647, global_teardown",
            "request_unsigned_pd, config, version, init, teardown, \
             init, set_clocks 1, prepare, execute shared, teardown, remove_clocks",
            &format!(
                "unsigned 3, {open_line}, config, version, init, teardown, \
                 init, set_powersave_level 0, prepare, execute shared, \
                 teardown, set_powersave_level 2147483647, close"
            ),
        ];
        let model = convolution(8);
        for (flavour, order) in FLAVOURS.into_iter().zip(orders) {
            let board = Board::with(flavour);
            let runtime = board.start("");
            assert!(!runtime.is_simulator());
            // A second load, by another name, joins the first; and the runtimes go before the session.
            std::os::unix::fs::symlink(&board.library, board.path("link.so")).unwrap();
            let again = Runtime::find(&board.search().library(board.path("link.so"))).unwrap();
            let mut session = open(&model, &again, &hexagon()).unwrap();
            drop((runtime, again));
            assert_eq!(run(&mut session, 1).unwrap(), run(&mut reference(&model), 1).unwrap());
            drop(session);
            assert_eq!(board.journal().join(", "), order);

            let mut later =
                open(&model, &Runtime::find(&board.search()).unwrap(), &hexagon()).unwrap();
            assert_eq!(run(&mut later, 2).unwrap(), run(&mut reference(&model), 2).unwrap());
            assert_eq!(later.dsp_cycles().is_some(), flavour != Flavour::Tflite);
            assert!(!later.profile(&[noise(&image(), 0).view()]).unwrap()[0].host_time.is_zero());
            drop(later);
            assert_eq!(board.count("prepare"), 1);
        }
    });
}

#[test]
fn a_runtime_that_lacks_a_node_loses_only_the_operations_that_need_it() {
    in_own_process(|| {
        set("MOCK_LACKS", "QuantizedSoftmax_8");
        let model = model_of(image(), |b, x| {
            let doubled = b.add(x, x, q(0.2, 128)).unwrap();
            b.softmax(doubled, SoftmaxOptions::default(), q(1.0 / 256.0, 0)).unwrap()
        });
        for flavour in [Flavour::Tflite, Flavour::Domains] {
            let board = Board::with(flavour);
            let runtime = board.start("");
            let absent = Op::ALL.iter().filter(|&&op| !runtime.target().has(op));
            assert_eq!(absent.collect::<Vec<_>>(), [&Op::QuantizedSoftmax_8]);
            let mut session = open(&model, &runtime, &hexagon()).unwrap();
            assert_eq!(places(session.compiled().plan()), [Place::Hexagon, Place::Cpu]);
            run(&mut session, 0).unwrap();
            assert_eq!(board.count("prepare"), 1);
        }
    });
}

#[test]
fn the_fastest_vote_holds_until_its_model_goes() {
    in_own_process(|| {
        let board = Board::with(Flavour::Domains);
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
    in_own_process(|| {
        set("MOCK_NO_RPCMEM", "1");
        let (board, model) = (Board::with(Flavour::Domains), convolution(8));
        let mut session = open(&model, &board.start(""), &hexagon()).unwrap();
        assert_eq!(run(&mut session, 0).unwrap(), run(&mut reference(&model), 0).unwrap());
        assert_eq!(board.count("execute"), 1);
    });
}

#[test]
fn the_chip_and_the_overrides_choose_the_skel_the_domain_and_the_process() {
    in_own_process(|| {
        let board = Board::with(Flavour::Domains);
        board.next_process("");
        for name in ["skel", "skel_v65", "skel_v66"] {
            board.write(&format!("vendor/lib/rfsa/adsp/libhexagon_nn_{name}.so"), "");
        }
        let found = || Search::default().root(board.path(""));
        let uri =
            |skel: &str, domain: &str| format!("open file:///libhexagon_nn_{skel}.so{URI}{domain}");
        let cases = [
            (319, found(), uri("skel", "adsp")),
            (317, found(), uri("skel", "cdsp")),
            (321, found(), uri("skel_v65", "cdsp")),
            (339, found(), uri("skel_v66", "cdsp")),
            (455, found(), format!("unsigned 3, {}", uri("skel_v66", "cdsp"))),
            (9999, found(), format!("unsigned 3, {}", uri("skel_v66", "cdsp"))),
            (455, found().unsigned(false), uri("skel_v66", "cdsp")),
            (455, found().domain(Domain::Adsp), uri("skel_v66", "adsp")),
            (319, found().unsigned(true), format!("unsigned 0, {}", uri("skel", "adsp"))),
            (439, found().skel("libhexagon_nn_own.so"), uri("own", "cdsp")),
            (321, found().uri("file:///own.so?entry"), "open file:///own.so?entry".to_owned()),
        ];
        for (id, search, expected) in cases {
            board.write("sys/devices/soc0/soc_id", format!("{id}\n"));
            assert!(!Runtime::find(&search).unwrap().is_simulator());
            assert_eq!(
                board.journal().join(", ").split(", config").next().unwrap(),
                expected,
                "SoC {id}"
            );
        }
    });
}

#[test]
fn the_skel_path_keeps_what_the_user_has_set() {
    in_own_process(|| {
        let board = Board::with(Flavour::Tflite);
        board.next_process("");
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
fn a_host_without_a_library_gets_the_simulator() {
    let empty = tempfile::tempdir().unwrap();
    assert!(Runtime::find(&Search::default().root(empty.path())).unwrap().is_simulator());
}
