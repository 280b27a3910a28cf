//! Nodes that compare, choose or rank, and nodes on plain int32. A truth value is a byte, 0 or 1.

use super::broadcast::broadcast;
use super::parameters::{Conversion, Element, IntegerOperator, Relation};
use super::quant8::reduce::axis;
use super::{NodeContext, NodeResult};
use crate::node::Shape;
use crate::range::Range;
use crate::require;

/// The range with which the codes of a comparison or a choice are read: each is its own value.
pub const CODE_RANGE: Range = Range::new(0.0, 255.0);

/// What such a node does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Discrete {
    Compare(Relation, [Shape; 2]),
    /// With the bytes of an element, and the input that is taken where the condition is false.
    Select {
        element_size: usize,
        if_false: usize,
    },
    /// The largest codes of each row, and their indexes. Of equal codes the last comes first.
    TopK {
        count: usize,
    },
    /// The index of the first largest float.
    FloatArgMax {
        axis: usize,
    },
    IntegerBinary(IntegerOperator, [Shape; 2]),
    IntegerAbsolute,
    IntegerToFloat,
    Cast(Conversion),
    IntegerProduct {
        multiplied: [bool; 4],
    },
}

pub fn compare(ctx: &mut NodeContext, relation: Relation) -> NodeResult<Discrete> {
    let shapes = broadcast(ctx, 1, 1)?;
    require_code_ranges(ctx, [2, 4])?;
    if let Some(single) = shapes.iter().position(|&shape| shape == [1; 4]) {
        require!(ctx.is_constant(single), T2, "input {single} is one computed code");
        require!(ctx.first::<u8>(single)? != 0, T2, "input {single} is the one code 0");
    }
    Ok(Discrete::Compare(relation, shapes))
}

pub fn select(ctx: &mut NodeContext, element: Element) -> NodeResult<Discrete> {
    let (element_size, if_false) = (element.size(), if element.has_range() { 4 } else { 2 });
    let shapes =
        [ctx.tensor(0, 1)?, ctx.tensor(1, element_size)?, ctx.tensor(if_false, element_size)?];
    require!(shapes == [shapes[0]; 3], T3, "the shapes are {shapes:?}");
    ctx.set_output(0, shapes[0], element_size)?;
    if element.has_range() {
        ctx.set_range(1, CODE_RANGE)?;
        require_code_ranges(ctx, [2, 5])?;
    }
    Ok(Discrete::Select { element_size, if_false })
}

fn require_code_ranges(ctx: &NodeContext, minima: [usize; 2]) -> NodeResult<()> {
    for min in minima {
        let range = ctx.range(min)?;
        require!(range == CODE_RANGE, T1, "inputs {min} and {} give the range {range}", min + 1);
    }
    Ok(())
}

pub fn top_k(ctx: &mut NodeContext) -> NodeResult<Discrete> {
    let (mut shape, wanted) = (ctx.tensor(0, 1)?, ctx.int(1)?);
    require!(wanted > 0, I18, "input 1 asks for {wanted} codes");
    shape[3] = shape[3].min(wanted as usize);
    ctx.set_output(0, shape, 1)?;
    ctx.set_output(1, shape, 4)?;
    ctx.set_range(2, ctx.range(2)?)?;
    Ok(Discrete::TopK { count: shape[3] })
}

pub fn float_arg_max(ctx: &mut NodeContext) -> NodeResult<Discrete> {
    let (mut shape, axis) = (ctx.tensor(0, 4)?, axis(ctx.int(1)?)?);
    shape[axis] = 1;
    ctx.set_output(0, shape, 4)?;
    Ok(Discrete::FloatArgMax { axis })
}

pub fn integer_binary(ctx: &mut NodeContext, operator: IntegerOperator) -> NodeResult<Discrete> {
    Ok(Discrete::IntegerBinary(operator, broadcast(ctx, 4, 4)?))
}

pub fn integer_absolute(ctx: &mut NodeContext) -> NodeResult<Discrete> {
    ctx.set_output(0, ctx.tensor(0, 4)?, 4).map(|()| Discrete::IntegerAbsolute)
}

pub fn integer_product(ctx: &mut NodeContext) -> NodeResult<Discrete> {
    Ok(Discrete::IntegerProduct { multiplied: super::float::reduce(ctx)? })
}

pub fn integer_to_float(ctx: &mut NodeContext) -> NodeResult<Discrete> {
    ctx.set_output(0, ctx.tensor(0, 4)?, 4).map(|()| Discrete::IntegerToFloat)
}

pub fn cast(ctx: &mut NodeContext, conversion: Conversion) -> NodeResult<Discrete> {
    let [from, to] = match conversion {
        Conversion::FloatToInt32 => [4, 4],
        Conversion::FloatToByte | Conversion::Int32ToByte => [4, 1],
        Conversion::ByteToFloat => [1, 4],
    };
    ctx.set_output(0, ctx.tensor(0, from)?, to).map(|()| Discrete::Cast(conversion))
}
