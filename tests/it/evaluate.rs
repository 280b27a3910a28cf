//! `evaluate` on arrays in memory, as the Python module calls it.

use std::ops::ControlFlow;

use hexbridge::data::Opened;
use hexbridge::data::samples::{ArrayInMemory, Source};
use hexbridge::evaluate::{EvaluateOptions, Evaluation, Interrupted, Progress, Subject, Truth};
use hexbridge::faults::{Call, Fault};
use hexbridge::task::{Decoder, Task};
use hexbridge::{
    Activation, Conv2dOptions, DataType, DetectionOptions, Device, Model, ModelBuilder, OperandId,
    Options, Quantization, Runtime, SoftmaxOptions, TensorType,
};
use npyz::WriterBuilder;
use serde_json::{Value, json};

use crate::support::tflite::open_halving;

struct Trial<'a> {
    model: Model,
    runtime: Runtime,
    options: Options,
    settings: EvaluateOptions<'a>,
}

impl Trial<'_> {
    fn new(model: Model, baseline: Option<Model>) -> Self {
        let (mut settings, options) = (EvaluateOptions::default(), Options::default());
        settings.baseline = baseline;
        let options = options.device(Device::Hexagon);
        Self { model, runtime: Runtime::simulator(), options, settings }
    }

    fn on_cpu(model: Model, baseline: Option<Model>) -> Self {
        Self { options: Options::default().device(Device::Cpu), ..Self::new(model, baseline) }
    }

    /// `values` are those of all samples of the one input.
    fn watch(
        &self,
        values: &[f32],
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> anyhow::Result<Evaluation> {
        let ty = self.model.inputs()[0].ty();
        let shape = &[&[values.len() / ty.element_count()], ty.shape()].concat();
        let arrays = [ArrayInMemory { dtype: "<f4", shape, bytes: bytemuck::cast_slice(values) }];
        let model = Opened { model: self.model.clone(), has_shapes: false };
        let Self { runtime, options, settings, .. } = self;
        hexbridge::evaluate::evaluate(
            model,
            Source::Arrays(&arrays),
            runtime,
            options,
            settings,
            progress,
        )
    }

    fn run(&self, values: &[f32]) -> anyhow::Result<Evaluation> {
        self.watch(values, &mut |_| ControlFlow::Continue(()))
    }

    fn json(&self, values: &[f32]) -> Value {
        serde_json::from_str(&self.run(values).unwrap().to_json()).unwrap()
    }

    fn error(&self, values: &[f32]) -> String {
        format!("{:#}", self.run(values).unwrap_err())
    }
}

fn model_of(
    shape: &[usize],
    rest: impl FnOnce(&mut ModelBuilder, OperandId) -> Vec<OperandId>,
) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32(shape)).unwrap();
    let outputs = rest(&mut b, x);
    b.finish(outputs).unwrap()
}

/// Multiplies each channel by its factor.
fn scale(b: &mut ModelBuilder, x: OperandId, factors: [f32; 2], name: &str) -> OperandId {
    let filter = b.constant("", TensorType::f32([2, 1, 1, 2]), &[factors[0], 0.0, 0.0, factors[1]]);
    let y = b.conv_2d(x, filter.unwrap(), None, Conv2dOptions::default(), None).unwrap();
    b.set_name(y, name).unwrap();
    y
}

/// Its logits are its two inputs, times `factors`.
fn classifier(factors: [f32; 2]) -> Model {
    model_of(&[1, 1, 1, 2], |b, x| {
        let logits = scale(b, x, factors, "logits");
        vec![b.reshape(logits, &[1, 2]).unwrap()]
    })
}

