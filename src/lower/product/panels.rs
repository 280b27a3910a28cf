//! Matrix products on the one vector node that takes computed weights (rules R25 to R27).
//!
//! It reads its weights as unsigned bytes on every chip, so V65 and V66 do not round them again.

use bytes::Bytes;
use hexbridge_graph::nodes::conv::panels::{
    BIAS_LIMIT, GROUP, LEAST_MULTIPLIER, MOST_DEPTH, PANEL, ROW_UNIT, fits_scratch,
};
use hexbridge_graph::{Input, Op, Padding, Shape, elements};
use hexbridge_kernels::movement::{Span, View, copy, transpose};

use super::scaling::ALMOST_ONE;
use crate::lower::movement::{self, Moved};
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Quantized, decline, quant8, room};
use crate::model::operation::AxisSlice;
use crate::model::{DataType, OperandId};

/// Products of `[rows, depth]` matrices and `[columns, depth]` weights, as the node can compute them.
pub(super) struct Products {
    rows: usize,
    depth: usize,
    columns: usize,
    /// Into how many parts the rows are cut.
    parts: usize,
    weights: Coding,
    /// For each matrix of weights, a code for each of its columns.
    bias: Vec<u8>,
    bias_coding: Coding,
    /// What the nodes are asked for.
    own: Coding,
    output: Coding,
}

impl Products {
    /// `bias` has the product steps to add to each column of each matrix of weights, or is empty.
    /// Declines unless the results stay within one step.
    pub fn new(
        b: &Builder,
        [rows, depth, columns]: [usize; 3],
        [input, weights, output]: [Coding; 3],
        bias: &[i32],
    ) -> Lowered<Self> {
        if !b.has(Op::DeconvBias_8x8to32) {
            decline!(MissingNode, "this runtime has no {} node", Op::DeconvBias_8x8to32);
        }
        let fits = |&parts: &usize| {
            let rows = rows.div_ceil(parts).next_multiple_of(ROW_UNIT);
            fits_scratch(rows, depth, columns.next_multiple_of(PANEL))
        };
        let Some(parts) =
            (1..=rows.min(room::MOST_PRODUCTS)).find(fits).filter(|_| depth <= MOST_DEPTH)
        else {
            decline!(Shape, "a product of {rows} by {depth} by {columns} is too large for the DSP");
        };
        let step = input.step * weights.step;
        let multiplier = step / output.step;
        if multiplier < 1.01 * LEAST_MULTIPLIER {
            decline!(Accuracy, "the output's scale is millions of times that of the products");
        }
        let (codes, bias_coding, bias_error) = bias_codes(bias);
        // The node cuts the output's minimum to whole product steps.
        let is_close = bias_error == 0.0 || (bias_error + 1.0) * multiplier < ALMOST_ONE;
        if !is_close || bias_coding.step * bias_coding.reach() >= BIAS_LIMIT / 2.0 {
            decline!(Accuracy, "its bias needs more than 8 bits");
        }
        // At the step of the products the node is exact, and its range holds the output's.
        let zero = (f32::from(output.zero) / multiplier).ceil() as u8;
        let own = if multiplier <= ALMOST_ONE {
            output
        } else {
            Coding { step: step / ALMOST_ONE, zero }
        };
        let bias_coding = Coding { step: bias_coding.step * step, ..bias_coding };
        Ok(Self { rows, depth, columns, parts, weights, bias: codes, bias_coding, own, output })
    }

    /// The sizes in which the node reads a matrix of weights.
    fn panels_shape(&self) -> Shape {
        [1, self.depth.next_multiple_of(PANEL), self.columns.next_multiple_of(PANEL), 1]
    }

    /// The `count` matrices of `weights`, each as panels.
    fn panels(&self, b: &mut Builder, weights: OperandId, count: usize) -> Lowered<Vec<Input>> {
        let (shape @ [_, depth, columns, _], own) =
            (self.panels_shape(), [count, self.columns, 1, self.depth]);
        let (grouped, order) =
            ([count * columns / PANEL, PANEL, depth / GROUP, GROUP], [0, 2, 1, 3]);
        let Some(codes) = b.weights(weights) else {
            let codes = b.plain_as(weights, own)?;
            // Any range will do for moves.
            let codes = b.with_coding(codes, Coding { step: 1.0, ..self.weights });
            let codes = b.pad(codes, [[0, 0], [0, columns - own[1]], [0, 0], [0, depth - own[3]]]);
            let codes = b.reshape(codes, grouped);
            let panels = b.moved(codes, |b, codes| movement::transpose(b, codes, order));
            let panels = b.reshape(panels, [count, depth, columns, 1]);
            return Ok(movement::split(b, panels.into(), 0, count)
                .iter()
                .map(|x| x.data)
                .collect());
        };
        b.reserve(elements(grouped).saturating_mul(3))?;
        let is_signed = b.operand(weights).ty.data_type() == DataType::I8;
        let codes = if is_signed { codes.unsigned() } else { codes };
        let panels = Bytes::from(codes.derive("panels", &own, |codes| {
            let [mut padded, mut panels] = [(); 2].map(|()| vec![0; elements(grouped)]);
            let inside = View::dense(&[count, columns, 1, depth])
                .select(1, Span::run(0, own[1]))
                .select(3, Span::run(0, own[3]));
            copy(codes, &View::dense(&own), &mut padded, &inside, 1);
            transpose(&padded, &grouped, &order, &mut panels, 1);
            panels
        }));
        Ok(panels.chunks(elements(shape)).map(|x| b.constant(shape, panels.slice_ref(x))).collect())
    }

