//! Measures single nodes on a runtime that counts cycles, and writes the cost model's coefficients.
//!
//!     cargo run --release --example refit -- --runtime LIBRARY --output graph/src/cost/fitted/v66.txt

mod fit;
mod measure;
mod observations;
mod probes;
mod report;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use hexbridge::{Chip, Runtime, Search};
use hexbridge_graph::Build;
use indicatif::ProgressIterator;

use crate::measure::Counts;

/// One probe in so many is kept out of the fit, to measure its error.
const HELD_OUT: usize = 5;
/// Beyond this, something is wrong with the runtime.
const MOST_FAILURES: usize = 20;

/// Measures single nodes on a runtime that counts cycles, and writes the cost model's coefficients
#[derive(Parser)]
struct Arguments {
    /// The host library [default: the one that `hexbridge` finds]
    #[arg(long)]
    runtime: Option<PathBuf>,
    /// The chip that the runtime was built for, where it cannot be told
    #[arg(long)]
    chip: Option<Chip>,
    /// The file of coefficients to write
    #[arg(long)]
    output: PathBuf,
    /// A file that keeps this runtime's counts, so that the next run measures only new probes
    #[arg(long)]
    counts: Option<PathBuf>,
    /// Show the worst estimates of the ops and kernels whose names have this text
    #[arg(long)]
    explain: Option<String>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut search = Search::from_env()?;
    if let Some(library) = &arguments.runtime {
        search = search.library(library);
    }
    if let Some(chip) = arguments.chip {
        search = search.chip(chip);
    }
    let runtime = Runtime::find(&search)?;
    anyhow::ensure!(!runtime.is_simulator(), "the simulator counts no cycles; give --runtime");
    let chip = runtime.target().chip().context("the runtime's chip is unknown; give --chip")?;
    let build = Build::new(chip).with_version(runtime.target().version());

    let mut counts = match arguments.counts.as_deref().filter(|path| path.exists()) {
        Some(path) => Counts::read(path).with_context(|| format!("reading {}", path.display()))?,
        None => Counts::default(),
    };
    let (mut runs, mut failures) = (Vec::new(), 0);
    for (op, seed) in probes::list(|op| runtime.target().has(op)).into_iter().progress() {
        let Some(probe) = probes::draw(op, seed, build) else { continue };
        match counts.of(&probe, &runtime) {
            Ok(count) => runs.push(observations::Run::new(&probe, build, count)?),
            Err(error) => {
                eprintln!("left out: {error:#}: {}", probe.summary());
                failures += 1;
            }
        }
        if failures > MOST_FAILURES {
            break;
        }
    }
    if let Some(path) = &arguments.counts {
        write(path, &counts.to_json())?;
    }
    anyhow::ensure!(failures <= MOST_FAILURES, "the runtime failed on {failures} probes");

    let trained = runs.iter().enumerate().filter(|(index, _)| index % HELD_OUT != 0);
    let trial = fit::fit(trained.map(|(_, run)| run));
    report::errors(&trial, runs.iter().step_by(HELD_OUT));
    let coefficients = fit::fit(runs.iter());
    anyhow::ensure!(coefficients.0.len() > 1, "the runtime counts no cycles for its nodes");
    if let Some(name) = &arguments.explain {
        report::worst(&coefficients, &runs, name);
    }
    let heading = format!("# Written by the example `refit` from {} runs of {build}.", runs.len());
    write(&arguments.output, &format!("{heading}\n{coefficients}"))
}

/// Replaces a file whole, or not at all.
fn write(path: &Path, text: &str) -> Result<()> {
    let replace = || {
        let folder = fs::canonicalize(Path::new(".").join(path).with_file_name("."))?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("writing {}", path.display()))
}
