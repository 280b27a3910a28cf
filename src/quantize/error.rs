//! Why a model cannot be quantized from the samples that were given.

use thiserror::Error;

/// Why a model cannot be quantized from the samples that were given.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum QuantizeError {
    /// Every operation is 8-bit already, has no 8-bit form, or was to be kept float.
    #[error("the model has no float operation that can become 8-bit")]
    NothingToDo,
    /// A name in [`keep_float`](super::QuantizeOptions::keep_float) fits no operation.
    #[error(
        "{name:?} is not the number, the type or the output's name of any operation of the model"
    )]
    #[non_exhaustive]
    UnknownOperation {
        /// As it was given.
        name: String,
    },
    /// Too few samples were added.
    #[error("{given} samples are too few: at least {fewest} are needed, and 50 to 200 are usual")]
    #[non_exhaustive]
    TooFewSamples {
        /// How many there were.
        given: usize,
        /// How many are needed.
        fewest: usize,
    },
    /// A sample holds NaN or infinity.
    #[error("sample {sample} holds {value} in the input {input:?}")]
    #[non_exhaustive]
    NotFinite {
        /// Counted from 0.
        sample: usize,
        /// The input's name.
        input: String,
        /// The first such value.
        value: f32,
    },
    /// The samples say nothing about an input's range.
    #[error(
        "the input {input:?} is constant: it is the same in all samples, which must be real data"
    )]
    #[non_exhaustive]
    Constant {
        /// The input's name.
        input: String,
    },
    /// The samples were prepared otherwise than the model's metadata says.
    #[error(
        "the input {input:?} has values from {} to {}, but the model's metadata says that its pixels go from {} to {}",
        found[0], found[1], stated[0], stated[1]
    )]
    #[non_exhaustive]
    Metadata {
        /// The input's name.
        input: String,
        /// The range of the samples.
        found: [f32; 2],
        /// The range that the metadata gives.
        stated: [f32; 2],
    },
    /// A tensor that must have a range has none.
    #[error("the tensor {tensor:?} holds NaN or infinity; keep the operations around it float")]
    #[non_exhaustive]
    Infinite {
        /// Its name.
        tensor: String,
    },
    /// The files that are packed into the model cannot be read.
    #[error("the files that are packed into the model are damaged: {0}")]
    Attachments(String),
    /// The caller's progress function asked to stop.
    #[error("quantizing was interrupted")]
    Interrupted,
}
