//! What a lowering writes its nodes with: maps operands to descriptors, and checks the result.

use std::ops::{Deref, DerefMut};

use foldhash::HashMap;
use hexbridge_graph::{
    Build, Conflict, Graph, Input, Op, Output, Padding, Rule, Shape, Violation, analyze_for,
    elements,
};
use hexbridge_kernels::ensure_room;

use super::accuracy::CEILING;
use super::fragment::{Context, Definition, Fragment, INPUT};
use super::price::Form;
use super::room::{MOST_PRODUCTS, for_nodes};
use super::{Accuracy, Choices, Declined, Lowered, ReasonKind, Target, Weights, decline};
use crate::model::{DataType, ModelError, Operand, OperandId, Operands, Primitive, address};

/// Up to this much arithmetic, scalar code costs less than leaving the DSP and coming back.
pub(super) const CHEAP_WORK: u64 = 1 << 14;

/// A tensor without a range: floats, indexes, or codes that are only moved.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plain {
    pub data: Input,
    pub shape: Shape,
}

/// Dereferences to its [`Graph`], for `scalar`, `list`, `window`, `node` and the like.
pub(super) struct Builder<'a> {
    pub operands: &'a Operands,
    pub primitive: &'a Primitive,
    pub target: &'a Target,
    context: &'a mut Context,
    choices: &'a mut Choices,
    /// Whether the recipe may know the shapes in which its inputs come.
    pub sees_neighbours: bool,
    fragment: Fragment,
}

impl Deref for Builder<'_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.fragment.graph
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.fragment.graph
    }
}

/// `shape` with leading 1s, or its leading axes merged, so that it has four.
pub(super) fn four_axes(shape: &[usize]) -> Shape {
    let mut four = [1; 4];
    for (from_end, &size) in shape.iter().rev().enumerate() {
        four[3 - from_end.min(3)] *= size;
    }
    four
}

impl<'a> Builder<'a> {
    pub fn new(
        operands: &'a Operands,
        primitive: &'a Primitive,
        target: &'a Target,
        context: &'a mut Context,
        choices: &'a mut Choices,
    ) -> Self {
        let mut graph = Graph::new();
        graph.reserve_ids(INPUT);
        graph.set_origin(Some(primitive.origin.0));
        let (inputs, outputs, zeros) = (Vec::new(), Vec::new(), HashMap::default());
        let fragment = Fragment { graph, inputs, outputs, zeros, max_error: 0, slow: None };
        Self { operands, primitive, target, context, choices, sees_neighbours: false, fragment }
    }

