//! Nodes that move elements without computing.

use super::layout::{d32_pad, flat_pad, padded_sides, threaded_copy};
use super::reductions::around;
use super::transpose::transposition;
use super::{Execution, Site};
use crate::cost::work::{Sizes, Term, VECTOR, Work, ceil, largest_power_of_two_in, one_if};
use crate::nodes::parameters::Element;
use crate::nodes::{NodeResult, Stop};

fn bytes(element: Element) -> f64 {
    element.size() as f64
}

/// The loops of so many calls of the C library's `memcpy`, which moves aligned words.
fn library_copies(calls: f64, bytes: f64) -> [Term; 3] {
    let unit = largest_power_of_two_in(bytes, 8.0);
    [("calls", calls), ("bytes", calls * bytes), ("words", calls * bytes / unit)]
}

/// A list with a value for each of the last axes. The other axes get `default`.
fn per_axis<T: Copy>(values: &[T], default: [T; 4]) -> NodeResult<[T; 4]> {
    let (mut all, first) = (default, 4_usize.checked_sub(values.len()).ok_or(Stop::Unknown)?);
    all[first..].copy_from_slice(values);
    Ok(all)
}

fn block(site: &Site, default_width: fn(f64) -> f64) -> NodeResult<[f64; 2]> {
    match site.ints(1)?[..] {
        [height] if height >= 1.0 => Ok([height, default_width(height)]),
        [height, width] if height.min(width) >= 1.0 => Ok([height, width]),
        _ => Err(Stop::Unknown),
    }
}

pub fn transpose(site: &Site, element: Element) -> NodeResult<Execution> {
    let listed = site.ctx.ints(1)?;
    let first = 4_usize.saturating_sub(listed.len());
    let order: Vec<_> =
        listed.iter().map(|axis| (first + axis.rem_euclid(4) as usize) % 4).collect();
    let order = per_axis(&order, [0, 1, 2, 3])?;
    Ok(transposition(&site.input(0)?.shape(), &order, bytes(element)).reading_flat())
}

/// Each pixel is a copy of its own, and then whole rows and images are repeated.
pub fn tile(site: &Site) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?.shape(), site.output.shape());
    let mut work = site.work("any");
    for axis in 0..4 {
        let [outer, length, _] = around(x, axis);
        let copies = outer * (y[axis] / length - one_if(axis < 3));
        let bytes = length * around(y, axis)[2];
        let per_copy =
            [("copies", 1.0), ("vectors", bytes / VECTOR)].into_iter().chain(threaded_copy(bytes));
        work = work.with(per_copy.map(|(term, count)| (term, count * copies)));
    }
    Ok(work.reading_flat())
}

pub fn shuffle(site: &Site) -> NodeResult<Execution> {
    let y = site.output;
    Ok(match site.ctx.int(0)? {
        2 if site.is_d32 => site.d32_work("d32_two").reading_d32(1..2),
        _ if site.is_d32 => site.d32_work("d32_four").reading_d32(1..2),
        groups => {
            let runs = y.pixels() * f64::from(groups).abs();
            let terms = [("elements", y.elements()), ("runs", runs), ("pixels", y.pixels())];
            site.work("flat").with(terms).reading_flat()
        }
    })
}

/// It copies rectangles: rows of what lies together, along the next axis that is not whole.
pub fn slice(site: &Site, element: Element) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?.shape(), site.output.shape());
    let cut = |below: usize| (1..below).rev().find(|&axis| y[axis] < x[axis]).unwrap_or(0);
    let (inner, outer) = (cut(4), cut(cut(4)));
    let size = |sizes: &[f64]| sizes.iter().product::<f64>();
    let (width, stride) = (size(&y[inner..]) * bytes(element), size(&x[inner..]) * bytes(element));
    let (rows, jobs) = (size(&y[outer..inner]), size(&y[..outer]));
    // One rectangle is split into its even and its odd rows.
    let halves = if jobs == 1.0 && rows > 1.0 { 2.0 } else { 1.0 };
    let work = Work::new("Slice", "any")
        .with([("threads", (jobs * halves).min(site.threads()))])
        .with_copies(jobs * halves, width, rows / halves, [width * halves, stride * halves]);
    Ok(work.reading_flat())
}

pub fn strided_slice(site: &Site, element: Element) -> NodeResult<Execution> {
    let y = site.output;
    let work = if site.ints(3)?.last() == Some(&1.0) {
        site.work("pixels").with(library_copies(y.pixels(), y.depth * bytes(element)))
    } else if y.width.min(y.depth) >= 2.0 {
        site.work("rows").with([("elements", y.elements()), ("pixels", y.pixels())])
    } else {
        site.work("elements").with([("elements", y.elements()), ("pixels", y.pixels())])
    };
    Ok(work.with([("rows", y.rows())]).reading_flat())
}

