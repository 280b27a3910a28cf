//! A folder with a file for each sample, or with a folder of such files for each input.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::{Reader, Sample, members_by_input};
use crate::data::input;

/// What data sets keep beside their samples.
const NOTES: [&str; 9] = ["csv", "json", "license", "md", "readme", "txt", "xml", "yaml", "yml"];
/// What file managers leave behind, besides hidden files.
const LITTER: [&str; 3] = ["__macosx", "desktop.ini", "thumbs.db"];

impl Reader<'_> {
    pub(super) fn read_folder(&mut self, folder: &Path) -> Result<()> {
        let files = sample_files(folder)?;
        let shown = |path: &Path| path.strip_prefix(folder).unwrap_or(path).display().to_string();
        if files.iter().all(|path| kind(path) == "npz") {
            return files.iter().try_for_each(|path| {
                self.read_file(path, Some(files.len())).with_context(|| shown(path))
            });
        }
        let by_input = match self.opened.model.inputs().len() {
            1 => vec![files],
            _ => self.split_by_input(folder, files)?,
        };
        for number in 0..by_input[0].len() {
            let read = |(input, files): (usize, &Vec<PathBuf>)| {
                let tensor =
                    input::read_one(&files[number], &self.opened.wanted(input), self.scaling);
                tensor.with_context(|| {
                    format!("{}, {}", shown(&files[number]), self.opened.describe_input(input))
                })
            };
            let tensors = by_input.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
            self.deliver(Sample {
                tensors: &tensors,
                label: &shown(&by_input[0][number]),
                total: by_input[0].len(),
            })?;
        }
        Ok(())
    }

    /// The files of one sample have the same name, but for their endings.
    fn split_by_input(&self, folder: &Path, files: Vec<PathBuf>) -> Result<Vec<Vec<PathBuf>>> {
        let tops = files.iter().filter_map(|path| {
            Some(path.strip_prefix(folder).ok()?.iter().next()?.to_string_lossy().into_owned())
        });
        let mut tops = Vec::from_iter(tops);
        tops.dedup();
        let members = members_by_input(&self.opened.model, &tops).context(
            "a model with several inputs needs a folder for each, or an .npz file for each sample",
        )?;
        let within = |member: &String| {
            let own = files.iter().filter_map(|path| {
                Some((
                    path.strip_prefix(folder.join(member)).ok()?.with_extension(""),
                    path.clone(),
                ))
            });
            own.unzip::<_, _, Vec<_>, Vec<_>>()
        };
        let (stems, by_input): (Vec<_>, Vec<_>) = members.iter().map(within).unzip();
        for (member, own) in members.iter().zip(&stems) {
            ensure!(
                *own == stems[0],
                "the folders {:?} and {member:?} do not hold files of the same names",
                members[0]
            );
        }
        Ok(by_input)
    }
}

/// A file's ending, or its name if it has none, in lower case.
fn kind(path: &Path) -> String {
    path.extension().or(path.file_name()).unwrap_or_default().to_string_lossy().to_lowercase()
}

/// In the order of their names, where 2 comes before 10.
fn sample_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by(|a, b| {
        natord::compare(&a.file_name().to_string_lossy(), &b.file_name().to_string_lossy())
    });
    let entries = walk.into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        !name.starts_with('.') && !LITTER.contains(&name.as_str())
    });
    let (mut files, mut notes) = (Vec::new(), Vec::new());
    for entry in entries {
        let entry = entry?;
        if entry.file_type().is_file() {
            let is_note = NOTES.contains(&kind(entry.path()).as_str());
            if is_note { &mut notes } else { &mut files }.push(entry.into_path());
        }
    }
    if let Some(first) = notes.first() {
        log::warn!(
            "text is no sample, so {} files are left out, such as {}",
            notes.len(),
            first.display()
        );
    }
    ensure!(!files.is_empty(), "it holds no samples");
    Ok(files)
}
