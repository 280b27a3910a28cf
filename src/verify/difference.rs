//! How far results are from the expected ones. Every measure here is built on [`gap`], so none
//! overlooks a NaN, and none passes tensors of another type, shape or number.

use thiserror::Error;

use crate::model::values::{FLOAT_STEP, stored_numbers};
use crate::model::{DataType, Tensor};

/// Tensors are widened in pieces, since a whole one would take up to eight times its memory.
const PIECE_BYTES: usize = 1 << 12;

/// How far results are from the reference's, in steps of their tensor.
///
/// A step is one code or one integer; for floats, a ten-thousandth of the largest magnitude.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The largest.
    pub max: f64,
    /// The mean.
    pub mean: f64,
}

/// The distance between two numbers, which is never NaN: a NaN is infinitely far from a number.
pub fn gap(found: f64, expected: f64) -> f64 {
    match (found.is_nan(), expected.is_nan()) {
        (true, true) => 0.0,
        (true, false) | (false, true) => f64::INFINITY,
        // Equal infinities would give NaN.
        (false, false) if found == expected => 0.0,
        (false, false) => (found - expected).abs(),
    }
}

/// The largest [`gap`] between two lists; infinite if their lengths differ.
pub fn largest_gap(found: &[f64], expected: &[f64]) -> f64 {
    let gaps = found.iter().zip(expected).map(|(&found, &expected)| gap(found, expected));
    if found.len() == expected.len() { gaps.fold(0.0, f64::max) } else { f64::INFINITY }
}

/// The largest [`gap`] between stored numbers, which for quantized tensors are codes.
pub fn largest_tensor_gap(found: &[Tensor], expected: &[Tensor]) -> f64 {
    if !have_same_types(found, expected) {
        return f64::INFINITY;
    }
    found.iter().zip(expected).flat_map(|(a, b)| gaps(a, b)).fold(0.0, f64::max)
}

/// The difference over all elements of all tensors.
pub(crate) fn difference(found: &[Tensor], expected: &[Tensor]) -> Difference {
    if !have_same_types(found, expected) {
        return Difference { max: f64::INFINITY, mean: f64::INFINITY };
    }
    let (mut max, mut sum, mut count) = (0.0_f64, 0.0, 0);
    for (found, expected) in found.iter().zip(expected) {
        let step =
            if holds_floats(expected) { FLOAT_STEP * largest_magnitude(expected) } else { 1.0 };
        count += expected.ty().element_count();
        for steps in gaps(found, expected).map(|gap| gap / step) {
            (max, sum) = (max.max(steps), sum + steps);
        }
    }
    Difference { max, mean: sum / count.max(1) as f64 }
}

fn holds_floats(tensor: &Tensor) -> bool {
    let data_type = tensor.ty().data_type();
    data_type.is_float() || data_type == DataType::Complex64
}

/// How far results may be from the expected ones. Plain integers must be equal.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// For quantized tensors.
    pub steps: u32,
    /// For floats: a share of the expected tensor's largest magnitude.
    pub float_share: f64,
    /// For floats: a gap that is allowed however small the tensor's values are.
    pub float_floor: f64,
}

/// Says which results are beyond a [`Tolerance`].
#[derive(Debug, Error)]
#[error("{0}")]
pub struct Mismatch(String);

impl Tolerance {
    /// Describes the first tensor that is beyond this tolerance.
    pub fn check(&self, found: &[Tensor], expected: &[Tensor]) -> Result<(), Mismatch> {
        if !have_same_types(found, expected) {
            return Err(Mismatch(format!("the results are {found:?}; expected {expected:?}")));
        }
        for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
            let allowed = self.allowed_gap(expected);
            let mut beyond = gaps(found, expected).enumerate().filter(|&(_, gap)| gap > allowed);
            let Some((first, _)) = beyond.next() else { continue };
            let (ty, count) = (expected.ty(), 1 + beyond.count());
            let [found, expected] = [found, expected].map(|tensor| tensor.values()[first] as f32);
            return Err(Mismatch(format!(
                "{count} of {} values differ in result {index}, {ty}; element {first} is {found}, not {expected}",
                ty.element_count()
            )));
        }
        Ok(())
    }

    fn allowed_gap(&self, expected: &Tensor) -> f64 {
        if holds_floats(expected) {
            self.float_floor.max(self.float_share * largest_magnitude(expected))
        } else {
            expected.ty().quantization().map_or(0.0, |_| self.steps.into())
        }
    }
}

