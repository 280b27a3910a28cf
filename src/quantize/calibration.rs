//! Runs the float network on the samples, then tries several recipes and keeps the best.

use std::collections::{HashMap, HashSet};

use super::bodies::{bodies_of, is_worth_quantizing};
use super::emit::Recipe;
use super::equalize::Factors;
use super::error::QuantizeError;
use super::file::{Document, TensorId};
use super::network::Network;
use super::runner::{Runner, floats};
use super::samples::{Reservoir, Sample, pixel_range};
use super::survey::{Range, Survey};
use super::{Io, QuantizeOptions, Watcher, fit, ranges, report, simplify};
use crate::error::Error;
use crate::front::tflite::Code;
use crate::model::{Model, Tensor};

/// The samples that ranges and weights are fitted to. Extremes come from all.
const MOST_KEPT: usize = 256;
const KEPT_BYTES: usize = 96 << 20;
/// The recipes that are tried: an exponent for the equalizing factors, and how much clipping counts
/// against rounding. Clipped values may be the ones that decide, or outliers that nothing needs.
const TRIALS: [(f32, f32); 3] = [(1.0, 2.0), (0.5, 0.5), (0.0, 2.0)];
/// Recipes are compared on as many samples as give so many bytes of outputs, if that is enough samples.
const COMPARED_BYTES: usize = 64 << 20;
const FEWEST_COMPARED: usize = 16;

pub struct Calibration {
    network: Network,
    /// Gives the sources, then the coded tensors.
    runner: Runner,
    sources: Vec<TensorId>,
    coded_tensors: Vec<TensorId>,
    pixel_ranges: HashMap<TensorId, Range>,
    survey: Survey,
    kept: Reservoir,
}

impl Calibration {
    /// `model` is that of the graph at `entry`, for the samples' shapes.
    pub fn new(
        document: &Document,
        entry: usize,
        model: &Model,
        spared: &HashSet<usize>,
        options: &QuantizeOptions,
    ) -> Result<Self, Error> {
        let (mut graph, mut pixel_ranges) = (document.graphs[entry].clone(), HashMap::new());
        for (&id, port) in graph.inputs.iter().zip(model.inputs()) {
            (graph.tensors[id].shape, graph.tensors[id].data) = (port.ty().shape().to_vec(), None);
            pixel_ranges.extend(pixel_range(port).map(|range| (id, range)));
        }
        simplify::simplify(document, &mut graph, spared)?;
        let network = Network::new(graph, spared, options.io == Io::Float);
        let mut bodies = network.graph.operators.iter().flat_map(bodies_of);
        if network.quantized().next().is_none()
            && !bodies.any(|body| is_worth_quantizing(document, body))
        {
            return Err(QuantizeError::NothingToDo.into());
        }
        drop(bodies);
        let weights = network
            .quantized()
            .filter(|operator| operator.has_weights())
            .flat_map(|operator| operator.reads());
        for tensor in
            weights.map(|id| &network.graph.tensors[id]).filter(|tensor| tensor.is_float())
        {
            if !tensor.elements::<f32>().iter().all(|value| value.is_finite()) {
                return Err(QuantizeError::Infinite { tensor: tensor.name.clone() }.into());
            }
        }
        let (sources, coded_tensors) = (network.sources(), network.coded_tensors());
        let tapped = document.model_of(&network.graph, &[&sources[..], &coded_tensors].concat())?;
        Ok(Self {
            runner: Runner::new(&tapped, options.threads)?,
            network,
            sources,
            coded_tensors,
            pixel_ranges,
            survey: Survey::default(),
            kept: Reservoir::new(MOST_KEPT, KEPT_BYTES),
        })
    }

