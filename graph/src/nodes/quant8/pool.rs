//! Pools.

use super::{range_with_zero, set_output_range};
use crate::nodes::window::Axis;
use crate::nodes::{FULL_MARGIN, Layout, NodeContext, NodeResult};
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

/// The most pixels in a window of an average whose result is larger than 1x1.
pub const AVERAGE_AREA_LIMIT: usize = 1 << 14;

/// The longest side of such a window, if it is padded.
pub const AVERAGE_PADDED_LIMIT: usize = 129;

/// The most pixels in a window of an average whose result is 1x1.
pub const GLOBAL_AREA_LIMIT: usize = 1 << 22;

/// The most pixels in a window of an L2 pool. Beyond, its reciprocal is too coarse.
pub const L2_AREA_LIMIT: usize = 256;

/// A window on a batch of images.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub batches: usize,
    pub axes: [Axis; 2],
    pub depth: usize,
}

impl Pool {
    fn new(ctx: &mut NodeContext) -> NodeResult<Self> {
        let shape @ [batches, _, _, depth] = ctx.tensor(0, 1)?;
        let axes = Axis::both(ctx.padding(), shape, ctx.window(3)?, ctx.window(4)?, Rule::I18)?;
        ctx.set_output(0, [batches, axes[0].output, axes[1].output, depth], 1)?;
        ctx.set_varying_range(1)?;
        Ok(Self { batches, axes, depth })
    }

    /// Whether the result is one pixel.
    pub fn is_global(&self) -> bool {
        self.axes.iter().all(|axis| axis.output == 1)
    }

    /// The most pixels of the input in a window.
    fn area(&self) -> usize {
        self.axes.iter().map(|axis| axis.window.min(axis.input)).product()
    }
}

pub fn max(ctx: &mut NodeContext) -> NodeResult<Pool> {
    ctx.set_layout(0, Layout::D32_FULL_MARGIN);
    let pool @ Pool { axes: [rows, columns], .. } = Pool::new(ctx)?;
    if !pool.is_global() && (rows.window, columns.window) != (1, 1) {
        ctx.require_margin(0, FULL_MARGIN, Rule::M1);
    }
    let padding = columns.before.max(columns.after);
    require!(
        columns.output == 1 || padding <= FULL_MARGIN,
        P1,
        "{padding} columns are padded on a side"
    );
    ctx.set_range(1, ctx.range(1)?)?;
    Ok(pool)
}

/// Returns the window and the input range. A result of one pixel takes its range from the data.
pub fn average(ctx: &mut NodeContext) -> NodeResult<(Pool, Range)> {
    let pool = Pool::new(ctx)?;
    if pool.is_global() {
        ctx.set_layout(0, Layout::D32 { margin: 1 });
        let longest = pool.axes.iter().map(|axis| axis.window.min(axis.input)).fold(0, usize::max);
        require!(longest <= i16::MAX as usize, P3, "the window is {longest} long");
        require!(pool.area() <= GLOBAL_AREA_LIMIT, P3, "the window has {} pixels", pool.area());
        return Ok((pool, range_with_zero(ctx, 1)?));
    }
    ctx.set_layout(0, Layout::d32_with_one_spare_row(pool.axes[0].output));
    let [height, width] = pool
        .axes
        .map(|axis| if axis.output == 1 { axis.window.min(axis.input) } else { axis.window });
    require!(
        height.saturating_mul(width) <= AVERAGE_AREA_LIMIT,
        P3,
        "the window is {height}x{width}"
    );
    for axis in pool.axes.iter().filter(|axis| axis.output > 1 && axis.before + axis.after > 0) {
        require!(
            axis.window <= AVERAGE_PADDED_LIMIT,
            P3,
            "a padded window is {} long",
            axis.window
        );
    }
    let range = ctx.range(1)?;
    ctx.set_range(1, range)?;
    Ok((pool, range))
}

/// Returns the window and the input range.
pub fn root_mean_square(ctx: &mut NodeContext) -> NodeResult<(Pool, Range)> {
    let pool = Pool::new(ctx)?;
    for Axis { input, window, stride, output, before, after } in pool.axes {
        let unused = input.saturating_sub((output - 1) * stride + window);
        require!(unused < 2, P2, "the last {unused} rows or columns are in no window");
        require!(before <= after, P2, "the padding is larger before the input than after it");
    }
    require!(pool.area() <= L2_AREA_LIMIT, P3, "the window has {} pixels", pool.area());
    let range = range_with_zero(ctx, 1)?;
    set_output_range(ctx, Range::new(0.0, 255.0 * range.step()))?;
    Ok((pool, range))
}
