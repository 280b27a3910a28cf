//! How values are stored, and the loops that read them into floats and round them back.

use super::{BLOCK, Block, Engine, LEAST, ROUNDER, elements, elements_mut, larger, map, smaller};
use crate::isa::Isa;

/// The type of a stored element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Floats, which have no scale or zero point.
    F32,
    /// Signed codes of 32 bits.
    I32,
    /// Signed codes of 16 bits.
    I16,
    /// Unsigned codes of 16 bits.
    U16,
    /// Signed codes of 8 bits.
    I8,
    /// Unsigned codes of 8 bits.
    U8,
}

/// What a tensor's bytes mean: `value = scale * (code - zero_point)`.
///
/// A value is written as the nearest code within the clamp. Ties go away from the zero point, and
/// NaN counts as 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    /// The type of an element.
    pub storage: Storage,
    /// The size of a step.
    pub scale: f32,
    /// The code of the value 0.
    pub zero_point: i32,
    /// The lowest and the highest value that is written. They may be infinite.
    pub clamp: [f32; 2],
}

impl Format {
    /// Floats, written as they are.
    pub const FLOAT: Self = Self::new(Storage::F32, 1.0, 0);

    /// A format whose only clamp is the range of its storage.
    pub const fn new(storage: Storage, scale: f32, zero_point: i32) -> Self {
        Self { storage, scale, zero_point, clamp: [f32::NEG_INFINITY, f32::INFINITY] }
    }

    /// The same codes, counted in steps. These are whole numbers, so their sums are exact.
    #[must_use]
    pub fn in_steps(self) -> Self {
        Self { scale: 1.0, clamp: self.clamp.map(|bound| bound / self.scale), ..self }
    }

    /// Bytes per element.
    pub fn size(self) -> usize {
        match self.storage {
            Storage::F32 | Storage::I32 => 4,
            Storage::I16 | Storage::U16 => 2,
            Storage::I8 | Storage::U8 => 1,
        }
    }

    /// What to flip in each code of up to 16 bits to make it unsigned, and the format of such codes.
    pub(super) fn unsigned(self) -> (u32, Self) {
        let (flip, storage) = match self.storage {
            Storage::I8 => (0x80, Storage::U8),
            Storage::I16 => (0x8000, Storage::U16),
            Storage::U8 | Storage::U16 | Storage::I32 | Storage::F32 => (0, self.storage),
        };
        (flip, Self { storage, zero_point: self.zero_point + flip as i32, ..self })
    }

    /// The steps of a value of 1.
    fn factor(self) -> f32 {
        (1.0 / self.scale).clamp(f32::MIN_POSITIVE, f32::MAX)
    }

    /// For codes of up to 16 bits.
    pub(super) fn rounding(self) -> Rounding {
        let (factor, zero) = (self.factor(), self.zero_point);
        let [least, most] = match self.storage {
            Storage::U8 => [0, 255],
            Storage::I8 => [-128, 127],
            Storage::U16 => [0, 65535],
            Storage::I16 | Storage::I32 | Storage::F32 => [-32768, 32767],
        }
        .map(|code: i32| code.wrapping_sub(zero) as f32);
        Rounding {
            // The addition would round a tie to even; one more unit in the factor moves it outwards.
            factor: factor.next_up().min(f32::MAX),
            steps: self.clamp.map(|bound| (bound * factor).max(least).min(most)),
            rounder: ROUNDER + zero as f32,
        }
    }

    /// Rounds `values` into `bytes`.
    pub(super) fn store(self, isa: Isa, values: &[f32], bytes: &mut [u8]) {
        let ([low, high], factor, zero) = (self.clamp, self.factor(), self.zero_point);
        let rounding = self.rounding();
        let code = move |value: f32| rounding.bits(if value.is_nan() { 0.0 } else { value });
        isa.vectorize(
            #[inline(always)]
            move || match self.storage {
                Storage::U8 | Storage::I8 => map(values, bytes, move |value| code(value) as u8),
                Storage::U16 | Storage::I16 => {
                    map(values, elements_mut(bytes), move |value| code(value) as u16);
                }
                Storage::I32 => map(values, elements_mut(bytes), move |value| {
                    let steps = smaller(larger(value, low), high) * factor;
                    (steps.round() as i32).saturating_add(zero)
                }),
                Storage::F32 => {
                    map(values, elements_mut(bytes), move |value| {
                        smaller(larger(value, low), high)
                    });
                }
            },
        );
    }

