//! Operations that move elements of any type without changing them.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::values::stored_numbers;
use crate::model::{Element, Operand, OperandId, Operands, element_count};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reshape {
    pub input: OperandId,
    pub shape: Vec<usize>,
}

impl Signature for Reshape {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let shape = moved(&operands[self.input], results)?;
        require!(
            element_count(shape) == element_count(&self.shape),
            "shape {shape:?} cannot become {:?}",
            self.shape
        );
        Ok(vec![self.shape.clone()])
    }
}

/// 8-bit inputs may each have their own scale and zero point, and are requantized to the result's.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Concat {
    pub inputs: Vec<OperandId>,
    pub axis: usize,
}

impl Signature for Concat {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        self.inputs.iter_mut().collect()
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [result] = checks::results(results)?;
        let first = &operands[*self.inputs.first().ok_or("it has no inputs")?];
        checks::same_element(first, &first.ty.element)?;
        checks::has_axis(first, self.axis)?;
        let (mut shape, mut total) = (first.shape().to_vec(), 0_usize);
        for input in self.inputs.iter().map(|&input| &operands[input]) {
            checks::same_kind(input, result)?;
            shape[self.axis] = input.shape().get(self.axis).copied().unwrap_or(1);
            checks::has_shape("input", input, &shape)?;
            total = total.saturating_add(shape[self.axis]);
        }
        shape[self.axis] = total;
        Ok(vec![shape])
    }
}

/// One result for each of `sizes`, which add up to the axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Split {
    pub input: OperandId,
    pub axis: usize,
    pub sizes: Vec<usize>,
}

impl Signature for Split {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let input = &operands[self.input];
        checks::has_axis(input, self.axis)?;
        let (parts, size) = (self.sizes.len(), input.shape()[self.axis]);
        require!(
            parts > 0 && parts == results.len(),
            "it has {} outputs for {parts} parts",
            results.len()
        );
        require!(
            self.sizes.iter().copied().fold(0, usize::saturating_add) == size,
            "the parts {:?} do not add up to {size}",
            self.sizes
        );
        let part = |(&size, result)| {
            checks::same_element(input, result)?;
            let mut shape = input.shape().to_vec();
            shape[self.axis] = size;
            Ok(shape)
        };
        self.sizes.iter().zip(results).map(part).collect()
    }
}

/// The indexes that a slice takes from one axis: `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AxisSlice {
    /// The first index.
    pub start: usize,
    /// How many indexes.
    pub count: usize,
    /// The distance to the next index; negative goes backwards.
    pub step: isize,
}

impl AxisSlice {
    /// `count` indexes in a row, from `start` on.
    pub const fn new(start: usize, count: usize) -> Self {
        Self { start, count, step: 1 }
    }

    /// This slice with another stride.
    pub const fn step(self, step: isize) -> Self {
        Self { step, ..self }
    }

    fn fits(self, size: usize) -> bool {
        let reach = (self.count as i128 - 1).saturating_mul(self.step as i128);
        let last = reach.saturating_add(self.start as i128);
        self.step != 0
            && (self.count == 0 || (self.start < size && (0..size as i128).contains(&last)))
    }
}

/// Keeps the rank; a reshape drops axes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slice {
    pub input: OperandId,
    pub axes: Vec<AxisSlice>,
}

impl Signature for Slice {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        per_axis(&operands[self.input], results, &self.axes, |size, slice| {
            let AxisSlice { start, count, step: stride } = slice;
            require!(
                slice.fits(size),
                "{count} indexes from {start} with stride {stride} do not fit a size of {size}"
            );
            Ok(count)
        })
    }
}

/// What a pad puts around its input.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum PadFill {
    /// This value; in a quantized tensor, the code nearest to it.
    Value(f64),
    /// The input, mirrored about its edge elements.
    Reflect,
    /// The input, mirrored with its edge elements repeated.
    Symmetric,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pad {
    pub input: OperandId,
    /// Before and after, for each axis.
    pub amounts: Vec<[usize; 2]>,
    pub fill: PadFill,
}

impl Signature for Pad {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        per_axis(&operands[self.input], results, &self.amounts, |size, [before, after]| {
            let most = match self.fill {
                PadFill::Value(_) => usize::MAX,
                PadFill::Reflect => size.saturating_sub(1),
                PadFill::Symmetric => size,
            };
            require!(
                before.max(after) <= most,
                "an axis of {size} can mirror {most} elements, not {}",
                before.max(after)
            );
            Ok(size.saturating_add(before).saturating_add(after))
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tile {
    pub input: OperandId,
    pub multiples: Vec<usize>,
}

impl Signature for Tile {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        per_axis(&operands[self.input], results, &self.multiples, |size, multiple| {
            Ok(size.saturating_mul(multiple))
        })
    }
}

/// Axis `i` of the result is axis `order[i]` of the input.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Transpose {
    pub input: OperandId,
    pub order: Vec<usize>,
}

impl Signature for Transpose {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let shape = moved(&operands[self.input], results)?;
        require!(
            self.order.len() == shape.len()
                && (0..shape.len()).all(|axis| self.order.contains(&axis)),
            "{:?} is no order of {} axes",
            self.order,
            shape.len()
        );
        Ok(vec![self.order.iter().map(|&axis| shape[axis]).collect()])
    }
}

