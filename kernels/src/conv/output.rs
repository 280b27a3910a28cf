//! The output stages: what becomes of a tile of sums while it is still in registers.

use super::operands::check_len;
use super::{ConvError, FixedPoint, Requantize, Rescale};
use crate::room::try_reuse;
use crate::simd::{Simd, WIDEST, unroll};

/// Which [`Stage`] a layer has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Kind {
    #[default]
    Sums,
    Rescale,
    FixedPoint,
    Float,
}

/// The parameters of a stage. Each stage reads its own.
#[derive(Clone, Debug, Default)]
pub(super) struct Output {
    pub kind: Kind,
    /// The bits of each channel's scale or multiplier, and a spare vector.
    factors: Vec<u32>,
    zero_point: f32,
    clamp: [f32; 2],
    /// The lowest byte and the bits to flip, each four times over.
    raise: [u32; 2],
    left_shift: u32,
}

fn check_range(what: &'static str, value: f64, valid: bool) -> Result<(), ConvError> {
    if valid { Ok(()) } else { Err(ConvError::Range { what, value }) }
}

impl Output {
    pub fn floats(clamp: [f32; 2]) -> Result<Self, ConvError> {
        check_range("lowest output", clamp[0].into(), clamp[0] <= clamp[1])?;
        Ok(Self { kind: Kind::Float, clamp, ..Self::default() })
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
        self.raise = [low, codes.flip()].map(|byte| u32::from_ne_bytes([byte; 4]));
        Ok(())
    }

    fn fixed_point(&mut self, stage: &FixedPoint, channels: usize) -> Result<(), ConvError> {
        check_range("left shift", stage.left_shift.into(), stage.left_shift < 32)?;
        for &multiplier in stage.multipliers {
            check_range("multiplier", multiplier.into(), multiplier >= 0)?;
        }
        self.set_factors("multipliers", bytemuck::cast_slice(stage.multipliers), channels)?;
        (self.kind, self.left_shift) = (Kind::FixedPoint, stage.left_shift);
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
        let len = channels + WIDEST / 4;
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

/// A place in the output tensor: a row, which is a pixel, and a channel.
#[derive(Clone, Copy)]
pub(super) struct OutputCursor {
    pub start: *mut u8,
    /// The same place in a tensor to add, if there is one.
    pub residual: Option<*const u8>,
    /// The bytes from a row to the next.
    pub pitch: usize,
    pub channel: usize,
}

// SAFETY: a target is only an address. Writing there is unsafe, and tasks keep to their own parts.
unsafe impl Sync for OutputCursor {}

impl OutputCursor {
    /// The place some rows and channels further on, for elements of `size` bytes.
    #[inline(always)]
    pub fn offset(self, rows: usize, channels: usize, size: usize) -> Self {
        let bytes = rows * self.pitch + channels * size;
        Self {
            start: self.start.wrapping_add(bytes),
            residual: self.residual.map(|residual| residual.wrapping_add(bytes)),
            pitch: self.pitch,
            channel: self.channel + channels,
        }
    }
}

/// The part of a tile that is stored.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub rows: usize,
    /// Reaches into the tile's last vector.
    pub channels: usize,
}

/// An output stage, and the arithmetic that leads up to it.
pub(super) trait Stage {
    const FLOAT: bool = false;
    /// The bytes of an output element.
    const SIZE: usize;

    #[inline(always)]
    fn accumulate<S: Simd>(simd: S, sums: S::V, activations: S::V, weights: S::V) -> S::V {
        if Self::FLOAT {
            simd.mul_add(activations, weights, sums)
        } else {
            simd.dot(sums, activations, weights)
        }
    }

    /// # Safety
    /// The extent lies within the tile, and from `target` on within the layer's output, where
    /// nothing else uses it. `output` is that layer's, and of this stage's kind.
    unsafe fn store<S: Simd, const ROWS: usize, const VECTORS: usize>(
        simd: S,
        output: &Output,
        tile: [[S::V; VECTORS]; ROWS],
        target: OutputCursor,
        extent: Extent,
    );
}

/// Stores 32 bits for each sum: a float after the residual and the clamp, or an `i32` as it is.
pub(super) struct Words<const FLOAT: bool>;

impl<const FLOAT: bool> Stage for Words<FLOAT> {
    const FLOAT: bool = FLOAT;
    const SIZE: usize = 4;

