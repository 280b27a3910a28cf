//! `--signature`, `--shape`, and inputs and outputs by name.

use serde_json::json;

use super::{Folder, npy};
use crate::support::tflite::{Field, U8, echo, open_halving, tensor, two_signatures};

fn with_lists() -> Folder {
    let folder = Folder::with(&two_signatures());
    folder.write("a", bytemuck::cast_slice(&[5.0_f32, 7.0]));
    folder.write("b", bytemuck::cast_slice(&[1.0_f32, 4.0]));
    folder
}

fn messages(folder: &Folder, line: &str) -> String {
    String::from_utf8(folder.command(line).assert().success().get_output().stderr.clone()).unwrap()
}

#[test]
fn inputs_and_outputs_are_reached_by_their_names() {
    let folder = with_lists();
    let run = "run model.tflite --signature combine";
    for inputs in ["a=a b=b", "b a", "a b=b"] {
        let printed = folder.output(&format!("{run} -i {inputs} --output difference -o out"));
        assert!(printed.contains("\"difference\"") && !printed.contains("product"), "{printed}");
        assert_eq!(folder.read::<f32>("out/output_0.npy").1, [4.0, 3.0]);
        assert!(!folder.path("out/output_1.npy").exists());
    }
    folder.fails(&format!("{run} -i a=a c=b"), r#"no input "c"; the model has "b", "a""#);
    folder.fails(&format!("{run} -i a=a a=b"), "--input names input 1 twice");
    folder.fails(&format!("{run} -i a b --output sum"), r#"no output "sum""#);
    folder.fails(&format!("{run} -i a b --output product product"), "output 0 twice");
    folder.fails("inspect model.tflite --signature sum", r#"has "negate", "combine""#);
}

#[test]
fn a_path_may_have_an_equals_sign() {
    let folder = with_lists();
    folder.write("x=a", bytemuck::cast_slice(&[2.0_f32, 3.0]));
    assert!(folder.output("run model.tflite -i x=a").contains("-2, -3"));
}

#[test]
fn every_command_says_once_that_there_is_another_signature() {
    let folder = with_lists();
    for command in ["run -i a --", "inspect --json", "bench --runs 1", "compare"] {
        let said = messages(&folder, &format!("{command} model.tflite"));
        assert_eq!(said.matches("\"combine\"").count(), 1, "{said}");
    }
    assert_eq!(messages(&folder, "run model.tflite --signature negate -i a"), "");
    let plan = folder.json("inspect model.tflite --signature combine --shape a=3 --shape 1");
    assert_eq!(plan["signatures"], json!(["negate", "combine"]));
    assert_eq!(plan["signature"], "combine");
    assert_eq!(plan["inputs"][1]["signature_name"], "a");
    assert_eq!(
        [&plan["inputs"][0]["shape"], &plan["outputs"][0]["shape"]],
        [&json!([1]), &json!([3])]
    );
}

#[test]
fn open_sizes_come_from_the_flag_or_from_the_inputs() {
    let folder = Folder::with(&open_halving());
    for command in ["inspect", "bench --runs 1", "compare"] {
        folder.fails(&format!("{command} model.tflite"), "give --shape once for each input");
        folder.output(&format!("{command} model.tflite --shape 1x8x6x1"));
    }
    let pixels = [1, 2, 8, 4, 5, 6, 7, 3];
    folder.write("x.npy", npy("|u1", false, "(1, 2, 4, 1)", &pixels));
    folder.write("x.raw", pixels);
    for inputs in ["x.npy", "x.raw --shape 1x2x4x1"] {
        folder.output(&format!("run model.tflite -o out -i {inputs}"));
        assert_eq!(folder.read::<u8>("out/output_0.npy"), (vec![1, 1, 2, 2], vec![6, 1, 8, 8]));
    }
    folder.fails("run model.tflite -i x.raw", "give --shape");
    folder.fails("run model.tflite -i x.npy --shape 1x4x2x1", "expected [1, 4, 2, 1]");
    folder.fails("inspect model.tflite --shape 1x2x2x3", "cannot be [1, 2, 2, 3]");
    folder
        .fails("inspect model.tflite --shape 1 --shape 1", "names 2 shapes, but the model takes 1");
    folder.command("inspect model.tflite --shape 1x-1x2").assert().code(2);
}

#[test]
fn a_picture_sets_open_sizes_unless_the_flag_has() {
    let planes = tensor(U8, &[1, 3, 1, 1]).with(7, Field::Ints(vec![-1, 3, -1, -1]));
    let folder = Folder::with(&echo(planes));
    image::RgbImage::new(6, 4).save(folder.path("x.png")).unwrap();
    for (flag, shape) in [("", [1, 3, 4, 6]), ("--shape 1x3x2x1", [1, 3, 2, 1])] {
        folder.output(&format!("run model.tflite -i x.png -o out {flag}"));
        assert_eq!(folder.read::<u8>("out/output_0.npy").0, shape);
    }
    assert!(messages(&folder, "inspect model.tflite").contains("only placeholders on axes"));
    assert_eq!(messages(&folder, "inspect model.tflite --shape 1x3x1x1"), "");
}
