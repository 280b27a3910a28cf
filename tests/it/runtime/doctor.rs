//! `hexbridge doctor`, and the same diagnosis in an ordinary load.

use std::process::Output;

use assert_cmd::cargo::cargo_bin;
use serde_json::Value;

use super::mocks::{Board, DIRECT, FLAVOURS, Flavour, MACE, SKEL, compile, simulator};
use super::skel_file::SkelFile;
use crate::support::tflite::colour_classifier;

const DEVICE: &str = "dev/adsprpc-smd";
const UNABLE_TO_LOAD: (&str, &str) = ("MOCK_OPEN_STATUS", "0x80000406");
const HIDDEN_FAILURE: (&str, &str) = ("MOCK_OPEN_STATUS", "-1");

type Settings<'a> = &'a [(&'a str, &'a str)];

/// An ELF header for a processor.
fn elf(bits: u8, machine: u8) -> Vec<u8> {
    let mut header = [&[0x7F, b'E', b'L', b'F', bits / 32, 1, 1][..], &[0; 57]].concat();
    header[18] = machine;
    header
}

/// A board on which all is in order.
fn board(flavour: Flavour) -> Board {
    let board = Board::with(flavour);
    board.write("sys/devices/system/soc/soc0/id", "317\n");
    board.write(DEVICE, "");
    if !DIRECT.contains(&flavour) {
        board.write(SKEL, elf(32, 164));
    }
    board
}

