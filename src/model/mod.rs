//! The typed model that every front end decodes into and both devices run.
//!
//! A [`Model`] is valid by construction and has nothing left open: every shape is known, every
//! parameter is a plain value, and images are NHWC. Later stages do not validate again. The one
//! exception, a model that waits for its sizes or its signature, never gets past `Plan::new`.

mod constants;
mod error;
mod function;
pub(crate) mod limits;
pub(crate) mod operation;
mod tensor;
mod types;
pub(crate) mod values;
mod variants;
mod window;

use std::fmt;
use std::ops::{Index, Range};
use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;
pub(crate) use constants::{Constants, address};
pub use error::ModelError;
pub use function::{Activation, BinaryFunction, UnaryFunction};
pub use limits::LimitError;
pub(crate) use operation::Operation;
pub(crate) use tensor::check_byte_len;
pub use tensor::{Scalar, Tensor, TensorView};
pub use types::{DataType, Quantization, TensorType};
pub(crate) use types::{Element, Encoding, element_count};
pub(crate) use variants::{Origin, Signatures, quoted};
pub use window::Padding;
pub(crate) use window::{Sweep, Window};

/// A tensor of the model that is being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OperandId(pub(crate) u32);

impl OperandId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation's place in the file, or among the calls, that a model came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OperationId(pub(crate) u32);

impl OperationId {
    /// The place, counted from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Its place where `count` other operations come before those of its body.
    pub(crate) fn after(self, count: usize) -> Self {
        Self(self.0 + count as u32)
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub name: String,
    pub ty: TensorType,
    /// A constant's data, aligned for its type.
    pub data: Option<Bytes>,
}

impl Operand {
    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    /// A constant's stored elements. `T` must not be wider than they are.
    pub fn constant<T: Pod>(&self) -> Option<&[T]> {
        self.data
            .as_deref()
            .map(|bytes| if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) })
    }

    /// The values that a constant stands for.
    pub fn constant_values(&self) -> Option<Vec<f64>> {
        self.data.as_ref().map(|bytes| values::real_values(&self.ty, bytes))
    }
}

/// All tensors of a model, by id.
#[derive(Clone, Debug, Default)]
pub(crate) struct Operands(pub Vec<Operand>);

impl Operands {
    pub fn push(&mut self, operand: Operand) -> OperandId {
        self.0.push(operand);
        OperandId(self.0.len() as u32 - 1)
    }
}

impl Index<OperandId> for Operands {
    type Output = Operand;

    fn index(&self, id: OperandId) -> &Operand {
        &self.0[id.index()]
    }
}

/// One typed operation with its results. One operation of a front end may become several
/// primitives, such as a convolution between two transposes; they share an origin.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Primitive {
    pub origin: OperationId,
    pub operation: Operation,
    pub outputs: Vec<OperandId>,
}

/// A tensor that lasts between runs: each run starts with `read` holding the last run's `written`.
#[derive(Clone, Debug)]
pub(crate) struct State {
    pub read: OperandId,
    pub written: OperandId,
    /// What the first run starts with, unless that is the value 0.
    pub initial: Option<Bytes>,
}

impl State {
    /// Writes the initial value into `bytes`.
    pub fn reset(&self, operands: &Operands, bytes: &mut [u8]) {
        match &self.initial {
            Some(initial) => bytes.copy_from_slice(initial),
            None => bytes.fill(operands[self.read].ty.zero_byte()),
        }
    }
}

/// Operations that run in the place of another, whose body they are.
#[derive(Clone, Debug)]
pub(crate) struct Inlined {
    pub parent: OperationId,
    /// What reports call the body.
    pub role: &'static str,
    /// They come after `parent`.
    pub operations: Range<usize>,
}

/// What a front end calls one of its operations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Caption {
    /// Such as `CONV_2D`.
    pub kind: String,
    /// That of its first output. It can be long, so copies share it.
    pub name: Arc<str>,
}

#[derive(Clone, Default)]
pub(crate) struct Body {
    pub operands: Operands,
    /// Each primitive comes after those that it reads from.
    pub primitives: Vec<Primitive>,
    /// The live primitives as they were before the passes, if those changed any.
    pub unrewritten: Option<Arc<[Primitive]>>,
    /// One for each of the front end's operations, by [`OperationId`].
    pub captions: Vec<Caption>,
    pub inlined: Vec<Inlined>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub states: Vec<State>,
    pub signatures: Signatures,
    pub origin: Option<Arc<dyn Origin>>,
    /// The TFLite file and the subgraph that it was read from, for the labels that are packed there.
    #[cfg(feature = "data")]
    pub source: Option<(Bytes, u32)>,
    /// What the caller must still give, if the body has nothing but the ports that its file declares.
    pub unbound: Option<String>,
}

