//! Float files for the quantizer, and how near a quantized one comes to them.

use std::ops::ControlFlow;

use hexbridge::quantize::{QuantizeOptions, Quantized, Quantizer};
use hexbridge::{Device, Error, Model, Options, Plan, Runtime, Tensor, verify};

use crate::support::tflite::Field::{Byte, Int};
use crate::support::tflite::{F32, Field, Tflite, tensor};

pub const RELU: i8 = 1;

/// A file that grows one operator at a time. Only its inputs have shapes.
pub struct Network {
    pub file: Tflite,
    pub random: fastrand::Rng,
}

impl Network {
    pub fn with_input(shape: &[i32]) -> (Self, i32) {
        let mut file = Tflite::default();
        let input = file.input(tensor(F32, shape).named("x"));
        (Self { file, random: fastrand::Rng::with_seed(1) }, input)
    }

    pub fn floats(&mut self, shape: &[i32], factor: impl Fn(usize) -> f32) -> i32 {
        let count = shape.iter().product::<i32>() as usize;
        let values =
            Vec::from_iter((0..count).map(|at| (self.random.f32() * 2.0 - 1.0) * factor(at)));
        self.file.constant(tensor(F32, shape), &values)
    }

    /// `tag` is that of its options, or 0.
    pub fn add<const N: usize>(
        &mut self,
        name: &str,
        inputs: &[i32],
        tag: i8,
        options: [Field; N],
    ) -> i32 {
        let label = format!("{name} {}", self.file.operators.len());
        let output = self.file.tensor(tensor(F32, &[]).named(&label));
        self.file.operator(name, inputs, &[output]).options(tag, options);
        output
    }

    /// A 1x1 convolution whose weight from channel `i` to channel `o` has the size `size(o, i)`.
    pub fn pointwise(
        &mut self,
        x: i32,
        [inputs, outputs]: [i32; 2],
        activation: i8,
        size: impl Fn(usize, usize) -> f32,
    ) -> i32 {
        let weights = self.floats(&[outputs, 1, 1, inputs], |at| {
            size(at / inputs as usize, at % inputs as usize)
        });
        self.add("CONV_2D", &[x, weights], 1, [Byte(0), Int(1), Int(1), Byte(activation)])
    }

    pub fn dense(&mut self, x: i32, [inputs, outputs]: [i32; 2]) -> i32 {
        let weights = self.floats(&[outputs, inputs], |_| 1.0);
        self.add("FULLY_CONNECTED", &[x, weights], 8, [])
    }

    pub fn finish(mut self, outputs: &[i32]) -> Tflite {
        self.file.outputs = outputs.to_vec();
        self.file
    }
}

/// Two convolutions, a mean, a fully connected layer and a softmax, on `[1, 4, 4, 3]`.
pub fn classifier() -> Tflite {
    let (mut net, x) = Network::with_input(&[1, 4, 4, 3]);
    let x = net.pointwise(x, [3, 8], RELU, |_, _| 1.0);
    let x = net.pointwise(x, [8, 8], RELU, |_, _| 1.0);
    let axes = net.file.list(&[1, 2]);
    let x = net.add("MEAN", &[x, axes], 27, []);
    let x = net.dense(x, [8, 5]);
    let x = net.add("SOFTMAX", &[x], 9, [Field::Float(1.0)]);
    net.finish(&[x])
}

pub fn noise(model: &Model, seeds: std::ops::Range<u64>) -> Vec<Vec<Tensor>> {
    seeds.map(|seed| verify::noise_inputs(model, seed << 8).unwrap()).collect()
}

pub fn quantize_from(
    file: Vec<u8>,
    options: &QuantizeOptions,
    samples: &[Vec<Tensor>],
) -> Result<Quantized, Error> {
    let mut quantizer = Quantizer::new(file, options)?;
    samples.iter().try_for_each(|sample| quantizer.add(sample))?;
    quantizer.finish(|_| ControlFlow::Continue(()))
}

pub fn quantize(file: &Tflite, options: &QuantizeOptions) -> Quantized {
    quantize_from(file.bytes(), options, &noise(&file.model(), 0..24)).unwrap()
}

pub fn model(quantized: &Quantized) -> Model {
    Model::from_bytes(quantized.file.clone()).unwrap()
}

pub fn plan(model: &Model, device: Device) -> Plan {
    Plan::new(model, Runtime::simulator().target(), &Options::default().device(device)).unwrap()
}

/// The signal-to-noise ratio of each output on the simulator, over consecutive runs on new samples.
pub fn snr_db(float: &Model, quantized: &Model) -> Vec<f64> {
    let mut sessions =
        [(float, Device::Cpu), (quantized, Device::Hexagon)].map(|(model, device)| {
            plan(model, device).compile(&Runtime::simulator()).unwrap().session()
        });
    let mut powers = vec![[0.0; 2]; float.outputs().len()];
    for sample in noise(float, 100..120) {
        let views = Vec::from_iter(sample.iter().map(Tensor::view));
        let [exact, found] = sessions.each_mut().map(|session| session.run(&views).unwrap());
        for ([signal, noise], (exact, found)) in powers.iter_mut().zip(exact.iter().zip(&found)) {
            assert_eq!(exact.ty(), found.ty());
            for (exact, found) in exact.values().into_iter().zip(found.values()) {
                (*signal, *noise) = (*signal + exact * exact, *noise + (exact - found).powi(2));
            }
        }
    }
    powers.into_iter().map(|[signal, noise]| 10.0 * (signal / noise).log10()).collect()
}

#[track_caller]
pub fn assert_snr(file: &Tflite, quantized: &Quantized, least_db: f64) {
    let found = snr_db(&file.model(), &model(quantized));
    assert!(found.iter().all(|&db| db > least_db), "{found:?} dB; expected over {least_db}");
}
