//! Pictures: turned upright, stretched to the input's size, and scaled to its type.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, GenericImageView, ImageDecoder, ImageFormat, ImageReader, Limits, Rgba};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::scaling::USUAL_FLAGS;
use super::{Scaling, Wanted, reshaped, store};
use crate::{DataType, Tensor, TensorType};

/// The levels by which colours may differ and look the same.
const SAME_COLOUR: u8 = 2;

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
    let picture = decode(bytes).context("it is no valid PNG, JPEG or BMP picture")?;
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
    let picture: DynamicImage = match channels {
        1 => picture.into_luma8().into(),
        3 => picture.into_rgb8().into(),
        _ => picture.into_rgba8().into(),
    };
    let (width, height) = (shape[layout.width] as u32, shape[layout.height] as u32);
    let mut pixels = picture.resize_exact(width, height, FilterType::Triangle).into_bytes();
    if layout.channel < layout.height {
        let plane = |channel| pixels.iter().skip(channel).step_by(channels).copied();
        pixels = (0..channels).flat_map(plane).collect();
    }
    let (ty, pixels) = (reshaped(port.ty(), &shape), pixels.into_iter());
    let scaled = |scaling: &Scaling| {
        let mut values: Vec<_> = pixels.clone().map(f64::from).collect();
        scaling.apply(&mut values, &shape, layout.channel)?;
        store::values(ty.clone(), &values)
    };
    if flags.is_given() {
        flags.check_for_whole_pixels()?;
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
            store::integers(ty, pixels.map(|pixel| i64::from(pixel) + lowest))
        }
        _ => bail!(
            "the model does not say what values its pixels have as {}; give --mean and --std as in its training:\n{USUAL_FLAGS}",
            ty.data_type()
        ),
    }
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
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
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
