//! Writes a file whole or not at all, and never over what it is made from. The command and the
//! Python module share this; it may change in any release.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

/// How each of our pages starts.
const DOCTYPE: &[u8] = b"<!doctype html>";

/// A file that is yet to be written. Make it before long work, so that a wrong path fails early.
#[derive(Debug)]
pub struct OutputFile {
    /// As the user gave it.
    path: PathBuf,
}

impl OutputFile {
    /// `inputs` are the files that it must not replace, each with what a message calls it.
    pub fn new(path: &Path, inputs: &[(&Path, &str)]) -> io::Result<Self> {
        let file = Self { path: path.to_owned() };
        file.named_in_errors(|| {
            // First, since comparing opens both files, and a pipe would block that.
            file.stage()?;
            let is_same = |input: &Path| {
                input.is_file() && same_file::is_same_file(input, path).unwrap_or(false)
            };
            match inputs.iter().find(|(input, _)| is_same(input)) {
                Some((_, what)) => Err(refusal(format!("that would replace {what}"))),
                None => Ok(()),
            }
        })?;
        Ok(file)
    }

    /// As [`Self::new`], for HTML. It also spares any file that is no page, since a folder of
    /// samples has more inputs than the caller can list.
    pub fn for_page(path: &Path, inputs: &[(&Path, &str)]) -> io::Result<Self> {
        let file = Self::new(path, inputs)?;
        if path.exists() && !path.extension().is_some_and(|end| end.eq_ignore_ascii_case("html")) {
            file.named_in_errors(|| {
                let mut start = Vec::new();
                File::open(path)?.take(DOCTYPE.len() as u64).read_to_end(&mut start)?;
                match DOCTYPE.starts_with(&start) {
                    true => Ok(()),
                    false => Err(refusal("that would replace a file that is no HTML page")),
                }
            })?;
        }
        Ok(file)
    }

    /// If this fails, an earlier file of that name stays as it was.
    pub fn write(&self, contents: impl AsRef<[u8]>) -> io::Result<()> {
        self.named_in_errors(|| {
            let (mut staged, target) = self.stage()?;
            staged.write_all(contents.as_ref())?;
            staged.as_file().sync_all()?;
            staged.persist(target)?;
            Ok(())
        })
    }

    /// A hidden file, and the path beside it that it takes once it is whole. Links are followed.
    fn stage(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        let target = match self.path.metadata() {
            Ok(old) if old.is_file() => self.path.canonicalize()?,
            Ok(_) => return Err(refusal("it is no regular file")),
            Err(error) if error.kind() == ErrorKind::NotFound => path::absolute(&self.path)?,
            Err(error) => return Err(error),
        };
        let folder =
            target.parent().filter(|_| !target.to_string_lossy().ends_with(path::is_separator));
        let folder = folder.ok_or_else(|| refusal("it names a folder"))?;
        let mut builder = tempfile::Builder::new();
        // As for any new file, the user's mask decides.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        Ok((builder.prefix(".hexbridge-").tempfile_in(folder)?, target))
    }

    fn named_in_errors(&self, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        work().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display()))
        })
    }
}

fn refusal(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, reason.into())
}
