//! Sets options by name, and applies them. Every interface except the Rust API goes through here.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use thiserror::Error;

use super::syntax::{Form, alternatives};
use super::{Options, Settings};
use crate::error::Error;
use crate::lower::Target;
use crate::model::Model;
use crate::runtime::{Runtime, Search};
use crate::session::Plan;

/// One option, as an interface sees it.
#[derive(Debug)]
pub struct OptionRow {
    /// Such as `cpu_fallback`.
    pub name: &'static str,
    /// What it does.
    pub help: &'static str,
    /// The values that it takes.
    pub form: Form,
    /// The text of its default, if it has one.
    pub default: fn() -> Option<String>,
    pub(super) parse_into: fn(&mut Settings, &OsStr) -> Option<()>,
}

impl OptionRow {
    /// The command's flag, without its dashes.
    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    /// The environment variable that [`Settings::from_env`] reads.
    pub fn variable(&self) -> String {
        format!("HEXBRIDGE_{}", self.name.to_ascii_uppercase())
    }
}

/// An option cannot be set.
#[derive(Debug, Error)]
pub enum OptionError {
    /// No option has this name.
    #[error("there is no option {0:?}; expected {names}", names = all_names())]
    Unknown(String),
    /// The option does not take this value.
    #[error("the option {name} is {1:?}; expected {form}", name = .0.name, form = .0.form)]
    Value(&'static OptionRow, OsString),
}

fn all_names() -> String {
    alternatives(&Settings::ROWS.iter().map(|row| row.name).collect::<Vec<_>>())
}

impl Settings {
    /// The options that the environment gives. An empty variable counts as not set.
    pub fn from_env() -> Result<Self, OptionError> {
        let mut settings = Self::default();
        for row in Self::ROWS {
            if let Some(text) = std::env::var_os(row.variable()).filter(|text| !text.is_empty()) {
                settings.set(row.name, &text)?;
            }
        }
        Ok(settings)
    }

    /// Sets one option from its text.
    pub fn set(&mut self, name: &str, text: &OsStr) -> Result<(), OptionError> {
        let row = Self::ROWS.iter().find(|row| row.name == name);
        let row = row.ok_or_else(|| OptionError::Unknown(name.to_owned()))?;
        (row.parse_into)(self, text).ok_or_else(|| OptionError::Value(row, text.to_owned()))
    }

    /// These settings, with at most `time` for loading and for preparing each partition.
    pub fn preparing_within(&self, time: Duration) -> Self {
        let own = self.options(Options::default()).time_to_prepare();
        Self { prepare_deadline: Some(time.min(own.unwrap_or(time))), ..self.clone() }
    }

    /// Where to look for a runtime: as the environment says, with the given library and chip on top.
    pub fn search(&self) -> Result<Search, Error> {
        let search = self.runtime.iter().fold(Search::from_env()?, Search::library);
        Ok(self.chip.into_iter().fold(search, Search::chip))
    }

    /// Finds and starts the runtime, as far as the device, the deadlines and the fallback say.
    pub fn find_runtime(&self) -> Result<Runtime, Error> {
        Runtime::find_with(&self.search()?, &self.options(Options::default()))
    }

    /// Plans `model`. `target` and `defaults` are the interface's, for what the user has not given.
    pub fn plan(&self, model: &Model, target: &Target, defaults: Options) -> Result<Plan, Error> {
        log::debug!("planning with {self:?}");
        Plan::new(model, target, &self.options(defaults))
    }
}
