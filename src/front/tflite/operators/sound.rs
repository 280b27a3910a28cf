//! Spectra, and the two custom operators for sound that LiteRT has built in.

use bytes::Bytes;

use super::Rows;
use super::flexbuffer::Map;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::row::{custom, plain};
use crate::model::operation::{ComplexPart, FromComplex, Mfcc, MfccOptions, Rfft2d, Spectrogram};

pub(super) const ROWS: Rows = &[
    &plain(COMPLEX_ABS, ..=1, |call| part(call, ComplexPart::Magnitude)),
    &plain(IMAG, ..=1, |call| part(call, ComplexPart::Imaginary)),
    &plain(REAL, ..=1, |call| part(call, ComplexPart::Real)),
    &plain(RFFT2D, ..=1, rfft_2d),
    &custom("AudioSpectrogram", spectrogram),
    &custom("Mfcc", mfcc),
];

fn part(call: &mut Call, part: ComplexPart) -> Decoded {
    let input = call.input(0)?;
    call.compute(FromComplex { input, part })
}

fn rfft_2d(call: &mut Call) -> Decoded {
    let (input, size) = (call.input(0)?, call.input(1)?);
    call.compute(Rfft2d { input, size: call.binder.size_array("transform's size", size)? })
}

/// As in LiteRT, an option that is missing is 0, and a fraction is dropped.
fn whole_number(call: &Call, stored: &[u8], key: &str) -> Decoded<usize> {
    let map = Map::new(stored).ok_or_else(|| call.invalid("its options are no FlexBuffers map"))?;
    call.binder.size(key, map.number(key).unwrap_or(0.0) as i64)
}

fn spectrogram(call: &mut Call, stored: &Bytes) -> Decoded {
    let input = call.input(0)?;
    let option = |key| whole_number(call, stored, key);
    let (window, stride) = (option("window_size")?, option("stride")?);
    let squared = option("magnitude_squared")? != 0;
    call.compute(Spectrogram { input, window, stride, squared })
}

fn mfcc(call: &mut Call, stored: &Bytes) -> Decoded {
    let (input, sample_rate) = (call.input(0)?, call.input(1)?);
    let option = |key| whole_number(call, stored, key);
    let limits = [option("lower_frequency_limit")?, option("upper_frequency_limit")?];
    let options = MfccOptions {
        frequency_limits: limits.map(|hertz| hertz as f64),
        bands: option("filterbank_channel_count")?,
        coefficients: option("dct_coefficient_count")?,
    };
    call.compute(Mfcc { input, sample_rate, options })
}
