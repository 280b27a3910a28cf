//! Pictures: turned upright, stretched to the input's size, and scaled to its type.

use std::io::Cursor;

use anyhow::{Context, Result, bail};
use hexbridge::{DataType, Port, Tensor, TensorType};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Limits};

use super::{Scaling, reshaped, store};

/// The axes of an input that takes a picture.
struct Layout {
    height: usize,
    width: usize,
    /// A grey input may have no such axis; then this is its rank.
    channel: usize,
}

pub fn read(bytes: &[u8], port: &Port, scaling: &Scaling) -> Result<Tensor> {
    let (layout, mut shape) = (layout(port.ty())?, port.ty().shape().to_vec());
    let picture = decode(bytes).context("it is no valid PNG, JPEG or BMP picture")?;
    for (axis, size) in [(layout.height, picture.height()), (layout.width, picture.width())] {
        if port.open_axes().contains(&axis) {
            shape[axis] = size as usize;
        }
    }
    let channels = shape.get(layout.channel).copied().unwrap_or(1);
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
    if scaling.is_given() {
        let mut values: Vec<_> = pixels.map(f64::from).collect();
        scaling.apply(&mut values, &shape, layout.channel)?;
        return store::values(ty, &values);
    }
    #[expect(clippy::wildcard_enum_match_arm, reason = "any other type is refused by name")]
    match ty.data_type() {
        DataType::U8 => store::integers(ty, pixels.map(i64::from)),
        DataType::I8 => store::integers(ty, pixels.map(|pixel| i64::from(pixel) - 128)),
        DataType::F32 | DataType::F16 => {
            store::floats(ty, pixels.map(|pixel| f64::from(pixel) / 127.5 - 1.0))
        }
        _ => bail!("there is no usual way to store pixels as {ty}; give --mean and --std"),
    }
}

fn layout(ty: &TensorType) -> Result<Layout> {
    let [height, width, channel] = match ty.shape() {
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

fn decode(bytes: &[u8]) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}
