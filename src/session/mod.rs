//! From a model to its results: [`Plan`], then [`Compiled`], then a [`Session`] per thread.

mod adapt;
mod arena;
mod bodies;
mod buffers;
mod calls;
mod compare;
mod compiled;
mod control_flow;
mod dot;
mod fallback;
#[cfg(feature = "report")]
mod flow;
mod fusion;
mod json;
mod late_load;
mod partition;
mod payoff;
mod placement;
mod plan;
mod profile;
mod summary;

use std::fmt;
use std::time::Duration;

use hexbridge_kernels::{AlignedBytes, try_reserve};

pub use self::compare::{Comparison, Layer};
pub use self::compiled::Compiled;
use self::control_flow::Run;
#[cfg(feature = "report")]
pub(crate) use self::flow::{Subject, Vertex};
pub use self::placement::{Place, Placement};
pub use self::plan::{Partition, Plan};
pub use self::profile::Cost;
pub use self::summary::Summary;
use crate::error::{Error, InputError};
use crate::model::{Model, Port, Tensor, TensorView};
use crate::options::Options;
use crate::runtime::{Deadline, Runtime, Transfer};

/// The memory of one run at a time, and the state that lasts from one run to the next.
pub struct Session {
    compiled: Compiled,
    /// Empty until [`Self::allocate`], which can return the error if there is no memory.
    arena: AlignedBytes,
    scratch: AlignedBytes,
    /// Apart from the arena, so that a failed run leaves them as they were. Those that are
    /// not allocated yet have their initial values.
    states: Vec<AlignedBytes>,
    /// Takes the runs that the DSP fails, if the options allow it.
    standby: Option<Box<Session>>,
    fell_back: bool,
    loop_timeout: Option<Duration>,
    /// Of the last run on buffers.
    transfers: Vec<Transfer>,
}

impl Compiled {
    /// A new session, in the model's initial state.
    pub fn session(&self) -> Session {
        Session {
            compiled: self.clone(),
            arena: AlignedBytes::default(),
            scratch: AlignedBytes::default(),
            states: Vec::new(),
            standby: None,
            fell_back: false,
            loop_timeout: None,
            transfers: Vec::new(),
        }
    }
}

impl Session {
    /// A session with the default [`Options`], on the runtime that [`Runtime::discover`] gives.
    /// [`Runtime::find`] says when that sets a variable of the environment.
    pub fn new(model: &Model) -> Result<Self, Error> {
        let runtime = Runtime::discover()?;
        Ok(Plan::new(model, runtime.target(), &Options::default())?.compile(&runtime)?.session())
    }

    /// What this session runs.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// Allocates the session's memory now. Otherwise its first run does.
    ///
    /// After an error the session is as it was, and the call may be tried again.
    pub fn allocate(&mut self) -> Result<(), Error> {
        let (program, body) = (&self.compiled.0, &self.compiled.model().0);
        self.arena.grow_to(program.plan.layout.len)?;
        self.scratch.grow_to(program.scratch_len)?;
        for state in &body.states[self.states.len()..] {
            try_reserve(&mut self.states, 1)?;
            let mut kept = AlignedBytes::zeroed(body.operands[state.read].ty.byte_len())?;
            state.reset(&body.operands, &mut kept);
            self.states.push(kept);
        }
        Ok(())
    }

    /// Runs the model, and gives its outputs in order.
    pub fn run(&mut self, inputs: &[TensorView]) -> Result<Vec<Tensor>, Error> {
        InputError::check_types(inputs, self.compiled.model().inputs())?;
        let zeros = |port: &Port| Tensor::zeros(port.ty().clone());
        let mut outputs =
            self.compiled.model().outputs().iter().map(zeros).collect::<Result<Vec<_>, _>>()?;
        self.run_into(inputs, &mut outputs)?;
        Ok(outputs)
    }

    /// Runs the model on buffers of bytes, each of exactly its tensor's size and of any alignment.
    ///
    /// After the first run it allocates nothing. If it fails, the outputs and the state are as they were.
    pub fn run_into(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        outputs: &mut [impl AsMut<[u8]>],
    ) -> Result<(), Error> {
        self.run_until(inputs, outputs, None)
    }