    /// Lets `compute` write the values of `bytes`: in place if they are plain floats, else by way
    /// of `buffer`.
    #[inline(always)]
    pub(super) fn write(
        self,
        isa: Isa,
        bytes: &mut [u8],
        buffer: &mut [f32],
        compute: impl FnOnce(&mut [f32]),
    ) {
        let (in_place, buffer) = (self == Self::FLOAT, &mut buffer[..bytes.len() / self.size()]);
        compute(if in_place { elements_mut(bytes) } else { buffer });
        if !in_place {
            self.store(isa, buffer, bytes);
        }
    }
}

/// How values become codes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rounding {
    factor: f32,
    /// The fewest and the most.
    steps: [f32; 2],
    rounder: f32,
}

impl Rounding {
    /// The bits of [`ROUNDER`] plus the code of `value`, which is a number.
    #[inline(always)]
    pub(super) fn bits(self, value: f32) -> u32 {
        let steps = smaller(larger(value * self.factor, self.steps[0]), self.steps[1]);
        (steps + self.rounder).to_bits()
    }
}

/// A tensor to read.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a>(pub &'a [u8], pub Format);

impl<'a> Source<'a> {
    pub(super) fn len(self) -> usize {
        self.0.len() / self.1.size()
    }

    /// As many values as `buffer` holds, from element `start` on. Floats are not copied.
    #[inline]
    pub(super) fn read<'b>(self, isa: Isa, start: usize, buffer: &'b mut [f32]) -> &'b [f32]
    where
        'a: 'b,
    {
        if self.1.storage == Storage::F32 {
            return &elements(self.0)[start..][..buffer.len()];
        }
        self.load(isa, start, buffer);
        buffer
    }

    /// Fills `buffer` with the values from element `start` on.
    pub fn load(self, isa: Isa, start: usize, buffer: &mut [f32]) {
        let Self(bytes, format @ Format { scale, zero_point, .. }) = self;
        let bytes = &bytes[start * format.size()..][..buffer.len() * format.size()];
        let value = move |code: i32| code.wrapping_sub(zero_point) as f32 * scale;
        isa.vectorize(
            #[inline(always)]
            move || match format.storage {
                Storage::F32 => buffer.copy_from_slice(elements(bytes)),
                Storage::I32 => map(elements(bytes), buffer, move |code: i32| {
                    (i64::from(code) - i64::from(zero_point)) as f32 * scale
                }),
                Storage::I16 => map(elements(bytes), buffer, move |code: i16| value(code.into())),
                Storage::U16 => map(elements(bytes), buffer, move |code: u16| value(code.into())),
                Storage::I8 => map(elements(bytes), buffer, move |code: i8| value(code.into())),
                Storage::U8 => map(bytes, buffer, move |code| value(code.into())),
            },
        );
    }
}

/// A tensor to write.
#[derive(Debug)]
pub struct Destination<'a>(pub &'a mut [u8], pub Format);

/// The type of a tensor of plain integers. Their arithmetic has 64 bits and wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integers {
    /// 32 bits.
    I32,
    /// 64 bits.
    I64,
}

impl Integers {
    pub(super) fn size(self) -> usize {
        match self {
            Self::I32 => size_of::<i32>(),
            Self::I64 => size_of::<i64>(),
        }
    }

    /// Fills `buffer` with the numbers from element `start` on.
    pub(super) fn load(self, bytes: &[u8], start: usize, buffer: &mut [i64]) {
        match self {
            Self::I32 => map(&elements::<i32>(bytes)[start..], buffer, i64::from),
            Self::I64 => map(&elements(bytes)[start..], buffer, |number| number),
        }
    }

    pub(super) fn store(self, numbers: &[i64], bytes: &mut [u8]) {
        match self {
            Self::I32 => map(numbers, elements_mut(bytes), |number| number as i32),
            Self::I64 => map(numbers, elements_mut(bytes), |number| number),
        }
    }
}

impl Engine {
    /// Stores the same values in another format.
    pub fn convert(&self, source: Source, Destination(output, format): Destination) {
        let size = format.size();
        self.pool.split(output, BLOCK * size, LEAST * size, &|offset, part| {
            if format == Format::FLOAT {
                return source.load(self.isa, offset / size, elements_mut(part));
            }
            if source.1.storage == Storage::F32 {
                return format.store(self.isa, &elements(source.0)[offset / size..], part);
            }
            let mut block = Block::new();
            let buffer = block.up_to(part.len() / size);
            for (index, bytes) in part.chunks_mut(BLOCK * size).enumerate() {
                let (start, len) = (offset / size + index * BLOCK, bytes.len() / size);
                format.store(self.isa, source.read(self.isa, start, &mut buffer[..len]), bytes);
            }
        });
    }
}
