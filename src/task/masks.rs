//! Segmentation.

use std::fmt;

use super::origin::{Origin, Origins};
use super::{Evidence, first_largest};

/// A mask is at most this many times smaller than its picture, on each side.
const MOST_REDUCTION: usize = 16;

/// A class for each pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    /// In pixels.
    pub width: usize,
    /// Likewise.
    pub height: usize,
    /// Row after row. Class 0 is the background, which a pixel without a valid score has too.
    pub classes: Vec<u16>,
}

#[derive(Clone, Debug)]
pub(super) struct Segmenter {
    pub output: usize,
    pub classes: usize,
    height: usize,
    width: usize,
    channels: usize,
    has_channels_first: bool,
    form: Form,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    Indexes,
    Scores,
    /// One channel, whose pixels above this are of class 1.
    Above(f64),
}

impl Segmenter {
    pub fn find(origins: &Origins, evidence: Evidence) -> Option<Self> {
        let mut maps = origins.outputs().filter_map(|(output, _)| Self::at(origins, output));
        match evidence {
            Evidence::Operations => maps.find(|map| map.is_likely(origins)),
            Evidence::ShapesAlone => maps.min_by_key(|map| usize::MAX - map.height * map.width),
        }
    }

    /// The output as a mask, if it has such a shape.
    fn at(origins: &Origins, output: usize) -> Option<Self> {
        let layouts = match *origins.body.outputs[output].ty.shape() {
            [height, width] | [_, height, width] => vec![([height, width, 1], false)],
            [_, a, b, c] => vec![([a, b, c], false), ([b, c, a], true)],
            _ => return None,
        };
        let layouts = layouts.into_iter().filter(|([height, width, _], _)| *height.min(width) > 1);
        let ([height, width, channels], has_channels_first) =
            layouts.min_by_key(|&([height, width, channels], _)| {
                (!fits_picture(origins, height, width), channels)
            })?;
        let (form, classes) = match (origins.of(output, 0), channels) {
            (Origin::BestOf(classes), 1) => (Form::Indexes, classes),
            (Origin::Index, 1) => (Form::Indexes, usize::from(u16::MAX)),
            (Origin::Product, 1) => (Form::Above(0.0), 2),
            (_, 1) => (Form::Above(0.5), 2),
            _ => (Form::Scores, channels),
        };
        let map = Self { output, classes, height, width, channels, has_channels_first, form };
        u16::try_from(classes).is_ok().then_some(map)
    }

    /// Pictures, depths and the heat maps of key points have such shapes too.
    fn is_likely(&self, origins: &Origins) -> bool {
        let Some([.., colours]) = origins.picture() else { return false };
        let is_alone = origins.body.outputs.len() == 1;
        fits_picture(origins, self.height, self.width)
            && match origins.of(self.output, 0) {
                Origin::BestOf(_) | Origin::Softmax => true,
                Origin::Logistic => is_alone && self.channels == 1 && colours > 1,
                Origin::Product => is_alone && self.channels > 1 && self.channels != colours,
                Origin::Index | Origin::Picked | Origin::Other => false,
            }
    }

    pub fn masks(&self, outputs: &[Vec<f64>]) -> impl Iterator<Item = Mask> {
        let Self { height, width, channels, .. } = *self;
        let pixels = height * width;
        let (pixel_step, channel_step) =
            if self.has_channels_first { (1, pixels) } else { (channels, 1) };
        outputs[self.output].chunks(pixels * channels).map(move |values| {
            let class = |pixel: usize| match self.form {
                Form::Indexes => values[pixel] as u16,
                Form::Above(threshold) => u16::from(values[pixel] > threshold),
                Form::Scores => {
                    let scores = values[pixel * pixel_step..].iter().step_by(channel_step);
                    first_largest(scores.take(channels).copied()).map_or(0, |(at, _)| at as u16)
                }
            };
            Mask { width, height, classes: (0..pixels).map(class).collect() }
        })
    }
}

/// Whether a map of this size has the proportions of the input, but for rounding.
fn fits_picture(origins: &Origins, height: usize, width: usize) -> bool {
    origins.picture().is_some_and(|[rows, columns, _]| {
        let [height, width, rows, columns] = [height, width, rows, columns].map(|it| it as f64);
        (height * columns - width * rows).abs() < rows.max(columns)
            && height * MOST_REDUCTION as f64 >= rows
    })
}

impl fmt::Display for Segmenter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { output, classes, height, width, .. } = self;
        write!(f, "output {output} has, for each of {width} x {height} pixels, ")?;
        match self.form {
            Form::Indexes => f.write_str("a class"),
            Form::Scores => write!(f, "the scores of {classes} classes"),
            Form::Above(threshold) => write!(f, "a score that is foreground above {threshold}"),
        }
    }
}
