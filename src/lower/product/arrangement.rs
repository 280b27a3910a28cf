//! Other ways to read a convolution's pixels, which leave fewer of the DSP's lanes idle.
//! Each is a reshape of the input and of the output, and computes the very same sums.

use hexbridge_graph::Shape;

use super::filter::Filter;
use super::layer::{Layer, pointwise};
use crate::model::Sweep;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrangement {
    Own,
    /// The pixels of a pointwise layer, in this height and width.
    Rows([usize; 2]),
    /// This many neighbouring pixels of a row count as one, with all their channels.
    Folded {
        input: usize,
        output: usize,
    },
}

impl Arrangement {
    pub fn input(self, shape: Shape) -> Shape {
        self.arranged(shape, |input, _| input)
    }

    pub fn output(self, shape: Shape) -> Shape {
        self.arranged(shape, |_, output| output)
    }

    fn arranged(self, shape: Shape, side: fn(usize, usize) -> usize) -> Shape {
        let [batch, height, width, depth] = shape;
        match self {
            Self::Own => shape,
            Self::Rows([height, width]) => [1, height, width, depth],
            Self::Folded { input, output } => {
                [batch, height, width / side(input, output), depth * side(input, output)]
            }
        }
    }

    pub fn sweeps(self, [rows, columns]: [Sweep; 2]) -> [Sweep; 2] {
        match self {
            Self::Own => [rows, columns],
            Self::Rows(sizes) => sizes.map(pointwise),
            Self::Folded { input, output } => {
                let before = columns.before.div_ceil(input);
                let reach =
                    before * input - columns.before + (output - 1) * columns.stride + columns.taps;
                let folded = Sweep {
                    input: columns.input / input,
                    output: columns.output / output,
                    taps: reach.div_ceil(input),
                    stride: output * columns.stride / input,
                    dilation: 1,
                    before,
                };
                [rows, folded]
            }
        }
    }

    /// `layer` has one group and no dilation, unless this is [`Self::Own`].
    pub fn apply(self, layer: Layer) -> Layer {
        let sweeps = self.sweeps(layer.sweeps);
        let Self::Folded { input, output } = self else { return Layer { sweeps, ..layer } };
        let (columns, taps) = (layer.sweeps[1], [sweeps[0].taps, sweeps[1].taps]);
        // Each pixel of a folded output has the filter, further along a wider window.
        let first = sweeps[1].before * input - columns.before;
        let shifted = |pixel: usize| {
            let place = |[y, x]: [usize; 2]| [y, x + first + pixel * columns.stride];
            layer.filter.clone().rearranged([taps[0], taps[1] * input], place).codes
        };
        let parameters = [taps[0], taps[1] * input, first, columns.stride, output];
        let filter = Filter {
            codes: layer.filter.derive("folded", &parameters, |_| {
                let filters: Vec<_> = (0..output).map(shifted).collect();
                filters.iter().map(|codes| &codes[..]).collect::<Vec<_>>().concat()
            }),
            taps,
            group_depth: layer.filter.group_depth * input,
            scales: layer.filter.scales.repeat(output),
            bias: layer.filter.bias.repeat(output),
            ..layer.filter
        };
        Layer { filter, sweeps, output: layer.output }
    }
}
