//! Every sample of `src/samples/`, on every device and through every front end.
//!
//! A front end skips a sample only where it lacks the operator or the data type, or the sample says
//! so. The table of `docs/operations.md` names each such case, so a new one fails its test.

mod nnapi;
mod operations_page;
mod tflite;

use hexbridge::samples::{
    self, Argument, Call, DATA_TYPES, Sample, SampleModel, SampleTensor, Source,
};
use hexbridge::verify::{largest_gap, noise_inputs};
use hexbridge::{DataType, Device, Model, Options, Place, Plan, Target, Tensor};

use crate::support::models::{compare, places, session_on, views};

struct FrontEnd {
    calls: fn(&Sample) -> &[Call],
    /// Gives the model of one call, or `None` if the front end lacks its operator or its data type.
    read: fn(&str, &Call, &SampleModel) -> Option<Model>,
    /// Whether it keeps a state by itself, starting at 0, and does not take it as an input.
    keeps_state: bool,
    /// Every operator that it has.
    operators: fn() -> Vec<String>,
}

impl FrontEnd {
    /// Each way in which the front end expresses `sample`, with the operator's name.
    fn named_calls(&self, sample: &Sample) -> Vec<(String, Call)> {
        let listed = (self.calls)(sample);
        let calls = if listed.is_empty() { vec![Call::default()] } else { listed.to_vec() };
        calls
            .into_iter()
            .map(|call| (call.name.unwrap_or(sample.operation()).into(), call))
            .collect()
    }

    fn model(&self, name: &str, call: &Call, sample: &SampleModel) -> Option<Model> {
        call.data_types.contains(&sample.data_type).then(|| (self.read)(name, call, sample))?
    }

    /// Holds a call's model to the builder's, value for value.
    fn assert_agrees(&self, model: &Model, call: &Call, sample: &SampleModel, device: Device) {
        let (mut all_inputs, mut own_inputs) =
            (noise_inputs(&sample.model, 0).unwrap(), Vec::new());
        let sources = sample.tensors.iter().map(|tensor| &tensor.source);
        let sources = sources.filter(|source| matches!(source, Source::Input | Source::State));
        for (input, source) in all_inputs.iter_mut().zip(sources) {
            if self.keeps_state && matches!(source, Source::State) {
                *input = Tensor::zeros(input.ty().clone()).unwrap();
            } else {
                own_inputs.push(input.clone());
            }
        }
        let expected = session_on(&sample.model, device).run(&views(&all_inputs)).unwrap();
        let found = session_on(model, device).run(&views(&own_inputs)).unwrap();
        assert_eq!(found.len(), outputs(call, sample).len(), "{sample}");
        for (found, index) in found.iter().zip(outputs(call, sample)) {
            let Some(expected) = index.map(|index| &expected[index]) else { continue };
            assert_eq!(found.ty().shape(), expected.ty().shape(), "{sample}");
            assert_eq!(
                largest_gap(&found.values(), &expected.values()),
                0.0,
                "{sample}, {device:?}"
            );
        }
    }

    /// Runs all that the front end takes. It must have no operator but `unsampled` without a sample.
    fn run_all(&self, unsampled: &[&str]) {
        let mut left = (self.operators)();
        for sample in samples::all() {
            let models = sample.models(&DATA_TYPES).unwrap();
            for (name, call) in self.named_calls(&sample) {
                for sample in &models {
                    let Some(model) = self.model(&name, &call, sample) else { continue };
                    self.assert_agrees(&model, &call, sample, Device::Cpu);
                    self.assert_agrees(&model, &call, sample, Device::Hexagon);
                    left.retain(|operator| *operator != name);
                }
            }
        }
        left.sort();
        assert_eq!(left, unsampled, "these operators need a sample in src/samples/");
    }
}

/// For each output of a call, which of the sample's it is.
fn outputs(call: &Call, sample: &SampleModel) -> Vec<Option<usize>> {
    call.outputs.map_or((0..sample.model.outputs().len()).map(Some).collect(), <[_]>::to_vec)
}

