//! JSON, YAML, and Python's dictionaries and lists, which read as YAML.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::listing::Listing;
use super::table::{INDEX_HEADINGS, NAME_HEADINGS};
use crate::data::table::place_of;

/// Under which a larger document keeps a list of names, or a map that has indexes as its keys.
const KEYS_OF_NAMES: [&str; 10] = [
    "id2label",
    "idxtoclass",
    "names",
    "classnames",
    "labelnames",
    "labels",
    "classes",
    "categories",
    "labelmap",
    "classmap",
];
/// Under which it keeps a map that has names as its keys.
const KEYS_OF_INDEXES: [&str; 3] = ["label2id", "classtoidx", "classindices"];
const DEEPEST: usize = 64;
const NO_LIST: &str = "it has no list of labels; expected a list of names, or a map between indexes and names, by itself or under a key such as \"names\", \"labels\" or \"id2label\"";

type Pairs = Vec<(usize, String)>;

/// Whether text of an unknown format is one list or dictionary. `[PAD]` is a name.
pub fn is_literal(text: &str) -> bool {
    let text = text.trim();
    let first_line = text.lines().next().unwrap_or_default();
    let is_bracketed = |open, close| {
        text.starts_with(open)
            && text.ends_with(close)
            && (first_line == text || !first_line.trim_end().ends_with(close))
    };
    text.contains([',', ':']) && (is_bracketed('{', '}') || is_bracketed('[', ']'))
}

pub fn read_json(text: &str) -> Result<Listing> {
    find_list(&serde_json::from_str(text).context("it is no valid JSON")?)
}

pub fn read_yaml(text: &str) -> Result<Listing> {
    // JSON is YAML too, but for how it escapes characters beyond 16 bits.
    let document = serde_json::from_str(text).or_else(|_| parse_yaml(text));
    find_list(&document.context("it is no valid JSON or YAML")?)
}

fn find_list(document: &Value) -> Result<Listing> {
    let Value::Object(map) = document else { return in_list(document) };
    let (keys, values): (Vec<_>, Vec<_>) = map.iter().unzip();
    let under = |known| {
        let is_list = |at: usize| values[at].is_array() || values[at].is_object();
        place_of(known, &keys, is_list).map(|at| values[at])
    };
    match (under(&KEYS_OF_NAMES), under(&KEYS_OF_INDEXES)) {
        (Some(Value::Object(map)), _) => {
            by_index(map).or_else(|| by_name(map)).ok_or_else(|| unfit(map))
        }
        (None, Some(Value::Object(map))) => by_name(map).context(NO_LIST),
        (Some(list), _) | (None, Some(list)) => return in_list(list),
        (None, None) => in_either_direction(map),
    }
    .map(Listing::Numbered)
}

fn in_either_direction(map: &Map<String, Value>) -> Result<Pairs> {
    match (by_index(map), by_name(map).filter(|_| map.values().all(Value::is_number))) {
        (Some(mut one), Some(mut other)) => {
            let counts_from_0 = |pairs: &mut Pairs| {
                pairs.sort();
                pairs.iter().map(|(index, _)| *index).eq(0..pairs.len())
            };
            match (counts_from_0(&mut one), counts_from_0(&mut other)) {
                (true, false) => Ok(one),
                (false, true) => Ok(other),
                _ if one == other => Ok(one),
                _ => bail!(
                    "it maps numbers to numbers, so either side could be the indexes; put the map under \"id2label\" or \"label2id\""
                ),
            }
        }
        (one, other) => one.or(other).or_else(|| by_name(map)).ok_or_else(|| unfit(map)),
    }
}

fn unfit(map: &Map<String, Value>) -> anyhow::Error {
    let (indexes, others): (Vec<_>, Vec<_>) =
        map.keys().partition(|key| key.parse::<usize>().is_ok());
    match others.first().filter(|_| indexes.len() > others.len()) {
        Some(key) => anyhow!("most keys are indexes, but {key:?} is not; number it, or remove it"),
        None => anyhow!(NO_LIST),
    }
}

