//! The geometry of a window that slides over height and width.

use super::limits;

/// How a window is padded at the edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// None: the window stays inside the input.
    #[default]
    Valid,
    /// Enough for an output of `ceil(input / stride)`; an odd surplus goes to the end.
    Same,
    /// `[[top, bottom], [left, right]]`.
    Explicit([[usize; 2]; 2]),
}

/// A window's movement. Each pair is for height, then width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: Padding,
}

/// A window's movement along one axis, with the padding worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sweep {
    pub input: usize,
    pub output: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Padding before the input.
    pub before: usize,
}

impl Sweep {
    /// The same windows, on an input that has its padding already.
    pub fn of_padded_input(self) -> Self {
        Self { input: self.before + self.input + self.after(), before: 0, ..self }
    }

    /// The positions that one window spans.
    pub fn span(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// The padding after the input that the last window reaches into.
    pub fn after(&self) -> usize {
        (self.output.saturating_sub(1) * self.stride + self.span())
            .saturating_sub(self.before + self.input)
    }
}

impl Window {
    pub const fn new(stride: [usize; 2], padding: Padding) -> Self {
        Self { stride, dilation: [1, 1], padding }
    }

    /// The sweeps of a window of `taps` over an NHWC input. The window must have passed `validate`.
    pub fn sweeps(&self, input: &[usize], taps: [usize; 2]) -> [Sweep; 2] {
        [0, 1].map(|axis| {
            let (input, stride) = (input[axis + 1], self.stride[axis]);
            let mut sweep = Sweep {
                input,
                output: 0,
                taps: taps[axis],
                stride,
                dilation: self.dilation[axis],
                before: 0,
            };
            let [before, after] = match self.padding {
                Padding::Valid => [0, 0],
                Padding::Explicit(amounts) => amounts[axis],
                Padding::Same => {
                    let reach = input.div_ceil(stride).saturating_sub(1) * stride + sweep.span();
                    let total = if input == 0 { 0 } else { reach.saturating_sub(input) };
                    [total / 2, total - total / 2]
                }
            };
            sweep.before = before;
            sweep.output = (input + before + after + stride).saturating_sub(sweep.span()) / stride;
            sweep
        })
    }

    pub fn validate(&self, input: &[usize], taps: [usize; 2]) -> Result<[Sweep; 2], String> {
        let most = limits::WINDOW.most as usize;
        let spans = [0, 1].map(|axis| taps[axis].saturating_mul(self.dilation[axis]));
        let sizes = [
            ("stride", self.stride),
            ("dilation", self.dilation),
            ("window", taps),
            ("dilated window", spans),
        ];
        for (name, pair) in sizes {
            if pair.iter().any(|size| !(1..=most).contains(size)) {
                return Err(format!("the {name} is {pair:?}; expected sizes from 1 to {most}"));
            }
        }
        if let Padding::Explicit(amounts) = self.padding
            && amounts.as_flattened().iter().any(|&amount| amount > most)
        {
            return Err(format!("the padding is {amounts:?}; expected at most {most}"));
        }
        let sweeps = self.sweeps(input, taps);
        match sweeps.iter().find(|sweep| sweep.output == 0 && sweep.input > 0) {
            Some(sweep) => Err(format!(
                "a window of {} does not fit an input of {}",
                sweep.span(),
                sweep.input
            )),
            None => Ok(sweeps),
        }
    }
}
