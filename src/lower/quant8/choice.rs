//! Which of several right recipes costs the DSP least.

use hexbridge_graph::Shape;

use super::RoundingError;

/// A way to compute something, with thousands of instruction packets on a 28x28x64 tensor between
/// two convolutions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer<Recipe> {
    pub recipe: Recipe,
    pub cost: u32,
    pub error: RoundingError,
}

pub(super) mod cost {
    pub const GLOBAL_AVERAGE: u32 = 3;
    pub const ADD: u32 = 4;
    pub const CURVE: u32 = 8;
    pub const PRELU: u32 = 8;
    pub const SQUARE_ROOT: u32 = 13;
    pub const QUANTIZED_PRELU: u32 = 14;
    pub const REDUCTION: u32 = 14;
    pub const WIDE_ARITHMETIC: u32 = 28;
    pub const L2_NORMALIZE: u32 = 36;
    pub const LOOKUP: u32 = 165;
    pub const SCALAR_L2_NORMALIZE: u32 = 2000;
}

/// The cheapest offer that stays within one step, or else the most accurate.
pub(super) fn best<Recipe>(
    fallback: Offer<Recipe>,
    others: impl IntoIterator<Item = Offer<Recipe>>,
) -> Offer<Recipe> {
    let rank = |offer: &Offer<Recipe>| (offer.error.0.max(1.0), offer.cost);
    others
        .into_iter()
        .fold(fallback, |best, offer| if rank(&offer) < rank(&best) { offer } else { best })
}

/// Whether to repeat pixels by copies of the channels, rather than by two gathers.
pub(super) fn repeats_through_depth([_, height, width, depth]: Shape, factor: usize) -> bool {
    factor <= 4 && height > 1 && width > 1 && depth.is_multiple_of(32)
}

/// Whether an image is worth keeping in slices of 32 channels, which are padded.
pub(super) fn fills_slices([.., depth]: Shape) -> bool {
    depth >= 8
}

/// The most times as many pixels as its input or output that a resize makes on its way.
pub(super) const OVERSAMPLING: usize = 32;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accuracy_comes_first_and_then_cost() {
        let offer = |recipe, cost, error| Offer { recipe, cost, error: RoundingError(error) };
        assert_eq!(best(offer(0, 9, 0.0), [offer(1, 5, 0.9), offer(2, 1, 1.1)]).recipe, 1);
        assert_eq!(best(offer(0, 9, 2.0), [offer(1, 5, 3.0)]).recipe, 0);
    }
}
