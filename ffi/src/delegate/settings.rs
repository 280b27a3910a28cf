//! The delegate's options.

use std::ffi::CStr;

use hexbridge::{Device, Options, Power, Runtime};
use log::LevelFilter;

use super::DelegateResult;

pub struct Settings {
    pub device: Device,
    pub runtime: Runtime,
    power: Power,
}

impl Settings {
    /// Also sets the process's log level, if the options are valid and name one.
    pub fn parse(options: &[(&CStr, &CStr)]) -> DelegateResult<Self> {
        let (mut device, mut power, mut library, mut level) =
            (Device::Auto, Power::default(), None, None);
        for &(key, value) in options {
            let (key, text) = (key.to_string_lossy(), value.to_string_lossy());
            let wrong =
                |expected: &str| format!("the option {key} is {text:?}; expected {expected}");
            match (&*key, &*text) {
                ("device", "auto") => device = Device::Auto,
                ("device", "hexagon") => device = Device::Hexagon,
                ("device", "cpu") => device = Device::Cpu,
                ("device", _) => return Err(wrong("auto, hexagon or cpu").into()),
                ("runtime", _) => library = Some(value),
                ("power", name) => {
                    let names: Vec<_> = Power::ALL.iter().map(|power| power.name()).collect();
                    power = Power::from_name(name).ok_or_else(|| wrong(&names.join(" or ")))?;
                }
                ("log_level", name) => {
                    let parsed = name.parse::<LevelFilter>();
                    level =
                        Some(parsed.map_err(|_| wrong("off, error, warn, info, debug or trace"))?);
                }
                _ => {
                    let known = "device, runtime, power or log_level";
                    return Err(format!("there is no option {key:?}; expected {known}").into());
                }
            }
        }
        level.into_iter().for_each(log::set_max_level);
        let runtime = crate::runtime::choose(device, library)?;
        if device != Device::Cpu && runtime.is_simulator() {
            log::info!("the delegate runs on the simulator, not on a DSP");
        }
        Ok(Self { device, runtime, power })
    }

    pub fn options(&self) -> Options {
        Options::default().device(self.device).power(self.power)
    }
}
