//! NumPy's `.npz` files, compressed or not, as the inputs of one run.

use std::io::{Read, Seek};

use anyhow::{Context, Result};
use zip::ZipArchive;

use super::npy::Array;
use super::{LARGEST_FILE, Scaling, Wanted};
use crate::Tensor;
use crate::data::ports::member_for_input;
use crate::data::read_at_most;

pub const MAGIC: &[u8] = b"PK\x03\x04";

/// Reads the array that is named for the input. If the file `is_for_one_input`, its only array
/// may have any name.
pub fn read(
    file: impl Read + Seek,
    is_for_one_input: bool,
    wanted: &Wanted,
    scaling: &Scaling,
) -> Result<Tensor> {
    let mut archive = ZipArchive::new(file).context("it is no valid .npz file")?;
    let stored = archive.file_names().map(|name| Ok(name?.into_owned()));
    let stored = stored.collect::<Result<Vec<_>>>()?;
    let member = match &stored[..] {
        [only] if is_for_one_input => only,
        _ => member_for_input(wanted.model, wanted.input, &stored)?,
    };
    let mut read = || {
        let mut file = archive.by_name(member)?;
        let array = Array::read_header(&mut file)?;
        // Before it is unpacked, since a small file can hold a huge array.
        array.shape_for(wanted)?;
        array.to_tensor(&read_at_most(file, array.byte_len().min(LARGEST_FILE))?, wanted, scaling)
    };
    read().with_context(|| format!("{member:?}"))
}
