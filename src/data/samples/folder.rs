//! A folder with a file for each sample, or with a folder of such files for each input.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::Entry;
use super::arrays::Arrays;
use crate::Model;
use crate::data::Opened;
use crate::data::ports::member_for_input;

/// What data sets keep beside their samples.
const NOTES: [&str; 12] =
    ["csv", "html", "log", "json", "license", "md", "readme", "tsv", "txt", "xml", "yaml", "yml"];
/// What file managers leave behind, besides hidden files.
const LITTER: [&str; 3] = ["__macosx", "desktop.ini", "thumbs.db"];

pub(super) fn entries<'a>(folder: &Path, opened: &Opened) -> Result<Vec<Entry<'a>>> {
    let files = sample_files(folder)?;
    let is_archive = |path: &PathBuf| kind(path) == "npz";
    if opened.model.inputs().len() == 1 || files.iter().all(is_archive) {
        let entry = |file: PathBuf| match is_archive(&file) {
            true => Entry::stacked(Arrays::File(file.clone()), opened)
                .unwrap_or_else(|error| Entry::Unreadable(file, format!("{error:#}"))),
            false => Entry::Files(vec![file]),
        };
        return Ok(files.into_iter().map(entry).collect());
    }
    let by_input = split_by_input(&opened.model, folder, &files)?;
    let sample = |number: usize| by_input.iter().map(|files| files[number].clone()).collect();
    Ok((0..by_input[0].len()).map(sample).map(Entry::Files).collect())
}

/// The files of one sample have the same name, but for their endings.
fn split_by_input(model: &Model, folder: &Path, files: &[PathBuf]) -> Result<Vec<Vec<PathBuf>>> {
    let tops = files.iter().filter_map(|path| {
        Some(path.strip_prefix(folder).ok()?.iter().next()?.to_string_lossy().into_owned())
    });
    let mut tops = Vec::from_iter(tops);
    tops.dedup();
    let members = (0..model.inputs().len()).map(|input| member_for_input(model, input, &tops));
    let members = members.collect::<Result<Vec<_>>>().context(
        "a model with several inputs needs a folder for each, or an .npz file for each sample",
    )?;
    let within = |member: &&String| {
        let own = files.iter().filter_map(|path| {
            Some((path.strip_prefix(folder.join(member)).ok()?.with_extension(""), path.clone()))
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
        let path = match entry {
            Ok(entry) if entry.file_type().is_file() => entry.into_path(),
            Ok(_) => continue,
            // A link to nothing is one unreadable sample.
            Err(error) => match error.path() {
                Some(link) if link.is_symlink() && !link.exists() => link.to_owned(),
                _ => return Err(error.into()),
            },
        };
        if NOTES.contains(&kind(&path).as_str()) { &mut notes } else { &mut files }.push(path);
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
