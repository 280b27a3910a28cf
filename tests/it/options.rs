//! Holds every row of the table of options against every interface, and against its page.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use hexbridge::Options;
use hexbridge::options::{Form, OptionRow, Settings};

use crate::c_clients::{NNAPI_HOST, program};
use crate::support::libraries::stub_library;
use crate::support::tflite::colour_classifier;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/options.md");

static CLIENT: LazyLock<PathBuf> = LazyLock::new(|| program("options"));

#[derive(Clone, Copy, Debug, PartialEq)]
enum Interface {
    Command,
    C,
    Delegate,
    Nnapi,
}

impl Interface {
    const ALL: [Self; 4] = [Self::Command, Self::C, Self::Delegate, Self::Nnapi];

    /// Plans a model with this one option; the delegate is only made, for want of LiteRT.
    fn command(self, row: &OptionRow, value: &str, model: &Path) -> Command {
        let mut command = Command::new(match self {
            Self::Command => assert_cmd::cargo::cargo_bin!("hexbridge"),
            Self::C | Self::Delegate => CLIENT.as_path(),
            Self::Nnapi => NNAPI_HOST.as_path(),
        });
        command.env_remove("HEXBRIDGE_RUNTIME").env("HEXBRIDGE_LOG", "debug");
        match self {
            Self::Command => {
                command.arg("inspect").arg(model).arg(format!("--{}={value}", row.flag()))
            }
            Self::C => command.args(["api", row.name, value]).arg(model),
            Self::Delegate => command.args(["delegate", row.name, value]).arg(model),
            Self::Nnapi => command.arg("computes_on_both").env(row.variable(), value),
        };
        command
    }
}

/// A value that the option takes, and one that it does not.
fn samples(form: Form) -> [String; 2] {
    match form {
        Form::Switch => ["true".into(), "perhaps".into()],
        Form::Choice(names) => [names()[1].into(), "other".into()],
        Form::Number(min, max) => [(min + 1).to_string(), (u128::from(max) + 1).to_string()],
        Form::Milliseconds => ["600000".into(), "0".into()],
        Form::Chip => ["SM8150".into(), "v68".into()],
        Form::Path => [stub_library().display().to_string(), "/no/such/file".into()],
    }
}

fn parsed(name: &str, value: &str) -> Result<Settings, Box<dyn std::error::Error>> {
    let mut settings = Settings::default();
    settings.set(name, &OsString::from(value))?;
    settings.find_runtime()?;
    Ok(settings)
}

#[test]
fn every_interface_takes_every_option_and_refuses_in_the_same_words() {
    let model = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&model, colour_classifier().bytes()).unwrap();
    for row in Settings::ROWS {
        let [good, bad] = samples(row.form);
        let settings = format!("planning with {:?}", parsed(row.name, &good).unwrap());
        assert!(settings.contains(&format!(" {}: Some(", row.name)), "{settings}");
        let refusal = parsed(row.name, &bad).unwrap_err().to_string();
        for interface in Interface::ALL {
            let taken = interface.command(row, &good, model.path()).output().unwrap();
            let log = String::from_utf8_lossy(&taken.stderr);
            let is_used = interface == Interface::Delegate || log.contains(&settings);
            assert!(taken.status.success() && is_used, "{interface:?}, {}: {log}", row.name);
            let refused = interface.command(row, &bad, model.path()).output().unwrap();
            let log = String::from_utf8_lossy(&refused.stderr);
            assert!(!refused.status.success(), "{interface:?} takes {bad} for {}", row.name);
            assert!(log.contains(&refusal), "{interface:?}: {log:?} lacks {refusal:?}");
        }
    }
}

#[test]
fn in_every_interface_loading_keeps_its_deadline_and_falls_back() {
    let model = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&model, colour_classifier().bytes()).unwrap();
    for interface in Interface::ALL {
        let call = |name, value, faults| {
            let row = Settings::ROWS.iter().find(|row| row.name == name).unwrap();
            let mut command = interface.command(row, value, model.path());
            command.env("HEXBRIDGE_RUNTIME", stub_library()).env("HEXAGON_STUB_FAULTS", faults);
            let output = command.output().unwrap();
            (output.status.success(), String::from_utf8(output.stderr).unwrap())
        };
        let (succeeds, log) = call("prepare_deadline", "300", "config=hang");
        let is_late = log.contains("did not load within the deadline of 300ms");
        assert!(!succeeds && is_late, "{interface:?}: {log}");
        let (succeeds, log) = call("cpu_fallback", "true", "config=fail");
        assert!(succeeds && log.contains("hexagon_nn_config failed"), "{interface:?}: {log}");
    }
}

#[test]
fn a_given_option_replaces_the_interfaces_default_and_leaves_the_others() {
    let defaults = || Options::default().threads(3).least_offload(5);
    let given = |name, value| format!("{:?}", parsed(name, value).unwrap().options(defaults()));
    assert_eq!(given("threads", " 8\r"), format!("{:?}", defaults().threads(8)));
    assert_eq!(given("cpu_fallback", "True"), format!("{:?}", defaults().cpu_fallback(true)));
    let deadline = std::time::Duration::from_millis(33);
    assert_eq!(given("deadline", "33"), format!("{:?}", defaults().deadline(deadline)));
}

#[test]
fn the_page_has_the_table() {
    let head = "| Option | Values | Default | Meaning |\n| --- | --- | --- | --- |\n";
    let line = |row: &OptionRow| {
        let default = (row.default)().map(|text| format!("`{text}`")).unwrap_or_default();
        format!("| `{}` | {} | {default} | {} |\n", row.name, row.form, row.help)
    };
    let table: String = Settings::ROWS.iter().map(line).collect();
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (before, rest) = page.split_once(head).unwrap();
    let expected = format!("{before}{head}{table}{}", &rest[rest.find("\n## ").unwrap()..]);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "run: UPDATE_DOCS=1 cargo test options::");
    }
}