pub fn pad(site: &Site, element: Element) -> NodeResult<Execution> {
    let x = site.input(0)?;
    let listed = site.ints(if element.has_range() { 3 } else { 1 })?;
    let pads = per_axis(listed.as_chunks().0, [[0.0; 2]; 4])?;
    Ok(match site.is_d32 {
        true => d32_pad(x, pads).reading_d32(0..1),
        false => flat_pad(x, pads, bytes(element)).reading_flat(),
    })
}

/// It makes a copy for each row, and one for each side of each line.
pub fn mirror_pad(site: &Site, element: Element) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?, site.output);
    let pads = per_axis(site.ints(1)?.as_chunks().0, [[0.0; 2]; 4])?;
    let [batches, rows, columns, channels] = pads.map(padded_sides);
    if element == Element::U8 && site.has_d32_input() && batches + channels == 0.0 {
        let work = site.d32_work("d32").with([
            ("input_rows", x.rows()),
            ("input_pixels", x.pixels()),
            ("single_slice_rows", x.rows() * one_if(x.slices() == 1.0)),
            ("row_sides", x.rows() * columns),
            ("line_sides", x.lines() * columns),
            ("added_pixels", x.lines() * (y.width - x.width)),
            ("plane_sides", x.planes() * rows),
        ]);
        return Ok(work.reading_d32(0..1));
    }
    let (pixel, work) = (x.depth * bytes(element), site.work("flat"));
    let work = match channels {
        0.0 => work.with_copies(x.rows(), pixel, x.width, [pixel; 2]),
        _ => work.with(library_copies(x.pixels(), pixel)).with([
            ("pixel_sides", x.pixels() * channels),
            ("added_channels", x.pixels() * (y.depth - x.depth)),
        ]),
    };
    let work = work.with([
        ("rows", x.rows()),
        ("row_sides", x.rows() * columns),
        ("added_pixels", x.rows() * (y.width - x.width)),
        ("image_sides", x.batches * rows + batches),
    ]);
    Ok(work.reading_flat())
}

pub fn space_to_depth(site: &Site, element: Element) -> NodeResult<Execution> {
    let (x, y, [height, width]) = (site.input(0)?, site.output, block(site, |height| height)?);
    let shape = [y.rows(), height, y.width, width * x.depth];
    Ok(transposition(&shape, &[0, 2, 1, 3], bytes(element)).reading_flat())
}

pub fn depth_to_space(site: &Site, element: Element) -> NodeResult<Execution> {
    let work =
        depth_to_space_work(site, site.input(0)?, block(site, |height| height)?, bytes(element));
    Ok(work.reading_d32(0..usize::from(site.is_d32)))
}

/// From `x` to the result of `site`.
pub fn depth_to_space_work(site: &Site, x: Sizes, block: [f64; 2], element_size: f64) -> Work {
    let y = site.output;
    if site.is_d32 {
        let path = match block[1] {
            1.0 => "d32_one",
            2.0 => "d32_two",
            3.0 => "d32_three",
            _ => "d32_more",
        };
        let read = [("input_vectors", x.vectors()), ("input_lines", x.lines())];
        return Work::new("DepthToSpace", path).with(y.d32_terms(site.threads())).with(read);
    }
    let run = block[1] * y.depth * element_size;
    Work::new("DepthToSpace", "flat")
        // The first and the last pixel of each row are copied apart.
        .with_copies(x.rows() * x.width.min(2.0), run, block[0], [run, run * x.width])
        .with_copies(y.rows(), run, (x.width - 2.0).max(0.0), [run, run * block[0]])
}

pub fn between_space_and_batch(
    site: &Site,
    element: Element,
    to_batch: bool,
) -> NodeResult<Execution> {
    let (x, y) = (site.input(0)?, site.output);
    let sizes = if to_batch { [x, y] } else { [y, x] };
    let work =
        batch_move(site, sizes, block(site, |_| 1.0)?, bytes(element), to_batch, site.is_d32);
    Ok(work.reading_d32(0..usize::from(site.is_d32)))
}

/// A move between whole images and their phases, which are batches.
pub fn batch_move(
    site: &Site,
    [whole, apart]: [Sizes; 2],
    block: [f64; 2],
    element_size: f64,
    to_batch: bool,
    in_d32: bool,
) -> Work {
    let (name, y) = if to_batch { ("SpaceToBatch", apart) } else { ("BatchToSpace", whole) };
    if in_d32 {
        let path = match block[1] {
            1.0 => "d32_one",
            2.0 => "d32_two",
            3.0 => "d32_three",
            _ => "d32_four",
        };
        let other = if to_batch { whole } else { apart };
        let shifted = one_if(other.margin % 4.0 > 0.0);
        let read = [
            ("input_vectors", other.vectors()),
            ("input_lines", other.lines()),
            ("shifted_vectors", other.vectors() * shifted),
            ("pixel_slices", apart.lines() * apart.width),
            ("later_vectors", apart.lines() * (apart.across() - 1.0)),
            ("shifted_lines", other.lines() * shifted),
        ];
        Work::new(name, path).with(y.d32_terms(site.threads())).with(read)
    } else if whole.elements() != apart.elements() {
        Work::new(name, "pixels")
            .with(library_copies(y.pixels(), y.depth * element_size))
            .with([("rows", y.rows())])
    } else if to_batch {
        let shape = [whole.batches * apart.height, block[0], apart.width, block[1], y.depth];
        transposition(&shape, &[1, 3, 0, 2, 4], element_size)
    } else {
        let shape = [block[0], block[1], whole.batches * apart.height, apart.width, y.depth];
        transposition(&shape, &[2, 0, 3, 1, 4], element_size)
    }
}

