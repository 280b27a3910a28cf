//! The largest codes of each row.

use hexbridge_graph::{Op, Output, Padding};

use super::integer::{weigh_scalar_code, with_number};
use super::logic::AS_STORED;
use super::movement::slice;
use super::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::element_count;
use crate::model::operation::{AxisSlice, TopK};

/// For each row, the node clears a kilobyte of scratch memory for each code that it gives.
const MOST_CODES: usize = 1024;

pub fn top_k(b: &mut Builder, &TopK { input, count }: &TopK) -> Lowered {
    let ty = &b.operand(input).ty;
    if ty.data_type().size() != 1 {
        decline!(
            DataType,
            "the runtime ranks only 8-bit data with a fixed order of equal elements"
        );
    }
    if count > MOST_CODES {
        decline!(Parameter, "it gives {count} elements of a row, and the DSP at most {MOST_CODES}");
    }
    let (outer, len) = ty.shape().split_at(ty.shape().len() - 1);
    let (rows, len) = (element_count(outer), len[0]);
    let codes = b.plain_as(input, [1, 1, rows, len])?;
    let codes = b.with_coding(codes, AS_STORED);
    // The node puts the last of equal codes first, so it gets each row backwards.
    let mut axes = codes.shape.map(|size| AxisSlice::new(0, size));
    if len > 1 {
        axes[3] = AxisSlice::new(len - 1, len).step(-1);
    }
    let backwards = b.moved(codes, |b, x| slice(b, x, axes));
    let shape = [1, 1, rows, count];
    let inputs = [backwards.data, b.sizes(&[count]), backwards.min, backwards.max];
    let outputs = [Output::new(shape, 1), Output::new(shape, 4), Output::SCALAR, Output::SCALAR];
    let node = b.node(Op::TopK_8, Padding::Na, &inputs, &outputs);
    let [values, from_end] = node.outputs().map(|data| Plain { data, shape });
    let negated = with_number(b, Op::Mul_int32, from_end, -1);
    let indexes = with_number(b, Op::Add_int32, negated, len as i32 - 1);
    // Each row also costs a pass over all 256 codes.
    weigh_scalar_code(b, [1, 1, rows, len + 256]);
    b.define_plain(b.results()[0], values, Accuracy::EXACT)?;
    b.define_plain(b.results()[1], indexes, Accuracy::EXACT)
}