/// An input of a call.
enum Input<'a> {
    /// With its place among the sample's tensors.
    Tensor(usize, &'a SampleTensor),
    Int(i32),
    Float(f32),
    Flag(bool),
    /// An int32 tensor's shape and values.
    Integers(Vec<usize>, &'a [i32]),
    Intermediate(f32),
}

fn inputs<'a>(call: &'a Call, sample: &'a SampleModel) -> Vec<Input<'a>> {
    let tensor = |index: usize| Input::Tensor(index, &sample.tensors[index]);
    let expand = |argument: &'a Argument| -> Vec<_> {
        match *argument {
            Argument::Tensors => (0..sample.tensors.len()).map(tensor).collect(),
            Argument::Tensor(index) => vec![tensor(index)],
            Argument::TensorRange(ref range) => range.clone().map(tensor).collect(),
            Argument::Ints(list) => list.iter().copied().map(Input::Int).collect(),
            Argument::Floats(list) => list.iter().copied().map(Input::Float).collect(),
            Argument::Flags(list) => list.iter().copied().map(Input::Flag).collect(),
            Argument::List(list) => vec![Input::Integers(vec![list.len()], list)],
            Argument::Pairs(list) => {
                vec![Input::Integers(vec![list.len(), 2], list.as_flattened())]
            }
            Argument::Intermediates(list) => {
                list.iter().copied().map(Input::Intermediate).collect()
            }
        }
    };
    call.arguments.iter().flat_map(expand).collect()
}

/// The bytes of a float parameter, which is float16 beside float16 data.
fn float_bytes(value: f32, is_half: bool) -> Vec<u8> {
    if is_half {
        half::f16::from_f32(value).to_ne_bytes().into()
    } else {
        value.to_ne_bytes().into()
    }
}

#[test]
fn every_sample_agrees_with_the_cpu_on_every_device() {
    let mut offloaded_by_auto = 0;
    for sample in samples::all().flat_map(|sample| sample.models(&DATA_TYPES).unwrap()) {
        for device in [Device::Hexagon, Device::Auto] {
            // No sample is large enough to pay for a call.
            let options = Options::default().device(device).least_offload(0);
            let plan = Plan::new(&sample.model, &Target::default(), &options).unwrap();
            offloaded_by_auto += usize::from(device == Device::Auto) * plan.partitions().len();
            let comparison = compare(&sample.model, &plan, 0)
                .unwrap_or_else(|error| panic!("{sample}, {device:?}: {error}"));
            assert!(!comparison.layers.is_empty(), "{sample} is folded");
            assert!(comparison.first_fault().is_none(), "{sample}, {device:?}: {comparison:?}");
        }
    }
    assert!(offloaded_by_auto > 100, "{offloaded_by_auto}");
}

#[test]
fn a_tflite_file_gives_what_the_builder_gives() {
    // These give constants, which no device computes.
    let constants = ["BROADCAST_ARGS", "DENSIFY", "RANGE", "RANK", "SHAPE", "ZEROS_LIKE"];
    // These need more than one operator, and have the tests in `control_flow`.
    let variables = ["ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"];
    let mut unsampled =
        [&constants[..], &variables, &["IF", "STABLEHLO_COMPOSITE", "WHILE"]].concat();
    unsampled.sort_unstable();
    tflite::FRONT_END.run_all(&unsampled);
}

/// As Android's certification asks, with its exceptions.
#[test]
fn nnapi_has_an_operation_on_the_dsp_as_int8_exactly_if_it_has_it_as_uint8() {
    let (target, options) =
        (Target::default().strict(), Options::default().device(Device::Hexagon));
    for sample in samples::all() {
        let models = sample.models(&[DataType::U8, DataType::I8]).unwrap();
        let [unsigned, signed] = &models[..] else { continue };
        for (name, call) in nnapi::FRONT_END.named_calls(&sample) {
            let uses_cpu = |sample| {
                let model = nnapi::FRONT_END.model(&name, &call, sample)?;
                Some(places(&Plan::new(&model, &target, &options).unwrap()).contains(&Place::Cpu))
            };
            if let Some(expected) = uses_cpu(unsigned).filter(|_| name != "CAST") {
                assert_eq!(uses_cpu(signed), Some(expected), "{signed}");
            }
        }
    }
}

#[test]
fn nnapi_gives_what_the_builder_gives() {
    // These have the tests in `nnapi`.
    nnapi::FRONT_END.run_all(&["IF", "RANK", "WHILE"]);
}
