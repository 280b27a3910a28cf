//! One simulated DSP process: its graphs, its lock and its faults.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hexbridge_graph::{Build, NodeId};
use hexbridge_kernels::{OutOfMemory, Pool};

use crate::constants::Constants;
use crate::dump::{DumpFolder, GraphDump};
use crate::error::{Error, Result};
use crate::faults::{Call, Fault, Faults};
use crate::graph::GraphState;
use crate::lock::{Guard, lock};
use crate::log::Log;
use crate::op_ids::OpIds;

/// The log has a lock of its own, so that it can be read while the graph runs.
pub(crate) struct SharedGraph {
    pub state: Mutex<GraphState>,
    pub log: Mutex<Log>,
    /// Only if graphs are dumped.
    dump: Option<Mutex<GraphDump>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub graphs: HashMap<i32, Arc<SharedGraph>>,
    last_id: i32,
    /// For graphs that are not given another.
    pub pool: Pool,
    /// The pools that graphs have asked for, by their number of threads.
    pools: HashMap<usize, Pool>,
    pub power_vote: Option<u32>,
    /// Errors of calls that named no graph. The next `getlog` of any graph gives them.
    pub log: Log,
    /// Why no graph can be prepared, if a variable of the environment cannot be parsed.
    pub misconfigured: Option<String>,
    pub dump_folder: Option<DumpFolder>,
}

impl State {
    pub fn pool_of(&mut self, threads: usize) -> Pool {
        self.pools.entry(threads).or_insert_with(|| Pool::new(threads)).clone()
    }

    fn end(&mut self) {
        self.graphs.clear();
        (self.last_id, self.power_vote) = (0, None);
    }
}

pub(crate) struct Process {
    pub build: Build,
    pub op_ids: OpIds,
    pub faults: Faults,
    state: Mutex<State>,
    constants: Arc<Constants>,
}

impl Process {
    pub fn new(build: Build, faults: Faults) -> Self {
        let (state, constants) = Default::default();
        Self { build, op_ids: OpIds::of(build), faults, state, constants }
    }

    pub fn state(&self) -> Guard<'_, State> {
        lock(&self.state)
    }

    /// What happens before any call does its work.
    pub fn enter(&self, call: Call, graph: Option<i32>) -> Result<()> {
        let result = self.faults.enter(call, || self.state().end());
        if call == Call::Prepare && matches!(result, Err(Error::Fault(Fault::Fail))) {
            self.keep_lock(graph);
        }
        result
    }

    fn keep_lock(&self, failed_graph: Option<i32>) {
        if self.build.version > Build::LAST_VERSION_WITHOUT_LOCK {
            self.faults.block(failed_graph);
        }
    }

    pub fn replace(&self) {
        self.state().end();
        self.faults.forget_process();
    }

    pub fn init(&self) -> Result<i32> {
        let mut state = self.state();
        let id =
            state.last_id.checked_add(1).ok_or(Error::Argument("no graph id is left".into()))?;
        let graph = Mutex::new(GraphState::new(state.pool.clone(), Arc::clone(&self.constants)));
        let table_bytes = 2 * state.graphs.len() * size_of::<(i32, usize)>();
        state.graphs.try_reserve(1).map_err(|_| OutOfMemory::of(table_bytes))?;
        let dump = state.dump_folder.is_some().then(Mutex::default);
        state
            .graphs
            .insert(id, Arc::new(SharedGraph { state: graph, log: Mutex::default(), dump }));
        state.last_id = id;
        Ok(id)
    }

    pub fn graph(&self, id: i32) -> Result<Arc<SharedGraph>> {
        self.state().graphs.get(&id).cloned().ok_or(Error::NoGraph(id))
    }

    pub fn prepare(&self, id: i32) -> Result<()> {
        if let Some(cause) = &self.state().misconfigured {
            return Err(Error::Argument(cause.clone()));
        }
        let graph = self.graph(id)?;
        self.dump(id, &graph)?;
        let result = lock(&graph.state).prepare(self.build);
        result.map_err(|failure| {
            if failure.keeps_lock {
                self.keep_lock(Some(id));
            }
            failure.error
        })
    }

    fn dump(&self, id: i32, graph: &SharedGraph) -> Result<()> {
        let Some(dump) = &graph.dump else { return Ok(()) };
        let Some(nodes) = lock(&graph.state).appended()? else { return Ok(()) };
        let mut dump = lock(dump);
        let text = dump.describe(id, &nodes, self.build);
        dump.file = self.state().dump_folder.as_mut().map(|it| it.add(&text)).transpose()?;
        Ok(())
    }

    /// The id of a node's op.
    pub fn op_id(&self, graph: i32, node: NodeId) -> Result<u32> {
        self.op_ids.id(lock(&self.graph(graph)?.state).op_name(node)?)
    }

    pub fn teardown(&self, id: i32) -> Result<()> {
        let graph = self.state().graphs.remove(&id);
        graph.map(drop).ok_or(Error::NoGraph(id))
    }

    /// Writes an error to the log of a graph or, if there is no such graph, of the process.
    pub fn record(&self, call: &str, graph: Option<i32>, error: &Error) {
        let Some(Ok(graph)) = graph.map(|id| self.graph(id)) else {
            return self.state().log.record(call, error);
        };
        lock(&graph.log).record(call, error);
        if let Some(dump) = &graph.dump
            && matches!(error, Error::Violation(_) | Error::NotSimulated(_))
            && let Err(unwritten) = lock(dump).note(error)
        {
            lock(&graph.log).record(call, &unwritten);
        }
    }
}
