//! Decides which primitives go to the DSP, and groups them into as few calls as the data flow allows.

use hexbridge_graph::{Graph, MOST_INPUTS, MOST_OUTPUTS, Node};
use hexbridge_kernels::ensure_room;

use super::calls::Lifetimes;
use super::payoff;
use crate::error::Error;
use crate::lower::{self, Context, Declined, Edge, Fragment, Offers, ReasonKind, Target, decline};
use crate::model::{Body, Constants, OperandId, Operation, Primitive};
use crate::options::{Device, Options};

/// A primitive's nodes, or why it runs on the CPU.
pub(super) type Lowering = Result<Fragment, Declined>;

/// The lowering of each primitive, and the groups in the order in which they run.
pub(super) type Partitioned = (Vec<Lowering>, Vec<Group>);

/// What runs next.
pub(super) enum Group {
    Cpu { primitive: usize },
    Dsp { primitives: Vec<usize>, graph: Graph, inputs: Vec<OperandId>, outputs: Vec<OperandId> },
}

/// Equal constants of node lists are kept once, in `constants`.
pub(super) fn partition(
    body: &Body,
    target: &Target,
    options: &Options,
    constants: &mut Constants,
) -> Result<Partitioned, Error> {
    ensure_room(body.working_bytes())?;
    let (mut context, mut offers) = (Context::new(body), Vec::with_capacity(body.primitives.len()));
    context.constants = std::mem::take(constants);
    for primitive in &body.primitives {
        offers.push(match check_device(body, primitive, options.device) {
            Ok(()) => check_speed(
                lower::lower(&body.operands, primitive, target, &mut context)?,
                options.device,
            ),
            Err(declined) => Err(declined),
        });
        context.pass(&body.operands, primitive);
    }
    *constants = context.constants;
    if options.device == Device::Auto {
        decline_slow_transposes(body, &mut offers);
    }
    let mut lowerings = lower::select(body, target, offers);
    loop {
        let nodes = lowerings.iter().flatten().map(Fragment::working_bytes);
        ensure_room(nodes.fold(body.working_bytes(), usize::saturating_add))?;
        let stages = Stages::new(body, &lowerings);
        if options.device == Device::Auto
            && decline_small_stages(body, &stages, options.least_offload, &mut lowerings)
        {
            continue;
        }
        match stages.groups(body, target, &lowerings) {
            Ok(groups) if decline_missing_connectors(body, &groups, target, &mut lowerings) => {}
            Ok(groups)
                if options.device == Device::Auto
                    && options.least_offload.is_none()
                    && decline_slow_calls(body, &groups, target, &mut lowerings)? => {}
            Ok(groups) => return Ok((lowerings, groups)),
            Err(too_wide) => {
                let text = format!(
                    "a call of the DSP carries at most {MOST_INPUTS} inputs and {MOST_OUTPUTS} outputs, and it needs more"
                );
                too_wide.into_iter().for_each(|index| {
                    lowerings[index] = Err(Declined::new(ReasonKind::Shape, &text))
                });
            }
        }
    }
}

/// Declines what `device` does not want on the DSP, whatever its nodes would be.
fn check_device(body: &Body, primitive: &Primitive, device: Device) -> Result<(), Declined> {
    let is_float = |id: &OperandId| body.operands[*id].ty.data_type().is_float();
    match device {
        Device::Cpu => decline!(CpuRequested, "the cpu device was asked for"),
        // Its types say nothing of where its bodies run.
        Device::Auto if primitive.control_flow().is_some() => Ok(()),
        Device::Auto
            if primitive.operation.inputs().iter().chain(&primitive.outputs).any(is_float) =>
        {
            decline!(SlowOnDsp, "float arithmetic is slow on the DSP; quantize the model");
        }
        Device::Auto | Device::Hexagon => Ok(()),
    }
}

fn check_speed(offers: Result<Offers, Declined>, device: Device) -> Result<Offers, Declined> {
    let offers = offers?;
    match offers.slow() {
        Some(because) if device == Device::Auto => {
            decline!(SlowOnDsp, "{because}")
        }
        _ => Ok(offers),
    }
}

