//! Samples of the operations on sound.

use super::Argument::List;
use super::call::parameters;
use super::{Call, CallOptions, Sample};
use crate::model::operation::{ComplexPart, MfccOptions};
use crate::model::{DataType, TensorType};

fn part(name: &str, part: ComplexPart) -> Sample {
    Sample::new(name, move |s| {
        // Complex numbers are pairs of float32, and so stand in its column.
        let data_type =
            if s.data_type == DataType::F32 { DataType::Complex64 } else { s.data_type };
        let numbers = s.input_of(TensorType::new(data_type, [4, 17]))?;
        Ok(vec![s.b.complex_part(part, numbers)?])
    })
}

fn custom(options: &'static [(&'static str, f32)]) -> Call {
    Call { options: CallOptions::Map(options), ..Call::default() }
}

pub(super) fn samples() -> Vec<Sample> {
    vec![
        Sample::on(&[2, 3, 30], "RFFT2D", |s, x| s.b.rfft_2d(x, [4, 32]))
            .tflite(parameters([List(&[4, 32])])),
        part("COMPLEX_ABS", ComplexPart::Magnitude),
        part("IMAG", ComplexPart::Imaginary),
        part("REAL", ComplexPart::Real),
        Sample::on(&[200, 2], "AudioSpectrogram", |s, x| s.b.spectrogram(x, 48, 16, true))
            .tflite(custom(&[("magnitude_squared", 1.0), ("stride", 16.0), ("window_size", 48.0)])),
        Sample::on(&[1, 4, 129], "Mfcc", |s, x| {
            let rate = s.indices(&[1], &[16000])?;
            s.b.mfcc(x, rate, MfccOptions::default())
        })
        .tflite(custom(&[
            ("dct_coefficient_count", 13.0),
            ("filterbank_channel_count", 40.0),
            ("lower_frequency_limit", 20.0),
            ("upper_frequency_limit", 4000.0),
        ])),
    ]
}
