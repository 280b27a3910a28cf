//! Pools, resizes and local normalizations.

use super::{Execution, Site};
use crate::cost::work::{ceil, one_if};
use crate::nodes::NodeResult;

pub fn max_pool(site: &Site) -> NodeResult<Execution> {
    let (x, y, window, stride) = (site.input(0)?, site.output, site.window(3)?, site.window(4)?);
    let is_padded = (y.height - 1.0) * stride[0] + window[0] > x.height
        || (y.width - 1.0) * stride[1] + window[1] > x.width;
    let path = match (window, stride) {
        _ if y.height * y.width == 1.0 => "global",
        _ if y.height.min(y.width) == 1.0 && window != [1.0; 2] => "thin",
        ([1.0, 1.0], [1.0, 1.0]) => "copy",
        ([2.0, 2.0], [2.0, 2.0]) => "2x2_halving",
        ([3.0, 3.0], [2.0, 2.0]) => "3x3_halving",
        ([3.0, 3.0], [1.0, 1.0]) => "3x3",
        _ => "general",
    };
    let work = site.d32_work(path).with([
        ("input_vectors", x.vectors()),
        ("input_lines", x.lines()),
        ("column_taps", x.lines() * y.across() * window[1].min(x.width)),
        ("row_taps", y.vectors() * window[0].min(x.height)),
        ("columns", x.lines() * y.across()),
        ("cleared_lines", x.lines() * one_if(is_padded)),
        ("cleared_batches", x.batches * one_if(is_padded)),
    ]);
    Ok(work.reading_d32(0..1))
}

pub fn average_pool(site: &Site) -> NodeResult<Execution> {
    let (x, y, window, stride) = (site.input(0)?, site.output, site.window(3)?, site.window(4)?);
    let path = match (window, stride) {
        _ if y.height * y.width == 1.0 => "global",
        ([3.0, 3.0], [1.0, 1.0]) if x.height.min(x.width) > 1.0 => "3x3",
        ([2.0, 2.0], [_, 2.0]) => "2x2_halving",
        _ => "general",
    };
    let work = site.d32_work(path).with([
        ("input_vectors", x.vectors()),
        ("input_lines", x.lines()),
        ("pixels", y.lines() * y.width),
        ("padded_lines", y.planes() * window[0] * x.across()),
    ]);
    Ok(work.reading_d32(0..1))
}

/// A pool whose window is input `window`.
pub fn flat_pool(site: &Site, window: usize) -> NodeResult<Execution> {
    let (x, y, [height, width]) = (site.input(0)?, site.output, site.window(window)?);
    let taps = height.min(x.height) * width.min(x.width);
    let work = site.work("any").with([
        ("element_taps", y.elements() * taps),
        ("element_rows", y.elements() * height.min(x.height)),
        ("elements", y.elements()),
        ("vector_taps", y.pixels() * ceil(y.depth, 128.0) * taps),
        ("pixels", y.pixels()),
    ]);
    Ok(work.reading_flat())
}

/// A normalization whose window is input `window`.
pub fn lrn(site: &Site, window: usize) -> NodeResult<Execution> {
    let (y, taps) = (site.output, site.input(window)?.elements());
    Ok(if site.is_d32 {
        site.d32_work("d32").with([("vector_taps", y.vectors() * taps)]).reading_d32(0..1)
    } else {
        let terms =
            [("element_taps", y.elements() * taps.min(y.depth)), ("elements", y.elements())];
        site.work("flat").with(terms).reading_flat()
    })
}

pub fn resize(site: &Site) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?, site.output);
    if !site.is_d32 {
        let work = site.work(if x.shape() == y.shape() { "flat_copy" } else { "flat" }).with([
            ("elements", y.elements()),
            ("pixels", y.pixels()),
            ("rows", y.rows()),
            ("columns", y.width),
        ]);
        return Ok(work.reading_flat());
    }
    let aligns_corners = site.ctx.has(4) && site.ctx.int(4)? != 0;
    let path = match [y.height / x.height, y.width / x.width] {
        [1.0, 1.0] => "copy",
        [2.0, 2.0] if !aligns_corners && x.margin % 2.0 == 0.0 => "doubling",
        _ => "general",
    };
    let slice_pairs = y.rows() * ceil(y.slices(), 2.0);
    let work = site.d32_work(path).with([
        ("input_vectors", x.vectors()),
        ("blended_vectors", slice_pairs * x.across()),
        ("pixels", slice_pairs * y.width),
        ("slice_pairs", slice_pairs),
        ("odd_slices", y.rows() * y.width * one_if(y.slices() % 2.0 == 1.0)),
    ]);
    Ok(work.reading_d32(0..1))
}
