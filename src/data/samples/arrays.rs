//! Stacked samples for all inputs: in a `.npy` file, in an `.npz` file, or in memory.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use super::stack::Stack;
use crate::data::Opened;
use crate::data::input::{Array, NPY_MAGIC};
use crate::data::ports::member_for_input;

const ZIP_MAGIC: &[u8] = b"PK";

/// An array as NumPy holds it, in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct ArrayInMemory<'a> {
    /// NumPy's `dtype.str`, such as `<f4`.
    pub dtype: &'a str,
    /// That of the whole stack.
    pub shape: &'a [usize],
    /// All its elements.
    pub bytes: &'a [u8],
}

pub(super) enum Arrays<'a> {
    File(PathBuf),
    Memory(&'a [ArrayInMemory<'a>]),
}

type Archive = ZipArchive<BufReader<File>>;

impl Arrays<'_> {
    /// One for each input. Those of an `.npz` file read from handles that it leaves in `archives`.
    pub fn stacks<'s>(
        &'s self,
        opened: &Opened,
        archives: &'s mut Vec<Archive>,
    ) -> Result<Vec<Stack<'s>>> {
        let stack = |input, array: Result<Array>, data| {
            let stack = array.and_then(|array| Stack::new(array, data, &opened.wanted(input)));
            stack.with_context(|| opened.describe_input(input))
        };
        match self {
            Self::File(path) => {
                let files = array_files(path, opened, archives)?.into_iter().enumerate();
                files
                    .map(|(input, mut file)| stack(input, Array::read_header(&mut file), file))
                    .collect()
            }
            Self::Memory(arrays) => {
                let (given, count) = (arrays.len(), opened.model.inputs().len());
                ensure!(
                    given == count,
                    "there are {given} arrays, but the model has {count} inputs"
                );
                let arrays = arrays.iter().enumerate();
                arrays
                    .map(|(input, it)| {
                        stack(input, Array::new(it.dtype, it.shape), Box::new(it.bytes))
                    })
                    .collect()
            }
        }
    }
}

/// A `.npy` file for each input.
fn array_files<'s>(
    path: &Path,
    opened: &Opened,
    archives: &'s mut Vec<Archive>,
) -> Result<Vec<Box<dyn Read + 's>>> {
    let (mut file, mut start) = (BufReader::new(File::open(path)?), Vec::new());
    file.by_ref().take(NPY_MAGIC.len() as u64).read_to_end(&mut start)?;
    file.rewind()?;
    let count = opened.model.inputs().len();
    if start == NPY_MAGIC {
        ensure!(
            count == 1,
            "it holds one array, but the model has {count} inputs; give an .npz file with an array for each"
        );
        return Ok(vec![Box::new(file)]);
    }
    ensure!(start.starts_with(ZIP_MAGIC), "it is no .npy file, no .npz file and no folder");
    // Each array is read at its own place, and so through its own handle.
    let open = |_| Ok(ZipArchive::new(BufReader::new(File::open(path)?))?);
    *archives = (0..count).map(open).collect::<Result<_>>().context("it is no valid .npz file")?;
    let stored = archives[0].file_names().map(|name| Ok(name?.into_owned()));
    let stored = stored.collect::<Result<Vec<_>>>()?;
    let files = archives.iter_mut().enumerate().map(|(input, archive)| {
        let member = member_for_input(&opened.model, input, &stored)?;
        Ok(Box::new(BufReader::new(archive.by_name(member)?)) as Box<dyn Read>)
    });
    files.collect()
}
