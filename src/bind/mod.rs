//! Turns what a front end describes into a [`Model`] that is valid by construction.
//!
//! A front end fixes whatever its format leaves open (sizes, parameters given at run time, omitted
//! inputs) and hands a [`Binder`] one typed operation at a time. Each is validated and gets its
//! shapes at once, and is computed on the spot if all its inputs are constant. So a front end can
//! read a parameter that shape arithmetic produces as it reads any other constant.

mod channel_codes;
mod control_flow;
mod decompositions;
mod fold;
mod indexing;
mod logic;
mod matmul;
mod narrow_integers;
mod normalization;
mod parameters;
mod passes;
mod recurrent;
mod svdf;
mod terms;
mod volume;

use std::sync::Arc;

use bytes::Bytes;
pub(crate) use control_flow::Outcome;
pub(crate) use decompositions::StridedSlice;
use hexbridge_kernels::{AlignedBytes, ensure_room, try_reserve};
pub(crate) use terms::Term;

use self::fold::Folds;
pub(crate) use self::normalization::Standardization;
pub(crate) use self::recurrent::{Rnn, Sequence};
pub(crate) use self::svdf::{Svdf, SvdfState};
pub(crate) use self::volume::Conv3d;
use crate::model::operation::Cast;
use crate::model::{
    Body, Caption, Constants, DataType, Element, Model, ModelError, Operand, OperandId, Operation,
    OperationId, Port, Primitive, State, TensorType, check_byte_len, limits,
};

const BOOL: Element = Element::plain(DataType::Bool);
const FLOAT: Element = Element::plain(DataType::F32);
const INT32: Element = Element::plain(DataType::I32);

#[derive(Default)]
pub(crate) struct Binder {
    body: Body,
    /// The operation that new primitives and errors belong to.
    current: u32,
    folds: Folds,
    /// Zeros, and the copies of constants that were not aligned.
    aligned: Constants,
    /// Whether an input has a size that only stands in for one that the caller has yet to give.
    pub has_placeholders: bool,
}

impl Binder {
    pub fn operand(&self, id: OperandId) -> &Operand {
        &self.body.operands[id]
    }

    pub fn shape(&self, id: OperandId) -> &[usize] {
        self.operand(id).shape()
    }

    pub fn element(&self, id: OperandId) -> Element {
        self.operand(id).ty.element.clone()
    }

    pub fn rename(&mut self, id: OperandId, name: &str) {
        name.clone_into(&mut self.body.operands.0[id.index()].name);
    }

    /// Adds the model's next input.
    pub fn input(&mut self, name: &str, ty: TensorType) -> Result<OperandId, ModelError> {
        Ok(self.input_port(name, ty)?.operand)
    }

    /// Adds an input, for the caller to say more of it.
    pub fn input_port(&mut self, name: &str, ty: TensorType) -> Result<&mut Port, ModelError> {
        let (operand, index) = (self.add_operand(name, ty)?, self.body.inputs.len());
        self.body.inputs.push(Port::new(&self.body.operands, operand));
        Ok(&mut self.body.inputs[index])
    }

    /// Adds a constant. Its data is shared, unless it is not aligned for its type.
    pub fn constant(
        &mut self,
        name: &str,
        ty: TensorType,
        data: Bytes,
    ) -> Result<OperandId, ModelError> {
        check_byte_len(name, &ty, data.len())?;
        let is_aligned = data.as_ptr().addr().is_multiple_of(ty.data_type().size());
        let data = if is_aligned { data } else { self.aligned.copy_of(&data)? };
        self.check_computed(0)?;
        let id = self.add_operand(name, ty)?;
        self.body.operands.0[id.index()].data = Some(data);
        Ok(id)
    }

    /// Adds a constant that holds the value 0.
    pub fn zeros(&mut self, name: &str, ty: TensorType) -> Result<OperandId, ModelError> {
        limits::check_tensor(name, &ty)?;
        let mut data = AlignedBytes::zeroed(ty.byte_len())?;
        data.fill(ty.zero_byte());
        let data = self.aligned.share(Bytes::from_owner(data))?;
        self.constant(name, ty, data)
    }

    /// Adds a tensor that lasts between runs and starts as the value 0. See [`Self::keep_state`].
    pub fn state(&mut self, name: &str, ty: TensorType) -> Result<OperandId, ModelError> {
        self.state_from(name, ty, None)
    }

