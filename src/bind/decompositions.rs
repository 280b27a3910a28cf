//! Operations that several formats have, decomposed into the model's primitives.

use super::Binder;
use crate::model::operation::{
    AxisSlice, Concat, Reduce, Reduction, Reshape, Slice, Split, Tile, Transpose, Unary,
};
use crate::model::{
    Activation, Element, ModelError, OperandId, UnaryFunction, element_count, limits,
};

/// A slice as TensorFlow writes it. Bit `i` of a mask is for axis `i`; axes past the lists stay whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct StridedSlice {
    pub begin: Vec<i64>,
    pub end: Vec<i64>,
    pub strides: Vec<i64>,
    pub begin_mask: i32,
    pub end_mask: i32,
    pub shrink_mask: i32,
    /// Whether each end counts from its begin.
    pub ends_are_offsets: bool,
}

pub(super) type OperandResult = Result<OperandId, ModelError>;

impl Binder {
    pub fn reshape(&mut self, input: OperandId, shape: impl Into<Vec<usize>>) -> OperandResult {
        self.add(Reshape { input, shape: shape.into() }, self.element(input))
    }

    /// Reshapes to `sizes`, one of which may be -1 for what is left.
    pub fn reshape_inferring(&mut self, input: OperandId, sizes: &[i64]) -> OperandResult {
        let open = sizes.iter().position(|&size| size == -1);
        let size = |(axis, &size): (usize, &i64)| {
            if open == Some(axis) { Ok(1) } else { self.size("new size", size) }
        };
        let mut shape = sizes.iter().enumerate().map(size).collect::<Result<Vec<_>, _>>()?;
        if let Some(axis) = open {
            let (total, known) = (element_count(self.shape(input)), element_count(&shape));
            if known == 0 || !total.is_multiple_of(known) {
                return Err(
                    self.invalid(format!("shape {:?} cannot become {sizes:?}", self.shape(input)))
                );
            }
            shape[axis] = total / known;
        }
        self.reshape(input, shape)
    }

    pub fn expand_dims(&mut self, input: OperandId, axis: i64) -> OperandResult {
        let mut shape = self.shape(input).to_vec();
        shape.insert(self.axis(axis, shape.len() + 1)?, 1);
        self.reshape(input, shape)
    }

    /// Drops `axes`, or every axis of size 1 if there are none.
    pub fn squeeze(&mut self, input: OperandId, axes: &[i64]) -> OperandResult {
        let shape = self.shape(input);
        let mut axes = self.axes(axes, shape.len())?;
        if axes.is_empty() {
            axes.extend((0..shape.len()).filter(|&axis| shape[axis] == 1));
        }
        self.drop_axes(input, &axes)
    }

