//! What a caller can choose about planning and running a model.

use std::fmt;
use std::time::Duration;

/// Where a model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// 8-bit work on the DSP. Float work, and parts too small to pay for a DSP call, on the CPU.
    #[default]
    Auto,
    /// All that lowers on the DSP, float included; the rest on the CPU.
    Hexagon,
    /// Everything on the CPU.
    Cpu,
}

/// A vote on the DSP's clock, named after its voltage corner, from the fastest to the most frugal.
///
/// A DSP process has one vote. It is the fastest that any prepared graph asks for, and is withdrawn
/// when the last such graph is dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Power {
    /// `turbo`
    #[default]
    Turbo,
    /// `nominal-plus`
    NominalPlus,
    /// `nominal`
    Nominal,
    /// `svs-plus`
    SvsPlus,
    /// `svs`
    Svs,
    /// `svs2`
    Svs2,
    /// `system`: no vote, so the system and other programs set the clock.
    System,
}

impl Power {
    /// Every vote.
    pub const ALL: &[Self] = &[
        Self::Turbo,
        Self::NominalPlus,
        Self::Nominal,
        Self::SvsPlus,
        Self::Svs,
        Self::Svs2,
        Self::System,
    ];

    /// Its name, such as `svs-plus`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Turbo => "turbo",
            Self::NominalPlus => "nominal-plus",
            Self::Nominal => "nominal",
            Self::SvsPlus => "svs-plus",
            Self::Svs => "svs",
            Self::Svs2 => "svs2",
            Self::System => "system",
        }
    }

    /// The vote that has this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|power| power.name() == name)
    }
}

impl fmt::Display for Power {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Settings for a [`Plan`](crate::Plan). Start from `Options::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub(crate) device: Device,
    pub(crate) threads: usize,
    pub(crate) least_offload: u64,
    pub(crate) power: Power,
    pub(crate) deadline: Option<Duration>,
    pub(crate) prepare_deadline: Option<Duration>,
    pub(crate) cpu_fallback: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device: Device::Auto,
            threads: 1,
            least_offload: 1_000_000,
            power: Power::default(),
            deadline: None,
            prepare_deadline: None,
            cpu_fallback: false,
        }
    }
}

impl Options {
    /// Where the model runs. The default is [`Device::Auto`].
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Host threads for the CPU device and the built-in simulator, from 1 (the default) to 64.
    /// Results do not depend on it.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The multiply-adds that make a DSP call worth its cost under [`Device::Auto`]. The default is a million.
    pub fn least_offload(self, multiply_adds: u64) -> Self {
        Self { least_offload: multiply_adds, ..self }
    }

    /// The vote on the DSP's clock while the compiled model lives. The default is [`Power::Turbo`].
    pub fn power(self, power: Power) -> Self {
        Self { power, ..self }
    }

    /// How long to wait for the DSP to prepare or execute one partition, retries and other models'
    /// turns included, before giving [`Error::Timeout`](crate::Error::Timeout). The default is no limit.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Another [deadline](Self::deadline) for preparing, which takes much longer than executing.
    pub fn prepare_deadline(self, deadline: Duration) -> Self {
        Self { prepare_deadline: Some(deadline), ..self }
    }

    /// Whether the CPU takes over, with a warning in the log, where the DSP fails or misses a
    /// deadline: for good if that is in compiling, and otherwise for that run. The default is to
    /// return the error.
    pub fn cpu_fallback(self, cpu_fallback: bool) -> Self {
        Self { cpu_fallback, ..self }
    }
}
