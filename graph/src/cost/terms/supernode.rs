//! The kernels of the Supernodes.

use crate::chip::Chip;
use crate::cost::work::{Sizes, Term, VECTOR, Work, ceil, one_if};
use crate::nodes::conv::ConvMethod;

/// The on-chip memory of V65 and V66.
const ON_CHIP_BYTES: f64 = 262_144.0;

/// One Supernode. Pairs are height and width.
#[derive(Clone, Copy)]
pub struct Layer {
    pub x: Sizes,
    pub y: Sizes,
    pub filter: [f64; 2],
    pub stride: [f64; 2],
    pub before: [f64; 2],
    pub after: [f64; 2],
    pub has_scales: bool,
    pub threads: f64,
}

impl Layer {
    pub fn work(&self, method: ConvMethod, chip: Chip) -> Work {
        match method {
            ConvMethod::General => self.general(),
            ConvMethod::Signed if chip == Chip::V65 => self.signed_on_v65(),
            ConvMethod::Signed => self.signed_on_v66(),
            ConvMethod::Shallow => self.shallow(),
            ConvMethod::Depthwise => self.depthwise(),
            ConvMethod::FullyConnected => self.fully_connected(),
            ConvMethod::Tiny => Work::new("Supernode", "tiny").with([
                ("pixels", self.y.pixels()),
                ("vectors", self.y.rows() * ceil(self.y.width, 64.0)),
                ("rows", self.y.rows()),
                ("batches", self.y.batches),
            ]),
        }
    }

    /// The output rows of one thread, and how many threads get some.
    fn shares(&self) -> (f64, f64) {
        let rows = ceil(self.y.height, self.threads);
        (rows, ceil(self.y.height, rows))
    }

    /// The weights of one slice of output channels.
    fn slice_bytes(&self) -> f64 {
        self.filter[0] * self.filter[1] * self.x.slices() * 1024.0
    }

    /// The vectors of an input line with its margin.
    fn line_vectors(&self) -> f64 {
        ceil(self.x.margin + self.x.width, 4.0)
    }

    /// Filling the margins of the input with its zero point.
    fn clearing(&self, left: bool, right: bool) -> [Term; 6] {
        let (x, padded_rows) = (self.x, self.before[0] + self.after[0]);
        let spare = (-(x.margin + x.width)).rem_euclid(4.0);
        let rows = padded_rows + one_if(self.after[1] > spare);
        let sides = one_if(left && x.margin > 0.0) + one_if(right && spare > 0.0);
        [
            ("cleared_lines", x.lines() * sides),
            ("cleared_rows", x.rows() * sides),
            ("cleared_sides", x.batches * sides),
            ("cleared_vectors", x.planes() * rows * self.line_vectors()),
            (
                "cleared_ends",
                x.batches * (one_if(self.before[0] > 0.0) + one_if(rows > self.before[0])),
            ),
            ("batches", x.batches),
        ]
    }

    /// The loops around the products, for `vectors` vectors of results from `depth` input slices.
    fn products(&self, vectors: f64, depth: f64) -> [Term; 5] {
        let [height, width] = self.filter;
        [
            ("products", vectors * height * width * depth),
            ("slice_taps", vectors * height * depth),
            ("row_taps", vectors * height),
            ("vectors", vectors),
            ("lines", self.y.lines()),
        ]
    }

    /// It sums each window of the input apart, to correct for the zero point of the weights.
    fn general(&self) -> Work {
        let Self { x, y, filter, stride, .. } = *self;
        let is_pointwise = filter == [1.0; 2];
        let ((rows, shares), line) = (self.shares(), self.line_vectors());
        let at_a_time = (131_072.0 / self.slice_bytes()).floor().clamp(1.0, y.slices());
        let items = y.batches * shares * ceil(y.slices(), at_a_time);
        let rows_per_call = (256.0 / (x.slices() * line * stride[0])).floor().max(1.0);
        let calls = y.batches * shares * ceil(rows, rows_per_call);
        let summed_rows = calls * (filter[0] - stride[0]) + y.rows() * stride[0];
        let summed_rows = if is_pointwise { y.rows() } else { summed_rows };
        let summed_width =
            if is_pointwise { line } else { 8.0 * ceil(x.width + 8.0 + filter[1], 32.0) };
        let window_rows = y.rows() * filter[0];
        Work::new("Supernode", if is_pointwise { "general_pointwise" } else { "general" })
            .with(self.products(y.lines() * ceil(y.width, 4.0), x.slices()))
            .with(self.clearing(true, self.after[1] > 0.0 || y.width % 4.0 > 0.0))
            .with([
                ("summed_vectors", summed_rows * summed_width * x.slices()),
                ("summed_columns", summed_rows * summed_width),
                ("summed_rows", summed_rows),
                ("window_vectors", window_rows * summed_width * x.slices()),
                ("window_columns", window_rows * summed_width),
                ("window_rows", window_rows),
                ("rows", y.rows()),
                ("row_passes", y.rows() * ceil(y.slices(), at_a_time)),
                ("calls", calls * y.slices()),
                ("row_groups", calls),
                ("items", items),
            ])
    }

