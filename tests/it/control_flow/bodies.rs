//! Loops and branches give the right results, within their limits.

use std::time::Duration;

use hexbridge::{Model, Place, Tensor};

use super::*;
use crate::support::models::{places, plan_for};
use crate::support::tflite::Table;

#[test]
fn a_product_in_a_loop_runs_on_either_device_and_allocates_nothing() {
    let codes = Vec::from_iter(0..32_u8);
    for device in DEVICES {
        let (mut session, mut output) = (session(&rotating_loop(), device), [[0; 32]]);
        let on_dsp = session.compiled().plan().partitions().len();
        assert_eq!(on_dsp, usize::from(device == Device::Hexagon));
        for count in [5_i32, 0, 1, 33] {
            let inputs = [&count.to_ne_bytes()[..], &codes];
            let counted =
                allocation_counter::measure(|| session.run_into(&inputs, &mut output).unwrap());
            assert!(count == 5 || counted.count_total == 0);
            assert_eq!(output[0], std::array::from_fn(|at| (at as u8 + count as u8) % 32));
        }
    }
}

/// Each iteration exchanges two values, one of which starts as a constant.
#[test]
fn values_that_change_places_are_not_overwritten() {
    let values = || [integer(), pair(), pair()];
    let mut file = Tflite::default();
    let ([count, x], other) =
        (file.begin([integer(), pair()]), file.constant(pair(), &[3.0_f32, 4.0]));
    file.outputs = file.call("WHILE", &[1, 2], &[count, x, other], values())[1..].to_vec();
    file.while_positive(values());
    let [count, a, b] = file.begin(values());
    file.outputs = vec![file.decrement(count), b, a];
    let mut session = session(&file, Device::Cpu);
    assert_eq!(run(&mut session, 3, &[1.0, 2.0]).unwrap(), [3.0, 4.0, 1.0, 2.0]);
    assert_eq!(run(&mut session, 2, &[1.0, 2.0]).unwrap(), [1.0, 2.0, 3.0, 4.0]);
}

/// Counts down, and stores the count times its input in that row of a list of nines.
fn list_of_multiples(rows: i32) -> Tflite {
    let list = || tensor(F32, &[rows, 2]);
    let values = || [integer(), list(), pair()];
    let mut file = Tflite::default();
    let ([count, x], nines) =
        (file.begin([integer(), pair()]), file.constant(list(), &vec![9.0_f32; 2 * rows as usize]));
    file.outputs = vec![file.call("WHILE", &[1, 2], &[count, nines, x], values())[1]];
    file.while_positive(values());
    let [count, old, x] = file.begin(values());
    let (index, factor) = (file.decrement(count), file.apply("CAST", &[count], tensor(F32, &[])));
    let (multiple, row_shape) = (file.apply("MUL", &[x, factor], pair()), file.list(&[1, 2]));
    let row = file.apply("RESHAPE", &[multiple, row_shape], tensor(F32, &[1, 2]));
    let [head_size, tail_begin] = [(index, -1), (count, 0)].map(|(first, second)| {
        let second = file.integer(second);
        file.apply("PACK", &[first, second], tensor(I32, &[2]))
    });
    let (start, rest) = (file.list(&[0, 0]), file.list(&[-1, -1]));
    let head = file.apply("SLICE", &[old, start, head_size], list());
    let tail = file.apply("SLICE", &[old, tail_begin, rest], list());
    file.outputs = vec![index, file.apply("CONCATENATION", &[head, row, tail], list()), x];
    file
}

#[test]
fn a_list_gets_its_rows_and_must_keep_its_length() {
    for device in DEVICES {
        let mut session = session(&list_of_multiples(4), device);
        assert_eq!(
            run(&mut session, 4, &[1.0, 2.0]).unwrap(),
            [1.0, 2.0, 2.0, 4.0, 3.0, 6.0, 4.0, 8.0]
        );
        assert_eq!(
            run(&mut session, 1, &[5.0, 6.0]).unwrap(),
            [5.0, 6.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0]
        );
        assert_eq!(run(&mut session, 0, &[5.0, 6.0]).unwrap(), [9.0; 8]);
        let message = run(&mut session, 5, &[1.0, 2.0]).unwrap_err().to_string();
        assert!(message.starts_with("operation 10 (CONCATENATION): it puts 1 rows"), "{message}");
        assert_eq!(session.compiled().plan().operations()[10].kind(), "CONCATENATION");
    }
}

#[test]
fn a_list_is_updated_in_place() {
    let plan = plan_for(&list_of_multiples(1 << 12).model(), Device::Cpu);
    let report: serde_json::Value = serde_json::from_str(&plan.to_json()).unwrap();
    // The loop's output and the body's input, but no output of the body.
    assert_eq!(report["arena_bytes"].as_u64().unwrap() / (8 << 12), 2);
}

