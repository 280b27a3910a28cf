//! WAV files: mixed to the input's channels, resampled to its rate, and cut or padded to its length.

use std::io::{Cursor, ErrorKind};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler, SincInterpolationParameters, WindowFunction};
use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::{FormatOptions, FormatReader};
use symphonia::core::io::{MediaSourceStream, MediaSourceStreamOptions};
use symphonia::default::codecs::PcmDecoder;
use symphonia::default::formats::WavReader;

use super::{Scaling, Wanted, reshaped, store};
use crate::data::metadata;
use crate::data::notes::note;
use crate::{DataType, Tensor};

/// In hertz.
const RATES: RangeInclusive<u32> = 1_000..=768_000;
/// An axis that is longer holds time, or features.
const MOST_CHANNELS: usize = 8;
/// Of all channels, before and after resampling. It is over an hour of one channel at 16 kHz.
const MOST_SAMPLES: usize = 1 << 26;
/// The frames that the resampler's filter spans.
const FILTER_FRAMES: usize = 256;
/// A program that records to a pipe cannot know the length, and states 2 GiB or so of data.
const UNKNOWN_FRAMES: u64 = 1 << 27;

pub fn is_wav(bytes: &[u8]) -> bool {
    bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WAVE")
}

/// How an input holds sound.
struct Layout {
    time_axis: usize,
    /// None if the file sets the length.
    frames: Option<usize>,
    channels: usize,
    /// Whether each channel comes whole, not frame by frame.
    is_planar: bool,
    /// The samples of a frame that lie along the time axis: all, if channels have no axis of their own.
    frame_len: usize,
}

pub fn read(bytes: &[u8], wanted: &Wanted, flags: &Scaling) -> Result<Tensor> {
    ensure!(!flags.is_given(), "--mean and --std do not apply to sound");
    let stated = metadata::sound_format(wanted.model, wanted.input);
    let layout = layout(wanted, stated.channels)?;
    let mut wav = Wav::open(bytes).context("it is no valid WAV file of PCM or float samples")?;
    let rate = flags.sample_rate.or(stated.rate);
    let ratio = rate.map_or(Ok(1.0), |rate| ratio(wav.rate, rate))?;
    // Enough to tell that it is longer, and for the filter to see past the end.
    let needed = layout.frames.map(|frames| (frames as f64 / ratio) as usize + FILTER_FRAMES);
    let mut samples = wav.samples(layout.channels, needed.unwrap_or(usize::MAX))?;
    if ratio != 1.0 {
        samples = resample(&samples, layout.channels, ratio)?;
    }
    let own_frames = samples.len() / layout.channels;
    let frames = layout.frames.unwrap_or(own_frames);
    if rate.is_none() && layout.frames != Some(own_frames) {
        note(format_args!(
            "the model does not state its sample rate, so sound keeps its own {} Hz; --sample-rate gives the model's",
            wav.rate
        ));
    }
    if own_frames > frames {
        note(format_args!(
            "sound that is longer than the input's {frames} samples is cut at its end"
        ));
    } else if own_frames < frames {
        note(format_args!(
            "sound that is shorter than the input's {frames} samples is padded with silence"
        ));
    }
    samples.resize(frames * layout.channels, 0.0);
    if layout.is_planar {
        samples = super::into_planes(&samples, layout.channels);
    }
    let mut shape = wanted.port.ty().shape().to_vec();
    shape[layout.time_axis] = frames * layout.frame_len;
    let ty = reshaped(wanted.port.ty(), &shape);
    if ty.data_type() == DataType::I16 && ty.quantization().is_none() {
        let pcm = samples.iter().map(|sample| i64::from((sample * 32768.0).round() as i16));
        return store::integers(ty, pcm);
    }
    store::values(ty, &Vec::from_iter(samples.into_iter().map(f64::from)))
}

