//! A convolution on the DSP clamps by saturating, so where its result's range is wider than its
//! activation's, it gives finer codes and then spends a node on making them coarse. Its readers can as
//! well take the finer ones, which are nearer to the values.

use bytes::Bytes;
use foldhash::HashMap;
use hexbridge_kernels::AlignedBytes;

use crate::error::Error;
use crate::lower::{self, Target};
use crate::model::operation::{Conv2d, DepthwiseConv2d, FullyConnected};
use crate::model::{Activation, Body, Encoding, Operand, OperandId, Operation, Primitive};
use crate::session::partition::Lowering;

/// Up to this ratio of the steps, the finer codes are nearer to the model's than a second rounding leaves them.
const MOST_REFINEMENT: f64 = 3.0;

/// The input, the weights, the bias and the activation of a product with weights.
#[expect(clippy::wildcard_enum_match_arm, reason = "the model's own coding is always right")]
fn product(
    operation: &mut Operation,
) -> Option<(OperandId, OperandId, &mut Option<OperandId>, &mut Activation)> {
    match operation {
        Operation::Conv2d(Conv2d { input, filter: weights, bias, activation, .. })
        | Operation::DepthwiseConv2d(DepthwiseConv2d {
            input,
            filter: weights,
            bias,
            activation,
            ..
        })
        | Operation::FullyConnected(FullyConnected { input, weights, bias, activation, .. }) => {
            Some((*input, *weights, bias, activation))
        }
        _ => None,
    }
}

/// `body` with the finer coding for each such tensor that only products on the DSP read, if there is any.
pub(super) fn carry_ranges(
    body: &Body,
    target: &Target,
    lowerings: &[Lowering],
) -> Result<Option<Body>, Error> {
    // NNAPI's tolerance is for the model's own rounding.
    if target.is_strict() {
        return Ok(None);
    }
    let mut products = Vec::new();
    let mut other_readers = body.reader_counts();
    // For each operand, how many times finer it and the biases of its readers may become.
    let mut headroom = vec![MOST_REFINEMENT; body.operands.0.len()];
    for (index, primitive) in body.primitives.iter().enumerate() {
        if lowerings[index].is_ok()
            && let Some((input, weights, &mut bias, &mut activation)) =
                product(&mut primitive.operation.clone())
            && body.operands[weights].data.is_some()
            && body.operands[input].ty.element.is_quant8()
            && let Some(codes) =
                bias.map_or(Some(&[][..]), |id| body.operands[id].constant::<i32>())
        {
            let largest = codes.iter().map(|code| code.unsigned_abs()).fold(1, u32::max);
            headroom[input.index()] =
                headroom[input.index()].min(f64::from(i32::MAX) / f64::from(largest));
            other_readers[input.index()] -= 1;
            products.push((index, input, weights, activation));
        }
    }
    let (mut carried, mut changed) = (None::<Body>, HashMap::default());
    for (index, input, weights, activation) in products {
        let (result, now) = (body.primitives[index].outputs[0], carried.as_ref().unwrap_or(body));
        let types = [input, weights, result].map(|id| &now.operands[id].ty);
        let finer = lower::narrowed_quantization(types, activation).filter(|finer| {
            let ratio = f64::from(types[2].channel_scale(0)) / f64::from(finer.scale);
            other_readers[result.index()] == 0 && ratio < headroom[result.index()]
        });
        let [before, after] =
            [body, now].map(|body| f64::from(body.operands[input].ty.channel_scale(0)));
        if finer.is_none() && before == after {
            continue;
        }
        let carried = carried.get_or_insert_with(|| body.clone());
        let primitive = &mut carried.primitives[index];
        let Some((_, _, bias, activation)) = product(&mut primitive.operation) else { continue };
        if let Some(finer) = finer {
            // Its range is now the clamp.
            *activation = Activation::None;
            carried.operands.0[result.index()].ty.element.encoding = Encoding::PerTensor(finer);
        }
        if let Some(bias) = bias.as_mut().filter(|_| before != after) {
            *bias = carried.operands.push(refined(&body.operands[*bias], before / after)?);
        }
        changed.insert(result, primitive.clone());
    }
    // What these were before the passes has the coarse codes, so they are their own oracles.
    let oracle =
        |primitive: &Primitive| changed.get(&primitive.outputs[0]).unwrap_or(primitive).clone();
    let unrewritten = body.unrewritten.as_deref().map(|all| all.iter().map(oracle).collect());
    Ok(carried.map(|carried| Body { unrewritten, ..carried }))
}

/// The same bias for an input whose steps are `ratio` times finer.
fn refined(bias: &Operand, ratio: f64) -> Result<Operand, Error> {
    let codes = bias.constant::<i32>().unwrap_or_default().iter();
    let codes = Vec::from_iter(codes.map(|&code| (f64::from(code) * ratio).round() as i32));
    let data = AlignedBytes::copy_of(bytemuck::cast_slice(&codes))?;
    Ok(Operand { data: Some(Bytes::from_owner(data)), ..bias.clone() })
}
