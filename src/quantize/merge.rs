//! Merges the operators that make up an activation. Those in `spared`, which has places in the original
//! file, are left alone.

use std::collections::{HashMap, HashSet};

use super::file::Builtin::{self, *};
use super::file::{Graph, Operator, TensorId};
use super::operators::{FUSED_RELU, FUSED_RELU1, FUSED_RELU6, NO_ACTIVATION, Row};

/// `x > 0 ? x : x * slopes`, as converters from ONNX write it. The DSP compares no floats.
pub fn merge_spelled_out_prelus(graph: &mut Graph, spared: &HashSet<usize>) {
    let (readers, mut merged) = (graph.readers(), HashSet::new());
    let writers: HashMap<_, _> = (graph.operators.iter().enumerate())
        .filter_map(|(place, operator)| Some((*operator.outputs.first()?, place)))
        .collect();
    for place in 0..graph.operators.len() {
        let select = &graph.operators[place];
        let [Some(is_positive), Some(x), Some(scaled)] = select.inputs[..] else { continue };
        // The place of the operator that makes `result` of `x` and a constant, and that constant.
        let part = |result: TensorId, codes: &[Builtin]| {
            let operator = &graph.operators[*writers.get(&result)?];
            let constant = &graph.tensors[operator.input(1)?];
            let fits = codes.iter().any(|&code| operator.is(code))
                && operator.input(0) == Some(x)
                && (constant.is_float() && constant.data.is_some())
                && operator.fused_activation() == NO_ACTIVATION
                && (readers[result].len() == 1 && !graph.outputs.contains(&result))
                && graph.tensors[result].shape == graph.tensors[x].shape
                && !spared.contains(&operator.origin);
            fits.then_some((writers[&result], operator.input(1)?))
        };
        if (select.is(SELECT) || select.is(SELECT_V2))
            && !spared.contains(&select.origin)
            && let Some((comparison, threshold)) = part(is_positive, &[GREATER, GREATER_EQUAL])
            && let Some((product, slopes)) = part(scaled, &[MUL])
            && graph.tensors[threshold].elements::<f32>().iter().all(|&value| value == 0.0)
        {
            graph.operators[place] =
                Operator::new(PRELU, &[x, slopes], select.outputs[0], select.origin);
            merged.extend([comparison, product]);
        }
    }
    remove(graph, &merged);
}

/// Otherwise the values before the activation would be rounded too.
pub fn fuse_activations(graph: &mut Graph, spared: &HashSet<usize>) {
    const FUSED: [(Builtin, i8); 3] =
        [(RELU, FUSED_RELU), (RELU_N1_TO_1, FUSED_RELU1), (RELU6, FUSED_RELU6)];
    let (readers, mut fused) = (graph.readers(), HashSet::new());
    for place in 0..graph.operators.len() {
        let operator = &graph.operators[place];
        if Row::of(operator).and_then(|row| row.activation).is_none() {
            continue;
        }
        let result = operator.outputs[0];
        let &[next] = readers[result].as_slice() else { continue };
        let reader = &graph.operators[next];
        let Some(&(_, activation)) = FUSED.iter().find(|(code, _)| reader.is(*code)) else {
            continue;
        };
        if operator.fused_activation() != NO_ACTIVATION
            || !graph.tensors[result].is_float()
            || graph.outputs.contains(&result)
            || [operator, reader].iter().any(|operator| spared.contains(&operator.origin))
        {
            continue;
        }
        let version = if operator.is(TRANSPOSE_CONV) { 4 } else { operator.version };
        let merged = Operator { version, outputs: reader.outputs.clone(), ..operator.clone() };
        graph.operators[place] = merged.with_activation(activation);
        fused.insert(next);
    }
    remove(graph, &fused);
}

fn remove(graph: &mut Graph, places: &HashSet<usize>) {
    let mut all = 0..;
    graph.operators.retain(|_| all.next().is_some_and(|place| !places.contains(&place)));
}
