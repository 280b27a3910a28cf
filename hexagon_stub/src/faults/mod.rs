//! Faults on request, for testing how a caller recovers.

mod call;
mod text;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hexbridge_graph::Rule;
use hexbridge_kernels::fork_generation;

pub use self::call::Call;
pub use self::text::BadFault;
use crate::environment::variable;
use crate::error::{Error, Result};
use crate::lock::{Guard, lock};

/// The environment variable that holds the faults that a simulator starts with, in the form that
/// [`Faults::inject_list`] takes.
pub const FAULTS_VARIABLE: &str = "HEXAGON_STUB_FAULTS";

/// How often a call that waits looks again. A condition variable would hold the lock unseen by a fork.
const POLL: Duration = Duration::from_millis(1);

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
    /// The call blocks for this long or until [`Faults::release`],
    /// and then goes on. Meanwhile every prepare and execution waits, as for a DSP's one lock.
    Hang(Duration),
}

/// A fault that has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FiredFault {
    /// The call that met it, which is never [`Call::Any`].
    pub call: Call,
    /// Which call of that kind it was, from 1, since the start or the last reset.
    pub nth: u64,
    /// What happened.
    pub fault: Fault,
}

/// Counts the calls, and knows which are to go wrong.
#[derive(Debug)]
struct Schedule {
    counts: [u64; Call::COUNT],
    /// A kind of call, the count at which it goes wrong, and how.
    pending: Vec<(Call, u64, Fault)>,
    fired: Vec<FiredFault>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { counts: [0; Call::COUNT], pending: Vec::new(), fired: Vec::new() }
    }
}

impl Schedule {
    fn count(&self, call: Call) -> u64 {
        self.counts[call as usize]
    }

    fn add(&mut self, call: Call, nth: u64, fault: Fault) {
        self.pending.push((call, self.count(call).saturating_add(nth.max(1)), fault));
    }

    fn add_list(&mut self, list: &str) -> std::result::Result<(), BadFault> {
        text::parse(list)?.into_iter().for_each(|(call, nth, fault)| self.add(call, nth, fault));
        Ok(())
    }

    /// Counts a call, and gives its fault. If several are due, later calls get the others.
    fn next(&mut self, call: Call) -> Option<Fault> {
        self.counts[call as usize] += 1;
        self.counts[Call::Any as usize] += 1;
        let due = |&(kind, at, _): &_| [call, Call::Any].contains(&kind) && self.count(kind) >= at;
        let (.., fault) = self.pending.remove(self.pending.iter().position(due)?);
        self.fired.push(FiredFault { call, nth: self.count(call), fault });
        Some(fault)
    }
}

#[derive(Debug, Default)]
struct State {
    schedule: Schedule,
    follows_variable: bool,
    /// What is wrong with the variable. No graph can be prepared then.
    bad_variable: Option<BadFault>,
    /// The graph whose failed prepare has kept the lock.
    blocked_by: Option<i32>,
    /// What ended the process, until it is opened again.
    ended_by: Option<Fault>,
    /// The [`fork_generation`] of each call that hangs. A child does not have its thread.
    hanging_calls: Vec<usize>,
    releases: u64,
}

/// What is to go wrong in one simulator, and what has. Clones share it, between threads too.
#[derive(Clone, Debug)]
pub struct Faults(Arc<Mutex<State>>);

impl Faults {
    /// Makes the `nth` call of a kind from now go wrong, once. The next call is the first.
    pub fn inject(&self, call: Call, nth: u64, fault: Fault) {
        self.state().schedule.add(call, nth, fault);
    }

    /// Injects entries of the form `CALL[#N]=FAULT`, separated by commas: the `N`th call (the
    /// first, by default) of that name, or of `any`. A fault is `fail`, `die`, `restart`,
    /// `interrupt`, `out_of_memory`, `hang` or `hang:MILLISECONDS`.
    ///
    /// # Errors
    /// The first entry that makes no sense. None is injected then.
    pub fn inject_list(&self, list: &str) -> std::result::Result<(), BadFault> {
        self.state().schedule.add_list(list)
    }

    /// Whether a fault is still to come.
    #[doc(hidden)]
    pub fn is_pending(&self) -> bool {
        !self.state().schedule.pending.is_empty()
    }

