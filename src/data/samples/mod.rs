//! Reads many samples of a model's inputs, one at a time.

mod arrays;
mod folder;
mod stack;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

pub use self::arrays::ArrayInMemory;
use self::arrays::Arrays;
use super::input::{self, Array};
use super::{Opened, Scaling};
use crate::Tensor;

/// A damaged header may promise any number.
const MOST_SAMPLES: usize = 10_000_000;

/// Where samples are.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A `.npy` file, an `.npz` file or a folder.
    Path(&'a Path),
    /// An array for each input, in the inputs' order, with the samples stacked as in a `.npy` file.
    Arrays(&'a [ArrayInMemory<'a>]),
}

impl<'a, P: AsRef<Path> + ?Sized> From<&'a P> for Source<'a> {
    fn from(path: &'a P) -> Self {
        Self::Path(path.as_ref())
    }
}

/// One tensor for each input, with where it is in the whole.
pub struct Sample<'a> {
    /// In the order of the model's inputs.
    pub tensors: &'a [Tensor],
    /// Its file, or its number in a stack.
    pub label: &'a str,
    /// The number of samples.
    pub total: usize,
}

/// Gives `take` each sample, up to the first that is unreadable. The first sets the open axes.
pub fn for_each<'a>(
    source: impl Into<Source<'a>>,
    mut opened: Opened,
    scaling: &Scaling,
    take: &mut dyn FnMut(Sample) -> Result<()>,
) -> Result<()> {
    let samples = Samples::open(source.into(), &opened)?;
    let total = samples.count();
    samples.read(&mut |stored| {
        let mut deliver = || {
            let tensors = stored.tensors(&opened, scaling)?;
            opened = opened.sized_for(&tensors)?;
            take(Sample { tensors: &tensors, label: &stored.name, total })
        };
        let outcome = deliver().map_err(|error| error.context(stored.name.clone()));
        samples.name_source(outcome).map(ControlFlow::Continue)
    })
}

/// The samples of a source, counted but not yet read.
pub(crate) struct Samples<'a> {
    source: Source<'a>,
    opened: Opened,
    entries: Vec<Entry<'a>>,
}

enum Entry<'a> {
    /// One sample, with a file for each input.
    Files(Vec<PathBuf>),
    /// With their number.
    Stacked(Arrays<'a>, usize),
    /// An `.npz` file of a folder, which counts as one sample; and what is wrong with it.
    Unreadable(PathBuf, String),
}

/// A sample as it is stored. Making tensors of it is the larger work, which any thread can do.
pub(crate) struct Stored {
    /// Its file, or its number in a stack.
    pub name: String,
    /// One for each input, or why there are none.
    parts: Result<Vec<Part>, String>,
}

type Take<'a> = &'a mut dyn FnMut(Stored) -> Result<ControlFlow<()>>;

enum Part {
    File(PathBuf),
    Array(Array, Vec<u8>),
}

impl<'a> Samples<'a> {
    pub fn open(source: Source<'a>, opened: &Opened) -> Result<Self> {
        ensure!(!opened.model.inputs().is_empty(), "the model has no inputs");
        let mut samples = Self { source, opened: opened.clone(), entries: Vec::new() };
        let entries = match source {
            Source::Path(folder) if folder.is_dir() => folder::entries(folder, opened),
            Source::Path(file) => {
                Entry::stacked(Arrays::File(file.into()), opened).map(|it| vec![it])
            }
            Source::Arrays(arrays) => {
                Entry::stacked(Arrays::Memory(arrays), opened).map(|it| vec![it])
            }
        };
        samples.entries = samples.name_source(entries)?;
        samples.name_source(check_count(samples.count()))?;
        Ok(samples)
    }

    /// Unreadable ones included.
    pub fn count(&self) -> usize {
        self.entries.iter().map(Entry::count).fold(0, usize::saturating_add)
    }

    pub fn path(&self) -> Option<&Path> {
        if let Source::Path(path) = self.source { Some(path) } else { None }
    }

    /// For each sample, its file within the folder. Empty if the source is no folder.
    pub fn files(&self) -> Vec<&Path> {
        let each = self.entries.iter().filter_map(|it| Some((self.file_of(it)?, it.count())));
        each.flat_map(|(file, count)| std::iter::repeat_n(file, count)).collect()
    }

