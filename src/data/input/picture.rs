//! Pictures: turned upright, stretched to the input's size, and scaled to its type.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use image::imageops::FilterType;
use image::{
    DynamicImage, GenericImageView, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits,
    Rgba,
};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::scaling::{LEVELS_PER_PIXEL, USUAL_FLAGS};
use super::{Scaling, Wanted, into_planes, reshaped, store};
use crate::data::notes::note;
use crate::{DataType, Tensor, TensorType};

/// The levels by which colours may differ and look the same.
const SAME_COLOUR: u8 = 2;

/// `image` reads BigTIFF, but does not recognize it.
const BIG_TIFF_MAGICS: [&[u8]; 2] = [b"II+\0", b"MM\0+"];

/// The axes of an input that takes a picture.
pub struct Layout {
    pub height: usize,
    pub width: usize,
    /// A grey input may have no such axis; then this is its rank.
    pub channel: usize,
}

pub fn read(bytes: &[u8], wanted: &Wanted, flags: &Scaling) -> Result<Tensor> {
    let port = wanted.port;
    let (layout, mut shape) = (layout(port.ty(), port.open_axes())?, port.ty().shape().to_vec());
    let picture = decode(bytes)?;
    check_range(&picture)?;
    for (axis, size) in [(layout.height, picture.height()), (layout.width, picture.width())] {
        if wanted.open_axes.contains(&axis) {
            shape[axis] = size as usize;
        }
    }
    let channels = shape.get(layout.channel).copied().unwrap_or(1);
    ensure!(
        channels == 4 || !is_drawn_in_alpha(&picture),
        "it is drawn in its transparency, which the input has no channel for; save it on a background"
    );
    let is_deep = picture.color().bytes_per_pixel() > picture.color().channel_count();
    let size = [layout.width, layout.height].map(|axis| shape[axis] as u32);
    let mut levels = resized_levels(picture, is_deep, channels, size);
    if layout.channel < layout.height {
        levels = into_planes(&levels, channels);
    }
    let ty = reshaped(port.ty(), &shape);
    if is_deep && ty.data_type() == DataType::U16 && !flags.is_given() {
        return store::integers(ty, levels.into_iter().map(i64::from));
    }
    if is_deep && levels.iter().max().is_some_and(|most| (1..1 << 12).contains(most)) {
        note(format_args!(
            "a 16-bit picture that uses at most 12 bits is nearly black, since 65535 is white"
        ));
    }
    let pixels = levels.iter().map(|&level| f64::from(level) / LEVELS_PER_PIXEL);
    let scaled = |scaling: &Scaling| {
        let mut values: Vec<_> = pixels.clone().collect();
        scaling.apply(&mut values, &shape, layout.channel)?;
        store::values(ty.clone(), &values)
    };
    if flags.is_given() {
        flags.check_for_whole_pixels()?;
        if is_deep {
            flags.check_for_deep_pixels()?;
        }
        return scaled(flags);
    }
    // The range of an 8-bit input is that of the pixels, unless each channel has its own.
    let has_pixel_range = matches!(ty.data_type(), DataType::U8 | DataType::I8);
    match port.normalization().map(Scaling::from) {
        Some(stated)
            if !has_pixel_range || (stated.differs_by_channel() && ty.quantization().is_some()) =>
        {
            scaled(&stated).context("the model's metadata, as --mean and --std, does not fit")
        }
        _ if has_pixel_range => {
            let lowest = if ty.data_type() == DataType::I8 { -128 } else { 0 };
            store::integers(ty, pixels.map(|pixel| pixel.round() as i64 + lowest))
        }
        _ => bail!(
            "the model does not say what values its pixels have as {}; give --mean and --std as in its training:\n{USUAL_FLAGS}",
            ty.data_type()
        ),
    }
}

