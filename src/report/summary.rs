//! The top of each page as plain text, which is how Python prints a result.

use super::Page;
use super::contents::Verdict;
use crate::evaluate::Evaluation;
use crate::runtime::Runtime;
use crate::session::Comparison;
use crate::text::printable;

#[doc(hidden)]
impl Page<'_> {
    pub fn summary_of_plan(&self) -> String {
        plain_text(self.verdict_on_plan(), Vec::new())
    }

    pub fn summary_of_comparison(&self, found: &Comparison, reference: Option<&Runtime>) -> String {
        plain_text(self.verdict_on_comparison(found, reference), Vec::new())
    }

    pub fn summary_of_evaluation(&self, evaluation: &Evaluation) -> String {
        plain_text(self.verdict_on_samples(evaluation), evaluation.statement_lines())
    }
}

fn plain_text(verdict: Verdict, statements: Vec<String>) -> String {
    let Verdict { headline, sentences, basis, .. } = verdict;
    let lines = [headline].into_iter().chain(statements).chain(sentences).chain([basis]);
    Vec::from_iter(lines.map(|line| printable(&line))).join("\n")
}
