//! The routine that transposes, which the moves between space, depth and batch use too.

use super::layout::threaded_copy;
use crate::cost::work::{VECTOR, Work, ceil, largest_power_of_two_in, one_if};

/// An axis of the result.
#[derive(Clone, Copy)]
struct Axis {
    size: f64,
    /// In the input, in bytes.
    stride: f64,
}

/// The result's axes from the innermost on, which counts bytes. Neighbours that stay so are merged.
fn merged_axes(shape: &[f64], order: &[usize], element_size: f64) -> Vec<Axis> {
    let mut axes = vec![Axis { size: element_size, stride: 1.0 }];
    for &axis in order.iter().rev().filter(|&&axis| shape[axis] > 1.0) {
        let stride = element_size * shape[axis + 1..].iter().product::<f64>();
        match axes.last_mut().filter(|last| last.size * last.stride == stride) {
            Some(last) => last.size *= shape[axis],
            None => axes.push(Axis { size: shape[axis], stride }),
        }
    }
    axes
}

pub fn transposition(shape: &[f64], order: &[usize], element_size: f64) -> Work {
    let bytes = element_size * shape.iter().product::<f64>();
    let work = |path| Work::new("Transpose", path);
    let mut axes = merged_axes(shape, order, element_size);
    let outermost = axes.pop_if(|last| last.stride > 1.0 && last.size * last.stride == bytes);
    let outer = outermost.map_or(1.0, |axis| axis.size);
    let [Axis { size: unit, .. }, columns, rows, ..] = axes[..] else {
        return work("copy").with([("vectors", bytes / VECTOR)]).with(threaded_copy(bytes));
    };
    let (width, height) = (columns.size, rows.size);
    let is_power_of_two = largest_power_of_two_in(unit, 64.0) == unit;
    let special = match (axes.len(), is_power_of_two) {
        (3, true) if unit == 16.0 && width % 8.0 + height % 8.0 == 0.0 => Some("eights"),
        (3, true) if height == 6.0 && (width * unit) % 64.0 == 0.0 => Some("dealing_six"),
        (3, true) if width == 4.0 && height * unit <= VECTOR => Some("merging_four"),
        (3, true) if height == 2.0 && width * unit >= VECTOR => Some("dealing_two"),
        (3, false) if unit == 6.0 && width == 2.0 && height >= 4.0 => Some("merging_two"),
        _ => None,
    };
    let threads = ("threads", one_if(outer > 2.0));
    if let Some(path) = special {
        return work(path).with([("vectors", bytes / VECTOR), ("outer", outer), threads]);
    }
    let is_wide =
        is_power_of_two && unit <= 16.0 && unit * width >= 48.0 && bytes / outer >= 2048.0;
    let inner = axes[2..].iter().find(|axis| axis.stride == unit && unit * axis.size >= 48.0);
    if let Some(&Axis { size: height, .. }) = inner.filter(|_| is_wide) {
        let matrices = bytes / (unit * width * height);
        return in_tiles(work("tiles").with([threads]), matrices, [width, height], unit);
    }
    let word = largest_power_of_two_in(unit, 8.0);
    if unit >= 32.0 || unit >= 8.0 * word || (unit > word && axes.len() == 5) {
        let (along, step) =
            if height > 2.0 * width { (rows, unit * width) } else { (columns, unit) };
        let copies = bytes / (unit * along.size);
        return work("rows").with_copies(copies, unit, along.size, [along.stride, step]);
    }
    // The scalar routine copies two rows at a time, and is given the longest axes as its loops.
    let swaps = if unit > word { height > 2.0 * width } else { height >= 4.0 * width };
    let mut loops = if swaps { [height, width] } else { [width, height] };
    if unit > word && unit / word >= loops[1] {
        loops =
            if unit / word >= loops[0] { [unit / word, loops[0]] } else { [loops[0], unit / word] };
    }
    let calls = bytes / (word * loops[0] * loops[1]);
    work("scalar").with([
        ("words", bytes / word),
        ("word_pairs", calls * ceil(loops[1], 2.0) * loops[0]),
        ("row_pairs", calls * ceil(loops[1], 2.0)),
        ("calls", calls),
    ])
}

/// Square tiles, a vector wide, are transposed in a buffer. Those at the edges are copied row by row.
fn in_tiles(work: Work, matrices: f64, [width, height]: [f64; 2], unit: f64) -> Work {
    let side = VECTOR / unit;
    let [across, down] = [width, height].map(|size| ceil(size, side));
    let tiles = matrices * across * down;
    let edge = |work: Work, size: f64, other: f64, count: f64| {
        work.with_copies(matrices * count, size % side * unit, other / count, [size * unit; 2])
    };
    edge(edge(work, width, height, down), height, width, across).with([
        ("tiles", tiles),
        ("tile_rows", tiles * side),
        ("tile_shuffles", tiles * side * side.log2()),
        ("read_vectors", matrices * width * down),
        ("written_vectors", matrices * height * across),
    ])
}
