//! Scales narrow channels up to the range of their tensor, so that they use all its codes.
//!
//! A product can take a factor on a channel of its result into its weights, and take one on a channel of
//! its input out again. Between two products the factor must pass every operator unchanged. So each
//! channel of each tensor is a variable, operators tie variables together or fix them at 1, and each
//! set of tied variables gets the largest factor that widens no tensor's range. Only a channel that stays
//! under 6 can grow through a RELU6, and only up to 6.

use super::file::Builtin::{DEPTHWISE_CONV_2D, FULLY_CONNECTED, RELU6};
use super::file::{Graph, Operator, TensorId};
use super::network::Network;
use super::operators::{Channels, FUSED_RELU1, FUSED_RELU6, Row};
use super::sets::Sets;
use super::survey::{Range, Survey};
use crate::model::ModelError;

/// A channel that the samples hardly excite may be livelier on other data.
const LARGEST_FACTOR: f32 = 64.0;
/// A tensor with few values below zero gives them this share of its span, rather than hold all back.
const LEAST_NEGATIVE_SHARE: f32 = 0.1;

/// For each tensor, a factor for each channel; none for a tensor that has no coding.
pub struct Factors(Vec<Vec<f32>>);

impl Factors {
    pub fn largest(network: &Network, survey: &Survey) -> Self {
        let (tensors, groups) = (network.coded_tensors(), network.coding_groups());
        let mut room = vec![Range::default(); groups.len()];
        tensors
            .iter()
            .for_each(|&id| room[groups[id]] = room[groups[id]].join(survey.extremes(id)));
        let Ties { first, sets, .. } = Ties::of(network, &tensors);
        let leaders = sets.into_leaders();
        let mut limits = vec![LARGEST_FACTOR; leaders.len()];
        limits[leaders[Ties::FIXED]] = 1.0;
        for &id in &tensors {
            let room = room[groups[id]];
            let least = room.least.min(-LEAST_NEGATIVE_SHARE * room.span());
            for (channel, need) in survey.channel_needs(id).enumerate() {
                let limit = &mut limits[leaders[first[id] + channel]];
                // A side that is not needed gives infinity or NaN, which `min` passes over.
                *limit = limit.min((least / need.least).abs()).min((room.most / need.most).abs());
            }
        }
        let clamps_at_6 =
            |operator: &&Operator| operator.is(RELU6) || operator.fused_activation() == FUSED_RELU6;
        for id in network.quantized().filter(clamps_at_6).map(|operator| operator.outputs[0]) {
            for (channel, need) in survey.channel_needs(id).enumerate() {
                let limit = &mut limits[leaders[first[id] + channel]];
                *limit = limit.min(6.0 / need.most.abs());
            }
        }
        let mut factors = vec![Vec::new(); groups.len()];
        for &id in &tensors {
            let variables = first[id]..first[id] + network.graph.tensors[id].channels();
            factors[id] = variables.map(|variable| limits[leaders[variable]].max(1.0)).collect();
        }
        Self(factors)
    }

    /// With `strength` 0 they are all 1.
    pub fn weakened(&self, strength: f32) -> Self {
        let weaken =
            |factors: &Vec<f32>| factors.iter().map(|factor| factor.powf(strength)).collect();
        Self(self.0.iter().map(weaken).collect())
    }

    /// What a tensor reaches once its channels are scaled.
    pub fn extremes(&self, survey: &Survey, id: TensorId) -> Range {
        let scaled = survey
            .channel_extremes(id)
            .zip(&self.0[id])
            .map(|(range, &factor)| range.times(factor));
        scaled.fold(Range::default(), Range::join)
    }

    /// The network with these factors in its weights and biases.
    pub fn apply(&self, network: &Network) -> Result<Network, ModelError> {
        let mut scaled = network.clone();
        for operator in network.quantized() {
            let Some([data, weights, bias]) = operator.product_inputs() else { continue };
            let (before, after) = (&self.0[data], &self.0[operator.outputs[0]]);
            if before.iter().chain(after).all(|&factor| factor == 1.0) {
                continue;
            }
            let tensors = &mut scaled.graph.tensors;
            let (mut values, depth) =
                (tensors[weights].elements::<f32>(), tensors[weights].channels());
            let (per_output, is_depthwise) =
                (values.len() / after.len(), operator.is(DEPTHWISE_CONV_2D));
            let outputs_per_group = after.len() / (before.len() / depth).max(1);
            for (at, value) in values.iter_mut().enumerate() {
                let output = if is_depthwise { at % depth } else { at / per_output };
                let input = match is_depthwise {
                    true => output / (after.len() / before.len()),
                    false => {
                        (output / outputs_per_group.max(1) * depth + at % depth) % before.len()
                    }
                };
                *value *= after[output] / before[input];
            }
            tensors[weights].set_data(&values)?;
            let values = tensors[bias].elements::<f32>().into_iter().zip(after);
            tensors[bias]
                .set_data(&Vec::from_iter(values.map(|(value, factor)| value * factor)))?;
        }
        Ok(scaled)
    }
}

/// Which channels must have the same factor.
struct Ties<'a> {
    graph: &'a Graph,
    /// For each tensor, the variable of its first channel, or `FIXED`.
    first: Vec<usize>,
    sets: Sets,
}

