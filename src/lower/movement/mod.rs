//! Data movement, for 8-bit codes and for 32-bit words: floats, and integers that are only moved.
//!
//! Each file has functions on tensors that are in the graph already, for any family to use, and
//! the primitives that are built on them. Most offer a node that keeps slices and a flat one.

mod blocks;
mod gather;
mod join;
mod pad;
mod slice;
mod transpose;

pub(super) use blocks::{
    batch_to_space, lower_batch_to_space, lower_depth_to_space, lower_space_to_batch,
    lower_space_to_depth, space_to_batch,
};
pub(super) use gather::{lower_gather, lower_gather_nd, lower_tile, pick, stretched};
use hexbridge_graph::{Input, Op, Output, Padding, Shape};
pub(super) use join::{concat, lower_concat, lower_split, split, stack};
pub(super) use pad::{LARGEST_BORDER, lower_pad, pad};
pub(super) use slice::{lower_slice, slice};
pub(super) use transpose::{lower_shuffle, lower_transpose, transpose};

use super::builder::four_axes;
use super::quantized::Coding;
use super::{Accuracy, Builder, Lowered, Plain, Quantized, decline};
use crate::model::{DataType, OperandId};

/// A tensor that is only moved: codes if it has a coding, else 32-bit words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moved {
    pub data: Input,
    pub shape: Shape,
    coding: Option<Coding>,
}

impl From<Plain> for Moved {
    fn from(Plain { data, shape }: Plain) -> Self {
        Self { data, shape, coding: None }
    }
}

impl From<Quantized> for Moved {
    fn from(Quantized { data, shape, coding, .. }: Quantized) -> Self {
        Self { data, shape, coding: Some(coding) }
    }
}

impl Moved {
    pub fn plain(self) -> Plain {
        Plain { data: self.data, shape: self.shape }
    }

    fn element_size(self) -> usize {
        if self.coding.is_some() { 1 } else { 4 }
    }

    pub fn reshape(self, b: &mut Builder, shape: Shape) -> Self {
        Self { data: b.reshape_plain(self.plain(), shape, self.element_size()).data, shape, ..self }
    }

    /// Its shape with another size along one axis.
    fn resized(self, axis: usize, size: usize) -> Shape {
        let mut shape = self.shape;
        shape[axis] = size;
        shape
    }
}

/// A node in its two forms. The one for codes takes their range between the two lists of inputs.
struct Mover<'a> {
    ops: [Op; 2],
    padding: Padding,
    inputs: [&'a [Input]; 2],
}

impl<'a> Mover<'a> {
    fn new(for_codes: Op, for_words: Op, inputs: &'a [Input]) -> Self {
        Self { ops: [for_codes, for_words], padding: Padding::Na, inputs: [inputs, &[]] }
    }

    /// Appends the node, whose results are of the kind of `x`.
    fn append_parts(self, b: &mut Builder, x: Moved, shape: Shape, parts: usize) -> Vec<Moved> {
        let range = x.coding.map(|coding| b.range(coding.range()));
        let inputs = [self.inputs[0], range.as_slice().as_flattened(), self.inputs[1]].concat();
        let mut outputs = vec![Output::new(shape, x.element_size()); parts];
        outputs.extend(range.iter().flatten().map(|_| Output::SCALAR));
        let node = b.node(self.ops[usize::from(range.is_none())], self.padding, &inputs, &outputs);
        (0..parts).map(|part| Moved { data: node.output(part as u32), shape, ..x }).collect()
    }

    fn append(self, b: &mut Builder, x: Moved, shape: Shape) -> Moved {
        self.append_parts(b, x, shape, 1)[0]
    }
}

/// An operand in any `shape` with as many elements.
fn operand(b: &mut Builder, id: OperandId, shape: Shape) -> Lowered<Moved> {
    let ty = &b.operand(id).ty;
    let coding = match ty.data_type() {
        DataType::F32 | DataType::I32 => None,
        DataType::U8 | DataType::I8 | DataType::Bool => {
            Some(b.coding(id).unwrap_or(Coding { step: 1.0, ..Coding::of(ty) }))
        }
        other @ (DataType::F16
        | DataType::I64
        | DataType::I16
        | DataType::U16
        | DataType::Complex64) => {
            decline!(DataType, "the DSP moves 8-bit, int32 and float32 data, not {other}")
        }
    };
    Ok(Moved { coding, ..b.plain_as(id, shape)?.into() })
}

/// Defines the result of a move, which changes no stored number.
fn define(b: &mut Builder, result: Moved) -> Lowered {
    b.define_plain(b.result(), result.plain(), Accuracy::EXACT)
}

pub(super) fn fits_four_axes(shape: &[usize]) -> bool {
    shape.iter().rev().skip(4).all(|&size| size == 1)
}

/// `[1, outer, size, inner]` around some neighbouring axes.
pub(super) fn around(shape: &[usize], axes: std::ops::Range<usize>) -> Shape {
    let product = |sizes: &[usize]| sizes.iter().product();
    [1, product(&shape[..axes.start]), product(&shape[axes.clone()]), product(&shape[axes.end..])]
}

/// Four axes for a tensor, its own if it has no more, and the place of `axis` among them.
pub(super) fn along(shape: &[usize], axis: usize) -> (Shape, usize) {
    match (axis + 4).checked_sub(shape.len()) {
        Some(place) if fits_four_axes(shape) => (four_axes(shape), place),
        _ => (around(shape, axis..axis + 1), 2),
    }
}

/// Lowers a primitive that has one parameter per axis, of which `neutral(size)` changes nothing.
/// A tensor of more than four axes is treated one axis at a time.
fn per_axis<T: Copy + PartialEq>(
    b: &mut Builder,
    input: OperandId,
    parameters: &[T],
    neutral: impl Fn(usize) -> T,
    apply: impl Fn(&mut Builder, Moved, [T; 4]) -> Lowered<Moved>,
) -> Lowered {
    let (mut shape, result) = (b.operand(input).shape().to_vec(), b.operand(b.result()));
    if result.ty.element_count() == 0 {
        decline!(Shape, "its result is empty, and the runtime has no empty tensors");
    }
    let touched: Vec<_> =
        (0..shape.len()).filter(|&axis| parameters[axis] != neutral(shape[axis])).collect();
    let at_once = fits_four_axes(&shape) && touched.iter().all(|axis| axis + 4 >= shape.len());
    let mut moved: Option<Moved> = None;
    for axes in touched.chunks(if at_once { 4 } else { 1 }) {
        let view = along(&shape, axes[0]).0;
        let mut chosen = view.map(&neutral);
        axes.iter().for_each(|&axis| chosen[along(&shape, axis).1] = parameters[axis]);
        let x = match moved {
            Some(x) => x.reshape(b, view),
            None => operand(b, input, view)?,
        };
        moved = Some(apply(b, x, chosen)?);
        axes.iter().for_each(|&axis| shape[axis] = result.shape()[axis]);
    }
    match moved {
        Some(moved) => define(b, moved),
        None => b.alias(input),
    }
}
