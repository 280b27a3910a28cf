//! Finds the operation that computed an element of an output, behind those that only move it.

use crate::model::operation::{
    Cast, Concat, Convert, DepthToSpace, Reshape, Resize, Slice, Split, Transpose,
};
use crate::model::{
    Activation, BinaryFunction, Body, OperandId, Operation, Port, Primitive, UnaryFunction,
    element_count,
};

/// What kind of number an operation gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    /// Shares that add up to 1, or their logarithms.
    Softmax,
    Logistic,
    /// A convolution or a matrix product with no activation: logits, or offsets.
    Product,
    /// The best of this many classes.
    BestOf(usize),
    /// Any other whole number without a scale.
    Index,
    /// A row that was picked from a longer list.
    Picked,
    Other,
}

pub(super) struct Origins<'a> {
    pub body: &'a Body,
    producers: Vec<Option<usize>>,
}

impl<'a> Origins<'a> {
    pub fn new(body: &'a Body) -> Self {
        Self { body, producers: body.producers() }
    }

    /// The outputs that have elements, with their places. A model that waits for its sizes has none.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, &'a Port)> + Clone + use<'a> {
        let outputs = if self.body.unbound.is_none() { &self.body.outputs[..] } else { &[] };
        outputs.iter().enumerate().filter(|(_, port)| port.ty.element_count() > 0)
    }

    /// The height, width and channels of the first input that is a picture.
    pub fn picture(&self) -> Option<[usize; 3]> {
        self.body.inputs.iter().find_map(|port| match *port.ty.shape() {
            [_, height, width, channels @ 1..=4] | [_, channels @ 1..=4, height, width] => {
                Some([height, width, channels])
            }
            _ => None,
        })
    }

    /// What computed the `element` of an output, counted in row-major order.
    pub fn of(&self, output: usize, element: usize) -> Origin {
        let source = self.source(output, element);
        let ty = &self.body.operands[source].ty;
        match self.producer(source).map(|primitive| &primitive.operation) {
            Some(Operation::Arg(arg)) => {
                Origin::BestOf(self.body.operands[arg.input].shape()[arg.axis])
            }
            _ if !ty.data_type().is_float() && ty.quantization().is_none() => Origin::Index,
            Some(Operation::Softmax(_) | Operation::LogSoftmax(_)) => Origin::Softmax,
            Some(Operation::Binary(quotient))
                if quotient.function == BinaryFunction::Div
                    && self.is_result_of(quotient.a, UnaryFunction::Exp) =>
            {
                Origin::Softmax
            }
            _ if self.is_result_of(source, UnaryFunction::Logistic) => Origin::Logistic,
            Some(Operation::Gather(_) | Operation::GatherNd(_)) => Origin::Picked,
            Some(operation) if is_plain_product(operation) => Origin::Product,
            _ => Origin::Other,
        }
    }

    /// The operand in which the `element` of an output was computed.
    pub fn source(&self, output: usize, element: usize) -> OperandId {
        let mut place = (self.body.outputs[output].operand, element);
        while let Some(earlier) = self.moved_from(place.0, place.1) {
            place = earlier;
        }
        place.0
    }

    fn producer(&self, id: OperandId) -> Option<&'a Primitive> {
        self.producers[id.index()].map(|index| &self.body.primitives[index])
    }

    fn is_result_of(&self, id: OperandId, function: UnaryFunction) -> bool {
        let operation = self.producer(id).map(|primitive| &primitive.operation);
        matches!(operation, Some(Operation::Unary(unary)) if unary.function == function)
    }

    /// The operand and the element that `element` of `id` is a copy of.
    #[expect(clippy::wildcard_enum_match_arm, reason = "any other operation counts as computing")]
    fn moved_from(&self, id: OperandId, element: usize) -> Option<(OperandId, usize)> {
        let (primitive, shape) = (self.producer(id)?, |id| self.body.operands[id].shape());
        let (own, mut index) = (shape(id), Vec::new());
        for axis in 0..own.len() {
            index.push(element / element_count(&own[axis + 1..]) % own[axis]);
        }
        let input = match &primitive.operation {
            Operation::Reshape(Reshape { input, .. })
            | Operation::Convert(Convert { input })
            | Operation::Cast(Cast { input, .. }) => return Some((*input, element)),
            // All pixels of a channel have one meaning, so the first stands for any.
            Operation::Resize(Resize { input, .. })
            | Operation::DepthToSpace(DepthToSpace { input, .. }) => {
                return Some((*input, *index.last()?));
            }
            Operation::Concat(Concat { inputs, axis }) => *inputs.iter().find(|&&input| {
                let beyond = index[*axis].checked_sub(shape(input)[*axis]);
                index[*axis] = beyond.unwrap_or(index[*axis]);
                beyond.is_none()
            })?,
            Operation::Split(Split { input, axis, sizes }) => {
                let part = primitive.outputs.iter().position(|&output| output == id)?;
                index[*axis] += sizes[..part].iter().sum::<usize>();
                *input
            }
            Operation::Slice(Slice { input, axes }) => {
                for (at, slice) in index.iter_mut().zip(axes) {
                    *at = slice.start.wrapping_add_signed(*at as isize * slice.step);
                }
                *input
            }
            Operation::Transpose(Transpose { input, order }) => {
                order.iter().zip(index.clone()).for_each(|(&axis, at)| index[axis] = at);
                *input
            }
            _ => return None,
        };
        Some((input, index.iter().zip(shape(input)).fold(0, |before, (at, len)| before * len + at)))
    }
}

#[expect(clippy::wildcard_enum_match_arm, reason = "no other operation is a product")]
fn is_plain_product(operation: &Operation) -> bool {
    let activation = match operation {
        Operation::Conv2d(product) => product.activation,
        Operation::DepthwiseConv2d(product) => product.activation,
        Operation::TransposeConv2d(product) => product.activation,
        Operation::FullyConnected(product) => product.activation,
        _ => return false,
    };
    activation == Activation::None
}
