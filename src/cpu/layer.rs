//! A float convolution, with what it can do for the primitives after it before it stores its sums.

use hexbridge_kernels::SeparableF32;

use super::convolution::Product;
use super::{Prepared, Preparer, kernel, typed};
use crate::model::operation::{Binary, Unary};
use crate::model::{
    Activation, BinaryFunction, DataType, OperandId, Operands, Operation, Primitive, UnaryFunction,
};

/// Each layer reads and copies its slopes, though many may share them.
pub(crate) const MOST_FUSED_SLOPES: usize = 4096;

/// What happens to the sums, in this order.
#[derive(Clone, Debug)]
pub(super) struct Epilogue {
    /// Has as many elements as the output.
    pub addend: Option<OperandId>,
    /// What negative values are multiplied by: none, one, or one for each channel.
    pub slopes: Vec<f32>,
    pub clamp: [f32; 2],
}

impl Epilogue {
    pub fn new(activation: Activation) -> Self {
        Self { addend: None, slopes: Vec::new(), clamp: activation.bounds().into() }
    }

    fn is_linear(&self) -> bool {
        self.slopes.is_empty() && self.clamp == [f32::NEG_INFINITY, f32::INFINITY]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layer {
    product: Product,
    /// The convolution's own result.
    sums: OperandId,
    epilogue: Epilogue,
}

impl Layer {
    /// `primitive` by itself, if it is a float convolution.
    pub fn of(operands: &Operands, primitive: &Primitive) -> Option<Self> {
        let (product, sums) = (Product::of(operands, primitive)?, primitive.outputs[0]);
        let epilogue = Epilogue::new(product.activation);
        (operands[sums].ty.data_type() == DataType::F32).then_some(Self { product, sums, epilogue })
    }

    /// This and then `next`, which reads the values so far once, as `value`.
    #[expect(clippy::wildcard_enum_match_arm, reason = "a kernel of its own is always right")]
    pub fn then(&self, operands: &Operands, value: OperandId, next: &Primitive) -> Option<Self> {
        if !self.is_whole(operands, next.outputs[0]) {
            return None;
        }
        let layer = self.clone();
        match next.operation {
            Operation::Reshape(_) => Some(layer),
            Operation::Unary(Unary { function: UnaryFunction::Clamp(activation), .. }) => {
                Some(layer.clamped(activation.bounds()))
            }
            Operation::Unary(Unary { function: UnaryFunction::LeakyRelu(slope), .. }) => {
                layer.rectified(operands, &[slope])
            }
            Operation::Binary(Binary { a, b, function, activation }) => {
                let other = if a == value { b } else { a };
                let joined = match (function, operands[other].constant::<f32>()) {
                    (BinaryFunction::Add, _) => layer.adding(operands, other)?,
                    (BinaryFunction::Prelu, Some(slopes))
                        if a == value && (slopes.len() == 1 || self.is_by_channel(operands, b)) =>
                    {
                        layer.rectified(operands, slopes)?
                    }
                    // Unlike these functions by themselves, a clamp keeps NaN.
                    (BinaryFunction::Maximum, Some(&[low])) if low.is_finite() => {
                        layer.clamped((low, f32::INFINITY))
                    }
                    (BinaryFunction::Minimum, Some(&[high])) if high.is_finite() => {
                        layer.clamped((f32::NEG_INFINITY, high))
                    }
                    _ => return None,
                };
                Some(joined.clamped(activation.bounds()))
            }
            _ => None,
        }
    }

    /// Whether `id` has a number for each sum.
    fn is_whole(&self, operands: &Operands, id: OperandId) -> bool {
        operands[id].ty.element_count() == operands[self.sums].ty.element_count()
    }

    /// Whether `id` has a number for each channel.
    fn is_by_channel(&self, operands: &Operands, id: OperandId) -> bool {
        let (ty, channels) = (&operands[id].ty, self.product.shape.out_channels);
        ty.element_count() == channels && ty.shape().last() == Some(&channels)
    }

    fn adding(mut self, operands: &Operands, term: OperandId) -> Option<Self> {
        let is_bias = operands[term].data.is_some() && self.is_by_channel(operands, term);
        match (self.product.bias, self.epilogue.addend) {
            _ if !self.epilogue.is_linear() => return None,
            (None, _) if is_bias => self.product.bias = Some(term),
            (_, None) if self.is_whole(operands, term) => self.epilogue.addend = Some(term),
            _ => return None,
        }
        Some(self)
    }

    fn rectified(mut self, operands: &Operands, slopes: &[f32]) -> Option<Self> {
        let is_possible = self.epilogue.is_linear()
            && self.product.has_constant_weights(operands)
            && slopes.len() <= MOST_FUSED_SLOPES
            && slopes.iter().all(|slope| slope.is_finite());
        self.epilogue.slopes = is_possible.then(|| slopes.to_vec())?;
        Some(self)
    }

    fn clamped(mut self, (low, high): (f32, f32)) -> Self {
        self.epilogue.clamp = self.epilogue.clamp.map(|bound| bound.clamp(low, high));
        self
    }

    pub(super) fn prepare(&self, preparer: &Preparer) -> Prepared {
        self.product.prepare(&preparer.context(self.sums), &self.epilogue)
    }

    /// Whether this can hand its result to `next`, which reads it, a few lines at a time.
    pub fn can_feed(&self, operands: &Operands, next: &Self) -> bool {
        self.epilogue.addend.is_none()
            && [self, next].iter().all(|layer| layer.product.has_constant_weights(operands))
            && SeparableF32::suits(&self.product.shape, &next.product.shape)
    }

    /// The kernel of this and a layer that it [can feed](Self::can_feed).
    pub(super) fn prepare_feeding(&self, next: &Self, preparer: &Preparer) -> Prepared {
        let [first, second] = [self, next]
            .map(|layer| layer.product.float_layer(&preparer.context(layer.sums), &layer.epilogue));
        let (both, threads) = (SeparableF32::new(first?, second?), preparer.engine.pool.clone());
        let (input, addend) = (self.product.input, next.epilogue.addend);
        kernel(both.scratch_len(threads.threads()), move |inputs, output, scratch| {
            let addend = addend.map(|id| inputs.get(id));
            both.run_adding(&threads, inputs.get(input), addend, typed(output), scratch);
        })
    }
}
