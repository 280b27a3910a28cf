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
use crate::model::{DataType, Encoding, Operand, OperandId, Operands, Primitive, TensorType};

/// Up to this much arithmetic, scalar code costs less than leaving the DSP and coming back.
const CHEAP_WORK: u64 = 1 << 14;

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
    // The rounding of floats is far below a step of 8 bits, so strictness has nothing to say.
    let fragment =
        super::lower(&operands, &in_floats, &b.target.lenient(), &mut Context::default())?;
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
    let elements = b.operand(inputs[0]).ty.element_count() as u64;
    if primitive.multiply_adds(b.operands).max(elements) > CHEAP_WORK {
        b.mark_slow("the DSP can only compute it in floating point, which is slow");
    }
    let codes = quantize(b, Plain { data: sources[&data], shape }, coding);
    b.define(*result, codes, Accuracy::ROUNDING)
}

/// An operand of a primitive that reads `inputs`, as floats.
fn as_float(b: &Builder, id: OperandId, inputs: &[OperandId]) -> Lowered<Operand> {
    let operand = b.operand(id);
    let mut values = operand.constant_values();
    if operand.ty.data_type() == DataType::I32 {
        // This can only be a product's bias, which has the step of the products whatever it declares.
        let (Some(codes), &[data, weights, _]) = (operand.constant::<i32>(), inputs) else {
            decline!(NotConstant, "the runtime cannot turn computed integers into floats")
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
    let Ok(data) = data.transpose() else {
        decline!(Shape, "there is no memory for its constants as floats")
    };
    Ok(Operand {
        name: String::new(),
        ty: TensorType::f32(operand.shape()),
        data: data.map(Bytes::from_owner),
    })
}

/// A computed operand's values, in `shape`.
fn dequantized(b: &mut Builder, id: OperandId, shape: Shape) -> Lowered<Plain> {
    let ty = &b.operand(id).ty;
    let Encoding::PerChannel { axis, scales } = &ty.element.encoding else {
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
