//! Runs probes, and keeps what the runtime counted.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result};
use hexbridge::Runtime;

use crate::observations::Count;
use crate::probes::Probe;

/// By a hash of each probe's node list.
#[derive(Default)]
pub struct Counts(BTreeMap<String, Count>);

impl Counts {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self(serde_json::from_slice(&std::fs::read(path)?)?))
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    /// Measures a probe, unless that has been done.
    pub fn of(&mut self, probe: &Probe, runtime: &Runtime) -> Result<&Count> {
        let mut hasher = DefaultHasher::new();
        let target = runtime.target();
        format!("{:?} {} {}", target.chip(), target.version(), probe.graph).hash(&mut hasher);
        let key = format!("{:016x}", hasher.finish());
        if !self.0.contains_key(&key) {
            self.0.insert(key.clone(), measure(probe, runtime)?);
        }
        Ok(&self.0[&key])
    }
}

/// Counts the second execution, since the first also plans.
fn measure(probe: &Probe, runtime: &Runtime) -> Result<Count> {
    let prepared = runtime.prepare(&probe.graph)?;
    let inputs: Vec<_> = probe.inputs.iter().map(Vec::as_slice).collect();
    prepared.execute(&inputs)?;
    prepared.reset_counters()?;
    prepared.execute(&inputs)?;
    let total = prepared.last_cycles().context("this runtime counts no cycles")?;
    let nodes = prepared.counters()?.into_iter().filter(|&(_, count)| count > 0);
    Ok((total, nodes.map(|(id, count)| (id.0, count)).collect()))
}