/// Leaves a transpose to the host if that is faster, and the host has its input or alone reads its result.
fn decline_slow_transposes(body: &Body, offers: &mut [Result<Offers, Declined>]) {
    let (mut is_made, mut is_read) =
        (vec![false; body.operands.0.len()], vec![false; body.operands.0.len()]);
    for (primitive, _) in body.primitives.iter().zip(&*offers).filter(|(_, offers)| offers.is_ok())
    {
        primitive.outputs.iter().for_each(|id| is_made[id.index()] = true);
        primitive.operation.inputs().iter().for_each(|id| is_read[id.index()] = true);
    }
    for (primitive, offers) in body.primitives.iter().zip(offers) {
        if let (Operation::Transpose(op), Ok(ways)) = (&primitive.operation, &*offers)
            && !(is_made[op.input.index()] && is_read[primitive.outputs[0].index()])
            && let Err(slow) = payoff::check_transpose(
                body.operands[op.input].ty.element_count(),
                ways.own_packets(),
            )
        {
            *offers = Err(slow);
        }
    }
}

/// Primitives by the earliest stage in which they can run. The CPU has the even stages and the DSP the odd
/// ones, so no order has fewer DSP calls.
struct Stages {
    /// Primitives, by stage and then by their own order.
    order: Vec<usize>,
    stage_of: Vec<usize>,
}

impl Stages {
    fn new(body: &Body, lowerings: &[Lowering]) -> Self {
        let mut ready = vec![0; body.operands.0.len()];
        let mut stage_of = Vec::with_capacity(lowerings.len());
        for (primitive, lowering) in body.primitives.iter().zip(lowerings) {
            let earliest = primitive
                .operation
                .inputs()
                .iter()
                .map(|input| ready[input.index()])
                .max()
                .unwrap_or(0);
            let stage = earliest + usize::from((earliest % 2 == 1) != lowering.is_ok());
            primitive.outputs.iter().for_each(|output| ready[output.index()] = stage);
            stage_of.push(stage);
        }
        let mut order: Vec<_> = (0..stage_of.len()).collect();
        order.sort_by_key(|&primitive| stage_of[primitive]);
        Self { order, stage_of }
    }

    /// The primitives of each stage, and whether it is the DSP's.
    fn iter(&self) -> impl Iterator<Item = (&[usize], bool)> {
        let stages = self.order.chunk_by(|&a, &b| self.stage_of[a] == self.stage_of[b]);
        stages.map(|primitives| (primitives, self.stage_of[primitives[0]] % 2 == 1))
    }

    /// The groups, or the primitives that no call can start with.
    fn groups(
        &self,
        body: &Body,
        target: &Target,
        lowerings: &[Lowering],
    ) -> Result<Vec<Group>, Vec<usize>> {
        let lifetimes = Lifetimes::new(body, &self.order);
        let (mut groups, mut too_wide, mut start) = (Vec::new(), Vec::new(), 0);
        for (primitives, on_dsp) in self.iter() {
            let stage_end = start + primitives.len();
            while start < stage_end {
                let Some(end) = on_dsp.then(|| lifetimes.end_of_call(start..stage_end)).flatten()
                else {
                    too_wide.extend(on_dsp.then_some(self.order[start]));
                    groups.push(Group::Cpu { primitive: self.order[start] });
                    start += 1;
                    continue;
                };
                let outputs = lifetimes.outputs(start..end);
                let fragments =
                    self.order[start..end].iter().flat_map(|&primitive| &lowerings[primitive]);
                let (graph, inputs) = lower::assemble(&body.operands, target, fragments, &outputs);
                let primitives = self.order[start..end].to_vec();
                groups.push(Group::Dsp { primitives, graph, inputs, outputs });
                start = end;
            }
        }
        if too_wide.is_empty() { Ok(groups) } else { Err(too_wide) }
    }
}

fn multiply_adds(body: &Body, primitives: &[usize]) -> u64 {
    let each = primitives.iter().map(|&index| body.primitives[index].multiply_adds(&body.operands));
    each.fold(0, u64::saturating_add)
}

/// Declines all of `primitives` if `verdict` says so, and returns whether it does.
fn decline_all(
    primitives: &[usize],
    verdict: Result<(), Declined>,
    lowerings: &mut [Lowering],
) -> bool {
    let Err(reason) = verdict else { return false };
    primitives.iter().for_each(|&primitive| lowerings[primitive] = Err(reason.clone()));
    true
}

