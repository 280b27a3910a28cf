//! Slices, with any strides.

use hexbridge_graph::Op;

use super::{Moved, Mover, batch_to_space, per_axis, pick, split};
use crate::lower::{Builder, Lowered};
use crate::model::operation::{AxisSlice, Slice};

/// A way to take neighbouring positions from each axis.
enum Cut {
    Slice,
    /// A move from batch to space that only crops, and keeps slices.
    Crop,
    /// One of this many equal parts of the depth.
    Part(usize),
}

fn offer_cut(b: &mut Builder, x: Moved, axes: [AxisSlice; 4]) -> Cut {
    let (parts, depth) = (x.shape[3] / axes[3].count, axes[3]);
    let is_part = parts * depth.count == x.shape[3] && depth.start.is_multiple_of(depth.count);
    let in_slices = match [0, 1, 2, 3].map(|axis| axes[axis].count < x.shape[axis]) {
        _ if x.coding.is_none() || x.shape[1..3] == [1, 1] => None,
        [false, _, _, false] => Some(Cut::Crop),
        [false, false, false, true] if is_part && parts <= 4 => Some(Cut::Part(parts)),
        _ => None,
    };
    b.offer("cut", [Cut::Slice].into_iter().chain(in_slices))
}

fn whole(size: usize) -> AxisSlice {
    AxisSlice::new(0, size)
}

pub fn lower_slice(b: &mut Builder, op: &Slice) -> Lowered {
    let axes: Vec<_> =
        op.axes.iter().map(|&axis| if axis.count == 1 { axis.step(1) } else { axis }).collect();
    per_axis(b, op.input, &axes, whole, |b, x, axes| Ok(slice(b, x, axes)))
}

/// The positions `axes` of `x`, none of them empty.
pub fn slice(b: &mut Builder, x: Moved, axes: [AxisSlice; 4]) -> Moved {
    if axes == x.shape.map(whole) {
        return x;
    }
    if axes.iter().any(|axis| axis.step != 1) {
        return strided(b, x, axes);
    }
    match offer_cut(b, x, axes) {
        Cut::Crop => {
            let crops = [1, 2].map(|axis| {
                [axes[axis].start, x.shape[axis] - axes[axis].start - axes[axis].count]
            });
            batch_to_space(b, x, [1, 1], crops)
        }
        Cut::Part(parts) => split(b, x, 3, parts)[axes[3].start / axes[3].count],
        // The node misplaces batches if it cuts all three other axes.
        Cut::Slice if axes[0].count > 1 && (1..4).all(|axis| axes[axis].count < x.shape[axis]) => {
            let x = block(b, x, [axes[0], axes[1], axes[2], whole(x.shape[3])]);
            block(b, x, [whole(x.shape[0]), whole(x.shape[1]), whole(x.shape[2]), axes[3]])
        }
        Cut::Slice => block(b, x, axes),
    }
}

fn block(b: &mut Builder, x: Moved, axes: [AxisSlice; 4]) -> Moved {
    let shape = axes.map(|axis| axis.count);
    let inputs = [x.data, b.sizes(&axes.map(|axis| axis.start)), b.sizes(&shape)];
    Mover::new(Op::QuantizedSlice_8, Op::Slice_f, &inputs).append(b, x, shape)
}

fn strided(b: &mut Builder, x: Moved, axes: [AxisSlice; 4]) -> Moved {
    let position =
        |axis: AxisSlice, index: usize| axis.start.wrapping_add_signed(index as isize * axis.step);
    // A gather copies whole pixels with vectors.
    if axes[3] == whole(x.shape[3]) && b.offer("gathers", [false, true]) {
        return (0..3).fold(x, |x, at| {
            let indices: Vec<_> =
                (0..axes[at].count).map(|index| position(axes[at], index)).collect();
            pick(b, x, at, &indices)
        });
    }
    let ends = axes.map(|axis| position(axis, axis.count - 1) as i32 + axis.step.signum() as i32);
    // An end of -1 would count from the back, so the mask leaves that one open.
    let open_ends = (0..4).filter(|&at| ends[at] < 0).map(|at| 1 << at).sum();
    let [starts, strides] = [axes.map(|axis| axis.start as i32), axes.map(|axis| axis.step as i32)];
    let lists: [&[i32]; 6] = [&starts, &ends, &strides, &[0], &[open_ends], &[0]];
    let inputs = [&[x.data][..], &lists.map(|list| b.list(list))].concat();
    Mover::new(Op::QuantizedStridedSlice_8, Op::StridedSlice_f, &inputs).append(
        b,
        x,
        axes.map(|axis| axis.count),
    )
}
