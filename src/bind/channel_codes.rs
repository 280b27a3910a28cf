//! Conversions from and to codes whose scale and zero point differ by channel, as float arithmetic.

use bytes::Bytes;
use hexbridge_kernels::AlignedBytes;

use super::decompositions::OperandResult;
use super::{Binder, FLOAT};
use crate::model::operation::{Cast, Convert};
use crate::model::{BinaryFunction, Element, Encoding, OperandId, Quantization, TensorType};

impl Binder {
    /// Quantizes, dequantizes or requantizes, between any two encodings.
    pub fn convert(&mut self, mut input: OperandId, result: Element) -> OperandResult {
        if let Encoding::PerChannel { axis, scales, zero_points: Some(zero_points) } =
            self.element(input).encoding
        {
            let codes = self.add(Cast::saturating(input), FLOAT)?;
            let zero_points = zero_points.iter().map(|&code| code as f32);
            let steps = self.by_channel(BinaryFunction::Sub, codes, axis, zero_points)?;
            input = self.by_channel(BinaryFunction::Mul, steps, axis, scales.iter().copied())?;
            if result == FLOAT {
                return Ok(input);
            }
        }
        let Encoding::PerChannel { axis, scales, zero_points } = &result.encoding else {
            return self.add(Convert { input }, result);
        };
        let fits = result.clone().shaped(self.shape(input)).validate_encoding();
        fits.map_err(|reason| self.invalid(format!("the output {reason}")))?;
        if self.element(input) != FLOAT {
            input = self.add(Convert { input }, FLOAT)?;
        }
        input = self.by_channel(BinaryFunction::Div, input, *axis, scales.iter().copied())?;
        if let Some(zero_points) = zero_points {
            let zero_points = zero_points.iter().map(|&code| code as f32);
            input = self.by_channel(BinaryFunction::Add, input, *axis, zero_points)?;
        }
        let whole_numbers = Element::quantized(result.data_type, Quantization::new(1.0, 0));
        let codes = self.add(Convert { input }, whole_numbers)?;
        self.add(Cast::saturating(codes), result)
    }

    /// `function` of floats, and of one of `numbers` for each index of `axis`.
    fn by_channel(
        &mut self,
        function: BinaryFunction,
        a: OperandId,
        axis: usize,
        numbers: impl ExactSizeIterator<Item = f32>,
    ) -> OperandResult {
        let mut shape = vec![1; self.shape(a).len() - axis];
        shape[0] = numbers.len();
        let mut data = AlignedBytes::zeroed(numbers.len() * size_of::<f32>())?;
        let stored: &mut [f32] = bytemuck::cast_slice_mut(&mut data);
        stored.iter_mut().zip(numbers).for_each(|(stored, number)| *stored = number);
        let b = self.constant("", TensorType::f32(shape), Bytes::from_owner(data))?;
        self.binary(function, a, b)
    }
}
