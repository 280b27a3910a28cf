//! Keeps the list of ops in `docs/simulator.md` equal to the code. `UPDATE_DOCS=1` rewrites it.

use std::collections::BTreeMap;

use hexbridge_graph::Op;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/simulator.md");
const START: &str = "<!-- Generated from graph/src/op.rs: UPDATE_DOCS=1 cargo test -p hexbridge-graph ops_page -->\n";

/// One row for each first letter, not counting the prefix that half of the names share.
fn table() -> String {
    let mut rows = BTreeMap::<char, BTreeMap<String, String>>::new();
    for op in Op::ALL {
        let key = op.name().trim_start_matches("Quantized").trim_start_matches('_').to_uppercase();
        let letter = key.chars().next().unwrap();
        rows.entry(letter).or_default().insert(format!("{key} {op}"), format!("`{op}`"));
    }
    let row = |(letter, ops): (char, BTreeMap<_, _>)| {
        format!("| {letter} | {} |\n", ops.into_values().collect::<Vec<String>>().join(", "))
    };
    let rows: String = rows.into_iter().map(row).collect();
    format!("\n| | The {} ops |\n| --- | --- |\n{rows}", Op::ALL.len())
}

#[test]
fn the_page_lists_every_op() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (before, rest) = page.split_once(START).unwrap();
    let after = &rest[rest.find("\n## ").unwrap_or(rest.len())..];
    let expected = format!("{before}{START}{}{after}", table());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "run: UPDATE_DOCS=1 cargo test -p hexbridge-graph ops_page");
    }
}
