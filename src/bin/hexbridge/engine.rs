//! The options that every subcommand takes: where a model runs.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use hexbridge::{Compiled, Device, Model, Options, Plan, Power, Runtime, Search};

use crate::terminal;

#[derive(Args)]
#[command(next_help_heading = "Where it runs")]
pub struct Engine {
    /// What takes the operations [default: auto; for demo and compare, hexagon]
    #[arg(long, global = true)]
    device: Option<DeviceName>,
    /// Host threads, for the CPU and the simulator
    #[arg(long, global = true, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=64))]
    threads: u8,
    /// A hexagon_nn library [default: the one in HEXBRIDGE_RUNTIME, else one that is installed, else the simulator on a host]
    #[arg(long, global = true, value_name = "LIBRARY")]
    runtime: Option<PathBuf>,
    /// The clock level to ask the DSP for
    #[arg(long, global = true, value_name = "LEVEL")]
    #[arg(value_parser = PossibleValuesParser::new(Power::ALL.iter().map(|power| power.name())))]
    power: Option<String>,
    /// Give up on a DSP call after this many milliseconds
    #[arg(long, global = true, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    deadline: Option<u32>,
    /// Run on the CPU if the DSP fails
    #[arg(long, global = true)]
    cpu_fallback: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    /// 8-bit work on the DSP; float work, and parts too small to pay for a DSP call, on the CPU
    Auto,
    /// All that the DSP can do, float included; the rest on the CPU
    Hexagon,
    /// Everything on the CPU
    Cpu,
}

impl Engine {
    pub fn runtime(&self) -> Result<Runtime> {
        Ok(Runtime::find(&self.search()?)?)
    }

    pub fn search(&self) -> Result<Search, hexbridge::Error> {
        Ok(self.runtime.iter().fold(Search::from_env()?, Search::library))
    }

    pub fn options(&self, default: Device) -> Options {
        let device = self.device.map_or(default, |name| match name {
            DeviceName::Auto => Device::Auto,
            DeviceName::Hexagon => Device::Hexagon,
            DeviceName::Cpu => Device::Cpu,
        });
        let mut options = Options::default().device(device).threads(self.threads.into());
        if let Some(power) = self.power.as_deref().and_then(Power::from_name) {
            options = options.power(power);
        }
        if let Some(milliseconds) = self.deadline {
            options = options.deadline(Duration::from_millis(milliseconds.into()));
        }
        options.cpu_fallback(self.cpu_fallback)
    }

    /// Plans a model that is about to run, and says so if the simulator will stand in for a DSP.
    pub fn plan(&self, model: &Model, default: Device) -> Result<(Plan, Runtime)> {
        let runtime = self.runtime()?;
        let plan = Plan::new(model, runtime.target(), &self.options(default))?;
        if runtime.is_simulator() && !plan.partitions().is_empty() {
            terminal::note("the DSP's part runs on the simulator");
        }
        Ok((plan, runtime))
    }

    pub fn compile(&self, model: &Model) -> Result<Compiled> {
        let (plan, runtime) = self.plan(model, Device::Auto)?;
        let _progress = terminal::spinner("preparing");
        Ok(plan.compile(&runtime)?)
    }
}
