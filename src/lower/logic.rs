//! Comparisons and choices. Both work on the codes as they are, and so are exact.

use hexbridge_graph::{Op, Output, Padding};

use super::builder::four_axes;
use super::integer::weigh_scalar_code;
use super::movement::stretched;
use super::quant8::map_codes;
use super::quantized::Coding;
use super::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::operation::{Compare, Relation, Select};
use crate::model::{DataType, Operand, OperandId};

/// Each code is its own value.
pub const AS_STORED: Coding = Coding { step: 1.0, zero: 0 };

fn compare_codes(b: &mut Builder, relation: Relation, x: Plain, y: Plain) -> Plain {
    let node = match relation {
        Relation::Equal => Op::QuantizedEqual_8,
        Relation::Greater => Op::QuantizedGreater_8,
        Relation::GreaterEqual => Op::QuantizedGreaterEqual_8,
        Relation::Less => Op::QuantizedLess_8,
        Relation::LessEqual => Op::QuantizedLessEqual_8,
        Relation::NotEqual => Op::QuantizedNotEqual_8,
    };
    let [min, max] = b.range(AS_STORED.range());
    let inputs = [x.data, y.data, min, max, min, max];
    let data = b.node(node, Padding::Na, &inputs, &[Output::new(y.shape, 1)]).output(0);
    Plain { data, shape: y.shape }
}

/// Whether `holds` is true of each code: by one comparison with a code if that says the same, else
/// by a table.
pub fn test_codes(b: &mut Builder, x: Plain, holds: impl Fn(u8) -> bool) -> Plain {
    let truths: Vec<_> = (0..=u8::MAX).map(holds).collect();
    // Such a code is the first at which the answer changes. The node could not take the code 0.
    let edge = (1..=u8::MAX).find(|&code| truths[usize::from(code)] != truths[0]);
    let candidates = [Relation::LessEqual, Relation::Greater, Relation::Equal, Relation::NotEqual];
    let shortcut = edge.and_then(|edge| {
        let says_the_same = |relation: &Relation| {
            (0..=u8::MAX).map(|code| relation.holds(edge, code)).eq(truths.iter().copied())
        };
        Some((edge, candidates.into_iter().find(says_the_same)?))
    });
    match shortcut {
        Some((edge, relation)) if b.has(Op::QuantizedEqual_8) => {
            let edge = b.constant8([1; 4], vec![edge], AS_STORED).plain();
            compare_codes(b, relation, edge, x)
        }
        _ => map_codes(b, x, truths.into_iter().map(u8::from).collect(), AS_STORED).plain(),
    }
}

pub fn compare(b: &mut Builder, op: &Compare) -> Lowered {
    let [left, right] = [op.a, op.b].map(|id| b.operand(id));
    let data_type = left.ty.data_type();
    if data_type.size() != 1 {
        decline!(DataType, "the runtime compares only 8-bit data, not {data_type}");
    }
    let lowest = data_type.codes().map_or(0, |codes| *codes.start());
    let highest_code = if data_type == DataType::Bool { 1 } else { u8::MAX };
    // By the DSP's code.
    let [left_keys, right_keys] = [left, right].map(|side| {
        let key = |code: u8| {
            op.resolution.key(side.ty.quantization(), lowest + i32::from(code.min(highest_code)))
        };
        Vec::from_iter((0..=u8::MAX).map(key))
    });
    let holds =
        |x: u8, y: u8| op.relation.holds(left_keys[usize::from(x)], right_keys[usize::from(y)]);
    let single_code = |side: &Operand| match side.data.as_deref() {
        Some(&[byte]) => Some(byte.wrapping_sub(lowest as u8)),
        _ => None,
    };
    let result = match (single_code(left), single_code(right)) {
        (_, Some(y)) => whole(b, op.a).map(|codes| test_codes(b, codes, |x| holds(x, y)))?,
        (Some(x), _) => whole(b, op.b).map(|codes| test_codes(b, codes, |y| holds(x, y)))?,
        (None, None) => {
            if left_keys != right_keys
                || !left_keys[..=usize::from(highest_code)].is_sorted_by(|a, b| a < b)
            {
                decline!(
                    Scales,
                    "its sides differ in scale or zero point, or LiteRT rounds several codes to one value"
                );
            }
            let (x, y) = (stretched(b, op.a)?, stretched(b, op.b)?);
            compare_codes(b, op.relation, x, y)
        }
    };
    b.define_plain(b.result(), result, Accuracy::EXACT)
}

fn whole(b: &mut Builder, id: OperandId) -> Lowered<Plain> {
    b.plain_as(id, four_axes(b.operand(id).shape()))
}

pub fn select(b: &mut Builder, op: &Select) -> Lowered {
    let condition = stretched(b, op.condition)?;
    let (x, y) = (stretched(b, op.if_true)?, stretched(b, op.if_false)?);
    let result = if b.operand(b.result()).ty.data_type().size() == 1 {
        let [min, max] = b.range(AS_STORED.range());
        let inputs = [condition.data, x.data, min, max, y.data, min, max];
        b.node8(Op::Select_8, Padding::Na, &inputs, x.shape, AS_STORED).plain()
    } else {
        weigh_scalar_code(b, x.shape);
        b.node32(Op::Select_f, Padding::Na, &[condition.data, x.data, y.data], x.shape)
    };
    b.define_plain(b.result(), result, Accuracy::EXACT)
}
