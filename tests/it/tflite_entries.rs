//! The ways into a file: its signatures, and the sizes of its open axes.

use hexbridge::{Error, Model, ModelError, Port, Session, TensorView};

use crate::support::tflite::{F32, I32, Tflite, echo, open_halving, tensor, two_signatures};

fn message<T: std::fmt::Debug>(outcome: Result<T, Error>) -> String {
    outcome.unwrap_err().to_string()
}

#[test]
fn a_signature_is_chosen_by_name_and_names_its_inputs_and_outputs() {
    let file = two_signatures().model();
    assert_eq!(file.signatures(), ["negate", "combine"]);
    assert_eq!(file.signature(), Some("negate"));
    let model = file.with_signature("combine").unwrap().with_input_shapes(&[&[2], &[2]]).unwrap();
    assert_eq!(model.signature(), Some("combine"));
    let names: Vec<_> = model.inputs().iter().map(Port::signature_name).collect();
    assert_eq!(names, [Some("b"), Some("a")]);
    assert_eq!(["a", "b", "combine_b:0"].map(|name| model.input_index(name).unwrap()), [1, 0, 0]);
    let inputs = [TensorView::new(&[2], &[1.0_f32, 4.0]), TensorView::new(&[2], &[5.0_f32, 7.0])];
    let outputs = Session::new(&model).unwrap().run(&inputs).unwrap();
    assert_eq!(outputs[model.output_index("difference").unwrap()].values(), [4.0, 3.0]);
    assert_eq!(outputs[model.output_index("product").unwrap()].values(), [5.0, 28.0]);
    assert_eq!(model.with_signature("negate").unwrap().output_index("y").unwrap(), 0);
}

#[test]
fn an_unknown_name_gets_those_that_there_are() {
    let file = two_signatures().model();
    assert_eq!(
        message(file.with_signature("a\nb")),
        r#"there is no signature "a\nb"; the model has "negate", "combine""#
    );
    assert!(message(file.input_index("y")).ends_with(r#"no input "y"; the model has "x""#));
    assert!(message(open_halving().model().with_signature("x")).ends_with("the model has none"));
}

#[test]
fn names_for_one_tensor_all_reach_it_and_a_stale_name_is_left_out() {
    let mut file = echo(tensor(F32, &[1]));
    file.outputs = vec![0, 0];
    file.add_signature("only", 0, [&[], &[("p", 0), ("cut", 7), ("q", 0), ("r", 0)]]);
    let model = file.model().with_signature("only").unwrap();
    assert_eq!(["p", "q", "r"].map(|name| model.output_index(name).unwrap()), [0, 1, 1]);
    assert!(model.output_index("cut").is_err());
}

#[test]
fn a_signature_that_cannot_run_does_not_block_the_others() {
    let mut file = Tflite::default();
    let (x, y) = (file.input(tensor(F32, &[1])), file.output(tensor(F32, &[1])));
    file.operator("FlexErf", &[x], &[y]);
    file.add_signature("train", 0, [&[], &[]]);
    file.next_subgraph();
    file.outputs = vec![file.input(tensor(F32, &[3]))];
    file.add_signature("infer", 1, [&[], &[]]);
    file.add_signature("lost", 2, [&[], &[]]);
    let model = file.model();
    for refusal in [message(Session::new(&model)), message(model.with_input_shapes(&[&[1]]))] {
        assert!(refusal.contains(r#"choose one of the signatures "train", "infer""#), "{refusal}");
    }
    assert!(message(model.with_signature("train")).contains("FlexErf"));
    assert!(message(model.with_signature("lost")).contains("subgraph 2, but the file has 2"));
    Session::new(&model.with_signature("infer").unwrap()).unwrap();
}

#[test]
fn a_model_that_does_not_fit_its_placeholders_waits_for_its_sizes() {
    let file = open_halving().model();
    assert_eq!(file.inputs()[0].open_axes(), [0, 1, 2]);
    assert_eq!(file.outputs()[0].ty().shape(), [1, 1, 1, 2]);
    let Err(Error::Model(ModelError::Unbound(reason))) = Session::new(&file) else { panic!() };
    assert!(reason.contains("input 0, [1, 1, 1, 1], on axes [0, 1, 2]"), "{reason}");
    for size in [1, 3] {
        let refusal = message(file.with_input_shapes(&[&[1, size, size, 1]]));
        assert!(refusal.starts_with("operation "), "{refusal}");
    }
    let model = file.with_input_shapes(&[&[1, 2, 4, 1]]).unwrap();
    let pixels = TensorView::new(&[1, 2, 4, 1], &[1_u8, 2, 8, 4, 5, 6, 7, 3]);
    let outputs = Session::new(&model).unwrap().run(&[pixels]).unwrap();
    assert_eq!(outputs[0].values(), [6.0, 1.0, 8.0, 8.0]);
    let again = model.with_input_shapes(&[&[3, 6, 2, 1]]).unwrap();
    assert_eq!(again.outputs()[0].ty().shape(), [3, 3, 1, 2]);
}

#[test]
fn an_error_of_a_later_binding_names_the_file() {
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, open_halving().bytes()).unwrap();
    let refusal = message(Model::open(&path).unwrap().with_input_shapes(&[&[1, 3, 3, 1]]));
    assert!(refusal.starts_with(path.path().to_str().unwrap()), "{refusal}");
}

#[test]
fn what_only_litert_runs_is_refused_at_once_with_the_way_to_run_the_rest() {
    const STRING: i8 = 5;
    let mut flex = open_halving();
    let result = flex.output(tensor(F32, &[1]));
    flex.operator("FlexErf", &[0], &[result]);
    let mut reshape = Tflite::default();
    let inputs = [reshape.input(tensor(F32, &[4])), reshape.input(tensor(I32, &[2]))];
    let output = reshape.output(tensor(F32, &[2, 2]));
    reshape.operator("RESHAPE", &inputs, &[output]);
    for (file, cause) in [
        (flex, r#"the Flex operator "FlexErf", first at operation 3"#),
        (echo(tensor(STRING, &[1])), "string tensors"),
        (reshape, "RESHAPE where the new shape depends on the input data, first at operation 0"),
    ] {
        let refusal = file.error();
        assert!(refusal.contains(cause), "{refusal}");
        assert!(refusal.contains("Inside LiteRT, hexbridge's delegate can run the rest"));
    }
}
