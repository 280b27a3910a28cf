//! The files, such as labels, that metadata refers to. They are a ZIP archive after the flatbuffer.

use std::io::Cursor;

use zip::result::ZipResult;
use zip::{ZipArchive, ZipWriter};

/// Appends those of `original` to `file`. They are packed again, since the archive's offsets count
/// from the start of the file.
pub fn copy_attachments(original: &[u8], file: &mut Vec<u8>) -> ZipResult<()> {
    let starts_a_file = |bytes: &[u8]| matches!(bytes, [b'P', b'K', 3, 4, 10 | 20 | 45, 0]);
    let mut archive = match ZipArchive::new(Cursor::new(original)) {
        Err(_) if !original.windows(6).any(starts_a_file) => return Ok(()),
        archive => archive?,
    };
    let end = file.len() as u64;
    let mut cursor = Cursor::new(file);
    cursor.set_position(end);
    let mut writer = ZipWriter::new(cursor);
    for index in 0..archive.len() {
        writer.raw_copy_file(archive.by_index_raw(index)?)?;
    }
    writer.finish().map(drop)
}
