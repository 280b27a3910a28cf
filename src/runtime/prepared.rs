//! One graph in a runtime, from its check to its teardown.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hexbridge_graph::{Graph, Node, NodeId, NodeKind, Op, Output, Shape, check};
use hexbridge_kernels::Pool;

use super::backend::Threads;
use super::buffers::{Buffers, declared_inputs};
use super::link::{Job, Key, Link, Resident};
use super::turns::{HUNG_AFTER, Missed, Patience};
use super::{Runtime, RuntimeError, TimeoutError};
use crate::error::{Error, InputError};
use crate::options::Options;

static NEXT_KEY: AtomicU64 = AtomicU64::new(0);

type Shaped<Bytes> = (Shape, Bytes);
type Fill<'a> = &'a mut dyn FnMut(usize, &mut [u8]);
type Drain<'a> = &'a mut dyn FnMut(usize, &[u8]) -> Result<(), RuntimeError>;

/// A graph that is ready to execute, from any thread. Dropping it tears it down.
///
/// If the DSP process dies, the graph is prepared again in a new one.
pub struct PreparedGraph {
    runtime: Runtime,
    key: Key,
    graph: Arc<Graph>,
    inputs: Vec<Output>,
    patience: Patience,
}

impl PreparedGraph {
    pub(crate) fn new(
        runtime: &Runtime,
        graph: Arc<Graph>,
        options: &Options,
        pool: &Pool,
    ) -> Result<Self, Error> {
        check(&graph).map_err(RuntimeError::Violation)?;
        let mut ops = graph.iter().filter_map(Node::as_op).map(|node| node.op);
        if let Some(op) = ops.find(|&op| !runtime.target().has(op)) {
            return Err(RuntimeError::MissingNode(op).into());
        }
        let threads = Threads { pool: pool.clone(), count: options.threads };
        let mut resident =
            Some(Resident::new(graph.clone(), Buffers::new(&graph)?, options.power, threads));
        // With the CPU to turn to, a run does not wait for a DSP that is already late.
        let overdue = if options.cpu_fallback { Duration::ZERO } else { HUNG_AFTER };
        let prepared = Self {
            runtime: runtime.clone(),
            key: NEXT_KEY.fetch_add(1, Ordering::Relaxed),
            inputs: declared_inputs(&graph).to_vec(),
            graph,
            patience: Patience { deadline: options.deadline, overdue },
        };
        let deadline = options.prepare_deadline.or(options.deadline);
        let admit = &mut |link: &mut Link| {
            resident.take().into_iter().for_each(|resident| link.admit(prepared.key, resident));
        };
        let patience = Patience { deadline, overdue: HUNG_AFTER };
        prepared.perform("prepare", patience, admit, Link::prepare, |_| ())?;
        Ok(prepared)
    }

    /// In one turn at the DSP: `before`, then `job` within the deadline, then `after`.
    fn perform<T>(
        &self,
        action: &'static str,
        patience: Patience,
        before: &mut dyn FnMut(&mut Link),
        job: Job,
        after: impl FnOnce(&mut Resident) -> T,
    ) -> Result<T, Error> {
        let done = self.runtime.turns().take(patience).and_then(|mut turn| {
            before(turn.link());
            turn.run(job, self.key)
        });
        match done {
            Ok(mut turn) => Ok(after(turn.link().resident(self.key))),
            Err(Missed::Error(error)) => Err(error.into()),
            Err(Missed::Deadline) => {
                Err(TimeoutError { action, deadline: patience.deadline.unwrap_or_default() }.into())
            }
        }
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
        self.call(&given, &mut |index, buffer| buffer.copy_from_slice(inputs[index].1), |buffers| {
            buffers.outputs().map(|(shape, bytes)| (shape, bytes.to_vec())).collect()
        })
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
                    _ => {}
                }
                node
            };
            let graph = self.graph.iter().cloned().map(redeclare).collect();
            check(&graph).map_err(RuntimeError::Violation)?;
        }
        Ok(given)
    }

    /// Has `fill` write each input, executes, and shows `drain` each output. It allocates nothing.
    pub(crate) fn exchange(&self, fill: Fill, drain: Drain) -> Result<(), Error> {
        Ok(self.call(&self.inputs, fill, |buffers| {
            buffers.outputs().enumerate().try_for_each(|(index, (_, bytes))| drain(index, bytes))
        })??)
    }

    fn call<T>(
        &self,
        inputs: &[Output],
        fill: Fill,
        read: impl FnOnce(&mut Buffers) -> T,
    ) -> Result<T, Error> {
        let write = &mut |link: &mut Link| {
            let buffers = &mut link.resident(self.key).buffers;
            for (index, input) in inputs.iter().enumerate() {
                fill(index, buffers.input(index, input.max_sizes, input.bytes()));
            }
        };
        self.perform("execute", self.patience, write, Link::execute, |done| read(&mut done.buffers))
    }

    /// The cycles of the last execution, where a vendor's runtime counts them.
    pub fn last_cycles(&self) -> Option<u64> {
        if self.runtime.is_simulator() {
            return None;
        }
        self.profile(Link::read_cycles, |resident| resident.cycles).ok()?
    }

    /// Makes each node's counter start again from zero.
    pub(crate) fn reset_counters(&self) -> Result<(), Error> {
        self.profile(Link::reset_counters, |_| ())
    }

    /// The counter of each node that ran, in order.
    pub(crate) fn counters(&self) -> Result<Vec<(NodeId, u64)>, Error> {
        self.profile(Link::read_counters, |resident| std::mem::take(&mut resident.counters))
    }

    fn profile<T>(&self, job: Job, read: fn(&mut Resident) -> T) -> Result<T, Error> {
        self.perform("profile", self.patience, &mut |_| (), job, read)
    }
}

impl Drop for PreparedGraph {
    fn drop(&mut self) {
        self.runtime.turns().retire(self.key, self.patience.deadline);
    }
}

impl std::fmt::Debug for PreparedGraph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PreparedGraph").field("nodes", &self.graph.len()).finish_non_exhaustive()
    }
}
