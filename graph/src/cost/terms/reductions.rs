//! Nodes that sum, rank or normalize along axes.

use super::{Execution, Site};
use crate::cost::work::{Sizes, Term, VECTOR, ceil, largest_power_of_two_in, one_if};
use crate::nodes::NodeResult;
use crate::nodes::quant8::activation::is_deep_softmax;

/// The sizes before an axis, of it, and after it.
pub fn around(shape: [f64; 4], axis: usize) -> [f64; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

/// The loops of a kernel that goes along an axis, by elements or by vectors of what follows it.
fn axis_terms(x: Sizes, axis: usize) -> [Term; 7] {
    let [outer, length, inner] = around(x.shape(), axis);
    [
        ("elements", x.elements()),
        ("results", outer * inner),
        ("vector_steps", outer * length * ceil(inner, VECTOR)),
        ("vector_results", outer * ceil(inner, VECTOR)),
        ("vectors_along", outer * inner * ceil(length, VECTOR)),
        ("outer", outer),
        ("lone_results", outer * inner * one_if(length == 1.0)),
    ]
}

pub fn softmax(site: &Site) -> Execution {
    let y = site.output;
    if site.is_d32 {
        let columns = y.rows() * y.across();
        let terms = [("columns", columns), ("threads", one_if(y.height >= 3.0))];
        return site.d32_work("d32").with(terms).reading_d32(0..1);
    }
    let path = match y.depth {
        2.0 => "flat_pairs",
        _ if is_deep_softmax(y.shape().map(|size| size as usize)) => "flat_deep",
        1.0 => "flat_ones",
        depth if depth % 4.0 > 0.0 => "flat_ragged",
        _ => "flat",
    };
    // A row may start anywhere in a vector.
    let row_vectors = ceil(y.depth + VECTOR - largest_power_of_two_in(y.depth, VECTOR), VECTOR);
    let work = site.work(path).with([
        ("elements", y.elements()),
        ("pixels", y.pixels()),
        ("vectors", y.pixels() * row_vectors),
        ("pair_vectors", ceil(y.pixels(), 2.0) * row_vectors),
        ("pairs", ceil(y.pixels(), 2.0)),
        ("threads", y.pixels().min(2.0)),
    ]);
    work.reading_flat()
}

/// A sum, a mean, a minimum or a maximum of codes. It makes a pass for each axis.
pub fn codes(site: &Site, is_sum: bool) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?, site.output);
    if y.elements() == 1.0 {
        return Ok(site.work("all").with([("vectors", x.elements() / VECTOR)]).reading_flat());
    }
    let (mut shape, mut work) = (x.shape(), site.work("axes").with([("results", y.elements())]));
    for (pass, axis) in site.ctx.ints(3)?.iter().take(4).enumerate() {
        let axis = axis.rem_euclid(4) as usize;
        let [outer, length, inner] = around(shape, axis);
        // Sums take 32 codes at a time, and the others a vector of them.
        let unit = if is_sum { 32.0 } else { VECTOR };
        let (whole, ragged) = (outer * (inner / unit).floor(), outer * one_if(inner % unit > 0.0));
        let names = match pass {
            0 => ["steps", "ragged_steps", "vectors"],
            _ => ["later_steps", "later_ragged_steps", "later_vectors"],
        };
        let counts = [length * whole, length * ragged, whole + ragged];
        work = work.with([("passes", 1.0), ("outer", outer)]).with(names.into_iter().zip(counts));
        shape[axis] = 1.0;
    }
    Ok(work.reading_flat())
}

/// A sum or a product of floats or integers.
pub fn scalars(site: &Site) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?, site.output);
    // The innermost loop is over the last axes that are all kept, or all reduced.
    let axes = (0..4).rev().filter(|&axis| x.shape()[axis] > 1.0);
    let is_kept = |axis: usize| y.shape()[axis] > 1.0;
    let keeps_last = axes.clone().next().is_none_or(is_kept);
    let run: f64 =
        axes.take_while(|&axis| is_kept(axis) == keeps_last).map(|axis| x.shape()[axis]).product();
    let path = match keeps_last {
        _ if y.elements() == x.elements() => "copy",
        true => "across",
        false => "along",
    };
    let terms =
        [("elements", x.elements()), ("runs", x.elements() / run), ("results", y.elements())];
    let work = site.work(path).with(terms);
    Ok(work.reading_flat())
}

/// The position of a minimum or a maximum.
pub fn position(site: &Site) -> NodeResult<Execution> {
    let (x, axis) = (site.input(0)?, site.axis(1)?);
    let is_codes = site.ctx.has(2);
    Ok(if is_codes && axis == 3 {
        let work = site.work("d32").with(x.d32_terms(site.threads()));
        work.with([("columns", x.rows() * x.across())]).reading_d32(0..1)
    } else {
        let is_innermost = around(x.shape(), axis)[2] == 1.0;
        site.work(if is_innermost { "innermost" } else { "flat" })
            .with(axis_terms(x, axis))
            .reading_flat()
    })
}

pub fn l2_normalize(site: &Site) -> NodeResult<Execution> {
    let axis = if site.ctx.has(3) { site.axis(3)? } else { 3 };
    Ok(site.work("any").with(axis_terms(site.output, axis)).reading_flat())
}

/// It keeps a heap, so its work depends on the data. This is for codes in no order.
pub fn top_k(site: &Site) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?, site.output);
    let work = site.work("any").with([
        ("elements", x.elements()),
        ("results", y.elements()),
        ("heap_steps", y.elements() * y.depth.log2() * (1.0 + (x.depth / y.depth).ln())),
        ("pixels", y.pixels()),
    ]);
    Ok(work.reading_flat())
}
