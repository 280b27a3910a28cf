//! The calls that vote on the clock. The simulator keeps the vote, and runs no faster for it.

use std::ffi::c_int;

use super::{guard, value_of};
use crate::faults::Call;

const NO_VOTE: u32 = 0x7FFF_FFFF;
const FASTEST: u32 = 0;
/// Each voltage corner, from turbo on, stands for this many levels.
const LEVELS_PER_CORNER: u32 = 51;
/// The counters take a nanosecond for a cycle.
const HERTZ: c_int = 1_000_000_000;

fn vote(handle: u64, call: Call, level: Option<u32>) -> c_int {
    guard(handle, call, None, &mut |process| {
        process.state().power_vote = level;
        Ok(())
    })
}

/// Corner 0 withdraws the vote.
fn level_of(corner: u32) -> Option<u32> {
    Some(corner.checked_sub(1)?.saturating_mul(LEVELS_PER_CORNER).min(255))
}

pub extern "C" fn set_powersave_level(handle: u64, level: u32) -> c_int {
    vote(handle, Call::SetPowersaveLevel, (level != NO_VOTE).then_some(level))
}

pub extern "C" fn disable_dcvs(handle: u64) -> c_int {
    set_powersave_level(handle, FASTEST)
}

pub extern "C" fn set_powersave_details(
    handle: u64,
    corner: u32,
    _dcvs: u32,
    _latency: u32,
) -> c_int {
    vote(handle, Call::SetPowersaveDetails, level_of(corner))
}

pub extern "C" fn set_clocks(handle: u64, corner: u32, _dcvs: u32, _latency: u32) -> c_int {
    vote(handle, Call::SetClocks, level_of(corner))
}

pub extern "C" fn remove_clocks(handle: u64) -> c_int {
    vote(handle, Call::RemoveClocks, None)
}

pub extern "C" fn boost(handle: u64, _bus_usage: c_int) -> c_int {
    vote(handle, Call::Boost, Some(FASTEST))
}

pub extern "C" fn slow(handle: u64) -> c_int {
    vote(handle, Call::Slow, None)
}

pub extern "C" fn get_power(handle: u64, _kind: c_int) -> c_int {
    value_of(handle, Call::GetPower, |_| HERTZ)
}
