//! Partitions, runs and state.

use hexbridge::{
    Conv2dOptions, DataType, Device, Error, Extreme, InputError, Model, ModelBuilder, OperandId,
    Padding, Place, Tensor, TensorType, TensorView,
};

use crate::support::models::{
    model_of, noise, places, plan_for, q, run_on, session_on, steps_apart, weights,
};

fn image(side: usize) -> TensorType {
    TensorType::i8([1, side, side, 16], q(0.1, -3))
}

fn conv(b: &mut ModelBuilder, x: OperandId) -> OperandId {
    let filter = weights(b, TensorType::i8([16, 3, 3, 16], q(0.001, 0)));
    b.conv_2d(x, filter, None, Conv2dOptions::default().padding(Padding::Same), q(0.1, -3)).unwrap()
}

/// Leaves `x` as it is, by a way that the DSP does not have.
fn detour(b: &mut ModelBuilder, x: OperandId) -> OperandId {
    let value = b.dequantize(x).unwrap();
    b.quantize(value, DataType::I8, q(0.1, -3)).unwrap()
}

#[test]
fn branches_share_dsp_calls_as_far_as_the_data_flow_allows() {
    let mut b = ModelBuilder::new();
    let x = b.input("x", image(32)).unwrap();
    let branch = |b: &mut ModelBuilder| {
        let first = conv(b, x);
        let between = detour(b, first);
        conv(b, between)
    };
    let outputs = [branch(&mut b), branch(&mut b), branch(&mut b)];
    let model = b.finish(outputs).unwrap();
    let plan = plan_for(&model, Device::Auto);
    assert_eq!(plan.partitions().len(), 2);
    assert_eq!(places(&plan), [Place::Hexagon, Place::Cpu, Place::Cpu, Place::Hexagon].repeat(3));
    assert!(plan.operations()[1].reason().unwrap().contains("float"));
    assert_eq!(run_on(&model, Device::Auto), run_on(&model, Device::Hexagon));
    assert!(steps_apart(&model) <= 2.0);
}

#[test]
fn work_too_small_for_a_dsp_call_stays_on_the_cpu_unless_asked_for() {
    let model = model_of(image(4), conv);
    let plan = plan_for(&model, Device::Auto);
    assert!(plan.operations()[0].reason().unwrap().contains("36864 multiply-adds"));
    assert!(plan.partitions().is_empty());
    assert_eq!(places(&plan_for(&model, Device::Hexagon)), [Place::Hexagon]);
}

#[test]
fn every_node_knows_its_operation() {
    let model = model_of(image(4), |b, x| {
        let y = conv(b, x);
        conv(b, y)
    });
    let plan = plan_for(&model, Device::Hexagon);
    let ops = plan.partitions()[0].graph().iter().filter(|node| node.as_op().is_some());
    assert_eq!(ops.map(|node| node.origin).collect::<Vec<_>>(), [None, Some(0), Some(1), None]);
}

#[test]
fn inputs_constants_and_repeats_can_be_outputs() {
    let mut b = ModelBuilder::new();
    let _unused = b.input("unused", image(2)).unwrap();
    let x = b.input("x", image(2)).unwrap();
    let constant = b.constant("c", TensorType::f32([2]), &[1.5_f32, -2.0]).unwrap();
    let (y, flat) = (conv(&mut b, x), b.reshape(x, &[64]).unwrap());
    let index = b.arg(Extreme::Max, y, 3, DataType::I64).unwrap();
    let model = b.finish([x, constant, y, y, flat, index]).unwrap();
    for device in [Device::Cpu, Device::Hexagon] {
        let outputs = run_on(&model, device);
        assert_eq!(outputs[0], noise(&image(2), 1));
        assert_eq!(outputs[1].values(), [1.5, -2.0]);
        assert_eq!(outputs[2], outputs[3]);
        assert_eq!(outputs[4].as_ref(), outputs[0].as_ref());
        let first_max =
            |row: &[i8]| row.iter().position(|code| Some(code) == row.iter().max()).unwrap() as i64;
        let expected: Vec<_> =
            outputs[2].as_slice::<i8>().unwrap().chunks(16).map(first_max).collect();
        assert_eq!(outputs[5].as_slice::<i64>().unwrap(), expected);
    }
}