    /// The faults that have happened since the start or the last reset, in order.
    pub fn fired(&self) -> Vec<FiredFault> {
        self.state().schedule.fired.clone()
    }

    /// Whether a call hangs, or one is to.
    #[doc(hidden)]
    pub fn may_hang(&self) -> bool {
        let state = self.state();
        !state.hanging_calls.is_empty()
            || state.schedule.pending.iter().any(|(.., fault)| matches!(fault, Fault::Hang(_)))
    }

    /// Lets the calls that hang at this moment go on.
    pub fn release(&self) {
        self.state().releases += 1;
    }

    /// Forgets all faults and counts, and ends the effects of a hang, a death and a failed prepare.
    /// Graphs stay. A simulator that started with [`FAULTS_VARIABLE`] reads it again.
    pub fn reset(&self) {
        let state = &mut *self.state();
        state.releases += 1;
        (state.schedule, state.blocked_by, state.ended_by) = Default::default();
        if state.follows_variable {
            state.bad_variable = state.schedule.add_list(&variable(FAULTS_VARIABLE)).err();
        }
    }

    /// The faults of [`FAULTS_VARIABLE`], for a simulator that is made later.
    #[doc(hidden)]
    pub fn from_env() -> Self {
        let faults = Self::none();
        faults.follow_variable();
        faults
    }

    pub(crate) fn none() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn follow_variable(&self) {
        self.state().follows_variable = true;
        self.reset();
    }

    pub(crate) fn call_count(&self, call: Call) -> u64 {
        self.state().schedule.count(call)
    }

    /// Notes that the failed prepare of a graph has kept the lock.
    pub(crate) fn block(&self, graph: Option<i32>) {
        self.state().blocked_by = graph;
    }

    /// Notes that a new process has taken the old one's place.
    pub(crate) fn forget_process(&self) {
        let state = &mut *self.state();
        (state.blocked_by, state.ended_by) = (None, None);
    }

    /// Counts a call, and lets it wait or fail. If it ends the process, `end_process` runs before
    /// any other call can start a new one.
    pub(crate) fn enter(&self, call: Call, end_process: impl FnOnce()) -> Result<()> {
        let mut state = self.state();
        match state.schedule.next(call) {
            None => {}
            Some(Fault::Hang(time)) => {
                let (releases, start) = (state.releases, Instant::now());
                state.hanging_calls.push(fork_generation());
                state = self.wait_while(state, |state| {
                    state.releases == releases && start.elapsed() < time
                });
                state.hanging_calls.pop();
            }
            Some(fault @ (Fault::Die | Fault::Restart)) => {
                end_process();
                (state.blocked_by, state.ended_by) = (None, Some(fault));
                return Err(Error::Fault(fault));
            }
            Some(fault @ (Fault::Fail | Fault::Interrupt | Fault::OutOfMemory)) => {
                return Err(Error::Fault(fault));
            }
        }
        let takes_lock = matches!(call, Call::Prepare | Call::Execute);
        let is_held =
            |state: &State| takes_lock && state.hanging_calls.contains(&fork_generation());
        let mut state = self.wait_while(state, is_held);
        state.ended_by.take_if(|_| call == Call::Config);
        match (state.ended_by, state.blocked_by, &state.bad_variable) {
            (Some(fault), ..) => Err(Error::Fault(fault)),
            (_, Some(failed), _) if takes_lock => {
                Err(Error::broken(Rule::I16, format!("the prepare of graph {failed} has failed")))
            }
            (.., Some(bad)) if takes_lock => {
                Err(Error::Argument(format!("{FAULTS_VARIABLE} has {bad}")))
            }
            _ => Ok(()),
        }
    }

    fn state(&self) -> Guard<'_, State> {
        lock(&self.0)
    }

    /// Gives the state back once `must_wait` is false.
    fn wait_while<'a>(
        &'a self,
        mut state: Guard<'a, State>,
        must_wait: impl Fn(&State) -> bool,
    ) -> Guard<'a, State> {
        while must_wait(&state) {
            drop(state);
            std::thread::sleep(POLL);
            state = self.state();
        }
        state
    }
}
