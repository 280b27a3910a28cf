//! One graph in a runtime, from its check to its teardown.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hexbridge_graph::{Graph, Node, NodeId, NodeKind, Op, Output, Shape, check_for};
use hexbridge_kernels::{Pool, ensure_room, try_collect};

use super::Runtime;
use super::backend::Threads;
use super::buffer::{Buffer, Transfer};
use super::error::{RuntimeError, TimeoutError};
use super::process::{DspProcess, GraphKey, GraphRecord, Job};
use super::queue::{DspQueue, JobError, ProcessGuard};
use super::staging::{Staging, declared_inputs, has_margin};
use super::waiting::{Deadline, Timeouts, grace_period};
use crate::error::{Error, InputError};
use crate::memory::ALIGNMENT;
use crate::options::{Options, Power};

static NEXT_KEY: AtomicU64 = AtomicU64::new(0);

type Shaped<Bytes> = (Shape, Bytes);
/// Writes the input of an index.
type WriteInput<'a> = &'a mut dyn FnMut(usize, &mut [u8]);
/// Reads the output of an index.
type ReadOutput<'a> = &'a mut dyn FnMut(usize, &[u8]) -> Result<(), RuntimeError>;

/// Gives the buffer that the DSP uses in place of a tensor. Tensors count the inputs and then the
/// outputs. [`PreparedGraph::transfer`] must have allowed each, and outputs must be borrowed mutably.
pub(crate) type Loans<'a, 'b> = &'a dyn Fn(usize) -> Option<&'b Buffer>;

/// A graph that is ready to execute, from any thread. Dropping it tears it down.
///
/// If the DSP process dies, the graph is prepared again in a new one.
pub struct PreparedGraph {
    runtime: Runtime,
    queue: Arc<DspQueue>,
    key: GraphKey,
    graph: Arc<Graph>,
    inputs: Vec<Output>,
    power: Power,
    threads: Threads,
    deadline: Option<Duration>,
    prepare_deadline: Option<Duration>,
    grace_period: Duration,
}

fn check(runtime: &Runtime, graph: &Graph) -> Result<(), Error> {
    ensure_room(graph.working_bytes())?;
    let checked = runtime.target().builds().try_for_each(|build| check_for(graph, build));
    Ok(checked.map_err(RuntimeError::Violation)?)
}

fn failure_to(action: &'static str) -> impl Fn(JobError) -> Error {
    move |error| match error {
        JobError::Failed(error) => error.into(),
        JobError::TimedOut(deadline) => TimeoutError { action, deadline }.into(),
        JobError::Interrupted => Error::Interrupted,
    }
}

impl PreparedGraph {
    /// Checks the graph. [`Self::prepare`] sends it, or else its first execution does.
    pub(crate) fn new(
        runtime: &Runtime,
        graph: Arc<Graph>,
        options: &Options,
        pool: &Pool,
    ) -> Result<Self, Error> {
        let queue = Arc::clone(&runtime.connect_for(options)?.lease.0);
        check(runtime, &graph)?;
        let mut ops = graph.iter().filter_map(Node::as_op).map(|node| node.op);
        if let Some(op) = ops.find(|&op| !runtime.target().has(op)) {
            return Err(RuntimeError::MissingNode(op).into());
        }
        Ok(Self {
            runtime: runtime.clone(),
            queue,
            key: NEXT_KEY.fetch_add(1, Ordering::Relaxed),
            inputs: declared_inputs(&graph).to_vec(),
            graph,
            power: options.power,
            threads: Threads { pool: pool.clone(), count: options.threads },
            deadline: options.deadline,
            prepare_deadline: options.time_to_prepare(),
            grace_period: grace_period(options),
        })
    }

    /// After a timeout the work goes on, and the graph can be executed once that is done.
    pub(crate) fn prepare(&self) -> Result<(), Error> {
        let deadline = self.prepare_deadline.map(Deadline::after);
        let guard = self.lock("prepare", deadline)?;
        guard.run(DspProcess::prepare, self.key, deadline).map(drop).map_err(failure_to("prepare"))
    }

