//! True classes in a table, as programs and spreadsheets save one.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use unicode_normalization::UnicodeNormalization;

use super::Stated;
use super::numbering::whole_number;
use crate::data::table::{place_of, records};

/// The likeliest last. ImageNet's own lists have a space.
const DELIMITERS: [u8; 5] = *b" |,;\t";
/// Later columns are not looked at.
const MOST_COLUMNS: usize = 64;
/// What the column of classes may be headed, with the likeliest first.
const HEADINGS: [&str; 9] =
    ["class", "label", "truth", "target", "classid", "labelid", "category", "classname", "labels"];

/// `files` has the file of each sample, or nothing if the samples are stacked.
pub(super) fn read(text: &str, files: &[&Path], notes: &mut Vec<String>) -> Result<Stated> {
    let names = FileNames::new(files);
    let tables = DELIMITERS.iter().map(|&it| Table::parse(text, it)).collect::<Result<Vec<_>>>()?;
    let columns =
        tables.iter().flat_map(|table| (0..table.width()).rev().map(move |it| (table, it)));
    let named = columns.filter(|(table, _)| table.width() > 1).map(|(table, column)| {
        let cells = || table.rows.iter().filter_map(|row| row.get(column));
        let found = HashSet::<_>::from_iter(cells().filter(|cell| names.find(cell).is_some()));
        // Numbers of rows or of classes may pass for names without their endings.
        let with_ending = found.iter().filter(|cell| whole_number(cell).is_none()).count();
        ((with_ending, found.len()), table, column)
    });
    if let Some(((_, 1..), table, column)) = named.max_by_key(|&(count, ..)| count) {
        notes.extend(table.note_on_strays(column, &names));
        return table.by_file(column, files, &names).map(Stated::ByFile);
    }
    // Without names of files, a space is part of a class's name.
    let split_rows = |table: &&Table| {
        (table.rows.iter().filter(|row| row.len() > 1).count(), table.class_column.is_some())
    };
    let table = tables[1..].iter().max_by_key(split_rows).unwrap_or(&tables[0]);
    if let (Some(file), 2..) = (files.first(), table.filled_columns(&table.rows).len()) {
        bail!("it names none of the samples, such as {}", file.display());
    }
    table.in_order().map(Stated::InOrder)
}

struct Table {
    /// Without empty ones, and without what stands above the headings.
    rows: Vec<StringRecord>,
    /// The column that the headings give the classes.
    class_column: Option<usize>,
}

impl Table {
    fn parse(text: &str, delimiter: u8) -> Result<Self> {
        let mut rows = records(text, delimiter)?;
        let heading = |row| place_of(&HEADINGS, row, |_| true);
        // Below a row of data, such a word is a class's name.
        let above = rows.iter().take_while(|row| !row.iter().any(looks_like_data));
        // Above rows of several cells, a row of one is a title, whatever it says.
        let is_wide = |row: &StringRecord| row.iter().filter(|cell| !cell.is_empty()).count() > 1;
        let has_wide_rows = rows.last().is_some_and(is_wide);
        let mut candidates = above.enumerate().filter(|(_, row)| is_wide(row) || !has_wide_rows);
        let headings = candidates.find_map(|(place, row)| Some((place, heading(row)?)));
        rows.drain(..headings.map_or(0, |(place, _)| place + 1));
        Ok(Self { rows, class_column: headings.map(|(_, column)| column) })
    }

    fn width(&self) -> usize {
        self.rows.iter().map(StringRecord::len).max().unwrap_or(0).min(MOST_COLUMNS)
    }

