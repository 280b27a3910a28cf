//! Writes each graph that comes to prepare into a file, with what is wrong with it.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use hexbridge_graph::{Analysis, Build, Estimate, Graph, analyze_for, estimate};

use crate::error::{Error, Result};

/// The environment variable that names a folder, in which each prepare writes a file.
pub const DUMP_VARIABLE: &str = "HEXAGON_STUB_DUMP";

/// A program that repeats a refused call with other data must not fill the disk.
const MOST_REFUSALS: usize = 100;

/// Where a simulator writes its graphs.
pub(crate) struct DumpFolder {
    path: PathBuf,
    last_number: u64,
}

impl DumpFolder {
    pub fn from_env() -> Option<Self> {
        let path = std::env::var_os(DUMP_VARIABLE).filter(|path| !path.is_empty())?;
        Some(Self { path: path.into(), last_number: 0 })
    }

    /// Writes a new file, and gives its path.
    pub fn add(&mut self, text: &str) -> Result<PathBuf> {
        self.write_next(text).map_err(|error| unwritable(&self.path, error))
    }

    /// Numbers that earlier runs or other simulators have taken are skipped.
    fn write_next(&mut self, text: &str) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.path)?;
        loop {
            self.last_number += 1;
            let path = self.path.join(format!("graph-{:03}.txt", self.last_number));
            let written = match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                file => file?.write_all(text.as_bytes()),
            };
            written.inspect_err(|_| _ = fs::remove_file(&path))?;
            return Ok(path);
        }
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::Argument(format!("{DUMP_VARIABLE}: cannot write to {path:?}: {error}"))
}

/// What has been found wrong with one graph, and its file once it has one.
#[derive(Default)]
pub(crate) struct GraphDump {
    refusals: Vec<String>,
    pub file: Option<PathBuf>,
}

impl GraphDump {
    /// Notes why a call refused the graph, unless that is known. Some rules depend on the data,
    /// and so are broken only after the file was written.
    pub fn note(&mut self, refusal: &Error) -> Result<()> {
        let line = refusal.to_string();
        if self.refusals.len() >= MOST_REFUSALS || self.refusals.contains(&line) {
            return Ok(());
        }
        self.refusals.push(line.clone());
        let Some(path) = &self.file else { return Ok(()) };
        let file = File::options().append(true).open(path);
        file.and_then(|mut file| writeln!(file, "{line}")).map_err(|error| unwritable(path, error))
    }

    /// The text of the file. It ends in the violations, so that later ones can be added.
    pub fn describe(&mut self, id: i32, graph: &Graph, build: Build) -> String {
        let mut text = format!("# Graph {id}, on a simulator of {build}\n\n## As sent\n{graph}");
        match analyze_for(graph, build).and_then(|analysis| Ok((analysis, estimate(graph, build)?)))
        {
            Ok((analysis, cost)) => {
                // Writing to a string cannot fail.
                let _ = describe_prepared(&mut text, &analysis, &cost);
                self.refusals.extend(analysis.violations().iter().map(ToString::to_string));
            }
            Err(violation) => self.refusals.push(violation.to_string()),
        }
        text += "\n## Violations\n";
        text.extend(self.refusals.iter().flat_map(|line| [line, "\n"]));
        text
    }
}

fn describe_prepared(text: &mut String, analysis: &Analysis, cost: &Estimate) -> fmt::Result {
    writeln!(text, "\n## After prepare")?;
    let costs: HashMap<_, _> = cost.nodes.iter().map(|node| (node.id, node)).collect();
    for node in analysis.prepared().iter().filter(|node| node.as_op().is_some()) {
        write!(text, "{node}")?;
        if let Some(cost) = costs.get(&node.id) {
            let remark = if cost.is_guess { ", a guess" } else { "" };
            write!(text, "  # {} packets{remark}", cost.packets)?;
        }
        writeln!(text)?;
    }
    writeln!(text, "\n## Estimated cost")?;
    writeln!(text, "{} instruction packets for each execution", cost.packets())?;
    writeln!(
        text,
        "{} bytes of constants, {} of other tensors",
        cost.weight_bytes, cost.activation_bytes
    )
}
