//! Accuracy comes before cost: which of several recipes may be offered at all.

use super::RoundingError;
use crate::lower::Builder;

/// A way to compute something, and how far off it can be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Way<Recipe> {
    pub recipe: Recipe,
    pub error: RoundingError,
}

/// Those that stay within one step, or else the most accurate, in their order.
fn accurate<Recipe>(ways: impl IntoIterator<Item = Way<Recipe>>) -> Vec<Way<Recipe>> {
    let mut ways = Vec::from_iter(ways);
    let rank =
        |way: &Way<Recipe>| if way.error.0.is_nan() { f32::MAX } else { way.error.0.max(1.0) };
    let least = ways.iter().map(rank).fold(f32::INFINITY, f32::min);
    ways.retain(|way| rank(way) == least);
    ways
}

/// The first of the accurate `ways`, for a list in which each is cheaper than the next at any size.
pub(super) fn first_accurate<Recipe>(ways: impl IntoIterator<Item = Way<Recipe>>) -> Way<Recipe> {
    accurate(ways).swap_remove(0)
}

/// Offers each of the accurate `ways`.
pub(super) fn offer_accurate<Recipe>(
    b: &mut Builder,
    name: &'static str,
    ways: impl IntoIterator<Item = Way<Recipe>>,
) -> Way<Recipe> {
    b.offer(name, accurate(ways))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accuracy_comes_first_and_then_the_order() {
        let way = |recipe, error| Way { recipe, error: RoundingError(error) };
        assert_eq!(first_accurate([way(0, 1.1), way(1, 0.9), way(2, 0.0)]).recipe, 1);
        assert_eq!(first_accurate([way(0, f32::NAN), way(1, 3.0), way(2, 2.0)]).recipe, 2);
    }
}
