//! The TFLite front end.
//!
//! A file, or LiteRT's C structs in a delegate, fill a [`Subgraph`] of plain values. That is
//! decoded one operator at a time, and again whenever an open axis gets another size. Each
//! operator has one row in `operators/`, which serves both sources.

mod builtin;
mod call;
mod decode;
mod fields;
mod file;
mod metadata;
mod operators;
mod options;
mod row;
mod sparse;
mod subgraph;
mod table;
mod tensors;

use std::fs::File;
use std::io;
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;
pub use options::NodeOptions;
pub use subgraph::{Code, Level, Operator, Sparsity, Subgraph, Tensor};

use crate::error::Error;
use crate::model::{Model, ModelError};

impl Model {
    /// Reads a `.tflite` file. It is mapped, not copied, and so must not change while the model,
    /// or anything made from it, lives.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = map(path).map_err(ModelError::Read);
        Ok(bytes.and_then(read).map_err(|error| error.in_file(path))?)
    }

    /// Reads the contents of a `.tflite` file. The model keeps them, and copies no weights.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Error> {
        Ok(read(Bytes::from_owner(bytes))?)
    }
}

fn read(bytes: Bytes) -> Result<Model, ModelError> {
    decode::decode(file::read(&bytes)?.into(), None)
}

fn map(path: &Path) -> io::Result<Bytes> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = File::open(path)?;
    // SAFETY: the mapping is only read, and `Model::open` documents that the file must not change.
    Ok(Bytes::from_owner(unsafe { Mmap::map(&file) }?))
}
