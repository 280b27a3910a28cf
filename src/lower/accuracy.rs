//! How far a recipe's results can be from the exact ones.

/// A bound on a recipe's error. No result can be defined without one.
///
/// It counts steps of the result: codes, or for floats ten-thousandths of the largest magnitude.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accuracy {
    pub steps: u32,
    /// The cause, for a user whose operation is declined for it.
    pub because: &'static str,
}

impl Accuracy {
    /// The stored numbers are only moved, picked or looked up.
    pub const EXACT: Self = Self::within(0, "it is exact");
    /// A result can be rounded the other way.
    pub const ROUNDING: Self = Self::within(1, "its result is rounded");

    pub const fn within(steps: u32, because: &'static str) -> Self {
        Self { steps, because }
    }
}