    /// `left` is `[matrices, rows, 1, depth]`, and `sources` has the left and the right matrix of each
    /// product. The result is `[products, rows, 1, columns]`, in that shape or as one row.
    pub fn compute(
        &self,
        b: &mut Builder,
        left: Quantized,
        right: OperandId,
        sources: impl ExactSizeIterator<Item = [usize; 2]>,
    ) -> Lowered<Quantized> {
        let (count, [_, _, columns, _]) = (sources.len(), self.panels_shape());
        b.reserve_products(count.saturating_mul(self.parts))?;
        let matrices = b.operand(right).ty.element_count() / (self.columns * self.depth);
        let panels = self.panels(b, right, matrices)?;
        let biases = self.biases(b, matrices);
        let rows = self.rows.next_multiple_of(self.parts * ROW_UNIT);
        let left = b.pad(left, [[0, 0], [0, rows - self.rows], [0, 0], [0, 0]]);
        let inputs = movement::split(b, left.into(), 0, left.shape[0]);
        let inputs: Vec<_> =
            inputs.into_iter().map(|input| movement::split(b, input, 1, self.parts)).collect();

        let (parameters, mut results) = (self.parameters(b, left), Vec::new());
        let filter = b.constant([self.depth, 1, 1, columns], Bytes::new());
        let shape = [1, rows / self.parts, 1, columns];
        for [input, matrix] in sources {
            for part in &inputs[input] {
                let tensors = [part.data, panels[matrix], filter, biases[matrix % biases.len()]];
                let inputs = [&tensors, &parameters[..]].concat();
                let y = b.node8(Op::DeconvBias_8x8to32, Padding::Na, &inputs, shape, self.own);
                results.push(Moved::from(y));
            }
        }
        let mut y = movement::stack(b, &results);
        if [rows, columns] != [self.rows, self.columns] {
            let kept = [count, self.rows, 1, self.columns].map(|size| AxisSlice::new(0, size));
            y = y.reshape(b, [count, rows, 1, columns]);
            y = movement::slice(b, y, kept);
        }
        let y = b.with_coding(y.plain(), self.own);
        Ok(if self.own == self.output { y } else { quant8::times(b, y, 1.0, self.output) })
    }

    /// The bias of each of so many matrices, or one for all.
    fn biases(&self, b: &mut Builder, matrices: usize) -> Vec<Input> {
        let columns = self.panels_shape()[2];
        let padded = |matrix: usize| {
            let mut codes = Vec::from_iter(self.bias.chunks(self.columns).nth(matrix)).concat();
            codes.resize(columns, self.bias_coding.zero);
            b.constant([1, 1, 1, columns], codes)
        };
        (0..if self.bias.is_empty() { 1 } else { matrices }).map(padded).collect()
    }

    /// The inputs from the padding on, which all nodes share.
    fn parameters(&self, b: &mut Builder, left: Quantized) -> Vec<Input> {
        let (no_padding, unit_step, one) = (b.window(0, 0), b.window(1, 1), b.list(&[1]));
        let [weights, bias, output] =
            [self.weights, self.bias_coding, self.own].map(|coding| b.range(coding.range()));
        // The padding, the stride, the dilation and the groups; and whether the output's range is given.
        let geometry = [no_padding, unit_step, unit_step, one];
        [&geometry[..], &[left.min, left.max], &weights, &bias, &[one], &output].concat()
    }
}

/// 8-bit codes for `bias`, their coding, and how far the node's biases can be off, all in product steps.
fn bias_codes(bias: &[i32]) -> (Vec<u8>, Coding, f32) {
    let [least, most] = [i32::min, i32::max].map(|pick| bias.iter().copied().fold(0, pick) as f32);
    if least == most {
        return (Vec::new(), Coding { step: 1.0, zero: 0 }, 0.0);
    }
    // One code is spare, since zero must fall on one.
    let step = (most - least) / 254.0;
    let coding = Coding { step, zero: (-least / step).round() as u8 };
    let codes: Vec<_> = bias.iter().map(|&bias| coding.code(bias as f32)).collect();
    let errors = bias.iter().zip(&codes).map(|(&bias, &code)| coding.value(code) - bias as f32);
    // The node cuts each to whole product steps.
    let error = errors.map(f32::abs).fold(0.0, f32::max) + 1.0 + (most - least) * 1e-6;
    (codes, coding, error)
}
