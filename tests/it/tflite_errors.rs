//! Files that are cut, damaged or unsupported: each is refused with a message that names the cause.

use hexbridge::{Device, Error, Model, Options, Plan, Runtime, Tensor};

use crate::support::tflite::Field::{Byte, Bytes, Int, Ints, Long, Nested, Text};
use crate::support::tflite::{F32, I8, INT4, Table, Tflite, U8, colour_classifier, tensor};

#[test]
fn a_file_that_is_no_model_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let whole = colour_classifier().bytes();
    let cases: [(&str, Option<&[u8]>, &str); 5] = [
        ("missing", None, "cannot be read"),
        ("", None, "not a regular file"),
        ("empty", Some(b""), "it has only 0 bytes"),
        ("text", Some(b"some words"), "no TFLite model"),
        ("cut", Some(&whole[..whole.len() / 2]), "cut short"),
    ];
    for (name, contents, expected) in cases {
        let path = folder.path().join(name);
        contents.inspect(|contents| std::fs::write(&path, contents).unwrap());
        let message = Model::open(&path).unwrap_err().to_string();
        assert!(
            message.starts_with(path.to_str().unwrap()) && message.contains(expected),
            "{message}"
        );
    }
}

/// The classifier's tensors are the picture, the filter, the bias, three results, the scores and the axes.
#[test]
fn each_contradiction_is_named() {
    type Damage = fn(&mut Tflite);
    fn picture(file: &mut Tflite, scales: &[f32], zero_point: i64) {
        file.tensors[0] = file.tensors[0].clone().scaled(scales, zero_point);
    }
    fn inputs(file: &mut Tflite, operator: usize, list: &[i32]) {
        file.operators[operator].set(1, Ints(list.to_vec()));
    }
    let cases: [(Damage, &str); 25] = [
        (|f| _ = f.operators[0].set(3, Byte(0)), "operation 0 (CONV_2D): the padding is missing"),
        (|f| _ = f.operators[1].options(1, [Byte(1)]), "(MAX_POOL_2D): the padding is missing"),
        (|f| _ = f.codes[0].set(2, Int(99)), "version 99 of CONV_2D, first at operation 0"),
        (|f| inputs(f, 1, &[99]), "operation 1 (MAX_POOL_2D) names tensor 99, but there are 8"),
        (|f| inputs(f, 1, &[-2]), "names tensor -2"),
        (|f| f.outputs = vec![8], "the output list names tensor 8"),
        (|f| f.outputs.clear(), "no outputs"),
        (|f| f.inputs = vec![0, 0], "tensor 0 (\"picture\") is listed twice"),
        (|f| f.inputs.clear(), "tensor 0 (\"picture\") has no data, is no input, and no operator"),
        (
            |f| inputs(f, 1, &[5]),
            "tensor 5 is read before operation 2 writes it: the operators form a cycle",
        ),
        (|f| inputs(f, 1, &[4]), "tensor 4 is read before operation 1 writes it"),
        (|f| inputs(f, 0, &[0]), "operation 0 (CONV_2D): input 1 is missing"),
        (|f| inputs(f, 1, &[3, 3]), "it has 2 inputs; expected at most 1"),
        (|f| inputs(f, 2, &[4, 3]), "operation 2 (MEAN): the list of axes is uint8"),
        (
            |f| _ = f.operators[1].set(2, Ints(vec![3])),
            "it writes tensor 3, which already has a value",
        ),
        (
            |f| _ = f.operators[3].set(0, Int(4)),
            "operation 3 names operator code 4, but the file has 4",
        ),
        (|f| _ = f.operators[0].options(1, [Byte(1)]), "the stride is [0, 0]"),
        (
            |f| _ = f.operators[0].options(1, [Byte(2)]),
            "padding 2; expected 0 for SAME or 1 for VALID",
        ),
        (
            |f| picture(f, &[0.0], 3),
            "tensor 0 (\"picture\") has scale 0; expected a finite number above zero",
        ),
        (|f| picture(f, &[f32::NAN], 0), "has scale NaN"),
        (|f| picture(f, &[1.0], 256), "has zero point 256; expected 0 to 255"),
        (|f| _ = f.tensors[0].set(0, Ints(vec![1, -8, 8, 3])), "has a negative size"),
        (|f| _ = f.tensors[1].set(2, Int(9)), "tensor 1 names buffer 9, but the file has 4"),
        (
            |f| _ = f.buffers[0].set(0, Bytes(vec![1; 8])),
            "tensor 1 has 8 bytes of data; expected 9",
        ),
        (|f| f.buffers[0] = Table::default().with(1, Long(u64::MAX)).with(2, Long(9)), "cut short"),
    ];
    for (damage, expected) in cases {
        let mut file = colour_classifier();
        damage(&mut file);
        assert!(file.error().contains(expected), "{:?} lacks {expected:?}", file.error());
    }
}