fn by_index(map: &Map<String, Value>) -> Option<Pairs> {
    map.iter().map(|(key, entry)| Some((key.parse().ok()?, name(entry)?))).collect()
}

fn by_name(map: &Map<String, Value>) -> Option<Pairs> {
    map.iter().map(|(key, entry)| Some((index(entry)?, key.clone()))).collect()
}

fn in_list(list: &Value) -> Result<Listing> {
    let entries = list.as_array().context(NO_LIST)?;
    let named = |(place, entry)| name(entry).with_context(|| format!("entry {place} has no name"));
    let names = entries.iter().enumerate().map(named).collect::<Result<Vec<_>>>()?;
    let own_index = |entry: &Value| match entry {
        Value::Array(pair) if pair.len() > 1 => index(&pair[0]),
        Value::Object(_) => index(entry),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) | Value::Array(_) => {
            None
        }
    };
    let indexes = Vec::from_iter(entries.iter().map(own_index));
    Ok(match indexes.iter().position(Option::is_none) {
        None => Listing::Numbered(indexes.into_iter().flatten().zip(names).collect()),
        Some(place) if indexes.iter().any(Option::is_some) => bail!("entry {place} has no index"),
        Some(_) => Listing::InOrder(names),
    })
}

fn name(entry: &Value) -> Option<String> {
    match entry {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(entry.to_string()),
        // Keras has a WordNet id before each name.
        Value::Array(parts) => name(parts.last()?),
        Value::Object(record) => name(field(record, &NAME_HEADINGS, Value::is_string)?),
    }
}

fn index(entry: &Value) -> Option<usize> {
    match entry {
        Value::Number(number) => number.as_u64()?.try_into().ok(),
        Value::String(text) => text.parse().ok(),
        Value::Object(record) => {
            let is_index = |value: &Value| !value.is_object() && index(value).is_some();
            index(field(record, &INDEX_HEADINGS, is_index)?)
        }
        Value::Null | Value::Bool(_) | Value::Array(_) => None,
    }
}

fn field<'a>(
    record: &'a Map<String, Value>,
    known: &[&str],
    suits: impl Fn(&Value) -> bool,
) -> Option<&'a Value> {
    let (keys, values): (Vec<_>, Vec<_>) = record.iter().unzip();
    place_of(known, &keys, |at| suits(values[at])).map(|at| values[at])
}

/// Unlike a YAML loader, this keeps names such as `no`, `null` and `007` as they are written.
fn parse_yaml(text: &str) -> Result<Value> {
    let mut parser = Parser::new_from_str(text);
    while !matches!(parser.next_token()?.0, Event::DocumentStart | Event::StreamEnd) {}
    Ok(yaml_node(&mut parser, 0)?.unwrap_or_default())
}

/// The next node, or none at the end of a list or a map.
fn yaml_node(parser: &mut Parser<std::str::Chars>, depth: usize) -> Result<Option<Value>> {
    ensure!(depth < DEEPEST, "it is nested over {DEEPEST} levels deep");
    let event = parser.next_token()?.0;
    let mut children = std::iter::from_fn(|| yaml_node(parser, depth + 1).transpose());
    Ok(Some(match event {
        Event::Scalar(text, style, ..) => match text.parse::<u64>() {
            Ok(number) if style == TScalarStyle::Plain && number.to_string() == text => {
                number.into()
            }
            _ => text.into(),
        },
        Event::SequenceStart(..) => children.collect::<Result<_>>()?,
        Event::MappingStart(..) => {
            let mut map = Map::new();
            while let Some(key) = children.next() {
                let key = name(&key?).unwrap_or_default();
                let value = children.next().transpose()?.unwrap_or_default();
                ensure!(map.insert(key.clone(), value).is_none(), "it has the key {key:?} twice");
            }
            map.into()
        }
        // Aliases are not followed, so that a small file stays small. An empty list is no name.
        Event::Alias(_) => Value::Array(Vec::new()),
        Event::SequenceEnd
        | Event::MappingEnd
        | Event::Nothing
        | Event::StreamStart
        | Event::StreamEnd
        | Event::DocumentStart
        | Event::DocumentEnd => return Ok(None),
    }))
}