    pub fn operand(&self, id: OperandId) -> &'a Operand {
        &self.operands[id]
    }

    /// The bytes of an operand, if it is constant.
    pub fn weights(&self, id: OperandId) -> Option<Weights> {
        self.operand(id).data.as_ref().map(|data| self.context.weights(data))
    }

    /// As [`Weights::remember`], for what is computed from several constants.
    pub fn remember<T: Clone + 'static>(
        &self,
        name: &'static str,
        constants: &[OperandId],
        parameters: &[usize],
        compute: impl FnOnce() -> T,
    ) -> T {
        let data = constants.iter().filter_map(|&id| self.operand(id).data.as_deref());
        let addresses = data.flat_map(|data| <[usize; 2]>::from(address(data)));
        let key: Vec<_> = addresses.chain(parameters.iter().copied()).collect();
        self.weights(constants[0]).unwrap_or_default().remember(name, &key, |_| compute())
    }

    /// As [`Weights::remember`], for what each offer of this primitive would compute again.
    pub fn once<T: Clone + 'static>(
        &self,
        name: &'static str,
        parameters: &[usize],
        compute: impl FnOnce() -> T,
    ) -> T {
        self.context.between_offers.remember(name, parameters, |_| compute())
    }

    /// Checks that there is memory for `bytes`, where a recipe takes more than its bound in `room.rs`.
    pub fn reserve(&mut self, bytes: usize) -> Lowered {
        self.or_fail(ensure_room(bytes))
    }

    /// As [`Self::reserve`], for so many matrix products with a node each. Declines too many.
    pub fn reserve_products(&mut self, count: usize) -> Lowered {
        if count > MOST_PRODUCTS {
            decline!(
                Shape,
                "it takes {count} products on the DSP, and the limit is {MOST_PRODUCTS}"
            );
        }
        self.reserve(for_nodes(4 * count))
    }

    /// Ends the recipe on an error, which then ends the plan.
    pub fn or_fail<T>(&mut self, result: Result<T, impl Into<ModelError>>) -> Lowered<T> {
        result.map_err(|error| {
            Declined::new(ReasonKind::Shape, self.context.failure.insert(error.into()))
        })
    }

    /// The primitive's results.
    pub fn results(&self) -> &'a [OperandId] {
        &self.primitive.outputs
    }

    /// The primitive's first result.
    pub fn result(&self) -> OperandId {
        self.primitive.outputs[0]
    }

    /// An operand's shape with leading 1s, as the runtime counts axes.
    pub fn shape(&self, id: OperandId) -> Lowered<Shape> {
        let shape = self.operand(id).shape();
        if shape.iter().rev().skip(4).any(|&size| size != 1) {
            decline!(Shape, "a tensor has shape {shape:?}, and the DSP's have 4 axes");
        }
        Ok(four_axes(shape))
    }

    /// The forms in which an earlier primitive can leave an operand on the DSP. The host can give any shape.
    pub fn given_forms(&self, id: OperandId) -> Vec<Form> {
        self.context.supply.forms(id).filter(|_| self.sees_neighbours).collect()
    }

    /// One of `ways`, all of which are right. The recipe runs again for each of the others, and the
    /// cost model picks. If the first is declined and no other lowers, it gives the reason.
    pub fn offer<T>(&mut self, name: &'static str, ways: impl IntoIterator<Item = T>) -> T {
        let mut ways = Vec::from_iter(ways);
        ways.swap_remove(self.choices.take(name, ways.len()))
    }

    /// Whether the runtime has `op`, for a choice between recipes. A missing node declines by itself.
    pub fn has(&self, op: Op) -> bool {
        self.target.has(op)
    }

    /// Whether the caller allows no more error than NNAPI does.
    pub fn is_strict(&self) -> bool {
        self.target.is_strict()
    }

    /// Records the error of a recipe, or of one of its parts. Declines if the target allows less.
    pub fn admit_error(&mut self, Accuracy { steps, because, has_ceiling }: Accuracy) -> Lowered {
        let allowed = if self.is_strict() { Some(1) } else { has_ceiling.then_some(CEILING) };
        if let Some(allowed) = allowed.filter(|&allowed| steps > allowed) {
            decline!(
                Accuracy,
                "it can be {steps} steps off on the DSP, and the limit is {allowed}: {because}"
            );
        }
        self.fragment.max_error = self.fragment.max_error.max(steps);
        Ok(())
    }

    /// Says that the CPU is faster than these nodes, so that `Device::Auto` leaves the primitive there.
    pub fn mark_slow(&mut self, because: &'static str) {
        self.fragment.slow = Some(because);
    }

    /// Says that these nodes are scalar code, which is [slow](Self::mark_slow) unless there is little to do.
    pub fn mark_scalar(&mut self, because: &'static str) {
        let elements = self.operand(self.primitive.operation.inputs()[0]).ty.element_count();
        if self.primitive.multiply_adds(self.operands).max(elements as u64) > CHEAP_WORK {
            self.mark_slow(because);
        }
    }

    /// An operand's stored numbers, constant or not. int8 codes come as uint8.
    pub fn plain(&mut self, id: OperandId) -> Lowered<Plain> {
        self.plain_as(id, self.shape(id)?)
    }

    /// As [`Self::plain`], in any `shape` with as many elements. It costs a reshape unless the
    /// tensor is constant, comes from the host, or was produced in that shape.
    pub fn plain_as(&mut self, id: OperandId, shape: Shape) -> Lowered<Plain> {
        let operand = self.operand(id);
        self.check_readable(operand)?;
        let data = match &operand.data {
            Some(bytes) if operand.ty.data_type() == DataType::I8 => {
                let codes = self.context.weights(bytes).unsigned();
                self.constant(shape, codes)
            }
            Some(bytes) if operand.ty.data_type() == DataType::Bool => {
                self.constant(shape, Vec::from_iter(bytes.iter().map(|&byte| byte.min(1))))
            }
            Some(bytes) => self.constant(shape, bytes.clone()),
            None => {
                self.fragment.inputs.push((id, shape));
                INPUT.output(self.fragment.inputs.len() as u32 - 1)
            }
        };
        Ok(Plain { data, shape })
    }

    fn check_readable(&self, operand: &Operand) -> Lowered {
        match operand.ty.data_type() {
            _ if operand.ty.element_count() == 0 => {
                decline!(Shape, "a tensor is empty, and the runtime has no empty tensors")
            }
            data_type @ (DataType::F16 | DataType::I64 | DataType::Complex64) => {
                decline!(DataType, "the DSP reads no {data_type} data")
            }
            DataType::F32
            | DataType::I32
            | DataType::I16
            | DataType::U16
            | DataType::I8
            | DataType::U8
            | DataType::Bool => Ok(()),
        }
    }

    /// Appends a node with one output of 4-byte elements: floats or indexes.
    pub fn node32(&mut self, op: Op, padding: Padding, inputs: &[Input], shape: Shape) -> Plain {
        Plain { data: self.node(op, padding, inputs, &[Output::new(shape, 4)]).output(0), shape }
    }

    /// `x`, whose elements have `element_size` bytes, in another shape.
    pub fn reshape_plain(&mut self, x: Plain, shape: Shape, element_size: usize) -> Plain {
        if x.shape == shape {
            x
        } else {
            Plain { data: reshape(self, x.data, Output::new(shape, element_size)), shape }
        }
    }

    /// Sizes or axes, as an int32 list.
    pub fn sizes(&mut self, sizes: &[usize]) -> Input {
        self.list(&sizes.iter().map(|&size| size as i32).collect::<Vec<_>>())
    }

    /// Amounts before and after, as int32 `[1, 1, n, 2]`.
    pub fn size_pairs(&mut self, pairs: &[[usize; 2]]) -> Input {
        let amounts: Vec<_> = pairs.as_flattened().iter().map(|&amount| amount as i32).collect();
        self.ints([1, 1, pairs.len(), 2], &amounts)
    }

    /// Notes the zero code with which a constant is read.
    pub(super) fn note_zero(&mut self, constant: Input, zero: u8) {
        self.fragment.zeros.insert(constant.src_id, zero);
    }

    /// Makes `value` the result `id`. Its shape is free, if the elements are in order.
    /// An int64 result is given as int32, and the host widens it.
    pub fn define_plain(&mut self, id: OperandId, value: Plain, accuracy: Accuracy) -> Lowered {
        self.admit_error(accuracy)?;
        self.fragment.outputs.push((id, Definition::Tensor(value.data, value.shape)));
        Ok(())
    }

    /// Says that the primitive's result has the very bytes that `input` has on the DSP.
    pub fn alias(&mut self, input: OperandId) -> Lowered {
        self.check_readable(self.operand(input))?;
        if self.operand(input).data.is_some() {
            let constant = self.plain_as(input, four_axes(self.operand(input).shape()))?;
            return self.define_plain(self.result(), constant, Accuracy::EXACT);
        }
        self.fragment.outputs.push((self.result(), Definition::Alias(input)));
        Ok(())
    }

    pub(super) fn finish(mut self) -> Lowered<Fragment> {
        if let Some(node) =
            self.iter().filter_map(|node| node.as_op()).find(|node| !self.has(node.op))
        {
            decline!(MissingNode, "this runtime has no {} node", node.op);
        }
        self.reserve(self.working_bytes())?;
        self.check()?;
        Ok(self.fragment)
    }

    /// Declines whatever the nodes break by themselves. Conflicts between two are `legalize`'s.
    fn check(&self) -> Lowered {
        for (id, _, shape) in self.fragment.tensors() {
            if elements(shape) != self.operand(id).ty.element_count() {
                decline!(
                    Shape,
                    "its nodes give shape {shape:?}, not {:?}",
                    self.operand(id).shape()
                );
            }
        }
        let Some(whole) = self.fragment.standalone(self.operands) else { return Ok(()) };
        self.target.builds().try_for_each(|build| check_alone(&whole, build))
    }
}

fn check_alone(graph: &Graph, build: Build) -> Lowered {
    let broken = |Violation { rule, cause, .. }: &Violation| {
        Declined::new(
            ReasonKind::Rule,
            format_args!("it breaks the runtime's rule {rule}: {cause}"),
        )
    };
    let analysis = analyze_for(graph, build).map_err(|violation| broken(&violation))?;
    // How many tensors a call carries depends on the whole partition, and `legalize` repairs conflicts.
    let is_left_for_later = |violation: &Violation| {
        let is_its_conflict = |conflict: &Conflict| {
            (Some(conflict.node), conflict.rule) == (violation.node, violation.rule)
        };
        violation.rule == Rule::I19 || analysis.conflicts().iter().any(is_its_conflict)
    };
    let violation = analysis.violations().iter().find(|violation| !is_left_for_later(violation));
    violation.map_or(Ok(()), |violation| Err(broken(violation)))
}

/// Appends a node that gives `data` the shape of `output`.
pub(super) fn reshape(graph: &mut Graph, data: Input, output: Output) -> Input {
    let sizes = graph.list(&output.max_sizes.map(|size| size as i32));
    graph.node(Op::Reshape, Padding::Na, &[data, sizes], &[output]).output(0)
}
