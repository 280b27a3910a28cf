//! Reads many samples of a model's inputs, one at a time.

mod folder;
mod stack;

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use self::stack::Stack;
use super::{Opened, Scaling, input, names};
use crate::{Model, Tensor};

const ZIP_MAGIC: &[u8] = b"PK";

/// One tensor for each input, with where it is in the whole.
pub struct Sample<'a> {
    /// In the order of the model's inputs.
    pub tensors: &'a [Tensor],
    /// Its file, or its number in a stack.
    pub label: &'a str,
    /// The number of samples, which is an estimate for a folder of stacks.
    pub total: usize,
}

struct Reader<'a> {
    /// After the first sample, its open axes have that sample's sizes.
    opened: Opened,
    scaling: &'a Scaling,
    take: &'a mut dyn FnMut(Sample) -> Result<()>,
}

/// Gives `take` each sample of a `.npy` file, an `.npz` file or a folder.
pub fn for_each(
    path: &Path,
    opened: Opened,
    scaling: &Scaling,
    take: &mut dyn FnMut(Sample) -> Result<()>,
) -> Result<()> {
    ensure!(!opened.model.inputs().is_empty(), "the model has no inputs");
    let mut reader = Reader { opened, scaling, take };
    let outcome =
        if path.is_dir() { reader.read_folder(path) } else { reader.read_file(path, None) };
    outcome.with_context(|| path.display().to_string())
}

impl Reader<'_> {
    fn deliver(&mut self, sample: Sample) -> Result<()> {
        if !self.opened.has_shapes {
            let shapes = Vec::from_iter(sample.tensors.iter().map(|tensor| tensor.ty().shape()));
            self.opened =
                Opened { model: self.opened.model.with_input_shapes(&shapes)?, has_shapes: true };
        }
        let label = sample.label;
        (self.take)(sample).with_context(|| label.to_owned())
    }

    /// `files_in_all` counts the files of the folder that this one is in.
    fn read_file(&mut self, path: &Path, files_in_all: Option<usize>) -> Result<()> {
        let (mut file, mut start) = (BufReader::new(File::open(path)?), Vec::new());
        file.by_ref().take(input::NPY_MAGIC.len() as u64).read_to_end(&mut start)?;
        file.rewind()?;
        if start == input::NPY_MAGIC {
            let count = self.opened.model.inputs().len();
            ensure!(
                count == 1,
                "it holds one array, but the model has {count} inputs; give an .npz file with an array for each"
            );
            return self.read_stacks(vec![Box::new(file)], files_in_all);
        }
        ensure!(start.starts_with(ZIP_MAGIC), "it is no .npy file, no .npz file and no folder");
        // Each array is read at its own place, and so through its own handle.
        let open = || Ok(ZipArchive::new(BufReader::new(File::open(path)?))?);
        let archives = self.opened.model.inputs().iter().map(|_| open());
        let mut archives =
            archives.collect::<Result<Vec<_>>>().context("it is no valid .npz file")?;
        let stored = archives[0].file_names().map(|name| Ok(name?.into_owned()));
        let members = members_by_input(&self.opened.model, &stored.collect::<Result<Vec<_>>>()?)?;
        let arrays = archives.iter_mut().zip(members).map(|(archive, member)| {
            Ok(Box::new(BufReader::new(archive.by_name(&member)?)) as Box<dyn Read>)
        });
        self.read_stacks(arrays.collect::<Result<_>>()?, files_in_all)
    }

    fn read_stacks(
        &mut self,
        arrays: Vec<Box<dyn Read + '_>>,
        files_in_all: Option<usize>,
    ) -> Result<()> {
        let open = |(input, array)| {
            Stack::new(array, &self.opened.wanted(input))
                .with_context(|| self.opened.describe_input(input))
        };
        let mut stacks = arrays.into_iter().enumerate().map(open).collect::<Result<Vec<_>>>()?;
        let counts = Vec::from_iter(stacks.iter().map(|stack| stack.count));
        ensure!(
            counts.iter().all(|&count| count == counts[0]),
            "its arrays have {counts:?} samples; expected as many in each"
        );
        for number in 0..counts[0] {
            let label = format!("sample {number}");
            let next = |(input, stack): (usize, &mut Stack)| {
                let tensor = stack.next(&self.opened.wanted(input), self.scaling);
                tensor.with_context(|| format!("{label}, {}", self.opened.describe_input(input)))
            };
            let tensors = stacks.iter_mut().enumerate().map(next).collect::<Result<Vec<_>>>()?;
            self.deliver(Sample {
                tensors: &tensors,
                label: &label,
                total: counts[0] * files_in_all.unwrap_or(1),
            })?;
        }
        Ok(())
    }
}

/// For each input, which of the `stored` arrays or folders has its name, or else its place.
fn members_by_input(model: &Model, stored: &[String]) -> Result<Vec<String>> {
    let stem = |member: &'_ String| member.strip_suffix(".npy").unwrap_or(member).to_owned();
    let find = |input: usize| {
        let by_name =
            |member: &&String| model.input_index(&stem(member)).is_ok_and(|found| found == input);
        // `numpy.savez` gives such names to arrays that have none.
        let by_place =
            |member: &&String| [format!("arr_{input}"), input.to_string()].contains(&stem(member));
        let only = (stored.len() == 1 && model.inputs().len() == 1).then(|| &stored[0]);
        match stored.iter().find(by_name).or(stored.iter().find(by_place)).or(only) {
            Some(member) => Ok(member.clone()),
            None => bail!(
                "nothing in it is named for input {input} ({}); it holds {:?}",
                names(&model.inputs()[input]),
                Vec::from_iter(stored.iter().take(20).map(stem))
            ),
        }
    };
    (0..model.inputs().len()).map(find).collect()
}
