//! The doctor leads the owner of a board from nothing to a working DSP.
//!
//! The boards' files are as their kernels make them: mainline Linux, and Qualcomm's 4.14 and 4.19.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use assert_cmd::cargo::cargo_bin;
use serde_json::Value;

use super::mocks::Board;
use super::skel_file::SkelFile;

const ID: &str = "sys/devices/soc0/soc_id";
const MACHINE: &str = "sys/devices/soc0/machine";
const MODEL: &str = "sys/firmware/devicetree/base/model";
const COMPATIBLE: &str = "sys/firmware/devicetree/base/compatible";
const CDSP_STATE: &str = "sys/class/remoteproc/remoteproc1/state";
const NOBODY: u32 = 65534;

type Files = &'static [(&'static str, &'static str)];

/// With its maker's Ubuntu.
const RB5: Files = &[
    (MODEL, "Qualcomm Technologies,Inc. qrb5165 IOT RB5\0"),
    (COMPATIBLE, "qcom,kona-iot\0qcom,kona\0qcom,iot\0"),
    (ID, "455\n"),
    (MACHINE, "KONA\n"),
    ("dev/adsprpc-smd", ""),
    ("dev/ion", ""),
    ("dsp/cdsp/fastrpc_shell_3", ""),
];
const QCS610: Files = &[
    (MODEL, "Qualcomm Technologies, Inc. QCS610 IOT\0"),
    (COMPATIBLE, "qcom,qcs610-iot\0qcom,qcs610\0qcom,iot\0"),
    (ID, "401\n"),
    ("dev/adsprpc-smd", ""),
    ("dsp/cdsp/fastrpc_shell_3", ""),
];
/// With a mainline kernel, and none of Qualcomm's files.
const DRAGONBOARD_845C: Files = &[
    (MODEL, "Thundercomm Dragonboard 845c\0"),
    (COMPATIBLE, "thundercomm,db845c\0qcom,sdm845\0"),
    (ID, "341\n"),
    (MACHINE, "SDA845\n"),
    ("sys/class/remoteproc/remoteproc0/firmware", "qcom/sdm845/adsp.mbn\n"),
    ("sys/class/remoteproc/remoteproc0/state", "running\n"),
    ("sys/class/remoteproc/remoteproc1/firmware", "qcom/sdm845/cdsp.mbn\n"),
    (CDSP_STATE, "offline\n"),
];

fn board(files: Files) -> Board {
    let board = Board::empty();
    for (name, contents) in files {
        board.write(name, contents);
    }
    board
}

struct Report(Value);

impl Report {
    fn of(board: &Board) -> Self {
        Self::from(board, &mut board.command(cargo_bin!("hexbridge")))
    }

    fn from(board: &Board, command: &mut Command) -> Self {
        command.current_dir(board.path("")).env("HEXBRIDGE_ROOT", board.path(""));
        let output = command.args(["doctor", "--json"]).output().unwrap();
        Self(serde_json::from_slice(&output.stdout).unwrap())
    }

    fn found(&self, step: &str) -> Vec<&str> {
        let findings = self.0["steps"].as_array().unwrap().iter();
        findings.filter(|it| it["step"] == step).map(|it| it["found"].as_str().unwrap()).collect()
    }

    /// It fails for `cause`, and has one piece of advice for each list of words.
    #[track_caller]
    fn advises(&self, cause: &str, steps: &[&[&str]]) {
        assert_eq!(self.0["failure"]["cause"], cause, "{}", self.0);
        let advice = self.found("to do");
        assert_eq!(advice.len(), steps.len(), "{advice:#?}");
        for (text, words) in advice.iter().zip(steps) {
            assert!(words.iter().all(|word| text.contains(word)), "{text:?} lacks {words:?}");
        }
    }
}

const GET_V66: &[&str] = &[
    "Hexagon V66",
    "libhexagon_nn_skel_v66.so from hexagon_nn_skel.run",
    "nnlib/v66/libhexagon_nn_skel.so",
    "unsigned processes",
];
const GET_V65: &[&str] = &["libhexagon_nn_skel_v65.so", "nnlib/v65/", "test signature"];
const PLACE: &[&str] = &["/usr/lib/rfsa/adsp\""];
const GET_LIBRARY: &[&str] = &["libcdsprpc.so", "qualcomm/fastrpc"];
const GET_SHELL: &[&str] = &["fastrpc_shell_3", "hexagon-dsp-binaries"];

#[test]
fn a_board_with_its_makers_image_needs_only_a_skel() {
    for (files, model, chip) in [
        (RB5, "Qualcomm Technologies,Inc. qrb5165 IOT RB5", "SoC 455 (KONA) has Hexagon V66"),
        (QCS610, "Qualcomm Technologies, Inc. QCS610 IOT", "SoC 401 (QCS610) has Hexagon V66"),
    ] {
        let board = board(files);
        board.add_fastrpc("libcdsprpc.so");
        let report = Report::of(&board);
        assert_eq!((report.found("board"), report.found("chip")), (vec![model], vec![chip]));
        report.advises("no-library", &[GET_V66, PLACE]);

        board.write("usr/lib/rfsa/adsp/libhexagon_nn_skel_v66.so", SkelFile::recent().bytes());
        let report = Report::of(&board);
        assert_eq!((&report.0["ok"], report.found("to do")), (&true.into(), vec![]));
    }
}

