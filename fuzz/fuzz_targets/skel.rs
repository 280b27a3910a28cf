//! Reads a skel's table of methods from any bytes, and from a sound skel that they have damaged.

#![no_main]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/runtime/skel_file.rs"]
mod skel_file;

use std::sync::LazyLock;

use hexbridge::Runtime;
use skel_file::SkelFile;

static SOUND: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [SkelFile::recent().bytes(), SkelFile::old().bytes()]);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Runtime::fault_of_skel(bytes);
    // Random bytes alone would hardly ever get as far as the table.
    for mut file in SOUND.clone() {
        for &[low, high, value] in bytes.as_chunks().0 {
            let at = usize::from(u16::from_le_bytes([low, high])) % file.len();
            file[at] = value;
        }
        Runtime::fault_of_skel(&file);
    }
});
