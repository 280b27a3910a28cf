//! The output stages: what becomes of a tile of sums while it is still in registers.

mod store;

pub(super) use store::{Extent, OutputCursor};

use super::operands::check_len;
use super::{ConvError, FixedPoint, Requantize, Rescale};
use crate::room::try_reuse;
use crate::simd::WIDEST;

/// Which stage a layer has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Kind {
    /// Stores the sums as they are.
    #[default]
    Sums,
    Rescale,
    FixedPoint,
    Float,
}

/// The parameters of a stage. Each stage reads its own.
#[derive(Clone, Debug, Default)]
pub(super) struct Output {
    kind: Kind,
    /// The bits of each channel's scale, multiplier or slope. They start again, for a vector of bytes
    /// that runs on into the next pixels.
    factors: Vec<u32>,
    zero_point: f32,
    clamp: [f32; 2],
    /// Whether saturating to a byte would not do for the clamp.
    needs_clamp: bool,
    /// The lowest byte and the bits to flip, each four times over.
    lowest: u32,
    flip: u32,
    left_shift: u32,
    /// Whether a multiplier is a quarter or more.
    is_steep: bool,
}

fn check_range(what: &'static str, value: f64, valid: bool) -> Result<(), ConvError> {
    if valid { Ok(()) } else { Err(ConvError::Range { what, value }) }
}

impl Output {
    pub fn floats(clamp: [f32; 2]) -> Result<Self, ConvError> {
        check_range("lowest output", clamp[0].into(), clamp[0] <= clamp[1])?;
        Ok(Self { kind: Kind::Float, clamp, ..Self::default() })
    }

    /// Has a stage of floats multiply what is negative by one slope, or by each channel's.
    pub fn set_slopes(&mut self, slopes: &[f32], channels: usize) -> Result<(), ConvError> {
        for &slope in slopes {
            check_range("slope", slope.into(), slope.is_finite())?;
        }
        self.set_factors("slopes", bytemuck::cast_slice(slopes), channels)
    }

    /// Becomes a stage that gives bytes, or else stays as it is. Only the first call allocates.
    pub fn requantize(&mut self, stage: &Requantize, channels: usize) -> Result<(), ConvError> {
        match stage {
            Requantize::Rescale(stage) => self.rescale(stage, channels),
            Requantize::FixedPoint(stage) => self.fixed_point(stage, channels),
        }
    }

    fn rescale(&mut self, stage: &Rescale, channels: usize) -> Result<(), ConvError> {
        for &scale in stage.scales {
            check_range("ratio of scales", scale.into(), scale.is_finite())?;
        }
        let codes = stage.output;
        let zero_point = codes.to_unsigned("output's zero point", codes.zero_point)?;
        let low = codes.to_unsigned("lowest output", stage.clamp[0])?;
        let high = codes.to_unsigned("highest output", stage.clamp[1])?;
        check_range("lowest output", stage.clamp[0].into(), low <= high)?;
        self.set_factors("scales", bytemuck::cast_slice(stage.scales), channels)?;
        (self.kind, self.zero_point) = (Kind::Rescale, zero_point.into());
        self.clamp = [low.into(), high.into()];
        // A smaller scale keeps every sum within the range of an `i32`.
        let may_overflow = stage.scales.iter().any(|scale| scale.abs() > 0.99);
        self.needs_clamp = may_overflow || [low, high] != [0, u8::MAX];
        [self.lowest, self.flip] = [low, codes.flip()].map(|byte| u32::from_ne_bytes([byte; 4]));
        Ok(())
    }

    fn fixed_point(&mut self, stage: &FixedPoint, channels: usize) -> Result<(), ConvError> {
        check_range("left shift", stage.left_shift.into(), stage.left_shift < 32)?;
        for &multiplier in stage.multipliers {
            check_range("multiplier", multiplier.into(), multiplier >= 0)?;
        }
        self.set_factors("multipliers", bytemuck::cast_slice(stage.multipliers), channels)?;
        (self.kind, self.left_shift) = (Kind::FixedPoint, stage.left_shift);
        self.is_steep = stage.multipliers.iter().any(|&multiplier| multiplier >= 1 << 29);
        Ok(())
    }

    fn set_factors(
        &mut self,
        what: &'static str,
        bits: &[u32],
        channels: usize,
    ) -> Result<(), ConvError> {
        if bits.len() != 1 {
            check_len(what, bits.len(), channels)?;
        }
        let len = channels + WIDEST;
        try_reuse(&mut self.factors, len)?;
        self.factors.extend(bits.iter().cycle().take(len));
        Ok(())
    }

    /// The bytes of an output element.
    pub fn size(&self) -> usize {
        match self.kind {
            Kind::Rescale | Kind::FixedPoint => 1,
            Kind::Sums | Kind::Float => 4,
        }
    }
}