/// Two 8-bit layers, which the DSP rounds otherwise than the CPU.
fn quantized_classifier() -> Model {
    let (mut b, mut random) = (ModelBuilder::new(), fastrand::Rng::with_seed(1));
    let coding = Quantization::new(0.01, 128);
    let mut x = b.input("x", TensorType::u8([1, 64], coding)).unwrap();
    for (name, scale) in [("first", 0.047), ("second", 0.31)] {
        let codes = Vec::from_iter((0..64 * 64).map(|_| random.u8(..)));
        let weights =
            b.constant("", TensorType::u8([64, 64], Quantization::new(0.0031, 128)), &codes);
        let result = Quantization::new(scale / 4.0, 128);
        x = b.fully_connected(x, weights.unwrap(), None, Activation::None, result).unwrap();
        b.set_name(x, name).unwrap();
    }
    let shares = b.softmax(x, SoftmaxOptions::default(), Quantization::new(1.0 / 256.0, 0));
    b.finish([shares.unwrap()]).unwrap()
}

fn noise(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..count).map(|_| 2.0 * random.f32() - 1.0).collect()
}

#[test]
fn a_baseline_with_another_coding_gets_the_values_of_the_models_codes() {
    let dequantizer = |zero_point| {
        let mut b = ModelBuilder::new();
        let x = b.input("x", TensorType::u8([1, 2], Quantization::new(0.5, zero_point))).unwrap();
        let y = b.dequantize(x).unwrap();
        b.finish([y]).unwrap()
    };
    let Trial { model, runtime, options, settings } =
        Trial::on_cpu(dequantizer(10), Some(dequantizer(20)));
    let codes = [ArrayInMemory { dtype: "|u1", shape: &[2, 1, 2], bytes: &[11, 12, 13, 90] }];
    let (model, source) = (Opened { model, has_shapes: false }, Source::Arrays(&codes));
    let go_on = &mut |_| ControlFlow::Continue(());
    let found =
        hexbridge::evaluate::evaluate(model, source, &runtime, &options, &settings, go_on).unwrap();
    assert_eq!(found.snr_db, [Some(f64::INFINITY)]);
    assert!(found.notes.iter().any(|note| note.contains("real values")), "{:?}", found.notes);
}

#[test]
fn labels_for_a_task_without_classes_are_refused() {
    let mut trial = Trial::on_cpu(classifier([1.0; 2]), None);
    (trial.settings.task, trial.settings.labels) =
        (Some(Task::Values), Some("labels.txt".as_ref()));
    assert!(trial.error(&[1.0, 2.0]).contains("--labels"));
}

#[test]
fn the_figures_are_those_of_the_samples() {
    let mut trial = Trial::on_cpu(classifier([1.0, 2.0]), Some(classifier([1.0, 1.0])));
    let mut truth = std::io::Cursor::new(Vec::new());
    let writer = npyz::WriteOptions::new().default_dtype().shape(&[4]).writer(&mut truth);
    let mut writer = writer.begin_nd().unwrap();
    writer.extend([0_i64, 0, 1, 0]).and_then(|()| writer.finish()).unwrap();
    trial.settings.truth = Some(Truth::Npy(truth.into_inner().leak()));
    // The model turns the second sample into class 1, and makes a tie of the last.
    let report = trial.json(&[9.0, 1.0, 3.0, 2.0, 0.0, 1.0, 2.0, 1.0]);
    let expected = json!({
        "samples": 4, "task": "classes", "top1_agreement": 0.75, "accuracy": 0.75,
        "baseline_accuracy": 1.0, "p_value": 1.0, "beyond_chance": false,
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&report[key], value, "{key}"));
    let snr_db = report["snr_db"][0].as_f64().unwrap();
    assert!((snr_db - 10.0 * (101.0_f64 / 7.0).log10()).abs() < 1e-9, "{snr_db}");
    let worst =
        Vec::from_iter(report["worst"].as_array().unwrap().iter().map(|it| it["index"].clone()));
    assert_eq!(worst, [1, 2, 3, 0]);
    assert_eq!(report["worst"][0]["difference"], "class 1, where the baseline has class 0");
}