#[test]
fn a_mainline_board_is_led_through_each_missing_part() {
    let board = board(DRAGONBOARD_845C);
    let report = Report::of(&board);
    assert_eq!(report.found("board"), ["Thundercomm Dragonboard 845c"]);
    assert_eq!(report.found("chip"), ["SoC 341 (SDA845) has Hexagon V65"]);
    let firmware = &["cdsp is \"offline\"", "qcom/sdm845/cdsp.mbn", "/lib/firmware"];
    report.advises("no-library", &[firmware, GET_LIBRARY, GET_SHELL, GET_V65, PLACE]);

    board.write(CDSP_STATE, "running\n");
    let skel = "usr/lib/rfsa/adsp/libhexagon_nn_skel_v65.so";
    board.write(skel, SkelFile::recent().bytes());
    Report::of(&board).advises("no-fastrpc", &[&["modprobe fastrpc"], GET_LIBRARY, GET_SHELL]);

    board.write("dev/fastrpc-cdsp", "");
    board.write("usr/share/qcom/sdm845/Thundercomm/db845c/dsp/cdsp/fastrpc_shell_3", "");
    board.add_fastrpc("libcdsprpc.so.1");
    let mut refusing = board.command(cargo_bin!("hexbridge"));
    Report::from(&board, refusing.env("MOCK_OPEN_STATUS", "0x80000406"))
        .advises("signature-refused", &[GET_V65, &["in place of", skel]]);

    assert_eq!(Report::of(&board).0["ok"], true);
}

#[test]
fn the_device_tree_names_a_chip_that_has_no_id() {
    let report = Report::of(&board(&[
        (MODEL, "Robotics RB5\n\x1b[2J\0"),
        (COMPATIBLE, "qcom,qrb5165-rb5\0qcom,sm8250\0"),
    ]));
    assert_eq!(report.found("board"), [r"Robotics RB5\n\u{1b}[2J"]);
    assert_eq!(report.found("chip"), ["SM8250 has Hexagon V66"]);
    let kernel = &["CONFIG_QCOM_FASTRPC"];
    report.advises("no-library", &[kernel, GET_LIBRARY, GET_SHELL, GET_V66, PLACE]);
}

#[test]
fn the_skel_for_a_chip_that_is_not_in_the_table_is_called_a_guess() {
    let unlisted = board(&[(COMPATIBLE, "qcom,qcm6490\0"), ("dev/fastrpc-cdsp", "")]);
    let guess = &["Hexagon V66", "is a guess", "V68 or later"];
    Report::of(&unlisted).advises("no-library", &[GET_LIBRARY, GET_SHELL, guess, PLACE]);
}

#[test]
fn no_skel_is_advised_where_none_would_run() {
    let too_new = board(&[(ID, "497\n"), ("dev/fastrpc-cdsp", "")]);
    Report::of(&too_new).advises("chip-too-new", &[]);
    too_new.write("usr/lib/libhexagon_controller.so", "");
    Report::of(&too_new).advises("not-a-library", &[]);
    // Other makers have ids too.
    Report::of(&board(&[(ID, "35\n"), (COMPATIBLE, "nvidia,tegra234\0")]))
        .advises("no-library", &[&["no Qualcomm chip", "libhexagon_stub.so"]]);
}

#[test]
fn a_missing_permission_is_named_with_the_way_to_get_it() {
    let board = board(RB5);
    board.write("usr/lib/libcdsprpc.so", "");
    let program = board.path("hexbridge");
    // Another process copies it: a child that this one forks meanwhile would keep the copy busy.
    assert!(
        Command::new("cp").arg(cargo_bin!("hexbridge")).arg(&program).status().unwrap().success()
    );
    let (fastrpc, ion) = (board.path("dev/adsprpc-smd"), board.path("dev/ion"));
    let mut command = board.command(&program);
    // No mode stops root.
    if ion.metadata().unwrap().uid() == 0 {
        chown(&fastrpc, None, Some(995)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    let group = fastrpc.metadata().unwrap().gid();
    board.write("etc/group", format!("root:x:0:\nfastrpc:x:{group}:\n"));
    for (file, mode) in [(board.path(""), 0o755), (fastrpc, 0o060), (ion, 0o000)] {
        std::fs::set_permissions(file, Permissions::from_mode(mode)).unwrap();
    }
    let join = &["dev/adsprpc-smd", "mode 0060 and group fastrpc", "usermod -aG fastrpc"];
    let rule = &["dev/ion", "mode 0000", "KERNEL==\"ion\"", "/etc/udev/rules.d"];
    Report::from(&board, &mut command).advises("no-library", &[join, rule, GET_V66, PLACE]);
}
