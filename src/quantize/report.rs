//! What quantizing lost, measured on samples that it did not use.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::bounds::useful_bounds;
use super::emit::{Emitted, Recipe};
use super::file::{Document, Operator, TensorId};
use super::operators::UNBOUNDED;
use super::runner::Runner;
use super::samples::Sample;
use super::survey::Survey;
use crate::error::Error;
use crate::model::{Model, Tensor};
use crate::verify::{self, HIGHEST_DB, finite_db};

/// What quantizing lost. All ratios are of the float model's values to the difference from them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// How many samples there were.
    pub samples: usize,
    /// How many of them served only for this report.
    pub held_back: usize,
    /// Each output's name, with its signal-to-noise ratio in dB.
    pub outputs: Vec<(String, f64)>,
    /// The 8-bit operations, with the one that adds most noise first.
    pub layers: Vec<LayerLoss>,
    /// The operations on floats that did not become 8-bit.
    pub kept_float: Vec<KeptFloat>,
}

/// An operation of the original file, in the three ways that `keep_float` takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NamedOperation {
    /// Its place in the original file.
    pub number: usize,
    /// Such as `CONV_2D`.
    pub kind: String,
    /// The name of its first output.
    pub name: String,
}

/// The noise after one 8-bit operation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerLoss {
    /// Which it is.
    pub operation: NamedOperation,
    /// The signal-to-noise ratio of its noisiest input, in dB.
    pub input_snr_db: f64,
    /// That of its output.
    pub snr_db: f64,
}

/// An operation that stays float.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeptFloat {
    /// Which it is.
    pub operation: NamedOperation,
    /// Why.
    pub reason: String,
}

impl Report {
    /// As `hexbridge quantize --json` prints it.
    pub fn to_json(&self) -> String {
        let with = |NamedOperation { number, kind, name }: &_, mut fields: serde_json::Value| {
            (fields["operation"], fields["type"], fields["name"]) =
                (json!(number), json!(kind), json!(name));
            fields
        };
        let outputs =
            self.outputs.iter().map(|(name, snr_db)| json!({"name": name, "snr_db": snr_db}));
        let layers = self.layers.iter().map(|LayerLoss { operation, input_snr_db, snr_db }| {
            with(operation, json!({"input_snr_db": input_snr_db, "snr_db": snr_db}))
        });
        let kept = self
            .kept_float
            .iter()
            .map(|kept| with(&kept.operation, json!({"reason": kept.reason})));
        let report = json!({
            "samples": self.samples,
            "held_back": self.held_back,
            "outputs": Vec::from_iter(outputs),
            "layers": Vec::from_iter(layers),
            "kept_float": Vec::from_iter(kept),
        });
        format!("{report:#}")
    }
}

/// The powers of a tensor's float values and of their errors, summed over samples.
#[derive(Clone, Copy, Default)]
pub struct Powers(verify::Powers);

impl Powers {
    /// Values beyond `bounds` count as at them.
    fn add(&mut self, float: &Tensor, quantized: &Tensor, bounds: [f32; 2]) {
        let [least, most] = bounds.map(f64::from);
        for (exact, found) in float.values().into_iter().zip(quantized.values()) {
            let [exact, found] = [exact, found].map(|value| value.clamp(least, most));
            if exact.is_finite() {
                self.0.add(exact, found);
            }
        }
    }

    pub fn snr_db(self) -> f64 {
        self.0.snr_db().map_or(HIGHEST_DB, finite_db)
    }
}

/// For each quantized model, the powers of each output against the same output of `float`.
/// A sample starts with the float model's inputs.
pub fn compare(
    float: &Model,
    quantized: &[Model],
    samples: &[Sample],
    bounds: impl Fn(usize) -> [f32; 2],
    threads: usize,
) -> Result<Vec<Vec<Powers>>, Error> {
    let mut reference = Runner::new(float, threads)?;
    let runners = quantized.iter().map(|model| Runner::new(model, threads));
    let mut runners = runners.collect::<Result<Vec<_>, _>>()?;
    let mut powers = vec![vec![Powers::default(); float.outputs().len()]; quantized.len()];
    for sample in samples {
        let inputs = &sample[..float.inputs().len()];
        let exact = reference.run(inputs)?;
        for ((runner, model), powers) in runners.iter_mut().zip(quantized).zip(&mut powers) {
            let inputs = Vec::from_iter(inputs.iter().zip(model.inputs()).map(|(input, port)| {
                match (input.as_slice::<f32>(), port.ty().quantization()) {
                    (Some(values), Some(_)) => values
                        .iter()
                        .map(|&value| port.ty().element.saturated_code(value.into()) as u8)
                        .collect(),
                    _ => input.as_ref().to_vec(),
                }
            }));
            for (place, (powers, found)) in powers.iter_mut().zip(runner.run(&inputs)?).enumerate()
            {
                powers.add(&exact[place], found, bounds(place));
            }
        }
    }
    Ok(powers)
}

/// The signal-to-noise ratio of each output of the finished file.
pub fn outputs(
    float: &Model,
    quantized: Model,
    samples: &[Sample],
    threads: usize,
) -> Result<Vec<(String, f64)>, Error> {
    let powers = compare(float, &[quantized], samples, |_| UNBOUNDED, threads)?.concat();
    Ok(float
        .outputs()
        .iter()
        .zip(powers)
        .map(|(port, powers)| (port.name().to_owned(), powers.snr_db()))
        .collect())
}

pub fn layers(
    document: &Document,
    (recipe, survey, emitted): (&Recipe, &Survey, &Emitted),
    name: impl Fn(&Operator) -> NamedOperation,
    samples: &[Sample],
    threads: usize,
) -> Result<Vec<LayerLoss>, Error> {
    if emitted.coded.is_empty() {
        return Ok(Vec::new());
    }
    let (network, bounds) = (&recipe.network, useful_bounds(&recipe.network, survey));
    let (float_ids, coded_ids): (Vec<TensorId>, Vec<TensorId>) = emitted.coded.iter().unzip();
    let float = document.model_of(&network.graph, &float_ids)?;
    let quantized = document.model_of(&emitted.graph, &coded_ids)?;
    let powers =
        compare(&float, &[quantized], samples, |place| bounds[float_ids[place]], threads)?.concat();
    let snr_db: HashMap<_, _> =
        float_ids.iter().zip(powers).map(|(&id, powers)| (id, powers.snr_db())).collect();
    let worst = |ids: &mut dyn Iterator<Item = TensorId>| {
        ids.filter_map(|id| snr_db.get(&id).copied()).reduce(f64::min)
    };
    let loss = |operator: &Operator| {
        let snr_db = worst(&mut operator.outputs.iter().copied())?;
        let input_snr_db = worst(&mut operator.reads()).unwrap_or(HIGHEST_DB);
        Some(LayerLoss { operation: name(operator), input_snr_db, snr_db })
    };
    let mut layers = Vec::from_iter(network.quantized().filter_map(loss));
    let noise = |snr_db: f64| 10_f64.powf(-snr_db / 10.0);
    let added = |layer: &LayerLoss| noise(layer.snr_db) - noise(layer.input_snr_db);
    layers.sort_by(|a, b| added(b).total_cmp(&added(a)));
    let mut listed = HashSet::new();
    layers.retain(|layer| listed.insert(layer.operation.number));
    Ok(layers)
}
