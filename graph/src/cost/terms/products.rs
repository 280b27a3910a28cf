//! The convolutions and matrix products that are not Supernodes.

use super::{Execution, Site};
use crate::cost::work::{Sizes, Term, ceil, one_if};
use crate::nodes::NodeResult;

/// The loops of a scalar product in which each element of `y` has `taps` runs of `depth` terms.
fn scalar_terms(y: Sizes, taps: f64, depth: f64) -> [Term; 5] {
    [
        ("products", y.elements() * taps * depth),
        ("element_taps", y.elements() * taps),
        ("elements", y.elements()),
        ("pixel_taps", y.pixels() * taps),
        ("pixels", y.pixels()),
    ]
}

pub fn convolution(site: &Site, is_depthwise: bool) -> NodeResult<Execution> {
    let (x, filter, y) = (site.input(0)?, site.input(1)?, site.output);
    let depth = if is_depthwise { 1.0 } else { x.depth };
    // Taps beyond the image are skipped.
    let taps = filter.batches.min(x.height) * filter.height.min(x.width);
    let window = filter.batches * filter.height * depth;
    let work = site.work("any").with(scalar_terms(y, taps, depth)).with([
        ("all_taps", y.elements() * filter.batches * filter.height),
        ("vector_products", y.pixels() * y.slices() * ceil(window, 16.0)),
        ("gathered", y.pixels() * window),
        ("weights", filter.elements()),
        ("inputs", x.elements()),
    ]);
    Ok(work.reading_flat())
}

pub fn deconvolution(site: &Site) -> NodeResult<Execution> {
    let (x, filter, y) = (site.input(0)?, site.input(1)?, site.output);
    let taps = filter.batches * filter.height;
    let work = site.work("any").with(scalar_terms(y, taps * x.pixels() / y.pixels(), x.depth));
    let tried =
        [("tried_taps", y.elements() * taps), ("tried_rows", y.elements() * filter.batches)];
    Ok(work.with(tried).reading_flat())
}

pub fn matrix(site: &Site) -> NodeResult<Execution> {
    let (depth, y) = (site.input(1)?.width, site.output);
    let work = site.work("any").with([
        ("products", y.elements() * depth),
        ("vector_products", y.pixels() * y.slices() * depth),
        ("elements", y.elements()),
        ("inputs", y.pixels() * depth),
        ("rows", y.pixels()),
    ]);
    Ok(work.reading_flat())
}

pub fn matrix_to_16_bits(site: &Site) -> NodeResult<Execution> {
    let (depth, y) = (site.input(0)?.depth, site.output);
    let (rows, columns) = (y.pixels(), ceil(y.depth, 64.0));
    let jobs = ceil(rows, 16.0) * columns;
    let uses_vectors = depth % 8.0 == 0.0 && y.depth % 64.0 == 0.0;
    let work = site.work(if uses_vectors { "vector" } else { "scalar" }).with([
        ("products", y.elements() * depth),
        ("pair_products", ceil(rows, 2.0) * columns * depth),
        ("elements", y.elements()),
        ("inputs", rows * columns * depth),
        ("columns", y.depth),
        ("jobs", jobs),
        ("threads", jobs.min(site.threads())),
    ]);
    Ok(work.reading_flat())
}

pub fn panels(site: &Site) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?, site.output);
    let work = site.work("any").with([
        ("products", y.vectors() * x.slices()),
        ("vectors", y.vectors()),
        ("inputs", x.vectors()),
        ("padded_inputs", x.vectors() * one_if(x.depth % 32.0 > 0.0)),
        ("rows", y.rows()),
        ("columns", y.depth),
        ("weights", y.slices() * x.slices()),
        ("threads", ceil(y.rows(), 8.0).min(2.0)),
    ]);
    Ok(work.reading_flat())
}
