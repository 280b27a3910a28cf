//! Which operations read from which, as the model has them before any is merged into another.

use std::collections::HashMap;

use super::plan::{Plan, Task};
use crate::model::{OperandId, OperationId, Port, TensorType};

/// An input, an output or an operation that depends on one.
pub(crate) struct Vertex<'a> {
    pub subject: Subject<'a>,
    /// That of its first result.
    pub ty: &'a TensorType,
    /// The vertices that it reads from. They come before it, and each is listed once.
    pub sources: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Input(usize, &'a Port),
    Output(usize, &'a Port),
    Operation(OperationId),
}

/// The vertex that writes each tensor of one body.
type Writers = HashMap<OperandId, usize>;

impl Plan {
    /// The bodies of a branch or a loop read from the operation that owns them.
    pub(crate) fn flow(&self) -> Vec<Vertex<'_>> {
        let (mut vertices, mut writers) = (Vec::new(), Writers::new());
        for (index, port) in self.source.inputs().iter().enumerate() {
            writers.insert(port.operand, index);
            let subject = Subject::Input(index, port);
            vertices.push(Vertex { subject, ty: &port.ty, sources: Vec::new() });
        }
        self.add_operations(0, &mut writers, &mut vertices);
        for (index, port) in self.source.outputs().iter().enumerate() {
            let sources = Vec::from_iter(writers.get(&port.operand).copied());
            vertices.push(Vertex { subject: Subject::Output(index, port), ty: &port.ty, sources });
        }
        for vertex in &mut vertices {
            vertex.sources.sort_unstable();
            vertex.sources.dedup();
        }
        vertices
    }

    /// This body's operations start at `first` among those of the whole plan.
    fn add_operations<'a>(
        &'a self,
        first: usize,
        writers: &mut Writers,
        vertices: &mut Vec<Vertex<'a>>,
    ) {
        let owners = self.tasks.iter().filter_map(|task| {
            let Task::ControlFlow { primitive, bodies, .. } = task else { return None };
            Some((self.model.0.primitives[*primitive].origin, bodies))
        });
        let (mut bodies, body) = (HashMap::<_, _>::from_iter(owners), &*self.source.0);
        let primitives = body.unrewritten.as_deref().unwrap_or(&body.primitives);
        for parts in primitives.chunk_by(|a, b| a.origin == b.origin) {
            let (last, own) = (&parts[parts.len() - 1], vertices.len());
            let inputs = parts.iter().flat_map(|part| part.operation.inputs());
            vertices.push(Vertex {
                subject: Subject::Operation(last.origin.after(first)),
                ty: &body.operands[last.outputs[0]].ty,
                sources: inputs.filter_map(|input| writers.get(&input).copied()).collect(),
            });
            writers.extend(parts.iter().flat_map(|part| &part.outputs).map(|&id| (id, own)));
            for inner in bodies.remove(&last.origin).into_iter().flatten() {
                let inputs = inner.plan.source.inputs().iter();
                let mut writers = inputs.map(|port| (port.operand, own)).collect();
                inner.plan.add_operations(first + inner.first_operation, &mut writers, vertices);
            }
        }
    }
}
