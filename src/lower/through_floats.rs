//! The last resort for an 8-bit primitive: dequantize, use the float recipe, and quantize.

use bytes::Bytes;
use foldhash::HashMap;
use hexbridge_graph::{Input, NodeKind, Op, OpNode, Shape};
use hexbridge_kernels::AlignedBytes;

use super::builder::four_axes;
use super::fragment::{Context, Definition, INPUT};
use super::quant8::{dequantize, quantize};
use super::quantized::Coding;
use super::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::operation::Reduction;
use crate::model::{
    BinaryFunction, DataType, Encoding, Operand, OperandId, Operands, Operation, Primitive,
    TensorType,
};

pub(super) fn write_nodes(b: &mut Builder, primitive: &Primitive) -> Lowered {
    let ([result], inputs) = (&primitive.outputs[..], primitive.operation.inputs()) else {
        decline!(NoNode, "it has several results")
    };
    let coding = b.coding(*result)?;
    // The same primitive, on float operands that are numbered as its inputs and then its result.
    let (mut in_floats, mut operands) = (primitive.clone(), Operands::default());
    for id in in_floats.operation.inputs_mut().into_iter().chain(&mut in_floats.outputs) {
        operands.0.push(as_float(b, *id, &inputs)?);
        *id = OperandId(operands.0.len() as u32 - 1);
    }
    if rounding_error(b, primitive, coding)? > 0.9 * f64::from(coding.step) {
        decline!(Accuracy, "its terms cancel beyond the precision of float32");
    }
    // What strictness asks of floats is far finer than a step of 8 bits.
    let lowered = super::lower(&operands, &in_floats, &b.target.lenient(), &mut Context::default());
    let fragment = b.or_fail(lowered)??.into_cheapest();
    let [(_, Definition::Tensor(data, shape))] = fragment.outputs[..] else {
        decline!(NoNode, "it computes nothing on floats")
    };
    let mut sources = HashMap::default();
    for (&(id, shape), index) in fragment.inputs.iter().zip(0..) {
        sources.insert(INPUT.output(index), dequantized(b, inputs[id.index()], shape)?.data);
    }
    for node in fragment.graph {
        let (kind, outputs) = match node.kind {
            NodeKind::Const(constant) => (NodeKind::Const(constant), 1),
            NodeKind::Op(op) => {
                let (inputs, count): (Vec<Input>, _) =
                    (op.inputs.iter().map(|input| sources[input]).collect(), op.outputs.len());
                (NodeKind::Op(OpNode { inputs, ..op }), count)
            }
        };
        let id = b.append(kind);
        sources.extend((0..outputs as u32).map(|index| (node.id.output(index), id.output(index))));
    }
    b.mark_scalar("the DSP can only compute it in floating point, which is slow");
    let codes = quantize(b, Plain { data: sources[&data], shape }, coding);
    b.define(*result, codes, Accuracy::ROUNDING)
}

