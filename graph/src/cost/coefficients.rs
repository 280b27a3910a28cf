//! The packets of one turn of each loop of each kernel.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use super::steps::{RUN, STEPS};
use super::{Kernel, Work};
use crate::chip::Chip;

/// A chip's coefficients. As text, each kernel has a line: `name/path term=packets ...`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coefficients<'a>(pub BTreeMap<Kernel<'a>, Vec<(&'a str, f64)>>);

impl<'a> Coefficients<'a> {
    /// Those that are built in.
    pub fn of(chip: Chip) -> &'static Coefficients<'static> {
        macro_rules! fitted {
            ($file:literal) => {{
                static FITTED: LazyLock<Coefficients> = LazyLock::new(|| {
                    Coefficients::parse(include_str!($file)).expect("`refit` wrote the file")
                });
                &FITTED
            }};
        }
        match chip {
            Chip::V60 => fitted!("fitted/v60.txt"),
            Chip::V65 => fitted!("fitted/v65.txt"),
            Chip::V66 => fitted!("fitted/v66.txt"),
        }
    }

    fn parse(text: &'a str) -> Option<Self> {
        let kernel = |line: &'a str| {
            let mut words = line.split_whitespace();
            let (name, path) = words.next()?.split_once('/')?;
            let term = |word: &'a str| {
                let (term, packets) = word.split_once('=')?;
                Some((term, packets.parse().ok()?))
            };
            Some((Kernel { name, path }, words.map(term).collect::<Option<_>>()?))
        };
        text.lines()
            .filter(|line| !line.starts_with('#'))
            .map(kernel)
            .collect::<Option<_>>()
            .map(Self)
    }

    pub fn has(&self, kernel: Kernel<'a>) -> bool {
        self.0.contains_key(&kernel)
    }

    /// Nothing if the kernel was never measured.
    pub fn packets(&self, work: &Work) -> Option<f64> {
        let fitted = self.0.get(&work.kernel)?;
        Some(work.terms.iter().map(|&(term, count)| count * coefficient(fitted, term)).sum())
    }

    /// What the runtime takes to go from one step to the next.
    pub(super) fn dispatch(&self) -> f64 {
        self.0.get(&RUN).map_or(0.0, |fitted| coefficient(fitted, STEPS))
    }
}

/// A term that is not listed takes no packets.
fn coefficient(fitted: &[(&str, f64)], term: &str) -> f64 {
    fitted.iter().find(|known| known.0 == term).map_or(0.0, |known| known.1)
}

impl fmt::Display for Coefficients<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (kernel, terms) in &self.0 {
            write!(f, "{kernel}")?;
            terms.iter().try_for_each(|(term, packets)| write!(f, " {term}={packets}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
