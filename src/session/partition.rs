//! Decides which primitives go to the DSP, and groups them into as few calls as the data flow allows.

use hexbridge_graph::{Graph, Node};

use crate::lower::{self, Earlier, Fragment, Target};
use crate::model::{Body, DataType, OperandId, Primitive};
use crate::options::{Device, Options};

/// A primitive's nodes, or why it runs on the CPU.
pub(super) type Verdict = Result<Fragment, String>;

/// What runs next.
pub(super) enum Group {
    Cpu { primitive: usize },
    Dsp { graph: Graph, inputs: Vec<OperandId>, outputs: Vec<OperandId> },
}

/// The verdict on each primitive, and the groups in the order in which they run.
pub(super) fn partition(
    body: &Body,
    target: &Target,
    options: &Options,
) -> (Vec<Verdict>, Vec<Group>) {
    let mut earlier = Earlier::default();
    let judge = |primitive| judge(body, primitive, target, options.device, &mut earlier);
    let mut verdicts: Vec<Verdict> = body.primitives.iter().map(judge).collect();
    loop {
        let stages = Stages::new(body, &verdicts);
        if options.device == Device::Auto
            && decline_small_stages(body, &stages, options.least_offload, &mut verdicts)
        {
            continue;
        }
        let groups = stages.groups(body, &verdicts);
        if !decline_missing_joints(body, &groups, target, &mut verdicts) {
            return (verdicts, groups);
        }
    }
}

fn judge(
    body: &Body,
    primitive: &Primitive,
    target: &Target,
    device: Device,
    earlier: &mut Earlier,
) -> Verdict {
    let is_float =
        |id: &OperandId| matches!(body.operands[*id].ty.data_type(), DataType::F32 | DataType::F16);
    match device {
        Device::Cpu => return Err("the cpu device was asked for".to_owned()),
        Device::Auto
            if primitive.operation.inputs().iter().chain(&primitive.outputs).any(is_float) =>
        {
            return Err("float arithmetic is slow on the DSP; quantize the model, or ask for the hexagon device".to_owned());
        }
        _ => {}
    }
    let fragment =
        lower::lower(&body.operands, primitive, target, earlier).map_err(|declined| declined.0)?;
    match fragment.slow {
        Some(because) if device == Device::Auto => {
            Err(format!("{because}; the hexagon device takes it all the same"))
        }
        _ => Ok(fragment),
    }
}

/// Primitives by the earliest turn in which they can run. The CPU has the even turns and the DSP the odd
/// ones, so no order has fewer DSP calls.
struct Stages {
    /// Primitives, by turn and then by their own order.
    order: Vec<usize>,
    turns: Vec<usize>,
}

impl Stages {
    fn new(body: &Body, verdicts: &[Verdict]) -> Self {
        let mut ready = vec![0; body.operands.0.len()];
        let mut turns = Vec::with_capacity(verdicts.len());
        for (primitive, verdict) in body.primitives.iter().zip(verdicts) {
            let earliest = primitive
                .operation
                .inputs()
                .iter()
                .map(|input| ready[input.index()])
                .max()
                .unwrap_or(0);
            let turn = earliest + usize::from((earliest % 2 == 1) != verdict.is_ok());
            primitive.outputs.iter().for_each(|output| ready[output.index()] = turn);
            turns.push(turn);
        }
        let mut order: Vec<_> = (0..turns.len()).collect();
        order.sort_by_key(|&primitive| turns[primitive]);
        Self { order, turns }
    }

    /// The primitives of each turn, and whether it is the DSP's.
    fn iter(&self) -> impl Iterator<Item = (&[usize], bool)> {
        let stages = self.order.chunk_by(|&a, &b| self.turns[a] == self.turns[b]);
        stages.map(|primitives| (primitives, self.turns[primitives[0]] % 2 == 1))
    }

    fn groups(&self, body: &Body, verdicts: &[Verdict]) -> Vec<Group> {
        let mut last_read = vec![0; body.operands.0.len()];
        for (primitive, &turn) in body.primitives.iter().zip(&self.turns) {
            for input in primitive.operation.inputs() {
                last_read[input.index()] = turn.max(last_read[input.index()]);
            }
        }
        body.results().for_each(|result| last_read[result.index()] = usize::MAX);
        let mut groups = Vec::new();
        for (primitives, on_dsp) in self.iter() {
            if !on_dsp {
                groups.extend(primitives.iter().map(|&primitive| Group::Cpu { primitive }));
                continue;
            }
            let written = primitives
                .iter()
                .flat_map(|&primitive| body.primitives[primitive].outputs.iter().copied());
            let outputs: Vec<_> = written
                .filter(|output| last_read[output.index()] > self.turns[primitives[0]])
                .collect();
            let fragments = primitives.iter().flat_map(|&primitive| &verdicts[primitive]);
            let (graph, inputs) = lower::assemble(&body.operands, fragments, &outputs);
            groups.push(Group::Dsp { graph, inputs, outputs });
        }
        groups
    }
}

/// Returns whether there were any.
fn decline_small_stages(
    body: &Body,
    stages: &Stages,
    least: u64,
    verdicts: &mut [Verdict],
) -> bool {
    let mut any = false;
    for (primitives, _) in stages.iter().filter(|&(_, on_dsp)| on_dsp) {
        let work = primitives
            .iter()
            .map(|&primitive| body.primitives[primitive].multiply_adds(&body.operands))
            .fold(0, u64::saturating_add);
        if work < least {
            any = true;
            let reason = format!(
                "its part of the model has {work} multiply-adds, too few to pay for a DSP call; the hexagon device takes it all the same"
            );
            primitives.iter().for_each(|&primitive| verdicts[primitive] = Err(reason.clone()));
        }
    }
    any
}

/// Declines the primitives that need a node to join them to another, where the runtime lacks that node.
/// Returns whether there were any.
fn decline_missing_joints(
    body: &Body,
    groups: &[Group],
    target: &Target,
    verdicts: &mut [Verdict],
) -> bool {
    let graphs = groups.iter().filter_map(|group| match group {
        Group::Dsp { graph, .. } => Some(graph),
        Group::Cpu { .. } => None,
    });
    let missing =
        |node: &Node| Some((node.origin?, node.as_op().filter(|node| !target.has(node.op))?.op));
    let missing: foldhash::HashMap<_, _> = graphs.flatten().filter_map(missing).collect();
    for (primitive, verdict) in body.primitives.iter().zip(verdicts) {
        if let Some(op) = missing.get(&primitive.origin.0) {
            *verdict = Err(format!(
                "this runtime has no {op} node, which it needs after the operation before it"
            ));
        }
    }
    !missing.is_empty()
}