/// How far float32 can take a value that ends within the range of `output`. It counts only where
/// large terms cancel, since an error relative to the result is far below a step.
fn rounding_error(b: &Builder, primitive: &Primitive, output: Coding) -> Lowered<f64> {
    let largest =
        |id| b.coding(id).map(|coding| f64::from(coding.step) * f64::from(coding.reach()));
    let inputs = primitive.operation.inputs();
    let results = b.operand(primitive.outputs[0]).ty.element_count().max(1);
    let terms = (primitive.multiply_adds(b.operands) as f64 / results as f64).max(1.0);
    #[expect(clippy::wildcard_enum_match_arm, reason = "what has no bound is declined")]
    let magnitude = match &primitive.operation {
        Operation::Binary(op) => match op.function {
            BinaryFunction::Add | BinaryFunction::Sub => largest(op.a)? + largest(op.b)?,
            BinaryFunction::SquaredDifference => {
                2.0 * f64::from(output.range().max).sqrt() * (largest(op.a)? + largest(op.b)?)
            }
            BinaryFunction::Atan2
            | BinaryFunction::Maximum
            | BinaryFunction::Minimum
            | BinaryFunction::Mul
            | BinaryFunction::Prelu => 0.0,
            BinaryFunction::BitwiseXor | BinaryFunction::Pow | BinaryFunction::RightShift => {
                decline!(NoNode, "the runtime has no node for this function")
            }
            BinaryFunction::Div | BinaryFunction::FloorDiv | BinaryFunction::FloorMod => {
                decline!(NoNode, "floats do not saturate on a divisor of zero")
            }
        },
        Operation::Conv2d(_)
        | Operation::DepthwiseConv2d(_)
        | Operation::FullyConnected(_)
        | Operation::MatMul(_)
        | Operation::TransposeConv2d(_) => {
            let weights = &b.operand(inputs[1]).ty;
            let scale = match &weights.element.encoding {
                Encoding::PerChannel { scales, .. } => scales.iter().copied().fold(0.0, f32::max),
                Encoding::Plain | Encoding::PerTensor(_) => weights.channel_scale(0),
            };
            largest(inputs[0])? * f64::from(scale * Coding::of(weights).reach()) * terms
        }
        Operation::Reduce(op) if op.reduction == Reduction::Sum => largest(op.input)? * terms,
        Operation::Reduce(_) | Operation::Pool(_) | Operation::Resize(_) => {
            largest(inputs[0])? * terms.sqrt()
        }
        Operation::LogSoftmax(op) => 2.0 * largest(op.input)?,
        Operation::L2Normalize(_)
        | Operation::Lrn(_)
        | Operation::Softmax(_)
        | Operation::Unary(_) => 0.0,
        _ => decline!(NoNode, "it has no recipe through floats"),
    };
    Ok(magnitude * 2.0 * f64::from(f32::EPSILON))
}

/// An operand of a primitive that reads `inputs`, as floats.
fn as_float(b: &mut Builder, id: OperandId, inputs: &[OperandId]) -> Lowered<Operand> {
    let operand = b.operand(id);
    if operand.data.is_some() {
        b.reserve(operand.ty.element_count().saturating_mul(2 * size_of::<f64>()))?;
    }
    let mut values = operand.constant_values();
    if operand.ty.data_type() == DataType::I32 {
        // This can only be a product's bias, which has the step of the products whatever it declares.
        let (Some(codes), &[data, weights, _]) = (operand.constant::<i32>(), inputs) else {
            decline!(NotConstant, "its recipe through floats needs a constant bias")
        };
        let [data, weights] = [data, weights].map(|id| &b.operand(id).ty);
        let step =
            |channel| f64::from(data.channel_scale(0)) * f64::from(weights.channel_scale(channel));
        values = Some(
            codes
                .iter()
                .enumerate()
                .map(|(channel, &code)| f64::from(code) * step(channel))
                .collect(),
        );
    }
    let singles =
        values.map(|values| values.into_iter().map(|value| value as f32).collect::<Vec<_>>());
    let data = singles.map(|singles| AlignedBytes::copy_of(bytemuck::cast_slice(&singles)));
    let data = b.or_fail(data.transpose())?;
    Ok(Operand {
        name: String::new(),
        ty: TensorType::f32(operand.shape()),
        data: data.map(Bytes::from_owner),
    })
}

/// A computed operand's values, in `shape`.
fn dequantized(b: &mut Builder, id: OperandId, shape: Shape) -> Lowered<Plain> {
    let ty = &b.operand(id).ty;
    let Encoding::PerChannel { axis, scales, .. } = &ty.element.encoding else {
        let codes = b.quantized_as(id, shape)?;
        return Ok(dequantize(b, codes));
    };
    let codes = b.plain_as(id, super::movement::around(ty.shape(), *axis..axis + 1))?;
    let codes = b.with_coding(codes, Coding { step: 1.0, ..Coding::of(ty) });
    let (numbers, scales) =
        (dequantize(b, codes), b.float_constant(four_axes(&[scales.len(), 1]), scales));
    let values = b.combine(Op::Mul_f, numbers, scales);
    Ok(b.reshape_plain(values, shape, 4))
}