#[test]
fn a_damaged_file_is_refused_or_ends_its_run() {
    let (mut random, mut runs) = (fastrand::Rng::with_seed(1), 0);
    let options = Options::default().device(Device::Cpu).max_iterations(10);
    let choice = branches(|_, count| count, (pair(), &[7.0, 8.0]));
    for file in [list_of_multiples(4), super::variables::accumulating_loop(), choice] {
        let whole = file.bytes();
        for _ in 0..1500 {
            let mut bytes = whole.clone();
            bytes[random.usize(..whole.len() / 4) * 4] = random.u8(..12);
            let plan = Model::from_bytes(bytes)
                .and_then(|it| Plan::new(&it, &Target::default(), &options));
            let Ok(compiled) = plan.and_then(|plan| plan.compile(&Runtime::simulator())) else {
                continue;
            };
            runs += usize::from(run(&mut compiled.session(), 2, &[1.0, 2.0]).is_ok());
        }
    }
    assert!((100..4000).contains(&runs), "{runs}");
}

/// A loop on constants alone, whose condition always holds.
fn endless_loop() -> Tflite {
    let mut file = Tflite::default();
    let one = file.integer(1);
    file.outputs = file.call("WHILE", &[1, 2], &[one], [integer()]).to_vec();
    file.while_positive([integer()]);
    let [count] = file.begin([integer()]);
    file.outputs = vec![file.apply("ABS", &[count], integer())];
    file
}

#[test]
fn an_endless_loop_opens_and_its_run_ends_at_either_deadline() {
    let (short, unlimited) =
        (Duration::from_millis(1), Options::default().max_iterations(u64::MAX));
    let mut with_plans =
        session_with(&endless_loop(), &unlimited.clone().deadline(short).cpu_fallback(true));
    let no_inputs: [Tensor; 0] = [];
    let own =
        session_with(&endless_loop(), &unlimited).run_into_within(&no_inputs, &mut [[0; 4]], short);
    for error in
        [with_plans.run(&[]).unwrap_err(), with_plans.profile(&[]).unwrap_err(), own.unwrap_err()]
    {
        assert!(matches!(error, Error::Timeout(_)));
        let expected = "the model's loops and branches did not end within the deadline of 1ms";
        assert_eq!(error.to_string(), expected);
    }
    let compiled = with_plans.compiled();
    assert!(std::ptr::eq(compiled.plan_of_last_run(), compiled.plan()), "the CPU took over");
}

#[test]
fn nested_loops_share_the_limit_on_iterations() {
    let values = || [integer(), pair()];
    let mut file = Tflite::default();
    let inputs = file.begin(values());
    file.outputs = vec![file.call("WHILE", &[1, 2], &inputs, values())[1]];
    file.while_positive(values());
    let [count, x] = file.begin(values());
    file.outputs =
        vec![file.decrement(count), file.call("WHILE", &[1, 3], &[count, x], values())[1]];
    let [count, x] = file.begin(values());
    file.outputs = vec![file.decrement(count), file.apply("ADD", &[x, x], pair())];
    // 3 outer iterations, with 3, 2 and 1 inner ones.
    let outcome = |most| {
        run(&mut session_with(&file, &Options::default().max_iterations(most)), 3, &[1.0, 2.0])
    };
    assert_eq!(outcome(9).unwrap(), [64.0, 128.0]);
    assert!(outcome(8).unwrap_err().to_string().contains("have made 8 iterations"));
}

/// Doubles its input if `condition` gives true, and else gives `other`.
fn branches(condition: fn(&mut Tflite, i32) -> i32, other: (Table, &[f32])) -> Tflite {
    let mut file = Tflite::default();
    let [count, x] = file.begin([integer(), pair()]);
    let (zero, count) = (file.integer(0), condition(&mut file, count));
    let is_positive = file.apply("LESS", &[zero, count], flag());
    file.outputs = file.call("IF", &[1, 2], &[is_positive, x], [pair()]).to_vec();
    let [x] = file.begin([pair()]);
    file.outputs = vec![file.apply("ADD", &[x, x], pair())];
    file.begin([pair()]);
    file.outputs = vec![file.constant(other.0, other.1)];
    file
}

#[test]
fn the_data_chooses_between_branches_of_one_shape() {
    for device in DEVICES {
        let mut session = session(&branches(|_, count| count, (pair(), &[7.0, 8.0])), device);
        assert_eq!(run(&mut session, 1, &[1.0, 2.0]).unwrap(), [2.0, 4.0]);
        assert_eq!(run(&mut session, 0, &[1.0, 2.0]).unwrap(), [7.0, 8.0]);
    }
    let message = branches(|_, count| count, (tensor(F32, &[3]), &[0.0; 3])).error();
    assert!(message.contains("result 0 is [2] float32 or [3] float32, by the branch"), "{message}");
}

#[test]
fn a_constant_condition_leaves_one_branch_whatever_the_shape_of_the_other() {
    let file = branches(|file, _| file.integer(1), (tensor(F32, &[3]), &[0.0; 3]));
    assert_eq!(run(&mut session(&file, Device::Cpu), 0, &[1.0, 2.0]).unwrap(), [2.0, 4.0]);
    let expected = [Place::Folded, Place::Hexagon, Place::Hexagon];
    assert_eq!(places(&plan_for(&file.model(), Device::Hexagon)), expected);
}
