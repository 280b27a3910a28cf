//! Builds a model from Rust calls.

mod arithmetic;
mod indexing;
mod logic;
mod movement;
mod options;
mod ranking;
mod sequence;
mod sound;

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};

pub use options::{Conv2dOptions, CumSumOptions, LrnOptions, PoolOptions, SoftmaxOptions};
pub use ranking::{SuppressionOptions, SuppressionOutputs, TopKOutputs};
pub use sequence::{DetectionOutputs, LstmOptions, LstmOutputs, LstmState};

use crate::bind::Binder;
use crate::error::Error;
use crate::model::{
    Constants, Element, Model, ModelError, OperandId, Operation, OperationId, Quantization, Scalar,
    Tensor, TensorType,
};

/// The next id to give to a caller. All builders share it, so that no id is valid in two of them.
static NEXT_ID: AtomicU32 = AtomicU32::new(0);

/// Builds a [`Model`], one operation at a time.
///
/// Each call validates its operands and works out the shape of its result. A call that fails
/// changes nothing, so the builder can still be used. An operation on constants alone is computed
/// at once.
///
/// Images are `[batch, height, width, depth]`. Data is float32, float16, or uint8, int8 or int16 with
/// one scale. A result has the data type of the first operand. A parameter named `output` gives the
/// [`Quantization`] of a quantized result; `None` keeps that of the first operand, and is what
/// float data takes.
#[derive(Default)]
pub struct ModelBuilder {
    binder: Binder,
    constants: Constants,
    /// The binder's id for each id that the caller has been given.
    binder_ids: HashMap<OperandId, OperandId>,
    /// The operations, by the id that the caller has for their first result.
    operations: HashMap<OperandId, OperationId>,
}

impl ModelBuilder {
    /// A builder with no operations.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the model's next input.
    pub fn input(&mut self, name: &str, ty: TensorType) -> Result<OperandId, Error> {
        let id = self.binder.input(name, ty)?;
        Ok(self.new_public_id(id))
    }

    /// Adds a constant, such as weights. `values` must have the data type and the size of `ty`.
    pub fn constant<T: Scalar>(
        &mut self,
        name: &str,
        ty: TensorType,
        values: &[T],
    ) -> Result<OperandId, Error> {
        let tensor = Tensor::new(ty, values).map_err(|mut error| {
            if let Error::Model(ModelError::Tensor { name: unnamed, .. }) = &mut error {
                name.clone_into(unnamed);
            }
            error
        })?;
        self.constant_tensor(name, tensor)
    }

    /// Adds a constant without copying its data. Equal constants are kept once.
    pub fn constant_tensor(&mut self, name: &str, tensor: Tensor) -> Result<OperandId, Error> {
        let data = self.constants.share(bytes::Bytes::from_owner(tensor.data))?;
        let id = self.binder.constant(name, tensor.ty, data)?;
        Ok(self.new_public_id(id))
    }

    /// Adds a tensor that a session keeps between runs, such as an LSTM's state. It starts as the
    /// value 0, and [`keep_state`](Self::keep_state) says what it holds next.
    pub fn state(&mut self, name: &str, ty: TensorType) -> Result<OperandId, Error> {
        let id = self.binder.state(name, ty)?;
        Ok(self.new_public_id(id))
    }

    /// Makes `next`, which has the type and the size of `state`, what `state` holds in the next run.
    pub fn keep_state(&mut self, state: OperandId, next: OperandId) -> Result<(), Error> {
        let (state, next) = (self.binder_id(state)?, self.binder_id(next)?);
        self.binder.keep_state(state, next).map_err(|error| {
            // The binder names the last operation, which is not at fault here.
            let ModelError::Operation { reason, .. } = error else { return error };
            let name = self.binder.operand(state).name.clone();
            ModelError::Tensor { name, reason: format!("cannot be kept: {reason}") }
        })?;
        Ok(())
    }

    /// The data type, quantization and shape of a tensor.
    pub fn ty(&self, id: OperandId) -> Result<&TensorType, Error> {
        Ok(&self.binder.operand(self.binder_id(id)?).ty)
    }

    /// Names a result, for messages and for [`Port::name`](crate::Port::name). An operation goes by
    /// the [name](crate::Placement::name) of its first result.
    pub fn set_name(&mut self, id: OperandId, name: &str) -> Result<(), Error> {
        self.binder.rename(self.binder_id(id)?, name);
        if let Some(&operation) = self.operations.get(&id) {
            self.binder.name_operation(operation, name);
        }
        Ok(())
    }

    /// Ends the model. What neither `outputs` nor a state depends on is dropped.
    pub fn finish(self, outputs: impl IntoIterator<Item = OperandId>) -> Result<Model, Error> {
        let outputs =
            outputs.into_iter().map(|id| self.binder_id(id)).collect::<Result<Vec<_>, _>>()?;
        if outputs.is_empty() {
            return Err(ModelError::Malformed("the model has no outputs".to_owned()).into());
        }
        Ok(self.binder.finish(&outputs)?)
    }

    fn new_public_id(&mut self, bound: OperandId) -> OperandId {
        let id = OperandId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        self.binder_ids.insert(id, bound);
        id
    }

    fn binder_id(&self, id: OperandId) -> Result<OperandId, ModelError> {
        let foreign = || ModelError::Malformed("a tensor comes from another builder".to_owned());
        self.binder_ids.get(&id).copied().ok_or_else(foreign)
    }

