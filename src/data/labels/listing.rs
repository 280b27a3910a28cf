//! What a file lists, whatever its format, and whether that fits a model's classes.

use anyhow::{Result, bail, ensure};

use super::Labels;

/// What lists call the class that stands for none, in lower case.
const BACKGROUNDS: [&str; 6] =
    ["background", "__background__", "_background_", "???", "unlabeled", "dummy"];

/// What a model tells of its classes.
#[derive(Clone, Copy)]
pub struct Classes {
    pub count: Option<usize>,
    /// Whether one number scores class 1 against class 0, so that a single name is that of class 1.
    pub has_one_score: bool,
}

pub enum Listing {
    InOrder(Vec<String>),
    Numbered(Vec<(usize, String)>),
}

impl Listing {
    pub fn fit(self, Classes { count, has_one_score }: Classes) -> Result<Labels> {
        let Some(classes) = count else {
            return match self {
                Self::InOrder(names) => Ok(names.into_iter().enumerate().collect()),
                Self::Numbered(pairs) => by_index(pairs),
            };
        };
        match self.without_spare_background(classes) {
            Self::InOrder(names) if has_one_score && (names.len(), classes) == (1, 2) => {
                Ok((1..).zip(names).collect())
            }
            Self::InOrder(names) => {
                let count = names.len();
                let hint = background_hint(count, classes);
                ensure!(
                    count == classes,
                    "it has {count} labels, but the model has {classes} classes{hint}"
                );
                Ok(names.into_iter().enumerate().collect())
            }
            Self::Numbered(pairs) => check_indexes(by_index(pairs)?, classes),
        }
    }

    /// A list that starts with the background, and is longer by just that, fits a model without one.
    fn without_spare_background(mut self, classes: usize) -> Self {
        let is_background = |name: &str| BACKGROUNDS.contains(&name.to_lowercase().as_str());
        match &mut self {
            Self::InOrder(names) if names.len() == classes + 1 && is_background(&names[0]) => {
                names.remove(0);
            }
            Self::Numbered(pairs)
                if pairs.iter().any(|(index, _)| *index == classes)
                    && pairs.iter().any(|(index, name)| *index == 0 && is_background(name)) =>
            {
                pairs.retain(|(index, _)| *index > 0);
                pairs.iter_mut().for_each(|(index, _)| *index -= 1);
            }
            Self::InOrder(_) | Self::Numbered(_) => {}
        }
        self
    }
}

fn by_index(pairs: Vec<(usize, String)>) -> Result<Labels> {
    ensure!(!pairs.is_empty(), "it has no labels");
    let mut labels = Labels::new();
    for (index, name) in pairs {
        ensure!(labels.insert(index, name).is_none(), "it names class {index} twice");
    }
    Ok(labels)
}

fn check_indexes(labels: Labels, classes: usize) -> Result<Labels> {
    let (count, last) = (labels.len(), classes.saturating_sub(1));
    if let Some(index) = labels.keys().filter(|&&index| index >= classes).min() {
        bail!("it has {count} labels and names class {index}, but the model's are 0 to {last}");
    }
    // A list with gaps is a selection. One without that stops early was counted for other classes.
    let first = usize::from(!labels.contains_key(&0));
    let end = first + count;
    ensure!(
        end == classes || !(first..end).all(|index| labels.contains_key(&index)),
        "it numbers its labels {first} to {}, but the model's classes are 0 to {last}{}",
        end - 1,
        background_hint(end, classes)
    );
    Ok(labels)
}

fn background_hint(labels: usize, classes: usize) -> &'static str {
    if labels.abs_diff(classes) == 1 { "; one may have a background class" } else { "" }
}
