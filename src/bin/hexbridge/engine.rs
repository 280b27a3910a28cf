//! The flags that every subcommand takes, one for each of the library's options.

use std::ffi::OsString;

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use hexbridge::options::{Form, OptionRow, Settings, all_cores};
use hexbridge::{Compiled, Device, Model, Options, Plan, Runtime, Search};

use crate::terminal;

/// Where and how a model runs.
pub struct Engine(Settings);

fn flag(row: &'static OptionRow) -> Arg {
    // Checked by clap, so that a wrong value is reported like any other wrong call.
    let check = |text: OsString| Settings::default().set(row.name, &text).map(|()| text);
    let arg = Arg::new(row.name).long(row.flag()).global(true).help_heading("Where it runs");
    let arg = arg.value_parser(OsStringValueParser::new().try_map(check)).help(help(row));
    match row.form {
        Form::Switch => arg
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Form::Choice(_) | Form::Chip => arg.value_name("NAME"),
        Form::Number(..) => arg.value_name("N"),
        Form::Milliseconds => arg.value_name("MS"),
        Form::Path => arg.value_name("PATH"),
    }
}

fn help(row: &OptionRow) -> String {
    let exception =
        if row.name == "device" { "; for demo, compare and evaluate, hexagon" } else { "" };
    let default = (row.default)().map(|default| format!(" [default: {default}{exception}]"));
    format!("{} [{}]{}", row.help, row.form, default.unwrap_or_default())
}

impl Args for Engine {
    fn augment_args(command: Command) -> Command {
        command.args(Settings::ROWS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Engine {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut engine = Self(Settings::default());
        engine.update_from_arg_matches(matches)?;
        Ok(engine)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for row in Settings::ROWS {
            if let Some(text) = matches.get_one::<OsString>(row.name) {
                let wrong = |error| clap::Error::raw(ErrorKind::ValueValidation, error);
                self.0.set(row.name, text).map_err(wrong)?;
            }
        }
        Ok(())
    }
}

impl Engine {
    pub fn threads_or_all(&self) -> usize {
        self.0.threads.unwrap_or_else(all_cores)
    }

    pub fn search(&self) -> Result<Search, hexbridge::Error> {
        // SAFETY: until a runtime has loaded, the command's other threads run only Rust.
        Ok(unsafe { self.0.search()?.may_set_environment() })
    }

    /// The command's own defaults: `device`, and one deadline for everything.
    fn defaults(&self, device: Device) -> Options {
        let options = Options::default().device(device);
        match self.0.deadline {
            Some(deadline) => options.prepare_deadline(deadline),
            None => options,
        }
    }

    /// The options in force, with the `default` device unless another is given.
    pub fn options(&self, default: Device) -> Options {
        self.0.options(self.defaults(default))
    }

    pub fn runtime(&self, default: Device) -> Result<Runtime> {
        Ok(Runtime::find_with(&self.search()?, &self.options(default))?)
    }

    fn load_and_plan(&self, model: &Model, default: Device) -> Result<(Plan, Runtime)> {
        let runtime = self.runtime(default)?;
        Ok((self.0.plan(model, runtime.target(), self.defaults(default))?, runtime))
    }

    /// The plan that a run would follow now.
    pub fn plan_quietly(&self, model: &Model, default: Device) -> Result<(Plan, Runtime)> {
        let (plan, runtime) = self.load_and_plan(model, default)?;
        Ok((plan.stand_in_on(&runtime)?.unwrap_or(plan), runtime))
    }

    /// Plans a model that is about to run, and says so if the simulator will stand in for a DSP.
    pub fn plan(&self, model: &Model, default: Device) -> Result<(Plan, Runtime)> {
        let (plan, runtime) = self.load_and_plan(model, default)?;
        if runtime.is_simulator() && !plan.partitions().is_empty() {
            let chip = runtime.target().chip().unwrap_or_default();
            terminal::note(format_args!("the DSP's part runs on the simulator, as a {chip} chip"));
        }
        Ok((plan, runtime))
    }

    pub fn compile(&self, model: &Model) -> Result<Compiled> {
        let (plan, runtime) = self.plan(model, Device::Auto)?;
        let _progress = terminal::spinner("preparing");
        Ok(plan.compile(&runtime)?)
    }
}