fn layout(wanted: &Wanted, stated_channels: Option<u32>) -> Result<Layout> {
    let (ty, is_open) = (wanted.port.ty(), |axis| wanted.open_axes.contains(&axis));
    let shape = ty.shape();
    let may_be_time = |axis: usize| is_open(axis) || shape[axis] > MOST_CHANNELS;
    let has_open_batch = is_open(0) && (1..shape.len()).any(may_be_time);
    let axes = usize::from(has_open_batch)..shape.len();
    let axes = Vec::from_iter(axes.filter(|&axis| is_open(axis) || shape[axis] > 1));
    let (time_axis, channel_axis) = match axes[..] {
        [time] => (time, None),
        [first, second] if may_be_time(first) && !may_be_time(second) => (first, Some(second)),
        [first, second] if may_be_time(second) && !may_be_time(first) => (second, Some(first)),
        _ => bail!(
            "it is sound, but the input is {ty}; expected a waveform such as [1, samples] or [1, samples, channels]. For a model that takes a spectrogram or other features, give those as a .npy file"
        ),
    };
    let frame_len = stated_channels.filter(|_| channel_axis.is_none()).unwrap_or(1) as usize;
    let len = (!is_open(time_axis)).then_some(shape[time_axis]);
    ensure!(
        frame_len <= MOST_CHANNELS && len.is_none_or(|len| len.is_multiple_of(frame_len)),
        "the model's metadata states {frame_len} channels, which do not fit {ty}"
    );
    Ok(Layout {
        time_axis,
        frames: len.map(|len| len / frame_len),
        channels: channel_axis.map_or(frame_len, |axis| shape[axis]),
        is_planar: channel_axis.is_some_and(|axis| axis < time_axis),
        frame_len,
    })
}

fn ratio(own_rate: u32, rate: u32) -> Result<f64> {
    ensure!(
        own_rate == rate || (RATES.contains(&own_rate) && RATES.contains(&rate)),
        "it has {own_rate} Hz and the model takes {rate}; only rates from {} to {} are converted",
        RATES.start(),
        RATES.end()
    );
    Ok(f64::from(rate) / f64::from(own_rate))
}

fn resample(samples: &[f32], channels: usize, ratio: f64) -> Result<Vec<f32>> {
    check_count((samples.len() as f64 * ratio) as usize)?;
    let frames = samples.len() / channels;
    let filter = SincInterpolationParameters::new(FILTER_FRAMES, WindowFunction::BlackmanHarris2);
    let mut resampler = Async::new_sinc(ratio, 1.0, &filter, 1024, channels, FixedAsync::Input)?;
    let sound = InterleavedSlice::new(samples, channels, frames)?;
    Ok(resampler.process_all(&sound, frames, None)?.take_data())
}

fn check_count(samples: usize) -> Result<()> {
    ensure!(samples <= MOST_SAMPLES, "it gives over {MOST_SAMPLES} samples; cut it into parts");
    Ok(())
}

struct Wav<'a> {
    reader: WavReader<'a>,
    decoder: PcmDecoder,
    rate: u32,
    channels: usize,
    /// As the header states them.
    frames: Option<u64>,
}

impl<'a> Wav<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self> {
        let source = Box::new(Cursor::new(bytes));
        let stream = MediaSourceStream::new(source, MediaSourceStreamOptions::default());
        let reader = WavReader::try_new(stream, FormatOptions::default())?;
        let track = &reader.tracks()[0];
        let format = track.codec_params.as_ref().and_then(|codec| codec.audio());
        let format = format.context("it has no format")?;
        Ok(Self {
            decoder: PcmDecoder::try_new(format, &AudioDecoderOptions::default())?,
            rate: format.sample_rate.unwrap_or(0),
            channels: format.channels.as_ref().map_or(0, |channels| channels.count()),
            frames: track.num_frames.filter(|&frames| frames < UNKNOWN_FRAMES),
            reader,
        })
    }

    /// From -1 to 1, frame by frame, until there are `enough` frames or the file ends.
    fn samples(&mut self, channels: usize, enough: usize) -> Result<Vec<f32>> {
        let own = self.channels;
        ensure!(
            own == channels || own == 1 || (own > 1 && channels == 1),
            "it has {own} channels; expected 1 or {channels}"
        );
        let (mut samples, mut piece) = (Vec::new(), Vec::<f32>::new());
        while samples.len() / channels < enough {
            let packet = match self.reader.next_packet() {
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => None,
                packet => packet?.filter(|packet| !packet.data.is_empty()),
            };
            let Some(packet) = packet else {
                let frames = (samples.len() / channels) as u64;
                ensure!(self.frames.is_none_or(|stated| stated <= frames), "it is cut short");
                ensure!(frames > 0, "it holds no sound");
                break;
            };
            self.decoder.decode(&packet)?.copy_to_vec_interleaved(&mut piece);
            if own == channels {
                samples.extend(&piece);
            } else {
                let means = piece.chunks(own).map(|frame| frame.iter().sum::<f32>() / own as f32);
                samples.extend(means.flat_map(|mean| std::iter::repeat_n(mean, channels)));
            }
            check_count(samples.len())?;
        }
        Ok(samples)
    }
}
