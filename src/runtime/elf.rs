//! Tells from a file's ELF header why the loader would refuse it, which its own message hides.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::error::{Cause, LoadError};

const HEXAGON: u16 = 164;
/// `e_machine`, and Rust's name for it.
const MACHINES: [(u16, &str); 5] =
    [(3, "x86"), (40, "arm"), (62, "x86_64"), (183, "aarch64"), (243, "riscv64")];
const HEADER_BYTES: usize = 64;

struct Header {
    bits: u32,
    machine: u16,
    /// A linker writes the section table last, so a file that lacks some of it was cut.
    is_truncated: bool,
}

/// `None` if the file is not ELF.
fn header(path: &Path) -> io::Result<Option<Header>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(HEADER_BYTES as u64).read_to_end(&mut bytes)?;
    bytes.resize(HEADER_BYTES, 0);
    let field = |offset: usize, len: usize| {
        bytes[offset..][..len].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    };
    // The width of an address, and the offsets of `e_shoff` and of `e_shentsize`.
    let (width, table, entry) = match bytes[..5] {
        [0x7F, b'E', b'L', b'F', 1] => (4, 32, 46),
        [0x7F, b'E', b'L', b'F', 2] => (8, 40, 58),
        _ => return Ok(None),
    };
    let end = field(table, width).saturating_add(field(entry, 2) * field(entry + 2, 2));
    let is_truncated = metadata.len() < end.max(entry as u64 + 6);
    Ok(Some(Header { bits: 8 * width as u32, machine: field(18, 2) as u16, is_truncated }))
}

/// Checks that a file is a whole library for this program's processor.
pub(super) fn check_library(path: &Path) -> Result<(), LoadError> {
    let header = header(path).map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Cause::NoLibrary.because("the library was not found: no such file")
        } else {
            Cause::NoLibrary.because(format!("the library cannot be read: {error}"))
        }
    })?;
    let Some(Header { bits, machine, is_truncated }) = header else {
        let uses_elf = cfg!(any(target_os = "linux", target_os = "android"));
        return if uses_elf {
            Err(Cause::NotALibrary.because("it is not an ELF file"))
        } else {
            Ok(())
        };
    };
    let name = MACHINES.iter().find(|known| known.0 == machine).map(|known| known.1);
    let own = std::env::consts::ARCH;
    let is_foreign = name != Some(own) && MACHINES.iter().any(|known| known.1 == own);
    if machine == HEXAGON {
        Err(Cause::SkelAsLibrary.because("it is a skel, which runs on the DSP, not a host library"))
    } else if machine != 0 && (is_foreign || bits != usize::BITS) {
        let name = name.map_or_else(|| format!("machine {machine}"), str::to_owned);
        Err(Cause::WrongArchitecture.because(format!(
            "it has the wrong architecture: {bits}-bit {name}, while this program is {}-bit {own}",
            usize::BITS
        )))
    } else if is_truncated {
        Err(Cause::NotALibrary.because("the file is cut short"))
    } else {
        Ok(())
    }
}

/// Whether a file starts as one for the DSP.
pub(super) fn is_for_hexagon(path: &Path) -> bool {
    matches!(header(path), Ok(Some(Header { machine: HEXAGON, .. })))
}

/// Checks that a file is a whole library for the DSP. The error completes "the skel".
pub(super) fn check_skel(path: &Path) -> Result<(), String> {
    match header(path) {
        Err(error) => Err(format!("cannot be read: {error}")),
        Ok(Some(Header { machine: HEXAGON, is_truncated: false, .. })) => Ok(()),
        Ok(Some(Header { machine: HEXAGON, .. })) => Err("is cut short".to_owned()),
        Ok(_) => Err("is not a library for Hexagon".to_owned()),
    }
}