fn call(board: &Board, line: &str, settings: Settings) -> Output {
    let mut command = board.command(cargo_bin!("hexbridge"));
    command.current_dir(board.path("")).env("HEXBRIDGE_ROOT", board.path(""));
    command.envs(settings.iter().copied()).args(line.split_whitespace()).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

/// The doctor's detail, once it has failed for `cause`.
#[track_caller]
fn detail(board: &Board, settings: Settings, cause: &str, words: &str) -> String {
    let doctor = call(board, "doctor --json", settings);
    let report: Value = serde_json::from_slice(&doctor.stdout).unwrap();
    assert_eq!((doctor.status.code(), &report["ok"]), (Some(1), &false.into()), "{report}");
    assert_eq!(report["failure"]["cause"], cause, "{report}");
    assert_ne!(report["failure"]["remedy"].as_str().unwrap(), "");
    let detail = report["failure"]["detail"].as_str().unwrap();
    assert!(detail.contains(words), "{detail:?} lacks {words:?}");
    board.journal();
    detail.to_owned()
}

/// The doctor and an ordinary load both fail, with the same words.
#[track_caller]
fn fails(board: &Board, settings: Settings, cause: &str, words: &str) {
    let (detail, demo) = (detail(board, settings, cause, words), call(board, "demo", settings));
    assert_eq!(demo.status.code(), Some(1));
    assert!(text(&demo.stderr).contains(&detail), "{}", text(&demo.stderr));
}

#[test]
fn every_flavour_is_found_and_passes() {
    let names = ["AOSP's", "TFLite's", "MACE's", "domains stub", "plain", "direct", "direct"];
    for (flavour, name) in FLAVOURS.into_iter().zip(names) {
        let board = board(flavour);
        let doctor = call(&board, "doctor", &[]);
        let report = text(&doctor.stdout);
        assert!(doctor.status.success(), "{report}");
        for words in
            [name, "SoC 317 has Hexagon V60", SKEL, DEVICE, "kinds of node work", "all checks pass"]
        {
            assert!(report.contains(words), "{report} lacks {words:?}");
        }
        assert!(board.count("prepare") > 50);
    }
}

#[test]
fn the_simulator_loads_by_a_bare_name_and_is_not_taken_for_a_dsp() {
    let board = board(Flavour::Aosp);
    std::fs::copy(simulator(), board.path("usr/lib/here.so")).unwrap();
    let doctor = call(&board, "doctor --json --runtime here.so", &[]);
    let report: Value = serde_json::from_slice(&doctor.stdout).unwrap();
    assert!(doctor.status.success());
    assert_eq!((&report["ok"], &report["failure"]), (&true.into(), &Value::Null));
    assert_eq!(report["steps"][2]["found"], "the simulator, not a DSP");
}

#[test]
fn a_file_that_is_no_runtime_is_told_by_its_fault() {
    let board = board(Flavour::Domains);
    let whole = std::fs::read(board.library()).unwrap();
    board.write("text.so", "version https://git-lfs\n");
    board.write("cut.so", &whole[..whole.len() / 2]);
    board.write("arm.so", elf(32, 40));
    for (name, source) in [
        ("other", "int other(void) { return 0; }"),
        ("part", "int hexagon_nn_init(void) { return 0; }"),
        ("unbound", "int absent(void); int hexagon_nn_init(void) { return absent(); }"),
    ] {
        compile(
            board.write("source.c", source).to_str().unwrap(),
            &board.path(&format!("{name}.so")),
            &[],
        );
    }
    for (library, cause, words) in [
        ("./absent.so", "no-library", "no such file"),
        ("libhexbridge_absent.so", "no-library", "not found"),
        ("other.so", "no-library", "for a file in the current folder, start with ./"),
        ("./dev", "no-library", "not a regular file"),
        ("./text.so", "not-a-library", "not an ELF file"),
        ("./cut.so", "not-a-library", "cut short"),
        ("./arm.so", "wrong-architecture", "32-bit arm"),
        (SKEL, "bad-skel", "is damaged"),
        ("./other.so", "missing-symbols", "no hexagon_nn symbol"),
        ("./part.so", "missing-symbols", "hexagon_nn_prepare"),
        ("./unbound.so", "missing-dependency", "absent"),
    ] {
        fails(&board, &[("HEXBRIDGE_RUNTIME", library)], cause, words);
    }
    std::fs::remove_file(board.path("usr/lib/libcdsprpc.so")).unwrap();
    fails(&board, &[], "missing-dependency", "libcdsprpc.so");
    std::fs::rename(board.path(SKEL), board.library()).unwrap();
    fails(&board, &[], "skel-as-library", "it is a skel");
    std::fs::remove_file(board.library()).unwrap();
    detail(&board, &[], "no-library", "libhexagon_interface.so");
}

#[test]
fn a_skel_alone_is_enough_to_compare_a_model() {
    for board in DIRECT.map(board) {
        board.write("model.tflite", colour_classifier().bytes());
        for runtime in [String::new(), format!("--runtime {SKEL}")] {
            let compare =
                call(&board, &format!("compare model.tflite --device hexagon {runtime}"), &[]);
            assert!(compare.status.success(), "{}", text(&compare.stderr));
            assert!(board.count("execute shared") > 1, "more than the probe");
        }
    }
}

#[test]
fn a_library_for_another_system_gives_way_to_its_skel() {
    let board = board(Flavour::Direct);
    std::fs::remove_file(board.path(SKEL)).unwrap();
    board.write("usr/lib/libhexagon_nn_skel.so", SkelFile::recent().bytes());
    board.write("usr/lib/libhexagon_controller.so", elf(32, 40));
    for line in ["demo", "demo --runtime usr/lib/libhexagon_controller.so"] {
        let demo = call(&board, line, &[]);
        assert!(demo.status.success() && board.count("execute shared") > 1);
        assert!(text(&demo.stderr).contains("32-bit arm"), "{}", text(&demo.stderr));
    }
    fails(&board, &[("HEXBRIDGE_RUNTIME", "usr/lib/mistyped.so")], "no-library", "no such file");
    // With no library at all, the program's own folders are searched for the skel.
    std::fs::remove_file(board.path("usr/lib/libhexagon_controller.so")).unwrap();
    assert!(call(&board, "demo", &[]).status.success() && board.count("execute shared") > 1);
}

#[test]
fn a_skel_alone_that_does_not_start_is_explained() {
    let board = board(Flavour::Direct);
    fails(&board, &[UNABLE_TO_LOAD], "signature-refused", "0x80000406");
    let uri = "file:///libhexagon_nn_skel.so?hexagon_nn_skel_invoke&_dom=cdsp";
    fails(&board, &[("HEXBRIDGE_URI", uri)], "bad-setting", "must start with");
    fails(&board, &[("HEXBRIDGE_DOMAIN", "adsp")], "no-fastrpc", "libadsprpc.so");
    board.add_fastrpc("libadsprpc.so.1");
    assert!(call(&board, "demo", &[("HEXBRIDGE_DOMAIN", "adsp")]).status.success());
}

#[test]
fn a_failed_start_is_explained_by_the_board() {
    let board = board(Flavour::Domains);
    fails(&board, &[("HEXBRIDGE_DOMAIN", "gpu")], "bad-setting", "expected adsp or cdsp");
    fails(&board, &[("HEXBRIDGE_SKEL_DIR", "a;b")], "bad-setting", "a;b");
    fails(&board, &[UNABLE_TO_LOAD], "signature-refused", "0x80000406");
    fails(&board, &[("MOCK_OPEN_STATUS", "-5")], "signature-refused", "signature");
    fails(&board, &[HIDDEN_FAILURE], "no-answer", "hexagon_nn_open failed with status -1");
    fails(&board, &[("MOCK_OPEN_STATUS", "104")], "no-answer", "does not stay up");
    fails(&board, &[("MOCK_INIT_STATUS", "-1")], "version-mismatch", "another generation");
    fails(&board, &[("MOCK_LACKS", "*")], "version-mismatch", "names none of its ops");
    fails(&board, &[HIDDEN_FAILURE, ("MOCK_GENERATION", "0x8c73")], "chip-too-new", "V73");

    board.write(SKEL, elf(64, 183));
    fails(&board, &[UNABLE_TO_LOAD], "no-skel", "not a library for Hexagon");
    // Modes do not stop root, so a folder and a loop of links stand for files that cannot be read.
    std::fs::remove_file(board.path(SKEL)).unwrap();
    fails(&board, &[HIDDEN_FAILURE, ("ADSP_LIBRARY_PATH", "a:b")], "no-skel", "separated by ';'");
    std::fs::create_dir(board.path(SKEL)).unwrap();
    fails(&board, &[UNABLE_TO_LOAD], "no-skel", "cannot be read");
    std::fs::remove_file(board.path(DEVICE)).unwrap();
    fails(&board, &[HIDDEN_FAILURE], "no-device", "no FastRPC device");
    std::os::unix::fs::symlink("adsprpc-smd", board.path(DEVICE)).unwrap();
    fails(&board, &[HIDDEN_FAILURE], "no-device", "no access to the FastRPC device");

    board.write("sys/devices/soc0/soc_id", "439\n");
    fails(&board, &[], "chip-too-new", "V68 or later");
}

#[test]
fn versions_are_checked_where_the_flavour_has_a_check() {
    let (aosp, tflite) = (board(Flavour::Aosp), board(Flavour::Tflite));
    fails(&tflite, &[("MOCK_VERSION", "0x21401")], "version-mismatch", "0x21a01");
    fails(&tflite, &[HIDDEN_FAILURE, ("MOCK_UNLISTED", "1")], "chip-not-listed", "this chip");
    fails(&aosp, &[("MOCK_VERSION", "90")], "version-mismatch", "is for 92");
    assert_eq!(aosp.count("version"), 2, "it is asked again after a reload");
}

#[test]
fn a_skel_that_seems_to_start_and_is_not_there_is_explained() {
    let board = board(MACE);
    let fastrpcs = ["0", "1"].map(|is_old| [UNABLE_TO_LOAD, ("MOCK_OLD_FASTRPC", is_old)]);
    for settings in &fastrpcs {
        fails(&board, settings, "no-answer", "the skel did not load");
    }
    std::fs::remove_file(board.path(SKEL)).unwrap();
    for settings in &fastrpcs {
        fails(&board, settings, "no-skel", "is missing");
    }
}

#[test]
fn it_reports_the_process_and_the_buffers_that_it_really_got() {
    let board = board(Flavour::Mace(13));
    // The first trial fails, which spares the rest.
    let found = |subject: &str, settings: Settings| {
        let doctor =
            call(&board, "doctor --json", &[settings, &[("MOCK_NEXT_PREPARE", "-1")]].concat());
        let report: Value = serde_json::from_slice(&doctor.stdout).unwrap();
        let findings = report["steps"].as_array().unwrap();
        findings.iter().find(|finding| finding["step"] == subject).unwrap()["found"].to_string()
    };
    assert!(found("buffers", &[]).contains("shared"));
    assert!(found("buffers", &[("MOCK_NO_RPCMEM", "1")]).contains("ordinary"));
    let unsigned = ("HEXBRIDGE_UNSIGNED", "1");
    assert!(found("process", &[unsigned]).contains("unsigned, on request"));
    let signed = found("process", &[unsigned, ("MOCK_SIGNED_ONLY", "1")]);
    assert!(signed.contains("signed, since an unsigned one did not open"), "{signed}");
}

#[test]
fn what_a_library_prints_stays_out_of_the_results() {
    let board = board(Flavour::Tflite);
    board.write("model.tflite", colour_classifier().bytes());
    for line in ["inspect model.tflite --json", "bench model.tflite --json --runs 1"] {
        let output = call(&board, line, &[]);
        assert!(
            serde_json::from_slice::<Value>(&output.stdout).is_ok(),
            "{}",
            text(&output.stdout)
        );
        assert!(text(&output.stderr).contains("loaded libcdsprpc.so"));
    }
}

#[test]
fn wrong_and_absent_nodes_are_named() {
    let board = board(Flavour::Tflite);
    for op in ["QuantizedMaxPool_8", "Tanh_f"] {
        let detail = detail(&board, &[("MOCK_SPOILS", op)], "wrong-results", op);
        assert!(detail.contains("gives wrong results"), "{detail}");
    }
    detail(
        &board,
        &[("HEXAGON_STUB_FAULTS", "prepare#2=fail")],
        "wrong-results",
        "hexagon_nn_prepare",
    );
    let doctor = call(&board, "doctor", &[("MOCK_LACKS", "Floor_f")]);
    assert!(doctor.status.success());
    assert!(text(&doctor.stdout).contains("absent, so plans do without: Floor_f"));
}

#[test]
fn a_fallback_is_logged() {
    let board = board(MACE);
    for fault in ["prepare#2=fail", "execute_new#2=fail"] {
        let faults = [("HEXAGON_STUB_FAULTS", fault)];
        assert_eq!(call(&board, "demo", &faults).status.code(), Some(1));
        let demo = call(&board, "demo --cpu-fallback", &faults);
        assert!(demo.status.success());
        assert!(text(&demo.stderr).contains("on the CPU"), "{}", text(&demo.stderr));
    }
}
