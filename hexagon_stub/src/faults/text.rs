//! Lists of faults as text: entries of the form `CALL[#N]=FAULT`, separated by commas.

use std::fmt;
use std::time::Duration;

use super::{Call, Fault, FiredFault};

/// An entry in a list of faults makes no sense.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the entry {entry:?}: {cause}")]
pub struct BadFault {
    entry: String,
    cause: &'static str,
}

const NAMED: [(&str, Fault); 6] = [
    ("fail", Fault::Fail),
    ("die", Fault::Die),
    ("restart", Fault::Restart),
    ("interrupt", Fault::Interrupt),
    ("out_of_memory", Fault::OutOfMemory),
    ("hang", Fault::Hang(Duration::MAX)),
];

pub(super) fn parse(text: &str) -> Result<Vec<(Call, u64, Fault)>, BadFault> {
    let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    entries
        .map(|entry| parse_entry(entry).map_err(|cause| BadFault { entry: entry.into(), cause }))
        .collect()
}

fn parse_entry(entry: &str) -> Result<(Call, u64, Fault), &'static str> {
    let (call, fault) = entry.split_once('=').ok_or("expected CALL[#N]=FAULT")?;
    let (name, nth) = call.split_once('#').unwrap_or((call, "1"));
    let call = Call::from_name(name.trim()).ok_or("expected `any` or a call such as `execute`")?;
    let nth = nth.trim().parse().ok().filter(|&nth| nth > 0).ok_or("calls count from 1")?;
    let fault = parse_fault(fault.trim()).ok_or(
        "expected fail, die, restart, interrupt, out_of_memory, hang or hang:MILLISECONDS",
    )?;
    Ok((call, nth, fault))
}

fn parse_fault(text: &str) -> Option<Fault> {
    match text.strip_prefix("hang:") {
        Some(milliseconds) => Some(Fault::Hang(Duration::from_millis(milliseconds.parse().ok()?))),
        None => NAMED.iter().find(|(name, _)| *name == text).map(|&(_, fault)| fault),
    }
}

/// As an entry that would make it happen again.
impl fmt::Display for FiredFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}=", self.call.name(), self.nth)?;
        match (NAMED.iter().find(|(_, fault)| *fault == self.fault), self.fault) {
            (Some((name, _)), _) => f.write_str(name),
            (None, Fault::Hang(time)) => write!(f, "hang:{}", time.as_millis()),
            (None, other) => unreachable!("{other:?} has no name"),
        }
    }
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
    fn reads_what_it_writes() {
        let timed = Fault::Hang(Duration::from_millis(7));
        for fault in NAMED.map(|(_, fault)| fault).into_iter().chain([timed]) {
            let text = FiredFault { call: Call::SetClocks, nth: 4, fault }.to_string();
            assert_eq!(parse(&text).unwrap(), [(Call::SetClocks, 4, fault)]);
        }
    }

    #[test]
    fn names_a_bad_entry() {
        for (text, cause) in [
            ("prepare", "CALL[#N]=FAULT"),
            ("prepar=fail", "a call such as"),
            ("prepare#0=fail", "count from 1"),
            ("init=fail,prepare=hang:soon", "\"prepare=hang:soon\": expected fail"),
        ] {
            assert!(parse(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