#[test]
fn wrong_inputs_are_named() {
    let mut session = session_on(&model_of(image(1), conv), Device::Cpu);
    let message = |error: Error| error.to_string();
    assert_eq!(message(session.run(&[]).unwrap_err()), "0 inputs were given; expected 1");
    assert_eq!(
        message(session.run(&[TensorView::new(&[1, 1, 1, 16], &[0_u8; 16])]).unwrap_err()),
        "input 0 (\"x\") is [1, 1, 1, 16] uint8; expected [1, 1, 1, 16] int8 (scale 0.1, zero point -3)"
    );
    assert_eq!(
        message(session.run(&[TensorView::new(&[1, 1, 1, 16], &[0_i8; 3])]).unwrap_err()),
        "input 0 has 3 bytes; expected 16"
    );
    assert_eq!(
        message(session.run_into(&[[0; 16]], &mut [[0; 15]]).unwrap_err()),
        "output 0 has 15 bytes; expected 16"
    );
}

/// Adds the table entry at its input to a sum that it keeps, and gives that sum.
fn running_sum() -> Model {
    model_of(TensorType::new(DataType::I32, [1]), |b, index| {
        let sum = b.state("sum", TensorType::f32([1])).unwrap();
        let table = b.constant("table", TensorType::f32([2]), &[1.0_f32, 10.0]).unwrap();
        let entry = b.gather(table, index, 0).unwrap();
        let next = b.add(sum, entry, None).unwrap();
        b.keep_state(sum, next).unwrap();
        next
    })
}

#[test]
fn state_lasts_until_reset_and_survives_a_failed_run() {
    let mut session = session_on(&running_sum(), Device::Cpu);
    let mut sum = [Tensor::zeros(TensorType::f32([1])).unwrap()];
    for (index, expected) in [(0_i32, 1.0), (1, 11.0), (2, 11.0), (1, 21.0)] {
        let outcome = session.run_into(&[index.to_ne_bytes()], &mut sum);
        assert_eq!(matches!(outcome, Err(Error::Input(InputError::Value { .. }))), index == 2);
        assert_eq!(sum[0].values(), [expected]);
    }
    let one = [TensorView::new(&[1], &[1_i32])];
    assert_eq!(session.compiled().session().run(&one).unwrap()[0].values(), [10.0]);
    session.reset_state();
    assert_eq!(session.run(&one).unwrap()[0].values(), [10.0]);
}

#[test]
fn a_long_chain_reuses_two_buffers() {
    let model = model_of(image(8), |b, x| (0..200).fold(x, |y, _| conv(b, y)));
    let json: serde_json::Value =
        serde_json::from_str(&plan_for(&model, Device::Cpu).to_json()).unwrap();
    assert_eq!(json["arena_bytes"], 2 * image(8).byte_len());
}

#[test]
fn a_profile_puts_time_down_to_each_operation_that_runs() {
    let model = model_of(image(32), |b, x| {
        let y = conv(b, x);
        let _unread = conv(b, y);
        detour(b, y)
    });
    let costs = session_on(&model, Device::Auto).profile(&[noise(&image(32), 0).view()]).unwrap();
    assert_eq!(
        costs.iter().map(|cost| cost.host_time.is_zero()).collect::<Vec<_>>(),
        [false, true, false, false]
    );
    assert!(costs.iter().all(|cost| cost.dsp_cycles.is_none()));
}

#[test]
fn a_kernel_that_cannot_be_prepared_fails_at_compiling() {
    for weights_are_constant in [true, false] {
        let (mut b, ty) = (ModelBuilder::new(), TensorType::f32([1, 1, 1, 1]));
        let x = b.input("x", ty.clone()).unwrap();
        let filter = if weights_are_constant { b.constant("", ty, &[1.0_f32]).unwrap() } else { x };
        let options =
            hexbridge::Conv2dOptions::default().stride(300, 300).padding(hexbridge::Padding::Same);
        let y = b.transpose_conv_2d(x, filter, None, [300, 300], options, None).unwrap();
        let plan = plan_for(&b.finish([y]).unwrap(), Device::Cpu);
        let error = plan.compile(&hexbridge::Runtime::simulator()).unwrap_err();
        assert!(matches!(error, Error::Limit(_)));
        assert_eq!(
            error.to_string(),
            "operation 0 (TRANSPOSE_CONV): a transposed convolution's stride needs 90000 pixels; the limit is 65536"
        );
    }
}
