//! Refuses to run two signatures of a file that pass values to each other through a variable.
//!
//! LiteRT gives all signatures of an interpreter the same variables, but here each session has its
//! own. One signature by itself is right, so only planning a second one is refused.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::operators::Variable;
use super::scope::Shared;
use super::subgraph::Subgraph;
use crate::model::ModelError;

/// What the runs of one entry do with the file's variables.
pub(super) struct Claim {
    /// How a message names the entry.
    entry: String,
    /// Whether each variable that is used is also assigned.
    assigns: BTreeMap<Variable, bool>,
}

impl Claim {
    /// `subgraph` must have been decoded, which checks its calls.
    pub fn new(entry: String, subgraph: &Subgraph) -> Self {
        let uses = Shared::new(subgraph).uses.into_iter();
        Self { entry, assigns: uses.map(|(variable, value)| (variable, value.is_some())).collect() }
    }

    /// A variable that both use and either assigns.
    fn clash(&self, other: &Self) -> Option<&Variable> {
        let clashes = |&(variable, &assigns): &(&Variable, &bool)| {
            other.assigns.get(variable).is_some_and(|&other_assigns| assigns || other_assigns)
        };
        self.assigns.iter().find(clashes).map(|(variable, _)| variable)
    }
}

/// The claims of the entries that have been planned, by subgraph.
#[derive(Default)]
pub(super) struct Claims(Mutex<BTreeMap<u32, Arc<Claim>>>);

impl Claims {
    pub fn add(&self, subgraph: u32, claim: &Arc<Claim>) -> Result<(), ModelError> {
        if claim.assigns.is_empty() {
            return Ok(());
        }
        let mut claims = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (_, other) in claims.iter().filter(|(index, _)| **index != subgraph) {
            if let Some(variable) = claim.clash(other) {
                let lack = format!("{} and {} sharing {variable}", other.entry, claim.entry);
                return Err(ModelError::Unsupported(vec![lack]));
            }
        }
        claims.insert(subgraph, claim.clone());
        Ok(())
    }
}
