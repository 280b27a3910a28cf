//! Keeps the table of `docs/operations.md` equal to the code. `UPDATE_DOCS=1` rewrites it.

use hexbridge::samples::{self, DATA_TYPES, Sample, SampleModel};
use hexbridge::{Device, Model, Options, Place, Plan, Target};

use super::{FrontEnd, nnapi, tflite};
use crate::support::models::places;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/operations.md");

fn device(model: &Model) -> &'static str {
    let [usual, strict] = [Target::default(), Target::default().strict()].map(|target| {
        Plan::new(model, &target, &Options::default().device(Device::Hexagon)).unwrap()
    });
    let uses_cpu = |plan: &Plan| places(plan).contains(&Place::Cpu);
    match (uses_cpu(&usual), uses_cpu(&strict)) {
        (false, false) => "DSP",
        (false, true) => "DSP †",
        (true, _) if usual.partitions().is_empty() => "CPU",
        (true, _) => "both",
    }
}

/// Each operator that expresses the sample, with its data types if it skips any.
fn operators(front_end: &FrontEnd, sample: &Sample, models: &[SampleModel]) -> String {
    let operators = front_end.named_calls(sample).into_iter().filter_map(|(name, call)| {
        let taken = models.iter().filter(|model| front_end.model(&name, &call, model).is_some());
        let types: Vec<_> = taken.map(|model| model.data_type.to_string()).collect();
        let name = if name == sample.operation() { "yes".to_owned() } else { format!("`{name}`") };
        match types.len() {
            0 => None,
            count if count == models.len() => Some(name),
            _ => Some(format!("{name} ({})", types.join(", "))),
        }
    });
    operators.collect::<Vec<_>>().join(", ")
}

fn row(sample: Sample) -> String {
    let models = sample.models(&DATA_TYPES).unwrap();
    let devices = DATA_TYPES.map(|data_type| {
        let model = models.iter().find(|model| model.data_type == data_type);
        model.map_or("", |sample| device(&sample.model))
    });
    let [tflite, nnapi] =
        [tflite::FRONT_END, nnapi::FRONT_END].map(|front| operators(&front, &sample, &models));
    let (operation, note) = sample.name.split_at(sample.operation().len());
    format!("| `{operation}`{note} | {} | {tflite} | {nnapi} |\n", devices.join(" | "))
}

#[test]
fn the_page_says_where_each_operation_runs_and_which_formats_have_it() {
    let types = DATA_TYPES.map(|data_type| data_type.to_string());
    let rule = " --- |".repeat(types.len() + 3);
    let head = format!("| Operation | {} | TFLite | NNAPI |\n|{rule}\n", types.join(" | "));
    let mut rows: Vec<_> = samples::all().map(row).collect();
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
