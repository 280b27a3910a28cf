//! Chooses the nodes that the delegate takes.

use std::collections::HashSet;
use std::ffi::c_int;

use hexbridge::front::tflite::Operator;
use hexbridge::{Options, Place, Placement, Plan, ReasonKind};

use super::config::Config;
use super::graph::{Graph, present_inputs};
use super::subset::NodeSubset;
use super::survey::Survey;
use super::{DelegateResult, by_node};

/// The nodes that a plan of the whole graph puts on the DSP, or on the CPU if that is the device.
/// Each of the others is logged with its reason.
pub fn choose(graph: &Graph, config: &Config) -> DelegateResult<Vec<c_int>> {
    let leave = |node: c_int, operator: &Operator, reason: &str| {
        let name = operator.code.name().escape_debug();
        log::info!("node {node} ({name}) stays in LiteRT: {reason}");
    };
    let all = graph.nodes()?;
    let all_operators = graph.operators(&all)?;
    let survey = Survey::new(graph, &all_operators);
    let (mut nodes, mut operators, mut read_outside) = (Vec::new(), Vec::new(), HashSet::new());
    for ((&node, operator), refusal) in all.iter().zip(all_operators).zip(&survey.refusals) {
        if let Some(reason) = refusal {
            leave(node, &operator, reason);
            read_outside.extend(present_inputs(&operator));
        } else {
            nodes.push(node);
            operators.push(operator);
        }
    }
    let mut taken = vec![true; nodes.len()];
    if config.uses_dsp() && !nodes.is_empty() {
        let plan = match plan(graph, &survey, &operators, &read_outside, config) {
            Ok(plan) => plan,
            Err(error) => {
                log::warn!("every node stays in LiteRT: {}", by_node(&error, &nodes));
                return Ok(Vec::new());
            }
        };
        taken = on_dsp(graph, &survey, &operators, plan.operations(), read_outside);
        for index in (0..nodes.len()).filter(|&index| !taken[index]) {
            let reason = plan.operations()[index].reason().unwrap_or("no neighbour is on the DSP");
            leave(nodes[index], &operators[index], reason);
        }
    }
    let nodes: Vec<_> = nodes.into_iter().zip(taken).filter(|pair| pair.1).map(|p| p.0).collect();
    log::info!("the delegate takes {} of {} nodes", nodes.len(), all.len());
    Ok(nodes)
}

fn plan(
    graph: &Graph,
    survey: &Survey,
    operators: &[Operator],
    read_outside: &HashSet<c_int>,
    config: &Config,
) -> DelegateResult<Plan> {
    let read: HashSet<_> = operators.iter().flat_map(present_inputs).collect();
    let outputs: Vec<_> = (operators.iter().flat_map(|operator| operator.outputs.clone()))
        .filter(|output| read_outside.contains(output) || !read.contains(output))
        .collect();
    let subset = NodeSubset::new(graph, operators.to_vec(), &outputs);
    let model = subset.bind(&survey.inputs_of(&subset))?.model;
    // Whether the work pays for a DSP call shows only once the sizes are given.
    let defaults = Options::default();
    let defaults = if survey.has_open_sizes { defaults.least_offload(0) } else { defaults };
    Ok(config.plan(&model, defaults)?)
}

/// Says of each operator whether the delegate takes it. Besides those on the DSP, it takes:
///
/// - after one that it takes, an activation, or one that the DSP declines for a trial size;
/// - before those that it takes, a padding that only they read, or whatever gives their sizes and weights.
fn on_dsp(
    graph: &Graph,
    survey: &Survey,
    operators: &[Operator],
    places: &[Placement],
    mut read_by_litert: HashSet<c_int>,
) -> Vec<bool> {
    let (mut taken, mut written) = (Vec::new(), HashSet::<c_int>::new());
    for (operator, placement) in operators.iter().zip(places) {
        let may_follow = placement.place() == Place::Folded
            || (survey.has_open_sizes && placement.reason_kind() == Some(ReasonKind::Shape));
        let takes = placement.place() == Place::Hexagon
            || (may_follow && operator.inputs.first().is_some_and(|data| written.contains(data)))
            || operator.outputs.iter().any(|&output| graph.was_precomputed_by_delegate(output));
        written.extend(operator.outputs.iter().filter(|_| takes));
        taken.push(takes);
    }
    let mut read_by_dsp = HashSet::new();
    for (index, operator) in operators.iter().enumerate().rev() {
        let mut outputs = operator.outputs.iter();
        taken[index] |= if survey.is_fixed(operator) {
            outputs.any(|output| read_by_dsp.contains(output))
        } else {
            places[index].place() == Place::Folded
                && outputs.all(|it| read_by_dsp.contains(it) && !read_by_litert.contains(it))
        };
        if taken[index] { &mut read_by_dsp } else { &mut read_by_litert }
            .extend(present_inputs(operator));
    }
    taken
}
