//! Some of a graph's nodes, which become a model once the shapes of their inputs are known.

use std::collections::{HashMap, HashSet};
use std::ffi::c_int;

use bytes::Bytes;
use hexbridge::front::tflite::{Operator, Subgraph, constant_output};
use hexbridge::{Error, Model};

use super::graph::{Graph, OMITTED, present_inputs};
use super::litert;

/// What is known of a tensor before a run.
#[derive(Clone, PartialEq)]
pub struct Known {
    pub shape: Vec<c_int>,
    /// Its elements, if they follow from constants and shapes alone.
    pub data: Option<Bytes>,
}

pub struct NodeSubset {
    /// Has tensor numbers of its own.
    subgraph: Subgraph,
    /// The graph's number for each of the subgraph's inputs.
    pub inputs: Vec<c_int>,
    /// Those of the inputs that are states, such as an LSTM's. Their new values are the last outputs.
    pub states: Vec<c_int>,
}

/// A subset for certain inputs.
pub struct Bound {
    /// Takes those inputs whose data was not known.
    pub model: Model,
    pub outputs: Vec<Known>,
}

impl NodeSubset {
    /// Its inputs are the tensors that `operators` read, except constants and their own results.
    pub fn new(graph: &Graph, mut operators: Vec<Operator>, outputs: &[c_int]) -> Self {
        let mut seen: HashSet<_> = operators.iter().flat_map(|op| op.outputs.clone()).collect();
        let inputs: Vec<_> = (operators.iter().flat_map(present_inputs))
            .filter(|&index| graph.raw_tensor(index).allocation_type != litert::MAPPED)
            .filter(|&index| seen.insert(index))
            .collect();
        let is_state = |index: &c_int| graph.raw_tensor(*index).is_variable;
        let states: Vec<_> = inputs.iter().copied().filter(is_state).collect();
        let (mut tensors, mut numbers) = (Vec::new(), HashMap::from([(OMITTED, OMITTED)]));
        let mut renumber = |list: &[c_int]| -> Vec<c_int> {
            let number = |&index: &c_int| {
                *numbers.entry(index).or_insert_with(|| {
                    tensors.push(graph.tensor(index));
                    tensors.len() as c_int - 1
                })
            };
            list.iter().map(number).collect()
        };
        for Operator { inputs, outputs, intermediates, .. } in &mut operators {
            [inputs, outputs, intermediates].into_iter().for_each(|list| *list = renumber(list));
        }
        let ends = (renumber(&inputs), renumber(&[outputs, &states].concat()));
        let subgraph =
            Subgraph { tensors, operators, inputs: ends.0, outputs: ends.1, ..Subgraph::default() };
        Self { subgraph, inputs, states }
    }

    /// `inputs` has an entry for each of [`Self::inputs`].
    pub fn bind(&self, inputs: &[Known]) -> Result<Bound, Error> {
        let mut subgraph = self.subgraph.clone();
        for (&index, Known { shape, data }) in subgraph.inputs.iter().zip(inputs) {
            let tensor = &mut subgraph.tensors[index as usize];
            (tensor.shape, tensor.data) = (shape.clone(), data.clone());
        }
        subgraph.inputs.retain(|&index| subgraph.tensors[index as usize].data.is_none());
        let is_fixed = fixed_by_shapes(&subgraph);
        let model = subgraph.into_model()?;
        let known = |(place, &index): (usize, &c_int)| Known {
            shape: model.outputs()[place].ty().shape().iter().map(|&size| size as c_int).collect(),
            data: constant_output(&model, place).filter(|_| is_fixed[index as usize]),
        };
        let outputs = self.subgraph.outputs.iter().enumerate().map(known).collect();
        Ok(Bound { model, outputs })
    }
}

/// For each tensor, whether it follows from constants and shapes alone. A result that is constant
/// only for some shapes, as an empty one is, does not: LiteRT would go on taking it for a constant.
fn fixed_by_shapes(subgraph: &Subgraph) -> Vec<bool> {
    let mut is_fixed: Vec<_> =
        subgraph.tensors.iter().map(|tensor| tensor.data.is_some()).collect();
    for operator in &subgraph.operators {
        let fixed = matches!(operator.code.name(), "SHAPE" | "RANK")
            || present_inputs(operator).all(|index| is_fixed[index as usize]);
        let outputs = operator.outputs.iter().filter(|&&index| index != OMITTED);
        outputs.for_each(|&index| is_fixed[index as usize] = fixed);
    }
    is_fixed
}