    /// As [`Self::state`], but it starts as `initial`, which has the size of `ty`, if that is given.
    pub fn state_from(
        &mut self,
        name: &str,
        ty: TensorType,
        initial: Option<Bytes>,
    ) -> Result<OperandId, ModelError> {
        let read = self.add_operand(name, ty)?;
        self.body.states.push(State { read, written: read, initial });
        Ok(read)
    }

    /// Checks that `written` can take the place of `read` in the next run.
    pub fn check_state(&self, read: OperandId, written: OperandId) -> Result<(), ModelError> {
        let (old, new) = (&self.operand(read).ty, &self.operand(written).ty);
        if old.element != new.element || old.element_count() != new.element_count() {
            return Err(self.invalid(format!("a state of {old} cannot keep {new}")));
        }
        Ok(())
    }

    /// Makes `written` what the state `read` holds in the next run.
    pub fn keep_state(&mut self, read: OperandId, written: OperandId) -> Result<(), ModelError> {
        self.check_state(read, written)?;
        match self.body.states.binary_search_by_key(&read, |state| state.read) {
            Ok(index) => self.body.states[index].written = written,
            Err(_) => return Err(self.invalid("it writes to a tensor that is no state")),
        }
        Ok(())
    }

    /// Starts the front end's next operation, which has the name `kind` there.
    pub fn begin(&mut self, kind: &str) -> Result<OperationId, ModelError> {
        self.begin_at(self.body.captions.len(), kind)
    }

    /// Starts the operation at `index`, for a front end that must bind them out of their order.
    pub fn begin_at(&mut self, index: usize, kind: &str) -> Result<OperationId, ModelError> {
        self.grow_captions(index + 1)?;
        kind.clone_into(&mut self.body.captions[index].kind);
        self.current = index as u32;
        Ok(OperationId(self.current))
    }

    /// Gives an operation the name of its first output.
    pub fn name_operation(&mut self, id: OperationId, name: &str) {
        self.body.captions[id.index()].name = name.into();
    }

    fn grow_captions(&mut self, count: usize) -> Result<(), ModelError> {
        limits::OPERATIONS.check(count as u64, || "the model".to_owned())?;
        let captions = &mut self.body.captions;
        try_reserve(captions, count.saturating_sub(captions.len()))?;
        captions.resize(captions.len().max(count), Caption::default());
        Ok(())
    }

    pub fn operation_count(&self) -> usize {
        self.body.captions.len()
    }

    /// Calls `bind`, which may begin operations and add primitives, and takes them back if it fails.
    pub fn all_or_nothing<T>(
        &mut self,
        bind: impl FnOnce(&mut Self) -> Result<T, ModelError>,
    ) -> Result<T, ModelError> {
        let (body, current, folded) = (&self.body, self.current, self.folds.bytes());
        let (operands, primitives, captions) =
            (body.operands.0.len(), body.primitives.len(), body.captions.len());
        bind(self).inspect_err(|_| {
            self.body.operands.0.truncate(operands);
            self.body.primitives.truncate(primitives);
            self.body.captions.truncate(captions);
            self.folds.truncate(folded);
            self.current = current;
        })
    }

    /// The name of the current operation.
    fn kind(&self) -> &str {
        self.body.captions.get(self.current as usize).map_or("", |caption| &caption.kind)
    }

    /// An error about the current operation.
    pub fn invalid(&self, reason: impl Into<String>) -> ModelError {
        self.operation_error(reason.into(), false)
    }

    /// The error for an operand that is the current operation's `role` and is known only in a run.
    pub fn not_constant(&self, role: &str) -> ModelError {
        let reason = format!("the {role} depends on the input data; expected a constant");
        self.operation_error(reason, true)
    }

    /// The error for a value whose type would change during a run. Formats allow that, but a
    /// placeholder may be the only cause, and then it is a misfit like any other.
    pub fn varying_type(&self, reason: String) -> ModelError {
        self.operation_error(reason, !self.has_placeholders)
    }

    fn operation_error(&self, reason: String, not_constant: bool) -> ModelError {
        let (id, kind) = (OperationId(self.current), self.kind().to_owned());
        ModelError::Operation { id, kind, reason, not_constant }
    }

