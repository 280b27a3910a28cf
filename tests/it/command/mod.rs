//! The command, as a user calls it.

mod entries;
mod evaluate;
mod html;
mod inputs;
mod labels;
mod loading;
mod names;
mod predictions;
mod quantize;
mod reports;
mod run;
mod sound;

use std::io::{Cursor, Seek, SeekFrom, Write};
use std::path::PathBuf;

use assert_cmd::Command;
use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

use crate::support::tflite::Tflite;

/// A folder that holds `model.tflite`, in which the command runs.
struct Folder(TempDir);

impl Folder {
    fn with(model: &Tflite) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("model.tflite", model.bytes());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = cargo_bin_cmd!("hexbridge");
        command.current_dir(&self.0).env_remove("HEXBRIDGE_RUNTIME").args(line.split_whitespace());
        command
    }

    /// The standard output of a call that succeeds.
    #[track_caller]
    fn output(&self, line: &str) -> String {
        String::from_utf8(self.command(line).assert().success().get_output().stdout.clone())
            .unwrap()
    }

    /// The standard error of a call that succeeds.
    #[track_caller]
    fn notes(&self, line: &str) -> String {
        String::from_utf8(self.command(line).unwrap().stderr).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.output(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, expected: &str) {
        let failure = self.command(line).assert().code(1);
        let message = String::from_utf8_lossy(&failure.get_output().stderr);
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }

    /// The shape and the elements of a `.npy` file.
    fn read<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(std::fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }
}

/// A `.npy` file as NumPy writes it. `shape` is a Python tuple.
fn npy(descr: &str, fortran_order: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran_order { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

/// A compressed `.npz` file.
fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    with_archive(Vec::new(), arrays.iter().map(|(name, array)| (format!("{name}.npy"), &array[..])))
}

/// `start`, with a ZIP archive of `files` after it.
fn with_archive<'a>(
    start: Vec<u8>,
    files: impl IntoIterator<Item = (String, &'a [u8])>,
) -> Vec<u8> {
    let mut file = Cursor::new(start);
    file.seek(SeekFrom::End(0)).unwrap();
    let mut archive = zip::ZipWriter::new(file);
    for (name, contents) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
