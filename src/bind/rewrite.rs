//! Simplifications that keep a model's results and help both devices.

use crate::model::operation::{Conv2d, DepthwiseConv2d, Pad, PadFill, Reshape, Unary};
use crate::model::{
    Activation, Body, OperandId, Operands, Operation, Padding, Primitive, UnaryFunction, Window,
};

/// Rewrites the primitives in one pass, then drops what nothing needs.
pub(super) fn simplify(body: &mut Body) {
    drop_dead(body);
    let count = body.operands.0.len();
    let mut readers = vec![0_usize; count];
    let inputs = body.primitives.iter().flat_map(|primitive| primitive.operation.inputs());
    inputs.chain(body.results()).for_each(|id| readers[id.index()] += 1);
    let mut pass = Pass {
        operands: &body.operands,
        primitives: Vec::new(),
        producer: vec![None; count],
        readers,
    };
    for primitive in std::mem::take(&mut body.primitives) {
        pass.push(primitive);
    }
    body.primitives = pass.primitives;
    drop_dead(body);
}

struct Pass<'a> {
    operands: &'a Operands,
    primitives: Vec<Primitive>,
    /// For each operand, the index of its primitive.
    producer: Vec<Option<usize>>,
    /// For each operand, its readers before the pass.
    readers: Vec<usize>,
}

impl Pass<'_> {
    fn push(&mut self, mut primitive: Primitive) {
        self.see_through_transposes(&mut primitive.operation);
        self.absorb_padding(&mut primitive.operation);
        let index = self.fuse_activation(&primitive).unwrap_or(self.primitives.len());
        primitive.outputs.iter().for_each(|output| self.producer[output.index()] = Some(index));
        if index == self.primitives.len() {
            self.primitives.push(primitive);
        }
    }

    fn source(&self, id: OperandId) -> Option<&Operation> {
        self.producer[id.index()].map(|index| &self.primitives[index].operation)
    }

    /// Joins two transposes, which NCHW operations in a row leave between them. One that moves
    /// nothing becomes a reshape.
    fn see_through_transposes(&mut self, operation: &mut Operation) {
        let Operation::Transpose(second) = operation else { return };
        if let Some(Operation::Transpose(first)) = self.source(second.input) {
            second.order = second.order.iter().map(|&axis| first.order[axis]).collect();
            second.input = first.input;
            self.readers[second.input.index()] += 1;
        }
        let sizes = self.operands[second.input].shape();
        if second.order.iter().filter(|&&axis| sizes[axis] > 1).is_sorted() {
            let shape = second.order.iter().map(|&axis| sizes[axis]).collect();
            *operation = Reshape { input: second.input, shape }.into();
        }
    }

    /// Lets a convolution pad for itself.
    fn absorb_padding(&mut self, operation: &mut Operation) {
        let (Operation::Conv2d(Conv2d { input, filter, window, .. })
        | Operation::DepthwiseConv2d(DepthwiseConv2d { input, filter, window, .. })) = operation
        else {
            return;
        };
        let Some(Operation::Pad(Pad { input: unpadded, amounts, fill: PadFill::Value(0.0) })) =
            self.source(*input)
        else {
            return;
        };
        let &[[0, 0], rows, columns, [0, 0]] = amounts.as_slice() else { return };
        let taps = self.operands[*filter].shape();
        let sweeps = window.sweeps(self.operands[*input].shape(), [taps[1], taps[2]]);
        let total = [0, 1].map(|axis| {
            let [before, after] = [rows, columns][axis];
            [before + sweeps[axis].before, after + sweeps[axis].after()]
        });
        // Wider padding would be the whole work of some windows, and gains nothing.
        let narrow = total
            .iter()
            .zip(&sweeps)
            .all(|(amounts, sweep)| amounts[0].max(amounts[1]) < sweep.span());
        if narrow && self.operands[*unpadded].ty.element_count() > 0 {
            (*input, *window) =
                (*unpadded, Window { padding: Padding::Explicit(total), ..*window });
            self.readers[input.index()] += 1;
        }
    }

    /// Hands a clamp to the primitive before it, and returns that primitive's index.
    fn fuse_activation(&mut self, primitive: &Primitive) -> Option<usize> {
        let Operation::Unary(Unary { input, function: UnaryFunction::Clamp(clamp) }) =
            primitive.operation
        else {
            return None;
        };
        let unchanged = self.operands[input].ty == self.operands[primitive.outputs[0]].ty;
        let index = self.producer[input.index()]
            .filter(|_| unchanged && self.readers[input.index()] == 1)?;
        let previous = &mut self.primitives[index];
        let activation = match &mut previous.operation {
            Operation::Binary(operation) => &mut operation.activation,
            Operation::Conv2d(operation) => &mut operation.activation,
            Operation::DepthwiseConv2d(operation) => &mut operation.activation,
            Operation::FullyConnected(operation) => &mut operation.activation,
            Operation::TransposeConv2d(operation) => &mut operation.activation,
            _ => return None,
        };
        (*activation == Activation::None).then(|| {
            *activation = clamp;
            previous.outputs.clone_from(&primitive.outputs);
            index
        })
    }
}

fn drop_dead(body: &mut Body) {
    let mut needed = vec![false; body.operands.0.len()];
    body.results().for_each(|id| needed[id.index()] = true);
    body.primitives.reverse();
    body.primitives.retain(|primitive| {
        let live = primitive.outputs.iter().any(|output| needed[output.index()]);
        if live {
            primitive.operation.inputs().iter().for_each(|input| needed[input.index()] = true);
        }
        live
    });
    body.primitives.reverse();
    for (operand, _) in body.operands.0.iter_mut().zip(needed).filter(|(_, needed)| !needed) {
        operand.data = None;
    }
}
