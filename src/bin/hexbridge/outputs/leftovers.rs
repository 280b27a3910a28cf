//! Tells what earlier runs have left in a folder from what anyone else has put there.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::path::Path;

use tempfile::TempDir;

use super::file_name;

const STAGING_PREFIX: &str = ".hexbridge";
const RANDOM_LETTERS: usize = 6;

/// A hidden folder for files on their way in or out. It is locked for as long as its run lives.
pub struct Staging {
    folder: TempDir,
    _lock: Option<File>,
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let folder =
            builder.prefix(STAGING_PREFIX).rand_bytes(RANDOM_LETTERS).tempdir_in(parent)?;
        // Not every file system has locks.
        let lock = File::open(&folder).ok().filter(|file| file.lock().is_ok());
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the staging folders of runs that were interrupted.
pub fn remove_abandoned(parent: &Path) -> io::Result<()> {
    // Where there are no locks, nothing shows that a run has ended.
    let is_free = |file: File| file.try_lock().is_ok();
    for entry in fs::read_dir(parent)? {
        let entry = entry?;
        let is_staging = is_staging_name(&entry.file_name()) && entry.file_type()?.is_dir();
        if !is_staging || !File::open(entry.path()).is_ok_and(is_free) {
            continue;
        }
        let files = fs::read_dir(entry.path())?.collect::<io::Result<Vec<_>>>()?;
        if files.iter().all(is_staged_file) {
            files.iter().try_for_each(|file| fs::remove_file(file.path()))?;
            fs::remove_dir(entry.path())?;
        }
    }
    Ok(())
}

fn is_staging_name(name: &OsStr) -> bool {
    let rest = name.as_encoded_bytes().strip_prefix(STAGING_PREFIX.as_bytes());
    rest.is_some_and(|rest| {
        rest.len() == RANDOM_LETTERS && rest.iter().all(u8::is_ascii_alphanumeric)
    })
}

fn is_staged_file(file: &DirEntry) -> bool {
    let name = file.file_name();
    let parts = name.to_str().and_then(|name| name.strip_prefix("output_")?.split_once('.'));
    matches!(parts, Some((index, "npy" | "old")) if index.parse::<usize>().is_ok())
        && file.file_type().is_ok_and(|kind| !kind.is_dir())
}

/// The names that continue a run's outputs from `first` on: those that we wrote, and the others.
pub fn outputs_from(folder: &Path, first: usize) -> (Vec<String>, Vec<String>) {
    let names = (first..).map(file_name);
    let names = names.take_while(|name| folder.join(name).symlink_metadata().is_ok());
    names.partition(|name| has_our_header(&folder.join(name)).unwrap_or(false))
}

/// Our writer puts a comma and a space after a shape's last size, which NumPy never does.
fn has_our_header(path: &Path) -> io::Result<bool> {
    const LONGEST_HEADER: u64 = 1024;
    if !path.symlink_metadata()?.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?.take(LONGEST_HEADER).read_to_end(&mut start)?;
    let header = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    Ok(header.trim_ascii_end().ends_with(b", ), }"))
}
