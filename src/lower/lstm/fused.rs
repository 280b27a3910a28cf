//! NNAPI's `QUANTIZED_16BIT_LSTM`, for which the runtime has two nodes of its own.

use hexbridge_graph::{Op, Padding};

use super::wide::{CELL_BLOCK, Dense, GATE_STEP, Wide, constant};
use crate::lower::movement::{self, Moved};
use crate::lower::{Builder, Lowered};
use crate::model::operation::{AxisSlice, Lstm16};

pub fn lstm_16(b: &mut Builder, op: &Lstm16) -> Lowered {
    let ([_, _, batch, inputs], [.., cells]) = (b.shape(op.input)?, b.shape(op.cell_state)?);
    let (depth, width) = (
        (inputs + cells).next_multiple_of(Dense::VECTOR_SHAPE[0]),
        cells.next_multiple_of(CELL_BLOCK),
    );
    let mut rows = Vec::new();
    for (index, gate) in op.gates.iter().enumerate() {
        // The reference joins the recurrent and the input matrix in that order, and yet applies
        // the result to the input first.
        let left = constant::<u8>(b, gate.recurrent_weights)?.chunks(cells);
        let halves = left.zip(constant::<u8>(b, gate.input_weights)?.chunks(inputs));
        let placed = (index * width..).zip(halves).zip(constant::<i32>(b, gate.bias)?);
        rows.extend(placed.map(|((column, (left, right)), &bias)| {
            (column, left.iter().chain(right).copied(), bias)
        }));
    }
    let weights = b.coding(op.gates[0].input_weights)?;
    let matrices = op.gates.map(|gate| [gate.recurrent_weights, gate.input_weights]);
    let dense =
        Dense::new(b, matrices.as_flattened(), [depth, 4 * width], weights, rows.into_iter());

    // With rows as batches, the concatenation stays out of the layout of images.
    let (x, previous) = (
        b.quantized_as(op.input, [batch, 1, 1, inputs])?,
        b.quantized_as(op.output_state, [batch, 1, 1, cells])?,
    );
    let (mut parts, filler): (Vec<Moved>, _) =
        (vec![x.into(), previous.into()], depth - inputs - cells);
    parts.extend((filler > 0).then(|| {
        Moved::from(b.constant8(
            [batch, 1, 1, filler],
            vec![x.coding.zero; batch * filler],
            x.coding,
        ))
    }));
    let joined = movement::concat(b, &parts, 3);
    let joined = b.with_coding(joined.plain(), x.coding);
    let sums = dense.apply(b, joined, GATE_STEP);

    let cell = Wide::operand(b, op.cell_state)?.with_depth(b, width);
    let next = cell.updated_by(b, sums);
    let [[sums, sum_min, sum_max], [state, min, max]] = [sums, next].map(|wide| wide.triple(b));
    let inputs = [b.sizes(&[width, 0, 3 * width]), sums, state, sum_min, sum_max, min, max];
    let hidden =
        b.node8(Op::QuantizedLstmOutput_16x16to8, Padding::Na, &inputs, cell.shape, x.coding);

    let hidden =
        movement::slice(b, hidden.into(), [1, 1, batch, cells].map(|size| AxisSlice::new(0, size)));
    let results = [next.with_depth(b, cells).plain(), hidden.plain()];
    let accuracy = super::quantized_accuracy(1, false);
    b.results()
        .iter()
        .zip(results)
        .try_for_each(|(&id, result)| b.define_plain(id, result, accuracy))
}
