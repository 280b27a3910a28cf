//! Makes a model of a few primitives of another.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{Body, Model, OperandId, Operands, OperationId, Port, Primitive};

pub(super) struct Excerpt {
    /// All its primitives belong to its one operation.
    pub model: Model,
    /// Its inputs, as operands of the whole model.
    pub inputs: Vec<OperandId>,
}

impl Excerpt {
    /// `primitives` of `body`, in their order, which compute the outputs of `subject`.
    pub fn new(body: &Body, primitives: &[&Primitive], subject: &Primitive) -> Self {
        let (mut operands, mut renamed) = (Operands::default(), HashMap::new());
        let mut inputs = Vec::new();
        let mut rename = |id: &mut OperandId, is_read: bool| {
            *id = *renamed.entry(*id).or_insert_with(|| {
                inputs.extend((is_read && body.operands[*id].data.is_none()).then_some(*id));
                operands.push(body.operands[*id].clone())
            });
        };
        let copy = |&primitive: &&Primitive| {
            let mut copy = Primitive { origin: OperationId(0), ..primitive.clone() };
            copy.operation.inputs_mut().into_iter().for_each(|id| rename(id, true));
            copy.outputs.iter_mut().for_each(|id| rename(id, false));
            copy
        };
        let primitives = primitives.iter().map(copy).collect();
        let port = |id: &OperandId| Port::new(&operands, renamed[id]);
        let excerpt = Body {
            inputs: inputs.iter().map(port).collect(),
            outputs: subject.outputs.iter().map(port).collect(),
            captions: vec![body.captions[subject.origin.index()].clone()],
            primitives,
            operands,
            ..Body::default()
        };
        Self { model: Model(Arc::new(excerpt)), inputs }
    }
}