    fn drop_axes(&mut self, input: OperandId, axes: &[usize]) -> OperandResult {
        let shape = self.shape(input);
        if let Some(axis) = axes.iter().find(|&&axis| shape[axis] != 1) {
            return Err(self.invalid(format!(
                "axis {axis} of shape {shape:?} cannot be dropped; expected size 1"
            )));
        }
        let kept: Vec<_> =
            (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
        self.reshape(input, kept)
    }

    /// Ascending, each once.
    fn axes(&self, axes: &[i64], rank: usize) -> Result<Vec<usize>, ModelError> {
        let mut axes =
            axes.iter().map(|&axis| self.axis(axis, rank)).collect::<Result<Vec<_>, _>>()?;
        axes.sort_unstable();
        axes.dedup();
        Ok(axes)
    }

    /// `axes` may be negative and may repeat.
    pub fn reduce(
        &mut self,
        input: OperandId,
        reduction: Reduction,
        axes: &[i64],
        keep_axes: bool,
        result: Element,
    ) -> OperandResult {
        let axes = self.axes(axes, self.shape(input).len())?;
        let reduced = self.add(Reduce { input, reduction, axes: axes.clone() }, result)?;
        if keep_axes { Ok(reduced) } else { self.drop_axes(reduced, &axes) }
    }

    pub fn transpose(&mut self, input: OperandId, order: impl Into<Vec<usize>>) -> OperandResult {
        self.add(Transpose { input, order: order.into() }, self.element(input))
    }

    /// Binds an NHWC operation to an image that is NCHW if `nchw`, and gives the result likewise.
    pub fn as_nhwc(
        &mut self,
        input: OperandId,
        nchw: bool,
        bind: impl FnOnce(&mut Self, OperandId) -> OperandResult,
    ) -> OperandResult {
        if !nchw {
            return bind(self, input);
        }
        let input = self.transpose(input, [0, 2, 3, 1])?;
        let output = bind(self, input)?;
        self.transpose(output, [0, 3, 1, 2])
    }

    pub fn broadcast(&mut self, input: OperandId, shape: &[usize]) -> OperandResult {
        let own = self.shape(input);
        let aligned = [&vec![1; shape.len().saturating_sub(own.len())], own].concat();
        let fits = |(&from, &to): (&usize, &usize)| from == 1 || from == to;
        if aligned.len() != shape.len() || !aligned.iter().zip(shape).all(fits) {
            return Err(self.invalid(format!("shape {own:?} does not broadcast to {shape:?}")));
        }
        let multiple = |(&from, &to): (&usize, &usize)| if from == 1 { to } else { 1 };
        let multiples = aligned.iter().zip(shape).map(multiple).collect();
        let input = self.reshape(input, aligned)?;
        self.add(Tile { input, multiples }, self.element(input))
    }

    /// Stacks tensors along a new axis.
    pub fn pack(&mut self, inputs: &[OperandId], axis: i64, result: Element) -> OperandResult {
        let inputs = inputs
            .iter()
            .map(|&input| self.expand_dims(input, axis))
            .collect::<Result<Vec<_>, _>>()?;
        let rank = inputs.first().map_or(1, |&first| self.shape(first).len());
        self.add(Concat { inputs, axis: self.axis(axis, rank)? }, result)
    }

    pub fn split(
        &mut self,
        input: OperandId,
        axis: usize,
        sizes: Vec<usize>,
    ) -> Result<Vec<OperandId>, ModelError> {
        let results = vec![self.element(input); sizes.len()];
        self.add_many(Split { input, axis, sizes }.into(), &results)
    }

    pub fn split_evenly(
        &mut self,
        input: OperandId,
        axis: i64,
        parts: usize,
    ) -> Result<Vec<OperandId>, ModelError> {
        let axis = self.axis(axis, self.shape(input).len())?;
        let size = self.shape(input)[axis];
        if parts == 0 || !size.is_multiple_of(parts) {
            return Err(self.invalid(format!("a size of {size} does not make {parts} equal parts")));
        }
        self.split(input, axis, vec![size / parts; parts])
    }

    /// Takes an axis apart into its `count` indexes, and drops it.
    pub fn unpack(
        &mut self,
        input: OperandId,
        axis: i64,
        count: usize,
    ) -> Result<Vec<OperandId>, ModelError> {
        let parts = self.split_evenly(input, axis, count)?;
        parts.into_iter().map(|part| self.squeeze(part, &[axis])).collect()
    }

    /// A size of -1 runs to the end of its axis.
    pub fn slice(&mut self, input: OperandId, begin: &[i64], sizes: &[i64]) -> OperandResult {
        let shape = self.shape(input);
        if begin.len() != shape.len() || sizes.len() != shape.len() {
            return Err(self.invalid(format!(
                "begin {begin:?} and size {sizes:?} do not fit shape {shape:?}"
            )));
        }
        let mut axes = Vec::new();
        for ((&begin, &size), &whole) in begin.iter().zip(sizes).zip(shape) {
            let start = self.size("begin", begin)?;
            let count = if size == -1 { (whole as i64) - begin } else { size };
            axes.push(AxisSlice::new(start, self.size("size", count)?));
        }
        self.add(Slice { input, axes }, self.element(input))
    }

    /// Slices one axis, which must exist, and leaves the others whole.
    pub fn slice_axis(&mut self, input: OperandId, axis: usize, slice: AxisSlice) -> OperandResult {
        let mut axes: Vec<_> =
            self.shape(input).iter().map(|&size| AxisSlice::new(0, size)).collect();
        if std::mem::replace(&mut axes[axis], slice) == slice {
            return Ok(input);
        }
        self.add(Slice { input, axes }, self.element(input))
    }

    /// Turns one axis round, which must exist.
    pub fn reverse(&mut self, input: OperandId, axis: usize) -> OperandResult {
        let size = self.shape(input)[axis];
        self.slice_axis(input, axis, AxisSlice::new(size.saturating_sub(1), size).step(-1))
    }

    /// Applies an activation, unless it changes nothing. A pass then merges a clamp into its producer.
    pub fn activate(&mut self, input: OperandId, function: UnaryFunction) -> OperandResult {
        if function == UnaryFunction::Clamp(Activation::None) {
            return Ok(input);
        }
        self.add(Unary { input, function }, self.element(input))
    }

    /// Refuses to repeat primitives for so many `steps`, if they are past the limit.
    pub(super) fn check_unrolled(&self, what: &str, steps: usize) -> Result<(), ModelError> {
        Ok(limits::UNROLLED.check(steps as u64, || self.invalid(what).to_string())?)
    }

    pub fn strided_slice(&mut self, input: OperandId, slice: &StridedSlice) -> OperandResult {
        let (shape, given) = (self.shape(input), slice.begin.len());
        if given > shape.len() || slice.end.len() != given || slice.strides.len() != given {
            return Err(self.invalid(format!(
                "begin, end and strides must each have one value per axis of {shape:?}"
            )));
        }
        if slice.strides.contains(&0) {
            return Err(self.invalid("a stride is 0"));
        }
        let axis_slice = |(axis, &size)| {
            if axis < given { slice.along(axis, size) } else { AxisSlice::new(0, size) }
        };
        let axes = shape.iter().enumerate().map(axis_slice).collect();
        let sliced = self.add(Slice { input, axes }, self.element(input))?;
        let shrunk: Vec<_> = (0..given).filter(|axis| slice.shrink_mask >> axis & 1 != 0).collect();
        self.drop_axes(sliced, &shrunk)
    }
}

impl StridedSlice {
    fn along(&self, axis: usize, size: usize) -> AxisSlice {
        let size = size as i64;
        // Any stride longer than the axis takes one element, as a stride of its size does.
        let stride = self.strides[axis].clamp(-size.max(1), size.max(1));
        let (first, past) = if stride > 0 { (0, size) } else { (size - 1, -1) };
        let bound = |index: i64, mask: i32, whole: i64| match mask >> axis & 1 {
            0 => (if index < 0 { index + size } else { index })
                .clamp(first.min(past), first.max(past)),
            _ => whole,
        };
        let start = bound(self.begin[axis], self.begin_mask, first);
        let count = if self.shrink_mask >> axis & 1 != 0 {
            u64::from(start != past)
        } else {
            let end = self.end[axis].saturating_add(if self.ends_are_offsets { start } else { 0 });
            let distance = (bound(end, self.end_mask, past) - start) * stride.signum();
            distance.max(0).unsigned_abs().div_ceil(stride.unsigned_abs())
        };
        AxisSlice::new(start.max(0) as usize, count as usize).step(stride as isize)
    }
}
