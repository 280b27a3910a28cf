//! Nodes that treat each element alike.

use super::layout::threaded_copy;
use super::{Execution, Site};
use crate::cost::work::{Sizes, VECTOR, ceil, one_if};
use crate::nodes::NodeResult;
use crate::nodes::quant8::arithmetic::is_bias;
use crate::op::Op;

/// Below this length, a run of elements is left to scalar code.
const LEAST_VECTOR_RUN: f64 = 16.0;

pub fn copy(site: &Site) -> NodeResult<Execution> {
    let bytes = site.ctx.fact(0)?.len as f64;
    let work = site.work("any").with([("vectors", bytes / VECTOR)]).with(threaded_copy(bytes));
    Ok(work.reading_flat())
}

/// A node whose cost follows the sizes of its result.
pub fn single(site: &Site) -> Execution {
    let y = site.output;
    if site.is_d32 {
        let work = site.d32_work("d32").with([("slices", y.slices()), ("channels", y.depth)]);
        return work.reading_d32(0..1);
    }
    let work = site.work("flat").with([
        ("elements", y.elements()),
        ("vectors", ceil(y.elements(), VECTOR)),
        ("pixels", y.pixels()),
        ("pixel_vectors", y.pixels() * ceil(y.depth, 64.0)),
        ("channels", y.batches * y.depth),
        ("last_elements", y.elements() % VECTOR),
        ("is_long", one_if(y.elements() >= 1024.0)),
        ("has_vectors", one_if(y.elements() >= VECTOR)),
        ("jobs", ceil(y.elements(), 16_384.0).min(site.threads())),
    ]);
    work.reading_flat()
}

/// `has_short_path` says whether the flat kernel leaves short runs to scalar code, and others not.
pub fn pair(site: &Site, has_short_path: bool) -> NodeResult<Execution> {
    let (a, b, y) = (site.input(0)?, site.input(1)?, site.output);
    if site.op == Op::QuantizedAdd_8p8to32 && site.ctx.is_constant(1) && is_bias(site.ctx.shape(1)?)
    {
        let terms = [("elements", y.elements()), ("pixels", y.pixels()), ("channels", y.depth)];
        return Ok(site.work("bias").with(terms).reading_flat());
    }
    if !site.is_d32 {
        return Ok(flat_pair(site, [a, b], has_short_path));
    }
    let smaller = if a.elements() < b.elements() { a } else { b };
    let path = if smaller.elements() == 1.0 {
        "d32_one_value"
    } else if smaller.height * smaller.width == 1.0 {
        "d32_by_channel"
    } else if smaller.width < y.width || smaller.depth < y.depth {
        "d32_repeating"
    } else {
        "d32"
    };
    // The rows of all slices are shared out in chunks of 32 KiB.
    let chunks = y.batches * ceil(y.vectors() / y.batches, 256.0);
    let is_shifted = a.margin % 4.0 != b.margin % 4.0;
    let work = site.d32_work(path).with([
        ("chunks", chunks),
        ("shifted_vectors", y.vectors() * one_if(is_shifted)),
        ("shifted_lines", y.lines() * one_if(is_shifted)),
        ("threads_by_half", (y.batches * ceil(y.height, 2.0)).min(site.threads())),
    ]);
    Ok(work.reading_d32(0..2))
}

/// A comparison, a minimum or a maximum. Only the usual ways to repeat an operand have vector code.
pub fn choice(site: &Site) -> NodeResult<Execution> {
    let (a, b, y) = (site.input(0)?, site.input(1)?, site.output);
    let smaller = if a.elements() < b.elements() { a } else { b };
    let path = match smaller.elements() {
        1.0 => "one_value",
        _ if a.shape() == b.shape() => "same_shape",
        _ if smaller.shape() == [1.0, 1.0, 1.0, y.depth] => "by_channel",
        _ if a.depth < b.depth => "scalar_first_repeats",
        _ => "scalar",
    };
    let terms = [("elements", y.elements()), ("pixels", y.pixels()), ("rows", y.rows())];
    Ok(site.work(path).with(terms).reading_flat())
}

/// The runtime calls a function for each run of elements in which neither operand starts to repeat.
fn flat_pair(site: &Site, [a, b]: [Sizes; 2], has_short_path: bool) -> Execution {
    let y = site.output;
    let axes = (0..4).rev().filter(|&axis| y.shape()[axis] > 1.0);
    let repeats = |axis: usize| [a, b].map(|operand| operand.shape()[axis] == 1.0);
    let innermost = axes.clone().next().map_or([false; 2], repeats);
    let run: f64 =
        axes.take_while(|&axis| repeats(axis) == innermost).map(|axis| y.shape()[axis]).product();
    let paths = match innermost {
        [false, false] => ["flat", "flat_short"],
        [false, true] => ["flat_second_repeats", "flat_second_repeats_short"],
        [true, _] => ["flat_first_repeats", "flat_first_repeats_short"],
    };
    let runs = y.elements() / run;
    let work = site.work(paths[usize::from(has_short_path && run < LEAST_VECTOR_RUN)]).with([
        ("elements", y.elements()),
        ("vectors", runs * ceil(run, VECTOR)),
        ("ragged_runs", runs * one_if(run % 64.0 > 0.0)),
        ("runs", runs),
        ("pixels", y.pixels()),
        ("broadcasts", one_if(runs > 1.0)),
    ]);
    work.reading_flat()
}