/// Reads an axis as `[groups, rest]` and writes it as `[rest, groups]`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ChannelShuffle {
    pub input: OperandId,
    pub axis: usize,
    pub groups: usize,
}

impl Signature for ChannelShuffle {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let shape = moved(&operands[self.input], results)?;
        checks::has_axis(&operands[self.input], self.axis)?;
        let (size, groups) = (shape[self.axis], self.groups);
        require!(
            groups > 0 && size.is_multiple_of(groups),
            "{size} channels do not make {groups} equal groups"
        );
        Ok(vec![shape.to_vec()])
    }
}

/// Replaces an axis by the shape of `indices`, which are int32 or int64 and are checked when it runs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Gather {
    pub input: OperandId,
    pub indices: OperandId,
    pub axis: usize,
    /// The leading axes that the input and `indices` share: each batch has indices of its own.
    pub batch_axes: usize,
}

impl Signature for Gather {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input, &mut self.indices]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let shape = moved(&operands[self.input], results)?;
        checks::has_axis(&operands[self.input], self.axis)?;
        let indices = index_shape(&operands[self.indices], &shape[self.axis..=self.axis])?;
        require!(
            self.batch_axes <= self.axis && indices.starts_with(&shape[..self.batch_axes]),
            "shape {shape:?} and indices of shape {indices:?} do not share {} axes before axis {}",
            self.batch_axes,
            self.axis
        );
        let indices = &indices[self.batch_axes..];
        Ok(vec![[&shape[..self.axis], indices, &shape[self.axis + 1..]].concat()])
    }
}

/// Each row along the last axis of `indices` is a position in the first axes of the input.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GatherNd {
    pub input: OperandId,
    pub indices: OperandId,
}

impl Signature for GatherNd {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input, &mut self.indices]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (shape, indices) = (moved(&operands[self.input], results)?, &operands[self.indices]);
        let (depth, rows) = position_depth(indices, shape)?;
        index_shape(indices, &shape[..depth])?;
        Ok(vec![[rows, &shape[depth..]].concat()])
    }
}

/// How many axes of `shape` a row of `indices` covers, and the shape in which the rows stand.
pub(super) fn position_depth<'a>(
    indices: &'a Operand,
    shape: &[usize],
) -> Result<(usize, &'a [usize]), String> {
    match indices.shape().split_last() {
        Some((&depth, rows)) if (1..=shape.len()).contains(&depth) => Ok((depth, rows)),
        _ => Err(format!(
            "indices of shape {:?} name no position in shape {shape:?}",
            indices.shape()
        )),
    }
}

/// The shape of integer indices. Constant ones must lie within `sizes`, which repeat along them.
pub(super) fn index_shape<'a>(
    indices: &'a Operand,
    sizes: &[usize],
) -> Result<&'a [usize], String> {
    let element = &indices.ty.element;
    require!(
        checks::is_integer(element),
        "{} is {element}; expected int32 or int64",
        label("index tensor", indices)
    );
    // A block at a time, since there may be more than memory can hold as `f64`.
    let blocks = indices.data.as_deref().unwrap_or_default().chunks(1 << 16);
    let numbers = blocks.flat_map(|block| stored_numbers(element.data_type, block));
    for (index, &size) in numbers.zip(sizes.iter().cycle()) {
        require!(
            (0.0..size as f64).contains(&index),
            "index {index} is out of range for a size of {size}"
        );
    }
    Ok(indices.shape())
}

/// The input's shape, for an operation whose one result has the input's elements.
fn moved<'a>(input: &'a Operand, results: &[Element]) -> Result<&'a [usize], String> {
    let [result] = checks::results(results)?;
    checks::same_element(input, result)?;
    Ok(input.shape())
}

/// Infers an operation that has one parameter per axis.
fn per_axis<T: Copy>(
    input: &Operand,
    results: &[Element],
    parameters: &[T],
    size: impl Fn(usize, T) -> Result<usize, String>,
) -> Inferred {
    let shape = moved(input, results)?;
    require!(
        parameters.len() == shape.len(),
        "{} has {} axes, but there are parameters for {}",
        label("input", input),
        shape.len(),
        parameters.len()
    );
    Ok(vec![
        shape
            .iter()
            .zip(parameters)
            .map(|(&old, &parameter)| size(old, parameter))
            .collect::<Result<_, _>>()?,
    ])
}
