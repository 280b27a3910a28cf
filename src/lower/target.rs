//! What a plan may count on.

use std::collections::BTreeSet;

use hexbridge_graph::{Build, Chip, Op, Rule};

/// A runtime as plain data: its chip, its version and its nodes, and the error that the caller allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    chip: Option<Chip>,
    version: u32,
    missing: BTreeSet<Op>,
    strict: bool,
}

impl Target {
    /// hexagon_nn 2.20.1, built for `chip`.
    pub fn for_chip(chip: Chip) -> Self {
        let build = Build::new(chip);
        Self::new(Some(chip), build.version, |op| build.has(op))
    }

    /// A runtime with the nodes for which `has` is true.
    pub(crate) fn new(chip: Option<Chip>, version: u32, has: impl Fn(Op) -> bool) -> Self {
        let missing = Op::ALL.iter().copied().filter(|&op| !has(op)).collect();
        Self { chip, version, missing, strict: false }
    }

    /// This target with NNAPI's tolerance: an operation that can be more than one step off, or
    /// beyond NNAPI's limits for floats, is declined.
    pub fn strict(&self) -> Self {
        Self { strict: true, ..self.clone() }
    }

    /// The chip whose arithmetic the runtime has. Where that could not be told, plans are right on all.
    pub fn chip(&self) -> Option<Chip> {
        self.chip
    }

    /// The runtime's version, such as `0x21401` for 2.20.1, or 0 if it tells none.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Whether the runtime has this kind of node.
    pub fn has(&self, op: Op) -> bool {
        !self.missing.contains(&op)
    }

    /// The builds that the runtime may be, of which there is at least one.
    pub(crate) fn builds(&self) -> impl Iterator<Item = Build> + use<> {
        let (known, version) = (self.chip, self.version);
        let chips = Chip::ALL.iter().filter(move |&&chip| known.is_none_or(|known| known == chip));
        chips.map(move |&chip| Build::new(chip).with_version(version).with_every_op())
    }

    /// The oldest build that the runtime may be.
    pub(crate) fn build(&self) -> Build {
        self.builds().next().unwrap_or_default()
    }

    /// Whether a rule holds on any of them.
    pub(super) fn is_bound_by(&self, rule: Rule) -> bool {
        self.builds().any(|build| rule.applies_to(build))
    }

    /// The target to plan for instead, unless a plan for this one is right on `runtime` too.
    pub(crate) fn replacement_on(&self, runtime: &Self) -> Option<Self> {
        let is_right = self.version == runtime.version
            && (self.chip.is_none() || self.chip == runtime.chip)
            && self.missing.is_superset(&runtime.missing);
        (!is_right).then(|| Self { strict: self.strict, ..runtime.clone() })
    }

    pub(crate) fn with_chip(&self, chip: Option<Chip>) -> Self {
        Self { chip, ..self.clone() }
    }

    pub(super) fn lenient(&self) -> Self {
        Self { strict: false, ..self.clone() }
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.strict
    }
}

impl Default for Target {
    /// hexagon_nn 2.20.1 for V60, which is what [`Runtime::simulator`](crate::Runtime::simulator) simulates.
    fn default() -> Self {
        Self::for_chip(Chip::default())
    }
}
