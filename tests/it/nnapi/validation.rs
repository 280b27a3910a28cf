//! What is refused and when, and what is valid but declined.

use hexbridge::front::nnapi::decoded_operations;

use super::*;

#[test]
fn wrong_operations_are_refused_with_their_cause_where_android_refuses_them() {
    let (pair, pixel) = (vec![counting(&[2]); 2], counting(&[1, 1, 1, 1]));
    let conv = vec![pixel.clone(), pixel, counting(&[1])];
    let product = [
        codes(&[1, 1], 0.5, &[1]),
        codes(&[1, 1], 0.5, &[1]),
        operand(Code::TensorInt32, &[1], 0.5, &[1]),
    ];
    let signed = operand(Code::Quant8Signed, &[1], 2.0, &[1_i8]);
    let mut no_forget_gate = lstm_inputs();
    no_forget_gate[2] = open();
    #[rustfmt::skip]
    let cases = [
        (106, pair.clone(), vec![open()], "when added: 106 is no operation"),
        (CONV_2D, conv.clone(), vec![open()], "when added: CONV_2D: it has 3 inputs; expected 7 or 8 or 10 or 11 or 13"),
        (ADD, [pair.clone(), reals(&[0.0])].concat(), vec![open()], "when added: ADD: input 2 is FLOAT32; expected INT32"),
        (RELU, vec![counting(&[1; 5])], vec![open()], "when added: RELU: input 0 has rank 5; expected 1 to 4"),
        (RELU, vec![counting(&[1])], vec![list(&[], &[])], "when added: RELU: output 0 is TENSOR_INT32; expected TENSOR_FLOAT32"),
        (CAST, vec![counting(&[2])], vec![list(&[3], &[])], "when added: CAST: shape [2] cannot be cast to [3]"),
        (MUL, [vec![signed.clone(); 2], ints(&[0])].concat(), vec![signed], "when added: MUL: the output has scale 2; expected more than 2 times 2"),
        (EMBEDDING_LOOKUP, vec![list(&[1], &[0])], vec![open()], "when added: EMBEDDING_LOOKUP: it has no input 1"),
        (FILL, [vec![list(&[1], &[2])], ints(&[0])].concat(), vec![open()], "when added: FILL: input 1 is INT32; expected FLOAT32"),
        (FILL, [vec![list(&[1], &[2])], ints(&[0])].concat(), vec![truths(&[], &[])], "when added: FILL: the data, output 0, is TENSOR_BOOL8"),
        (PACK, [ints(&[0]), vec![counting(&[1]), counting(&[1, 1])]].concat(), vec![open()], "when added: PACK: an input has rank 2; expected 1"),
        (PACK, [ints(&[0]), pair.clone()].concat(), vec![floats(&[2, 2, 1], &[])], "when added: PACK: an input has rank 1; expected 2"),
        (REVERSE, vec![codes(&[1], 0.5, &[1]), list(&[1], &[0])], vec![codes(&[], 1.0, &[])], "when added: REVERSE: an input is TENSOR_QUANT8_ASYMM [1] with scale 0.5"),
        (REVERSE, vec![counting(&[1]), list(&[2], &[0, 0])], vec![open()], "when added: REVERSE: input 1 has shape [2]; expected [1]"),
        (MIRROR_PAD, [vec![counting(&[1]), list(&[2, 2], &[0; 4])], ints(&[0])].concat(), vec![open()], "when added: MIRROR_PAD: input 1 has shape [2, 2]; expected [1, 2]"),
        (ABS, vec![operand(Code::TensorInt32, &[1], -1.0, &[1])], vec![list(&[], &[])], "when finished: operand 0 is a TENSOR_INT32 with scale -1"),
        (MIRROR_PAD, [vec![counting(&[1]), list(&[1, 2], &[0; 2])], ints(&[2])].concat(), vec![open()], "the mode is 2; expected 0 or 1"),
        (REVERSE, vec![counting(&[1]), list(&[1], &[1])], vec![open()], "axis 1 is out of range for rank 1"),
        (TOPK_V2, [&pair[..1], &ints(&[0])].concat(), vec![open(), list(&[], &[])], "the number of results is 0"),
        (ADD, [pair.clone(), ints(&[4])].concat(), vec![open()], "when bound: operation 0 (ADD): the activation is 4; expected 0 to 3"),
        (ADD, [vec![counting(&[2]), open()], ints(&[0])].concat(), vec![open()], "input 1 is omitted, but is not optional"),
        (RELU, vec![counting(&[2])], vec![floats(&[3], &[])], "output 0 is [2] float32, but is declared as [3] float32"),
        (CONV_2D, [conv.clone(), ints(&[0, 1, 1, 0])].concat(), vec![open()], "the padding scheme is 0; expected 1 or 2"),
        (GROUPED_CONV_2D, [conv, ints(&[1, 1, 1, 2, 0]), flags(&[0])].concat(), vec![open()], "expected 2 times the filter's 1"),
        (FULLY_CONNECTED, [&product[..], &ints(&[0])].concat(), vec![codes(&[], 1.0, &[])], "the bias has scale 0.5; expected 0.25"),
        (SPLIT, [&pair[..1], &ints(&[0, i32::MAX])].concat(), vec![open()], "it has 1 outputs for 2147483647 parts"),
        (LSTM, no_forget_gate, vec![open(); 4], "the forget gate lacks a matrix or its bias"),
    ];
    for (code, inputs, outputs, expected) in cases {
        let error = run(code, &inputs, &outputs).unwrap_err();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

#[test]
fn wrong_operand_types_are_refused_with_their_cause() {
    let cases: [(Code, &[u32], f32, i32, &str); 7] = [
        (Code::Int32, &[1], 0.0, 0, "a scalar of type INT32 has dimensions"),
        (Code::TensorFloat32, &[1], 1.0, 0, "expected 0 for both"),
        (Code::Quant8, &[1], 0.0, 0, "has scale 0"),
        (Code::Quant8Signed, &[1], 1.0, 128, "has zero point 128"),
        (Code::Quant16Symmetric, &[1], 1.0, 1, "has zero point 1; expected 0"),
        (Code::TensorFloat32, &[1; 257], 0.0, 0, "needs 257 axes"),
        (Code::TensorFloat32, &[0, 1 << 30], 0.0, 0, "takes 4 GiB or more"),
    ];
    for (code, shape, scale, zero_point, expected) in cases {
        let error = OperandType::new(code as i32, shape, scale, zero_point).unwrap_err().0;
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

#[test]
fn a_graph_must_give_each_operand_one_source_and_have_no_cycle() {
    let cases: [(&[[u32; 2]], &str); 3] = [
        (&[[0, 1], [1, 2]], "operand 3 is no input, and nothing sets or computes it"),
        (&[[0, 1], [0, 1], [1, 2], [1, 3]], "operand 1 is set or computed 2 times"),
        (&[[0, 1], [2, 3], [3, 2]], "the operations form a cycle"),
    ];
    for (edges, expected) in cases {
        let mut draft = Draft::default();
        (0..4).for_each(|_| draft.add_operand(open().0));
        edges.iter().for_each(|&[from, to]| draft.add_operation(RELU, &[from], &[to]).unwrap());
        draft.identify(&[0], &[1]).unwrap();
        assert_eq!(draft.finish().err().unwrap().0, expected);
    }
}

#[test]
fn every_operation_is_validated() {
    for code in 0..106 {
        let error = describe(code, &vec![open(); 70], &[0], &[open()]).err().unwrap();
        assert!(error.starts_with("when added: ") && !error.contains("no operation"), "{error}");
    }
}

/// The types of a valid use of each operation that is only validated: inputs, then outputs.
#[rustfmt::skip]
fn declined_operations() -> [(i32, Vec<Code>, Vec<Code>); 9] {
    use Code::{Bool, Float32 as F, Int32 as I, Quant8 as Q8, Quant16 as Q16, Quant16Symmetric, TensorFloat16 as Halves, TensorInt32 as Ints};
    [
        (10, vec![Ints, Ints, Q8], vec![Q8, Q8]),
        (15, vec![Halves, Ints, Halves, I], vec![Ints]),
        (41, vec![Q16, Q8, Ints, Q16], vec![Q16]),
        (44, vec![Q8, Q16, Ints, F, I, I, F, F, F], vec![Q8, Q16, Ints, Ints]),
        (52, vec![Q8, Q8, Quant16Symmetric, Q16, F, F, I, I, F, F, Bool], vec![Q8, Q16, Ints]),
        (56, vec![Halves, Halves, Bool], vec![Halves, Halves]),
        (74, vec![Halves, I, Ints], vec![Ints]),
        (81, vec![Q8, Q16, Ints, I, I, F, F, I, I, Bool], vec![Q8]),
        (82, vec![Q8, Q16, Ints, I, I, F, F, Bool], vec![Q8]),
    ]
}

#[test]
fn an_operation_that_no_device_runs_takes_only_its_own_operands() {
    assert_eq!(decoded_operations().count() + declined_operations().len(), 106);
    for (code, inputs, outputs) in declined_operations() {
        let declare = |types: &[Code], input_count| {
            let typed = |&ty: &Code| {
                let is_quantized = ty.to_string().contains("QUANT");
                operand::<u8>(ty, &[], is_quantized.into(), &[])
            };
            let operands: Vec<_> = types.iter().map(typed).collect();
            describe(code, &operands[..input_count], &[0], &operands[input_count..])
        };
        let (types, count) = ([&inputs[..], &outputs].concat(), inputs.len());
        let refusals = declare(&types, count).unwrap().refusals();
        assert_eq!(refusals, [Some("hexbridge does not have this operation".to_owned())]);
        for place in 0..types.len() {
            let mut wrong = types.clone();
            wrong[place] = Code::TensorBool;
            assert!(declare(&wrong, count).is_err(), "{code} takes bool at {place}");
            wrong.remove(place);
            let count = count - usize::from(place < count);
            assert!(declare(&wrong, count).is_err(), "{code} does without {place}");
        }
    }
}

#[test]
fn what_is_valid_and_beyond_hexbridge_is_declined() {
    let oem = [
        operand::<u8>(Code::OemBytes, &[2], 0.5, &[]),
        operand(Code::OemScalar, &[], 0.0, &[7_u8; 20]),
    ];
    let cases = [
        (ABS, vec![floats(&[1; 9], &[])], "needs 9 axes; the limit is 8"),
        (ABS, vec![floats(&[1 << 29], &[])], "needs 2147483648 bytes"),
        (OEM_OPERATION, oem.to_vec(), "hexbridge does not have this operation"),
    ];
    for (code, inputs, expected) in cases {
        let description = describe(code, &inputs, &[0], &inputs[..1]).unwrap();
        let refusals = description.refusals();
        assert!(refusals[0].as_ref().unwrap().contains(expected), "{refusals:?}");
        assert_eq!(description.bind_partially().unwrap().failures, refusals);
    }
}

#[test]
fn scales_that_are_set_after_an_operation_are_checked_at_the_end() {
    let mut draft = Draft::default();
    let filter = operand::<u8>(Code::Quant8PerChannel, &[1; 4], 0.0, &[]);
    let operands = [
        codes(&[1; 4], 1.0, &[]),
        filter,
        list(&[1], &[]),
        ints(&[1]).remove(0),
        codes(&[], 1.0, &[]),
    ];
    operands.into_iter().for_each(|operand| draft.add_operand(operand.0));
    draft.add_operation(CONV_2D, &[0, 1, 2, 3, 3, 3, 3], &[4]).unwrap();
    draft.set_channel_scales(1, 3, &[1.0]).unwrap();
    draft.identify(&[0, 1, 2, 3], &[4]).unwrap();
    assert_eq!(
        draft.finish().err().unwrap().0,
        "CONV_2D: input 1 has scales along axis 3; expected axis 0"
    );
}
