//! The life cycle of one graph.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hexbridge_graph::{
    Build, Bytes, Constant, Graph, Node, NodeId, NodeKind, OpNode, Role, Rule, Shape, Stage,
    analyze_for, check_node, check_node_for,
};
use hexbridge_kernels::{AlignedBytes, OutOfMemory, Pool, ensure_room, try_reserve};

use crate::constants::{ConstantData, Constants, Owner};
use crate::error::{Error, Result};
use crate::program::{Delivery, Program, ProgramNode, Request};

/// The nodes that have been appended.
#[derive(Default)]
struct Draft {
    nodes: Vec<Node>,
    /// The data of each constant, which can still be filled in.
    data: HashMap<NodeId, Arc<ConstantData>>,
}

enum Phase {
    Building(Draft),
    Prepared { program: Box<Program>, listing: Vec<String>, bytes: u64 },
    Failed,
}

/// What the per-node counters count. The simulator has host time only.
#[derive(Clone, Copy)]
enum Event {
    /// Stands in for processor cycles.
    Nanoseconds,
    Microseconds,
}

/// Whether the vendor's prepare would have failed too, and so kept its lock.
pub(crate) struct PrepareError {
    pub error: Error,
    pub keeps_lock: bool,
}

pub(crate) struct GraphState {
    phase: Phase,
    pub pool: Pool,
    constants: Arc<Constants>,
    event: Event,
    /// From 1 on, the log takes what the nodes print.
    pub debug_level: i32,
    /// How long the last prepare or execution took.
    pub last_time: Duration,
    /// How long all of them took.
    pub total_time: Duration,
}

impl GraphState {
    pub fn new(pool: Pool, constants: Arc<Constants>) -> Self {
        let phase = Phase::Building(Draft::default());
        let (last_time, total_time) = Default::default();
        Self {
            phase,
            pool,
            constants,
            event: Event::Nanoseconds,
            debug_level: 0,
            last_time,
            total_time,
        }
    }

    fn count_time(&mut self, start: Instant) {
        self.last_time = start.elapsed();
        self.total_time += self.last_time;
    }

    fn draft(&mut self) -> Result<&mut Draft> {
        match &mut self.phase {
            Phase::Building(draft) => Ok(draft),
            Phase::Prepared { .. } | Phase::Failed => {
                Err(Error::broken(Rule::I15, "the graph has been through prepare"))
            }
        }
    }

    fn program(&mut self) -> Result<&mut Program> {
        match &mut self.phase {
            Phase::Prepared { program, .. } => Ok(program),
            Phase::Building(_) | Phase::Failed => {
                Err(Error::broken(Rule::I15, "the graph is not prepared"))
            }
        }
    }

    pub fn append_op(&mut self, id: NodeId, node: OpNode, build: Build) -> Result<()> {
        let node = Node { id, origin: None, kind: NodeKind::Op(node) };
        check_node_for(&node, build)?;
        self.draft()?.push(node)
    }

    pub fn append_constant(&mut self, id: NodeId, shape: Shape, data: &[u8]) -> Result<()> {
        let constants = Arc::clone(&self.constants);
        self.draft()?.push_constant(id, shape, || Ok(constants.copy_of(data)?))
    }

    /// Appends a constant of `len` zeros, to be filled in.
    pub fn append_empty_constant(&mut self, id: NodeId, shape: Shape, len: usize) -> Result<()> {
        self.draft()?.push_constant(id, shape, || {
            if i32::try_from(len).is_err() {
                return Err(Error::broken(
                    Rule::I9,
                    format!("constant {id} would have {len} bytes"),
                ));
            }
            Ok(ConstantData::new(AlignedBytes::zeroed(len)?))
        })
    }

    pub fn constant_piece(&mut self, id: NodeId, offset: usize, len: usize) -> Result<&mut [u8]> {
        let missing = || Error::broken(Rule::I17, format!("there is no constant {id}"));
        let data = self.draft()?.data.get_mut(&id).ok_or_else(missing)?;
        // Other nodes may have these bytes, now or later.
        if Arc::get_mut(data).is_none() {
            *data = ConstantData::new(AlignedBytes::copy_of(&data.bytes)?);
        }
        let buffer = &mut Arc::get_mut(data).expect("it has just been copied").bytes;
        let size = buffer.len();
        buffer.get_mut(offset..offset.saturating_add(len)).ok_or_else(|| {
            let cause = format!("{len} bytes at {offset} do not fit the {size} of constant {id}");
            Error::broken(Rule::I17, cause)
        })
    }

    /// The nodes so far, unless the graph has been through prepare.
    pub fn appended(&mut self) -> Result<Option<Graph>> {
        self.draft().ok().map(|draft| draft.to_graph()).transpose()
    }

    pub fn prepare(&mut self, build: Build) -> std::result::Result<(), PrepareError> {
        let start = Instant::now();
        let draft = self.draft().map_err(|error| PrepareError { error, keeps_lock: true })?;
        let draft = std::mem::take(draft);
        self.phase = Phase::Failed;
        self.phase = draft.prepared(build).map_err(|error| {
            let keeps_lock = matches!(&error, Error::Violation(found)
                if found.rule.stage() == Stage::FailsPrepare);
            PrepareError { error, keeps_lock }
        })?;
        self.count_time(start);
        Ok(())
    }

