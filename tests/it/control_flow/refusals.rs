//! Files whose calls or variables cannot be run are refused when they are read, with the cause.

use super::*;

#[track_caller]
fn assert_says(file: &Tflite, cause: &str) {
    let message = file.error();
    assert!(message.contains(cause), "{message}");
}

/// Each of `count` subgraphs calls the one that `next` gives, `calls` times in a row. One more negates.
fn chain(count: i32, calls: usize, next: impl Fn(i32) -> i32) -> Tflite {
    let mut file = Tflite::default();
    for index in 0..count {
        let [mut x] = file.begin([pair()]);
        for _ in 0..calls {
            [x] = file.call("STABLEHLO_COMPOSITE", &[next(index)], &[x], [pair()]);
        }
        file.outputs = vec![x];
    }
    let [x] = file.begin([pair()]);
    file.outputs = vec![file.apply("NEG", &[x], pair())];
    file
}

#[test]
fn calls_may_not_recur_nest_too_deeply_or_multiply_without_bound() {
    let deepest = session(&chain(16, 1, |index| index + 1), Device::Cpu)
        .run(&[TensorView::new(&[2], &[1.0_f32, 2.0])]);
    assert_eq!(deepest.unwrap()[0].values(), [-1.0, -2.0]);
    for count in [17, 5000] {
        assert_says(
            &chain(count, 1, |index| index + 1),
            "17 levels of nested calls; the limit is 16",
        );
    }
    assert_says(&chain(16, 10, |index| index + 1), "operations; the limit is 1000000");
    assert_says(&chain(1, 1, |_| 0), "subgraph 0 calls itself");
    assert_says(&chain(3, 1, |index| index % 2 + 1), "subgraph 1 calls itself");
    assert_says(&chain(1, 1, |_| 2), "names subgraph 2, but the file has 2");
    assert_says(&chain(1, 1, |_| -1), "names subgraph -1");
}

/// A loop on a count and a pair, whose body gives what `finish` makes of the pair.
fn looping(finish: fn(&mut Tflite, i32) -> Vec<i32>) -> Tflite {
    let values = || [integer(), pair()];
    let mut file = Tflite::default();
    let inputs = file.begin(values());
    file.outputs = file.call("WHILE", &[1, 2], &inputs, values()).to_vec();
    file.while_positive(values());
    let [count, x] = file.begin(values());
    file.outputs = [vec![file.decrement(count)], finish(&mut file, x)].concat();
    file
}

#[test]
fn a_fault_in_a_body_is_named_with_its_place() {
    assert_says(
        &looping(|_, _| Vec::new()),
        "subgraph 2 has 2 inputs and 1 outputs; expected 2 and 2",
    );
    assert_says(&looping(|_, _| vec![99]), "the output list of subgraph 2 names tensor 99");
    assert_says(
        &looping(|file, x| vec![file.apply("CONCATENATION", &[x, x], pair())]),
        "WHILE where a body turns a value of [2] float32 into [4] float32, first at operation 0. Inside LiteRT",
    );
    assert_says(
        &looping(|file, x| vec![file.apply("ADD", &[x], pair())]),
        "operation 0 (WHILE): in subgraph 2, operation 1 (ADD): input 1 is missing",
    );
    assert_says(
        &looping(|file, x| vec![file.apply("FlexErf", &[x], pair())]),
        "\"FlexErf\", first at operation 1 of subgraph 2",
    );
    assert_says(&looping(|file, _| vec![file.variable("v")]), "a variable's handle is a result");
    let mut composite = chain(1, 1, |_| 1);
    composite.apply("ADD", &[0], pair());
    assert_says(&composite, "operation 0 (STABLEHLO_COMPOSITE): in subgraph 1, operation 1 (ADD)");
}

#[test]
fn a_condition_is_one_bool() {
    let mut file = Tflite::default();
    let inputs = file.begin([pair()]);
    file.outputs = file.call("WHILE", &[1, 1], &inputs, [pair()]).to_vec();
    file.outputs = file.begin([pair()]).to_vec();
    assert_says(&file, "the condition is [2] float32; expected one bool");
}

#[test]
fn a_variable_needs_a_value_and_keeps_its_size() {
    type Use = fn(&mut Tflite, i32, i32);
    let cases: [(Use, &str); 4] = [
        (
            |file, v, _| _ = file.apply("READ_VARIABLE", &[v], pair()),
            "reads the variable \"v\" before anything assigns it",
        ),
        (|file, _, x| _ = file.apply("READ_VARIABLE", &[x], pair()), "no handle from a VAR_HANDLE"),
        (|file, v, _| _ = file.apply("NEG", &[v], pair()), "is a handle; expected a value"),
        (
            |file, v, x| {
                let longer = file.apply("CONCATENATION", &[x, x], pair());
                [x, longer].into_iter().for_each(|value| file.assign(v, value));
            },
            "the variable \"v\" holds [2] float32 and is assigned [4] float32",
        ),
    ];
    for (use_variable, cause) in cases {
        let mut file = Tflite::default();
        let ([x], variable) = (file.begin([pair()]), file.variable("v"));
        use_variable(&mut file, variable, x);
        file.outputs = vec![x];
        assert_says(&file, cause);
    }
}

#[test]
fn a_loop_does_not_run_to_give_an_initial_value() {
    let mut file = Tflite::default();
    file.outputs = file.begin([pair()]).to_vec();
    file.call("CALL_ONCE", &[1], &[], []);
    file.begin([]);
    let (variable, one) = (file.variable("v"), file.integer(1));
    let [never] = file.call("WHILE", &[2, 3], &[one], [integer()]);
    file.assign(variable, never);
    file.while_positive([integer()]);
    let [count] = file.begin([integer()]);
    file.outputs = vec![file.apply("ABS", &[count], integer())];
    assert_says(&file, "the value that it gives the variable \"v\" needs a loop or a state");
}