    /// Adds a primitive of the current operation, with one result.
    pub fn add(
        &mut self,
        operation: impl Into<Operation>,
        result: Element,
    ) -> Result<OperandId, ModelError> {
        Ok(self.add_many(operation.into(), &[result])?[0])
    }

    /// Adds a primitive of the current operation. Float16 operands are widened before it and narrowed
    /// after it, so that no later stage but a cast meets them.
    pub fn add_many(
        &mut self,
        mut operation: Operation,
        results: &[Element],
    ) -> Result<Vec<OperandId>, ModelError> {
        if matches!(operation, Operation::Cast(_) | Operation::Bitcast(_)) {
            return self.push(operation, results);
        }
        if let Some(outputs) = self.add_on_narrow_integers(&mut operation, results)? {
            return Ok(outputs);
        }
        let single = Element::plain(DataType::F32);
        for input in operation.inputs_mut() {
            if self.operand(*input).ty.data_type() == DataType::F16 {
                *input = self.add(Cast::saturating(*input), single.clone())?;
            }
        }
        let is_half = |result: &Element| result.data_type == DataType::F16;
        let widened: Vec<_> = results
            .iter()
            .map(|result| if is_half(result) { &single } else { result }.clone())
            .collect();
        let mut outputs = self.push(operation, &widened)?;
        for (output, result) in
            outputs.iter_mut().zip(results).filter(|(_, result)| is_half(result))
        {
            *output = self.add(Cast::saturating(*output), result.clone())?;
        }
        Ok(outputs)
    }

    fn push(
        &mut self,
        operation: Operation,
        results: &[Element],
    ) -> Result<Vec<OperandId>, ModelError> {
        ensure_room(results.len() * 2 * size_of::<Operand>())?;
        let shapes =
            operation.infer(&self.body.operands, results).map_err(|reason| self.invalid(reason))?;
        let mut outputs = Vec::with_capacity(shapes.len());
        for (result, shape) in results.iter().zip(shapes) {
            outputs.push(
                self.add_operand("", result.clone().shaped(shape))
                    .map_err(|error| self.in_current_operation(error))?,
            );
        }
        let primitive =
            Primitive { origin: OperationId(self.current), operation, outputs: outputs.clone() };
        let work = limits::MULTIPLY_ADDS
            .check(primitive.multiply_adds(&self.body.operands), || "its result".to_owned());
        work.map_err(|limit| self.in_current_operation(limit.into()))?;
        if !self.fold(&primitive)? {
            try_reserve(&mut self.body.primitives, 1)?;
            self.body.primitives.push(primitive);
        }
        Ok(outputs)
    }

    /// Names the current operation in an error about its result, which has no name yet.
    #[expect(clippy::wildcard_enum_match_arm, reason = "any other error is right as it stands")]
    fn in_current_operation(&self, error: ModelError) -> ModelError {
        match error {
            ModelError::Limit(mut limit) => {
                limit.subject = self.invalid(limit.subject).to_string();
                limit.into()
            }
            ModelError::Tensor { reason, .. } => self.invalid(format!("the output {reason}")),
            other => other,
        }
    }

    fn add_operand(&mut self, name: &str, ty: TensorType) -> Result<OperandId, ModelError> {
        limits::TENSORS.check(self.body.operands.0.len() as u64 + 1, || "the model".to_owned())?;
        limits::check_tensor(name, &ty)?;
        try_reserve(&mut self.body.operands.0, 1)?;
        ty.validate_encoding()
            .map_err(|reason| ModelError::Tensor { name: name.to_owned(), reason })?;
        Ok(self.body.operands.push(Operand { name: name.to_owned(), ty, data: None }))
    }

    /// Ends the model and runs the passes. What the outputs and the states do not depend on is dropped.
    pub fn finish(mut self, outputs: &[OperandId]) -> Result<Model, ModelError> {
        finish_body(&mut self.body, outputs)?;
        Ok(Model(Arc::new(self.body)))
    }
}

fn finish_body(body: &mut Body, outputs: &[OperandId]) -> Result<(), ModelError> {
    ensure_room(body.working_bytes() + outputs.len() * 4 * size_of::<Port>())?;
    body.outputs = outputs.iter().map(|&operand| Port::new(&body.operands, operand)).collect();
    passes::rewrite(body);
    Ok(())
}
