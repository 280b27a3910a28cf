//! What one kernel computes: a primitive, or several whose results in between are never stored.
//!
//! 8-bit arithmetic is never joined, since the model rounds each result.

use super::layer::Layer;
use super::{Context, Prepared, Preparer, formula, matmul, preparation};
use crate::model::{OperandId, Primitive};

/// How the primitives of a [`Job`] become a kernel.
#[derive(Clone, Debug)]
pub(crate) enum Form {
    /// There is one.
    Single,
    /// Functions of each float.
    Formula,
    /// A float convolution, and what it does for the primitives after it.
    Layer(Box<Layer>),
    /// A depthwise layer, and the pointwise one that it feeds.
    Separable(Box<[Layer; 2]>),
    /// A product that reads its weights as they are before a transpose.
    Untransposed,
}

#[derive(Clone, Debug)]
pub(crate) struct Job {
    /// In an order in which they could run. The outputs of the last are the kernel's.
    pub primitives: Vec<usize>,
    pub form: Form,
    /// The input whose memory the output has.
    pub overwritten: Option<OperandId>,
}

impl Job {
    pub fn new(primitives: Vec<usize>, form: Form) -> Self {
        Self { primitives, form, overwritten: None }
    }

    pub fn last(&self) -> usize {
        self.primitives[self.primitives.len() - 1]
    }

    /// The tensors that the kernel reads. `all` are the primitives of the body.
    pub fn inputs(&self, all: &[Primitive]) -> Vec<OperandId> {
        let members = self.primitives.iter().map(|&index| &all[index]);
        let is_given = |id: &OperandId| members.clone().all(|member| member.outputs[0] != *id);
        members.clone().flat_map(|member| member.operation.inputs()).filter(is_given).collect()
    }

    /// Makes the kernel.
    pub fn prepare(&self, all: &[Primitive], preparer: &Preparer) -> Prepared {
        let members = Vec::from_iter(self.primitives.iter().map(|&index| &all[index]));
        let (first, last) = (members[0], &all[self.last()]);
        members.iter().try_for_each(|member| super::ensure_kernel_room(member))?;
        let context = |primitive: &Primitive| preparer.context(primitive.outputs[0]);
        match &self.form {
            Form::Single => {
                let in_place = self.overwritten.is_some();
                preparation(first).prepare(&Context { in_place, ..context(first) })
            }
            Form::Formula => formula::of_primitives(&context(last), &members, self.overwritten),
            Form::Layer(layer) => layer.prepare(preparer),
            Form::Separable(layers) => layers[0].prepare_feeding(&layers[1], preparer),
            Form::Untransposed => matmul::untransposed(&context(last), first, last),
        }
    }
}