    /// It copies input rows into a ring, and computes eight or six pixels of two slices at a time.
    fn signed_on_v65(&self) -> Work {
        let Self { x, y, filter: [height, width], stride, .. } = *self;
        let takes_six = matches!(4 * ceil(y.width, 4.0) as u64, 12 | 36);
        let columns = y.rows() * ceil(y.width, if takes_six { 6.0 } else { 8.0 });
        let fitting = (ON_CHIP_BYTES / self.slice_bytes()).floor().clamp(1.0, y.slices());
        let even = (fitting - fitting % 2.0).max(1.0);
        let passes = ceil(y.slices(), fitting);
        let at_a_time =
            if passes > 1.0 && ceil(y.slices(), even) == passes { even } else { fitting };
        let last = y.slices() - (passes - 1.0) * at_a_time;
        let singles = (passes - 1.0) * (at_a_time % 2.0) + last % 2.0;
        let pairs = (y.slices() - singles) / 2.0;
        let (taps, items) = (height * width * x.slices(), y.batches * self.shares().1 * passes);
        let fresh = height.min(stride[0]);
        let copied = (y.rows() * passes * fresh + items * (height - fresh)) * x.slices();
        let padded_line = self.line_vectors() + 2.0 * stride[1];
        let path = match (takes_six, stride[1] < 3.0) {
            (true, _) => "v65_six",
            (false, true) => "v65",
            (false, false) => "v65_strided",
        };
        Work::new("Supernode", path)
            .with(self.clearing(true, self.after[1] > 0.0 || y.width % 4.0 > 0.0))
            .with([
                ("pair_products", columns * pairs * taps),
                ("pair_row_taps", columns * pairs * height),
                ("pair_columns", columns * pairs),
                ("pair_rows", y.rows() * pairs),
                ("single_products", columns * singles * taps),
                ("single_row_taps", columns * singles * height),
                ("single_columns", columns * singles),
                ("single_rows", y.rows() * singles),
                ("pair_calls", y.rows() * passes * one_if(pairs > 0.0)),
                ("row_passes", y.rows() * passes),
                ("copied_vectors", copied * self.line_vectors()),
                ("padded_vectors", copied * padded_line),
                ("copied_lines", copied),
                ("weight_vectors", y.planes() * self.slice_bytes() / VECTOR),
                ("weight_copies", y.batches * passes),
                ("items", items),
            ])
    }

    /// Unless the windows start on a vector's edge, each line takes one more vector than it fills.
    fn signed_on_v66(&self) -> Work {
        let Self { x, y, filter, stride, before: [_, left], .. } = *self;
        let (ragged, is_unit) = (y.width % 4.0, stride[1] == 1.0);
        let is_exact = left > 0.0 && is_unit && ragged == 0.0;
        let junk = ((x.margin - left) / stride[1]).floor();
        let ends_early = is_unit && ragged > 0.0 && ragged <= (4.0 - junk) % 4.0 && y.width > 4.0;
        let is_shifted = !(is_exact || (left == 0.0 && x.margin == 4.0));
        let across = ceil(y.width, 4.0) + one_if(is_shifted && !ends_early);
        let has_half_slice =
            x.depth % 32.0 == 16.0 && x.depth > 32.0 && filter[0].min(filter[1]) > 1.0;
        let (path, depth) = match (is_unit, is_exact, has_half_slice) {
            (false, ..) => ("v66_strided", x.slices()),
            (true, true, _) => ("v66_exact", x.slices()),
            (true, false, true) => ("v66_half_slice", x.depth / 32.0),
            (true, false, false) => ("v66", x.slices()),
        };
        let (rows, shares) = self.shares();
        let is_uneven = y.batches == 1.0 && (y.height - (shares - 1.0) * rows) < 0.67 * rows;
        let fits = y.slices() * self.slice_bytes() <= ON_CHIP_BYTES;
        let passes = if fits && !(is_uneven && y.slices() > 2.0) { 1.0 } else { y.slices() };
        let items = y.batches * shares * passes;
        let quarter = ((stride[0] * y.height + 1.0) / 4.0).floor() - filter[0] + stride[0] + 1.0;
        let cached = ceil(224.0, x.slices() * self.line_vectors() * stride[0]);
        let rows_per_call = (quarter / (4.0 * stride[0])).floor().clamp(1.0, cached);
        let calls = items * (1.0 + ceil((rows - 2.0).max(0.0), rows_per_call));
        let spare = (-(x.margin + x.width)).rem_euclid(4.0);
        let clears_left = left > 0.0 || self.after[1] > spare;
        Work::new("Supernode", path)
            .with(self.products(y.lines() * across, depth))
            .with(self.clearing(
                clears_left || ragged > 0.0,
                self.after[1] > 0.0 || (ragged > 0.0 && !clears_left),
            ))
            .with([
                ("items", items),
                ("item_slices", y.planes() * shares),
                ("calls", calls),
                ("call_slices", calls / passes * y.slices()),
                ("row_passes", y.rows() * passes),
                ("slices", y.planes()),
                ("late_weights", y.planes() * one_if(!fits)),
                ("weight_vectors", y.slices() * self.slice_bytes() / VECTOR),
            ])
    }

