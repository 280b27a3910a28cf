//! `run`, and the manners of all subcommands.

use std::process::{Command, Stdio};

use super::{Folder, npy};
use crate::support::tflite::{I32, I64, U8, colour_classifier, echo, tensor};

fn with_green_picture() -> Folder {
    let folder = Folder::with(&colour_classifier());
    folder.write("green.raw", [10, 200, 90].repeat(64));
    folder
}

#[test]
fn a_classifier_prints_its_best_classes_on_every_device() {
    let folder = with_green_picture();
    folder.write("labels.txt", "red\ngreen\nblue\n");
    for device in ["auto", "cpu", "hexagon"] {
        let shown = folder.output(&format!(
            "run model.tflite --input green.raw --labels labels.txt --device {device}"
        ));
        let names: Vec<_> = shown.lines().filter_map(|line| line.split(' ').next_back()).collect();
        assert_eq!(names, ["green", "blue", "red"]);
    }
    assert!(
        folder
            .output("run model.tflite --input green.raw")
            .lines()
            .next()
            .unwrap()
            .ends_with("class    1")
    );
}

#[test]
fn labels_may_have_a_byte_order_mark_and_stay_text() {
    let (folder, text) = (with_green_picture(), "\u{feff}0 rot\r\n1 grün\x1b[2J\r\n2 blau\r\n");
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let line = "run model.tflite --input green.raw --labels labels.txt";
    for contents in [text.as_bytes(), &utf16] {
        folder.write("labels.txt", contents);
        let shown = folder.output(line);
        assert!(shown.contains("  grün\\u{1b}[2J\n") && shown.ends_with("  rot\n"), "{shown}");
    }
    folder.write("labels.txt", b"rot\ngr\xfcn\nblau");
    folder.fails(line, "labels.txt: it is not valid UTF-8");
}

#[test]
fn a_failed_run_leaves_earlier_outputs_as_they_were() {
    let mut file = echo(tensor(U8, &[1]));
    file.outputs.push(0);
    let folder = Folder::with(&file);
    folder.write("x", [7]);
    std::fs::create_dir_all(folder.path("out/output_1.npy")).unwrap();
    folder.write("out/output_0.npy", "earlier");
    let line = "run model.tflite --input x --output-dir out";
    folder.fails(line, "cannot write to out: output_1.npy is a folder");
    assert_eq!(std::fs::read(folder.path("out/output_0.npy")).unwrap(), b"earlier");

    std::fs::remove_dir(folder.path("out/output_1.npy")).unwrap();
    folder.output(line);
    assert_eq!(folder.read::<u8>("out/output_0.npy").1, [7]);
    assert_eq!(folder.path("out").read_dir().unwrap().count(), 2);
}

#[test]
fn a_failure_exits_with_1_and_a_wrong_call_with_2() {
    let folder = with_green_picture();
    folder.fails("run none.tflite --input green.raw", "none.tflite: cannot be read");
    folder.fails("run model.tflite --input none.npy", "none.npy, for input 0 (\"picture\")");
    folder.fails("run model.tflite", "the model takes 1:\n  \"picture\": [1, 8, 8, 3] uint8");
    folder.fails("inspect model.tflite --runtime ./none.so", "none.so");
    for line in
        ["", "run", "fly", "demo --device gpu", "demo --threads 0", "bench model.tflite --runs 0"]
    {
        folder.command(line).assert().code(2);
    }
}

#[test]
fn it_says_when_the_simulator_stands_in() {
    let folder = with_green_picture();
    let says_so = |device| {
        let line = format!("run model.tflite --input green.raw --device {device}");
        String::from_utf8_lossy(&folder.command(&line).unwrap().stderr).contains("simulator")
    };
    assert!(says_so("hexagon") && !says_so("cpu"));
}

#[test]
fn every_help_has_an_example() {
    let folder = with_green_picture();
    for subcommand in ["demo", "run", "inspect", "bench", "compare"] {
        let help = folder.output(&format!("{subcommand} --help"));
        assert!(help.contains(&format!("\n  hexbridge {subcommand}")), "{help}");
    }
}

#[test]
fn colour_obeys_the_environment() {
    let folder = with_green_picture();
    let is_coloured = |variables: &[&str]| {
        let mut command = folder.command("inspect model.tflite");
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command.envs(variables.iter().map(|name| (name, "1"))).unwrap().stdout.contains(&0x1b)
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&[]) && !is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_hexbridge"));
    command.args(["demo", "--device", "cpu"]).env_remove("HEXBRIDGE_RUNTIME");
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
}

#[test]
fn other_models_print_the_start_and_the_range_of_each_output() {
    let folder = Folder::with(&echo(tensor(U8, &[100_000]).scaled(&[0.5], 2).named("y")));
    folder.write("x", [&[4; 99_998][..], &[0, 255]].concat());
    let expected = "output 0 \"y\": [100000] uint8 (scale 0.5, zero point 2)
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, ... (from -1 to 126.5)\n";
    assert_eq!(folder.output("run model.tflite --input x"), expected);
}

#[test]
fn integers_are_printed_exactly() {
    let folder = Folder::with(&echo(tensor(I32, &[1])));
    folder.write("x", 16_777_217_i32.to_le_bytes());
    assert!(folder.output("run model.tflite --input x").ends_with("  16777217\n"));
    let folder = Folder::with(&echo(tensor(I64, &[11])));
    folder.write("x", bytemuck::cast_slice(&[[0; 10].as_slice(), &[i64::MAX]].concat()));
    assert!(folder.output("run model.tflite --input x").ends_with("0 to 9223372036854775807)\n"));
}

#[test]
fn a_run_removes_what_earlier_runs_left_and_nothing_else() {
    let mut file = echo(tensor(U8, &[1]));
    file.outputs = vec![0; 4];
    let (folder, line) = (Folder::with(&file), "run model.tflite --input x --output-dir out");
    folder.write("x", [7]);
    folder.output(line);
    folder.write("out/output_2.npy", npy("|u1", false, "(1,)", &[9]));
    std::fs::copy(folder.path("out/output_0.npy"), folder.path("out/output_9.npy")).unwrap();
    for (hidden, name) in [
        (".hexbridgeKilled", "output_0.npy"),
        (".hexbridgeActive", "output_0.npy"),
        (".hexbridgeOthers", "notes.txt"),
        (".hexbridge-kept", "output_0.npy"),
    ] {
        std::fs::create_dir(folder.path("out").join(hidden)).unwrap();
        folder.write(&format!("out/{hidden}/{name}"), "part");
    }
    let active = std::fs::File::open(folder.path("out/.hexbridgeActive")).unwrap();
    active.lock().unwrap();

    folder.write("model.tflite", echo(tensor(U8, &[1])).bytes());
    let notes = String::from_utf8(folder.command(line).unwrap().stderr).unwrap();
    assert!(notes.contains("output_2.npy is not of this run"), "{notes}");
    let entries = folder.path("out").read_dir().unwrap();
    let mut left = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name()));
    left.sort();
    let hidden = [".hexbridge-kept", ".hexbridgeActive", ".hexbridgeOthers"];
    assert_eq!(left, [hidden, ["output_0.npy", "output_2.npy", "output_9.npy"]].concat());
}
