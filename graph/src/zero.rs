//! The runtime's ways to move the ends of a range until zero falls on an 8-bit code.

use crate::range::Range;

/// Zero counts as being on a code if it is within this part of a step.
const TOLERANCE: f32 = 1.0 / 16384.0;

fn is_whole(position: f32) -> bool {
    let fraction = position - position.floor();
    !(fraction > TOLERANCE && fraction < 1.0 - TOLERANCE)
}

impl Range {
    /// Moves one end outwards, whichever has less far to go.
    pub fn zero_adjusted(self) -> Self {
        if self.span() < 1e-6 { self } else { self.zero_adjusted_keeping([false; 2]) }
    }

    /// Like [`Self::zero_adjusted`], but keeps the ends, `[min, max]`, that a graph has given.
    /// If it gave both, they move by as little as they can, inwards too.
    #[doc(hidden)]
    pub fn zero_adjusted_keeping(self, kept: [bool; 2]) -> Self {
        let position = -255.0 * self.min / self.span();
        if self.span() <= 0.0 || is_whole(position) {
            return self;
        }
        let (below, nearest) = (position.floor(), position.round());
        let (lowering, raising) = self.costs(position);
        let by_max = |code: f32| Self::new(self.min, self.min - 255.0 * self.min / code);
        match kept {
            [false, false] if below >= 1.0 && (below >= 254.0 || lowering >= raising) => {
                by_max(below)
            }
            [true, false] if below >= 1.0 && (position >= 192.25 || lowering * 8.0 > raising) => {
                by_max(below)
            }
            [false, true] if position >= 63.75 && (below >= 254.0 || lowering > raising * 8.0) => {
                by_max(nearest)
            }
            [false, _] => self.by_min(below + 1.0),
            [true, true] if position >= 192.25 => by_max(nearest),
            [true, true] if position > 63.75 => {
                let shift = (position - nearest) * self.span() * (1.0 / 255.0);
                Self::new(self.min + shift, self.max + shift)
            }
            [true, _] => self.by_min(nearest),
        }
    }

    /// What requantizing nodes do: extends the range to zero, and then adjusts it as
    /// [`Self::zero_adjusted`] does, with other roundings. Also returns their codes per unit.
    #[doc(hidden)]
    pub fn for_requantizing(self) -> (Self, f32) {
        let range = self.union(Self::default());
        let scale = 255.0 / range.span().max(1e-18);
        let position = -range.min * scale;
        if is_whole(position) {
            return (range, scale);
        }
        let (below, (lowering, raising)) = (position.floor(), range.costs(position));
        if below > 0.0 && (below > 253.0 || lowering >= raising) {
            let span = -255.0 * range.min / below;
            return (Self::new(range.min, range.min + span), 255.0 / span);
        }
        let range = range.by_min(below + 1.0);
        (range, 255.0 / range.span())
    }

    /// In proportion, how far the minimum would have to fall, and the maximum to rise.
    fn costs(self, position: f32) -> (f32, f32) {
        let fraction = position - position.floor();
        ((fraction - 1.0) * self.min, fraction * self.max)
    }

    fn by_min(self, code: f32) -> Self {
        Self::new(self.max * code / (code - 255.0), self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_moves_its_own_ends() {
        let near = |got: Range, min: f32, max: f32| {
            assert!((got.min - min).abs() < 1e-4 && (got.max - max).abs() < 1e-4, "{got}");
        };
        near(Range::new(-1.0, 1.0).zero_adjusted(), -1.0, 128.0 / 127.0);
        near(Range::new(-1.0, 1.0).for_requantizing().0, -1.0, 128.0 / 127.0);
        near(Range::new(1.0, 2.0).for_requantizing().0, 0.0, 2.0);
        near(Range::new(-1.0, 1.0).zero_adjusted_keeping([true; 2]), -1.00392, 0.99608);
        near(Range::new(-1.03, 7.7).zero_adjusted_keeping([true; 2]), -1.02667, 7.7);
        near(Range::new(-1.3, 10.6).zero_adjusted_keeping([true, false]), -1.3075, 10.6);
    }

    #[test]
    fn a_range_from_a_step_stays() {
        for step in [1e-6, 0.007_843_1, 0.3, 17.0] {
            for range in (0..=255).map(|zero| Range::from_step(step, zero)) {
                assert_eq!(range.zero_adjusted(), range);
                assert_eq!(range.for_requantizing().0, range);
            }
        }
    }
}