    fn filled_columns<'a>(
        &self,
        rows: impl IntoIterator<Item = &'a StringRecord> + Clone,
    ) -> Vec<usize> {
        let is_filled =
            |&column: &usize| rows.clone().into_iter().any(|row| cell(row, column).is_some());
        (0..self.width()).filter(is_filled).collect()
    }

    /// The one that is headed so, or else the only one of `rows` besides the `key`.
    fn class_column(&self, rows: &[&StringRecord], key: Option<usize>) -> Result<usize> {
        let mut others = self.filled_columns(rows.iter().copied());
        others.retain(|&column| Some(column) != key);
        match (self.class_column, &others[..]) {
            (_, []) => bail!("it has no classes"),
            (Some(column), _) | (None, &[column]) => Ok(column),
            (None, _) => {
                bail!("it has several columns that may hold the classes; head one \"class\"")
            }
        }
    }

    /// Tells of the rows with a class for a file that is no sample.
    fn note_on_strays(&self, key: usize, names: &FileNames) -> Option<String> {
        let is_sample = |name: &&str| names.find(name).is_some();
        let cells = self.rows.iter().filter_map(|row| cell(row, key));
        // What stands above the first file is a heading.
        let mut strays = cells
            .skip_while(|name| !is_sample(name) && !looks_like_data(name))
            .filter(|name| !is_sample(name));
        let first = strays.next()?;
        Some(format!(
            "{} of the table's rows name no sample, such as {first:?}",
            1 + strays.count()
        ))
    }

    fn by_file(
        &self,
        key: usize,
        files: &[&Path],
        names: &FileNames,
    ) -> Result<Vec<Option<String>>> {
        let named = self.rows.iter().filter_map(|row| Some((row, names.find(row.get(key)?)?)));
        let (rows, found): (Vec<_>, Vec<_>) = named.unzip();
        let (column, mut classes) = (self.class_column(&rows, Some(key))?, HashMap::new());
        for (row, found) in rows.into_iter().zip(found) {
            let (line, name) = (line(row), &row[key]);
            if let [first, second, ..] = found {
                bail!("line {line}: {name:?} may be {} or {}", first.display(), second.display());
            }
            let Some(class) = cell(row, column) else { continue };
            let earlier = *classes.entry(found[0]).or_insert(class);
            ensure!(
                earlier == class,
                "line {line}: {name:?} has the classes {earlier:?} and {class:?}"
            );
        }
        Ok(files.iter().map(|file| classes.get(file).map(|&class| class.to_owned())).collect())
    }

    /// In the order of the rows, or of a column that numbers them.
    fn in_order(&self) -> Result<Vec<String>> {
        let mut rows = Vec::from_iter(&self.rows);
        let is_numbered = |row: &&StringRecord| row.iter().any(|cell| whole_number(cell).is_some());
        if let Some(first) =
            rows.iter().position(is_numbered).filter(|_| self.class_column.is_none())
        {
            // Headings of other words, above numbers.
            let has_headings = rows[first..].iter().all(is_numbered);
            rows.drain(..if has_headings { first } else { 0 });
        }
        let number = |row: &StringRecord, column| cell(row, column).and_then(whole_number);
        let counts_rows = |&column: &usize| {
            let mut numbers = Vec::from_iter(rows.iter().map(|row| number(row, column)));
            numbers.sort();
            [0, 1].iter().any(|&first| numbers.iter().zip(first..).all(|(&it, at)| it == Some(at)))
        };
        let columns = self.filled_columns(rows.iter().copied());
        let others = columns
            .iter()
            .copied()
            .filter(|&it| columns.len() > 1 && Some(it) != self.class_column);
        let key = others.into_iter().find(counts_rows);
        let column = self.class_column(&rows, key)?;
        rows.sort_by_key(|row| key.and_then(|key| number(row, key)));
        let class = |row: &StringRecord| {
            cell(row, column)
                .map(str::to_owned)
                .with_context(|| format!("line {} has no class", line(row)))
        };
        rows.into_iter().map(class).collect()
    }
}

fn cell(row: &StringRecord, column: usize) -> Option<&str> {
    row.get(column).filter(|cell| !cell.is_empty())
}

fn line(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

fn looks_like_data(cell: &str) -> bool {
    image::ImageFormat::from_path(cell).is_ok() || cell.ends_with(".npy") || cell.ends_with(".wav")
}

/// The samples' files, by the ways in which a table may name them.
struct FileNames<'a> {
    /// By the ends of their paths, with and without their endings.
    by_tail: HashMap<String, Vec<&'a Path>>,
    /// By their whole paths within the samples' folder.
    by_path: HashMap<String, Vec<&'a Path>>,
}

impl<'a> FileNames<'a> {
    fn new(files: &[&'a Path]) -> Self {
        let [mut by_tail, mut by_path] = [HashMap::<_, Vec<_>>::new(), HashMap::new()];
        // The samples of one `.npz` file follow each other.
        for file in files.chunk_by(|a, b| a == b).map(|same| same[0]) {
            let [whole, bare] =
                [file, &file.with_extension("")].map(|it| comparable(&it.to_string_lossy()));
            for path in HashSet::from([whole, bare]) {
                tails(&path)
                    .for_each(|tail| by_tail.entry(tail.to_owned()).or_default().push(file));
                by_path.entry(path).or_default().push(file);
            }
        }
        Self { by_tail, by_path }
    }

    /// The files that `name` may stand for. It may have fewer folders than their paths, or more.
    fn find(&self, name: &str) -> Option<&[&'a Path]> {
        let name = comparable(name);
        let by_path = tails(&name).find_map(|tail| self.by_path.get(tail));
        self.by_path.get(&name).or(self.by_tail.get(&name)).or(by_path).map(Vec::as_slice)
    }
}

/// Windows has other slashes, and macOS keeps accents apart from their letters.
fn comparable(path: &str) -> String {
    path.replace('\\', "/").nfkc().collect()
}

/// `path`, and what follows each of its slashes.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [&str; 3] = ["a/1.jpg", "b/1.jpg", "b/my 2.jpg"];

