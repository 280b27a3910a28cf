//! The type that a tensor declares, with the scales that LiteRT heeds.

use super::subgraph::Tensor;
use crate::model::{DataType, Element, Encoding, Quantization, TensorType};

impl Tensor {
    /// `is_converted` says that a `QUANTIZE` or a `DEQUANTIZE` reads or writes it.
    pub(super) fn ty(&self, is_converted: bool) -> Result<TensorType, String> {
        let data_type = self.data_type.clone().map_err(|lack| format!("needs {lack}"))?;
        let shape: Result<Vec<_>, _> = self.shape.iter().map(|&size| size.try_into()).collect();
        let shape = shape.map_err(|_| "has a negative size in its shape")?;
        // Any other int32 is a plain number, or a bias, whose scale its operator implies.
        let has_codes = data_type.codes().is_some() && (data_type != DataType::I32 || is_converted);
        let encoding = if has_codes { self.encoding(data_type)? } else { Encoding::Plain };
        let ty = Element { data_type, encoding }.shaped(shape);
        ty.validate_encoding().map(|()| ty)
    }

    fn encoding(&self, data_type: DataType) -> Result<Encoding, String> {
        let zero_point = |&code: &i64| {
            i32::try_from(code)
                .map_err(|_| format!("has zero point {code}; expected a {data_type}"))
        };
        match (self.scales.as_slice(), self.zero_points.as_slice()) {
            // The second is how LiteRT reports that there is no scale, and some writers store that.
            ([], _) | ([0.0], [] | [0]) => Ok(Encoding::Plain),
            (&[scale], [code]) => {
                Ok(Encoding::PerTensor(Quantization::new(scale, zero_point(code)?)))
            }
            (scales, codes) if ![1, scales.len()].contains(&codes.len()) => Err(format!(
                "has {} scales and {} zero points; expected as many of each",
                scales.len(),
                codes.len()
            )),
            (scales, codes) => {
                let axis = self.quantized_axis.try_into();
                let axis =
                    axis.map_err(|_| format!("has scales along axis {}", self.quantized_axis))?;
                let for_each_scale =
                    || codes.iter().cycle().take(scales.len()).map(zero_point).collect();
                let zero_points =
                    codes.iter().any(|&code| code != 0).then(for_each_scale).transpose()?;
                Ok(Encoding::PerChannel { axis, scales: scales.into(), zero_points })
            }
        }
    }
}
