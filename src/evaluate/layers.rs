//! Follows the error of a few samples through the model, by running both sides with the results of
//! their layers as further outputs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::baseline::Baseline;
use super::runs::{Runs, run_afresh};
use super::{LayerNoise, Sides};
use crate::model::{Body, OperandId, Operation, Primitive, Signatures};
use crate::verify::Powers;
use crate::{Model, Port, Tensor};

/// The elements of the results that one run may give.
const ELEMENTS_PER_RUN: usize = 1 << 23;
/// With fewer values in a channel, a factor that is fitted to them would hide their error.
const LEAST_VALUES_TO_FIT: usize = 16;

/// A result that both sides have.
#[derive(Clone, Copy)]
struct Probe {
    operands: Sides<OperandId>,
    /// A quantizer may scale each channel, if a later product takes the factor out again.
    may_be_rescaled: bool,
}

/// The layers of each sample. `proceed` is asked between runs.
pub(super) fn trace(
    runs: &Runs,
    samples: &[&Sides<Vec<Tensor>>],
    proceed: &mut dyn FnMut() -> Result<()>,
) -> Result<Vec<Vec<LayerNoise>>> {
    let plans = runs.compiled.map(|compiled| compiled.plan());
    let (body, baseline) = (&*plans.model.rewritten_model().0, &*runs.baseline.opened.model.0);
    let probes = probes(body, runs.baseline);
    let mut snr_db = vec![HashMap::new(); samples.len()];
    let mut rest = &probes[..];
    while !rest.is_empty() && !samples.is_empty() {
        let mut elements = 0;
        let fitting = rest.iter().take_while(|probe| {
            elements += body.operands[probe.operands.model].ty.element_count();
            elements <= ELEMENTS_PER_RUN
        });
        let group;
        (group, rest) = rest.split_at(fitting.count().max(1));
        let model = with_outputs(body, group.iter().map(|probe| probe.operands.model));
        let baseline = with_outputs(baseline, group.iter().map(|probe| probe.operands.baseline));
        let mut model = plans.model.for_model(&model)?.compile(runs.runtime)?.session();
        let mut baseline = plans.baseline.for_model(&baseline)?.compile(runs.runtime)?.session();
        for (inputs, snr_db) in samples.iter().zip(&mut snr_db) {
            proceed()?;
            let found = run_afresh(&mut model, &inputs.model)?;
            let expected = run_afresh(&mut baseline, &inputs.baseline)?;
            for (probe, (found, expected)) in group.iter().zip(found.iter().zip(&expected)) {
                snr_db.extend(probe.snr_db(found, expected).map(|it| (probe.operands.model, it)));
            }
        }
    }
    Ok(snr_db.iter().map(|snr_db| by_operation(body, snr_db)).collect())
}

fn probes(body: &Body, held_against: &Baseline) -> Vec<Probe> {
    let (baseline, is_other_model) = (&*held_against.opened.model.0, held_against.is_other_model);
    let mut partners: HashMap<_, _> = match is_other_model {
        true => partners_in_other_model(body, baseline),
        false => baseline.primitives.iter().map(|it| (it.outputs[0], it.outputs[0])).collect(),
    };
    for (port, &partner) in body.outputs.iter().zip(&held_against.outputs) {
        let partner = baseline.outputs[partner].operand;
        partners.retain(|_, taken| *taken != partner);
        partners.insert(port.operand, partner);
    }
    let mut feeds_product = vec![false; body.operands.0.len()];
    for primitive in body.primitives.iter().rev() {
        if primitive.is_product() || primitive.outputs.iter().any(|id| feeds_product[id.index()]) {
            primitive.operation.inputs().iter().for_each(|id| feeds_product[id.index()] = true);
        }
    }
    let probe = |primitive: &Primitive| {
        let model = primitive.outputs[0];
        let (ty, &partner) = (&body.operands[model].ty, partners.get(&model)?);
        let may_be_rescaled = is_other_model && feeds_product[model.index()];
        // The difference of two indexes, or of two places in a list of boxes, is no noise.
        let has_values = (ty.data_type().is_float() || ty.quantization().is_some())
            && !matches!(primitive.operation, Operation::DetectionPostprocess(_));
        let values_per_channel = ty.shape().iter().rev().skip(1).product::<usize>();
        (has_values
            && ty.shape() == baseline.operands[partner].shape()
            && (!may_be_rescaled || values_per_channel >= LEAST_VALUES_TO_FIT))
            .then_some(Probe { operands: Sides { model, baseline: partner }, may_be_rescaled })
    };
    body.primitives.iter().filter_map(probe).collect()
}

