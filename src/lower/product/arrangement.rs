//! Other ways to read a convolution's pixels, which leave fewer of the DSP's lanes idle.
//! Each is a reshape of the input and of the output, and computes the very same sums.

use hexbridge_graph::{Shape, elements};

use super::choice::row_layout;
use super::filter::Filter;
use super::layer::{Layer, pointwise};
use crate::lower::Builder;
use crate::lower::layout::{BLOCK, vectors};
use crate::model::{OperandId, Sweep};

/// The most channels of a folded pixel. A folded filter is mostly zeros, so only thin layers gain.
const DEEPEST_FOLD: usize = 4 * BLOCK;

/// Below this width, starting each row costs as much as a good part of it.
const NARROW: usize = 32;

/// Where the pixels lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Grid {
    Own,
    /// Those of a pointwise layer, in this height and width.
    Rows([usize; 2]),
    /// Those of one column, as one row.
    Turned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Arrangement {
    grid: Grid,
    /// So many neighbours in a row count as one pixel, with all their channels: of the input, and of
    /// the output.
    folds: [usize; 2],
}

const UNFOLDED: [usize; 2] = [1, 1];

impl Arrangement {
    /// Offers those that may pay for `layer`, whose `input` has `shape`.
    pub fn offer(b: &mut Builder, layer: &Layer, input: OperandId, shape: Shape) -> Self {
        let own = Self { grid: Grid::Own, folds: UNFOLDED };
        let ([rows, columns], depth) = (layer.sweeps, shape[3]);
        if layer.is_dilated() {
            return own;
        }
        let (mut grids, mut others) = (vec![Grid::Own], Vec::new());
        if layer.filter.groups == 1 && layer.sweeps == [rows.input, columns.input].map(pointwise) {
            if shape[2] < NARROW || !shape[2].is_multiple_of(4) {
                grids.push(Grid::Rows(row_layout(b, elements(shape) / depth, depth)));
            }
            let whole_pixels = |given: &Shape| given[0] == 1 && given[3].is_multiple_of(depth);
            for [_, height, width, deep] in
                b.given_forms(input).iter().map(|form| form.shape).filter(whole_pixels)
            {
                let grid = Grid::Rows([height, width * deep / depth]);
                others.push(Self { grid, folds: [deep / depth; 2] });
            }
        } else if shape[2] == 1 && (columns.taps, columns.output, columns.before) == (1, 1, 0) {
            grids.push(Grid::Turned);
        }
        let result = [shape[0], rows.output, columns.output, layer.filter.out()];
        let ends = |it: &Self| [it.arranged(shape, 0), it.arranged(result, 1)];
        let mut all = Vec::new();
        for grid in grids {
            let unfolded = Self { grid, folds: UNFOLDED };
            let columns = unfolded.sweeps(layer.sweeps)[1];
            let fills_more = |it: &Self| {
                ends(it)
                    .iter()
                    .zip(ends(&unfolded))
                    .any(|(&new, old)| 8 * vectors(new) <= 7 * vectors(old))
            };
            all.push(unfolded);
            all.extend(folds(columns).map(|folds| Self { grid, folds }).filter(fills_more));
        }
        let mut offered = vec![own];
        for it in all.into_iter().chain(others) {
            let is_thin =
                it.folds == UNFOLDED || ends(&it).iter().all(|end| end[3] <= DEEPEST_FOLD);
            let is_new = offered.iter().all(|other| ends(other) != ends(&it));
            if is_thin
                && is_new
                && it.may_pay(layer)
                && b.target.rows_fit(it.sweeps(layer.sweeps), ends(&it)[0][3])
            {
                offered.push(it);
            }
        }
        b.offer("arrangement", offered)
    }

