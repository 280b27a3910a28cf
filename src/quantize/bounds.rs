//! For each tensor, the values beyond which nothing that reads it can tell a difference. Its range
//! need not reach further, so an attention mask of -1e9 costs the scores no precision.

use super::file::Builtin::*;
use super::file::{Graph, Operator, TensorId};
use super::network::Network;
use super::operators::{Row, UNBOUNDED};
use super::survey::Survey;

/// In a softmax, values this far below the row's largest, and the logarithm of its length further,
/// share under a thousandth.
const NEGLIGIBLE_LOGIT: f32 = 7.0;

pub fn useful_bounds(network: &Network, survey: &Survey) -> Vec<[f32; 2]> {
    let (graph, readers) = (&network.graph, network.graph.readers());
    let mut bounds = vec![[f32::INFINITY, f32::NEG_INFINITY]; graph.tensors.len()];
    graph.outputs.iter().for_each(|&id| bounds[id] = UNBOUNDED);
    for operator in graph.operators.iter().rev() {
        for id in operator.reads() {
            let [least, most] = bounds_of_reader(graph, survey, operator, id, &bounds);
            bounds[id] = [bounds[id][0].min(least), bounds[id][1].max(most)];
        }
        // Converters pad a max pool with the least float, where the least value does as well.
        if let (true, Some(image), &[padded]) =
            (operator.is(PADV2), operator.input(0), operator.outputs.as_slice())
            && survey.tensors.contains_key(&image)
            && !graph.outputs.contains(&padded)
            && readers[padded].iter().all(|&place| graph.operators[place].is(MAX_POOL_2D))
        {
            bounds[padded][0] = bounds[padded][0].max(survey.extremes(image).least);
        }
    }
    bounds
        .into_iter()
        .map(|[least, most]| if least > most { UNBOUNDED } else { [least, most] })
        .collect()
}

fn bounds_of_reader(
    graph: &Graph,
    survey: &Survey,
    reader: &Operator,
    id: TensorId,
    bounds: &[[f32; 2]],
) -> [f32; 2] {
    let Some(&result) = reader.outputs.first() else { return UNBOUNDED };
    let only_moves = [RESHAPE, SQUEEZE, EXPAND_DIMS, TRANSPOSE, CONCATENATION, MAX_POOL_2D];
    if only_moves.iter().any(|&code| reader.is(code)) {
        return bounds[result];
    }
    let beta: f32 = reader.option(0);
    if let Some(surveyed) = survey.tensors.get(&id).filter(|_| reader.is(SOFTMAX) && beta > 0.0) {
        let depth = NEGLIGIBLE_LOGIT + (graph.tensors[id].channels() as f32).ln();
        return [surveyed.lowest_row_peak - depth / beta, f32::INFINITY];
    }
    if let (Some(other), [least, f32::INFINITY]) =
        (reader.reads().find(|&other| other != id), bounds[result])
    {
        let reach = survey.tensors.contains_key(&other).then(|| survey.extremes(other));
        // Twice, for samples that go further.
        let needed = reach.map_or(f32::NEG_INFINITY, |reach| least.min(0.0) - 2.0 * reach.most);
        if reader.is(ADD) {
            return [needed, f32::INFINITY];
        }
        if reader.is(SUB) && reader.input(1) == Some(id) {
            return [f32::NEG_INFINITY, -needed];
        }
        if reader.is(MUL)
            && graph.tensors[other].shape.iter().all(|&size| size == 1)
            && let [factor] = graph.tensors[other].elements::<f32>()[..]
            && factor > 0.0
        {
            return [least / factor, f32::INFINITY];
        }
    }
    Row::of(reader).map_or(UNBOUNDED, |row| row.flat_beyond)
}