    /// The type of a result: the data type of `input`, with the quantization `output` or else its own.
    fn result_like(
        &self,
        input: OperandId,
        output: impl Into<Option<Quantization>>,
    ) -> Result<Element, Error> {
        let element = &self.ty(input)?.element;
        Ok(output.into().map_or(element.clone(), |new| Element::quantized(element.data_type, new)))
    }

    /// Binds an operation named `kind`, wholly or not at all, and gives its results public ids.
    fn bind(
        &mut self,
        kind: &str,
        bind: impl FnOnce(&mut Binder) -> Result<Vec<OperandId>, ModelError>,
    ) -> Result<Vec<OperandId>, Error> {
        let (operation, results) =
            self.binder.all_or_nothing(|binder| Ok((binder.begin(kind)?, bind(binder)?)))?;
        let ids: Vec<_> = results.into_iter().map(|id| self.new_public_id(id)).collect();
        self.operations.extend(ids.first().map(|&first| (first, operation)));
        Ok(ids)
    }

    /// Binds an operation named `kind` as what `decompose` makes of `inputs`, which have public ids.
    pub(crate) fn decompose<const N: usize>(
        &mut self,
        kind: &str,
        mut inputs: [OperandId; N],
        decompose: impl FnOnce(&mut Binder, [OperandId; N]) -> Result<OperandId, ModelError>,
    ) -> Result<OperandId, Error> {
        for input in &mut inputs {
            *input = self.binder_id(*input)?;
        }
        Ok(self.bind(kind, |binder| Ok(vec![decompose(binder, inputs)?]))?[0])
    }

    /// Adds an operation whose operands have public ids.
    fn push_many(
        &mut self,
        kind: &str,
        mut operation: Operation,
        results: &[Element],
    ) -> Result<Vec<OperandId>, Error> {
        for input in operation.inputs_mut() {
            *input = self.binder_id(*input)?;
        }
        self.bind(kind, |binder| binder.add_many(operation, results))
    }

    fn push(
        &mut self,
        kind: &str,
        operation: impl Into<Operation>,
        result: Element,
    ) -> Result<OperandId, Error> {
        Ok(self.push_many(kind, operation.into(), &[result])?[0])
    }
}

/// Axes or sizes, as formats write them.
fn signed(numbers: &[usize]) -> Vec<i64> {
    numbers.iter().map(|&number| number.try_into().unwrap_or(i64::MAX)).collect()
}

impl fmt::Debug for ModelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelBuilder")
            .field("tensors", &self.binder_ids.len())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DataType;
    use crate::model::operation::Reduction;

    type Call = fn(&mut ModelBuilder, OperandId) -> Result<OperandId, Error>;

    fn with_input() -> (ModelBuilder, OperandId) {
        let mut builder = ModelBuilder::new();
        let x = builder.input("x", TensorType::new(DataType::F16, [1, 4, 4, 2])).unwrap();
        (builder, x)
    }

    #[test]
    fn a_failed_call_names_its_cause_and_changes_nothing() {
        let cases: [(Call, &str); 9] = [
            (|b, x| b.add(x, with_input().1, None), "a tensor comes from another builder"),
            (|b, _| b.reshape(with_input().1, &[32]), "a tensor comes from another builder"),
            (|b, x| b.reshape(x, &[31]), "operation 0 (RESHAPE): shape [1, 4, 4, 2] cannot become"),
            (|b, x| b.tile(x, &[1 << 20; 4]), "the limit is"),
            (|b, _| b.concat(&[], 0, None), "it has no inputs"),
            (|b, x| b.reduce(Reduction::Sum, x, &[4], false, None), "axis 4 is out of range"),
            (|b, _| b.constant("w", TensorType::f32([2]), &[1.0_f32]), "\"w\" has 4 bytes"),
            (|b, x| b.keep_state(x, x).map(|()| x), "\"x\" cannot be kept"),
            (
                |b, x| {
                    b.transpose_conv_2d(
                        x,
                        x,
                        None,
                        [4, 4],
                        Conv2dOptions::default().dilation(2, 2),
                        None,
                    )
                },
                "the dilation is [2, 2]",
            ),
        ];
        let finished = |mut builder: ModelBuilder, x| {
            let y = builder.add(x, x, None).unwrap();
            let body = builder.finish([y]).unwrap().0;
            format!("{:?}", (&body.operands, &body.primitives, &body.captions))
        };
        let (untouched, x) = with_input();
        let expected = finished(untouched, x);
        for (call, cause) in cases {
            let (mut builder, x) = with_input();
            let message = call(&mut builder, x).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
            assert_eq!(finished(builder, x), expected, "after: {message}");
        }
    }

    #[test]
    fn a_model_needs_outputs_of_its_own() {
        for (outputs, cause) in [(vec![], "no outputs"), (vec![with_input().1], "another builder")]
        {
            let message = with_input().0.finish(outputs).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn an_output_has_the_name_that_was_set() {
        let (mut builder, x) = with_input();
        let y = builder.softmax(x, SoftmaxOptions::default(), None).unwrap();
        builder.set_name(y, "scores").unwrap();
        let model = builder.finish([y]).unwrap();
        assert_eq!(model.outputs()[0].name(), "scores");
        assert_eq!(model.outputs()[0].ty(), model.inputs()[0].ty());
    }
}