    fn classes(text: &str, files: &[&str]) -> Result<String, String> {
        let files = Vec::from_iter(files.iter().map(Path::new));
        Ok(match read(text, &files, &mut Vec::new()).map_err(|error| error.to_string())? {
            Stated::InOrder(classes) | Stated::Array(classes) => classes.join("+"),
            Stated::ByFile(classes) => {
                Vec::from_iter(classes.iter().map(|it| it.as_deref().unwrap_or("?"))).join("+")
            }
        })
    }

    #[test]
    fn a_table_of_files_may_be_saved_in_many_ways() {
        let tables = [
            "b/1.jpg,8\na/1.jpg,7\nb/my 2.jpg,9\nc/1.jpg,0",
            "sep=;\r\nMy photos;\r\n\r\nDatei;Klasse\r\nC:\\set\\a\\1.jpg;7\r\n.\\b\\1.jpg;8\r\nmy 2.jpg;9\r\n;\r\n",
            ",file,width,Class ID\n0,a/1.jpg,64,7\n1,b/1.jpg,64,8\n2,\"b/my 2.jpg\",64,9\n",
            "7\ta/1\t\n8\tb/1\t\n9\tmy 2\t\n",
            "a/1.jpg 7\nb/1.jpg 8\n\"my 2.jpg\" 9\n",
            "# Labels:,\nfile,class\na/1.jpg,7\nb/1.jpg,8\nmy 2.jpg,9",
            "Labels:\na/1.jpg,7\nb/1.jpg,8\nmy 2.jpg,9",
            "label\n7\n8\n9\n",
        ];
        for text in tables {
            assert_eq!(classes(text, &FILES).as_deref(), Ok("7+8+9"), "{text:?}");
        }
        let names = "a/1.jpg;tench, Tinca\nb/1.jpg;target\n";
        assert_eq!(classes(names, &FILES).as_deref(), Ok("tench, Tinca+target+?"));
        assert_eq!(classes("caf\u{e9}.png,7", &["cafe\u{301}.png"]).as_deref(), Ok("7"));
        assert_eq!(classes("id,label\n1,0\n0,1\n", &["0.png", "1.png"]).as_deref(), Ok("1+0"));
    }

    #[test]
    fn stacked_samples_take_the_rows_in_order_or_by_their_numbers() {
        for text in [
            "7\n8\n9",
            "y\n7\n8\n9\n",
            "id;label\n2;8\n1;7\n3;9",
            "0,7\n1,8\n2,9",
            "Labels:\n0,7\n1,8\n2,9",
            "file,class\nx,7\ny,8\nz,9",
        ] {
            assert_eq!(classes(text, &[]).as_deref(), Ok("7+8+9"), "{text:?}");
        }
        assert_eq!(classes("hot dog\ncat\n", &[]).as_deref(), Ok("hot dog+cat"));
    }

    #[test]
    fn rows_for_files_that_are_no_samples_are_told_of() {
        let mut notes = Vec::new();
        read("Datei,Klasse\nx.jpg,1\na/1.jpg,7\ny.jpg,2", &FILES.map(Path::new), &mut notes)
            .unwrap();
        assert_eq!(notes, ["2 of the table's rows name no sample, such as \"x.jpg\""]);
    }

    #[test]
    fn an_ambiguous_table_is_refused() {
        let cases = [
            ("1.jpg,7", "line 1: \"1.jpg\" may be a/1.jpg or b/1.jpg"),
            ("a/1.jpg,7\na/1.jpg,8", "line 2: \"a/1.jpg\" has the classes \"7\" and \"8\""),
            ("a/1.jpg,7,64", "several columns"),
            ("x.jpg,7\ny.jpg,8\nz.jpg,9", "names none of the samples"),
            ("", "no classes"),
            ("file,class", "no classes"),
        ];
        for (text, expected) in cases {
            let message = classes(text, &FILES).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