    fn file_of<'e>(&self, entry: &'e Entry) -> Option<&'e Path> {
        let file = match entry {
            Entry::Files(files) => &files[0],
            Entry::Stacked(Arrays::File(file), _) | Entry::Unreadable(file, _) => file,
            Entry::Stacked(Arrays::Memory(_), _) => return None,
        };
        file.strip_prefix(self.path()?).ok().filter(|within| !within.as_os_str().is_empty())
    }

    /// Gives `take` each sample in order, until it breaks.
    pub fn read(&self, take: Take) -> Result<()> {
        for entry in &self.entries {
            let mut only = |parts| take(Stored { name: self.name(entry, 0), parts });
            let flow = match entry {
                Entry::Files(files) => only(Ok(files.iter().cloned().map(Part::File).collect())),
                Entry::Unreadable(_, reason) => only(Err(reason.clone())),
                Entry::Stacked(arrays, _) => self.read_stacked(entry, arrays, take),
            };
            if flow?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn read_stacked(&self, entry: &Entry, arrays: &Arrays, take: Take) -> Result<ControlFlow<()>> {
        let mut archives = Vec::new();
        let mut stacks = self.name_source(arrays.stacks(&self.opened, &mut archives))?;
        for number in 0..entry.count() {
            let name = self.name(entry, number);
            let parts = stacks.iter_mut().enumerate().map(|(input, stack)| {
                stack.next().with_context(|| self.opened.describe_input(input))
            });
            let parts = match parts.collect::<Result<_>>() {
                Ok(parts) => Ok(parts),
                // The other files of a folder may be whole.
                Err(error) if self.file_of(entry).is_some() => Err(format!("{error:#}")),
                Err(error) => return self.name_source(Err(error.context(name))),
            };
            if take(Stored { name, parts })?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn name(&self, entry: &Entry, number: usize) -> String {
        match self.file_of(entry).map(Path::display) {
            Some(file) if entry.count() == 1 => file.to_string(),
            Some(file) => format!("{file}, sample {number}"),
            None => format!("sample {number}"),
        }
    }

    fn name_source<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| {
            self.path().map_or("the samples".to_owned(), |it| it.display().to_string())
        })
    }
}

impl<'a> Entry<'a> {
    fn stacked(arrays: Arrays<'a>, opened: &Opened) -> Result<Self> {
        let counts =
            Vec::from_iter(arrays.stacks(opened, &mut Vec::new())?.iter().map(|it| it.count));
        ensure!(
            counts.iter().all(|&count| count == counts[0]),
            "its arrays have {counts:?} samples; expected as many in each"
        );
        check_count(counts[0])?;
        Ok(Self::Stacked(arrays, counts[0]))
    }

    fn count(&self) -> usize {
        if let Self::Stacked(_, count) = self { *count } else { 1 }
    }
}

fn check_count(count: usize) -> Result<()> {
    ensure!(count <= MOST_SAMPLES, "it has {count} samples; the limit is {MOST_SAMPLES}");
    Ok(())
}

impl Stored {
    /// One for each input of the model that the samples were opened for.
    pub fn tensors(&self, opened: &Opened, scaling: &Scaling) -> Result<Vec<Tensor>> {
        (0..opened.model.inputs().len()).map(|it| self.tensor(it, opened, it, scaling)).collect()
    }

    /// Whether what is stored for an input has pixels, by its file's ending.
    pub fn is_picture(&self, part: usize) -> bool {
        let part = self.parts.as_ref().map(|parts| &parts[part]);
        matches!(part, Ok(Part::File(path)) if image::ImageFormat::from_path(path).is_ok())
    }

    /// What is stored for the input `part`, as an `input` of any model.
    pub fn tensor(
        &self,
        part: usize,
        opened: &Opened,
        input: usize,
        scaling: &Scaling,
    ) -> Result<Tensor> {
        let (parts, wanted) =
            (self.parts.as_ref().map_err(|it| anyhow!("{it}"))?, opened.wanted(input));
        let tensor = match &parts[part] {
            Part::File(path) => input::read_one(path, &wanted, scaling),
            Part::Array(array, bytes) => array.to_tensor(bytes, &wanted, scaling),
        };
        tensor.with_context(|| opened.describe_input(input))
    }
}
