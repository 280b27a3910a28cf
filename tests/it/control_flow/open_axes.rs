//! A variable or a loop that keeps its shape only at the real sizes waits for those.

use super::variables::initialize_sum;
use super::*;
use crate::support::tflite::{Field, Table};

fn open_list() -> Table {
    tensor(F32, &[1]).with(7, Field::Ints(vec![-1]))
}

/// The session for a list of two, after checking that a list of one does not fit.
fn session_for_a_pair(file: &Tflite) -> Session {
    let model = file.model();
    let waiting = Session::new(&model).unwrap_err().to_string();
    assert!(waiting.contains("give the sizes that the file leaves open"), "{waiting}");
    let refusal = model.with_input_shapes(&[&[], &[1]]).unwrap_err().to_string();
    assert!(refusal.contains("delegate can run the rest"), "{refusal}");
    Session::new(&model.with_input_shapes(&[&[], &[2]]).unwrap()).unwrap()
}

#[test]
fn a_variable_is_assigned_an_input_with_an_open_axis() {
    let mut file = Tflite::default();
    let [_, x] = file.begin([integer(), open_list()]);
    file.call("CALL_ONCE", &[1], &[], []);
    let sum = file.variable("sum");
    file.outputs = vec![file.apply("READ_VARIABLE", &[sum], pair())];
    file.assign(sum, x);
    initialize_sum(&mut file);
    let mut session = session_for_a_pair(&file);
    assert_eq!(run(&mut session, 0, &[1.0, 2.0]).unwrap(), [10.0, 20.0]);
    assert_eq!(run(&mut session, 0, &[3.0, 4.0]).unwrap(), [1.0, 2.0]);
}

#[test]
fn a_loop_carries_an_input_with_an_open_axis() {
    let values = || [integer(), open_list()];
    let mut file = Tflite::default();
    let inputs = file.begin(values());
    file.outputs = vec![file.call("WHILE", &[1, 2], &inputs, values())[1]];
    file.while_positive(values());
    let [count, x] = file.begin(values());
    let step = file.constant(pair(), &[10.0_f32, 20.0]);
    file.outputs = vec![file.decrement(count), file.apply("ADD", &[x, step], pair())];
    assert_eq!(run(&mut session_for_a_pair(&file), 2, &[1.0, 2.0]).unwrap(), [21.0, 42.0]);
}
