//! Fourier transforms of real numbers. Their lengths are powers of two.

use std::f64::consts::TAU;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use num_complex::Complex64;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

use crate::room::{OutOfMemory, ensure_room, try_collect};

/// A bound on what planning a transform allocates for each of its points.
const PLAN_BYTES: usize = 4 * size_of::<Complex64>();

/// The transform of one row, which is cut or filled with zeros to its length.
struct RowFft(Arc<dyn RealToComplex<f64>>);

impl RowFft {
    fn new(len: usize) -> Result<Self, OutOfMemory> {
        ensure_room(len.saturating_mul(PLAN_BYTES))?;
        Ok(Self(RealFftPlanner::new().plan_fft_forward(len)))
    }

    fn bins(&self) -> usize {
        self.0.complex_len()
    }

    /// In complex numbers. The padded row takes as many as the bins.
    fn scratch_len(&self) -> usize {
        self.bins() + self.0.get_scratch_len()
    }

    fn run(
        &self,
        row: impl Iterator<Item = f64>,
        bins: &mut [Complex64],
        scratch: &mut [Complex64],
    ) {
        let (padded, scratch) = scratch.split_at_mut(self.bins());
        let padded: &mut [f64] = &mut cast_slice_mut(padded)[..self.0.len()];
        padded.fill(0.0);
        padded.iter_mut().zip(row).for_each(|(padded, value)| *padded = value);
        self.0
            .process_with_scratch(padded, bins, scratch)
            .expect("the buffers have the plan's lengths");
    }
}

/// The transform of matrices, without the half of each row that mirrors the other.
pub struct RealFft2d {
    input: [usize; 2],
    rows: RowFft,
    columns: Arc<dyn Fft<f64>>,
}

impl RealFft2d {
    /// For matrices of the size `input`, which are cut or filled with zeros to `size`.
    pub fn new(input: [usize; 2], size: [usize; 2]) -> Result<Self, OutOfMemory> {
        let rows = RowFft::new(size[1])?;
        ensure_room(size[0].saturating_mul(PLAN_BYTES))?;
        Ok(Self { input, rows, columns: FftPlanner::new().plan_fft_forward(size[0]) })
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self) -> usize {
        let for_column = self.columns.len() + self.columns.get_inplace_scratch_len();
        let numbers =
            self.columns.len() * self.rows.bins() + for_column.max(self.rows.scratch_len());
        numbers.saturating_mul(size_of::<Complex64>())
    }

    /// Computes the output, as pairs of a real and an imaginary part.
    pub fn run(&self, input: &[f32], output: &mut [[f32; 2]], scratch: &mut [u8]) {
        let ([height, width], bins) = (self.input, self.rows.bins());
        let (spectrum, scratch) =
            cast_slice_mut::<u8, Complex64>(scratch).split_at_mut(self.columns.len() * bins);
        for (index, output) in output.chunks_exact_mut(spectrum.len()).enumerate() {
            spectrum.fill(Complex64::ZERO);
            for (row, bins) in (index * height..).zip(spectrum.chunks_exact_mut(bins).take(height))
            {
                self.rows.run(
                    input[row * width..][..width].iter().map(|&x| x.into()),
                    bins,
                    scratch,
                );
            }
            if self.columns.len() > 1 {
                self.transform_columns(spectrum, scratch);
            }
            for (stored, bin) in output.iter_mut().zip(&*spectrum) {
                *stored = [bin.re as f32, bin.im as f32];
            }
        }
    }

    fn transform_columns(&self, spectrum: &mut [Complex64], scratch: &mut [Complex64]) {
        let (bins, (column, scratch)) =
            (self.rows.bins(), scratch.split_at_mut(self.columns.len()));
        for bin in 0..bins {
            column
                .iter_mut()
                .zip(spectrum[bin..].iter().step_by(bins))
                .for_each(|(new, old)| *new = *old);
            self.columns.process_with_scratch(column, scratch);
            spectrum[bin..]
                .iter_mut()
                .step_by(bins)
                .zip(&*column)
                .for_each(|(old, new)| *old = *new);
        }
    }
}

/// The magnitudes of the spectra of a sound's frames, under a periodic Hann window.
pub struct ShortTimeSpectra {
    window: Vec<f64>,
    stride: usize,
    squared: bool,
    fft: RowFft,
}

impl ShortTimeSpectra {
    /// For frames of `window` samples that start `stride` apart, and are filled with zeros to a power of two.
    pub fn new(window: usize, stride: usize, squared: bool) -> Result<Self, OutOfMemory> {
        let hann = (0..window).map(|at| 0.5 - 0.5 * libm::cos(TAU * at as f64 / window as f64));
        Ok(Self {
            window: try_collect(hann)?,
            stride,
            squared,
            fft: RowFft::new(window.next_power_of_two())?,
        })
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self) -> usize {
        (self.fft.bins() + self.fft.scratch_len()) * size_of::<Complex64>()
    }

    /// From `[samples, channels]` to `[channels, frames, bins]`.
    pub fn run(&self, sound: &[f32], channels: usize, output: &mut [f32], scratch: &mut [u8]) {
        let (bins, scratch) =
            cast_slice_mut::<u8, Complex64>(scratch).split_at_mut(self.fft.bins());
        let frames = output.len() / bins.len() / channels;
        for (index, magnitudes) in output.chunks_exact_mut(bins.len()).enumerate() {
            let (channel, start) = (index / frames, index % frames * self.stride);
            let samples = sound[start * channels + channel..].iter().step_by(channels);
            self.fft.run(
                samples.zip(&self.window).map(|(&x, weight)| f64::from(x) * weight),
                bins,
                scratch,
            );
            for (magnitude, bin) in magnitudes.iter_mut().zip(&*bins) {
                *magnitude =
                    if self.squared { bin.norm_sqr() } else { bin.norm_sqr().sqrt() } as f32;
            }
        }
    }
}
