//! Keeps the tables of `docs/rules.md` equal to the rules. `UPDATE_DOCS=1` rewrites them.

use std::fmt::Write;

use hexbridge_graph::{Build, Chip, Rule, Stage};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/rules.md");

/// The letter with which the ids of each section begin.
const SECTIONS: [(char, &str); 16] = [
    ('I', "The interface"),
    ('E', "Batches, and ends that convert"),
    ('R', "Convolutions and products"),
    ('M', "The left margin of other nodes"),
    ('A', "8-bit arithmetic"),
    ('C', "Conversions"),
    ('V', "Activations"),
    ('P', "Pools"),
    ('D', "Reductions and normalizations"),
    ('S', "Resizes"),
    ('L', "8-bit data movement"),
    ('T', "Comparisons and choices"),
    ('F', "Float nodes and data movement"),
    ('W', "16-bit nodes"),
    ('X', "Images and detection"),
    ('K', "Checks"),
];

/// The chips and versions on which a rule holds.
fn builds(rule: Rule) -> String {
    let holds_on = |&&chip: &&Chip| rule.applies_to(Build::new(chip));
    let chips: Vec<_> = Chip::ALL.iter().filter(holds_on).map(|chip| format!("{chip:?}")).collect();
    match chips.len() {
        0 => "Not 2.20.1".into(),
        _ if Chip::ALL.iter().all(|&chip| !rule.applies_to(Build::tflite(chip))) => {
            "Before 2.26.1".into()
        }
        count if count == Chip::ALL.len() => "All".into(),
        _ => chips.join(", "),
    }
}

fn tables() -> String {
    let (mut text, mut listed) = (String::new(), 0);
    for (letter, title) in SECTIONS {
        let mut rules: Vec<_> =
            Rule::ALL.iter().filter(|rule| rule.id().starts_with(letter)).collect();
        rules.sort_by_key(|rule| (rule.id().len(), rule.id()));
        if !rules.is_empty() {
            write!(
                text,
                "\n## {title}\n\n| Id | On | Rule | Way round |\n| --- | --- | --- | --- |\n"
            )
            .unwrap();
        }
        for rule in rules {
            let mark = if rule.stage() == Stage::FailsPrepare { " †" } else { "" };
            let (requirement, way_round) =
                (rule.requirement(), rule.way_round().unwrap_or_default());
            writeln!(text, "| {rule}{mark} | {} | {requirement} | {way_round} |", builds(*rule))
                .unwrap();
            listed += 1;
        }
    }
    assert_eq!(listed, Rule::ALL.len(), "a rule is in no section");
    text
}

#[test]
fn the_page_lists_every_rule() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let first_table = page.find(&format!("\n## {}\n", SECTIONS[0].1)).unwrap_or(page.len());
    let expected = format!("{}{}", &page[..first_table], tables());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "run: UPDATE_DOCS=1 cargo test -p hexbridge-graph rules_page");
    }
}
