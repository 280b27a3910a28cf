//! Runs parts of a graph on the CPU, by writing each as a file of its own. So the quantizer sees
//! the same operators as every user of that file will.

use std::collections::HashMap;

use super::file::{Document, Graph, Operator, TensorId};
use crate::error::Error;
use crate::model::{Model, Tensor};
use crate::options::{Device, Options};
use crate::runtime::Runtime;
use crate::session::{Plan, Session};

impl Graph {
    /// A model of some operators, for inputs of the samples' shapes.
    pub fn excerpt<'a>(
        &self,
        operators: impl IntoIterator<Item = &'a Operator>,
        inputs: &[TensorId],
        outputs: &[TensorId],
    ) -> Self {
        let (mut excerpt, mut new_ids) = (Self::default(), HashMap::new());
        let mut copy = |excerpt: &mut Self, id: TensorId, is_given: bool| {
            *new_ids.entry(id).or_insert_with(|| {
                let tensor = &self.tensors[id];
                let mut copy = tensor.clone().with_shape(&tensor.shape);
                copy.data = copy.data.or(tensor.folded.clone().filter(|_| !is_given));
                excerpt.add(copy)
            })
        };
        excerpt.inputs = inputs.iter().map(|&id| copy(&mut excerpt, id, true)).collect();
        for operator in operators {
            operator.outputs.iter().for_each(|&id| _ = copy(&mut excerpt, id, true));
            let mut operator = operator.clone();
            operator.renumber(|id| copy(&mut excerpt, id, false));
            excerpt.operators.push(operator);
        }
        excerpt.outputs = outputs.iter().map(|&id| copy(&mut excerpt, id, false)).collect();
        excerpt
    }

    /// A model of a graph that calls no other.
    pub fn into_model(self) -> Result<Model, Error> {
        Model::from_bytes(Document { graphs: vec![self], ..Document::default() }.to_bytes()?)
    }
}

impl Document {
    /// A model of all of `graph`, which may call this file's subgraphs, with other outputs.
    pub fn model_of(&self, graph: &Graph, outputs: &[TensorId]) -> Result<Model, Error> {
        let mut graphs = self.graphs.clone();
        graphs[0] = graph.excerpt(&graph.operators, &graph.inputs, outputs);
        Model::from_bytes(Self { graphs, ..Self::default() }.to_bytes()?)
    }
}

/// A session on the CPU, with room for its outputs.
pub struct Runner {
    session: Session,
    outputs: Vec<Tensor>,
}

impl Runner {
    pub fn new(model: &Model, threads: usize) -> Result<Self, Error> {
        let (runtime, options) = (Runtime::simulator(), Options::default().device(Device::Cpu));
        let plan = Plan::new(model, runtime.target(), &options.threads(threads))?;
        let outputs = model.outputs().iter().map(|port| Tensor::zeros(port.ty().clone()));
        Ok(Self {
            session: plan.compile(&runtime)?.session(),
            outputs: outputs.collect::<Result<_, _>>()?,
        })
    }

    pub fn run(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<&[Tensor], Error> {
        self.session.run_into(inputs, &mut self.outputs)?;
        Ok(&self.outputs)
    }
}

/// The elements of a float tensor. Any other has none.
pub fn floats(tensor: &Tensor) -> &[f32] {
    tensor.as_slice().unwrap_or_default()
}
