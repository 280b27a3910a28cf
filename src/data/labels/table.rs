//! CSV files, with commas, semicolons or tabs.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::lines;
use super::listing::Listing;
use crate::data::table::{place_of, records};

/// Headings in lower case and without spaces, the most telling first.
pub const NAME_HEADINGS: [&str; 14] = [
    "displayname",
    "name",
    "names",
    "classname",
    "labelname",
    "categoryname",
    "signname",
    "label",
    "labels",
    "class",
    "classes",
    "category",
    "description",
    "title",
];
pub const INDEX_HEADINGS: [&str; 10] = [
    "classindex",
    "classid",
    "labelid",
    "categoryid",
    "index",
    "idx",
    "id",
    "number",
    "label",
    "class",
];
/// The rows in which the headings are looked for, below any title.
const TOP_ROWS: usize = 8;

type Row = Vec<String>;

/// Whether text of an unknown format starts as a table of indexes and names does.
pub fn has_headings(text: &str) -> bool {
    let first = rows(text.trim_start().lines().next().unwrap_or_default()).unwrap_or_default();
    first.iter().any(|row| {
        let index = place_of(&INDEX_HEADINGS, row, |_| true);
        index.is_some() && place_of(&NAME_HEADINGS, row, |column| Some(column) != index).is_some()
    })
}

pub fn read(text: &str, classes: Option<usize>) -> Result<Listing> {
    let rows = rows(text)?;
    if let [names] = &rows[..]
        && Some(names.len()) == classes
    {
        return Ok(Listing::InOrder(names.clone()));
    }
    let (headings, body) = split_headings(&rows, classes);
    let width = body.iter().map(Vec::len).max().unwrap_or(0);
    let mut numbers_in = vec![0; width];
    for (column, cell) in body.iter().flat_map(|row| row.iter().enumerate()) {
        numbers_in[column] += usize::from(index(cell).is_some());
    }
    let is_numeric = |column: usize| numbers_in.get(column).is_some_and(|n| 2 * n > body.len());
    let numeric = Vec::from_iter((0..width).filter(|&column| is_numeric(column)));
    let filled: HashSet<_> = body.iter().flat_map(filled_columns).collect();
    let index_column = place_of(&INDEX_HEADINGS, headings, is_numeric).or(match numeric[..] {
        [first, ..] if filled.iter().min() == Some(&first) => Some(first),
        [only] if headings.is_empty() => Some(only),
        _ => None,
    });
    // Numbers alone are names, as a classifier of digits has.
    let index_column = index_column.filter(|_| filled.len() > 1);
    let name_column = place_of(&NAME_HEADINGS, headings, |column| Some(column) != index_column);
    // A name with commas is often left without its quotes.
    let name = |row: &Row| {
        let is_part = |&column: &usize| match name_column {
            Some(name) => column == name || (name + 1 == headings.len() && column > name),
            None if numeric.len() == filled.len() => Some(column) != index_column,
            None => !is_numeric(column),
        };
        let parts = filled_columns(row).filter(is_part).map(|column| row[column].as_str());
        Vec::from_iter(parts).join(", ").replace(['\r', '\n'], " ")
    };
    let Some(column) = index_column else {
        let names = Vec::from_iter(body.iter().map(name));
        return match name_column {
            Some(_) => Ok(Listing::InOrder(names)),
            None => lines::read(&names.join("\n"), classes),
        };
    };
    let pair = |row: &Row| {
        let index = row.get(column).and_then(|cell| index(cell));
        let index = index
            .with_context(|| format!("the row {row:?} has no index; number it, or remove it"))?;
        Ok((index, name(row)))
    };
    Ok(Listing::Numbered(body.iter().map(pair).collect::<Result<_>>()?))
}

/// The rows that are not empty, split by the delimiter that most of them have.
fn rows(text: &str) -> Result<Vec<Row>> {
    let lines_with = |&delimiter: &u8| {
        text.split(['\n', '\r']).filter(|line| line.as_bytes().contains(&delimiter)).count()
    };
    // The last one wins a tie, since names often have commas.
    let delimiter = b",;\t".iter().copied().max_by_key(lines_with).unwrap_or(b',');
    let cells = |record: &csv::StringRecord| record.iter().map(str::to_owned).collect();
    let rows: Vec<Row> = records(text, delimiter)?.iter().map(cells).collect();
    ensure!(!rows.is_empty(), "it has no labels");
    Ok(rows)
}

/// The headings, which may be none, and the rows below them.
fn split_headings(rows: &[Row], classes: Option<usize>) -> (&[String], &[Row]) {
    let is_numbered =
        |row: &Row| filled_columns(row).count() > 1 && row.iter().any(|cell| index(cell).is_some());
    let top = &rows[..rows.len().min(TOP_ROWS)];
    let has_numbers = 2 * rows.iter().filter(|row| is_numbered(row)).count() >= rows.len();
    let first_numbered = top.iter().position(is_numbered).filter(|_| has_numbers);
    let names_a_column = |row: &Row| place_of(&NAME_HEADINGS, row, |_| true).is_some();
    let place = match first_numbered {
        Some(first) => top[..first].iter().rposition(names_a_column).or(first.checked_sub(1)),
        // A class may be called "label", so the count must ask for a heading.
        None => top.iter().position(names_a_column).filter(|_| Some(rows.len()) != classes),
    };
    place.map_or((&[], rows), |place| (&rows[place], &rows[place + 1..]))
}

fn filled_columns(row: &Row) -> impl Iterator<Item = usize> {
    (0..row.len()).filter(|&column| !row[column].is_empty())
}

/// Spreadsheets and pandas may write 17 as 17.0.
fn index(cell: &str) -> Option<usize> {
    cell.strip_suffix(".0").unwrap_or(cell).parse().ok()
}
