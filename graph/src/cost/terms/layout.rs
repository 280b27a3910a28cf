//! The conversions between the flat and the d32 layout, and the copies that several nodes share.

use crate::cost::work::{Sizes, Term, VECTOR, Work, ceil, largest_power_of_two_in, one_if};

/// A plain copy of so many bytes goes to a vector thread.
const LEAST_THREADED_COPY: f64 = 1024.0;

pub fn threaded_copy(bytes: f64) -> [Term; 2] {
    let is_threaded = bytes >= LEAST_THREADED_COPY;
    [("threaded_copies", one_if(is_threaded)), ("short_bytes", bytes * one_if(!is_threaded))]
}

/// It takes up to four slices at a time.
pub fn to_d32(x: Sizes) -> Work {
    let halves = if x.batches < 4.0 && x.height >= 2.0 * x.batches { 2.0 } else { 1.0 };
    let (jobs, rest) = (x.batches * halves, x.slices() % 4.0);
    let rounds_up = rest == 3.0 && x.slices() > 3.0;
    let fours = (x.slices() / 4.0).floor() + one_if(rounds_up);
    let [twos, ones] = [rest >= 2.0, rest % 2.0 == 1.0].map(|has| one_if(has && !rounds_up));
    let (whole, is_aligned) = (x.rows() * (x.width / 4.0).floor(), x.depth % VECTOR == 0.0);
    let passes = fours + twos + ones;
    Work::new("Convert_to_d32", "any").with([
        ("aligned_fours", whole * fours * one_if(is_aligned)),
        ("fours", whole * fours * one_if(!is_aligned)),
        ("twos", whole * twos),
        ("ones", whole * ones),
        ("row_passes", x.rows() * passes),
        ("row_fours", x.rows() * fours),
        ("ragged_lines", x.lines() * one_if(x.width % 4.0 > 0.0)),
        ("ragged_rows", x.rows() * passes * one_if(x.width % 4.0 > 0.0)),
        ("ragged_pixels", x.rows() * passes * (x.width % 4.0)),
        ("job_passes", jobs * passes),
        ("jobs", jobs),
        ("threads", jobs.min(2.0)),
    ])
}

pub fn from_d32(x: Sizes) -> Work {
    let halves = if x.height >= 4.0 || (x.batches < 4.0 && x.height >= 2.0) { 2.0 } else { 1.0 };
    let (jobs, job_rows) = (x.batches * halves, x.height / halves);
    let work = |path| {
        Work::new("Convert_from_d32", path).with([("jobs", jobs), ("threads", jobs.min(2.0))])
    };
    let is_whole = x.depth % 32.0 == 0.0;
    if x.width == 1.0 && (is_whole || x.depth < 32.0) {
        let row = x.depth.min(32.0);
        work("copy").with_copies(jobs, row, job_rows * x.slices(), [row; 2])
    } else if x.width == 1.0 {
        work("copy").with_copies(jobs * x.slices(), 32.0, job_rows, [x.depth; 2])
    } else if x.depth == 32.0 {
        work("copy").with_copies(jobs, 32.0 * x.width, job_rows, [32.0 * x.width; 2])
    } else if is_whole && x.margin % 4.0 == 0.0 {
        let columns = x.rows() * x.across();
        work("whole_slices").with([
            ("fours", columns * ceil(x.slices(), 4.0)),
            ("columns", columns),
            ("ragged_columns", columns * one_if(x.slices() % 4.0 > 0.0)),
            ("ragged_pixels", x.pixels() * one_if(x.slices() % 4.0 > 0.0)),
            ("rows", x.rows()),
        ])
    } else if x.depth < 32.0 {
        work("shallow").with([
            ("vectors", x.vectors()),
            ("rows", x.rows()),
            ("wide_rows", x.rows() * one_if(x.across() > 1.0)),
            ("written_vectors", x.elements() / VECTOR),
        ])
    } else {
        through_buffer(work("buffered"), x, jobs)
    }
}

