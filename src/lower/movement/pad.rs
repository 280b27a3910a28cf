//! Padding with a value or with a mirror image.

use hexbridge_graph::{Op, Padding, Shape, elements};

use super::{Moved, Mover, concat, per_axis, pick};
use crate::lower::{Builder, Lowered};
use crate::model::DataType;
use crate::model::operation::{Pad, PadFill};

/// The most codes of a border that is sent as a constant to spare packets.
pub const LARGEST_BORDER: usize = 1 << 17;

type Amounts = [[usize; 2]; 4];

pub fn lower_pad(b: &mut Builder, op: &Pad) -> Lowered {
    let element = &b.operand(op.input).ty.element;
    per_axis(
        b,
        op.input,
        &op.amounts,
        |_| [0, 0],
        |b, x, amounts| {
            Ok(match (op.fill, x.coding) {
                (PadFill::Value(value), Some(coding)) => {
                    let shift = if element.data_type == DataType::I8 { 128 } else { 0 };
                    pad(b, x, amounts, coding.value((element.saturated_code(value) + shift) as u8))
                }
                (PadFill::Value(value), None) if element.data_type == DataType::I32 => {
                    pad(b, x, amounts, f32::from_bits(element.saturated_code(value) as u32))
                }
                (PadFill::Value(value), None) => pad(b, x, amounts, value as f32),
                (PadFill::Reflect, _) => mirror(b, x, amounts, false),
                (PadFill::Symmetric, _) => mirror(b, x, amounts, true),
            })
        },
    )
}

fn padded(shape: Shape, amounts: Amounts) -> Shape {
    std::array::from_fn(|axis| amounts[axis][0] + shape[axis] + amounts[axis][1])
}

/// Surrounds `x` with `value`: for codes a value within their range, for words their bits.
pub fn pad(b: &mut Builder, x: Moved, amounts: Amounts, value: f32) -> Moved {
    if amounts == [[0; 2]; 4] {
        return x;
    }
    // The node for words knows only zeros, and the one for codes pads the depth only of flat data.
    let border = elements(padded(x.shape, amounts)) - elements(x.shape);
    let is_joined = match x.coding {
        None => value.to_bits() != 0,
        Some(_) => {
            amounts[..3] == [[0; 2]; 3]
                && border <= LARGEST_BORDER
                && b.offer("border", [false, true])
        }
    };
    if is_joined {
        return (0..4).rev().fold(x, |x, axis| {
            let [before, after] = amounts[axis].map(|amount| {
                let shape = x.resized(axis, amount);
                (amount > 0).then(|| {
                    let data = match x.coding {
                        Some(coding) => {
                            b.constant(shape, vec![coding.code(value); elements(shape)])
                        }
                        None => b.floats(shape, &vec![value; elements(shape)]),
                    };
                    Moved { data, shape, ..x }
                })
            });
            concat(b, &[before, Some(x), after].into_iter().flatten().collect::<Vec<_>>(), axis)
        });
    }
    let mut parameters = vec![b.size_pairs(&amounts)];
    parameters.extend((value != 0.0).then(|| b.scalar(value)));
    let mover = Mover {
        inputs: [&[x.data], &parameters],
        ..Mover::new(Op::QuantizedPad_8, Op::Pad_f, &[])
    };
    mover.append(b, x, padded(x.shape, amounts))
}

fn mirror(b: &mut Builder, x: Moved, amounts: Amounts, repeats_edge: bool) -> Moved {
    // The node cannot repeat a whole axis, which only a mirror that repeats the edge may do.
    let lacks_node = x.coding.is_some() && !b.has(Op::MirrorPad_8);
    if lacks_node || (0..4).any(|axis| amounts[axis].contains(&x.shape[axis])) {
        return (0..4).rev().fold(x, |x, axis| {
            let ([before, after], size) = (amounts[axis], x.shape[axis]);
            let skipped = usize::from(!repeats_edge);
            let (front, back) = (skipped..before + skipped, size - skipped - after..size - skipped);
            let indices: Vec<_> = front.rev().chain(0..size).chain(back.rev()).collect();
            pick(b, x, axis, &indices)
        });
    }
    let inputs = [x.data, b.size_pairs(&amounts)];
    let padding = if repeats_edge { Padding::MirrorSymmetric } else { Padding::MirrorReflect };
    Mover { padding, ..Mover::new(Op::MirrorPad_8, Op::MirrorPad_f, &inputs) }.append(
        b,
        x,
        padded(x.shape, amounts),
    )
}
