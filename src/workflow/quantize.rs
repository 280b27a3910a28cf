//! From a float file and a source of samples to an int8 file.

use std::ops::ControlFlow;

use anyhow::Result;

use crate::data::samples::{self, Source};
use crate::data::{LOG_TARGET, Opened, Scaling};
use crate::quantize::{QuantizeError, QuantizeOptions, Quantized, Quantizer};

/// With fewer samples, ranges are often too narrow.
const ADVISED_SAMPLES: usize = 20;

/// The two parts of the work.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// The model runs on each sample.
    Reading,
    /// Ranges and weights are chosen.
    Fitting,
}

/// Quantizes the signature that `opened` is of `file`. `progress` is told the share of a stage
/// that is done, and may stop the work.
pub fn quantize(
    (file, opened): (impl AsRef<[u8]> + Send + 'static, Opened),
    (source, scaling): (Source, &Scaling),
    options: QuantizeOptions,
    progress: &mut dyn FnMut(Stage, f32) -> ControlFlow<()>,
) -> Result<Quantized> {
    let options = opened.model.signature().into_iter().fold(options, QuantizeOptions::signature);
    let (mut quantizer, mut count) = (Quantizer::new(file, &options)?, 0);
    samples::for_each(source, opened, scaling, &mut |sample| {
        count += 1;
        match progress(Stage::Reading, count as f32 / sample.total as f32) {
            ControlFlow::Continue(()) => Ok(quantizer.add(sample.tensors)?),
            ControlFlow::Break(()) => Err(QuantizeError::Interrupted.into()),
        }
    })?;
    let quantized = quantizer.finish(|done| progress(Stage::Fitting, done))?;
    if count < ADVISED_SAMPLES {
        log::warn!(
            target: LOG_TARGET,
            "{count} samples are few, so other inputs may be clipped; 50 to 200 are usual"
        );
    }
    Ok(quantized)
}
