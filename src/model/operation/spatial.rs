//! Operations on the height and width of an NHWC image, without weights.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::{Activation, Element, Operand, OperandId, Operands, Sweep, Window, limits};

/// What a pool gives for each window. Padding is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum PoolKind {
    /// The mean.
    Average,
    /// The root of the mean square.
    L2,
    /// The largest value.
    Max,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pool {
    pub input: OperandId,
    pub kind: PoolKind,
    pub size: [usize; 2],
    /// Without dilation.
    pub window: Window,
    pub activation: Activation,
}

impl Pool {
    pub fn sweeps(&self, operands: &Operands) -> [Sweep; 2] {
        self.window.sweeps(operands[self.input].shape(), self.size)
    }
}

impl Signature for Pool {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        checks::arithmetic(input, result)?;
        let [batch, _, _, depth] = checks::sizes("input", input)?;
        require!(self.window.dilation == [1, 1], "a pool has no dilation");
        let [rows, columns] = self.window.validate(input.shape(), self.size)?;
        let reaches_input =
            |s: &Sweep| s.output == 0 || (s.input > 0 && s.before.max(s.after()) < s.taps);
        require!(
            reaches_input(&rows) && reaches_input(&columns),
            "a window of {:?} lies wholly in the padding",
            self.size
        );
        sampled_image(batch, [rows.output, columns.output], depth)
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        self.sweeps(operands).iter().map(|sweep| sweep.taps.min(sweep.input)).product()
    }
}

/// How a resize gets a value between pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum Interpolation {
    /// From the four pixels around it.
    Bilinear,
    /// From one pixel.
    Nearest,
}

/// Where output pixel `i` of a resize lies in the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum Sampling {
    /// At `i * in / out`.
    #[default]
    Asymmetric,
    /// At `i * (in - 1) / (out - 1)`.
    AlignCorners,
    /// At `(i + 0.5) * in / out - 0.5`.
    HalfPixel,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resize {
    pub input: OperandId,
    pub interpolation: Interpolation,
    pub sampling: Sampling,
    /// The output's height and width.
    pub size: [usize; 2],
}

impl Sampling {
    /// Input pixels per output pixel.
    fn ratio(self, input: usize, output: usize) -> f32 {
        match self {
            Self::AlignCorners if output > 1 => (input - 1) as f32 / (output - 1) as f32,
            Self::Asymmetric | Self::AlignCorners | Self::HalfPixel => input as f32 / output as f32,
        }
    }

    /// The input pixel that nearest-neighbour takes for output pixel `i`. Single precision, as in TFLite.
    pub(crate) fn nearest(self, i: usize, input: usize, output: usize) -> usize {
        let ratio = self.ratio(input, output);
        let position = match self {
            Self::Asymmetric => i as f32 * ratio,
            Self::AlignCorners => (i as f32 * ratio).round(),
            Self::HalfPixel => (i as f32 + 0.5) * ratio,
        };
        (position as usize).min(input - 1)
    }

    /// The two input pixels around output pixel `i`, and the weight of the second.
    pub(crate) fn bilinear(self, i: usize, input: usize, output: usize) -> (usize, usize, f32) {
        let ratio = self.ratio(input, output);
        let position = match self {
            Self::HalfPixel => ((i as f32 + 0.5) * ratio - 0.5).max(0.0),
            Self::Asymmetric | Self::AlignCorners => i as f32 * ratio,
        };
        let first = (position as usize).min(input - 1);
        (first, (first + 1).min(input - 1), position - first as f32)
    }
}

impl Signature for Resize {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let input = &operands[self.input];
        let [batch, height, width, depth] = moved_image(input, results)?;
        match self.interpolation {
            Interpolation::Bilinear => checks::arithmetic(input, &input.ty.element)?,
            Interpolation::Nearest => {}
        }
        require!(height > 0 && width > 0, "{} has no pixels to resize", label("input", input));
        require!(!self.size.contains(&0), "the size is {:?}; expected at least 1 by 1", self.size);
        sampled_image(batch, self.size, depth)
    }
}

