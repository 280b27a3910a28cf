//! Operations that look along an axis.

use hexbridge_kernels::movement;
use hexbridge_kernels::real::{
    self, Fold, Integers, Normalization, Ordered, Rows, Search, Source, Target,
};

use super::format::{format, integers};
use super::{Prepared, Site, kernel};
use crate::memory::ALIGNMENT;
use crate::model::operation::{Arg, Extreme, L2Normalize, Lrn, Reduce, Reduction, Softmax};
use crate::model::{DataType, OperandId, element_count};

pub(super) fn reduce(site: &Site, op: &Reduce) -> Prepared {
    let fold = match op.reduction {
        Reduction::Max => Fold::Max,
        Reduction::Mean => Fold::Mean,
        Reduction::Min => Fold::Min,
        Reduction::Sum => Fold::Sum,
    };
    let (input, engine, plain) = (op.input, site.engine.clone(), integers(site.output));
    let (from, to) = (format(site.ty(input)), format(site.output));
    let reduce = real::Reduce::new(fold, site.ty(input).shape(), site.output.shape());
    kernel(reduce.scratch_len(), move |inputs, output, scratch| match plain {
        Some(ty) => reduce.run_integers(ty, inputs.bytes(input), output, scratch),
        None => reduce.run(&engine, Source(inputs.bytes(input), from), Target(output, to), scratch),
    })
}

pub(super) fn arg(site: &Site, &Arg { input, extreme, axis }: &Arg) -> Prepared {
    let ty = site.ty(input);
    let ordered = match ty.data_type() {
        DataType::U8 => Ordered::U8,
        DataType::I8 => Ordered::I8,
        _ => integers(ty).map_or(Ordered::F32, Ordered::Integers),
    };
    let [_, len, inner] = around(ty.shape(), axis);
    let indexes = integers(site.output).unwrap_or(Integers::I32);
    let search = Search { largest: extreme == Extreme::Max, len, inner, indexes };
    let engine = site.engine.clone();
    kernel(0, move |inputs, output, _| search.run(&engine, ordered, inputs.bytes(input), output))
}

pub(super) fn softmax(site: &Site, op: &Softmax) -> Prepared {
    normalize(site, op.input, op.axis, Normalization::Softmax(op.beta))
}

pub(super) fn l2_normalize(site: &Site, op: &L2Normalize) -> Prepared {
    normalize(site, op.input, op.axis, Normalization::L2)
}

pub(super) fn lrn(site: &Site, op: &Lrn) -> Prepared {
    let &Lrn { input, axis, radius, bias, alpha, beta } = op;
    normalize(site, input, axis, Normalization::LocalResponse { radius, bias, alpha, beta })
}

/// The number of elements before `axis`, along it and after it.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [element_count(&shape[..axis]), shape[axis], element_count(&shape[axis + 1..])]
}

fn normalize(site: &Site, input: OperandId, axis: usize, normalization: Normalization) -> Prepared {
    let [outer, len, inner] = around(site.output.shape(), axis);
    let (engine, from, to) = (site.engine.clone(), format(site.ty(input)), format(site.output));
    let rows = Rows { normalization, count: outer * inner, len };
    if inner == 1 {
        return kernel(rows.scratch_len(&engine), move |inputs, output, scratch| {
            rows.run(&engine, Source(inputs.bytes(input), from), Target(output, to), scratch);
        });
    }
    // The axis is moved to the end and back. The output holds the moved input meanwhile.
    let moved_len = site.output.byte_len().next_multiple_of(ALIGNMENT);
    kernel(moved_len + rows.scratch_len(&engine), move |inputs, output, scratch| {
        let (moved, scratch) = scratch.split_at_mut(moved_len);
        let moved = &mut moved[..output.len()];
        let swap = |source: &[u8], shape: [usize; 3], target: &mut [u8]| {
            movement::transpose(source, &shape, &[0, 2, 1], target, to.size());
        };
        swap(inputs.bytes(input), [outer, len, inner], output);
        rows.run(&engine, Source(output, from), Target(moved, to), scratch);
        swap(moved, [outer, inner, len], output);
    })
}