    /// Runs the graph, and gives its results.
    pub fn execute(
        &mut self,
        request: &Request,
    ) -> Result<impl Iterator<Item = Delivery<'_>> + use<'_>> {
        let (start, pool) = (Instant::now(), self.pool.clone());
        let prints = self.debug_level >= 1;
        let program = self.program()?;
        if prints != program.printed().is_some() {
            *program.printed() = prints.then(String::new);
        }
        program.execute(request, &pool)?;
        self.count_time(start);
        Ok(self.program()?.outputs())
    }

    /// What the nodes have printed since this was last asked.
    pub fn take_printed(&mut self) -> String {
        let printed = self.program().ok().and_then(|program| program.printed().as_mut());
        printed.map(std::mem::take).unwrap_or_default()
    }

    /// The nodes that run, each with its count of the chosen event.
    pub fn counters(&mut self) -> Result<impl ExactSizeIterator<Item = (&ProgramNode, u64)>> {
        let event = self.event;
        Ok(self.program()?.nodes().iter().map(move |node| match event {
            Event::Nanoseconds => (node, node.time.as_nanos() as u64),
            Event::Microseconds => (node, node.time.as_micros() as u64),
        }))
    }

    pub fn reset_counters(&mut self, event: u32) -> Result<()> {
        self.event = match event {
            0 => Event::Nanoseconds,
            5 => Event::Microseconds,
            _ => return Err(Error::NotSimulated(format!("event {event}, unlike 0 and 5,"))),
        };
        for node in self.program().map(Program::nodes_mut).unwrap_or_default() {
            (node.executions, node.time) = (0, Duration::ZERO);
        }
        Ok(())
    }

    pub fn output_node(&mut self) -> Option<NodeId> {
        let nodes = self.program().ok()?.nodes();
        nodes.iter().find(|node| node.op().role() == Role::Output).map(|node| node.definition.id)
    }

    /// The name of a node's op.
    pub fn op_name(&self, id: NodeId) -> Result<&'static str> {
        let node = match &self.phase {
            Phase::Building(draft) => draft.nodes.iter().find(|node| node.id == id),
            Phase::Prepared { program, .. } => {
                program.nodes().iter().map(|node| &node.definition).find(|node| node.id == id)
            }
            Phase::Failed => None,
        };
        node.map(Node::op_name)
            .ok_or_else(|| Error::Argument(format!("the graph has no node {id}")))
    }

    /// The nodes after prepare, constants included.
    pub fn node_count(&mut self) -> Result<usize> {
        self.program()?;
        Ok(self.lines().len())
    }

    /// The bytes of its constants and, once it is prepared, those declared for its results.
    pub fn bytes(&self) -> u64 {
        match &self.phase {
            Phase::Building(draft) => draft.data.values().map(|it| it.bytes.len() as u64).sum(),
            Phase::Prepared { bytes, .. } => *bytes,
            Phase::Failed => 0,
        }
    }

    fn lines(&self) -> Cow<'_, [String]> {
        match &self.phase {
            Phase::Building(draft) => draft.nodes.iter().map(Node::to_string).collect(),
            Phase::Prepared { listing, .. } => listing.into(),
            Phase::Failed => Cow::default(),
        }
    }

    /// A header, one line per node, and their number.
    pub fn print(&self) -> String {
        let lines = self.lines();
        let mut text = String::from("simulated graph\n");
        lines.iter().for_each(|line| text.extend([line, "\n"]));
        // Writing to a string cannot fail.
        let _ = writeln!(text, "{} nodes total", lines.len());
        text
    }
}

impl Draft {
    fn push(&mut self, node: Node) -> Result<()> {
        try_reserve(&mut self.nodes, 1)?;
        self.nodes.push(node);
        Ok(())
    }

    fn push_constant(
        &mut self,
        id: NodeId,
        shape: Shape,
        data: impl FnOnce() -> Result<Arc<ConstantData>>,
    ) -> Result<()> {
        let node = Node {
            id,
            origin: None,
            kind: NodeKind::Const(Constant { shape, data: Bytes::new() }),
        };
        check_node(&node)?;
        let (data, table_bytes) = (data()?, 2 * self.data.len() * size_of::<(NodeId, usize)>());
        self.data.try_reserve(1).map_err(|_| OutOfMemory::of(table_bytes))?;
        self.push(node)?;
        self.data.insert(id, data);
        Ok(())
    }

    fn to_graph(&self) -> Result<Graph> {
        ensure_room(self.nodes.iter().map(Node::working_bytes).fold(0, usize::saturating_add))?;
        let with_data = |mut node: Node| {
            if let NodeKind::Const(constant) = &mut node.kind {
                constant.data = Bytes::from_owner(Owner(Arc::clone(&self.data[&node.id])));
            }
            node
        };
        Ok(self.nodes.iter().cloned().map(with_data).collect())
    }

    /// Rules of the execute stage are not enforced here, since the real shapes may satisfy them.
    fn prepared(self, build: Build) -> Result<Phase> {
        let analysis = analyze_for(&self.to_graph()?, build)?;
        let mut violations = analysis.violations().iter();
        if let Some(violation) = violations.find(|found| found.rule.stage() != Stage::Execute) {
            return Err(violation.clone().into());
        }
        let graph = analysis.prepared();
        let listing = graph.iter().map(Node::to_string).collect();
        let results = graph.iter().filter_map(Node::as_op).flat_map(|node| &node.outputs);
        let bytes = results.map(|it| it.bytes() as u64).sum::<u64>() + graph.const_bytes() as u64;
        let program = Program::new(analysis.into_prepared(), self.data.into_values(), build)?;
        Ok(Phase::Prepared { program: Box::new(program), listing, bytes })
    }
}
