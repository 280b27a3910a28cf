//! The builder's operations on sound.

use super::ModelBuilder;
use crate::error::Error;
use crate::model::operation::{ComplexPart, FromComplex, Mfcc, MfccOptions, Rfft2d, Spectrogram};
use crate::model::{DataType, Element, OperandId};

const FLOAT: Element = Element::plain(DataType::F32);

/// Spectra and cepstra of float data.
impl ModelBuilder {
    /// The complex64 Fourier transform over the last two axes, which are first cut or filled with
    /// zeros to the powers of two `size`. Each row keeps its first `size[1] / 2 + 1` bins.
    pub fn rfft_2d(&mut self, input: OperandId, size: [usize; 2]) -> Result<OperandId, Error> {
        self.push("RFFT2D", Rfft2d { input, size }, Element::plain(DataType::Complex64))
    }

    /// A part of each complex64 number, as float32.
    pub fn complex_part(
        &mut self,
        part: ComplexPart,
        input: OperandId,
    ) -> Result<OperandId, Error> {
        let kind = match part {
            ComplexPart::Imaginary => "IMAG",
            ComplexPart::Magnitude => "COMPLEX_ABS",
            ComplexPart::Real => "REAL",
        };
        self.push(kind, FromComplex { input, part }, FLOAT)
    }

    /// The magnitudes `[channels, frames, bins]` of a sound `[samples, channels]`, or their squares.
    ///
    /// Frames start `stride` samples apart. Each has `window` samples under a periodic Hann window,
    /// and is filled with zeros to a power of two.
    pub fn spectrogram(
        &mut self,
        input: OperandId,
        window: usize,
        stride: usize,
        squared: bool,
    ) -> Result<OperandId, Error> {
        self.push("AudioSpectrogram", Spectrogram { input, window, stride, squared }, FLOAT)
    }

    /// The mel-frequency cepstral coefficients of each frame of a squared [spectrogram](Self::spectrogram).
    /// `sample_rate` is one int32.
    pub fn mfcc(
        &mut self,
        input: OperandId,
        sample_rate: OperandId,
        options: MfccOptions,
    ) -> Result<OperandId, Error> {
        self.push("Mfcc", Mfcc { input, sample_rate, options }, FLOAT)
    }
}
