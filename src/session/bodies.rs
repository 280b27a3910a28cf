//! Plans the bodies of branches and loops, and lists their operations and partitions with the model's.
//!
//! A body has a plan of its own, which counts its operations from 0. Its memory comes after that of
//! the enclosing body, where all branches and loops take turns.

use std::sync::Arc;

use hexbridge_graph::{Graph, Node};

use super::plan::{Partition, Plan, Task};
use crate::error::Error;
use crate::model::{Constants, OperationId};

#[derive(Clone, Debug)]
pub(super) struct InnerPlan {
    pub plan: Arc<Plan>,
    /// Where its operations start among those of the enclosing plan.
    pub first_operation: usize,
    /// Likewise for its partitions.
    pub first_partition: usize,
    /// Where its memory starts in the enclosing plan's arena.
    pub offset: usize,
}

impl Plan {
    /// Plans the bodies of this plan's own branches and loops. `constants` has those that the DSP's
    /// node lists have so far.
    pub(super) fn plan_bodies(&mut self, constants: &mut Constants) -> Result<(), Error> {
        let (model, own_len) = (self.model.clone(), self.layout.len);
        let mut tasks = std::mem::take(&mut self.tasks);
        for task in &mut tasks {
            let Task::ControlFlow { primitive, flow, bodies } = task else { continue };
            let primitive = &model.0.primitives[*primitive];
            let mut offset = own_len;
            for (body, role) in flow.bodies.iter().zip(flow.kind.roles()) {
                let plan = Self::of_body(&body.model, &self.target, &self.options, constants)?;
                let (first_operation, first_partition) =
                    (self.placements.len(), self.partitions.len());
                let placements = plan.placements.iter();
                self.placements.extend(
                    placements.map(|it| it.nested(first_operation, primitive.origin, role)),
                );
                self.partitions.extend(plan.partitions.iter().map(|it| it.nested(first_operation)));
                let end = offset.saturating_add(plan.layout.len);
                bodies.push(InnerPlan {
                    plan: Arc::new(plan),
                    first_operation,
                    first_partition,
                    offset,
                });
                (offset, self.layout.len) = (end, self.layout.len.max(end));
            }
        }
        self.tasks = tasks;
        Ok(())
    }

    /// Whether a kernel of the CPU runs, in any body.
    pub(super) fn uses_cpu(&self) -> bool {
        self.tasks.iter().any(|task| match task {
            Task::Cpu(_) => true,
            Task::Dsp { .. } => false,
            Task::ControlFlow { bodies, .. } => bodies.iter().any(|body| body.plan.uses_cpu()),
        })
    }
}

impl Partition {
    /// A copy for the enclosing plan, in which this body's operations start at `first_operation`.
    fn nested(&self, first_operation: usize) -> Self {
        let renumbered = |node: &Node| {
            let origin = node.origin.map(|origin| OperationId(origin).after(first_operation).0);
            Node { origin, ..node.clone() }
        };
        let graph: Graph = self.graph.iter().map(renumbered).collect();
        Self { graph: Arc::new(graph), ..self.clone() }
    }
}
