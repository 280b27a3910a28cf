//! Mel-frequency cepstral coefficients.

use std::f64::consts::PI;

use bytemuck::cast_slice_mut;

use crate::room::{OutOfMemory, try_collect};

/// What a band without any energy counts as, so that it has a logarithm.
const QUIETEST_BAND: f64 = 1e-12;

/// Triangular bands at equal distances on the mel scale. Each reaches to its neighbours' centres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MelBands {
    /// How many.
    pub count: usize,
    /// Where the first starts and the last ends, in hertz.
    pub limits: [f64; 2],
}

/// At this sample rate the spectrum ends before the bands do.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the sample rate is {rate}; expected at least twice the upper frequency limit of {limit}")]
pub struct RateTooLow {
    rate: i32,
    limit: f64,
}

/// From squared magnitudes to the cosine transform of the logarithms of their bands.
pub struct MelCepstrum {
    bins: usize,
    bands: MelBands,
    /// `[coefficients, bands]`.
    cosines: Vec<f64>,
}

fn mel(hertz: f64) -> f64 {
    1127.0 * libm::log1p(hertz / 700.0)
}

impl MelCepstrum {
    /// For spectra of at least two `bins`, from 0 to half the sample rate.
    pub fn new(bins: usize, bands: MelBands, coefficients: usize) -> Result<Self, OutOfMemory> {
        let count = bands.count as f64;
        let cosine = |at: usize| {
            let (coefficient, band) = ((at / bands.count) as f64, (at % bands.count) as f64);
            (2.0 / count).sqrt() * libm::cos(PI * coefficient * (band + 0.5) / count)
        };
        Ok(Self { bins, bands, cosines: try_collect((0..coefficients * bands.count).map(cosine))? })
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self) -> usize {
        (self.bins + self.bands.count + 2).saturating_mul(size_of::<f64>())
    }

    /// Computes the coefficients of each spectrum.
    pub fn run(
        &self,
        spectra: &[f32],
        rate: i32,
        output: &mut [f32],
        scratch: &mut [u8],
    ) -> Result<(), RateTooLow> {
        let MelBands { count, limits: [low, high] } = self.bands;
        let bin_width = 0.5 * f64::from(rate) / (self.bins - 1) as f64;
        let (first, last) = ((1.5 + low / bin_width) as usize, (high / bin_width) as usize);
        if rate <= 0 || last >= self.bins {
            return Err(RateTooLow { rate, limit: high });
        }
        // On this scale the limits are 0 and `count + 1`, and the centres are the whole numbers between.
        let (places, sums) = cast_slice_mut::<u8, f64>(scratch).split_at_mut(self.bins);
        let (start, spacing) = (mel(low), (mel(high) - mel(low)) / (count + 1) as f64);
        for (bin, place) in places.iter_mut().enumerate() {
            *place = (mel(bin as f64 * bin_width) - start) / spacing;
        }
        let rows = output.chunks_exact_mut(self.cosines.len() / count);
        for (spectrum, coefficients) in spectra.chunks_exact(self.bins).zip(rows) {
            sums.fill(0.0);
            for (&power, &place) in spectrum.iter().zip(&*places).take(last + 1).skip(first) {
                let (magnitude, below) = (f64::from(power).sqrt(), (place as usize).min(count));
                let upper_share = magnitude * (place - below as f64);
                sums[below] += magnitude - upper_share;
                sums[below + 1] += upper_share;
            }
            let bands = &mut sums[1..=count];
            bands
                .iter_mut()
                .for_each(|band| *band = libm::log(band.clamp(QUIETEST_BAND, f64::INFINITY)));
            for (coefficient, cosines) in
                coefficients.iter_mut().zip(self.cosines.chunks_exact(count))
            {
                *coefficient = cosines.iter().zip(&*bands).map(|(a, b)| a * b).sum::<f64>() as f32;
            }
        }
        Ok(())
    }
}
