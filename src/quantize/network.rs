//! A float graph, and which of its operators become 8-bit.

use std::collections::{BTreeSet, HashSet};

use super::bodies::bodies_of;
use super::file::Builtin::*;
use super::file::{Graph, Operator, TensorId};
use super::lstm;
use super::operators::{Kind, WEIGHTS};
use super::sets::Sets;
use super::survey::Survey;

/// Past this ratio of ranges, the narrower part of a concatenation would keep four bits or fewer.
const MOST_UNEQUAL_PARTS: f32 = 16.0;

#[derive(Clone)]
pub struct Network {
    pub graph: Graph,
    /// For each operator, why it stays as it is, or `None` if it becomes 8-bit.
    pub reasons: Vec<Option<&'static str>>,
}

impl Network {
    /// `spared` has places in the original file's list of operators.
    pub fn new(graph: Graph, spared: &HashSet<usize>, has_float_outputs: bool) -> Self {
        let is_last = after_the_last_weights(&graph);
        let reason = |(operator, is_last): (&Operator, bool)| {
            if spared.contains(&operator.origin) {
                Some("it was to be kept float")
            } else if has_float_outputs && is_last && operator.gives_probabilities() {
                Some("8 bits would lose the small probabilities of a float output")
            } else {
                obstacle(&graph, operator)
            }
        };
        let reasons = graph.operators.iter().zip(is_last).map(reason).collect();
        let mut network = Self { graph, reasons };
        network.keep_regions_without_weights_float();
        network
    }

    /// Detectors end by joining pixels with probabilities, which no one scale suits.
    pub fn spare_unequal_ends(&mut self, survey: &Survey) {
        let is_last = after_the_last_weights(&self.graph);
        for (place, operator) in self.graph.operators.iter().enumerate() {
            let joins = operator.is(CONCATENATION) || operator.is(PACK);
            if !(joins && is_last[place] && self.reasons[place].is_none()) {
                continue;
            }
            let span = |id: TensorId| survey.extremes(id).span();
            let mut parts = self.graph.activations(operator.reads()).map(span);
            if parts.any(|part| part > 0.0 && part * MOST_UNEQUAL_PARTS < span(operator.outputs[0]))
            {
                self.reasons[place] =
                    Some("it joins values of very different sizes for a float output");
            }
        }
        self.keep_regions_without_weights_float();
    }

    /// Between float operators, a few 8-bit ones without weights would only add error.
    fn keep_regions_without_weights_float(&mut self) {
        let mut regions = Sets::new(self.graph.tensors.len());
        self.quantized()
            .for_each(|operator| regions.join(self.graph.activations(operator.tensors())));
        let regions = regions.into_leaders();
        let region = |operator: &Operator| {
            self.graph.activations(operator.tensors()).next().map(|id| regions[id])
        };
        let worthwhile: HashSet<_> =
            self.quantized().filter(|operator| operator.has_weights()).map(region).collect();
        if worthwhile.is_empty() {
            return;
        }
        for (operator, reason) in self.graph.operators.iter().zip(&mut self.reasons) {
            if !worthwhile.contains(&region(operator)) {
                reason.get_or_insert("only float operations surround it");
            }
        }
    }

    /// The operators that become 8-bit.
    pub fn quantized(&self) -> impl Iterator<Item = &Operator> {
        let operators = self.graph.operators.iter().zip(&self.reasons);
        operators.filter(|(_, reason)| reason.is_none()).map(|(operator, _)| operator)
    }

    /// Those of them that compute on values and keep no state, and so can run alone on any sample.
    pub fn stateless(&self) -> impl Iterator<Item = &Operator> {
        self.quantized()
            .filter(|operator| operator.kind() != Some(Kind::Lstm) && !operator.is(SHAPE))
    }

    /// The tensors that may get a coding: those of 8-bit operators, and the model's inputs and outputs.
    pub fn coded_tensors(&self) -> Vec<TensorId> {
        let ports = self.graph.inputs.iter().chain(&self.graph.outputs).copied();
        let all = self.quantized().flat_map(Operator::tensors).chain(ports);
        Vec::from_iter(BTreeSet::from_iter(self.graph.activations(all)))
    }

    /// The tensors from which the stateless operators compute everything else: the model's inputs
    /// first, then results of other operators.
    pub fn sources(&self) -> Vec<TensorId> {
        let mut sources = self.graph.inputs.clone();
        let mut known: HashSet<_> = sources.iter().copied().collect();
        for operator in self.stateless() {
            let varies = |&id: &TensorId| {
                let tensor = &self.graph.tensors[id];
                tensor.data.is_none() && tensor.folded.is_none()
            };
            sources.extend(operator.reads().filter(varies).filter(|&id| known.insert(id)));
            known.extend(&operator.outputs);
        }
        sources
    }

    /// For each tensor, the one that stands for all that must have its coding.
    pub fn coding_groups(&self) -> Vec<TensorId> {
        let mut groups = Sets::new(self.graph.tensors.len());
        for operator in self.quantized() {
            if operator.kind() == Some(Kind::Moves) {
                groups.join(self.graph.activations(operator.tensors()));
            } else if operator.kind() == Some(Kind::Lstm) {
                groups.join(
                    operator.input(lstm::OUTPUT_STATE).into_iter().chain([operator.outputs[0]]),
                );
            }
        }
        groups.into_leaders()
    }
}

/// Why an operator cannot become 8-bit.
fn obstacle(graph: &Graph, operator: &Operator) -> Option<&'static str> {
    let is_constant = |id: TensorId| graph.tensors[id].data.is_some();
    let is_on_floats = graph.activations(operator.tensors()).next().is_some()
        && operator.reads().any(|id| graph.tensors[id].is_float());
    let is_empty = |id: TensorId| graph.tensors[id].shape.contains(&0);
    match operator.kind() {
        None => Some("LiteRT has no int8 form of it"),
        Some(_) if !is_on_floats => Some("it does not compute on float32"),
        Some(_) if graph.activations(operator.tensors()).any(is_empty) => {
            Some("it has an empty tensor")
        }
        Some(_) if !operator.is(SHAPE) && graph.tensors[operator.outputs[0]].folded.is_some() => {
            Some("it computes on sizes")
        }
        Some(Kind::Lstm) => lstm::obstacle(graph, operator),
        Some(Kind::Product) => match operator.product_inputs() {
            Some([data, _, bias])
                if !is_constant(data)
                    && graph.tensors[data].folded.is_none()
                    && is_constant(bias)
                    && operator.input(WEIGHTS).is_some_and(is_constant) =>
            {
                None
            }
            _ => Some("its weights are computed"),
        },
        Some(Kind::Rescales | Kind::Fixed(_) | Kind::Moves) => None,
    }
}

/// For each operator, whether no operator with weights depends on it.
fn after_the_last_weights(graph: &Graph) -> Vec<bool> {
    let mut reaches_weights = vec![false; graph.tensors.len()];
    let mut is_last = vec![false; graph.operators.len()];
    for (place, operator) in graph.operators.iter().enumerate().rev() {
        // What has no result writes a variable, which a later run may read.
        is_last[place] = !operator.has_weights()
            && bodies_of(operator).is_empty()
            && !operator.outputs.is_empty()
            && !operator.outputs.iter().any(|&id| reaches_weights[id]);
        operator.reads().for_each(|id| reaches_weights[id] |= !is_last[place]);
    }
    is_last
}
