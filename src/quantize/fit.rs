//! Walks through the float network and the 8-bit one side by side, and fits each product to the inputs
//! that the 8-bit operators before it really give. The 8-bit network is imitated in floats.

use std::collections::HashMap;

use super::Watcher;
use super::file::{Operator, TensorId};
use super::network::Network;
use super::operators::Kind;
use super::product::{Fitted, Product};
use super::ranges::Codings;
use super::runner::Runner;
use super::samples::Sample;
use crate::error::Error;
use crate::model::{Quantization, Tensor, element_count};

/// For the tensors that are alive at one point of the walk, of all samples that it takes.
const WORKING_BYTES: usize = 256 << 20;
/// Two to fit and one to judge, whatever they take.
const FEWEST_WALKED: usize = 3;

/// By the product's output.
pub type AllWeights = HashMap<TensorId, Fitted>;

pub fn fit_weights(
    network: &Network,
    codings: &Codings,
    (samples, sources): (&[Sample], &[TensorId]),
    threads: usize,
    watcher: &mut Watcher,
) -> Result<AllWeights, Error> {
    let (graph, operators) = (&network.graph, Vec::from_iter(network.stateless()));
    let mut last_readers = HashMap::new();
    for (place, operator) in operators.iter().enumerate() {
        last_readers.extend(operator.tensors().map(|id| (id, place)));
    }
    let affordable =
        WORKING_BYTES / (2 * most_live_bytes(network, &operators, &last_readers, sources)).max(1);
    // Spread over all, since samples may come sorted by class.
    let count = affordable.max(FEWEST_WALKED).min(samples.len());
    let samples = Vec::from_iter((0..count).map(|n| &samples[n * samples.len() / count]));
    let (mut exact, mut coded) = (HashMap::new(), HashMap::new());
    for (position, id) in sources.iter().enumerate() {
        let values = Vec::from_iter(samples.iter().map(|sample| sample[position].clone()));
        coded.insert(*id, rounded(values.clone(), codings.get(id)));
        exact.insert(*id, values);
    }
    let (readers, mut all_weights) = (graph.readers(), AllWeights::new());
    for (place, &operator) in operators.iter().enumerate() {
        watcher.report(place, operators.len())?;
        let mut inputs = Vec::from_iter(operator.reads().filter(|id| exact.contains_key(id)));
        inputs.sort_unstable();
        inputs.dedup();
        let mut excerpt = graph.excerpt([operator], &inputs, &operator.outputs);
        let mut model = excerpt.clone().into_model()?;
        let run = |model: &_, values: &HashMap<_, Vec<Tensor>>| {
            let (mut runner, mut results) =
                (Runner::new(model, threads)?, vec![Vec::new(); operator.outputs.len()]);
            let columns = Vec::from_iter(inputs.iter().map(|id| &values[id]));
            for sample in 0..count {
                let outputs =
                    runner.run(&Vec::from_iter(columns.iter().map(|all| &all[sample])))?;
                results.iter_mut().zip(outputs).for_each(|(all, output)| all.push(output.clone()));
            }
            Ok::<_, Error>(operator.outputs.iter().copied().zip(results))
        };
        let results = run(&model, &exact)?;
        if let (Some([data, weights, bias]), Some(product)) =
            (operator.product_inputs(), Product::of(&model))
        {
            let [float_weights, float_bias] =
                [weights, bias].map(|id| graph.tensors[id].elements());
            let (fitted, rounded_weights) = product.fit(
                [&float_weights, &float_bias],
                [&exact[&data], &coded[&data]],
                [codings[&data], codings[&operator.outputs[0]]],
                readers[weights].len() > 1,
            );
            if let Some([_, weights, bias]) = excerpt.operators[0].product_inputs() {
                excerpt.tensors[weights].set_data(&rounded_weights)?;
                excerpt.tensors[bias].set_data(&fitted.bias)?;
            }
            model = excerpt.into_model()?;
            all_weights.insert(operator.outputs[0], fitted);
        }
        exact.extend(results);
        exact.retain(|id, _| last_readers.get(id) > Some(&place));
        for (id, mut values) in run(&model, &coded)? {
            if let Some(Kind::Fixed(coding)) = operator.kind() {
                values = rounded(values, Some(&coding));
            }
            coded.insert(id, rounded(values, codings.get(&id)));
        }
        coded.retain(|id, _| last_readers.get(id) > Some(&place));
    }
    Ok(all_weights)
}

fn most_live_bytes(
    network: &Network,
    operators: &[&Operator],
    last_readers: &HashMap<TensorId, usize>,
    sources: &[TensorId],
) -> usize {
    let bytes = |id: TensorId| element_count(&network.graph.tensors[id].shape) * size_of::<f32>();
    let mut live: HashMap<_, _> = sources.iter().map(|&id| (id, bytes(id))).collect();
    let at_each = operators.iter().enumerate().map(|(place, operator)| {
        live.extend(operator.outputs.iter().map(|&id| (id, bytes(id))));
        let sum = live.values().sum();
        live.retain(|id, _| last_readers.get(id) > Some(&place));
        sum
    });
    at_each.max().unwrap_or(0)
}

/// Each value as its nearest int8 code stands for it. Tensors without a coding hold no floats.
fn rounded(mut tensors: Vec<Tensor>, coding: Option<&Quantization>) -> Vec<Tensor> {
    /// Adding it leaves float32 no bits for a fraction, which rounds faster than a call would.
    const WHOLE: f32 = (3 << 22) as f32;
    let Some(&Quantization { scale, zero_point }) = coding else { return tensors };
    let [least, most] = [-128, 127].map(|code| (code - zero_point) as f32);
    for tensor in &mut tensors {
        for value in bytemuck::cast_slice_mut::<_, f32>(tensor.as_mut()) {
            *value = ((*value / scale).clamp(least, most) + WHOLE - WHOLE) * scale;
        }
    }
    tensors
}
