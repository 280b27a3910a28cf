//! How far a recipe's results can be from the exact ones.

/// The most steps by which an 8-bit result may be off. A strict target allows one.
pub(super) const CEILING: u32 = 2;

/// A bound on a recipe's error. No result can be defined without one.
///
/// It counts steps of the result: codes, or for floats ten-thousandths of the largest magnitude.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accuracy {
    pub steps: u32,
    /// The cause, for a user whose operation is declined for it.
    pub because: &'static str,
    /// Whether [`CEILING`] binds it. Floats and the state of LSTMs have finer steps, and limits of their own.
    pub has_ceiling: bool,
}

impl Accuracy {
    /// The stored numbers are only moved or picked.
    pub const EXACT: Self = Self::within(0, "it is exact");
    /// A result can be rounded the other way.
    pub const ROUNDING: Self = Self::within(1, "its result is rounded");

    pub const fn within(steps: u32, because: &'static str) -> Self {
        Self { steps, because, has_ceiling: true }
    }

    pub const fn without_ceiling(self) -> Self {
        Self { has_ceiling: false, ..self }
    }
}
