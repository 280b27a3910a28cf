//! A float convolution and the addition after it, run as one kernel.

use super::{Prepared, Preparer, convolution};
use crate::model::operation::{Binary, Conv2d};
use crate::model::{
    Activation, BinaryFunction, DataType, OperandId, Operands, Operation, Primitive,
};

/// Two primitives whose kernel never stores the tensor between them. 8-bit primitives do not qualify, since
/// the model rounds that tensor.
#[derive(Clone, Debug)]
pub(crate) struct Residual {
    /// With the addition's activation.
    conv: Conv2d,
    addend: OperandId,
    output: OperandId,
}

impl Residual {
    /// The fusion of two primitives, if they have one. Nothing else may read the result of `first`.
    pub fn of(operands: &Operands, first: &Primitive, second: &Primitive) -> Option<Self> {
        let (
            Operation::Conv2d(conv @ Conv2d { activation: Activation::None, .. }),
            &Operation::Binary(Binary { a, b, function: BinaryFunction::Add, activation }),
        ) = (&first.operation, &second.operation)
        else {
            return None;
        };
        let (sums, output) = (first.outputs[0], second.outputs[0]);
        let (_, addend) = [(a, b), (b, a)].into_iter().find(|&(own, _)| own == sums)?;
        let ty = &operands[sums].ty;
        (ty.data_type() == DataType::F32 && operands[addend].ty == *ty).then(|| Self {
            conv: Conv2d { activation, ..conv.clone() },
            addend,
            output,
        })
    }

    /// The tensors that the kernel reads.
    pub fn inputs(&self) -> Vec<OperandId> {
        [self.conv.input, self.conv.filter, self.addend].into_iter().chain(self.conv.bias).collect()
    }

    /// Makes the kernel, which writes the output of the second primitive.
    pub fn prepare(&self, preparer: &Preparer) -> Prepared {
        convolution::conv_2d_adding(&preparer.context(self.output), &self.conv, self.addend)
    }
}
