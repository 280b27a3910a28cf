//! Faults on request, for testing how a caller recovers.

use std::time::Duration;

/// The environment variable from which the shared library reads its faults.
///
/// It holds entries of the form `CALL[#N]=FAULT`, separated by commas: the `N`th call (the first,
/// by default) of that name, without the prefix, or of `any`. A fault is `fail`, `die`, `restart`,
/// `interrupt`, `out_of_memory`, `hang` or `hang:MILLISECONDS`.
pub const FAULTS_VARIABLE: &str = "HEXAGON_STUB_FAULTS";

/// Something that goes wrong on real devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The call returns -1. If it is a prepare, later graphs are refused, as after any that fails.
    Fail,
    /// The DSP process dies: its graphs are gone, and every call returns 39 until the next
    /// `config`.
    Die,
    /// The DSP restarts: as [`Fault::Die`], with status 104.
    Restart,
    /// The call returns 46 and has no effect.
    Interrupt,
    /// The call returns `AEE_ENOMEMORY` and has no effect.
    OutOfMemory,
    /// The call blocks for this long or until [`Simulator::release`](crate::Simulator::release),
    /// and then goes on. Meanwhile every prepare and execution waits, as for a DSP's one lock.
    Hang(Duration),
}

macro_rules! calls {
    ($($variant:ident $name:literal)*) => {
        /// A function of the C interface.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Call {
            $(#[doc = concat!("`hexagon_nn_", $name, "`")] $variant,)*
            /// Any of them.
            Any,
        }

        impl Call {
            const NAMED: &[(Self, &str)] = &[$((Self::$variant, $name),)* (Self::Any, "any")];
        }
    };
}

calls! {
    Version "version"
    Config "config"
    SetPowersaveLevel "set_powersave_level"
    OpNameToId "op_name_to_id"
    OpIdToName "op_id_to_name"
    Init "init"
    SetDebugLevel "set_debug_level"
    SetGraphOption "set_graph_option"
    AppendConstNode "append_const_node"
    AppendEmptyConstNode "append_empty_const_node"
    PopulateConstNode "populate_const_node"
    AppendNode "append_node"
    Prepare "prepare"
    Execute "execute_new"
    Teardown "teardown"
    Getlog "getlog"
    Snpprint "snpprint"
    GetPerfinfo "get_perfinfo"
    ResetPerfinfo "reset_perfinfo"
    GetNodetype "get_nodetype"
    LastExecutionCycles "last_execution_cycles"
}

impl Call {
    pub(crate) fn name(self) -> &'static str {
        Self::NAMED[self as usize].1
    }
}

/// Counts the calls, and knows which are to go wrong.
#[derive(Default)]
pub(crate) struct Schedule {
    counts: [u64; Call::NAMED.len()],
    /// A kind of call, the count at which it goes wrong, and how.
    pending: Vec<(Call, u64, Fault)>,
}

impl Schedule {
    pub fn count(&self, call: Call) -> u64 {
        self.counts[call as usize]
    }

    pub fn add(&mut self, call: Call, nth: u64, fault: Fault) {
        self.pending.push((call, self.count(call).saturating_add(nth.max(1)), fault));
    }

    /// Counts a call, and gives its fault. If several are due, later calls get the others.
    pub fn next(&mut self, call: Call) -> Option<Fault> {
        self.counts[call as usize] += 1;
        self.counts[Call::Any as usize] += 1;
        let due = |&(kind, at, _): &_| [call, Call::Any].contains(&kind) && self.count(kind) >= at;
        self.pending.iter().position(due).map(|index| self.pending.remove(index).2)
    }
}

/// Reads the value of [`FAULTS_VARIABLE`].
pub(crate) fn parse(text: &str) -> Result<Vec<(Call, u64, Fault)>, String> {
    let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let explain = |entry, cause| format!("{FAULTS_VARIABLE} has the entry {entry:?}: {cause}");
    entries.map(|entry| parse_entry(entry).map_err(|cause| explain(entry, cause))).collect()
}

fn parse_entry(entry: &str) -> Result<(Call, u64, Fault), &'static str> {
    let (call, fault) = entry.split_once('=').ok_or("expected CALL[#N]=FAULT")?;
    let (name, nth) = call.split_once('#').unwrap_or((call, "1"));
    let named = Call::NAMED.iter().find(|(_, known)| *known == name.trim());
    let &(call, _) = named.ok_or("expected `any` or a call such as `execute_new`")?;
    let nth = nth.trim().parse().ok().filter(|&nth| nth > 0).ok_or("calls count from 1")?;
    let fault = match fault.trim() {
        "fail" => Fault::Fail,
        "die" => Fault::Die,
        "restart" => Fault::Restart,
        "interrupt" => Fault::Interrupt,
        "out_of_memory" => Fault::OutOfMemory,
        "hang" => Fault::Hang(Duration::MAX),
        other => other
            .strip_prefix("hang:")
            .and_then(|milliseconds| milliseconds.parse().ok())
            .map(|milliseconds| Fault::Hang(Duration::from_millis(milliseconds)))
            .ok_or(
                "expected fail, die, restart, interrupt, out_of_memory, hang or hang:MILLISECONDS",
            )?,
    };
    Ok((call, nth, fault))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_entries() {
        let hang = Fault::Hang(Duration::from_millis(20));
        let expected = [(Call::Execute, 3, Fault::Die), (Call::Any, 1, hang)];
        assert_eq!(parse(" execute_new#3 = die, any=hang:20,").unwrap(), expected);
        assert_eq!(parse("").unwrap(), []);
    }

    #[test]
    fn names_a_bad_entry() {
        for (text, cause) in [
            ("prepare", "CALL[#N]=FAULT"),
            ("prepar=fail", "a call such as"),
            ("prepare#0=fail", "count from 1"),
            ("init=fail,prepare=hang:soon", "\"prepare=hang:soon\": expected fail"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