/// Returns whether there were any.
fn decline_small_stages(
    body: &Body,
    stages: &Stages,
    least: Option<u64>,
    lowerings: &mut [Lowering],
) -> bool {
    let mut any = false;
    for (primitives, _) in stages.iter().filter(|&(_, on_dsp)| on_dsp) {
        let verdict = payoff::check_amount(multiply_adds(body, primitives), least);
        any |= decline_all(primitives, verdict, lowerings);
    }
    any
}

/// Declines the calls that the host would be done before. Returns whether there were any.
fn decline_slow_calls(
    body: &Body,
    groups: &[Group],
    target: &Target,
    lowerings: &mut [Lowering],
) -> Result<bool, Error> {
    let mut any = false;
    for group in groups {
        let Group::Dsp { primitives, graph, inputs, outputs } = group else { continue };
        ensure_room(graph.working_bytes().saturating_mul(2))?;
        let bytes = Edge::bytes(&body.operands, inputs) + Edge::bytes(&body.operands, outputs);
        let verdict =
            payoff::check_time(multiply_adds(body, primitives), graph, bytes, target.build());
        any |= decline_all(primitives, verdict, lowerings);
    }
    Ok(any)
}

/// Declines the primitives that need a node to join them to another, where the runtime lacks that node.
/// Returns whether there were any.
fn decline_missing_connectors(
    body: &Body,
    groups: &[Group],
    target: &Target,
    lowerings: &mut [Lowering],
) -> bool {
    let graphs = groups.iter().filter_map(|group| match group {
        Group::Dsp { graph, .. } => Some(graph),
        Group::Cpu { .. } => None,
    });
    let missing =
        |node: &Node| Some((node.origin?, node.as_op().filter(|node| !target.has(node.op))?.op));
    let missing: foldhash::HashMap<_, _> = graphs.flatten().filter_map(missing).collect();
    for (primitive, lowering) in body.primitives.iter().zip(lowerings) {
        if let Some(op) = missing.get(&primitive.origin.0) {
            *lowering = Err(Declined::new(
                ReasonKind::MissingNode,
                format_args!(
                    "this runtime has no {op} node, which it needs after the operation before it"
                ),
            ));
        }
    }
    !missing.is_empty()
}

#[cfg(test)]
mod tests {
    use hexbridge_graph::Op;

    use super::*;
    use crate::front::builder::ModelBuilder;
    use crate::model::{DataType, Quantization, TensorType, UnaryFunction};

    fn reason(
        ty: TensorType,
        function: UnaryFunction,
        target: &Target,
        device: Device,
    ) -> Option<ReasonKind> {
        let mut b = ModelBuilder::new();
        let x = b.input("x", ty).unwrap();
        let y = b.unary(function, x, None).unwrap();
        let (lowerings, _) = partition(
            &b.finish([y]).unwrap().0,
            target,
            &Options::default().device(device),
            &mut Constants::default(),
        )
        .unwrap();
        lowerings[0].as_ref().err().map(|declined| declined.kind)
    }

    #[test]
    fn each_refusal_has_the_kind_of_its_cause() {
        use UnaryFunction::{Abs, Cos, Tanh};
        let codes = |scale| TensorType::u8([4], Quantization::new(scale, 128));
        let (floats, integers) = (TensorType::f32([4]), TensorType::new(DataType::I64, [4]));
        for (ty, function, device, kind) in [
            (codes(0.1), Abs, Device::Hexagon, None),
            (codes(0.1), Abs, Device::Cpu, Some(ReasonKind::CpuRequested)),
            (codes(0.1), Abs, Device::Auto, Some(ReasonKind::TooLittleWork)),
            (codes(1e20), Abs, Device::Hexagon, None),
            (floats.clone(), Abs, Device::Auto, Some(ReasonKind::SlowOnDsp)),
            (floats.clone(), Cos, Device::Hexagon, Some(ReasonKind::NoNode)),
            (integers, Abs, Device::Hexagon, Some(ReasonKind::DataType)),
        ] {
            assert_eq!(reason(ty, function, &Target::default(), device), kind);
        }
        let older = Target::new(None, 0, |op| op != Op::Tanh_f);
        assert_eq!(reason(floats, Tanh, &older, Device::Hexagon), Some(ReasonKind::MissingNode));
    }
}
