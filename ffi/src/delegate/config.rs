//! The keys and values that a delegate is made with.

use std::ffi::CStr;

use hexbridge::options::{OptionError, Settings};
use hexbridge::{Device, Error, Model, Options, Plan, Runtime};
use log::LevelFilter;

use super::DelegateResult;
use crate::text::os_str;

/// The delegate's one key besides the library's options. Other interfaces set the log another way.
const LOG_LEVEL: &str = "log_level";

pub struct Config {
    settings: Settings,
    pub runtime: Runtime,
}

impl Config {
    /// Also sets the process's log level, if all pairs are valid and one names it.
    pub fn parse(pairs: &[(&CStr, &CStr)]) -> DelegateResult<Self> {
        let (mut settings, mut level) = (Settings::default(), None);
        for &(key, value) in pairs {
            match &*key.to_string_lossy() {
                LOG_LEVEL => level = Some(parse_level(value)?),
                name => settings.set(name, os_str(value)).map_err(|error| match error {
                    OptionError::Unknown(_) => format!("{error}, or {LOG_LEVEL}"),
                    OptionError::Value(..) => error.to_string(),
                })?,
            }
        }
        level.into_iter().for_each(log::set_max_level);
        let config = Self { runtime: crate::runtime::choose(&settings)?, settings };
        if config.uses_dsp() && config.runtime.is_simulator() {
            log::info!("the delegate runs on the simulator, not on a DSP");
        }
        Ok(config)
    }

    pub fn uses_dsp(&self) -> bool {
        self.settings.device != Some(Device::Cpu)
    }

    /// `defaults` hold unless the delegate's options give another value.
    pub fn plan(&self, model: &Model, defaults: Options) -> Result<Plan, Error> {
        self.settings.plan(model, self.runtime.target(), defaults)
    }
}

fn parse_level(value: &CStr) -> Result<LevelFilter, String> {
    let expected = "off, error, warn, info, debug or trace";
    let wrong = |_| format!("the option {LOG_LEVEL} is {value:?}; expected {expected}");
    value.to_string_lossy().parse().map_err(wrong)
}
