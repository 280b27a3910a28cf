//! Spectra and cepstra.

use hexbridge_kernels::sound::{MelBands, MelCepstrum, RealFft2d, ShortTimeSpectra};

use super::elementwise::map;
use super::{
    Context, KernelError, Prepare, Prepared, fallible_kernel, kernel, output_array, typed,
};
use crate::model::operation::{ComplexPart, FromComplex, Mfcc, MfccOptions, Rfft2d, Spectrogram};

impl Prepare for Rfft2d {
    fn prepare(&self, context: &Context) -> Prepared {
        let (input, shape) = (self.input, context.ty(self.input).shape());
        let fft = RealFft2d::new([2, 1].map(|from_end| shape[shape.len() - from_end]), self.size)?;
        kernel(fft.scratch_len(), move |inputs, output, scratch| {
            fft.run(inputs.get(input), typed(output), scratch)
        })
    }
}

impl Prepare for FromComplex {
    fn prepare(&self, _: &Context) -> Prepared {
        let &FromComplex { input, part } = self;
        kernel(0, move |inputs, output, _| {
            let (numbers, parts): (&[[f32; 2]], &mut [f32]) = (inputs.get(input), typed(output));
            match part {
                ComplexPart::Imaginary => map(numbers, parts, |[_, imaginary]| imaginary),
                ComplexPart::Magnitude => map(numbers, parts, magnitude),
                ComplexPart::Real => map(numbers, parts, |[real, _]| real),
            }
        })
    }
}

/// In double precision the squares cannot overflow.
fn magnitude(parts: [f32; 2]) -> f32 {
    let [x, y] = parts.map(f64::from);
    let is_infinite = x.is_infinite() | y.is_infinite();
    if is_infinite { f32::INFINITY } else { (x * x + y * y).sqrt() as f32 }
}

impl Prepare for Spectrogram {
    fn prepare(&self, context: &Context) -> Prepared {
        let &Spectrogram { input, window, stride, squared } = self;
        let (spectra, channels) =
            (ShortTimeSpectra::new(window, stride, squared)?, context.output.shape()[0]);
        kernel(spectra.scratch_len(), move |inputs, output, scratch| {
            spectra.run(inputs.get(input), channels, typed(output), scratch);
        })
    }
}

impl Prepare for Mfcc {
    fn prepare(&self, context: &Context) -> Prepared {
        let &Mfcc { input, sample_rate, options } = self;
        let MfccOptions { frequency_limits: limits, bands: count, coefficients } = options;
        let cepstrum = MelCepstrum::new(
            context.ty(input).shape()[2],
            MelBands { count, limits },
            coefficients,
        )?;
        fallible_kernel(cepstrum.scratch_len(), move |inputs, outputs, scratch| {
            let ([output], rate) = (output_array(outputs), inputs.get::<i32>(sample_rate)[0]);
            let done = cepstrum.run(inputs.get(input), rate, typed(output), scratch);
            done.map_err(|error| KernelError::Invalid(error.to_string()))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{PI, TAU};

    use fastrand::Rng;

    use super::*;
    use crate::cpu::testing::*;

    /// The sum of each value, turned backwards by its share of a full turn.
    fn fourier_sum(terms: impl Iterator<Item = (f64, f64)>) -> [f64; 2] {
        terms.fold([0.0; 2], |[x, y], (value, turns)| {
            [x + value * (TAU * turns).cos(), y - value * (TAU * turns).sin()]
        })
    }

    #[test]
    fn a_transform_cuts_or_fills_its_input_and_has_three_parts() {
        let shape = [2, 3, 6];
        let input = random(&mut Rng::with_seed(11), &F32, &shape, 1.0);
        let x = lookup(&input);
        for size in [[1, 1], [1, 2], [2, 4], [4, 1], [8, 64]] {
            let bin = |at: &[usize]| {
                let kept = [shape[1].min(size[0]), shape[2].min(size[1])];
                fourier_sum(positions(&kept).map(|own| {
                    let turns =
                        [0, 1].map(|axis| (own[axis] * at[axis + 1]) as f64 / size[axis] as f64);
                    (x(&[at[0], own[0], own[1]]), turns[0] + turns[1])
                }))
            };
            let spectrum = run([&input], |b, [x]| b.rfft_2d(x, size));
            assert_eq!(spectrum.ty().shape(), [2, size[0], size[1] / 2 + 1]);
            let part = |part| run([&spectrum], |b, [x]| b.complex_part(part, x));
            assert_nearest(&part(ComplexPart::Real), |at| bin(at)[0], "real");
            assert_nearest(&part(ComplexPart::Imaginary), |at| bin(at)[1], "imaginary");
            assert_nearest(
                &part(ComplexPart::Magnitude),
                |at| bin(at)[0].hypot(bin(at)[1]),
                "magnitude",
            );
        }
    }

    #[test]
    fn a_spectrogram_has_the_whole_frames_of_each_channel() {
        let sound = random(&mut Rng::with_seed(12), &F32, &[30, 2], 1.0);
        let x = lookup(&sound);
        for (window, stride, power, frames) in [(6, 4, 1, 7), (8, 11, 2, 3), (31, 1, 1, 0)] {
            let output = run([&sound], |b, [x]| b.spectrogram(x, window, stride, power == 2));
            let points = window.next_power_of_two();
            assert_eq!(output.ty().shape(), [2, frames, points / 2 + 1]);
            let magnitude = |at: &[usize]| {
                let [real, imaginary] = fourier_sum((0..window).map(|sample| {
                    let weight = (PI * sample as f64 / window as f64).sin().powi(2);
                    (
                        weight * x(&[at[1] * stride + sample, at[0]]),
                        (sample * at[2]) as f64 / points as f64,
                    )
                }));
                real.hypot(imaginary).powi(power)
            };
            assert_nearest(&output, magnitude, &format!("a window of {window}"));
        }
    }

    #[test]
    fn a_cepstrum_sums_triangles_and_needs_a_rate_that_reaches_them() {
        let options = MfccOptions { frequency_limits: [300.0, 4000.0], bands: 5, coefficients: 3 };
        let powers = Vec::from_iter((0..33).map(|bin| f64::from(bin % 7 + 1)));
        let cepstrum = |rate: f64| {
            let inputs = [&tensor(&F32, &[1, 1, 33], &powers), &tensor(&I32, &[1], &[rate])];
            try_run(inputs, |b, [x, rate]| Ok(vec![b.mfcc(x, rate, options)?]))
        };
        let mel = |hertz: f64| ((700.0 + hertz) / 1000.0).ln();
        let band = |band: f64| {
            let weight =
                |bin: usize| 1.0 - (6.0 * mel(125.0 * bin as f64) / mel(4000.0) - band - 1.0).abs();
            (3..33).map(|bin| weight(bin).max(0.0) * powers[bin].sqrt()).sum::<f64>().ln()
        };
        let coefficient = |at: &[usize]| {
            let term = |own: f64| band(own) * (PI * at[2] as f64 * (own + 0.5) / 5.0).cos();
            0.4_f64.sqrt() * (0..5).map(f64::from).map(term).sum::<f64>()
        };
        assert_nearest(&cepstrum(8000.0).unwrap()[0], coefficient, "at 8 kHz");
        for rate in [7000.0, 0.0, -8000.0] {
            let message = cepstrum(rate).unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("the sample rate is {rate}; expected")),
                "{message}"
            );
        }
    }
}
