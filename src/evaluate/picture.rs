//! Turns an input back into a small picture.

use image::{DynamicImage, RgbImage};

use super::Picture;
use crate::data::input::{picture_layout, reshaped};
use crate::model::values::stored_numbers;
use crate::{DataType, Tensor};

/// The pixels on the longer side, at most.
const LARGEST: u32 = 256;

/// One `item` of the batch, if the input has the shape of pictures.
pub(super) fn of(input: &Tensor, item: usize) -> Option<Picture> {
    let (ty, mut shape) = (input.ty(), input.ty().shape().to_vec());
    let items = if shape.len() == 4 { std::mem::replace(&mut shape[0], 1) } else { 1 };
    let layout = picture_layout(&reshaped(ty, &shape), &[]).ok()?;
    let numbers = stored_numbers(ty.data_type(), input.as_ref());
    let numbers = numbers.chunks((numbers.len() / items.max(1)).max(1)).nth(item)?;
    let finite = || numbers.iter().copied().filter(|number| number.is_finite());
    let (darkest, brightest) = match ty.data_type().codes() {
        Some(codes) if matches!(ty.data_type(), DataType::U8 | DataType::I8) => {
            (f64::from(*codes.start()), f64::from(*codes.end()))
        }
        _ => (finite().reduce(f64::min)?, finite().reduce(f64::max)?),
    };
    let step = |axis: usize| shape.iter().skip(axis + 1).product::<usize>();
    let channels = shape.get(layout.channel).copied().unwrap_or(1);
    let (width, height) = (shape[layout.width] as u32, shape[layout.height] as u32);
    let pixel = |x: u32, y: u32| {
        let first = y as usize * step(layout.height) + x as usize * step(layout.width);
        let number = |channel: usize| numbers[first + channel % channels * step(layout.channel)];
        let level = |channel| 255.0 * (number(channel) - darkest) / (brightest - darkest);
        [0, 1, 2].map(|channel| level(channel).round() as u8).into()
    };
    let mut picture = DynamicImage::from(RgbImage::from_fn(width, height, pixel));
    if width.max(height) > LARGEST {
        picture = picture.thumbnail(LARGEST, LARGEST);
    }
    Some(Picture { width: picture.width(), height: picture.height(), rgb: picture.into_bytes() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Quantization, TensorType};

    #[test]
    fn each_layout_and_type_gives_its_pixels() {
        let codes = TensorType::i8([2, 1, 2, 3], Quantization::new(1.0, 0));
        let batch = Tensor::new(codes, &[0_i8, 0, 0, 0, 0, 0, -128, 127, 127, 127, -128, -128]);
        let planes = [-1_f32, 1.0, 1.0, -1.0, 1.0, -1.0];
        let planes = Tensor::new(TensorType::f32([1, 3, 1, 2]), &planes);
        for (input, item) in [(batch, 1), (planes, 0)] {
            let Picture { width, height, rgb } = of(&input.unwrap(), item).unwrap();
            assert_eq!((width, height, rgb), (2, 1, vec![0, 255, 255, 255, 0, 0]));
        }
        let large = of(&Tensor::zeros(TensorType::f32([1, 300, 600, 1])).unwrap(), 0).unwrap();
        assert_eq!((large.width, large.height), (256, 128));
        assert!(of(&Tensor::zeros(TensorType::f32([1, 640])).unwrap(), 0).is_none());
    }
}
