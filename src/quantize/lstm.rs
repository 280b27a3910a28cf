//! The constants and the state of an int8 `UNIDIRECTIONAL_SEQUENCE_LSTM`, as LiteRT's kernel takes them.

use super::file::{Graph, Operator, Tensor, TensorId, types};
use super::survey::Range;
use crate::model::{ModelError, Quantization};

// Each of these is the first of four inputs, one for each gate.
const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
const BIASES: usize = 12;
const GATES: usize = 4;
pub const OUTPUT_STATE: usize = 18;
pub const CELL_STATE: usize = 19;
const TANH: i8 = 4;

/// Why an LSTM stays float.
pub fn obstacle(graph: &Graph, lstm: &Operator) -> Option<&'static str> {
    let is_plain = |(position, input): (usize, &Option<TensorId>)| match position {
        0 | OUTPUT_STATE | CELL_STATE => true,
        INPUT_WEIGHTS..9 | BIASES..16 => input.is_some_and(|id| graph.tensors[id].data.is_some()),
        _ => input.is_none(),
    };
    let is_plain = lstm.inputs.iter().enumerate().all(is_plain) && lstm.option::<i8>(0) == TANH;
    (!is_plain).then_some("only an LSTM of four gates and tanh, with nothing added, is quantized")
}

/// The tensors that replace its inputs from position 1 on, and its intermediates. `last_cells` is what
/// the cell state reached at the ends of the samples.
pub fn tensors(
    graph: &Graph,
    lstm: &Operator,
    [input, output]: [Quantization; 2],
    last_cells: Range,
) -> Result<(Vec<Option<Tensor>>, Vec<Tensor>), ModelError> {
    let mut tensors =
        Vec::from_iter(lstm.inputs.iter().map(|id| id.map(|id| graph.tensors[id].clone())));
    let mut recode = |position: usize, type_code, scale: Option<f32>| {
        let float = tensors[position].take().unwrap_or_default();
        let values = float.elements::<f32>();
        let largest = Range::of(&values);
        let scale = scale.unwrap_or((largest.most.max(-largest.least) / 127.0).max(1e-12));
        let mut coded = float.with_coding(type_code, Quantization::new(scale, 0));
        let codes = values.iter().map(|value| (value / scale).round());
        match type_code {
            types::INT8 => coded.set_data(&Vec::from_iter(codes.map(|code| code as i8)))?,
            _ => coded.set_data(&Vec::from_iter(codes.map(|code| code as i32)))?,
        }
        tensors[position] = Some(coded);
        Ok::<_, ModelError>(scale)
    };
    for gate in 0..GATES {
        let scale = recode(INPUT_WEIGHTS + gate, types::INT8, None)?;
        recode(RECURRENT_WEIGHTS + gate, types::INT8, None)?;
        recode(BIASES + gate, types::INT32, Some(scale * input.scale))?;
    }
    // Within a sample the cells may go further than at its end. The kernel takes up to 6 whole bits.
    let whole_bits = (2.0 * last_cells.most.max(-last_cells.least)).log2().ceil().clamp(3.0, 6.0);
    let cell = Quantization::new((whole_bits - 15.0).exp2(), 0);
    for (position, type_code, coding) in
        [(OUTPUT_STATE, types::INT8, output), (CELL_STATE, types::INT16, cell)]
    {
        tensors[position] =
            tensors[position].take().map(|state| state.with_coding(type_code, coding));
    }
    tensors.remove(0);
    // Without layer normalization only the last counts: the output before a projection.
    let empty = Tensor { name: "intermediate".to_owned(), ..Tensor::default() }.with_shape(&[0]);
    let mut intermediates = vec![empty.clone(); GATES];
    intermediates.push(empty.with_coding(types::INT8, output));
    Ok((tensors, intermediates))
}
