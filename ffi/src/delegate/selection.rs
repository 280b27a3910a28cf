//! Chooses the nodes that the delegate takes.

use std::collections::{HashMap, HashSet};
use std::ffi::c_int;

use hexbridge::front::tflite::Operator;
use hexbridge::{Place, Placement, Plan};

use super::config::Config;
use super::graph::{Graph, present_inputs};
use super::{DelegateResult, litert};

/// The nodes that a plan of the whole graph puts on the DSP, or on the CPU if that is the device.
/// Each of the others is logged with its reason.
pub fn choose(graph: &Graph, config: &Config) -> DelegateResult<Vec<c_int>> {
    let leave = |node: c_int, operator: &Operator, reason: &str| {
        let name = operator.code.name().escape_debug();
        log::info!("node {node} ({name}) stays in LiteRT: {reason}");
    };
    let (mut nodes, mut operators, mut read_outside) = (Vec::new(), Vec::new(), HashSet::new());
    let all = graph.nodes()?;
    for &node in &all {
        let operator = graph.operator(node)?;
        if let Err(reason) = check_alone(graph, &operator) {
            leave(node, &operator, &reason.to_string());
            read_outside.extend(present_inputs(&operator));
        } else {
            nodes.push(node);
            operators.push(operator);
        }
    }
    let mut taken = vec![true; nodes.len()];
    if config.uses_dsp() && !nodes.is_empty() {
        let plan = match plan(graph, &operators, &read_outside, config) {
            Ok(plan) => plan,
            Err(error) => {
                log::warn!("every node stays in LiteRT: {error}");
                return Ok(Vec::new());
            }
        };
        taken = on_dsp(&operators, plan.operations(), read_outside);
        for index in (0..nodes.len()).filter(|&index| !taken[index]) {
            let reason = plan.operations()[index].reason().unwrap_or("no neighbour is on the DSP");
            leave(nodes[index], &operators[index], reason);
        }
    }
    let nodes: Vec<_> = nodes.into_iter().zip(taken).filter(|pair| pair.1).map(|p| p.0).collect();
    log::info!("the delegate takes {} of {} nodes", nodes.len(), all.len());
    Ok(nodes)
}

/// Checks that the operator can be decoded by itself. It then can be in any subset that LiteRT makes.
fn check_alone(graph: &Graph, operator: &Operator) -> DelegateResult {
    if present_inputs(operator).any(|index| graph.raw_tensor(index).is_variable) {
        return Err("it has a state, which LiteRT must be able to reset".into());
    }
    let precomputed = |&index| graph.raw_tensor(index).allocation_type == litert::PRECOMPUTED;
    if operator.outputs.iter().any(precomputed) {
        return Err("LiteRT computes it once, before any run".into());
    }
    graph.subset(vec![operator.clone()], &operator.outputs).subgraph.into_model()?;
    Ok(())
}

fn plan(
    graph: &Graph,
    operators: &[Operator],
    read_outside: &HashSet<c_int>,
    config: &Config,
) -> DelegateResult<Plan> {
    let read: HashSet<_> = operators.iter().flat_map(present_inputs).collect();
    let outputs: Vec<_> = (operators.iter().flat_map(|operator| operator.outputs.clone()))
        .filter(|output| read_outside.contains(output) || !read.contains(output))
        .collect();
    let model = graph.subset(operators.to_vec(), &outputs).subgraph.into_model()?;
    Ok(config.plan(&model, graph.threads())?)
}

/// Says of each operator whether the delegate takes it. A folded operator is taken if the writer of
/// its first input is (an activation), or if all its readers are (a padding or a constant).
fn on_dsp(
    operators: &[Operator],
    places: &[Placement],
    mut read_by_litert: HashSet<c_int>,
) -> Vec<bool> {
    let (mut taken, mut written) = (Vec::new(), HashMap::new());
    for (operator, placement) in operators.iter().zip(places) {
        let follows = operator.inputs.first().is_some_and(|data| written.get(data) == Some(&true));
        let takes =
            placement.place() == Place::Hexagon || (placement.place() == Place::Folded && follows);
        written.extend(operator.outputs.iter().map(|&output| (output, takes)));
        taken.push(takes);
    }
    let mut read_by_dsp = HashSet::new();
    for (index, operator) in operators.iter().enumerate().rev() {
        let feeds_dsp = |output| read_by_dsp.contains(output) && !read_by_litert.contains(output);
        taken[index] |=
            places[index].place() == Place::Folded && operator.outputs.iter().all(feeds_dsp);
        if taken[index] { &mut read_by_dsp } else { &mut read_by_litert }
            .extend(present_inputs(operator));
    }
    taken
}