    pub fn add(&mut self, inputs: &[Tensor]) -> Result<(), Error> {
        let (sources, coded) = self.runner.run(inputs)?.split_at(self.sources.len());
        for (&id, values) in self.coded_tensors.iter().zip(coded) {
            let tensor = &self.network.graph.tensors[id];
            if floats(values).iter().fold(false, |found, value| found | value.is_nan()) {
                return Err(QuantizeError::Infinite { tensor: tensor.name.clone() }.into());
            }
            self.survey.add(id, tensor.channels(), floats(values));
        }
        self.survey.samples += 1;
        self.kept.offer(sources);
        Ok(())
    }

    /// Learns nothing from a sample, but lets the model's state follow it.
    pub fn pass_over(&mut self, inputs: &[Tensor]) -> Result<(), Error> {
        self.runner.run(inputs).map(drop)
    }

    pub fn sample_count(&self) -> usize {
        self.survey.samples
    }

    /// Also gives the samples that were kept.
    pub fn best_recipe(
        self,
        document: &Document,
        options: &QuantizeOptions,
        watcher: &mut Watcher,
    ) -> Result<(Recipe, Survey, Vec<Sample>), Error> {
        let Self { mut network, runner, sources, pixel_ranges, survey, kept, .. } = self;
        drop(runner);
        let (samples, threads) = ((kept.samples.as_slice(), sources.as_slice()), options.threads);
        if options.io == Io::Float {
            network.spare_unequal_ends(&survey);
        }
        let (largest, judged) = (Factors::largest(&network, &survey), judged_tensors(&network));
        let (mut recipes, mut models) = (Vec::new(), Vec::new());
        for (trial, (exponent, clipping_weight)) in TRIALS.into_iter().enumerate() {
            // Comparing the recipes takes about as long as making one.
            let stages = TRIALS.len() as f32 + 1.0;
            watcher.stage = trial as f32 / stages..(trial + 1) as f32 / stages;
            let factors = largest.weakened(exponent);
            let network = factors.apply(&network)?;
            let codings = ranges::choose_codings(
                &network,
                (&survey, &factors),
                &pixel_ranges,
                samples,
                clipping_weight,
                threads,
            )?;
            let weights = fit::fit_weights(&network, &codings, samples, threads, watcher)?;
            let recipe = Recipe { network, codings, weights };
            let emitted = recipe.emit(&survey, Io::Float)?;
            let outputs = judged.iter().map(|id| emitted.uncoded[id]);
            models.push(document.model_of(&emitted.graph, &Vec::from_iter(outputs))?);
            recipes.push(recipe);
        }
        let (float, bounds) = (
            document.model_of(&network.graph, &judged)?,
            super::bounds::useful_bounds(&network, &survey),
        );
        let bytes_each: usize = float.outputs().iter().map(|port| port.ty().byte_len()).sum();
        let count =
            (COMPARED_BYTES / bytes_each.max(1)).max(FEWEST_COMPARED).min(kept.samples.len());
        let powers = report::compare(
            &float,
            &models,
            &kept.samples[..count],
            |place| bounds[judged[place]],
            threads,
        )?;
        let score = |place: usize| powers[place].iter().map(|powers| powers.snr_db()).sum::<f64>();
        let best = (0..recipes.len()).max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap_or(0);
        Ok((recipes.swap_remove(best), survey, kept.samples))
    }
}

/// The outputs. The errors of probabilities and of sorted detections come from a few doubtful samples,
/// so there the floats that they are made from count instead.
fn judged_tensors(network: &Network) -> Vec<TensorId> {
    let (graph, mut judged) = (&network.graph, network.graph.outputs.clone());
    for (operator, _) in
        graph.operators.iter().zip(&network.reasons).rev().filter(|(_, reason)| reason.is_some())
    {
        let decides = operator.gives_probabilities() || matches!(operator.code, Code::Custom(_));
        if decides && operator.outputs.iter().any(|id| judged.contains(id)) {
            judged.retain(|id| !operator.outputs.contains(id));
            judged.extend(graph.activations(operator.reads()));
        }
    }
    judged
}
