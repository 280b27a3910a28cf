//! Spectra and cepstra, on float32.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::{DataType, Element, Operand, OperandId, Operands, limits};

/// The most bands of an [`Mfcc`], whose table grows with their square. Models have up to a hundred or so.
const MOST_BANDS: usize = 4096;

/// The Fourier transform over the last two axes, which are first cut or filled with zeros to `size`.
/// Of each row the complex64 result has the first `size[1] / 2 + 1` bins, since the rest mirror those.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rfft2d {
    pub input: OperandId,
    pub size: [usize; 2],
}

impl Signature for Rfft2d {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let input = &operands[self.input];
        maps(input, [DataType::F32, DataType::Complex64], results)?;
        let ([height, width], most) = (self.size, limits::WINDOW.most as usize);
        require!(
            self.size.iter().all(|&size| size.is_power_of_two() && size <= most),
            "the transform's size is {:?}; expected powers of two up to {most}",
            self.size
        );
        match input.shape() {
            [outer @ .., _, _] => Ok(vec![[outer, &[height, width / 2 + 1]].concat()]),
            shape => Err(format!(
                "{} has shape {shape:?}; expected 2 axes or more",
                label("input", input)
            )),
        }
    }

    fn work_per_element(&self, _: &Operands) -> usize {
        self.size.into_iter().map(transform_work).sum()
    }
}

/// A real number that a complex one has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum ComplexPart {
    /// The imaginary part.
    Imaginary,
    /// The distance from zero.
    Magnitude,
    /// The real part.
    Real,
}

/// From complex64 to float32.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FromComplex {
    pub input: OperandId,
    pub part: ComplexPart,
}

impl Signature for FromComplex {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        maps(&operands[self.input], [DataType::Complex64, DataType::F32], results)?;
        Ok(vec![operands[self.input].shape().to_vec()])
    }
}

/// From `[samples, channels]` to magnitudes `[channels, frames, bins]`. Each frame has `window`
/// samples under a periodic Hann window, and is filled with zeros to a power of two.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spectrogram {
    pub input: OperandId,
    pub window: usize,
    pub stride: usize,
    pub squared: bool,
}

impl Signature for Spectrogram {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (&Self { input, window, stride, .. }, most) = (self, limits::WINDOW.most as usize);
        maps(&operands[input], [DataType::F32; 2], results)?;
        let [samples, channels] = checks::sizes("input", &operands[input])?;
        require!(
            (2..=most).contains(&window),
            "the window is {window}; expected 2 to {most} samples"
        );
        require!(stride > 0, "the stride is 0; expected at least 1");
        let frames = samples.checked_sub(window).map_or(0, |rest| rest / stride + 1);
        Ok(vec![vec![channels, frames, window.next_power_of_two() / 2 + 1]])
    }

    fn work_per_element(&self, _: &Operands) -> usize {
        transform_work(self.window)
    }
}

/// How spectra become mel-frequency cepstral coefficients.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MfccOptions {
    /// Where the first band starts and the last one ends, in hertz.
    pub frequency_limits: [f64; 2],
    /// The triangular bands, which lie at equal distances on the mel scale.
    pub bands: usize,
    /// How many terms to give of the cosine transform of the bands' logarithms.
    pub coefficients: usize,
}

impl Default for MfccOptions {
    fn default() -> Self {
        Self { frequency_limits: [20.0, 4000.0], bands: 40, coefficients: 13 }
    }
}

/// From squared magnitudes `[channels, frames, bins]` to `[channels, frames, coefficients]`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mfcc {
    pub input: OperandId,
    /// One int32, in hertz, which is checked when it runs.
    pub sample_rate: OperandId,
    pub options: MfccOptions,
}

impl Signature for Mfcc {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input, &mut self.sample_rate]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, rate) = (&operands[self.input], &operands[self.sample_rate]);
        let MfccOptions { frequency_limits: [low, high], bands, coefficients } = self.options;
        maps(input, [DataType::F32; 2], results)?;
        let [channels, frames, bins] = checks::sizes("input", input)?;
        require!(bins >= 2, "{} has {bins} bins; expected at least 2", label("input", input));
        require!(
            rate.ty.data_type() == DataType::I32 && rate.ty.element_count() == 1,
            "{} is {}; expected one int32",
            label("sample rate", rate),
            rate.ty
        );
        require!(
            0.0 <= low && low < high && high.is_finite(),
            "the frequency limits are {low} and {high}; expected them to ascend from 0 or more"
        );
        require!(bands <= MOST_BANDS, "it has {bands} bands; expected at most {MOST_BANDS}");
        require!(
            (1..=bands).contains(&coefficients),
            "it gives {coefficients} coefficients; expected from 1 to its {bands} bands"
        );
        Ok(vec![vec![channels, frames, coefficients]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        self.options.bands + operands[self.input].shape()[2] / self.options.coefficients
    }
}

/// Requires an input of the type `from`, and one result of the type `to`.
fn maps(input: &Operand, [from, to]: [DataType; 2], results: &[Element]) -> Result<(), String> {
    checks::has_type("input", input, from)?;
    let [result] = checks::results(results)?;
    require!(result.data_type == to, "the output is {result}; expected {to}");
    Ok(())
}

/// The multiply-adds for each bin of a transform of `len` points.
fn transform_work(len: usize) -> usize {
    2 * len.ilog2() as usize + 1
}