/// Results of the same name; or else those of the products, if both models have as many.
fn partners_in_other_model(body: &Body, baseline: &Body) -> HashMap<OperandId, OperandId> {
    let [products, baseline_products] = [body, baseline].map(|body| {
        Vec::from_iter(body.primitives.iter().filter(|it| it.is_product()).map(|it| it.outputs[0]))
    });
    let mut partners = HashMap::new();
    if products.len() == baseline_products.len() {
        partners.extend(products.into_iter().zip(baseline_products));
    }
    let [names, baseline_names] = [body, baseline].map(|body| {
        let mut by_name = HashMap::new();
        for id in body.primitives.iter().map(|primitive| primitive.outputs[0]) {
            by_name.entry(&body.operands[id].name).and_modify(|it| *it = None).or_insert(Some(id));
        }
        by_name
    });
    let named = names.iter().filter(|(name, _)| !name.is_empty());
    let named = HashMap::<_, _>::from_iter(
        named.filter_map(|(name, &id)| id.zip(*baseline_names.get(name)?)),
    );
    let taken = HashSet::<_>::from_iter(named.values().copied());
    partners.retain(|_, partner| !taken.contains(partner));
    partners.extend(named);
    partners
}

/// `body` with `first` before its other outputs.
fn with_outputs(body: &Body, first: impl Iterator<Item = OperandId>) -> Model {
    let first = Vec::from_iter(first);
    let others = body.outputs.iter().filter(|port| !first.contains(&port.operand)).cloned();
    let outputs = first.iter().map(|&id| Port::new(&body.operands, id)).chain(others).collect();
    Model(Arc::new(Body {
        outputs,
        signatures: Signatures::default(),
        origin: None,
        ..body.clone()
    }))
}

impl Probe {
    fn snr_db(&self, found: &Tensor, expected: &Tensor) -> Option<f64> {
        let channels = found.ty().shape().last().copied().unwrap_or(1);
        let (found, mut expected) = (found.values(), expected.values());
        if self.may_be_rescaled {
            // In the model's units, so that each channel counts as much as it does there.
            let mut sums = vec![[0.0; 2]; channels];
            for ((found, expected), channel) in
                found.iter().zip(&expected).zip((0..channels).cycle())
            {
                sums[channel][0] += found * expected;
                sums[channel][1] += expected * expected;
            }
            let factors = sums.iter().map(|[both, own]| if *both > 0.0 { both / own } else { 1.0 });
            expected.iter_mut().zip(factors.cycle()).for_each(|(value, factor)| *value *= factor);
        }
        let mut powers = Powers::default();
        powers.add_all(&expected, &found);
        powers.snr_db()
    }
}

/// What has not been measured passes on the error of its inputs.
fn by_operation(body: &Body, measured: &HashMap<OperandId, f64>) -> Vec<LayerNoise> {
    let mut known = vec![f64::INFINITY; body.operands.0.len()];
    let mut layers = Vec::<LayerNoise>::new();
    for primitive in &body.primitives {
        let inputs = primitive.operation.inputs().into_iter();
        let input_snr_db = inputs.map(|id| known[id.index()]).fold(f64::INFINITY, f64::min);
        let own = measured.get(&primitive.outputs[0]).copied();
        primitive.outputs.iter().for_each(|id| known[id.index()] = own.unwrap_or(input_snr_db));
        let Some(snr_db) = own else { continue };
        match layers.last_mut().filter(|earlier| earlier.id == primitive.origin) {
            Some(earlier) => earlier.snr_db = snr_db,
            None => layers.push(LayerNoise { id: primitive.origin, input_snr_db, snr_db }),
        }
    }
    layers
}
