//! `--html`, as far as that shows without a browser. `tests/browser` has the rest.

use std::fs;

use super::reports::with_faulty_runtime;
use super::{Folder, npy};
use crate::support::bodies::rotating_loop;
use crate::support::tflite::{F32, Tflite, colour_classifier, echo, tensor};

impl Folder {
    /// What a call that succeeds writes with `--html`.
    #[track_caller]
    fn page(&self, line: &str) -> String {
        self.output(&format!("{line} --html page.html"));
        fs::read_to_string(self.path("page.html")).unwrap()
    }
}

#[track_caller]
fn assert_has(page: &str, texts: &[&str]) {
    let (_, body) = page.split_once("<body>").unwrap();
    texts.iter().for_each(|text| assert!(body.contains(text), "{text} is not in {body}"));
}

/// The operations at the ends of each edge.
fn edges(page: &str) -> Vec<[&str; 2]> {
    let attributes = page.split(" data-from=\"").skip(1).map(|rest| rest.split('"'));
    attributes.map(|mut parts| [parts.next().unwrap(), parts.nth(1).unwrap()]).collect()
}

#[test]
fn the_verdict_of_inspect_says_what_goes_to_the_dsp() {
    let folder = Folder::with(&colour_classifier());
    let line = "inspect model.tflite --device hexagon --chip v66";
    let page = folder.page(line);
    assert_has(
        &page,
        &["The whole model goes to the DSP, in 1 call.", "v66 DSP, for which the sim"],
    );
    assert_eq!(edges(&page), [["0", "1"], ["1", "2"], ["2", "3"]]);
    assert_eq!(folder.json(&format!("{line} --html page.html")), folder.json(line));
    let page = folder.page("inspect model.tflite");
    assert_has(&page, &["Nothing of this model goes", "too few to pay for a DSP call"]);
    assert_has(&Folder::with(&echo(tensor(F32, &[]))).page("inspect model.tflite"), &["0 of 0"]);
}

#[test]
fn a_merged_operation_is_drawn_and_so_are_a_loops_bodies() {
    let mut file = Tflite::default();
    let x = file.input(tensor(F32, &[4]));
    let (sum, y) = (file.tensor(tensor(F32, &[4])), file.output(tensor(F32, &[4])));
    file.operator("ADD", &[x, x], &[sum]);
    file.operator("RELU", &[sum], &[y]);
    let page = Folder::with(&file).page("inspect model.tflite");
    assert_eq!(edges(&page), [["0", "1"]]);
    assert_has(&page, &["<g class=\"folded\""]);

    let page = Folder::with(&rotating_loop()).page("inspect model.tflite --device hexagon");
    assert_eq!(edges(&page), [["0", "1"], ["0", "2"], ["0", "3"]]);
    assert_has(&page, &["in 1 call, and the CPU keeps", "condition of 0"]);
}

#[test]
fn the_verdict_of_compare_follows_its_exit_status() {
    let folder = with_faulty_runtime("wrong_pool.c");
    let page = folder.page("compare model.tflite");
    assert_has(&page, &["The simulator agrees with the CPU", "The simulator stood in"]);
    for (flags, texts) in [
        (
            "--runtime ./faulty.so",
            ["<g class=\"fault\"", "operation 1 (MAX_POOL_2D) is the first beyond"],
        ),
        ("--against simulator", ["Nothing was compared", "shows nothing"]),
    ] {
        folder.command(&format!("compare model.tflite {flags} --html page.html")).assert().code(1);
        assert_has(&fs::read_to_string(folder.path("page.html")).unwrap(), &texts);
    }
}

#[test]
fn the_verdict_of_evaluate_says_what_it_is_judged_by() {
    // Each sample is reddest, and the spoilt pool's results differ.
    let folder = with_faulty_runtime("wrong_pool.c");
    folder.write("x.npy", npy("|u1", false, "(2, 8, 8, 3)", &[200, 90, 9, 100, 40, 9].repeat(64)));
    folder.write("y.npy", npy("|u1", false, "(2,)", &[0, 1]));
    folder.write("other.npy", npy("|u1", false, "(2,)", &[2, 2]));
    for (flags, status, texts) in [
        ("", 0, ["class=\"good\"", "The simulator and the CPU choose the same class in 2 of 2"]),
        ("--min-snr 10", 0, ["The results meet your limits", "The simulator stood in"]),
        ("--truth y.npy", 0, ["no loss of accuracy", "<b>50.0% of 2</b>"]),
        ("--truth other.npy", 0, ["no better than guessing", "<b>0.0% of 2</b>"]),
        ("--device cpu", 0, ["Nothing was compared", "Everything ran on the CPU"]),
        ("--runtime ./faulty.so --task values", 0, ["class=\"unjudged\"", "Noise that each"]),
        ("--runtime ./faulty.so --min-snr 99", 1, ["do not meet your limits", "data:image/png"]),
    ] {
        let line = format!("evaluate model.tflite --samples x.npy {flags} --html page.html");
        folder.command(&line).assert().code(status);
        assert_has(&fs::read_to_string(folder.path("page.html")).unwrap(), &texts);
    }
    let line = "evaluate model.tflite --samples x.npy --truth y.npy --html";
    for input in ["x.npy", "y.npy"] {
        folder.fails(&format!("{line} {input}"), "that would replace an input");
    }
}

#[test]
fn a_page_replaces_only_a_page_and_a_wrong_path_fails_first() {
    let folder = Folder::with(&colour_classifier());
    folder.write("input.html", "too short");
    folder.write("notes.txt", "mine");
    fs::hard_link(folder.path("model.tflite"), folder.path("link.html")).unwrap();
    let listing = || {
        let paths = fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().path());
        std::collections::BTreeMap::from_iter(paths.map(|it| (it.clone(), fs::read(it).unwrap())))
    };
    let before = listing();
    for (path, cause) in [
        ("model.tflite", "that would replace the model"),
        ("link.html", "that would replace the model"),
        ("./input.html", "that would replace an input"),
        ("notes.txt", "that would replace a file that is no HTML page"),
        (".", "it is no regular file"),
        ("new/", "it names a folder"),
        ("missing/page.html", ""),
        (&"long".repeat(99), ""),
    ] {
        let line = format!("compare model.tflite --input picture=input.html --html {path}");
        folder.fails(&line, &format!("cannot write {path}: {cause}"));
    }
    folder.fails("compare model.tflite --input input.html --html page.html", "9 bytes");
    assert_eq!(listing(), before);
    for command in ["inspect", "compare"] {
        folder.output(&format!("{command} model.tflite --html page"));
        assert_has(&fs::read_to_string(folder.path("page")).unwrap(), &[command]);
    }
}
