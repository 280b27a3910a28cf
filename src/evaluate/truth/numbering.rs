//! Turns the numbers or names that a user has for classes into the model's numbers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use crate::data::labels::Labels;

pub(super) struct Numbering<'a> {
    /// How many the model has.
    pub classes: usize,
    pub labels: &'a Labels,
    pub offset: i64,
    /// Whether the user has said that these are classes. Folders may be anything.
    pub is_asked_for: bool,
    /// Whether a number may be a class's name, as that of a folder may.
    pub may_be_names: bool,
}

impl Numbering<'_> {
    pub fn numbers(
        &self,
        stated: &[Option<String>],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Option<usize>>> {
        let names = BTreeSet::from_iter(stated.iter().flatten().map(String::as_str));
        let numbers = BTreeMap::from_iter(names.iter().zip(self.number_each(&names, notes)?));
        Ok(stated.iter().map(|name| name.as_deref().map(|name| numbers[&name])).collect())
    }

    /// As numbers if all are, else by the labels, else by the alphabet.
    fn number_each(&self, names: &BTreeSet<&str>, notes: &mut Vec<String>) -> Result<Vec<usize>> {
        let known = self.classes_by_name();
        let lookup = |name: &str| known.iter().find_map(|names| names.get(&simplified(name)));
        if let Some(numbers) =
            names.iter().map(|name| whole_number(name)).collect::<Option<Vec<_>>>()
        {
            let is_other_label = |(name, &number): (&&str, &i64)| {
                let own = self.shifted(number).ok();
                known[0]
                    .get(&simplified(name))
                    .is_some_and(|classes| own.is_none_or(|own| !classes.contains(&own)))
            };
            let are_labels = names.iter().all(|name| known[0].contains_key(&simplified(name)));
            if !(self.may_be_names && are_labels && names.iter().zip(&numbers).any(is_other_label))
            {
                return numbers.into_iter().map(|number| self.shifted(number)).collect();
            }
            notes.push("the true classes are numbers that are also labels, and are read as labels; a .npy file of integers gives the model's own numbers".to_owned());
        }
        let labelled = |name: &&str| match lookup(name)
            .map(|it| Vec::from_iter(it.iter().copied()))
            .as_deref()
        {
            Some(&[class]) => Ok(class),
            Some(classes) => bail!("the classes {classes:?} are all called {name:?}; give numbers"),
            None => bail!("the model has no class {name:?}"),
        };
        let odd =
            names.iter().find(|name| whole_number(name).is_none()).copied().unwrap_or_default();
        if names.iter().any(|name| lookup(name).is_some())
            || !(self.labels.is_empty() || self.is_asked_for)
        {
            return names.iter().map(labelled).collect();
        }
        let (count, classes) = (names.len(), self.classes);
        ensure!(
            names.iter().all(|name| whole_number(name).is_none()),
            "some classes are whole numbers, but {odd:?} is not"
        );
        ensure!(
            self.offset.saturating_add(count as i64) == classes as i64,
            "{odd:?} is no number and no label of the model, and {count} names cannot be numbered as its {classes} classes; give --labels{}",
            if count + 1 == classes {
                ", or --truth-offset 1 if class 0 is a background"
            } else {
                ""
            }
        );
        notes.push(format!(
            "the classes are numbered in the order of their names, so {odd:?} is class {}; --labels gives another order",
            self.offset
        ));
        (0..count as i64).map(|number| self.shifted(number)).collect()
    }

    fn shifted(&self, number: i64) -> Result<usize> {
        let (class, last) = (number.saturating_add(self.offset), self.classes - 1);
        usize::try_from(class).ok().filter(|&class| class <= last).with_context(|| {
            let hint = if class == last as i64 + 1 {
                "; if they count from 1, give --truth-offset -1"
            } else {
                ""
            };
            format!("one is class {class}, but the model's are 0 to {last}{hint}")
        })
    }

    /// By whole labels, and then by their parts: ImageNet has "n01440764 tench, Tinca tinca".
    fn classes_by_name(&self) -> [HashMap<String, BTreeSet<usize>>; 2] {
        let [mut whole, mut parts] = [HashMap::<_, BTreeSet<_>>::new(), HashMap::new()];
        for (&class, label) in self.labels {
            whole.entry(simplified(label)).or_default().insert(class);
            let id =
                label.split_once(' ').filter(|(id, _)| id.contains(|it: char| it.is_ascii_digit()));
            let (id, synonyms) = id.map_or((None, label.as_str()), |(id, rest)| (Some(id), rest));
            for part in synonyms.split(',').chain([synonyms]).chain(id) {
                parts.entry(simplified(part)).or_default().insert(class);
            }
        }
        [whole, parts]
    }
}

/// A table of floats has "3.0".
pub(super) fn whole_number(text: &str) -> Option<i64> {
    text.parse::<f64>().ok().filter(|number| number.fract() == 0.0).map(|number| number as i64)
}

fn simplified(name: &str) -> String {
    name.trim().nfkc().collect::<String>().to_lowercase().replace('_', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(labels: &[&str], offset: i64, stated: &[&str]) -> Result<Vec<usize>, String> {
        let labels = labels.iter().map(|it| it.to_string()).enumerate().collect();
        let numbering = Numbering {
            classes: 4,
            labels: &labels,
            offset,
            is_asked_for: true,
            may_be_names: true,
        };
        let stated = Vec::from_iter(stated.iter().map(|it| Some(it.to_string())));
        let numbers = numbering.numbers(&stated, &mut Vec::new()).map_err(|it| it.to_string())?;
        Ok(numbers.into_iter().flatten().collect())
    }

    const LABELS: [&str; 4] = ["crane", "n014 tench, Tinca tinca", "Hot dog", "crane"];

    #[test]
    fn classes_are_numbers_or_labels_or_in_the_order_of_their_names() {
        assert_eq!(numbers(&LABELS, 1, &["2", "0.0", "01"]), Ok(vec![3, 1, 2]));
        assert_eq!(numbers(&LABELS, 1, &["hot_dog", "n014", "tench"]), Ok(vec![2, 1, 1]));
        assert_eq!(numbers(&[], 1, &["dog", "ant", "cat", "ant"]), Ok(vec![3, 1, 2, 1]));
    }

    #[test]
    fn numbers_that_are_the_labels_of_other_classes_are_labels() {
        assert_eq!(numbers(&["0", "1", "10", "2"], 0, &["2", "10"]), Ok(vec![3, 2]));
        assert_eq!(numbers(&["0", "1", "10", "2"], 0, &["2", "3"]), Ok(vec![2, 3]));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        let cases: [(&[&str], &[&str], &str); 6] = [
            (&[], &["1", "4"], "class 4, but the model's are 0 to 3; if they count from 1"),
            (&[], &["-1"], "class -1"),
            (&[], &["0", "1", "2", "2.5"], "\"2.5\" is not"),
            (&[], &["a", "b", "c"], "--truth-offset 1"),
            (&LABELS, &["tench", "a", "b", "c"], "no class \"a\""),
            (&LABELS, &["crane"], "[0, 3] are all called"),
        ];
        for (labels, stated, expected) in cases {
            let message = numbers(labels, 0, stated).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
