//! The node that stands for one subset of a graph.

use std::borrow::Cow;
use std::ffi::c_int;
use std::sync::Arc;

use hexbridge::{Error, Options, Session};

use super::graph::{Graph, bytes, bytes_mut};
use super::subset::{Bound, Known, NodeSubset};
use super::{DelegateResult, Plugin};

pub struct DelegatedNode {
    /// Keeps the delegate alive if the application destroys it before the interpreter.
    plugin: Arc<Plugin>,
    /// LiteRT's number for each operation.
    pub nodes: Vec<c_int>,
    subset: NodeSubset,
    outputs: Vec<c_int>,
    /// Or why there is none.
    binding: Result<Binding, String>,
}

/// The subset for the inputs that it was last prepared with.
struct Binding {
    inputs: Vec<Known>,
    bound: Bound,
    /// None if LiteRT has been given all outputs beforehand.
    session: Option<Session>,
}

impl DelegatedNode {
    pub fn new(
        graph: &Graph,
        plugin: Arc<Plugin>,
        nodes: &[c_int],
        outputs: &[c_int],
    ) -> DelegateResult<Self> {
        Ok(Self {
            plugin,
            nodes: nodes.to_vec(),
            subset: NodeSubset::new(graph, graph.operators(nodes)?, outputs),
            outputs: outputs.to_vec(),
            binding: Err("the node was not prepared".to_owned()),
        })
    }

    /// Compiles the subset for its inputs' present shapes, and resizes its outputs to match.
    pub fn prepare(&mut self, graph: &mut Graph) -> DelegateResult {
        if self.outputs.is_empty() {
            return Ok(());
        }
        let inputs = self.subset.inputs.iter().map(|&index| graph.known(index));
        let inputs = inputs.collect::<DelegateResult<Vec<_>>>()?;
        if !self.binding.as_ref().is_ok_and(|binding| binding.inputs == inputs) {
            match self.subset.bind(&inputs) {
                Ok(bound) => self.binding = Ok(Binding { inputs, bound, session: None }),
                Err(error) => {
                    self.binding = Err(error.to_string());
                    // Applications often allocate once before they resize. Only a run needs sizes.
                    let may_wait = matches!(error, Error::Model(_))
                        && self.subset.inputs.iter().any(|&index| graph.awaits_size(index));
                    return if may_wait { Ok(()) } else { Err(error.into()) };
                }
            }
        }
        let Binding { bound, session, .. } = self.binding.as_mut().map_err(|cause| &**cause)?;
        let mut has_work = false;
        for (&index, output) in self.outputs.iter().zip(&bound.outputs) {
            has_work |= !graph.announce(index, output)?;
        }
        if has_work && session.is_none() {
            let config = &self.plugin.config;
            let plan = config.plan(&bound.model, Options::default().threads(graph.threads()))?;
            session.insert(plan.compile(&config.runtime)?.session()).allocate()?;
        }
        Ok(())
    }

    pub fn invoke(&mut self, graph: &Graph) -> DelegateResult {
        if self.outputs.is_empty() {
            return Ok(());
        }
        let binding = self.binding.as_mut().map_err(|cause| &**cause)?;
        let Some(session) = &mut binding.session else { return Ok(()) };
        let fed = self.subset.inputs.iter().zip(&binding.inputs);
        let fed = fed.filter(|(_, input)| input.data.is_none()).map(|(&index, _)| index);
        let read = |index| {
            let tensor = graph.raw_tensor(index);
            // SAFETY: LiteRT has allocated it. Nothing writes a node's inputs while it runs, except
            // this node its states, which are copied first.
            let data = unsafe { bytes(tensor.data, tensor.bytes) };
            if tensor.is_variable { Cow::Owned(data.to_vec()) } else { Cow::Borrowed(data) }
        };
        let inputs: Vec<_> = fed.map(read).collect();
        let write = |&index| {
            let tensor = graph.raw_tensor(index);
            // SAFETY: states, and the outputs of a node that is not in-place, have memory of their own.
            unsafe { bytes_mut(tensor.data, tensor.bytes) }
        };
        let mut outputs: Vec<_> =
            self.outputs.iter().chain(&self.subset.states).map(write).collect();
        Ok(session.run_into(&inputs, &mut outputs)?)
    }
}
