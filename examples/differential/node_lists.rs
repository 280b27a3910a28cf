//! Holds a library against the simulator on the node lists of `nodes`.

use std::ops::Range;
use std::path::Path;

use anyhow::anyhow;
use hexbridge_graph::Build;
use hexbridge_stub::Simulator;

use crate::nodes::{Callee, Digest, KINDS, Kind};

/// Prints a line for each kind that is named, or for all. Says whether all results were identical.
pub fn compare(
    library: &Path,
    build: Build,
    names: &[String],
    seeds: Range<u64>,
) -> anyhow::Result<bool> {
    let find = |name: &String| {
        let known: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        let kind = KINDS.iter().find(|kind| kind.name == name);
        kind.ok_or_else(|| anyhow!("there is no kind {name:?}, only {}", known.join(", ")))
    };
    let named = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    // SAFETY: the user vouches that this is a hexagon_nn library.
    let library = Callee::Library(unsafe { libloading::Library::new(library) }?);
    let mut all_identical = true;
    for kind in if named.is_empty() { KINDS.iter().collect() } else { named } {
        all_identical &= compare_kind(&library, build, kind, seeds.clone())?;
    }
    Ok(all_identical)
}

fn compare_kind(
    library: &Callee,
    build: Build,
    kind: &Kind,
    seeds: Range<u64>,
) -> anyhow::Result<bool> {
    let (mut identical, mut refused, mut differing) = (0, 0, Vec::new());
    let mut digest = Digest::EMPTY;
    for seed in seeds {
        let case = kind.case(seed);
        // What the simulator refuses could crash or block the library.
        let Ok(expected) = Callee::Simulator(Simulator::of(build)).run(&case) else {
            refused += 1;
            continue;
        };
        let given = library.run(&case).map_err(|failure| {
            anyhow!(
                "only the library fails on {} {seed}, with {failure}\n{}",
                kind.name,
                case.graph
            )
        })?;
        digest.add(&given);
        if given == expected { identical += 1 } else { differing.push(seed) }
    }
    let name = kind.name;
    println!("{name}: {identical} identical, {refused} refused, digest {:#010x}", digest.0);
    if !differing.is_empty() {
        println!("    these seeds differ: {differing:?}");
    }
    Ok(differing.is_empty())
}