#[test]
fn an_unsupported_file_lists_all_that_it_lacks() {
    let mut file = Tflite::default();
    let (x, packed) = (file.input(tensor(F32, &[1])), file.input(tensor(INT4, &[1])));
    let text = file.input(tensor(5, &[1]).named("words"));
    let blocks = file.tensor(tensor(I8, &[1]).with(4, Nested(Table::default().with(4, Byte(2)))));
    let y = file.output(tensor(F32, &[1]));
    for name in ["WHERE", "UNIQUE", "WHERE", "Flex\x1bErf", "ADD"] {
        file.operator(name, &[x, text, blocks], &[y]);
    }
    file.codes[4].set(3, Int(9999));
    file.operator("FAKE_QUANT", &[x], &[y]).options(58, [Int(0), Int(0), Int(8), Byte(1)]);
    file.operator("FULLY_CONNECTED", &[x, x], &[y]).options(8, [Byte(4), Byte(1)]);
    file.operator("TANH", &[packed], &[y]);
    let lacks = [
        "4-bit and 2-bit tensors other than dense weights, first at tensor 1",
        "FAKE_QUANT with narrow_range, first at operation 5",
        "FULLY_CONNECTED with its fused activation, first at operation 6",
        "FULLY_CONNECTED with shuffled weights, first at operation 6",
        "UNIQUE, first at operation 1",
        "WHERE, first at operation 0",
        "blockwise, multi-axis or custom quantization, first at tensor 3",
        "string tensors, first at tensor 2 (\"words\")",
        "the Flex operator \"Flex\\u{1b}Erf\", first at operation 3",
        "the unknown operator 9999, first at operation 4",
    ];
    let error = file.error();
    let (list, _advice) = error.split_once(": ").unwrap().1.rsplit_once(". ").unwrap();
    assert_eq!(list.split("; ").collect::<Vec<_>>(), lacks);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    for shape in [&[1; 9][..], &[i32::MAX; 4]] {
        let mut file = Tflite::default();
        file.outputs = vec![file.input(tensor(U8, shape))];
        assert!(matches!(Model::from_bytes(file.bytes()), Err(Error::Limit(_))), "{shape:?}");
    }
}

#[test]
fn tables_that_share_one_long_name_cannot_multiply_it() {
    let mut file = colour_classifier();
    let named = tensor(F32, &[]).with(3, Text("x".repeat(10_000)));
    file.tensors.extend(vec![named; 500]);
    assert!(file.error().contains("overlap many times"));
}

/// Whether the bytes still make a model that runs.
fn runs(bytes: Vec<u8>, runtime: &Runtime) -> Result<(), Error> {
    let model = Model::from_bytes(bytes)?;
    if model.inputs().iter().any(|port| port.ty().byte_len() > 1 << 12) {
        return Ok(());
    }
    let inputs = model.inputs().iter().map(|port| Tensor::zeros(port.ty().clone()));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    let plan = Plan::new(&model, runtime.target(), &Options::default().device(Device::Hexagon))?;
    plan.compile(runtime)?.session().run(&inputs.iter().map(Tensor::view).collect::<Vec<_>>())?;
    Ok(())
}

#[test]
fn no_cut_and_no_damaged_byte_gets_as_far_as_a_runtime_error() {
    let (whole, runtime) = (colour_classifier().bytes(), Runtime::simulator());
    let mut random = fastrand::Rng::with_seed(1);
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << random.u8(..8);
        for bytes in [damaged, whole[..at].to_vec()] {
            let result = runs(bytes, &runtime);
            assert!(
                matches!(result, Ok(()) | Err(Error::Model(_) | Error::Limit(_))),
                "byte {at}: {result:?}"
            );
        }
    }
}
