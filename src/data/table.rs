//! What the readers of labels and of true classes both do with a table.

use csv::{ReaderBuilder, StringRecord, Trim};

/// The rows that are not empty. They may differ in length, and their cells are trimmed.
pub(crate) fn records(text: &str, delimiter: u8) -> csv::Result<Vec<StringRecord>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    let is_blank = |row: &StringRecord| row.iter().all(str::is_empty);
    let rows = builder.from_reader(text.as_bytes()).into_records();
    rows.filter(|row| !row.as_ref().is_ok_and(is_blank)).collect()
}

/// The place of the heading that comes first in `known`, among those places that `suit`.
pub(crate) fn place_of(
    known: &[&str],
    headings: impl IntoIterator<Item = impl AsRef<str>>,
    suits: impl Fn(usize) -> bool,
) -> Option<usize> {
    let headings = Vec::from_iter(headings.into_iter().map(|heading| simplified(heading.as_ref())));
    let find = |wanted: &&str| (0..headings.len()).find(|&at| headings[at] == *wanted && suits(at));
    known.iter().find_map(find)
}

/// `Class ID`, `class_id` and `classId` are one heading.
fn simplified(heading: &str) -> String {
    heading.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