    /// Waits for the DSP process, and makes the graph known to it.
    fn lock(
        &self,
        action: &'static str,
        deadline: Option<Deadline>,
    ) -> Result<ProcessGuard<'_>, Error> {
        let timeouts = Timeouts { deadline, grace_period: self.grace_period };
        let mut guard = self.queue.lock(timeouts).map_err(failure_to(action))?;
        if !guard.process().has(self.key) {
            let (staging, threads) = (Staging::new(&self.graph)?, self.threads.clone());
            let record = GraphRecord::new(self.graph.clone(), staging, self.power, threads);
            guard.process().insert(self.key, record);
        }
        Ok(guard)
    }

    /// Runs `before`, then `job` within `deadline` or else the graph's own, then `after`, with no
    /// other caller in between.
    fn run_job<T>(
        &self,
        action: &'static str,
        deadline: Option<Deadline>,
        before: &mut dyn FnMut(&mut DspProcess),
        job: Job,
        after: impl FnOnce(&mut GraphRecord) -> T,
    ) -> Result<T, Error> {
        let deadline = deadline.or_else(|| self.deadline.map(Deadline::after));
        let mut guard = self.lock(action, deadline)?;
        // The job would prepare the graph itself, and with no limit.
        if deadline.is_none() && !guard.process().is_prepared(self.key) {
            let deadline = self.prepare_deadline.map(Deadline::after);
            guard = guard
                .run(DspProcess::prepare, self.key, deadline)
                .map_err(failure_to("prepare"))?;
        }
        before(guard.process());
        let mut guard = guard.run(job, self.key, deadline).map_err(failure_to(action))?;
        Ok(after(guard.process().record(self.key)))
    }

    /// Executes the graph on inputs of the shapes that its `INPUT` node declares, and gives the
    /// bytes of each output.
    pub fn execute(&self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>, Error> {
        InputError::check_count("input", inputs.len(), self.inputs.len())?;
        let shapes = self.inputs.iter().map(|input| input.max_sizes);
        let inputs: Vec<_> = shapes.zip(inputs.iter().copied()).collect();
        Ok(self.execute_shaped(&inputs)?.into_iter().map(|(_, bytes)| bytes).collect())
    }

    /// Executes the graph on inputs of any shapes that fit the declared bytes, and gives the shape
    /// and the bytes of each output. With other shapes than the declared ones, the graph is checked
    /// again first.
    pub fn execute_shaped(&self, inputs: &[Shaped<&[u8]>]) -> Result<Vec<Shaped<Vec<u8>>>, Error> {
        let given = self.check_inputs(inputs)?;
        self.call(
            &given,
            &|_| None,
            None,
            &mut |index, buffer| buffer.copy_from_slice(inputs[index].1),
            |staging| {
                staging
                    .outputs()
                    .map(|(shape, bytes)| Ok((shape, try_collect(bytes.iter().copied())?)))
                    .collect()
            },
        )?
    }

    fn check_inputs(&self, inputs: &[Shaped<&[u8]>]) -> Result<Vec<Output>, Error> {
        InputError::check_count("input", inputs.len(), self.inputs.len())?;
        let mut given = self.inputs.clone();
        for (index, (tensor, &(shape, _))) in given.iter_mut().zip(inputs).enumerate() {
            let declared = std::mem::replace(tensor, Output::new(shape, tensor.element_size));
            if !(1..=declared.bytes()).contains(&tensor.bytes()) {
                return Err(InputError::Shape { index, shape, declared: declared.max_sizes }.into());
            }
        }
        let lens = inputs.iter().map(|(_, bytes)| bytes.len());
        InputError::check_sizes("input", lens, given.iter().map(Output::bytes))?;
        if given != self.inputs {
            let redeclare = |mut node: Node| {
                match &mut node.kind {
                    NodeKind::Op(input) if input.op == Op::INPUT => {
                        input.outputs.clone_from(&given)
                    }
                    NodeKind::Op(_) | NodeKind::Const(_) => {}
                }
                node
            };
            ensure_room(self.graph.working_bytes())?;
            let graph = self.graph.iter().cloned().map(redeclare).collect();
            check(&self.runtime, &graph)?;
        }
        Ok(given)
    }

    /// Whether the DSP can use `buffer` in place of a tensor, in a call with this `deadline`.
    pub(crate) fn transfer(
        &self,
        tensor: usize,
        buffer: &Buffer,
        deadline: Option<Deadline>,
    ) -> Transfer {
        let (start, is_input) = (buffer.mapping.start().addr(), tensor < self.inputs.len());
        if !buffer.may_be_shared() || !self.runtime.connection().is_some_and(|it| it.takes_buffers)
        {
            Transfer::NotShared
        } else if !start.is_multiple_of(ALIGNMENT) {
            Transfer::Misaligned
        } else if is_input && self.inputs.len() == 1 && !has_margin(start + buffer.size()) {
            Transfer::NoMargin
        } else if !is_input
            && (deadline.is_some() || self.deadline.is_some() || self.queue.may_be_left())
        {
            Transfer::Deadline
        } else {
            Transfer::InPlace
        }
    }

    /// Has `write_input` write each input that is not lent, executes, and has `read_output` read each
    /// output. Of a lent one, only the length is right. It allocates nothing.
    pub(crate) fn exchange(
        &self,
        loans: Loans,
        write_input: WriteInput,
        read_output: ReadOutput,
        deadline: Option<Deadline>,
    ) -> Result<(), Error> {
        Ok(self.call(&self.inputs, loans, deadline, write_input, |staging| {
            staging
                .outputs()
                .enumerate()
                .try_for_each(|(index, (_, bytes))| read_output(index, bytes))
        })??)
    }

    fn call<T>(
        &self,
        inputs: &[Output],
        loans: Loans,
        deadline: Option<Deadline>,
        write_input: WriteInput,
        read: impl FnOnce(&mut Staging) -> T,
    ) -> Result<T, Error> {
        let write = &mut |process: &mut DspProcess| {
            let staging = &mut process.record(self.key).staging;
            for (tensor, loan) in staging.loans.iter_mut().enumerate() {
                *loan = loans(tensor).map(|buffer| Arc::clone(&buffer.mapping));
            }
            for (index, input) in inputs.iter().enumerate() {
                let is_lent = staging.loans[index].is_some();
                let bytes = staging.input(index, input.max_sizes, input.bytes());
                if !is_lent {
                    write_input(index, bytes);
                }
            }
        };
        self.run_job("execute", deadline, write, DspProcess::execute, |done| {
            read(&mut done.staging)
        })
    }

    /// The cycles of the last execution, where a vendor's runtime counts them.
    pub fn last_cycles(&self) -> Option<u64> {
        if self.runtime.is_simulator() {
            return None;
        }
        self.profile(DspProcess::read_cycles, |record| record.cycles).ok()?
    }

    /// Makes each node's counter start again from zero.
    #[doc(hidden)]
    pub fn reset_counters(&self) -> Result<(), Error> {
        self.profile(DspProcess::reset_counters, |_| ())
    }

    /// The counter of each node that ran, in order.
    #[doc(hidden)]
    pub fn counters(&self) -> Result<Vec<(NodeId, u64)>, Error> {
        self.profile(DspProcess::read_counters, |record| std::mem::take(&mut record.counters))
    }

    fn profile<T>(&self, job: Job, read: fn(&mut GraphRecord) -> T) -> Result<T, Error> {
        self.run_job("profile", None, &mut |_| (), job, read)
    }
}

impl Drop for PreparedGraph {
    fn drop(&mut self) {
        self.queue.drop_graph(self.key, self.deadline);
    }
}

impl std::fmt::Debug for PreparedGraph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PreparedGraph").field("nodes", &self.graph.len()).finish_non_exhaustive()
    }
}
