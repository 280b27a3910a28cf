//! Reads the true classes, and lines them up with the samples.

mod array;
mod numbering;
mod table;

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::numbering::Numbering;
use super::EvaluateOptions;
use crate::data::input::NPY_MAGIC;
use crate::data::labels::Labels;
use crate::data::samples::Samples;
use crate::data::{read_at_most, text};
use crate::task::Decoder;

/// One-hot rows for 50,000 samples of 1,000 classes take 400 MB.
const LARGEST_FILE: u64 = 1 << 30;

/// Where the true classes are.
#[derive(Clone, Copy, Debug)]
pub enum Truth<'a> {
    /// A `.npy` file, a table, or the samples' own folder, which has a folder for each class.
    Path(&'a Path),
    /// The contents of a `.npy` file.
    Npy(&'a [u8]),
}

/// Classes as the user wrote them: numbers or names.
enum Stated {
    /// One for each item of each sample.
    InOrder(Vec<String>),
    /// Likewise, from an array, whose numbers are always the model's.
    Array(Vec<String>),
    /// For each sample, that of its file.
    ByFile(Vec<Option<String>>),
}

/// The class of each item of each sample, where it has one; or none at all. Unreadable samples keep
/// their places.
pub(super) fn read(
    samples: &Samples,
    decoder: &Decoder,
    labels: &Labels,
    settings: &EvaluateOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<Option<usize>>> {
    let (Some(items), Some(classes)) = (decoder.classified_items(), decoder.class_count()) else {
        return Ok(Vec::new());
    };
    let is_asked_for = settings.truth.is_some();
    let offset = settings.truth_offset;
    let files = samples.files();
    let resolve = |stated: Stated, notes: &mut Vec<String>| {
        let may_be_names = !matches!(stated, Stated::Array(_));
        let numbering = Numbering { classes, labels, offset, is_asked_for, may_be_names };
        numbering.numbers(&line_up(stated, samples, items, notes)?, notes)
    };
    match settings.truth {
        Some(Truth::Npy(file)) => {
            let stated = array::read(file, classes).map(Stated::Array);
            stated.and_then(|stated| resolve(stated, notes)).context("the true classes")
        }
        Some(Truth::Path(path)) => {
            let stated = read_path(path, samples, classes, notes);
            let numbers = stated.and_then(|stated| resolve(stated, notes));
            numbers.with_context(|| format!("the true classes in {}", path.display()))
        }
        None => {
            let folders = class_folders(&files);
            if HashSet::<_>::from_iter(folders.iter().flatten()).len() < 2 {
                return Ok(Vec::new());
            }
            let mut own = vec!["the samples' folders are taken as their true classes".to_owned()];
            let numbers = resolve(Stated::ByFile(folders), &mut own).unwrap_or_else(|error| {
                own = vec![format!("the samples' folders are not taken as classes: {error:#}")];
                Vec::new()
            });
            notes.extend(own);
            Ok(numbers)
        }
    }
}

fn read_path(
    path: &Path,
    samples: &Samples,
    classes: usize,
    notes: &mut Vec<String>,
) -> Result<Stated> {
    if path.is_dir() {
        ensure!(
            samples.path().map(Path::canonicalize).transpose()? == Some(path.canonicalize()?),
            "a folder must be that of the samples, with a folder for each class in it"
        );
        return Ok(Stated::ByFile(class_folders(&samples.files())));
    }
    let bytes = read_at_most(File::open(path)?, LARGEST_FILE)?;
    match bytes.starts_with(NPY_MAGIC) {
        true => array::read(&bytes, classes).map(Stated::Array),
        false => table::read(&text(&bytes)?, &samples.files(), notes),
    }
}

/// For each file, its folder on the first level that has several, or else on the last.
fn class_folders(files: &[&Path]) -> Vec<Option<String>> {
    let folder = |file: &Path, level: usize| {
        Some(file.parent()?.iter().nth(level)?.to_string_lossy().into_owned())
    };
    let on_level = |level| Vec::from_iter(files.iter().map(|file| folder(file, level)));
    let (mut level, mut folders) = (0, on_level(0));
    while folders.iter().all(|folder| *folder == folders[0]) {
        level += 1;
        let deeper = on_level(level);
        if deeper.iter().all(Option::is_none) {
            break;
        }
        folders = deeper;
    }
    folders
}

/// One for each item of each sample.
fn line_up(
    stated: Stated,
    samples: &Samples,
    items: usize,
    notes: &mut Vec<String>,
) -> Result<Vec<Option<String>>> {
    let (files, count) = (samples.files(), samples.count());
    match stated {
        Stated::InOrder(classes) | Stated::Array(classes) => {
            let batch = if items > 1 { format!(" of {items} items each") } else { String::new() };
            let given = classes.len();
            ensure!(given == count * items, "there are {given}, for {count} samples{batch}");
            if let Some([first, second]) = files.windows(2).find(|pair| pair[0] > pair[1]) {
                notes.push(format!(
                    "the true classes go to the files in the order of their numbers, so {} comes before {}; a table of file and class needs no order",
                    first.display(),
                    second.display()
                ));
            }
            Ok(classes.into_iter().map(Some).collect())
        }
        Stated::ByFile(classes) => {
            ensure!(classes.iter().any(Option::is_some), "it gives no sample a class");
            let mut lacking = files.iter().zip(&classes).filter(|(_, class)| class.is_none());
            if let Some((first, _)) = lacking.next() {
                notes.push(format!(
                    "{} of {count} samples have no true class, such as {}; the accuracy leaves them out",
                    1 + lacking.count(),
                    first.display()
                ));
            }
            Ok(classes.into_iter().flat_map(|class| vec![class; items]).collect())
        }
    }
}