/// A concatenation of inputs 1 to `count`.
pub fn concat(site: &Site, element: Element, count: usize) -> NodeResult<Execution> {
    let (axis, y) = (site.axis(0)?, site.output);
    let parts = (1..=count).map(|index| site.input(index)).collect::<NodeResult<Vec<_>>>()?;
    let inputs = [("inputs", count as f64), ("threads", site.threads().min(count as f64))];
    if site.joins_in_place {
        return Ok(site.work("in_place").with(inputs).reading_d32(1..count + 1));
    }
    if !site.is_d32 {
        let row = |part: Sizes| part.shape()[axis..].iter().product::<f64>() * bytes(element);
        let rows = around(y.shape(), axis)[0];
        let copy = |work: Work, part| work.with_copies(1.0, row(part), rows, [row(part), row(y)]);
        return Ok(parts.into_iter().fold(site.work("flat").with(inputs), copy).reading_flat());
    }
    let (mut work, mut start) = (site.work("d32").with(inputs), 0.0);
    for part in parts {
        let [column, channel] = [2, 3].map(|along| start * one_if(axis == along));
        let slices = ceil(channel % 32.0 + part.depth, 32.0);
        // Only whole slices that start on a vector's edge on both sides are copied plainly.
        let is_aligned = channel % 32.0 + column % 4.0 + part.margin % 4.0 == 0.0;
        let plain = (part.depth / 32.0).floor() * one_if(is_aligned);
        let (rows, across) = (part.rows(), ceil(column % 4.0 + part.width, 4.0));
        work = work.with([
            ("plain_vectors", rows * plain * across),
            ("plain_lines", rows * plain),
            ("plain_planes", part.batches * plain),
            ("masked_vectors", rows * (slices - plain) * across),
            ("shifted_vectors", rows * slices * across * one_if(channel % 32.0 > 0.0)),
            ("masked_lines", rows * (slices - plain)),
            ("masked_planes", part.batches * (slices - plain)),
        ]);
        start += part.shape()[axis];
    }
    Ok(work.reading_d32(1..count + 1))
}

pub fn split(site: &Site, element: Element) -> NodeResult<Execution> {
    let (x, y) = (site.input(1)?, site.output);
    let pieces = x.elements() / y.elements();
    if site.is_d32 {
        let path = match y.depth {
            32.0 => "d32_single_slices",
            depth if depth % 32.0 == 0.0 => "d32",
            _ => "d32_ragged",
        };
        let terms = y.d32_terms(site.threads()).map(|(term, count)| (term, count * pieces));
        return Ok(site.work(path).with(terms).with([("pieces", pieces)]).reading_d32(1..2));
    }
    let axis = (0..4).find(|&axis| y.shape()[axis] < x.shape()[axis]).unwrap_or(0);
    let [rows, length, inner] = around(y.shape(), axis);
    let width = length * inner * bytes(element);
    let plain =
        threaded_copy(width).map(|(term, count)| (term, count * pieces * one_if(rows == 1.0)));
    let work = Work::new("Split", if rows == 1.0 { "blocks" } else { "rows" })
        .with_copies(pieces, width, rows, [width, width * pieces])
        .with(plain);
    Ok(work.reading_flat())
}

pub fn gather(site: &Site, element: Element) -> NodeResult<Execution> {
    let (indices, table) = (site.input(0)?.elements(), site.input(1)?.shape());
    let option = if element.has_range() { 4 } else { 2 };
    let given = site.ctx.has(option).then(|| site.ctx.int(option)).transpose()?;
    let first = table.iter().position(|&size| size > 1.0).unwrap_or(3);
    let axis = given.filter(|axis| (0..4).contains(axis)).map_or(first, |axis| axis as usize);
    let [outer, _, inner] = around(table, axis);
    let (entry, lookups) = (inner * bytes(element), outer * indices);
    let path = match entry {
        1.0 | 2.0 | 4.0 | 8.0 | 12.0 | 16.0 | 32.0 => "words",
        ..VECTOR => "short",
        _ => "long",
    };
    let work = Work::new("Gather", path)
        .with(library_copies(lookups, entry))
        .with([("outer", outer), ("threads", lookups.min(2.0))]);
    Ok(work.reading_flat())
}