    /// It widens flat input rows to four channels, and plans again in every run.
    fn shallow(&self) -> Work {
        let Self { x, y, filter: [height, width], stride, .. } = *self;
        let path = match (stride, width) {
            ([_, 1.0], _) => "shallow",
            ([2.0, 2.0], 3.0) => "shallow_3_wide_halving",
            _ => "shallow_strided",
        };
        let (rows, shares) = self.shares();
        let groups = y.batches * shares * ceil(rows, (y.height / 16.0).floor().max(1.0));
        let loaded = y.rows() * stride[0] + y.batches * shares * (height - stride[0]);
        let summed = y.rows() * stride[0] + groups * (height - stride[0]);
        let line = ceil(x.width + 2.0 * (self.before[1] + 8.0), 32.0);
        let vectors = y.lines() * ceil(y.width, 4.0);
        Work::new("Supernode", path).with([
            ("products", vectors * height * width),
            ("odd_products", vectors * height * (width % 2.0)),
            ("row_taps", vectors * height),
            ("vectors", vectors),
            ("lines", y.lines()),
            ("calls", groups * y.slices()),
            ("row_groups", groups),
            ("loaded_vectors", loaded * line),
            ("loaded_bytes", loaded * x.width * x.depth),
            ("loaded_rows", loaded),
            ("summed_vectors", summed * line),
            ("summed_rows", summed),
            ("row_vectors", y.rows() * line),
            ("slices", y.slices()),
            ("channels", y.depth),
            ("items", y.batches * shares),
        ])
    }

    /// Where there is on-chip memory, it plans again in every run.
    fn depthwise(&self) -> Work {
        let Self { y, filter: [height, width], stride, .. } = *self;
        let is_3x3 = self.filter == [3.0; 2] && !self.has_scales;
        let paths = match width {
            _ if is_3x3 => ["3x3", "3x3_strided"],
            3.0 => ["3_wide", "3_wide_strided"],
            5.0 => ["5_wide", "5_wide_strided"],
            _ => ["7_wide", "7_wide_strided"],
        };
        // The 3x3 kernels compute the margin too.
        let vectors = y.lines() * ceil(y.width + y.margin * one_if(is_3x3), 4.0);
        let shares = if y.batches > 4.0 * self.threads { 1.0 } else { self.shares().1 };
        Work::new("DepthwiseSupernode", paths[usize::from(stride[1] > 1.0)])
            .with(self.clearing(true, true))
            .with([
                ("row_taps", vectors * height),
                ("vectors", vectors),
                ("line_taps", y.lines() * height),
                ("lines", y.lines()),
                ("rows", y.rows()),
                ("slices", y.slices()),
                ("channels", y.depth),
                ("scaled_slices", y.slices() * one_if(self.has_scales)),
                ("items", y.batches * shares),
            ])
    }

    fn fully_connected(&self) -> Work {
        let Self { x, y, .. } = *self;
        let (rows, pairs) = (y.pixels(), ceil(y.pixels(), 2.0));
        let depth = x.elements() / rows / 32.0;
        Work::new("SuperFC", if rows == 1.0 { "one_row" } else { "rows" }).with([
            ("products", rows * y.slices() * depth),
            ("pair_products", pairs * y.slices() * depth),
            ("vectors", rows * y.slices()),
            ("summed_vectors", rows * depth),
            ("rows", rows),
            ("slices", y.slices()),
            ("weight_slices", y.slices() * depth),
            ("ragged_vectors", rows * y.slices() * one_if(y.depth % 32.0 > 0.0)),
            ("threads", y.slices().min(self.threads)),
            ("threads_by_row", pairs.min(self.threads)),
        ])
    }
}