fn have_same_types(found: &[Tensor], expected: &[Tensor]) -> bool {
    found.iter().map(Tensor::ty).eq(expected.iter().map(Tensor::ty))
}

/// The gap of each element, between tensors of one type.
fn gaps(found: &Tensor, expected: &Tensor) -> impl Iterator<Item = f64> {
    let data_type = expected.ty().data_type();
    let pieces = found.as_ref().chunks(PIECE_BYTES).zip(expected.as_ref().chunks(PIECE_BYTES));
    pieces.flat_map(move |(found, expected)| -> Vec<f64> {
        // Large neighbours would be equal as doubles.
        if data_type == DataType::I64 {
            let [found, expected] = [found, expected].map(bytemuck::cast_slice::<u8, i64>);
            return found.iter().zip(expected).map(|(a, &b)| a.abs_diff(b) as f64).collect();
        }
        let [found, expected] = [found, expected].map(|bytes| stored_numbers(data_type, bytes));
        found.into_iter().zip(expected).map(|(a, b)| gap(a, b)).collect()
    })
}

/// Of the finite elements, and never zero.
fn largest_magnitude(tensor: &Tensor) -> f64 {
    let pieces = tensor.as_ref().chunks(PIECE_BYTES);
    let numbers = pieces.flat_map(|piece| stored_numbers(tensor.ty().data_type(), piece));
    numbers.filter(|x| x.is_finite()).map(f64::abs).fold(f32::MIN_POSITIVE.into(), f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Quantization, Scalar, TensorType};

    const LOOSE: Tolerance = Tolerance { steps: 1, float_share: 0.1, float_floor: 0.01 };

    fn plain<T: Scalar>(values: &[T]) -> [Tensor; 1] {
        [Tensor::new(TensorType::new(T::DATA_TYPE, [values.len()]), values).unwrap()]
    }

    #[test]
    fn every_measure_sees_a_nan_an_infinity_and_a_missing_element() {
        let (nan, inf) = (f32::NAN, f32::INFINITY);
        let cases: [(&[f32], &[f32], bool); 6] = [
            (&[nan, inf, 1.0], &[nan, inf, 1.0], true),
            (&[nan, 1.0], &[0.0, 1.0], false),
            (&[1.0, 0.0], &[1.0, nan], false),
            (&[1.0, 0.0], &[1.0, inf], false),
            (&[-inf], &[inf], false),
            (&[1.0], &[1.0, 1.0], false),
        ];
        for (found, expected, agree) in cases {
            let (found, expected) = (plain(found), plain(expected));
            let measures = [
                largest_gap(&found[0].values(), &expected[0].values()),
                largest_tensor_gap(&found, &expected),
                difference(&found, &expected).max,
            ];
            assert_eq!(measures, [if agree { 0.0 } else { f64::INFINITY }; 3]);
            assert_eq!(LOOSE.check(&found, &expected).is_ok(), agree);
        }
    }

    #[test]
    fn each_kind_of_tensor_has_its_own_tolerance() {
        let ty = TensorType::u8([2], Quantization::new(0.5, 0));
        let codes = |codes: [u8; 2]| [Tensor::new(ty.clone(), &codes).unwrap()];
        assert!(LOOSE.check(&codes([5, 9]), &codes([4, 9])).is_ok());
        assert_eq!(
            LOOSE.check(&codes([5, 7]), &codes([4, 9])).unwrap_err().to_string(),
            format!("1 of 2 values differ in result 0, {ty}; element 1 is 3.5, not 4.5")
        );
        assert_eq!(difference(&codes([5, 7]), &codes([4, 9])), Difference { max: 2.0, mean: 1.5 });
        for (found, largest, agree) in [(0.9, 10.0, true), (1.1, 10.0, false), (0.009, 0.0, true)] {
            let outcome = LOOSE.check(&plain::<f32>(&[found, largest]), &plain(&[0.0, largest]));
            assert_eq!(outcome.is_ok(), agree, "{found} beside {largest}");
        }
        assert!(LOOSE.check(&plain(&[i64::MAX]), &plain(&[i64::MAX - 1])).is_err());
    }
}
