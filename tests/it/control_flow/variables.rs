//! Resource variables last from run to run.

use hexbridge::Place;

use super::*;
use crate::support::models::{places, plan_for};

pub fn initialize_sum(file: &mut Tflite) {
    file.begin([]);
    let (sum, start) = (file.variable("sum"), file.constant(pair(), &[10.0_f32, 20.0]));
    file.assign(sum, start);
}

/// Adds its input to a variable, and gives the element of that which the count names.
fn accumulator() -> Tflite {
    let mut file = Tflite::default();
    let [index, x] = file.begin([integer(), pair()]);
    file.call("CALL_ONCE", &[1], &[], []);
    let sum = file.variable("sum");
    let old = file.apply("READ_VARIABLE", &[sum], pair());
    let new = file.apply("ADD", &[old, x], pair());
    file.assign(sum, new);
    let stored = file.apply("READ_VARIABLE", &[sum], pair());
    file.outputs = vec![file.apply("GATHER", &[stored, index], tensor(F32, &[]))];
    initialize_sum(&mut file);
    file
}

#[test]
fn only_a_run_that_succeeds_changes_a_variable_and_a_reset_restores_it() {
    for device in DEVICES {
        let mut session = session(&accumulator(), device);
        assert_eq!(run(&mut session, 0, &[1.0, 2.0]).unwrap(), [11.0]);
        run(&mut session, 2, &[1.0, 2.0]).unwrap_err();
        session
            .profile(&[TensorView::new(&[], &[0]), TensorView::new(&[2], &[5.0_f32; 2])])
            .unwrap();
        assert_eq!(run(&mut session, 1, &[1.0, 2.0]).unwrap(), [24.0]);
        assert_eq!(run(&mut session.compiled().session(), 1, &[1.0, 2.0]).unwrap(), [22.0]);
        session.reset_state();
        assert_eq!(run(&mut session, 1, &[1.0, 3.0]).unwrap(), [23.0]);
    }
}

#[test]
fn a_variable_that_no_run_assigns_is_a_constant() {
    let mut file = Tflite::default();
    let [_, x] = file.begin([integer(), pair()]);
    file.call("CALL_ONCE", &[1], &[], []);
    let sum = file.variable("sum");
    let value = file.apply("READ_VARIABLE", &[sum], pair());
    let negated = file.apply("NEG", &[value], pair());
    file.outputs = vec![file.apply("ADD", &[negated, x], pair())];
    initialize_sum(&mut file);
    assert_eq!(places(&plan_for(&file.model(), Device::Cpu))[3..5], [Place::Folded, Place::Cpu]);
    assert_eq!(run(&mut session(&file, Device::Cpu), 0, &[1.0, 2.0]).unwrap(), [-9.0, -18.0]);
}

#[test]
fn signatures_are_refused_together_only_if_one_assigns_what_the_other_uses() {
    let mut file = accumulator();
    for _ in 0..2 {
        file.begin([]);
        file.call("CALL_ONCE", &[1], &[], []);
        let sum = file.variable("sum");
        file.outputs = vec![file.apply("READ_VARIABLE", &[sum], pair())];
    }
    for (name, subgraph) in [("add", 0), ("get", 2), ("peek", 3)] {
        file.add_signature(name, subgraph, [&[], &[]]);
    }
    let plan_each = |names: [&str; 2]| {
        let model = file.model();
        names.iter().try_for_each(|name| Session::new(&model.with_signature(name)?).map(drop))
    };
    plan_each(["add", "add"]).unwrap();
    plan_each(["get", "peek"]).unwrap();
    for [first, second] in [["add", "get"], ["get", "add"]] {
        let message = plan_each([first, second]).unwrap_err().to_string();
        let cause = format!("signature {first:?} and signature {second:?} sharing ");
        assert!(message.contains(&cause) && message.contains("\"sum\""), "{message}");
    }
}

/// A loop with no result that is used, whose body adds to a variable through a handle that it is given.
pub fn accumulating_loop() -> Tflite {
    let values = || [integer(), handle(), pair()];
    let mut file = Tflite::default();
    let [count, x] = file.begin([integer(), pair()]);
    file.call("CALL_ONCE", &[1], &[], []);
    let sum = file.variable("sum");
    file.outputs = vec![file.apply("READ_VARIABLE", &[sum], pair())];
    file.call("WHILE", &[2, 3], &[count, sum, x], values());
    initialize_sum(&mut file);
    file.while_positive(values());
    let [count, sum, x] = file.begin(values());
    let old = file.apply("READ_VARIABLE", &[sum], pair());
    let new = file.apply("ADD", &[old, x], pair());
    file.assign(sum, new);
    file.outputs = vec![file.decrement(count), sum, x];
    file
}

#[test]
fn a_loop_assigns_a_variable_unless_it_runs_out_of_iterations() {
    for device in DEVICES {
        let options = Options::default().device(device).max_iterations(3);
        let mut session = session_with(&accumulating_loop(), &options);
        assert_eq!(run(&mut session, 3, &[1.0, 2.0]).unwrap(), [10.0, 20.0]);
        let message = run(&mut session, 4, &[1.0, 2.0]).unwrap_err().to_string();
        assert!(message.starts_with("operation 3 (WHILE): it has not ended"), "{message}");
        for _ in 0..2 {
            assert_eq!(run(&mut session, 0, &[1.0, 2.0]).unwrap(), [13.0, 26.0]);
        }
    }
}

#[test]
fn an_output_keeps_its_name_when_it_is_stored_and_read_again() {
    let mut file = Tflite::default();
    let [x] = file.begin([pair()]);
    let (y, last) = (file.apply("NEG", &[x], pair().named("y")), file.variable("last"));
    file.assign(last, y);
    file.apply("READ_VARIABLE", &[last], pair().named("stored"));
    file.outputs = vec![y];
    assert_eq!(file.model().outputs()[0].name(), "y");
}
