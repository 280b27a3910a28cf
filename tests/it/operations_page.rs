//! Keeps the table of `docs/operations.md` equal to what lowers. `UPDATE_DOCS=1` rewrites it.

use hexbridge::{Device, Model, Options, Place, Plan, Target};

use crate::support::models::plan_for;
use crate::support::operations::{Sample, TYPES, samples};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/operations.md");

fn device(model: &Model) -> &'static str {
    let place = |target: &Target| {
        let plan = Plan::new(model, target, &Options::default().device(Device::Hexagon)).unwrap();
        (plan.operations()[0].place(), !plan.partitions().is_empty())
    };
    match (place(&Target::default()), place(&Target::default().strict()).0) {
        ((Place::Hexagon, _), Place::Hexagon) => "DSP",
        ((Place::Hexagon, _), _) => "DSP †",
        ((_, true), _) => "both",
        ((_, false), _) => "CPU",
    }
}

fn row(sample: Sample) -> String {
    let models = TYPES.map(|data_type| sample.model(data_type));
    let any = models.iter().flatten().next().expect("a sample is valid in no type");
    let kind = plan_for(any, Device::Cpu).operations()[0].kind().to_owned();
    let name = format!("`{kind}` {}", sample.note);
    let cells = models.each_ref().map(|model| model.as_ref().map_or("", device));
    format!("| {} | {} |\n", name.trim_end(), cells.join(" | "))
}

#[test]
fn the_page_says_where_each_operation_runs() {
    let types = TYPES.map(|data_type| data_type.to_string());
    let head =
        format!("| Operation | {} |\n|{}\n", types.join(" | "), " --- |".repeat(types.len() + 1));
    let mut rows: Vec<_> = samples().map(row).collect();
    rows.sort_by_key(|row| row.replace(['`', '|'], " "));
    let page = std::fs::read_to_string(PAGE).unwrap();
    let expected = format!("{}{head}{}", &page[..page.find(&head).unwrap()], rows.concat());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, expected).unwrap();
    } else {
        let new: Vec<_> = rows.iter().filter(|row| !page.contains(*row)).collect();
        assert!(page == expected, "{new:?}; run: UPDATE_DOCS=1 cargo test operations_page");
    }
}

#[test]
fn the_page_has_every_operation_of_the_builder() {
    let sources = [
        include_str!("../../src/front/builder/arithmetic.rs"),
        include_str!("../../src/front/builder/movement.rs"),
        include_str!("../../src/front/builder/sequence.rs"),
    ];
    let page: String = samples().map(row).collect();
    let literals = sources.iter().flat_map(|source| source.split('"').skip(1).step_by(2));
    let is_kind = |text: &&str| !text.contains(char::is_lowercase) && *text != "IDENTITY";
    let missing: Vec<_> =
        literals.filter(is_kind).filter(|kind| !page.contains(&format!("| `{kind}`"))).collect();
    assert!(missing.is_empty(), "{missing:?} need a sample in tests/it/support/operations.rs");
}
