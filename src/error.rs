//! The one error type of the public API.

use hexbridge_graph::status;
use hexbridge_kernels::OutOfMemory;
use thiserror::Error;

use crate::model::{DataType, LimitError, ModelError, OperationId, Port, TensorType, TensorView};
use crate::runtime::{LoadError, RuntimeError, TimeoutError};

/// Why a call failed.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum Error {
    /// The model cannot be read or built.
    #[error(transparent)]
    Model(ModelError),
    /// What a run was given does not fit the model.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A runtime library cannot be used.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// A graph cannot be prepared or executed.
    #[error(transparent)]
    Runtime(RuntimeError),
    /// The runtime did not load, the DSP did not answer or a loop did not end by the [deadline](crate::Options::deadline).
    #[error(transparent)]
    Timeout(#[from] TimeoutError),
    /// The model is larger than hexbridge takes.
    #[error(transparent)]
    Limit(#[from] LimitError),
    /// The system has too little memory. Everything stays usable, and the call may be tried again.
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    /// A model cannot be quantized from these samples.
    #[cfg(feature = "quantize")]
    #[error(transparent)]
    Quantize(#[from] crate::quantize::QuantizeError),
    /// The function that [watches](crate::interrupt::watch) this thread has said to stop.
    #[doc(hidden)]
    #[error("the work was interrupted")]
    Interrupted,
}

impl From<RuntimeError> for Error {
    /// A simulator's memory is the host's.
    fn from(error: RuntimeError) -> Self {
        if let RuntimeError::Call { status: status::OUT_OF_MEMORY, log, .. } = &error
            && let Some(on_host) = OutOfMemory::reported_in(log)
        {
            return Self::OutOfMemory(on_host);
        }
        Self::Runtime(error)
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Limit(limit) => Self::Limit(limit),
            ModelError::OutOfMemory(error) => Self::OutOfMemory(error),
            ModelError::Read(_)
            | ModelError::Malformed(_)
            | ModelError::Tensor { .. }
            | ModelError::Operation { .. }
            | ModelError::Unsupported(_)
            | ModelError::Unbound(_)
            | ModelError::UnknownName { .. }
            | ModelError::InFile { .. } => Self::Model(error),
        }
    }
}

/// What a run was given does not fit the model.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum InputError {
    /// There are too few or too many inputs or outputs.
    #[error("{given} {side}s were given; expected {expected}")]
    #[non_exhaustive]
    Count {
        /// "input" or "output".
        side: &'static str,
        /// How many were given.
        given: usize,
        /// How many the model has.
        expected: usize,
    },
    /// A buffer has the wrong size.
    #[error("{side} {index} has {given} bytes; expected {expected}")]
    #[non_exhaustive]
    Size {
        /// "input" or "output".
        side: &'static str,
        /// The buffer's place.
        index: usize,
        /// Its bytes.
        given: usize,
        /// The tensor's bytes.
        expected: usize,
    },
    /// An input has the wrong data type or shape.
    #[error("input {index} ({name:?}) is {shape:?} {data_type}; expected {expected}")]
    #[non_exhaustive]
    Type {
        /// The input's place.
        index: usize,
        /// Its name in the model.
        name: String,
        /// The data type that was given.
        data_type: DataType,
        /// The shape that was given.
        shape: Vec<usize>,
        /// What the model takes.
        expected: Box<TensorType>,
    },
    /// An input of a node list is empty, or larger than the list declares.
    #[error(
        "input {index} has the shape {shape:?}; expected at least one element, and no more than in {declared:?}"
    )]
    #[non_exhaustive]
    Shape {
        /// The input's place.
        index: usize,
        /// The shape that was given.
        shape: [usize; 4],
        /// The shape that the `INPUT` node declares.
        declared: [usize; 4],
    },
    /// An operation cannot run on the values that reached it, such as an index out of range.
    #[error("operation {id} ({}): {reason}", kind.escape_debug())]
    #[non_exhaustive]
    Value {
        /// The operation's place in the model.
        id: OperationId,
        /// Its name in the model's format.
        kind: String,
        /// What is wrong.
        reason: String,
    },
    /// A [`Buffer`](crate::Buffer) cannot be made or used.
    #[error("the buffer cannot be used: {reason}")]
    #[non_exhaustive]
    Buffer {
        /// What is wrong.
        reason: String,
    },
}

impl InputError {
    pub(crate) fn check_count(
        side: &'static str,
        given: usize,
        expected: usize,
    ) -> Result<(), Self> {
        if given == expected { Ok(()) } else { Err(Self::Count { side, given, expected }) }
    }

    pub(crate) fn check_types(inputs: &[TensorView], ports: &[Port]) -> Result<(), Self> {
        Self::check_count("input", inputs.len(), ports.len())?;
        for (index, (input, port)) in inputs.iter().zip(ports).enumerate() {
            if input.data_type != port.ty.data_type() || input.shape != port.ty.shape() {
                let (name, expected) = (port.name.clone(), Box::new(port.ty.clone()));
                return Err(Self::Type {
                    index,
                    name,
                    data_type: input.data_type,
                    shape: input.shape.to_vec(),
                    expected,
                });
            }
        }
        Ok(())
    }

    pub(crate) fn check_sizes(
        side: &'static str,
        given: impl ExactSizeIterator<Item = usize>,
        expected: impl ExactSizeIterator<Item = usize>,
    ) -> Result<(), Self> {
        Self::check_count(side, given.len(), expected.len())?;
        let wrong =
            given.zip(expected).enumerate().find(|(_, (given, expected))| given != expected);
        wrong.map_or(Ok(()), |(index, (given, expected))| {
            Err(Self::Size { side, index, given, expected })
        })
    }
}
