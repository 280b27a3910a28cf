//! Plain text with one name a line, with or without an index before it.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::listing::Listing;

pub fn read(text: &str, classes: Option<usize>) -> Result<Listing> {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<_> = text.trim_end().split(['\n', '\r']).map(str::trim).collect();
    let filled: Vec<_> = lines.iter().copied().filter(|line| !line.is_empty()).collect();
    // An empty line holds a class's place only if the count needs it to.
    let names = if Some(lines.len()) == classes { &lines } else { &filled };
    let pairs: Vec<_> = filled.iter().filter_map(|line| indexed(line)).collect();
    let is_nearly_all = |count: usize| count * 10 >= filled.len() * 9;
    let indexes: HashSet<_> =
        pairs.iter().map(|(index, _)| *index).filter(|&index| index < filled.len()).collect();
    // With a line for each class, indexes would count from 0. Other numbers belong to the names.
    let may_be_indexes = match classes {
        Some(count) if count == filled.len() => {
            indexes.contains(&0) && is_nearly_all(indexes.len())
        }
        Some(_) => true,
        None => indexes.contains(&0) || indexes.contains(&1),
    };
    if !may_be_indexes || !is_nearly_all(pairs.len()) {
        return Ok(Listing::InOrder(names.iter().map(|&name| name.to_owned()).collect()));
    }
    if let Some(line) = filled.iter().find(|line| indexed(line).is_none()) {
        bail!(
            "nearly every line starts with an index, but {line:?} does not; number it, or remove it"
        );
    }
    Ok(Listing::Numbered(pairs.into_iter().map(|(index, name)| (index, name.to_owned())).collect()))
}

fn indexed(line: &str) -> Option<(usize, &str)> {
    let is_separator = |character: char| character.is_whitespace() || ":,;".contains(character);
    let (index, name) = line.split_once(is_separator)?;
    Some((index.parse().ok()?, name.trim_start_matches(is_separator)))
}