    /// Whether its products for a pixel are at most twice those without a fold, or half if it has groups.
    fn may_pay(self, layer: &Layer) -> bool {
        let filter = &layer.filter;
        let products = |folds: [usize; 2]| {
            let taps = Self { folds, ..self }.sweeps(layer.sweeps)[1].taps;
            let depths = [filter.group_depth * filter.groups * folds[0], filter.out() * folds[1]];
            taps * depths[0].div_ceil(BLOCK) * depths[1].div_ceil(BLOCK)
        };
        // A depthwise layer has a third of the products of a dense one to begin with.
        let most = if filter.groups == 1 { 4 } else { 1 };
        self.folds == UNFOLDED
            || 2 * products(self.folds)
                <= most * self.folds[1].max(self.folds[0]) * products(UNFOLDED)
    }

    pub fn input(self, shape: Shape) -> Shape {
        self.arranged(shape, 0)
    }

    /// The shape of the input (`side` 0) or of the output.
    fn arranged(self, [batch, height, width, depth]: Shape, side: usize) -> Shape {
        let [batch, height, width] = match self.grid {
            Grid::Own => [batch, height, width],
            Grid::Rows([height, width]) => [1, height, width],
            Grid::Turned => [batch, 1, height],
        };
        [batch, height, width / self.folds[side], depth * self.folds[side]]
    }

    fn sweeps(self, [rows, columns]: [Sweep; 2]) -> [Sweep; 2] {
        let [rows, columns] = match self.grid {
            Grid::Own => [rows, columns],
            Grid::Rows(sizes) => sizes.map(pointwise),
            Grid::Turned => [pointwise(1), rows],
        };
        let [input, output] = self.folds;
        let before = columns.before.div_ceil(input);
        let reach = before * input - columns.before + (output - 1) * columns.stride + columns.taps;
        let folded = Sweep {
            input: columns.input / input,
            output: columns.output / output,
            taps: reach.div_ceil(input),
            stride: output * columns.stride / input,
            before,
            ..columns
        };
        [rows, folded]
    }

    pub fn apply(self, layer: Layer) -> Layer {
        let [sweeps, unfolded] =
            [self.folds, UNFOLDED].map(|folds| Self { folds, ..self }.sweeps(layer.sweeps));
        let filter = Filter { taps: unfolded.map(|sweep| sweep.taps), ..layer.filter };
        if self.folds == UNFOLDED {
            return Layer { filter, sweeps, ..layer };
        }
        let (filter, [input, output]) = (filter.block_diagonal(), self.folds);
        let (columns, taps) = (unfolded[1], sweeps.map(|sweep| sweep.taps));
        // Each pixel of a folded output has the filter, further along a wider window.
        let first = sweeps[1].before * input - columns.before;
        let shifted = |pixel: usize| {
            let place = |[y, x]: [usize; 2]| [y, x + first + pixel * columns.stride];
            filter.clone().rearranged([taps[0], taps[1] * input], place).codes
        };
        let parameters = [taps[0], taps[1] * input, first, columns.stride, output];
        let filter = Filter {
            codes: filter.derive("folded", &parameters, |_| {
                let filters: Vec<_> = (0..output).map(shifted).collect();
                filters.iter().map(|codes| &codes[..]).collect::<Vec<_>>().concat()
            }),
            taps,
            group_depth: filter.group_depth * input,
            scales: filter.scales.repeat(output),
            bias: filter.bias.repeat(output),
            ..filter
        };
        Layer { filter, sweeps, ..layer }
    }
}

/// The folds that divide a row, and after which a window moves by one pixel or two.
fn folds(columns: Sweep) -> impl Iterator<Item = [usize; 2]> {
    let pairs = [1, 2, 4, 8].into_iter().flat_map(move |output| {
        let advance = output * columns.stride;
        let inputs = [1, 2].into_iter().filter(move |&stride| advance.is_multiple_of(stride));
        inputs.map(move |stride| [advance / stride, output])
    });
    pairs.filter(move |&[input, output]| {
        columns.input.is_multiple_of(input) && columns.output.is_multiple_of(output)
    })
}
