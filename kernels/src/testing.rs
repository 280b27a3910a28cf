//! Random data and a comparison, for the unit tests.

use fastrand::Rng;

/// Random codes, with many at the two ends.
pub fn codes(rng: &mut Rng, count: usize) -> Vec<u8> {
    (0..count).map(|_| rng.i32(-40..296).clamp(0, 255) as u8).collect()
}

/// Random floats from -0.5 to 0.5.
pub fn floats(rng: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| rng.f32() - 0.5).collect()
}

/// The largest difference between two lists of one length. A NaN counts as infinitely far off.
#[track_caller]
pub fn largest_error<T: Copy + Into<f64>>(
    found: &[T],
    expected: impl IntoIterator<Item: Into<f64>>,
) -> f64 {
    let expected: Vec<f64> = expected.into_iter().map(Into::into).collect();
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    let errors =
        found.iter().zip(expected).map(|(&found, expected)| (found.into() - expected).abs());
    errors.map(|error| if error.is_nan() { f64::INFINITY } else { error }).fold(0.0, f64::max)
}

#[test]
fn a_nan_on_either_side_is_an_error() {
    assert_eq!(largest_error(&[1.0, 5.0], [1.5, 3.0]), 2.0);
    assert_eq!(largest_error(&[f32::NAN, 5.0], [1.0, 5.0]), f64::INFINITY);
    assert_eq!(largest_error(&[1.0, 5.0], [1.0, f32::NAN]), f64::INFINITY);
}
