//! Works out a graph's shapes, and with them which of its nodes hexbridge can run.
//!
//! LiteRT applies a delegate before it has inferred any shape, and mostly before the application
//! has resized the inputs. Its tensors then have what the file stores, which is 1 on an open axis.

use std::collections::{HashMap, HashSet};
use std::ffi::c_int;

use hexbridge::front::tflite::Operator;
use hexbridge::{Error, ModelError};

use super::graph::{Graph, OMITTED, present_inputs};
use super::subset::{Known, NodeSubset};

/// The sizes that stand in for those that are still open.
#[derive(Clone, Copy)]
struct Trial {
    batch: c_int,
    other: c_int,
}

/// For networks that halve their input many times, that also divide it by 3 or 5, that need an odd
/// size, that have three open axes, that take sound, that take one step, and that put time first.
const TRIALS: [Trial; 7] = [
    Trial { batch: 1, other: 256 },
    Trial { batch: 1, other: 480 },
    Trial { batch: 1, other: 257 },
    Trial { batch: 1, other: 32 },
    Trial { batch: 1, other: 16_000 },
    Trial { batch: 1, other: 1 },
    Trial { batch: 256, other: 256 },
];

pub struct Survey {
    /// For each operator, why hexbridge cannot run it, if so.
    pub refusals: Vec<Option<String>>,
    /// Whether an input has a size, other than its batch, that the application has yet to give.
    pub has_open_sizes: bool,
    /// Every tensor that an operator reads or writes, but for the model's constants.
    known: HashMap<c_int, Known>,
    shared_states: HashSet<c_int>,
    /// The refusals that other sizes might avoid.
    misfits: usize,
    has_placeholders: bool,
    trial: Trial,
}

impl Survey {
    /// With the first trial sizes that all `operators` fit, or else with those that most do.
    pub fn new(graph: &Graph, operators: &[Operator]) -> Self {
        let mut best = Self::with(graph, operators, TRIALS[0]);
        for &trial in &TRIALS[1..] {
            if best.misfits == 0 || !best.has_placeholders {
                break;
            }
            let next = Self::with(graph, operators, trial);
            if next.misfits < best.misfits {
                best = next;
            }
        }
        best
    }

    /// What is known of the inputs of `subset`, which is made of surveyed operators.
    pub fn inputs_of(&self, subset: &NodeSubset) -> Vec<Known> {
        subset.inputs.iter().map(|index| self.known[index].clone()).collect()
    }

    /// Whether the results of `operator` follow from constants and shapes alone.
    pub fn is_fixed(&self, operator: &Operator) -> bool {
        operator.outputs.iter().all(|index| self.known[index].data.is_some())
    }

    fn with(graph: &Graph, operators: &[Operator], trial: Trial) -> Self {
        let mut survey = Self {
            refusals: Vec::new(),
            has_open_sizes: false,
            known: HashMap::new(),
            shared_states: shared_states(graph, operators),
            misfits: 0,
            has_placeholders: false,
            trial,
        };
        for operator in operators {
            let subset = NodeSubset::new(graph, vec![operator.clone()], &operator.outputs);
            for &index in &subset.inputs {
                if !survey.known.contains_key(&index) {
                    survey.has_open_sizes |= graph.awaits_size(index);
                    let input = survey.guess(graph, index, &[]);
                    survey.known.insert(index, input);
                }
            }
            let inputs = survey.inputs_of(&subset);
            let outputs = survey.bind(operator, &subset, &inputs);
            survey.refusals.push(outputs.as_ref().err().cloned());
            let present = || operator.outputs.iter().copied().filter(|&index| index != OMITTED);
            let outputs = outputs.unwrap_or_else(|_| {
                present().map(|index| survey.guess(graph, index, &inputs)).collect()
            });
            survey.known.extend(present().zip(outputs));
        }
        survey
    }

    /// The outputs of one operator, or why it stays in LiteRT.
    fn bind(
        &mut self,
        operator: &Operator,
        alone: &NodeSubset,
        inputs: &[Known],
    ) -> Result<Vec<Known>, String> {
        // LiteRT may reorder the nodes of different parts that only a state connects.
        if alone.states.iter().any(|state| self.shared_states.contains(state)) {
            return Err("it shares a state with another node".to_owned());
        }
        if operator.outputs.is_empty() {
            return Err("it works on LiteRT's own variables or tables".to_owned());
        }
        // The errors number operations and tensors within the subset, which would mislead.
        let reason = match alone.bind(inputs) {
            Ok(bound) => return Ok(bound.outputs),
            Err(Error::Model(ModelError::Unsupported(lacks))) => {
                let lacks = lacks.iter().filter_map(|lack| lack.split(", first at ").next());
                return Err(format!(
                    "hexbridge does not support {}",
                    Vec::from_iter(lacks).join("; ")
                ));
            }
            Err(Error::Model(ModelError::Operation { reason, .. })) => reason,
            Err(error) => {
                let (text, own) =
                    (error.to_string(), format!("operation 0 ({}): ", operator.code.name()));
                text.strip_prefix(&own).unwrap_or(&text).to_owned()
            }
        };
        self.misfits += 1;
        let Trial { batch, other } = self.trial;
        Err(match self.has_placeholders {
            true => {
                format!("with {batch} for an open batch and {other} for other open sizes, {reason}")
            }
            false => reason,
        })
    }

    /// The shape of a tensor that hexbridge does not compute. An open axis has the size that it has
    /// in the first of `sources` of the same rank, as is right for any element-wise operator.
    fn guess(&mut self, graph: &Graph, index: c_int, sources: &[Known]) -> Known {
        let mut shape = graph.shape(index).to_vec();
        let source = sources.iter().find(|source| source.shape.len() == shape.len());
        for axis in graph.open_axes(index) {
            if let Some(source) = source {
                shape[axis] = source.shape[axis];
            } else if shape[axis] <= 1 {
                let is_batch = graph.is_batch(index, axis);
                shape[axis] = if is_batch { self.trial.batch } else { self.trial.other };
                self.has_placeholders = true;
            }
        }
        Known { shape, data: None }
    }
}

/// The states that are used more than once.
fn shared_states(graph: &Graph, operators: &[Operator]) -> HashSet<c_int> {
    let (uses, mut seen) = (operators.iter().flat_map(present_inputs), HashSet::new());
    uses.filter(|&index| graph.raw_tensor(index).is_variable && !seen.insert(index)).collect()
}
