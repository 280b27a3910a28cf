//! The enums that options choose from.

use std::fmt;

use super::syntax::Named;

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

impl Named for Device {
    const VALUES: &[Self] = &[Self::Auto, Self::Hexagon, Self::Cpu];

    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Hexagon => "hexagon",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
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

impl Named for Power {
    const VALUES: &[Self] = Self::ALL;

    fn name(self) -> &'static str {
        Power::name(self)
    }
}
