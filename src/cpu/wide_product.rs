//! Convolutions and matrix products whose input or result has 16-bit codes.

use hexbridge_kernels::wide_product::{WideRescale, byte_codes, split_bytes};
use hexbridge_kernels::{OutOfMemory, ensure_room};

use super::convolution::{Product, sums};
use super::format::codes;
use super::{Context, Prepared, kernel, scratch_for, take_scratch, typed};
use crate::memory::Reader;
use crate::model::DataType;
use crate::model::values::stored_numbers;

impl Product {
    pub fn wide(self, context: &Context, weights: Reader) -> Prepared {
        let (rescale, engine) = (self.rescale(context, weights)?, context.engine.clone());
        let (input, filter) = (context.ty(self.input), context.ty(self.filter));
        if filter.data_type() == DataType::I16 {
            let (input_zero, weight_zero) = (input.zero_point(), filter.zero_point());
            return kernel(0, move |inputs, output, _| {
                let (rows, weights) = (inputs.get(self.input), inputs.get(self.filter));
                rescale.store_products(&engine, (rows, input_zero), (weights, weight_zero), output);
            });
        }
        let convolution = |codes| sums(context, self.filter(context)?, weights, codes, &[]);
        let sums_len = context.output.element_count().saturating_mul(size_of::<i32>());
        let threads = engine.pool.threads();
        if !input.element.is_quant16() {
            let only = convolution(codes(input)?)?;
            let scratch_len = scratch_for([sums_len], only.scratch_len(threads));
            return kernel(scratch_len, move |inputs, output, mut scratch| {
                let sums = typed(take_scratch(&mut scratch, sums_len));
                only.run(&engine.pool, inputs.bytes(self.input), sums, scratch);
                rescale.store_sums(&engine, sums, None, output);
            });
        }
        let [of_high, of_low] = byte_codes(input.zero_point() as i16).map(convolution);
        let (of_high, of_low) = (of_high?, of_low?);
        let lens = [input.element_count(), input.element_count(), sums_len, sums_len];
        let own_scratch = of_high.scratch_len(threads).max(of_low.scratch_len(threads));
        kernel(scratch_for(lens, own_scratch), move |inputs, output, mut scratch| {
            let [high, low, high_sums, low_sums] = lens.map(|len| take_scratch(&mut scratch, len));
            let (high_sums, low_sums) = (typed(high_sums), typed(low_sums));
            split_bytes(inputs.get(self.input), [high, low]);
            of_high.run(&engine.pool, high, high_sums, scratch);
            of_low.run(&engine.pool, low, low_sums, scratch);
            rescale.store_sums(&engine, low_sums, Some(high_sums), output);
        })
    }

    fn rescale(self, context: &Context, weights: Reader) -> Result<WideRescale, OutOfMemory> {
        let (output, filter) = (context.output, context.ty(self.filter));
        let channels = output.shape().last().copied().unwrap_or(1);
        ensure_room(channels.saturating_mul(2 * size_of::<f64>()))?;
        let ratio =
            f64::from(context.ty(self.input).channel_scale(0)) / f64::from(output.channel_scale(0));
        Ok(WideRescale {
            bias: match self.bias {
                Some(bias) => stored_numbers(context.ty(bias).data_type(), weights.bytes(bias)),
                None => vec![0.0; channels],
            },
            scales: (0..channels)
                .map(|channel| ratio * f64::from(filter.channel_scale(channel)))
                .collect(),
            zero_point: output.zero_point(),
            clamp: self.activation.code_bounds(&output.element).into(),
            size: output.data_type().size(),
        })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::cpu::testing::*;
    use crate::model::{Activation, DataType};

    #[test]
    fn sums_beyond_32_bits_are_exact_with_weights_of_either_width() {
        let (mut rng, depth) = (Rng::with_seed(10), 1500);
        for weights in [I8, I16] {
            let [input, matrix] = [(&I16, 3), (&weights, 5)].map(|(element, rows)| {
                let values =
                    (0..rows * depth).map(|_| 3.0 + rng.f64() * element.data_type.size() as f64);
                tensor(element, &[rows, depth], &Vec::from_iter(values))
            });
            let result = quantized(DataType::I16, 1.0, 7).quantization();
            let output = run([&input, &matrix], |b, [x, w]| {
                b.fully_connected(x, w, None, Activation::None, result)
            });
            let (x, w) = (lookup(&input), lookup(&matrix));
            let sum = |at: &[usize]| (0..depth).map(|i| x(&[at[0], i]) * w(&[at[1], i])).sum();
            assert_nearest(&output, sum, &weights.to_string());
        }
    }
}
