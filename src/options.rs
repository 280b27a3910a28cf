//! What a caller can choose about planning and running a model.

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

/// Settings for a [`Plan`](crate::Plan). Start from `Options::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub(crate) device: Device,
    pub(crate) threads: usize,
    pub(crate) least_offload: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { device: Device::Auto, threads: 1, least_offload: 1_000_000 }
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
}