impl<'a> Ties<'a> {
    /// The variable whose factor is 1.
    const FIXED: usize = 0;

    fn of(network: &'a Network, tensors: &[TensorId]) -> Self {
        let graph = &network.graph;
        let (mut first, mut count) = (vec![Self::FIXED; graph.tensors.len()], 1);
        for &id in tensors {
            first[id] = count;
            count += graph.tensors[id].channels();
        }
        let (mut ties, readers) = (Self { graph, first, sets: Sets::new(count) }, graph.readers());
        graph.inputs.iter().chain(&graph.outputs).for_each(|&id| ties.fix(id));
        for (operator, reason) in graph.operators.iter().zip(&network.reasons) {
            let passes_factors = reason.is_none()
                && operator.fused_activation() != FUSED_RELU1
                && match operator.product_inputs() {
                    Some([data, weights, _]) => {
                        readers[weights].len() == 1
                            && ties.is_cut_into_whole_rows(operator, data, weights)
                    }
                    None => ties.tie_through(operator).is_some(),
                };
            if !passes_factors {
                operator.tensors().for_each(|id| ties.fix(id));
            }
        }
        ties
    }

    /// A fully connected layer may cut its input into rows anywhere.
    fn is_cut_into_whole_rows(
        &self,
        product: &Operator,
        data: TensorId,
        weights: TensorId,
    ) -> bool {
        let [data, weights] = [data, weights].map(|id| self.channels(id));
        !product.is(FULLY_CONNECTED) || weights.is_multiple_of(data)
    }

    fn channels(&self, id: TensorId) -> usize {
        self.graph.tensors[id].channels()
    }

    fn variable(&self, id: TensorId, channel: usize) -> usize {
        if self.first[id] == Self::FIXED { Self::FIXED } else { self.first[id] + channel }
    }

    fn fix(&mut self, id: TensorId) {
        if self.first[id] != Self::FIXED {
            self.sets
                .join((self.first[id]..self.first[id] + self.channels(id)).chain([Self::FIXED]));
        }
    }

    /// Ties the channels of `part` to those of `whole` from `offset` on.
    fn tie(&mut self, part: TensorId, whole: TensorId, offset: usize) {
        for channel in 0..self.channels(part) {
            self.sets.join([self.variable(part, channel), self.variable(whole, offset + channel)]);
        }
    }

    /// Ties the channels of the shallower tensor to each of their repeats in the deeper one.
    fn tie_repeats(&mut self, a: TensorId, b: TensorId) -> Option<()> {
        let (part, whole) = if self.channels(a) < self.channels(b) { (a, b) } else { (b, a) };
        let offsets = (0..self.channels(whole)).step_by(self.channels(part));
        let repeats = self.channels(whole).is_multiple_of(self.channels(part));
        repeats.then(|| offsets.for_each(|offset| self.tie(part, whole, offset)))
    }

    /// `None` if factors do not pass the operator.
    fn tie_through(&mut self, operator: &Operator) -> Option<()> {
        let graph = self.graph;
        let inputs = Vec::from_iter(operator.reads().filter(|&id| graph.tensors[id].is_float()));
        let (input, output) = (*inputs.first()?, operator.outputs[0]);
        let depth = self.channels(output);
        let last_axis = graph.tensors[input].shape.len() as i64 - 1;
        let parameters =
            || Some(graph.tensors[operator.input(1)?].integers()).filter(|list| !list.is_empty());
        let has_depth = |&id: &TensorId| graph.tensors[id].channels() == depth;
        match Row::of(operator)?.channels {
            Channels::Mixed => None,
            Channels::Kept => self.tie_repeats(input, output),
            Channels::Reduced => {
                let spares_depth = !parameters()?.iter().any(|axis| [-1, last_axis].contains(axis));
                spares_depth.then(|| self.tie(input, output, 0))
            }
            Channels::Transposed => {
                (parameters()?.last() == Some(&last_axis)).then(|| self.tie(input, output, 0))
            }
            Channels::Padded => {
                let before = *parameters()?.get(2 * last_axis as usize)?;
                self.tie(input, output, before as usize);
                Some(())
            }
            Channels::Joined if !inputs.iter().all(has_depth) => {
                inputs.iter().fold(0, |offset, &part| {
                    self.tie(part, output, offset);
                    offset + self.channels(part)
                });
                Some(())
            }
            Channels::Summed | Channels::Joined => {
                let all = Vec::from_iter(inputs.iter().chain(&operator.outputs).copied());
                all.iter()
                    .all(has_depth)
                    .then(|| all.iter().for_each(|&id| self.tie(id, output, 0)))
            }
            kind @ (Channels::OfFirst | Channels::OfEither) => {
                let may_carry = if kind == Channels::OfFirst { &inputs[..1] } else { &inputs };
                let has_full_shape = |&id: &TensorId| {
                    graph.tensors[id].is_activation()
                        && graph.tensors[id].shape == graph.tensors[output].shape
                };
                let carrier = may_carry.iter().position(has_full_shape)?;
                self.tie(inputs[carrier], output, 0);
                self.fix(inputs[1 - carrier]);
                Some(())
            }
        }
    }
}
