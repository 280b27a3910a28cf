//! `hexbridge doctor`: from nothing to a verified DSP.

use std::io::Write;

use anyhow::{Result, anyhow};
use clap::Args;
use hexbridge::doctor::examine_with;
use hexbridge::{Device, Error, LoadError};
use serde_json::{Value, json};

use crate::engine::Engine;

/// Find the DSP, and check every kind of node on it against the simulator
#[derive(Args)]
#[command(after_help = "\
Overrides, for every subcommand:
  HEXBRIDGE_SKEL_DIR  a folder to search for the skel first
  HEXBRIDGE_SKEL      the skel's file name
  HEXBRIDGE_DOMAIN    adsp or cdsp
  HEXBRIDGE_URI       the whole FastRPC URI
  HEXBRIDGE_UNSIGNED  1 or 0: whether to ask for an unsigned process")]
pub struct Doctor {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let (mut findings, mut written) = (Vec::new(), Ok(()));
        let outcome = match engine.search() {
            Ok(search) => examine_with(&search, &engine.options(Device::Hexagon), |finding| {
                findings.push(json!({ "step": finding.step, "found": finding.text }));
                if !self.json && written.is_ok() {
                    // Flushed, so that the last line shows how far a slow board has come.
                    written = writeln!(out, "{:10}{}", finding.step, finding.text)
                        .and_then(|()| out.flush());
                }
            }),
            Err(Error::Load(error)) => Err(error),
            Err(other) => return Err(other.into()),
        };
        let written = written.and_then(|()| match (&outcome, self.json) {
            (_, true) => {
                let failure = outcome.as_ref().err().map(failure);
                writeln!(
                    out,
                    "{}",
                    json!({ "ok": outcome.is_ok(), "steps": findings, "failure": failure })
                )
            }
            (Ok(()), false) => writeln!(out, "{:10}all checks pass", "result"),
            (Err(error), false) => {
                writeln!(
                    out,
                    "{:10}{}\n{:10}{}",
                    "FAILED",
                    error.detail,
                    "remedy",
                    error.cause.remedy()
                )
            }
        });
        // A failed check must set the exit status even if standard output is closed.
        outcome.map_err(|error| anyhow!("{}: {}", error.cause.name(), error.detail))?;
        Ok(written?)
    }
}

fn failure(error: &LoadError) -> Value {
    let (cause, library) = (error.cause, error.path.as_ref().map(|path| path.to_string_lossy()));
    json!({ "cause": cause.name(), "library": library, "detail": error.detail, "remedy": cause.remedy() })
}
