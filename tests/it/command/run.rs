//! `run`, and the manners of all subcommands.

use std::process::{Command, Stdio};

use super::Folder;
use crate::support::tflite::{U8, colour_classifier, echo, tensor};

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