/// The general way out of d32: whole vectors go into a buffer, and what is wanted of it is copied.
fn through_buffer(work: Work, x: Sizes, jobs: f64) -> Work {
    const BUFFER_BYTES: f64 = 32768.0;
    let (padded_depth, columns) = (ceil(x.depth, VECTOR) * VECTOR, x.rows() * x.across());
    let [is_deep_enough, is_wide_enough] = [padded_depth == x.depth, 4.0 * x.across() == x.width];
    let buffer_rows = (BUFFER_BYTES / (4.0 * x.across() * padded_depth)).floor().max(1.0);
    let fills = jobs * ceil(x.rows() / jobs, buffer_rows);
    let work = work.with([
        ("fours", columns * ((x.slices() + 1.0) / 4.0).floor()),
        ("twos", columns * one_if(matches!(x.slices() as u64 % 4, 1 | 2))),
        ("row_passes", x.rows() * ceil(x.slices(), 4.0)),
        ("rows", x.rows()),
        ("fills", fills),
    ]);
    let (rows, line) = (x.rows() / fills, x.width * x.depth);
    match [is_deep_enough, is_wide_enough] {
        [true, true] => work,
        [true, false] => work.with_copies(fills, line, rows, [line; 2]),
        [false, true] => work.with_copies(fills, x.depth, rows * x.width, [x.depth; 2]),
        [false, false] => work.with_copies(x.rows(), x.depth, x.width, [x.depth; 2]),
    }
}

/// On how many sides an axis is padded.
pub fn padded_sides([before, after]: [f64; 2]) -> f64 {
    one_if(before > 0.0) + one_if(after > 0.0)
}

/// A pad in the d32 layout, with `[before, after]` for each axis.
pub fn d32_pad(x: Sizes, [batches, rows, columns, _]: [[f64; 2]; 4]) -> Work {
    let across = ceil(x.width + columns[0] + columns[1], 4.0) + 1.0;
    let added_rows = x.batches * (rows[0] + rows[1]) + (batches[0] + batches[1]) * x.height;
    let [is_shifted, is_unaligned] = [x.margin - columns[0], columns[0]].map(|by| by % 4.0 != 0.0);
    Work::new("Pad", "d32").with([
        ("vectors", x.vectors()),
        ("shifted_vectors", x.vectors() * one_if(is_shifted)),
        ("lines", x.lines()),
        ("shifted_lines", x.lines() * one_if(is_shifted || is_unaligned)),
        ("filled_lines", x.lines() * padded_sides(columns)),
        ("filled_vectors", added_rows * x.slices() * across),
        ("batches", x.batches),
        ("column_fills", x.batches * padded_sides(columns)),
        ("row_fills", x.batches * padded_sides(rows) + padded_sides(batches)),
    ])
}

/// A flat pad, with `[before, after]` for each axis.
pub fn flat_pad(x: Sizes, pads: [[f64; 2]; 4], element_size: f64) -> Work {
    let [batches, rows, columns, channels] = pads;
    let total = |[before, after]: [f64; 2]| before + after;
    let (pixel, padded_pixel) =
        (x.depth * element_size, (x.depth + total(channels)) * element_size);
    let (line, padded_line) = (x.width * pixel, (x.width + total(columns)) * padded_pixel);
    let mut work = Work::new("Pad", "flat").with([("batches", x.batches)]);
    let fill = |work: Work, times: f64, width: f64, rows: f64, stride: f64| {
        let filled = times * one_if(width > 0.0);
        let passes = (VECTOR / largest_power_of_two_in(stride, VECTOR)).min(rows);
        work.with([
            ("fills", filled),
            ("fill_passes", filled * passes),
            ("filled_rows", filled * rows),
            ("filled_vectors", filled * rows * width / VECTOR),
        ])
    };
    let pads_depth = total(channels) > 0.0;
    // With both the width and the depth padded, each row is a call of its own.
    let calls = if pads_depth && total(columns) > 0.0 { x.rows() } else { x.batches };
    for side in 0..2 {
        let image = (x.height + total(rows)) * padded_line;
        work = fill(work, 1.0, batches[side] * image, 1.0, 0.0);
        work = fill(work, x.batches, rows[side] * padded_line, 1.0, 0.0);
        work = fill(work, x.batches, columns[side] * padded_pixel, x.height, padded_line);
        work = fill(work, calls, channels[side] * element_size, x.pixels() / calls, padded_pixel);
    }
    if pads_depth {
        work.with_copies(calls, pixel, x.pixels() / calls, [pixel, padded_pixel])
    } else if total(columns) > 0.0 {
        work.with_copies(x.batches, line, x.height, [line, padded_line])
    } else {
        work.with_copies(x.batches, line * x.height, 1.0, [0.0; 2])
    }
}