    #[inline(always)]
    unsafe fn store<S: Simd, const ROWS: usize, const VECTORS: usize>(
        simd: S,
        output: &Output,
        mut tile: [[S::V; VECTORS]; ROWS],
        target: OutputCursor,
        extent: Extent,
    ) {
        let last = extent.channels - (VECTORS - 1) * S::LANES;
        let lanes = |vector: usize| if vector + 1 < VECTORS { S::LANES } else { last };
        if let Some(residual) = target.residual.filter(|_| FLOAT) {
            unroll!(row < ROWS => {
                let vectors = if row < extent.rows { VECTORS } else { 0 };
                for (vector, sums) in tile[row][..vectors].iter_mut().enumerate() {
                    let source = residual.wrapping_add(row * target.pitch + vector * S::BYTES);
                    // SAFETY: within the extent, and the residual has the output's shape.
                    *sums = simd.add_f32(*sums, unsafe { simd.load_lanes(source, lanes(vector)) });
                }
            });
        }
        let low = simd.splat(output.clamp[0].to_bits());
        let high = simd.splat(output.clamp[1].to_bits());
        unroll!(row < ROWS => {
            if row < extent.rows {
                for (vector, &sums) in tile[row].iter().enumerate() {
                    let clamped = simd.at_most(simd.at_least(sums, low), high);
                    let words = if FLOAT { clamped } else { sums };
                    let place = target.start.wrapping_add(row * target.pitch + vector * S::BYTES);
                    // SAFETY: within the extent.
                    unsafe { simd.store_part(place, words, [0, 1], 4 * lanes(vector)) };
                }
            }
        });
    }
}

/// Stores a byte for each sum, by [`FixedPoint`] or else by [`Rescale`].
pub(super) struct Bytes<const FIXED: bool>;

impl<const FIXED: bool> Stage for Bytes<FIXED> {
    const SIZE: usize = 1;

    #[inline(always)]
    unsafe fn store<S: Simd, const ROWS: usize, const VECTORS: usize>(
        simd: S,
        output: &Output,
        mut tile: [[S::V; VECTORS]; ROWS],
        target: OutputCursor,
        extent: Extent,
    ) {
        let mut factors = [simd.splat(0); VECTORS];
        for (vector, factors) in factors.iter_mut().enumerate() {
            let source = output.factors.as_ptr().wrapping_add(target.channel + vector * S::LANES);
            // SAFETY: the vector starts at one of the layer's channels, and a spare one follows.
            *factors = unsafe { simd.load(source.cast()) };
        }
        if FIXED && output.left_shift != 0 {
            unroll!(row < ROWS => {
                for sums in &mut tile[row] {
                    *sums = simd.shift_left(*sums, output.left_shift);
                }
            });
        }
        let zero_point = simd.splat(output.zero_point.to_bits());
        let highest = simd.splat(output.clamp[1].to_bits());
        let (low, flip) = (simd.splat(output.raise[0]), simd.splat(output.raise[1]));

        // Four vectors narrow to one, so a narrow tile does several rows at a time.
        let (parts, width) = (4 / VECTORS, VECTORS.next_power_of_two());
        let mut bytes = low;
        unroll!(row < ROWS => {
            if row.is_multiple_of(parts) {
                let mut codes = [bytes; 4];
                for (index, codes) in codes.iter_mut().enumerate() {
                    let vector = (index % width).min(VECTORS - 1);
                    let sums = tile[(row + index / width).min(ROWS - 1)][vector];
                    *codes = if FIXED {
                        simd.scale_i32(sums, factors[vector])
                    } else {
                        let real = simd.fused(simd.to_f32(sums), factors[vector], zero_point);
                        simd.to_i32(simd.at_most(real, highest))
                    };
                }
                bytes = simd.narrow(codes);
                if !FIXED {
                    bytes = simd.raise_bytes(bytes, low, flip);
                }
            }
            if row < extent.rows {
                let place = target.start.wrapping_add(row * target.pitch);
                // SAFETY: within the extent.
                unsafe { simd.store_part(place, bytes, [row % parts, parts], extent.channels) };
            }
        });
    }
}