impl Body {
    /// A bound on the lists and tables that one stage makes of a model, without weights and nodes.
    pub fn working_bytes(&self) -> usize {
        let links: usize =
            self.primitives.iter().map(|primitive| primitive.operation.inputs().len()).sum();
        let entries = self.operands.0.len() + self.primitives.len() + self.captions.len();
        entries.saturating_mul(512).saturating_add(links.saturating_mul(64))
    }

    /// A copy to rewrite, which remembers the primitives that the front end gave.
    pub fn keeping_its_oracle(&self) -> Self {
        let unrewritten = self.unrewritten.clone().unwrap_or_else(|| self.primitives[..].into());
        Self { unrewritten: Some(unrewritten), ..self.clone() }
    }

    /// What must outlast a run: the outputs, then the new states.
    pub fn results(&self) -> impl Iterator<Item = OperandId> {
        let outputs = self.outputs.iter().map(|port| port.operand);
        outputs.chain(self.states.iter().map(|state| state.written))
    }

    /// For each operand, whether it has a value when a run starts: a constant, an input or a state.
    pub fn given_operands(&self) -> Vec<bool> {
        let mut given: Vec<_> =
            self.operands.0.iter().map(|operand| operand.data.is_some()).collect();
        let inputs = self.inputs.iter().map(|port| port.operand);
        let states = self.states.iter().map(|state| state.read);
        inputs.chain(states).for_each(|id| given[id.index()] = true);
        given
    }

    /// For each operand, the index of the primitive that writes it.
    pub fn producers(&self) -> Vec<Option<usize>> {
        let mut producers = vec![None; self.operands.0.len()];
        for (index, primitive) in self.primitives.iter().enumerate() {
            primitive.outputs.iter().for_each(|output| producers[output.index()] = Some(index));
        }
        producers
    }

    /// For each operand, how often it is read. Being one of the [results](Self::results) counts.
    pub fn reader_counts(&self) -> Vec<usize> {
        let mut readers = vec![0; self.operands.0.len()];
        let inputs = self.primitives.iter().flat_map(|primitive| primitive.operation.inputs());
        inputs.chain(self.results()).for_each(|id| readers[id.index()] += 1);
        readers
    }
}

/// An input or output of a model.
#[derive(Clone, Debug)]
pub struct Port {
    pub(crate) operand: OperandId,
    pub(crate) name: String,
    /// A signature may give one output several names.
    pub(crate) signature_names: Vec<String>,
    pub(crate) ty: TensorType,
    pub(crate) open_axes: Vec<usize>,
    pub(crate) normalization: Option<Normalization>,
}

/// How raw data, such as a pixel from 0 to 255, becomes an input's value: `(x - mean) / std`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Normalization {
    /// One number, or one per channel.
    pub mean: Vec<f32>,
    /// Likewise.
    pub std: Vec<f32>,
}

impl Port {
    /// With the operand's name and type, and no open axes.
    pub(crate) fn new(operands: &Operands, operand: OperandId) -> Self {
        let Operand { name, ty, .. } = &operands[operand];
        Self::declared(operand, name, ty.clone())
    }

    pub(crate) fn declared(operand: OperandId, name: &str, ty: TensorType) -> Self {
        Self {
            operand,
            name: name.to_owned(),
            signature_names: Vec::new(),
            ty,
            open_axes: Vec::new(),
            normalization: None,
        }
    }

    /// The name of its tensor, which may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name in the model's [signature](Model::signature), which is the one that its author chose.
    pub fn signature_name(&self) -> Option<&str> {
        self.signature_names.first().map(String::as_str)
    }

    /// The data type, quantization and shape.
    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// The axes of an input whose size the model leaves open, such as a dynamic batch.
    /// [`Model::with_input_shapes`] sets them.
    pub fn open_axes(&self) -> &[usize] {
        &self.open_axes
    }

    /// What a TFLite file's metadata asks the caller to do to this input. A run does not apply it.
    pub fn normalization(&self) -> Option<&Normalization> {
        self.normalization.as_ref()
    }
}

/// A neural network. Clones share the data.
///
/// It is validated and has all its shapes, unless its file leaves sizes open and it does not fit the
/// placeholders stored for them. Then it has only the inputs and outputs that the file declares, and
/// must go through [`Model::with_input_shapes`] before it is planned.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Body>);

impl Model {
    /// What a run takes, in order.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// What a run gives, in order.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    /// This model as it was before the passes rewrote it. Its operands have the same ids.
    pub(crate) fn unrewritten(&self) -> Self {
        let Some(primitives) = self.0.unrewritten.as_deref() else { return self.clone() };
        let primitives = primitives.to_vec();
        Self(Arc::new(Body { primitives, unrewritten: None, ..Body::clone(&self.0) }))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .field("operations", &self.0.captions.len())
            .finish()
    }
}
