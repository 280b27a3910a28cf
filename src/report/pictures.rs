//! Inputs and masks as PNG files inside the page.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder, RgbaImage};

use crate::evaluate::Picture;
use crate::task::Mask;

/// For the classes of a mask.
pub const PALETTE: [[u8; 3]; 6] =
    [[230, 159, 0], [0, 158, 115], [204, 121, 167], [86, 180, 233], [240, 228, 66], [0, 114, 178]];
/// For the classes that the palette has no room for.
const GREY: [u8; 3] = [170; 3];
const WHITE: [u8; 4] = [255; 4];
/// Dims the picture behind a mask.
const SHADE: [u8; 4] = [0, 0, 0, 150];
const MASK_OPACITY: u8 = 170;
/// A mask with more pixels on a side is thinned out.
const LARGEST_SIDE: usize = 640;

pub fn of_input(picture: &Picture) -> String {
    data_url(&picture.rgb, [picture.width, picture.height], ExtendedColorType::Rgb8)
}

/// The background, which is class 0, is clear. Regions have outlines, to show without colour too.
pub fn of_mask(mask: &Mask, colour_of: impl Fn(u16) -> Option<[u8; 3]>) -> String {
    // In a coarse mask an outline would hide the regions.
    let has_outlines = mask.width >= 64;
    overlay(mask, |pixel| {
        let class = mask.classes[pixel];
        let left = pixel.checked_sub(1).filter(|_| !pixel.is_multiple_of(mask.width));
        let mut neighbours = left.into_iter().chain(pixel.checked_sub(mask.width));
        let [red, green, blue] = colour_of(class).unwrap_or(GREY);
        match has_outlines && neighbours.any(|other| mask.classes[other] != class) {
            true => WHITE,
            false => [red, green, blue, if class == 0 { 0 } else { MASK_OPACITY }],
        }
    })
}

pub fn of_difference([a, b]: [&Mask; 2]) -> String {
    overlay(a, |pixel| if a.classes[pixel] == b.classes[pixel] { SHADE } else { WHITE })
}

fn overlay(mask: &Mask, colour_of_pixel: impl Fn(usize) -> [u8; 4]) -> String {
    let step = mask.width.max(mask.height).div_ceil(LARGEST_SIDE);
    let [width, height] = [mask.width, mask.height].map(|side| side.div_ceil(step) as u32);
    let pixel =
        |x: u32, y: u32| colour_of_pixel((y as usize * mask.width + x as usize) * step).into();
    data_url(&RgbaImage::from_fn(width, height, pixel), [width, height], ExtendedColorType::Rgba8)
}

fn data_url(pixels: &[u8], [width, height]: [u32; 2], colours: ExtendedColorType) -> String {
    let mut png = Vec::new();
    // It fails only for a picture with no pixels, which then shows as nothing.
    let _ = PngEncoder::new(&mut png).write_image(pixels, width, height, colours);
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png))
}