    /// [`Self::run_into`] with a deadline of its own, in place of the [plan's](Options::deadline).
    /// It starts now and holds for all of the run's DSP calls together. On the CPU, only a
    /// branch or a loop looks at it, before it runs a body.
    pub fn run_into_within(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        outputs: &mut [impl AsMut<[u8]>],
        deadline: Duration,
    ) -> Result<(), Error> {
        self.run_until(inputs, outputs, Some(Deadline::after(deadline)))
    }

    /// Ends later runs once one of their loops has taken this long, whatever their deadlines.
    #[doc(hidden)]
    pub fn set_loop_timeout(&mut self, timeout: Duration) {
        self.loop_timeout = Some(timeout);
    }

    fn run_until(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        outputs: &mut [impl AsMut<[u8]>],
        deadline: Option<Deadline>,
    ) -> Result<(), Error> {
        let ports = self.compiled.model().outputs();
        InputError::check_sizes(
            "output",
            outputs.iter_mut().map(|output| output.as_mut().len()),
            byte_lens(ports),
        )?;
        match self.load(inputs).and_then(|()| self.perform_actions(deadline)) {
            Err(error) if self.compiled.plan().falls_back_on(&error) => {
                return self.fall_back(&error, &mut |cpu| {
                    cpu.run_until(inputs, outputs, deadline.map(Deadline::restarted))
                });
            }
            outcome => outcome?,
        }
        for (index, output) in outputs.iter_mut().enumerate() {
            output.as_mut().copy_from_slice(self.output(index));
        }
        self.end_run();
        Ok(())
    }

    fn output(&self, index: usize) -> &[u8] {
        self.compiled.0.reader(&self.arena).bytes(self.compiled.model().0.outputs[index].operand)
    }

    /// Keeps the state of a run that has succeeded.
    fn end_run(&mut self) {
        self.note_run_as_planned();
        let reader = self.compiled.0.reader(&self.arena);
        for (kept, state) in self.states.iter_mut().zip(&self.compiled.model().0.states) {
            kept.copy_from_slice(reader.bytes(state.written));
        }
    }

    fn perform_actions(&mut self, deadline: Option<Deadline>) -> Result<(), Error> {
        let program = &self.compiled.0;
        let run = &mut Run::new(&program.plan.options, self.scratch.as_mut(), deadline);
        run.limit_loops(self.loop_timeout);
        program.perform_all(self.arena.as_mut(), run)
    }

    /// Puts the inputs and the state into the arena.
    fn load(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<(), Error> {
        InputError::check_sizes(
            "input",
            inputs.iter().map(|input| input.as_ref().len()),
            byte_lens(self.compiled.model().inputs()),
        )?;
        self.begin_run()?;
        inputs.iter().enumerate().for_each(|(index, input)| self.put_input(index, input.as_ref()));
        Ok(())
    }

    /// Makes the arena ready, with the state in it.
    fn begin_run(&mut self) -> Result<(), Error> {
        self.follow_late_load()?;
        self.allocate()?;
        for (state, kept) in self.compiled.model().0.states.iter().zip(&self.states) {
            self.compiled.0.put(&mut self.arena, state.read, kept);
        }
        Ok(())
    }

    fn put_input(&mut self, index: usize, bytes: &[u8]) {
        self.compiled.0.put(&mut self.arena, self.compiled.model().0.inputs[index].operand, bytes);
    }

    /// Gives the model's variables their initial values again, and sets the state of its LSTMs to zero.
    pub fn reset_state(&mut self) {
        let body = &self.compiled.model().0;
        for (kept, state) in self.states.iter_mut().zip(&body.states) {
            state.reset(&body.operands, kept);
        }
    }

    /// The DSP cycles of the last run, over all partitions, where a vendor's runtime counts them.
    ///
    /// `None` if a partition is inside a branch or a loop: only [`Self::profile`] counts each call.
    pub fn dsp_cycles(&self) -> Option<u64> {
        let program = &self.compiled.0;
        let graphs = program.actions.iter().filter_map(compiled::Action::graph);
        let outside_bodies = graphs.clone().count();
        if self.fell_back
            || outside_bodies == 0
            || outside_bodies != program.plan.partitions().len()
        {
            return None;
        }
        graphs.map(|graph| graph.last_cycles()).sum()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(self.compiled.model()).finish()
    }
}

fn byte_lens(ports: &[Port]) -> impl ExactSizeIterator<Item = usize> {
    ports.iter().map(|port| port.ty.byte_len())
}
