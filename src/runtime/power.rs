//! How a vote on the DSP's clock is written for each of the two calls that take one.

use std::ffi::c_int;

use crate::options::Power;

const WITHDRAWN_LEVEL: u32 = 0x7FFF_FFFF;

/// For MACE's `set_clocks`. Its header calls 2 `NN_DCVS_DISABLE`, but the skel takes the argument as
/// a truth value for power saving. So only 0 holds the clock, as `set_powersave_level` does.
pub(super) const HOLD_CLOCK: c_int = 0;

/// The level for `set_powersave_level`; MACE's corner; and the wake-up latency, in microseconds,
/// that the runtime gives to that level.
pub(super) fn vote_of(power: Power) -> (u32, c_int, u32) {
    match power {
        Power::Turbo => (0, 1, 100),
        Power::NominalPlus => (51, 2, 100),
        Power::Nominal => (102, 3, 100),
        Power::SvsPlus => (153, 4, 500),
        Power::Svs => (204, 5, 1000),
        Power::Svs2 => (255, 6, 1000),
        Power::System => (WITHDRAWN_LEVEL, 0, 0),
    }
}
