//! The operators that hexbridge takes. Each family's file has their rows, options and decoders.

mod control;
mod convolution;
mod detection;
mod elementwise;
mod flexbuffer;
mod indexing;
mod logic;
mod lstm;
mod movement;
mod ranking;
mod recurrent;
mod reduction;
mod shape;
mod slice;
mod sound;
mod spatial;
mod volume;

pub(super) use self::control::{Control, Variable};
pub(super) use self::movement::concatenation_axis;
use super::row::{AnyRow, Key};
use super::subgraph::Code;

type Rows = &'static [&'static dyn AnyRow];

const FAMILIES: &[Rows] = &[
    control::ROWS,
    convolution::ROWS,
    detection::ROWS,
    elementwise::ROWS,
    indexing::ROWS,
    logic::ROWS,
    lstm::ROWS,
    movement::ROWS,
    ranking::ROWS,
    recurrent::ROWS,
    reduction::ROWS,
    shape::ROWS,
    slice::ROWS,
    sound::ROWS,
    spatial::ROWS,
    volume::ROWS,
];

fn rows() -> impl Iterator<Item = &'static dyn AnyRow> {
    FAMILIES.iter().copied().flatten().copied()
}

/// The row for this version of an operator, or else the operator as a message names it.
pub(super) fn find(code: &Code, version: i32) -> Result<&'static dyn AnyRow, String> {
    let is_for_code = |row: &&dyn AnyRow| match row.key() {
        Key::Builtin { code: own, .. } => *code == Code::Builtin(own as i32),
        Key::Custom(own) => matches!(code, Code::Custom(name) if name == own),
    };
    let row = rows().find(is_for_code).ok_or_else(|| match code {
        Code::Custom(name) if name.starts_with("Flex") => format!("the Flex operator {name:?}"),
        Code::Custom(name) => format!("the custom operator {name:?}"),
        Code::Builtin(number) if code.name().is_empty() => format!("the unknown operator {number}"),
        Code::Builtin(_) => code.name().to_owned(),
    })?;
    if let Key::Builtin { newest_version, .. } = row.key()
        && version > newest_version
    {
        return Err(format!("version {version} of {}", code.name()));
    }
    Ok(row)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tflite.md");
    const HEAD: &str = "| Operator | Newest version | Refused with |\n| --- | --- | --- |\n";

    /// `UPDATE_DOCS=1` rewrites the table. The tests in `tests/python` read it, to find every row.
    #[test]
    fn the_tflite_page_lists_every_row() {
        let mut lines = BTreeMap::new();
        for row in rows() {
            let (name, version) = match row.key() {
                Key::Builtin { code, newest_version } => (code.name(), newest_version.to_string()),
                Key::Custom(name) => (name, "custom".to_owned()),
            };
            let line = format!("| `{name}` | {version} | {} |\n", row.limits().join("; "));
            assert!(lines.insert(name, line).is_none(), "{name} has two rows");
        }
        let page = std::fs::read_to_string(PAGE).unwrap();
        let (before, rest) = page.split_once(HEAD).unwrap();
        let (_, after) = rest.split_once("\n\n").unwrap();
        let expected = format!("{before}{HEAD}{}\n{after}", String::from_iter(lines.into_values()));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(PAGE, expected).unwrap();
        } else {
            assert!(page == expected, "run: UPDATE_DOCS=1 cargo test --lib tflite_page");
        }
    }
}
