//! The time by which a compilation or a computation must end.

use std::time::{Duration, Instant};

use super::status::{Code, NnapiResult};

/// A timeout as NNAPI's calls give it, where 0 is none.
pub fn timeout(nanoseconds: u64) -> Option<Duration> {
    (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
}

/// The default never passes.
#[derive(Clone, Copy, Default)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(timeout: Option<Duration>) -> Self {
        Self::default().or_after(timeout)
    }

    /// This one, or `timeout` from now if that is earlier.
    pub fn or_after(self, timeout: Option<Duration>) -> Self {
        let other = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self(self.0.into_iter().chain(other).min())
    }

    /// The time that is left, if it is limited. If none is, the failure says that `awaited` came too late.
    pub fn remaining(self, awaited: &str) -> NnapiResult<Option<Duration>> {
        match self.0.map(|end| end.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => Err(Code::MissedDeadlineTransient
                .because(format!("the deadline passed before {awaited}"))),
            remaining => Ok(remaining),
        }
    }
}
