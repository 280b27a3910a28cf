//! The node that stands for one subset of a graph.

use std::ffi::c_int;
use std::sync::Arc;

use hexbridge::Session;

use super::graph::{Graph, NodeSubset, bytes};
use super::{DelegateResult, Plugin};

pub struct DelegatedNode {
    /// Keeps the delegate alive if the application destroys it before the interpreter.
    plugin: Arc<Plugin>,
    subset: NodeSubset,
    outputs: Vec<c_int>,
    /// For the input shapes that `subset` has.
    session: Option<Session>,
}

impl DelegatedNode {
    pub fn new(
        graph: &Graph,
        plugin: Arc<Plugin>,
        nodes: &[c_int],
        outputs: &[c_int],
    ) -> DelegateResult<Self> {
        let operators =
            nodes.iter().map(|&node| graph.operator(node)).collect::<DelegateResult<_>>()?;
        Ok(Self {
            plugin,
            subset: graph.subset(operators, outputs),
            outputs: outputs.to_vec(),
            session: None,
        })
    }

    /// Compiles the subset for its inputs' present shapes, and resizes its outputs to match.
    pub fn prepare(&mut self, graph: &mut Graph) -> DelegateResult {
        let NodeSubset { subgraph, inputs } = &mut self.subset;
        for (&own, &index) in subgraph.inputs.iter().zip(inputs.iter()) {
            let shape = &mut subgraph.tensors[own as usize].shape;
            if shape != graph.shape(index) {
                (*shape, self.session) = (graph.shape(index).to_vec(), None);
            }
        }
        if self.session.is_none() && !self.outputs.is_empty() {
            let (model, config) = (subgraph.clone().into_model()?, &self.plugin.config);
            let plan = config.plan(&model, graph.threads())?;
            let mut session = plan.compile(&config.runtime)?.session();
            session.allocate()?;
            self.session = Some(session);
        }
        let ports = self.session.iter().flat_map(|session| session.compiled().model().outputs());
        ports
            .zip(&self.outputs)
            .try_for_each(|(port, &index)| graph.resize(index, port.ty().shape()))
    }

    pub fn invoke(&mut self, graph: &Graph) -> DelegateResult {
        if self.outputs.is_empty() {
            return Ok(());
        }
        let session = self.session.as_mut().ok_or("the node was not prepared")?;
        let tensors = |list: &[c_int]| -> Vec<_> {
            list.iter().map(|&index| graph.raw_tensor(index)).map(|t| (t.data, t.bytes)).collect()
        };
        // SAFETY: LiteRT has allocated each tensor, and nothing writes a node's inputs while it runs.
        let read = |(data, len)| unsafe { bytes(data as *const u8, len) };
        let write = |(data, len): (*mut u8, usize)| match data.is_null() {
            true => &mut [][..],
            // SAFETY: LiteRT gives the outputs of a node that is not in-place memory of their own.
            false => unsafe { std::slice::from_raw_parts_mut(data, len) },
        };
        let inputs: Vec<_> = tensors(&self.subset.inputs).into_iter().map(read).collect();
        let mut outputs: Vec<_> = tensors(&self.outputs).into_iter().map(write).collect();
        Ok(session.run_into(&inputs, &mut outputs)?)
    }
}