/// Moves each square of `block` by `block` pixels into the depth of one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SpaceToDepth {
    pub input: OperandId,
    pub block: usize,
}

impl Signature for SpaceToDepth {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [batch, height, width, depth] = moved_image(&operands[self.input], results)?;
        let (block, area) = (self.block, block_area([self.block; 2])?);
        let (height, width) = (divided("height", height, block)?, divided("width", width, block)?);
        Ok(vec![vec![batch, height, width, depth.saturating_mul(area)]])
    }
}

/// The inverse of [`SpaceToDepth`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DepthToSpace {
    pub input: OperandId,
    pub block: usize,
}

impl Signature for DepthToSpace {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [batch, height, width, depth] = moved_image(&operands[self.input], results)?;
        let depth = divided("depth", depth, block_area([self.block; 2])?)?;
        Ok(vec![vec![
            batch,
            height.saturating_mul(self.block),
            width.saturating_mul(self.block),
            depth,
        ]])
    }
}

/// Pads with the value 0, then gives each position within a block a batch of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SpaceToBatch {
    pub input: OperandId,
    pub block: [usize; 2],
    /// `[[top, bottom], [left, right]]`.
    pub padding: [[usize; 2]; 2],
}

impl Signature for SpaceToBatch {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [batch, height, width, depth] = moved_image(&operands[self.input], results)?;
        let batch = batch.saturating_mul(block_area(self.block)?);
        let blocks = |axis: usize, name, size| {
            divided(
                name,
                self.padding[axis].into_iter().fold(size, usize::saturating_add),
                self.block[axis],
            )
        };
        Ok(vec![vec![
            batch,
            blocks(0, "padded height", height)?,
            blocks(1, "padded width", width)?,
            depth,
        ]])
    }
}

/// The inverse of [`SpaceToBatch`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BatchToSpace {
    pub input: OperandId,
    pub block: [usize; 2],
    /// `[[top, bottom], [left, right]]`.
    pub crops: [[usize; 2]; 2],
}

impl Signature for BatchToSpace {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [batch, height, width, depth] = moved_image(&operands[self.input], results)?;
        let batch = divided("batch", batch, block_area(self.block)?)?;
        let cropped = |axis: usize, size: usize| {
            let [before, after] = self.crops[axis];
            let rest =
                size.saturating_mul(self.block[axis]).checked_sub(before.saturating_add(after));
            rest.ok_or_else(|| format!("the crops {:?} are larger than the image", self.crops))
        };
        Ok(vec![vec![batch, cropped(0, height)?, cropped(1, width)?, depth]])
    }
}

/// The result of an operation whose kernel keeps a table entry for each row and column.
fn sampled_image(batch: usize, size: [usize; 2], depth: usize) -> Inferred {
    let most = limits::WINDOW.most as usize;
    require!(
        size[0].max(size[1]) <= most,
        "the output is {size:?}; expected sides of at most {most}"
    );
    Ok(vec![vec![batch, size[0], size[1], depth]])
}

fn moved_image(input: &Operand, results: &[Element]) -> Result<[usize; 4], String> {
    let [result] = checks::results(results)?;
    checks::same_element(input, result)?;
    checks::sizes("input", input)
}

fn block_area(block: [usize; 2]) -> Result<usize, String> {
    let (area, most) = (block[0].saturating_mul(block[1]), limits::WINDOW.most as usize);
    require!((1..=most).contains(&area), "the block is {block:?}; expected 1 to {most} pixels");
    Ok(area)
}

fn divided(name: &str, size: usize, divisor: usize) -> Result<usize, String> {
    require!(
        size.is_multiple_of(divisor),
        "the {name} is {size}; expected a multiple of {divisor}"
    );
    Ok(size / divisor)
}
