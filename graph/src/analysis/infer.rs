//! Applies each node's family to what is known before an execution.

use super::{Analysis, Conflict, concat};
use crate::node::{Input, Node, NodeKind, OpNode};
use crate::nodes::{self, Fact, Operands, Site, Stop};
use crate::op::Op;
use crate::violation::Violation;

struct Known<'a> {
    analysis: &'a Analysis,
    inputs: &'a [Input],
}

impl Operands for Known<'_> {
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

pub(super) fn apply(analysis: &mut Analysis) {
    for position in 0..analysis.prepared.len() {
        let node = &analysis.prepared.nodes()[position];
        let (facts, findings) = study(analysis, node);
        let written_id = analysis.heads.get(&node.id).copied().unwrap_or(node.id);
        analysis.violations.extend(findings.violation.map(|violation| violation.at(node)));
        for (input, violation) in findings.conflicts {
            analysis.conflicts.push(Conflict { rule: violation.rule, node: written_id, input });
            analysis.violations.push(violation.at(node));
        }
        analysis.facts.push(facts);
    }
}

fn study(analysis: &Analysis, node: &Node) -> (Vec<Fact>, Findings) {
    match &node.kind {
        NodeKind::Const(constant) => (vec![Fact::constant(constant)], Findings::default()),
        NodeKind::Op(OpNode { op: Op::INPUT, outputs, .. }) => {
            let facts = outputs.iter().map(|&out| Fact::input(out, out.max_sizes, out.bytes()));
            (facts.collect(), Findings::default())
        }
        NodeKind::Op(node) => {
            let mut facts: Vec<_> = node.outputs.iter().copied().map(Fact::declared).collect();
            let operands = Known { analysis, inputs: &node.inputs };
            let mut site = Site::new(node, &operands, &mut facts);
            let violation = match nodes::infer(&mut site) {
                Err(Stop::Broken(violation)) => Some(*violation),
                Ok(()) | Err(Stop::Unknown) => concat::merged_shuffle(analysis, node),
            };
            let conflicts = site.into_short_margin().into_iter();
            let conflicts = conflicts.chain(concat::conflict(analysis, node)).collect();
            (facts, Findings { violation, conflicts })
        }
    }
}
