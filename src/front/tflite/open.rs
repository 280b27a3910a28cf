//! The ways from a file, or its bytes, to a model.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use hexbridge_kernels::{AlignedBytes, OutOfMemory};
use memmap2::Mmap;

use super::{entry, file, foreign};
use crate::error::Error;
use crate::model::{Model, ModelError};

impl Model {
    /// Reads a `.tflite` file into memory. What happens to the file afterwards does not matter.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::open_with_file(path)?.0)
    }

    /// [`Self::open`], with the bytes that the model was read from.
    #[doc(hidden)]
    pub fn open_with_file(path: impl AsRef<Path>) -> Result<(Self, Bytes), Error> {
        let path = path.as_ref();
        load(path, |mut source, len| {
            // A large file that is no model is refused without being read.
            let mut header = [0; file::HEADER_BYTES];
            let header = &mut header[..len.min(file::HEADER_BYTES)];
            source.read_exact(header).map_err(ModelError::Read)?;
            file::check_header(header, Some(path))?;
            let mut bytes = AlignedBytes::zeroed(len)?;
            let (start, rest) = bytes.split_at_mut(header.len());
            start.copy_from_slice(header);
            source.read_exact(rest).map_err(ModelError::Read)?;
            Ok(Bytes::from_owner(bytes))
        })
    }

    /// Maps a `.tflite` file, so that the system can drop its pages, and share them between processes.
    ///
    /// # Safety
    /// Nothing may write to the file or shorten it while the model, or anything made from it, lives.
    /// Removing it, or renaming another over it, is safe.
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        let loaded = load(path.as_ref(), |source, len| match unsafe { Mmap::map(&source) } {
            Ok(mapping) => Ok(Bytes::from_owner(mapping)),
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                Err(OutOfMemory::of(len).into())
            }
            Err(error) => Err(ModelError::Read(error)),
        });
        Ok(loaded?.0)
    }

    /// Reads the contents of a `.tflite` file. The model keeps them, and copies no weights.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Error> {
        Ok(entry::open(Bytes::from_owner(bytes), None)?)
    }
}

/// `contents` is given the file and its length.
fn load(
    path: &Path,
    contents: impl FnOnce(File, usize) -> Result<Bytes, ModelError>,
) -> Result<(Model, Bytes), Error> {
    let bytes =
        open_regular(path).map_err(ModelError::Read).and_then(|(file, len)| contents(file, len));
    let model = bytes.and_then(|bytes| Ok((entry::open(bytes.clone(), Some(path))?, bytes)));
    Ok(model.map_err(|error| error.in_file(path))?)
}

fn open_regular(path: &Path) -> io::Result<(File, usize)> {
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        let cause = foreign::describe_folder(path).unwrap_or("it is not a regular file");
        return Err(io::Error::other(cause));
    }
    let file = File::open(path)?;
    let len = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
    Ok((file, len))
}
