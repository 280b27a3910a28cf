//! Turns a list of random numbers into choices. A smaller number gives a simpler choice, so
//! shrinking the numbers shrinks the model.

use std::ops::RangeInclusive;

pub struct Dice<'a>(std::slice::Iter<'a, u16>);

impl<'a> Dice<'a> {
    pub fn new(numbers: &'a [u16]) -> Self {
        Self(numbers.iter())
    }

    pub fn range(&mut self, range: RangeInclusive<usize>) -> usize {
        let number = usize::from(self.0.next().copied().unwrap_or(0));
        range.start() + ((number * (range.end() - range.start() + 1)) >> 16)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.range(0..=choices.len() - 1)]
    }

    /// True once in `times`.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.range(1..=times) == times
    }

    /// From `first` to `last`, evenly on a logarithmic scale.
    pub fn factor(&mut self, first: f32, last: f32) -> f32 {
        first * (last / first).powf(self.range(0..=255) as f32 / 255.0)
    }

    /// Mostly at or near the edges of the DSP's blocks of 32.
    pub fn depth(&mut self) -> usize {
        match self.range(0..=3) {
            0 => self.range(1..=4),
            1 => self.range(5..=40),
            _ => self.pick(&[8, 16, 24, 31, 32, 33, 48, 64, 65, 96]),
        }
    }

    /// A source for bulk data, which is not worth shrinking.
    pub fn rng(&mut self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.range(0..=0xFFFF) as u64)
    }
}