/// The elements, from 0 to 65535. A picture that `is_deep` keeps more than 8 bits of them.
fn resized_levels(
    picture: DynamicImage,
    is_deep: bool,
    channels: usize,
    [width, height]: [u32; 2],
) -> Vec<u16> {
    let picture: DynamicImage = match (channels, is_deep) {
        (1, false) => picture.into_luma8().into(),
        (3, false) => picture.into_rgb8().into(),
        (_, false) => picture.into_rgba8().into(),
        (1, true) => picture.into_luma16().into(),
        (3, true) => picture.into_rgb16().into(),
        (_, true) => picture.into_rgba16().into(),
    };
    let resized = picture.resize_exact(width, height, FilterType::Triangle);
    match is_deep {
        true => bytemuck::pod_collect_to_vec(resized.as_bytes()),
        false => resized.as_bytes().iter().map(|&pixel| u16::from_ne_bytes([pixel; 2])).collect(),
    }
}

/// Floats go from 0 to 1. Others would be clamped, and lost.
fn check_range(picture: &DynamicImage) -> Result<()> {
    let floats = picture.as_flat_samples_f32().map(|flat| flat.samples).unwrap_or_default();
    // Filters overshoot a little.
    if let Some(value) = floats.iter().find(|&value| !(-0.01..=1.01).contains(value)) {
        bail!("it holds {value}, but a picture's floats go from 0 to 1; save it as a .npy file");
    }
    Ok(())
}

/// Whether most of what is visible has the colour of what is not, as black strokes on nothing do.
fn is_drawn_in_alpha(picture: &DynamicImage) -> bool {
    if !picture.has_alpha() {
        return false;
    }
    let pixels = || picture.pixels().map(|(_, _, Rgba([colour @ .., alpha]))| (alpha, colour));
    let (Some((least, background)), Some((most, _))) = (pixels().min(), pixels().max()) else {
        return false;
    };
    let visible = || pixels().filter(|&(alpha, _)| alpha > least.midpoint(most));
    let is_lost = |colour: &[u8; 3]| {
        colour.iter().zip(background).all(|(own, other)| own.abs_diff(other) <= SAME_COLOUR)
    };
    2 * visible().filter(|(_, colour)| is_lost(colour)).count() > visible().count()
}

pub fn layout(ty: &TensorType, open_axes: &[usize]) -> Result<Layout> {
    // The placeholder of an open height or width is 1, which must not pass for a grey channel.
    let mut shape = ty.shape().to_vec();
    let is_batch = |axis| axis == 0 && !matches!(ty.shape(), [_, _] | [_, _, 3 | 4]);
    open_axes.iter().filter(|&&axis| !is_batch(axis)).for_each(|&axis| shape[axis] = usize::MAX);
    let [height, width, channel] = match shape[..] {
        [1, (1..), (1..), 1 | 3 | 4] => [1, 2, 3],
        [1, 1 | 3 | 4, (1..), (1..)] => [2, 3, 1],
        [1, (2..), (2..)] => [1, 2, 3],
        [(2..), (2..), 1 | 3 | 4] | [(2..), (2..)] => [0, 1, 2],
        _ => {
            bail!("it is a picture, but the input is {ty}; expected [1, height, width, 1, 3 or 4]")
        }
    };
    Ok(Layout { height, width, channel })
}

fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    decode_upright(bytes).map_err(|error| {
        let cause = match error.downcast_ref() {
            Some(ImageError::Limits(_)) => "it takes over 512 MiB as pixels",
            Some(ImageError::Unsupported(_)) if image::guess_format(bytes).is_ok() => {
                "this kind of picture is not read; save it as PNG, or as a .npy file"
            }
            _ => "it is no valid PNG, JPEG, BMP, WebP, TIFF or PNM picture",
        };
        error.context(cause)
    })
}

fn decode_upright(bytes: &[u8]) -> Result<DynamicImage> {
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    if BIG_TIFF_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
        reader.set_format(ImageFormat::Tiff);
    }
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    ensure!(!(is_jpeg && is_cut_jpeg(bytes)), "it is cut short");
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// `image` paints what is missing grey. Its decoder tells if it is told to expect more data, and
/// unlike its strict mode, that still takes the flaws that viewers take.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let any_size = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(bytes), any_size.set_strict_mode(false));
    decoder.set_incremental_mode(true);
    decoder.decode().is_err_and(|error| error.is_recoverable_eof())
}