#[test]
fn results_do_not_depend_on_the_threads_or_on_sharing_a_runtime() {
    let (mut trial, values) = (Trial::new(quantized_classifier(), None), noise(64 * 300));
    trial.settings.threads = 1;
    let expected = trial.json(&values);
    assert_eq!((&expected["subject"], &expected["samples"]), (&json!("simulator"), &json!(300)));
    assert_eq!(expected["worst"].as_array().unwrap().len(), 5);
    trial.settings.threads = 3;
    assert_eq!(trial.json(&values), expected);
    // A fault that never comes keeps all threads on the one simulator, as on a DSP.
    trial.runtime.faults().unwrap().inject(Call::Any, u64::MAX / 2, Fault::Fail);
    assert_eq!(trial.json(&values), expected);
}

#[test]
fn a_dsp_that_fails_ends_the_evaluation_even_with_a_fallback() {
    let mut trial = Trial::new(quantized_classifier(), None);
    trial.options = trial.options.cpu_fallback(true);
    trial.settings.threads = 1;
    trial.runtime.faults().unwrap().inject_list("execute_new#3=fail").unwrap();
    assert!(trial.error(&noise(64 * 9)).starts_with("sample 2: "));
}

#[test]
fn progress_reaches_the_total_and_can_interrupt() {
    let (trial, values) = (Trial::new(quantized_classifier(), None), noise(64 * 200));
    let mut seen = Vec::new();
    let watch = &mut |progress: Progress| {
        seen.push((progress.done, progress.total));
        ControlFlow::Continue(())
    };
    trial.watch(&values, watch).unwrap();
    assert!(seen.is_sorted() && seen.last() == Some(&(200, 200)), "{seen:?}");
    for last in [0, 1, 200] {
        let stop = &mut |it: Progress| {
            if it.done < last { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        assert!(trial.watch(&values, stop).unwrap_err().is::<Interrupted>());
    }
}

#[test]
fn a_stateful_model_starts_each_sample_afresh() {
    let summing = model_of(&[2], |b, x| {
        let sum = b.state("sum", TensorType::f32([2])).unwrap();
        let next = b.add(sum, x, None).unwrap();
        b.keep_state(sum, next).unwrap();
        vec![next]
    });
    let trial = Trial::on_cpu(summing, Some(model_of(&[2], |_, x| vec![x])));
    assert_eq!(trial.run(&noise(20)).unwrap().snr_db, [Some(f64::INFINITY)]);
}

#[test]
fn the_layer_that_adds_the_error_is_named_though_channels_were_rescaled() {
    let chain = |factors: [[f32; 2]; 3]| {
        model_of(&[1, 4, 4, 2], |b, x| {
            let layers = factors.into_iter().zip(["up", "down", "last"]);
            vec![layers.fold(x, |x, (factors, name)| scale(b, x, factors, name))]
        })
    };
    let model = chain([[8.0, 1.0], [0.125, 1.0], [1.1, 1.1]]);
    let report = Trial::on_cpu(model, Some(chain([[1.0; 2]; 3]))).json(&noise(32));
    let layers = report["worst"][0]["layers"].as_array().unwrap();
    assert_eq!((layers.len(), &layers[0]["name"]), (1, &json!("last")));
    assert!((layers[0]["snr_db"].as_f64().unwrap() - 20.0).abs() < 1e-3, "{layers:?}");
}

#[test]
fn a_baseline_may_have_its_outputs_in_another_order() {
    let pair = |order: [usize; 2]| {
        model_of(&[1, 1, 1, 2], |b, x| {
            let outputs = [scale(b, x, [2.0; 2], "double"), scale(b, x, [3.0; 2], "triple")];
            order.map(|place| outputs[place]).to_vec()
        })
    };
    assert_eq!(
        Trial::on_cpu(pair([0, 1]), Some(pair([1, 0]))).json(&noise(4))["snr_db"],
        json!([200.0, 200.0])
    );
    let message = Trial::on_cpu(pair([0, 1]), Some(classifier([1.0; 2]))).error(&noise(4));
    assert!(message.contains("its outputs: one model has 2 and the other 1"), "{message}");
}

#[test]
fn boxes_in_another_order_are_the_same_boxes() {
    // The input is the scores of two anchors that lie apart.
    let detector = |factors| {
        model_of(&[1, 1, 1, 2], |b, x| {
            let scores = scale(b, x, factors, "scores");
            let scores = b.reshape(scores, &[1, 2, 1]).unwrap();
            let deltas = b.constant("", TensorType::f32([1, 2, 4]), &[0_f32; 8]).unwrap();
            let anchors = [0.2_f32, 0.2, 0.2, 0.2, 0.7, 0.7, 0.2, 0.2];
            let anchors = b.constant("", TensorType::f32([2, 4]), &anchors).unwrap();
            let mut options = DetectionOptions::default();
            options.background_classes = 0;
            let found = b.detection_postprocess(deltas, scores, anchors, options).unwrap();
            vec![found.scores, found.boxes, b.cast(found.classes, DataType::F32).unwrap()]
        })
    };
    let mut trial = Trial::on_cpu(detector([0.9, 1.1]), Some(detector([1.0; 2])));
    trial.settings.gates.min_agreement = Some(1.0);
    let report = trial.json(&[0.6, 0.55]);
    assert_eq!((&report["boxes"]["matched"], &report["failures"]), (&json!(2), &json!([])));
    assert!((report["snr_db"][0].as_f64().unwrap() - 20.0).abs() < 1e-3, "{report}");
    assert_eq!(report["snr_db"][1], 200.0);
    assert_eq!(
        trial.run(&[0.0, 0.0]).unwrap().failures,
        ["neither side finds anything to agree on"]
    );
    trial.model = detector([1.0, 0.0]);
    let report = trial.json(&[0.6, 0.55]);
    assert_eq!((&report["agreement"], &report["boxes"]["only_baseline"]), (&json!(0.5), &json!(1)));
    assert!(report["snr_db"][1].as_f64().unwrap() < 3.0, "{report}");
}

#[test]
fn a_gate_passes_equal_outputs_but_nothing_that_proves_nothing() {
    let gated = |mut trial: Trial<'static>| {
        (trial.settings.gates.min_snr_db, trial.settings.gates.min_agreement) =
            (Some(999.0), Some(1.0));
        trial
    };
    let doubled = model_of(&[1, 1, 1, 2], |b, x| {
        let sum = b.add(x, x, None).unwrap();
        vec![b.reshape(sum, &[1, 2]).unwrap()]
    });
    let mut trial = gated(Trial::on_cpu(classifier([2.0; 2]), Some(doubled)));
    assert_eq!(trial.run(&noise(8)).unwrap().failures, [""; 0]);
    let with_nan = trial.run(&[1.0, 2.0, f32::NAN, 0.0]).unwrap();
    assert_eq!(
        (with_nan.failures[0].as_str(), with_nan.worst[0].index),
        ("1 of 2 samples give NaN", 1)
    );
    assert!(trial.error(&[]).contains("no samples"));
    trial.settings.task = Some(Task::Values);
    assert!(trial.error(&noise(8)).contains("--min-agreement needs classes, boxes or masks"));
    trial.settings.task = Some(Task::Boxes);
    assert!(trial.error(&noise(8)).contains("cannot be read as boxes"));
    for baseline in [None, Some(classifier([1.0; 2]))] {
        let same = gated(Trial::on_cpu(classifier([1.0; 2]), baseline)).run(&noise(8)).unwrap();
        assert!(same.subject == Subject::Cpu && same.failures[0].contains("compared with itself"));
    }
}

#[test]
fn what_reading_has_to_tell_is_told_once() {
    let mut values = noise(64 * 5);
    (values[64], values[200], values[201], values[300]) = (9.0, 9.0, 9.0, f32::NAN);
    let evaluation = Trial::new(quantized_classifier(), None).run(&values).unwrap();
    let [note] = &evaluation.notes[..] else { panic!("{:?}", evaluation.notes) };
    assert!(
        note.starts_with("in 2 of 4 samples, such as sample 1: ") && note.ends_with("clamped"),
        "{note}"
    );
    assert_eq!(evaluation.unreadable[0].name, "sample 4");
}

#[test]
fn a_model_that_waits_for_its_sizes_has_no_task_yet() {
    assert_eq!(Decoder::infer(&open_halving().model()).task(), Task::Values);
}
