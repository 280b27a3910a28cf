//! Applies each node's family to what is known before an execution.

use super::{Analysis, Conflict, concat};
use crate::node::{Input, Node, NodeKind};
use crate::nodes::{Fact, Layout, NodeContext, Operands, Stop};
use crate::op::Role;
use crate::violation::Violation;

pub(super) struct StaticOperands<'a> {
    pub analysis: &'a Analysis,
    pub inputs: &'a [Input],
}

impl Operands for StaticOperands<'_> {
    fn fact(&self, index: usize) -> &Fact {
        self.analysis.fact(self.inputs[index]).expect("sources come before their readers")
    }

    fn data(&self, index: usize) -> Option<&[u8]> {
        self.analysis.data(self.inputs[index])
    }
}

/// What one node is found to break.
#[derive(Default)]
struct Findings {
    violation: Option<Violation>,
    conflicts: Vec<(usize, Violation)>,
}

pub(super) fn apply(analysis: &mut Analysis, arriving: &[Layout]) {
    for position in 0..analysis.prepared.len() {
        let node = &analysis.prepared.nodes()[position];
        let (facts, findings) = infer_node(analysis, node, arriving);
        let written_id = analysis.written_id(node.id);
        analysis.violations.extend(findings.violation.map(|violation| violation.at(node)));
        for (input, violation) in findings.conflicts {
            analysis.conflicts.push(Conflict { rule: violation.rule, node: written_id, input });
            analysis.violations.push(violation.at(node));
        }
        analysis.facts.push(facts);
    }
}

fn infer_node(analysis: &Analysis, node: &Node, arriving: &[Layout]) -> (Vec<Fact>, Findings) {
    let node = match &node.kind {
        NodeKind::Const(constant) => return (vec![Fact::constant(constant)], Findings::default()),
        NodeKind::Op(node) => node,
    };
    let outputs = node.outputs.iter().copied();
    match node.op.role() {
        Role::Input => {
            let mut facts: Vec<_> =
                outputs.map(|out| Fact::input(out, out.max_sizes, out.bytes())).collect();
            facts.iter_mut().zip(arriving).for_each(|(fact, &layout)| fact.layout = layout);
            (facts, Findings::default())
        }
        Role::Output => (Vec::new(), Findings::default()),
        Role::Compute(family) => {
            let mut facts: Vec<_> = outputs.map(Fact::declared).collect();
            let operands = StaticOperands { analysis, inputs: &node.inputs };
            let mut ctx = NodeContext::new(analysis.build, node, &operands, &mut facts);
            let violation = match family.infer(&mut ctx) {
                Err(Stop::Broken(violation)) => Some(*violation),
                Ok(_) | Err(Stop::Unknown | Stop::OutOfMemory(_)) => {
                    concat::merged_shuffle(analysis, node)
                }
            };
            let conflicts = ctx.into_short_margin().into_iter();
            let conflicts = conflicts.chain(concat::conflict(analysis, node)).collect();
            (facts, Findings { violation, conflicts })
        }
    }
}
